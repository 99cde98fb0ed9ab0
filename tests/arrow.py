"""Runs functions in an interpreter that has pyarrow, which the one that runs the tests may lack.

`.ci/install test` puts conda-forge's in build/tools/conda. PGHAUL_ARROW names another interpreter.
"""

import functools
import inspect
import os
import pickle
import subprocess
import sys
import textwrap

import pytest

import harness

SERVER = """
import datetime, decimal, pickle, random, sys, traceback, uuid
import pyarrow as pa, pyarrow.parquet as pq
pickle.dump(None, sys.stdout.buffer)
while not sys.stdout.flush() and sys.stdin.buffer.peek():
    source, name, args, keywords = pickle.load(sys.stdin.buffer)
    try:
        exec(source)
        answer = True, globals()[name](pa, pq, *args, **keywords)
    except Exception:
        answer = False, traceback.format_exc()
    pickle.dump(answer, sys.stdout.buffer, protocol=4)
"""


@functools.cache
def interpreter():
    for python in (os.environ.get("PGHAUL_ARROW"), harness.ROOT / "build/tools/conda/bin/python",
                   sys.executable):
        if python and os.path.exists(python):
            process = subprocess.Popen([python, "-c", SERVER], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            if process.stdout.peek():
                pickle.load(process.stdout)
                return process
            process.communicate()
    return None


def with_arrow(function):
    """The function gets pyarrow and pyarrow.parquet as its first arguments.

    It can use only its arguments and the modules datetime, decimal, random and uuid.
    """
    source = textwrap.dedent(inspect.getsource(function)).partition("\n")[2]

    def call(*args, **keywords):
        process = interpreter() or pytest.skip("pyarrow is not installed")
        args = [str(arg) if isinstance(arg, os.PathLike) else arg for arg in args]
        pickle.dump((source, function.__name__, args, keywords), process.stdin, protocol=4)
        process.stdin.flush()
        succeeded, answer = pickle.load(process.stdout)
        assert succeeded, answer
        return answer
    return call


@with_arrow
def write_parquet(pa, pq, path, columns, **options):
    """`columns` maps a name to its values, or to its type's expression and its values."""
    arrays = {name: pa.array(given[1], eval(given[0], vars(pa))) if isinstance(given, tuple)
              else pa.array(given) for name, given in columns.items()}
    pq.write_table(pa.table(arrays), path, **options)


def parquet(db, columns, name="input.parquet", **options):
    """Writes a file that is removed when the test ends, and returns its path."""
    path = db.path(name)
    write_parquet(path, columns, **options)
    return path
