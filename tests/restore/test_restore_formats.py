"""Every kind of dump gives the database that pg_restore or psql gives."""

import gzip
import re
import subprocess

import pytest

import harness
from snapshot import FIXTURES, assert_same, create_roles, everything, load_awkward, snapshot


@pytest.fixture(scope="module")
def source(cluster):
    with cluster.database() as database:
        load_awkward(database)
        yield database


@pytest.fixture(scope="module")
def expected(cluster, source):
    with cluster.database() as database:
        database.client("pg_restore", "-d", database.name, source.dump("-Fc")).check()
        return everything(database)


DUMPS = {
    "plain": ["-Fp"],
    "plain-gzip": ["-Fp", "-Z1"],
    "through-root": ["--load-via-partition-root"],
    "custom": ["-Fc"],
    "custom-uncompressed": ["-Fc", "-Z0"],
    "directory": ["-Fd", "-j2"],
    "tar": ["-Ft"],
}


@pytest.mark.threaded
@pytest.mark.parametrize("name", DUMPS)
def test_a_dump_restores_as_with_pg_restore(db, source, expected, name):
    assert db.restore(source.dump(*DUMPS[name]), "-j3").check().report["status"] == "ok"
    assert_same(db, expected)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["--inserts", "--column-inserts --rows-per-insert=7",
                                   "--inserts -Fc", "--clean --if-exists"])
def test_a_dump_that_is_not_exact_gives_what_the_servers_own_tools_give(db, other, source, flags):
    path = source.dump(*flags.split())
    tool = ["pg_restore", "-d", other.name] if "-Fc" in flags else ["psql", "-qf"]
    has_errors = "ERROR:" in other.client(*tool, path).stderr
    db.restore(path, "-j3").check(1 if has_errors else 0)
    assert_same(db, everything(other))


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "c"])
def test_each_object_is_made_by_its_owner_on_any_connection(db, other, form):
    create_roles(db)
    for database in (db, other):
        database.sql("GRANT CREATE ON SCHEMA public TO PUBLIC")
    for n, role in enumerate(["awkward_owner", "awkward_reader", "postgres"] * 3):
        other.sql(f"""SET ROLE {role}; CREATE TABLE t{n} (id int PRIMARY KEY);
                      INSERT INTO t{n} SELECT generate_series(1, {3 ** (n + 2)}); RESET ROLE""")
    flag = ["--use-set-session-authorization"]
    result = db.restore(other.dump("-F" + form, *flag), "-j3", *(flag if form == "c" else []))
    assert result.check().report["messages"] == []
    assert snapshot(db) == snapshot(other)
    assert db.value("SELECT count(*) FROM pg_stats WHERE schemaname = 'public'") == 9


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "c", "t"])
def test_a_dump_restores_from_a_pipe(db, source, expected, form):
    data = source.client("pg_dump", "-F" + form).check().output
    db.restore(None, "-j3", "--batch-size", "40", stdin=data).check()
    assert_same(db, expected)


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "c"])
@pytest.mark.parametrize("flags", ["-1", "-1 --batch-size 9", "-j1", "-j4 --batch-size 3",
                                   "-j2 --commit-size 25", "--wire text --batch-size 50",
                                   "--transaction-size 5"])
def test_the_method_does_not_change_the_result(db, source, expected, form, flags):
    db.restore(source.dump("-F" + form), *flags.split()).check()
    assert_same(db, expected)


@pytest.mark.parametrize("program", ["zstd", "lz4"])
def test_a_compressed_plain_dump_restores(db, source, expected, program):
    packed = subprocess.run([program, "-c", source.dump()], capture_output=True, check=True).stdout
    assert db.restore(packed).check().report["inputs"][0]["compression"] == program
    assert_same(db, expected)


def test_a_plain_dump_needs_none_of_its_comments(db, source, expected):
    bare, count = re.subn(rb"\n?\n--\n-- .*\n--\n\n", b"\n", b"\n" + source.dump().read_bytes())
    assert count > 100 and b"-- Name:" not in bare[:2000]
    db.restore(bare, "-j3").check()
    assert_same(db, expected)


@pytest.mark.parametrize("form", ["p", "c"])
def test_sections_add_up_to_the_whole(db, source, expected, form):
    path = source.dump("-F" + form)
    for section in ("pre-data", "data", "post-data"):
        db.restore(path, "--section", section).check()
    assert snapshot(db) == expected[0]


