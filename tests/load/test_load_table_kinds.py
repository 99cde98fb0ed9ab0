"""Every mode on every kind of table gives the right rows, or a clear refusal and the old ones."""

import pytest

import timescale

COLUMNS = "id int PRIMARY KEY, v text"
OLD = [(n, "old") for n in range(1, 6)]
KEPT = OLD[:3]
ADDED = [(n, f"new{n}") for n in range(6, 400)]
NEW = [(4, "new4"), (5, "new5"), *ADDED]
PARALLEL = ("-j3", "--batch-size", "20")


def trigger(event, body, each="ROW"):
    return (f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$;"
            f"CREATE TRIGGER f {event} ON t FOR EACH {each} EXECUTE FUNCTION f()")


# Flags, the input, and what the table then holds.
MODES = {
    "append": (PARALLEL, ADDED, OLD + ADDED),
    "parts": ((*PARALLEL, "--commit-size", "50"), ADDED, OLD + ADDED),
    "rejects": ((*PARALLEL, "--rejects", "{file}"), ADDED, OLD + ADDED),
    "defer": ((*PARALLEL, "--defer-indexes"), ADDED, OLD + ADDED),
    "truncate": ((*PARALLEL, "--truncate"), NEW, NEW),
    "truncate-1": (("--truncate", "-1"), NEW, NEW),
    "replace": ((*PARALLEL, "--replace"), NEW, NEW),
    "replace-1": (("--replace", "-1"), NEW, NEW),
    "ignore": ((*PARALLEL, "--on-conflict", "ignore"), NEW, OLD + ADDED),
    "update": ((*PARALLEL, "--on-conflict", "update"), NEW, KEPT + NEW),
    "where": ((*PARALLEL, "--where", "id > 5"), NEW, OLD + ADDED),
    "expr": ((*PARALLEL, "--truncate", "--expr", "v=lower(v)"), NEW, NEW),
}
ALL = " ".join(MODES)
PLAIN = f"CREATE TABLE t ({COLUMNS})"

