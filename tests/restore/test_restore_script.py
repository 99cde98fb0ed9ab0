"""`pghaul restore --file` and `--list`, against pg_restore's own output and against psql."""

import functools
import gzip
import os
import random
import re
import shlex
import shutil
import signal
import subprocess

import pytest

import harness
from harness import PGHAUL, run

FIXTURES = harness.ROOT / "tests" / "fixtures"
CUSTOM = FIXTURES / "pg13" / "custom.dump"  # every supported pg_restore reads it

EXTRAS = """
    SELECT lo_from_bytea(n, repeat('ab', 20000)::bytea) FROM generate_series(7001, 7003) n;
    GRANT SELECT ON LARGE OBJECT 7001, 7002, 7003 TO awkward_reader;
    CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
    CREATE TABLE public.other ("user" int) USING other_heap;
    ALTER SCHEMA public OWNER TO awkward_owner;
"""


@functools.cache
def version():
    return int(re.search(r"\d+", run(harness.bindir() / "pg_restore", "--version").stdout)[0])


def without_keys(script):
    return re.sub(rb"(?m)^\\(un)?restrict \w+\n\n?", b"", script)


def comparable(text):
    """Removes what pg_restore 18 writes differently from the one at hand, and the random key."""
    text = without_keys(text)
    text = re.sub(rb"(?m)^(\\connect .*\n)\n?", rb"\1", text)
    text = re.sub(rb"(?m)^-- (Data Pos:|File:|Completed on) .*\n", b"", text)
    if version() < 17:
        text = text.replace(b"SET transaction_timeout = 0;\n", b"")
    if version() < 16:
        text = re.sub(rb"(?m)^ALTER (SEQUENCE|(MATERIALIZED )?VIEW)(?= .* OWNER TO )",
                      b"ALTER TABLE", text)
        text = text.replace(b"Compression: -1", b"Compression: gzip")
        text = text.replace(b"Compression: 0", b"Compression: none")
    return text.splitlines()


def restore(*args, **options):
    return run(PGHAUL, "restore", *args, **options)


def script(*args, **options):
    return restore("-f", "-", *args, **options).check().output


def theirs(*args, **options):
    return run(harness.bindir() / "pg_restore", "-f", "-", *args, **options).check().output


def assert_same(*args, **options):
    assert comparable(script(*args, **options)) == comparable(theirs(*args, **options))


def entries(*args):
    """What a listing selects, as "TYPE schema name owner"."""
    lines = restore("-l", *args).check().stdout.splitlines()
    return [line.split(" ", 3)[3] for line in lines if not line.startswith(";")]


def psql(db, text, code=0):
    """Runs a script, but for the one setting that a server before 17 refuses."""
    text = text.replace(b"SET transaction_timeout = 0;\n", b"")
    return db.client("psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", db.file(text)).check(code)


@pytest.fixture(scope="module")
def dumps(cluster, tmp_path_factory):
    """The awkward schema, in each kind of dump that the server's own pg_dump makes."""
    folder = tmp_path_factory.mktemp("dumps")
    kinds = {"custom": "-Fc", "directory": "-Fd", "tar": "-Ft", "inserts": "-Fd --inserts",
             "data": "-Fc -a", "plain": "-Fp"}
    with cluster.database() as source:
        source.client("psql", "-q", "-f", FIXTURES / "awkward.sql").check()
        source.sql(EXTRAS + f"ALTER DATABASE {source.name} SET work_mem = '5MB'")
        for name, flags in kinds.items():
            source.client("pg_dump", *flags.split(), "-f", folder / name).check()
        source.client("pg_dump", "-Fc", "-f", folder / "escapes",
                      env={"PGOPTIONS": "-c standard_conforming_strings=off"}).check()

    # With no SEARCHPATH entry, it is read as one from before 2018.
    old = (FIXTURES / "pg96" / "custom.dump").read_bytes()
    (folder / "unqualified").write_bytes(old.replace(b"SEARCHPATH", b"SEARCHPATX"))
    for name in ("pg96/custom.dump", "pg10/directory", "pg13/custom.dump"):
        (folder / name.split("/")[0]).symlink_to(FIXTURES / name)
    return folder


