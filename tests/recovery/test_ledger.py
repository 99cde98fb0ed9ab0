"""Whose a ledger is, which input it is for, and what it leaves in the database."""

import signal
import subprocess

import pytest

import harness

RELEASED = harness.ROOT / "tests" / "fixtures" / "ledger-format1"


def warnings(result):
    return [said for said in result.report["messages"] if said["level"] == "warning"]


def ledger_schemas(db):
    return [name
            for (name,) in db.rows("SELECT nspname FROM pg_namespace WHERE nspname ~ 'pghaul'")]


@pytest.fixture
def server():
    with harness.Cluster(wal_level="logical") as own:
        yield own


@pytest.mark.parametrize("flags", [("--on-conflict", "update"), ("--replace",)])
def test_a_merge_is_resumed_only_with_its_own_input(db, flags):
    if db.cluster.version < 140000:
        pytest.skip("needs statistics on expressions")
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE gate ();"
           "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS"
           " 'BEGIN PERFORM FROM public.gate; RETURN $1; END';"
           "CREATE STATISTICS s ON (f(id)), v FROM t")
    blocker = db.connect(autocommit=False)
    blocker.cursor().execute("LOCK gate")
    path = db.file("1,a\n2,b\n")
    process = db.start_pghaul("load", "-t", "t", *flags, "--analyze", path)
    db.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted"
                " AND relation = 'gate'::regclass")
    process.signal(signal.SIGINT)
    process.wait().check(130)
    blocker.rollback()
    path.write_text("1,a\n2,c\n")
    assert "another input" in db.load("t", path, *flags, "--resume").check(1).stderr
    db.load("t", "1,a\n2,b\n", *flags, "--resume", "--batch-size", "1").check()
    assert (db.rows("TABLE t ORDER BY id"), ledger_schemas(db)) == ([(1, "a"), (2, "b")], [])


@pytest.mark.parametrize("has_rows", [False, True])
def test_a_finished_id_was_for_its_own_table(db, has_rows):
    db.sql("CREATE TABLE t (id int)")
    db.load("t", "1\n", "--id", "x").check()
    db.sql("DROP TABLE t; CREATE TABLE t (id int);" + "INSERT INTO t VALUES (1)" * has_rows)
    for _ in range(2):
        result = db.load("t", "1\n", "--id", "x").check()
        assert (db.rows("TABLE t"), len(warnings(result))) == ([(1,)], has_rows)


def test_a_finished_id_warns_of_a_different_input(db):
    db.sql("CREATE TABLE t (id int)")
    path = db.file("1\n")
    db.load("t", path, "--id", "x").check()
    assert not warnings(db.load("t", "1\n", "--id", "x").check())
    path.write_text("2\n")
    assert "different input" in db.load("t", path, "--id", "x", "-q").check().stderr
    assert db.rows("TABLE t") == [(1,)]


@pytest.mark.parametrize("form", ["-Fp", "-Fc"])
def test_a_ledger_that_came_in_a_dump_is_not_this_databases(db, other, form):
    other.restore("CREATE TABLE a AS SELECT 1 AS n;\n", "--id", "x").check()
    db.restore(other.dump(form)).check()
    for _ in range(2):
        db.restore("INSERT INTO a VALUES (2);\n", "--id", "x").check()
    assert db.rows("TABLE a ORDER BY n") == [(1,), (2,)]


def test_each_role_can_have_an_id(server):
    with server.database() as db:
        db.sql("CREATE ROLE one LOGIN; CREATE ROLE two LOGIN; CREATE TABLE t (id int);"
               f"GRANT CREATE ON DATABASE {db.name} TO PUBLIC; GRANT ALL ON t TO PUBLIC")
        for number, role in 2 * list(enumerate(["one", "two", "postgres"])):
            db.load("t", f"{number}\n", "--id", role, "-U", role).check()
        db.load("t", "0\n", "--id", "one", "-U", "two").check()
        db.load("t", "5\nx\n", "--id", "part", "-U", "one", "--commit-size", "1", "-j1").check(1)
        assert "role one" in db.load("t", "5\n6\n", "--id", "part", "-U", "two").check(1).stderr
        assert db.rows("TABLE t ORDER BY id") == [(0,), (1,), (2,), (5,)]


@pytest.mark.parametrize("change, table, code", [
    ("ALTER TABLE t RENAME TO u", "u", 0),
    ("ALTER TABLE t DETACH PARTITION p; CREATE TABLE q PARTITION OF t DEFAULT", "t", 1)])
def test_a_resume_follows_the_table_and_its_rows(db, change, table, code):
    db.sql("CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT")
    flags = ("--id", "x", "--commit-size", "1", "-j1")
    db.load("t", "1\nx\n", *flags).check(1)
    db.sql(change)
    assert ("has been detached" in db.load(table, "1\n2\n",
                                           *flags).check(code).stderr) == bool(code)
    assert db.rows(f"TABLE {table} ORDER BY id") == ([] if code else [(1,), (2,)])


