"""Loads and restores on Citus.

PGHAUL_CITUS is a conninfo for a superuser on the coordinator of a cluster with two
workers. The tests make and drop the schema and the role pghaul_test there.
"""

import os
import signal
import subprocess
import types

import psycopg2
import psycopg2.extensions
import pytest

import harness

CONNINFO = os.environ.get("PGHAUL_CITUS")
pytestmark = pytest.mark.skipif(not CONNINFO, reason="PGHAUL_CITUS names no Citus cluster")

T = "pghaul_test.t"
MANY = ("--jobs", 3, "--batch-size", 50)
DROP = "DROP SCHEMA IF EXISTS pghaul_test CASCADE; DROP ROLE IF EXISTS pghaul_test"


class Coordinator(harness.Database):
    def __init__(self):
        given = psycopg2.extensions.parse_dsn(CONNINFO)
        server = types.SimpleNamespace(host=None, port=None, user=None, _postmaster=None,
                                       connect=self._connect)
        super().__init__(server, CONNINFO)
        self.env = {"PGDATABASE" if name == "dbname" else f"PG{name.upper()}": value
                    for name, value in given.items()}

    @staticmethod
    def _connect(_, autocommit, **parameters):
        connection = psycopg2.connect(CONNINFO, **parameters)
        connection.autocommit = autocommit
        return connection

    def distribute(self, columns="id int PRIMARY KEY, v text"):
        self.sql(f"CREATE TABLE {T} ({columns})")
        self.sql(f"SELECT create_distributed_table('{T}', 'id', shard_count := 4)")

    def contents(self):
        return self.rows(f"SELECT * FROM {T} ORDER BY id")


@pytest.fixture
def citus():
    with Coordinator() as coordinator:
        coordinator.sql(DROP)
        coordinator.sql("CREATE SCHEMA pghaul_test")
        yield coordinator
    with Coordinator() as coordinator:
        coordinator.sql(DROP)


def pairs(count, word="v"):
    return [(n, f"{word}{n}") for n in range(1, count + 1)]


def csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("wire", ["binary", "text"])
def test_every_node_takes_rows_and_reads_them_as_the_coordinator_does(citus, wire):
    # A type that one node has alone puts the nodes' OIDs out of step.
    citus.sql("SET citus.enable_ddl_propagation = off")
    citus.sql("CREATE TYPE pghaul_test.spacer AS ENUM (); DROP TYPE pghaul_test.spacer")
    citus.sql("RESET citus.enable_ddl_propagation")
    citus.sql("CREATE TYPE pghaul_test.mood AS ENUM ('up', 'down')")
    citus.sql("CREATE TYPE pghaul_test.pair AS (n int, m pghaul_test.mood)")
    citus.distribute("id int PRIMARY KEY, at timestamptz, day date, moods pghaul_test.mood[],"
                     " pair pghaul_test.pair, doc jsonb, port int DEFAULT inet_server_port()")
    data = csv((n, "2024-01-02 03:04:05", "2024-03-04", '"{up,down}"', f'"({n},up)"', f"[{n}]")
               for n in range(20000))
    columns = "id, at, day, moods, pair, doc"
    result = citus.load(T, data, *MANY, "--wire", wire, "--columns", columns).check()
    assert "through 3 nodes" in result.stderr
    assert citus.value(f"SELECT count(DISTINCT port) FROM {T}") == 3

    query = f"SELECT {columns} FROM {T} ORDER BY id"
    loaded = citus.rows(query)
    citus.sql(f"TRUNCATE {T}")
    assert citus.copy(f"{T} ({columns})", data) == result.report["rows"]
    assert citus.rows(query) == loaded


