"""--defer-validation and --ready-file."""

import signal

import psycopg2
import pytest

import harness
import snapshot

# A foreign key compares with its index's operator, and this one waits for the test's lock on 1.
SHOP = """
    CREATE FUNCTION equal(a int, b int) RETURNS bool LANGUAGE plpgsql
        AS 'BEGIN IF a = 1 AND b = 1 THEN PERFORM pg_advisory_xact_lock_shared(7); END IF;
            RETURN a = b; END';
    CREATE OPERATOR === (FUNCTION = equal, LEFTARG = int, RIGHTARG = int);
    CREATE OPERATOR CLASS ops FOR TYPE int USING btree
        AS OPERATOR 3 ===, FUNCTION 1 btint4cmp(int, int);
    CREATE TABLE parent (id int); CREATE UNIQUE INDEX ON parent (id ops);
    INSERT INTO parent VALUES (1), (2), (77777);
    CREATE TABLE child (n serial, id int CONSTRAINT "Its key" REFERENCES parent (id) DEFERRABLE);
    INSERT INTO child (id) VALUES (1), (77777);
    COMMENT ON CONSTRAINT "Its key" ON child IS 'kept';
    CREATE TABLE empty (id int PRIMARY KEY, up int REFERENCES empty);
    CREATE TRIGGER t BEFORE INSERT OR UPDATE ON empty FOR EACH ROW
        EXECUTE FUNCTION tsvector_update_trigger(a, b, c);
    ALTER TABLE empty ADD CONSTRAINT lax FOREIGN KEY (id) REFERENCES parent (id) NOT VALID;
    CREATE TABLE inbox (note text);
    CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM child"""
