"""What a drill finds when it compares the restored database with its dump."""

import re
import signal

import pytest

from snapshot import FIXTURES, create_roles, load_awkward

CLOSING = b"--\n-- PostgreSQL database dump complete"
FULL = ("--verify", "full", "--jobs", "2")
KINDS = ("rows", "objects", "validity", "sequences", "contents", "amcheck")


def drill(db, dump, *flags, code=0, **options):
    """Each kind's check, as a status and a detail."""
    flags = flags if options.pop("throwaway", False) else ("-d", db.name, *flags)
    report = db._reported("drill", dump, *flags, **options).check(code).report
    return {check["kind"]: (check["status"], check["detail"])
            for check in report["checks"] if check["kind"] in KINDS}


def assert_passes(checks):
    assert {kind: check for kind, check in checks.items() if check[0] != "passed"} == {}
    assert tuple(checks) == KINDS
    assert "looked up" not in checks["objects"][1]


def sabotaged(db, statements, *flags):
    """A plain dump that ends with statements which pass for pg_dump's own."""
    head, _, tail = db.dump(*flags).read_bytes().rpartition(CLOSING)
    return head + statements.encode() + b"\n" + CLOSING + tail


def offenders(check, status="failed"):
    assert check[0] == status, check
    return re.sub(r"checksum \w{16}, found \w{16}", "checksum", check[1].partition("; ")[2])


@pytest.mark.parametrize("name", [
    "pg96/archive.tar.gz", "pg10/directory", "pg13/custom.dump", "pg16/plain.sql.gz",
    "pg18/directory"])
def test_awkward_dumps_of_every_version_pass(db, name):
    oldest, newest = {"pg96": (0, 15), "pg16": (14, 99), "pg18": (14, 99)}.get(name[:4], (0, 99))
    if not oldest <= db.cluster.version // 10000 <= newest:
        pytest.skip("this server lacks syntax that the dump has")
    create_roles(db)
    checks = drill(db, FIXTURES / name, *FULL, "--set", "timezone=Asia/Kathmandu")
    assert_passes(checks)
    assert "4 large objects" in checks["rows"][1] and "4 large objects" in checks["contents"][1]


@pytest.mark.threaded
def test_inserts_in_another_zone_and_through_roots_pass(db):
    load_awkward(db)
    # pg_dump's INSERTs can't put this table's columns in their new order without names.
    dump = db.path("dump")
    db.client("pg_dump", "-Fc", "--column-inserts", "--rows-per-insert=7", "-f", dump,
              "--load-via-partition-root", env={"PGTZ": "America/St_Johns"}).check()
    checks = drill(db, dump, *FULL, "--set", "intervalstyle=iso_8601", "--set",
                   "bytea_output=escape", "--set", "datestyle=German")
    assert_passes(checks)
    tables = db.rows("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
                     " AND oid >= 16384")
    rows = sum(db.value(f"SELECT count(*) FROM ONLY {name}") for name, in tables)
    assert checks["rows"][1].startswith(f"{rows} rows in ")


