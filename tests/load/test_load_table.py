"""How a load treats its table: triggers, keys, partitions, privileges, --truncate, --dry-run."""

import re

import pytest

import harness

PARALLEL = ("-j", "4", "--batch-size", "50")


def numbered(count):
    return "".join(f"{n},row {n}\n" for n in range(1, count + 1))


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (0, 'old')")
    return db


@pytest.mark.threaded
def test_jobs_are_connections_with_a_transaction_each(table):
    result = table.load("t", numbered(50000), *PARALLEL).check()
    assert result.report["connections"] == 4
    assert 2 <= table.value("SELECT count(DISTINCT xmin::text) FROM t WHERE id > 0") <= 4


@pytest.mark.threaded
def test_a_single_transaction_keeps_the_files_order(table):
    table.load("t", numbered(5000), "-1", *PARALLEL).check()
    assert table.value("SELECT count(DISTINCT xmin::text) FROM t WHERE id > 0") == 1
    assert table.value("SELECT array_agg(id ORDER BY ctid) FROM t") == list(range(5001))


def test_commit_size_sets_the_rows_in_a_transaction(table):
    table.load("t", numbered(1000), "-j", "1", "--commit-size", "250").check()
    assert table.rows("SELECT count(*) FROM t WHERE id > 0 GROUP BY xmin::text") == [(250,)] * 4


@pytest.mark.threaded
def test_triggers_see_every_earlier_row_and_fire_once_for_the_statement(db):
    db.sql("""
        CREATE TABLE t (id int, v text); CREATE TABLE fired (n int);
        CREATE FUNCTION rank_it() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF new.id = 7 THEN RETURN NULL; END IF;
            new.v := (SELECT count(*) FROM t); RETURN new; END $$;
        CREATE FUNCTION log_it() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO fired VALUES (1); RETURN NULL; END $$;
        CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION rank_it();
        CREATE TRIGGER b AFTER INSERT ON t EXECUTE FUNCTION log_it()""")
    result = db.load("t", numbered(500), *PARALLEL).check()
    assert "has triggers" in result.stderr
    assert [result.report[key] for key in ("connections", "rows", "skipped")] == [1, 499, 1]
    assert db.value("SELECT array_agg(v::int ORDER BY id) FROM t") == list(range(499))
    assert db.value("SELECT count(*) FROM fired") == 1


@pytest.mark.threaded
def test_a_row_may_come_before_its_parent_in_the_same_table(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, day date)")
    data = "".join(f"{n},1000,{'Jan 2 2020' if n == 500 else '2020-01-02'}\n"
                   for n in range(1, 1001))
    result = db.load("t", data, *PARALLEL, "--commit-size", "100").check()
    assert "foreign key to itself" in result.stderr
    assert db.value("SELECT count(*) FROM t WHERE day = '2020-01-02'") == 1000


@pytest.mark.threaded
def test_serial_order_is_noted_only_where_it_is_lost(db):
    db.sql("CREATE TABLE t (n serial, id int, v text)")
    flags = ("--columns", "id,v", "--batch-size", "50")
    assert "file's order" not in db.load("t", numbered(1000), *flags, "-j", "1").check().stderr
    assert db.value("SELECT bool_and(n = id) FROM t")
    assert "file's order" in db.load("t", numbered(1000), *flags, "-j", "2").check().stderr


@pytest.mark.threaded
def test_partitions_generated_columns_and_odd_names(db):
    db.sql('CREATE TABLE "A ""b" (id int, twice int GENERATED ALWAYS AS (id * 2) STORED,'
           ' "select" text) PARTITION BY HASH (id)')
    for n in range(3):
        db.sql(f'CREATE TABLE p{n} PARTITION OF "A ""b" FOR VALUES WITH (MODULUS 3, REMAINDER {n})')
    for flags in (PARALLEL, ("-1",)):
        db.load('"A ""b"', numbered(1000), "--truncate", *flags).check()
        assert db.rows('SELECT count(*), sum(twice) FROM "A ""b"') == [(1000, 1001000)]


@pytest.mark.threaded
def test_insert_on_some_columns_is_privilege_enough_and_slots_cap_the_jobs(table):
    role = f"limited_{table.name}"
    table.sql(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 3; GRANT INSERT (id, v) ON t TO {role}")
    result = table.load("t", numbered(1000), "-U", role, *PARALLEL).check()
    assert "too few free slots" in result.stderr
    assert result.report["connections"] == 2
    assert table.value("SELECT count(*) FROM t") == 1001


@pytest.mark.parametrize("setup, name, message", [
    ("CREATE VIEW w AS SELECT 1", "w", "no INSTEAD OF INSERT trigger"),
    ("CREATE SEQUENCE s", "s", "is not a table"),
    ('CREATE TABLE "Orders" ()', "orders", 'did you mean public."Orders"'),
])
def test_what_is_no_table_is_refused(db, setup, name, message):
    db.sql(setup)
    assert message in db.load(name, "1\n").check(1).stderr


def test_verbose_names_the_column_that_makes_it_text(db):
    db.sql("CREATE TABLE t (id int, at circle); CREATE TABLE u (id int, day date)")
    assert 'column "at"' in db.load("t", '1,"1,2,3"\n', "-v").check().stderr
    result = db.load("u", "1,2020-01-02\n2,Jan 2 2020\n", "-v", "--batch-size", "1").check()
    assert ':2: column "day"' in result.stderr
    assert result.report["tables"][0]["wire"] == "mixed"
    assert 'column "at"' in db.load("t", '1,"1,2,3"\n', "--wire", "binary").check(1).stderr


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [PARALLEL, ("-1",), ("-j", "1", "--commit-size", "300")])
def test_truncate_replaces_the_rows_of_that_table_alone(table, flags):
    table.sql("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (-1, 'kept')")
    table.load("t", numbered(1000), "--truncate", *flags).check()
    assert table.rows("SELECT min(id), count(*) FROM ONLY t") == [(1, 1000)]
    assert table.value("SELECT count(*) FROM child") == 1


