"""pghaul drill passes no backup that would let its owner down, and fails no good one."""

import gzip
import json
import socket
import subprocess
import time

import pytest

import harness
from test_drill import checks, connect, drill, scratch, throwaway  # noqa: F401

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);"
TRIGGER = """CREATE FUNCTION noop() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
    CREATE EVENT TRIGGER watch ON ddl_command_end EXECUTE FUNCTION noop();"""


@pytest.fixture
def own(scratch):  # noqa: F811
    """The flags for a durable throwaway server, which has nothing to warn of."""
    return throwaway(scratch)[:4]


def phases(result):
    return {phase["name"]: phase["seconds"] for phase in result.report["phases"]}


@pytest.mark.parametrize("flags", [(), ("--defer-validation",)])
def test_the_wait_for_a_pipe_is_on_the_clock(db, flags):
    db.sql(TABLE)
    data, report = db.dump().read_bytes(), db.path("report.json")
    process = db.start_pghaul("drill", "-d", db.name, "--rto", "1s", "--report", report, *flags,
                              "-", stdin=subprocess.PIPE)
    # This is more than a pipe holds, so the drill has begun to read when the write returns.
    process.write(b"\n" * 2**21)
    time.sleep(1.2)
    process.write(data)
    assert "the drill failed: rto" in process.wait().check(1).stderr
    found = json.loads(report.read_text())
    assert found["recovery_seconds"] >= found["ready_seconds"] >= 1.2


def test_sql_runs_around_the_restore_and_on_the_clock(db, own):
    db.sql(TABLE)
    before = db.file("CREATE TABLE seen AS SELECT to_regclass('t') IS NULL AS ok FROM pg_sleep(.3)")
    after = db.file("INSERT INTO seen SELECT count(*) = 1 FROM t, pg_sleep(.3); VACUUM t;")
    result = db.drill(db.dump("-Fc"), *own, "--before", before, "--after", after, "--check",
                      db.file("SELECT bool_and(ok) AND count(*) = 2 FROM seen")).check()
    report = result.report
    assert report["recovery_seconds"] >= report["ready_seconds"] >= 0.6
    apart = sum(phases(result)[name] for name in ("prepare", "verify", "cleanup"))
    assert report["recovery_seconds"] <= report["seconds"] - apart + 0.001
    assert report["hostname"] == socket.gethostname()
    assert db.pghaul("--version").stdout.split()[1] == report["pghaul_version"]


@pytest.mark.parametrize("flag", ["before", "after"])
@pytest.mark.parametrize("sql, cause", [("SELECT 1 / 0;", "division by zero"),
                                        ("BEGIN;", "a transaction was begun and not committed")])
def test_a_failed_statement_fails_the_drill(db, flag, sql, cause):
    db.sql(TABLE)
    path = db.file("SELECT 1;\n" + sql)
    result = drill(db, db.dump(), f"--{flag}", path).check(1)
    assert f"{path}:2: {cause}" in result.stderr and f"failed: {flag}" in result.stderr
    assert result.report["rows"] == (flag == "after")


def test_an_age_that_rests_on_the_file_is_a_warning(db):
    db.sql(TABLE)
    result = drill(db, db.dump(), "--rpo", "1h", "-q").check()
    assert checks(result)["rpo"]["status"] == "warning" and "a copy resets" in result.stderr
    assert checks(drill(db, db.dump("-Fc"), "--rpo", "1h").check())["rpo"]["status"] == "passed"


def test_lost_data_fails_every_drill_until_it_is_accepted(db):
    db.sql("""CREATE TABLE big AS SELECT generate_series(1, 9000) n;
        CREATE TABLE small AS SELECT generate_series(1, 1000) n""")
    path = db.path("runs.jsonl")

    def night(code, *flags):
        result = drill(db, None, "--history", path, *flags, stdin=db.dump().read_bytes())
        result.check(code)
        review = db.pghaul("history", path)
        assert ("has collapsed" in review.stderr) == bool(code)
        return checks(result)["shrink"]

    assert night(0)["status"] == "skipped"
    db.sql("DELETE FROM big WHERE n > 8000")
    assert "rows fell from 10,000 to 9,000" in night(1, "--max-shrink", "5")["detail"]
    assert night(0)["status"] == "passed"
    db.sql("TRUNCATE small")
    assert "public.small had 1,000 rows, and now has none" in night(1)["detail"]
    db.sql("TRUNCATE big")
    for _ in range(2):
        assert "rows fell from 9,500 to 0" in night(1)["detail"]
    night(0, "--max-shrink", "100")
    assert night(0)["status"] == "passed"