# What makes the table, what follows its old rows, and for some modes the words of the refusal.
KINDS = {
    "plain": (PLAIN, "", {}),
    "unlogged": (f"CREATE UNLOGGED TABLE t ({COLUMNS})", "", {}),
    "identity": ("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text)", "",
                 {}),
    "partitioned": (f"{PLAIN} PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF t DEFAULT;"
                    "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100)", "",
                    {"defer": "not an ordinary table"}),
    "partition": (f"CREATE TABLE whole ({COLUMNS}) PARTITION BY RANGE (id);"
                  "CREATE TABLE t PARTITION OF whole DEFAULT", "", {}),
    "parent": (PLAIN, "CREATE TABLE child () INHERITS (t)", {}),
    "child": (f"CREATE TABLE parent (id int); {PLAIN} INHERITS (parent)", "", {}),
    "parent that routes": (
        f"{PLAIN}; CREATE TABLE child () INHERITS (t)",
        trigger("BEFORE INSERT", "INSERT INTO child VALUES (NEW.*); RETURN NULL"),
        {"defer": "has triggers", "truncate expr replace ignore update": "a trigger kept"}),
    "parent that moves": (
        f"{PLAIN}; CREATE TABLE child () INHERITS (t)",
        trigger("AFTER INSERT", "INSERT INTO child VALUES (NEW.*);"
                "DELETE FROM ONLY t WHERE id = NEW.id; RETURN NULL"),
        {"defer": "has triggers", "truncate expr replace ignore update": "a trigger kept"}),
    "parent with rules": (
        f"{PLAIN}; CREATE TABLE child () INHERITS (t)",
        "CREATE RULE r AS ON INSERT TO t WHERE NEW.id > 9 DO INSTEAD"
        " INSERT INTO child VALUES (NEW.*)",
        {"replace": "a rule or a trigger kept", "truncate where expr ignore update": "rules"}),
    "deferred trigger that refills": (
        PLAIN, trigger("AFTER DELETE", "INSERT INTO t VALUES (-OLD.id); RETURN NULL")
        .replace("CREATE TRIGGER", "CREATE CONSTRAINT TRIGGER")
        .replace("FOR EACH", "INITIALLY DEFERRED FOR EACH"), {"replace": "keeps old rows"}),
    "insert rule": (PLAIN, "CREATE RULE r AS ON INSERT TO t DO INSTEAD NOTHING",
                    {"replace": "a rule or a trigger kept", "where expr ignore update": "rules"}),
    "insert rule that diverts": (
        PLAIN, "CREATE TABLE u (LIKE t);"
        "CREATE RULE r AS ON INSERT TO t DO INSTEAD INSERT INTO u VALUES (NEW.*)",
        {"replace": "a rule or a trigger kept", "where expr ignore update": "rules"}),
    "delete rule": (PLAIN, "CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING",
                    {"replace": "keeps old rows"}),
    "trigger that cancels deletes": (
        PLAIN, trigger("BEFORE DELETE", "RETURN CASE WHEN OLD.id > 1 THEN OLD END"),
        {"replace": "keeps old rows"}),
    "the same, and referred to": (
        f"{PLAIN}; CREATE TABLE u (id int REFERENCES t)",
        trigger("BEFORE DELETE", "RETURN CASE WHEN OLD.id > 1 THEN OLD END"),
        {"replace": "keeps old rows", "truncate expr": "foreign key"}),
    "trigger that cancels updates": (PLAIN, trigger("BEFORE UPDATE", "RETURN NULL"),
                                     {"update": "cancelled the update of 2 rows"}),
    "trigger that refills": (
        PLAIN, trigger("AFTER TRUNCATE", "INSERT INTO t VALUES (0); RETURN NULL", "STATEMENT"),
        {"truncate expr": "put rows back"}),
    "harmless trigger": (PLAIN, trigger("BEFORE INSERT OR UPDATE", "RETURN NEW"),
                         {"defer": "has triggers"}),
    "policy": (PLAIN, "ALTER TABLE t OWNER TO pg_monitor, ENABLE ROW LEVEL SECURITY,"
               " FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id > 1)",
               {ALL: "row-level security"}),
    "view": (f"CREATE TABLE base ({COLUMNS}); CREATE VIEW t AS TABLE base",
             trigger("INSTEAD OF INSERT", "INSERT INTO base VALUES (NEW.*); RETURN NEW"),
             {"defer replace ignore update": "ordinary", "truncate expr": "not a table"}),
    "hypertable": (f"{PLAIN}; SELECT create_hypertable('t', 'id', chunk_time_interval => 30)", "",
                   {"defer": "hypertable"}),
}


@pytest.fixture(scope="module")
def timescale_server():
    with timescale.cluster() as server:
        yield server


@pytest.fixture
def db(request, kind, shared):
    if kind == "hypertable":
        with timescale.database(request.getfixturevalue("timescale_server")) as own:
            yield own
        return
    shared.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
               "GRANT ALL ON SCHEMA public TO PUBLIC;"
               f"GRANT ALL ON DATABASE {shared.name} TO PUBLIC")
    yield shared


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", [
    pytest.param(kind, marks=timescale.needed) if kind == "hypertable" else kind for kind in KINDS])
def test_a_mode_gives_the_right_rows_or_is_refused(db, kind, mode):
    create, afterwards, refusals = KINDS[kind]
    flags, given, expected = MODES[mode]
    db.sql(f"{create}; INSERT INTO t OVERRIDING SYSTEM VALUE"
           f" SELECT g, 'old' FROM generate_series(1, 5) g; {afterwards}")
    catalog = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
    indexes = db.rows(catalog)

    flags = [flag.format(file=db.path("bad.csv")) for flag in flags]
    result = db.load("t", "".join(f"{n},{v}\n" for n, v in given), *flags,
                     *["--role", "pg_monitor"] * (kind == "policy"))
    refusal = [words for modes, words in refusals.items() if mode.split("-")[0] in modes.split()]
    if refusal:
        assert refusal[0] in result.check(1).stderr
    else:
        report = result.check().report
        assert report["rows"] + report["skipped"] == len(given)
        assert report["updated"] == 2 * (mode == "update")
    assert db.rows("TABLE t ORDER BY id") == (OLD if refusal else expected)
    assert db.rows(catalog) == indexes
    assert db.rows("SELECT relname FROM pg_class WHERE relname LIKE 'pghaul%%'") == []
