"""Whatever strikes a load or a restore, and whenever, the database ends as after a clean run.

A seed picks the work and the faults. The work is rehearsed without faults, which shows how many
messages and commits it takes, and the faults are placed by those counts. `make soak` runs many.
"""

import collections
import contextlib
import dataclasses
import gzip
import itertools
import json
import os
import queue
import random
import re
import signal
import subprocess
import threading

import pytest

import harness
from proxy import Action, Proxy
from snapshot import assert_same, everything

if os.environ.get("PGHAUL_TRIALS"):
    FIRST_SEED = int(os.environ.get("PGHAUL_SEED") or 1)
    SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ["PGHAUL_TRIALS"]))
else:
    SEEDS = range(1, 13)

LOADERS = "FROM pg_stat_activity WHERE application_name = 'pghaul' AND datname = current_database()"
CLOSING = re.compile(rb"DROP TABLE \S+\.pghaul_run|DELETE FROM \S+\.pghaul_run|SET state = 'fini")

# What the proxy does with the message at which each kind of fault strikes.
FAULTS = {
    "SIGKILL": Action.PASS,
    "SIGINT": Action.PASS,
    "terminated backends": Action.PASS,
    "server crash": Action.PASS,
    "cut before COMMIT": Action.CUT_BEFORE,
    "cut after COMMIT": Action.CUT_AFTER,
    "late COMMIT": Action.HOLD,
    "SIGKILL and late COMMIT": Action.HOLD,
}

SHOP = """
CREATE TABLE customer (id serial PRIMARY KEY, name text UNIQUE);
INSERT INTO customer (name) SELECT md5(g::text) FROM generate_series(1, 40) g;
CREATE TABLE sale (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                   customer int REFERENCES customer, note text);
INSERT INTO sale (customer, note)
    SELECT g % 40 + 1, repeat(md5(g::text), 4) FROM generate_series(1, 3000) g;
CREATE INDEX ON sale (customer);
CREATE TABLE event (n int, note text) PARTITION BY RANGE (n);
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (0) TO (30);
CREATE TABLE event_2 PARTITION OF event DEFAULT;
INSERT INTO event SELECT g, repeat(E'two\\nlines', 20) FROM generate_series(1, 2000) g;
CREATE INDEX ON event (n);
CREATE TABLE empty (n int);
CREATE TABLE tiny AS SELECT 1 AS n;
CREATE SEQUENCE ticket; SELECT setval('ticket', 77);
SELECT lo_from_bytea(900000 + g, convert_to(repeat(md5(g::text), 300 * g), 'UTF8'))
    FROM generate_series(1, 3) g;
CREATE MATERIALIZED VIEW total AS SELECT customer, count(*) FROM sale GROUP BY 1;
CREATE UNIQUE INDEX ON total (customer);
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER refuse BEFORE INSERT ON sale FOR EACH ROW EXECUTE FUNCTION refuse();
COMMENT ON TABLE sale IS 'sold'; GRANT SELECT ON sale TO PUBLIC;
"""
SHOP_ROWS = 40 + 3000 + 2000 + 1
FORMS = {"plain": ["-Fp"], "custom": ["-Fc"], "directory": ["-Fd"],
         "inserts": ["-Fp", "--rows-per-insert=10"]}


@pytest.fixture(scope="module")
def server():
    with harness.Cluster(shared_buffers="16MB") as own:
        yield own


@pytest.fixture(scope="module")
def shop(server):
    """Its dumps by form, and all that it holds."""
    with server.database() as source:
        source.sql(SHOP)
        yield {form: source.dump(*flags) for form, flags in FORMS.items()}, everything(source)


def choose_sizes(rng, is_single):
    jobs = ["-1"] if is_single else ["--jobs", rng.randint(1, 4)]
    return [*jobs, "--batch-size", rng.choice([37, 100, 450, "4kB", "30kB"])]


