"""What `make install` installs, used as a user would: the library, man pages and completion."""

import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness import BUILD, PGHAUL, ROOT, TIMEOUT, Process, bindir, run, wait_until

pytestmark = pytest.mark.unsanitized

ROWS = "".join(f"{n},note {n}\n" for n in range(5000))

# Each job stays in its first callback until the other has reached its own. error_set is also the
# name of one of the library's own functions.
TWO_JOBS = """
#include <pghaul.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { char *table, *file; int met, code; } task;
static pthread_barrier_t both;

void error_set(void) { abort(); }

static void meet(const pghaul_progress *progress, void *context)
{
    if (!((task *)context)->met++ && pthread_barrier_wait(&both))
        fputs("both are running", stderr);
}

static void *load(void *context)
{
    task *t = context;
    pghaul_job *job;

    if (pghaul_job_new(&job, "load") || pghaul_job_set(job, "table", t->table) ||
        pghaul_job_set(job, "jobs", "2") || pghaul_job_set(job, "batch-size", "100") ||
        pghaul_job_add_input(job, t->file))
        abort();
    pghaul_job_on_progress(job, meet, t);
    t->code = pghaul_job_run(job);
    pghaul_job_free(job);
    return NULL;
}

int main(int argc, char **argv)
{
    task a = {argv[1], argv[2]}, b = {argv[3], argv[4]};
    pthread_t thread;

    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&thread, NULL, load, &a);
    load(&b);
    pthread_join(thread, NULL);
    return a.met && b.met ? 10 * a.code + b.code : 99;
}
"""

# It prints the report, and then a variable, to show that the environment is as it was.
DRILL = """
#include <pghaul.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    pghaul_job *job;

    if (pghaul_job_new(&job, "drill") || pghaul_job_add_input(job, argv[1]))
        abort();
    for (int i = 2; i < argc; i += 2)
        if (pghaul_job_set(job, argv[i], argv[i + 1]))
            abort();

    int code = pghaul_job_run(job);
    fprintf(stderr, "%s", pghaul_job_result(job, "json"));
    printf("%s", getenv("PGSERVICE"));
    pghaul_job_free(job);
    return code;
}
"""


def make(*args):
    """Takes the build as it is, whatever flags it was made with."""
    built = [BUILD / "pghaul", BUILD / "pghaul-bench", *BUILD.glob("libpghaul.*")]
    run("make", "-C", ROOT, f"BUILD={BUILD}", *(f"--old-file={path}" for path in built), *args,
        env={"MAKEFLAGS": None, "DESTDIR": None}, umask=0o077).check()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path


def flags_in(text):
    return set(re.findall(r"^ *(?:-., )?(--[a-z0-9-]+)", text, re.M))


def test_a_staged_install_is_complete_and_uninstall_leaves_no_file(tmp_path):
    stage = tmp_path / "a stage"
    variables = f"DESTDIR={stage}", "PREFIX=/opt/p q", "LIBDIR=/opt/p q/lib64"
    version = run(PGHAUL, "--version").stdout.split()[1]
    make("install", *variables)

    root = stage / "opt/p q"
    assert {str(path.relative_to(root)): path.stat().st_mode & 0o777
            for path in stage.rglob("*") if not path.is_dir()} == {
        "bin/pghaul": 0o755, "bin/pghaul-bench": 0o755, **dict.fromkeys(f"""
        include/pghaul.h lib64/pkgconfig/pghaul.pc lib64/libpghaul.a lib64/libpghaul.so
        lib64/libpghaul.so.0 lib64/libpghaul.so.{version} share/man/man3/libpghaul.3
        share/man/man1/pghaul.1 share/man/man1/pghaul-bench.1
        share/bash-completion/completions/pghaul share/bash-completion/completions/pghaul-bench
        share/zsh/site-functions/_pghaul share/zsh/site-functions/_pghaul-bench""".split(), 0o644)}
    assert {path.stat().st_mode & 0o777 for path in stage.rglob("*") if path.is_dir()} == {0o755}
    env = {"PKG_CONFIG_PATH": root / "lib64/pkgconfig"}
    assert run("pkg-config", "--modversion", "pghaul", env=env).stdout.strip() == version
    assert run("pkg-config", "--libs", "pghaul", env=env).stdout.strip() == (
        r"-L/opt/p\ q/lib64 -lpghaul")

    make("uninstall", *variables)
    assert [path for path in stage.rglob("*") if not path.is_dir()] == []


