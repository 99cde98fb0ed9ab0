"""--update-where, --skip-unchanged, partial feeds, other keys, rejects in a merge, and slices."""

import json
import random
from pathlib import Path

import pytest

from arrow import parquet

PARALLEL = ("-j3", "--batch-size", "40")
WAYS = [PARALLEL, ("-1", "--wire", "text")]
UPDATE = ("--on-conflict", "update")


@pytest.fixture
def rejects(db):
    return Path(db.path("bad"))


def lines(rows):
    return "".join(",".join("" if value is None else str(value) for value in row) + "\n"
                   for row in rows)


def counts(result, *keys):
    return tuple(result.report[key] for key in keys)


def twin(db):
    db.sql("CREATE TABLE theirs (LIKE t INCLUDING ALL); INSERT INTO theirs TABLE t")


def assert_same_as_twin(db):
    assert db.rows("SELECT t::text FROM t ORDER BY 1") == db.rows(
        "SELECT t::text FROM theirs t ORDER BY 1")
    assert db.rows("SELECT relname FROM pg_class WHERE relname LIKE 'pghaul%%'") == []


@pytest.mark.parametrize("flags", WAYS)
@pytest.mark.parametrize("has_repeats", [False, True])
def test_update_where_ends_as_one_insert_for_each_row_would(db, flags, has_repeats):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, seen int, v text, locked bool DEFAULT false);"
           "INSERT INTO t SELECT g, 50, 'old', mod(g, 7) = 0 FROM generate_series(1, 100) g")
    twin(db)
    rng = random.Random(1)
    rows = [(rng.randrange(150) if has_repeats else n, rng.randrange(100), f"v{n}")
            for n in range(400)]
    condition = "excluded.seen > t.seen AND NOT t.locked"
    upsert = ("INSERT INTO theirs AS t VALUES (%s, %s, %s) ON CONFLICT (id) DO UPDATE"
              f" SET seen = excluded.seen, v = excluded.v WHERE {condition} RETURNING 1")
    written = sum(len(db.rows(upsert, row)) for row in rows)
    result = db.load("t", "id,seen,v\n" + lines(rows), *UPDATE, "--update-where",
                     condition + " -- newer", *flags).check()
    assert_same_as_twin(db)
    assert counts(result, "rows", "inserted", "skipped") == (
        written, db.value("SELECT count(*) - 100 FROM t"), 400 - written)


def test_update_where_still_notices_a_trigger_that_cancels_updates(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, seen int); INSERT INTO t VALUES (1, 5);"
           "CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
           "CREATE TRIGGER no BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION no()")
    flags = (*UPDATE, "--update-where", "excluded.seen > t.seen")
    db.load("t", "id,seen\n1,4\n", *flags).check()
    assert "cancelled the update" in db.load("t", "id,seen\n1,6\n", *flags).check(1).stderr


def test_skip_unchanged_writes_only_rows_that_differ(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric, j json, v text);"
           "INSERT INTO t SELECT g, 1.0, '[1]', NULL FROM generate_series(1, 4) g")
    before = set(db.rows("SELECT id, xmin::text FROM t"))
    data = "id,n,j,v\n1,1.0,[1],\n2,1.00,[1],\n3,1.0,[1],x\n4,9,[],\n4,1.0,[1],\n5,1,[],\n"
    result = db.load("t", data, *UPDATE, "--skip-unchanged").check()
    assert {key for key, _ in before & set(db.rows("SELECT id, xmin::text FROM t"))} == {1, 4}
    assert counts(result, "inserted", "updated", "skipped", "unchanged") == (1, 2, 3, 2)
    assert "3 skipped (2 unchanged)" in result.stderr


