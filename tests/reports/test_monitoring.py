"""--nagios and --prometheus."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

import harness

ROWS = "1\n2\n3\n"
ODD = 'a|b"\\\n\x1b[2J\udcff'
STATES = ["OK", "WARNING", "CRITICAL", "UNKNOWN"]
PROMTOOL = shutil.which("promtool") or shutil.which(harness.ROOT / "build" / "tools" / "promtool")


def status_line(result, state):
    """Checks the line's form, and returns its text and its data: {label: (value, warn, crit)}."""
    result.check(STATES.index(state))
    assert result.stdout.endswith("\n") and result.output[:-1].decode().isprintable()
    assert len(result.output) <= 1024
    form = rf"PGHAUL {state} - ([^|]+?)(?: \| ([^|]+))?\n"
    text, data = re.fullmatch(form, result.stdout).groups()
    number = r"\d+(?:\.\d+)?"
    items = [re.fullmatch(rf"(\w+)=({number})[sB]?;({number})?;({number})?;0", item).groups()
             for item in (data or "").split()]
    return text, {label: tuple(n and float(n) for n in numbers) for label, *numbers in items}


def metrics(path, source):
    """{name, or name and its own label's value: number}"""
    found = {}
    for line in path.read_bytes().decode().split("\n")[:-1]:
        if not line.startswith("#"):
            name, ours, label, value = re.fullmatch(
                r'pghaul_(\w+)\{command="\w+",source="((?:[^"\\]|\\["\\n])*)"(?:,\w+="(.+)")?\}'
                r" ([\d.]+)", line).groups()
            key = (name, label) if label else name
            assert key not in found and json.loads(f'"{ours}"', strict=False) == source
            found[key] = float(value)
    return found


@pytest.fixture(scope="module")
def db(cluster):
    with cluster.database() as database:
        database.sql("CREATE TABLE t (id int)")
        yield database


@pytest.fixture(scope="module")
def drill(db):
    """A drill that is slow enough to warn, with its report and its metrics."""
    db.sql("TRUNCATE t; INSERT INTO t VALUES (1), (2)")
    db.drilled, path, report = db.dump("-Fc"), db.path("drill.prom"), db.path("drill.json")
    result = db.pghaul("drill", "-d", db.name, db.drilled, "--nagios", "--prometheus", path,
                       "--report", report, "--rto", "1h", "--rto-warn", "1ms", "--rpo", "1d",
                       "--source", ODD)
    result.report = json.loads(report.read_bytes())
    return result, path


def test_a_load_is_ok_a_warning_or_critical(db):
    result = db.load("t", ROWS, "--nagios")
    text, data = status_line(result, "OK")
    assert text.startswith("load t: 3 rows") and result.stderr == ""
    assert data == {"time": (result.report["seconds"], None, None), "rows": (3, None, None),
                    "size": (6, None, None), "rejected": (0, 0, None)}

    result = db.load("t", ROWS + "x\n", "--nagios", "--rejects", db.path("rejects"))
    assert status_line(result, "WARNING")[1]["rejected"][0] == 1

    bad = ROWS + '"one|two\n' + "é" * 400 + '"\n'
    text, _ = status_line(db.load("t", bad, "--nagios", "--source", ODD + "é" * 100), "CRITICAL")
    assert 'a\\x7cb"\\\\n\\x1b[2J\\xff' in text and ':4: column "id"' in text


def test_a_drill_gives_its_thresholds(db, drill):
    result, _ = drill
    _, data = status_line(result, "WARNING")
    assert data["recovery"] == (result.report["recovery_seconds"], 0.001, 3600)
    assert data["dump_age"][2] == 86400 and data["failed_checks"][0] == 0

    result = db.pghaul("drill", "-d", db.name, db.drilled, "--nagios", "--rto", "1ms")
    text, data = status_line(result, "CRITICAL")
    assert "RTO" in text.upper() and data["failed_checks"][0] == 1


