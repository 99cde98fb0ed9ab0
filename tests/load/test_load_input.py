"""What `pghaul load` reads: dialects, sources, compression, headers and character sets."""

import hashlib
import os
import random
import subprocess
from pathlib import Path

import pytest

import harness
import values

ROWS = "1,one\n2,two\n3,three\n"
LOADED = [(1, "one"), (2, "two"), (3, "three")]
TINY_BATCHES = ("--jobs", "3", "--batch-size", "1")

every_codec = pytest.mark.parametrize("codec", ["zstd", "gzip", "lz4"])
every_wire = pytest.mark.parametrize("wire", ["binary", "text"])


@pytest.fixture
def db(shared):
    """A database with the empty tables t, for pghaul, and theirs, for the server's own COPY."""
    shared.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
               "CREATE TABLE t (id int, note text); CREATE TABLE theirs (LIKE t)")
    return shared


def loaded(db, table="t"):
    return db.rows(f"SELECT * FROM {table} ORDER BY 1")


def numbered(first, last):
    return "".join(f'{n},"row\n{n * n}"\n' for n in range(first, last)).encode()


def compress(codec, data):
    return harness.run(codec, "-c", stdin=data).check().output


def warnings(result):
    return [message for message in result.report["messages"] if message["level"] == "warning"]


def assert_refused(db, result, line, cause=""):
    [error] = result.check(1).report["errors"]
    assert error["line"] == line and cause in error["message"], result.stderr
    assert f"{error['file']}:{line}: " in result.stderr
    assert loaded(db) == []


# Dialects


@pytest.mark.threaded
@pytest.mark.parametrize("wire", ["auto", "text"])
@pytest.mark.parametrize("data, flags, options", [
    ('1,"a,b"\n2,"say ""hi"""\n3,\n4,""\n5,"x\ny\r\nz"\n6, pad \n"7",\\N\n8, "a,b" \n',
     [], "FORMAT csv"),
    ('1,a\r\n2,"b\r\n"\r\n3,\r\n', [], "FORMAT csv"),
    ('1\ta,b\n2\t"c\td"\n3\t\n4\t\\n\n', ["--delimiter", "tab"], "FORMAT csv, DELIMITER E'\\t'"),
    ("1;'it\\'s'\n2;'\\\\'\n3;NA\n4;'NA'\n5;\n6;\"\\\n",
     ["--delimiter", ";", "--quote", "'", "--escape", "\\", "--null", "NA"],
     "FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\\', NULL 'NA'"),
    ('1\t\\N\n2\t\\\\N\n3\ta\\tb\\nc\\b\\f\\v\\q\n4\t\\303\\251\\x41\n5\t"\n6\ta\\\nb\n7\t\n',
     ["--format", "text"], "FORMAT text"),
    ("1|a\\|b\r\n2|\r\n3|\\N\r\n", ["--format", "text", "--delimiter", "|", "--null", ""],
     "FORMAT text, DELIMITER '|', NULL ''"),
    ("1\tone\n\\.\n", ["--format", "text"], "FORMAT text"),
], ids=["csv", "crlf", "tsv", "csv options", "text", "text options", "text end marker"])
def test_a_dialect_is_read_as_the_server_reads_it(db, data, flags, options, wire):
    count = db.copy("theirs", data, options)
    assert db.load("t", data, *flags, "--wire", wire, *TINY_BATCHES).check().report["rows"] == count
    assert loaded(db) == loaded(db, "theirs")


def test_rows_after_the_end_marker_of_text_are_refused(db):
    result = db.load("t", "1\tone\n\\.\n2\ttwo\n", "--format", "text")
    assert_refused(db, result, 3, "end-of-data marker")


@pytest.mark.threaded
def test_a_quote_in_mid_field_is_data_with_one_warning(db):
    result = db.load("t", '1,5" disk\n2,6" disk\n3,a"b"\n', *TINY_BATCHES).check()
    assert loaded(db) == [(1, '5" disk'), (2, '6" disk'), (3, 'a"b"')]
    assert len(warnings(result)) == 1 and "quote" in result.stderr


@every_wire
def test_with_one_column_a_blank_line_is_null_and_the_end_marker_is_data(db, wire):
    data = "a\n\\.\n\nb\n"
    report = db.load("t", data, "--columns", "note", "--wire", wire, "-j1").check().report
    assert db.rows("SELECT note FROM t") == [("a",), ("\\.",), (None,), ("b",)]
    assert (report["rows"], report["skipped"]) == (4, 0)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [(), TINY_BATCHES])
