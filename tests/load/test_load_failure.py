"""A load that can't finish: what it says, what it leaves, and that it never hangs."""

import json
import signal
import subprocess

import pytest

import harness

PARALLEL = ("-j", "4", "--batch-size", "50")
LOADERS = "FROM pg_stat_activity WHERE application_name = 'pghaul' AND datname = current_database()"


def numbered(first, last):
    return "".join(f"{n},row {n}\n" for n in range(first, last + 1))


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(12) NOT NULL CHECK (v <> 'no'));"
           "INSERT INTO t VALUES (0, 'old')")
    return db


def assert_unchanged(db):
    assert db.rows("SELECT * FROM t") == [(0, "old")]


def start_piped(db, *flags):
    """A load of t that has begun to copy, and waits for more input."""
    process = db.start_pghaul("load", "-t", "t", "--report", "-", *flags, stdin=subprocess.PIPE)
    process.write(numbered(1, 20000))
    db.wait_for(f"SELECT count(*) > 0 {LOADERS} AND query LIKE '%%COPY%%'")
    return process


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [PARALLEL, ("-1",), (*PARALLEL, "--wire", "text")])
@pytest.mark.parametrize("record, column, cause", [
    ("x,a", "id", "invalid input syntax for type integer"),
    ("99999999999,a", "id", "out of range"),
    ("5000", "v", "missing data"),
    ("5000,a,b", "v", "extra data"),
    ("5000,", "v", "not-null"),
    ("5000,far too long a value", "v", "too long"),
    ("5000,no", None, "check constraint"),
    ("0,again", "id", "duplicate key"),
    ('5000,"open', "v", "unclosed quote"),
])
def test_a_bad_row_is_named_and_nothing_is_committed(table, flags, record, column, cause):
    path = table.file(f'1,"two\nlines"\n\n{numbered(2, 999)}{record}\n{numbered(1000, 2000)}')
    result = table.load("t", path, *flags).check(1)
    [error] = result.report["errors"]
    assert (error["file"], error["line"], error["column"]) == (str(path), 1002, column)
    assert cause in error["message"]
    assert f"{path}:1002: " in result.stderr
    assert "public.t is unchanged" in result.stderr
    assert (result.report["status"], result.report["rows"]) == ("failed", 0)
    assert_unchanged(table)


@pytest.mark.threaded
@pytest.mark.parametrize("commit", ["all", "100000"])
def test_a_key_repeated_in_two_workers_fails_without_a_hang(table, commit):
    data = numbered(1, 3000) + "".join(f"{n},again\n" for n in range(3000, 0, -1))
    result = table.load("t", data, *PARALLEL, "--commit-size", commit).check(1)
    [error] = result.report["errors"]
    assert (error["sqlstate"], error["column"]) == ("23505", "id")
    assert "t_pkey" in error["message"]
    assert 1 <= error["line"] <= 6000
    assert table.value("SELECT count(*) FROM t") == 1 + result.report["rows"]
    if commit == "all":
        assert_unchanged(table)


@pytest.mark.threaded
def test_a_duplicate_of_a_deferred_key_is_traced_to_its_line(db):
    db.sql("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED, v text)")
    [error] = db.load("t", numbered(1, 5000) + "7,x\n", *PARALLEL).check(1).report["errors"]
    assert (error["line"], error["column"], error["sqlstate"]) == (5001, "id", "23505")
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.threaded
def test_the_watchdog_works_under_another_role(table):
    role = f"lesser_{table.name}"
    table.sql(f"CREATE ROLE {role}; GRANT ALL ON t TO {role}")
    data = numbered(1, 3000) + numbered(1, 200)
    result = table.load("t", data, *PARALLEL, "--role", role).check(1)
    assert result.report["errors"][0]["sqlstate"] == "23505"
    assert_unchanged(table)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [PARALLEL, ("-1",), (*PARALLEL, "--commit-size", "50")])
def test_a_type_changed_under_the_load_stores_no_altered_value(db, flags):
    db.sql("CREATE TABLE t (id int, v text)")
    changer = db.connect(autocommit=False)
    changer.cursor().execute("LOCK t IN SHARE MODE")
    process = db.start_pghaul("load", "-t", "t", *flags, db.file(numbered(1, 1000)))
    db.wait_for(f"SELECT count(*) > 0 {LOADERS} AND wait_event_type = 'Lock'")
    changer.cursor().execute("ALTER TABLE t ALTER id TYPE real")
    changer.commit()
    assert 'column "id": its type was changed' in process.wait().check(1).stderr
    assert db.value("SELECT count(*) FROM t") == 0


def test_a_single_copy_notices_an_error_before_the_input_ends(db):
    if db.cluster.version < 140000:
        pytest.skip("older servers send other messages during a COPY")
    db.sql("CREATE TABLE t (id int PRIMARY KEY REFERENCES t, v text)")
    process = db.start_pghaul("load", "-t", "t", "--batch-size", "50", stdin=subprocess.PIPE)
    process.write("1,a\nx,b\n")

    def refuses_more():
        try:
            process.write(numbered(2, 2000))
        except BrokenPipeError:
            return True
        return False

    harness.wait_until(refuses_more)
    assert "stdin:2: " in process.wait(close_stdin=False).check(1).stderr


