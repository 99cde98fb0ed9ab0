"""--value, --file-column and --line-column: columns that aren't in the file."""

import json

import pytest

from arrow import write_parquet

TEXT = 'a=b, "é"\t\\N'
FLAGS = ["--value", f"batch={TEXT}", "--file-column", "source", "--line-column", "line"]
TABLE = "CREATE TABLE t (line bigint, id int PRIMARY KEY, batch text, n int, source text)"
SELECT = "SELECT id, n, batch, source, line FROM t ORDER BY id"
FORMS = ["csv", "no header", "text", "jsonl", "parquet"]


def write(path, form, ids):
    """Writes a file, and returns the rows that it should give."""
    if form == "parquet":
        write_parquet(path, {"id": list(ids), "n": [2 * i for i in ids]})
    elif form == "jsonl":
        path.write_text("".join(json.dumps({"id": i, "n": 2 * i}) + "\n" for i in ids))
    else:
        mark = "\t" if form == "text" else ","
        path.write_text("id,n\n" * (form == "csv") + "".join(f"{i}{mark}{2 * i}\n" for i in ids))
    return [(i, 2 * i, TEXT, str(path), line) for line, i in enumerate(ids, 1 + (form == "csv"))]


def load(db, path, form, *flags):
    return db.load("t", path, *FLAGS, *["--format", "text"] * (form == "text"), *flags)


@pytest.mark.parametrize("flags", [["-j1", "--wire", "text"], ["--on-conflict", "update"],
                                   ["-j3", "--batch-size", 7, "--wire", "binary"]])
@pytest.mark.parametrize("form", FORMS)
def test_each_row_gets_the_value_its_file_and_its_line(db, form, flags):
    db.sql(TABLE)
    root = db.path("in")
    root.mkdir()
    rows = write(root / "a", form, range(120)) + write(root / "b", form, range(120, 150))
    load(db, root, form, *flags).check()
    assert db.rows(SELECT) == rows


def test_the_line_is_where_a_record_begins(db):
    db.sql("CREATE TABLE t (id int, note text, line int)")
    db.load("t", 'junk\nid,note\n1,"a\nb"\n\n2,c\n', "--skip", 1, "--line-column", "line").check()
    assert db.rows("SELECT id, line FROM t ORDER BY id") == [(1, 3), (2, 6)]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_create_makes_their_columns(db, form):
    path = db.path("a")
    rows = write(path, form, range(5))
    load(db, path, form, "--create", "--value", "day=2026-03-01", "--value", "e=").check()
    assert db.rows(SELECT) == rows
    assert db.rows("SELECT DISTINCT pg_typeof(day)::text, pg_typeof(line)::text, e FROM t") == [
        ("date", "bigint", "")]


@pytest.mark.parametrize("form", FORMS)
def test_rejects_load_again_with_the_same_flags(db, form):
    db.sql(f"{TABLE}; ALTER TABLE t ADD day int, ADD CONSTRAINT odd CHECK (id % 2 = 1)")
    folder, rejects = db.path("in") / "day=5", db.path("rejects")
    folder.mkdir(parents=True)
    rows = write(folder / "a", form, range(10))
    load(db, folder.parent, form, "--rejects", rejects).check(3)
    assert db.rows(SELECT) == rows[1::2]
    db.sql("ALTER TABLE t DROP CONSTRAINT odd")
    load(db, rejects, form).check()
    assert db.rows("SELECT id, n, batch, day FROM t ORDER BY id") == [(*r[:3], 5) for r in rows]


@pytest.mark.parametrize("form", FORMS)
def test_a_resume_keeps_the_lines_and_refuses_another_value(db, form):
    db.sql(f"{TABLE}; ALTER TABLE t ADD day int, ADD CONSTRAINT small CHECK (id < 70)")
    path = db.path("a")
    rows = write(path, form, range(100))
    flags = ["-j1", "--batch-size", 10, "--commit-size", 10, "--id", "night", "--value"]
    load(db, path, form, *flags, "day=1").check(1)
    db.sql("ALTER TABLE t DROP CONSTRAINT small")
    before = db.rows(SELECT)
    load(db, path, form, *flags, "day=2").check(1)
    assert before and db.rows(SELECT) == before
    for _ in range(2):
        load(db, path, form, *flags, "day=1").check()
        assert db.rows(SELECT) == rows


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_field_for_the_same_column_must_be_left_out(db, form):
    db.sql(TABLE)
    path = db.path("a")
    write(path, form, [1])
    assert "the input has it too" in db.load("t", path, "--value", "n=9").check(1).stderr
    db.load("t", path, "--value", "n=9", "--ignore-column", "n").check()
    assert db.rows("SELECT id, n FROM t") == [(1, 9)]


def test_a_late_json_key_for_the_same_column_is_not_dropped(db):
    db.sql("CREATE TABLE t (id int, n int)")
    path = db.file('{"id": 1}\n' * 1500 + '{"id": 2, "n": 3}\n', "a.jsonl")
    assert "filled by --value" in db.load("t", path, "--value", "n=9").check(1).stderr


@pytest.mark.parametrize("flags, words", [
    (["--value", "n"], "COLUMN=TEXT"),
    (["--value", "nope=1"], '"nope"'),
    (["--value", "n=1", "--line-column", "n"], "and again by"),
    (["--value", "n=1", "--columns", "id,n"], "--columns can't name it"),
    (["--value", "n=x"], 'column "n"'),
    (["--value", "batch=é", "--encoding", "latin1"], "not ASCII"),
])
def test_mistakes_are_named(db, flags, words):
    db.sql(TABLE)
    result = db.load("t", "id\n1\n", *flags)
    assert result.code in (1, 2) and words in result.stderr and db.rows(SELECT) == []


def test_a_dry_run_shows_what_fills_them(db):
    db.sql(TABLE)
    assert "--line-column -> line" in db.load("t", "1,2\n", *FLAGS, "--dry-run").check().stdout
