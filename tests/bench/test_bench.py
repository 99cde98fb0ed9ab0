"""pghaul-bench, and through it the throwaway clusters of loader/scratch."""

import gzip
import os
import re
import shlex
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


def start_race(scratch, *flags, program=BENCH, durable=False, **options):
    flags = flags if durable else ("--server-set=fsync=off", *flags)
    if not any(str(flag).startswith("--server-module") for flag in flags):
        flags = ("--server-module=off", *flags)
    return harness.Process(
        program, "race", "--scratch-dir", scratch, "--pg-bindir", harness.bindir(),
        "--server-set", "shared_buffers=16MB", *flags, **options)


def race(scratch, *flags, **options):
    with start_race(scratch, *flags, **options) as process:
        return process.wait()


def stand_in(path, script):
    path.write_text(f'#!/bin/sh\nPATH="{harness.bindir()}:{os.environ["PATH"]}"\n{script}\n')
    path.chmod(0o755)
    return path


def impostor(directory, script, workload="metrics", contenders="pghaul", rows=50):
    """Flags that race a shell script as pghaul.

    It is run as `load -d DB -t TABLE FILE [FLAG...]` or as `restore -d DB FILE`.
    """
    return [f"--workload={workload}", f"--rows={rows}", "--rounds=1", f"--contenders={contenders}",
            "--pghaul", stand_in(directory / "impostor", script)]


def loading(filter_command):
    return f'{filter_command} "$6" | psql -X -d "$3" -c "COPY $5 FROM STDIN (FORMAT csv)"'


def labels(result):
    return re.findall(r"^  (\S[^:\n]*?) +\d+\.\d\d ", result.stdout, re.M)


def costs(result):
    """Each contender's label, and its line in the table of CPU seconds."""
    return [(label, [float(text.replace("-", "nan")) for text in figures.split()])
            for label, figures in re.findall(r"^    (\S.*?)((?: +[-\d.]+)+)$", result.stdout, re.M)]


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
    ("race --contenders copy --rival-flags -q", "a rival needs"),
    ("race --rival-flags '-q -q -q -q -q -q -q -q -q'", "at most 8 words"),
    ("race --contenders copy --server-set fsync", "not NAME=VALUE"),
])
def test_wrong_usage_exits_2(line, message):
    assert message in harness.run(BENCH, *shlex.split(line)).check(2).stderr


def test_help_lists_workloads_and_contenders():
    text = harness.run(BENCH, "--help").check().stdout
    assert all(word in text for word in ["lineitem", "latency", "ceiling", "psql", "--rounds N"])


@pytest.mark.threaded
def test_race_runs_every_contender_on_every_load(scratch, tmp_path):
    loads = "lineitem,metrics,vendor,indexed,partitioned"
    result = race(scratch, f"--workload={loads}", "--rows=1001", "--rounds=1",
                  durable=True, env={"PATH": tmp_path}).check()
    assert re.findall(r"^(\w+): 1,001 rows", result.stdout, re.M) == loads.split(",")
    common = ["pghaul", "\\copy", "split text", "ceiling"]
    assert labels(result)[:9] == [*common, "remote", *common]
    assert re.findall(r"time of (\w+) / pghaul", result.stdout) == [
        "remote", "european", "files", "deferred", "files"]
    assert "fsync=on" in result.stdout and "shared_buffers=16MB" in result.stdout
    assert re.findall(r"(\S+) is not on the PATH", result.stdout) == [
        "timescaledb-parallel-copy", "pgloader"]
    assert [label for label, _ in costs(result)] == labels(result)
    assert [len(figures) for _, figures in costs(result)[:4]] == [5, 2, 2, 2]


def test_race_loads_the_same_rows_from_each_format(scratch):
    tools = harness.ROOT / "build/tools/conda/bin"
    result = race(scratch, "--workload=formats", "--rows=300", "--rounds=1",
                  env={"PATH": f"{tools}:{os.environ['PATH']}"}).check()
    has_arrow = "python3 has no pyarrow" not in result.stdout
    assert has_arrow or not tools.exists()
    assert labels(result) == ["pghaul", "JSON Lines", "Parquet"][:2 + has_arrow]


