"""Errors in a restore: what is reported, what goes on, and what is left in the database."""

import gzip
import random
import signal

import pytest

import harness
from snapshot import snapshot

THREE = """CREATE TABLE a AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 20) g;
           CREATE TABLE b AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 60000) g;
           CREATE TABLE c AS TABLE a;
           ALTER TABLE a ADD PRIMARY KEY (id); ALTER TABLE b ADD PRIMARY KEY (id)"""


def incomplete(result):
    return [table["name"] for table in result.report["tables"] if not table["complete"]]


def assert_counts_are_true(db, result):
    for table in result.report["tables"]:
        if db.value("SELECT to_regclass(%s) IS NOT NULL", [table["name"]]):
            assert db.value(f"SELECT count(*) FROM {table['name']}") == table["rows"]


@pytest.mark.threaded
@pytest.mark.parametrize("table, row", [("a", 7), ("b", 45678)])
def test_a_bad_value_names_its_line_and_the_rest_goes_on(db, other, table, row):
    other.sql(THREE)
    lines = other.dump().read_text().split("\n")
    at = lines.index(f"COPY public.{table} (id, note) FROM stdin;") + row
    lines[at] = "x" + lines[at]
    result = db.restore("\n".join(lines), "-j2").check(1)
    [error] = result.report["errors"]
    assert (error["line"], error["column"], error["object"]) == (
        at + 1, "id", f"TABLE DATA public.{table}")
    assert incomplete(result) == [f"public.{table}"]
    assert (result.report["status"], result.report["data_errors"]) == ("partial", 1)
    assert "data is missing" in result.stderr and f"incomplete: public.{table}" in result.stderr
    assert_counts_are_true(db, result)
    assert db.value("SELECT count(*) FROM c") == 20


