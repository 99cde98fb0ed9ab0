"""How a restore goes about its work: what it splits, freezes, orders, tunes and analyzes."""

import os
import re
import subprocess

import pytest

import harness
from snapshot import snapshot

BIG = """CREATE TABLE big (id int PRIMARY KEY, at timestamp, note text);
         INSERT INTO big SELECT g, timestamp '2020-01-01' + g * interval '1 s', md5(g::text)
         FROM generate_series(1, 200000) g"""


def transactions(db, table):
    return db.value(f"SELECT count(DISTINCT xmin::text) FROM {table}")


@pytest.mark.threaded
@pytest.mark.parametrize("form", ["p", "c", "d", "t", "p-pipe", "c-pipe"])
def test_a_large_table_is_split_and_sent_as_binary(db, other, form):
    other.sql(BIG)
    path = other.dump("-F" + form[0])
    if "pipe" in form:
        result = db.restore(None, "-j2", stdin=path.read_bytes())
    else:
        result = db.restore(path, "-j2")
    [table] = result.check().report["tables"]
    assert (table["rows"], table["wire"], table["complete"]) == (200000, "binary", True)
    assert table["bytes"] == len(other.copy_out("big", ""))
    assert transactions(db, "big") == 2
    assert snapshot(db) == snapshot(other)


@pytest.mark.parametrize("flags", [["-j1"], ["-1"]])
def test_one_connection_freezes_a_new_table(db, other, flags):
    other.sql(BIG)
    db.restore(other.dump("-Fc"), *flags).check()
    db.sql("CREATE EXTENSION pageinspect")
    frozen = "SELECT bool_and(t_infomask & 768 = 768) FROM heap_page_items(get_raw_page('big', 9))"
    assert db.value(frozen)


def test_a_table_that_was_there_is_never_truncated(db, other):
    other.sql(BIG)
    db.sql("CREATE TABLE big (id int, at timestamp, note text); INSERT INTO big VALUES (0)")
    result = db.restore(other.dump("-Fc"), "-j1").check(1)
    assert (result.report["other_errors"], result.report["data_errors"]) == (1, 0)
    assert db.value("SELECT count(*) FROM big") == 200001


def test_rows_that_came_earlier_survive_a_later_copy(db):
    rows = "".join(f"{n}\n" for n in range(100000))
    db.restore(f"CREATE TABLE public.t (n int); INSERT INTO public.t VALUES (-1);\n"
               f"COPY public.t FROM stdin;\n{rows}\\.\nCOPY public.t FROM stdin;\n{rows}\\.\n",
               "-j1").check()
    assert db.value("SELECT count(*) FROM t") == 200001


def test_commit_size_bounds_each_transaction(db, other):
    other.sql(BIG)
    db.restore(other.dump(), "-j2", "--commit-size", "20000").check()
    assert transactions(db, "big") >= 10


