"""Each encoder against the server's own COPY: the same values stored, and the same refused."""

import datetime
import random

import psycopg2
import pytest

import values
from two_tables import (TEXT_FORMAT, assert_matches_with_near_misses, assert_same_values,
                        assert_same_verdicts, load_both, make_tables, numbered, stored)

every_type = pytest.mark.parametrize("sql_type", values.TYPES)


@pytest.fixture(scope="module")
def shared(cluster):
    with cluster.database() as database:
        database.sql(values.SETUP)
        yield database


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


@pytest.mark.parametrize("sql_type", values.STRUCTURED)
def test_structured_values_and_their_near_misses_match_the_server(shared, sql_type):
    assert_matches_with_near_misses(shared, sql_type, values.STRUCTURED[sql_type])


@pytest.mark.parametrize("sql_type", values.MULTIRANGES)
def test_multiranges_and_their_near_misses_match_the_server(shared, sql_type):
    if shared.cluster.version < 140000:
        pytest.skip("multiranges need PostgreSQL 14")
    assert_matches_with_near_misses(shared, sql_type, values.MULTIRANGES[sql_type])


def test_a_tsvector_takes_the_space_that_its_text_would(shared):
    """Equality compares the sizes, which neither the text nor the binary output shows."""
    make_tables(shared, "tsvector")
    kind = values.STRUCTURED["tsvector"]
    load_both(shared, [*kind.unusual, *kind.sample(random.Random(1), 100)], "--batch-size", "1")
    assert shared.rows("""SELECT id FROM expected e JOIN actual a USING (id)
                          WHERE e.value <> a.value""") == []


@pytest.mark.parametrize("sql_type, settings", [("interval", {"IntervalStyle": "sql_standard"}),
                                                ("text[]", {"array_nulls": "off"}),
                                                ("xml", {"xmloption": "document"})])
def test_settings_that_change_a_reading_are_followed(shared, sql_type, settings):
    make_tables(shared, sql_type)
    kind = values.STRUCTURED[sql_type]
    assert_same_verdicts(shared, [*kind.unusual, *kind.sample(random.Random(1), 100)], settings)


def test_an_array_of_each_type_shares_a_row_with_the_others(shared):
    rng, kinds = random.Random(2), {**values.TYPES, **values.STRUCTURED}
    names = [name for name in kinds if not name.endswith("[]")]
    columns = ", ".join(f"a{i} {name}[], s{i} {name}" for i, name in enumerate(names))
    shared.sql(f"RESET ALL; CREATE TABLE theirs ({columns}); CREATE TABLE ours (LIKE theirs)")
    data = values.copy_csv([[make(rng) for name in names for make in (
        values.arrays(kinds[name].generate).generate, kinds[name].generate)] for _ in range(40)])
    shared.copy("theirs", data)
    shared.load("ours", data, "--no-header", "--wire", "binary", "--jobs", "1").check()
    assert shared.copy_out("ours", "FORMAT binary") == shared.copy_out("theirs", "FORMAT binary")


@pytest.mark.parametrize("sql_type, value", [("box[]", "{(1,1),(0,0);(2,2),(0,0)}"),
                                             ("int2vector", "1 2"), ("tsquery[]", "{a}")])
def test_a_type_with_a_part_that_has_no_encoder_goes_as_text(shared, sql_type, value):
    make_tables(shared, sql_type)
    assert load_both(shared, [value]) == "text"


def local_times_around_changes(db, zone):
    """The last sure time before each change of 2010 and 2011, the first after, and the rest."""
    db.sql("SELECT set_config('TimeZone', %s, false)", (zone,))
    changes = db.rows("""
        SELECT at AT TIME ZONE 'UTC' + least(old, new), at AT TIME ZONE 'UTC' + greatest(old, new)
        FROM (SELECT at, date_part('timezone', at - interval '1 s') * interval '1 s' AS old,
                     date_part('timezone', at) * interval '1 s' AS new
              FROM generate_series(timestamptz '2010-01-01Z', '2012-01-01Z', '30 min') at) s
        WHERE old <> new""")
    tick = datetime.timedelta(microseconds=1)
    return ([str(time) for start, end in changes for time in (start - tick, end)],
            [str(time) for start, end in changes for time in (start, end - tick)])


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "Asia/Kathmandu", "Europe/Dublin",
                                  "Pacific/Apia", "AAA3:30BBB1,M10.1.0/0,M3.3.0/25", "+05:45"])