@pytest.mark.parametrize("options, env, note", [
    ("", {"PGHOSTADDR": "127.0.0.1"}, "hostaddr names one address"),
    ("-c log_statement=none", {}, "is not used: "),
])
def test_the_coordinator_does_the_work_of_nodes_that_cannot_be_reached(citus, options, env, note):
    if env and citus.env.get("PGHOST") != "127.0.0.1":
        pytest.skip("needs a coordinator on 127.0.0.1")
    citus.distribute("id int, v text, port int DEFAULT inet_server_port()")
    citus.sql("CREATE ROLE pghaul_test LOGIN")
    citus.sql(f"GRANT USAGE ON SCHEMA pghaul_test TO pghaul_test; GRANT ALL ON {T} TO pghaul_test")
    # Only the coordinator lets this role log in with that option.
    citus.sql("SET citus.enable_ddl_propagation = off")
    citus.sql("GRANT SET ON PARAMETER log_statement TO pghaul_test")
    try:
        result = citus.load(T, csv(pairs(2000)), *MANY, "--columns", "id,v",
                            env={"PGUSER": "pghaul_test", "PGOPTIONS": options, **env}).check()
    finally:
        citus.sql("REVOKE SET ON PARAMETER log_statement FROM pghaul_test")
    assert note in result.stderr and "coordinator alone" in result.stderr
    assert result.report["settings"]["jobs"] == 3
    assert citus.rows(f"SELECT count(*), count(DISTINCT port) FROM {T}") == [(2000, 1)]


def test_numbers_come_from_the_coordinators_sequence(citus):
    citus.distribute("id int, v text, n serial, big bigserial")
    result = citus.load(T, csv(pairs(2000)), *MANY, "--columns", "id,v").check()
    assert "coordinator alone" in result.stderr
    assert citus.rows(f"SELECT count(DISTINCT n), max(n), max(big) FROM {T}") == [(2000,) * 3]


@pytest.mark.parametrize("kind", ["distributed", "reference"])
def test_a_key_repeated_across_connections_fails_and_does_not_hang(citus, kind):
    if kind == "distributed":
        citus.distribute()
    else:
        citus.sql(f"CREATE TABLE {T} (id int PRIMARY KEY, v text)")
        citus.sql(f"SELECT create_reference_table('{T}')")
    citus.sql("CREATE ROLE pghaul_test LOGIN")
    citus.sql(f"GRANT USAGE ON SCHEMA pghaul_test TO pghaul_test; GRANT ALL ON {T} TO pghaul_test")
    # Two copies of one key make a cycle that Citus itself can find only some of the time.
    # Which connection takes a batch is chance, and one that has both fails in the ordinary way.
    causes = {"23505": "Key (id)=(15001)", "40P01": "distributed deadlock",
              "23000": "two rows of the input conflict"}
    rows = pairs(30000)
    for distance in range(1000, 15000, 500):
        data = csv(rows[:distance + 15000] + [rows[15000]] + rows[distance + 15000:])
        result = citus.load(T, data, *MANY, env={"PGUSER": "pghaul_test"}).check(1)
        assert citus.contents() == []
        sqlstate = result.report["errors"][0]["sqlstate"]
        assert causes[sqlstate] in result.stderr
        if sqlstate != "23505":
            break
    citus.load(T, csv(pairs(3000)), *MANY).check()
    assert citus.contents() == pairs(3000)


def test_a_wait_by_way_of_an_outsider_is_broken(citus):
    citus.distribute()
    citus.sql("CREATE ROLE pghaul_test LOGIN")
    citus.sql(f"GRANT USAGE ON SCHEMA pghaul_test TO pghaul_test; GRANT ALL ON {T} TO pghaul_test")
    outsider = citus.connect(autocommit=False).cursor()
    outsider.execute(f"INSERT INTO {T} VALUES (2990, 'theirs')")
    load = citus.start_pghaul("load", "-t", T, *MANY, citus.file(csv(pairs(3000))),
                              env={"PGUSER": "pghaul_test"})
    citus.wait_for("SELECT count(*) > 0 FROM citus_lock_waits")
    # It needs a key of every connection, so Citus or the watchdog has a circle to break.
    try:
        outsider.execute(f"LOCK TABLE {T} IN SHARE MODE")
    except psycopg2.errors.DeadlockDetected:
        outsider.connection.rollback()
        load.wait().check()
        assert citus.contents() == pairs(3000)
    else:
        assert "deadlock" in load.wait().check(1).stderr
        outsider.connection.rollback()
        assert citus.contents() == []