def test_deferred_indexes_are_built_in_a_copy_of_the_database(db, other):
    other.sql("CREATE TABLE t (id int PRIMARY KEY)")
    process = other.start_pghaul("load", "-t", "t", "--defer-indexes", "--commit-size", "100",
                                 stdin=subprocess.PIPE)
    process.write("".join(f"{n}\n" for n in range(20000)))
    other.wait_for("SELECT count(*) > 0 FROM t")
    process.close()
    db.restore(other.dump()).check()
    db.load("t", "1\n", "--restart", "--truncate").check()
    assert db.rows("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == [("t_pkey",)]


def test_a_finished_load_leaves_the_owner_able_to_dump(server):
    server.sql("CREATE ROLE owner LOGIN")
    with server.database("OWNER owner") as db:
        db.sql("CREATE TABLE t (id int); ALTER TABLE t OWNER TO owner")
        db.load("t", "1\n", "--id", "x").check()
        db.dump("-U", "owner")


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("again", [("--resume",), ("--id", "x")])
def test_what_a_restore_with_errors_leaves_is_in_nobodys_way(server, again, crashes):
    with server.database() as db, server.database() as source:
        db.sql("CREATE ROLE reader LOGIN")
        source.sql("CREATE ROLE pghaul_absent; CREATE TABLE a AS SELECT 1 AS n;"
                   "GRANT SELECT ON a TO reader; CREATE SCHEMA s;"
                   "GRANT USAGE ON SCHEMA s TO pghaul_absent")
        path = source.dump("-Fc")
        source.sql("DROP OWNED BY pghaul_absent; DROP ROLE pghaul_absent")
        stderr = db.restore(path, *again).check(1).stderr
        [schema] = ledger_schemas(db)
        assert f'DROP SCHEMA "{schema}" CASCADE' in stderr
        db.sql("CREATE PUBLICATION p FOR ALL TABLES; CREATE ROLE pghaul_absent")
        published = "SELECT tablename FROM pg_publication_tables"
        assert db.rows(published) == [("a",)]
        db.dump("-U", "reader", "--no-subscriptions")
        if crashes:
            server.crash()
            server.start()
        assert db.restore(path, *again).check().report["rows"] == 0
        assert db.value("SELECT has_schema_privilege('pghaul_absent', 's', 'USAGE')")
        assert (db.rows("TABLE a"), db.rows(published)) == ([(1,)], [("a",)])


AUDIT = """CREATE TABLE public.{0} (tag text);
CREATE FUNCTION public.{0}() RETURNS event_trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO public.{0} VALUES (TG_TAG); END';
CREATE EVENT TRIGGER {0} ON ddl_command_end EXECUTE FUNCTION public.{0}();
"""


def test_only_the_dumps_own_event_triggers_are_switched_off(db):
    db.sql(AUDIT.format("ours"))
    untouched = "SELECT xmin::text FROM pg_event_trigger WHERE evtname = 'ours'"
    before = db.value(untouched)
    db.restore(AUDIT.format("brought")).check()
    assert (db.value(untouched), db.rows("TABLE brought")) == (before, [])
    assert ("DROP TABLE",) in db.rows("TABLE ours")


def test_no_ledger_keeps_an_audit_clean(db):
    db.sql(AUDIT.format("audit"))
    db.restore("CREATE TABLE t (n int);\nCOPY t FROM stdin;\n1\n\\.\n", "--no-ledger").check()
    db.load("t", "2\n3\n", "--no-ledger", "--commit-size", "1").check()
    assert (db.rows("TABLE audit"), len(db.rows("TABLE t"))) == ([("CREATE TABLE",)], 3)
    assert "--no-ledger" in db.load("t", "4\n", "--no-ledger", "--id", "x").check(2).stderr


@pytest.mark.parametrize("level, waits", [("local", False), ("off", False), ("remote_apply", True)])
def test_the_last_commit_has_the_sessions_own_durability(level, waits):
    with harness.Cluster(synchronous_standby_names="absent", synchronous_commit="local",
                         log_statement="all") as server, server.database() as db:
        process = db.start_pghaul("restore", "-d", db.name, db.file("CREATE TABLE t ();\n"),
                                  env={"PGOPTIONS": f"-c synchronous_commit={level}"})
        if waits:
            db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
                        " AND query LIKE '%%remote_apply%%'")
        else:
            process.wait().check()
            assert "set_config('synchronous_commit', 'local', true)" in server.log()


def install_released_ledger(db, name, **values):
    db.sql((RELEASED / f"{name}.sql").read_text().format(**values))


def test_a_released_load_is_resumed(db):
    db.sql("CREATE TABLE t (id int, day date, price numeric);"
           "INSERT INTO t SELECT g, '2024-03-25', 1.5 FROM generate_series(1, 20) g")
    install_released_ledger(db, "load", table=db.value("SELECT 't'::regclass::oid"))
    data = "id;day;price\n" + "".join(f"{n};25.03.2024;1,5\n" for n in range(1, 31))
    assert db.load("t", data, "--id", "finished").check().report["rows"] == 0
    assert db.load("t", data, "--resume", "--commit-size", "10").check().report["resumed"] == 20
    assert db.rows("SELECT array_agg(id ORDER BY id) FROM t") == [(list(range(1, 31)),)]


def test_a_released_restore_is_resumed(db):
    db.sql("CREATE TABLE a (n int); INSERT INTO a VALUES (1), (2)")
    install_released_ledger(db, "restore", table=db.value("SELECT 'a'::regclass::oid"))
    db.restore(RELEASED / "script.sql", "--resume").check()
    assert (db.rows("TABLE a"), db.rows("TABLE b")) == ([(1,), (2,)], [(3,)])
    assert ledger_schemas(db) == []
