"""Throwaway servers, and the programs under test run against them.

PGHAUL names the program under test; pghaul-bench and the unit programs are found beside it.
PG_BINDIR names the server's programs. With PGHAUL_MODULE=1, every server has the server module.
"""

import atexit
import dataclasses
import functools
import io
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg2
import pytest

ROOT = Path(__file__).resolve().parent.parent
PGHAUL = Path(os.environ.get("PGHAUL") or ROOT / "build" / "pghaul").absolute()
BUILD = PGHAUL.parent
SANITIZE = os.environ.get("PGHAUL_SANITIZE", "")
MODULE = BUILD / "module" / "pghaul.so"
WITH_MODULE = os.environ.get("PGHAUL_MODULE") == "1"
VALGRIND = (["valgrind", "-q", f"--log-file={os.environ['PGHAUL_VALGRIND']}/%p"]
            if os.environ.get("PGHAUL_VALGRIND") else [])

# Only a hang takes this many seconds, even under a sanitizer on a busy machine.
TIMEOUT = 120

SANITIZER_EXIT = 86
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|:\d+: runtime error: ")


def isolate_environment():
    """Keeps the user's own servers, buckets, passwords and language out of every test."""
    for name in list(os.environ):
        if name.startswith("PG") and not name.startswith(("PGHAUL", "PG_BINDIR")):
            del os.environ[name]
        elif name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    # A program given no store of the test's own finds a closed port, and has no keys.
    os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:0"
    os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = "/nonexistent/aws"
    # A program given no host finds no server, rather than the machine's own.
    os.environ["PGHOST"] = "/nonexistent"
    os.environ["PGPASSFILE"] = "/nonexistent/pgpass"
    os.environ["LC_ALL"] = "C"
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        os.environ[name] = f"exitcode={SANITIZER_EXIT}:{os.environ.get(name, '')}"
    os.environ["UBSAN_OPTIONS"] += ":print_stacktrace=1"


def bindir():
    """The programs of the tests' servers."""
    return copy_of_server(True) if WITH_MODULE else installed_bindir()


@functools.cache
def copy_of_server(has_module):
    """The programs of a private installation, whose $libdir/plugins has the module or nothing.

    The server finds its files relative to its own program, so that is copied and the rest linked.
    conda-forge's can't be moved, so it serves only if it is already as wanted.
    """
    root = Path(tempfile.mkdtemp(prefix="pghaul-server-"))
    atexit.register(shutil.rmtree, root)
    root.chmod(0o755)
    folders = run(installed_bindir() / "pg_config", "--bindir", "--pkglibdir", "--sharedir")
    programs, libraries, shared = map(Path, folders.check().stdout.splitlines())
    for folder in (programs, libraries, shared):
        copy = root / folder.relative_to("/")
        copy.mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            if file.name in ("postgres", "initdb", "pg_ctl", "pg_config"):
                shutil.copy(file, copy)
            elif file.name != "plugins":
                (copy / file.name).symlink_to(file)
    plugins = root / libraries.relative_to("/") / "plugins"
    plugins.mkdir()
    if has_module:
        shutil.copy(MODULE, plugins)
    moved = root / programs.relative_to("/")
    if run(moved / "pg_config", "--pkglibdir").stdout.startswith(str(root)):
        return moved
    installed = libraries / "plugins" / "pghaul.so"
    found = installed.read_bytes() if installed.exists() else None
    if found == (MODULE.read_bytes() if has_module else None):
        return programs
    reason = f"this server needs `make {'' if has_module else 'un'}install-module` first"
    return (pytest.fail if has_module and WITH_MODULE else pytest.skip)(reason)


@functools.cache
def installed_bindir():
    """The server's programs: PG_BINDIR, else the newest packaged version, else the PATH's."""
    if os.environ.get("PG_BINDIR"):
        return Path(os.environ["PG_BINDIR"]).absolute()
    packaged = [*Path("/usr").glob("lib/postgresql/*/bin/initdb"),
                *Path("/usr").glob("pgsql-*/bin/initdb")]
    if packaged:
        return max(packaged, key=lambda path: int(re.search(r"\d+", str(path))[0])).parent
    if shutil.which("initdb"):
        return Path(shutil.which("initdb")).resolve().parent
    raise RuntimeError("found no PostgreSQL server; install one, or set PG_BINDIR")


