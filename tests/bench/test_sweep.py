"""pghaul-bench sweep. A verdict is checked against the times that were reported."""

import gzip
import json
import math
import os
import shlex
import signal
import statistics
import tempfile
import time

import pytest

import harness

BENCH = harness.BUILD / "pghaul-bench"
SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'pghaul%' ORDER BY 1"
BARE = ("--dimensions", "none", "--no-ceilings")


@pytest.fixture
def start():
    """Starts sweeps, which must leave no file between them."""
    # pytest's own directories are closed to the user that runs root's servers.
    with tempfile.TemporaryDirectory(prefix="pghaul-sweeps-") as name:
        os.chmod(name, 0o755)
        yield lambda *flags: harness.Process(
            BENCH, "sweep", "--scratch-dir", name, *flags, env={"PG_BINDIR": harness.bindir()})
        assert os.listdir(name) == []


@pytest.fixture
def sweep(start):
    def run(*flags, code=0):
        with start(*flags) as process:
            return process.wait().check(code)
    return run


def by_name(report):
    return {(v["dimension"], v["value"]): v for v in report["variants"] + report["ceilings"]}


def check_judgement(variant, baseline):
    """Works the verdict out again from the runs."""
    size = "rows" if variant["rows"] else "bytes"
    ratios = [variant[size] / baseline[size] * theirs / ours
              for ours, theirs in zip(variant["runs"], baseline["runs"])]
    median, count = statistics.median(ratios), len(ratios)

    def is_rare(losses):
        return sum(math.comb(count, k) for k in range(losses + 1)) / 2 ** count <= 1 / 32

    assert variant["speed"]["median"] == pytest.approx(median)
    assert variant["seconds"]["median"] == pytest.approx(statistics.median(variant["runs"]))
    assert variant["verdict"] == (
        "too_few_rounds" if count < 5
        else "faster" if median >= 1.05 and is_rare(sum(r <= 1 for r in ratios))
        else "slower" if median <= 1 / 1.05 and is_rare(sum(r >= 1 for r in ratios)) else "tie")


@pytest.mark.threaded
def test_a_users_table_is_copied_and_left_alone(db, sweep):
    db.sql("""
        CREATE SEQUENCE shared;
        CREATE FUNCTION ticket() RETURNS bigint LANGUAGE sql AS $$SELECT nextval('shared')$$;
        CREATE DOMAIN numbered AS bigint DEFAULT nextval('shared');
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE owner (id int PRIMARY KEY);
        CREATE TABLE "Or<d>ers" (
            id serial, n int CHECK (n > 0), note text COLLATE "C", m mood,
            a bigint GENERATED ALWAYS AS IDENTITY, b bigint NOT NULL DEFAULT ticket(), c numbered,
            d text DEFAULT 'x' || nextval('shared'::text), at timestamptz DEFAULT now(),
            twice int GENERATED ALWAYS AS (n * 2) STORED, owner int DEFAULT 1 REFERENCES owner,
            PRIMARY KEY (n)) PARTITION BY RANGE (n);
        CREATE TABLE low PARTITION OF "Or<d>ers" FOR VALUES FROM (0) TO (100);
        CREATE TABLE high PARTITION OF "Or<d>ers" DEFAULT;
        CREATE UNIQUE INDEX "x USING y" ON "Or<d>ers" (n, lower(note)) WHERE m = 'ok';
        CREATE UNIQUE INDEX ON high (note)""")
    lines = ["n|note|m\n"] + [f'{n}|"it\'s\n\\{n}"|ok\n' for n in range(1, 501)]
    path = db.file(gzip.compress("".join(lines).encode()), "my file.csv.gz")
    flags = ("-d", db.conninfo + " password=hunter2", "--table", '"Or<d>ers"', "--rows", 300,
             "--load-option", "delimiter=|")
    state = "SELECT (pg_control_checkpoint()).checkpoint_lsn"
    before, saved, page = db.rows(state), db.path("r.json"), db.path("r.html")

    result = sweep(*flags, "--file", path, "--rounds", 2, "--report", saved, "--report", page)
    report = json.loads(saved.read_text())
    found = by_name(report)
    assert (report["rows"], report["rounds"], report["throwaway"]) == (300, 2, False)
    assert {name for name, _ in found} == {
        "jobs", "batch-size", "commit-size", "wire", "method", "ceiling"}
    assert "partitioned" in found.pop(("method", "freeze"))["skipped"]
    for variant in found.values():
        assert len(variant["runs"]) == 2
        check_judgement(variant, report["baseline"])
    assert found["method", "insert"]["rows"] == 100
    assert "not durable" in found["method", "unlogged"]["caveat"]
    for words in ("too few rounds", "foreign keys", 'column "b"', "may not be the server's"):
        assert words in result.stdout
    assert page.read_text().count("<figure") == 6 and "Or<d>" not in page.read_text()
    assert "hunter2" not in result.stdout + result.stderr + saved.read_text() + page.read_text()

    # The copy has the table's constraints and indexes, and an error names the user's file.
    for bad, complaint in (("0|a|ok\n", "check"), ("1|a|ok\n", "duplicate"),
                           ("200|a|ok\n201|a|ok\n", "duplicate")):
        flawed = db.file("".join(lines[:3]) + bad)
        failure = sweep(*flags, *BARE, "--file", flawed, "--report", "-", code=1)
        assert complaint in failure.stderr and f"{flawed}:" in failure.stderr
        assert json.loads(failure.stdout)["status"] == "failed"

    assert db.rows(SCHEMAS) == [] and db.rows(state) == before
    assert db.value("SELECT pg_relation_size('low') + pg_relation_size('high')") == 0
    assert db.rows("SELECT DISTINCT last_value FROM pg_sequences") == [(None,)]

    db.sql("INSERT INTO owner VALUES (1)")
    db.pghaul(*shlex.split(report["recommendation"]["command"])[1:]).check()
    assert db.value('SELECT count(*) FROM "Or<d>ers"') == 500


