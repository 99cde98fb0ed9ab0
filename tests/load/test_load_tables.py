"""pghaul load --tables: many tables in one run."""

import gzip
import json
import shutil
import signal

import pytest

from harness import PGHAUL, run
from packers import tarred, zipped

SCHEMA = """
    CREATE TABLE zones (id int PRIMARY KEY, name text);
    CREATE TABLE stops (id int PRIMARY KEY, zone int REFERENCES zones);
    CREATE SCHEMA plan;
    CREATE TABLE plan."Arrivals" (stop int REFERENCES stops, day date);
    CREATE TABLE notes (id int PRIMARY KEY, note text);
"""
FEED = {
    "zones.csv": "id,name\n1,north\n2,south\n",
    "Stops.jsonl": "".join(f'{{"id": {n}, "zone": {n % 2 + 1}}}\n' for n in range(500)),
    "plan.Arrivals/day=2026-01-01/part-0.csv": "stop\n1\n2\n",
    "plan.Arrivals/day=2026-01-02/part-0.csv": "stop\n499\n",
    "notes.tsv.gz": gzip.compress(b"id\tnote\n1\tone\n"),
}
TABLES = ("zones", "stops", 'plan."Arrivals"', "notes")
WHOLE = [2, 500, 3, 1]


@pytest.fixture
def feed(db):
    db.sql(SCHEMA)
    return write(db.path("feed"), FEED)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def load(db, *args):
    report = db.path("report.json")
    result = run(PGHAUL, "load", "--tables", *args, "--report", report, env=db.env)
    result.report = json.loads(report.read_text()) if result.code != 2 else None
    return result


def counts(db):
    return [db.value(f"SELECT count(*) FROM {table}") for table in TABLES]


@pytest.mark.parametrize("flags", [("-j1",), ("-j4",), ("-1",), ("--no-ledger",)])
def test_parents_come_first_and_truncate_empties_all_together(db, feed, flags):
    for more in ((), ("--truncate",), ("--on-conflict", "ignore")):
        paths = [feed] if "ignore" not in more else [feed / "Stops.jsonl", feed / "zones.csv"]
        result = load(db, *paths, *flags, *more).check()
        assert counts(db) == WHOLE
        if not more:
            assert {table["name"]: table["rows"] for table in result.report["tables"]} == {
                'plan."Arrivals"': 3, "public.notes": 1, "public.stops": 500, "public.zones": 2}
    assert result.report["skipped"] == 502
    assert db.rows('SELECT stop, day::text FROM plan."Arrivals" ORDER BY 1')[-1] == \
        (499, "2026-01-02")
    assert db.value("SELECT count(*) FROM pg_tables WHERE tablename ~ 'pghaul'") == 0


def test_archives_and_single_paths(db, feed):
    flat = {name: data for name, data in FEED.items() if "/" not in name}
    flat["plan.Arrivals.csv"] = "stop\n1\n2\n3\n"
    write(feed.parent, {"a.zip": zipped(*FEED.items()), "b.tgz": tarred(
        *((f"export/{name}", data) for name, data in flat.items()), compression="gz")})
    for paths in ([feed.parent / "a.zip"], [feed.parent / "b.tgz"], sorted(feed.iterdir())):
        load(db, *paths, "--truncate").check()
        assert counts(db) == WHOLE


def test_what_is_refused_writes_nothing(db, feed):
    load(db, feed).check()
    for name, data, words in [("routes.csv", "a\n1\n", 'no table for "routes"'),
                              ("zones.csv", "id,nome\n1,x\n", "nome"),
                              ("zones.csv", "", "would only empty public.zones")]:
        write(feed, {name: data})
        assert words in load(db, feed, "--truncate", "--header").check(1).stderr
        assert counts(db) == WHOLE
        (feed / name).unlink()
    for flags in (("-t", "zones"), ("--defer-indexes",), ("--shard", "1/2")):
        load(db, feed, *flags).check(2)
    run(PGHAUL, "load", "--tables", stdin="1\n", env=db.env).check(2)


@pytest.mark.parametrize("flags", [(), ("-1",)])
def test_create(db, feed, flags):
    write(feed, {"Routes.csv": "id,name\n1,a\n", "plan.trips.jsonl": '{"id": 7}\n'})
    assert "CREATE TABLE" in load(db, feed, "--create", "--dry-run").check().stdout
    assert counts(db) == [0] * 4
    load(db, feed, "--create", "--truncate", *flags).check()
    assert db.rows("SELECT * FROM routes, plan.trips") == [(1, "a", 7)] and counts(db) == WHOLE