def test_other_output_stays_off_standard_output(db):
    result = db.restore("\\echo hello\nSELECT 1;\n", "--nagios")
    status_line(result, "OK")
    assert "hello" in result.stderr
    assert "dry run" in status_line(db.load("t", ROWS, "--nagios", "--dry-run", "-v"), "OK")[0]


def test_wrong_usage_is_unknown(db):
    for args, cause in [
        ("laod --nagios", "unknown command"),
        ("load --bogus --nagios", "unknown option --bogus"),
        ("load -t t --jobs --nagios", "--jobs must be"),
        ("load -t t --nagios --wire a|\nb", "a\\x7c\\nb"),
        ("load -t t --nagios=1", "takes no value"),
        ("load --nagios", "no table"),
        ("load -t t --nagios --encoding klingon", "klingon"),
        ("load -t t --nagios --report -", "--report -"),
        ("load -t t --nagios --report /dev/stdout", "is standard output"),
        ("restore --nagios -l", "--list"),
        ("restore --nagios -f -", "--file -"),
    ]:
        assert cause in status_line(db.pghaul(*args.split(" ")), "UNKNOWN")[0]


@pytest.mark.threaded
def test_an_interruption_is_unknown_and_is_recorded(db):
    path, history = db.path("load.prom"), db.path("runs")
    process = db.start_pghaul("load", "-t", "t", "--nagios", "-v", "--prometheus", path,
                              "--history", history, stdin=subprocess.PIPE)
    harness.wait_until(history.exists)
    process.signal(signal.SIGTERM)
    status_line(process.wait(close_stdin=False), "UNKNOWN")
    assert metrics(path, "t")["run_status", "interrupted"] == 1
    assert json.loads(history.read_text())["status"] == "interrupted"


def test_metrics_replace_the_file_whole_on_failure_too(db, tmp_path):
    path, link = tmp_path / "load.prom", tmp_path / "link"
    report = db.load("t", ROWS, "--prometheus", path, umask=0o077).check().report
    found = metrics(path, "t")
    assert [found[name] for name in ("run_success", "run_rows", "run_input_bytes")] == [1, 3, 6]
    assert found["run_duration_seconds"] == report["seconds"]
    for phase in report["phases"]:
        assert found["run_phase_duration_seconds", phase["name"]] == phase["seconds"]
    assert path.stat().st_mode & 0o777 == 0o644

    link.symlink_to(path)
    before = path.read_bytes()
    with path.open("rb") as reader:
        db.load("t", ROWS + "x\n", "--prometheus", link).check(1)
        assert reader.read() == before
    found = metrics(path, "t")
    assert (found["run_success"], found["run_status", "failed"], found["run_rows"]) == (0, 1, 0)
    assert sorted(os.listdir(tmp_path)) == ["link", "load.prom"] and link.is_symlink()


def test_a_drills_metrics_match_its_report_and_the_manual(drill):
    result, path = drill
    found = metrics(path, ODD.replace("\udcff", "\ufffd"))
    for name in ("recovery_seconds", "verify_seconds", "rto_seconds", "rpo_seconds"):
        assert found[f"drill_{name}"] == result.report[name]
    assert (found["drill_checks", "warning"], found["drill_failed_checks", "rto"]) == (1, 0)
    manual = (harness.ROOT / "docs" / "history.md").read_text()
    for name in re.findall(r"^# TYPE pghaul_(\w+)", path.read_text(), re.M):
        assert f"`{name}`" in manual


@pytest.mark.skipif(not PROMTOOL, reason="needs promtool")
def test_promtool_accepts_the_metrics(db, drill):
    failed = db.path("failed.prom")
    db.load("absent", ROWS, "--prometheus", failed).check(1)
    for path in (drill[1], failed):
        harness.run(PROMTOOL, "check", "metrics", stdin=path.read_bytes()).check()
