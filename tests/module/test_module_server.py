"""The module inside a server: rights, what it leaves alone, crashes, replicas and statistics."""

import io
import threading

import psycopg2
import pytest

import harness
from binary_copy import Session, int4, stream

ONE_ROW = stream([[int4(1), b"a"]])
TABLE = "CREATE TABLE t (id int, note text)"


@pytest.fixture
def role(db):
    name = f"user_of_{db.name}"
    db.sql(f"CREATE ROLE {name} LOGIN")
    return name


def test_a_role_needs_the_rights_that_copy_needs(db, role):
    db.sql(f"CREATE EXTENSION pageinspect; {TABLE}")
    session = Session(db)
    as_role = {"before": f"SET LOCAL ROLE {role}"}
    assert session.compare(ONE_ROW, **as_role)[0] == "42501"
    db.sql(f"GRANT SELECT, UPDATE, INSERT (id) ON t TO {role}")
    assert session.compare(ONE_ROW, **as_role)[0] == "42501"
    assert session.compare(stream([[int4(1)]]), "(id)", **as_role) == 1


def test_an_error_shows_no_more_than_the_role_may_read(db, role):
    db.sql(f"""CREATE EXTENSION pageinspect;
               CREATE TABLE t (id int CHECK (id > 1), secret text DEFAULT 'hidden');
               GRANT INSERT (id) ON t TO {role}""")
    outcome = Session(db).compare(stream([[int4(1)]]), "(id)", before=f"SET LOCAL ROLE {role}")
    assert outcome[0] == "23514" and "hidden" not in outcome[2]


def test_row_security_is_refused(db, role):
    db.sql(f"""{TABLE}; GRANT ALL ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
               CREATE POLICY everything ON t USING (true)""")
    session = Session(db, user=role)
    assert session.copy("t", ONE_ROW)[0] == "0A000"
    assert db.rows("TABLE t") == []


def test_a_read_only_transaction_is_refused(db):
    db.sql(TABLE)
    session = Session(db)
    session.sql("BEGIN READ ONLY")
    assert session.copy("t", ONE_ROW)[0] == "25006"


@pytest.mark.parametrize("setup, obstacle, outcome", [
    ("CREATE TABLE k (id int PRIMARY KEY); CREATE TABLE t (id int REFERENCES k, note text)",
     "foreign key", "23503"),
    (f"""{TABLE}; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()""", "trigger", 0),
    ("CREATE TABLE t (id int UNIQUE DEFERRABLE, note text); INSERT INTO t VALUES (1)",
     "deferrable", "23505"),
    (f"{TABLE} PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT", "partitioned", 1),
    ("CREATE VIEW t AS SELECT 1 AS id, ''::text AS note", "ordinary", "42809"),
    ("CREATE MATERIALIZED VIEW t AS SELECT 1 AS id, ''::text AS note", "ordinary", "42809"),
    ("SELECT", "ordinary", "42P01"),
], ids=["foreign key", "trigger", "deferrable", "partitioned", "view", "materialized", "missing"])
def test_other_tables_are_left_to_the_server(db, setup, obstacle, outcome):
    db.sql(setup)
    session = Session(db)
    found = session.copy("t", ONE_ROW)
    assert (found if isinstance(found, int) else found[0]) == outcome
    assert obstacle in session.obstacle


def test_other_statements_are_left_to_the_server(db):
    db.sql(TABLE)
    session = Session(db)
    session.cursor.copy_expert("COPY t FROM STDIN (FORMAT binary) WHERE id > 1",
                               io.BytesIO(ONE_ROW))
    session.cursor.copy_expert("COPY t FROM STDIN", io.BytesIO(b"2\tb\n"))
    assert session.connection.get_parameter_status("pghaul.copy") is None
    assert db.rows("TABLE t") == [(2, "b")]


class Paused(io.RawIOBase):
    """Gives its bytes, and then waits to be told to end."""

    def __init__(self, data):
        self.data, self.go_on = data, threading.Event()

    def read(self, size):
        part, self.data = self.data[:size], self.data[size:]
        if not part:
            self.go_on.wait(harness.TIMEOUT)
        return part


