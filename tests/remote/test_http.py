"""Loading from a web server that drops, stalls, redirects, and changes what it serves."""

import itertools
import json
import signal
import time

import pytest

import harness
from harness import Url
from stores import Answer, Web, assert_same_rows, create_tables, rows

DATA = rows(0, 30000)
HEAD = 256 * 1024


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def url(web, db):
    create_tables(db, DATA)
    return web.put("data.csv", DATA)


def assert_fails(db, url, message, *flags, **options):
    result = db.load("ours", url, *flags, **options).check(1)
    assert message in result.stderr
    assert db.value("SELECT count(*) FROM ours") == 0
    return result


@pytest.mark.threaded
def test_every_byte_is_fetched_once_and_held_to_one_version(db, web, url):
    report = db.load("ours", url, "-j2").check().report
    assert_same_rows(db)
    assert report["inputs"][0]["name"] == url
    assert web.sent == len(DATA) and len(web.requests) > 2
    assert all("If-Match" in request.headers for request in web.requests[1:])


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("data", [b"", b"1,one\n"])
def test_tiny_objects(db, web, data, has_ranges):
    web.has_ranges = has_ranges
    create_tables(db, data)
    db.load("ours", web.put("tiny.csv", data)).check()
    assert_same_rows(db)


def test_a_refused_range_is_not_taken_for_an_empty_object(db, web, url):
    web.fault = lambda request, answer: None if request.start is None else Answer(416, {})
    db.load("ours", url).check()
    assert_same_rows(db)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_dry_run_and_a_created_table(db, web, url, has_ranges):
    web.has_ranges = has_ranges
    url = web.put("data.csv", b"id,note\n" + DATA)
    db.sql("DROP TABLE ours")
    db.load("theirs", url, "--dry-run").check()
    db.load("ours", url, "--create").check()
    assert_same_rows(db)


@pytest.mark.threaded
def test_a_dropped_connection_goes_on_from_where_it_stopped(db, web, url):
    web.fault = lambda request, answer: setattr(answer, "cut", 100000)
    db.load("ours", url).check()
    assert_same_rows(db)
    assert web.sent == len(DATA)


def test_a_shorter_range_than_was_asked_for_is_continued(db, web, url):
    def shorten(request, answer):
        answer.body = answer.body[:100000]
        last = request.start + len(answer.body) - 1
        answer.headers["Content-Range"] = f"bytes {request.start}-{last}/{len(DATA)}"
    web.fault = shorten
    db.load("ours", url).check()
    assert_same_rows(db)


@pytest.mark.threaded
def test_busy_answers_and_a_stall_are_retried(db, web, url):
    faults = iter([Answer(503, {}), None, Answer(429, {"Retry-After": 0}), Answer(500, {}),
                   "stall"])

    def fail(request, answer):
        fault = next(faults, None)
        return Answer(206, answer.headers, answer.body, 10, True) if fault == "stall" else fault
    web.fault = fail
    db.load("ours", url, "--retry-for", "3").check()
    assert_same_rows(db)


def test_retries_back_off_and_end(db, web, url):
    web.fault = lambda request, answer: Answer(503, {}) if request.start == HEAD else None
    assert "gave up after" in assert_fails(db, url, "HTTP status 503", "--retry-for", "1").stderr
    assert 2 <= sum(request.start == HEAD for request in web.requests) <= 7


def test_a_missing_object_is_asked_for_once(db, web, url):
    assert_fails(db, Url(url + "x"), "HTTP status 404 (NoSuchKey)")
    assert len(web.requests) == 1


@pytest.mark.parametrize("sign", ["If-Match", "ETag", "size", "Last-Modified", "removal"])
def test_an_object_that_changes_fails_the_load(db, web, url, sign):
    def change(request, answer):
        if sign in ("size", "Last-Modified"):
            answer.headers["ETag"] = None
        if sign == "Last-Modified" and request.start:
            answer.headers[sign] = "Mon, 01 Jan 2024 00:00:00 GMT"
        if not request.start:
            web.put("data.csv", DATA.replace(b"note", b"more" + b"!" * (sign == "size")))
        if sign == "removal":
            web.files.clear()
    web.fault, web.heeds_if_match = change, sign == "If-Match"
    assert_fails(db, url, "changed while it was being read")


