"""pg_restore's selection flags on plain dumps, and --map-role."""

import re
import shlex

import pytest

import harness

FIXTURES = harness.ROOT / "tests" / "fixtures"

# What awkward.sql lacks, and the names and signatures that are hardest to match.
EXTRAS = """
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE shop.stored (n int CONSTRAINT inline CHECK (n > 0), tablespace text) USING other_heap;
COMMENT ON CONSTRAINT inline ON shop.stored IS 'goes with its table';
ALTER TABLE shop.stored ALTER n SET STATISTICS 7, REPLICA IDENTITY FULL;
CREATE INDEX stored_sum ON shop.stored ((n + 1));
ALTER INDEX shop.stored_sum ALTER 1 SET STATISTICS 9;
ALTER TABLE shop.stored CLUSTER ON stored_sum;
CREATE FUNCTION kinds."Hard one"(double double precision, OUT r int, "time" time with time zone,
    character varying, d int[] DEFAULT ARRAY[1, 2], VARIADIC v text[] DEFAULT '{}')
    LANGUAGE sql AS 'SELECT 1';
REVOKE ALL ON FUNCTION kinds."Hard one" FROM PUBLIC;
CREATE AGGREGATE kinds.tally(*) (sfunc = int8inc, stype = int8, initcond = 0);
REVOKE ALL ON FUNCTION kinds.tally() FROM PUBLIC;
CREATE AGGREGATE kinds.middle(float8 ORDER BY anyelement) (sfunc = ordered_set_transition,
    stype = internal, finalfunc = percentile_disc_final, finalfunc_extra);
COMMENT ON POLICY own_rows ON shop.watched IS 'goes with its policy';
COMMENT ON STATISTICS shop.orders_stats IS 'goes with its statistics';
INSERT INTO pg_seclabel VALUES ('shop.stored'::regclass, 'pg_class'::regclass, 0, 'none', 'secret');
"""


@pytest.fixture(scope="module")
def source(cluster):
    with cluster.database() as database:
        database.client("psql", "-q", "-f", FIXTURES / "awkward.sql").check()
        database.sql(EXTRAS)
        yield database


@pytest.fixture(scope="module")
def dump(source):
    """Gives the path of pg_dump's output with some flags."""
    made = {}

    def make(*flags):
        if flags not in made:
            made[flags] = source.file(source.client("pg_dump", *flags).check().output)
        return made[flags]
    return make


def restore(path, *flags, **options):
    return harness.run(harness.PGHAUL, "restore", "-f", "-", *flags, path, **options)


def pg_restore(path, *flags):
    return harness.run(harness.bindir() / "pg_restore", "-f", "-", *flags, path)


def lines(result):
    """A script's lines, without comments and the guard against backslash commands."""
    return [line for line in result.stdout.split("\n")
            if line and not re.match(r"--|\\(un)?restrict ", line)]


def select(script, *flags, code=0):
    return lines(restore("-", *flags, stdin=script).check(code))


DEFAULTS = (None, "heap;", "'';")


def meaning(result):
    """Its lines, each with the settings that bear on it, wherever those were made."""
    state, found = {}, []
    for line in lines(result.check()):
        if setting := re.match(r"SET (default_table\w+|search_path) = (.*)", line):
            state[setting[1]] = setting[2]
        elif user := re.match(r"(RE)?SET SESSION AUTHORIZATION( DEFAULT)?", line):
            state["user"] = None if any(user.groups()) else line
        elif re.match("CREATE (UNLOGGED )?TABLE", line):
            found.append((line, {item for item in state.items() if item[1] not in DEFAULTS}))
        else:
            found.append((line, None if line.startswith("SET ") else state.get("user")))
    return found


def assert_same_as_pg_restore(plain, archive, flags, *archive_flags):
    flags = shlex.split(flags)
    theirs = pg_restore(archive, *flags, *archive_flags)
    assert meaning(restore(plain, *flags)) == meaning(theirs)