def test_one_transaction_is_all_or_nothing(db, feed):
    load(db, feed).check()
    write(feed, {"plan.Arrivals/day=2026-01-03/x.csv": "stop\n9999\n", "new.csv": "a\n1\n",
                 "zones.csv": FEED["zones.csv"] + "3,west\n"})
    result = load(db, feed, "-1", "--truncate", "--create").check(1)
    assert (result.report["status"], result.report["rows"]) == ("failed", 0)
    assert counts(db) == WHOLE and db.value("SELECT to_regclass('new')") is None


def test_one_transaction_loads_a_deferrable_cycle(db):
    db.sql("""CREATE TABLE a (id int PRIMARY KEY, b int);
        CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a DEFERRABLE);
        ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE""")
    folder = write(db.path("feed"), {"a.csv": "1,2\n", "b.csv": "2,1\n"})
    load(db, folder, "-1").check()
    refused = load(db, folder, "-1", "--truncate", "--rejects", db.path("bad"))
    assert "cycle" in refused.check(1).stderr
    assert db.rows("SELECT * FROM a, b") == [(1, 2, 2, 1)]


@pytest.mark.parametrize("names, paths, words", [
    (["o.csv", "o.tsv"], [""], "would both go to public.o"),
    (["o.csv"], ["", "o.csv"], "would both go to public.o"),
    (["x" * 63 + "a.csv", "x" * 63 + "b.csv"], [""], "would both go"),
    (["a/p.csv", "b/p.csv"], ["a", "b"], "to the new table public.p"),
    (["whole.csv", "half.csv"], [""], "half is a partition of whole")])
def test_inputs_that_would_meet_in_one_table_are_refused(db, names, paths, words):
    db.sql("""CREATE TABLE whole (id int) PARTITION BY RANGE (id);
        CREATE TABLE half PARTITION OF whole DEFAULT""")
    folder = write(db.path("feed"), dict.fromkeys(names, "id\n1\n"))
    assert words in load(db, *(folder / p for p in paths), "--create", "--replace").check(1).stderr


def test_a_folder_of_parts_names_its_new_table(db):
    parts = {"a/part-0.csv": "id\n1\n", "a/part-1.csv": "id\n2\n", "b/0001.csv": "id\n3\n",
             "c.tar": tarred(("d/part-0.csv", "id\n4\n"), ("d/part-1.csv", "id\n5\n"))}
    result = load(db, *sorted(write(db.path("feed"), parts).iterdir()), "--create").check()
    assert [(table["name"], table["rows"]) for table in result.report["tables"]] == \
        [("public.a", 2), ("public.b", 1), ("public.d", 2)]


@pytest.mark.parametrize("flags", [(), ("--truncate",), ("--on-conflict", "update")])
def test_a_failure_says_which_tables_are_in_and_resumes(db, feed, flags):
    db.sql('ALTER TABLE plan."Arrivals" ADD PRIMARY KEY (stop)')
    (feed / "notes.tsv.gz").unlink()
    write(feed, {"Stops.jsonl": FEED["Stops.jsonl"] + '{"id": "x", "zone": 1}\n'})
    result = load(db, feed, "--id", "night", *flags).check(1)
    assert 'loaded: public.zones; not loaded: plan."Arrivals", public.stops' in \
        result.report["outcome"]
    assert result.report["status"] == "partial" and counts(db) == [2, 0, 0, 0]
    assert "1 of 3 tables  2 rows" in result.stderr
    assert "unfinished" in load(db, feed, *flags).check(1).stderr

    write(feed, {**FEED, "zones.csv": "id,name\n1,north\n2,east\n"})
    assert "other tables" in load(db, feed, "--id", "night", *flags).check(1).stderr
    (feed / "notes.tsv.gz").unlink()
    assert "can't resume" in load(db, feed, "--id", "night", *flags).check(1).stderr
    write(feed, {"zones.csv": FEED["zones.csv"]})
    if not flags:
        said = load(db, feed, "--id", "night", "--truncate").check(1).stderr
        assert "differed in --truncate" in said and "to continue" not in said
    result = load(db, feed, "--id", "night", *flags).check()
    assert (result.report["rows"], result.report["resumed"]) == (503, 2)
    assert load(db, feed, "--id", "night", *flags).check().report["resumed"] == 505
    assert counts(db) == [2, 500, 3, 0]