@pytest.mark.parametrize("fault, message", [
    (lambda answer: Answer(200, answer.headers, DATA), "ignored a request for a range"),
    (lambda answer: answer.headers.update({"Content-Range": f"bytes 0-9/{len(DATA)}"}),
     "another range"),
    (lambda answer: setattr(answer, "body", answer.body + b"1,more\n"), "more than was asked"),
], ids=["ignored", "misplaced", "long"])
def test_wrong_ranges_are_noticed(db, web, url, fault, message):
    web.fault = lambda request, answer: fault(answer) if request.start else None
    assert_fails(db, url, message)


@pytest.mark.threaded
@pytest.mark.parametrize("headers", [{}, {"Transfer-Encoding": "chunked"}],
                         ids=["length", "chunks"])
def test_a_server_without_ranges_is_read_from_the_start(db, web, headers):
    data, cuts = DATA * 4, iter([None, 700000])

    def drop_once(request, answer):
        answer.headers.update(headers)
        answer.cut = next(cuts, None)
    web.has_ranges, web.fault = False, drop_once
    create_tables(db, data)
    db.load("ours", web.put("data.csv", data)).check()
    assert_same_rows(db)
    assert [request.start for request in web.requests] == [0, None, None]


@pytest.mark.parametrize("headers, message", [
    ({}, "closed before the end"),
    ({"Transfer-Encoding": "chunked"}, "closed before the end"),
    ({"Content-Length": None}, "doesn't say where the data ends"),
], ids=["length", "chunks", "neither"])
def test_a_body_cut_at_a_line_end_is_no_success(db, web, url, headers, message):
    web.fault = lambda request, answer: Answer(200, headers, DATA, len(rows(0, 20000)))
    assert_fails(db, url, message)


def test_an_object_with_no_version_is_read_in_one_request(db, web, url):
    web.fault = lambda request, answer: answer.headers.update({"ETag": None, "Last-Modified": None})
    db.load("ours", url).check()
    assert_same_rows(db)
    assert [request.start for request in web.requests] == [0, None]


@pytest.mark.threaded
@pytest.mark.parametrize("start", [0, HEAD])
def test_a_signal_ends_a_stalled_read_at_once(db, web, url, start):
    web.fault = lambda request, answer: (
        Answer(206, answer.headers, answer.body, 1, True) if request.start == start else None)
    process = db.start_pghaul("load", "-t", "ours", url)
    harness.wait_until(lambda: any(request.start == start for request in web.requests))
    began = time.monotonic()
    process.signal(signal.SIGINT)
    assert process.wait().code in (130, -signal.SIGINT)
    assert time.monotonic() - began < 10


def test_keys_stay_with_their_host(db, web, url):
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": "token"}
    with Web() as front:
        front.fault = lambda request, answer: Answer(
            307, {"Location": url if request.path == "/b/moved" else "/b/moved"})
        db.load("ours", Url("s3://b/first"), env={**front.env, **keys}).check()
        with_password = Url(front.origin.replace("//", "//me:word@") + "/b/x")
        db.load("ours", with_password, "--truncate").check()
    assert_same_rows(db)
    assert all("Authorization" in request.headers for request in front.requests)
    assert front.requests[1].headers["x-amz-security-token"] == "token"
    assert {name for request in web.requests for name in request.headers} == {
        "Host", "User-Agent", "Accept", "Range", "If-Match"}


@pytest.mark.parametrize("target, message", [("file", "neither https nor http"),
                                             ("itself", "too many times")])
def test_bad_redirects(db, web, url, target, message):
    location = db.file(DATA).as_uri() if target == "file" else url
    web.fault = lambda request, answer: Answer(302, {"Location": location})
    assert_fails(db, url, message)


def test_certificates_are_checked(db, web, url, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    harness.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                "-keyout", key, "-out", certificate).check()
    trusts = {"CURL_CA_BUNDLE": certificate}
    with Web((certificate, key)) as secure:
        address = secure.put("data.csv", DATA)
        assert_fails(db, address, "certificate")
        assert_fails(db, Url(address.replace("127.0.0.1", "localhost")), "name", env=trusts)
        assert not secure.requests
        secure.fault = lambda request, answer: Answer(302, {"Location": url})
        assert_fails(db, address, "from https to http", env=trusts)
        secure.fault = lambda request, answer: None
        db.load("ours", address, env=trusts).check()
        db.load("ours", Url("s3://b/data.csv"), "--truncate",
                env={**secure.env, "AWS_CA_BUNDLE": certificate}).check()
    assert_same_rows(db)