def test_timestamptz_with_no_offset_is_encoded_where_it_is_one_instant(shared, zone):
    make_tables(shared, "timestamptz")
    sure, doubtful = local_times_around_changes(shared, zone)
    rng = random.Random(zone)
    sure += ["1900-01-01", "2099-12-31 23:59:59.999999"]
    sure += [f"{rng.randint(1900, 2099)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02} "
             f"{rng.randint(8, 20):02}:{rng.randrange(60):02}" for _ in range(2000)]
    assert load_both(shared, sure, "--wire", "binary", settings={"TimeZone": zone}) == "binary"
    shared.sql("TRUNCATE expected, actual")
    doubtful += ["1899-12-31 23:59:59", "2100-01-01", "0001-01-01 BC", "294276-01-01"]
    assert load_both(shared, doubtful, "--batch-size", "1", settings={"TimeZone": zone}) == "text"


def test_a_zone_with_a_season_of_hours_is_left_to_the_server(shared):
    make_tables(shared, "timestamptz")
    spellings = [f"2023-04-10 {hour:02}:30" for hour in range(24)]
    settings = {"TimeZone": "AAA3BBB,J100/2,J100/9"}
    assert load_both(shared, spellings, "--batch-size", "1", settings=settings) == "text"


def test_a_restore_reads_each_table_in_the_zone_that_its_script_has_set(db):
    zones = ["Asia/Tokyo", "America/Lima"]
    rows = "2024-07-01 12:00:00\t{2024-01-01}\n" * 20000
    script = "".join(f"""SET timezone = '{zone}';
                         CREATE TABLE t{i} (at timestamptz, more timestamptz[]);
                         COPY t{i} FROM stdin;\n{rows}\\.\n""" for i, zone in enumerate(zones))
    report = db.restore(db.file(script), "-j2").check().report
    assert [table["wire"] for table in report["tables"]] == ["binary", "binary"]
    for i, zone in enumerate(zones):
        db.sql("SELECT set_config('TimeZone', %s, false)", (zone,))
        assert db.value(f"""SELECT count(*) FROM t{i}
                            WHERE at = '2024-07-01 12:00' AND more = '{{2024-01-01}}'""") == 20000


@pytest.mark.parametrize("zone, wire", [("UTC", "binary"), ("Europe/London", "text")])
def test_a_few_rows_do_not_pay_for_learning_a_zone(shared, zone, wire):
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


def test_a_trail_byte_in_an_array_is_not_taken_for_punctuation(shared):
    make_tables(shared, "text[]")
    words = ['{"表a"}', "{ボ,マ}"]
    data = values.copy_csv(numbered(words)).encode("shift_jis")
    shared.copy("expected", data, "FORMAT csv, ENCODING 'SJIS'")
    shared.load("actual", data, "--no-header", "--encoding", "SJIS", "--batch-size", "1").check()
    assert_same_values(shared, words)


@pytest.mark.parametrize("database, client, codec, letters", [
    ("UTF8", "LATIN1", "latin-1", "éÿ"), ("LATIN1", "UTF8", "utf-8", "éÿ"),
    ("LATIN1", "LATIN1", "latin-1", "éÿ"), ("SQL_ASCII", "UTF8", "utf-8", "éÿ"),
    # These sort the other way round in UTF-8.
    ("UTF8", "KOI8R", "koi8-r", "юа"), ("KOI8R", "UTF8", "utf-8", "аю"),
    # The second byte of each is a backslash.
    ("UTF8", "SJIS", "shift_jis", "ソ表"),
    # These two become one character.
    ("UTF8", "SJIS", "latin-1", ["\x81\xe0", "\x87\x90"]),
])
def test_values_with_strings_in_them_match_across_encodings(cluster, database, client, codec,
                                                            letters):
    templates = ["<a>{0}{1}</a>", "'{0}':1 '{1}b' '{1}c':2", "'{0}' '{1}'",
                 '"{0}"=>"1", "{1}"=>"2"', '"k"=>"{0}{1}"']
    plain = [template.format("a", "b") for template in templates]
    rows = [plain, *([*plain[:i], template.format(*letters), *plain[i + 1:]]
                     for i, template in enumerate(templates))]
    data = values.copy_csv(rows).encode(codec)
    with cluster.database(f"ENCODING '{database}'") as db:
        db.sql("""CREATE EXTENSION hstore;
                  CREATE TABLE theirs (x xml, t tsvector, u tsvector, h hstore, i hstore);
                  CREATE TABLE ours (LIKE theirs)""")
        db.copy("theirs", data, f"FORMAT csv, ENCODING '{client}'")
        result = db.load("ours", data, "--no-header", "--format", "csv", "--delimiter", ",",
                         "--encoding", client, "--batch-size", "1", "--jobs", "1").check()
        assert result.report["tables"][0]["wire"] == "mixed"
        ours, theirs = (db.copy_out(f"(SELECT *, pg_column_size(t) FROM {table})", "FORMAT binary")
                        for table in ("ours", "theirs"))
        assert ours == theirs
