"""--on-conflict, --replace, --sync-sequences and --analyze."""

import os
import random
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

PARALLEL = ("-j4", "--batch-size", "40")
LOADERS = "FROM pg_stat_activity WHERE application_name = 'pghaul' AND datname = current_database()"


def lines(rows):
    return "".join(",".join("" if value is None else str(value) for value in row) + "\n"
                   for row in rows)


def leftovers(db):
    return db.rows("SELECT relname FROM pg_class WHERE relname LIKE 'pghaul%%'")


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [PARALLEL, ("-j1",), ("-1",), (*PARALLEL, "--wire", "text")])
@pytest.mark.parametrize("action", ["ignore", "update"])
@pytest.mark.parametrize("shape", ["", "PARTITION BY HASH (id)"])
def test_conflicts_end_as_one_insert_for_each_row_would(db, shape, action, flags):
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, v text, kept int DEFAULT 1) {shape}")
    for n in range(3 if shape else 0):
        db.sql(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER {n})")
    db.sql("INSERT INTO t SELECT g, 'old', 2 FROM generate_series(1, 300) g;"
           "CREATE TABLE theirs (LIKE t INCLUDING ALL); INSERT INTO theirs TABLE t")
    rng = random.Random(action)
    rows = [(rng.randrange(200, 700), f"v{n}") for n in range(1200)]
    clause = "NOTHING" if action == "ignore" else "UPDATE SET v = excluded.v"
    db.sql("".join(f"INSERT INTO theirs VALUES ({key}, '{v}') ON CONFLICT (id) DO {clause};"
                   for key, v in rows))

    first = db.file("id,v\n" + lines(rows[:500]))
    second = "v,id\n" + lines(row[::-1] for row in rows[500:])
    result = db.load("t", second, first, "--on-conflict", action, *flags).check()
    assert db.rows("TABLE t ORDER BY id") == db.rows("TABLE theirs ORDER BY id")
    keys = {key for key, _ in rows}
    inserted = sum(key > 300 for key in keys)
    updated = len(keys) - inserted if action == "update" else 0
    counts = inserted, updated, 1200 - inserted - updated
    assert tuple(result.report[key] for key in ("inserted", "updated", "skipped")) == counts
    assert "{:,} inserted, {:,} updated, {:,} skipped".format(*counts) in result.stderr
    assert leftovers(db) == []


def test_a_key_with_a_null_conflicts_with_nothing(db):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, a int, b int, v text, UNIQUE (b, a))")
    data = "a,b,v\n1,1,x\n1,,y\n1,,z\n1,1,w\n"
    db.load("t", data, "--on-conflict", "update", "--key", "a,b").check()
    assert db.rows("SELECT a, b, v FROM t ORDER BY v") == [(1, 1, "w"), (1, None, "y"),
                                                           (1, None, "z")]


@pytest.mark.parametrize("table, flags, cause", [
    ("(a int, b int)", (), "--key"),
    ("(a int PRIMARY KEY, b int)", ("--key", "b"), "no unique index"),
    ("(a int, b int, id serial PRIMARY KEY)", (), 'lacks column "id"'),
])
def test_a_key_that_can_not_work_is_refused(db, table, flags, cause):
    db.sql(f"CREATE TABLE t {table}")
    assert cause in db.load("t", "a,b\n1,2\n", "--on-conflict", "ignore", *flags).check(1).stderr
    assert leftovers(db) == []


