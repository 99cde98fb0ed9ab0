"""xz and bzip2 input, and the members of zip and tar files."""

import bz2
import gzip
import lzma
import os
import re
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness import PGHAUL, run
from packers import flipped, tar_link, tarred, zipped

OLD = [(0, "old")]

# With PGHAUL_EVERY_BYTE=1, the tests of damage try every place, and not a dozen.
PLACES = 10 ** 6 if os.environ.get("PGHAUL_EVERY_BYTE") else 12


def rows(start, end):
    return [(n, f"é{n}") for n in range(start, end)]


def csv(start, end):
    return "".join(f"{n},{v}\n" for n, v in [("id", "v"), *rows(start, end)]).encode()


def stored(db, table="t"):
    return db.rows(f"TABLE {table} ORDER BY 1")


def names(result):
    return [found["name"] for found in result.report["inputs"]]


@pytest.fixture(autouse=True)
def table(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (0, 'old')")


@pytest.fixture
def folder(db):
    path = db.path("feed")
    (path / "sub").mkdir(parents=True)
    (path / "a.csv").write_bytes(csv(1, 20000))
    (path / "sub" / "b.csv.gz").write_bytes(gzip.compress(csv(20000, 20010)))
    (path / "sub" / "żółć.csv").write_bytes(csv(20010, 20020))
    (path / "_SUCCESS").write_text("not rows")
    return path


@pytest.mark.parametrize("program", ["xz", "bzip2"])
def test_joined_streams_load_from_a_file_and_a_pipe(db, program):
    data = csv(1, 20000)
    packed = b"".join(run(program, "-1", stdin=part).check().output
                      for part in (data[:1001], b"", data[1001:]))
    for source, stdin in ((packed, None), (None, packed)):
        result = db.load("t", source, "--truncate", stdin=stdin).check()
        assert result.report["inputs"][0]["compression"] == program
        assert stored(db) == rows(1, 20000)


@pytest.mark.parametrize("module", [lzma, bz2])
def test_compressed_nothing_is_an_empty_input_only_if_it_is_whole(db, module):
    whole = module.compress(b"")
    assert "the input is empty" in db.load("t", whole).check().stderr
    for spoilt in (whole[:-1], whole + b"1,a\n", flipped(whole, len(whole) - 2)):
        db.load("t", spoilt).check(1)


@pytest.mark.parametrize("command", [
    "zip -qr $0 .", "zip -qr -0 $0 .", "zip -qr -fz $0 .", "zip -qr -Z bzip2 $0 .",
    "zip -qr - . | cat > $0", "tar cf $0 .", "tar cf $0 --format=pax .", "tar czf $0 .",
    "tar c . | pixz -1 > $0", "tar c . | pbzip2 -b1 > $0",
    "tar c . | xz -1 > $0", "tar cjf $0 .", "tar c . | zstd > $0", "tar c . | lz4 > $0"])
def test_what_the_real_programs_pack_is_loaded(db, folder, command):
    path = db.path("packed.bin")
    run("sh", "-c", command, path, cwd=folder, env={"LC_ALL": "C.UTF-8"}).check()
    result = db.load("t", path, "--truncate").check()
    assert sorted(names(result)) == [
        f"{path}/{name}" for name in ("a.csv", "sub/b.csv.gz", "sub/żółć.csv")]
    assert stored(db) == rows(1, 20020)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_members_keep_their_names_and_order_and_hidden_ones_go(db, locale):
    members = [("./ü.csv", csv(1, 3)), ("__MACOSX/ü.csv", "x"), ("d/._a.csv", "x"),
               ("../b.csv", csv(3, 5)), ("/" + "long" * 40, csv(5, 7))]
    for packed in (zipped(*members), zipped(*members, method=zipfile.ZIP_LZMA),
                   zipped(*members, method=zipfile.ZIP_STORED, streamed=True),
                   tarred(*members), tarred(*members, form=tarfile.GNU_FORMAT)):
        path = db.file(packed)
        result = db.load("t", path, "--truncate", env={"LC_ALL": locale}).check()
        assert names(result) == [f"{path}/{name}" for name in ("ü.csv", "../b.csv", "long" * 40)]
        assert stored(db) == rows(1, 7)


def test_an_empty_member_is_an_empty_input(db):
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA):
        result = db.load("t", zipped(("e.csv", ""), ("a.csv", csv(1, 5)), method=method),
                         "--truncate").check()
        assert "e.csv: the input is empty" in result.stderr and stored(db) == rows(1, 5)


