"""Files as other programs export them: quoting, NULLs, padding, trailers and headers."""

import csv
import io
import random

import pytest

TINY_BATCHES = ("--jobs", "3", "--batch-size", "1")

every_wire = pytest.mark.parametrize("wire", ["binary", "text"])


@pytest.fixture
def db(shared):
    shared.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared


def load(db, columns, data, *flags, **options):
    db.sql(f"CREATE TABLE IF NOT EXISTS t ({columns})")
    return db.load("t", data, *flags, **options)


def stored(db):
    return db.rows("SELECT * FROM t ORDER BY 1")


def assert_refused(db, result, *words):
    result.check(1)
    assert all(word in result.stderr for word in words), result.stderr
    assert stored(db) == []


def warnings(result):
    return [said["message"] for said in result.report["messages"] if said["level"] == "warning"]


@every_wire
@pytest.mark.parametrize("columns, data, flags, rows", [
    ("id int, a text, b text", "1,NA,NULL\n2,,x\n", ["--null", "NA", "--null", "NULL"],
     [(1, None, None), (2, "", "x")]),
    ("id int, a text, d date", "1,\\N,0000-00-00\n2,,\n",
     ["--null", "\\N", "--null", "", "--null", "0000-00-00"], [(1, None, None), (2, None, None)]),
    ("id int, x float8, d date, a text", '"id","x","d","a"\n"1","","",""\n', [],
     [(1, None, None, "")]),
    ("a int, b int", "1,2\n   \n3,4\n \t\n", [], [(1, 2), (3, 4)]),
    ("id int, name text", 'id, name\n1, Anna\n2, "Tom, Jr"\n', [], [(1, "Anna"), (2, "Tom, Jr")]),
    ("id int, name text", "id,name\n1, Anna\n2, Tom\n", [], [(1, " Anna"), (2, " Tom")]),
    ("id int, a text, b text", '1 ,  x y ," z "\n2,   , "q" \n', ["--trim"],
     [(1, "x y", " z "), (2, None, "q")]),
    ("id int, a text, b text DEFAULT 'd'", "1\n2,x\n3,y,z\n", ["--pad-short-rows"],
     [(1, None, None), (2, "x", None), (3, "y", "z")]),
    ("id int, a text", '1\t"Heroes\n2\t"x"\n3\t12"\n', ["--quote", "none"],
     [(1, '"Heroes'), (2, '"x"'), (3, '12"')]),
    ("k text, v text", 'c,12 \\" ruler\nd,"Lake\\, North"\ne,a\\,b\\\nc\\\\\n',
     ["--escape-anywhere"],
     [("c", '12 " ruler'), ("d", "Lake, North"), ("e", "a,b\nc\\")]),
    ("id int, a text, b text", '1|~|a|b|~|~\n2|~|"x|~|y"|~|\n', ["--delimiter", "|~|"],
     [(1, "a|b", "~"), (2, "x|~|y", None)]),
    ("id int, a text", "1\ta\r\\\nb\rc\n2\tok\n", ["--escape-anywhere", "--delimiter", "tab"],
     [(1, "a\r\nb\rc"), (2, "ok")]),
    ("id int, a text", "1,a\\\r\nb\r\n2,ok\r\n", ["--escape-anywhere"], [(1, "a\r\nb"), (2, "ok")]),
    ("id int, a text", "1,x\n2,y\n(2 rows)\n\n", ["--skip-footer", "2"], [(1, "x"), (2, "y")]),
    ("id int, a text", "1,x\n2,y\n(2 rows)\n\n", ["--skip-footer", "1"], [(1, "x"), (2, "y")]),
    ("a text, b text, c text", "Al, J\tRome\nBo, K\tOslo\tx\n", ["--pad-short-rows"],
     [("Al, J", "Rome", None), ("Bo, K", "Oslo", "x")]),
    ("id int, a text", "1\x05a,b\n", ["--delimiter", "\\x05"], [(1, "a,b")]),
    ("id int, a text", "1§é\n", ["--delimiter", "§"], [(1, "é")]),
    ("id int, a text", '1,x\n2,"y\nz"\nTotal: "2\n(2 rows)\n', ["--skip-footer", "2"],
     [(1, "x"), (2, "y\nz")]),
    ("id int, a text", "1,drop,x\n", ["--columns", "id,-,a"], [(1, "x")]),
    ("id int, a text", "id,new,a,newer\n1,p,x,q\n", ["--ignore-unknown-columns"], [(1, "x")]),
], ids=lambda value: " ".join(map(str, value))[:40] if isinstance(value, list) else "")
def test_an_export_loads_over_either_wire(db, wire, columns, data, flags, rows):
    load(db, columns, data, *flags, "--wire", wire, *TINY_BATCHES).check()
    assert stored(db) == rows


