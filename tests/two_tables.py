"""Loads values into `expected` with the server's COPY and into `actual` with pghaul, to compare."""

import random

import psycopg2

import values

TEXT_FORMAT = ("--format", "text", "--no-header")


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


def assert_same_verdicts(db, spellings, settings=None):
    """Each spelling has a batch to itself, and must be stored alike or refused by both."""
    db.sql("TRUNCATE expected, actual")
    flags = []
    for name, value in (settings or {}).items():
        db.sql("SELECT set_config(%s, %s, false)", (name, value))
        flags += ["--set", f"{name}={value}"]
    for row in numbered(spellings):
        try:
            db.copy("expected", values.copy_text([row]), "FORMAT text")
        except psycopg2.DatabaseError:
            pass
    result = db.load("actual", values.copy_text(numbered(spellings)), *TEXT_FORMAT, *flags,
                     "--batch-size", "1", "--jobs", "1", "--rejects", db.path("rejects"))
    expected, actual = (set(db.rows(f"SELECT id, record_send(ROW(value))::text FROM {table}"))
                        for table in ("expected", "actual"))
    assert [spellings[number] for number, _ in expected ^ actual] == [], result.stderr
    result.check(0 if len(expected) == len(spellings) else 3)
    return {spellings[number] for number, _ in expected}


def assert_matches_with_near_misses(db, sql_type, kind, mutate=values.mutate):
    """The usual spellings go as binary, and no other is stored or refused unlike the server."""
    make_tables(db, sql_type)
    rng = random.Random(sql_type)
    assert load_both(db, [None, *kind.sample(rng, 300)], "--wire", "binary") == "binary"
    misses = [mutate(rng, kind.generate(rng)) for _ in range(100)]
    taken = assert_same_verdicts(db, [*kind.unusual, *kind.refused, *misses])
    assert set(kind.unusual) - taken == set() and taken & set(kind.refused) == set()