FLAGS = [
    "-a", "-s", "-O", "-x", "-O -x", "-a -O", "--section=post-data",
    "--section=pre-data --section=data", "--section=pre-data -s", "--section=data -n public",
    "-n shop", "-n parts -n kinds", "-n public -a", "-n 'Odd \"Schema\"'", "-n shop -x",
    "-n shop --section=pre-data", "-n shop --section=post-data", "-n shop -n kinds -N kinds",
    "-N shop", "-N kinds -N parts -s",
    "-t orders", "-t customer", "-t customer -n shop", "-t customer -N shop", "-t orders -a",
    "-t customer -O", "-t customer -x", "-t stored", "-t watched", "-t event -t event_old",
    "-t identities", "-t identities_always_seq", "-t orders_id_seq", "-t remote -t dog",
    "-t daily -t busy -t best -t by_customer", "-t \"Select; 'it' (now)\"",
    "-I customer_lower", "-I stored_sum", "-I event_customer -I event_old_customer_id_idx",
    "-I customer_email -t orders", "-T 'watched each_row'", "-T 'watched Switched Off'",
    "-T 'watched at_commit' -T 'event each_event'",
    "-P 'add(integer, integer)'", "-P 'add(text, text)' -P 'note()'", "-P 'forget(text)'",
    "-P 'total(integer)' -P 'tally(*)'", "-P 'middle(double precision, anyelement)'",
    "-P 'Hard one(double precision, time with time zone, character varying, integer[], text[])'",
    "--no-comments", "--no-security-labels", "--no-publications", "--no-subscriptions",
    "--no-tablespaces", "--no-table-access-method", "--enable-row-security",
    "-a --disable-triggers -N parts", "--disable-triggers",
]


@pytest.mark.parametrize("flags", FLAGS)
def test_flags_mean_what_they_do_on_an_archive(cluster, dump, flags):
    if "--no-table-access-method" in flags and cluster.version < 150000:
        pytest.skip("this pg_restore lacks the flag")
    assert_same_as_pg_restore(dump(), dump("-Fc"), flags)


@pytest.mark.parametrize("flags", ["-t orders", "-s", "-a --disable-triggers -t item -t orders"])
def test_inserts_are_data(dump, flags):
    assert_same_as_pg_restore(dump("--inserts"), dump("--inserts", "-Fc"), flags)


@pytest.mark.parametrize("flags", ["-t orders", "-n shop", "-I customer_lower -P 'note()'"])
def test_drops_go_with_their_objects(dump, flags):
    assert_same_as_pg_restore(dump("--clean"), dump("-Fc"), flags, "--clean")


@pytest.mark.parametrize("flags", ["-O", "-x", "-t orders -t item"])
def test_owners_by_session_authorization(dump, flags):
    how = "--use-set-session-authorization"
    assert_same_as_pg_restore(dump(how), dump("-Fc"), flags, how)


def test_a_dump_of_data_alone_has_its_triggers_disabled(dump):
    assert_same_as_pg_restore(dump("-a"), dump("-a", "-Fc"), "--disable-triggers -n shop")


@pytest.mark.parametrize("flags", ["-n shop", "-t orders -t customer", "-P 'add(text, text)'"])
def test_names_that_rest_on_an_old_dumps_search_path(flags):
    def statements(result):
        return sorted(line for line in lines(result.check()) if not re.match("SET |.*set_c", line))

    flags, folder = ["-O", *shlex.split(flags)], FIXTURES / "pg96"
    theirs = pg_restore(folder / "custom.dump", *flags)
    assert statements(restore(folder / "plain.sql.gz", *flags)) == statements(theirs)


@pytest.mark.parametrize("version, attached", [("pg13", 1), ("pg16", 0)])
def test_a_partition_is_attached_with_its_table_only_before_14(version, attached):
    for name in ("plain.sql.gz", "custom.dump"):
        script = restore(FIXTURES / version / name, "-t", "event", "-t", "event_old").check().stdout
        assert script.count("ATTACH PARTITION") == attached


def test_a_tablespace_set_after_a_dump_outlasts_the_dumps_own():
    script = ("-- PostgreSQL database dump\nSET default_tablespace = old;\n"
              "-- PostgreSQL database dump complete\n"
              "SET default_tablespace = new;\nCREATE TABLE s.t ();\n")
    assert select(script, "-t", "t") == ["SET default_tablespace = new;", "CREATE TABLE s.t ();"]


def test_no_policies_takes_their_comments_too(dump):
    whole, rest = lines(restore(dump()).check()), lines(restore(dump(), "--no-policies").check())
    assert rest == [line for line in whole if not re.search(" POLICY |ENABLE ROW LEVEL", line)]
    assert len(whole) - len(rest) == 4


def test_statistics_are_a_part_of_their_own():
    def relations(*flags):
        script = restore(FIXTURES / "pg18" / "statistics.sql.gz", *flags).check().stdout
        return set(re.findall(r"'relname', '(\w+)'", script))

    assert relations("--no-statistics") == relations("-a") == relations("-s") == set()
    assert relations("-t", "orders", "-I", "busy_n") == {"orders", "busy_n"}
    assert relations("--section=data") & {"orders", "orders_pkey", "daily"} == {"orders"}
    assert relations("-t", "item", "-t", "orders", "--with-dependents") == {
        "item", "orders", "orders_pkey", "orders_added", "orders_brin", "orders_noted"}