@pytest.mark.threaded
def test_an_index_is_built_while_a_later_table_still_loads(db, other):
    other.sql("CREATE TABLE a AS SELECT generate_series(1, 1000) AS id; CREATE INDEX i ON a (id);"
              + BIG)
    data = other.client("pg_dump", "-Fc", "-Z0").check().output
    restore = db.start_pghaul("restore", "-d", db.name, "-j2", stdin=subprocess.PIPE)
    restore.write(data[:len(data) // 2])
    db.wait_for("SELECT to_regclass('i') IS NOT NULL")
    restore.write(data[len(data) // 2:])
    restore.wait().check()
    assert snapshot(db) == snapshot(other)


@pytest.mark.threaded
def test_data_follows_the_dumps_order_where_keys_need_it(db, other):
    schema = """CREATE TABLE z (id int PRIMARY KEY, up int REFERENCES z);
                CREATE TABLE m (id int PRIMARY KEY REFERENCES z);
                CREATE TABLE a (id int REFERENCES m)"""
    other.sql(schema)
    other.sql("""INSERT INTO z SELECT g, 30001 - g FROM generate_series(1, 30000) g;
                 INSERT INTO m SELECT id FROM z; INSERT INTO a SELECT id FROM z ORDER BY id DESC""")
    db.sql(schema)
    db.restore(other.dump("-Fc", "--data-only"), "-j4", "--batch-size", "1000").check()
    assert snapshot(db) == snapshot(other)


def test_small_statements_share_transactions(db, other):
    other.sql("".join(f"CREATE TABLE t{n} AS SELECT {n} AS n; CREATE INDEX i{n} ON t{n} (n);"
                      for n in range(150)))
    before = db.value("SELECT txid_current()")
    report = db.restore(other.dump("-Fc"), "-j2").check().report
    assert db.value("SELECT txid_current()") - before < 60
    assert (report["rows"], report["statements"]) == (150, 450)


def analyzed(db):
    return {name for (name,) in db.rows("SELECT DISTINCT tablename FROM pg_stats"
                                        " WHERE schemaname = 'public'")}


@pytest.mark.parametrize("flags", [["-Fc"], ["-Fp"], ["--inserts"]])
def test_the_database_ends_analyzed(db, other, flags):
    other.sql("""CREATE TABLE t AS SELECT g AS a, g AS b FROM generate_series(1, 100) g;
                 CREATE INDEX sums ON t ((a + b)); CREATE STATISTICS s ON a, b FROM t;
                 CREATE TABLE p (a int) PARTITION BY RANGE (a);
                 CREATE TABLE p1 PARTITION OF p DEFAULT;
                 INSERT INTO p VALUES (1); CREATE MATERIALIZED VIEW m AS TABLE t""")
    db.sql("CREATE TABLE bystander AS SELECT 1 AS a")
    db.restore(other.dump(*flags)).check()
    assert analyzed(db) == {"t", "sums", "p", "p1", "m"}
    assert db.value("SELECT n_distinct IS NOT NULL FROM pg_stats_ext")


def test_no_analyze_leaves_statistics_out(db, other):
    other.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE INDEX ON t (a)")
    db.restore(other.dump("-Fc"), "--no-analyze").check()
    assert analyzed(db) == set()


SETTINGS = """CREATE TABLE seen AS SELECT current_setting('maintenance_work_mem') AS memory,
              current_setting('statement_timeout') AS timeout"""


def test_connections_share_the_memory_budget(db):
    report = db.restore(SETTINGS, "-j4", "--server-memory", "400MiB").check().report
    assert db.value("SELECT memory FROM seen") == "100MB"
    assert report["settings"]["server_memory"] == 400 << 20


def test_the_users_settings_win(db):
    db.restore("SET statement_timeout = 0;" + SETTINGS, "--set", "statement_timeout=77s",
               "--set", "maintenance_work_mem=33MB").check()
    assert db.rows("TABLE seen") == [("33MB", "77s")]


def test_exit_0_survives_a_crash(other):
    other.sql("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id; CREATE INDEX ON t (id)")
    with harness.Cluster(wal_writer_delay="10s", wal_writer_flush_after="1GB") as server:
        with server.database() as db:
            db.restore(other.dump("-Fc"), "-j2").check()
            server.crash()
            server.start()
            assert snapshot(db) == snapshot(other)


def test_too_few_slots_lower_the_jobs(other):
    other.sql(BIG)
    with harness.Cluster(max_connections=5, superuser_reserved_connections=1) as server:
        with server.database() as db:
            result = db.restore(other.dump("-Fc"), "-j8").check()
            assert "too few free slots" in result.stderr
            assert snapshot(db) == snapshot(other)


def test_the_summary_has_phases_and_the_slowest_objects(db, other):
    other.sql(BIG)
    result = db.restore(other.dump("-Fc")).check()
    assert [phase["name"] for phase in result.report["phases"]] == [
        "setup", "pre-data", "data", "post-data", "analyze", "flush"]
    assert {"TABLE DATA public.big", "CONSTRAINT public.big_pkey"} <= {
        slow["name"] for slow in result.report["slowest"]}
    for part in ("200,000 rows", "MB/s", "rows/s", "post-data", "slowest:"):
        assert part in result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [["-Fp"], ["-Fc", "-Z0"], ["--rows-per-insert=500"]])
def test_memory_does_not_grow_with_a_piped_dump(db, other, flags):
    other.sql("CREATE TABLE t AS SELECT repeat(md5(g::text), 40) FROM generate_series(1, 120000) g")
    dump = subprocess.Popen([harness.bindir() / "pg_dump", *flags], stdout=subprocess.PIPE,
                            env={**os.environ, **other.env})
    with dump.stdout:
        result = harness.run("/usr/bin/time", "-f", "peak %M", harness.PGHAUL, "restore", "-j2",
                             "-d", db.name, stdin=dump.stdout, env=db.env).check()
    assert int(re.search(r"peak (\d+)", result.stderr)[1]) < 70000
    assert dump.wait() == 0
    assert db.value("SELECT count(*) FROM t") == 120000