class Load:
    """A CSV file and its table. What should be stored and rejected is known from its making."""

    OLD = [(-1, 1, "old"), (-2, 2, "old")]

    def __init__(self, rng):
        self.mode = rng.choice(["parts", "parts", "all", "single"])
        self.has_id = self.mode != "parts" or rng.random() < 0.3
        self.form = rng.choice(["file", "gzip", "pipe"])
        self.is_piped = self.form == "pipe"
        self.truncates, self.has_rejects, self.has_key = (rng.random() < 0.4 for _ in range(3))
        self.expected = [] if self.truncates else list(self.OLD)
        self.lines, self.bad = [], []
        for n in range(rng.randint(1500, 4000)):
            self._add_record(rng, n)
        self.records = len(self.lines)
        self.code = 3 if self.bad else 0

    def _add_record(self, rng, n):
        note = rng.choice(["plain", "two\nlines", "a, b", "é" * 40])
        line = f'{n},{n % 7},"{note}"\n'
        self.lines.append(line)
        self.expected.append((n, n % 7, note))
        if rng.random() < 0.002:
            self.lines.append("\n")
        if self.has_rejects and rng.random() < 0.01:
            faulty = [f"x{n},1,value\n", f"{n},1,one,more\n", f"{n + 10000},-1,check\n"]
            self.bad.append(rng.choice(faulty + [line] * self.has_key))
            self.lines.append(self.bad[-1])

    def prepare(self, db):
        db.sql(f"CREATE TABLE t (id int {'PRIMARY KEY' * self.has_key},"
               " size int CHECK (size >= 0), note text)")
        db.sql("INSERT INTO t VALUES %s, %s", self.OLD)
        data = ("id,size,note\n" + "".join(self.lines)).encode()
        self.path = db.file(gzip.compress(data, 1) if self.form == "gzip" else data)
        self.rejects = db.path("rejects.csv")

    def arguments(self, rng, db):
        return ["load", "-t", "t", "--header", *choose_sizes(rng, self.mode == "single"),
                *["--commit-size", rng.choice([100, 400, "20kB"])] * (self.mode == "parts"),
                *["--set", "synchronous_commit=off"] * (rng.random() < 0.3),
                *["--truncate"] * self.truncates, *["--rejects", self.rejects] * self.has_rejects]

    def is_whole(self, db):
        return db.rows("TABLE t ORDER BY id") == sorted(self.expected)

    def check(self, db):
        assert db.rows("TABLE t ORDER BY id") == sorted(self.expected)
        if not self.bad:
            return
        header, *rest = self.rejects.read_bytes().decode().splitlines()
        assert (header, sorted(rest)) == ("id,size,note", sorted("".join(self.bad).splitlines()))
        log = self.rejects.with_name(self.rejects.name + ".log").read_bytes().splitlines()
        places = [re.search(rb":(\d+)", line)[1] for line in log]
        assert len(set(places)) == len(places) == len(self.bad)


class Change(Load):
    """The same file under an ETL mode, maybe while another run loads the same table."""

    FLAGS = {"replace": ["--replace"], "update": ["--on-conflict", "update"],
             "ignore": ["--on-conflict", "ignore"], "defer": ["--defer-indexes"]}

    def __init__(self, rng, how):
        self.how, self.mode = how, "single" if rng.random() < 0.2 else "all"
        self.has_id = self.has_key = True
        self.truncates = self.has_rejects = False
        self.form = rng.choice(["file", "gzip", "pipe"])
        self.is_piped = self.form == "pipe"
        self.lines, self.bad, self.expected, self.code = [], [], [], 0
        for n in range(rng.randint(1500, 4000)):
            self._add_record(rng, n)
        if how in ("update", "ignore"):
            self.lines.append("-1,5,new\n")
        if how != "replace":
            self.expected += [(-1, 5, "new") if how == "update" else self.OLD[0], self.OLD[1]]
        self.records = len(self.lines)

    def arguments(self, rng, db):
        return [*super().arguments(rng, db), *self.FLAGS[self.how]]

    def check(self, db):
        super().check(db)
        assert db.rows("SELECT conname FROM pg_constraint WHERE contype = 'p'"
                       " AND conrelid = 't'::regclass") == [("t_pkey",)]