@pytest.mark.threaded
def test_an_exclusion_conflict_between_workers_fails_before_any_commit(db):
    db.sql("CREATE TABLE t (id int, v text, EXCLUDE (id WITH =))")
    result = db.load("t", numbered(1, 5000) + numbered(1, 200), *PARALLEL).check(1)
    assert result.report["errors"][0]["sqlstate"] in ("23505", "23P01", "23000", "40P01")
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.threaded
@pytest.mark.parametrize("timing", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_a_missing_parent_is_traced_to_its_line(db, timing):
    db.sql("CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p SELECT generate_series(1, 2000);"
           f"DELETE FROM p WHERE id = 1234; CREATE TABLE t (id int REFERENCES p {timing}, v text)")
    [error] = db.load("t", numbered(1, 2000), *PARALLEL).check(1).report["errors"]
    assert (error["line"], error["column"], error["sqlstate"]) == (1234, "id", "23503")
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.threaded
def test_an_outsider_queued_on_the_table_waits_for_the_load(table):
    process = start_piped(table, *PARALLEL)
    with harness.Process(harness.bindir() / "psql", "-Xc", "ALTER TABLE t ADD x int",
                         env=table.env) as outsider:
        table.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass"
                       " AND NOT granted")
        process.write(numbered(20001, 40000))
        process.wait().check()
        outsider.wait().check()
    assert table.value("SELECT count(*) FROM t") == 40001


@pytest.mark.threaded
def test_an_outsider_queued_between_workers_on_a_partition_never_hangs_them(db):
    db.sql("CREATE TABLE t (id int, v text) PARTITION BY RANGE (id);"
           "CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1);"
           "CREATE TABLE high PARTITION OF t DEFAULT")
    # The worker that holds `low` is kept busy, or it might take all the later batches itself.
    db.sql("ALTER TABLE low ADD CHECK (v <> 'first' OR pg_sleep(2)::text = '')")
    process = db.start_pghaul("load", "-t", "t", "-j", "4", "--batch-size", "5000",
                              stdin=subprocess.PIPE)
    process.write("-1,first\n" + numbered(1, 40000))
    db.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'low'::regclass")
    with harness.Process(harness.bindir() / "psql", "-Xc", "BEGIN; LOCK low; COMMIT",
                         env=db.env) as outsider:
        db.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'low'::regclass"
                    " AND NOT granted")
        try:
            process.write(numbered(-60000, -2))
        except BrokenPipeError:
            pass
        result = process.wait().check(1)
        outsider.wait().check()
    assert "which waits for the load" in result.stderr
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.threaded
@pytest.mark.parametrize("number, code", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("flags", [PARALLEL, ("-1",)])
def test_a_signal_rolls_back_and_says_so(table, number, code, flags):
    process = start_piped(table, "--batch-size", "50", *flags)
    process.signal(number)
    result = process.wait(close_stdin=False).check(code)
    assert "public.t is unchanged" in result.stderr
    assert json.loads(result.stdout)["status"] == "interrupted"
    table.wait_for(f"SELECT count(*) = 0 {LOADERS}")
    assert_unchanged(table)


@pytest.mark.threaded
def test_a_signal_ends_a_wait_for_a_lock(table):
    holder = table.connect(autocommit=False)
    holder.cursor().execute("LOCK t")
    process = table.start_pghaul("load", "-t", "t", *PARALLEL, table.file(numbered(1, 1000)))
    table.wait_for(f"SELECT count(*) > 0 {LOADERS} AND wait_event_type = 'Lock'")
    process.signal(signal.SIGINT)
    process.wait().check(130)
    table.wait_for(f"SELECT count(*) = 0 {LOADERS}")


@pytest.mark.threaded
def test_a_worker_that_is_cut_off_keeps_the_others_from_committing(table):
    process = start_piped(table, *PARALLEL)
    table.sql(f"SELECT pg_terminate_backend(min(pid)) {LOADERS} AND query LIKE '%%COPY%%'")
    assert "public.t is unchanged" in process.wait().check(1).stderr
    assert_unchanged(table)


@pytest.mark.threaded
def test_a_failure_after_some_commits_counts_them(table):
    data = numbered(1, 5000) + "x,y\n"
    result = table.load("t", data, "-j", "2", "--commit-size", "100").check(1)
    committed = table.value("SELECT count(*) - 1 FROM t")
    assert 0 < committed <= 5000
    assert (result.report["status"], result.report["rows"]) == ("partial", committed)
    assert f"{committed} rows were committed" in result.stderr


@pytest.mark.threaded
def test_the_servers_timeouts_do_not_end_a_load(table):
    table.sql(f"ALTER DATABASE {table.name} SET idle_in_transaction_session_timeout = '1ms';"
              f"ALTER DATABASE {table.name} SET default_transaction_isolation = serializable")
    table.load("t", numbered(1, 20000), *PARALLEL).check()
    assert table.value("SELECT count(*) FROM t") == 20001
