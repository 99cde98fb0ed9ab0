"""pghaul drill: its targets, its limits and the user's checks, and what it leaves behind."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg2
import pytest

import harness
from snapshot import snapshot

SLOW = "CREATE TABLE t (id int); SELECT pg_sleep(600) AS slow_drill;"


@pytest.fixture
def scratch():
    """A --scratch-dir that the server's user can pass through, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(prefix="drill-"))
    path.chmod(0o755)
    yield path
    for pid_file in path.glob("*/server/data/postmaster.pid"):
        os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
        harness.wait_until(lambda: not pid_file.exists(), "the server to stop")
    shutil.rmtree(path)


@pytest.fixture
def shop(db):
    db.sql("""CREATE TABLE orders (id serial PRIMARY KEY, day date, note text);
        INSERT INTO orders (day, note) SELECT date '2024-01-01' + n % 90, 'é' || n
            FROM generate_series(1, 3000) n;
        CREATE INDEX orders_day ON orders (day);
        CREATE TABLE lines (id int REFERENCES orders, n int DEFAULT 1);
        CREATE VIEW recent AS SELECT * FROM orders WHERE day > '2024-03-01';
        SELECT lo_from_bytea(0, 'large')""")
    return db


def throwaway(scratch):
    return "--scratch-dir", scratch, "--pg-bindir", harness.bindir(), "--server-set", "fsync=off"


def drill(db, source, *flags, **options):
    return db.drill(source, "-d", db.name, *flags, **options)


def checks(result):
    return {check["kind"]: check for check in result.report["checks"]}


def databases(db):
    return {name for (name,) in db.rows("SELECT datname FROM pg_database")}


def connect(conninfo):
    connection = psycopg2.connect(conninfo, client_encoding="UTF8")
    connection.autocommit = True
    return connection.cursor()


def is_sleeping(scratch):
    for home in scratch.glob("*/server"):
        try:
            cursor = connect(f"host={home} user=postgres")
        except psycopg2.OperationalError:
            return False
        cursor.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        cursor.connection.close()
        return cursor.rowcount
    return False


def server_pid(scratch):
    [pid_file] = scratch.glob("*/server/data/postmaster.pid")
    return int(pid_file.read_text().split()[0])


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.threaded
def test_a_throwaway_cluster_is_durable_private_and_gone_afterwards(shop, scratch):
    shop.sql(f"CREATE ROLE {shop.name}_owner; ALTER TABLE orders OWNER TO {shop.name}_owner")
    dump = shop.dump("-Fc")
    queries = shop.file(f"""
        SELECT current_setting('fsync') = 'on' AND current_setting('listen_addresses') = '';
        SELECT current_setting('TimeZone') <> 'Asia/Tokyo';
        SELECT tableowner = '{shop.name}_owner' FROM pg_tables WHERE tablename = 'orders';
        SELECT reltuples = 3000 FROM pg_class WHERE relname = 'orders'""")
    before = databases(shop)
    result = shop.drill(dump, *throwaway(scratch)[:4], "--server-set", "shared_buffers=32MB",
                        "--server-set", "archive_command=send --password hunter2",
                        "--check", queries, "--rto", "30m", "--rpo", "1h",
                        env={"PGSERVICE": "none", "PGTZ": "Asia/Tokyo", "PGOPTIONS": "-c x"})
    report = result.check().report
    assert (report["command"], report["status"], report["rows"]) == ("drill", "ok", 3000)
    assert report["durable"] and report["throwaway"] and "the drill passed" in result.stderr
    assert {check["status"] for check in report["checks"]} == {"passed"}
    assert report["dump"]["sha256"] == hashlib.sha256(dump.read_bytes()).hexdigest()
    assert report["dump"]["database"] == shop.name

    settings = {s["name"]: (s["value"], s["scope"]) for s in report["changed_settings"]}
    assert settings["shared_buffers"] == ("32 MB", "server") and "fsync" not in settings
    assert settings["synchronous_commit"] == ("off", "session")
    assert "hunter2" not in json.dumps(report)

    phases = {phase["name"]: phase["seconds"] for phase in report["phases"]}
    apart = sum(phases[name] for name in ("prepare", "verify", "cleanup"))
    assert report["recovery_seconds"] <= report["seconds"] - apart + 0.001
    assert report["recovery_seconds"] >= sum(phases[name] for name in ("data", "analyze", "flush"))
    assert not list(scratch.iterdir()) and databases(shop) == before


