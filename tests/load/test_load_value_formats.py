"""Numbers and dates as people write them: what is detected, and what is never guessed."""

import datetime
import gzip
import random
from decimal import Decimal

import pytest

PAST_SAMPLE = 1500
MARCH_25, APRIL_3, MARCH_4 = (datetime.date(2024, *day) for day in [(3, 25), (4, 3), (3, 4)])

every_wire = pytest.mark.parametrize("wire", ["binary", "text"])


@pytest.fixture
def db(shared):
    shared.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared


def csv(values):
    return "".join(f'{n},"{value}"\n' if value else f"{n},\n" for n, value in enumerate(values, 1))


def load(db, sql_type, values, *flags):
    db.sql(f"CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, v {sql_type})")
    return db.load("t", csv(values), *flags)


def stored(db, expression="v"):
    return [row[0] for row in db.rows(f"SELECT {expression} FROM t ORDER BY id")]


def assert_refused(db, result, line, hint=""):
    [error] = result.check(1).report["errors"]
    assert (error["line"], error["column"]) == (line, "v"), result.stderr
    assert hint in error.get("hint", ""), result.stderr
    assert stored(db) == []


@every_wire
@pytest.mark.parametrize("values, plain, detected", [
    (["1.234", "1.234,5", "-0,25", "1,5E3"], "1234 1234.5 -0.25 1500", "decimal comma"),
    (["1,234", "1,234.50", "-1,000,000"], "1234 1234.50 -1000000", "thousands separators"),
    (["1 234,5", "1\u00a0234,5", "1\u202f234", "NaN"], "1234.5 1234.5 1234 NaN", "decimal comma"),
    (["1'234.5", "\u22121\u2019234"], "1234.5 -1234", "thousands separators"),
    (["1,234", "0,125"], "1.234 0.125", "decimal comma"),
    (["38,007"] * 99 + ["0,125"] * 2, "38.007 " * 99 + "0.125 " * 2, "decimal comma"),
    (["1.234", "12"], "1.234 12", None),
])
def test_numbers_are_read_as_their_column_shows(db, wire, values, plain, detected):
    result = load(db, "numeric", values, "--wire", wire).check()
    assert stored(db, "v::text") == plain.split()
    assert result.report["inputs"][0].get("detected") == detected


@pytest.mark.parametrize("sql_type", ["int", "bigint", "real", "float8", "amount"])
def test_every_number_type_is_respelled(db, sql_type):
    db.sql("CREATE DOMAIN amount AS numeric(12, 2)")
    load(db, sql_type, ["1.234", "1.000.000", "7"], "--wire", "binary").check()
    assert stored(db) == [1234, 1000000, 7]


@every_wire
@pytest.mark.parametrize("values", [
    ["03.04.2024", "25.03.2024"], ["4/3/2024", "3/25/2024"], ["2024/04/03", "2024.3.25"],
    ["3. 4. 2024.", "25-03-2024"], ["2024-04-03", "25/03/2024"],
])
def test_dates_are_read_as_their_column_shows(db, wire, values):
    load(db, "date", values, "--wire", wire).check()
    assert stored(db) == [APRIL_3, MARCH_25]


def test_timestamps_keep_their_time(db):
    values = ["25.03.2024 9:05", "03.04.2024, 1:30:15 PM", "3.4.2024T10:00+02", "3 April 2024"]
    load(db, "timestamptz", values, "--set", "timezone=UTC").check()
    assert stored(db, "(v AT TIME ZONE 'UTC')::text") == [
        "2024-03-25 09:05:00", "2024-04-03 13:30:15", "2024-04-03 08:00:00", "2024-04-03 00:00:00"]


@pytest.mark.parametrize("flags", [("--jobs", "3", "--batch-size", "7", "--wire", "binary"),
                                   ("--wire", "text"), ("--on-conflict", "update")])
