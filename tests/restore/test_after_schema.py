"""restore --after-schema: the user's SQL runs once, between the schema and the data."""

import pytest

SCHEMA = """
    CREATE TABLE t (id int PRIMARY KEY, v text);
    INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 3000) g;
    CREATE TABLE seen (rows bigint, indexes bigint);
"""
# Its names have no schema, and it leaves settings behind that would break the rest of the dump.
LOOK = """-- what is there so far
INSERT INTO seen SELECT (SELECT count(*) FROM t), count(*) FROM pg_indexes WHERE tablename = 't';
SET default_transaction_read_only = on; SET ROLE pg_monitor
"""
DIGEST = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM t"


@pytest.fixture(scope="module")
def source(cluster):
    with cluster.database() as made:
        made.sql(SCHEMA)
        made.plain = made.dump()
        yield made


@pytest.mark.parametrize("dumped, flags, piped", [
    ([], [], True), (["-Fc"], ["-j", "2"], False), (["-Fc"], ["-1"], True),
    (["--rows-per-insert=500"], ["-1", "--id", "a"], False), (["-s"], [], False)])
def test_it_runs_between_the_schema_and_the_data(db, source, dumped, flags, piped):
    dump = source.dump(*dumped)
    db.restore(None if piped else dump, "--after-schema", db.file(LOOK), *flags,
               stdin=dump.read_bytes() if piped else None).check()
    assert db.rows("SELECT * FROM seen") == [(0, 0)]
    assert db.rows(DIGEST) == ([(0, None)] if "-s" in dumped else source.rows(DIGEST))
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename = 't'") == 1


def test_a_table_may_become_another_kind(db, source):
    db.restore(source.plain, "--after-schema", db.file("""
        ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old) PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")).check()
    assert db.rows(DIGEST) == source.rows(DIGEST)


def test_an_error_stops_the_data_and_it_runs_once_across_resumes(db, source):
    sql = db.file(LOOK.replace("SET default", "SELECT 1 / 0; SET default"), "after.sql")
    failed = db.restore(source.plain, "--after-schema", sql).check(1)
    assert "after.sql:3: division by zero" in failed.stderr
    assert db.value("SELECT (SELECT count(*) FROM t) + (SELECT count(*) FROM seen)") == 0

    # The rows fail for good in one run, and lose their connection once in the next.
    sql.write_text("""
        CREATE SEQUENCE tries;
        CREATE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            CASE nextval('public.tries') WHEN 1 THEN RAISE 'not yet';
            WHEN 2 THEN PERFORM pg_terminate_backend(pg_backend_pid()); ELSE END CASE;
            RETURN NULL; END $$;
        CREATE TRIGGER trip BEFORE INSERT ON t EXECUTE FUNCTION trip();""" + LOOK)
    again = (source.plain, "--resume", "-e", "--after-schema")
    assert "not yet" in db.restore(*again, sql).check(1).stderr
    assert "has changed since it was run" in db.restore(*again, db.file(LOOK)).check(1).stderr
    assert "trying again" in db.restore(*again, sql).check().stderr
    assert db.rows("SELECT * FROM seen") == [(0, 0)]
    assert db.rows(DIGEST) == source.rows(DIGEST)


def test_what_cannot_work_is_refused_before_anything_is_written(db, source):
    for text, message in [("SELECT 1;\nCOMMIT;", ":2: --after-schema can't begin or end"),
                          ("\n\nSELECT 'a;", ":3: the file is cut off"),
                          ("\\connect other", ":1: --after-schema takes SQL"),
                          ("COPY t FROM stdin;\n\\.\n", ":1: --after-schema can't run a COPY"),
                          ("COPY t TO STDOUT", ":1: --after-schema can't run a COPY"),
                          ("-- nothing", "has no statement")]:
        for flags in [], ["--dry-run"]:
            result = db.restore(source.plain, "--after-schema", db.file(text), *flags)
            assert message in result.check(1).stderr
    sql = db.file(LOOK)
    db.restore(source.plain, "--after-schema", db.path("missing")).check(1)
    db.restore(source.plain, "--after-schema", sql, "--dry-run").check()
    assert "needs a file" in db.restore(source.plain, "--after-schema", "-").check(2).stderr
    result = db.pghaul("restore", "-f", "-", "--after-schema", sql, source.plain).check(2)
    assert "cannot be used together" in result.stderr
    everything = source.client("pg_dumpall", "--globals-only").check().output
    for flags in [], ["--dry-run"]:
        result = db.restore(everything, "--after-schema", sql, *flags)
        assert "of a cluster" in result.check(2).stderr
    assert db.value("SELECT count(*) FROM pg_class WHERE oid >= 16384") == 0


def test_it_waits_for_the_whole_schema_of_a_database_that_the_dump_creates(db, other):
    other.client("psql", "-c", """
        CREATE TABLE a (id serial PRIMARY KEY); ALTER TABLE a REPLICA IDENTITY FULL;
        CREATE TABLE p (id int PRIMARY KEY REFERENCES a) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p DEFAULT; ALTER TABLE p ENABLE ROW LEVEL SECURITY;
        CREATE VIEW v AS SELECT id FROM a GROUP BY id; CREATE MATERIALIZED VIEW m AS TABLE a;
        CREATE TABLE z (n bigint); INSERT INTO a DEFAULT VALUES; SELECT lo_from_bytea(0, 'x')
        """).check()
    sql = db.file("INSERT INTO z SELECT count(*) FROM pg_inherits"
                  " WHERE NOT EXISTS (TABLE a) AND NOT EXISTS (SELECT FROM pg_largeobject)")
    dump = other.dump("--create", "--clean")
    db.restore(dump, "--after-schema", sql).check()
    assert other.rows("TABLE z") == [(1,)]