def test_the_libraries_define_what_the_header_declares_and_no_more(prefix):
    def functions(path):
        return set(re.findall(r"(pghaul_\w+)(?:\\fR)?\(", (prefix / path).read_text()))

    declared = functions("include/pghaul.h")
    assert "pghaul_job_run" in declared
    assert functions("share/man/man3/libpghaul.3") == declared
    for flag, name in ("-D", "libpghaul.so"), ("-g", "libpghaul.a"):
        listing = run("nm", flag, "--defined-only", prefix / "lib" / name).check().stdout
        assert set(re.findall(r"^\w+ \w (\S+)$", listing, re.M)) == declared


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_manuals_program_loads_and_two_jobs_run_at_once(db, prefix, tmp_path, linking):
    manual = (ROOT / "docs/library.md").read_text()
    command = re.findall(r"^    (cc .*)", manual, re.M)[linking == "static"]
    search = f"{prefix}/lib/pkgconfig:{os.getenv('PKG_CONFIG_PATH', '')}"
    env = {**db.env, "PKG_CONFIG_PATH": search,
           "LD_LIBRARY_PATH": prefix / "lib" if linking == "shared" else None}

    def build(source, flags):
        (tmp_path / "load.c").write_text(source)
        run("sh", "-c", f"{command} {flags}", cwd=tmp_path, env=env).check()
        return tmp_path / "load"

    def run_past_progress(*args):
        """A job can end before its first callback, so a lock holds it back until then."""
        db.sql("SELECT pg_advisory_lock(8)")
        with Process(*args, env=env) as process:
            wait_until(lambda: process.stderr or not process.running())
            db.sql("SELECT pg_advisory_unlock(8)")
            return process.wait()

    db.sql("CREATE TABLE theirs (id int, note text NOT NULL)")
    for table in "one", "a", "b", "c":
        db.sql(f"CREATE TABLE {table} (LIKE theirs, "
               "CHECK (id > 0 OR pg_advisory_xact_lock_shared(8)::text = ''))")
    db.copy("theirs", ROWS)
    good, bad = db.file(ROWS), db.file("0,held\n1,\n")

    program = build(re.search(r"```c\n(.*?)```", manual, re.S)[1], "-std=c99 -Wall -Wextra -Werror")
    assert ("[libpghaul.so.0]" in run("readelf", "-d", program).stdout) == (linking == "shared")
    loaded = run_past_progress(program, db.name, "one", good).check()
    assert json.loads(loaded.stdout)["rows"] == 5000
    assert re.fullmatch(r"([\w ]+: \d+ rows\n)+", loaded.stderr)
    assert "not-null" in run(program, db.name, "one", bad, env=env).check(1).stderr

    program = build(TWO_JOBS, "-pthread")
    run_past_progress(program, "a", good, "b", good).check()
    run_past_progress(program, "c", good, "b", bad).check(1)
    for table in "one", "a", "b", "c":
        assert db.rows(f"TABLE {table} ORDER BY id") == db.rows("TABLE theirs ORDER BY id")


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_librarys_drill_ignores_pg_variables(db, prefix, tmp_path):
    (tmp_path / "drill.c").write_text(DRILL)
    run("cc", "drill.c", "-o", "drill", f"-I{prefix}/include", f"-L{prefix}/lib", "-lpghaul",
        f"-Wl,-rpath,{prefix}/lib", cwd=tmp_path).check()
    db.sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS n")
    checks = db.file("""
        SELECT count(*) = 100 FROM t;
        SELECT current_setting('TimeZone') = current_setting('log_timezone');
        SELECT current_setting('DateStyle') = 'ISO, YMD' AND current_setting('geqo') = 'on';
        SELECT current_setting('application_name') = 'pghaul';
        SELECT current_setting('work_mem') = '4MB';""")
    env = {**db.env, "PGTZ": "Asia/Kathmandu", "PGDATESTYLE": "German", "PGGEQO": "off",
           "PGOPTIONS": "-c work_mem=9MB", "PGAPPNAME": "other", "PGSSLMODE": "nonsense",
           "PGCHANNELBINDING": "require", "PGGSSENCMODE": "require", "PGREQUIREPEER": "no one",
           "PGTARGETSESSIONATTRS": "standby", "PGCONNECT_TIMEOUT": "soon", "PGPORT": "1,2",
           "PGCLIENTENCODING": "nonsense", "PGSERVICE": "shop",
           "PGSERVICEFILE": db.file("[shop]\nreplication=true\n")}
    command = (tmp_path / "drill", db.dump("-Fc"), "check", checks, "pg-bindir", bindir(),
               "server-set", "datestyle=ymd")
    assert run(*command, env=env).check().stdout == "shop"
    assert "correct it, or unset it" in run(*command, env={"PGSERVICE": "none"}).check(1).stderr