def test_only_a_clear_and_safe_winner_is_recommended(db, sweep):
    """The table sleeps in a binary COPY unless it is unlogged, so both variants should win."""
    db.sql("""
        CREATE FUNCTION is_logged(oid) RETURNS boolean LANGUAGE sql
            AS $$SELECT relpersistence = 'p' FROM pg_class WHERE oid = $1$$;
        CREATE TABLE slow (n int CHECK (pg_sleep(
            0.3 * (current_query() ILIKE '%binary%' AND is_logged(tableoid))::int) IS NOT NULL))""")
    report = json.loads(sweep(
        "-d", db.conninfo, "--file", db.file("1\n"), "--table", "slow", "--wire", "text",
        "--method", "unlogged", "--no-ceilings", "--rounds", 5, "--report", "-").stdout)
    advice = report["recommendation"]
    for variant in report["variants"]:
        check_judgement(variant, report["baseline"])
    won = by_name(report)["wire", "text"]["verdict"] == "faster"
    assert advice["winners"] == ([{"name": "wire", "value": "text"}] if won else [])
    if won:
        defaults, winners = advice["trial"]
        check_judgement(winners, defaults)
        assert advice["confirmed"] == (winners["verdict"] == "faster")
    assert ("--wire text" in advice["command"]) == advice["confirmed"]


def test_nothing_is_recommended_from_a_tiny_part_of_the_input(db, sweep):
    db.sql("""CREATE TABLE slow (n int CHECK (
        pg_sleep(0.04 * (current_query() ILIKE '%binary%')::int) IS NOT NULL))""")
    report = json.loads(sweep(
        "-d", db.conninfo, "--file", db.file("1\n" * 99), "--table", "slow", "--rows", 1,
        "--wire", "text", "--no-ceilings", "--rounds", 5, "--report", "-").stdout)
    advice = report["recommendation"]
    is_short = report["seconds"] < 0.25
    assert ("too short" in advice["reason"]) == is_short
    assert any("Fixed costs" in note for note in report["notes"]) == is_short
    if is_short:
        assert advice["winners"] == [] and "--wire" not in advice["command"]


def test_wrong_contents_fail_the_sweep(db, sweep):
    db.sql("CREATE TABLE t (at timestamptz)")
    assert "gave the wrong rows" in sweep(
        "-d", db.conninfo, "--file", db.file("now\n"), "--table", "t", "--load-option", "no-header",
        *BARE, code=1).stderr


def test_server_settings_are_varied_in_throwaway_clusters(db, sweep):
    schema = db.file("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (n int, m mood, a aclitem);")
    report = json.loads(sweep(
        "--file", db.file("1,ok,\n2,ok,postgres=r/postgres\n"), "--table", "t",
        "--schema-file", schema, "--server-set", "fsync=off", "--vary", "wal_level=minimal",
        "--wire", "binary", "--rounds", 1, "--report", "-").stdout)
    found = by_name(report)
    assert report["throwaway"] and report["rows"] == 2
    assert "wal_level=minimal" in found["server:wal_level", "minimal"]["caveat"]
    assert len(found["server:wal_level", "minimal, freeze"]["runs"]) == 1
    assert found["wire", "binary"]["verdict"] == "skipped"
    assert "aclitem" in found["ceiling", "pre-encoded"]["skipped"]
    assert any("fsync=off" in note for note in report["notes"])