@pytest.mark.parametrize("flags, name", [
    (["-t", "orders", "-t", "absent"], "absent"), (["-n", "absent"], "absent"),
    (["-I", "orders_pkey"], "orders_pkey"), (["-P", "add(bigint)"], "add(bigint)"),
    (["-T", "orders each_row"], "orders each_row"), (["-n", "kinds", "-t", "orders"], "orders")])
def test_a_name_that_matches_nothing_is_an_error(dump, flags, name):
    assert f'"{name}"' in restore(dump(), *flags).check(1).stderr


@pytest.mark.parametrize("flags, advice", [
    (["-c"], "pg_dump --clean"), (["-c", "--if-exists"], "pg_dump --clean --if-exists"),
    (["-C"], "pg_dump --create"), (["-L", "/dev/null"], "pg_dump --format=custom"),
    (["--use-set-session-authorization"], "pg_dump --use-set-session-authorization")])
def test_flags_that_need_an_archive_say_what_to_do(flags, advice):
    assert advice in restore("-", *flags, stdin="SELECT 1;").check(2).stderr


def test_a_cut_dump_fails_even_in_data_that_is_left_out(dump):
    script = dump().read_bytes()
    restore("-", "-s", stdin=script[:script.index(b"\n\\.\n")]).check(1)


def test_a_failure_leaves_no_triggers_disabled(dump):
    result = restore(dump(), "-a", "--disable-triggers", "-t", "orders", "-t", "absent").check(1)
    assert lines(result)[-1] == "ALTER TABLE shop.orders ENABLE TRIGGER ALL;"


# --with-dependents

RELATIONS = """SELECT relname FROM pg_class
               WHERE relnamespace::regnamespace::text IN ('public', 'shop', 'parts')"""


def load(db, script):
    script = script.replace(b"SET transaction_timeout = 0;", b"")
    db.client("psql", "-q", "-v", "ON_ERROR_STOP=1", stdin=script).check()


# What the tables need that doesn't depend on them.
SURROUNDINGS = b"""
CREATE SCHEMA IF NOT EXISTS kinds; CREATE SCHEMA IF NOT EXISTS parts; CREATE SCHEMA shop;
GRANT ALL ON SCHEMA shop, kinds TO PUBLIC;
CREATE FUNCTION shop.note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE OR REPLACE FUNCTION kinds.add(a int, b int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
"""


def load_with_dependents(db, path, *flags):
    load(db, SURROUNDINGS + restore(path, "--with-dependents", *flags).check().output)


def dump_of(db, *flags):
    return sorted(lines(db.client("pg_dump", *flags).check()))


@pytest.mark.parametrize("flags, tables", [
    ("-t identities", ["identities"]),
    ("-t bucket", ["parts.bucket*"]),
    ("-t watched -t audit", ["shop.watched", "shop.audit"]),
    ("-n shop -t customer -t orders", ["shop.customer", "shop.orders"]),
    ("-t event -t remark -t customer -t orders",
     ["*.event*", "parts.remark", "*.customer", "shop.orders"])])
def test_dependents_are_what_pg_dump_gives_with_those_tables(db, source, dump, flags, tables):
    load_with_dependents(db, dump(), *flags.split())
    tables = [f"--table={name}" for name in tables]
    expected = dump_of(source, *tables)
    assert dump_of(db, *tables) == expected
    assert any(line.startswith("COPY") for line in expected)


@pytest.mark.parametrize("version", ["pg96", "pg10", "pg13", "pg18"])
def test_dependents_are_the_same_as_in_an_archive(version):
    def statements(name, flags):
        result = restore(FIXTURES / version / name, "-O", "--with-dependents", *flags.split())
        return sorted(line for line in lines(result.check()) if not re.match("SET |.*set_c", line))

    for flags in ["-t customer -t orders -t item", "-t watched -t dog -t daily -t by_customer",
                  *(["-t event -t identities", "-t event -n parts"] if version != "pg96" else [])]:
        assert statements("plain.sql.gz", flags) == statements("custom.dump", flags)


def test_rows_that_go_through_an_unselected_root_are_not_lost_in_silence(dump):
    path = dump("--load-via-partition-root")
    assert "partition" in restore(path, "-t", "event_new_north").check(1).stderr
    restore(path, "-t", "event_new_north", "-s").check()