def test_race_loads_awkward_shapes_small_files_and_compressed_files(scratch, tmp_path):
    script = f"""cp "$6" "{tmp_path}"
                 echo $5 $(psql -XAt -d "$3" -c 'SHOW TimeZone') >> "{tmp_path}/runs"
                 exec "{harness.PGHAUL}" "$@" """
    result = race(scratch, "--workload=documents,sparse,visits,tiny,compressed", "--rows=35",
                  "--rounds=1", "--pghaul", stand_in(tmp_path / "spy", script), env={"TZ": "UTC"})
    assert labels(result.check()) == ["pghaul", "split text"] * 3 + [
        "pghaul", "\\copy", "pghaul", "gzip", "lz4", "zstd", "zstd frames"]
    assert (tmp_path / "runs").read_text().splitlines() == [
        "documents UTC", "sparse UTC", "visits Europe/Berlin", *["tiny UTC"] * 3,
        *["compressed UTC"] * 5]
    assert "tiny: 30 rows" in result.stdout and "3 loads of 10 rows" in result.stdout

    files = {path.stem: path.read_bytes() for path in tmp_path.glob("*.csv")}
    assert files["tiny"] == generate("lineitem", "--rows=10")
    assert gzip.decompress(files["gzip"]) == generate("lineitem", "--rows=35")
    assert files["lz4"].startswith(b"\x04\x22\x4d\x18")
    assert [files[name].count(b"\x28\xb5\x2f\xfd") for name in ("zstd", "frames")] == [1, 4]


# Each side works until its own clock shows the time, so a busy machine changes nothing.
BUSY_CLIENT = """
import json, os, sys, time, psycopg2

def server_seconds():
    with open(f"/proc/{connection.get_backend_pid()}/stat") as file:
        return sum(map(int, file.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")

connection = psycopg2.connect(sys.argv[3])
with open(sys.argv[6]) as file:
    connection.cursor().copy_expert("COPY metrics FROM STDIN (FORMAT csv)", file)
connection.commit()
while server_seconds() < 0.2:
    connection.cursor().execute("SELECT count(*) FROM generate_series(1, 50000)")
while time.process_time() < 0.3:
    pass
with open(sys.argv[8], "w") as file:
    json.dump({"serial_seconds": 0.05}, file)
"""


@pytest.mark.skipif(not list(Path("/proc/self/task").glob("*/children")), reason="needs /proc")
def test_race_charges_each_side_its_cpu_time_and_works_out_the_serial_share(scratch, tmp_path):
    (tmp_path / "client.py").write_text(BUSY_CLIENT)
    script = f'exec "{sys.executable}" "{tmp_path}/client.py" "$@"'
    result = race(scratch, *impostor(tmp_path, script, contenders="pghaul,copy")).check()
    (_, (client, server, serial, percent, fed)), (_, idle) = costs(result)
    assert client >= 0.3 and server >= 0.18 and serial == 0.05
    assert idle[0] < client and idle[1] < server
    assert percent == pytest.approx(100 * serial / (client + server), rel=0.03)
    assert fed == pytest.approx((client + server) / serial, rel=0.03)


def test_race_compares_other_loaders_by_rate_and_outlives_their_failures(scratch, tmp_path):
    stand_in(tmp_path / "timescaledb-parallel-copy", r"""
        [ "$1 $3 $5 $7 $9" = "--connection --table --file --workers --batch-size" ] || exit 2
        [ $4 = lineitem ] || { echo no such luck >&2; exit 1; }
        psql -X -d "$2" -c "COPY $4 FROM STDIN (FORMAT csv)" < "$6" """)
    stand_in(tmp_path / "pgloader", r"""
        [ "$1 $2 $3" = "--quiet --on-error-stop --root-dir" ] || exit 2
        file=$(sed -n "s/^LOAD CSV FROM '\(.*\)' WITH .*/\1/p" "$5")
        host=$(sed -n 's/^INTO .*@unix:\(.*\):[0-9]*\/postgres .*/\1/p' "$5")
        port=$(sed -n 's/^INTO .*:\([0-9]*\)\/postgres .*/\1/p' "$5")
        table=$(sed -n 's/.* TARGET TABLE //p' "$5")
        sed 1s/^2024/2025/ "$file" |
            psql -X -h "$host" -p $port -U postgres -c "COPY $table FROM STDIN (FORMAT csv)" """)
    result = race(scratch, "--workload=metrics,lineitem", "--rows=200", "--rounds=1",
                  "--contenders=timescale,copy,pgloader", env={"PATH": tmp_path}).check()
    assert labels(result) == ["\\copy", "parallel-copy", "\\copy", "pgloader"]
    assert re.findall(r"failed: (.*)", result.stdout) == [
        "parallel-copy: timescaledb-parallel-copy exited with status 1",
        "pgloader: pgloader stored the wrong rows in metrics"]
    assert "no such luck" in result.stderr and "pgloader loaded 20 rows" in result.stdout

    base, _, sample = [line.replace(",", "").split() for line in
                       result.stdout.split("time / parallel-copy\n")[1].splitlines()[:3]]
    assert float(sample[4]) == pytest.approx(int(base[3]) / int(sample[3]), rel=0.05)


