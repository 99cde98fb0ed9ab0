"""Dumps that are compressed with xz or bzip2, or packed in zip and tar files."""

import bz2
import gzip
import hashlib
import lzma
import signal
import zipfile

import pytest

from harness import run
from packers import flipped, tar_link, tarred, zipped

SCHEMA = """
    CREATE TABLE a (id int PRIMARY KEY, v text);
    CREATE TABLE b (id int REFERENCES a);
    INSERT INTO a SELECT n, 'row ' || n FROM generate_series(1, 3000) n;
    INSERT INTO b SELECT generate_series(1, 50);
    SELECT lo_from_bytea(4242, 'large');
"""
CONTENTS = """SELECT (SELECT md5(string_agg(a::text, ',' ORDER BY id)) FROM a),
                     (SELECT sum(id) FROM b), lo_get(4242)::text"""


@pytest.fixture
def source(db):
    with db.cluster.database() as database:
        database.sql(SCHEMA)
        yield database


@pytest.fixture
def scratch(db):
    """The programs' TMPDIR, in which they must leave nothing."""
    path = db.path("scratch")
    path.mkdir()
    db.env["TMPDIR"] = str(path)
    yield path
    assert list(path.iterdir()) == []


def files(directory, prefix=""):
    return [(prefix + path.name, path.read_bytes()) for path in sorted(directory.iterdir())]


def assert_restores(db, source, packed, form, *flags):
    assert db.restore(packed, *flags).check().report["inputs"][0]["format"] == form
    assert db.rows(CONTENTS) == source.rows(CONTENTS)
    db.sql("DROP TABLE a, b; SELECT lo_unlink(4242)")


@pytest.mark.parametrize("form", ["plain", "custom", "tar"])
def test_a_dump_that_is_one_file(db, source, scratch, form):
    dump = source.dump("--format", form).read_bytes()
    for packed in (dump, lzma.compress(dump), bz2.compress(dump), zipped(("shop", dump)),
                   tarred(("./README", "Last night's.\n"), ("./x/shop.gz", gzip.compress(dump)),
                          ("./x/._shop.gz", "x"), tar_link("latest", "x/shop.gz"),
                          compression="gz")):
        assert_restores(db, source, packed, form, "-j2")


@pytest.mark.parametrize("level", ["0", "1"])
def test_a_directory_dump_in_any_order_and_place(db, source, scratch, level):
    dump = source.dump("-Fd", "-Z", level)
    for command in ("zip -qr $0 .", "tar czf $0 .", "tar cf $0 $(ls -r)",
                    f"tar cJf $0 -C .. {dump.name}"):
        path = db.path("packed.bin")
        run("sh", "-c", command, path, cwd=dump).check()
        assert_restores(db, source, path, "directory", "-j2")
    assert_restores(db, source, tarred(*reversed(files(dump))), "directory")


def test_names_and_links_lead_nowhere(db, source, scratch):
    dump, outside = source.dump("-Fd"), db.path("outside")
    outside.mkdir()
    for prefix in ("../", f"{outside}/", "out/"):
        packed = tarred(tar_link("out", outside), *files(dump, prefix))
        assert_restores(db, source, packed, "directory")
    packed = tarred(tar_link("1.dat", outside / "made"), ("1.dat", "x"), *files(dump))
    assert "1.dat: the member is a link" in db.restore(packed).check(1).stderr
    assert list(outside.iterdir()) == []


def test_what_is_not_one_whole_dump_is_refused(db, source, scratch):
    plain, custom = (source.dump(flag).read_bytes() for flag in ("-Fp", "-Fc"))
    directory = source.dump("-Fd")
    stored = zipped(*files(directory), method=zipfile.ZIP_STORED)
    for words, packed in [
            ("more than one dump", zipped(("one", plain), ("two", custom))),
            ("more than one dump", zipped(("roles.sql", "SELECT;"), *files(directory))),
            ("more than one dump", tarred(*files(directory, "a/"), *files(directory, "b/"))),
            ("more than one dump", zipped(("setup.sql", "SELECT;"), ("shop.dump", ""))),
            ("more than one dump", zipped(("setup.sql", "SELECT;"), ("3001.dat.gz", "x"))),
            ("more than one dump", zipped(("1.sql", "SELECT;"), ("2.SQL", "SELECT;"))),
            ("holds no dump", zipped(("a.txt", "a"), ("b.txt", "b"))),
            ("holds no dump", zipped()),
            ("cut off", zipped(("one", plain))[:-30]),
            ("cut off", tarred(("one", plain), compression="xz")[:-4]),
            ("checksum", flipped(stored, stored.index(b"PGDMP") + 200))]:
        assert words in db.restore(packed).check(1).stderr
    for piped in (zipped(("one", plain)), tarred(("one", plain))):
        assert "save it as a file" in db.restore(None, stdin=piped).check(1).stderr
    assert db.value("SELECT to_regclass('a')") is None


@pytest.mark.parametrize("flags", [("-Fp",), ("-Fc", "-Z0"), ("-Ft",)])
def test_a_changed_row_fails_the_checksum_of_its_member(db, source, flags):
    source.sql("CREATE TABLE z AS SELECT md5(g::text) FROM generate_series(1, 300000) g")
    packed = zipped(("shop", source.dump(*flags).read_bytes()), method=zipfile.ZIP_STORED)
    said = db.restore(packed.replace(b"row 77\n", b"row 78\n")).check(1).stderr
    assert "checksum" in said and "any may be wrong" in said
    assert "are whole" not in said and "to continue" not in said


def test_members_that_are_left_out_are_named(db):
    packed = tarred(("check.sql", "SELECT;"), tar_link("latest.dump", "gone"))
    assert 'left out: "latest.dump"' in db.restore(packed, "-q").check().stderr


@pytest.mark.parametrize("form", ["directory", "custom"])
def test_verify_and_drill(db, source, scratch, form):
    dump = source.dump("--format", form)
    packed = zipped(*files(dump, "d/") if dump.is_dir() else [("d", dump.read_bytes())])
    db.restore(packed, "--verify", "full").check()
    db.verify(packed).check()
    db.drill(packed, "-d", db.name,
             "--expect-sha256", hashlib.sha256(packed).hexdigest()).check()
    db.sql("DELETE FROM b WHERE id = 7")
    assert db.verify(packed).code != 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_restore_resumes_and_leaves_no_files(db, source, scratch, how):
    source.sql("""
        CREATE FUNCTION waits() RETURNS boolean LANGUAGE sql
            AS 'SELECT pg_advisory_xact_lock_shared(7) IS NOT NULL';
        ALTER TABLE b ADD CHECK (waits())""")
    path = db.file(tarred(*files(source.dump("-Fd")), compression="gz"))
    db.sql("SELECT pg_advisory_lock(7)")
    first = db.start_pghaul("restore", "-d", db.name, path)
    db.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE objid = 7 AND NOT granted")
    first.signal(how)
    first.wait()
    assert len(list(scratch.iterdir())) == (how == signal.SIGKILL)
    db.sql("SELECT pg_advisory_unlock(7)")
    db.restore(path, "--resume").check()
    assert db.rows(CONTENTS) == source.rows(CONTENTS)