@every_wire
@pytest.mark.parametrize("flags, options", [
    (["--force-null", "a"], "FORCE_NULL (a)"), (["--force-not-null", "b"], "FORCE_NOT_NULL (b)"),
    (["--force-null", "a,b", "--force-not-null", "a"], "FORCE_NULL (a, b), FORCE_NOT_NULL (a)"),
    (["--null", "NA", "--force-null", "*", "--force-not-null", "b"],
     "NULL 'NA', FORCE_NULL (id, a, b), FORCE_NOT_NULL (b)"),
])
def test_nulls_are_forced_as_copy_forces_them(db, wire, flags, options):
    data = '1,,\n2,"",""\n3,NA,NA\n4,"NA","NA"\n'
    load(db, "id int, a text, b text", data, *flags, "--wire", wire).check()
    ours = stored(db)
    db.sql("TRUNCATE t")
    db.copy("t", data, f"FORMAT csv, {options}")
    assert ours == stored(db)


@pytest.mark.parametrize("columns, data, flags, words", [
    ("id int, n text, m text", '1\t"Heroes\tx\n2\tfoo\ty\n3\t12"\tz\n', [], ["--quote"]),
    ("id text, title text, y int", 't1\t"Open\t1990\nt2\tPlain\t1991\nt3\tA 12" single\t1992\n', [],
     ["--quote"]),
    ("id int, a text", '1\t"Quoted"\n2\t12" single\n', [], ["--quote"]),
    ("id int, a text", '1,"Blue" Monday\n', [], [":1: ", "closing quote", "--quote none"]),
    ("id int, a text", '1,x\n2,"Al "Big" Jo"\n', [], [":2: ", "closing quote"]),
    ("code text, rate text", '"Job\nCode",Rate\na,b\n', ["--skip", "1", "--no-header"],
     ["--skip", "inside"]),
    ("id int, a text, b text", "1,x,y\n" * 9 + "2,x\n" + "1,x,y\n" * 9, [], ["--pad-short-rows"]),
    ("id int, a text", "1,x\n" * 9 + "9 rows\n", [], ["--skip-footer 1"]),
    ("id int, a text, b text", "id,a,b,new,newer\n1,x,y,p,q\n", [],
     ['"new"', '"newer"', "--ignore-unknown-columns"]),
    ("id int, a text, b text", "id,a\n1,x\n", ["--require-all-columns"], ['"b"']),
    ("name text, town text", "Kunde,Ort\nx,y\n", ["--require-all-columns"], ['"Kunde"']),
    ("name text, price numeric", "Apfel;1,50\nKiwi;0,99\n", [], ["--delimiter"]),
    ("v numeric, w numeric", "v;w\n1,250;3,5\n2,500;4,75\n1.5;2,25\n", [], ["--decimal"]),
    ("id int, v numeric", "id;v\n" + "1;1.250\n" * 19 + "2;1,5\n", [], ["--decimal"]),
    ("id int, v numeric", '1,"1,250"\n' * 90 + "2,0.0\n" * 10, [], ["--decimal"]),
    ("id int, v date", "1,03.04.2024\n2,05.04.2024\n3,12/31/9999\n", [], ["--date-order"]),
    ("id int, v date", "1,03/04/2024\n" * 10 + "2,31/02/2024\n", [], [":1: ", "--date-order"]),
    ("v date, w date", "03/04/2024,25/04/2024\n04/13/2024,26/04/2024\n", [], ["--date-order"]),
    ("id int, v date", "1;45.000\n", ["--decimal", ",", "--column-format", "v=excel"], ["45.000"]),
    ("name text, town text", "name,town\nal,x\ntown,name\ny,bo\n", [], [":3: ", "header"]),
])
def test_a_refusal_names_the_cause_and_the_flag(db, columns, data, flags, words):
    assert_refused(db, load(db, columns, data, *flags), *words)


