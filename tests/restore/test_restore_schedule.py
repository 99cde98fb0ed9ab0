"""What a restore runs side by side, and in which order. Nothing here is timed."""

import re

import pytest

import harness
import snapshot

# Each call waits until the test lets go of its lock, so the waiting sessions can be counted.
GATE = """CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN n; END';"""
AT_GATE = """SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""

SHAPES = {
    "views": """CREATE MATERIALIZED VIEW v# AS SELECT gate(#) AS n; CREATE INDEX ON v# (n);
                CREATE VIEW w# AS TABLE v#; CREATE MATERIALIZED VIEW x# AS TABLE w#;""",
    "a view's indexes": """CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT 1 AS n;
                           CREATE INDEX ON v ((gate(n) + #));
                           CREATE INDEX noted# ON v (n); COMMENT ON INDEX noted# IS 'kept';
                           CREATE MATERIALIZED VIEW e# AS SELECT 1 AS n WITH NO DATA;
                           CREATE INDEX ON e# (n); GRANT SELECT ON e# TO PUBLIC;""",
    "unique expressions": """CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS n;
                             CREATE UNIQUE INDEX ON t ((gate(n) + #));""",
    "exclusions": "CREATE TABLE t# AS SELECT 1 AS n; ALTER TABLE t# ADD EXCLUDE (gate(n) WITH =);",
    "partitioned keys": """
        CREATE FUNCTION equal#(a int, b int) RETURNS bool LANGUAGE sql
            AS 'SELECT public.gate(a) = b';
        CREATE SCHEMA s#; CREATE OPERATOR s#.=== (FUNCTION = equal#, LEFTARG = int, RIGHTARG = int);
        CREATE OPERATOR CLASS ops# FOR TYPE int USING btree
            AS OPERATOR 3 s#.===, FUNCTION 1 btint4cmp(int, int);
        CREATE TABLE p# AS SELECT 1 AS n; CREATE UNIQUE INDEX ON p# (n ops#);
        CREATE TABLE c# (n int PRIMARY KEY CONSTRAINT k REFERENCES p# (n)) PARTITION BY LIST (n);
        CREATE TABLE c#_a PARTITION OF c# DEFAULT; INSERT INTO c# VALUES (1);
        COMMENT ON CONSTRAINT k ON c# IS 'kept';
        CREATE TABLE d# (n int REFERENCES c#); INSERT INTO d# VALUES (1);""",
}


def assert_same(db, other):
    assert snapshot.everything(db) == snapshot.everything(other)


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["-Fc", "-Fp"])
@pytest.mark.parametrize("shape", SHAPES)
def test_independent_objects_are_built_at_once(db, other, shape, form):
    other.sql(GATE + "".join(SHAPES[shape].replace("#", str(n)) for n in range(4)))
    db.sql("SELECT pg_advisory_lock(7)")
    restore = db.start_pghaul("restore", "-d", db.name, "-j4", other.dump(form))
    db.wait_for(f"SELECT ({AT_GATE}) = 4")
    db.sql("SELECT pg_advisory_unlock(7)")
    restore.wait().check()
    assert_same(db, other)


@pytest.mark.parametrize("body", [
    "BEGIN RETURN (SELECT n FROM public.mv1); END",
    "BEGIN RETURN (SELECT n FROM public.over_it); EXCEPTION WHEN OTHERS THEN RETURN -1; END",
    "DECLARE n int; BEGIN EXECUTE ''TABLE public.'' || chr(109) || ''v1'' INTO n; RETURN n; END",
], ids=["by name", "through a view, hiding errors", "by a name made at run time"])
def test_a_view_follows_one_that_its_function_reads(db, other, body):
    other.sql(f"""
        CREATE MATERIALIZED VIEW mv1 AS SELECT 5 AS n FROM pg_sleep(0.3);
        CREATE VIEW over_it AS TABLE mv1;
        CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS '{body}';
        CREATE MATERIALIZED VIEW mv2 AS SELECT f() AS n;
        CREATE MATERIALIZED VIEW mv3 AS SELECT n + 1 AS n FROM mv2""")
    db.restore(other.dump("-Fc"), "-j4").check()
    assert db.rows("TABLE mv2 UNION ALL TABLE mv3") == [(5,), (6,)]
    assert db.value("SELECT count(*) FROM pg_stats WHERE tablename LIKE 'mv_'") == 3


