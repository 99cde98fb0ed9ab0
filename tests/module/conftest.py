"""These tests' server has the module installed."""

import pytest

import harness


@pytest.fixture(scope="session")
def programs():
    if not harness.MODULE.exists():
        pytest.skip("the module is for PostgreSQL 15 to 18")
    return harness.copy_of_server(True)


@pytest.fixture(scope="session")
def cluster(programs):
    with harness.Cluster(programs=programs) as server:
        yield server
