"""The module against the server's own binary COPY: the same tuples, and the same errors.

PGHAUL_TRIALS makes the trials of damaged data longer, and PGHAUL_SEED changes them.
"""

import os
import random
import struct

import pytest

import values
from binary_copy import HEADER, TRAILER, Session, int4, stream

TRIALS = int(os.environ.get("PGHAUL_TRIALS", 150))
SEED = os.environ.get("PGHAUL_SEED", "1")


@pytest.fixture(scope="module")
def shared(cluster):
    with cluster.database() as database:
        database.sql(values.SETUP + "; CREATE EXTENSION pageinspect")
        yield database


@pytest.fixture
def session(shared):
    shared.sql("DROP TABLE IF EXISTS t, source, whole CASCADE")
    session = Session(shared)
    yield session
    session.connection.close()


def random_rows(db, rng, types, count):
    """Makes the table t, and returns rows for it as the server sends them."""
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(types))
    db.sql(f"CREATE TABLE source ({columns}); CREATE TABLE t (LIKE source)")
    samples = [values.TYPES[name].sample(rng, count) for name in types]
    nulls = rng.choice([0, 0.02, 0.5])
    rows = [[None if rng.random() < nulls else rng.choice(sample) for sample in samples]
            for _ in range(count)]
    db.copy("source", values.copy_text(rows), "FORMAT text")
    return db.copy_out("source", "FORMAT binary")


def built_in_types(db):
    return [name for name in values.TYPES if db.value("SELECT to_regtype(%s)", (name,))]