AT_GATE = """SELECT max(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
KEYS = """SELECT conrelid::regclass::text, conname, convalidated FROM pg_constraint
          WHERE contype = 'f' ORDER BY 1, 2"""
DEFER = "--defer-validation"


def start_until_ready(db, dump, *flags):
    ready = db.path("ready")
    db.sql("SELECT pg_advisory_lock(7)")
    restore = db.start_pghaul("restore", "-d", db.name, DEFER, "--ready-file", ready, *flags, dump)
    db.wait_for(AT_GATE)
    assert ready.exists() and "the database is ready" in restore.stderr
    return restore, ready


@pytest.mark.threaded
@pytest.mark.parametrize("form, jobs", [("-Fc", "-j3"), ("-Fp", "-j1")])
def test_the_application_can_work_while_old_rows_are_checked(db, other, form, jobs):
    other.sql(SHOP)
    restore, _ = start_until_ready(db, other.dump(form), jobs)
    assert ("child", "Its key", False) in db.rows(KEYS)
    assert db.rows("TABLE counted") == [(2,)]
    assert db.value("SELECT count(*) FROM pg_stats WHERE tablename = 'child'") == 2
    for database in (db, other):
        database.sql("INSERT INTO parent VALUES (3); INSERT INTO child (id) VALUES (3)")
        with pytest.raises(psycopg2.errors.ForeignKeyViolation):
            database.sql("INSERT INTO child VALUES (9, 4)")
    db.sql("SELECT pg_advisory_unlock(7)")
    assert "ready after" in restore.wait().check().stderr
    assert snapshot.everything(db) == snapshot.everything(other)


@pytest.mark.parametrize("flags", [[], ["-e"]])
def test_a_key_that_fails_ends_as_it_does_without_the_flag(cluster, db, other, flags):
    other.sql(SHOP)
    dump = db.file(other.dump().read_bytes().replace(b"\t77777\n", b"\t88888\n"))
    deferred = db.restore(dump, DEFER, *flags).check(1)
    with cluster.database() as plain:
        usual = plain.restore(dump).check(1)
        assert db.rows(KEYS) == plain.rows(KEYS) and len(db.rows(KEYS)) == 2
        assert deferred.report["errors"][0] == usual.report["errors"][0]
        assert deferred.report["ready_seconds"] > 0 and usual.report["ready_seconds"] is None
        if not flags:
            assert deferred.report["other_errors"] == usual.report["other_errors"]
    db.sql("INSERT INTO parent VALUES (88888)")
    db.restore(dump, "--resume").check()
    assert db.rows(KEYS) == other.rows(KEYS)
    assert db.value("SELECT obj_description(oid) FROM pg_constraint WHERE conname = 'Its key'")


@pytest.mark.parametrize("flags", [[], [DEFER]])
def test_a_resume_after_the_ready_point_leaves_new_rows_alone(db, other, flags):
    other.sql(f"{SHOP}; CREATE TABLE cache AS SELECT 1; CREATE TABLE old AS SELECT 1")
    dump = other.dump("-Fc")
    restore, ready = start_until_ready(db, dump, "-c", "--if-exists")
    restore.signal(signal.SIGKILL)
    restore.wait()
    db.sql(f"SELECT pg_terminate_backend(({AT_GATE})), pg_advisory_unlock(7)")
    for database in (db, other):
        database.sql("""INSERT INTO child (id) VALUES (2); DELETE FROM child WHERE id = 77777;
                        INSERT INTO inbox VALUES ('new'); TRUNCATE cache; DROP TABLE old""")
        database.sql("VACUUM FULL child")
    db.restore(dump, "-c", "--if-exists", "--resume", "--ready-file", ready, *flags).check()
    assert ready.exists() and snapshot.everything(db) == snapshot.everything(other)


def test_a_connection_that_is_lost_in_validation_is_made_again(db, other):
    other.sql(SHOP)
    restore, ready = start_until_ready(db, other.dump("-Fc"), "-j1")
    db.sql(f"SELECT pg_terminate_backend(({AT_GATE}))")
    harness.wait_until(lambda: "trying again" in restore.stderr)
    db.sql("SELECT pg_advisory_unlock(7)")
    assert restore.wait().check().stderr.count("the database is ready") == 1
    assert ready.exists() and snapshot.everything(db) == snapshot.everything(other)


@pytest.mark.parametrize("spoil", [
    lambda dump: dump.replace(b"\t77777\n", b"\tx\n"),
    lambda dump: dump[:dump.index(b"CREATE UNIQUE INDEX")],
    lambda dump: dump.replace(b"CREATE TRIGGER t BEFORE", b"CREATE TRIGGER t NEVER"),
], ids=["a bad row", "cut off", "a failed statement"])
def test_a_restore_that_lacks_something_is_never_ready(db, other, spoil):
    other.sql(SHOP)
    stale = db.file("", "ready")
    result = db.restore(spoil(other.dump().read_bytes()), DEFER, "--ready-file", stale).check(1)
    assert not stale.exists() and result.report["ready_seconds"] is None
    assert "is ready" not in result.stderr


def test_the_ready_file_without_deferring_and_for_a_finished_id(db, other):
    other.sql(SHOP)
    dump, ready = other.dump("-Fc"), db.path("ready")
    for _ in range(2):
        report = db.restore(dump, "--id", "once", "--ready-file", ready).check().report
        assert ready.exists() and 0 < report["ready_seconds"] <= report["seconds"]


def test_a_ready_file_that_cannot_be_made_is_refused_first(db, other):
    other.sql(SHOP)
    dump = other.dump("-Fc")
    assert "could not create" in db.restore(dump, "--ready-file", "/nonexistent/x").check(1).stderr
    assert "would overwrite an input" in db.restore(dump, "--ready-file", dump).check(2).stderr
    assert "not a regular file" in db.restore(dump, "--ready-file", dump.parent).check(2).stderr
    assert "cannot be used together" in db.restore(dump, DEFER, "-1").check(2).stderr
    assert dump.exists() and db.value("SELECT to_regclass('parent')") is None


@pytest.mark.parametrize("more", ["", "ALTER EVENT TRIGGER audit ENABLE ALWAYS"])
def test_the_dumps_event_triggers_do_not_see_the_validation(db, other, more):
    other.sql(f"""{SHOP}; CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql
                  AS 'BEGIN INSERT INTO public.inbox VALUES (tg_tag); END';
                  CREATE EVENT TRIGGER audit ON ddl_command_end
                  WHEN TAG IN ('ALTER TABLE', 'COMMENT') EXECUTE FUNCTION audit(); {more}""")
    result = db.restore(other.dump("-Fc"), DEFER).check()
    assert ("2 foreign keys are checked next" in result.stderr) == (not more)
    assert snapshot.everything(db) == snapshot.everything(other)


def test_keys_that_the_server_cannot_defer_are_checked_before(db, other):
    owner = f"owner_of_{db.name}"
    other.sql(f"""
        CREATE ROLE {owner} LOGIN; GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner};
        CREATE TABLE whole (id int PRIMARY KEY, up int) PARTITION BY HASH (id);
        CREATE TABLE a PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE b PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE plain (id int PRIMARY KEY REFERENCES whole);
        CREATE TABLE hidden (id int REFERENCES plain);
        INSERT INTO whole SELECT n, n FROM generate_series(1, 9) n;
        INSERT INTO plain SELECT id FROM whole; INSERT INTO hidden TABLE plain;
        ALTER TABLE whole ADD FOREIGN KEY (up) REFERENCES plain;
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; RESET ROLE""")
    db.sql(f"ALTER DATABASE {db.name} OWNER TO {owner}")
    result = db.restore(other.dump("-Fc", "-x"), DEFER, "-U", owner).check()
    assert ("2 foreign keys are checked next" in result.stderr) == (db.cluster.version >= 180000)
    assert {row[2] for row in db.rows(KEYS)} == {True} and len(db.rows(KEYS)) == 7


@pytest.mark.parametrize("own, more", [("NOT VALID", ""), ("", """;
    SET session_replication_role = replica; INSERT INTO whole VALUES (2, 9)""")],
                         ids=["not valid", "the parent's fails"])
def test_a_partitions_own_key_ends_as_it_does_without_the_flag(cluster, db, other, own, more):
    other.sql(f"""
        CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);
        CREATE TABLE whole (id int, p int) PARTITION BY LIST (id);
        CREATE TABLE whole1 PARTITION OF whole FOR VALUES IN (1);
        CREATE TABLE whole2 PARTITION OF whole FOR VALUES IN (2);
        ALTER TABLE whole ADD CONSTRAINT theirs FOREIGN KEY (p) REFERENCES p;
        ALTER TABLE whole1 ADD CONSTRAINT own FOREIGN KEY (p) REFERENCES p {own};
        INSERT INTO whole VALUES (1, 1), (2, 1) {more}""")
    dump = other.dump("-Fc")
    db.restore(dump, DEFER).check(bool(more))
    with cluster.database() as plain:
        plain.restore(dump).check(bool(more))
        assert db.rows(KEYS) == plain.rows(KEYS) and ("whole1", "own", not own) in db.rows(KEYS)


@pytest.mark.parametrize("flag", ["-s", "--section=pre-data", "--section=data"])
def test_a_restore_that_stops_short_is_not_ready(db, other, flag):
    dump = other.dump("-Fc")
    for asked in (("--ready-file", db.path("ready")), ("--first", "child")):
        assert "which other flags leave out" in db.restore(dump, flag, *asked).check(2).stderr
    assert db.restore(dump, flag, DEFER).check().report["ready_seconds"] is None


def test_a_drill_judges_its_rto_at_the_ready_point(db, other):
    other.sql(SHOP)
    result = db.drill(other.dump("-Fc"), "-d", db.name, DEFER, "--rto", "1h").check()
    [check] = [check for check in result.report["checks"] if check["kind"] == "rto"]
    assert "until the database was ready, within the RTO" in check["detail"]
    assert 0 < result.report["ready_seconds"] < result.report["recovery_seconds"]
