"""Signing, listing and the AWS CLI's settings."""

import concurrent.futures
import io
import json
import zipfile

import pytest

import harness
from arrow import parquet
from harness import Url
from stores import Answer, Minio, Web, assert_same_rows, create_tables, digest, rows


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    store = Minio(tmp_path_factory.mktemp("minio"))
    with store.process:
        harness.wait_until(lambda: store.try_put("", b"") or not store.process.running(), "MinIO")
        yield store


@pytest.mark.threaded
def test_awkward_keys_alone_and_under_a_prefix(db, minio):
    names = ["a b", "a+b", "100%", "%20", "k=v&w", "żółć 雪", "a*[b]?", "#;,'~", "deep/er"]
    files = [rows(n * 10000, 10000 if n == 0 else 2) for n in range(len(names))]
    create_tables(db, *files)
    urls = [minio.put(f"odd +%ü/{name}.csv", data) for name, data in zip(names, files)]
    for name, data in {"_SUCCESS": b"x", "_temporary/a": b"x", ".a.crc": b"x", "dir/": b""}.items():
        minio.put(f"odd +%ü/{name}", data)
    minio.put("odd +%üx/other.csv", b"x")
    for inputs in (urls, [minio.url("odd +%ü")], [minio.url("odd +%ü/")]):
        db.pghaul("load", "-t", "ours", "--truncate", *inputs, env=minio.env).check()
        assert_same_rows(db)


@pytest.mark.threaded
def test_wide_parquet_files_under_a_prefix_and_in_a_zip_file(db, minio):
    data = parquet(db, {f"c{n}": list(range(n, n + 3000)) for n in range(120)},
                   row_group_size=500).read_bytes()
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("day=3/part.parquet", data)
    for key, content in {"day=1/a": data, "day=2/a": data, "more.zip": packed.getvalue()}.items():
        minio.put(f"lake/{key}", content)
    db.load("t", minio.url("lake/"), "--create", "-j3", env=minio.env).check()
    assert db.rows("SELECT day, sum(c0), sum(c119 - c0) FROM t GROUP BY 1 ORDER BY 1") == [
        (day, sum(range(3000)), 119 * 3000) for day in (1, 2, 3)]
    minio.put("lake/_delta_log/0.json", b"{}")
    assert "Delta Lake" in db.load("t", minio.url("lake/"), env=minio.env).check(1).stderr


def test_patterns(db, minio):
    for n, key in enumerate(["1.csv", "2.csv", "3.txt", "sub/4.csv", "sun/deep/5.csv"], 1):
        minio.put(f"match/{key}", rows(n, 1))
    create_tables(db)
    for pattern, ids in {"*.csv": [1, 2], "[23].*": [2, 3], "su?": [4, 5], "*/*.csv": [4]}.items():
        db.load("ours", minio.url(f"match/{pattern}"), "--truncate", env=minio.env).check()
        assert db.value("SELECT array_agg(id ORDER BY id) FROM ours") == ids
    for key in ("match/*.gz", "match/1"):
        assert "no object" in db.load("ours", minio.url(key), env=minio.env).check(1).stderr


@pytest.mark.threaded
def test_a_listing_of_several_pages(db, minio):
    count = 1010
    create_tables(db, rows(0, count))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: minio.put(f"pages/a+ {n:04}.csv", rows(n, 1)), range(count)))
    db.load("ours", minio.url("pages/"), env=minio.env).check()
    assert_same_rows(db)


def test_a_presigned_url_and_wrong_or_missing_keys(db, minio):
    data = rows(0, 20000)
    create_tables(db, data)
    url = minio.put("signed.csv", data)
    result = db.load("ours", minio.presign("GET", "signed.csv")).check()
    assert_same_rows(db)
    assert "X-Amz" not in result.stderr + json.dumps(result.report)

    wrong = db.load("ours", url, env={**minio.env, "AWS_SECRET_ACCESS_KEY": "wrong"}).check(1)
    assert "SignatureDoesNotMatch" in wrong.stderr and minio.KEY not in wrong.stderr
    unsigned = db.load("ours", url, env={"AWS_ENDPOINT_URL": minio.env["AWS_ENDPOINT_URL"]})
    assert "no keys were found" in unsigned.check(1).stderr