@pytest.mark.threaded
def test_each_planted_fault_is_named(db):
    db.sql("""
        CREATE TABLE big AS SELECT i, repeat('x', 900) AS pad FROM generate_series(1, 11000) i;
        CREATE TABLE short AS SELECT generate_series(1, 5) AS i;
        CREATE TABLE child () INHERITS (short);
        CREATE TABLE twins AS SELECT 'a' AS t FROM generate_series(1, 2);
        CREATE TABLE zoned AS SELECT now() AS at;
        CREATE TABLE zoned_well AS SELECT now() AS at;
        CREATE TABLE keyed (i int PRIMARY KEY, j int CONSTRAINT positive CHECK (j > 0),
                            k int CONSTRAINT refers REFERENCES keyed);
        ALTER TABLE keyed ADD CONSTRAINT lax CHECK (k > 0) NOT VALID;
        CREATE INDEX "größe" ON keyed (j);
        CREATE TABLE tree (i int) PARTITION BY LIST (i);
        CREATE TABLE leaf PARTITION OF tree DEFAULT;
        CREATE INDEX whole ON tree (i);
        CREATE INDEX half ON ONLY tree ((i + 1));
        CREATE MATERIALIZED VIEW seen AS SELECT 1;
        CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1';
        CREATE FUNCTION f(text) RETURNS int LANGUAGE sql AS 'SELECT 1';
        SELECT lo_from_bytea(oid, decode(repeat('ab', 65536), 'hex'))
        FROM generate_series(7001, 7004) oid""")
    db.env["PGTZ"] = "Asia/Tokyo"
    dump = sabotaged(db, """
        SET client_encoding = 'UTF8'; SET search_path = public;
        UPDATE big SET pad = 'y' || substr(pad, 2) WHERE i = 10999;
        DELETE FROM short WHERE i = 3; INSERT INTO child SELECT 3;
        UPDATE twins SET t = 'b';
        UPDATE zoned SET at = at + '1 microsecond';
        DO $$ BEGIN
            DROP INDEX "größe"; DROP FUNCTION f(text);
            ALTER TABLE keyed DROP CONSTRAINT positive, VALIDATE CONSTRAINT lax;
            ALTER TABLE keyed DROP CONSTRAINT refers,
                ADD CONSTRAINT refers FOREIGN KEY (k) REFERENCES keyed NOT VALID;
            UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'whole'::regclass;
            REFRESH MATERIALIZED VIEW seen WITH NO DATA;
            PERFORM lo_unlink(7001), lo_put(7002, 9, 'x'), lo_put(7003, 65536, 'x');
        END $$;""", "--encoding=LATIN1")
    del db.env["PGTZ"]
    counts = ("public.short (expected 5 rows, found 4), public.child (expected 0 rows, found 1)")

    for flags in (("--jobs", "2"), FULL):
        checks = drill(db, dump, *flags, code=1)
        assert offenders(checks["rows"]) == (
            f"4 wrong: {counts}, public.seen (expected populated, found not populated), "
            "large object 7001 (missing)")
        assert offenders(checks["objects"]) == (
            "3 wrong: FUNCTION public.f(text) (missing), "
            'CONSTRAINT public.keyed.positive (missing), INDEX public."größe" (missing)')
        assert offenders(checks["validity"]) == (
            "3 wrong: CONSTRAINT public.keyed.lax (expected not valid, found valid), "
            "INDEX public.whole (expected valid, found not valid), "
            "CONSTRAINT public.keyed.refers (expected valid, found not valid)")
        assert ("contents" in checks) == (flags == FULL)
    assert offenders(checks["contents"]) == (
        "8 wrong: large object 7001 (missing), large object 7002 (expected checksum), "
        f"large object 7003 (expected checksum), public.big (expected checksum), {counts}, "
        "public.twins (expected checksum), public.zoned (expected checksum)")
    assert checks["contents"][1].startswith("2 tables compared with the dump's bytes, 4 with")


def test_rare_objects_shift_jis_and_an_extensions_own_rows_pass(db):
    db.sql("""
        CREATE ACCESS METHOD pile TYPE TABLE HANDLER heap_tableam_handler;
        CREATE CONVERSION turn FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
        CREATE FUNCTION handle() RETURNS language_handler LANGUAGE c
            AS '$libdir/plpgsql', 'plpgsql_call_handler';
        CREATE LANGUAGE again HANDLER handle;
        CREATE TYPE shell;
        CREATE DOMAIN small AS int; ALTER DOMAIN small ADD CHECK (VALUE < 9) NOT VALID;
        CREATE OPERATOR === (leftarg = int, rightarg = int, function = int4eq);
        CREATE OPERATOR === (leftarg = text, rightarg = text, function = texteq);
        CREATE OPERATOR CLASS ops FOR TYPE int USING hash AS OPERATOR 1 ===;
        CREATE OPERATOR CLASS ops FOR TYPE int USING btree AS OPERATOR 3 ===;
        CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = int8, initcond = 0);
        CREATE TRANSFORM FOR int LANGUAGE sql (FROM SQL WITH FUNCTION prsd_lextype(internal));
        CREATE TEXT SEARCH TEMPLATE mould (lexize = dsimple_lexize);
        CREATE TEXT SEARCH PARSER reader (start = prsd_start, gettoken = prsd_nexttoken,
                                          "end" = prsd_end, lextypes = prsd_lextype);
        CREATE MATERIALIZED VIEW no AS SELECT 1;
        CREATE TABLE "表" ("ソ" text DEFAULT 'x') USING pile; INSERT INTO "表" VALUES ('能\\');
        CREATE TABLE heir () INHERITS ("表"); ALTER TABLE heir ALTER "ソ" DROP DEFAULT;
        CREATE TABLE config AS SELECT i, now() AS "予" FROM generate_series(3, 5) i""")
    if db.cluster.version >= 150000:
        db.sql("CREATE PUBLICATION everything FOR TABLES IN SCHEMA public")
    dump = sabotaged(db, """
        INSERT INTO public.config SELECT 1;
        UPDATE pg_extension SET extconfig = ARRAY['public.config'::regclass],
            extcondition = '{WHERE i > 2}' WHERE extname = 'plpgsql';
        """, "--encoding=SJIS")
    assert_passes(drill(db, dump, *FULL, "--set", "timezone=Asia/Tokyo"))


def test_amcheck_finds_an_index_that_lies_and_is_not_left_behind(db):
    db.sql("""
        CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
        CREATE TABLE t AS SELECT generate_series(1, 100) AS i;
        CREATE INDEX lies ON t (f(i)); CREATE INDEX honest ON t (i)""")
    dump = sabotaged(db, "CREATE OR REPLACE FUNCTION public.f(int) RETURNS int IMMUTABLE"
                         " LANGUAGE plpgsql AS 'BEGIN RETURN -$1; END';")
    query = db.file("SELECT count(*) = 0 FROM pg_extension WHERE extname = 'amcheck';")
    report = db._reported("drill", dump, "-d", db.name, *FULL, "--check", query).check(1).report
    [failed] = [check for check in report["checks"] if check["status"] != "passed"]
    assert "query" in [check["kind"] for check in report["checks"]]
    assert failed["kind"] == "amcheck"
    assert re.match(r"2 B-tree indexes and .*; 1 wrong: public.lies \(heap tuple", failed["detail"])