@pytest.mark.parametrize("form", [None, "zip", "gztar"])
def test_a_table_whose_files_are_lost_gets_a_warning(db, form):
    db.sql("".join(f"CREATE TABLE {name} (id int);" for name in ("a", "b", "c", "d", "_e")))
    feed = write(db.path("export") / "feed", dict.fromkeys(
        ["a/0.csv", "a/d/_SUCCESS", "c/_SUCCESS", "_e.csv", "_SUCCESS", ".d.csv.crc"], "1\n"))
    for name in ("b", "notes"):
        (feed / name).mkdir()
    if form:
        feed = shutil.make_archive(feed, form, feed.parent, feed.name)
    assert "has no input" in load(db, feed, "--fail-on-warning").check(1).stderr
    assert sizes(db) == [0] * 4
    said = load(db, feed).check().stderr
    assert said.count("warning:") == 3 and "is hidden, so public._e" in said
    assert all(f"has no file to load, so public.{name}" in said for name in "bc")
    assert sizes(db) == [1, 0, 0, 0]


@pytest.fixture
def stuck(db):
    """A folder whose load has committed the table a, and has failed on b."""
    db.sql("""CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES a);
        CREATE TABLE c (id int); CREATE TABLE d (id int)""")
    folder = write(db.path("feed"), {"a.csv": "1\n", "b.csv": "2\n"})
    write(folder.parent / "other", {"c.csv": "1\n", "d.csv": "1\n"})
    load(db, folder).check(1)
    return write(folder, {"b.csv": "1\n"})


def load_one(db, table, *args):
    return run(PGHAUL, "load", "-t", table, *args, env=db.env)


def sizes(db):
    return [db.value(f"SELECT count(*) FROM {table}") for table in "abcd"]


def test_feeds_with_no_table_in_common_are_independent(db, stuck):
    other = stuck.parent / "other"
    for flags in ((), ("--resume",), ("--restart",), ("--id", "night")):
        load(db, other, *flags).check()
    assert load(db, stuck, "--resume", "--id", "night").check().report["resumed"] == 1
    assert "nothing to do" in load(db, other, "--id", "night").check().stderr
    assert sizes(db) == [1, 1, 4, 4]


def test_an_unfinished_feed_holds_up_every_load_of_its_tables(db, stuck):
    a, b, c = stuck / "a.csv", stuck / "b.csv", stuck.parent / "other/c.csv"
    for flags in ((), ("--resume",), ("--id", "night")):
        for result in (load(db, a, *flags), load(db, a, b, c, *flags),
                       load_one(db, "a", a, *flags)):
            assert "is unfinished" in result.check(1).stderr and "public.a" in result.stderr
    db.sql("ALTER TABLE b RENAME TO e")
    assert "is unfinished" in load_one(db, "e", b).check(1).stderr
    db.sql("ALTER TABLE e RENAME TO b")
    assert sizes(db) == [1, 0, 0, 0]
    assert "forgotten" in load(db, b, c, "--restart").check().stderr
    assert db.value("SELECT to_regnamespace('pghaul')") is None


def test_a_load_of_one_table_holds_up_a_feed(db):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    good = "".join(f"{n}\n" for n in range(50_000))
    folder = write(db.path("feed"), {"a.csv": good + "x\n", "b.csv": "1\n"})
    flags = (folder / "a.csv", "-j1", "--commit-size", "1000", "--id", "night")
    load_one(db, "a", *flags).check(1)
    write(folder, {"a.csv": good})
    for more in ((), ("--resume",), ("--id", "night")):
        assert "is unfinished" in load(db, folder, *more).check(1).stderr
    load_one(db, "a", *flags).check()
    assert "had other tables" in load(db, folder, "--id", "night").check(1).stderr
    assert db.rows("SELECT count(*), (SELECT count(*) FROM b) FROM a") == [(50_000, 0)]