@pytest.fixture
def table(db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL, twice int GENERATED ALWAYS AS
              (id * 2) STORED); INSERT INTO t VALUES (0, 'old'), (1, 'old');
              CREATE VIEW seen AS SELECT count(*) FROM t; GRANT SELECT ON t TO pg_monitor""")
    return db


NEW = [(n, "new") for n in range(1, 2001)]
MODES = [("--replace",), ("--on-conflict", "update")]


@pytest.mark.threaded
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bad, cause", [("x,v", "invalid input"), ("7,", 'of relation "t"')])
def test_a_failure_names_its_line_and_leaves_the_old_rows(table, mode, bad, cause):
    result = table.load("t", lines(NEW) + bad + "\n", *mode, *PARALLEL).check(1)
    [error] = result.report["errors"]
    assert error["line"] == 2001 and cause in error["message"]
    assert (result.report["status"], result.report["rows"]) == ("failed", 0)
    assert table.rows("SELECT id, v FROM t") == [(0, "old"), (1, "old")]
    assert leftovers(table) == []


@pytest.mark.parametrize("mode", MODES)
def test_bad_rows_can_be_set_aside(table, mode):
    rejects = table.path("bad.csv")
    result = table.load("t", lines(NEW) + "x,v\n7,\n", *mode, *PARALLEL, "--rejects", rejects)
    assert (result.check(3).report["rows"], rejects.read_text()) == (2000, "x,v\n7,\n")


@pytest.mark.threaded
def test_readers_see_the_old_rows_until_the_switch_and_never_wait(table):
    early = table.connect(autocommit=False).cursor()
    early.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; TABLE seen")
    process = table.start_pghaul("load", "-t", "t", "--replace", *PARALLEL, stdin=subprocess.PIPE)
    process.write(lines(NEW))
    table.wait_for(f"SELECT count(*) > 0 {LOADERS} AND query LIKE '%%COPY%%'")
    assert table.value("TABLE seen") == 2
    process.wait().check()
    early.execute("TABLE seen")
    assert (early.fetchone(), table.value("TABLE seen")) == ((2,), 2000)
    assert table.value("SELECT has_table_privilege('pg_monitor', 't', 'SELECT')")
    assert table.value("SELECT sum(twice) FROM t") == 2000 * 2001


def test_a_duplicate_in_a_replacement_leaves_the_old_rows(table):
    result = table.load("t", lines(NEW) + "5,again\n", "--replace", *PARALLEL).check(1)
    assert result.report["errors"][0]["line"] == 2001
    assert table.value("TABLE seen") == 2


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_a_file_under_dev_can_be_read_again_for_a_line(table):
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm") as file:
        print(lines(NEW) + "5,again", file=file, flush=True)
        result = table.load("t", Path(file.name), "--replace", *PARALLEL).check(1)
    assert result.report["errors"][0]["line"] == 2001


def test_a_replacement_never_reaches_into_other_tables(table):
    table.sql("CREATE TABLE child (id int REFERENCES t); INSERT INTO child VALUES (1)")
    table.load("t", lines(NEW), "--replace").check()
    assert "foreign key" in table.load("t", "2,new\n", "--replace").check(1).stderr
    table.sql("ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE")
    assert "ON DELETE" in table.load("t", lines(NEW), "--replace").check(1).stderr
    assert (table.value("TABLE seen"), table.rows("TABLE child")) == (2000, [(1,)])


def test_a_table_that_cascades_to_itself_is_replaced(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t ON DELETE CASCADE);"
           "INSERT INTO t VALUES (1, NULL), (2, 1)")
    db.load("t", "3,1\n1,\n", "--replace").check()
    assert db.rows("TABLE t ORDER BY id") == [(1, None), (3, 1)]


def test_nothing_replaces_nothing(table):
    assert "no input" in table.load("t", "", "--replace").check(1).stderr
    table.load("t", "x,y\n", "--replace", "--rejects", table.path("bad")).check(1)
    assert table.value("TABLE seen") == 2


def test_the_next_run_clears_a_killed_ones_stage(table):
    process = table.start_pghaul("load", "-t", "t", "--replace", *PARALLEL, stdin=subprocess.PIPE)
    process.write(lines(NEW))
    table.wait_for(f"SELECT count(*) > 0 {LOADERS} AND query LIKE '%%COPY%%'")
    process.signal(signal.SIGKILL)
    table.wait_for(f"SELECT count(*) = 0 {LOADERS}")
    table.load("t", lines(NEW), "--replace").check()
    assert (table.value("TABLE seen"), leftovers(table)) == (2000, [])


def test_it_works_with_no_right_to_make_a_ledger(table):
    user = f"user_{table.name}"
    table.sql(f"CREATE ROLE {user} LOGIN; GRANT ALL ON t TO {user}")
    table.load("t", lines(NEW), "--replace", "-U", user, *PARALLEL).check()
    assert table.value("TABLE seen") == 2000


@pytest.mark.parametrize("column, expected", [
    ("serial", 91), ("int GENERATED ALWAYS AS IDENTITY", 91),
    ("int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1)", -8)])
def test_sequences_are_warned_of_or_moved(db, column, expected):
    db.sql(f"CREATE TABLE t (id {column}, v text)")
    assert "--sync-sequences" in db.load("t", "90,a\n-7,b\n").check().stderr
    assert "warning" not in db.load("t", "3,c\n", "--sync-sequences").check().stderr
    assert db.value("INSERT INTO t (v) VALUES ('d') RETURNING id") == expected
    assert "sequence" not in db.load("t", "4,e\n", "--sync-sequences").check().stderr


def test_analyze(table):
    table.load("t", lines(NEW[1:]), "--analyze").check()
    assert table.value("SELECT count(*) FROM pg_stats WHERE tablename = 't'") == 3


@pytest.mark.parametrize("flags, cause", [
    ("--replace --truncate", "--replace and --truncate cannot be used together"),
    ("--key id", "--key needs --on-conflict"),
    ("--on-conflict merge", "--on-conflict must be ignore or update"),
    ("--defer-indexes --replace", "--defer-indexes and --replace cannot be used together")])
def test_flags_that_clash_are_wrong_usage(table, flags, cause):
    assert cause in table.load("t", "", *flags.split()).check(2).stderr


@pytest.mark.parametrize("flags", [("--replace",), ("--on-conflict", "update")])
def test_a_column_may_have_the_name_of_the_staging_tables_own(db, flags):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pghaul_number int, n int, keys int)")
    db.load("t", "1,2,3,4\n", *flags).check()
    assert db.rows("TABLE t") == [(1, 2, 3, 4)]


def test_the_widest_table_is_replaced(db):
    db.sql(f"CREATE TABLE t ({', '.join(f'c{n} int' for n in range(1600))}, PRIMARY KEY (c0))")
    data = lines([range(1600)])
    db.load("t", data, "--replace").check()
    assert db.rows("TABLE t") == [tuple(range(1600))]
    assert "room for one more" in db.load("t", data, "--on-conflict", "update").check(1).stderr


def test_an_identity_outside_the_key_is_inserted_and_never_updated(db):
    db.sql("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, code text UNIQUE, v text);"
           "INSERT INTO t (code) VALUES ('a'), ('b')")
    result = db.load("t", "1,a,x\n7,b,y\n9,c,z\n", "--on-conflict", "update", "--key", "code")
    assert "1 rows of public.t keep their GENERATED ALWAYS" in result.check().stderr
    assert db.rows("TABLE t ORDER BY id") == [(1, "a", "x"), (2, "b", "y"), (9, "c", "z")]


def test_updates_that_change_nothing_may_be_suppressed(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v json); INSERT INTO t VALUES (1, '1'), (2, '2');"
           "CREATE TRIGGER z BEFORE UPDATE ON t FOR EACH ROW"
           " EXECUTE FUNCTION suppress_redundant_updates_trigger()")
    report = db.load("t", "1,1\n2,5\n3,3\n", "--on-conflict", "update").check().report
    assert [report[key] for key in ("inserted", "updated", "skipped")] == [1, 1, 1]


@pytest.mark.parametrize("flags", [("--truncate",), ("--replace",), ("--on-conflict", "update")])
def test_a_trigger_may_drop_rows_beside_a_child(db, flags):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE child () INHERITS (t);"
           "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS"
           " 'BEGIN RETURN CASE WHEN NEW.id > 1 THEN NEW END; END';"
           "CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
    assert db.load("t", "1,a\n2,b\n", *flags).check().report["skipped"] == 1
    assert db.rows("TABLE t") == [(2, "b")]