def test_a_zip_member_beyond_4_gib(db):
    with open(path := db.path("sparse.zip"), "wb") as out, zipfile.ZipFile(out, "w") as packed:
        packed.writestr("a.csv", csv(1, 5))
        packed.start_dir = 5 << 30
        packed.writestr("b.csv", csv(5, 9))
    db.load("t", path).check()
    assert path.stat().st_size > 5 << 30 and stored(db) == OLD + rows(1, 9)


def test_a_packed_file_in_a_folder_is_expanded(db, folder):
    (folder / "m.zip").write_bytes(zipped(("z.csv", csv(20020, 20030))))
    assert names(db.load("t", folder, "--truncate").check())[1] == f"{folder}/m.zip/z.csv"
    assert stored(db) == rows(1, 20030)


def test_long_members_of_a_plain_tar_are_skipped_and_a_cut_in_one_is_noticed(db):
    packed = tarred((".big", b"x" * 3000000), ("a.csv", csv(1, 5)), (".end", b"x" * 3000000))
    assert "cut off" in db.load("t", packed[:-1000000]).check(1).stderr
    db.load("t", packed).check()
    assert stored(db) == OLD + rows(1, 5)


@pytest.mark.parametrize("pack", [zipped, lambda *members: tarred(*members, compression="xz")],
                         ids=["zip", "tar.xz"])
def test_every_mode(db, pack):
    path = db.file(pack(("a.csv", csv(1, 500)), ("b.csv", csv(500, 1000))))
    assert db.load("t", path, "--dry-run").check().report["rows"] == 999
    assert stored(db) == OLD
    db.load("made", path, "--create").check()
    assert stored(db, "made") == rows(1, 1000)
    db.load("t", path, "--replace").check()
    db.sql("UPDATE t SET v = 'stale'")
    db.load("t", path, "--on-conflict", "update").check()
    assert stored(db) == rows(1, 1000)

    assert "b.csv:2:" in db.load("t", pack(("b.csv", csv(5, 6)))).check(1).stderr
    db.sql("TRUNCATE t")
    for shard in ("0/2", "1/2"):
        db.load("t", path, "--shard", shard).check()
    assert stored(db) == rows(1, 1000)

    db.sql("TRUNCATE t, made; ALTER TABLE t ADD CONSTRAINT early CHECK (id <> 700)")
    for _ in range(2):
        db.load("made", path, "--id", "once").check()
    assert stored(db, "made") == rows(1, 1000)
    bad = db.path("bad.csv")
    db.load("t", path, "--rejects", bad).check(3)
    assert bad.read_bytes() == csv(700, 701)

    db.sql("TRUNCATE t")
    flags = ("-j1", "--commit-size", 100, "--batch-size", 50)
    assert f"{path}/b.csv:202:" in db.load("t", path, *flags).check(1).stderr
    db.sql("ALTER TABLE t DROP CONSTRAINT early")
    assert db.load("t", path, *flags, "--resume").check().report["rows"] < 500
    assert stored(db) == rows(1, 1000)


TWO = [("a.csv", csv(1, 9)), ("^b.csv", csv(9, 19))]
DAMAGED = {
    "xz": lzma.compress(csv(1, 19)),
    "bzip2": bz2.compress(csv(1, 19)),
    "zip": zipped(*TWO),
    "stored zip": zipped(*TWO, method=zipfile.ZIP_STORED, streamed=True),
    "tar.gz": tarred(*TWO, compression="gz"),
    "tar.xz": tarred(*TWO, compression="xz"),
    "tar.bz2": tarred(*TWO, compression="bz2"),
}


