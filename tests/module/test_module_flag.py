"""--server-module, and what a run says about the module."""

import shutil

import pytest

import harness

ROWS = "".join(f"{n},note {n}\n" for n in range(30000))
TABLE = "CREATE TABLE t (id int, note text)"


@pytest.fixture(scope="module")
def bare_cluster(programs):
    """A server without the module, but with a copy of its file in its directory."""
    with harness.Cluster(programs=harness.copy_of_server(False)) as server:
        server.module = shutil.copy(harness.MODULE, server.directory)
        yield server


@pytest.fixture
def bare(bare_cluster):
    with bare_cluster.database() as database:
        database.sql(TABLE)
        yield database


def load(db, *flags, table="t", data=ROWS):
    return db.load(table, data, "--no-header", "-v", "-j2", *flags)


def used(result):
    return {table["name"]: table["server_module"] for table in result.check().report["tables"]}


@pytest.mark.parametrize("flags", [
    [], ["-1"], ["--truncate", "-1"], ["--replace"], ["--defer-indexes"], ["--commit-size", "999"],
    ["--on-conflict", "update"], ["--rejects", "rejects"], ["--columns", "id,note"],
], ids=" ".join)
def test_it_is_used_where_it_is_installed(db, flags, tmp_path):
    db.sql("CREATE TABLE t (note text, id int PRIMARY KEY); CREATE TABLE expected (LIKE t)")
    db.copy("expected (id, note)", ROWS)
    result = db.load("t", "id,note\n" + ROWS, "--header", *flags, cwd=tmp_path)
    assert used(result) == {"public.t": True}
    assert ", server module" in result.stderr
    assert db.rows("TABLE t ORDER BY id") == db.rows("TABLE expected ORDER BY id")


def test_any_role_gets_it(db):
    db.sql(f"{TABLE}; CREATE ROLE {db.name} LOGIN; GRANT INSERT ON t TO {db.name}")
    assert used(load(db, "-U", db.name)) == {"public.t": True}


def test_off_holds_even_where_the_server_loads_it(db):
    db.sql(f"{TABLE}; ALTER DATABASE {db.name} SET local_preload_libraries = pghaul")
    assert used(load(db)) == {"public.t": True}
    result = load(db, "--server-module", "off")
    assert used(result) == {"public.t": False} and "server module" not in result.stderr


def test_where_it_is_not_installed_the_log_has_no_error(bare):
    before = bare.cluster.log()
    result = load(bare)
    assert used(result) == {"public.t": False}
    assert result.stderr.count("module is not used: it is not installed") == 1
    assert "module" not in bare.load("t", ROWS, "--no-header").check().stderr

    bare.sql(f"CREATE ROLE {bare.name} LOGIN; GRANT INSERT ON t TO {bare.name}")
    for flags in (["-U", bare.name], ["--role", bare.name], ["--set", f"role={bare.name}"]):
        assert "it is not installed" in load(bare, *flags).check().stderr
    assert "too small" in load(bare, "-U", bare.name, data="1,a\n").check().stderr
    bare.sql("REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC")
    assert "PL/pgSQL" in load(bare, "-U", bare.name).check().stderr
    bare.sql("DROP EXTENSION plpgsql")
    assert "PL/pgSQL" in load(bare, "-U", bare.name).check().stderr
    assert "ERROR" not in bare.cluster.log()[len(before):]


def test_a_file_is_loaded_with_the_rights_of_the_login(bare):
    bare.sql(f"CREATE ROLE {bare.name} LOGIN; GRANT INSERT ON t TO {bare.name}")
    flags = "--server-module", bare.cluster.module
    assert used(load(bare, *flags)) == {"public.t": True}
    assert used(load(bare, *flags, "--role", bare.name)) == {"public.t": True}
    assert "not allowed" in load(bare, *flags, "-U", bare.name).check(1).stderr
    assert bare.value("SELECT count(*) FROM t") == 60000


@pytest.mark.parametrize("path, cause", [("/nonexistent/pghaul.so", "No such file"),
                                         ("plpgsql", "some other library")])
def test_a_file_that_cannot_be_loaded_is_an_error(bare, path, cause):
    for result in (load(bare, "--server-module", path),
                   bare.restore("INSERT INTO t VALUES (1);", "--server-module", path)):
        assert f'could not load the server module "{path}"' in result.check(1).stderr
        assert cause in result.stderr
    assert bare.rows("TABLE t") == []


def test_verbose_says_why_a_table_went_without(db):
    db.sql(f"{TABLE}; CREATE TABLE k (id int UNIQUE DEFERRABLE, note text)")
    assert "public.k: the server module is not used: it has a trigger" in load(db, table="k").stderr
    assert "public.t: the server module is not used: its rows went as text" in load(
        db, "--wire", "text").stderr


def test_an_error_names_the_line_of_the_input(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, note varchar(12))")
    for row, cause in [("5,again\n", "duplicate key"), ("-1,far too long a note\n", "too long")]:
        stderr = load(db, "-j1", data=ROWS + row + "-2,last\n").check(1).stderr
        assert ".csv:30001:" in stderr and cause in stderr


def dump_of_two_kinds(db):
    db.sql("""CREATE TABLE whole (id int, note text) PARTITION BY HASH (id);
              CREATE TABLE a PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
              CREATE TABLE b PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
              INSERT INTO whole SELECT n, md5(n::text) FROM generate_series(1, 70000) n;
              CREATE TABLE small AS SELECT 1 AS id""")
    return db.dump("-Fc")


def test_a_restore_fills_partitions_with_it(db, other):
    result = db.restore(dump_of_two_kinds(other))
    assert used(result) == {"public.a": True, "public.b": True, "public.small": False}
    assert "server module for 2 tables" in result.stderr
    assert db.rows("TABLE whole ORDER BY id") == other.rows("TABLE whole ORDER BY id")


def test_a_drill_takes_a_path_from_its_own_directory(bare, other):
    result = bare.drill(dump_of_two_kinds(other), "--pg-bindir", bare.cluster.programs, "--verify",
                        "full", "--server-set", "fsync=off", "--server-module", "./pghaul.so",
                        cwd=bare.cluster.directory)
    assert used(result)["public.a"]
