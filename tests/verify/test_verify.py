"""`pghaul verify` and `restore --verify`: what they find, and that they change nothing."""

import json
import re
import shutil

import pytest

import harness
from snapshot import load_awkward

FULL = ("--level", "full", "--jobs", "2")
SHOP = """
    CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
    CREATE TABLE orders (id serial, customer int CONSTRAINT buyer REFERENCES customers,
                         placed timestamptz, total numeric(8, 2), tags int[] DEFAULT ARRAY[1, 2],
                         twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE INDEX by_day ON orders (placed);
    CREATE SCHEMA "it's odd";
    CREATE SEQUENCE "it's odd"."a.""B"" é" INCREMENT -1;
    CREATE SEQUENCE unused START 5;
    SELECT setval('"it''s odd"."a.""B"" é"', -9223372036854775808);
    INSERT INTO customers (name) SELECT 'c' || n FROM generate_series(1, 10) n;
    INSERT INTO orders (customer, placed, total)
        SELECT n % 10 + 1, timestamptz '2024-01-01Z' + n * interval '1 hour', n + 0.25
        FROM generate_series(1, 100) n;
    CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM orders"""


def checks(result):
    return {check["kind"]: check for check in result.report["checks"]}


def not_passed(result):
    return {kind: check["status"] for kind, check in checks(result).items()
            if check["status"] != "passed"}


def dump_abroad(db, *flags):
    """A dump whose timestamps are written differently from the server's."""
    path = db.path("dump")
    db.client("pg_dump", "-f", path, *flags, env={"PGTZ": "America/St_Johns"}).check()
    return path


def contents_of(db):
    return re.sub(rb"(?m)^\\(un)?restrict .*", b"", db.dump().read_bytes())


@pytest.fixture
def dump(db, other):
    """An archive of `other`, which has been restored into `db`."""
    other.sql(SHOP)
    path = dump_abroad(other, "-Fc")
    db.client("pg_restore", "-d", db.name, path).check()
    return path


@pytest.mark.parametrize("damage, kind, named", [
    ("DELETE FROM orders WHERE id = 7", "rows", "public.orders (expected 100 rows, found 99)"),
    ("INSERT INTO orders (id) VALUES (0)", "rows", "public.orders (expected 100 rows, found 101)"),
    ("UPDATE orders SET placed = placed + '1 us' WHERE id = 7", "contents", "public.orders"),
    ("ALTER TABLE orders ALTER total TYPE numeric(8, 1)", "contents", "public.orders"),
    ("ALTER TABLE orders DROP twice", "objects", "COLUMN public.orders.twice (missing)"),
    ("ALTER TABLE orders ALTER tags DROP DEFAULT", "objects", "DEFAULT public.orders.tags (miss"),
    ("DROP INDEX by_day; CREATE INDEX by_day ON customers (name)", "objects",
     "INDEX ON TABLE public.orders.by_day (missing)"),
    ("DROP INDEX by_day", "objects", "INDEX public.by_day (missing)"),
    ("ALTER TABLE orders DROP CONSTRAINT buyer", "objects", "public.orders.buyer (missing)"),
    ("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'by_day'::regclass", "validity",
     "public.by_day (expected valid"),
    ("UPDATE pg_constraint SET convalidated = false WHERE conname = 'buyer'", "validity", "buyer"),
    ("REFRESH MATERIALIZED VIEW totals WITH NO DATA", "rows", "public.totals (expected populated"),
    ("SELECT nextval('customers_id_seq')", "sequences",
     "public.customers_id_seq (expected 10, found 11)"),
    ("SELECT nextval('unused')", "sequences", "(expected 5 and not yet called, found 5)"),
    ('ALTER SEQUENCE "it\'s odd"."a.""B"" é" RESTART', "sequences",
     '"it\'s odd"."a.""B"" é" (expected -9223372036854775808, found -1 and not yet called)'),
    ("DROP SEQUENCE unused", "sequences", "public.unused (missing)"),
])
def test_damage_is_named(db, dump, damage, kind, named):
    db.sql(damage)
    result = db.verify(dump, *FULL, "-q").check(1)
    assert checks(result)[kind]["status"] == result.report["status"] == "failed"
    assert named in checks(result)[kind]["detail"] and named in result.stderr
    assert re.search(f"the verification failed: .*{kind}", result.stderr)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [
    ("-Fc",), ("--inserts",), ("-Fd", "--column-inserts", "--rows-per-insert=7"),
    ("--load-via-partition-root",)])
