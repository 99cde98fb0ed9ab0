"""TimescaleDB's dumps, restored as its own procedure does it, and rows that go into hypertables."""

import re

import pytest

import harness
import timescale
from snapshot import snapshot

pytestmark = timescale.needed

SOURCE = [
    """CREATE TABLE devices (id int PRIMARY KEY, name text);
    INSERT INTO devices SELECT n, 'd' || n FROM generate_series(0, 9) n;
    CREATE TABLE metrics (at timestamptz, device int REFERENCES devices,
                          value float8 CHECK (value >= 0), PRIMARY KEY (at, device));
    SELECT create_hypertable('metrics', 'at', chunk_time_interval => interval '7 days');
    INSERT INTO metrics SELECT '2024-01-01'::timestamptz + n * interval '1 min', n % 10, n
        FROM generate_series(1, 30000) n;
    CREATE TABLE events (id int PRIMARY KEY);
    SELECT create_hypertable('events', 'id', chunk_time_interval => 10);
    INSERT INTO events SELECT generate_series(1, 25)""",
    """CREATE MATERIALIZED VIEW daily WITH (timescaledb.continuous) AS
        SELECT time_bucket('1 day', at) AS day, device, sum(value) FROM metrics GROUP BY 1, 2""",
    """ALTER TABLE metrics SET (timescaledb.compress, timescaledb.compress_segmentby = 'device');
    SELECT compress_chunk(c) FROM show_chunks('metrics') c LIMIT 2;
    SELECT add_retention_policy('metrics', interval '1 day')""",
]
SUMS = "SELECT count(*), sum(value), (SELECT sum(sum) FROM daily) FROM metrics"
EXPECTED = [(30000, 450015000, 450015000)]
LEFT_ON = "still in TimescaleDB's restoring mode"

ROWS = "".join(f"{n}\t{n % 7}\n" for n in range(200000))
SCRIPT = f"""CREATE EXTENSION IF NOT EXISTS timescaledb;
CREATE TABLE public.t (id int PRIMARY KEY, n int);
SELECT create_hypertable('t', 'id', chunk_time_interval => 20000);
COPY t FROM stdin;\n{ROWS}\\.
CREATE INDEX i ON public.t (n);
"""


@pytest.fixture(scope="module")
def cluster():
    with timescale.cluster() as server:
        yield server


@pytest.fixture(scope="module")
def source(cluster):
    with timescale.database(cluster) as db:
        for statements in SOURCE:
            db.sql(statements)
        yield db


@pytest.fixture(scope="module")
def by_procedure(cluster, source):
    with timescale.database(cluster) as db:
        db.sql("SELECT timescaledb_pre_restore()")
        db.client("pg_restore", "-e", "-d", db.name, source.dump("-Fc")).check()
        db.sql("SELECT timescaledb_post_restore()")
        return contents(db)


def contents(db):
    triggers = db.rows("SELECT tgrelid::regclass::text, tgfoid::regproc::text FROM pg_trigger"
                       " ORDER BY 1, 2")
    return snapshot(db), triggers


def is_restoring(db):
    return db.value("SELECT count(*) > 0 FROM pg_db_role_setting JOIN pg_database d"
                    " ON d.oid = setdatabase WHERE datname = current_database()"
                    " AND setconfig::text LIKE '%timescaledb.restoring%'")


def assert_works(db):
    assert not is_restoring(db)
    assert db.rows(SUMS) == EXPECTED
    db.sql("INSERT INTO metrics VALUES ('2030-01-01', 1, 1)")
    assert db.value("SELECT count(*) FROM ONLY metrics") == 0


@pytest.mark.parametrize("form, flags", [("-Fp", "-j3"), ("-Fc", "-j3"), ("-Fd", "-j1"),
                                         ("-Fc", "-1"), ("--rows-per-insert=1000", "-j2")])
def test_a_dump_is_restored_as_the_procedure_does_it(db, source, by_procedure, form, flags):
    result = db.restore(source.dump(form), flags).check()
    assert "warning" not in result.stderr
    assert contents(db) == by_procedure
    assert_works(db)