class Restore:
    """One of the shop's dumps, which must come out as the database that was dumped."""

    records = SHOP_ROWS
    code = 0

    def __init__(self, rng, dumps, expected):
        self.form = rng.choice(sorted(dumps))
        self.path = dumps[self.form]
        self.expected = expected
        self.is_piped = self.form != "directory" and rng.random() < 0.3
        self.mode = "single" if rng.random() < 0.15 else "parts"
        self.has_id = self.mode == "single" or rng.random() < 0.3

    def prepare(self, db):
        pass

    def arguments(self, rng, db):
        parts = rng.choice([[], ["--commit-size", 300], ["--commit-size", "100kB"]])
        return ["restore", "-d", db.name, *choose_sizes(rng, self.mode == "single"),
                *parts * (self.mode == "parts")]

    def is_whole(self, db):
        return everything(db) == self.expected

    def check(self, db):
        assert_same(db, self.expected)


@dataclasses.dataclass
class Fault:
    kind: str
    clock: str  # counts "messages", "commits", or the commits that are "closings" of the ledger
    at: int
    delay: int  # of a late COMMIT, in messages
    victims: int  # how many backends are terminated


def plan_faults(rng, lengths):
    faults = []
    for _ in range(rng.choice([1, 2, 3, 5])):
        kind = rng.choice(sorted(FAULTS))
        clocks = ["closings"] + ["commits"] * 6 + ["messages"] * 8 * (FAULTS[kind] is Action.PASS)
        clock = rng.choice(clocks)
        faults.append(Fault(kind, clock, rng.randint(1, lengths[clock]), rng.randint(1, 20),
                            rng.choice([1, 99])))
    return faults


def ledger_runs(db):
    schemas = db.rows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'pghaul%%'")
    return [db.rows(f"SELECT id, state, (SELECT count(*) FROM {name}.pghaul_part)"
                    f" FROM {name}.pghaul_run") for (name,) in schemas]


