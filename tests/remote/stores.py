"""Stores on the loopback address: a real MinIO, and a web server that has faults on demand."""

import dataclasses
import datetime
import email.utils
import hashlib
import hmac
import http.client
import http.server
import re
import shutil
import socket
import ssl
import threading
import time
import urllib.parse

import pytest

import harness


def rows(first, count):
    return b"".join(b"%d,note %d of a row that is long enough to add up\n" % (n, n * 7)
                    for n in range(first, first + count))


def create_tables(db, *files):
    """Makes `ours`, which is empty, and `theirs`, which the server's own COPY fills."""
    db.sql("CREATE TABLE ours (id int, note text); CREATE TABLE theirs (LIKE ours)")
    for data in files:
        db.copy("theirs", data)


def digest(db, table):
    return db.rows(f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t")


def assert_same_rows(db):
    assert digest(db, "ours") == digest(db, "theirs")


class Minio:
    KEY, SECRET, BUCKET = "test-key", "test/secret+word", "bucket"

    def __init__(self, directory):
        program = shutil.which("minio") or harness.ROOT / "build/tools/conda/bin/minio"
        if not shutil.which(program):
            pytest.skip("needs minio")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.process = harness.Process(
            program, "server", "--quiet", "--address", self.address, "--certs-dir",
            directory / "certs", directory / "data",
            env={"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": directory,
                 "MINIO_ROOT_USER": self.KEY, "MINIO_ROOT_PASSWORD": self.SECRET,
                 "MINIO_API_ODIRECT": "off"})
        self.env = {"AWS_ENDPOINT_URL": f"http://{self.address}", "AWS_ACCESS_KEY_ID": self.KEY,
                    "AWS_SECRET_ACCESS_KEY": self.SECRET}

    def presign(self, method, key):
        """A URL with a signature in its query, worked out here from the specification."""
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%SZ")
        scope = f"{now[:8]}/us-east-1/s3/aws4_request"
        path = urllib.parse.quote(f"/{self.BUCKET}/{key}")
        query = urllib.parse.urlencode({
            "X-Amz-Algorithm": "AWS4-HMAC-SHA256", "X-Amz-Credential": f"{self.KEY}/{scope}",
            "X-Amz-Date": now, "X-Amz-Expires": 600, "X-Amz-SignedHeaders": "host"})
        request = f"{method}\n{path}\n{query}\nhost:{self.address}\n\nhost\nUNSIGNED-PAYLOAD"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = f"AWS4{self.SECRET}".encode()
        for part in [*scope.split("/"), text]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        return harness.Url(f"http://{self.address}{path}?{query}&X-Amz-Signature={signature.hex()}")

    def try_put(self, key, data):
        connection = http.client.HTTPConnection(self.address, timeout=harness.TIMEOUT)
        try:
            connection.request("PUT", self.presign("PUT", key).partition(self.address)[2], data)
            return connection.getresponse().status == 200
        except ConnectionError:
            return False
        finally:
            connection.close()

    def put(self, key, data):
        assert self.try_put(key, data)
        return self.url(key)

    def url(self, key):
        return harness.Url(f"s3://{self.BUCKET}/{key}")


@dataclasses.dataclass
class Answer:
    status: int
    headers: dict
    body: bytes = b""
    cut: int = None  # the connection is closed after so many bytes of the body
    stalls: bool = False  # but only when the test ends


@dataclasses.dataclass
class Request:
    path: str
    query: dict
    headers: object
    start: int  # of its range, or None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        web = self.server
        path, _, query = self.path.partition("?")
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        request = Request(urllib.parse.unquote(path), dict(urllib.parse.parse_qsl(query)),
                          self.headers, span and int(span[1]))
        with web.lock:
            web.requests.append(request)
            answer = web.answer(request, int(span[2]) if span else None)
            answer = web.fault(request, answer) or answer
            web.sent += len(answer.body[:answer.cut])
        time.sleep(web.delay)
        self.send(answer)

    def send(self, answer):
        headers = {"Content-Length": len(answer.body), **answer.headers}
        body = answer.body
        if "Transfer-Encoding" in headers:
            headers["Content-Length"] = None
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        self.send_response(answer.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:answer.cut])
        if answer.stalls:
            self.server.ending.wait()
        if answer.cut is not None:
            self.close_connection = True


class Web(http.server.ThreadingHTTPServer):
    """Serves `files`, and lists them as the bucket "b". `fault` may alter or replace an answer."""

    request_queue_size = 128

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.origin = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.env = {"AWS_ENDPOINT_URL": self.origin}
        self.files, self.requests, self.sent, self.delay = {}, [], 0, 0
        self.has_ranges = self.heeds_if_match = True
        self.fault = lambda request, answer: None
        self.lock, self.ending = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.ending.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that cancels a request breaks its connection."""

    def put(self, name, data):
        self.files[f"/b/{name}"] = data, f'"{hashlib.sha1(data).hexdigest()}"'
        return harness.Url(f"{self.origin}/b/{name}")

    def put_folder(self, name, folder):
        for file in folder.iterdir():
            self.put(f"{name}/{file.name}", file.read_bytes())
        return harness.Url(f"s3://b/{name}")

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{path[3:]}</Key><Size>{len(data)}</Size><ETag>{etag}</ETag></Contents>"
            for path, (data, etag) in sorted(self.files.items()) if path[3:].startswith(prefix))
        return f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>"

    def answer(self, request, last):
        if "list-type" in request.query:
            return Answer(200, {}, self.listing(request.query.get("prefix", "")).encode())
        if request.path not in self.files:
            return Answer(404, {}, b"<Error><Code>NoSuchKey</Code></Error>")
        data, etag = self.files[request.path]
        headers = {"ETag": etag, "Last-Modified": email.utils.formatdate(1.7e9, usegmt=True)}
        if self.heeds_if_match and request.headers.get("If-Match", etag) != etag:
            return Answer(412, {})
        if request.start is None or not self.has_ranges:
            return Answer(200, headers, data)
        if request.start >= len(data):
            return Answer(416, {})
        part = data[request.start:last + 1]
        span = f"bytes {request.start}-{request.start + len(part) - 1}/{len(data)}"
        return Answer(206, {**headers, "Content-Range": span}, part)
