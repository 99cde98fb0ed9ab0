"""Loads into hypertables. test_load_table_kinds.py crosses one with every mode."""

import pytest

import timescale

pytestmark = timescale.needed

PARALLEL = ("-j3", "--batch-size", "200")
ROWS = [f"2024-{n % 12 + 1:02}-{n % 28 + 1:02} 00:00:00+00,{n},{n}.5\n" for n in range(6000)]


@pytest.fixture(scope="module")
def server():
    with timescale.cluster() as own:
        yield own


@pytest.fixture
def db(server):
    with timescale.database(server) as own:
        own.sql("CREATE TABLE t (at timestamptz, device int CHECK (device >= 0), v float8,"
                " PRIMARY KEY (device, at)); CREATE TABLE theirs (LIKE t);"
                "SELECT create_hypertable('t', 'at', 'device', 2,"
                " chunk_time_interval => '30d'::interval)")
        own.copy("theirs", "".join(ROWS))
        yield own


def assert_whole(db):
    assert db.rows("TABLE t ORDER BY device") == db.rows("TABLE theirs ORDER BY device")


@pytest.mark.parametrize("rows", [ROWS, sorted(ROWS)], ids=["shuffled", "sorted"])
def test_new_chunks_are_loaded_in_parallel_as_binary(db, rows):
    result = db.load("t", "".join(rows), *PARALLEL).check()
    assert "3 connections, binary COPY" in result.stderr and "commits as it goes" in result.stderr
    assert_whole(db)


def test_a_failure_names_its_line_and_is_resumed(db):
    spoilt = ROWS[:5000] + [ROWS[5000].replace(",5000,", ",-1,")] + ROWS[5001:]
    result = db.load("t", "".join(spoilt), *PARALLEL).check(1)
    assert result.report["errors"][0]["line"] == 5001
    assert result.report["rows"] == db.value("SELECT count(*) FROM t")
    db.load("t", "".join(ROWS), *PARALLEL, "--resume").check()
    assert_whole(db)


@pytest.mark.parametrize("flags", [("-1",), ("--commit-size", "all")])
def test_one_transaction_leaves_nothing(db, flags):
    db.load("t", "".join(ROWS) + ROWS[0], "--batch-size", "200", *flags).check(1)
    assert db.rows("SELECT show_chunks('t')") == []


def test_a_guard_keeps_the_chunks_from_committing_early(db):
    db.load("t", "".join(ROWS), *PARALLEL, "--min-rows", len(ROWS) + 1).check(1)
    assert db.rows("SELECT show_chunks('t')") == []
    db.load("t", "".join(ROWS), *PARALLEL, "--min-rows", len(ROWS)).check()
    assert_whole(db)


def test_bad_rows_are_set_aside(db):
    bad = db.path("bad.csv")
    spoilt = ["2031-01-01,-1,0\n", ",7,0\n", ROWS[0]]
    db.load("t", "".join(ROWS[:3000] + spoilt + ROWS[3000:]), *PARALLEL, "--rejects", bad).check(3)
    assert sorted(bad.read_text().splitlines(True)) == sorted(spoilt)
    assert_whole(db)


@pytest.mark.parametrize("flags", [("--replace",), ("--truncate",), ("--on-conflict", "update")])
def test_compressed_chunks_and_a_continuous_aggregate_are_no_obstacle(db, flags):
    db.sql("INSERT INTO t SELECT at, device, 0 FROM theirs WHERE device < 500;"
           "ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'device');"
           "SELECT compress_chunk(c) FROM show_chunks('t') c;"
           "CREATE MATERIALIZED VIEW daily WITH (timescaledb.continuous) AS"
           " SELECT time_bucket('1d', at), sum(v) FROM t GROUP BY 1 WITH NO DATA")
    assert "3 connections, binary" in db.load("t", "".join(ROWS), *PARALLEL, *flags).check().stderr
    assert_whole(db)
    db.sql("CALL refresh_continuous_aggregate('daily', NULL, NULL)")
    assert db.value("SELECT sum(sum) FROM daily") == db.value("SELECT sum(v) FROM theirs")