FLAGS = ["-n shop", "-N shop -N parts", "-t orders -t daily -t orders_id_seq", "-I customer_lower",
         "-P 'add(integer, integer)'", "-T 'watched each_row'", "-n public -t customer",
         "--section pre-data", "--section data --section post-data", "-a", "-s", "-O", "-x",
         "--no-comments", "--no-security-labels", "--no-publications", "--no-subscriptions",
         "--no-tablespaces", "-c", "-c --if-exists", "-C", "-C -c", "-C -c --if-exists -n shop",
         "-a --disable-triggers", "-a --disable-triggers -S boss", "--enable-row-security",
         "--use-set-session-authorization -c", "-1", "--role Boss -C", "-v", "-l", "-l -v",
         "-l -n shop -x"]
ARCHIVES = ["custom", "directory", "tar", "inserts", "data", "escapes", "unqualified", "pg96",
            "pg10", "pg13"]


def test_each_flag_means_what_it_does_to_pg_restore(dumps):
    for flags in FLAGS:
        assert_same(*shlex.split(flags), dumps / "custom")


def test_each_kind_of_archive_is_written_as_pg_restore_writes_it(dumps):
    for name in ARCHIVES:
        for flags in ("", "-l -v", "-c --if-exists --disable-triggers -O",
                      "--use-set-session-authorization -c -1"):
            assert_same(*flags.split(), dumps / name)


def test_archive_on_a_pipe(dumps):
    for name in ("custom", "tar", "pg13"):
        assert_same(stdin=(dumps / name).read_bytes())
        assert_same("-t", "orders", stdin=(dumps / name).read_bytes())


def test_plain_dump_keeps_its_text_under_a_key_of_our_own(dumps):
    written = script("--restrict-key", "ours", dumps / "plain")
    assert re.findall(rb"(?m)^\\\w*restrict .*", written) == [b"\\restrict ours",
                                                              b"\\unrestrict ours"]
    original = without_keys((dumps / "plain").read_bytes())
    assert without_keys(written).rstrip() == original.rstrip()


def test_extended_statistics_of_19_are_statistics_and_not_schema(tmp_path):
    """An archive of 18, in which the first entry of statistics is given the type that 19 adds."""
    def counted(text):
        return b"\0" + len(text).to_bytes(4, "little") + text

    archive = shutil.copytree(FIXTURES / "pg18" / "directory", tmp_path / "archive")
    toc = archive / "toc.dat"
    toc.write_bytes(toc.read_bytes().replace(counted(b"STATISTICS DATA"),
                                             counted(b"EXTENDED STATISTICS DATA"), 1))
    for flags, count in (((), 1), (("--statistics-only",), 1), (("--no-statistics",), 0),
                         (("-s",), 0), (("-a",), 0), (("--no-schema",), 1)):
        assert script(*flags, archive).count(b"Type: EXTENDED STATISTICS DATA") == count


def test_flags_of_pg_restore_18():
    archive = FIXTURES / "pg18" / "directory"
    everything = entries(archive)
    statistics = [entry for entry in everything if entry.startswith("STATISTICS DATA")]
    policies = [entry for entry in everything if entry.startswith(("POLICY", "ROW SECURITY"))]
    assert statistics and policies
    assert entries("--statistics-only", archive) == statistics
    for flag, left_out in (("--no-statistics", statistics), ("--no-policies", policies)):
        assert entries(flag, archive) == [entry for entry in everything if entry not in left_out]
    assert entries("--statistics-only", "-t", "orders", "-I", "daily_placed", archive) == [
        "STATISTICS DATA shop orders ", "STATISTICS DATA shop daily_placed "]
    assert entries("--no-data", archive) == entries("-s", "--statistics", archive)
    assert entries("--no-schema", archive) == entries("-a", "--statistics", archive)

    written = script(archive)
    assert (written.index(b"REFRESH MATERIALIZED VIEW shop.daily")
            < written.index(b"-- Statistics for Name: daily;"))
    assert b"default_table_access_method" in written
    assert b"default_table_access_method" not in script("--no-table-access-method", archive)