def test_what_a_restore_could_not_do_is_named(db):
    db.sql("CREATE TABLE good (i int); CREATE TABLE bad AS SELECT 12345 AS i;"
           "CREATE TABLE lost AS SELECT 1.5 AS n")
    dump = db.dump().read_bytes().replace(b"12345\n", b"x\n").replace(b"n numeric", b"n nothing")
    checks = drill(db, dump, code=1)
    assert offenders(checks["rows"]) == ("2 wrong: public.bad (expected 1 row, found 0), "
                                         "public.lost (expected 1 row, found no table)")
    assert offenders(checks["objects"]) == "1 wrong: TABLE public.lost (missing)"


def test_a_persons_script_is_judged_only_as_far_as_it_can_be_followed(db):
    script = """
        DROP TABLE IF EXISTS t;
        CREATE TABLE t (i int PRIMARY KEY, f float, note text DEFAULT 'none');
        COPY t (i, f) FROM stdin;\n1\t1.50\n2\t1e3\n\\.
        CREATE FUNCTION g(float, x int4) RETURNS int LANGUAGE sql AS 'SELECT 1';
        """
    assert_passes(drill(db, script, *FULL))

    checks = drill(db, script + """
        DELETE FROM t WHERE i = 1; DROP FUNCTION g;
        CREATE TABLE u (i int); COPY u FROM stdin (FORMAT csv, HEADER);\ni\n1\n\\.
        CREATE TABLE v (i int, j serial); INSERT INTO v VALUES (1), (2);
        CREATE INDEX ON v (i);
        """, *FULL)
    assert offenders(checks["rows"], "warning") == (
        "the script has 2 statements whose effects are not known; 1 different, perhaps as the "
        "script meant: public.t (expected 2 rows, found 1); "
        "1 not checked: public.u (its COPY has options)")
    assert checks["objects"][0] == "warning" and "1 more that could not" in checks["objects"][1]
    assert "public.v (the script may leave columns to defaults)" in checks["contents"][1]


def test_rows_that_a_policy_hides_are_not_taken_for_lost(db):
    role = f"{db.name}_driller"
    db.sql(f"""
        CREATE ROLE {role} LOGIN CREATEDB;
        CREATE TABLE hidden AS SELECT 1 AS i; CREATE TABLE plain AS SELECT 1 AS i;
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    checks = drill(db, db.dump("--no-owner"), *FULL, "-U", role)
    db.sql(f"DROP ROLE {role}")
    assert offenders(checks["rows"], "warning").startswith("1 not checked: public.hidden (could")
    assert checks["objects"][0] == "passed"
    assert "permission denied" in offenders(checks["amcheck"], "skipped")


def test_every_database_of_a_cluster_is_followed(db, other):
    db.sql("CREATE TABLE t AS SELECT now() AS at")
    other.sql("CREATE TABLE t AS SELECT now() AS at")
    db.env["PGTZ"] = other.env["PGTZ"] = "Pacific/Chatham"
    parts = (db.dump("--create").read_bytes(),
             sabotaged(other, "UPDATE public.t SET at = 'epoch';", "--create"))
    del db.env["PGTZ"]
    frame = b"--\n-- PostgreSQL database cluster dump%s\n--\n"
    dump = frame % b"" + b"CREATE ROLE someone;\n" + b"".join(parts) + frame % b" complete"
    checks = drill(db, dump, *FULL, "--server-set", "fsync=off", code=1, throwaway=True)
    assert checks["rows"] == ("passed", "2 rows in 2 tables")
    assert checks["objects"] == ("passed", "5 objects")
    assert offenders(checks["contents"]) == (
        f"1 wrong: public.t in database {other.name} (expected checksum)")


@pytest.mark.threaded
def test_a_signal_ends_amcheck_and_the_extension_is_dropped(db):
    db.sql("""
        CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(600) FROM pg_extension WHERE extname = 'amcheck'; RETURN $1; END $$;
        CREATE TABLE t AS SELECT 1 AS i; CREATE INDEX ON t (f(i))""")
    process = db.start_pghaul("drill", "-d", db.name, "--keep", *FULL, db.dump())
    kept = db.wait_for("SELECT max(datname) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
                       " AND query LIKE '%bt_index_check%'")
    process.signal(signal.SIGINT)
    process.wait().check(130)
    left = db.client("psql", "-At", "-d", kept, "-c", "SELECT extname FROM pg_extension").stdout
    db.sql(f"DROP DATABASE {kept} WITH (FORCE)")
    assert left == "plpgsql\n"
