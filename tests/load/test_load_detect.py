"""Files as people save them: delimiters, encodings, title lines and the header's names."""

import gzip

import pytest

TABLE = "id int, full_name text, größe numeric, kept text DEFAULT 'default'"
ROWS = [(1, "Zoë; a|b, c", 3), (2, "two\nlines 𝄞", None), (3, None, 5)]
HEADER = ("id", "full_name", "größe")


@pytest.fixture(autouse=True)
def table(db):
    db.sql(f"CREATE TABLE t ({TABLE})")


def spell(rows, delimiter=",", end="\n"):
    def cell(value):
        return "" if value is None else f'"{value}"' if value in (ROWS[0][1], ROWS[1][1]) else value
    return "".join(delimiter.join(str(cell(value)) for value in row) + end for row in rows)


def clean(delimiter=",", end="\n"):
    return spell([HEADER, *ROWS], delimiter, end)


def stored(db, table="t"):
    return db.rows(f"TABLE {table} ORDER BY 1")


def assert_loaded(db):
    assert stored(db) == [(*row, "default") for row in ROWS]


def assert_refused(db, result, line, *words, table="t"):
    [error] = result.check(1).report["errors"]
    assert error["line"] == line and all(word in result.stderr for word in words), result.stderr
    assert stored(db, table) == []


def detected(result):
    return result.report["inputs"][0]["detected"]


FORMS = {
    "semicolon delimiter, header": clean(";"),
    "tab delimiter, header": clean("\t", "\r\n"),
    "pipe delimiter, header": "\ufeff" + clean("|"),
    "sep= line, semicolon delimiter, header": "sep=;\r\n" + clean(";", "\r\n"),
    "trailing delimiter, header": clean(",", ",\n"),
    "UTF-16LE, tab delimiter, header": ("\ufeff" + clean("\t", "\r\n")).encode("utf-16-le"),
    "UTF-16BE, header": gzip.compress(("\ufeff" + clean()).encode("utf-16-be")),
    "UTF-32LE, header": ("\ufeff" + clean()).encode("utf-32-le"),
    "3 rows above the header, header": 'Sales 2024,,\n,,\n"By\nregion"\n' + clean(),
    "semicolon delimiter, 2 rows above the header, header": "Sales, all, 2024\n\n" + clean(";"),
    "header": spell([(" GRÖßE\u00a0", "Full Name", " ID"), *(row[::-1] for row in ROWS)]),
}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("found", FORMS)
def test_each_form_gives_the_clean_files_rows(db, found, piped):
    result = db.load("t", None, stdin=FORMS[found]) if piped else db.load("t", FORMS[found])
    assert detected(result.check()) == found and found in result.stderr
    assert_loaded(db)


@pytest.mark.parametrize("delimiter, end", [(";", "\n"), ("\t", "\n"), ("|", "|\n"), (",", ",\n")])
def test_the_delimiter_is_found_with_no_header(db, delimiter, end):
    db.load("t", spell(ROWS, delimiter, end), "--columns", "id,full_name,größe").check()
    assert_loaded(db)


def test_titles_are_counted_and_lines_keep_their_numbers(db):
    data = ("\ufeffsep=;\nReport\n\n" + clean(";")).encode("utf-16-le")
    assert_refused(db, db.load("t", data + "x;y;1\n".encode("utf-16-le")), 9, '"x"')
    assert db.load("t", data).check().report["tables"][0]["skipped"] == 2


@pytest.mark.parametrize("columns, data", [
    ("a text", "a;b\n1;2\n3;4\n"), ("a text", "Report\na\nb\n"), ("a text", "x|\ny|\n"),
    ("a text, b text", "x;y,z\n1;2,3\n"), ("a text, b int", "x;1,5\ny;2,5\n"),
    ("a text, b text", "b,\nx,\n"),
])
def test_what_copy_can_read_is_read_as_copy_does(db, columns, data):
    db.sql(f"CREATE TABLE ours ({columns}); CREATE TABLE theirs ({columns})")
    db.copy("theirs", data)
    assert detected(db.load("ours", data).check()) is None
    assert stored(db, "ours") == stored(db, "theirs")