def unprivileged():
    """Popen's arguments for a program that must not run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return value


class Url(str):
    """An input's address, where other text would be taken for a file's content."""


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


@dataclasses.dataclass
class Result:
    """A finished program. `code` is negative if a signal ended it."""

    code: int
    output: bytes = dataclasses.field(repr=False)
    stderr: str
    report: dict = dataclasses.field(default=None, repr=False)

    @property
    def stdout(self):
        return self.output.decode(errors="replace")

    def __iter__(self):
        return iter((self.code, self.stdout, self.stderr))

    def check(self, code=0):
        """Asserts the exit code, and returns the result."""
        assert self.code == code, f"exit code {self.code}, not {code}:\n{self.stderr}"
        return self


class Process:
    """A running program. Its output goes to files, so it never waits for the test to read.

    `stdin` is None for no input, bytes or text to send through a pipe, an open file, or
    subprocess.PIPE for a test that calls write(). `env` adds to the environment; a value of None
    removes a variable. Other keywords go to Popen.
    """

    def __init__(self, *args, stdin=None, env=None, **popen):
        self._input = None
        if isinstance(stdin, (bytes, bytearray, str)):
            self._input, stdin = as_bytes(stdin), subprocess.PIPE
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        env = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()
               if value is not None}
        # A session of its own has no terminal, so nothing can prompt the person running the tests.
        popen = {"stdout": self._stdout, "stderr": self._stderr, "start_new_session": True, **popen}
        self.popen = subprocess.Popen(
            [arg if isinstance(arg, bytes) else str(arg) for arg in args],
            stdin=subprocess.DEVNULL if stdin is None else stdin, env=env, **popen)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @staticmethod
    def _contents(file):
        # The program shares this file's offset, which pread leaves alone.
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)

    @property
    def stderr(self):
        """What it has written so far."""
        return self._contents(self._stderr).decode(errors="replace")

    def running(self):
        return self.popen.poll() is None

    def write(self, data):
        self.popen.stdin.write(as_bytes(data))
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=TIMEOUT, close_stdin=True):
        """Returns the Result. A hang or a sanitizer's report fails the test."""
        try:
            if close_stdin and self.popen.stdin and not self.popen.stdin.closed:
                self.popen.communicate(self._input, timeout)
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
            pytest.fail(f"still running after {timeout} s: {self.popen.args}\n{self.stderr}")
        result = Result(self.popen.returncode, self._contents(self._stdout), self.stderr)
        if result.code == SANITIZER_EXIT or SANITIZER_REPORT.search(result.stderr):
            pytest.fail(f"sanitizer report from {self.popen.args}:\n{result.stderr}")
        return result

    def close(self):
        self.popen.kill()
        self.popen.wait()
        for file in filter(None, (self.popen.stdin, self._stdout, self._stderr)):
            try:
                file.close()
            except BrokenPipeError:
                pass


def run(*args, timeout=TIMEOUT, **options):
    """Runs a program to its end. The options are those of Process."""
    with Process(*args, **options) as process:
        return process.wait(timeout)


