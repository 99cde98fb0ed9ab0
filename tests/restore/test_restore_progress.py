"""What a restore's progress says. Its accuracy is a benchmark's matter."""

import json
import os
import pty
import re
import select
import termios

import pytest

import harness

GATED = """CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN n; END';
           CREATE TABLE t AS SELECT 1 AS n; CREATE INDEX gated ON t (gate(n))"""
ASLEEP = "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n FROM pg_sleep(0.00001)"


class Terminal:
    """A restore whose standard error is a terminal, on which it redraws its progress."""

    def __init__(self, db, *args):
        self.reader, writer = pty.openpty()
        termios.tcsetwinsize(writer, (24, 200))
        self.process = db.start_pghaul("restore", "-d", db.name, *args, stderr=writer,
                                       env={"TERM": "xterm"})
        os.close(writer)
        self.text = ""

    def line_with(self, pattern):
        def found():
            if select.select([self.reader], [], [], 0)[0]:
                self.text += os.read(self.reader, 65536).decode()
            return re.search(rf"\r([^\r]*{pattern}[^\r]*)\033\[K", self.text)
        return harness.wait_until(found, pattern)[1]


@pytest.mark.threaded
def test_a_wait_for_a_lock_is_named_and_has_no_time(db, other):
    other.sql(GATED)
    holder = db.value("SELECT pg_backend_pid() FROM pg_advisory_lock(7)")
    line = Terminal(db, "--no-analyze", other.dump("-Fc")).line_with("waiting for")
    assert f"waiting for a lock held by process {holder}: INDEX public.gated" in line
    assert "elapsed" in line and "left" not in line


def test_a_wait_for_an_existing_table_is_named(db, other):
    for database in (db, other):
        database.sql("CREATE TABLE t AS SELECT 1 AS n")
    db.sql("BEGIN; LOCK t")
    line = Terminal(db, "-a", other.dump("-Fc")).line_with("waiting for")
    assert f"a lock held by process {db.value('SELECT pg_backend_pid()')}" in line


def test_a_wait_for_a_standby_is_named(other):
    other.sql("CREATE TABLE t AS SELECT 1 AS n")
    with harness.Cluster(synchronous_commit="local", synchronous_standby_names="absent") as server:
        with server.database() as db:
            terminal = Terminal(db, "--no-ledger", "--set", "synchronous_commit=on", other.dump())
            assert "left" not in terminal.line_with("waiting for a standby")


def sleeping_dump(db):
    db.sql(ASLEEP)
    return db.file(db.dump().read_bytes().replace(b"0.00001", b"60"), "nightly.sql")


def test_work_of_unknown_length_is_named_and_has_no_time(db, other):
    terminal = Terminal(db, sleeping_dump(other))
    assert "MATERIALIZED VIEW" in terminal.line_with("0:02 elapsed")
    assert "left" not in terminal.text and "99%" not in terminal.text


def test_the_last_run_of_the_source_gives_the_time(cluster, db, other):
    dump, history = sleeping_dump(other), db.path("runs.jsonl")
    with cluster.database() as first:
        first.restore(other.dump(), "--history", history, "--source", "nightly.sql").check()
    run = json.loads(history.read_text())
    run.update(seconds=600)
    history.write_text("not a report\n" + json.dumps(run) + "\n"
                       + json.dumps(run | {"source": "another", "seconds": 90000}) + "\n")
    line = Terminal(db, "--history", history, dump).line_with("left")
    assert re.search(r" (9:[3-5]\d|10:00) left", line)