def test_awkward_values_from_another_zone_pass(db, other, flags):
    load_awkward(db)
    if flags == ("--inserts",):
        db.sql("DELETE FROM dog")  # a restore reorders its columns, so its INSERTs need names
    db.sql(r"""
        CREATE DOMAIN short AS char(3) NOT NULL;
        CREATE TABLE mixed (at timestamptz, gone int, twice int GENERATED ALWAYS AS (2) STORED,
            t text, c char(4), b bit(3), d short, j json, f real, a timestamptz[], r regclass);
        ALTER TABLE mixed DROP gone;
        INSERT INTO mixed (at, t, c, b, d, j, f, a, r)
            SELECT now(), t, 'a', '101', 'x', '{"a": "\u0041"}', 0.1, ARRAY[now()], 'mixed'
            FROM unnest(ARRAY[E'\\N', NULL, '', E'\013\t\n\r\b\\u''", )', 'NULL', E'\\']) t,
                generate_series(1, 600)""")
    result = other.restore(dump_abroad(db, *flags), "--verify", "full", "--jobs", "2").check()
    assert not_passed(result) == {"amcheck": "skipped"}
    assert ", 0 with its text" not in checks(result)["contents"]["detail"]


@pytest.mark.parametrize("flags", [(), ("--column-inserts",)])
def test_a_dump_in_another_encoding_is_compared_exactly(db, flags):
    db.sql("""CREATE TYPE 表 AS ENUM ('ソ'); CREATE TABLE 能 (ソ 表, t text, at timestamptz);
              CREATE SEQUENCE 十; INSERT INTO 能 VALUES ('ソ', '表', now())""")
    dump = dump_abroad(db, "-E", "SJIS", *flags)
    assert not_passed(db.verify(dump, *FULL).check()) == {"amcheck": "skipped"}
    db.sql("UPDATE 能 SET t = '能'")
    assert not_passed(db.verify(dump, *FULL).check(1))["contents"] == "failed"


def test_nothing_changes_and_no_transaction_id_is_used(db, other):
    db.sql(SHOP + """;
        CREATE SEQUENCE fired; SELECT lo_from_bytea(0, 'abc');
        CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM nextval('public.fired'); END $$;
        CREATE FUNCTION advance() RETURNS bool LANGUAGE sql IMMUTABLE
            AS $$ SELECT nextval('public.fired') > 0 $$;
        CREATE EVENT TRIGGER watch ON ddl_command_start EXECUTE FUNCTION note();
        ALTER EVENT TRIGGER watch ENABLE ALWAYS""")
    dump, before = dump_abroad(db), contents_of(db)
    writes = ["SELECT nextval('unused') > 0", "SELECT advance()", "DELETE FROM orders",
              "WITH d AS (DELETE FROM orders RETURNING 1) SELECT count(*) > 0 FROM d",
              "SELECT true FROM orders FOR UPDATE", "ANALYZE orders", "LOCK orders"]
    queries = db.file("SET default_transaction_read_only = off;" + ";".join(writes))
    next_id = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"

    # Any lock that would block a writer has to wait for this one.
    writer = db.connect(autocommit=False)
    writer.cursor().execute("LOCK orders, customers IN ROW EXCLUSIVE MODE")
    first_id = db.value(next_id)
    result = db.verify(dump, *FULL, "--check", queries).check(1)
    assert db.value(next_id) == first_id
    writer.rollback()

    assert not_passed(result) == {"amcheck": "skipped", "query": "failed"}
    assert [check["status"] for check in result.report["checks"] if check["kind"] == "query"] == (
        ["failed"] * len(writes))
    assert contents_of(db) == before


def test_a_child_table_that_adds_rows_is_a_warning(db, dump):
    db.sql("CREATE TABLE later () INHERITS (orders); INSERT INTO later (id) VALUES (0)")
    assert "public.later (it is not in the dump" in db.verify(dump, "-q").check().stderr


def test_an_installed_amcheck_is_used(db, dump):
    assert "lacks the extension amcheck" in db.verify(dump, *FULL, "-q").check().stderr
    db.sql("CREATE EXTENSION amcheck")
    result = db.verify(dump, *FULL).check()
    assert not_passed(result) == {}
    indexes = db.value("SELECT count(*) FROM pg_index WHERE indexrelid >= 16384")
    assert checks(result)["amcheck"]["detail"].startswith(f"{indexes} B-tree indexes")