def test_two_delimiters_that_both_fit_are_refused_until_a_flag_chooses(db):
    db.sql("CREATE TABLE two (a text, b text)")
    assert_refused(db, db.load("two", "x;y|z\n"), 1, "semicolon", "pipe", "--delimiter",
                   table="two")
    db.load("two", "sep=;\nx;y|z\n", "--delimiter", "|").check()
    assert stored(db, "two") == [("x;y", "z")]


@pytest.mark.parametrize("above", ["Report,\n", "x,1\n"])
def test_what_could_be_a_row_is_not_dropped_as_a_title(db, above):
    db.sql("CREATE TABLE two (a text, b text)")
    assert_refused(db, db.load("two", above + "a,b\nc,d\n"), 1, "--skip 1", table="two")
    db.load("two", above + "a,b\nc,d\n", "--skip", 1).check()
    assert stored(db, "two") == [("c", "d")]


@pytest.mark.parametrize("row", ["4,short,\n", "4,long,1,x\n"])
def test_a_row_that_contradicts_the_trailing_delimiter_is_bad(db, row):
    assert_refused(db, db.load("t", clean(",", ",\n") + row), 6, "the row has")


@pytest.mark.parametrize("tail, cause", [(b"4", "middle of a"), (b"\x00\xd8", "middle of a"),
                                         (b"\x00\xdcx\x00\n\x00", "not a character")])
def test_a_bad_or_cut_utf16_character_fails_at_its_line(db, tail, cause):
    data = ("\ufeffid,full_name\n" + "1,𝄞 clef\n" * 20000).encode("utf-16-le")
    assert_refused(db, db.load("t", data + tail), 20002, cause)
    db.load("t", data).check()
    assert db.rows("SELECT full_name, count(*) FROM t GROUP BY 1") == [("𝄞 clef", 20000)]


@pytest.mark.parametrize("name, codec", [("UTF-16", "utf-16-be"), ("utf-16le", "utf-16-le"),
                                         ("MACINTOSH", "mac_roman"), ("CP850", "cp850")])
def test_encodings_that_the_server_lacks_are_converted(db, name, codec):
    db.load("t", "größe;full name\n1;Zoë\n".encode(codec), "--encoding", name).check()
    assert db.rows("SELECT größe, full_name FROM t") == [(1, "Zoë")]


@pytest.mark.parametrize("before", [0, 20000])
@pytest.mark.parametrize("text, codec, name", [("café au lait", "cp1252", "WIN1252"),
                                               ("привет", "cp1251", "WIN1251")])
def test_text_that_is_not_utf8_names_the_flag(db, text, codec, name, before):
    data = ("id,full_name\n" + "1,plain\n" * before + f"2,{text}\n").encode(codec)
    assert_refused(db, db.load("t", data), before + 2, "with --encoding\n")
    db.load("t", data, "--encoding", name).check()
    assert db.value("SELECT full_name FROM t WHERE id = 2") == text


@pytest.mark.parametrize("data, flags, hint", [
    (clean().encode("utf-16-be"), [], "with --encoding\n"),
    (clean().encode("utf-16-be"), ["--encoding", "UTF-16LE"], "--encoding UTF-16BE"),
    ("1,Zoë".encode("utf-16-be"), ["--encoding", "UTF-16"], "UTF-16LE or --encoding UTF-16BE"),
    ("id,größe\n1,2\n".encode("latin-1"), [], "with --encoding\n"),
    (("\ufeff" + clean()).encode("utf-16-le"), ["--encoding", "LATIN1"], "--encoding UTF-16LE"),
])
def test_a_file_in_another_encoding_is_refused(db, data, flags, hint):
    assert hint in db.load("t", data, *flags).check(1).stderr