def test_a_feed_with_some_columns_updates_rows_and_names_a_new_one(db, rejects):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, price int, note text);"
           "INSERT INTO t VALUES (1, 'a', 1, 'x'), (2, 'b', 2, NULL)")
    db.load("t", "id,price\n1,10\n", *UPDATE).check()
    data = "id,price\n2,20\n3,30\n"
    error = db.load("t", data, *UPDATE).check(1).report["errors"][0]
    assert (error["line"], error["sqlstate"]) == (3, "23502")
    assert db.value("SELECT price FROM t WHERE id = 2") == 2
    db.load("t", data, *UPDATE, "--rejects", rejects).check(3)
    assert db.rows("TABLE t ORDER BY id") == [(1, "a", 10, "x"), (2, "b", 20, None)]
    assert rejects.read_text() == "id,price\n3,30\n"


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("parts, condition", [
    ("lower(email)", ""), ("email", "WHERE live"), ("email", "WHERE gone IS NULL"),
    ("shop, lower(email)", "WHERE live AND gone IS NULL")])
def test_a_key_may_be_a_partial_or_expression_index(db, parts, condition, by_name):
    db.sql("CREATE TABLE t (shop int, email varchar(9), live bool, v int, gone date);"
           f"CREATE UNIQUE INDEX mail ON t ({parts}) {condition};"
           "INSERT INTO t VALUES (1, 'a', true, -1, NULL), (1, 'b', false, -2, '2020-01-01')")
    twin(db)
    rng = random.Random(2)
    rows = [(rng.randrange(2), rng.choice([*"aAbBc", None]), rng.random() < 0.7, n)
            for n in range(120)]
    for row in rows:
        db.sql(f"INSERT INTO theirs VALUES (%s, %s, %s, %s) ON CONFLICT ({parts}) {condition}"
               " DO UPDATE SET (shop, email, live, v) ="
               " (excluded.shop, excluded.email, excluded.live, excluded.v)", row)
    result = db.load("t", "shop,email,live,v\n" + lines(rows), *UPDATE, "--skip-unchanged", "--key",
                     "mail" if by_name else parts, *PARALLEL).check()
    assert_same_as_twin(db)
    assert result.report["inserted"] == db.value("SELECT count(*) - 2 FROM t")


def test_the_flags_work_together_on_a_partitioned_table(db, rejects):
    db.sql('CREATE TABLE "T t" (day int, code text, name text NOT NULL, v int, pghaul_number int)'
           " PARTITION BY LIST (day);"
           'CREATE TABLE one PARTITION OF "T t" FOR VALUES IN (1);'
           'CREATE UNIQUE INDEX ON "T t" (day, lower(code)) WHERE v > 0;'
           "INSERT INTO one VALUES (1, 'a', 'A', 5), (1, 'b', 'B', 5), (1, 'c', 'C', 5)")
    result = db.load('"T t"', "day,code,v\n1,A,7\n1,b,5\n1,c,4\n2,a,1\n1,a,6\n", *UPDATE,
                     "--key", "day, lower(code)", "--update-where", 'excluded.v >= "T t".v',
                     "--skip-unchanged", "--rejects", rejects).check(3)
    assert db.rows("SELECT code, name, v FROM one ORDER BY 2") == [
        ("A", "A", 7), ("b", "B", 5), ("c", "C", 5)]
    assert counts(result, "updated", "skipped", "unchanged", "rejected") == (1, 3, 1, 1)


def test_a_key_that_fits_no_index_or_several_is_refused(db):
    db.sql("CREATE TABLE t (a text, b int); CREATE UNIQUE INDEX one ON t (a) WHERE b = 1;"
           "CREATE UNIQUE INDEX two ON t (a) WHERE b = 2")
    for key, words in [("a", "several partial indexes"), ("upper(a)", "no unique index")]:
        assert words in db.load("t", "a,b\nx,1\n", *UPDATE, "--key", key).check(1).stderr


