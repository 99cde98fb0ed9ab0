"""A load that stopped part way is finished exactly once, or refused with the reason."""

import gzip
import shlex
import signal
import subprocess

import pytest

import harness

PARTS = ("--commit-size", "100", "--batch-size", "30")
LOADERS = "FROM pg_stat_activity WHERE application_name = 'pghaul' AND datname = current_database()"
ROWS = [f'{n},"row\n{n}"\n' for n in range(1, 3001)]
GOOD = "id,v\n" + "".join(ROWS)
BAD = GOOD.replace("\n2500,", "\nx500,")


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id int, v text)")
    return db


def count(db):
    return db.value("SELECT count(*) FROM t")


def has_ledger(db):
    return db.value("SELECT count(*) > 0 FROM pg_class WHERE relname LIKE 'pghaul%%'")


def assert_once(db):
    assert db.rows("TABLE t ORDER BY id") == [(n, f"row\n{n}") for n in range(1, 3001)]


def fail_part_way(db, *flags):
    path = db.file(BAD)
    result = db.load("t", path, "-j3", *PARTS, *flags).check(1)
    assert (result.report["status"], result.report["rows"]) == ("partial", count(db))
    return path, result


def start_piped(db, *flags):
    """A load that has committed something, and waits for more input."""
    process = db.start_pghaul("load", "-t", "t", "-j2", *PARTS, *flags, stdin=subprocess.PIPE)
    process.write(GOOD[:len(GOOD) // 2])
    db.wait_for("SELECT count(*) > 0 FROM t")
    return process


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["file", "gzip", "pipe"])
@pytest.mark.parametrize("flags", ["-j1 --batch-size 7", "-j4 --commit-size 1kB", "-1", ""])
def test_a_corrected_file_is_finished(table, form, flags):
    fail_part_way(table)
    before = count(table)
    data = gzip.compress(GOOD.encode()) if form == "gzip" else GOOD
    source, stdin = (None, data) if form == "pipe" else (data, None)
    report = table.load("t", source, "--resume", *flags.split(), stdin=stdin).check().report
    assert (report["resumed"], report["rows"] + report["skipped"]) == (before, 3000)
    assert_once(table)
    assert table.value("SELECT to_regnamespace('pghaul')") is None


def test_the_printed_command_continues_it_and_has_no_password(table):
    path = table.file(BAD, "it's here.csv")
    result = table.load("t", path, *PARTS, "--null", "\t", "--restart",
                        "-d", f"dbname={table.name} password=secret").check(1)
    command = result.report["resume_command"]
    assert f"to continue, run: {command}\n" in result.stderr and "secret" not in result.stderr
    path.write_text(GOOD)
    harness.run("bash", "-c", command.replace("pghaul", shlex.quote(str(harness.PGHAUL)), 1),
                env=table.env).check()
    assert_once(table)


@pytest.mark.parametrize("flags", [(), PARTS, ("--id", "other"), ("--truncate",)])
def test_a_run_that_meets_an_unfinished_one_stops(table, flags):
    fail_part_way(table, "--id", "first")
    before = count(table)
    stderr = table.load("t", GOOD, *flags).check(1).stderr
    assert "--resume or --id first" in stderr and "--restart" in stderr
    assert count(table) == before


def test_restart_forgets_it(table):
    fail_part_way(table)
    table.load("t", GOOD, "--restart", "--truncate").check()
    assert_once(table)
    assert not has_ledger(table)


def test_a_resume_does_not_truncate_again(table):
    table.sql("INSERT INTO t VALUES (0, 'old')")
    fail_part_way(table, "--truncate")
    assert table.load("t", GOOD, "--resume", "--truncate").check().report["resumed"] > 0
    assert_once(table)


@pytest.mark.parametrize("data, flags", [
    (GOOD.replace("\n2000,", "\n2001,"), ()),
    (GOOD.replace('5,"row\n5"\n', ""), ()),
    ("id,v\n" + "".join(ROWS[:500]), ()),
    (GOOD.replace("id,v", "v,id"), ()),
    (GOOD, ("--null", "7")),
], ids=["value", "line", "short", "header", "flags"])
def test_changed_input_is_refused_before_anything_is_committed(table, data, flags):
    fail_part_way(table)
    before = count(table)
    assert "can't resume" in table.load("t", data, "--resume", *PARTS, *flags).check(1).stderr
    assert count(table) == before
    table.load("t", GOOD, "--resume").check()
    assert_once(table)


def test_several_files_resume_and_none_may_be_left_out(table):
    first, second = table.file("".join(ROWS[:1000])), table.file("".join(ROWS[1000:]) + "x,\n")
    table.load("t", second, first, *PARTS).check(1)
    assert "more files" in table.load("t", first, "--resume").check(1).stderr
    second.write_text("".join(ROWS[1000:]))
    table.load("t", second, first, "--resume").check()
    assert_once(table)


@pytest.mark.parametrize("change, reason", [
    ("TRUNCATE t", "truncated"),
    ("DROP TABLE t; CREATE TABLE t (id int, v text)", "recreated"),
    ("ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u)", "recreated"),
    ("UPDATE pghaul.pghaul_run SET format = 2", "format 2"),
])
def test_a_changed_table_is_refused(table, change, reason):
    fail_part_way(table)
    table.sql(change)
    before = count(table)
    assert reason in table.load("t", GOOD, "--resume").check(1).stderr
    assert count(table) == before


def test_a_truncated_partition_is_refused(db):
    db.sql("CREATE TABLE t (id int, v text) PARTITION BY RANGE (id);"
           "CREATE TABLE t1 PARTITION OF t DEFAULT")
    fail_part_way(db)
    db.sql("TRUNCATE t1")
    assert "t1 has been truncated" in db.load("t", GOOD, "--resume").check(1).stderr


def test_an_unlogged_table_resumes_after_a_restart_but_not_a_crash():
    with harness.Cluster() as server, server.database() as db:
        db.sql("CREATE UNLOGGED TABLE t (id int, v text)")
        fail_part_way(db)
        server.restart()
        assert "invalid input" in db.load("t", BAD, "--resume").check(1).stderr
        server.crash()
        server.start()
        assert "crash" in db.load("t", GOOD, "--resume").check(1).stderr


@pytest.mark.threaded
def test_a_live_run_is_not_resumed_and_a_killed_one_is(table):
    process = start_piped(table)
    assert "still running" in table.load("t", GOOD, "--resume").check(1).stderr
    process.signal(signal.SIGKILL)
    table.load("t", GOOD, "--resume").check()
    assert_once(table)


def test_runs_with_their_own_ids_go_side_by_side(table):
    process = start_piped(table, "--id", "a")
    table.load("t", "0,other\n", "--id", "b").check()
    process.write(GOOD[len(GOOD) // 2:])
    process.wait().check()
    assert count(table) == 3001


def test_a_run_whose_ledger_was_taken_commits_no_more(table):
    process = start_piped(table)
    table.sql("UPDATE pghaul.pghaul_run SET process = 2, attempt = 2")
    before = count(table)
    process.write(GOOD[len(GOOD) // 2:])
    assert "taken this one's ledger over" in process.wait().check(1).stderr
    assert count(table) == before


@pytest.mark.parametrize("flags", [(), PARTS, ("-1",), ("--truncate",)])
def test_an_id_loads_once_however_often_it_is_tried(table, flags):
    table.load("t", BAD, "--id", "día 1", *flags).check(1)
    table.load("t", GOOD, "--id", "día 1", *flags).check()
    again = table.load("t", None, "--id", "día 1", *flags, stdin=GOOD * 20).check()
    assert (again.report["rows"], again.report["resumed"]) == (0, 3000)
    assert_once(table)
    assert table.value("SELECT count(*) FROM pghaul.pghaul_part") == 0
    table.load("t", "0,new\n", "--id", "día 1", "--restart").check()
    assert count(table) == 3001


def test_a_failure_that_left_nothing_leaves_no_ledger(table):
    result = table.load("t", "x,y\n", *PARTS).check(1)
    assert result.report["resume_command"] is None and not has_ledger(table)


def test_where_no_ledger_can_be_made(table):
    user = f"user_{table.name}"
    table.sql(f"CREATE ROLE {user} LOGIN; GRANT INSERT ON t TO {user};"
              f"CREATE SCHEMA mine AUTHORIZATION {user}")
    for flag in (["--resume"], ["--id", "x"]):
        assert "--ledger-schema" in table.load("t", GOOD, "-U", user, *flag).check(1).stderr
    assert "warning: could not create the ledger" in table.load(
        "t", "", "-U", user, *PARTS).check().stderr
    fail_part_way(table, "-U", user, "--ledger-schema", "mine")
    table.load("t", GOOD, "-U", user, "--resume").check()
    assert_once(table)
    assert not has_ledger(table) and table.value("SELECT to_regnamespace('mine')")


def test_a_publication_never_carries_the_ledger(table):
    table.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    assert 'publication "everything"' in table.load("t", GOOD, "--id", "x").check(1).stderr
    assert 'publication "everything"' in table.load("t", GOOD, *PARTS).check().stderr
    assert_once(table)


def start_blocked(db, *flags, **options):
    """A load that has committed something, and waits for a key that the returned session holds."""
    db.sql("CREATE UNIQUE INDEX ON t (id)")
    holder = db.connect(autocommit=False)
    holder.cursor().execute("INSERT INTO t VALUES (2000)")
    process = db.start_pghaul("load", "-t", "t", "-j2", "--report", "-", *PARTS, *flags, **options)
    if options:
        process.write(GOOD)
    db.wait_for(f"SELECT count(*) > 0 {LOADERS} AND wait_event = 'transactionid'")
    return process, holder


@pytest.mark.threaded
def test_it_reconnects_after_a_terminated_backend(table):
    process, holder = start_blocked(table, table.file(GOOD))
    table.sql(f"SELECT pg_terminate_backend(pid) {LOADERS}")
    holder.rollback()
    result = process.wait().check()
    assert '"rows": 3000' in result.stdout and '"retries": 1' in result.stdout
    assert_once(table)
    assert not has_ledger(table)


@pytest.mark.threaded
def test_it_gets_over_a_deadlock(table):
    process, holder = start_blocked(table, table.file(GOOD), "-j1", "--set", "deadlock_timeout=1s")
    holder.cursor().execute("SET deadlock_timeout = '1h'; LOCK t")
    holder.rollback()
    assert "deadlock" in process.wait().check().stderr
    assert_once(table)


@pytest.mark.threaded
def test_it_waits_for_a_server_that_restarts():
    with harness.Cluster() as server, server.database() as db:
        db.sql("CREATE TABLE t (id int, v text)")
        process, _ = start_blocked(db, db.file(GOOD))
        server.crash()
        harness.wait_until(lambda: "trying again" in process.stderr)
        server.start()
        process.wait().check()
        assert_once(db)

        db.sql("DROP TABLE t; CREATE TABLE t (id int, v text)")
        process, _ = start_blocked(db, db.file(GOOD), "--retry-for", "300ms")
        server.crash()
        stderr = process.wait().check(1).stderr
        assert "could not reconnect" in stderr and "to continue, run" in stderr


def test_a_pipe_fails_cleanly_and_can_be_resumed(table):
    process, holder = start_blocked(table, stdin=subprocess.PIPE)
    table.sql(f"SELECT pg_terminate_backend(pid) {LOADERS}")
    holder.rollback()
    assert "trying again" not in process.wait().check(1).stderr
    table.load("t", None, "--resume", stdin=GOOD).check()
    assert_once(table)


def test_a_refused_login_is_not_retried(table):
    user = f"user_{table.name}"
    table.sql(f"CREATE ROLE {user} LOGIN SUPERUSER")
    process, _ = start_blocked(table, table.file(GOOD), "-U", user, "--retry-for", "1h")
    table.sql(f"ALTER ROLE {user} NOLOGIN")
    table.sql(f"SELECT pg_terminate_backend(pid) {LOADERS}")
    assert "not permitted to log in" in process.wait().check(1).stderr


@pytest.mark.parametrize("command", ["load", "restore"])
def test_a_full_disk_is_not_retried(table, command):
    table.sql("""CREATE FUNCTION room(int) RETURNS bool LANGUAGE plpgsql AS $$BEGIN
                   IF $1 = 2000 THEN RAISE disk_full; END IF; RETURN true; END$$;
                 ALTER TABLE t ADD CHECK (room(id))""")
    if command == "load":
        result = table.load("t", GOOD, *PARTS)
    else:
        result = table.restore("INSERT INTO t VALUES (2000); CREATE TABLE later ();")
    report = result.check(1).report
    assert (report["retries"], report["errors"][0]["sqlstate"]) == (0, "53100")
    assert table.value("SELECT to_regclass('later')") is None