@pytest.mark.parametrize("flag", ["-Fc", "-Fd"])
def test_a_dump_restores_and_verifies(db, other, minio, flag):
    create_tables(other, rows(0, 60000))
    path = other.dump(flag)
    for file in path.iterdir() if path.is_dir() else [path]:
        minio.put(f"dump{flag}" + (f"/{file.name}" if path.is_dir() else ""), file.read_bytes())
    db.restore(minio.url(f"dump{flag}"), env=minio.env).check()
    db.verify(minio.url(f"dump{flag}"), env=minio.env).check()
    assert digest(db, "theirs") == digest(other, "theirs")


@pytest.fixture
def web(db):
    create_tables(db)
    with Web() as server:
        server.put("one.csv", b"1,one\n")
        yield server


def load_with(db, web, config, credentials="", **env):
    files = {"AWS_CONFIG_FILE": db.file(config),
             "AWS_SHARED_CREDENTIALS_FILE": db.file(credentials)}
    return db.load("ours", Url("s3://b/one.csv"), env={**web.env, **files, **env})


def test_a_profile_gives_keys_a_long_token_and_the_region(db, web):
    token = "t0ken/+=" * 200
    config = ("[default]\nregion = wrong\n# a remark\n[profile work]\nregion = eu-west-3\n"
              "sqs =\n  region = wrong\n")
    credentials = ("[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n"
                   f"[work]\r\nAWS_ACCESS_KEY_ID=mine\r\naws_secret_access_key = s\r\n"
                   f"aws_session_token = {token}")
    load_with(db, web, config, credentials, AWS_PROFILE="work").check()
    load_with(db, web, config, credentials, AWS_PROFILE="work", AWS_ACCESS_KEY_ID="env",
              AWS_SECRET_ACCESS_KEY="s", AWS_REGION="ap-east-1").check()
    load_with(db, web, "").check()
    profile, environment, unsigned = (request.headers for request in web.requests)
    assert "Credential=mine/" in profile["Authorization"]
    assert "/eu-west-3/s3/" in profile["Authorization"]
    assert profile["x-amz-security-token"] == token
    assert "Credential=env/" in environment["Authorization"]
    assert "/ap-east-1/s3/" in environment["Authorization"]
    assert "x-amz-security-token" not in environment and "Authorization" not in unsigned


# Should the endpoint be missed, the proxy keeps the request on this machine.
@pytest.mark.parametrize("config", ["endpoint_url = {}/",
                                    "services = x\n[services x]\ns3 =\n  endpoint_url = {}"])
def test_a_profile_gives_the_endpoint(db, web, config):
    load_with(db, web, "[default]\n" + config.format(web.origin), AWS_ENDPOINT_URL=None,
              https_proxy=web.origin).check()
    assert db.rows("TABLE ours") == [(1, "one")]


@pytest.mark.parametrize("config, env, message", [
    ("role_arn = x", {}, "uses role_arn"),
    ("sso_session = x", {}, "uses sso_session"),
    ("credential_process = x", {}, "uses credential_process"),
    ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "x"}, "AWS_WEB_IDENTITY_TOKEN_FILE"),
    ("", {"AWS_PROFILE": "absent"}, '"absent" does not exist'),
    ("", {"AWS_ACCESS_KEY_ID": "x"}, "no secret access key"),
    ("", {"AWS_REGION": "a/b"}, "not the name of a region"),
    ("nonsense", {}, "line 2 of"),
])
def test_settings_that_cannot_be_followed_are_refused_by_name(db, web, config, env, message):
    assert message in load_with(db, web, f"[default]\n{config}\n", **env).check(1).stderr
    assert not web.requests


def test_the_wrong_region_is_explained(db, web):
    web.fault = lambda request, answer: Answer(301, {"x-amz-bucket-region": "eu-north-1"})
    assert "AWS_REGION=eu-north-1" in load_with(db, web, "").check(1).stderr
