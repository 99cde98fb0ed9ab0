"""A restore that stopped part way is finished exactly once, or refused with the reason."""

import random
import signal
import subprocess

import pytest

import harness
from snapshot import assert_same, everything, load_awkward, snapshot

LOADERS = "FROM pg_stat_activity WHERE application_name = 'pghaul' AND datname = current_database()"
SHOP = """CREATE TABLE a AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 20) g;
          CREATE TABLE b AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 30000) g;
          CREATE TABLE c AS TABLE a; ALTER TABLE b ADD PRIMARY KEY (id);
          ALTER TABLE c ADD FOREIGN KEY (id) REFERENCES b;
          CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM b"""
PARTS = ("--commit-size", "2000", "--batch-size", "500")


def ledgers(db):
    return db.rows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'pghaul%%'")


@pytest.fixture(scope="module")
def awkward(cluster):
    with cluster.database() as source, cluster.database() as clean:
        load_awkward(source)
        dumps = {form: source.dump("-F" + form, "-Z0").read_bytes() for form in "pc"}
        clean.client("psql", "-q", stdin=dumps["p"]).check()
        return dumps, everything(clean)


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "c"])
def test_a_dump_that_is_cut_again_and_again_ends_whole(db, awkward, form):
    dumps, expected = awkward
    rng = random.Random(form)
    for length in sorted(rng.sample(range(2000, len(dumps[form]) - 200), 6)):
        db.restore(None, "--resume", f"-j{rng.randint(1, 4)}", "--batch-size", rng.randint(5, 99),
                   "--commit-size", "100", stdin=dumps[form][:length]).check(1)
    db.restore(dumps[form], "--resume").check()
    assert_same(db, expected)
    assert ledgers(db) == []


def fail_part_way(db, other):
    other.sql(SHOP)
    good = other.dump().read_text()
    result = db.restore(good.replace("\n25000\t", "\nx\t"), *PARTS).check(1)
    assert "--resume" in result.report["resume_command"]
    return good


@pytest.mark.threaded
def test_a_corrected_value_completes_the_table_and_what_depends_on_it(db, other):
    good = fail_part_way(db, other)
    before = db.value("SELECT count(*) FROM b")
    assert "unfinished" in db.restore(good).check(1).stderr
    report = db.restore(good, "--resume", "-j3").check().report
    assert (report["rows"], report["resumed"]) == (30000 - before, before + 40)
    assert_same(db, everything(other))
    assert ledgers(db) == []


def test_late_rows_never_fire_restored_triggers(db, other):
    other.sql(SHOP + """; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RETURN NULL; END'; CREATE TRIGGER g BEFORE INSERT ON b
        FOR EACH ROW EXECUTE FUNCTION f()""")
    good = other.dump().read_text()
    db.restore(good.replace("\n25000\t", "\nx\t"), *PARTS).check(1)
    assert "would fire them" in db.restore(good, "--resume").check(1).stderr
    db.restore(good, "--resume", "--set", "session_replication_role=replica").check()
    assert_same(db, everything(other))


@pytest.mark.parametrize("change, flags", [
    (lambda text: text.replace("\n7\t", "\n8\t"), ()),
    (lambda text: text.replace("note text", "note varchar"), ()),
    (lambda text: text, ("--no-owner",)),
    (lambda text: "SELECT 1;", ()),
], ids=["data", "statement", "flags", "short"])
def test_a_changed_dump_is_refused(db, other, change, flags):
    good = fail_part_way(db, other)
    before = snapshot(db)
    assert "can't resume" in db.restore(change(good), "--resume", *flags).check(1).stderr
    assert snapshot(db) == before


def test_a_truncated_table_is_refused(db, other):
    good = fail_part_way(db, other)
    db.sql("TRUNCATE a")
    assert "a has been truncated" in db.restore(good, "--resume").check(1).stderr


def test_a_drop_that_failed_is_not_run_late(db, other):
    other.sql(SHOP)
    path = other.dump("-Fc")
    first = db.restore(path, "--clean").check(1).report
    again = db.restore(path, "--clean", "--resume").check(1).report
    assert (again["rows"], again["other_errors"]) == (0, first["other_errors"])
    assert snapshot(db) == snapshot(other)


def test_errors_that_left_no_data_missing_hold_no_later_restore_up(db):
    db.restore("CREATE TABLE t (); SELECT 1 / 0;").check(1)
    db.restore("CREATE TABLE u ();").check()
    assert ledgers(db) == []


SCRIPT = """CREATE TABLE t (n serial, v int);
INSERT INTO t (v) VALUES (1);
BEGIN; INSERT INTO t (v) VALUES (2); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT;
BEGIN; DELETE FROM t; ROLLBACK;
BEGIN READ ONLY; SELECT 1; COMMIT;
VACUUM t; CREATE INDEX CONCURRENTLY i ON t (v);
DO $$BEGIN UPDATE t SET v = v + 10; COMMIT; END$$;
SET ROLE pg_monitor; SELECT 1; RESET ROLE;
COPY t (v) FROM stdin (FORMAT csv);
3
\\.
UPDATE t SET v = v * 2;
"""


