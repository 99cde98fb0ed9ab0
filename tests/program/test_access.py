"""Ways in: TLS with SCRAM, password and service files, a plain role, and PgBouncer."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import psycopg2
import pytest

import harness

PASSWORD = "s3cret:pa\\ss"
ROWS = "".join(f"{n},é{n}\n" for n in range(3000))
PARALLEL = ("--jobs", 3, "--batch-size", "4kB")
CONTENTS = "SELECT n, word FROM t ORDER BY n"
EXPECTED = [(n, f"é{n}") for n in range(3000)]

UNPACKED = harness.ROOT / "build" / "tools" / "pgbouncer"
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin:{UNPACKED}/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def private_file(server, name, text):
    path = server.directory / name
    path.write_text(text)
    path.chmod(0o600)
    if owner := harness.unprivileged():
        os.chown(path, owner["user"], owner["group"])
    return path


class GuardedCluster(harness.Cluster):
    """Over TCP it takes only TLS with SCRAM. Its certificate is its own authority."""

    listen_addresses = "127.0.0.1"

    def __init__(self):
        super().__init__(ssl="on", password_encryption="scram-sha-256", log_connections="on")
        self.port = free_port()
        self.certificate = private_file(self, "data/server.crt", "")
        harness.run("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-subj", "/CN=127.0.0.1", "-out",
                    self.certificate, "-keyout", private_file(self, "data/server.key", "")).check()
        private_file(self, "data/pg_hba.conf",
                     "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n")


@pytest.fixture(scope="module")
def server():
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    with GuardedCluster() as cluster:
        cluster.sql(f"CREATE ROLE clerk LOGIN CREATEDB PASSWORD '{PASSWORD}';"
                    "CREATE ROLE deputy ROLE clerk")
        yield cluster


@pytest.fixture
def db(server):
    """A database of clerk's, with an empty table."""
    with server.database("OWNER clerk") as database:
        database.sql("SET ROLE clerk; CREATE TABLE t (n int PRIMARY KEY, word text); RESET ROLE")
        yield database


def dump_and_drop(db):
    dump = db.dump("-Fc")
    db.sql("DROP TABLE t")
    return dump


@pytest.mark.parametrize("way", ["pgpass", "service", "uri"])
def test_a_plain_role_works_over_tls_and_its_password_is_never_shown(server, db, way):
    given = {"host": "127.0.0.1", "port": server.port, "user": "clerk", "dbname": db.name,
             "sslmode": "verify-full", "sslrootcert": server.certificate,
             "channel_binding": "require"}
    env = dict.fromkeys(db.env)
    target = " ".join(f"{name}={value}" for name, value in given.items())
    if way == "pgpass":
        env["PGPASSFILE"] = db.file(f"127.0.0.1:{server.port}:*:clerk:s3cret\\:pa\\\\ss\n")
        env["PGPASSFILE"].chmod(0o600)
    elif way == "service":
        env["PGSERVICEFILE"] = db.file("\n".join(["[shop]", *target.split(),
                                                  f"password={PASSWORD}\n"]))
        target = "service=shop"
    else:
        target = "postgresql://clerk:s3cret%3Apa%5Css@/?" + target.replace(" ", "&")

    def run(command, *args, code=0):
        files = [db.path(name) for name in ("report.json", "report.html", "metrics.prom")]
        result = db.pghaul(command, "-d", target, "--verbose", *PARALLEL, "--report", files[0],
                           "--report", files[1], "--prometheus", files[2], *args, env=env)
        for text in (result.check(code).stdout, result.stderr, *map(Path.read_text, files)):
            assert "s3cret" not in text
        return json.loads(files[0].read_text())

    def logins():
        return server.log().count(f"user=clerk database={db.name} application_name=pghaul SSL")

    run("load", "-t", "t", db.file(ROWS))
    assert db.rows(CONTENTS) == EXPECTED and logins() >= 3
    dump, before = dump_and_drop(db), logins()
    run("restore", dump)
    assert db.rows(CONTENTS) == EXPECTED and logins() >= before + 2
    assert run("drill", dump)["rows"] == 3000
    assert db.rows("SELECT FROM pg_database WHERE datname LIKE 'pghaul%'") == []

    # This failure prints the command that would resume it.
    db.sql("TRUNCATE t")
    run("load", "-t", "t", "--commit-size", "4kB", db.file(ROWS + "bad,row\n"), code=1)


def test_a_wrong_password_or_certificate_is_refused(server, db):
    good = f"host=127.0.0.1 user=clerk sslmode=verify-full sslrootcert={server.certificate}"
    for extra, why in (("password=s3cret-not", "password authentication failed"),
                       ("", "no password supplied"),
                       ("password=s3cret host=other.invalid hostaddr=127.0.0.1", "does not match"),
                       ("password=s3cret sslmode=disable", "no pg_hba.conf entry")):
        result = db.load("t", ROWS, "-d", f"{good} {extra}").check(1)
        assert why in result.stderr and "s3cret" not in result.stderr + json.dumps(result.report)


