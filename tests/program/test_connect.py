"""Later connections: several hosts, proxies, refusals in any language, passwords that expire."""

import itertools
import subprocess
import threading
from urllib.parse import quote

import pytest

import harness
from proxy import Action, Link, Proxy, shut

ROWS = "".join(f"{n},word {n}\n" for n in range(3000))
EXPECTED = [(n, f"word {n}") for n in range(3000)]
CONTENTS = "SELECT n, word FROM t ORDER BY n"
TABLE = "CREATE TABLE t (n int PRIMARY KEY, word text)"
PARALLEL = ("--jobs", 3, "--batch-size", "4kB")


def pass_all(*_):
    return Action.PASS


def server_message(kind, severity, sqlstate, text):
    body = f"S{severity}\0V{severity}\0C{sqlstate}\0M{text}\0\0".encode()
    return kind + (len(body) + 4).to_bytes(4, "big") + body


@pytest.mark.parametrize("hosts", ["postgresql://%2Fnonexistent,{quoted}/{name}",
                                   "host=/nonexistent,{host} hostaddr=, port=, dbname={name}"])
def test_a_list_of_hosts_with_default_ports_serves_every_connection(db, hosts):
    target = hosts.format(host=db.cluster.host, quoted=quote(db.cluster.host, ""), name=db.name)
    db.sql(TABLE)
    result = db.load("t", ROWS, "-d", target, *PARALLEL).check()
    assert "not 3" not in result.stderr
    with db.cluster.database() as other:
        other.sql(TABLE)
        other.copy("t", ROWS)
        dump = other.dump("-Fc")
        db.cluster.sql(f"DROP DATABASE {other.name} WITH (FORCE)")
        db.pghaul("restore", "-C", "-d", target, *PARALLEL, dump).check()
        with other.connect().cursor() as cursor:
            cursor.execute(CONTENTS)
            assert cursor.fetchall() == EXPECTED


class InventsPids(Link):
    """Keeps one session for each client, but has its own numbers for them, as Neon's proxy does."""

    @staticmethod
    def _flip(message, at):
        return message[:at] + bytes([message[at] ^ 0x80]) + message[at + 1:]

    def start_session(self, startup):
        is_cancel = startup[4:8] == (80877102).to_bytes(4, "big")
        super().start_session(self._flip(startup, 8) if is_cancel else startup)

    def rewrite_answer(self, message):
        return self._flip(message, 5) if message[:1] == b"K" else message


def test_the_hint_leads_through_a_proxy_that_invents_pids(db):
    db.sql(TABLE)
    db.copy("t", ROWS)
    dump = db.dump("-Fc")
    db.sql("DROP TABLE t")
    with Proxy(db.cluster, pass_all, InventsPids) as proxy:
        env = {"PGHOST": proxy.host}
        refused = db.restore(dump, env=env).check(1).stderr
        assert "hint: give --pool-mode session" in refused and "Neon" in refused
        flags = ("--pool-mode", "session", *PARALLEL)
        assert "not 3" not in db.restore(dump, *flags, env=env).check().stderr
        assert db.rows(CONTENTS) == EXPECTED
        assert "not 3" not in db.load("t", ROWS, "--replace", *flags, env=env).check().stderr
        assert db.rows(CONTENTS) == EXPECTED


def test_a_notice_to_a_waiting_client_is_not_a_slot(db):
    arrivals = itertools.count()

    class PoolOfOne(InventsPids):
        """A later client logs in, is told that it is queued, and never has its answer."""

        def __init__(self, *args):
            super().__init__(*args)
            self.waits, self.is_logged_in = next(arrivals) > 0, False

        def rewrite_answer(self, message):
            if self.waits and self.is_logged_in:
                is_last = message[:1] == b"Z"
                return server_message(b"N", "NOTICE", "00000", "being queued") if is_last else b""
            self.is_logged_in |= message[:1] == b"Z"
            return super().rewrite_answer(message)

    db.sql(TABLE)
    with Proxy(db.cluster, pass_all, PoolOfOne) as proxy:
        result = db.load("t", ROWS, "--pool-mode", "session", *PARALLEL, timeout=30,
                         env={"PGHOST": proxy.host}).check()
    assert "using 1 connection, not 3: the pool has too few free slots" in result.stderr
    assert db.rows(CONTENTS) == EXPECTED


