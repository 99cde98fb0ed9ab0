"""--min-rows, --max-rejects with a percentage, and --fail-on-warning, which leave the old rows."""

import pytest

OLD = [(-1, 7)]
MODES = [[], ["-1"], ["--truncate"], ["--replace"], ["--on-conflict", "update"], ["--id", "night"],
         ["--replace", "--commit-size", 10]]
PARALLEL = ["-j3", "--batch-size", 20]


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (-1, 7)")
    return db


def lines(count, bad=0):
    return "id,n\n" + "".join(f"{i},{'x' if i < bad else i}\n" for i in range(count))


def new_rows(db):
    return db.value("SELECT count(*) FROM t WHERE id >= 0")


def load(db, data, mode, *flags):
    return db.load("t", data, *mode, *(PARALLEL[1:] if "-1" in mode else PARALLEL), *flags)


def check_unchanged(db, result, words):
    assert words in result.check(1).stderr and "is unchanged" in result.stderr
    assert db.rows("TABLE t") == OLD


@pytest.mark.parametrize("mode", [*MODES, ["--defer-indexes"], ["--defer-indexes", "--truncate"]])
def test_too_few_rows_leave_the_old_ones(table, mode):
    path = table.file(lines(200))
    check_unchanged(table, load(table, path, mode, "--min-rows", 201), "has 200 rows to load")
    assert table.value("SELECT count(*) FROM pg_index WHERE indrelid = 't'::regclass") == 1
    load(table, path, mode, "--min-rows", 200).check()
    assert new_rows(table) == 200


@pytest.mark.parametrize("mode", MODES)
def test_too_large_a_share_of_rejects_leaves_the_old_rows(table, mode):
    path = table.file(lines(200, bad=3))
    rejects = table.path("bad")
    flags = ["--rejects", rejects, "--max-rejects"]
    check_unchanged(table, load(table, path, mode, *flags, "1.4999%"), "3 of 200 rows")
    assert len(rejects.read_text().splitlines()) == 4
    load(table, path, mode, *flags, "1.5%").check(3)
    assert new_rows(table) == 197


@pytest.mark.parametrize("mode", MODES)
def test_a_warning_leaves_the_old_rows(table, mode):
    result = load(table, table.file(lines(200)[:-1], "in.csv"), mode, "--fail-on-warning", "-q")
    check_unchanged(table, result, "there was 1 warning")
    load(table, table.file(lines(200), "in.csv"), mode, "--fail-on-warning").check()
    assert new_rows(table) == 200


def test_a_warning_of_the_server_counts_after_many_notices(table):
    table.sql("""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                 IF new.id = 1999 THEN RAISE WARNING 'odd'; ELSE RAISE NOTICE 'fine'; END IF;
                 RETURN new; END$$;
                 CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()""")
    check_unchanged(table, table.load("t", lines(2000), "--fail-on-warning"), "1 warning")


@pytest.mark.parametrize("mode", [[], ["--replace"]])
def test_a_sequence_that_would_be_behind_is_found_before_the_commit(db, mode):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t VALUES (-1, 7)")
    check_unchanged(db, load(db, lines(200), mode, "--fail-on-warning"), "is behind")
    load(db, lines(200), mode, "--fail-on-warning", "--sync-sequences").check()


def test_rows_that_an_upsert_finds_count_and_rejects_do_not(table):
    table.load("t", "-1,8\n", "--on-conflict", "ignore", "--min-rows", 1).check()
    result = table.load("t", lines(5, bad=1), "--rejects", table.path("bad"), "--min-rows", 5)
    check_unchanged(table, result, "has 4 rows")


@pytest.mark.parametrize("mode", ["--truncate", "--replace"])
def test_emptying_a_table_with_no_rows_is_a_warning(table, mode):
    check_unchanged(table, table.load("t", lines(0), mode, "--fail-on-warning"), "only empties")
    assert f"warning: the input has no rows to load, so {mode}" in table.load(
        "t", lines(0), mode).check().stderr
    assert table.rows("TABLE t") == []
    assert "warning" not in table.load("t", lines(1), mode).check().stderr


@pytest.mark.parametrize("mode", [[], ["--replace"]])
def test_a_dry_run_applies_the_guards(table, mode):
    table.load("t", lines(3), *mode, "--dry-run", "--min-rows", 4).check(1)
    table.load("t", lines(3), *mode, "--dry-run", "--min-rows", 3, "--fail-on-warning").check()


def test_a_resume_counts_the_rows_of_the_earlier_run(table):
    path = table.file(lines(200))
    table.sql("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 150)")
    table.load("t", path, "-j1", "--batch-size", 20, "--commit-size", 20).check(1)
    assert 0 < new_rows(table) < 200
    table.sql("ALTER TABLE t DROP CONSTRAINT small")
    table.load("t", path, "--resume", "--min-rows", 201).check(1)
    table.load("t", path, "--resume", "--min-rows", 200).check()
    assert new_rows(table) == 200


@pytest.mark.parametrize("guard", ["--min-rows=1", "--max-rejects=1%", "--fail-on-warning"])
@pytest.mark.parametrize("other", ["--commit-size=10", "--shard=0/2"])
def test_flags_that_commit_earlier_are_refused(table, guard, other):
    result = table.load("t", lines(3), "--rejects", table.path("bad"), guard, other).check(2)
    assert "cannot be used together" in result.stderr and table.rows("TABLE t") == OLD


@pytest.mark.parametrize("share", ["%", "101%", "100.1%", "1.%", "0.00001%", "-1%", "1%%", "1.5"])
def test_a_malformed_percentage_is_refused(table, share):
    table.load("t", lines(3), "--rejects", table.path("bad"), f"--max-rejects={share}").check(2)