def test_a_resumed_load_shows_and_keeps_no_secret(db, web, tmp_path):
    data = rows(0, 80000)
    create_tables(db, data)
    url = web.put("data.csv", data)
    secret = url.replace("//", "//me:SECRET@") + "?signature=SECRET"
    web.fault = lambda request, answer: (
        Answer(403, {}, b"<Code>Expired</Code>SECRET") if request.start > 3000000 else None)
    flags = "-v", "-j1", "--commit-size", "256kB", "--history", tmp_path / "history"
    result = db.load("ours", Url(secret), *flags, "--report", tmp_path / "page.html").check(1)
    assert url.replace("//", "//...@") + "?..." in result.stderr
    ledger = db.client("pg_dump", "--exclude-table=ours", "--exclude-table=theirs").check().stdout
    assert url in ledger
    for text in (*result, json.dumps(result.report), ledger,
                 *(file.read_text() for file in tmp_path.iterdir())):
        assert "SECRET" not in str(text)

    web.fault = lambda request, answer: None
    db.load("ours", Url(url + "?signature=new"), *flags, "--resume").check()
    assert_same_rows(db)


@pytest.mark.parametrize("url", ["s3://id:HUSH@b/key", "s3://id:HUSH/HUSH@b/key",
                                 "s3://b/key?X-Amz-Signature=HUSH"])
def test_a_secret_in_an_s3_url_is_refused_and_not_shown(db, web, url):
    create_tables(db)
    result = db.load("ours", Url(url), env=web.env).check(2)
    assert "s3://b/key" in result.stderr
    assert "HUSH" not in result.stderr + json.dumps(result.report)


@pytest.mark.parametrize("words", ["load -t ours - --rejects", "restore -d x - --use-list",
                                   "load -t ours - --report", "history"])
def test_a_url_in_the_place_of_a_local_file_is_refused_and_not_shown(db, web, words):
    result = db.pghaul(*words.split(), web.origin + "/file?HUSH").check(2)
    assert "not a URL" in result.stderr and "HUSH" not in result.stderr


@pytest.mark.parametrize("damage", [
    lambda text: text[:-5],
    lambda text: text.replace(b"false", b"true"),
    lambda text: text.replace(b"<IsTruncated>false</IsTruncated>", b""),
    lambda text: text.replace(b"false</IsTruncated>", b"true</IsTruncated><NextContinuationToken>"
                              b"same</NextContinuationToken>"),
    lambda text: text.replace(b"<Key>data", b"<Key>else"),
    lambda text: text.replace(b"<Size>", b"<Size>-"),
], ids=["cut", "no token", "no end", "endless", "outside", "size"])
def test_a_listing_that_may_be_partial_is_refused(db, web, url, damage):
    web.fault = lambda request, answer: (
        Answer(200, {}, damage(answer.body)) if request.query else None)
    assert_fails(db, Url("s3://b/data*"), "could not list", env=web.env)


@pytest.mark.threaded
def test_small_objects_are_fetched_ahead_and_once(db, web):
    files = [rows(10 * n, 10) for n in range(60)]
    create_tables(db, b"".join(files))
    for n, data in enumerate(files):
        web.put(f"parts/{n:02}.csv", data)
    web.fault = lambda request, answer: (
        Answer(503, {}) if request.path.endswith("/00.csv") and len(web.requests) < 30 else None)
    db.load("ours", Url("s3://b/parts/"), env=web.env).check()
    assert_same_rows(db)
    paths = [request.path for request in web.requests if not request.path.endswith("/00.csv")]
    assert len(paths) == len(set(paths)) == 60


@pytest.mark.parametrize("place", ["prefix", "folder"])
def test_a_finished_id_notices_other_files(db, web, tmp_path, place):
    create_tables(db, b"1,a\n2,b\n")
    results = []
    for second in (b"2,b\n", b"2,b\n", b"3,c\n"):
        for name, data in zip(itertools.count(), (b"1,a\n", second)):
            (tmp_path / f"{name}.csv").write_bytes(data)
        source = web.put_folder("parts", tmp_path) if place == "prefix" else tmp_path
        results.append(db.load("ours", source, "--id", "day", env=web.env))
    assert_same_rows(db)
    assert "warning" not in results[1].check().stderr
    assert "given a different input" in results[2].check().stderr