BAD = {700: ("x", 1, "{}"), 900: (900, 1, "{"), 1100: ("", 1, "{}"), 1300: (5, 2, "{}"),
       1500: (1500, -1, "{}"), 1700: (1700, "", "{}")}
CHECKED = "id int PRIMARY KEY, v int NOT NULL CHECK (v > 0), doc jsonb"


def test_an_error_names_the_right_line_or_none(citus):
    citus.distribute(CHECKED)
    for line, state, jobs in [(700, "22P02", 3), (900, "22P02", 3), (1100, "22004", 3),
                              (1300, "23505", 1), (1500, "23514", 3), (1700, "23502", 3)]:
        rows = [BAD[n] if n == line else (n, 1, "{}") for n in range(1, 2001)]
        result = citus.load(T, csv(rows), "--jobs", jobs, "--batch-size", 50).check(1)
        [error] = result.report["errors"]
        assert (error["sqlstate"], error.get("line")) == (state, line if line < 1500 else None)
        assert citus.contents() == []


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_shards_error_in_a_long_copy_is_not_blamed_on_a_later_row(citus, jobs):
    citus.sql("CREATE TABLE pghaul_test.kind AS SELECT 1 AS k")
    citus.sql("ALTER TABLE pghaul_test.kind ADD PRIMARY KEY (k)")
    citus.sql("SELECT create_reference_table('pghaul_test.kind')")
    citus.distribute("id int, k int CHECK (k > 0), v text")
    citus.sql(f"ALTER TABLE {T} ADD FOREIGN KEY (k) REFERENCES pghaul_test.kind")
    for k, state, line in [(0, "23514", None), (2, "23503", 300)]:
        data = csv((n, k if n == 300 else 1, "x" * 4000) for n in range(1, 6000))
        result = citus.load(T, data, "--jobs", jobs, "--set", "citus.copy_switchover_threshold=999",
                            "--set", "citus.max_adaptive_executor_pool_size=1")
        [error] = result.check(1).report["errors"]
        assert (error["sqlstate"], error.get("line")) == (state, line)


def test_a_node_lost_before_the_commit_leaves_nothing(citus):
    citus.distribute("id int, v text")
    data = csv(pairs(100000))
    load = citus.start_pghaul("load", "-t", T, "--jobs", 3, "--no-header", stdin=subprocess.PIPE)
    load.write(data)
    harness.wait_until(lambda: "through 3 nodes" in load.stderr)
    citus.sql("SELECT run_command_on_workers($$SELECT count(pg_terminate_backend(pid))"
              " FROM pg_stat_activity WHERE application_name = 'pghaul'$$)")
    assert "nothing was committed" in load.wait().check(1).stderr
    assert citus.contents() == []


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_rejects_are_found_in_the_shards(citus, key):
    citus.distribute(CHECKED.replace("PRIMARY KEY", key))
    rows = [BAD.get(n, (n, 1, "{}")) for n in range(1, 2001)]
    bad = [row for line, row in BAD.items() if key or line != 1300]
    path = citus.path("rejects.csv")
    citus.load(T, csv(rows), *MANY, "--rejects", path).check(3)
    assert sorted(path.read_text().splitlines()) == sorted(csv(bad).splitlines())
    assert [row[0] for row in citus.contents()] == sorted(r[0] for r in rows if r not in bad)