@pytest.mark.threaded
def test_a_reader_verifies_a_hot_standby():
    with harness.Cluster() as primary, primary.database() as db:
        if primary.version < 140000:
            pytest.skip("needs pg_read_all_data")
        db.sql(SHOP + """; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
               CREATE UNLOGGED TABLE cache AS SELECT 1 AS n;
               SELECT setval('customers_id_seq', 10), setval('orders_id_seq', 100)""")
        dump = dump_abroad(db, "-Fc")
        db.sql("UPDATE customers SET name = 'other' WHERE id = 1")
        standby = harness.Cluster()
        primary.stop()
        shutil.rmtree(standby.data)
        harness.run("cp", "-a", primary.data, standby.data).check()
        (standby.data / "standby.signal").touch()
        with standby:
            result = db.verify(dump, *FULL, "-h", standby.host, "-U", "reader").check(1)
    assert not_passed(result) == {"rows": "warning", "contents": "failed", "amcheck": "skipped"}
    assert "1 not checked: public.cache" in checks(result)["rows"]["detail"]
    assert "1 wrong: public.customers" in checks(result)["contents"]["detail"]


def test_what_a_role_may_not_read_is_not_passed_in_silence(db, dump):
    db.sql(f"CREATE ROLE {db.name} LOGIN")
    result = db.verify(dump, "-U", db.name, "--nagios").check(1)
    db.sql(f"DROP ROLE {db.name}")
    assert not_passed(result) == {"rows": "warning", "sequences": "skipped"}
    assert result.stdout.startswith("PGHAUL WARNING - verify")
    assert "permission denied for sequence" in result.stderr


def test_only_the_selection_is_compared(db, dump):
    db.sql("INSERT INTO orders DEFAULT VALUES")
    assert db.verify(dump, "-t", "customers", "--with-dependents").check().report["rows"] == 10
    assert db.verify(dump, "--filter", "-", stdin="include table customers\n").check()
    assert db.verify(dump, "-s").check().report["rows"] == 0
    assert not_passed(db.verify(dump, "-a").check(1)) == {"rows": "failed", "sequences": "failed"}
    assert "nosuch" in db.verify(dump, "-t", "nosuch").check(1).stderr


def test_a_pipe_and_a_digest(db, dump):
    result = db.verify(None, *FULL, stdin=dump.read_bytes()).check()
    assert result.report["source"] == result.report["dump"]["database"]
    db.verify(dump, "--expect-sha256", result.report["dump"]["sha256"]).check()
    assert list(checks(db.verify(dump, "--expect-sha256", "0" * 64).check(1))) == ["sha256"]
    db.verify(None, stdin=dump.read_bytes()[:-200]).check(1)


@pytest.mark.parametrize("flags", [("-Fc",), ("--create", "--clean")])
def test_with_create_the_dumps_own_database_is_verified(db, other, flags):
    other.sql(SHOP)
    dump = other.dump(*flags)
    given = ("--check", db.file("SELECT count(*) = 100 FROM orders"), *["-C"] * ("-Fc" in flags))
    assert f'the database "{other.name}"' in db.verify(dump, *given).check().stderr
    other.sql("DELETE FROM orders")
    assert not_passed(db.verify(dump, *given).check(1)) == {"rows": "failed", "query": "failed"}


def test_a_whole_cluster_is_verified():
    with harness.Cluster() as server, server.database() as db:
        db.sql(SHOP + "; CREATE ROLE clerk")
        dump = db.file(db.client("pg_dumpall", "--clean").check().output)
        flags = ("verify", "-d", "postgres", dump, "--check",
                 db.file(f"\\connect {db.name}\nSELECT count(*) = 100 FROM orders;"))
        db.pghaul(*flags).check()
        db.sql("DROP ROLE clerk; SELECT nextval('unused')")
        stderr = db.pghaul(*flags).check(1).stderr
        assert "ROLE clerk (missing)" in stderr and f"unused in database {db.name}" in stderr


def test_every_report_speaks_of_a_verification(db, dump):
    page, metrics, history = db.path("v.html"), db.path("v.prom"), db.path("v.jsonl")
    flags = ("--report", page, "--prometheus", metrics, "--history", history)
    result = db.verify(dump, *flags).check()
    assert "the verification passed in" in result.stderr
    assert [result.report[key] for key in ("command", "rows", "inserted", "verify")] == [
        "verify", 110, 0, "counts"]
    assert "Verification passed" in page.read_text()
    assert re.search(r'pghaul_verify_checks{.*"passed"} 5', metrics.read_text())

    db.sql("DELETE FROM orders")
    line = db.verify(dump, *flags, "--nagios").check(2).stdout
    assert line.startswith("PGHAUL CRITICAL - verify") and "failed_checks=1;" in line
    assert "Verification failed" in page.read_text()
    for text in result.stderr, line, page.read_text(), metrics.read_text(), history.read_text():
        assert not re.search("recovery|drill", text, re.I)

    [trend] = json.loads(db.pghaul("history", history, "--report", "-").check().stdout)["sources"]
    assert (trend["command"], trend["newest_status"]) == ("verify", "failed")
    assert trend["runs"][0]["seconds_per_mb"] > 0


