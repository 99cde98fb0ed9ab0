"""pghaul-bench, and through it the throwaway clusters of loader/scratch."""

import os
import re
import shutil
import signal
import stat
import statistics
import sys
import tempfile
from pathlib import Path

import psycopg2
import pytest

import harness

BENCH = harness.BUILD / "pghaul-bench"


def generate(workload, *flags):
    return harness.run(BENCH, "generate", "--workload", workload, *flags).check().output


def processes_in(directory):
    """Those that name the directory in their arguments, or run in it, as each backend does."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (os.fsencode(directory) in (process / "cmdline").read_bytes()
                    or os.readlink(process / "cwd").startswith(str(directory))):
                found.append(process.name)
        except OSError:
            pass
    return found


@pytest.fixture
def scratch():
    """A directory for races, in which they must leave no file and no process."""
    # pytest's own directories are closed to the user that runs root's servers.
    with tempfile.TemporaryDirectory(prefix="pghaul race ") as name:
        os.chmod(name, 0o755)
        yield Path(name)
        assert os.listdir(name) == []
        assert processes_in(name) == []


def start_race(scratch, *flags, program=BENCH, **options):
    return harness.Process(
        program, "race", "--scratch-dir", scratch, "--pg-bindir", harness.bindir(),
        "--server-set", "shared_buffers=16MB", *flags, **options)


def race(scratch, *flags, **options):
    with start_race(scratch, *flags, **options) as process:
        return process.wait()


def impostor(directory, script, workload="metrics", contenders="pghaul", rows=50):
    """Flags that race a shell script as pghaul.

    It is run as `load -d DB -t TABLE FILE` or as `restore -d DB FILE`.
    """
    path = directory / "impostor"
    path.write_text(f'#!/bin/sh\nPATH="{harness.bindir()}:$PATH"\n{script}\n')
    path.chmod(0o755)
    return [f"--workload={workload}", f"--rows={rows}", "--rounds=1", f"--contenders={contenders}",
            "--pghaul", path]


def loading(filter_command):
    return f'{filter_command} "$6" | psql -X -d "$3" -c "COPY $5 FROM STDIN (FORMAT csv)"'


def build(db, workload, *flags):
    db.client("psql", "--set=ON_ERROR_STOP=1", stdin=generate(workload, *flags)).check()


def row_counts(db):
    return {table: db.value(f"SELECT count(*) FROM {table}") for table, in
            db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


def key_counts(db):
    """Primary keys, foreign keys, and other indexes."""
    return db.rows("""
        SELECT count(*) FILTER (WHERE contype = 'p'), count(*) FILTER (WHERE contype = 'f'),
               (SELECT count(*) FROM pg_index WHERE NOT indisunique AND indrelid >= 16384)
        FROM pg_constraint WHERE connamespace = 'public'::regnamespace""")[0]


def labels(result):
    return re.findall(r"^  (?!time of)(\S\D+?) +\d", result.stdout, re.M)


@pytest.mark.parametrize("workload, bytes_per_row", [("lineitem", 146), ("metrics", 169)])
def test_generated_rows_fit_their_table(db, workload, bytes_per_row):
    data = generate(workload, "--rows", "3000")
    db.sql(generate(workload, "--schema").decode())
    assert db.copy(workload, data) == 3000
    assert db.value(f"SELECT count(DISTINCT t::text) FROM {workload} t") == 3000
    assert len(data) / 3000 == pytest.approx(bytes_per_row, rel=0.03)


def test_lineitem_is_spelled_as_the_server_writes_it_and_has_a_key(db):
    data = generate("lineitem", "--rows", "3000")
    db.sql(generate("lineitem", "--schema").decode())
    db.sql("ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)")
    db.copy("lineitem", data)
    assert db.copy_out("(SELECT * FROM lineitem ORDER BY l_orderkey, l_linenumber)") == data
    assert b'"' in data


def test_metrics_has_four_floats_of_15_to_17_digits():
    rows = [line.split(b",") for line in generate("metrics", "--rows", "500").splitlines()]
    assert {len(field.replace(b".", b"")) for row in rows for field in row[3:7]} == {15, 16, 17}


@pytest.mark.parametrize("workload", ["lineitem", "metrics"])
def test_rows_depend_on_the_seed_and_not_on_their_number(workload):
    data = generate(workload, "--rows=100", "--seed=7")
    assert generate(workload, "--rows=5000", "--seed=7").startswith(data)
    assert not set(data.splitlines()) & set(generate(workload, "--rows=100").splitlines())


def test_scale_multiplies_the_standard_size():
    assert generate("lineitem", "--scale", "0.001").count(b"\n") == 3000
    assert generate("metrics", "--scale", "0.001").count(b"\n") == 2000


def test_warehouse_has_the_proportions_and_keys_of_tpch(db):
    build(db, "warehouse", "--scale=0.002")
    assert row_counts(db) == {"region": 5, "nation": 25, "supplier": 10, "customer": 150,
                              "part": 200, "partsupp": 800, "orders": 1502, "lineitem": 6000}
    assert key_counts(db) == (8, 8, 4)
    assert db.value("SELECT count(DISTINCT l_orderkey) FROM lineitem") == 1502
    assert len(db.client("pg_dump").check().output) == pytest.approx(614e6 * 0.002, rel=0.05)


@pytest.mark.parametrize("rows", [1, 29, 3001])
def test_warehouse_keeps_its_keys_at_any_size(db, rows):
    build(db, "warehouse", f"--rows={rows}")
    assert row_counts(db)["lineitem"] == rows


@pytest.mark.parametrize("workload, scale", [("many", 0.01), ("latency", 0.1)])
def test_many_scales_by_tables_of_50_rows(db, workload, scale):
    build(db, workload, f"--scale={scale}")
    assert list(row_counts(db).values()) == [50] * 30
    assert key_counts(db) == (30, 27, 30)
    assert db.rows("SELECT last_value FROM pg_sequences") == [(50,)] * 30


@pytest.mark.parametrize("workload, tables", [("warehouse", 8), ("many", 3)])
def test_a_database_follows_its_seed_and_its_schema_has_no_rows(db, workload, tables):
    script = generate(workload, "--rows=101", "--seed=7")
    assert script == generate(workload, "--rows=101", "--seed=7")
    assert script != generate(workload, "--rows=101")
    build(db, workload, "--rows=101", "--schema")
    assert list(row_counts(db).values()) == [0] * tables
    assert key_counts(db)[0] == tables


@pytest.mark.parametrize("flag", ["--rows=10", "--schema"])
def test_generate_reports_a_full_disk(flag):
    with open("/dev/full", "wb") as full:
        result = harness.run(BENCH, "generate", "--workload=metrics", flag, stdout=full)
    assert "No space left" in result.check(1).stderr


@pytest.mark.parametrize("line, message", [
    ("", "no command"),
    ("sprint", 'unknown command "sprint"'),
    ("generate", "needs one --workload"),
    ("generate --workload lineitem,metrics", "needs one --workload"),
    ("generate --workload line", 'unknown workload "line"'),
    ("generate --work metrics", '"--work"'),
    ("generate --workload metrics --rounds 2", '"--rounds"'),
    ("generate --workload metrics --schema=yes", "takes no value"),
    ("generate --workload metrics --rows", "needs a value"),
    ("generate --workload metrics --seed -1", "not a number"),
    ("generate --workload metrics --rows 5x", "not a number"),
    ("generate --workload metrics --scale nan", "not a number"),
    ("generate --workload metrics --rows 1 --scale 1", "together"),
    ("race --rounds 101", "from 1 to 100"),
    ("race --contenders copy,", 'unknown contender ""'),
    ("race --workload latency --contenders psql", 'can run the workload "latency"'),
    ("race --workload many --contenders psql,copy", 'contender "copy" can run none'),
    ("race --contenders copy --server-set fsync", "not NAME=VALUE"),
])
def test_wrong_usage_exits_2(line, message):
    assert message in harness.run(BENCH, *line.split()).check(2).stderr


def test_help_lists_workloads_and_contenders():
    text = harness.run(BENCH, "--help").check().stdout
    assert all(word in text for word in ["lineitem", "latency", "ceiling", "psql", "--rounds N"])


@pytest.mark.threaded
def test_race_runs_every_contender_on_every_load(scratch):
    result = race(scratch, "--workload=lineitem,metrics", "--rows=1001", "--rounds=1").check()
    assert re.findall(r"^(\w+): 1,001 rows", result.stdout, re.M) == ["lineitem", "metrics"]
    assert labels(result) == ["pghaul", "\\copy", "split text", "ceiling"] * 2
    assert "fsync=on" in result.stdout and "shared_buffers=16MB" in result.stdout


def test_race_runs_the_warehouse_loads(scratch):
    result = race(scratch, "--workload=vendor,indexed,partitioned", "--rows=2001", "--rounds=1")
    assert re.findall(r"time of (\w+) / pghaul", result.check().stdout) == [
        "european", "files", "deferred", "files"]


@pytest.mark.threaded
def test_race_loads_flawed_files_and_compares_them_with_clean_ones(scratch, tmp_path):
    script = f"""cp "$6" "{tmp_path}"; "{harness.PGHAUL}" "$@"; status=$?
                 [ -z "$8" ] || cp "$8.log" "{tmp_path}"; exit $status"""
    flags = impostor(tmp_path, script, "rejects", "pghaul,clean,flawed,bad,bad4", 6000)
    text = race(scratch, *flags).check().stdout
    assert re.findall(r"time of (.*):", text) == ["clean / pghaul", "flawed / pghaul", "bad4 / bad"]
    assert "for 4.00 times the rows" in text

    logs = {path.name.split(".")[0]: path.read_text() for path in tmp_path.glob("*.log")}
    assert {name: log.count("\n") for name, log in logs.items()} == {
        "clean": 0, "flawed": 6, "bad": 20, "bad4": 80}
    for reason in ["out of range", "invalid input", "missing data", "too long", "not-null"]:
        assert reason in logs["flawed"] and logs["bad"].count(reason) == 4


@pytest.mark.parametrize("contender, script, message", [
    ("flawed", "exit 0", "exited with status 0"),
    ("flawed", "exit 3", "stored the wrong rows"),
    ("bad", f'"{BENCH}" generate --workload rejects --rows 1 | '
            'psql -X -d "$3" -c "COPY $5 FROM STDIN (FORMAT csv)"; exit 3',
     "stored the wrong rows"),
])
def test_race_checks_a_variants_status_and_rows(scratch, tmp_path, contender, script, message):
    flags = impostor(tmp_path, script, "rejects", contender)
    assert message in race(scratch, *flags).check(1).stderr


@pytest.mark.threaded
def test_race_runs_every_contender_on_every_restore(scratch):
    result = race(scratch, "--workload=warehouse,many,latency", "--rows=101", "--rounds=1").check()
    everyone = ["pghaul custom", "pghaul plain", "pg_restore -j", "psql -f"]
    assert labels(result) == everyone * 2 + ["pghaul custom", "pg_restore -j"]


def test_race_picks_the_workloads_that_its_contenders_can_run(scratch):
    result = race(scratch, "--contenders=psql", "--rows=1", "--rounds=1").check()
    assert re.findall(r"^(\w+): (\d+) rows", result.stdout, re.M) == [
        ("warehouse", str(5 + 25 + 4 + 4 + 4 + 16 + 1 + 1)), ("many", "1")]


def test_race_gives_each_dump_to_pghaul_and_compares_it_with_its_rival(scratch, tmp_path):
    script = f"""head -c 2 "$4" >> "{tmp_path}/seen"; sleep 0.2
                 pg_restore -d "$3" "$4" || psql -X -d "$3" -f "$4" """
    result = race(scratch, *impostor(tmp_path, script, "many", "custom,plain,pg_restore,psql", 500))
    assert "every run restored the same schema and rows" in result.check().stdout
    assert (tmp_path / "seen").read_text() == "PG--"

    seconds = [float(text) for text in re.findall(r"took (\S+) s", result.stderr)]
    duels = re.findall(r"time of (.*): (\S+), so (\S+) times as fast", result.stdout)
    assert [names for names, _, _ in duels] == ["custom / pg_restore", "plain / psql"]
    for (_, ratio, speed), ours, theirs in zip(duels, seconds[:2], seconds[2:]):
        assert float(ratio) == pytest.approx(ours / theirs, rel=0.1, abs=0.01)
        assert float(speed) == pytest.approx(theirs / ours, rel=0.1, abs=0.01)


@pytest.mark.parametrize("damage, message, detail", [
    ("DROP INDEX t00001_parent_idx", "made the wrong schema", "t00001_parent_idx"),
    ("UPDATE t00001 SET amount = amount + 1 WHERE id = 7", "stored the wrong rows", "in t00001"),
    ("ALTER SEQUENCE t00000_id_seq RESTART", "stored the wrong rows", "t00000_id_seq at (1,f)"),
])
def test_race_refuses_a_wrong_restore(scratch, tmp_path, damage, message, detail):
    script = f'psql -X -d "$3" -f "$4" -c "RESET search_path; {damage}"'
    result = race(scratch, *impostor(tmp_path, script, "many", "plain", 100)).check(1)
    assert f"pghaul plain {message} in many" in result.stderr and detail in result.stderr
    assert "MB/s" not in result.stdout


PROXY_CLIENT = """
import sys, threading, time, psycopg2, pytest