def test_line_endings_may_be_mixed_and_blank_lines_are_counted(db, flags):
    result = db.load("t", "\n1,one\r\n\r\n2,two\r3,three\n\n", *flags).check()
    assert loaded(db) == LOADED
    assert result.report["skipped"] == 3 and "3 lines skipped" in result.stderr


@every_wire
@pytest.mark.parametrize("data, flags", [("1,a\n2,b\0c\n", []),
                                         ("1\ta\n2\tb\0c\n", ["--format", "text"])])
def test_a_nul_byte_is_an_error(db, data, flags, wire):
    assert_refused(db, db.load("t", data, *flags, "--wire", wire), 2)


@pytest.mark.parametrize("data, flags", [
    (ROWS, []), ("id,note\n" + ROWS, []), ('"id",note\n' + ROWS, ["--header"]),
    (ROWS.replace(",", "\t"), ["--format", "text"]),
])
def test_a_byte_order_mark_is_not_data(db, data, flags):
    db.load("t", "\ufeff" + data, *flags).check()
    assert loaded(db) == LOADED


@every_wire
@pytest.mark.parametrize("data, flags", [
    ("1,one\n2,two\n3,three", []), ('1,one\n2,two\n3,"three"', []),
    ("1\tone\n2\ttwo\n3\tthree", ["--format", "text"]),
])
def test_a_last_line_with_no_newline_loads_with_a_warning(db, data, flags, wire):
    result = db.load("t", data, *flags, "--wire", wire).check()
    assert loaded(db) == LOADED
    [warning] = warnings(result)
    assert "cut" in " ".join(filter(None, (warning[part] for part in ("message", "hint"))))


@pytest.mark.parametrize("data, flags", [("", []), ("id,note\n", []), ("id,note\n", ["--header"])])
def test_an_input_with_no_rows_is_a_success(db, data, flags):
    assert db.load("t", data, *flags).check().report["rows"] == 0


# Sources


@pytest.mark.threaded
def test_several_files_each_have_their_own_header_and_compression(db):
    files = [db.file("id,note\n1,one"), db.file(""), "-",
             db.file(compress("zstd", "note,id\nthree,3\n"))]
    result = db.load("t", db.file("4,four\n"), *files, *TINY_BATCHES, stdin="2,two\n").check()
    assert loaded(db) == [*LOADED, (4, "four")]
    assert "first line taken as a header in 2 of 5 files" in result.stderr
    assert [(each["compression"], each["detected"]) for each in result.report["inputs"]] == [
        (None, "header"), (None, None), (None, None), ("zstd", "header"), (None, None)]


def test_an_error_counts_lines_within_its_own_file(db):
    bad = db.file('id,note\n4,"two\nlines"\n\nfive,5\n')
    result = db.load("t", bad, db.file(ROWS), "-j1")
    assert_refused(db, result, 5, '"five"')
    assert result.report["errors"][0]["file"] == str(bad)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_an_unreadable_file_loads_nothing(db, tmp_path, name):
    result = db.load("t", tmp_path / name, db.file(ROWS), "--commit-size", "1").check(1)
    assert str(tmp_path) in result.stderr and loaded(db) == []


@pytest.mark.threaded
@pytest.mark.parametrize("files", [[], ["-"]])
def test_a_pipe_is_read_with_no_file_or_a_dash(db, files):
    data = numbered(0, 20000)
    db.copy("theirs", data)
    db.pghaul("load", "-t", "t", "-j2", "--batch-size", "16kB", *files, stdin=data).check()
    assert loaded(db) == loaded(db, "theirs")


