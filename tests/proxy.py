"""A proxy on a private socket, in front of one throwaway server, that can lose or delay a message.

It reads the client's side of the protocol, and asks a function what to do with each message.
"""

import contextlib
import enum
import re
import socket
import tempfile
import threading
import time

import harness

# A restore's group of statements commits by itself, as one query that ends by recording them.
RECORD = re.compile(rb"INSERT INTO \S+\.pghaul_part VALUES")
COMMIT = re.compile(rb"(^|;)\s*COMMIT;?\s*(\0|;)")
COPY = re.compile(rb"\bCOPY [^;]* FROM stdin", re.IGNORECASE)

# A server gives a silent link up in the end. Until then, its locks may keep the client waiting.
SILENCE = 0.5


class Action(enum.Enum):
    PASS = enum.auto()
    CUT_BEFORE = enum.auto()  # the server never sees it
    CUT_AFTER = enum.auto()  # the server carries it out, and the answer is lost
    HOLD = enum.auto()  # only the client's side is cut; the server gets it at release()


def shut(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def read_message(stream, has_type=True):
    """One whole message, or None at the end."""
    size = 4 + has_type
    head = stream.read(size)
    if len(head) < size:
        return None
    length = int.from_bytes(head[-4:], "big") - 4
    body = stream.read(length)
    return head + body if len(body) == length else None


class Link:
    """One client's connection, with a thread for each direction."""

    def __init__(self, proxy, client):
        self.proxy = proxy
        self.client = client
        self.server = socket.socket(socket.AF_UNIX)
        self.is_idle = True
        self.is_muted = False
        self.copies_left = 0
        self.answered = threading.Event()
        self.thread = threading.Thread(target=self._serve)

    def start_session(self, startup):
        """A subclass may change this and the next, to play another kind of proxy."""
        self.server.sendall(startup)

    def rewrite_answer(self, message):
        return message

    def _serve(self):
        answers = threading.Thread(target=self._carry_answers)
        with self.client, self.server:
            with contextlib.suppress(OSError):
                self.server.connect(self.proxy.target)
                answers.start()
                self._carry_requests()
            shut(self.server)
            if answers.ident:
                answers.join()
            shut(self.client)

    def _carry_answers(self):
        with contextlib.suppress(OSError), self.server.makefile("rb") as stream:
            while message := read_message(stream):
                is_ready = message[:1] == b"Z"
                if is_ready:
                    self.is_idle = message[5:] == b"I"
                if not self.is_muted:
                    self.client.sendall(self.rewrite_answer(message))
                elif is_ready:
                    self.answered.set()
        self.answered.set()
        shut(self.client)

    def _is_commit(self, message):
        """A query that has COPYs in it gets to its commit only with the end of the last one."""
        if message[:1] == b"Q":
            commits = COMMIT.search(message[5:]) or self.is_idle and RECORD.search(message)
            self.copies_left = len(COPY.findall(message)) if commits else 0
            return bool(commits) and not self.copies_left
        if message[:1] == b"c" and self.copies_left:
            self.copies_left -= 1
            return not self.copies_left
        return False

    def _carry_requests(self):
        with self.client.makefile("rb") as stream:
            self.start_session(read_message(stream, has_type=False) or b"")
            while message := read_message(stream):
                action = Action.PASS
                if message[:1] in b"QPdc":
                    action = self.proxy.judge(message, self._is_commit(message))
                if action is not Action.PASS:
                    return self._cut(action, message)
                self.server.sendall(message)
        return None

    def _cut(self, action, message):
        self.is_muted = True
        if action is Action.HOLD:
            shut(self.client)
            self.proxy.await_release()
        if action is not Action.CUT_BEFORE:
            self.server.sendall(message)
            self.answered.wait(harness.TIMEOUT)


class Proxy:
    """`with Proxy(cluster, decide)`: programs reach the cluster by setting PGHOST to its `host`.

    decide(message, is_commit) is called for each query and each piece of COPY data, on its link's
    thread, and returns an Action. A held message is released once `delay` more have come, or none
    has for a while.
    """

    def __init__(self, cluster, decide, link=Link):
        self.target = f"{cluster.host}/.s.PGSQL.{cluster.port}"
        self.delay = 0
        self._decide = decide
        self._link = link
        self._links = []
        self._messages = self._releases = 0
        self._progress = threading.Condition()
        self._directory = tempfile.TemporaryDirectory(prefix="pghaul-proxy-")
        self.host = self._directory.name
        self._path = f"{self.host}/.s.PGSQL.{cluster.port}"
        self._is_closing = False
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self._path)
        self._listener.listen(64)
        self._thread = threading.Thread(target=self._accept)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_closing = True
        with socket.socket(socket.AF_UNIX) as waker:
            waker.connect(self._path)
            self._thread.join()
        self._listener.close()
        for link in self._links:
            shut(link.client)
            shut(link.server)
        self.drain()
        self._directory.cleanup()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._is_closing:
                return client.close()
            link = self._link(self, client)
            link.thread.start()
            self._links.append(link)

    def judge(self, message, is_commit):
        with self._progress:
            self._messages += 1
            self._progress.notify_all()
        return self._decide(message, is_commit)

    def await_release(self):
        with self._progress:
            due, releases = self._messages + self.delay, self._releases
            while self._messages < due and self._releases == releases:
                if not self._progress.wait(SILENCE):
                    break

    def release(self):
        with self._progress:
            self._releases += 1
            self._progress.notify_all()

    def drain(self):
        """Once the client has ended: delivers what is held, and waits for every link to close."""
        while any(link.thread.is_alive() for link in self._links):
            self.release()
            time.sleep(0.002)