@pytest.mark.parametrize("flags", WAYS)
@pytest.mark.parametrize("deferral", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_an_upsert_sets_aside_rows_that_break_other_constraints(db, rejects, flags, deferral):
    db.sql("CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);"
           f"CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, p int REFERENCES p {deferral})")
    good = [(n, f"c\\{n}", 1) for n in range(200)]
    bad = [(500, "x", 2), (501, "c\\7", 1), (9, "late", 2), (502, "y", "z")]
    first = db.file("id,code,p\n" + lines(good[:100] + bad[:1]), "first.csv")
    second = db.file("id,code,p\n" + lines(good[100:] + bad[1:]), "second.csv")
    result = db.load("t", Path(second), first, *UPDATE, "--rejects", rejects, *flags).check(3)
    assert db.rows("TABLE t ORDER BY id") == good
    assert counts(result, "rows", "rejected", "skipped") == (200, 4, 0)
    assert sorted(rejects.read_text().splitlines()[1:]) == sorted(lines(bad).splitlines())
    log = Path(f"{rejects}.log").read_text()
    assert "first.csv:102" in log and "second.csv:103" in log

    db.sql("TRUNCATE t")
    db.load("t", Path(second), first, *UPDATE, "--rejects", rejects, "--max-rejects", "2").check(1)
    assert db.rows("TABLE t") == []


def test_a_child_before_its_parent_is_not_rejected(db, rejects):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t)")
    rows = [(1, 2), (2, 3), (7, 99), (3, 4), (8, 7), (4, None)]
    data = "".join(json.dumps({"id": key, "up": up}) + "\n" for key, up in rows)
    db.load("t", data, *UPDATE, "--rejects", rejects).check(3)
    assert db.rows("SELECT id FROM t ORDER BY 1") == [(1,), (2,), (3,), (4,)]
    assert {json.loads(line)["id"] for line in rejects.read_text().splitlines()} == {7, 8}


@pytest.mark.parametrize("flags", WAYS)
def test_a_parquet_row_is_set_aside_as_json(db, rejects, flags):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE)")
    path = parquet(db, {"id": [1, 2, 3], "code": ["a", "a", "b"]})
    db.load("t", path, *UPDATE, "--rejects", rejects, *flags).check(3)
    assert db.rows("TABLE t ORDER BY id") == [(1, "a"), (3, "b")]
    assert rejects.read_text() == '{"id":2,"code":"a"}\n'


def test_a_resume_after_the_merge_needs_the_same_conditions(db):
    db.skip_before(14)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0);"
           "CREATE TABLE down AS SELECT true AS is_down;"
           "CREATE FUNCTION fails(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS"
           " 'BEGIN RETURN 1 / (SELECT (NOT is_down)::int FROM public.down); END';"
           "CREATE STATISTICS s ON (fails(v)) FROM t")
    path = db.file("id,v\n1,1\n")
    flags = (*UPDATE, "--analyze", "--id", "night", "--update-where")
    assert db.load("t", path, *flags, "true").report["status"] != "ok"
    db.sql("UPDATE down SET is_down = false; UPDATE t SET v = v + 10")
    assert "other flags" in db.load("t", path, *flags, "false", "--resume").check(1).stderr
    db.load("t", path, *flags, "true", "--resume").check()
    assert db.rows("TABLE t") == [(1, 11)]


@pytest.mark.parametrize("flags", WAYS)
@pytest.mark.parametrize("referrer", [
    "", "CREATE TABLE c (id int REFERENCES t); INSERT INTO c VALUES (1)"])
def test_replace_where_swaps_one_slice(db, rejects, flags, referrer):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, day int, v text);"
           "INSERT INTO t VALUES (1, 1, 'old'), (2, 1, 'old'), (3, 2, 'old'), (4, NULL, 'old');"
           + referrer)
    before = db.rows("TABLE t ORDER BY id")
    flags = ("--replace-where", "t.day = 1 -- one day", *flags)
    data = "id,day,v\n1,1,new\n5,2,new\n6,,new\n7,1,new\n"
    assert db.load("t", data, *flags).check(1).report["errors"][0]["line"] == 3
    db.load("t", "id,day,v\n5,2,new\n", *flags, "--rejects", rejects).check(1)
    assert db.rows("TABLE t ORDER BY id") == before

    result = db.load("t", data, *flags, "--rejects", rejects).check(3)
    assert db.rows("TABLE t ORDER BY id") == [(1, 1, "new"), *before[2:], (7, 1, "new")]
    assert counts(result, "rows", "rejected", "skipped") == (2, 2, 0)
    assert rejects.read_text() == "id,day,v\n5,2,new\n6,,new\n"


