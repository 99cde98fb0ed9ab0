"""The part of a run that one thread does at a time, and zstd frames that are decoded beside it."""

import random
import resource
import signal
import struct
import subprocess

import pytest

TABLE = "CREATE TABLE t (id int, note text)"


def processor_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def test_serial_time_is_a_part_of_the_processor_time(db, other):
    db.sql(TABLE)
    before = processor_seconds()
    report = db.load("t", "".join(f"{n},row {n}\n" for n in range(20000))).check().report
    assert 0 < report["serial_seconds"] < processor_seconds() - before

    for flags in ([], ["--schema-only"]):
        dump = db.dump(*flags)
        other.sql("DROP TABLE IF EXISTS t")
        before = processor_seconds()
        report = other.restore(dump).check().report
        assert 0 < report["serial_seconds"] < processor_seconds() - before


def zstd(data, *flags, program="zstd"):
    return subprocess.run([program, "-qc", *flags], input=data, stdout=subprocess.PIPE,
                          check=True).stdout


def rows(count):
    return "".join(f'{n},"row\n{n * 7919}"\n' for n in range(count)).encode()


def frames(data, seed):
    """Pieces that end anywhere, with and without their sizes, among skippable frames."""
    chance = random.Random(seed)
    ends = sorted(chance.choices(range(len(data)), k=12))
    packed = []
    for start, end in zip([0] + ends, ends + [len(data)]):
        flags = [flag for flag in (f"--stream-size={end - start}", "--no-check")
                 if chance.random() < 0.5]
        filler = chance.randbytes(chance.choice([0, 5, 200000]))
        skippable = struct.pack("<II", 0x184D2A50 + chance.randrange(16), len(filler)) + filler
        packed.append(zstd(data[start:end], "-1", *flags) + skippable * chance.randrange(2))
    return packed


@pytest.mark.parametrize("seed", range(3))
def test_frames_load_as_the_zstd_program_unpacks_them(db, seed):
    db.sql(f"{TABLE}; CREATE TABLE expected (LIKE t)")
    packed = b"".join(frames(rows(30000), seed)) + zstd(rows(9), "-p2", program="pzstd")
    db.copy("expected", zstd(packed, "-d"))
    jobs = ("--jobs", str(1 + 2 * seed))
    db.load("t", packed, *jobs).check()
    db.load("t", None, *jobs, stdin=packed).check()
    query = "SELECT id, note, count(*) * {} FROM {} GROUP BY 1, 2 ORDER BY 1, 2"
    assert db.rows(query.format(1, "t")) == db.rows(query.format(2, "expected"))


def test_a_plain_dump_in_frames_is_restored(db, other):
    db.sql(f"{TABLE}; CREATE TABLE u (LIKE t)")
    db.copy("t", rows(30000))
    db.copy("u", rows(20000))
    other.restore(b"".join(frames(db.dump().read_bytes(), 5)), "--jobs", "3").check()
    query = "SELECT * FROM (TABLE t UNION ALL TABLE u) AS every ORDER BY 1, 2"
    assert other.rows(query) == db.rows(query)


def test_a_bad_frame_fails_at_the_line_where_it_begins(db):
    db.sql(TABLE)
    good = zstd(rows(20000)) * 5
    for bad, message in ((good[:12], "cut off"), (good[:6] + b"\xff" * 9 + good, "damaged")):
        error, = db.load("t", good + bad, "--jobs", "3").check(1).report["errors"]
        assert message in error["message"] and error["line"] == 200001
    assert db.value("SELECT count(*) FROM t") == 0


def test_a_stalled_pipe_holds_up_neither_rows_nor_a_signal(db):
    db.sql(TABLE)
    frame = zstd(rows(5000))
    process = db.start_pghaul("load", "-t", "t", "--jobs", "2", "--commit-size", "1000",
                              stdin=subprocess.PIPE)
    process.write(frame * 4 + frame[:100])
    db.wait_for("SELECT count(*) >= 18000 FROM t")
    process.signal(signal.SIGINT)
    process.wait(close_stdin=False).check(130)