@pytest.mark.parametrize("sqlstate, text, passes", [
    ("53300", "tut mir leid, schon zu viele Verbindungen", True),
    ("57P03", "das Datenbanksystem startet", True),
    ("08P01", "no more connections allowed (max_client_conn)", True),
    ("3D000", 'database "too many" does not exist', False),
    ("28000", "Rolle hat keine Berechtigung zum Einloggen", False)])
def test_a_refused_reconnection_is_judged_by_its_sqlstate(db, sqlstate, text, passes):
    is_cut, refusals = threading.Event(), itertools.count()

    def cut_first_data(message, _):
        if message[:1] != b"d" or is_cut.is_set():
            return Action.PASS
        is_cut.set()
        return Action.CUT_BEFORE

    class RefusesForAWhile(Link):
        def start_session(self, startup):
            if not is_cut.is_set() or next(refusals) >= 8:
                return super().start_session(startup)
            self.client.sendall(server_message(b"E", "FATAL", sqlstate, text))
            return shut(self.client)

    db.sql(TABLE)
    with Proxy(db.cluster, cut_first_data, RefusesForAWhile) as proxy:
        result = db.load("t", ROWS, "--jobs", 1, "--commit-size", "20kB",
                         env={"PGHOST": proxy.host}).check(0 if passes else 1)
    assert db.rows(CONTENTS) == (EXPECTED if passes else [])
    assert passes or text in result.stderr


@pytest.fixture(scope="module")
def token_server():
    cluster = harness.Cluster()
    (cluster.data / "pg_hba.conf").write_text("local all postgres trust\nlocal all all md5\n")
    with cluster:
        cluster.sql("CREATE ROLE clerk LOGIN")
        yield cluster


@pytest.fixture
def token_db(token_server):
    """clerk's password is `token-1`, and comes from a password file."""
    token_server.sql("ALTER ROLE clerk PASSWORD 'token-1'")
    with token_server.database("OWNER clerk") as db:
        db.env.update(PGUSER="clerk", PGPASSFILE=db.file("*:*:*:clerk:token-1\n"))
        db.env["PGPASSFILE"].chmod(0o600)
        yield db


EXPIRE = "ALTER ROLE clerk PASSWORD 'token-2';\n"


def test_a_restore_goes_on_with_the_connections_that_it_has_when_a_token_expires(token_db):
    db = token_db
    db.sql(f"SET ROLE clerk; {TABLE}; RESET ROLE")
    db.copy("t", ROWS)
    dump = db.dump("-Fc").read_bytes()
    db.sql("DROP TABLE t")
    process = db.start_pghaul("restore", "-d", db.name, *PARALLEL, "-", stdin=subprocess.PIPE)
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'pghaul'")
    db.sql(EXPIRE)
    process.write(dump)
    stderr = process.wait().check().stderr
    assert "fewer connections" in stderr and "may have expired" in stderr
    assert "ledger" not in stderr and "token-" not in stderr
    assert db.rows(CONTENTS) == EXPECTED


@pytest.mark.parametrize("is_renewed", [True, False])
def test_a_new_connection_reads_the_password_file_again_or_says_why_it_failed(token_db, is_renewed):
    db = token_db
    process = db.start_pghaul("restore", "-d", db.name, "-", stdin=subprocess.PIPE)
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'pghaul'")
    db.sql(EXPIRE)
    if is_renewed:
        db.env["PGPASSFILE"].write_text("*:*:*:clerk:token-2\n")
    process.write(f"\\connect {db.name}\n{TABLE};\nCOPY t FROM stdin (FORMAT csv);\n{ROWS}\\.\n")
    stderr = process.wait().check(0 if is_renewed else 1).stderr
    if is_renewed:
        assert db.rows(CONTENTS) == EXPECTED
    else:
        assert "may have expired" in stderr and "hint: keep a current one in a password" in stderr