def test_progress_the_lock_and_a_cancel(db):
    db.sql(TABLE)
    session, codes = Session(db), []
    data = Paused(stream([[int4(n), b"x" * 100] for n in range(5000)])[:-2])

    def copy():
        try:
            session.cursor.copy_expert("COPY t FROM STDIN (FORMAT binary)", data)
        except psycopg2.Error as failure:
            codes.append(failure.pgcode)

    thread = threading.Thread(target=copy)
    thread.start()
    try:
        db.wait_for("""SELECT count(*) FROM pg_stat_progress_copy WHERE relid = 't'::regclass
                       AND tuples_processed >= 4000 AND bytes_processed > 400000""")
        assert db.rows("SELECT mode FROM pg_locks WHERE relation = 't'::regclass") == [
            ("RowExclusiveLock",)]
        db.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_progress_copy"
               " WHERE datname = current_database()")
    finally:
        data.go_on.set()
        thread.join()
    assert codes == ["57014"]
    assert session.copy("t", ONE_ROW) == 1 and db.rows("TABLE t") == [(1, "a")]
    session.connection.close()
    db.wait_for("SELECT n_live_tup = 1 AND n_tup_ins > 4000 FROM pg_stat_user_tables")


def test_a_backend_does_not_grow_with_the_rows(db):
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, tags int[] CHECK (tags[1] > 0), note text)")
    [(tags,)] = db.rows("SELECT array_send('{1,2,3}'::int[])")
    peaks = []
    for count in (20000, 200000):
        session = Session(db)
        assert session.copy("t (note, tags)", stream([[b"x" * 200, bytes(tags)]] * count)) == count
        status = open(f"/proc/{session.connection.get_backend_pid()}/status").read()
        peaks.append(int(status.partition("VmPeak:")[2].split()[0]))
    assert peaks[1] - peaks[0] < 2000


ROWS = "".join(f"{n},{n % 97}.5,{'word ' * (n % 50)}{'x%d' % n * 3000 * (n % 1000 == 0)}\n"
               for n in range(20000))
INDEXED = "CREATE TABLE t (id int PRIMARY KEY, price numeric, note text); CREATE INDEX ON t (price)"
CHECKSUM = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM t"


def load_with_module(db):
    """Returns the checksum that the server's own COPY gives."""
    db.copy("t", ROWS)
    expected = db.rows(CHECKSUM)
    db.sql("TRUNCATE t")
    assert db.load("t", ROWS, "--no-header", "-j2").check().report["tables"][0]["server_module"]
    return expected


def test_amcheck_passes_after_a_crash(programs):
    with harness.Cluster(["-k"], programs, wal_consistency_checking="heap2") as server:
        with server.database() as db:
            db.sql(f"CREATE EXTENSION amcheck; {INDEXED}; CHECKPOINT")
            expected = load_with_module(db)
            server.crash()
            server.start()
            assert "redo starts" in server.log()
            assert db.rows(CHECKSUM) == expected
            assert db.rows("SELECT * FROM verify_heapam('t', check_toast => true)") == []
            db.sql("SELECT bt_index_parent_check(indexrelid, true, true) FROM pg_index"
                   " WHERE indrelid = 't'::regclass")


def test_a_standby_and_a_subscriber_get_the_same_rows(programs):
    with harness.Cluster(programs=programs, wal_level="logical") as primary, \
            harness.Cluster() as other, primary.database() as db, other.database() as subscriber:
        db.sql(f"{INDEXED}; CREATE PUBLICATION everything FOR TABLE t")
        subscriber.sql(INDEXED)
        subscriber.sql(f"CREATE SUBSCRIPTION s CONNECTION '{db.conninfo}' PUBLICATION everything"
                       " WITH (copy_data = false)")
        standby = harness.Cluster()
        harness.run("rm", "-r", standby.data).check()
        db.client("pg_basebackup", "-D", standby.data, "-R", "-N", "-c", "fast", cwd="/",
                  **harness.unprivileged()).check()
        with standby:
            expected = load_with_module(db)
            harness.wait_until(lambda: subscriber.rows(CHECKSUM) == expected, "the subscriber")
            subscriber.sql("DROP SUBSCRIPTION s")
            with standby.connect(db.name).cursor() as cursor:
                harness.wait_until(lambda: (cursor.execute(CHECKSUM), cursor.fetchall())[1]
                                   == expected, "the standby")


def test_it_works_beside_pg_stat_statements(programs):
    with harness.Cluster(programs=programs,
                         shared_preload_libraries="pg_stat_statements") as server:
        with server.database() as db:
            db.sql(f"CREATE EXTENSION pg_stat_statements; {INDEXED}")
            assert load_with_module(db) == db.rows(CHECKSUM)
            session = Session(db)
            session.sql("CREATE TABLE counted ()")
            assert db.value("SELECT calls FROM pg_stat_statements WHERE query ~ '^CREATE TABLE co'")


def test_it_stands_aside_for_a_library_that_may_have_a_hook(programs):
    with harness.Cluster(programs=programs,
                         shared_preload_libraries="test_decoding,pg_stat_statements") as server:
        with server.database() as db:
            db.sql(TABLE)
            session = Session(db)
            assert session.copy("t", ONE_ROW) == 1
            assert "another library" in session.obstacle
