"""Each encoder against the server's own COPY: the same values stored, and the same refused."""

import random

import psycopg2
import pytest

import values

every_type = pytest.mark.parametrize("sql_type", values.TYPES)

TEXT_FORMAT = ("--format", "text", "--no-header")


@pytest.fixture(scope="module")
def shared(cluster):
    with cluster.database() as database:
        database.sql(values.SETUP)
        yield database


def make_tables(db, sql_type):
    db.sql(f"""RESET ALL;
               DROP TABLE IF EXISTS expected, actual;
               CREATE TABLE expected (id int, value {sql_type});
               CREATE TABLE actual (id int, value {sql_type})""")


def numbered(spellings):
    return [(str(number), spelling) for number, spelling in enumerate(spellings)]


def stored(db, table):
    """Each value as text, and in binary, which shows what text can hide, such as a NaN's bits."""
    return db.rows(f"""SELECT format('%s', value), encode(record_send(ROW(value)), 'hex')
                       FROM {table} ORDER BY id""")


def assert_same_values(db, spellings):
    expected, actual = stored(db, "expected"), stored(db, "actual")
    assert len(actual) == len(expected) == len(spellings)
    assert [row for row in zip(spellings, expected, actual) if row[1] != row[2]] == []


def load_both(db, spellings, *flags, settings=None):
    """Loads with the server and with pghaul, compares, and returns pghaul's wire format."""
    data = values.copy_text(numbered(spellings))
    for name, value in (settings or {}).items():
        db.sql("SELECT set_config(%s, %s, false)", (name, value))
        flags += ("--set", f"{name}={value}")
    db.copy("expected", data, "FORMAT text")
    result = db.load("actual", data, *TEXT_FORMAT, *flags).check()
    assert_same_values(db, spellings)
    return result.report["tables"][0]["wire"]


@every_type
def test_usual_spellings_go_as_binary_and_match_the_server(shared, sql_type):
    make_tables(shared, sql_type)
    spellings = [None, *values.TYPES[sql_type].sample(random.Random(sql_type), 2000)]
    assert load_both(shared, spellings, "--wire", "binary") == "binary"


@every_type
def test_any_valid_spelling_in_csv_matches_the_server(shared, sql_type):
    make_tables(shared, sql_type)
    rng, kind = random.Random(f"csv {sql_type}"), values.TYPES[sql_type]
    spellings = [None, *kind.unusual, *kind.sample(rng, 50)]
    rng.shuffle(spellings)
    data = values.copy_csv(numbered(spellings))
    shared.copy("expected", data)
    # With a row to a batch, a declined spelling can't hide another's encoding by sharing its batch.
    shared.load("actual", data, "--no-header", "--batch-size", "1", "--jobs", "2",
                "--set", "datestyle=" + shared.value("SHOW datestyle")).check()
    assert_same_values(shared, spellings)


@pytest.mark.parametrize("sql_type", [name for name, kind in values.TYPES.items() if kind.refused])
def test_what_the_server_refuses_is_refused(shared, sql_type):
    make_tables(shared, sql_type)
    for spelling in values.TYPES[sql_type].refused:
        data = values.copy_text(numbered([spelling]))
        with pytest.raises((psycopg2.DataError, psycopg2.IntegrityError)):
            shared.copy("expected", data, "FORMAT text")
        result = shared.load("actual", data, *TEXT_FORMAT, "--jobs", "1")
        assert result.code == 1, f"{spelling!r}: {result.stderr}"
        assert stored(shared, "actual") == []


@pytest.mark.parametrize("style", ["SQL, DMY", "Postgres, MDY", "German, YMD"])
@pytest.mark.parametrize("sql_type", ["date", "timestamp", "timestamptz"])
def test_dates_match_under_any_date_style_and_zone(shared, sql_type, style):
    make_tables(shared, sql_type)
    kind = values.TYPES[sql_type]
    spellings = [*kind.unusual, *kind.sample(random.Random(style), 100)]
    load_both(shared, spellings, "--batch-size", "1",
              settings={"DateStyle": style, "TimeZone": "America/St_Johns"})


@pytest.mark.parametrize("zone, wire", [("UTC", "binary"), ("Europe/London", "text")])
def test_timestamptz_with_no_offset_is_encoded_only_in_utc(shared, zone, wire):
    make_tables(shared, "timestamptz")
    spellings = ["2024-01-15 12:00:00", "2024-07-15 12:00:00", "2024-03-31 01:30", "2024-07-15"]
    assert load_both(shared, spellings, settings={"TimeZone": zone}) == wire


def test_numeric_infinity_is_stored_by_the_versions_that_have_it(shared):
    make_tables(shared, "numeric")
    spellings = ["Infinity", "-Infinity", "+inf"]
    if shared.cluster.version >= 140000:
        assert load_both(shared, spellings) == "binary"
    else:
        shared.load("actual", values.copy_text(numbered(spellings)), *TEXT_FORMAT).check(1)


@pytest.mark.parametrize("encoding, codec, words", [
    ("LATIN1", "latin-1", ["é", "déjà  ", "ÿ "]),
    # The second byte of each of these characters is a backslash.
    ("SJIS", "shift_jis", ["表", "ソ  ", "能101"]),
])
@pytest.mark.parametrize("sql_type", ["text", "char(6)", "bytea"])
def test_text_in_another_encoding_matches_the_server(shared, sql_type, encoding, codec, words):
    make_tables(shared, sql_type)
    data = values.copy_csv(numbered(words)).encode(codec)
    shared.copy("expected", data, f"FORMAT csv, ENCODING '{encoding}'")
    shared.load("actual", data, "--no-header", "--encoding", encoding).check()
    assert_same_values(shared, words)