def test_replace_where_never_reaches_outside_its_slice(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, day int, up int REFERENCES t ON DELETE CASCADE);"
           "CREATE TABLE u (id int, day int);"
           "CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql"
           " AS 'BEGIN NEW.day = 2; RETURN NEW; END';"
           "CREATE TRIGGER move BEFORE INSERT ON u FOR EACH ROW EXECUTE FUNCTION move()")
    for table, data, words in [("t", "id,day\n1,1\n", "ON DELETE"),
                               ("u", "id,day\n1,1\n", "once stored"),
                               ("u", "id\n1\n", "only columns that are loaded")]:
        assert words in db.load(table, data, "--replace-where", "day = 1").check(1).stderr


@pytest.mark.parametrize("flags", [("--skip-unchanged",), ("--replace-where", "true", "--truncate"),
                                   ("--on-conflict", "ignore", "--update-where", "true"),
                                   ("--replace-where", "true", *UPDATE)])
def test_flags_that_cannot_work_together_are_refused(db, flags):
    db.pghaul("load", "-t", "t", db.file("id\n1\n"), *flags).check(2)


def test_update_where_keeps_the_order_between_keys_for_another_unique_index(db):
    db.sql("CREATE TABLE o (id int PRIMARY KEY, s int, e text UNIQUE)")
    flags = ("--on-conflict", "update", "--update-where", "excluded.s > o.s")
    db.load("o", "1,1,a\n1,2,b\n2,1,a\n1,0,z\n3,1,c\n", *flags).check()
    assert db.rows("TABLE o ORDER BY 1") == [(1, 2, "b"), (2, 1, "a"), (3, 1, "c")]
    db.sql("TRUNCATE o")
    db.load("o", "1,1,a\n1,2,b\n2,1,b\n", *flags, "--rejects", db.path("bad")).check(3)
    assert db.rows("TABLE o") == [(1, 2, "b")]


@pytest.mark.parametrize("flags", [(), ("--update-where", "excluded.low = t.low")])
def test_a_partial_feed_is_checked_with_the_stored_values(db, rejects, flags):
    db.sql("CREATE DOMAIN code AS text NOT NULL;"
           "CREATE TABLE t (id int PRIMARY KEY, low int DEFAULT 100, high int, c code,"
           " CHECK (low <= high)); INSERT INTO t VALUES (1, 1, 2, 'a'), (2, 7, 8, 'b')")
    flags = (*UPDATE, *flags, "--rejects", rejects)
    db.load("t", "id,high\n1,5\n2,5\n3,200\n", *flags).check(3)
    assert rejects.read_text() == "id,high\n2,5\n3,200\n"
    db.sql("ALTER TABLE t ALTER c SET DEFAULT 'new'")
    db.load("t", "id,high\n3,200\n", *flags).check()
    assert db.rows("TABLE t ORDER BY id") == [(1, 1, 5, "a"), (2, 7, 8, "b"), (3, 100, 200, "new")]


@pytest.mark.parametrize("column, index, wanted", [
    ("nocase", '"C"', [("A", 3), ("a", 2)]), ('"C"', "nocase", [("a", 3)])])
def test_rows_are_matched_by_the_collation_of_the_index(db, column, index, wanted):
    db.skip_without_icu()
    db.sql("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2',"
           f" deterministic = false); CREATE TABLE t (k text COLLATE {column}, v int);"
           f"CREATE UNIQUE INDEX ON t (k COLLATE {index}); INSERT INTO t VALUES ('a', 1)")
    result = db.load("t", "a,2\nA,3\n", *UPDATE, "--key", "k").check()
    assert sorted(db.rows("TABLE t")) == wanted and result.report["updated"] == 1


@pytest.mark.parametrize("change", ["DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (3, 0)"])
def test_an_upsert_outlasts_another_session_s_change_of_its_keys(db, change):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)")
    other = db.connect(autocommit=False)
    other.cursor().execute(change)
    running = db.start_pghaul("load", "-t", "t", *UPDATE, db.file("1,1\n2,2\n3,3\n"))
    db.wait_for("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'"
                " AND datname = current_database()")
    other.commit()
    running.wait().check()
    assert db.rows("TABLE t ORDER BY id") == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("target", ["t", "part"])