class Cluster:
    """A throwaway server on a private socket, with no TCP. `with Cluster(...)` starts and removes.

    Keywords are server settings. The superuser is `postgres`, and needs no password.
    """

    SETTINGS = {
        "fsync": "off",
        "autovacuum": "off",
        "shared_buffers": "64MB",
        "timezone": "UTC",
    }
    listen_addresses = ""
    port = 5432
    user = "postgres"

    def __init__(self, initdb=(), programs=None, **settings):
        self.programs = programs or bindir()
        self.settings = {**self.SETTINGS, **settings}
        self._postmaster = None
        self._numbers = itertools.count(1)
        self._owner = unprivileged()
        self.directory = Path(tempfile.mkdtemp(prefix="pghaul-test-"))
        self.host = str(self.directory)
        self.data = self.directory / "data"
        try:
            if self._owner:
                os.chown(self.directory, self._owner["user"], self._owner["group"])
            run(self.programs / "initdb", "--no-sync", "--auth=trust", "--encoding=UTF8",
                "--locale=C",
                "--username", self.user, *initdb, self.data,
                cwd=self.directory, **self._owner).check()
        except BaseException:
            self.remove()
            raise

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.remove()
            raise
        return self

    def __exit__(self, *_):
        self.remove()

    def start(self, **settings):
        """Starts the server and waits for it. New settings stay for later starts."""
        self.settings.update(settings)
        fixed = {"listen_addresses": self.listen_addresses, "port": self.port,
                 "unix_socket_directories": self.host}
        flags = [f"--{name}={value}" for name, value in {**self.settings, **fixed}.items()]
        with open(self.directory / "log", "ab") as log:
            self._postmaster = subprocess.Popen(
                [*VALGRIND, self.programs / "postgres", "-D", self.data, *flags],
                cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._owner)
        wait_until(self._ready, "the server to start")

    def _ready(self):
        if self._postmaster.poll() is not None:
            raise RuntimeError(f"the server did not start:\n{self.log()}")
        try:
            connection = self.connect()
        except psycopg2.OperationalError:
            return False
        self.version = connection.server_version
        connection.close()
        return True

    def _end(self, number):
        if self._postmaster:
            self._postmaster.send_signal(number)
            self._postmaster.wait(TIMEOUT)
            self._postmaster = None

    def stop(self):
        """A fast shutdown: sessions are ended, and a checkpoint is written."""
        self._end(signal.SIGINT)

    def crash(self):
        """Every server process quits at once, so the next start has to recover from the WAL."""
        self._end(signal.SIGQUIT)

    def restart(self, **settings):
        self.stop()
        self.start(**settings)

    def remove(self):
        self.crash()
        shutil.rmtree(self.directory)

    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def connect(self, dbname="postgres", autocommit=True, **parameters):
        connection = psycopg2.connect(**{
            "host": self.host, "port": self.port, "user": self.user, "dbname": dbname,
            "client_encoding": "UTF8", **parameters})
        connection.autocommit = autocommit
        return connection

    def sql(self, statement):
        """Runs a statement outside any test's database."""
        connection = self.connect()
        try:
            connection.cursor().execute(statement)
        finally:
            connection.close()

    def database(self, options=""):
        """A new Database, to use in `with`. `options` are those of CREATE DATABASE."""
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return Database(self, name)