class Trial:
    """Runs the work through a proxy, as often as a user would have to, and strikes it on the way.

    The proxy's threads count and choose, under the lock. A fault that needs more than the proxy is
    handed to the test's own thread, while the link that set it off waits.
    """

    def __init__(self, db, work, seed, faults=()):
        self.db, self.work, self.waiting = db, work, list(faults)
        self.rng = random.Random(f"flags {seed}")
        self.clocks = collections.Counter()
        self.struck = []
        self.lock = threading.Lock()
        self.blows = queue.Queue()
        self.is_armed = self.has_closed = self.met_gap = False

    def _choose(self, message, is_commit):
        is_closing = is_commit and bool(CLOSING.search(message))
        ticks = ["messages"] + ["commits"] * is_commit + ["closings"] * is_closing
        self.has_closed |= is_closing
        # A run that has never had a working connection doesn't wait for one.
        self.is_armed |= self.is_running and b"pg_class" in message
        if not self.is_armed:
            return None
        self.clocks.update(ticks)
        for fault in self.waiting:
            if fault.clock in ticks and self.clocks[fault.clock] >= fault.at:
                self.waiting.remove(fault)
                self.struck.append(fault.kind)
                self.proxy.delay = fault.delay
                print(fault, "at", message[5:100])
                return fault
        return None

    def _decide(self, message, is_commit):
        done = threading.Event()
        with self.lock:
            if not (fault := self._choose(message, is_commit)):
                return Action.PASS
            self.blows.put((fault, done))
        done.wait(harness.TIMEOUT)
        return FAULTS[fault.kind]

    def _strike(self, fault, process):
        if fault.kind.startswith("SIG"):
            process.signal(signal.Signals[fault.kind.split()[0]])
        elif fault.kind == "terminated backends":
            self.db.sql("SELECT pg_terminate_backend(pid) FROM"
                        f" (SELECT pid {LOADERS} ORDER BY random() LIMIT {fault.victims}) chosen")
        elif fault.kind == "server crash":
            self.db.cluster.crash()
            self.db.cluster.start()

    def _serve_blows(self, process):
        """Returns whether the process has ended."""
        with self.lock:
            if not process.running():
                self.is_running = self.is_armed = False
        while not self.blows.empty():
            fault, done = self.blows.get()
            try:
                self._strike(fault, process)
            finally:
                done.set()
        return not self.is_running

    def _run_once(self, is_first):
        work, report = self.work, self.db.path("report.json")
        again = ["--id", "x"] if work.has_id else ["--resume"] * (not is_first)
        args = [*work.arguments(self.rng, self.db), *again, "--report", report]
        print("pghaul", *args, work.form, "piped" * work.is_piped)
        self.is_running, self.has_closed = True, False
        with contextlib.ExitStack() as stack:
            pipe = None
            if work.is_piped:
                cat = stack.enter_context(harness.Process("cat", work.path, stdout=subprocess.PIPE))
                pipe = stack.enter_context(cat.popen.stdout)
            process = stack.enter_context(self.db.start_pghaul(
                *args, "-" if pipe else work.path, stdin=pipe, env={"PGHOST": self.proxy.host}))
            try:
                harness.wait_until(lambda: self._serve_blows(process), "the run to end")
            finally:
                print(process.stderr)
            result = process.wait()
        if result.code in (0, 3):
            result.report = json.loads(report.read_bytes())
        return result

    def _settle(self):
        self.proxy.drain()
        self.db.wait_for(f"SELECT count(*) = 0 {LOADERS}")

    def _is_done(self, result, struck):
        if result.report:
            counts = [result.report[key] for key in ("rows", "rejected", "skipped")]
            assert (result.code, sum(counts)) == (self.work.code, self.work.records)
            if "could not be closed" not in result.stderr:
                return True
            assert "SIGINT" in struck
            self._settle()
            return not ledger_runs(self.db)
        if result.code == -signal.SIGKILL:
            assert any(kind.startswith("SIGKILL") for kind in struck)
            if self.has_closed and not self.work.has_id:
                self._settle()
                self.met_gap = not ledger_runs(self.db) and self.work.is_whole(self.db)
            return self.met_gap
        assert struck, "it failed by itself"
        if "SIGINT" not in struck:
            assert self.work.is_piped and result.code == 1, "it should have reconnected"
        return False

    def run(self):
        self.work.prepare(self.db)
        with Proxy(self.db.cluster, self._decide) as self.proxy:
            is_done, is_first = False, True
            while not is_done:
                before = len(self.struck)
                result = self._run_once(is_first)
                is_done, is_first = self._is_done(result, self.struck[before:]), False
            self._settle()
        self.work.check(self.db)
        assert ledger_runs(self.db) == [[("x", "finished", 0)]] * self.work.has_id
        return self


def run_trial(server, work, seed, faults=()):
    with server.database() as db:
        return Trial(db, work, seed, faults).run()


