"""load --shard: several runs load one input between them. Also tables over postgres_fdw."""

import gzip
import json
import os
import random
import re
import shutil

import pytest

import harness

STRIPE = 4096


def numbers(count, start=0):
    return "".join(f"{n},v{n}\n" for n in range(start, start + count))


def start_shards(db, path, count, *flags):
    return [db.start_pghaul("load", "-t", "t", "--shard", f"{index}/{count}", *flags, path)
            for index in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_the_shards_together_load_what_copy_does(db, seed):
    rng = random.Random(seed)
    db.sql("CREATE TABLE t (file int, n int, v text); CREATE TABLE expected (LIKE t)")
    count = rng.randint(2, 4)
    sizes = [rng.randint(2 * STRIPE, 4 * STRIPE), rng.choice([0, 1, STRIPE]), STRIPE + 1]
    files = []
    for number, size in enumerate(sizes):
        end = rng.choice(["\n", "\r\n"])
        values = ["", "plain", f'"two{end}lines"', '"a ""b"", c"']
        rows = "".join(f"{number},{n},{rng.choice(values)}{end}" for n in range(size))
        db.copy("expected", rows)
        files.append((rng.choice(["", f"file,n,v{end}"]) + rows).encode())

    for index in range(count):
        packed = [gzip.compress(data, 1) if rng.random() < 0.5 else data for data in files]
        paths = [db.file(data) for data in packed]
        piped = rng.randrange(len(files) + 1)
        paths[piped:piped + 1] = ["-"] * (piped < len(files))
        report = json.loads(db.pghaul(
            "load", "-t", "t", "--shard", f"{index}/{count}", "--report", "-",
            "--jobs", rng.randint(1, 3), "--batch-size", rng.choice(["333", "5000", "7kB", "1MB"]),
            "--commit-size", rng.choice(["all", "3000"]), *paths,
            stdin=packed[piped] if piped < len(files) else None).check().stdout)
        owners = dict(db.rows(f"SELECT (file + n / 4096) % {count}, count(*) FROM t GROUP BY 1"))
        assert max(owners, default=0) <= index and report["rows"] == owners.get(index, 0)
        assert report["rows"] + report["skipped"] == sum(sizes)
    assert db.rows("TABLE t ORDER BY 1, 2") == db.rows("TABLE expected ORDER BY 1, 2")


def test_lines_and_detection_are_those_of_the_whole_input(db):
    db.sql("CREATE TABLE t (day date, price numeric, v text)")
    path = db.file('day;price;v\n25.12.2024;1,5;"two\nlines"\n'
                   + "25.12.2024;1,5;\n" * (STRIPE - 1) + "01.02.2024;1,250;\n" + "never;1;\n",
                   "in.csv")
    assert f"in.csv:{STRIPE + 4}:" in db.load("t", path, "--shard", "1/2").check(1).stderr
    rejects = db.path("bad.csv")
    report = db.load("t", path, "--shard", "1/2", "--rejects", rejects).check(3).report
    assert (report["rows"], report["rejected"], report["skipped"]) == (1, 1, STRIPE)
    assert rejects.read_text() == "day;price;v\nnever;1;\n"
    assert str(STRIPE + 4) in rejects.with_name(rejects.name + ".log").read_text()
    assert db.rows("SELECT day::text, price::text FROM t") == [("2024-02-01", "1.250")]


def test_each_shard_resumes_by_itself_and_only_under_the_same_count(db):
    db.sql("CREATE TABLE t (n int PRIMARY KEY CONSTRAINT no CHECK (n NOT IN (9000, 5000)), v text)")
    path = db.file(numbers(4 * STRIPE))
    flags = ("--batch-size", "300", "--commit-size", "300", "--jobs", "1")
    for shard in start_shards(db, path, 2, *flags):
        assert "check constraint" in shard.wait().check(1).stderr
    db.sql("ALTER TABLE t DROP CONSTRAINT no")
    for other in ["--shard", "0/3"], []:
        assert "--shard " in db.load("t", path, "--resume", *other).check(1).stderr
    assert "unfinished" in db.load("t", path, "--shard", "0/2").check(1).stderr
    for index in range(2):
        report = db.load("t", path, "--shard", f"{index}/2", "--resume").check().report
        assert report["resumed"] and report["rows"] + report["skipped"] == 4 * STRIPE
    assert db.value("SELECT count(*) FROM t") == 4 * STRIPE

    # Six at once create the ledger and remove it, and two of them have no record.
    db.sql("TRUNCATE t")
    for shard in start_shards(db, path, 6, "--commit-size", "2000"):
        assert "warning" not in shard.wait().check().stderr
    assert db.rows("SELECT count(*), to_regnamespace('pghaul') FROM t") == [(4 * STRIPE, None)]

    db.sql("TRUNCATE t")
    db.load("t", path, "--shard", "0/2", "--id", "a").check()
    assert "--shard 0/2" in db.load("t", path, "--shard", "1/4", "--id", "a").check(1).stderr
    db.load("t", path, "--shard", "1/4", "--id", "a", "--restart").check()
    assert db.value("SELECT count(*) FROM t") == 3 * STRIPE


def test_what_cannot_be_shared_is_refused(db):
    db.sql("CREATE TABLE t (n int PRIMARY KEY, parent int REFERENCES t)")
    for flag in ("--truncate --replace --create --defer-indexes --sync-sequences "
                 "--on-conflict=ignore").split():
        refusal = db.load("t", "1,1\n", "--shard", "0/2", flag).check(2).stderr
        assert flag.split("=")[0] in refusal and "detail:" in refusal
    for value in "2/2", "0/0", "1", "/2", "0/2x", "-1/2", "0/99999999999999999999":
        assert "I/N" in db.load("t", "1,1\n", f"--shard={value}").check(2).stderr
    assert "foreign key to itself" in db.load("t", "1,1\n", "--shard", "0/2").check(2).stderr
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.skipif(not shutil.which("parallel"), reason="GNU parallel is not installed")
def test_the_documented_command_loads_once_however_often_it_runs(db):
    [command] = re.findall(r"^    (parallel .*)", (harness.ROOT / "docs/scale-out.md").read_text(),
                           re.MULTILINE)
    db.sql("CREATE TABLE events (n int, v text)")
    folder = db.file(numbers(5 * STRIPE), "events.csv").parent
    env = {**db.env, "HOME": folder, "PATH": f"{harness.BUILD}:{os.environ['PATH']}"}
    for _ in range(2):
        harness.run("sh", "-c", command, cwd=folder, env=env).check()
        assert db.rows("SELECT count(*), count(DISTINCT n) FROM events") == [(5 * STRIPE,) * 2]


def test_a_table_over_two_foreign_servers(db, cluster):
    with cluster.database() as even, cluster.database() as odd:
        db.sql("CREATE EXTENSION postgres_fdw;"
               "CREATE TABLE t (n int, v text) PARTITION BY LIST ((n % 2))")
        for rest, remote in enumerate([even, odd]):
            remote.sql("CREATE TABLE part (n int PRIMARY KEY, v text CHECK (v <> 'bad'))")
            db.sql(f"""
                CREATE SERVER s{rest} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                    (host '{cluster.host}', port '{cluster.port}', dbname '{remote.name}');
                CREATE USER MAPPING FOR PUBLIC SERVER s{rest} OPTIONS (user '{cluster.user}');
                CREATE FOREIGN TABLE t{rest} PARTITION OF t FOR VALUES IN ({rest})
                    SERVER s{rest} OPTIONS (table_name 'part')""")
        flags = ("--jobs", "3", "--batch-size", "20")
        for last, message in [("x,v\n", '"x"'), ("101,bad\n", "check constraint"),
                              ("1,again\n", "duplicate key")]:
            failed = db.load("t", db.file(numbers(100) + last, "in.csv"), *flags).check(1).stderr
            assert "in.csv:101:" in failed and message in failed and "one connection" in failed
            assert db.value("SELECT count(*) FROM t") == 0

        # Each file goes to another shard, so the three load side by side.
        paths = [db.file(numbers(300) + "x,v\n"), db.file(numbers(300, 300) + "901,bad\n"),
                 db.file(numbers(300, 600) + "1,v1\n2,bad\n")]
        shards = [db.start_pghaul("load", "-t", "t", "--shard", f"{index}/3", "--report", "-",
                                  "--rejects", db.path("bad.csv"), *flags, *paths)
                  for index in range(3)]
        reports = [json.loads(shard.wait().check(3).stdout) for shard in shards]
        assert [sum(r[key] for r in reports) for key in ("rows", "rejected")] == [900, 4]
        for rest, remote in enumerate([even, odd]):
            assert remote.rows("TABLE part ORDER BY 1") == [
                (n, f"v{n}") for n in range(rest, 900, 2)]
