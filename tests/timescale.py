"""A server with TimescaleDB, for the tests that need one.

PGHAUL_TIMESCALEDB names the directory of a PostgreSQL server's programs, into whose installation
TimescaleDB has been built. The tests start a throwaway server from it.
"""

import contextlib
import os
from pathlib import Path

import pytest

import harness

BINDIR = os.environ.get("PGHAUL_TIMESCALEDB")
needed = pytest.mark.skipif(not BINDIR, reason="PGHAUL_TIMESCALEDB names no server")


def cluster():
    return harness.Cluster(programs=Path(BINDIR), shared_preload_libraries="timescaledb",
                           **{"timescaledb.max_background_workers": 0})


@contextlib.contextmanager
def database(server):
    with server.database() as db:
        db.sql("CREATE EXTENSION timescaledb")
        yield db