def test_a_kept_cluster_has_the_encoding_and_outlives_the_next_drill(cluster, db, scratch):
    with cluster.database("ENCODING 'LATIN1'") as latin:
        latin.sql("CREATE TABLE t AS SELECT 'é' AS v")
        dump = latin.dump("--clean", "--create").read_bytes()
    result = db.drill(None, *throwaway(scratch), "--keep", stdin=dump).check()
    assert not result.report["durable"] and "with durability off" in result.stderr
    assert result.report["dump"]["sha256"] == hashlib.sha256(dump).hexdigest()
    db.drill("SELECT 1;", *throwaway(scratch)[:2], "--pg-bindir", "/nonexistent").check(1)
    cursor = connect(result.report["kept"])
    cursor.execute("SELECT v, current_setting('server_encoding') FROM t")
    assert cursor.fetchall() == [("é", "LATIN1")]


def test_a_whole_cluster_needs_the_throwaway_one(db, scratch):
    with harness.Cluster() as server, server.database() as source:
        space = server.directory / "space"
        space.mkdir()
        shutil.chown(space, server.directory.stat().st_uid)
        source.sql("CREATE ROLE clerk LOGIN PASSWORD 'x'")
        source.sql(f"CREATE TABLESPACE space LOCATION '{space}'")
        source.sql("CREATE TABLE t TABLESPACE space AS SELECT 7 AS v; GRANT ALL ON t TO clerk")
        dump = db.file(source.client("pg_dumpall", "--clean").check().output)
        queries = db.file(f"SELECT rolcanlogin FROM pg_roles WHERE rolname = 'clerk';\n"
                          f"\\connect {source.name}\nSELECT v = 7 FROM t;")
        report = db.drill(dump, *throwaway(scratch), "--check", queries).check().report
        assert source.value("SELECT v FROM t") == 7
    assert [c["status"] for c in report["checks"] if c["kind"] == "query"] == ["passed"] * 2
    before = databases(db)
    assert "pg_dumpall" in drill(db, dump).check(2).stderr
    assert databases(db) == before and not db.rows("SELECT FROM pg_roles WHERE rolname = 'clerk'")


@pytest.mark.parametrize("grant, user", [("GRANT postgres TO clerk GRANTED BY root", "root"),
                                         ("", "pghaul_drill")], ids=["granted", "ungranted"])
def test_a_cluster_whose_superuser_is_not_postgres(db, scratch, grant, user):
    attributes = "INHERIT CREATEROLE CREATEDB LOGIN REPLICATION BYPASSRLS"
    frame = "--\n-- PostgreSQL database cluster dump{}\n--\n\n"
    dump = frame.format("") + f"""CREATE ROLE clerk; CREATE ROLE postgres;
        ALTER ROLE postgres WITH NOSUPERUSER {attributes};
        CREATE ROLE root; ALTER ROLE root WITH SUPERUSER {attributes};
        {grant};\n\n""" + frame.format(" complete")
    query = db.file(f"SELECT rolname = '{user}' FROM pg_roles WHERE oid = 10")
    db.drill(dump, *throwaway(scratch), "--check", query).check()


def test_the_end_of_a_throwaway_server_is_explained(db, scratch):
    queries = db.file("SELECT 'hunter2' = nothing; SELECT pg_sleep(600) IS NULL")
    process = db.start_pghaul("drill", db.file("CREATE TABLE t ();"), *throwaway(scratch),
                              "--check", queries)
    harness.wait_until(lambda: is_sleeping(scratch), "the check")
    pid = server_pid(scratch)
    process.signal(signal.SIGSTOP)
    os.kill(pid, signal.SIGQUIT)
    harness.wait_until(lambda: has_ended(pid), "the server to end")
    process.signal(signal.SIGCONT)
    said = process.wait().check(1).stderr
    assert "received immediate shutdown request" in said and "STATEMENT" not in said
    assert not list(scratch.iterdir())