@pytest.mark.threaded
@pytest.mark.parametrize("first, second", [
    (numbered(500), None), (numbered(500), "id,v,nope\n"), ("1\n" + numbered(500), ""),
    ("x,y\n" + numbered(500), ""), ("", ""),
], ids=["missing file", "bad header", "short row", "bad value", "no input"])
def test_truncate_touches_nothing_if_the_input_starts_badly(table, first, second):
    other = "/nonexistent/file.csv" if second is None else table.file(second)
    table.pghaul("load", "-t", "t", "--truncate", *PARALLEL, table.file(first), other).check(1)
    assert table.rows("SELECT * FROM t") == [(0, "old")]


@pytest.mark.threaded
def test_truncate_touches_nothing_if_a_later_pipe_starts_badly(table):
    table.pghaul("load", "-t", "t", "--truncate", *PARALLEL, table.file(numbered(500)), "-",
                 stdin="id,v,nope\n").check(1)
    assert table.rows("SELECT * FROM t") == [(0, "old")]


@pytest.mark.threaded
def test_truncate_touches_nothing_without_the_right_to_insert(table):
    role = f"emptier_{table.name}"
    table.sql(f"CREATE ROLE {role}; GRANT TRUNCATE ON t TO {role}")
    table.load("t", numbered(500), "--truncate", "--role", role, *PARALLEL).check(1)
    assert table.rows("SELECT * FROM t") == [(0, "old")]


def test_files_with_different_columns_cannot_share_a_single_copy(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
    result = db.pghaul("load", "-t", "t", db.file("id,parent\n1,2\n"), db.file("id\n2\n")).check(1)
    assert "separate commands" in result.stderr
    assert db.value("SELECT count(*) FROM t") == 0


@pytest.mark.threaded
def test_a_late_failure_keeps_the_old_rows_only_in_a_single_transaction(table):
    data = numbered(1000) + "x,y\n"
    table.load("t", data, "--truncate", "-1", *PARALLEL).check(1)
    assert table.rows("SELECT * FROM t") == [(0, "old")]
    result = table.load("t", data, "--truncate", *PARALLEL).check(1)
    assert "public.t was emptied" in result.stderr
    assert result.report["status"] == "partial"
    assert table.rows("SELECT * FROM t") == []


def test_truncate_in_a_single_transaction_freezes(table):
    table.load("t", numbered(1000), "--truncate", "-1").check()
    table.sql("ANALYZE t")
    assert table.value("SELECT relallvisible > 0 OR current_setting('server_version_num')::int"
                       " < 140000 FROM pg_class WHERE relname = 't'")


@pytest.mark.threaded
def test_a_dry_run_reads_everything_and_changes_nothing(table):
    result = table.load("t", numbered(1000), "--dry-run", "--truncate", *PARALLEL).check()
    assert "public.t (id, v)" in result.stdout
    assert (result.report["dry_run"], result.report["rows"]) == (True, 1000)
    failed = table.load("t", numbered(1000) + "1\n", "--dry-run", *PARALLEL).check(1)
    assert failed.report["errors"][0]["line"] == 1001
    assert table.rows("SELECT * FROM t") == [(0, "old")]


def test_asynchronous_commits_are_on_disk_at_exit():
    with harness.Cluster(synchronous_commit="off", wal_writer_delay="10s") as server:
        with server.database() as db:
            db.sql("CREATE TABLE t (id int, v text)")
            db.sql("CHECKPOINT")
            db.load("t", numbered(200), *PARALLEL).check()
            server.crash()
            server.start()
            assert db.value("SELECT count(*) FROM t") == 200


@pytest.mark.unsanitized
def test_memory_is_small_and_does_not_grow_with_the_input(db):
    def peak_megabytes(rows):
        db.sql("TRUNCATE t")
        path = db.file(f"1,{'x' * 200}\n" * rows)
        result = harness.run("/usr/bin/time", "-f", "peak %M", harness.PGHAUL, "load", "-t", "t",
                             "-j", "4", path, env=db.env).check()
        return int(re.search(r"peak (\d+)", result.stderr)[1]) / 1000

    db.sql("CREATE UNLOGGED TABLE t (id int, v text)")
    small, large = peak_megabytes(50000), peak_megabytes(500000)
    assert large < 100
    assert large < small + 3