def test_the_man_pages_say_all_that_the_help_says(prefix):
    def render(page):
        result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", "-rHY=0",
                     prefix / "share/man" / page).check()
        assert result.stderr == ""
        return result.stdout

    render("man3/libpghaul.3")
    page = render("man1/pghaul.1")
    for command in "load", "restore", "drill", "verify", "history":
        section = re.search(rf"^{command.upper()}\n(.*?)^\S", page, re.M | re.S)[1]
        options = run(PGHAUL, command, "--help").stdout.split("standard input.", 1)[1]
        options = options.split("\n\n", 1)[1]
        assert " ".join(options.replace(":\n", "\n").split()) in (
            " ".join(section.split()))
    assert flags_in(render("man1/pghaul-bench.1")) == (
        flags_in(run(BUILD / "pghaul-bench", "--help").stdout))


SETUP = {
    "bash": """PS1=; for f in {share}/bash-completion/completions/*; do . $f; done
bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
echo "<<"ready">>"
""",
    "zsh": """PS1=; fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -uD
show() {{ print -r -- "<<$BUFFER"">>"; BUFFER= }}; zle -N show; bindkey -e '^T' show
echo "<<"ready">>"
""",
}


@pytest.mark.parametrize("shell, flags", [("bash", ["--norc", "+o", "history"]), ("zsh", ["-f"])])
def test_the_tab_key_completes(prefix, tmp_path, shell, flags):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "orders.csv").touch()
    (tmp_path / "other").mkdir()
    ours, theirs = pty.openpty()

    def answer(keys):
        os.write(ours, keys.encode())
        seen = b""
        while not (found := re.search(rb"<<([^\"$<]*)>>", seen)):
            assert select.select([ours], [], [], TIMEOUT)[0], seen
            seen += os.read(ours, 4096)
        return found[1].decode().rstrip(" /")

    try:
        with Process("setsid", "--ctty", shell, *flags, "-i", stdin=theirs, stdout=theirs,
                     stderr=subprocess.STDOUT, start_new_session=False, cwd=tmp_path,
                     env={"TERM": "xterm", "INPUTRC": "/dev/null", "HOME": tmp_path}):
            assert answer(SETUP[shell].format(share=prefix / "share")) == "ready"
            for typed, added in [
                ("pghaul re", "store"),
                ("pghaul load --trun", "cate"),
                ("pghaul restore --trun", ""),
                ("pghaul restore --no-data-for", "-failed-tables"),
                ("pghaul load -t x or", "ders.csv"),
                ("pghaul load -t or", ""),
                ("pghaul load --jobs=or", ""),
                ("pghaul load --rejects=or", "ders.csv"),
                ("pghaul drill --scratch-dir o", "ther"),
                ("pghaul-bench sweep --no-c", "eilings"),
                ("pghaul-bench race --no-c", ""),
            ]:
                assert answer(f"{typed}\t\x14") == typed + added
    finally:
        os.close(ours)
        os.close(theirs)
