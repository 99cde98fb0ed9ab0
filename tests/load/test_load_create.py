"""--create and --dry-run."""

import gzip
import signal
import subprocess

import pytest

PARALLEL = ("-j3", "--batch-size", "40")
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def columns(db, table="t"):
    return db.rows("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
                   " WHERE attrelid = to_regclass(%s) AND attnum > 0 ORDER BY attnum", (table,))


def relations(db):
    return db.rows("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace")


def side_by_side(pairs):
    rows = [[f"c{n}" for n in range(len(pairs))], *zip(*pairs)]
    return "".join(",".join(f'"{v}"' if v else "" for v in row) + "\n" for row in rows)


def test_types_are_chosen_so_that_nothing_is_lost(db):
    cases = {
        ("1", "-999999999999999999"): "bigint", ("0", ""): "bigint",
        ("1", "0.10"): "numeric", ("1.5e3", "1e-7"): "numeric",
        ("TRUE", "false"): "boolean", ("2024-02-29", ""): "date",
        ("2024-02-29", "2024-03-01 10:00:00.5"): "timestamp without time zone",
        ("2024-03-01T10:00:00Z", "2024-03-01 10:00+02"): "timestamp with time zone",
        (UUID, UUID): "uuid",
        **dict.fromkeys([
            ("", ""), ("1", "007"), ("1", "+49"), ("1", "1" * 20), ("1", "12E3"), ("1", "NaN"),
            ("1.5", "00.5"), ("1", "-"), ("t", "f"), ("yes", "no"), ("true", "1"),
            ("2024-02-29", "2024-02-30"), ("2024-03-01 10:00", "2024-03-01 10:00+02"),
            ("2024-03-01 10:00:00.1234567", ""), (UUID, UUID.replace("-", "")),
            ("1,234", "5,678"), ("03/04/2024", "04/05/2024"), ("25/03/2024", "03/25/2024"),
            ("1,5", "1.5"), ("1.2.2024", "1.2.3")], "text"),
    }
    data = side_by_side(list(cases))
    db.load("t", data, "--create").check()
    assert [kind for _, kind in columns(db)] == list(cases.values())
    db.sql("CREATE TABLE theirs (LIKE t)")
    db.copy("theirs", data, "FORMAT csv, HEADER")
    assert db.copy_out("t") == db.copy_out("theirs")


def test_local_spellings_count_where_the_data_shows_the_reading(db):
    data = "a;b;c;d\n1.234,5;25.03.2024;1.234;3/25/2024\n2;01.02.2024;5.678;1/2/2024\n"
    db.load("t", data, "--create").check()
    assert [kind for _, kind in columns(db)] == ["numeric", "date", "text", "date"]
    assert db.copy_out("t") == b"1234.5,2024-03-25,1.234,2024-03-25\n" \
                               b"2,2024-02-01,5.678,2024-01-02\n"


def test_a_flag_settles_an_ambiguous_column(db):
    db.load("t", 'a,b\n"1,234",03/04/2024\n', "--create", "--decimal", ",",
            "--date-order", "dmy").check()
    assert db.copy_out("t") == b"1.234,2024-04-03\n"


def test_a_spelling_that_first_shows_late_in_a_file_is_loaded(db):
    db.load("t", "a;b\n" + "1;2024-01-01\n" * 5000 + "1,5;25.03.2024\n", "--create").check()
    assert db.rows("SELECT max(a)::text, max(b)::text FROM t") == [("1.5", "2024-03-25")]


def test_every_row_of_every_file_counts(db):
    first = db.file(gzip.compress(b"a,b,c\n" + b"1,2,3\n" * 100000 + b"007,2,3\n"))
    db.load("t", "c,b,a\n1,2.5,3\n", first, "--create", "-j2").check()
    assert columns(db) == [("a", "text"), ("b", "numeric"), ("c", "bigint")]
    assert db.value("SELECT count(*) FROM t") == 100002