class Database:
    """One database. Programs reach it through the PG* variables in `env`, so need no flags."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.env = {"PGHOST": cluster.host, "PGPORT": str(cluster.port),
                    "PGUSER": cluster.user, "PGDATABASE": name}
        self.conninfo = f"host={cluster.host} port={cluster.port} user={cluster.user} dbname={name}"
        self._connections = []
        self._processes = []
        self._session = None
        self._session_server = None
        self._files = tempfile.TemporaryDirectory(prefix="pghaul-files-")
        self._numbers = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for thing in self._processes + self._connections:
            thing.close()
        self._files.cleanup()
        if self.cluster._postmaster:
            self.cluster.sql(f"DROP DATABASE {self.name} WITH (FORCE)")

    def connect(self, autocommit=True, **parameters):
        """Another psycopg2 connection, closed when the test ends."""
        self._connections.append(self.cluster.connect(self.name, autocommit, **parameters))
        return self._connections[-1]

    def _cursor(self):
        # One session serves sql(), rows(), value() and copy(), so a SET holds for all of them.
        server = self.cluster._postmaster
        if not self._session or self._session.closed or self._session_server is not server:
            self._session = self.connect(options=f"-c statement_timeout={TIMEOUT}s")
            self._session_server = server
        return self._session.cursor()

    def sql(self, statement, parameters=None):
        with self._cursor() as cursor:
            cursor.execute(statement, parameters)

    def rows(self, query, parameters=None):
        with self._cursor() as cursor:
            cursor.execute(query, parameters)
            return cursor.fetchall()

    def value(self, query, parameters=None):
        [(value,)] = self.rows(query, parameters)
        return value

    def skip_before(self, version):
        """Skips the test on a server older than that major version."""
        if self.value("SELECT current_setting('server_version_num')::int") < version * 10000:
            pytest.skip(f"needs PostgreSQL {version}")

    def skip_without_icu(self):
        if not self.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'"):
            pytest.skip("the server was built without ICU")

    def wait_for(self, query, parameters=None):
        """Polls until the query's one value is true, and returns it."""
        return wait_until(lambda: self.value(query, parameters), query)

    def copy(self, table, data, options="FORMAT csv"):
        """Loads with the server's own COPY. Returns the row count, or raises psycopg2.Error."""
        data = data.read_bytes() if isinstance(data, Path) else as_bytes(data)
        with self._cursor() as cursor:
            cursor.copy_expert(f"COPY {table} FROM STDIN {options and f'({options})'}",
                               io.BytesIO(data))
            return cursor.rowcount

    def copy_out(self, source, options="FORMAT csv"):
        """The bytes of COPY TO, for a table or a query in parentheses."""
        output = io.BytesIO()
        with self._cursor() as cursor:
            cursor.copy_expert(f"COPY {source} TO STDOUT {options and f'({options})'}", output)
        return output.getvalue()

    def file(self, data, name=None):
        """Writes a file that is removed when the test ends, and returns its path."""
        path = Path(self._files.name) / (name or f"input{next(self._numbers)}.csv")
        path.write_bytes(as_bytes(data))
        return path

    def _environment(self, options):
        return {**options, "env": {**self.env, **(options.get("env") or {})}}

    def pghaul(self, *args, **options):
        """Runs pghaul to its end. The options are those of run()."""
        return run(PGHAUL, *args, **self._environment(options))

    def start_pghaul(self, *args, **options):
        """Starts pghaul and returns its Process, which is killed if it outlives the test."""
        self._processes.append(Process(PGHAUL, *args, **self._environment(options)))
        return self._processes[-1]

    def load(self, table, source, *flags, **options):
        """Runs `pghaul load` on a Path, a file made of bytes or text, or (None) standard input.

        The Result's `report` is None if pghaul wrote none.
        """
        return self._reported("load", source, "-t", table, *flags, **options)

    def restore(self, source, *flags, **options):
        """The same for `pghaul restore` into this database. None is standard input."""
        return self._reported("restore", source, "-d", self.name, *flags, **options)

    def drill(self, source, *flags, **options):
        """The same for `pghaul drill`, which starts its own server unless the flags have -d."""
        return self._reported("drill", source, *flags, **options)

    def verify(self, source, *flags, **options):
        """The same for `pghaul verify` of this database."""
        return self._reported("verify", source, "-d", self.name, *flags, **options)

    def path(self, name):
        """A path that is removed when the test ends."""
        return Path(self._files.name) / f"{next(self._numbers)}-{name}"

    def dump(self, *flags):
        """Runs pg_dump, and returns the path of what it wrote."""
        path = self.path("dump")
        self.client("pg_dump", "--no-sync", "--file", path, *flags).check()
        return path

    def _reported(self, command, source, *flags, **options):
        is_named = isinstance(source, (Path, Url))
        path = source if is_named else "-" if source is None else self.file(source)
        report = self.path("report.json")
        result = self.pghaul(command, "--report", report, *flags, path, **options)
        if report.exists() and report.stat().st_size:
            result.report = json.loads(report.read_bytes())
        return result

    def client(self, program, *args, **options):
        """Runs one of the server's own clients, such as psql or pg_dump."""
        no_psqlrc = ["--no-psqlrc"] if program == "psql" else []
        programs = getattr(self.cluster, "programs", bindir())
        return run(programs / program, *no_psqlrc, *args, **self._environment(options))