def test_a_named_pipe_is_read(db, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with harness.Process("cp", db.file(compress("gzip", ROWS)), tmp_path / "pipe"):
        db.load("t", tmp_path / "pipe").check()
    assert loaded(db) == LOADED


def test_a_pipe_may_deliver_a_byte_at_a_time(db):
    process = db.start_pghaul("load", "-t", "t", stdin=subprocess.PIPE)
    for byte in compress("zstd", "\ufeffid,note\r\n" + ROWS):
        process.write(bytes([byte]))
        db.sql("SELECT pg_sleep(0.002)")
    process.wait().check()
    assert loaded(db) == LOADED


# Compression


@pytest.mark.threaded
@every_codec
@pytest.mark.parametrize("piped", [False, True])
def test_concatenated_frames_are_told_by_content(db, codec, piped):
    data = numbered(0, 10000)
    parts = (data[:3], b"", data[3:70001], data[70001:])
    packed = b"".join(compress(codec, part) for part in parts)
    db.copy("theirs", data)
    report = db.load("t", Path("-") if piped else db.file(packed, "plain.csv"),
                     "-j2", "--batch-size", "16kB", stdin=packed if piped else None).check().report
    assert loaded(db) == loaded(db, "theirs")
    assert (report["bytes"], report["inputs"][0]["compression"]) == (len(data), codec)


def test_a_name_does_not_make_a_file_compressed(db):
    db.load("t", db.file(ROWS, "rows.csv.gz")).check()
    assert loaded(db) == LOADED


@pytest.mark.threaded
@every_codec
@pytest.mark.parametrize("harm", ["last byte", "half", "header", "next header", "flip", "junk"])
def test_damaged_compressed_input_is_never_a_success(db, codec, harm):
    packed = compress(codec, numbered(0, 10000))
    middle = len(packed) // 2
    path = db.file({
        "last byte": packed[:-1],
        "half": packed[:middle],
        "header": packed[:5],
        "next header": packed + packed[:2],
        "flip": packed[:middle] + bytes([packed[middle] ^ 1]) + packed[middle + 1:],
        "junk": packed + b"10000,more\n",
    }[harm])
    result = db.load("t", path, "-j2", "--batch-size", "16kB").check(1)
    assert str(path) in result.stderr and loaded(db) == []
    assert harm in ("flip", "junk") or "cut off" in result.stderr


# Headers and columns


@pytest.mark.parametrize("flags, detected", [(["--header"], None), ([], "header")])
def test_a_headers_names_choose_the_columns(db, flags, detected):
    db.sql("ALTER TABLE t ADD \"Odd, Name\" text, ADD rest text DEFAULT 'default'")
    result = db.load("t", '"Odd, Name",note,id\nodd,one,1\n', *flags).check()
    assert loaded(db) == [(1, "one", "odd", "default")]
    assert result.report["inputs"][0]["detected"] == detected
    assert ("header" in result.stderr) == bool(detected)


@pytest.mark.threaded
def test_a_header_is_taken_once_however_many_batches_follow(db):
    db.sql("CREATE TABLE words (a text, b text)")
    db.load("words", "a\tb\n" + "a\tc\n" * 9, "--format", "text", *TINY_BATCHES).check()
    assert loaded(db, "words") == [("a", "c")] * 9


@pytest.mark.parametrize("first, flags", [("a,b", ["--no-header"]), ("a,1", []), ("x,y", [])])
def test_a_first_record_that_is_not_a_header_is_data(db, first, flags):
    db.sql("CREATE TABLE words (a text, b text)")
    db.load("words", first + "\n", *flags).check()
    assert loaded(db, "words") == [tuple(first.split(","))]


def test_a_first_record_that_is_nearly_a_header_is_refused(db):
    result = db.load("t", "id,nope\n" + ROWS)
    assert_refused(db, result, 1, "looks like a header")
    assert "--no-header" in result.stderr


@pytest.mark.parametrize("header, cause", [("id,nope", "nope"), ("id,id", "id")])
def test_a_header_with_an_unknown_or_repeated_name_is_refused(db, header, cause):
    result = db.load("t", f"{header}\n1,1\n", "--header")
    assert_refused(db, result, 1)
    assert f'"{cause}"' in result.stderr


def test_columns_are_named_as_in_copy(db):
    db.sql('ALTER TABLE t ADD "Odd, Name" int DEFAULT 7')
    db.load("t", "one,1\n", "--columns", "NOTE, id").check()
    db.load("t", "8,2\n", "--columns", '"Odd, Name",id').check()
    assert loaded(db) == [(1, "one", 7), (2, None, 8)]


def test_with_columns_a_header_is_passed_over(db):
    db.load("t", "Text,Number\none,1\n", "--header", "--columns", "note,id").check()
    assert loaded(db) == [(1, "one")]


@pytest.mark.parametrize("columns, code, cause", [
    ("id,nope", 1, 'has no column "nope"'), ("id,id", 1, '"id" is named twice'),
    ("id,", 2, "--columns must be names"), ('id,"note', 2, "--columns must be names")])
def test_wrong_columns_are_refused(db, columns, code, cause):
    assert cause in db.load("t", "1,1\n", "--columns", columns).check(code).stderr
    assert loaded(db) == []


def test_dropped_and_generated_columns_are_left_out(db):
    db.sql("CREATE TABLE g (gone int, id int, twice int GENERATED ALWAYS AS (id * 2) STORED,"
           " note text); ALTER TABLE g DROP gone")
    db.load("g", "4,four\n").check()
    assert loaded(db, "g") == [(4, 8, "four")]


def test_skip_passes_over_lines_of_each_file_whatever_they_hold(db):
    preamble = 'a "report\r\n"of, some, kind\n'
    db.load("t", preamble + "3,three\n", db.file(preamble + "id,note\n1,one\n2,two\n"),
            "--skip", "2").check()
    assert loaded(db) == LOADED


def test_skipped_lines_count_towards_an_errors_line(db):
    assert_refused(db, db.load("t", "title\n\n1,one\nx,two\n", "--skip", "2"), 4)


# Character sets


@every_wire
@pytest.mark.parametrize("flags, env", [(["--encoding", "latin1"], {}),
                                        ([], {"PGCLIENTENCODING": "LATIN1"})])
def test_latin1_with_a_header_in_it(db, wire, flags, env):
    db.sql("ALTER TABLE t RENAME note TO café")
    db.load("t", "café,id\ndéjà ÿ,1\n".encode("latin-1"), *flags, "--wire", wire, env=env).check()
    assert loaded(db) == [(1, "déjà ÿ")]


@every_wire
def test_names_on_the_command_line_are_not_in_the_files_encoding(db, wire):
    db.sql("CREATE TABLE été (thé text)")
    result = db.load("été", b"\xe9\n", "--columns", "thé", "--encoding", "LATIN1", "--wire", wire)
    assert result.check().report["tables"][0]["name"] == 'public."été"'
    assert loaded(db, "été") == [("é",)]


@every_wire
def test_bytes_that_are_not_utf8_are_refused(db, wire):
    assert_refused(db, db.load("t", b"1,one\n2,caf\xe9\n", "--wire", wire), 2, "UTF-8")


@pytest.mark.threaded
@every_wire
@pytest.mark.parametrize("flags, options, quote", [
    (["--escape", "\\"], "FORMAT csv, ESCAPE '\\'", '"'), ([], "FORMAT csv", ""),
    (["--format", "text"], "FORMAT text", ""),
])
def test_shift_jis_second_bytes_are_not_syntax(db, flags, options, quote, wire):
    # The second byte of 表, ソ and 能 is a backslash, and that of ポ a bar. ｱ is one high byte.
    words = ["表", "ポ", "ソn", "ｱ", "ｱ表ポ能" * 30, "x" + "ポ" * 70]
    data = "".join(f"{n}|{quote}{word}{quote}\n" for n, word in enumerate(words)).encode("cp932")
    db.copy("theirs", data, f"{options}, DELIMITER '|', ENCODING 'SJIS'")
    db.load("t", data, *flags, "--delimiter", "|", "--encoding", "SJIS", "--wire", wire,
            *TINY_BATCHES).check()
    assert loaded(db) == loaded(db, "theirs") == list(enumerate(words))


@every_wire
@pytest.mark.parametrize("encoding, data, flags, stored", [
    ("SQL_ASCII", b"caf\xe9\xff", [], b"caf\xe9\xff"),
    ("LATIN1", b"caf\xe9", ["--encoding", "LATIN1"], b"caf\xe9"),
    ("LATIN1", b"caf\xc3\xa9", [], b"caf\xe9"),
])
def test_a_database_in_another_encoding(cluster, encoding, data, flags, stored, wire):
    with cluster.database(f"ENCODING '{encoding}'") as other:
        other.sql("CREATE TABLE t (note text)")
        other.load("t", data + b"\n", *flags, "--wire", wire).check()
        assert other.value("SELECT md5(note) FROM t") == hashlib.md5(stored).hexdigest()


# Long records


def test_a_50_mb_field_loads(db):
    piece = b'a "quoted" line,\n' + b"x" * 983
    db.sql("ALTER TABLE t ALTER note SET STORAGE EXTERNAL; ALTER TABLE t SET UNLOGGED")
    db.load("t", b'1,before\n2,"' + piece.replace(b'"', b'""') * 50000 + b'"\n3,after\n').check()
    assert db.rows("SELECT md5(note) FROM t ORDER BY id") == [
        (hashlib.md5(note).hexdigest(),) for note in (b"before", piece * 50000, b"after")]


@pytest.mark.parametrize("size", [2000, 3000000])
def test_a_record_over_the_limit_is_refused_at_its_first_line(db, size):
    data = '1,"a\nb"\n2,"' + "x\n" * (size // 2) + '"\n'
    result = db.load("t", data, "--max-record-size", str(size))
    assert_refused(db, result, 3, "limit")
    assert "--max-record-size" in result.stderr
    db.load("t", data, "--max-record-size", f"{size + 10}B").check()


def test_an_endless_record_is_refused_without_waiting_for_its_end(db):
    with harness.Process("cat", db.file('1,one\n2,"'), "/dev/zero", stdout=subprocess.PIPE) as cat:
        result = db.load("t", Path("-"), "--max-record-size", "5MB", stdin=cat.popen.stdout)
        cat.popen.stdout.close()
    assert_refused(db, result, 2, "limit")


# Any table, in any dialect, loaded in any way


def random_dialect(rng):
    """COPY's options, which pghaul takes as flags of the same names."""
    dialect = {"format": rng.choice(["csv", "csv", "text"]), "delimiter": rng.choice(",;|\t :"),
               "null": rng.choice(["", "\\N", "NULL", "-"])}
    if dialect["format"] == "csv":
        dialect["quote"] = rng.choice("\"\"'`")
        dialect["escape"] = rng.choice([dialect["quote"], "\\"])
    return dialect


def spell(rng, dialect, value):
    if value is None:
        return dialect["null"]
    if dialect["format"] == "text":
        escapes = {"\\": "\\\\", "\n": "\\n", "\r": "\\r",
                   dialect["delimiter"]: "\\" + dialect["delimiter"]}
        return value.translate(str.maketrans(escapes))
    quote, escape = dialect["quote"], dialect["escape"]
    plain = value != dialect["null"] and not set(value) & {quote, dialect["delimiter"], "\r", "\n"}
    if plain and rng.random() < 0.8:
        return value
    return quote + value.translate(str.maketrans({c: escape + c for c in (quote, escape)})) + quote


def random_column(rng, sql_type, count, unusual):
    kind = values.TYPES[sql_type]
    pool = [None] * 10 + kind.sample(rng, 50) + list(kind.unusual if unusual else ())
    return rng.choices(pool, k=count)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(int(os.environ.get("PGHAUL_TEST_SEEDS", 40))))
def test_any_table_and_dialect_gives_the_servers_rows(db, seed):
    rng = random.Random(seed)
    dialect, wire = random_dialect(rng), rng.choice(["auto", "auto", "binary", "text"])
    types = rng.choices([*values.TYPES, *["text"] * 10], k=rng.randint(1, 8))
    count = rng.choice([1, 30, 300])
    columns = [random_column(rng, sql_type, count, wire != "binary") for sql_type in types]
    ending = rng.choice(["\n", "\n", "\r\n", "\r"])
    data = "".join(dialect["delimiter"].join(spell(rng, dialect, value) for value in row) + ending
                   for row in zip(map(str, range(count)), *columns))

    definition = ", ".join(f"c{n} {sql_type}" for n, sql_type in enumerate(types))
    db.sql(f"""{values.SETUP}; DROP TABLE t, theirs;
               CREATE TABLE t (id int, {definition}); CREATE TABLE theirs (LIKE t)""")
    db.copy("theirs", data, ", ".join(
        "{} '{}'".format(name, value.replace("'", "''")) for name, value in dialect.items()))
    flags = [*(f"--{name}={value}" for name, value in dialect.items()), f"--wire={wire}",
             f"--jobs={rng.randint(1, 4)}", "--set=datestyle=" + db.value("SHOW datestyle"),
             f"--batch-size={rng.choice(['1', '1', '2', '7', '1B', '500B', '4kB', '1MB'])}",
             *rng.choice([[], [], ["-1"], ["--commit-size=20"]])]
    report = db.load("t", data, *flags).check().report

    assert (report["rows"], report["bytes"]) == (count, len(data.encode()))
    query = "SELECT r::text FROM {} r ORDER BY id"
    assert db.rows(query.format("t")) == db.rows(query.format("theirs")), flags