@pytest.mark.parametrize("lines", [1, 2, 3, 4, 5, 6, 7, 8, 11, 12])
def test_a_script_resumes_after_any_line(db, other, lines):
    other.client("psql", "-q", stdin=SCRIPT).check()
    db.restore("".join(SCRIPT.splitlines(True)[:lines]) + "SELECT 'cut").check(1)
    db.restore(SCRIPT, "--resume").check()
    assert snapshot(db) == snapshot(other)


def test_a_script_with_state_in_its_session_is_refused(db):
    script = "CREATE TABLE t (v int);\nCREATE TEMP TABLE s AS SELECT 1;\nINSERT INTO t TABLE s;\n"
    assert db.restore(script + "SELECT 'cut").check(1).report["resume_command"] is None
    [error] = db.restore(script, "--resume").check(1).report["errors"]
    assert error["line"] == 2 and "depends on its session" in error["message"]


def test_a_script_that_forbids_writing_still_runs(db):
    result = db.restore("CREATE TABLE t (); SET default_transaction_read_only = on; SELECT 1;")
    assert "can't be resumed" in result.check().stderr and ledgers(db) == []


@pytest.mark.parametrize("flags", [(), ("-1",)])
def test_an_id_restores_once_and_its_entry_survives_a_dump(cluster, db, other, flags):
    other.sql(SHOP)
    path = other.dump("-Fc")
    db.restore(path, "--id", "x", *flags).check()
    assert "nothing to do" in db.restore(path, "--id", "x", *flags).check().stderr
    assert snapshot(db) == snapshot(other)
    db.load("a", "0,x\n", "--id", "y").check()
    with cluster.database() as third:
        third.restore(db.dump("-Fc")).check()
        assert "nothing to do" in third.load("a", "0,x\n", "--id", "y").check().stderr


@pytest.mark.threaded
@pytest.mark.parametrize("flag", [["--resume"], ["--id", "x"]])
def test_create_does_not_drop_the_database_that_it_resumes(db, other, flag):
    other.sql(SHOP)
    expected = snapshot(other, "--create")
    data = other.dump("-Fc", "-Z0").read_bytes()
    other._session.close()
    flags = ["--create", "--clean", "--if-exists", *PARTS]
    db.restore(None, *flags, *flag, stdin=data[:len(data) // 2]).check(1)
    assert "unfinished" in db.restore(data, *flags).check(1).stderr
    assert db.restore(data, *flags, *flag).check().report["resumed"] > 0
    assert snapshot(other, "--create") == expected
    assert ledgers(db) == []


def test_a_cluster_resumes_in_its_second_database():
    with harness.Cluster() as old, harness.Cluster() as new:
        for name in ("one", "two"):
            old.sql(f"CREATE DATABASE {name}")
            harness.Database(old, name).sql(SHOP)
        old.sql("CREATE ROLE someone")
        script = harness.Database(old, "one").client("pg_dumpall").check().output
        target = harness.Database(new, "postgres")
        target.restore(script[:len(script) * 3 // 4], *PARTS).check(1)
        assert target.restore(script, "--resume").check().report["resumed"] > 30040
        assert target.client("pg_dumpall").check().output.count(b"pghaul") == 0
        for name in ("one", "two"):
            assert snapshot(harness.Database(new, name)) == snapshot(harness.Database(old, name))


@pytest.mark.threaded
def test_it_reconnects_and_counts_each_row_once(db, other):
    other.sql(SHOP)
    path = other.dump("-Fc")
    db.client("pg_restore", "-d", db.name, "--section=pre-data", path).check()
    holder = db.connect(autocommit=False)
    holder.cursor().execute("LOCK b IN ROW SHARE MODE")
    restore = db.start_pghaul("restore", "-d", db.name, "--section=data", "--section=post-data",
                              "-j2", "--report", "-", *PARTS, path)
    db.wait_for(f"SELECT count(*) > 0 {LOADERS} AND wait_event = 'relation'")
    db.sql(f"SELECT pg_terminate_backend(pid) {LOADERS}")
    holder.rollback()
    result = restore.wait().check()
    assert '"rows": 30040' in result.stdout and '"errors": []' in result.stdout
    assert_same(db, everything(other))


@pytest.mark.threaded
def test_a_live_restore_is_not_resumed_and_a_killed_one_is(db, other):
    other.sql(SHOP)
    data = other.dump().read_bytes()
    restore = db.start_pghaul("restore", "-d", db.name, *PARTS, stdin=subprocess.PIPE)
    restore.write(data[:len(data) // 2])
    db.wait_for("SELECT to_regclass('b') IS NOT NULL")
    db.wait_for("SELECT count(*) > 0 FROM b")
    assert "still running" in db.restore(data, "--resume").check(1).stderr
    restore.signal(signal.SIGKILL)
    db.restore(data, "--resume").check()
    assert_same(db, everything(other))