@pytest.mark.threaded
def test_no_schema_outlasts_a_signal_the_budget_or_a_kill(db, start, sweep):
    db.sql("CREATE TABLE stuck (n int CHECK (pg_advisory_xact_lock_shared(1) IS NOT NULL));"
           "CREATE SCHEMA pghaul_sweep_0123456789abcdef; SELECT pg_advisory_lock(1)")
    theirs = db.rows(SCHEMAS)
    flags = ("-d", db.conninfo, "--file", db.file("1\n"), "--table", "stuck", *BARE)
    waiting = "SELECT count(*) = %s FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with start(*flags) as first:
        db.wait_for(waiting, [1])
        live = db.rows(SCHEMAS)
        began = time.monotonic()
        assert "budget ran out" in sweep(*flags, "--budget", "500ms", code=1).stderr
        assert time.monotonic() - began < 30
        assert db.rows(SCHEMAS) == live != theirs
        first.signal(signal.SIGTERM)
        first.wait().check(143)
    assert db.rows(SCHEMAS) == theirs

    with start(*flags):
        db.wait_for(waiting, [1])
    db.sql("SELECT pg_advisory_unlock(1)")
    db.wait_for("SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory' AND database = "
                "(SELECT oid FROM pg_database WHERE datname = current_database())")
    assert "which a killed sweep left" in sweep(*flags, "--rounds", 1).stderr
    assert db.rows(SCHEMAS) == theirs

    db.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    assert "everything" in sweep(*flags, code=1).stderr


def test_a_history_of_sweeps_shows_a_regression(db, sweep):
    db.sql("CREATE TABLE t (n int)")
    history = db.path("history.jsonl")
    flags = ("-d", db.conninfo, "--file", db.file("1\n"), "--table", "t", *BARE, "--rounds", 1,
             "--history", history)
    sweep(*flags)
    first = json.loads(history.read_text())
    history.write_text("".join(
        json.dumps({**first, "started": f"2020-01-0{day}T00:00:00Z"}) + "\n"
        for day in range(1, 7)))
    db.pghaul("history", history).check(0)

    db.sql(f"ALTER TABLE t ADD CHECK (pg_sleep({first['seconds'] * 2}) IS NOT NULL)")
    sweep(*flags)
    [trend] = json.loads(db.pghaul("history", history, "--report", "-").check(1).stdout)["sources"]
    assert (trend["command"], trend["source"], trend["regressed"]) == ("sweep", "t", True)


def test_a_workload_is_generated(db, sweep):
    report = json.loads(sweep("-d", db.conninfo, "--workload", "metrics", "--scale", "0.0001",
                              "--method", "freeze", "--rounds", 1, "--report", "-").stdout)
    rows = harness.run(BENCH, "generate", "--workload", "metrics", "--rows", 200).check().output
    assert (report["rows"], report["bytes"]) == (200, len(rows))
    assert db.rows("SELECT * FROM pg_tables WHERE tablename = 'metrics'") == []


def test_a_sample_has_the_rows_asked_for_or_suits_the_budget(db, sweep):
    db.sql("CREATE TABLE t (word text)")
    flags = ("-d", db.conninfo, "--file", db.file("some\n" * 5000), "--table", "t", *BARE,
             "--rounds", 1, "--report", "-")
    assert json.loads(sweep(*flags, "--rows", 7).stdout)["rows"] == 7
    assert json.loads(sweep(*flags, "--budget", "1h").stdout)["rows"] == 5000


def test_wrong_usage(db, sweep):
    path = db.file("1\n")
    for flags, complaint in (
            ("", "needs one --workload"), ("--workload many", "is restored"),
            (f"--file {path} --table t", "-d or --schema-file"),
            (f"--file {path} --table t -d x --report {path}", "two purposes"),
            ("--workload metrics --load-option truncate", "how to read a file"),
            ("--workload metrics --load-option delimiter", "needs a value"),
            ("--workload metrics --jobs 1,0", "--jobs must be"),
            ("--workload metrics --method magic", "unknown method"),
            ("--workload metrics --dimensions size", "unknown dimension"),
            ("--workload metrics --vary fsync", "NAME=A,B"),
            ("--workload metrics --budget soon", "not a time")):
        assert complaint in sweep(*flags.split(), code=2).stderr
    assert path.read_text() == "1\n"