conninfo = sys.argv[1]
for password in ("wrong", "0" * 32):
    with pytest.raises(psycopg2.OperationalError):
        psycopg2.connect(conninfo, password=password)

connection = psycopg2.connect(conninfo)
connection.autocommit = True
cursor = connection.cursor()
started = time.monotonic()
for _ in range(5):
    cursor.execute("SELECT")
assert time.monotonic() - started >= 5 * 0.020

text = ",".join(map(str, range(500000)))
cursor.execute("SELECT %s", [text])
assert cursor.fetchall() == [(text,)]

cursor.execute("SET statement_timeout = '60s'")
done = threading.Event()
def keep_cancelling():
    while not done.wait(0.1):
        connection.cancel()
threading.Thread(target=keep_cancelling, daemon=True).start()
with pytest.raises(psycopg2.errors.QueryCanceled, match="user request"):
    cursor.execute("SELECT pg_sleep(100)")
done.set()
"""


@pytest.mark.threaded
def test_the_proxy_wants_a_password_delays_each_answer_and_loses_nothing(scratch, tmp_path):
    (tmp_path / "client.py").write_text(PROXY_CLIENT)
    script = f'"{sys.executable}" "{tmp_path}/client.py" "$3" && pg_restore -d "$3" "$4"'
    result = race(scratch, *impostor(tmp_path, script, "latency", "custom,pg_restore", 1))
    assert labels(result.check()) == ["pghaul custom", "pg_restore -j"]


def test_race_interleaves_and_gives_medians_of_its_runs(scratch):
    result = race(scratch, "--workload=metrics", "--rows=5000", "--rounds=3",
                  "--contenders=copy,ceiling").check()
    runs = re.findall(r"round \d of 3: (\S+) took (\S+) s", result.stderr)
    assert [name for name, _ in runs] == [
        "\\copy", "ceiling", "ceiling", "\\copy", "\\copy", "ceiling"]

    copy, ceiling = ([float(seconds) for name, seconds in runs if name == wanted]
                     for wanted in ("\\copy", "ceiling"))
    line = re.search(r"^  ceiling .*", result.stdout, re.M)[0].replace(",", "")
    median, least, most, _, rows_per_second, ratio, *_ = map(float, re.findall(r"[\d.]+", line))
    assert [least, median, most] == pytest.approx(sorted(ceiling), abs=0.006)
    assert 5000 / rows_per_second == pytest.approx(statistics.median(ceiling), rel=0.01, abs=0.001)
    assert ratio == pytest.approx(
        statistics.median(a / b for a, b in zip(ceiling, copy)), rel=0.15, abs=0.01)


def test_race_splits_fewer_rows_than_cores_and_ignores_pg_variables(scratch):
    env = {"PGOPTIONS": "-c default_transaction_read_only=on", "PGSERVICE": "missing",
           "PGDATA": "/nonexistent", "PGCLIENTENCODING": "nonsense"}
    result = race(scratch, "--workload=lineitem", "--rows=1", "--rounds=1",
                  "--contenders=split,ceiling", env=env)
    assert "every run stored the same rows" in result.check().stdout


def test_race_accepts_rows_in_another_order(scratch, tmp_path):
    result = race(scratch, *impostor(tmp_path, loading("sort -r")))
    assert "every run stored the same rows" in result.check().stdout


@pytest.mark.parametrize("damage", ["sed 1d", "sed 1p", "sed 1s/^2024/2025/"])
def test_race_refuses_wrong_rows(scratch, tmp_path, damage):
    result = race(scratch, *impostor(tmp_path, loading(damage))).check(1)
    assert "pghaul stored the wrong rows in metrics" in result.stderr
    assert "MB/s" not in result.stdout


def test_race_shows_why_a_contender_failed(scratch, tmp_path):
    result = race(scratch, *impostor(tmp_path, "echo out of luck >&2; exit 7")).check(1)
    assert "impostor exited with status 7" in result.stderr
    assert "detail: out of luck" in result.stderr


def test_race_reports_a_program_that_can_not_be_executed(scratch, tmp_path):
    flags = impostor(tmp_path, "")
    flags[-1].write_text("#!/nonexistent\n")
    assert "could not run" in race(scratch, *flags).check(1).stderr


@pytest.mark.parametrize("flags, message", [
    (["--pghaul=/nonexistent"], "could not find the program"),
    (["--contenders=copy", "--pg-bindir=/nonexistent"], "does not hold the programs"),
    (["--contenders=copy", "--scratch-dir=/nonexistent"], "could not use the directory"),
    (["--contenders=copy", "--server-set=no_such=1"], 'unrecognized configuration parameter'),
])
def test_race_explains_a_failure_to_start(scratch, flags, message):
    assert message in race(scratch, "--rows=1", *flags).check(1).stderr


@pytest.mark.parametrize("name, message", [("x" * 100, "too long"), ("a,b", "has a character")])
def test_a_directory_that_can_not_hold_the_socket_is_refused(scratch, name, message):
    (scratch / name).mkdir()
    assert message in race(scratch / name, "--rows=1", "--contenders=copy").check(1).stderr
    (scratch / name).rmdir()


@pytest.mark.parametrize("number, moment", [
    (signal.SIGINT, "*/server/data"),
    (signal.SIGHUP, "*/lineitem.csv"),
    (signal.SIGTERM, "*/command0.log"),
])
def test_a_signal_ends_the_race_and_cleans_up(scratch, number, moment):
    def hear_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with start_race(scratch, "--rows=100000", "--rounds=100", "--contenders=copy",
                    preexec_fn=hear_hangups) as process:
        harness.wait_until(lambda: list(scratch.glob(moment)) or not process.running(), moment)
        process.signal(number)
        assert "interrupted" in process.wait().check(128 + number).stderr


def test_the_server_is_private_and_its_removal_follows_no_link(scratch, tmp_path):
    (tmp_path / "precious").write_text("kept")
    flags = impostor(tmp_path, f'touch "{tmp_path}/started"; exec sleep {harness.TIMEOUT}')
    with start_race(scratch, *flags, "--server-set=listen_addresses=localhost") as process:
        try:
            harness.wait_until(lambda: (tmp_path / "started").exists() or not process.running())
            [home] = scratch.glob("*/server")
            assert stat.S_IMODE(home.stat().st_mode) == 0o700
            assert home.stat().st_uid != 0
            connection = psycopg2.connect(host=str(home), user="postgres")
            cursor = connection.cursor()
            cursor.execute("SHOW listen_addresses")
            assert cursor.fetchall() == [("",)]
            connection.close()
            (home / "link").symlink_to(tmp_path)
        finally:
            process.signal(signal.SIGINT)
            result = process.wait()
    result.check(130)
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_race_works_as_an_ordinary_user(scratch):
    user = harness.unprivileged()
    os.chown(scratch, user["user"], user["group"])
    program = Path(shutil.copy(BENCH, scratch))
    program.chmod(0o755)
    result = race(scratch, "--workload=metrics", "--rows=10", "--rounds=1", "--contenders=copy",
                  program=program, cwd=scratch, **user)
    program.unlink()
    assert "every run stored the same rows" in result.check().stdout