@pytest.mark.threaded
@pytest.mark.parametrize("seed", SEEDS)
def test_the_database_ends_as_after_a_clean_run(server, shop, seed, request):
    rng = random.Random(seed)
    if seed % 3 == 0:
        work = Change(rng, sorted(Change.FLAGS)[seed // 3 % len(Change.FLAGS)])
    else:
        work = Load(rng) if seed % 2 else Restore(rng, *shop)
    faults = plan_faults(rng, run_trial(server, work, seed).clocks)
    # Threads make the counts vary a little, so a fault near the end may be missed.
    while not (trial := run_trial(server, work, seed, faults)).struck:
        assert any(fault.at > 1 for fault in faults), "no fault ever struck"
        faults = [dataclasses.replace(fault, at=(fault.at + 1) // 2) for fault in faults]
    tally = [f"{type(work).__name__.lower()}s", *trial.struck]
    tally += ["kills after the ledger's removal"] * trial.met_gap
    request.node.user_properties += [("tally", name) for name in tally]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", SEEDS)
def test_two_runs_at_once_end_as_one_after_the_other(server, seed):
    """Each empties the table and loads its own rows. One is killed at a commit, and run again."""
    rng = random.Random(seed)
    modes = [["--truncate"], ["--truncate", "--commit-size", 200], ["--replace"],
             ["--truncate", "-1"]]
    commits, fatal = itertools.count(1), rng.randint(1, 8)

    def decide(_, is_commit):
        if is_commit and next(commits) == fatal:
            harness.wait_until(lambda: processes)[0].signal(signal.SIGKILL)
        return Action.PASS

    with server.database() as db, Proxy(server, decide) as proxy:
        db.sql("CREATE TABLE t (id int, run text)")
        commands = [["load", "-t", "t", *(mode := rng.choice(modes)), "--batch-size", 100,
                     *["-j2"] * ("-1" not in mode), "--id", name,
                     db.file("".join(f"{n},{name}\n" for n in range(3000)))] for name in "ab"]
        processes = []
        processes += [db.start_pghaul(*commands[0], env={"PGHOST": proxy.host}),
                      db.start_pghaul(*commands[1])]
        results = [process.wait() for process in processes]
        proxy.drain()
        db.wait_for(f"SELECT count(*) = 0 {LOADERS}")
        for command, result in zip(commands, results):
            assert result.code in (0, -signal.SIGKILL) or "is unfinished" in result.stderr
            if result.code and (again := db.pghaul(*command)).code:
                assert "has been truncated, replaced" in again.stderr
                db.pghaul(*command, "--restart").check()
        assert db.rows("SELECT count(DISTINCT run), count(DISTINCT id), count(*) FROM t") == [
            (1, 3000, 3000)]


def test_a_finished_id_repeats_its_counts_and_its_exit_code(db):
    db.sql("CREATE TABLE t (id int, v text)")
    rejects = db.path("rejects.csv")
    flags = ["--no-header", "--id", "x", "--rejects", rejects]
    for expected in ([2, 1, 1, 0], [0, 1, 3, 2]):
        report = db.load("t", "1,a\n\nx,b\n3,c\n", *flags).check(3).report
        assert [report[key] for key in ("rows", "rejected", "skipped", "resumed")] == expected
        assert rejects.read_text() == "x,b\n"


@pytest.mark.parametrize("form", ["plain", "inserts"])
def test_a_finished_restore_repeats_its_count(db, shop, form):
    for expected in ([SHOP_ROWS, 0, 0], [0, SHOP_ROWS, SHOP_ROWS]):
        report = db.restore(shop[0][form], "--id", "x").check().report
        assert [report[key] for key in ("rows", "skipped", "resumed")] == expected


def test_a_ledger_that_may_have_gone_is_not_blindly_resumed(db):
    has_closed = threading.Event()

    def decide(message, _):
        if has_closed.is_set():
            return Action.CUT_BEFORE
        if not CLOSING.search(message):
            return Action.PASS
        has_closed.set()
        return Action.CUT_AFTER

    db.sql("CREATE TABLE t (id int)")
    with Proxy(db.cluster, decide) as proxy:
        result = db.load("t", "1\n", "--commit-size", "1", "--retry-for", "100ms",
                         env={"PGHOST": proxy.host}).check()
    assert "only if pghaul_run still has this run" in result.stderr
    assert (db.rows("TABLE t"), ledger_runs(db)) == ([(1,)], [])