def test_a_foreign_key_needs_both_its_tables(db, dump):
    load_with_dependents(db, dump(), "-n", "shop", "-t", "customer")
    assert db.rows("SELECT conname FROM pg_constraint WHERE contype = 'f'") == [
        ("customer_referrer_fkey",)]
    assert {name for (name,) in db.rows(RELATIONS)} == {
        "customer", "customer_id_seq", "customer_pkey", "customer_email", "customer_lower"}


def test_a_partition_comes_without_its_parent(db, dump):
    if db.cluster.version < 140000:
        pytest.skip("this pg_dump makes the attachment a part of the partition")
    load_with_dependents(db, dump(), "-t", "event_new")
    assert db.rows(RELATIONS + " AND relkind IN ('r', 'p') ORDER BY 1") == [
        ("event_new",), ("event_new_north",), ("event_new_rest",), ("event_new_south",)]


def test_dependents_of_data_alone(dump):
    script = restore(dump(), "-a", "-t", "bucket", "-t", "orders", "--with-dependents").check()
    assert re.findall(r"^(?:COPY |SELECT pg_catalog.setval\('|CREATE|ALTER)([\w.]*)",
                      script.stdout, re.M) == [
        "parts.bucket_0", "parts.bucket_1", "shop.orders", "shop.orders_id_seq"]


def test_a_partition_attached_after_its_rows_is_not_lost_in_silence():
    script = """CREATE TABLE s.whole (n int) PARTITION BY LIST (n);
                CREATE TABLE s.part (n int);
                INSERT INTO s.part VALUES (1);
                ALTER TABLE s.whole ATTACH PARTITION s.part DEFAULT;"""
    assert 'stdin:4: "part"' in restore(
        "-", "-t", "whole", "--with-dependents", stdin=script).check(1).stderr
    assert len(select(script, "-t", "whole", "-t", "part", "--with-dependents")) == 4


# Scripts that people wrote

CREATE, INSERT = "CREATE TABLE s.t (n int);", "INSERT INTO s.t VALUES (1);"
UPDATE = "UPDATE s.t SET n = 2;"
WRITTEN = "\n".join([CREATE, INSERT, UPDATE, "CREATE TABLE s.other ();"])


@pytest.mark.parametrize("flags", ["-a", "-s", "--section=data", "-t t", "-n s", "-N s"])
def test_a_statement_that_may_be_wanted_is_neither_run_nor_dropped_in_silence(flags):
    result = restore("-", *flags.split(), stdin=WRITTEN).check(1)
    assert UPDATE not in result.stdout
    assert "stdin:3:" in result.stderr


def test_an_unknown_statement_is_kept_by_no_flags_and_left_out_by_other_names():
    assert UPDATE in select(WRITTEN, "-O", "-x", "--no-comments", "--no-statistics")
    assert select(WRITTEN, "-t", "other") == ["CREATE TABLE s.other ();"]


@pytest.mark.parametrize("script, flags", [
    ("DROP TABLE s.t, s.other;", "-t t"), ("CREATE TABLE s.t AS SELECT 1;", "-a"),
    ("DROP ROLE c, a;", "--map-role a=b")])
def test_a_statement_that_does_two_things_is_refused(script, flags):
    result = restore("-", *flags.split(), stdin=script).check(1)
    assert "left out" in result.stderr and not lines(result)


def test_a_schema_is_never_guessed():
    assert select("CREATE TABLE s.a ();\nCREATE TABLE b ();", "-n", "s", code=1) == [
        "CREATE TABLE s.a ();"]


def test_comments_select_nothing():
    script = "-- Name: t; Type: TABLE; Schema: s; Owner: me\nCREATE TABLE s.other ();\n" + CREATE
    assert select(script, "-t", "t") == [CREATE]


def test_a_transaction_goes_only_when_it_is_emptied():
    script = "\n".join(["BEGIN;", CREATE, "COMMIT;", "BEGIN;", INSERT, "COMMIT;"])
    assert select(script, "-s") == ["BEGIN;", CREATE, "COMMIT;"]


def test_the_database_is_not_dropped_for_a_part_of_it():
    unmark = "UPDATE pg_catalog.pg_database SET datistemplate = false WHERE datname = 'd';"
    script = "\n".join([unmark, "DROP DATABASE d;", "CREATE DATABASE d;", CREATE, INSERT])
    assert select(script, "-t", "t") == ["CREATE DATABASE d;", CREATE, INSERT]
    assert select(script, "-a") == [INSERT]