def test_a_live_feed_holds_up_only_its_own_tables(db):
    db.sql("".join(f"CREATE TABLE {name} (id int);" for name in "abcd"))
    a, b, c, d = sorted(write(db.path("feed"), {f"{t}.csv": "1\n" for t in "abcd"}).iterdir())
    holder = db.connect(autocommit=False)
    holder.cursor().execute("LOCK b IN SHARE MODE")
    with db.start_pghaul("load", "--tables", a, b, "--id", "night") as process:
        db.wait_for("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        load(db, c, d, "--id", "night").check()
        assert "still running" in load(db, a, "--id", "night").check(1).stderr
        holder.close()
        process.wait().check()
    assert sizes(db) == [1] * 4


def test_a_finished_id_needs_no_input_but_is_not_another_feeds(db):
    db.sql("CREATE TABLE a (id int)")
    path = write(db.path("feed"), {"a.csv": "1\n"}) / "a.csv"
    load(db, path, "--id", "night").check()
    path.unlink()
    assert load(db, path, "--id", "night").check().report["resumed"] == 1
    assert "b.csv" in load(db, path.with_name("b.csv"), "--id", "night").check(1).stderr


def test_rejected_rows_in_the_ledger_are_not_public(db, stuck):
    assert not db.value(
        "SELECT has_column_privilege('public', 'pghaul.pghaul_part', 'rejects', 'SELECT')")


@pytest.mark.parametrize("flags", [(), ("-1",)])
def test_each_table_has_its_own_rejects(db, feed, flags):
    write(feed, {"zones.csv": FEED["zones.csv"] + "x,y\n",
                 "plan.Arrivals/day=2026-01-03/x.csv": "stop\n9999\n",
                 "Stops.jsonl": FEED["Stops.jsonl"] + '{"id": 700, "zone": 7}\n'})
    result = load(db, feed, "--rejects", feed.parent / "bad.csv", *flags).check(3)
    assert counts(db) == WHOLE and result.report["rejected"] == 3
    assert (feed.parent / "bad.zones.csv").read_text() == "id,name\nx,y\n"


@pytest.mark.parametrize("how", ["kill", "disconnect"])
def test_a_threaded_load_that_is_cut_off_gives_each_row_once(db, how):
    rows = {"big": 300_000, **{f"t{n}": 2000 for n in range(12)}}
    db.sql("".join(f"CREATE TABLE {name} (id int, note text);" for name in rows))
    folder = write(db.path("feed"), {f"{name}.csv": "".join(
        f"{n},some words to fill it\n" for n in range(count)) for name, count in rows.items()})
    flags = ("-j3", "--commit-size", "20000", "--id", "night")
    holder = db.connect(autocommit=False)
    holder.cursor().execute("LOCK t7 IN SHARE MODE")
    with db.start_pghaul("load", "--tables", folder, *flags) as process:
        db.wait_for("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        if how == "kill":
            process.signal(signal.SIGKILL)
        db.sql("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                  WHERE datname = current_database() AND application_name ~ 'pghaul'""")
        holder.close()
        process.wait().check(-signal.SIGKILL if how == "kill" else 0)
    load(db, folder, *flags).check()
    for name, count in rows.items():
        assert db.rows(f"SELECT count(*), count(DISTINCT id) FROM {name}") == [(count, count)]


def test_guards_judge_each_table_and_leave_the_old_rows(db, feed):
    load(db, feed, "--file-column", "nowhere").check(1)
    load(db, feed).check()
    write(feed, {"notes.tsv.gz": gzip.compress(b"id\tnote\n")})
    load(db, feed, "--truncate", "--min-rows", "1").check(2)
    for guard in (("--min-rows", "1"), ("--fail-on-warning",)):
        assert "public.notes" in load(db, feed, "--truncate", "-1", *guard).check(1).stderr
        assert counts(db) == WHOLE
    assert "only empties public.notes" in load(db, feed, "--truncate").check().stderr


@pytest.mark.parametrize("when", ["", "INITIALLY DEFERRED"])
def test_a_warning_from_the_server_is_heeded(db, feed, when):
    db.sql(f"""CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN RAISE WARNING 'odd'; RETURN NEW; END $$;
        CREATE CONSTRAINT TRIGGER warn AFTER INSERT ON notes {when}
            FOR EACH ROW EXECUTE FUNCTION warn()""")
    assert "odd" in load(db, feed, "--fail-on-warning", "-1").check(1).stderr
    assert counts(db) == [0] * 4


@pytest.mark.parametrize("before", ["", "CREATE TABLE a (id int)"])
def test_a_resume_notices_that_a_loaded_table_s_name_is_now_another_s(db, before):
    db.sql("CREATE TABLE b (id int CHECK (id > 0));" + before)
    folder = write(db.path("feed"), {"a.csv": "id\n1\n2\n", "b.csv": "id\n0\n"})
    load(db, folder, "-j1", "--create").check(1)
    write(folder, {"b.csv": "id\n1\n"})
    db.sql("ALTER TABLE a RENAME TO old; CREATE TABLE a (id int)")
    assert "renamed" in load(db, folder, "--resume").check(1).stderr
    db.sql("DROP TABLE a; ALTER TABLE old RENAME TO a")
    load(db, folder, "--resume").check()
    assert db.rows("SELECT count(*) FROM a, b") == [(2,)]


def test_a_finished_id_notices_tables_that_were_made_anew(db):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    flags = (write(db.path("feed"), {"a.csv": "id\n1\n", "b.csv": "id\n2\n"}), "--id", "night")
    load(db, *flags).check()
    db.sql("DROP TABLE b")
    load(db, *flags).check(1)
    db.sql("CREATE TABLE b (id int)")
    assert "public.b has since been made anew" in load(db, *flags).check(1).stderr
    db.sql("INSERT INTO b VALUES (3)")
    assert "warning" in load(db, *flags).check().stderr
    db.sql("DROP TABLE a, b")
    for _ in range(2):
        load(db, *flags, "--create").check()
    assert db.rows("SELECT * FROM a, b") == [(1, 2)]