@pytest.mark.parametrize("good, misfit", [("7", "007"), ("2024-01-01", "2024-01-01 10:00")])
def test_a_misfit_beyond_a_pipes_sample_is_a_bad_row(db, good, misfit):
    data = "a,b\n" + f"{good},{'x' * 1000}\n" * 9000 + f"{misfit},x\n"
    failed = db.load("t", None, "--create", stdin=data).check(1)
    assert "stdin:9002" in failed.stderr and relations(db) == []
    result = db.load("t", None, "--create", "--rejects", db.path("bad"), stdin=data).check(3)
    assert (result.report["rows"], result.report["rejected"]) == (9000, 1)
    assert db.rows("SELECT DISTINCT a::text FROM t") == [(good,)]


@pytest.mark.parametrize("data, flags, names", [
    (' Order ID ,"a""; DROP",Select,Größe\n1,2,3,4\n', (),
     ["order_id", 'a";_drop', "select", "größe"]),
    ("1,2\n", ("--no-header",), ["column1", "column2"]),
    ("1,2\n", ("--columns", 'A,"B b"'), ["a", "B b"]),
    ("a,b\n1,2\n", ("--columns", "a,b"), ["a", "b"]),
    ("x,x\n1,2\n", ("--header", "--columns", "a,b"), ["a", "b"]),
    ("Kd Nr,junk,v\n1,x,2\n", ("--map", "Kd Nr=id", "--ignore-column", "junk"), ["id", "v"]),
    ("Sales report\n\na;b\n1;2\n", (), ["a", "b"]),
])
def test_names_match_the_same_input_again(db, data, flags, names):
    db.load('"My T"', data, "--create", *flags).check()
    assert columns(db, '"My T"') == [(name, "bigint") for name in names]
    again = db.load('"My T"', data, "--create", *flags).check()
    assert "exists already" in again.stderr
    assert db.value('SELECT count(*) FROM "My T"') == 2


@pytest.mark.parametrize("data, message", [
    ("1,2\n3,4\n", "--no-header"), ("", "no columns"),
    ("a,b\n" + "1,2\n" * 500 + "3\n", "public.t was dropped again"),
])
def test_a_failure_leaves_no_table(db, data, message):
    assert message in db.load("t", data, "--create", *PARALLEL).check(1).stderr
    assert relations(db) == []


@pytest.mark.parametrize("header, names", [
    ("a,A", ["a", "a_2"]), ("a,,b", ["a", "column2", "b"]), (",a", ["column1", "a"]),
    ("a" * 64 + "," + "a" * 65, ["a" * 63, "a" * 61 + "_2"]), ("xmin,b", ["xmin_", "b"]),
    ("é" * 40 + ",b", ["é" * 31, "b"]),
])
def test_a_name_that_cannot_be_used_is_made_up_and_found_again(db, header, names):
    row = tuple(range(len(names)))
    data = f"{header}\n{','.join(map(str, row))}\n"
    assert "so its column is named" in db.load("t", data, "--create").check().stderr
    assert columns(db, "t") == [(name, "bigint") for name in names]
    db.load("t", data).check()
    assert db.rows("SELECT * FROM t") == [row, row]


def test_years_may_be_names_beside_words(db):
    db.load("t", "country,area,1990,2000\nChad,12,5,6\nPeru,13,7,8\n", "--create",
            "--header").check()
    assert [name for name, _ in columns(db, "t")] == ["country", "area", "1990", "2000"]


def test_a_few_commas_do_not_make_a_list_a_number(db):
    db.load("t", 'id,tags\n1,7\n2,"3,10"\n3,"3,1"\n', "--create").check()
    assert db.rows("SELECT tags FROM t ORDER BY id") == [("7",), ("3,10",), ("3,1",)]


@pytest.mark.parametrize("usual, stray", [
    ("1.401", "1,85"), ("03/04/2024", "31/03/2024"), ("0.5", ".5"), ("12", "1234567890123456789"),
    ("2024-03-14 01:05:00", "2024-03-14 01:05:00.1234567"), ("2024-03-14", "soon"),
])
@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_stray_value_makes_text_and_is_named(db, usual, stray, place):
    values = [usual] * place + [stray] + [usual] * (3000 - place)
    data = "id,v\n" + "".join(f'{n},"{value}"\n' for n, value in enumerate(values))
    stderr = db.load("t", data, "--create").check().stderr
    assert db.rows("SELECT v FROM t ORDER BY id") == [(value,) for value in values]
    assert f'"{usual if "/" in usual else stray}"' in stderr