@pytest.mark.parametrize("flags", ["-j2", "-1"])
def test_a_foreign_key_to_a_hypertable_is_as_in_the_source(cluster, db, flags):
    with timescale.database(cluster) as old:
        old.sql("""CREATE TABLE events (id int PRIMARY KEY);
            SELECT create_hypertable('events', 'id', chunk_time_interval => 10);
            INSERT INTO events SELECT generate_series(1, 25);
            CREATE TABLE alarms (event int REFERENCES events); INSERT INTO alarms VALUES (12)""")
        db.restore(old.dump("-Fc"), flags).check()
        assert contents(db) == contents(old)
    db.sql("INSERT INTO alarms VALUES (25)")
    for statement in ("INSERT INTO alarms VALUES (26)", "DELETE FROM events WHERE id = 12"):
        with pytest.raises(Exception, match="violates"):
            db.sql(statement)


def test_clean_and_create_replace_a_database(cluster, db):
    with timescale.database(cluster) as old:
        for statements in SOURCE:
            old.sql(statements)
        path = old.dump("-Fc")
        old.sql("DELETE FROM metrics")
        old._session.close()
        db.restore(path, "--clean", "--create").check()
        assert_works(old)


def test_a_dump_is_restored_section_by_section(db, source, by_procedure):
    path = source.dump("-Fc")
    for section in ("pre-data", "data", "post-data"):
        db.restore(path, "--section", section).check()
    assert contents(db) == by_procedure


@pytest.mark.parametrize("has_comments", [True, False])
@pytest.mark.parametrize("flags", ["-j2", "-1"])
def test_what_follows_the_dump_finds_working_hypertables(db, source, has_comments, flags):
    script = source.dump().read_bytes()
    if not has_comments:
        script = re.sub(rb"(?m)^--.*\n", b"", script)
    db.restore(script + b"INSERT INTO public.events VALUES (100);\n"
               b"COPY public.events FROM stdin;\n200\n\\.\n", flags).check()
    assert db.rows("SELECT count(*), (SELECT count(*) FROM ONLY events) FROM events") == [(27, 0)]
    assert_works(db)


def test_the_users_own_restoring_mode_is_left_on(db, source):
    db.sql("CREATE EXTENSION timescaledb")
    db.sql("SELECT timescaledb_pre_restore()")
    assert LEFT_ON in db.restore(source.dump("-Fc"), "-q").check().stderr
    assert is_restoring(db)
    db.sql("SELECT timescaledb_post_restore()")
    assert_works(db)


@pytest.mark.parametrize("damage", ["cut", "bad row"])
def test_missing_rows_keep_the_jobs_stopped_until_a_resume(db, source, by_procedure, damage):
    script = source.dump().read_bytes()
    at = script.index(b"\t29000\n")
    path = db.file(script[:at] if damage == "cut" else script[:at] + b"\tx" + script[at + 6:])
    assert LEFT_ON in db.restore(path, "-j2").check(1).stderr
    assert is_restoring(db)
    db._session.close()
    path.write_bytes(script)
    flags = ["--set", "session_replication_role=replica"] if damage == "bad row" else []
    assert LEFT_ON not in db.restore(path, "--resume", *flags).check().stderr
    assert contents(db) == by_procedure
    assert_works(db)


def test_an_error_that_loses_no_rows_still_ends_restoring_mode(db, source):
    script = source.dump().read_bytes().replace(b"devices OWNER TO postgres", b"devices OWNER TO x")
    assert LEFT_ON not in db.restore(script).check(1).stderr
    assert_works(db)


def test_a_dump_of_another_version_fails(db, source):
    script = re.sub(rb"(?m)^timescaledb_version\t\S+", b"timescaledb_version\t2.0.0",
                    source.dump().read_bytes())
    result = db.restore(script).check(1)
    assert "catalog version mismatch" in result.stderr and LEFT_ON in result.stderr


def test_a_cluster_is_restored_and_drilled(source):
    script = source.client("pg_dumpall").check().output
    with timescale.cluster() as new:
        harness.Database(new, "postgres").restore(script).check()
        assert_works(harness.Database(new, source.name))
    source.drill(script, "--pg-bindir", timescale.BINDIR).check()