def test_a_restore_from_a_pipe_verifies_its_selection_outside_its_rates(db, other):
    other.sql(SHOP)
    history = db.path("history")
    result = db.restore(None, "--verify", "full", "-t", "customers", "--history", history,
                        "--check", db.file("SELECT pg_sleep(0.5) IS NOT NULL"),
                        stdin=other.dump("-Fc").read_bytes()).check()
    report = result.report
    assert not_passed(result) == {"amcheck": "skipped"}
    assert checks(result)["rows"]["detail"] == "10 rows in 1 table"
    assert [entry["name"] for entry in report["inputs"]] == ["stdin"]
    assert report["verify_seconds"] > 0.5
    assert report["restore_seconds"] + report["verify_seconds"] <= report["seconds"]
    assert report["mb_per_second"] == pytest.approx(
        report["bytes"] / 1e6 / report["restore_seconds"], rel=0.01)
    [trend] = json.loads(db.pghaul("history", history, "--report", "-").stdout)["sources"]
    assert trend["runs"][0]["seconds"] == pytest.approx(report["restore_seconds"], abs=0.001)


def test_a_restore_that_differs_is_committed_and_fails(db, other):
    other.sql(SHOP)
    extra = db.file("INSERT INTO public.orders (id) VALUES (0);")
    result = db.restore(other.dump(), "--verify", "counts", "--after-schema", extra).check(1)
    assert not_passed(result) == {"rows": "failed"}
    assert (result.report["status"], result.report["resume_command"]) == ("partial", None)
    assert db.value("SELECT count(*) FROM orders") == 101


def test_a_restore_that_recreates_its_database_verifies_it(db, other):
    other.sql(SHOP)
    dump = other.dump("-Fc")
    other.sql("DELETE FROM orders; SELECT nextval('unused')")
    other._session.close()
    result = db.restore(dump, "-C", "-c", "--verify", "counts", "--check",
                        db.file("SELECT count(*) = 100 FROM orders")).check()
    assert not_passed(result) == {} and checks(result)["sequences"]["detail"] == "4 sequences"


def test_a_pipe_that_was_cut_off_is_resumed_and_verified(db, other):
    other.sql(SHOP)
    script = other.dump().read_bytes()
    cut = script[:script.index(b"COPY public.orders") + 200]
    stopped = db.restore(None, "--verify", "counts", stdin=cut).check(1)
    assert stopped.report["status"] == "partial" and not_passed(stopped) == {"restore": "failed"}
    result = db.restore(None, "--verify", "counts", "--resume", stdin=script).check()
    assert checks(result)["rows"]["detail"].startswith("110 rows")


def test_a_restore_with_errors_is_still_verified(db, other):
    other.sql(SHOP)
    db.sql("CREATE TABLE orders (unrelated int)")
    result = db.restore(other.dump("-Fc"), "--verify", "counts").check(1)
    assert {"restore", "rows", "objects"} <= set(not_passed(result))


@pytest.mark.parametrize("flags, message", [
    (("--verify", "full", "-l"), "--verify and --list"),
    (("--verify", "full", "-f", "-"), "--verify and --file"),
    (("--verify", "full", "--dry-run"), "--verify and --dry-run"),
    (("--verify", "full", "--verify", "counts"), "only once"),
    (("--verify", "full", "-L", "-"), "--use-list needs a file"),
    (("--verify", "full", "--check", "/dev/null"), "empty"),
    (("--check", "checks.sql"), "--check needs --verify"),
])
def test_a_restore_refuses_before_it_writes(db, flags, message):
    assert message in db.restore("CREATE TABLE t ();", *flags).check(2).stderr
    assert db.value("SELECT to_regclass('t')") is None


def test_a_drill_compares_sequences_too(db, other):
    other.sql(SHOP)
    last = b"ALTER SEQUENCE public.unused RESTART 6;\n--\n-- PostgreSQL database dump complete"
    script = other.dump().read_bytes().replace(b"--\n-- PostgreSQL database dump complete", last)
    assert not_passed(db.drill(script, "-d", db.name).check(1)) == {"sequences": "failed"}


def test_a_script_with_nothing_to_compare_is_a_warning(db):
    assert "nothing was compared" in db.verify("SELECT 1;\n", "-q").check().stderr