def test_each_program_uses_the_listing_of_the_other(dumps, tmp_path):
    for listing in (script("-l", "-v", dumps / "custom"), theirs("-l", dumps / "custom")):
        lines = listing.splitlines(keepends=True)
        chosen = random.Random(1).sample(lines, len(lines) * 2 // 3)
        (tmp_path / "list").write_bytes(b"".join(chosen + chosen[:9]))
        for flags in ("-c", "-l", "-n shop", "-C -a", "--section data"):
            assert_same(*flags.split(), "-L", tmp_path / "list", dumps / "custom")


@pytest.mark.parametrize("line, message", [("TABLE orders", "entry's number"),
                                           ("999999; TABLE", "no entry 999999")])
def test_bad_line_in_a_list(tmp_path, line, message):
    (tmp_path / "list").write_text(f"; comment\n\n{line}\n")
    result = restore("-f", "-", "-L", tmp_path / "list", CUSTOM).check(1)
    assert "list:3:" in result.stderr and message in result.stderr and not result.output


def test_data_out_of_order_on_a_pipe_fails_before_any_step(tmp_path):
    (tmp_path / "list").write_bytes(b"\n".join(reversed(script("-l", CUSTOM).splitlines())))
    result = restore("-f", "-", "-L", tmp_path / "list", stdin=CUSTOM.read_bytes()).check(1)
    assert "out of order" in result.stderr and not result.output


@pytest.mark.parametrize("flags", ["-n nothing", "-N nothing", "-t orders -t nothing", "-I nothing",
                                   "-P nothing", "-T each_row", "-n public -t orders"])
def test_name_that_matches_nothing(tmp_path, flags):
    result = restore("-f", tmp_path / "script", *flags.split(), CUSTOM).check(1)
    assert f'"{flags.split()[-1]}" not found' in result.stderr
    assert not (tmp_path / "script").exists()


def test_filter_adds_the_names_that_flags_would():
    rules = '''# comment
        INCLUDE table   orders # another
        include table "Select; 'it' (now)"\r
        include function add ( integer,integer )
        include trigger watched   each_row
        include index customer_lower
        exclude schema parts'''
    flags = ["-t", "orders", "-t", "Select; 'it' (now)", "-P", "add(integer, integer)",
             "-T", "watched each_row", "-I", "customer_lower", "-N", "parts"]
    assert (comparable(script("--filter", "-", CUSTOM, stdin=rules))
            == comparable(theirs(*flags, CUSTOM)))


@pytest.mark.parametrize("rule, message", [
    ("keep table t", "must begin with"), ("exclude table t", "can't exclude"),
    ("include extension e", "can't include"), ("include table", "no name"),
    ('include table "t', "never closed")])
def test_bad_filter_rule(rule, message):
    result = restore("-l", "--filter", "-", CUSTOM, stdin=f"include schema shop\n{rule}\n")
    assert "stdin:2:" in result.check(1).stderr and message in result.stderr


FAMILY = """
    CREATE TABLE kept (id int PRIMARY KEY);
    CREATE TABLE t (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY,
                    k int REFERENCES kept) PARTITION BY RANGE (id);
    CREATE TABLE "t low" PARTITION OF t FOR VALUES FROM (0) TO (9) PARTITION BY HASH (id);
    CREATE TABLE leaf PARTITION OF "t low" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE INDEX by_k ON t (k);
    CREATE TRIGGER quiet AFTER UPDATE ON kept
        FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    CREATE POLICY odd ON kept USING (id % 2 = 1);
    ALTER TABLE kept ENABLE ROW LEVEL SECURITY;
    COMMENT ON INDEX by_k IS 'index';
    GRANT USAGE ON SEQUENCE t_id_seq TO PUBLIC;
    INSERT INTO kept VALUES (1);
    INSERT INTO t (k) VALUES (1), (1);
"""
STRANGERS = """
    CREATE TABLE stranger (id serial PRIMARY KEY, t int REFERENCES t);
    CREATE TABLE heir () INHERITS (kept);
    CREATE RULE reads AS ON DELETE TO stranger DO ALSO DELETE FROM kept;
    ALTER TABLE kept ADD CONSTRAINT outward FOREIGN KEY (id) REFERENCES stranger NOT VALID;
    COMMENT ON CONSTRAINT outward ON kept IS 'left out with its key';
"""


def test_with_dependents_brings_what_belongs_to_the_tables_and_no_more(cluster, db):
    db.sql(FAMILY)
    wanted = db.client("pg_dump").check().output
    db.sql(STRANGERS)
    archive = db.client("pg_dump", "-Fc").check().output
    with cluster.database() as target:
        psql(target, script("--with-dependents", "-t", "t", "-t", "kept", stdin=archive))
        assert without_keys(target.client("pg_dump").check().output) == without_keys(wanted)

    alone = entries("--with-dependents", "-t", "leaf", db.file(archive))
    assert "INDEX public leaf_k_idx postgres" in alone
    assert all(" leaf" in entry and "ATTACH" not in entry for entry in alone)


@pytest.mark.parametrize("name", ["pg96", "pg10", "pg13", "pg16", "pg18"])
def test_with_dependents_in_every_version(name):
    found = entries("--with-dependents", "-t", "orders", FIXTURES / name / "custom.dump")
    for start in ("SEQUENCE shop orders_id_seq", "SEQUENCE OWNED BY", "SEQUENCE SET",
                  "DEFAULT shop orders id", "INDEX shop orders_brin", "CONSTRAINT", "ACL"):
        assert any(entry.startswith(start) for entry in found), start
    assert all("orders" in entry and "FK" not in entry for entry in found)
    if name != "pg96":
        found = entries("--with-dependents", "-t", "event", FIXTURES / name / "custom.dump")
        assert any(entry.startswith("TABLE DATA parts event_new_north") for entry in found)


def test_transaction_size_bounds_each_transaction(db):
    source = "".join(f"SET work_mem = '5MB'; CREATE TABLE t{n} ();\n" for n in range(17))
    psql(db, script("--transaction-size", "7", stdin=source))
    assert db.rows("SELECT count(*) FROM pg_class WHERE relname ~ '^t[0-9]+$' "
                   "GROUP BY xmin::text ORDER BY min(oid)") == [(7,), (7,), (3,)]


def test_transaction_size_never_splits_a_large_object(db, dumps):
    result = psql(db, script("--transaction-size", "2", dumps / "custom"))
    assert "transaction" not in result.stderr
    assert db.value("SELECT lo_get(7002) = repeat('ab', 20000)::bytea")


def test_single_transaction_leaves_nothing_after_an_error(db):
    source = "BEGIN; CREATE TABLE t (); COMMIT;\nSELECT 1 / 0 -- no semicolon"
    psql(db, script("-1", stdin=source), code=3)
    assert db.value("SELECT to_regclass('t')") is None
    for source in ("BEGIN; ROLLBACK;", "\\connect other\n"):
        assert "one transaction" in restore("-f", "-", "-1", stdin=source).check(1).stderr


def test_psql_commands_survive_the_restriction(cluster, db):
    name = "odd = 'name' \\ \"here\""
    quoted = '"' + name.replace('"', '""') + '"'
    cluster.sql(f"CREATE DATABASE {quoted}")
    archive = db.client("pg_dump", "-Fc", env={"PGDATABASE": name}).check().output
    cluster.sql(f"DROP DATABASE {quoted}")
    assert_same("-C", stdin=archive)
    try:
        written = script("-C", stdin=archive) + b"SELECT current_database();"
        assert name in psql(db, written).stdout
    finally:
        cluster.sql(f"DROP DATABASE IF EXISTS {quoted}")

    source = "\\echo 'it''s é \\\\ `x`'\n\\set ON_ERROR_STOP off\nSELECT 1 / 0;\n\\echo next\n"
    assert psql(db, script(stdin=source)).stdout == "it's é \\ `x`\nnext\n"


def test_key_is_random_and_other_commands_are_refused():
    keys = {re.match(rb"\\restrict (\w{63})\n", script(stdin="SELECT 1;"))[1] for _ in range(2)}
    assert len(keys) == 2
    result = restore("-f", "-", stdin="SELECT 1;\n\\timing\nSELECT 2;\n").check(1)
    assert "stdin:2:" in result.stderr and "timing" not in result.stdout


def test_cut_dump_fails_and_is_never_committed(dumps):
    for name in ("custom", "tar", "plain"):
        whole = (dumps / name).read_bytes()
        for length in (len(whole) // 4, len(whole) // 2):
            result = restore("-f", "-", "-1", stdin=whole[:length]).check(1)
            assert b"\nCOMMIT;" not in result.output
    restore("-f", "-", "-s", stdin=(dumps / "custom").read_bytes()[:-20]).check(1)


@pytest.mark.parametrize("name, damage, message", [
    ("directory", lambda data: gzip.compress(data[:data.index(b"\\.\n")]), "no end marker"),
    ("directory", lambda data: gzip.compress(data + b"1\n"), "after its end marker"),
    ("directory", lambda data: gzip.compress(data)[:-8] + bytes(8), "gzip"),
    ("inserts", lambda data: gzip.compress(data[:data.index(b";\n")]), "cut off"),
    ("inserts", lambda data: gzip.compress(b"\\connect x\n" + data), "other than statements")])
def test_damaged_data_is_named_and_spoils_no_other(dumps, tmp_path, name, damage, message):
    archive = shutil.copytree(dumps / name, tmp_path / "archive")
    number = re.search(rb"(?m)^(\d+);.* TABLE DATA shop orders ", script("-l", archive))[1]
    file = archive / f"{int(number)}.dat.gz"
    file.write_bytes(damage(gzip.decompress(file.read_bytes())))
    result = restore("-f", "-", archive).check(1)
    assert "shop.orders" in result.stderr and message in result.stderr
    assert_same("-t", "item", archive)


def test_file_is_replaced_unless_it_is_an_input(tmp_path):
    (tmp_path / "script").write_bytes(b"x" * 1000000)
    restore("-f", tmp_path / "script", "--restrict-key", "k", CUSTOM).check()
    assert (tmp_path / "script").read_bytes() == script("--restrict-key", "k", CUSTOM)

    archive = shutil.copy(CUSTOM, tmp_path / "archive")
    directory = shutil.copytree(FIXTURES / "pg10" / "directory", tmp_path / "directory")
    os.link(archive, tmp_path / "link")
    for output, source in ((tmp_path / "link", archive), (directory / "toc.dat", directory)):
        before = output.read_bytes()
        assert "overwrite an input" in restore("-f", output, source).check(2).stderr
        assert output.read_bytes() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_failed_write():
    assert "No space" in restore("-f", "/dev/full", CUSTOM).check(1).stderr
    with open("/dev/full", "wb") as full:
        assert "No space" in restore("-l", CUSTOM, stdout=full).check(1).stderr


def test_signal_ends_a_write_that_nobody_reads(tmp_path):
    (tmp_path / "long").write_text("SELECT 1;\n" * 100000)
    with harness.Process(PGHAUL, "restore", "-f", "-", tmp_path / "long",
                         stdout=subprocess.PIPE) as process, process.popen.stdout as pipe:
        assert pipe.read(1)
        process.signal(signal.SIGTERM)
        process.wait().check(143)


def test_plain_dump_has_no_listing():
    assert "no table of contents" in restore("-l", stdin="SELECT 1;").check(1).stderr
