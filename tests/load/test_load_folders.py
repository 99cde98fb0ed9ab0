"""A folder's files, and the KEY=VALUE parts of their paths."""

import json

import pytest

from arrow import write_parquet

PARTS = {"year=2023/City=S%C3%A3o Paulo%2F%22SP%22": (2023, 'São Paulo/"SP"'),
         "year=2024/City=__HIVE_DEFAULT_PARTITION__": (2024, None)}
WRITERS = {
    "parquet": lambda path, ids: write_parquet(path, {"id": ids}),
    "jsonl": lambda path, ids: path.write_text("".join(json.dumps({"id": n}) + "\n" for n in ids)),
    "csv": lambda path, ids: path.write_text("".join(f"{n}\n" for n in ["id", *ids])),
    "no header": lambda path, ids: path.write_text("".join(f"{n}\n" for n in ids)),
}
ROWS = [(2023, 1, 'São Paulo/"SP"'), (2023, 2, 'São Paulo/"SP"'), (2024, 3, None), (2024, 4, None)]
SELECT = "SELECT year, id, city FROM t ORDER BY id"


def write_folder(db, form):
    root = db.path("sales")
    for number, part in enumerate(PARTS):
        (root / part).mkdir(parents=True)
        WRITERS[form](root / part / "part-0", [2 * number + 1, 2 * number + 2])
        (root / part / ".part-0.crc").write_bytes(b"\0\1")
    (root / "_SUCCESS").touch()
    (root / "_temporary").mkdir()
    (root / "_temporary" / "part-1").write_text("9\n")
    return root


@pytest.mark.parametrize("form", WRITERS)
def test_path_parts_fill_columns_and_reach_the_rejects(db, form):
    db.sql("CREATE TABLE t (year int, id int CONSTRAINT odd CHECK (id % 2 = 1), city text)")
    rejects = db.path("rejects")
    report = db.load("t", write_folder(db, form), "--rejects", rejects).check(3).report
    assert db.rows(SELECT) == ROWS[::2] and len(report["inputs"]) == 2
    db.sql("ALTER TABLE t DROP CONSTRAINT odd")
    db.load("t", rejects).check()
    assert db.rows(SELECT) == ROWS


@pytest.mark.parametrize("form", ["parquet", "jsonl", "csv"])
def test_create_makes_their_columns_and_an_upsert_takes_them(db, form):
    root = write_folder(db, form)
    for _ in range(2):
        db.load("t", root, "--create", "--on-conflict", "update", "--key", "year, id").check()
        assert db.rows(SELECT) == ROWS


@pytest.mark.parametrize("form, year", [("parquet", 2023), ("jsonl", 2023), ("csv", None)])
def test_a_csv_file_that_is_named_by_itself_takes_nothing_from_its_path(db, form, year):
    db.sql("CREATE TABLE t (year int, id int)")
    db.load("t", write_folder(db, form) / next(iter(PARTS)) / "part-0").check()
    assert db.rows("TABLE t") == [(year, 1), (year, 2)]


def test_a_files_own_column_wins_and_a_part_with_no_column_is_noted_once(db):
    db.sql("CREATE TABLE t (year int)")
    root = write_folder(db, "csv")
    for part in PARTS:
        (root / part / "part-0").write_text("year\n1999\n")
    assert db.load("t", root).check().stderr.count('no such columns: "City"') == 1
    assert db.rows("TABLE t") == [(1999,), (1999,)]


def test_a_line_with_no_key_takes_the_value_of_the_path(db):
    db.sql("CREATE TABLE t (id int, y int, z int)")
    (folder := db.path("root") / "y=1" / "z=2").mkdir(parents=True)
    (folder.parent / "a").write_text('{"id": 1}\n{"id": 2, "y": 7}\n')
    db.load("t", folder / ".." / "a").check()
    assert db.rows("TABLE t") == [(1, 1, None), (2, 7, None)]


def test_a_short_row_is_rejected_with_its_values_in_place(db):
    db.sql("CREATE TABLE t (id int, v text, k text)")
    (folder := db.path("root") / "k=é").mkdir(parents=True)
    (folder / "a").write_text("id,v\n1\n2,b\n")
    assert "is not ASCII" in db.load("t", folder.parent, "--encoding", "LATIN1").check(1).stderr
    db.load("t", folder.parent, "--rejects", rejects := db.path("rejects")).check(3)
    db.load("t", rejects, "--pad-short-rows").check()
    assert db.rows("TABLE t ORDER BY id") == [(1, None, "é"), (2, "b", "é")]


def test_a_resume_notices_that_a_folder_was_renamed(db):
    db.sql("CREATE TABLE t (year int, id int CHECK (id < 4), city text)")
    root = write_folder(db, "csv")
    db.load("t", root, "--commit-size", "1", "-j1").check(1)
    (root / "year=2023").rename(root / "year=2022")
    assert "have changed" in db.load("t", root, "--resume").check(1).stderr


def test_what_a_folder_must_not_be(db):
    db.sql("CREATE TABLE t (id int)")
    root = write_folder(db, "csv")
    assert "is being loaded" in db.load("t", root, "--rejects", root / "bad").check(2).stderr
    assert "use pghaul restore" in db.load("t", db.dump("-Fd")).check(1).stderr
    (root / "latest").symlink_to("year=2024")
    assert "are the same file" in db.load("t", root).check(1).stderr
    (root / "_delta_log").mkdir()
    assert "holds a Delta Lake table" in db.load("t", root).check(1).stderr
    (empty := db.path("empty")).mkdir()
    assert "has no file to load" in db.load("t", empty, "--truncate").check(1).stderr
    (empty / "again").symlink_to(empty)
    assert "folders deep" in db.load("t", empty).check(1).stderr