def test_a_view_that_fails_takes_only_its_readers_with_it(db, other):
    other.sql("""CREATE MATERIALIZED VIEW bad AS SELECT 1 / 987654 AS n;
                 CREATE MATERIALIZED VIEW reader AS TABLE bad;
                 CREATE MATERIALIZED VIEW good AS SELECT 1 AS n""")
    result = db.restore(other.dump().read_bytes().replace(b"987654", b"0"), "-j3").check(1)
    assert [error["sqlstate"] for error in result.report["errors"]] == ["22012", "55000"]
    assert db.rows("SELECT matviewname FROM pg_matviews WHERE ispopulated") == [("good",)]


def test_the_last_large_build_gets_the_idle_connections_share(db, other):
    other.sql("""CREATE TABLE t AS SELECT n, repeat('x', 200) FROM generate_series(1, 45000) n;
                 CREATE FUNCTION tell(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
                     IF n = 1 AND current_query() ~ 'CREATE INDEX' THEN
                         RAISE WARNING 'with % and %', current_setting('maintenance_work_mem'),
                             current_setting('max_parallel_maintenance_workers');
                     END IF;
                     RETURN n;
                 END$$;
                 CREATE INDEX ON t (tell(n))""")
    dump = other.dump("-Fc")

    def settings(*flags):
        result = db.restore(dump, "-c", "--if-exists", "-j64", "--no-analyze", "--server-memory",
                            "512MiB", "--set", "max_parallel_workers=5", *flags).check()
        return re.search(r"with (\S+) and (\d+)", result.stderr).groups()

    assert settings() == ("512MB", "5")
    assert settings("--set", "max_parallel_maintenance_workers=1",
                    "--set", "maintenance_work_mem=2MB") == ("2MB", "1")
    db.sql(f"ALTER DATABASE {db.name} SET max_parallel_maintenance_workers = 0")
    assert settings() == ("512MB", "0")


FIRST = GATE + """
    CREATE TABLE big AS SELECT n FROM generate_series(1, 50000) n; CREATE INDEX ON big (n);
    CREATE TABLE "Hot" (n int PRIMARY KEY, note text) PARTITION BY HASH (n);
    CREATE TABLE h0 PARTITION OF "Hot" FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE h1 PARTITION OF "Hot" FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO "Hot" SELECT n, 'a' FROM generate_series(1, 100) n;
    CREATE INDEX ON "Hot" (lower(note));
    CREATE TABLE last AS SELECT 1 AS n; CREATE INDEX ON last (gate(n))"""


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["-Fc", "-Fp"])
def test_a_first_table_is_announced_while_others_are_unfinished(db, other, form):
    other.sql(FIRST)
    db.sql("SELECT pg_advisory_lock(7)")
    restore = db.start_pghaul("restore", "-d", db.name, "-j1", "--first", '"Hot"', other.dump(form))
    db.wait_for(AT_GATE)
    assert '"Hot" can be read' in restore.stderr
    assert db.value('SELECT count(*) FROM "Hot"') == 100
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename IN ('h0', 'h1')") == 4
    db.sql("SELECT pg_advisory_unlock(7)")
    assert restore.wait().check().stderr.count("can be read") == 1
    assert_same(db, other)


@pytest.mark.threaded
def test_other_tables_wait_for_a_first_one(db, other):
    other.sql(FIRST)
    dump = other.dump("-Fc")
    db.restore(dump, "--section", "pre-data").check()
    holder = db.connect(autocommit=False)
    holder.cursor().execute("LOCK last IN SHARE MODE")
    restore = db.start_pghaul("restore", "-d", db.name, "-j3", "--section", "data", "--section",
                              "post-data", "--first", "public.last", dump)
    harness.wait_until(lambda: "waiting for a lock" in restore.stderr)
    assert db.value("SELECT count(*) FROM big") == 0
    holder.rollback()
    assert "public.last can be read" in restore.wait().check().stderr
    assert_same(db, other)


def test_a_first_table_with_an_error_is_not_announced(db, other):
    other.sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (11111), (22222)")
    for spoilt in (b"11111", b"x"):
        result = db.restore(other.dump("-c", "--if-exists").read_bytes().replace(b"22222", spoilt),
                            "--first", "t")
        assert "can be read" not in result.check(1).stderr


def test_a_first_table_that_the_dump_lacks(db, other):
    other.sql("CREATE TABLE t AS SELECT 1 AS n")
    assert "--first names typo" in db.restore(other.dump("-Fc"), "--first", "typo").check(2).stderr
    assert "as in SQL" in db.restore(other.dump("-Fc"), "--first", "a b").check(2).stderr
    assert db.value("SELECT to_regclass('t')") is None
    assert "--first names typo" in db.restore(other.dump(), "--first", "typo").check().stderr
