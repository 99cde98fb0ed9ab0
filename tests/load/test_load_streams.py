"""The bytes under the rows: files that change, stops, padding, and formats that aren't rows."""

import gzip
import io
import os
import signal
import sqlite3
import struct
import zipfile

import pytest

from harness import wait_until

MANY = b"".join(b"%d,%s\n" % (n, b"a" * 90) for n in range(40000))
OLD = [(0, "old")]


@pytest.fixture(autouse=True)
def table(db):
    db.sql("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (0, 'old')")


def while_held(db, lock, change, *args, **options):
    """Runs pghaul, and calls `change` while it waits for what the statement `lock` took."""
    holder = db.connect(autocommit=False)
    holder.cursor().execute(lock)
    process = db.start_pghaul(*args, **options)
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity"
                " WHERE datname = current_database() AND wait_event_type = 'Lock'")
    change()
    holder.rollback()
    holder.close()
    return process.wait()


def load_while(db, path, change, **options):
    return while_held(db, "LOCK t IN SHARE MODE", lambda: change(path), "load", "-t", "t", "-j", 1,
                      "--batch-size", "16kB", "-" if options else path, **options)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(-9, os.SEEK_END)
        file.write(b"b")


def append(path):
    with path.open("ab") as file:
        file.write(b"1,more\n")


CHANGES = {
    "cut": lambda path: os.truncate(path, MANY.index(b"\n30000,") + 1),
    "overwritten": overwrite,
    "written anew": lambda path: path.write_bytes(MANY.replace(b"a", b"b")),
    "appended to": append,
}


@pytest.mark.parametrize("redirected", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_changes_while_it_is_read_fails(db, change, redirected):
    path = db.file(MANY)
    with path.open("rb") as file:
        result = load_while(db, path, CHANGES[change], **({"stdin": file} if redirected else {}))
    assert "the file changed while it was being read" in result.check(1).stderr
    assert db.rows("TABLE t") == OLD


@pytest.mark.parametrize("change", [lambda path: path.chmod(0o400), lambda path: path.unlink(),
                                    lambda path: path.with_name("new").replace(path)])
def test_an_open_file_that_loses_its_name_or_mode_loads(db, change):
    path = db.file(MANY)
    path.with_name("new").write_text("1,new\n")
    load_while(db, path, change).check()
    assert db.value("SELECT count(*) FROM t WHERE name LIKE 'aaa%%'") == 40000


@pytest.mark.parametrize("form", ["plain", "custom", "tar"])
def test_a_dump_that_is_overwritten_while_it_is_read_fails(db, other, form):
    other.sql("CREATE TABLE t (id int, name text); CREATE TABLE u (id int, name text);"
              "INSERT INTO u SELECT n, repeat('a', 900) FROM generate_series(1, 20000) n")
    path = other.dump("--format", form, "--compress", 0)
    db.sql("DROP TABLE t")

    def change():
        with path.open("r+b") as file:
            file.seek(path.read_bytes().rindex(b"aaaa"))
            file.write(b"b")

    result = while_held(db, "CREATE TABLE t ()", change, "restore", "-d", db.name, path)
    assert "the file changed while it was being read" in result.check(1).stderr
    assert db.value("SELECT count(*) FROM u WHERE name LIKE '%%b%%'") == 0


def endless_newlines():
    """A zstd frame of 64 GiB, in blocks that each repeat one byte."""
    def block(is_last):
        return struct.pack("<I", (128 * 1024) << 3 | 2 | is_last)[:3] + b"\n"
    return b"\x28\xb5\x2f\xfd\x00\x58" + block(0) * 512 * 1024 + block(1)


def is_reading(process, path):
    folder = f"/proc/{process.pid}/fd"
    return any(os.path.realpath(f"{folder}/{fd}") == str(path.resolve())
               for fd in os.listdir(folder))


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="needs /proc")
@pytest.mark.parametrize("command", [["load", "-t", "t"], ["load", "-t", "t", "--skip", 10 ** 12],
                                     ["load", "-t", "new", "--create", "--columns", "a"]])
def test_endless_blank_lines_heed_a_signal(db, command):
    path = db.file(endless_newlines())
    process = db.start_pghaul(*command, path)
    wait_until(lambda: is_reading(process, path))
    process.signal(signal.SIGTERM)
    process.wait(timeout=20).check(128 + signal.SIGTERM)
    assert db.rows("TABLE t") == OLD


def test_a_repeated_key_is_located_far_into_a_file(db):
    db.sql("TRUNCATE t; ALTER TABLE t ADD PRIMARY KEY (id) DEFERRABLE INITIALLY DEFERRED")
    [error] = db.load("t", MANY + b"7,again\n", "-j", 1).check(1).report["errors"]
    assert error["line"] == 40001


@pytest.mark.parametrize("zeros", [1, 7, 512, 300000])
def test_gzip_may_be_padded_with_zeros_and_nothing_else(db, zeros):
    padded = gzip.compress(b"1,a\n") + gzip.compress(b"2,b\n") + bytes(zeros)
    for tail in (b"x", gzip.compress(b"3,c\n")):
        assert "followed by bytes" in db.load("t", padded + tail).check(1).stderr
    db.load("t", padded).check()
    assert db.rows("TABLE t ORDER BY 1") == OLD + [(1, "a"), (2, "b")]


