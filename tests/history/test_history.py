"""--history, and what `pghaul history` makes of it."""

import datetime
import fcntl
import gzip
import html
import itertools
import json
import re
import resource
import signal
import statistics

import pytest

import harness

ROWS = "1\n2\n3\n"
FIRST_DAY = datetime.datetime(2025, 3, 1, 4)
NOISE = [100, 112, 91, 105, 88, 109, 97]


def pghaul(*args, **options):
    return harness.run(harness.PGHAUL, *args, **options)


def past(source, day, seconds, mb=1000, **keys):
    started = FIRST_DAY + datetime.timedelta(days=day)
    return {"format": 1, "command": "drill", "status": "ok", "source": source, "rows": 5,
            "started": f"{started:%Y-%m-%dT%H:%M:%SZ}", "bytes": mb * 10**6, "seconds": 9999,
            "recovery_seconds": seconds, **keys}


def series(source, times, newest=None, **keys):
    """A drill a day. `newest` has keys for the last one alone."""
    runs = [past(source, day, seconds, **keys) for day, seconds in enumerate(times)]
    runs[-1].update(newest or {})
    return runs


def query(seconds, plan="Index Scan on orders", name="recent"):
    return {"kind": "query", "name": name, "status": "passed", "seconds": seconds, "plan": plan}


def lines(*groups):
    return "".join(json.dumps(run) + "\n" for group in groups for run in group)


def review(text, *flags, code=0):
    result = pghaul("history", "--report", "-", *flags, stdin=text).check(code)
    return {entry["source"]: entry for entry in json.loads(result.stdout)["sources"]}


def allowed(values):
    median = statistics.median(values)
    return median + max(3.5 * 1.4826 * statistics.median(abs(v - median) for v in values),
                        0.2 * median)


# Appending


def test_every_run_is_a_line_even_after_a_torn_one(db):
    db.sql("CREATE TABLE t (id int)")
    path = db.path("runs.jsonl")
    first = db.load("t", ROWS, "--history", path).check().report
    with path.open("a") as file:
        file.write('{"format": 1, "comm')
    second = db.load("t", "x\n", "--no-header", "--history", path).check(1).report
    third = db.load("t", ROWS, "--history", path, "-h", path.parent).check(1).report

    one, _, *rest = path.read_text().splitlines()
    assert list(map(json.loads, [one, *rest])) == [first, second, third]
    result = pghaul("history", path).check()
    assert result.stderr.count("warning") == 1 and f"{path}:2: " in result.stderr
    assert "load t: 3 runs" in result.stdout
    assert re.search(r"^  failed +the newest run .*connection", result.stdout, re.M)


def test_processes_wait_for_the_lock_and_append_whole_lines(db):
    db.sql("CREATE TABLE t (id int)")
    path, rows = db.file("", "runs.jsonl"), db.file(ROWS)
    names = [letter * 20000 for letter in "abcd"]
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        loads = [db.start_pghaul("load", "-t", "t", "-j1", "--history", path, "--source", name,
                                 rows) for name in names]
        db.wait_for("SELECT count(*) = 12 FROM t")
        file.write("torn")
    for load in loads:
        load.wait().check()
    torn, *whole = path.read_text().splitlines()
    assert torn == "torn" and sorted(json.loads(line)["source"] for line in whole) == names


def test_a_full_disk_is_a_warning_about_a_load_that_stands(db):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10100, 10100))

    db.sql("CREATE TABLE t (id int)")
    path = db.file("\n" * 10000)
    result = db.pghaul("load", "-t", "t", "--history", path, stdin=ROWS, preexec_fn=limit).check()
    assert "warning: could not write the history" in result.stderr
    assert db.value("SELECT count(*) FROM t") == 3


