"""A load is not alone: others load, rename, alter and dump its table meanwhile."""

import subprocess

import pytest

import harness

PARALLEL = ("-j2", "--batch-size", "10")
FIRST, REST = ("".join(f"{n},x\n" for n in part) for part in (range(9000), range(9000, 9100)))


def start(db, table, *flags):
    """A load that has sent rows, and waits for the rest."""
    process = db.start_pghaul("load", "-t", table, *flags, stdin=subprocess.PIPE)
    process.write(FIRST)
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database()"
                " AND query ~ 'COPY|COMMIT' AND pid <> pg_backend_pid()")
    return process


@pytest.mark.parametrize("table, flags", [
    ("t", ("--truncate", *PARALLEL)), ("t", ("--truncate", "-1")), ("t", ("--replace",)),
    ("whole", ("--truncate", *PARALLEL))])
def test_a_second_load_that_empties_the_table_waits(db, table, flags):
    db.sql("CREATE TABLE whole (id int, v text) PARTITION BY LIST (id);"
           "CREATE TABLE t PARTITION OF whole DEFAULT")
    first = start(db, "t", "--truncate", *PARALLEL, "--commit-size", "100", "--no-ledger")
    second = db.start_pghaul("load", "-t", table, *flags, db.file("1,y\n" * 50))
    harness.wait_until(lambda: "waiting for another load" in second.stderr)
    first.write(REST)
    first.wait().check()
    second.wait().check()
    assert db.rows("TABLE t") == [(1, "y")] * 50


def test_two_partitions_are_truncated_side_by_side(db):
    db.sql("CREATE TABLE whole (id int, v text) PARTITION BY RANGE (id);"
           "CREATE TABLE u PARTITION OF whole FOR VALUES FROM (-1) TO (0);"
           "CREATE TABLE t PARTITION OF whole FOR VALUES FROM (0) TO (9000)")
    first = start(db, "t", "--truncate", *PARALLEL)
    db.load("u", "-1,y\n", "--truncate").check()
    first.wait().check()


@pytest.mark.parametrize("flags", [("--defer-indexes", "--commit-size", "100"), ("--replace",),
                                   ("--commit-size", "100", "--wire", "text")])
def test_another_table_that_takes_the_name_is_left_alone(db, flags):
    db.sql("CREATE TABLE t (id int CONSTRAINT one PRIMARY KEY, v text)")
    process = start(db, "t", "-j1", "--batch-size", "100", *flags)
    if "--commit-size" in flags:
        db.wait_for("SELECT count(*) = 9000 OR count(*) > 0 AND (SELECT bool_and(state = 'idle'"
                    " AND state_change < now() - interval '0.2s') FROM pg_stat_activity WHERE"
                    " application_name = 'pghaul' AND datname = current_database()) FROM t")
    db.sql("ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old); INSERT INTO t VALUES (-1)")
    process.write(REST)
    assert "was renamed or dropped" in process.wait().check(1).stderr
    assert db.rows("TABLE t") == [(-1, None)]
    assert db.rows("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == []
    if "--defer-indexes" in flags:
        assert "still lacks the indexes" in db.load("t", "1,x\n", "--restart").check(1).stderr
        db.sql("DROP TABLE t; ALTER TABLE old RENAME TO t")
        db.load("t", FIRST + REST, *flags, "--resume").check()
        assert db.rows("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == [("one",)]


@pytest.mark.parametrize("wire", ["binary", "text"])
def test_a_type_that_changes_between_commits_is_no_fault_of_the_rows(db, wire):
    db.sql("CREATE TABLE t (id int, v text)")
    bad = db.path("bad.csv")
    process = start(db, "t", "-j1", "--commit-size", "100", "--rejects", bad, "--wire", wire)
    db.wait_for("SELECT count(*) > 0 FROM t")
    db.sql("ALTER TABLE t ALTER v TYPE uuid USING NULL")
    process.write(REST)
    assert 'column "v": its type was changed' in process.wait().check(1).stderr
    assert bad.read_text() == ""


def test_a_dump_that_holds_the_staging_table_blocks_no_writer(db):
    db.sql("CREATE TABLE t (id int, v text)")
    process = start(db, "t", "--replace", *PARALLEL)
    stage = db.value("SELECT oid::regclass FROM pg_class WHERE relname ~ '^pghaul_stage'"
                     " AND relkind = 'r'")
    dump = db.connect(autocommit=False)
    dump.cursor().execute(f"LOCK {stage}, pghaul.pghaul_run, t IN ACCESS SHARE MODE")
    assert f"the staging table \"pghaul\".{stage[7:]} is left" in process.wait().check().stderr
    assert db.value("SELECT count(*) FROM t") == 9000
    dump.rollback()
    db.load("t", "1,y\n", "--replace").check()
    assert db.value("SELECT to_regnamespace('pghaul')") is None


def test_a_load_is_not_resumed_on_top_of_a_replacement(db):
    db.sql("CREATE TABLE t (id int, v text)")
    flags = ("--commit-size", "100", "--id", "a")
    first = start(db, "t", *flags, "-j1")
    db.wait_for("SELECT count(*) > 0 FROM t")
    db.load("t", "1,y\n", "--replace", "--id", "b").check()
    first.close()
    assert "replaced" in db.load("t", FIRST, *flags).check(1).stderr


def test_a_foreign_key_that_comes_during_a_replacement_does_not_cascade(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1)")
    process = start(db, "t", "--replace", "-j1", "--batch-size", "100")
    db.sql("CREATE TABLE u (id int REFERENCES t ON DELETE CASCADE); INSERT INTO u VALUES (1)")
    assert "ON DELETE action" in process.wait().check(1).stderr
    assert db.rows("TABLE u") == [(1,)]


@pytest.mark.parametrize("change, code, words", [
    ("TRUNCATE t", 0, "warning: someone truncated"),
    ("ALTER TABLE t DROP v, ADD v text", 1, "another column took its name")])
def test_a_change_between_commits_is_noticed(db, change, code, words):
    db.sql("CREATE TABLE t (id int, v text)")
    process = start(db, "t", "-j1", "--commit-size", "100")
    db.sql(change)
    process.write(REST)
    assert words in process.wait().check(code).stderr