def test_every_type_gives_the_same_tuples(shared, session):
    for name in built_in_types(shared):
        data = random_rows(shared, random.Random(name), ["bool", name, "int2", name], 300)
        assert session.compare(data) == 300, name
        shared.sql("DROP TABLE t, source")


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_give_the_same_tuples(shared, session, seed):
    rng = random.Random(seed)
    types = rng.choices(built_in_types(shared), k=rng.choice([1, 7, 8, 9, 40, 70]))
    data = random_rows(shared, rng, types, 1200 if len(types) < 10 else 100)
    for number in range(len(types)):
        # A row of long values fits a page only if they can be moved out of it.
        if rng.random() < 0.3 and shared.value(
                f"SELECT max(length(c{number}::text)) < 200 FROM source"):
            shared.sql(f"ALTER TABLE t ALTER c{number} SET STORAGE PLAIN")
    assert isinstance(session.compare(data, message_size=rng.choice([1, 7, 300, 70000])), int)

    order = ", ".join(rng.sample([f"c{number}" for number in range(len(types))],
                                 rng.randint((len(types) + 1) // 2, len(types))))
    data = shared.copy_out(f"source ({order})", "FORMAT binary")
    assert isinstance(session.compare(data, f"({order})"), int)


NARROWED = {
    "numeric": ["numeric(5, 2)", "numeric(4, 4)", "numeric(12)", "numeric(9, 5)", "numeric(3, -2)",
                "numeric(2, 5)", "numeric(100, 70)"],
    "text": ["varchar(4)", "char(4)", "char(40)", "char(200)", "bpchar", "name"],
    "timestamp": ["timestamp(0)", "timestamp(3)"],
    "timestamptz": ["timestamptz(2)"],
    "time": ["time(0)", "time(5)"],
}


@pytest.mark.parametrize("sent, stored", [(sent, stored) for sent in NARROWED
                                          for stored in NARROWED[sent]])
def test_a_type_modifier_rounds_pads_and_refuses_alike(shared, session, sent, stored):
    rng = random.Random(stored)
    spellings = values.TYPES[sent].sample(rng, 30) + {
        "numeric": [f"{rng.randint(-1200, 1200)}e{rng.randint(-7, 1)}" for _ in range(40)]
        + ["999.99", "999.994", "999.995", "1000", "0.99995", "0.00000", "1e-64", "1e252"],
        "text": ["abcd", "abcd  ", "abcde", "éééé", "ééééé", "é ", "", "x" * 126, "x" * 127],
    }.get(sent, [])
    shared.sql(f"CREATE TABLE t (value {stored})")
    outcomes = set()
    for spelling in spellings:
        [(value,)] = shared.rows(f"SELECT substr(record_send(ROW(%s::{sent})), 13)", (spelling,))
        outcomes.add(session.compare(stream([[bytes(value)]])))
    assert 1 in outcomes


def numeric(weight, sign, scale, *digits):
    return struct.pack(f"!hhHH{len(digits)}H", len(digits), weight, sign, scale, *digits)


@pytest.mark.parametrize("stored", ["numeric", "numeric(10, 3)"])
def test_numerics_that_no_server_would_send(shared, session, stored):
    rng = random.Random(stored)
    shared.sql(f"CREATE TABLE t (value {stored})")
    for _ in range(TRIALS):
        digits = rng.choices([0, 0, 1, 10, 500, 1000, 9999, 10000], k=rng.randint(0, 4))
        session.compare(stream([[numeric(
            rng.choice([-65, -64, -17, -2, -1, 0, 1, 2, 63, 64]),
            rng.choice([0, 0, 0, 0x4000, 0x4000, 0xc000, 0xd000, 1]),
            rng.choice([0, 1, 3, 4, 7, 12, 63, 64, 0x4000]), *digits)]]))


def damage(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(HEADER) if rng.random() < 0.95 else 0, len(data) + 1)
        how = rng.randrange(6)
        if how == 0 and at > len(HEADER):
            del data[at:]
        elif how == 1:
            data[at:at] = rng.randbytes(rng.randint(1, 4))
        elif how == 2:
            data[at:at + 4] = int4(rng.choice([-2, -1, 0, 1, 8, 127, 2 ** 30, 2 ** 31 - 1]))
        else:
            data[at:at + 1] = bytes([rng.choice([0, 1, 0x7f, 0x80, 0xff, rng.randrange(256)])])
    return bytes(data)


DECODED_INLINE = ["bool", "int2", "int4", "int8", "float4", "float8", "date", "time", "timestamp",
                  "timestamptz", "uuid", "bytea", "text", "numeric"]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_data_has_the_same_outcome(shared, session, seed):
    rng = random.Random(f"{SEED} {seed}")
    modified = [name for name in built_in_types(shared) if "(" in name and "[" not in name]
    data = random_rows(shared, rng, rng.sample(DECODED_INLINE + modified, 10) + ["jsonb"], 3)
    outcomes = [session.compare(damage(rng, data), message_size=rng.choice([3, 50, 8192]))
                for _ in range(TRIALS)]
    assert 3 in outcomes and len({o[1] for o in outcomes if isinstance(o, tuple)}) > 3


@pytest.mark.parametrize("data", [
    b"", HEADER[:5], HEADER, HEADER + b"\0", HEADER + TRAILER, HEADER + TRAILER + b"x",
    HEADER + b"\0\1", HEADER + b"\0\1\0\0", HEADER + b"\0\2", HEADER + b"\xff\xfe",
    HEADER[:-4] + int4(3) + b"abc" + stream([[int4(1)]])[len(HEADER):],
], ids=range(11))
def test_the_ends_of_the_data_are_read_alike(shared, session, data):
    shared.sql("CREATE TABLE t (id int)")
    session.compare(data)


def test_long_values_are_compressed_and_toasted_alike(shared, session):
    rng = random.Random(1)
    shared.sql("CREATE TABLE t (id int, a text, b bytea, c char(3000), d text);"
               "ALTER TABLE t ALTER d SET STORAGE EXTERNAL")
    sizes = [0, 126, 127, 1990, 2100, 9000, 262100, 300000, 3000000]
    rows = [[int4(n), b"ab" * (rng.choice(sizes) // 2), rng.randbytes(rng.choice(sizes)),
             b"c", "é".encode() * rng.choice(sizes[:7])] for n in range(40)]
    assert session.compare(stream(rows), message_size=65536) == 40
    assert session.compare(stream([row[::-1] for row in rows]), "(d, c, b, a, id)") == 40

    shared.sql("ALTER TABLE t ALTER a SET STORAGE PLAIN")
    assert session.compare(stream([[b"x" * 9000]]), "(a)")[0] == "54000"


@pytest.mark.parametrize("storage", ["PLAIN", "EXTENDED"])
def test_a_default_that_is_a_compressed_value_of_another_table(shared, session, storage):
    shared.sql(f"""
        CREATE TABLE source (x text) WITH (toast_tuple_target = 128);
        INSERT INTO source SELECT string_agg(md5(n::text) || repeat('a', 20), '')
            FROM generate_series(1, 120) n;
        CREATE OR REPLACE FUNCTION fetched() RETURNS text STABLE LANGUAGE sql AS 'TABLE source';
        CREATE TABLE t (id int, x text DEFAULT fetched());
        ALTER TABLE t ALTER x SET STORAGE {storage}""")
    assert session.compare(stream([[int4(1)]]), "(id)") == 1


def test_the_widest_table(shared, session):
    shared.sql(f"CREATE TABLE t ({', '.join(f'c{n} int' for n in range(1600))})")
    assert session.compare(stream([[int4(n) if n % k else None for n in range(1600)]
                                   for k in range(1, 60)])) == 59


def test_columns_that_are_not_sent(shared, session):
    shared.sql("""
        CREATE TABLE t (id serial, gone text, n int, code int GENERATED ALWAYS AS IDENTITY,
                        note text DEFAULT repeat('x', 200), twice int GENERATED ALWAYS AS (n * 2)
                        STORED, tags int[] DEFAULT array_append('{1}', 2), bare date,
                        wide text DEFAULT repeat('y', 50000), label name DEFAULT 'a');
        ALTER TABLE t DROP gone""")
    rows = [[int4(n) if n % 7 else None] for n in range(1100)]
    assert session.compare(stream(rows), "(n)") == 1100
    assert session.compare(stream([[b"z", int4(5), int4(1)]]), "(note, code, n)") == 1
    assert session.compare(stream([[int4(1)], [int4(2 ** 30)]]), "(n)")[0] == "22003"
    assert session.compare(stream([[int4(1)]]), "(twice)")[0] == "42P10"


def test_a_volatile_default_sees_the_earlier_rows(shared, session):
    shared.sql("""
        CREATE TABLE t (n int);
        CREATE OR REPLACE FUNCTION so_far() RETURNS bigint VOLATILE LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
        ALTER TABLE t ADD earlier bigint DEFAULT so_far()""")
    assert session.compare(stream([[int4(n)] for n in range(50)]), "(n)") == 50


@pytest.mark.parametrize("definition, bad, code", [
    ("CREATE TABLE t (id int, n int NOT NULL)", None, "23502"),
    ("CREATE TABLE t (id int, n int CHECK (n >= 0))", int4(-1), "23514"),
    ("CREATE TABLE t (id int, n positive)", int4(-1), "23514"),
    ("CREATE DOMAIN present AS int NOT NULL; CREATE TABLE t (id int, n present)", None, "23502"),
    ("CREATE TABLE t (id int, n int UNIQUE)", int4(1), "23505"),
    ("CREATE TABLE t (id int, n int, EXCLUDE (n WITH =))", int4(1), "23P01"),
    ("CREATE TABLE t (id int, n int); CREATE INDEX ON t ((1 / n)) WHERE id > 0", int4(0), "22012"),
    ("CREATE TABLE t (id int, n int, m int GENERATED ALWAYS AS (nullif(n, 0)) STORED NOT NULL)",
     int4(0), "23502"),
    ("""CREATE TABLE whole (id int, n int) PARTITION BY RANGE (n);
        CREATE TABLE t PARTITION OF whole FOR VALUES FROM (0) TO (9000)""", int4(-1), "23514"),
], ids=["not null", "check", "domain", "null in a domain", "unique", "exclusion", "expression",
        "generated", "partition"])
def test_a_constraint_fails_at_the_same_line(shared, session, definition, bad, code):
    shared.sql(definition)
    rows = [[int4(n), int4(n)] for n in range(1, 2501)]
    assert session.compare(stream(rows)) == 2500
    for line in (2, 1000, 1001, 2500):
        spoilt = [*rows[:line - 1], [int4(line), bad], *rows[line:]]
        outcome = session.compare(stream(spoilt))
        assert outcome[0] == code and f"COPY t, line {line}" in outcome[3]


def test_freeze_gives_frozen_tuples_and_visible_pages(shared, session):
    shared.sql("CREATE EXTENSION IF NOT EXISTS pg_visibility; CREATE TABLE t (id int)")
    data = stream([[int4(n)] for n in range(5000)])
    assert session.compare(data, options=", FREEZE") == 5000
    session.sql("BEGIN; TRUNCATE t")
    session.copy("t", data, ", FREEZE")
    session.sql("COMMIT")
    # From version 16 a table grows by several pages at a time, so COPY too leaves empty ones.
    assert session.sql("SELECT array_agg(blkno::float8 ORDER BY blkno) FROM pg_visibility_map('t')"
                       " WHERE all_frozen") == \
        session.sql("SELECT array_agg(DISTINCT (ctid::text::point)[0]) FROM t")
    assert session.copy("t", data, ", FREEZE")[0] == "55000"


@pytest.mark.parametrize("server, client", [("UTF8", "LATIN1"), ("LATIN1", "UTF8"),
                                            ("SQL_ASCII", "UTF8"), ("SQL_ASCII", "SQL_ASCII"),
                                            ("UTF8", "SQL_ASCII"), ("EUC_JP", "SJIS")])
def test_text_is_converted_and_checked_alike(cluster, server, client):
    with cluster.database(f"ENCODING '{server}'") as db:
        db.sql("CREATE EXTENSION pageinspect; CREATE TABLE t (a text, b char(12), c varchar(9))")
        session = Session(db)
        for text in [b"plain", b"\xe9", "é".encode(), "日本".encode(), b"\x93\xfa\x5c", b"a\0b",
                     b"1234567\0", b"12345678\x80", b"\xc3"]:
            for column in "abc":
                session.compare(stream([[text]]), f"({column})",
                                before=f"SET LOCAL client_encoding = '{client}'")
