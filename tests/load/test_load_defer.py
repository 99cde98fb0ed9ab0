"""--defer-indexes: whatever happens, the table's definition comes back as it was."""

import signal
import subprocess

import pytest

from snapshot import snapshot

PARALLEL = ("--defer-indexes", "-j3", "--batch-size", "50")
GOOD = "".join(f"{n},{n % 5},row {n},\n" for n in range(1, 1001))


@pytest.fixture
def table(db):
    db.sql("""CREATE TABLE parent AS SELECT generate_series(0, 4) AS id;
        ALTER TABLE parent ADD PRIMARY KEY (id);
        CREATE TABLE t (id int CONSTRAINT "The Key" PRIMARY KEY WITH (fillfactor = 70),
                        up int CONSTRAINT up REFERENCES parent ON DELETE CASCADE DEFERRABLE,
                        v text, during int4range, EXCLUDE USING gist (during WITH &&),
                        UNIQUE (v) INCLUDE (up) DEFERRABLE INITIALLY DEFERRED);
        CREATE INDEX part ON t (lower(v) DESC) WHERE up > 1; CREATE INDEX ON t USING brin (up);
        ALTER INDEX part ALTER 1 SET STATISTICS 7; ALTER TABLE t CLUSTER ON "The Key";
        COMMENT ON INDEX part IS 'it''s'; COMMENT ON CONSTRAINT up ON t IS 'b';
        COMMENT ON CONSTRAINT "The Key" ON t IS 'c'; INSERT INTO t VALUES (0, 0, 'old')""")
    return db


def indexes(db):
    return {oid for (oid,) in db.rows("SELECT indexrelid FROM pg_index"
                                      " WHERE indrelid = 't'::regclass")}


def has_ledger(db):
    return db.value("SELECT to_regnamespace('pghaul') IS NOT NULL")


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [(), ("-1",), ("--truncate",), ("--commit-size", "100")])
def test_everything_is_built_again_as_it_was(table, flags):
    schema, old = snapshot(table, "-s"), indexes(table)
    table.load("t", GOOD, *PARALLEL, *flags).check()
    assert snapshot(table, "-s") == schema and not indexes(table) & old
    assert table.value("SELECT count(*) FROM t") == (1000 if "--truncate" in flags else 1001)
    assert not has_ledger(table)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [(), ("-1",), ("--truncate",), ("--commit-size", "100")])
@pytest.mark.parametrize("bad", ["500,1,again,", "1001,9,orphan,", "1001,1,row 3,"])
def test_what_can_not_be_built_leaves_the_old_rows_and_every_index(table, bad, flags):
    before = snapshot(table)
    report = table.load("t", f"{GOOD}{bad}\n", *PARALLEL, *flags).check(1).report
    assert (report["status"], report["rows"], report["errors"][0]["line"]) == ("failed", 0, 1001)
    assert snapshot(table) == before and not has_ledger(table)


def test_a_bad_value_leaves_them_too(table):
    before = snapshot(table)
    result = table.load("t", f"{GOOD}x,,,\n", *PARALLEL).check(1)
    assert "public.t is unchanged" in result.stderr
    assert snapshot(table) == before and not has_ledger(table)


@pytest.mark.threaded
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("flag", ["--resume", "--restart"])
def test_a_kill_does_not_lose_the_definitions(table, number, flag):
    schema = snapshot(table, "-s")
    process = table.start_pghaul("load", "-t", "t", *PARALLEL, stdin=subprocess.PIPE)
    # A load starts once it has its sample of the input.
    process.write("".join(f"{n},1,row {n},\n" for n in range(1, 9000)))
    table.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE query LIKE '%%COPY public%%'"
                   " AND datname = current_database() AND pid <> pg_backend_pid()")
    assert indexes(table) == set()
    process.signal(number)
    stderr = process.wait(close_stdin=False).stderr
    assert number == signal.SIGKILL or "lacks its deferred indexes" in stderr
    table.wait_for("SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'")
    assert "--resume" in table.load("t", GOOD).check(1).stderr
    table.load("t", GOOD, flag).check()
    assert snapshot(table, "-s") == schema and not has_ledger(table)
    assert table.value("SELECT count(*) FROM t") == 1001


def test_an_index_that_others_depend_on_stays(table):
    table.sql("CREATE TABLE child (id int REFERENCES t)")
    schema, old = snapshot(table, "-s"), indexes(table)
    table.load("t", GOOD, *PARALLEL).check()
    assert snapshot(table, "-s") == schema and len(indexes(table) & old) == 1


@pytest.mark.parametrize("change, reason", [
    ("DROP TABLE t; CREATE TABLE t (id int) PARTITION BY HASH (id)", "not an ordinary table"),
    ("CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW"
     " EXECUTE FUNCTION suppress_redundant_updates_trigger()", "triggers"),
    ("CREATE PUBLICATION p FOR ALL TABLES", "no ledger"),
])
def test_it_is_refused_where_it_could_not_be_undone(table, change, reason):
    table.sql(change)
    before = snapshot(table)
    assert reason in table.load("t", GOOD, *PARALLEL).check(1).stderr
    assert snapshot(table) == before