def test_each_column_has_its_own_spelling_and_text_is_left_alone(db, flags):
    rng = random.Random(5)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a numeric, b numeric, c date, d date, e text)")
    rows, lines = [], []
    for n in range(3000):
        amount = Decimal(rng.randrange(-10 ** 12, 10 ** 12) // 10 ** rng.randrange(12)) / 100
        day = MARCH_25 + datetime.timedelta(rng.randrange(9000))
        german = format(amount, rng.choice([",f", "f"])).translate(str.maketrans(",.", ".,"))
        rows.append((n, amount, amount, day, day, german))
        lines.append(f"{n};{german};{amount:,f};{day:%d.%m.%Y};{day:%m/%d/%Y};{german}\n")
    db.load("t", "".join(lines), "--delimiter", ";", *flags).check()
    assert db.rows("SELECT * FROM t ORDER BY id") == rows


@pytest.mark.parametrize("sql_type, value, flag", [
    ("date", "03/04/2024", "--date-order"), ("timestamp", "Wed 10:00 03.04.2024", "--date-order"),
    ("numeric", "1,234", "--decimal"), ("int", "1,234", "--decimal"),
])
def test_two_readings_load_nothing(db, sql_type, value, flag):
    result = load(db, sql_type, ["", value], "--rejects", db.path("bad.csv"))
    assert_refused(db, result, 2, flag)


@pytest.mark.parametrize("sql_type, value, flags, expected", [
    ("date", "03/04/2024", ("--date-order", "dmy"), APRIL_3),
    ("date", "03/04/2024", ("--date-order", "mdy", "--set", "datestyle=dmy"), MARCH_4),
    ("date", "03/04/2024", ("--set", "DateStyle=ISO, DMY"), APRIL_3),
    ("date", "03/04/24", ("--set", "datestyle=dmy"), APRIL_3),
    ("numeric", "1,234", ("--decimal", ","), Decimal("1.234")),
    ("numeric", "1,234", ("--decimal", "."), 1234),
    ("numeric", "1.234", ("--decimal", ","), 1234),
])
def test_a_flag_chooses(db, sql_type, value, flags, expected):
    load(db, sql_type, [value], *flags).check()
    assert stored(db) == [expected]


def test_a_flag_wins_over_the_data(db):
    assert_refused(db, load(db, "date", ["25/03/2024"], "--date-order", "mdy"), 1, "dmy")


@pytest.mark.parametrize("flag", ["--decimal=;", "--date-order=dym"])
def test_a_wrong_flag_value_is_wrong_usage(db, flag):
    assert flag.split("=")[0] in load(db, "date", [], flag).check(2).stderr


@pytest.mark.parametrize("wire", ["auto", "text"])
@pytest.mark.parametrize("order, value", [("dmy", "25/03/24"), ("dmy", "03-Apr-24"),
                                          ("mdy", "12/15/00"), ("mdy", "1/2/69"),
                                          ("ymd", "70-1-2")])
def test_a_short_year_is_read_as_the_server_reads_it_under_the_order(db, wire, order, value):
    load(db, "date", [value], "--date-order", order, "--wire", wire).check()
    db.sql(f"BEGIN; SET LOCAL datestyle = {order}")
    expected = db.value("SELECT %s::date", [value])
    db.sql("COMMIT")
    assert stored(db) == [expected]


@pytest.mark.parametrize("sql_type, value, flags", [
    ("timestamptz", "1704100101", ()), ("date", "240325", ("--date-order", "dmy")),
    ("timestamp", "20240325101500", ()), ("date", "45376", ()),
])
def test_a_bare_number_is_no_date(db, sql_type, value, flags):
    assert_refused(db, load(db, sql_type, [value], *flags), 1, "--column-format")


@every_wire
@pytest.mark.parametrize("form, spell", [
    ("epoch", lambda at: f"{at.timestamp():.0f}"),
    ("epoch-ms", lambda at: f"{at.timestamp() * 1000:.0f}"),
    ("epoch-us", lambda at: f"{at.timestamp():.0f}000000"),
    ("excel", lambda at: f"{at.timestamp() / 86400 + 25569:.11f}"),
    *[(pattern, lambda at, pattern=pattern: at.strftime(pattern)) for pattern in [
        "%Y%m%d%H%M%S", "%d/%b/%Y:%H:%M:%S %z", "%A, %B %e %Y %I:%M:%S.%f %p", "%Y-%j %T",
        "%FT%TZ"]],
])
def test_a_column_format_reads_what_python_writes(db, wire, form, spell):
    rng = random.Random(3)
    start = datetime.datetime(1950, 1, 1, tzinfo=datetime.timezone.utc)
    times = [start + datetime.timedelta(seconds=rng.randrange(4 * 10 ** 9)) for _ in range(500)]
    load(db, "timestamptz", [spell(at) for at in times] + [""], "--column-format", f"v={form}",
         "--wire", wire).check()
    assert stored(db) == times + [None]


@pytest.mark.parametrize("form, value", [("epoch", "12x"), ("%Y%m%d", "20240230"),
                                         ("%Y%m%d", "202402011"), ("excel", "60")])
def test_a_value_that_does_not_fit_its_format_is_bad(db, form, value):
    assert_refused(db, load(db, "timestamp", [value], "--column-format", f"v={form}"), 1)


@every_wire
def test_a_whole_number_with_a_fraction_of_zeros_is_an_integer(db, wire):
    load(db, "int", ["1.0", "", "-3.00", "12"], "--wire", wire).check()
    assert stored(db) == [1, None, -3, 12]


@pytest.mark.parametrize("value, hint", [("3.5", ""), ("1.000", "--decimal")])
def test_other_fractions_are_not_integers(db, value, hint):
    assert_refused(db, load(db, "int", [value]), 1, hint)


@pytest.mark.parametrize("place", [0, 250, 2500, 5000])
def test_one_comma_among_prices_spoils_only_its_row(db, place):
    values = ["1.401"] * place + ["1,85"] + ["1.401"] * (5000 - place)
    assert_refused(db, load(db, "numeric", values), place + 1, "--decimal")
    load(db, "numeric", values, "--rejects", db.path("bad.csv")).check(3)
    assert stored(db, "v::text") == ["1.401"] * 5000


@pytest.mark.parametrize("place", [0, 250, 2500, 5000])
def test_one_day_first_date_decides_nothing(db, place):
    values = ["03/04/2024"] * place + ["31/03/2024"] + ["03/04/2024"] * (5000 - place)
    result = load(db, "date", values, "--rejects", db.path("bad.csv"))
    assert_refused(db, result, 1 + (place == 0), "--date-order")


def test_a_sorted_month_outweighs_a_stray_date_near_its_top(db):
    days = [datetime.date(2024, 3, day) for day in range(1, 32) for _ in range(300)]
    values = [f"{day:%m/%d/%Y}" for day in days]
    load(db, "date", values[:5] + ["31/03/2024"] + values[5:], "--rejects", db.path("bad")).check(3)
    assert stored(db) == days


@pytest.mark.parametrize("sql_type, first, later, flag", [
    ("date", "25/03/2024", "03/25/2024", "--date-order"), ("numeric", "1,5", "1.5", "--decimal")])
def test_a_guess_that_later_rows_outvote_fails_even_with_rejects(db, sql_type, first, later, flag):
    result = load(db, sql_type, [first] * 1200 + [later] * 5000, "--rejects", db.path("bad.csv"))
    assert "later rows contradict" in result.check(1).stderr and flag in result.stderr
    assert stored(db) == []


@pytest.mark.parametrize("sql_type, values, warns", [
    ("numeric", ["1,5", "2,25"], True), ("numeric", ["1,234.5", "2,000.25"], True),
    ("date", ["25/03/2024", "03/04/2024", "26/03/2024"], True),
    ("date", ["03/25/2024", "03/04/2024", "03/26/2024"], False),
    ("numeric", ["1.5", "1.234"], False),
])
def test_a_guess_that_differs_from_copy_is_a_warning(db, sql_type, values, warns):
    result = load(db, sql_type, values, "-q").check()
    assert ("warning" in result.stderr) == warns
    assert any(message["level"] == "warning" for message in result.report["messages"]) == warns


@pytest.mark.parametrize("setting, env", [
    ("ALTER DATABASE {db} SET datestyle = 'ISO, DMY'", {}),
    ("ALTER ROLE CURRENT_USER IN DATABASE {db} SET datestyle = 'German'", {}),
    ("", {"PGDATESTYLE": "DMY"}), ("", {"PGOPTIONS": "-c datestyle=ISO,DMY"}),
])
def test_a_date_style_that_someone_set_decides(other, setting, env):
    other.sql(f"CREATE TABLE t (id int, v date); {setting.format(db=other.name)}")
    other.load("t", csv(["03/04/2024"]), env=env).check()
    assert stored(other, "to_char(v, 'YYYY-MM-DD')") == ["2024-04-03"]


@every_wire
@pytest.mark.parametrize("sql_type, usual, late, hint", [
    ("date", "2024-03-25", "03/04/2024", "--date-order"),
    ("date", "", "03/04/2024", "--date-order"),
    ("date", "25/03/2024", "03/25/2024", "--date-order"),
    ("numeric", "1,5", "1.5", "--decimal"),
    ("numeric", "1.5", "1,5", "--decimal"),
    ("numeric", "15", "1,234", "--decimal"),
    ("int", "15", "NULL", "--null"),
    ("float8", "1,5", "NA", "--null"),
    ("numeric", "1.5", "\\N", "--null"),
    ("date", "2024-03-25", "N/A", "--null"),
])
def test_a_late_row_that_contradicts_is_bad(db, wire, sql_type, usual, late, hint):
    result = load(db, sql_type, [usual] * PAST_SAMPLE + [late], "--wire", wire)
    assert_refused(db, result, PAST_SAMPLE + 1, hint)


@pytest.mark.parametrize("wire", ["auto", "text"])
def test_rejects_keep_their_spelling(db, wire):
    values = ["2.5", "1,5", "123.456,5", "1,25e-1001", "NA", "1.234", "3.5", "2,5"]
    bad = db.path("bad.csv")
    load(db, "numeric(6, 1)", values, "--rejects", bad, "--wire", wire).check(3)
    assert stored(db) == [1.5, 0, 1234, 2.5]
    assert bad.read_text() == '1,"2.5"\n3,"123.456,5"\n5,"NA"\n7,"3.5"\n'


@pytest.mark.parametrize("kind", ["file", "gzip", "pipe"])
def test_an_open_question_is_followed_past_the_sample(db, kind):
    db.sql("CREATE TABLE t (id int, v date)")
    data = csv(["03/04/2024"] * 70000 + ["25/03/2024"] * 9000).encode()
    if kind == "pipe":
        db.load("t", None, stdin=data).check()
    else:
        db.load("t", gzip.compress(data, 1) if kind == "gzip" else data).check()
    assert db.rows("SELECT v, count(*) FROM t GROUP BY 1 ORDER BY 1") == [
        (MARCH_25, 9000), (APRIL_3, 70000)]


@pytest.mark.parametrize("before", [0, PAST_SAMPLE])
def test_a_lone_point_is_in_doubt_beside_decimal_commas(db, before):
    db.sql("CREATE TABLE t (id int, price numeric, v numeric)")
    result = db.load("t", "1;2,5;7\n" * before + "2;2,5;1.234\n", "--delimiter", ";")
    assert_refused(db, result, before + 1, "--decimal")


def test_integers_follow_the_other_columns(db):
    db.sql("CREATE TABLE t (id int, price numeric, v int)")
    db.load("t", "1;2,5;1.234\n", "--delimiter", ";").check()
    assert stored(db) == [1234]


def test_a_no_break_space_is_known_in_latin_1(db):
    db.sql("CREATE TABLE t (id int, v numeric)")
    db.load("t", csv(["1\u00a0234,5"]).encode("latin-1"), "--encoding", "LATIN1").check()
    assert stored(db) == [1234.5]


def test_text_format_is_respelled_only_on_request(db):
    db.sql("CREATE TABLE t (id int, v date)")
    db.load("t", "1\t03/04/2024\n", "--format", "text").check()
    db.load("t", "2\t03/04/2024\n", "--format", "text", "--date-order", "dmy", "--wire",
            "text").check()
    assert stored(db) == [db.value("SELECT '03/04/2024'::date"), APRIL_3]


def test_a_resume_must_read_the_file_the_same_way(db):
    db.sql("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 40), v date)")
    path = db.file(csv(["03/04/2024"] * 50))
    flags = ("--commit-size", "10", "--batch-size", "10", "--jobs", "1", "--date-order")
    db.load("t", path, *flags, "dmy").check(1)
    db.sql("ALTER TABLE t DROP CONSTRAINT small")
    db.load("t", path, *flags, "mdy", "--resume").check(1)
    db.load("t", path, *flags, "dmy", "--resume").check()
    assert stored(db) == [APRIL_3] * 50


SPELLINGS = {
    "numeric": [
        lambda n: f"{n:f}", lambda n: f"{n:,f}", lambda n: f"{n:f}".replace(".", ","),
        lambda n: f"{n:,f}".translate(str.maketrans(",.", ".,")),
        lambda n: f"{n:,f}".translate(str.maketrans(",.", " ,"))],
    "date": [lambda day, form=form: day.strftime(form)
             for form in ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d"]],
}


@pytest.mark.parametrize("seed", range(60))
def test_one_spoilt_cell_changes_no_other_row(db, seed):
    rng = random.Random(seed)
    sql_type = rng.choice(list(SPELLINGS))
    count, digits, places = rng.choice([40, 400, 3000]), rng.randint(3, 9), rng.choice([0, 2, 3, 3])
    span = rng.choice([12, 31, 4000])

    def invent():
        if sql_type == "date":
            return datetime.date(2024, 3, 1) + datetime.timedelta(rng.randrange(span))
        return Decimal(rng.randrange(10 ** digits)).scaleb(-places)

    def outcome(values):
        db.sql("DROP TABLE IF EXISTS t")
        result = load(db, sql_type, values, "--rejects", db.path("bad.csv"))
        stored = dict(db.rows("SELECT * FROM t"))
        if result.code == 1:  # the values allow two readings, so it asks which is meant
            assert ("--date-order" if sql_type == "date" else "--decimal") in result.stderr
            assert not stored
        else:
            result.check(0 if len(stored) == len(values) else 3)
        return stored

    truth = [invent() for _ in range(count)]
    if rng.random() < 0.5:
        truth.sort()
    values = list(map(rng.choice(SPELLINGS[sql_type]), truth))
    before = outcome(values)
    for place in (0, rng.randrange(count), count - 1):
        stray = rng.choice([Decimal("3.49"), Decimal("1234.5"), Decimal("1234567")]
                           if sql_type == "numeric" else [MARCH_25])
        spoilt = values[:place] + [rng.choice(SPELLINGS[sql_type])(stray)] + values[place + 1:]
        after = outcome(spoilt)
        after.pop(place + 1, None)
        for number, value in after.items():
            assert value == before.get(number, truth[number - 1]), spoilt[place]


def test_the_date_order_flag_reaches_arrays_and_ranges(db):
    db.sql("CREATE TABLE t (day date, days date[], span daterange)")
    db.load("t", '01/02/2020,{01/02/2020},"[01/02/2020,03/04/2020)"\n', "--no-header",
            "--date-order", "dmy").check()
    assert db.value("SELECT t::text FROM t") == (
        '(2020-02-01,{2020-02-01},"[2020-02-01,2020-04-03)")')