def test_a_wrong_destination_is_refused_and_nothing_is_touched(tmp_path):
    kept = {"rows.csv": ROWS, "runs": "old\n", "dump/toc.dat": "PGDMP", "checks.sql": "SELECT true"}
    (tmp_path / "dump").mkdir()
    for name, text in kept.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("rows.csv")
    for args, cause in [
        ("load -t t rows.csv --history link", "overwrite an input"),
        ("load -t t rows.csv --history new --prometheus link", "overwrite an input"),
        ("restore -d x dump --history dump/toc.dat", "overwrite an input"),
        ("drill dump --check checks.sql --history checks.sql", "overwrite an input"),
        ("history runs --report ./runs", "overwrite an input"),
        ("load -t t rows.csv --history runs --report ./runs", "the same file"),
        ("load -t t rows.csv --history runs --prometheus ./runs", "the same file"),
        ("load -t t rows.csv --history runs --rejects ./runs", "the same file"),
        ("restore dump --history runs -f ./runs", "the same file"),
        ("load -t t rows.csv --report runs --history absent/runs", "could not write the history"),
        ("load -t t rows.csv --prometheus absent/a.prom", "could not write the metrics"),
        ("load -t t rows.csv --prometheus dump", "not a regular file"),
        ("load -t t rows.csv --history -", "needs a file"),
    ]:
        assert cause in pghaul(*args.split(), cwd=tmp_path).check(2).stderr, args
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*")
            if path.is_file() and not path.is_symlink()} == kept


def test_a_source_is_a_dumps_name_without_its_dates(tmp_path):
    for path, source in {
        "/absent/shop-2026-12-24.dump": "shop-*.dump",
        "shop_20261225_0300.sql.gz": "shop_*.sql.gz",
        "shop-2026-12-25T03:00:07.123+01:00.dump": "shop-*.dump",
        "shop20261225030007/": "shop*",
        "shop.25.12.2026.tar": "shop.*.tar",
        "shop-1798167600.dump": "shop-*.dump",
        "shard1.dump": "shard1.dump",
        "shard02-2026-12-24-07.dump": "shard02-*-07.dump",
        "tenant2024_48151623.dump": "tenant2024_48151623.dump",
        "backups/crm/2026-12-24.dump": "crm/*.dump",
        "-": "stdin",
    }.items():
        result = pghaul("restore", "-d", "x", "--report", "-", path, cwd=tmp_path).check(1)
        assert json.loads(result.stdout)["source"] == source


# Judging


def test_a_run_is_slower_only_beyond_the_spread_of_earlier_ones():
    limit = allowed(NOISE)
    missed = {"status": "failed", "checks": [{"kind": "rto", "name": "RTO", "status": "failed"}]}
    broken = {"status": "failed", "checks": [{"kind": "restore", "name": "r", "status": "failed"}]}
    unusable = [{"status": "failed"}, {"status": "interrupted"}, {"status": "partial"}, missed,
                {"resumed": 1}, {"retries": 1}, {"dry_run": True}]
    cases = {
        "within": (series("within", NOISE + [limit - 1]), "steady"),
        "beyond": (series("beyond", NOISE + [limit + 1])[::-1], "slower"),
        "identical": (series("identical", [100] * 5 + [119]), "steady"),
        "floor": (series("floor", [100] * 5 + [121]), "slower"),
        "outlier": (series("outlier", [100, 100, 5000, 100, 100, 130]), "slower"),
        "larger": (series("larger", NOISE + [300], {"bytes": 3 * 10**9}), "steady"),
        "faster": (series("faster", [100] * 5 + [50]), "faster"),
        "window": (series("window", [10] * 40 + [100] * 21), "steady"),
        "few": (series("few", [100] * 4 + [900]), "too_few_runs"),
        "missed": (series("missed", NOISE + [900], missed), "slower"),
        "broken": (series("broken", NOISE + [900], broken), "not_comparable"),
        "resumed": (series("resumed", NOISE + [900], {"resumed": 1}), "not_comparable"),
        "empty": (series("empty", NOISE + [900], {"bytes": 0}), "not_comparable"),
        "dry": (series("dry", NOISE + [900, 1], {"dry_run": True}), "slower"),
        "unusable": ([past("unusable", -1, 100, **keys) for keys in unusable]
                     + series("unusable", [100] * 4 + [900]), "too_few_runs"),
    }
    text = lines(*(runs for runs, _ in cases.values()))
    found = review(text, code=1)
    assert {name: entry["seconds_per_mb"]["verdict"] for name, entry in found.items()} == {
        name: verdict for name, (_, verdict) in cases.items()}
    assert found["within"]["seconds_per_mb"]["limit"] == pytest.approx(limit / 1000)
    assert found["broken"]["newest_status"] == "failed"
    assert list(review(text, "--source", "within")) == ["within"]
    assert "no runs of the source" in pghaul("history", "--source=x", stdin=text).check(1).stderr

    other_command = past("s", 9, 900, command="sweep")
    result = pghaul("history", stdin=lines(series("s", NOISE), [other_command])).check()
    assert "drill s: 7 runs" in result.stdout and "sweep s: 1 run " in result.stdout


