"""Restoring, verifying and drilling dumps that are in a store."""

import json

import pytest

from harness import Url
from stores import Web, digest

SMALL_TABLES = 70
TABLES = ["large", "last", *(f"small{n}" for n in range(SMALL_TABLES)), "pg_largeobject"]


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture(scope="module")
def source(shared):
    shared.sql("CREATE TABLE large AS SELECT n, md5(n::text) FROM generate_series(1, 40000) n;"
               "ALTER TABLE large ADD PRIMARY KEY (n); CREATE TABLE last AS TABLE large LIMIT 9;"
               "SELECT lo_from_bytea(0, repeat('x', n)::bytea) FROM generate_series(0, 2) n")
    for n in range(SMALL_TABLES):
        shared.sql(f"CREATE TABLE small{n} AS SELECT generate_series(1, {n}) AS n")
    return shared


def upload(web, source, *flags):
    if "pipe" in flags:
        return web.put("dump", source.client("pg_dump", "-Fc").check().output)
    path = source.dump(*flags)
    return web.put_folder("dump", path) if path.is_dir() else web.put("dump", path.read_bytes())


def assert_restored(db, source):
    assert [digest(db, table) for table in TABLES] == [digest(source, table) for table in TABLES]


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["-Fc", "-Fc -Z0", "pipe", "-Ft", "-Fd", "-Fd -Z0", "-Fp -Z1"])
def test_every_format_restores_and_verifies(db, web, source, flags):
    url = upload(web, source, *flags.split())
    db.restore(url, "-j3", "--verify", "full", env=web.env).check()
    assert_restored(db, source)


def test_small_tables_share_requests_and_nothing_is_fetched_twice(db, web, source):
    db.restore(upload(web, source, "-Fc"), "-j3").check()
    assert len(web.requests) < 12
    assert web.sent < 1.1 * len(web.files["/b/dump"][0])


def test_one_table_is_restored_without_fetching_a_large_one(db, web, source):
    db.restore(upload(web, source, "-Fc", "-Z0"), "-t", "small9").check()
    assert digest(db, "small9") == digest(source, "small9")
    assert web.sent < len(web.files["/b/dump"][0]) / 2


@pytest.mark.parametrize("flags", ["-Fc", "-Fc -Z0 -t large", "-Ft", "pipe"])
@pytest.mark.parametrize("part", ["--no-owner", "--schema-only"])
def test_a_cut_archive_is_no_success(db, web, source, flags, part):
    url = upload(web, source, *flags.split())
    web.put("dump", web.files["/b/dump"][0][:-3])
    assert "cut off" in db.restore(url, part).check(1).stderr


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_directory_with_a_bad_file_is_no_success(db, web, source, damage):
    url = upload(web, source, "-Fd", "-Z0", "-t", "large")
    [name] = [name for name in web.files if name != "/b/dump/toc.dat"]
    data, _ = web.files.pop(name)
    if damage == "cut":
        web.put(name[3:], data[:data.rindex(b"\n", 0, 5000) + 1])
    assert "cut off" in db.restore(url, env=web.env).check(1).stderr


@pytest.mark.threaded
@pytest.mark.parametrize("flags, has_ranges", [("-Fc", True), ("-Fc", False), ("-Fd", True)])
def test_a_drill_finds_the_same_as_of_a_local_dump(db, web, source, flags, has_ranges):
    path = source.dump(flags, "-t", "large")
    url = web.put_folder("d", path) if path.is_dir() else Url(web.put("d", path.read_bytes())
                                                              + "?signature=SECRET")
    web.has_ranges = has_ranges
    local = db.drill(path, "-d", db.name).check()
    remote = db.drill(url, "-d", db.name, "-v", env=web.env).check()
    assert remote.report["dump"]["sha256"] == local.report["dump"]["sha256"]
    assert "SECRET" not in remote.stdout + remote.stderr + json.dumps(remote.report)


def test_a_dump_that_is_replaced_during_a_drill_fails_it(db, web, source):
    url = upload(web, source, "-Fc", "-t", "last")
    data = web.files["/b/dump"][0]

    def replace(request, answer):
        web.put("dump", data[::-1])
    web.fault = replace
    assert "changed while it was being read" in db.drill(url, "-d", db.name).check(1).stderr