@pytest.mark.parametrize("seed", range(3))
def test_each_error_in_a_group_is_traced_to_its_statement(db, seed):
    rng = random.Random(seed)
    faults = ["CREATE TABLE public.t{n} (a nothing);", "CREATE TABLE public.t{n} (é int,);",
              "COMMENT ON TABLE public.none{n} IS 'é';"]
    bad = {n: rng.choice(faults) for n in rng.sample(range(300), 25)}
    script = "".join(bad.get(n, "CREATE TABLE public.t{n} (é int);").format(n=n) + "\n"
                     for n in range(300))
    result = db.restore(script).check(1)
    assert [error["line"] - 1 for error in result.report["errors"]] == sorted(bad)
    assert (result.report["other_errors"], result.report["data_errors"]) == (25, 0)
    assert result.report["statements"] == 275
    assert "data is missing" not in result.stderr
    assert db.value("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 275


@pytest.mark.parametrize("fault", ["(a nothing)", "(a int,)"])
@pytest.mark.parametrize("flag, kept", [("-e", 40), ("-1", 0)])
def test_stopping_at_the_first_error(db, flag, kept, fault):
    script = "".join(f"CREATE TABLE t{n} {fault if n == 40 else '(é int)'};\n" for n in range(80))
    result = db.restore(script, flag).check(1)
    assert [error["line"] for error in result.report["errors"]] == [41]
    assert result.report["status"] == ("partial" if kept else "failed")
    assert db.value("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == kept


@pytest.mark.threaded
def test_a_single_transaction_leaves_nothing_after_bad_data(db, other):
    other.sql(THREE)
    result = db.restore(other.dump().read_text().replace("\n45678\t", "\n45678"), "-1").check(1)
    assert result.report["errors"][0]["object"] == "TABLE DATA public.b"
    assert (result.report["status"], result.report["rows"]) == ("failed", 0)
    assert db.value("SELECT to_regclass('a')") is None


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "p-gzip", "c", "t", "c-pipe", "t-pipe"])
def test_a_cut_dump_is_never_a_success(cluster, other, form):
    other.sql(THREE)
    data = other.dump("-F" + form[0], *(["-Z1"] if "gzip" in form else [])).read_bytes()
    # A tar archive ends with restore.sql and padding, and a plain dump with blank lines.
    end = data.rindex(b"restore.sql") - 1024 if form[0] == "t" else len(data) - 100
    rng = random.Random(form)
    for length in [rng.randrange(1, 1500), rng.randrange(1500, 3000), end // 2, end]:
        with cluster.database() as db:
            cut = data[:length]
            result = db.restore(None, stdin=cut) if "pipe" in form else db.restore(cut)
            assert result.check(1).report["errors"], length
            assert_counts_are_true(db, result)
            if length == end // 2:
                assert "public.b" in incomplete(result) and "public.a" not in incomplete(result)
                assert "TABLE DATA public.b" in result.stderr
                assert db.value("SELECT count(*) FROM a") == 20


def test_a_dump_cut_among_inserts_names_the_table(db, other):
    other.sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS id")
    script = other.dump("--inserts").read_text()
    result = db.restore(script[:script.index("VALUES (50)") + 13]).check(1)
    assert incomplete(result) == ["public.t"]


def test_a_cut_in_a_large_object_spares_the_tables(db, other):
    other.sql(THREE + "; SELECT lo_from_bytea(0, repeat('x', 100000)::bytea)")
    script = other.dump().read_text()
    result = db.restore(script[:script.rindex("lowrite")], "-j1").check(1)
    assert (incomplete(result), db.value("SELECT count(*) FROM c")) == ([], 20)


def test_a_failed_checksum_is_an_error(db, other):
    other.sql(THREE)
    data = bytearray(gzip.compress(other.dump().read_bytes()))
    data[-6] ^= 1
    assert "gzip" in db.restore(bytes(data)).check(1).stderr


def test_damage_to_one_table_of_an_archive_spares_the_others(db, other):
    other.sql(THREE)
    data = bytearray(other.dump("-Fc").read_bytes())
    data[len(data) // 2] ^= 0x55
    result = db.restore(bytes(data), "-j2").check(1)
    assert incomplete(result) == ["public.b"]
    assert db.value("SELECT count(*) FROM c") == 20
    assert_counts_are_true(db, result)


def test_a_failed_index_is_not_missing_data(db, other):
    other.sql(THREE)
    result = db.restore(other.dump().read_text().replace("\n45678\t", "\n45677\t")).check(1)
    assert [error["object"] for error in result.report["errors"]] == ["CONSTRAINT public.b_pkey"]
    assert incomplete(result) == [] and "data is missing" not in result.stderr


def test_errors_in_many_inserts_are_counted_and_few_are_shown(db, other):
    other.sql("CREATE TABLE t AS SELECT generate_series(1, 300) AS id")
    db.sql("CREATE TABLE t (id int CHECK (id % 3 <> 0))")
    result = db.restore(other.dump("--inserts", "--data-only")).check(1)
    assert (result.report["rows"], result.report["data_errors"]) == (200, 100)
    assert len(result.report["errors"]) == 10 and incomplete(result) == ["public.t"]
    assert_counts_are_true(db, result)


def test_a_deferred_constraint_fails_only_its_own_insert(db, other):
    other.sql("CREATE TABLE t AS SELECT g % 90 AS id FROM generate_series(1, 100) g")
    db.sql("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    result = db.restore(other.dump("--inserts", "--data-only")).check(1)
    assert (result.report["rows"], result.report["data_errors"]) == (90, 10)
    assert_counts_are_true(db, result)


def test_no_data_for_failed_tables(db, other):
    other.sql(THREE)
    db.sql("CREATE TABLE b (id int, note text)")
    result = db.restore(other.dump("-Fc"), "--no-data-for-failed-tables").check(1)
    assert db.rows("SELECT (SELECT count(*) FROM b), (SELECT count(*) FROM c)") == [(0, 20)]
    assert incomplete(result) == ["public.b"]


def test_rows_that_a_trigger_drops_are_skipped_not_missing(db, other):
    other.sql(THREE)
    db.sql("""CREATE TABLE a (id int, note text); CREATE TABLE b (LIKE a); CREATE TABLE c (LIKE a);
              CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN RETURN CASE WHEN NEW.id % 2 = 1 THEN NEW END; END';
              CREATE TRIGGER odd BEFORE INSERT ON a FOR EACH ROW EXECUTE FUNCTION odd();
              CREATE TRIGGER odd BEFORE INSERT ON b FOR EACH ROW EXECUTE FUNCTION odd()""")
    report = db.restore(other.dump("-Fc"), "--data-only").check().report
    assert (report["rows"], report["skipped"]) == (30030, 30010)


def start_blocked(db, other, *flags):
    other.sql(THREE)
    db.client("pg_restore", "-d", db.name, "--section=pre-data", other.dump("-Fc")).check()
    db.connect(autocommit=False).cursor().execute("LOCK b IN SHARE MODE")
    restore = db.start_pghaul("restore", "-d", db.name, "-a", "-j2", *flags, other.dump("-Fc"))
    waiter = db.wait_for("SELECT max(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
                         " AND datname = current_database()")
    return restore, waiter


@pytest.mark.threaded
def test_an_interrupt_stops_a_waiting_restore(db, other):
    restore, _ = start_blocked(db, other, "-t", "b")
    restore.signal(signal.SIGINT)
    said = restore.wait().check(130).stderr
    assert said.endswith("interrupted\npghaul: detail: nothing was committed\n")
    db.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pghaul'"
                " AND datname = current_database()")
    assert db.value("SELECT count(*) FROM b") == 0


@pytest.fixture
def foreign(other):
    """A dump that names roles, an extension and a tablespace that the server lacks."""
    other.sql("""CREATE ROLE gone_one; CREATE ROLE gone_two; CREATE EXTENSION hstore;
                 CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t OWNER TO gone_one;
                 GRANT SELECT ON t TO gone_two""")
    dumps = {form: other.dump("-F" + form).read_bytes() for form in "pc"}
    other.sql("DROP TABLE t; DROP ROLE gone_one, gone_two")
    yield dumps
    other.sql("DROP ROLE IF EXISTS gone_two, gone_one")


def test_an_archive_lists_what_is_missing_before_it_writes(foreign, db):
    result = db.restore(foreign["c"].replace(b"hstore", b"hstorx"), "-e").check(1)
    [error] = result.report["errors"]
    assert 'roles "gone_one", "gone_two"; extension "hstorx"' in error["message"]
    assert db.value("SELECT to_regclass('t')") is None

    result = db.restore(foreign["c"]).check(1)
    assert result.stderr.startswith("pghaul: warning: the server lacks")
    assert db.rows("TABLE t") == [(1,)]


@pytest.mark.parametrize("form", ["p", "c"])
def test_a_dry_run_reads_everything_and_changes_nothing(foreign, db, form):
    result = db.restore(foreign[form], "--dry-run").check(1)
    assert 'roles "gone_one", "gone_two"' in result.stderr
    result = db.restore(foreign[form], "--dry-run", "--create-roles").check()
    assert result.report["rows"] == 1 and "tables with data: 1" in result.stdout
    db.restore(foreign[form][:-100 if form == "p" else -9], "--dry-run", "-O", "-x").check(1)
    assert db.rows("SELECT to_regclass('t'), to_regrole('gone_one')") == [(None, None)]


def test_a_dry_run_names_a_missing_tablespace(db):
    script = "SET default_tablespace = fast; CREATE TABLE t () TABLESPACE slow;"
    assert 'tablespaces "fast", "slow"' in db.restore(script, "--dry-run").check(1).stderr


@pytest.mark.parametrize("form", ["p", "c"])
def test_roles_are_mapped_or_created(foreign, db, form):
    db.restore(foreign[form], "--map-role", "gone_one=pg_monitor", "--create-roles").check()
    assert db.rows("""SELECT relowner::regrole::text,
                      has_table_privilege('gone_two', oid, 'SELECT'), to_regrole('gone_one')
                      FROM pg_class WHERE relname = 't'""") == [("pg_monitor", True, None)]
    assert not db.value("SELECT rolcanlogin FROM pg_roles WHERE rolname = 'gone_two'")


@pytest.mark.parametrize("flags", [[], ["-1"]])
def test_an_ordinary_user_restores_and_harmless_differences_are_notes(cluster, db, other, flags):
    other.sql("CREATE EXTENSION hstore;" + THREE)
    script = other.dump().read_text().replace("SET row_", "SET newer_one = 0;\nSET row_")
    user = f"user_{db.name}"
    db.sql(f"CREATE EXTENSION hstore; CREATE ROLE {user} LOGIN;"
           f"GRANT CREATE ON SCHEMA public TO {user}; GRANT CREATE ON DATABASE {db.name} TO {user}")
    report = db.restore(script, "-O", "-U", user, *flags).check().report
    assert sorted(note["sqlstate"] for note in report["messages"]) == ["42501", "42704"]
    assert snapshot(db, "-Ox") == snapshot(other, "-Ox")


def test_a_database_or_a_file_is_required():
    assert "--dbname" in harness.run(harness.PGHAUL, "restore", "x.dump").check(2).stderr