def places(start, end):
    return sorted({*range(start, end, max(1, (end - start) // PLACES)), *range(end - 4, end)})


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_cut_or_damaged_file_is_never_a_success(db, kind):
    whole = DAMAGED[kind]
    for spoilt in [whole[:at] for at in places(4, len(whole))] + [whole + b"1,a\n"]:
        db.load("t", spoilt, "--replace").check(1)
    assert stored(db) == OLD

    # Some bytes, such as a member's time, don't matter.
    for at in places(0, len(whole)):
        result = db.load("t", flipped(whole, at), "--replace")
        assert (result.code, stored(db)) in ((1, OLD), (0, rows(1, 19))), (at, result.stderr)
        db.sql("DELETE FROM t; INSERT INTO t VALUES (0, 'old')")


def test_what_libarchive_would_forgive_is_refused(db):
    plain, packed = tarred(*TWO), zipped(*TWO)
    for words, spoilt in [
            ("no end marker", plain[:1024]), ("no end marker", plain[:2560]),
            ("no end marker", gzip.compress(plain[:2048])), ("cut off", plain[:1600]),
            ("after its end marker", plain + plain),
            ("after its end marker", plain[:1024] + bytes(512) + plain[1536:]),
            ("damaged", flipped(plain, 1025)),
            ("gzip data is damaged", flipped(gzip.compress(plain + bytes(10 ** 6)), -6)),
            ("central directory", packed[:packed.index(b"PK\1\2")]),
            ("central directory", packed + packed),
            ("another name", flipped(packed, packed.rindex(b"^b.csv"))),
            ("checksum", DAMAGED["stored zip"].replace(b"\n3,", b"\n0,")),
            ("followed by", DAMAGED["bzip2"] + DAMAGED["bzip2"][:9]),
            ("cut off", DAMAGED["xz"] + DAMAGED["xz"][:9])]:
        result = db.load("t", spoilt, "--replace", "--rejects", db.path("bad")).check(1)
        assert words in result.stderr
    assert stored(db) == OLD


def test_what_cannot_be_loaded_is_named(db, folder):
    good = ("a.csv", csv(1, 5))
    (folder / "link").symlink_to("a.csv")
    run("zip", "-qy", "links.zip", "link", cwd=folder).check()
    run("zip", "-qP", "secret", "secret.zip", "a.csv", cwd=folder).check()
    for words, source in [
            ("/l: the member is a link", tarred(good, tar_link("l", "a.csv"))),
            ("/l: the member is a link", tarred(good, tar_link("l", "a.csv", tarfile.LNKTYPE))),
            ("/l: the member is not a regular", tarred(good, tar_link("l", "", tarfile.FIFOTYPE))),
            ("/link: the member is a link", folder / "links.zip"),
            ("/a.csv: the member is encrypted", folder / "secret.zip"),
            ("/in.zip: the input is a zip file", tarred(good, ("in.zip", zipped(good)))),
            ("/in.tgz: the input is a tar file",
             zipped(good, ("in.tgz", tarred(good, compression="gz")))),
            ("two members named", tarred(good, good)),
            ("no file to load", zipped()), ("no file to load", zipped(("d/", ""), (".x", "1"))),
            ("use pghaul restore", zipped(("d/toc.dat", "PGDMP")))]:
        assert words in db.load("t", source).check(1).stderr
    for piped in (zipped(good), tarred(good), tarred(good, compression="bz2")):
        assert "save it as a file" in db.load("t", None, stdin=piped).check(1).stderr
    assert stored(db) == OLD


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs /proc/PID/io")
def test_many_members_do_not_each_read_a_compressed_tar_from_its_start(db):
    members = [(f"{n}.csv", f'id,v,price\n{n},{os.urandom(5000).hex()},"1,250"\n')
               for n in range(300)]
    path = db.file(tarred(*members, compression="gz"))

    # The shell's count includes that of the children that it has waited for.
    result = run("sh", "-c", '"$0" load -t made --create "$1" && cat /proc/$$/io', PGHAUL, path,
                 env=db.env).check()
    assert db.value("SELECT count(DISTINCT v) FROM made") == 300
    assert int(re.search(r"rchar: (\d+)", result.stdout)[1]) < 20 * path.stat().st_size


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc/PID/maps")
def test_a_plain_load_does_not_load_libarchive(db):
    os.mkfifo(pipe := db.path("pipe"))
    load = db.start_pghaul("load", "-t", "t", db.file(gzip.compress(csv(1, 5))), pipe)
    with open(pipe, "wb") as writer:
        maps = Path(f"/proc/{load.pid}/maps").read_text()
        writer.write(csv(5, 9))
    load.wait().check()
    assert "libpq" in maps and "libarchive" not in maps


def test_members_that_disagree_about_a_header_are_a_warning(db):
    db.sql("CREATE TABLE w (a text, b text)")
    path = db.path("w.zip")
    path.write_bytes(zipped(("1.csv", "a,b\n1,2\n"), ("2.csv", "x,y\n5,6\n")))
    said = run(PGHAUL, "load", "-q", "-t", "w", path, env=db.env).check().stderr
    assert "2.csv: its first line is loaded as a row" in said


def test_each_part_of_a_split_zip_file_is_named_as_one(db, folder):
    (folder / "a.csv").write_bytes(os.urandom(100_000))
    run("zip", "-qs", "64k", "parts.zip", "a.csv", cwd=folder).check()
    for part in ("parts.zip", "parts.z01"):
        assert "split" in run(PGHAUL, "load", "-t", "t", folder / part, env=db.env).check(1).stderr


@pytest.mark.parametrize("url", [" http://127.0.0.1:1/a?SECRET", "https:/me:SECRET@127.0.0.1:1/a"])
def test_a_mistyped_url_keeps_its_secrets(db, url):
    history = db.path("history")
    said = run(PGHAUL, "load", "-t", "t", "--history", history, url, env=db.env).check(1).stderr
    assert "valid URL" in said and "SECRET" not in said + history.read_text()