def test_queries_are_matched_by_name_and_changes_are_pointed_out():
    usual = {"server": {"version": "15.1"}, "settings": {"jobs": 4},
             "checks": [query(1), query(0.001, name="tiny")]}
    runs = series("s", [100] * 6, {
        "server": {"version": "16.2"}, "settings": {"jobs": 2},
        "changed_settings": [{"name": "fsync", "value": "off"}, {"name": "port", "value": "7"}],
        "checks": [query(0.04, name="tiny"), query(9, name="new"), query(2, "Seq Scan on orders")],
    }, **usual)
    [found] = review(lines(runs), code=1).values()
    assert found["seconds_per_mb"]["verdict"] == "steady" and found["regressed"]
    assert {q["name"]: q["verdict"] for q in found["queries"]} == {
        "tiny": "steady", "new": "too_few_runs", "recent": "slower"}
    assert [(c["kind"], c["name"], c["before"], c["after"]) for c in found["changes"]] == [
        ("server_version", None, "15.1", "16.2"), ("setting", "jobs", "4", "2"),
        ("setting", "fsync", None, "off"),
        ("plan", "recent", "Index Scan on orders", "Seq Scan on orders")]

    runs[-1]["checks"][-1]["seconds"] = 1
    assert "Seq Scan on orders" in pghaul("history", stdin=lines(runs)).check().stdout


def test_growth_is_projected_only_where_it_is_beyond_the_noise():
    growing = [600 + 4 * day + (0, 3, -3)[day % 3] for day in range(30)]
    growing[20] = 1700
    text = lines(
        series("growing", growing, rto_seconds=1800),
        series("noisy", NOISE * 4, rto_seconds=1800),
        series("slight", [100 + day / 100 for day in range(30)], rto_seconds=1800),
        series("few", growing[:6], rto_seconds=1800),
        [past("brief", hour / 24, 600 + hour, rto_seconds=1800) for hour in range(48)],
        [past("hourly", hour / 24, 600 + hour / 24, rto_seconds=700) for hour in range(480)],
        series("over", NOISE, rto_seconds=90),
        series("none", growing))
    found = {name: entry["projection"] for name, entry in review(text).items()}
    assert {name: entry["outlook"] for name, entry in found.items()} == {
        "growing": "projected", "noisy": "no_growth", "slight": "distant", "few": "too_few_runs",
        "brief": "too_few_runs", "hourly": "projected", "over": "exceeded", "none": "no_rto"}

    def day(number):
        return f"{FIRST_DAY + datetime.timedelta(days=number):%Y-%m-%d}"

    assert found["growing"]["seconds_per_day"] == pytest.approx(statistics.median(
        (b - a) / (j - i) for (i, a), (j, b) in itertools.combinations(enumerate(growing), 2)))
    assert (found["growing"]["date"], found["hourly"]["date"]) == (day(300), day(100))
    assert review(text, "--rto", "20m")["none"]["projection"]["date"] == day(150)


# Reading and showing


def test_lines_that_cannot_be_used_cost_only_themselves(tmp_path):
    good = past("s", 0, 100, unheard_of={"x": [1]}, settings=[], checks=[7, {"kind": "query"}],
                server=None, rows=1e300)
    bad = ["\0\0\0", "[]", "[" * 5000, json.dumps({**good, "format": 2}),
           json.dumps({**good, "started": "2025"}), json.dumps({**good, "command": 1})]
    rotated = tmp_path / "old.gz"
    rotated.write_bytes(gzip.compress(lines([good]).encode()))
    result = pghaul("history", rotated, "-", stdin="\n".join(["", *bad, json.dumps(good)])).check()
    assert re.findall(r"warning: stdin:(\d+): ", result.stderr) == list("234567")
    assert "format 2" in result.stderr and "drill s: 2 runs" in result.stdout
    assert pghaul("history", stdin="x\n" * 99).check(1).stderr.count("warning") == 11
    assert "absent" in pghaul("history", tmp_path / "absent").check(1).stderr