@pytest.mark.parametrize("form", ["-Fp", "-Fc"])
def test_a_drill_preloads_the_library_and_verifies(source, form):
    checks = source.file("""SELECT count(*) = 30000 FROM metrics;
        SELECT current_setting('timescaledb.max_background_workers') = '0';
        SELECT coalesce(current_setting('timescaledb.telemetry_level', true), 'off') = 'off';""")
    result = source.drill(source.dump(form), "--pg-bindir", timescale.BINDIR, "--verify", "full",
                          "--check", checks).check()
    assert "warning" not in result.stderr


def test_jobs_run_after_a_restore_but_never_in_a_drill(source):
    path = source.dump("-Fc")
    checks = source.file("SELECT pg_sleep(2) IS NOT NULL; SELECT count(*) = 30000 FROM metrics;")
    with timescale.cluster() as server, server.database() as db:
        server.restart(**{"timescaledb.max_background_workers": 4,
                          "timescaledb.telemetry_level": "off"})
        db.drill(path, "-d", db.name, "--check", checks).check()
        db.restore(path).check()
        db.wait_for("SELECT count(*) = 0 FROM timescaledb_information.chunks"
                    " WHERE hypertable_name = 'metrics'")


@pytest.mark.parametrize("flags", ["-j3", "-1"])
def test_a_script_fills_a_hypertable_as_psql_does(db, other, flags):
    db.restore(SCRIPT, flags).check()
    other.client("psql", "-q", "-v", "ON_ERROR_STOP=1", stdin=SCRIPT).check()
    for query in ("SELECT tableoid::regclass::text, count(*), sum(n) FROM t GROUP BY 1 ORDER BY 1",
                  "SELECT indexdef FROM pg_indexes WHERE indexdef LIKE '%(n)' ORDER BY 1"):
        assert db.rows(query) == other.rows(query)


def test_a_drill_counts_a_scripts_rows_in_their_chunks(db):
    result = db.drill(SCRIPT, "--pg-bindir", timescale.BINDIR, "--verify", "full").check()
    assert re.search(r"passed +rows +200000 rows in 1 table", result.stderr)
    assert re.search(r"passed +contents +1 table", result.stderr)


PLAIN = """CREATE TABLE kinds (n int PRIMARY KEY); INSERT INTO kinds SELECT generate_series(0, 6);
    CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES kinds, UNIQUE (n, id));
    INSERT INTO t SELECT n, n % 7 FROM generate_series(1, 200000) n; CREATE INDEX i ON t (n);
    ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE z AS SELECT 1 AS id;
    ALTER TABLE z ADD FOREIGN KEY (id) REFERENCES t"""
RECIPE = """CREATE EXTENSION IF NOT EXISTS timescaledb;
    SELECT create_hypertable('public.t', by_range('id', 50000), create_default_indexes => false);"""
KEYS = """SELECT conname, pg_get_constraintdef(oid), convalidated FROM pg_constraint
    WHERE conrelid IN ('t'::regclass, 'z'::regclass) AND conparentid = 0 ORDER BY 1"""


def assert_converted(db, other):
    assert db.rows(KEYS) == other.rows(KEYS)
    assert db.rows("SELECT count(*), count(DISTINCT tableoid) FROM t") == [(200000, 5)]
    for row in ("(1, 2)", "(0, 9)"):
        with pytest.raises(Exception, match="violates"):
            db.sql(f"INSERT INTO t VALUES {row}")


@pytest.mark.parametrize("form, flags", [("-Fp", "-j3"), ("-Fc", "-j3"), ("-Fc", "-1")])
def test_after_schema_makes_a_hypertable_that_gets_its_keys(db, other, form, flags):
    other.sql(PLAIN)
    db.restore(other.dump(form), flags, "--after-schema", db.file(RECIPE)).check()
    assert_converted(db, other)


def test_a_second_catalog_is_refused_and_can_be_left_out(cluster, db, other):
    other.sql("CREATE EXTENSION timescaledb")
    other.sql(PLAIN)
    path, flags = other.dump("-Fc"), ["--after-schema", db.file(RECIPE)]
    with cluster.database() as refused:
        assert "-N _timescaledb_catalog" in refused.restore(path, *flags).check(1).stderr
        assert not is_restoring(refused)
    db.restore(path, *flags, "-N", "_timescaledb_catalog").check()
    assert_converted(db, other)
