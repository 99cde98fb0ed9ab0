"""The part of a run that one thread does at a time, and zstd frames that are decoded beside it."""

import resource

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