def test_names_stay_text_in_the_terminal_and_on_the_page(tmp_path):
    odd = '<script>"&\x1b[2J\n\u202e'
    runs = series(odd, [100 + 5 * day for day in range(11)] + [400], {
        "status": "failed", "settings": {odd: odd},
        "checks": [query(9, odd, odd), {"kind": "rto", "name": odd, "status": "failed"}],
    }, checks=[query(1, name=odd)], settings={"jobs": 1}, rto_seconds=1000)
    page, data = tmp_path / "trend.HTM", tmp_path / "trend.out"
    result = pghaul("history", "--report", page, "--report", data, stdin=lines(runs)).check(1)
    assert all(line.isprintable() for line in (result.stdout + result.stderr).split("\n"))

    table = result.stdout.splitlines()[1:12]
    assert {len(line.rsplit("  ", 1)[0]) for line in table} == {table[0].index("  status")}
    assert " ".join(table[-1].split()).endswith("UTC 5 1.0 GB 6 min 40 s 2.5 0.400 failed")
    assert re.search(r"s/MB +▁[▁▂]{10}█  from 0.100 to 0.400", result.stdout)

    text = page.read_text()
    assert text.count("<svg") >= 4 and "<script" not in text and "\x1b" not in text
    assert '<script>"&\\x1b[2J\\n\\u202e' in html.unescape(text)
    assert data.read_bytes().isascii()
    assert json.loads(data.read_text())["sources"][0]["source"] == odd

    manual = (harness.ROOT / "docs" / "history.md").read_text()
    assert set(re.findall(r'"(\w+)": ', data.read_text())) <= set(re.findall(r"`(\w+)`", manual))


def test_a_history_of_the_first_format_stays_readable():
    path = harness.ROOT / "tests" / "fixtures" / "history-format1.jsonl"
    saved = [json.loads(line) for line in path.read_text().splitlines()]
    found = review(path.read_text())
    assert {name: [run["seconds"] for run in entry["runs"]] for name, entry in found.items()} == {
        name: [run.get("recovery_seconds", run["seconds"])
               for run in saved if run["source"] == name]
        for name in ("orders", "shop-*.dump", "staging")}
    drills = found["shop-*.dump"]
    assert drills["seconds_per_mb"]["baseline_runs"] == drills["queries"][0]["baseline_runs"] == 5
    assert drills["projection"]["rto_seconds"] == 1800
    assert "work_mem" in [change["name"] for change in drills["changes"]]
    assert found["orders"]["newest_status"] == "failed"


# Collapses


def nights(*counts, **keys):
    """A run a day, each given as the rows of its tables."""
    return [past("shop", day, 100, rows=sum(tables.values()),
                 tables=[{"name": name, "rows": rows} for name, rows in tables.items()], **keys)
            for day, tables in enumerate(counts)]


FULL = {"big": 90000, "orders": 5000, "queue": 10, "a": 1, "b": 1}


@pytest.mark.parametrize("newest, found", [
    ({**FULL, "big": 50000, "queue": 0}, None),
    ({**FULL, "big": 100}, "rows fell from 95,012 to 5,112"),
    ({"big": 90000, "orders": 5000}, "tables fell from 5 to 2"),
    ({**FULL, "orders": 0}, "orders had 5,000 rows"),
    ({"big": 90000, "queue": 10, "a": 1, "b": 1}, "orders had 5,000 rows"),
    ({"big": 90000, "renamed": 5000, "queue": 10, "a": 1, "b": 1}, None),
])
def test_a_collapse_never_becomes_the_baseline(newest, found):
    text = lines(nights(FULL, *[newest] * 30))
    shop = review(text, code=int(bool(found)))["shop"]
    assert found in shop["collapse"] if found else shop["collapse"] is None
    assert [run["collapsed"] for run in shop["runs"]] == [False] + [bool(found)] * 30
    assert review(text, "--max-shrink", "100")["shop"]["collapse"] is None


def test_a_smaller_load_is_a_collapse_only_if_asked_or_empty():
    text = lines(nights({"t": 9000}, {"t": 100}, command="load"))
    assert review(text)["shop"]["collapse"] is None
    assert "to 100" in review(text, "--max-shrink", "50", code=1)["shop"]["collapse"]
    empty = lines(nights({"t": 9000}, {"t": 0}, command="load"))
    assert "to 0" in review(empty, code=1)["shop"]["collapse"]