@contextlib.contextmanager
def pooler(server, mode, size):
    """Yields the environment that leads to a PgBouncer, which lets a client wait for ever."""
    if not PGBOUNCER:
        pytest.skip("needs pgbouncer")
    port = free_port()
    users = private_file(server, "users.txt", '"clerk" ""\n')
    settings = private_file(server, "pgbouncer.ini", "\n".join([
        "[databases]", f"* = host={server.host} port={server.port}",
        "[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =",
        "auth_type = trust", f"auth_file = {users}", f"pool_mode = {mode}",
        f"default_pool_size = {size}", "query_wait_timeout = 0\n"]))
    libraries = ":".join(map(str, UNPACKED.glob("usr/lib/*-gnu*"))) or None
    as_user = ["--user", "nobody"] if harness.unprivileged() else []
    with harness.Process(PGBOUNCER, *as_user, settings, env={"LD_LIBRARY_PATH": libraries},
                         stdout=subprocess.DEVNULL) as process:
        harness.wait_until(lambda: "process up" in process.stderr or not process.running())
        assert process.running(), process.stderr
        yield {"PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "clerk"}


def test_a_transaction_pool_takes_a_plain_load_and_keeps_nothing_of_it(server, db):
    db.sql("""ALTER DATABASE {0} SET statement_timeout = '1h';
              ALTER DATABASE {0} SET default_transaction_isolation = serializable;
              CREATE SCHEMA aside AUTHORIZATION deputy; SET ROLE deputy;
              CREATE TABLE aside.t (n serial, word text, at timestamptz, seen text DEFAULT
                  concat_ws(' ', current_user, current_setting('statement_timeout'),
                            current_setting('work_mem'))); RESET ROLE""".format(db.name))

    def session(env):
        with contextlib.closing(psycopg2.connect(
                host="127.0.0.1", port=env["PGPORT"], user="clerk", dbname=db.name)) as other:
            other.autocommit = True
            cursor = other.cursor()
            cursor.execute("""SELECT pg_backend_pid(), current_user, pg_my_temp_schema(),
                (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
                (SELECT json_object_agg(name, setting) FROM pg_settings
                 WHERE name <> 'application_name')""")
            return cursor.fetchone()

    with pooler(server, "transaction", 1) as env:
        before = session(env)
        result = db.load("t", "n,word,at\n7,é,2024-01-01 09:00\n".encode("latin1"), *PARALLEL,
                         "--encoding", "LATIN1", "--role", "deputy", "--set", "search_path=aside",
                         "--set", "work_mem=7MB", "--set", "timezone=Asia/Tokyo", "--analyze",
                         "--sync-sequences", env=env).check()
        assert "behind a pooler" in result.stderr and "in one transaction" in result.stderr
        assert db.rows("SELECT n, word, at::text, seen, nextval('aside.t_n_seq') FROM aside.t") == [
            (7, "é", "2024-01-01 00:00:00+00", "deputy 0 7MB", 8)]
        for flags in ((), ("--dry-run",), ("--truncate",), ("--truncate", "--defer-indexes")):
            db.load("t", ROWS, *PARALLEL, *flags, env=env).check()
            assert db.rows(CONTENTS) == EXPECTED
        db.load("made", "a,b\n1,2\n", "--create", "--set", "search_path=aside", env=env).check()
        assert db.rows("TABLE aside.made") == [(1, 2)]
        assert "does not exist" in db.load("absent", ROWS, env=env).check(1).stderr

        dump = db.dump("-Fc", "-t", "public.t")
        for command, *args in (("restore", "-d", db.name, dump), ("drill", "-d", db.name, dump),
                               *(("load", "-t", "t", db.file(ROWS), *flags) for flags in (
                                   ["--commit-size", "1kB"], ["--resume"], ["--defer-indexes"],
                                   ["-1", "--on-conflict", "ignore"],
                                   ["--rejects", db.path("rejects")]))):
            stderr = db.pghaul(command, "--set", "work_mem=9MB", *args, env=env).stderr
            assert "through a pooler" in stderr and "--pool-mode session" in stderr
        assert session(env) == before

        result = db.load("t", ROWS + "5,again\n", "--truncate", *PARALLEL, env=env).check(1)
        assert ":3001:" in result.stderr and db.rows(CONTENTS) == EXPECTED
        result = db.load("t", ROWS, "--pool-mode", "session", *PARALLEL, env=env).check(1)
        assert "two clients one session" in result.stderr


def test_a_session_pool_is_used_as_far_as_it_goes(server, db):
    flags = ("--pool-mode", "session", "--batch-size", "4kB", "--jobs")
    with pooler(server, "session", 3) as env:
        result = db.load("t", ROWS, *flags, 8, env=env).check()
        assert "not 8: the pool has too few free slots" in result.stderr
        dump = dump_and_drop(db)
        assert db.drill(dump, "-d", db.name, *flags, 2, env=env).check().report["rows"] == 3000
    with pooler(server, "session", 1) as env:
        result = db.restore(dump, *flags, 4, env=env).check()
        assert "using 1 connection, not 4" in result.stderr
        assert db.rows(CONTENTS) == EXPECTED