def test_clean_replaces_what_is_there(db, other, source):
    path = source.dump("-Fc")
    for database in (db, other):
        load_awkward(database)
    theirs = other.client("pg_restore", "-d", other.name, "--clean", "--if-exists", path)
    ours = db.restore(path, "--clean", "--if-exists")
    assert ours.report["other_errors"] <= theirs.stderr.count("error:")
    assert_same(db, everything(other))


@pytest.mark.parametrize("form", ["p", "c"])
def test_data_alone_goes_into_an_existing_schema(db, other, source, form):
    path = source.dump("-F" + form)
    archive = source.dump("-Fc")
    for database in (db, other):
        database.client("pg_restore", "-d", database.name, "--schema-only", archive).check()
    theirs = other.client("pg_restore", "-d", other.name, "-a", "--disable-triggers", archive)
    db.restore(path, "-a", "--disable-triggers", "-j3", "--batch-size", "50").check(theirs.code)
    assert snapshot(db) == snapshot(other)


KEPT = sorted(path for path in FIXTURES.glob("pg*/*"))


@pytest.fixture(scope="module")
def by_psql(cluster):
    """What psql makes of each kept plain dump."""
    results = {}

    def result(folder):
        if folder not in results:
            with cluster.database() as database:
                create_roles(database)
                script = gzip.decompress((folder / "plain.sql.gz").read_bytes())
                database.client("psql", "-q", stdin=script).check()
                results[folder] = everything(database)
        return results[folder]
    return result


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_dumps_of_other_versions_restore(db, by_psql, path):
    oldest, newest = {"pg96": (0, 15), "pg16": (14, 99), "pg18": (14, 99)}.get(
        path.parent.name, (0, 99))
    if not oldest <= db.cluster.version // 10000 <= newest:
        pytest.skip("this server lacks syntax that the dump has")
    expected = by_psql(path.parent)
    db.restore(path, "-j2").check()
    # Before 11, an archive gives the public schema an owner, and a plain dump doesn't.
    if path.parent.name in ("pg96", "pg10") and db.cluster.version >= 150000:
        db.sql("ALTER SCHEMA public OWNER TO pg_database_owner")
    assert_same(db, expected)


def test_a_whole_cluster_restores():
    with harness.Cluster() as old, harness.Cluster() as new, harness.Cluster() as third:
        with old.database() as first:
            load_awkward(first)
            old.sql("CREATE DATABASE \"two 'words'\" ENCODING LATIN1 TEMPLATE template0")
            second = harness.Database(old, "two 'words'")
            second.sql("CREATE TABLE \"é\" AS SELECT 'é' || generate_series(1, 30000) AS t")
            script = first.client("pg_dumpall").check().output
            result = harness.Database(new, "postgres").restore(script, "-j2").check()
            assert 'role "postgres" already exists' in result.stderr
            assert result.report["errors"] == []
            assert {'public."é"'} <= {table["name"] for table in result.report["tables"]}
            harness.Database(third, "postgres").client("psql", "-q", stdin=script).check()
            for name in (first.name, second.name):
                ours, theirs = harness.Database(new, name), harness.Database(third, name)
                assert snapshot(ours, "--create") == snapshot(theirs, "--create")


@pytest.mark.parametrize("form", ["p", "c"])
def test_create_makes_the_database(cluster, db, other, form):
    other.sql("CREATE TABLE t AS SELECT generate_series(1, 50000) AS id; CREATE INDEX i ON t (id)")
    other.sql(f"COMMENT ON DATABASE {other.name} IS 'kept'")
    expected = snapshot(other, "--create")
    flags = ["--create", "--clean", "--if-exists"]
    path = other.dump("-F" + form, *flags)
    other.sql("DELETE FROM t")
    other._session.close()
    db.restore(path, *(flags if form == "c" else [])).check()
    assert snapshot(other, "--create") == expected
    assert db.value("SELECT to_regclass('t')") is None


@pytest.mark.parametrize("encoding", ["LATIN1", "SJIS"])
@pytest.mark.parametrize("form", ["p", "c"])
def test_a_dump_in_another_encoding(db, other, form, encoding):
    word = "é" if encoding == "LATIN1" else "表ソ"
    other.sql(f"""CREATE TABLE "{word}" (id int PRIMARY KEY, "{word}" text);
                  INSERT INTO "{word}" SELECT g, '{word}\\' || g FROM generate_series(1, 40000) g;
                  COMMENT ON TABLE "{word}" IS '{word}'""")
    report = db.restore(other.dump("-F" + form, "-E", encoding), "-j2").check().report
    assert [(table["name"], table["rows"]) for table in report["tables"]] == [
        (f'public."{word}"', 40000)]
    assert snapshot(db) == snapshot(other)