def test_an_interrupt_leaves_no_table(db):
    process = db.start_pghaul("load", "-t", "t", "--create", db.file("a\n1\n"), "-",
                              stdin=subprocess.PIPE)
    db.wait_for("SELECT to_regclass('t') IS NOT NULL")
    process.signal(signal.SIGINT)
    process.wait(close_stdin=False).check(130)
    assert relations(db) == []


def test_a_table_that_was_there_or_has_rows_outlives_a_failure(db):
    good = "a,b\n" + "1,2\n" * 500
    path = db.file(good + "3\n")
    flags = ("--create", "-j1", "--commit-size", "100")
    db.load("t", path, *flags).check(1)
    assert db.value("SELECT count(*) FROM t") == 500
    path.write_text(good + "3,4\n")
    db.load("t", path, *flags, "--resume").check()
    assert db.value("SELECT count(*) FROM t") == 501
    db.sql("TRUNCATE t")
    db.load("t", good + "3\n", "--create").check(1)
    assert columns(db)


def test_the_key_of_on_conflict_is_the_primary_key(db):
    db.load("t", "id,v\n1,a\n1,b\n", "--create", "--on-conflict", "update", "--key", "id").check()
    assert db.rows("TABLE t") == [(1, "b")]


def test_a_dry_run_prints_the_statement_that_would_be_run(db):
    data = "Id,Day\n1,2024-01-02\n"
    result = db.load("t", data, "--create", "--dry-run").check()
    assert relations(db) == []
    db.sql(result.stdout[:result.stdout.index(";")])
    assert columns(db) == [("id", "bigint"), ("day", "date")]


def test_a_dry_run_shows_the_mapping_and_the_rows_as_stored(db):
    db.sql("CREATE TABLE t (id serial, price numeric(6, 2), ok bool, note text)")
    data = 'ok,price,note\nyes,1.005,"a\n\x1b[2J"\n' + "no,2,\n" * 9
    out = db.load("t", data, "--dry-run", "--replace").check().stdout
    for part in ("mode: replace", "delimiter ','", "field 1 -> ok boolean",
                 "id integer takes its default", "1.01  | t  | a\\n\\x1b[2J\n"):
        assert part in out
    assert out.count("2.00  | f  | \\N\n") == 4
    assert db.rows("SELECT is_called FROM t_id_seq") == [(False,)]


def test_a_dry_run_that_may_not_write_shows_the_rows_as_sent(db):
    db.sql("CREATE TABLE t (a bool, b int)")
    out = db.load("t", "yes,1\n", "--dry-run",
                  "--set", "default_transaction_read_only=on").check().stdout
    assert "would be sent" in out and "yes | 1" in out


@pytest.mark.threaded
@pytest.mark.parametrize("kind, good, bad", [
    ("int", b"1", b"one"), ("smallint", b"1", b"40000"), ("date", b"Jan 8 1999", b"2024-02-30"),
    ("numeric(3, 1)", b"12.34", b"123"), ("varchar(2)", "éé ".encode(), b"abc"),
    ("inet", b"10.0.0.1", b"nowhere"), ("pg_lsn", b"1/2", b"1"), ("int[]", b"{1}", b"{x}"),
    ("jsonb", b"[1]", b"[1"), ("mood", b"ok", b"sad"),
    ("text NOT NULL", b"x", b""), ("text", "é".encode(), b"\xe9"),
])
def test_a_dry_run_finds_the_value_that_the_load_would(db, kind, good, bad):
    db.sql(f"CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int, v {kind})")
    rows = b"1,%s\n" % good * 600
    path = db.file(rows + b"2,%s\n" % bad + rows)
    for flags in (("--dry-run",), ()):
        assert f"{path}:601" in db.load("t", path, *flags, *PARALLEL).check(1).stderr
    report = db.load("t", path, "--dry-run", "--rejects", db.path("bad")).check(3).report
    assert (report["rows"], report["rejected"]) == (1200, 1)


def test_a_dry_run_takes_the_spellings_that_the_load_takes(db):
    db.sql("CREATE TABLE t (a numeric, b date, c numeric)")
    data = "1,5;25.03.2024;1\n" * 2000 + "2;01.02.2024;1 234\n"
    db.load("t", data, "--dry-run").check()
    db.load("t", data).check()