def test_a_rival_runs_beside_each_run_of_pghaul_with_its_own_flags(scratch, tmp_path):
    """It also shows that the order of the stored rows doesn't matter."""
    script = f"""
        eval "last=\\${{$#}}"; echo "${{0##*/}} $1 ${{last##*/}}" >> "{tmp_path}/runs"
        if [ $1 = load ]; then {loading("sort -r")}
        else pg_restore -d "$3" "$4" || psql -X -d "$3" -f "$4"; fi"""
    flags = impostor(tmp_path, script, "vendor,many", "pghaul,files,custom,plain")
    result = race(scratch, *flags, "--rival-pghaul", stand_in(tmp_path / "other", script),
                  "--rival-flags", " --jobs  3 ").check()
    assert (tmp_path / "runs").read_text().splitlines() == [
        "impostor load vendor.csv", "other load 3",
        "impostor load vendor.small000000000000", "other load 3",
        "impostor restore custom.dump", "other restore 3",
        "impostor restore plain.sql", "other restore 3"]
    assert re.findall(r"time of rival (\w+) / \1:", result.stdout) == [
        "pghaul", "files", "custom", "plain"]
    assert "other --jobs 3\n" in result.stdout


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
    result = race(scratch, "--workload=warehouse,latency", "--rows=51", "--rounds=1").check()
    assert labels(result) == ["pghaul custom", "pghaul ready", "pghaul plain", "remote custom",
                              "pg_restore -j", "psql -f", "pghaul custom", "pg_restore -j"]


def test_race_restores_the_objects_that_sleep(scratch):
    result = race(scratch, "--workload=waiting", "--rows=1", "--rounds=1", "--contenders=custom")
    assert labels(result.check()) == ["pghaul custom"]


def test_race_runs_pghaul_with_the_module_too(scratch):
    if not harness.MODULE.exists():
        pytest.skip("the module is for PostgreSQL 15 to 18")
    flags = "--workload=metrics", "--rows=100", "--rounds=1", "--contenders=pghaul,copy"
    result = race(scratch, *flags, "--server-module=auto").check()
    assert labels(result) == ["pghaul", "pghaul + module", "\\copy"]
    assert "time of pghaul + module / pghaul" in result.stdout
    assert "could not load" in race(scratch, *flags, f"--server-module={BENCH}").check(1).stderr


def has_pgvector(db):
    return db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'") == 1


def test_race_loads_embeddings_or_says_that_it_needs_pgvector(scratch, db):
    result = race(scratch, "--workload=embeddings", "--rows=20", "--rounds=1")
    if has_pgvector(db):
        assert labels(result.check()) == ["pghaul", "split text"]
    else:
        assert 'needs the extension "vector"' in result.check(1).stderr


def test_race_picks_its_workloads_splits_one_row_and_ignores_pg_variables(scratch, db):
    env = {"PGOPTIONS": "-c default_transaction_read_only=on", "PGSERVICE": "missing",
           "PGDATA": "/nonexistent", "PGCLIENTENCODING": "nonsense"}
    result = race(scratch, "--contenders=psql,split,ceiling", "--rows=1", "--rounds=1", env=env)
    embeddings = ["embeddings"] if has_pgvector(db) else []
    loads = ["lineitem", "metrics", "documents", "sparse", "visits", *embeddings, "partitioned"]
    assert ("embeddings is left out" in result.stdout) == (not embeddings)
    assert re.findall(r"^(\w+): (\d+) rows", result.check().stdout, re.M) == [
        *((name, "1") for name in loads),
        ("warehouse", str(5 + 25 + 4 + 4 + 4 + 16 + 1 + 1)), ("many", "1"), ("waiting", "7")]


def test_race_gives_each_dump_to_pghaul_and_compares_it_with_its_rival(scratch, tmp_path):
    script = f"""head -c 2 "$4" >> "{tmp_path}/seen"; sleep 0.2
                 pg_restore -d "$3" "$4" || psql -X -d "$3" -f "$4" """
    result = race(scratch, *impostor(tmp_path, script, "many", "custom,plain,pg_restore,psql", 200))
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


@pytest.mark.parametrize("damage", ["sed 1d", "sed 1p"])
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
    (["--rival-pghaul=/nonexistent"], "could not find the program"),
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


def test_race_loads_many_files_and_upserts(scratch):
    result = race(scratch, "--workload=upsert,lineage,tpch-files,many-files", "--rows=101",
                  "--rounds=1")
    assert result.check().stdout.count("every run stored the same rows") == 4
    assert labels(result) == ["pghaul upsert", "\\copy + INSERT", "pghaul", "column flags",
                              "--expr", *["--tables", "in turn"] * 2]
