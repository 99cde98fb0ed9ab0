"""The command line: usage, connecting, passwords, and all that pghaul prints or reports."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios
from urllib.parse import quote

import pytest

import harness

ROWS = "1,one\n2,two\n3,three\n"
SECRET = "hunter2-Zq9"
NO_VARIABLES = {"PGHOST": "/nonexistent", "PGPORT": "1", "PGUSER": None, "PGDATABASE": None}


@pytest.fixture
def db(shared):
    """A database with an empty table t, and nothing else."""
    shared.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
               "CREATE TABLE t (id int, note text)")
    return shared


def pghaul(*args, **options):
    return harness.run(harness.PGHAUL, *args, **options)


def count(db):
    return db.value("SELECT count(*) FROM t")


def many_rows(number):
    return "".join(f"{n:07},{'x' * 91}\n" for n in range(number))


class Terminal:
    """A pseudo-terminal, which is the standard error and controlling terminal of its program."""

    def __init__(self, columns=80):
        self.master, self.slave = os.openpty()
        self.shown = ""
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def start(self, db, *args, env=None, **options):
        return db.start_pghaul(
            *args, stderr=self.slave, env={"TERM": "xterm", **(env or {})},
            preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0), **options)

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, 65536).decode()
        return self.shown

    def wait_for(self, pattern):
        harness.wait_until(lambda: re.search(pattern, self.read()), pattern, timeout=20)

    def type(self, text):
        os.write(self.master, text.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ECHO)


# Help and usage


@pytest.mark.parametrize("flag", ["--help", "-?"])
def test_help_lists_the_commands(flag):
    result = pghaul(flag).check()
    assert re.search(r"^  load  ", result.stdout, re.M) and result.stderr == ""


def test_a_commands_help_lists_its_flags_within_80_columns():
    text = pghaul("load", "--help").check().stdout
    assert set(re.findall(r"--([a-z-]+)", text)) >= set(
        "table jobs batch-size commit-size single-transaction wire set report quiet verbose "
        "dry-run format header no-header skip delimiter quote escape null encoding columns "
        "truncate max-record-size dbname host port username no-password password role".split())
    assert "password-value" not in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("args", [["--version"], ["-V"], ["load", "--version"]])
def test_version(args):
    assert re.fullmatch(r"pghaul \d+\.\d+\.\d+\n", pghaul(*args).check().stdout)


@pytest.mark.parametrize("args, cause", [
    ("", "no command"),
    ("laod", 'did you mean "load"'),
    ("-t t load", "must be a command"),
    ("load", "no table"),
    ("load -t", "--table needs a value"),
    ("load -t a -t b", "only once"),
    ("load -t t --bogus", "unknown option --bogus"),
    ("load -t t -Z", "unknown option -Z"),
    ("load -t t --trunc", "did you mean --truncate"),
    ("load -t t --job 2", "did you mean --jobs"),
    ("load --tab t", "unknown option --tab"),
    ("load -t t --truncate=no", "takes no value"),
    ("load -t t --password-value x", "unknown option"),
    ("load -t t --header --no-header", "cannot be used together"),
    ("load -t t -qv", "cannot be used together"),
    ("load -t t -wW", "cannot be used together"),
    ("load -t t -W", "no terminal"),
    ("load -t t -1 --commit-size 5", "--commit-size must be all"),
    ("load -t t -j0", "--jobs must be"),
    ("load -t t -j -1", "--jobs must be"),
    ("load -t t -j 2x", "--jobs must be"),
    ("load -t t -p 65536", "--port must be"),
    ("load -t t --skip 18446744073709551617", "too large"),
    ("load -t t --batch-size 0", "more than zero"),
    ("load -t t --batch-size 5M", "--batch-size must be"),
    ("load -t t --batch-size 1.5MB", "--batch-size must be"),
    ("load -t t --batch-size MB", "--batch-size must be"),
    ("load -t t --batch-size all", "--batch-size must be"),
    ("load -t t --commit-size 99999999999GiB", "too large"),
    ("load -t t --max-record-size 2GB", "at most 1GiB"),
    ("load -t t --wire fast", "auto, binary or text"),
    ("load -t t --format tsv", "--delimiter tab"),
    ("load -t t --quote ab", "one-byte character"),
    ("load -t t --delimiter ; --quote ;", "must differ"),
    ("load -t t --null a,b", "NULL string"),
    ("load -t t --format text --quote x", "quote"),
    ("load -t t --encoding klingon", "klingon"),
    ("load -t t --set work_mem", "NAME=VALUE"),
    ("load -t t - -", "standard input is given twice"),
])
def test_wrong_usage_exits_2_and_says_why(shared, args, cause):
    shared.sql("CREATE TABLE IF NOT EXISTS t (id int, note text)")
    result = shared.pghaul(*args.split()).check(2)
    assert result.stderr.startswith("pghaul: error: ") and cause in result.stderr
    assert result.stdout == ""


def test_flags_can_be_bundled_joined_or_follow_the_files(db):
    path = db.file(ROWS, "-dash.csv")
    db.pghaul("load", path, "-q1tt", "--wire=text").check()
    db.pghaul("load", "--table=t", "--", path.name, cwd=path.parent).check()
    assert count(db) == 6


@pytest.mark.parametrize("size, batches", [
    ("1000", 3), ("700", 5), ("100000B", 3), ("100kB", 3), ("100 kB", 3), ("100KiB", 3),
    ("1kB", 300), ("1KiB", 273), ("1MB", 1), ("1MiB", 1), ("1GB", 1), ("1GiB", 1),
])
def test_a_batch_size_is_rows_or_with_a_unit_bytes(db, size, batches):
    report = db.load("t", many_rows(3000), "--no-header", "--batch-size", size).check().report
    assert (report["rows"], report["tables"][0]["binary_batches"]) == (3000, batches)


@pytest.mark.parametrize("size, commits", [("all", 1), ("100", 3), ("10kB", 3), ("1GiB", 1)])
def test_a_commit_size_has_the_same_units(db, size, commits):
    db.load("t", many_rows(300), "-j1", "--batch-size", "50", "--commit-size", size).check()
    assert db.rows("SELECT count(*), count(DISTINCT xmin::text) FROM t") == [(300, commits)]


# Connecting


@pytest.mark.parametrize("flags", [
    ["-h", "{host}", "-p", "{port}", "-U", "{user}", "-d", "{name}"],
    ["--host={host}", "--port={port}", "--username={user}", "--dbname={name}"],
    ["-d", "host={host} port={port} user={user} dbname={name}"],
    ["-d", "postgresql://{user}@:{port}/{name}?host={host}"],
    ["-d", "postgres:///{name}", "-h", "{host}", "-p", "{port}", "-U", "{user}"],
    ["-U", "overridden", "-d", "host={host} port={port} user={user} dbname={name}"],
    ["-d", "service=ours"],
], ids=["short", "long", "conninfo", "uri", "uri and flags", "conninfo wins", "service"])
def test_connection_flags_follow_psql(db, flags):
    server = {"host": db.cluster.host, "port": db.cluster.port, "user": db.cluster.user}
    services = db.file("[ours]\n" + db.conninfo.replace(" ", "\n") + "\n")
    env = {**NO_VARIABLES, "PGSERVICEFILE": services}
    flags = [flag.format(name=db.name, **server) for flag in flags]
    db.client("psql", *flags, "-c", "TABLE t", env=env).check()
    report = db.load("t", ROWS, *flags, env=env).check().report
    assert count(db) == 3
    assert report["server"] == {**server, "port": str(db.cluster.port), "database": db.name,
                                "version": db.value("SHOW server_version")}


@pytest.mark.threaded
def test_role_and_settings_hold_on_every_connection(db):
    db.sql('''DROP ROLE IF EXISTS "Cli Loader"; CREATE ROLE "Cli Loader";
              GRANT USAGE ON SCHEMA public TO "Cli Loader"; GRANT ALL ON t TO "Cli Loader";
              ALTER TABLE t ADD who text DEFAULT current_user,
                  ADD tag text DEFAULT current_setting('my.tag', true),
                  ADD memory text DEFAULT current_setting('work_mem')''')
    db.load("t", many_rows(200), "-j3", "--batch-size", "1", "--columns", "id,note",
            "--role", "Cli Loader", "--set", "my.tag=it's a=b\\", "--set", "work_mem=7MB").check()
    assert db.rows("SELECT DISTINCT who, tag, memory FROM t") == [
        ("Cli Loader", "it's a=b\\", "7MB")]


@pytest.mark.parametrize("flags", [["--set", "absent=1"], ["--role", "absent"], ["-d", "absent"]])
def test_what_the_server_refuses_while_connecting_is_named(db, flags):
    assert '"absent"' in db.load("t", ROWS, *flags).check(1).stderr
    assert count(db) == 0


def test_no_server_is_a_failure_with_a_report(db, tmp_path):
    result = db.load("t", ROWS, "-h", tmp_path).check(1)
    assert str(tmp_path) in result.stderr
    assert (result.report["status"], result.report["server"]["version"]) == ("failed", None)


def test_a_table_is_named_as_in_sql(db):
    db.sql('CREATE TABLE "Odd; ""Name" (LIKE t)')
    report = db.load('public."Odd; ""Name"', ROWS).check().report
    assert report["tables"][0]["name"] == 'public."Odd; ""Name"'
    db.load("PUBLIC.T", ROWS).check()
    assert "absent" in db.load("absent", ROWS).check(1).stderr
    assert "does not exist" in db.load("t; DROP TABLE t", ROWS).check(1).stderr
    assert count(db) == 3


# Passwords


@pytest.mark.parametrize("flags, code", [
    (["-d", f"host=HOST password={SECRET} bogus=1"], 2),
    (["-d", f"host=HOST password=two {SECRET}"], 2),
    (["-d", f"host=HOST password='{SECRET}"], 2),
    (["-d", f"host=HOST password={SECRET} dbname=absent"], 1),
    (["-d", f"postgresql://postgres:{SECRET}%zz@/postgres?host=HOST"], 2),
    (["-d", f"postgresql://postgres:{SECRET}@/postgres?host=HOST&bogus=1"], 2),
    ([f"postgresql://postgres:{SECRET}@/postgres?host=HOST"], 2),
    ([f"--password={SECRET}"], 2),
    ([f"--pasword={SECRET}"], 2),
    (["--set", SECRET], 2),
])
def test_a_mistake_never_shows_the_password(db, flags, code):
    flags = [flag.replace("HOST", db.cluster.host) for flag in flags]
    result = db.load("t", ROWS, "-v", *flags).check(code)
    assert SECRET not in result.stdout + result.stderr + json.dumps(result.report)


@pytest.fixture(scope="module")
def scram_server():
    with harness.Cluster(password_encryption="scram-sha-256") as server:
        server.sql(f"CREATE ROLE alice LOGIN PASSWORD '{SECRET}'")
        (server.data / "pg_hba.conf").write_text(
            "local all alice scram-sha-256\nlocal all postgres trust\n")
        server.restart()
        with server.database() as database:
            database.sql("CREATE TABLE t (id int, note text); GRANT ALL ON t TO alice")
            database.env["PGUSER"] = "alice"
            yield database


@pytest.fixture
def scram(scram_server):
    """A database with an empty table t, which programs reach as a user who needs a password."""
    scram_server.sql("TRUNCATE t")
    return scram_server


@pytest.mark.threaded
@pytest.mark.parametrize("source", ["variable", "file", "conninfo", "uri"])
def test_scram_login_keeps_the_password_to_itself(scram, source):
    pgpass = scram.file(f"*:*:*:alice:{SECRET}\n")
    pgpass.chmod(0o600)
    flags, env = {
        "variable": ([], {"PGPASSWORD": SECRET}),
        "file": ([], {"PGPASSFILE": pgpass}),
        "conninfo": (["-d", f"password={SECRET}"], {}),
        "uri": (["-d", f"postgresql://alice:{quote(SECRET)}@/{scram.name}"], {}),
    }[source]
    result = scram.load("t", ROWS, "-v", "-j2", "--batch-size", "1", *flags, env=env).check()
    assert count(scram) == 3
    assert SECRET not in result.stdout + result.stderr + json.dumps(result.report)


@pytest.mark.parametrize("password", [None, "wrong-" + SECRET])
def test_a_missing_or_wrong_password_fails(scram, password):
    result = scram.load("t", ROWS, env={"PGPASSWORD": password}).check(1)
    assert "password" in result.stderr
    assert SECRET not in result.stderr + json.dumps(result.report)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["-W"]])
def test_the_password_is_asked_for_once_on_the_terminal_while_a_pipe_waits(scram, flags):
    history = scram.path("runs")
    with Terminal() as terminal:
        process = terminal.start(scram, "load", "-t", "t", "-j2", "--batch-size", "1",
                                 "--report", "-", "--history", history, *flags, stdin=ROWS)
        terminal.wait_for("Password: ")
        terminal.type(SECRET + "\n")
        result = process.wait().check()
        assert terminal.read().count("Password: ") == 1 and terminal.echoes()
        assert SECRET not in terminal.shown and "error" not in terminal.shown
    assert json.loads(result.stdout)["rows"] == count(scram) == 3
    assert history.read_text() == result.stdout


def test_no_password_never_asks(scram):
    with Terminal() as terminal:
        terminal.start(scram, "load", "-t", "t", "-w", stdin=ROWS).wait().check(1)
        terminal.wait_for("error")
        assert "Password: " not in terminal.shown


def test_an_interrupted_prompt_restores_the_echo(scram):
    with Terminal() as terminal:
        process = terminal.start(scram, "load", "-t", "t", "-W")
        terminal.wait_for("Password: ")
        process.signal(signal.SIGINT)
        process.wait().check(130)
        assert terminal.echoes()


# Reports


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def test_the_report_keeps_the_contract(db):
    data = many_rows(2000) + "\n"
    report = db.load("t", data).check().report
    expected = {"format": 1, "command": "load", "status": "ok", "rows": 2000, "rejected": 0,
                "skipped": 1, "bytes": len(data), "errors": [], "dry_run": False, "outcome": None}
    assert {key: report[key] for key in expected} == expected
    assert report["rows_per_second"] == pytest.approx(2000 / report["seconds"], rel=0.01)
    assert report["mb_per_second"] == pytest.approx(len(data) / 1e6 / report["seconds"], rel=0.01)
    assert report["limited_by"] == max(report["waits"], key=report["waits"].get)
    assert "data" in [phase["name"] for phase in report["phases"]]
    assert report["settings"]["jobs"] >= 1
    [table] = report["tables"]
    assert [table[key] for key in ("name", "rows", "bytes", "wire")] == [
        "public.t", 2000, len(data), "binary"]


def test_every_key_is_documented(db):
    manual = (harness.ROOT / "docs" / "reports.md").read_text()
    keys = keys_of([db.load("t", ROWS).check().report, db.load("t", "x,y\n").check(1).report,
                    db.drill(db.dump(), "-d", db.name).check().report,
                    db.verify(db.dump()).check().report,
                    db.restore("SELECT 1;", "--verify", "counts").check().report])
    assert keys - set(re.findall(r"`(\w+)`", manual)) == set()


def test_reports_go_to_files_and_standard_output_alike(db, tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_text("x" * 100000)
    result = db.pghaul("load", "-t", "t", "-q", "--report", old, "--report", "-", "--report", new,
                       stdin=ROWS).check()
    assert result.stdout == old.read_text() == new.read_text()
    assert json.loads(result.stdout)["rows"] == 3 and result.stdout.count("\n") == 1


def test_a_failure_is_reported_with_its_place(db):
    path = db.file(ROWS + "four,4\n")
    report = db.load("t", path).check(1).report
    assert (report["status"], report["rows"]) == ("failed", 0)
    assert "unchanged" in report["outcome"]
    [error] = report["errors"]
    assert (error["file"], error["line"], error["column"]) == (str(path), 4, "id")
    assert error["sqlstate"] == "22P02" and '"four"' in error["message"]


@pytest.mark.parametrize("way", ["name", "symlink", "hard link", "standard input"])
def test_a_report_never_overwrites_an_input(db, tmp_path, way):
    path, link = tmp_path / "rows.csv", tmp_path / "link.json"
    path.write_text(ROWS)
    (os.symlink if way == "symlink" else os.link)(path, link)
    with path.open() as stdin:
        result = db.pghaul("load", "-t", "t", "--report", path if way == "name" else link,
                           "-" if way == "standard input" else path, stdin=stdin).check(2)
    assert "overwrite an input" in result.stderr
    assert path.read_text() == ROWS and count(db) == 0


def test_an_unwritable_report_is_refused_before_loading(db, tmp_path):
    result = db.load("t", ROWS, "--report", tmp_path / "absent" / "report.json").check(2)
    assert "could not write the report" in result.stderr
    assert count(db) == 0


def test_a_reader_that_has_gone_does_not_fail_the_load(db):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stdout:
        result = db.load("t", ROWS, "--report", "-", stdout=stdout).check()
    assert "could not write to standard output" in result.stderr
    assert count(db) == 3


# What a person sees


def test_the_summary_gives_the_figures_and_the_limit(db):
    result = db.load("t", many_rows(12000), "-j1").check()
    assert result.stdout == ""
    figures, method = result.stderr.splitlines()[-2:]
    assert re.fullmatch(r"public\.t  12,000 rows  1\.2 MB  [\d.]+ s  [\d.]+ MB/s  [\d,]+ rows/s",
                        figures)
    assert re.fullmatch(r"1 connection, binary COPY; limited by the "
                        rf"{result.report['limited_by']} \(workers .* \d+% of the time\)", method)


def test_the_summary_counts_the_batches_that_went_as_text(db):
    db.sql("CREATE TABLE days (day date)")
    result = db.load("days", "2024-01-01\nepoch\n2024-01-03\n", "--batch-size", "1").check()
    assert "binary COPY with 1 of 3 batches as text" in result.stderr
    assert result.report["tables"][0]["wire"] == "mixed"


def test_a_dry_run_reads_everything_and_changes_nothing(db):
    db.copy("t", "0,old\n")
    result = db.load("t", ROWS, "--dry-run", "--truncate").check()
    assert "dry run, nothing was changed" in result.stderr
    assert (result.report["dry_run"], result.report["rows"]) == (True, 3)
    db.load("t", ROWS + "4\n", "--dry-run").check(1)
    assert db.rows("TABLE t") == [(0, "old")]


def test_quiet_shows_only_warnings_and_errors(db):
    assert db.load("t", ROWS, "-q").check().stderr == ""
    assert db.load("t", ROWS.rstrip(), "-q").check().stderr.startswith("pghaul: warning: ")
    assert db.load("t", "x,y\n", "-q").check(1).stderr.startswith("pghaul: error: ")


@pytest.mark.parametrize("sql_type, value", [("tsquery", "word"), ("date", "epoch")])
def test_verbose_names_the_column_that_needs_text(db, sql_type, value):
    db.sql(f"CREATE TABLE odd (id int, culprit {sql_type})")
    result = db.load("odd", f"1,{value}\n", "-v").check()
    assert "culprit" in result.stderr and result.report["tables"][0]["wire"] == "text"
    assert "debug" not in db.load("odd", f"1,{value}\n").check().stderr


def test_control_characters_are_escaped(db):
    path = db.file("1\x1b[2J\x07\u009b\u202e,x\n", "new\nline\x1b[31m\udcff.csv")
    result = db.load("t", path, "--report", "-").check(1)
    assert "new\\nline\\x1b[31m\\xff.csv:1: " in result.stderr
    assert "1\\x1b[2J\\x07\\u009b\\u202e" in result.stderr
    assert all(line.startswith("pghaul: ") and line.isprintable()
               for line in result.stderr.splitlines())
    assert result.output.isascii() and result.stdout.rstrip().isprintable()
    assert result.report["errors"][0]["file"].endswith("new\nline\x1b[31m\ufffd.csv")


def test_control_characters_in_names_and_flags_are_escaped(db):
    db.sql('CREATE TABLE "a\x1b[2J" (LIKE t)')
    for result in (db.load('"a\x1b[2J"', ROWS, "-v").check(), db.load("t", ROWS, "-j", "\x1b[2J")):
        assert "\\x1b[2J" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.threaded
def test_progress_is_plain_lines_without_a_terminal(db):
    process = db.start_pghaul("load", "-t", "t", "--batch-size", "100", stdin=subprocess.PIPE)
    process.write(many_rows(5000))
    harness.wait_until(lambda: "rows" in process.stderr, "a line of progress")
    stderr = process.wait().check().stderr
    assert re.match(r"pghaul: progress: .*\d+ rows  [\d.]+ MB  [\d.]+ MB/s", stderr)
    assert "\r" not in stderr and "\x1b" not in stderr


@pytest.mark.threaded
@pytest.mark.parametrize("columns, jobs", [(100, 2), (50, 2), (80, 1)])
def test_progress_is_a_bar_that_fits_the_terminal_and_is_erased(db, columns, jobs):
    # The load can't pass its last row until the lock is let go.
    db.sql("""CREATE FUNCTION held() RETURNS bool LANGUAGE sql
                  AS 'SELECT true FROM pg_advisory_xact_lock_shared(1)';
              ALTER TABLE t ADD CHECK (id < 999 OR held());
              SELECT pg_advisory_lock(1)""")
    with Terminal(columns) as terminal:
        try:
            process = terminal.start(db, "load", "-t", "t", "-j", jobs, "--batch-size", "100",
                                     db.file(many_rows(1000)))
            terminal.wait_for(r"\[[#-]+\]  \d+%.* MB/s  \d+:\d\d (left|elapsed)")
        finally:
            db.sql("SELECT pg_advisory_unlock_all()")
        process.wait().check()
        terminal.wait_for(r"\r\x1b\[Kpublic\.t  1,000 rows")
    assert max(map(len, re.findall(r"\r([^\r\n]*)\x1b\[K", terminal.shown))) < columns


@pytest.mark.parametrize("command", ["load", "restore", "drill"])
def test_help_opens_with_examples_and_the_most_used_options(command):
    parts = harness.run(harness.PGHAUL, command, "--help").check().stdout.split("\n\n")
    assert parts[2].startswith(f"Examples:\n  pghaul {command} ")
    assert parts[3].startswith("Most used:\n") and 5 < parts[3].count(" --") < 12