def zipped(*members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members:
            archive.writestr(name, content)
    return out.getvalue()


ENCRYPTED = [
    ("encrypted with OpenSSL", b"Salted__" + bytes(range(200, 0, -1))),
    ("encrypted with OpenSSL", b"U2FsdGVkX1" + b"A" * 54 + b"\nAAAA\n"),
    ("encrypted with age", b"age-encryption.org/v1\n-> X25519 abc\n"),
    ("encrypted with age", b"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n"),
    ("encrypted with PGP", b"-----BEGIN PGP MESSAGE-----\n\njA0E\n"),
    ("encrypted with PGP", b"\x8c\x0d\x04\x09\x03\x02" + bytes(range(90, 200))),
    ("encrypted with PGP", b"\x85\x01\x8c\x03" + bytes(range(90, 200))),
]
FOREIGN = ENCRYPTED + [
    ("Parquet", b"PAR1\x15\x04\x15\x20\x15\x24L\x15\x04\x15\x00\x12\x00\x00PAR1"),
    ("Arrow", b"ARROW1\0\0\xff\xff\xff\xff"),
    ("Arrow", b"\xff\xff\xff\xff\xa8\0\0\0\x10\0\0\0"),
    ("ORC", b"ORC\n\x06\n\x02\0\0"),
    ("Avro", b"Obj\x01\x04\x14avro.codec\x08null"),
    ("xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16)),
    ("xlsx", zipped(("[Content_Types].xml", "<Types/>"), ("xl/workbook.xml", "<workbook/>"))),
    ("ods", zipped(("mimetype", "application/vnd.oasis.opendocument.spreadsheet"))),
    ("lz4 -dc", b"\x02\x21\x4c\x18\5\0\0\0"),
    ("PDF", b"%PDF-1.7\n1 0 obj\n"),
    ("binary format", b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"\xff\xff"),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    ("is JSON Lines of arrays", '\ufeff[1,"a"]\n[2,"b"]\n'.encode("utf-16-le")),
    ("is JSON that is not", b'[\n  {\n    "id": 1,\n    "name": null\n  }\n]\n'),
    ("is JSON that is not", b"[" + b'{"id":1,"name":"a"},' * 1000 + b"{}]"),
    ("XML", b'<?xml version="1.0"?>\n<rows>\n<row id="1"/>\n</rows>\n'),
    ("XML", b'<rows>\n  <row id="1"/>\n</rows>\n'),
    ("HTML", b"\n<!doctype html>\n<title>Sign in</title>\n"),
]


def assert_named(db, data, name):
    for source in (data, gzip.compress(data)):
        for target in (["t"], ["new", "--create"]):
            result = db.load(target[0], source, *target[1:]).check(1)
            assert name in result.stderr and "--encoding" not in result.stderr, result.stderr
    assert db.rows("TABLE t") == OLD and db.value("SELECT to_regclass('new')") is None


def test_a_format_that_is_not_rows_is_named(db):
    for name, data in FOREIGN:
        assert_named(db, data, name)
    assert "compressed twice" in db.load("t", gzip.compress(gzip.compress(MANY))).check(1).stderr


def test_a_database_or_its_dump_is_named(db):
    for form in ("plain", "custom", "tar"):
        assert_named(db, db.dump("--format", form).read_bytes(), "use pghaul restore")
    path = db.path("rows.sqlite")
    lite = sqlite3.connect(path)
    lite.execute("CREATE TABLE t (id)")
    lite.close()
    assert_named(db, path.read_bytes(), "SQLite")


def test_a_restore_says_that_a_dump_is_encrypted(db):
    for name, data in ENCRYPTED:
        assert name in db.restore(data).check(1).stderr


@pytest.mark.parametrize("delimiter", [",", "\t", "\x05"])
def test_rows_that_only_begin_like_another_format_load(db, delimiter):
    db.sql("CREATE TABLE pairs (a text, b int)")
    flags = ["--delimiter", delimiter] if delimiter == "\x05" else []
    for value in ["PAR1", "ORC", "ORCHID", "PGDMP", "É", "{a}", "{}", '{"a":1}', "[1]", "[id]",
                  '{"a":"' + "x" * 5000 + '"}', "<b>", "<html>a</html>", "U2FsdGVkX1abc=", "--"]:
        data = f"{value}{delimiter}1\n{value}{delimiter}2\n"
        db.load("pairs", data, "--truncate", "--no-header", *flags).check()
        assert db.rows("TABLE pairs ORDER BY b") == [(value, 1), (value, 2)]


@pytest.mark.parametrize("line, flags", [
    ('{"a": 1}', []),
    ('{"a": 1, "b": [2, 3]}', ["--format", "text"]),
    ('{"a": 1, "b": "\\n"}', ["--delimiter", "\x02", "--quote", "\x01"]),
])
def test_json_lines_load_into_one_column(db, line, flags):
    db.sql("CREATE TABLE docs (doc json)")
    db.load("docs", f"{line}\n{line}\n", *flags).check()
    assert db.rows("SELECT doc::text FROM docs") == [(line,), (line,)]