def test_the_modes_change_the_table_as_on_one_server(citus):
    citus.distribute()
    for flags, given, expected in [
        (["-1", "--analyze"], pairs(300), pairs(300)),
        (["--truncate", *MANY], pairs(400, "a"), pairs(400, "a")),
        (["--truncate", "-1"], pairs(200, "b"), pairs(200, "b")),
        (["--replace", *MANY], pairs(300, "c"), pairs(300, "c")),
        (["--on-conflict", "ignore", *MANY], pairs(400), pairs(300, "c") + pairs(400)[300:]),
        (["--on-conflict", "update", *MANY], pairs(500, "d"), pairs(500, "d")),
    ]:
        result = citus.load(T, csv(given), *flags).check()
        assert citus.contents() == expected, flags
        assert result.report.get("updated", 0) == (400 if "update" in flags else 0)
        assert result.report["rows"] + result.report["skipped"] == len(given)
    assert "shards" in citus.load(T, "0,a\n", "--defer-indexes").check(1).stderr


def test_a_killed_load_resumes_with_every_row_once(citus):
    citus.distribute("id int, v text")
    data = csv(pairs(100000))
    flags = ("--jobs", 3, "--batch-size", 1000, "--commit-size", 2000, "--no-header")
    load = citus.start_pghaul("load", "-t", T, *flags, stdin=subprocess.PIPE)
    load.write(data[:-100])
    citus.wait_for(f"SELECT count(*) > 0 FROM {T}")
    load.signal(signal.SIGKILL)
    load.wait()
    result = citus.load(T, None, *flags, "--resume", stdin=data).check()
    assert "coordinator alone" in result.stderr and 0 < result.report["rows"] < 100000
    assert citus.contents() == pairs(100000)


@pytest.mark.parametrize("flags", [("--jobs", 3, "--batch-size", 500), ("-1",)])
def test_a_dump_of_one_server_restores_into_shards(citus, db, flags):
    db.sql(f"""
        CREATE SCHEMA pghaul_test; SET search_path = pghaul_test;
        CREATE TABLE kind (k int PRIMARY KEY);
        CREATE TABLE {T} (id serial PRIMARY KEY, v text, k int REFERENCES kind);
        CREATE TABLE child (id int REFERENCES t, n int, k int REFERENCES kind, UNIQUE (id, n));
        CREATE INDEX ON t (v); CREATE INDEX ON t (k); CREATE INDEX ON child (n);
        INSERT INTO kind SELECT generate_series(0, 9);
        INSERT INTO t (v, k) SELECT md5(n::text), n % 10 FROM generate_series(1, 30000) n;
        INSERT INTO child SELECT n, n, n % 10 FROM generate_series(1, 30000) n""")
    citus.sql("DROP SCHEMA pghaul_test")
    script = citus.file(f"""
        SET citus.shard_count = 4;
        SELECT create_reference_table('pghaul_test.kind');
        SELECT create_distributed_table('{T}', 'id');
        SELECT create_distributed_table('pghaul_test.child', 'id');""", "distribute.sql")
    citus.restore(db.dump("-Fc", "-n", "pghaul_test"), "--no-owner", "--after-schema", script,
                  *flags).check()
    for query in [f"SELECT * FROM {T} ORDER BY id", "SELECT * FROM pghaul_test.child ORDER BY id",
                  "SELECT last_value FROM pghaul_test.t_id_seq",
                  "SELECT indexname FROM pg_indexes WHERE schemaname = 'pghaul_test' ORDER BY 1",
                  "SELECT conname, convalidated FROM pg_constraint"
                  " WHERE connamespace = 'pghaul_test'::regnamespace AND conname !~ '[0-9]$'"
                  " ORDER BY 1"]:
        assert citus.rows(query) == db.rows(query)
    if "-1" in flags:
        return
    assert citus.value(f"SELECT sum(result::real) FROM run_command_on_shards('{T}', $$SELECT"
                       " reltuples FROM pg_class WHERE oid = '%s'::regclass$$)") == 30000
