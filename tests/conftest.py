"""Fixtures, markers, and the collection of cmocka programs as pytest tests."""

import collections
import re
import zlib

import pytest

pytest.register_assert_rewrite("harness", "snapshot", "two_tables")

import harness  # noqa: E402

harness.isolate_environment()


@pytest.fixture(scope="session")
def cluster():
    """The server that tests share. A test that stops or alters a server starts its own."""
    with harness.Cluster() as server:
        yield server


@pytest.fixture
def db(cluster):
    """An empty database."""
    with cluster.database() as database:
        yield database


@pytest.fixture
def other(cluster):
    """A second empty database, for a dump's source or an independent answer."""
    with cluster.database() as database:
        yield database


@pytest.fixture(scope="module")
def shared(cluster):
    """One database for a whole file, whose tests are too many to have one each."""
    with cluster.database() as database:
        yield database


class UnitProgram(pytest.File):
    """tests/unit/test_NAME.c, which make builds as unit/test_NAME beside the program under test."""

    def collect(self):
        item = UnitRun.from_parent(self, name=self.path.stem)
        if re.search(rb"\bpthread_create\b", self.path.read_bytes()):
            item.add_marker("threaded")
        yield item


class UnitRun(pytest.Item):
    def runtest(self):
        result = harness.run(harness.BUILD / "unit" / self.name, cwd=harness.ROOT)
        if result.code != 0 or "[       OK ]" not in result.stdout:
            pytest.fail(f"exit code {result.code}\n{result.stdout}{result.stderr}", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c"):
        return UnitProgram.from_parent(parent, path=file_path)
    return None


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, metavar="N",
                     help="run at most N cases of each parametrized test, always the same ones")


def pytest_collection_modifyitems(config, items):
    most, taken, kept = config.getoption("cases"), collections.Counter(), set()
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        test = item.nodeid.partition("[")[0]
        taken[test] += 1
        if not most or taken[test] <= most:
            kept.add(item)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_runtest_setup(item):
    if harness.SANITIZE and item.get_closest_marker("unsanitized"):
        pytest.skip("needs the build without a sanitizer")


def pytest_terminal_summary(terminalreporter):
    """Adds up what the tests that passed have counted, such as the faults that struck them."""
    tally = collections.Counter(value for report in terminalreporter.stats.get("passed", [])
                                for name, value in report.user_properties if name == "tally")
    for name, count in sorted(tally.items()):
        terminalreporter.write_line(f"{count:6} {name}")