def test_a_stray_quote_never_takes_good_rows_into_the_rejects(db):
    data = '1,"open\n2,fine\n3,"closed" here\n4,fine\n'
    assert_refused(db, load(db, "id int, a text", data, "--rejects", db.path("bad.csv")), ":1: ")


@pytest.mark.parametrize("columns, header",
                         [("customer_name text, customer_city text", "CustomerName,CustomerCity"),
                          ("customer_name text, customer_city text", "Customer-Name,customer.city"),
                          ('"CustomerName" text, "CustomerCity" text',
                           "customer_name,CUSTOMER CITY"),
                          ('"όνομα" text, "ήπειρος" text', "Όνομα,Ήπειρος"),
                          ('"straße" text, "é" text', "STRASSE,e\u0301")])
def test_a_header_is_known_however_it_is_spelt(db, columns, header):
    load(db, columns, f"{header}\nx,y\n").check()
    assert stored(db) == [("x", "y")]


def test_an_exact_name_wins_over_a_like_one(db):
    load(db, 'ab text, a_b text, "AB" text', "AB,a_b,ab\n3,2,1\n").check()
    assert stored(db) == [("1", "2", "3")]


@pytest.mark.threaded
@every_wire
@pytest.mark.parametrize("repeat", ["name,town", "name, town", '\ufeff"Name","Town"'])
def test_a_repeated_header_is_skipped_and_counted(db, wire, repeat):
    data = f"name,town\nal,x\n{repeat}\nbo,y\n{repeat}\n"
    result = load(db, "name text, town text", data, "--wire", wire, *TINY_BATCHES).check()
    assert stored(db) == [("al", "x"), ("bo", "y")]
    assert result.report["skipped"] == 2
    assert len(warnings(result)) == 1 and "repeated" in result.stderr


def test_a_header_in_another_order_than_the_columns_is_a_warning(db):
    result = load(db, "name text, town text", "town,x,name\nRome,1,Bo\n",
                  "--columns", "name,-,town", "--header").check()
    assert "another order" in result.stderr


def test_rejects_load_again_with_the_same_flags(db):
    bad = db.path("bad.csv")
    flags = ("--skip-footer", "1", "--delimiter", "||", "--trim")
    load(db, "id int, a text", "id||a\n1|| x\nZ|| y\nend\n", *flags, "--rejects", bad).check(3)
    db.load("t", bad.read_text().replace("Z", "2"), *flags).check()
    assert stored(db) == [(1, "x"), (2, "y")]


def escaped(rows, delimiter):
    def spell(value):
        return "".join("\\" + char if char in '\\\n\r"' + delimiter else char for char in value)
    return "".join(delimiter.join(map(spell, row)) + "\n" for row in rows)


def quoted(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter="\x01", quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().replace("\x01", delimiter)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("write, delimiter, flags",
                         [(escaped, ",", ["--escape-anywhere"]),
                          (escaped, "\t", ["--escape-anywhere", "--quote", "none"]),
                          (escaped, "|~", ["--escape-anywhere"]),
                          (quoted, "|~|", []),
                          (quoted, "~~", ["--trim"]),
                          (quoted, ",", ["--trim", "--pad-short-rows"])])
def test_random_values_survive_each_dialect(db, seed, write, delimiter, flags):
    rng = random.Random(seed)

    def value():
        return "".join(rng.choices('ab ,|~\t"\\\n\ré', k=rng.choice([1, 3, 9, 150])))

    rows = [(f"{n:04}", value(), value()) for n in range(600)]
    load(db, "id text, a text, b text", write(rows, delimiter) + "trailer\n", *flags, "--delimiter",
         delimiter, "--skip-footer", "1", "--batch-size", rng.choice(["1", "1kB", "1MB"]),
         "-j2").check()
    assert stored(db) == rows