def test_a_dump_of_nothing_is_no_plain_pass(db):
    assert "no statement" in drill(db, "\n-- the backup failed\n").check(1).stderr
    assert checks(drill(db, db.dump()).check())["objects"]["status"] == "warning"


@pytest.mark.threaded
def test_a_signal_cleans_up_and_the_next_drill_clears_what_a_kill_left(db, scratch):
    killed = db.start_pghaul("drill", db.file(SLOW), *throwaway(scratch))
    harness.wait_until(lambda: is_sleeping(scratch), "the first drill")
    [left], orphan = scratch.iterdir(), server_pid(scratch)
    db.drill("SELECT 1;", *throwaway(scratch)[:2], "--pg-bindir", "/nonexistent").check(1)
    assert is_sleeping(scratch), "a drill that is alive is left alone"
    killed.signal(signal.SIGKILL)
    killed.wait()

    stopped = db.start_pghaul("drill", db.file(SLOW), *throwaway(scratch), "--report", "-")
    harness.wait_until(lambda: not left.exists() and is_sleeping(scratch), "the second drill")
    own = server_pid(scratch)
    stopped.signal(signal.SIGTERM)
    result = stopped.wait().check(143)
    assert json.loads(result.stdout)["status"] == "interrupted" and str(left) in result.stderr
    harness.wait_until(lambda: has_ended(orphan) and has_ended(own), "both servers to end")
    assert not list(scratch.iterdir())


def test_free_space_and_server_settings_are_checked_first(db, scratch):
    huge = db.file("CREATE TABLE t (id int);\n" * 999)
    os.truncate(huge, 2 * shutil.disk_usage(scratch).total)
    assert "MB free" in db.drill(huge, *throwaway(scratch)).check(1).stderr
    result = db.drill("SELECT 1;", *throwaway(scratch), "--server-set", "no_such=1").check(1)
    assert "no_such" in result.stderr and not list(scratch.iterdir())


@pytest.mark.parametrize("flags", [("-Fd",), ("--clean",), ("--clean", "--create", "--inserts")])
def test_on_a_server_only_its_own_database_is_touched(shop, flags):
    shop.sql(f"ALTER DATABASE {shop.name} SET work_mem = '5MB'")
    dump = shop.dump(*flags)
    shop.sql(f"ALTER DATABASE {shop.name} SET work_mem = '6MB'; DELETE FROM orders WHERE id > 9")
    before, names = snapshot(shop, "--create"), databases(shop)
    report = drill(shop, dump).check().report
    assert report["rows"] == 3000 and re.match("pghaul_drill_", report["server"]["database"])
    assert snapshot(shop, "--create") == before and databases(shop) == names
    if dump.is_dir():
        listing = subprocess.check_output("sha256sum * | sha256sum", shell=True, cwd=dump)
        assert report["dump"]["sha256"] == listing[:64].decode()


def test_a_script_can_not_reach_beyond_that_database(db):
    name = f"{db.name}_x"
    result = drill(db, f"""CREATE USER {name}; ALTER SYSTEM SET work_mem = '9MB';
        DROP DATABASE {db.name};\n\\connect {db.name}\nCREATE TABLE t (id int);
        \\connect postgres\nCREATE TABLE {name} ();""").check(1)
    assert result.stderr.count("statement left out") == 2 and "second database" in result.stderr
    assert db.value("SELECT to_regclass('t') IS NULL AND to_regrole(%s) IS NULL", [name])
    assert not db.rows("SELECT FROM pg_file_settings WHERE name = 'work_mem'")