@pytest.mark.parametrize("flag, before, after", [
    ("-O", "CREATE SCHEMA s AUTHORIZATION r;", "CREATE SCHEMA s;"),
    ("-O", 'CREATE SCHEMA AUTHORIZATION "R";', 'CREATE SCHEMA "R";'),
    ("-O", "CREATE DATABASE owner WITH OWNER = r ENCODING 'UTF8';",
     "CREATE DATABASE owner WITH ENCODING 'UTF8';"),
    ("-O", "CREATE TABLESPACE t OWNER r LOCATION '/x';", "CREATE TABLESPACE t LOCATION '/x';"),
    ("--no-tablespaces", "CREATE DATABASE d TABLESPACE = fast;", "CREATE DATABASE d;"),
    ("--no-tablespaces", "CREATE TABLE t (tablespace fast) TABLESPACE fast;",
     "CREATE TABLE t (tablespace fast);"),
    ("--no-tablespaces", "ALTER TABLE t ADD CONSTRAINT k UNIQUE (n) USING INDEX TABLESPACE fast;",
     "ALTER TABLE t ADD CONSTRAINT k UNIQUE (n);"),
    ("--no-tablespaces", "ALTER TABLE t SET TABLESPACE fast;", None),
    ("--no-tablespaces", "CREATE TABLESPACE fast LOCATION '/x';", None),
    ("--no-subscriptions", "CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p;", None),
    ("-x", "GRANT a TO b;", "GRANT a TO b;")])
def test_one_clause_or_statement_is_taken_out(flag, before, after):
    assert select(before, flag) == ([after] if after else [])


# --map-role

NEW_OWNER = "New \"O'wner\\"


@pytest.mark.parametrize("how", [[], ["-Fc"], ["--use-set-session-authorization"]])
def test_mapped_roles_are_as_if_renamed(db, cluster, dump, how):
    quoted = '"' + NEW_OWNER.replace('"', '""') + '"'
    names = ["-n", "shop", "-s", "-t", "customer", "-t", "orders", "--with-dependents"]
    acls = """SELECT relname, relowner::regrole::text, relacl::text FROM pg_class
              WHERE relnamespace = 'shop'::regnamespace ORDER BY 1"""

    cluster.sql(f"CREATE ROLE {quoted}")
    try:
        pairs = ["--map-role", f"awkward_owner={NEW_OWNER}", "--map-role", "never_named=x"]
        load(db, SURROUNDINGS + restore(dump(*how), *names, *pairs).check().output)
        mapped = db.rows(acls)
    finally:
        db.sql(f"DROP SCHEMA IF EXISTS shop CASCADE; DROP ROLE {quoted}")
    load(db, SURROUNDINGS + restore(dump(*how), *names).check().output)
    db.sql(f"BEGIN; ALTER ROLE awkward_owner RENAME TO {quoted}")
    renamed = db.rows(acls)
    db.sql("ROLLBACK")
    assert mapped == renamed
    assert ("orders", quoted) in [row[:2] for row in mapped]


def test_each_role_is_renamed_once_and_only_where_it_is_a_role():
    script = "GRANT SELECT ON TABLE a TO a, b, c;\nCOMMENT ON TABLE a IS 'a';"
    assert select(script, "--map-role", "a=b", "--map-role", "b=a") == [
        'GRANT SELECT ON TABLE a TO "b", "a", c;', "COMMENT ON TABLE a IS 'a';"]


def test_a_schema_named_after_its_owner_keeps_its_name():
    assert select("CREATE SCHEMA AUTHORIZATION a;", "--map-role", "a=b") == [
        'CREATE SCHEMA "a" AUTHORIZATION "b";']


def test_the_new_role_itself_is_left_alone():
    script = """DROP ROLE IF EXISTS a;
                CREATE ROLE a;
                ALTER ROLE a WITH SUPERUSER PASSWORD 'x';
                ALTER ROLE a SET work_mem TO '1MB';
                COMMENT ON ROLE a IS 'old';
                SECURITY LABEL FOR p ON ROLE a IS 'old';
                CREATE ROLE c;
                GRANT a TO c GRANTED BY a;
                ALTER ROLE a IN DATABASE d SET work_mem TO '1MB';"""
    assert [line.strip() for line in select(script, "--map-role", "a=b")] == [
        "CREATE ROLE c;", 'GRANT "b" TO c GRANTED BY "b";',
        "ALTER ROLE \"b\" IN DATABASE d SET work_mem TO '1MB';"]


def test_the_user_of_a_connection_is_mapped():
    script = restore("-", "--map-role", "old=young", stdin="\\connect d old\n").check().stdout
    assert "dbname=d user=young" in script


def test_one_role_mapped_twice_is_wrong_usage():
    result = restore("-", "--map-role", "a=b", "--map-role", "a=c", stdin="SELECT 1;").check(2)
    assert '"a" twice' in result.stderr