def test_rejects_take_stray_bad_bytes_but_not_a_file_of_them(db):
    data, flags = b"id,full_name\n" + b"1,caf\xe9\n" * 10, ("--rejects", db.path("bad"))
    assert_refused(db, db.load("t", data, *flags), 2, "with --encoding\n")
    db.load("t", data + "2,café\n".encode(), *flags).check(3)
    assert flags[1].read_bytes() == data


@pytest.mark.parametrize("header, words, flags, row", [
    ("id;ful_name", ['"full_name"', "--map ful_name=full_name", "--ignore-column ful_name"],
     ["--map", "ful_name=full_name"], (1, "2")),
    ("id;Extra Cell", ["--ignore-column 'Extra Cell'"], ["--ignore-column", "extra cell"],
     (1, None)),
    ("id;id", ["twice", "--map", "--ignore-column id"], ["--ignore-column", "id"], (1, None)),
    ("id;id", ["twice"], ["--map", "id=full_name"], (1, "2")),
    ("id;id", ["twice"], ["--map", "id=full_name", "--map", "id=id"], (2, "1")),
    (";id;full_name", ["no name", "--ignore-column ''"], ["--ignore-column", ""], (1, "2")),
])
@pytest.mark.parametrize("wire", ["binary", "text"])
def test_a_wrong_name_is_refused_until_a_flag_places_it(db, header, words, flags, row, wire):
    data = f"Report\n{header}\n" + "9;" * (header.count(";") - 1) + "1;2\n"
    assert_refused(db, db.load("t", data), 2, *words)
    db.load("t", data, *flags, "--wire", wire).check()
    assert db.rows("SELECT id, full_name FROM t") == [row]


@pytest.mark.parametrize("flags, code", [
    (["--map", "nope=kept"], 1), (["--map", "id=nope"], 1), (["--ignore-column", "nope"], 1),
    (["--map", "nope"], 2),
])
def test_a_flag_that_matches_nothing_is_an_error(db, flags, code):
    assert "nope" in db.load("t", clean(), *flags).check(code).stderr
    assert stored(db) == []


@pytest.mark.parametrize("data, flags", [
    (("\ufeffReport\n" + clean(";", ";\n") + "BAD;é;1;\n").encode("utf-16-le"), []),
    ("top\nid|x|full_name\n1|x|a\nBAD|x|é\n".encode("cp850"),
     ["--encoding", "CP850", "--skip", 1, "--ignore-column", "x"]),
    ("1;a\n2;b\nBAD;é\n".encode(), ["--columns", "id,full_name"]),
], ids=["utf-16", "converted", "no header"])
def test_a_corrected_rejects_file_loads_with_the_same_flags(db, data, flags):
    bad = db.path("bad")
    db.load("t", data, *flags, "--rejects", bad).check(3)
    db.load("t", bad.read_bytes().replace(b"BAD", b"77"), *flags).check()
    assert db.rows("SELECT full_name FROM t WHERE id = 77") == [("é",)]


def test_each_file_has_its_own_shape(db):
    *others, last = FORMS.values()
    db.load("t", last, *map(db.file, others), "--batch-size", 1).check()
    assert stored(db) == [(*row, "default") for row in ROWS for _ in FORMS]


def test_a_resume_finds_the_same_shape(db):
    db.sql("ALTER TABLE t ADD CONSTRAINT early CHECK (id < 700)")
    rows = "".join(f"{n};é;\n" for n in range(1000))
    path = db.file(f"\ufeffReport\n\nid;full name;\n{rows}".encode("utf-16-le"))
    db.load("t", path, "-j1", "--commit-size", 100, "--batch-size", 50).check(1)
    assert db.value("SELECT count(*) FROM t") > 0
    db.sql("ALTER TABLE t DROP CONSTRAINT early")
    db.load("t", path, "--resume", "--commit-size", 100, "--batch-size", 7).check()
    assert db.rows("SELECT id FROM t ORDER BY 1") == [(n,) for n in range(1000)]