@pytest.mark.threaded
def test_on_a_server_it_cleans_up_after_signals_too(db):
    def start():
        process = db.start_pghaul("drill", db.file(SLOW), "-d", db.name)
        name = db.wait_for("SELECT max(datname) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
                           " AND datname <> ALL (%s)", [list(seen)])
        seen.add(name)
        return process, name

    before = databases(db)
    seen = set(before)
    (alive, first), (killed, second) = start(), start()
    killed.signal(signal.SIGKILL)
    db.wait_for("SELECT count(*) = 2 FROM pg_stat_activity WHERE datname = current_database()")
    kept = drill(db, "CREATE TABLE t ();", "--keep").check()
    name = kept.report["server"]["database"]
    assert databases(db) == before | {first, name} and second in kept.stderr
    alive.signal(signal.SIGHUP)
    alive.wait().check(129)
    drill(db, "CREATE TABLE t ();").check()
    assert databases(db) == before | {name}
    db.sql(f"DROP DATABASE {name}")


def test_each_miss_is_named(shop):
    dump = shop.dump()
    os.utime(dump, (time.time() - 7200,) * 2)
    result = drill(shop, dump, "-q", "--rto", "0.1ms", "--rpo", "90m").check(1)
    assert "the drill failed: rpo, rto" in result.stderr and result.report["status"] == "failed"
    assert "2 h 0 min by the file's time, over the RPO of 90 min" in result.stderr

    right = hashlib.sha256(dump.read_bytes()).hexdigest()
    result = drill(shop, dump, "--rto-warn", "0.1ms", "--rpo", "3h", "--expect-sha256",
                   right.upper()).check()
    assert checks(result)["rto"]["status"] == "warning"

    result = drill(shop, dump, "--expect-sha256", "0" * 64).check(1)
    assert right in result.stderr and result.report["statements"] == 0
    undated = drill(shop, None, "--rpo", "1d", stdin=dump.read_bytes()).check(1)
    assert "no date" in checks(undated)["rpo"]["detail"]


@pytest.mark.parametrize("flag", ["-Fp", "-Fc"])
def test_a_cut_dump_fails_and_leaves_nothing(shop, flag):
    data, before = shop.dump(flag).read_bytes(), databases(shop)
    result = drill(shop, data[:-3000]).check(1)
    assert result.report["status"] == checks(result)["restore"]["status"] == "failed"
    assert "--resume" not in result.stderr and databases(shop) == before


def test_the_users_queries_must_each_return_true(shop):
    queries = shop.file("""SET enable_seqscan = off; SET enable_bitmapscan = off;
        SELECT count(note) = 34
          FROM orders WHERE day = '2024-01-02'; -- a comment
        SELECT false; SELECT NULL::bool; SELECT 1; SELECT true WHERE false;
        SELECT id < 3000 FROM orders; SELECT nothing;
        DELETE FROM orders RETURNING true;
        SELECT count(*) = 3000 FROM orders""", "checks.sql")
    result = drill(shop, shop.dump("-Fc"), "--check", queries).check(1)
    found = [check for check in result.report["checks"] if check["kind"] == "query"]
    assert [check["detail"].split("checks.sql:")[1] for check in found] == [
        "2: returned true", "4: returned false", "4: returned null",
        "4: did not return one boolean column", "4: returned no row", "5: returned false",
        '5: column "nothing" does not exist',
        "6: cannot execute DELETE in a read-only transaction", "7: returned true"]
    assert found[0]["name"] == "SELECT count(note) = 34 FROM orders WHERE day = '2024-01-02'"
    assert found[0]["plan"] == "Aggregate(Index Scan on orders using orders_day)"
    assert found[0]["seconds"] > 0 and "the drill failed: query" in result.stderr


def test_wrong_usage_starts_nothing(db, scratch):
    dump = db.file("SELECT 1;")
    for flags, said in [(("-h", "x"), "needs --dbname"), (("--rto", "0"), "more than zero"),
                        (("-d", db.name, "--server-set", "a=b"), "together"),
                        (("--rto", "1s", "--rto-warn", "2s"), "longer"),
                        (("--expect-sha256", "ab"), "64"), (("--verify", "some"), "full"),
                        (("--check", db.file("-- none\n")), "no query"),
                        (("-d", db.name, "--check", db.file("\\connect x\nSELECT 1")), "connect"),
                        (("--check", db.path("absent")), "absent")]:
        assert said in db.drill(dump, "--scratch-dir", scratch, *flags).check(2).stderr
    assert not list(scratch.iterdir())