def test_another_unique_index_sees_the_rows_in_the_input_s_order(db, target):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);"
           "CREATE TABLE part PARTITION OF t DEFAULT; CREATE UNIQUE INDEX ON part (v);"
           "INSERT INTO t VALUES (1, 10)")
    db.load(target, "2,10\n1,11\n", *UPDATE).check(1)
    db.load(target, "1,11\n2,10\n", *UPDATE).check()
    assert db.rows("TABLE t ORDER BY id") == [(1, 11), (2, 10)]


@pytest.mark.parametrize("flags", [(), ("--skip-unchanged",)])
def test_an_upsert_numbers_its_new_rows_in_the_input_s_order(db, flags):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, k int UNIQUE, v int);"
           "INSERT INTO t SELECT -g, g, 0 FROM generate_series(1, 1000, 2) g")
    keys = random.Random(3).sample(range(1, 1001), 1000)
    result = db.load("t", "k,v\n" + lines((k, 1) for k in keys), *UPDATE, "--key", "k", *flags,
                     *PARALLEL).check()
    assert counts(result, "inserted", "updated") == (500, 500)
    assert db.rows("SELECT k FROM t WHERE id > 0 ORDER BY id") == [(k,) for k in keys if k % 2 == 0]


@pytest.mark.parametrize("kind, one, same", [
    ("numeric", "1.0", "1.00"), ("money", "1", "$1.00"), ("varbit", "01", "b01"),
    ("timestamptz", "2024-01-01 01:00+01", "2024-01-01 00:00Z"), ("char(3)", "a", "a ")])
def test_two_spellings_of_one_key_are_a_repeat(db, kind, one, same):
    db.sql(f"CREATE TABLE t (k {kind} PRIMARY KEY, v int)")
    db.load("t", f"{one},1\n{same},2\n", *UPDATE).check()
    assert db.rows("SELECT v FROM t") == [(2,)]


@pytest.mark.parametrize("action, v", [("update", 3), ("ignore", 2)])
def test_rows_are_matched_by_the_operator_class_of_the_index(db, action, v):
    db.sql("CREATE EXTENSION citext; CREATE TABLE t (k citext, v int);"
           "CREATE UNIQUE INDEX ON t (k text_ops); INSERT INTO t VALUES ('Ab', 0)")
    db.load("t", "aB,1\nc,2\nc,3\nC,4\n", "--on-conflict", action, "--key", "k").check()
    assert db.rows("TABLE t ORDER BY v") == [("Ab", 0), ("aB", 1), ("c", v), ("C", 4)]


def test_a_null_array_and_an_empty_one_are_two_keys(db):
    db.skip_before(15)
    db.sql("CREATE TABLE t (k int[] UNIQUE NULLS NOT DISTINCT, v int);"
           "INSERT INTO t VALUES (NULL, 1)")
    for line, updated in [("{},2\n", 0), (",3\n", 1)]:
        assert db.load("t", line, *UPDATE, "--key", "k").check().report["updated"] == updated
    assert db.rows("TABLE t ORDER BY v") == [([], 2), (None, 3)]


def test_a_partial_feed_does_not_bring_a_deleted_row_s_values_back(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int, kept text DEFAULT 'new');"
           "INSERT INTO t VALUES (1, 1, 'old')")
    other = db.connect(autocommit=False)
    other.cursor().execute("DELETE FROM t")
    running = db.start_pghaul("load", "-t", "t", *UPDATE, "--update-where", "excluded.v > t.v",
                              db.file("id,v\n1,2\n"))
    db.wait_for("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'"
                " AND datname = current_database()")
    other.commit()
    running.wait().check()
    assert db.rows("TABLE t") == [(1, 2, "new")]


def test_a_partial_row_that_is_ignored_is_not_checked_against_the_stored_one(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, low int, high int DEFAULT 100, CHECK (low < high));"
           "INSERT INTO t VALUES (1, 1, 5)")
    result = db.load("t", "id,low\n1,10\n2,10\n", "--on-conflict", "ignore").check()
    assert db.rows("TABLE t ORDER BY id") == [(1, 1, 5), (2, 10, 100)]
    assert counts(result, "rows", "skipped") == (1, 1)