@pytest.mark.parametrize("form", [("-Fc",), ("-Fp",), ("--use-set-session-authorization",)])
def test_a_made_up_role_can_own_an_event_trigger(db, own, form):
    admin, plain = f"{db.name}_admin", f"{db.name}_plain"
    db.sql(f"""CREATE ROLE {admin} SUPERUSER; CREATE ROLE {plain}; {TABLE}
        GRANT SELECT ON t TO {plain}; CREATE FOREIGN DATA WRAPPER wrapper; {TRIGGER}
        ALTER EVENT TRIGGER watch OWNER TO {admin};
        ALTER FOREIGN DATA WRAPPER wrapper OWNER TO {admin}""")
    query = db.file(f"""SELECT evtowner = '{admin}'::regrole FROM pg_event_trigger;
        SELECT NOT rolsuper FROM pg_roles WHERE rolname = '{plain}'""")
    result = db.drill(db.dump(*form), *own, "--check", query).check()
    assert sorted(result.report["made_up_roles"]) == [admin, plain]
    assert "made-up roles: " + ", ".join(result.report["made_up_roles"]) in result.stderr


@pytest.mark.parametrize("first", ["postgres", "founder", "first user"])
def test_globals_bring_the_real_roles_and_no_tablespace(own, first):
    source = type("Source", (harness.Cluster,), {"user": first})
    with source() as cluster, cluster.database() as db:
        db.sql("SET allow_in_place_tablespaces = on")
        db.sql("CREATE TABLESPACE fast LOCATION ''")
        db.sql(f"""{"CREATE ROLE postgres SUPERUSER LOGIN;" * (first != "postgres")}
            CREATE ROLE staff; CREATE ROLE ann LOGIN CONNECTION LIMIT 7 IN ROLE staff;
            COMMENT ON TABLESPACE fast IS 'disks'; GRANT CREATE ON TABLESPACE fast TO ann;
            ALTER TABLESPACE fast SET (random_page_cost = 1);
            ALTER ROLE "{first}" SET temp_tablespaces = fast;
            CREATE TABLE t (id int) TABLESPACE fast; ALTER TABLE t OWNER TO ann""")
        text = db.client("pg_dumpall", "--globals-only", "--clean").check().stdout
        roles = db.file(gzip.compress(text.encode()))
        query = db.file("""SELECT rolconnlimit = 7 AND pg_has_role('ann', 'staff', 'member')
                FROM pg_roles WHERE rolname = 'ann';
            SELECT count(*) = 2 FROM pg_tablespace""")
        result = db.drill(db.dump("-Fc"), *own, "-q", "--globals", roles, "--check", query).check()
        assert result.stderr == "" and result.report["made_up_roles"] == []

        db.sql("CREATE ROLE late; GRANT SELECT ON t TO late")
        result = db.drill(db.dump(), *own, "--globals", roles).check(1)
        assert 'role "late" does not exist' in result.stderr

        result = db.drill(db.dump(), *own, "--globals", db.dump()).check(2)
        assert "--globals takes only roles and tablespaces" in result.stderr


@pytest.mark.parametrize("name", ["postgres", "Shop's db"])
def test_the_database_can_be_named(db, own, name):
    db.sql(TABLE)
    result = db.drill(db.dump("-Fc"), *own, "--database", name, "--keep").check()
    cursor = connect(result.report["kept"])
    cursor.execute("SELECT current_database(), id FROM t")
    assert cursor.fetchall() == [(name, 1)]
    cursor.connection.close()


def test_replication_objects_leave_a_quiet_drill_quiet(db, own):
    db.sql(TABLE + "CREATE PUBLICATION everything FOR ALL TABLES")
    db.sql("""CREATE SUBSCRIPTION feed CONNECTION 'dbname=none' PUBLICATION everything
        WITH (connect = false, slot_name = NONE)""")
    dump = db.dump("-Fc")
    db.sql("DROP SUBSCRIPTION feed")
    result = db.drill(dump, *own, "-q").check()
    assert result.stderr == ""
    assert any("wal_level" in note["message"] for note in result.report["messages"])


@pytest.mark.parametrize("flags, message", [
    (("-d", "x", "--globals", "g"), "--dbname and --globals"),
    (("-d", "x", "--database", "g"), "--dbname and --database"),
    (("--database", "template1"), "can't name a template"),
    (("--before", "-"), "needs a file"),
    (("--max-shrink", "10"), "needs --history"),
    (("--max-shrink", "101"), "from 0 to 100"),
])
def test_wrong_usage(db, flags, message):
    assert message in db.drill(TABLE, *flags).check(2).stderr
