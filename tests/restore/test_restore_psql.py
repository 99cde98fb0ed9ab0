"""Scripts that people wrote give the database that psql gives."""

import subprocess

import pytest

from snapshot import snapshot

ROWS = "".join(f"{n}\tx{n}\n" for n in range(40000))
COPY = f"COPY t FROM stdin;\n{ROWS}\\.\n"
TABLE = "CREATE TABLE t (id int, note text);\n"
DUMP = f"""--\n-- PostgreSQL database dump\n--
CREATE TABLE public.t (id serial, note text);
COPY public.t (id, note) FROM stdin;\n{ROWS}\\.
SELECT pg_catalog.setval('public.t_id_seq', 40000, true);
ALTER TABLE ONLY public.t ADD CONSTRAINT t_pkey PRIMARY KEY (id);
COMMENT ON CONSTRAINT t_pkey ON public.t IS 'last';
--\n-- PostgreSQL database dump complete\n--
"""

TWO = "CREATE SCHEMA x; CREATE SCHEMA y; CREATE TABLE x.t (id int, note text);" \
      "CREATE TABLE y.t (LIKE x.t); SET search_path = x;\n"
OPENING = "--\n-- PostgreSQL database dump\n--\nSET statement_timeout = 0;\n"
CLOSING = "--\n-- PostgreSQL database dump complete\n--\n"
DUMPED = """CREATE TABLE public.t (id int, note text); CREATE TABLE public.u (id int);
COPY public.t (id, note) FROM stdin;\n1\ta\n\\.
ALTER TABLE ONLY public.t ADD CONSTRAINT k PRIMARY KEY (id);
ALTER TABLE ONLY public.u ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES public.t (id);\n"""

SCRIPTS = {
    "rolled-back-after-a-dump": f"{DUMP}BEGIN; INSERT INTO public.t VALUES (-1); ROLLBACK;",
    "serial-after-a-dump": f"{DUMP}COPY public.t (note) FROM stdin;\na\n\\.\n"
                           "SELECT pg_catalog.setval('public.t_id_seq', 50000, true);"
                           "INSERT INTO public.t (note) VALUES ('b');",
    "rollback-in-a-dump": f"{OPENING}{DUMPED}BEGIN;\nDELETE FROM public.t; ROLLBACK;\n{CLOSING}",
    "rollback-after-a-dump": f"{OPENING}{DUMPED}{CLOSING}BEGIN;\nDELETE FROM public.t; ROLLBACK;",
    "failed-transaction-in-a-dump": f"{OPENING}{DUMPED}BEGIN;\nCOPY public.u FROM stdin;\nx\n\\.\n"
                                    f"COMMIT;\nCOPY public.u FROM stdin;\n1\n\\.\n{CLOSING}",
    "local-setting": f"{TWO}BEGIN; SET LOCAL search_path = y;\n{COPY}COMMIT;\n{COPY}{COPY}",
    "setting-in-a-function": f"""{TWO}CREATE FUNCTION public.use(s text) RETURNS text LANGUAGE sql
        AS $$SELECT set_config('search_path', s, false)$$; SELECT public.use('y');\n{COPY}""",
    "database-setting": """CREATE TABLE t (at timestamptz, day date); DO $$BEGIN EXECUTE format(
        'ALTER DATABASE %I SET datestyle = dmy', current_database()); END$$;
        COPY t FROM stdin;\n2020-01-01 00:00\t01/02/2020\n\\.\n""",
    "sequence-of-the-session": """CREATE TABLE t (id serial, x int); CREATE TABLE u (id int);
        INSERT INTO t (x) VALUES (0);\nCOPY t (x) FROM stdin;\n1\n2\n\\.
        CREATE FUNCTION latest() RETURNS bigint LANGUAGE sql AS 'SELECT lastval()';
        INSERT INTO u SELECT latest();""",
    "privileged-setting": f"""{TABLE}GRANT ALL ON t TO pg_monitor; SET work_mem = '5MB';
        SET session_replication_role = replica; SET ROLE pg_monitor;\n{COPY}
        SET work_mem = '6MB';\n{COPY}SET work_mem = '7MB';\n{COPY}""",
    "key-to-a-triggers-rows": f"""{TABLE}CREATE TABLE r (id int PRIMARY KEY);
        CREATE TABLE b AS SELECT generate_series(1, 39999) AS id;
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO public.r SELECT id FROM public.t; RETURN NULL; END $$;
        CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f();\n{COPY}
        ALTER TABLE public.b ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES public.r;""",
    "unqualified": f"CREATE SCHEMA s; SET search_path = s;\n{TABLE}{COPY}"
                   f"SET search_path = public;\n{TABLE}{COPY}CREATE INDEX ON t (id);"
                   "CREATE INDEX ON t (id); UPDATE s.t SET id = -id",
    "committed": f"BEGIN;\n{TABLE}{COPY}CREATE INDEX i ON public.t (id); COMMIT;\n{COPY}",
    "rolled-back": f"{TABLE}BEGIN;\n{COPY}ROLLBACK; INSERT INTO t VALUES (1);",
    "savepoints": f"{TABLE}BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; SELECT 1 / 0;"
                  "ROLLBACK TO s; INSERT INTO t VALUES (2); COMMIT;",
    "failed-transaction": f"{TABLE}BEGIN; INSERT INTO t VALUES (1); SELECT 1 / 0;\n{COPY}"
                          "CREATE TABLE u (); COMMIT; INSERT INTO t VALUES (2);",
    "short-row-in-transaction": f"{TABLE}BEGIN; CREATE TABLE u ();\n"
                                f"COPY t FROM stdin;\n1\n{ROWS}\\.\nCOMMIT;",
    "undone-set": "CREATE SCHEMA s; BEGIN; SET search_path = s; ROLLBACK;\n" + TABLE + COPY,
    "temporary": f"CREATE TEMP TABLE t (id int, note text);\n{COPY}"
                 "CREATE TABLE u AS SELECT count(*) FROM t; SET search_path = public;",
    "prepared": f"{TABLE}PREPARE p AS INSERT INTO t VALUES ($1); EXECUTE p(1);\n"
                f"{COPY}EXECUTE p(2);",
    "serial-order": f"CREATE TABLE public.t (n serial, id int, note text);\n"
                    f"COPY public.t (id, note) FROM stdin;\n{ROWS}\\.\n",
    "csv": f"{TABLE}COPY t FROM stdin (FORMAT csv, HEADER);\nid,note\n1,\"a\nb\"\n\\.\n"
           f"COPY t FROM stdin WITH CSV DELIMITER E'\\t';\n{ROWS}\\.\n",
    "no-transaction": f"{TABLE}CREATE INDEX CONCURRENTLY i ON public.t (id); VACUUM t;"
                      "CREATE TYPE e AS ENUM ('a'); ALTER TYPE e ADD VALUE 'b';"
                      "CREATE TABLE u (v e DEFAULT 'b');",
    "output": f"{TABLE}INSERT INTO t VALUES (1); COPY t TO stdout; SELECT * FROM t; DROP TABLE t;",
    "trigger-before-rows": f"""{TABLE}CREATE TABLE log (n int);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO log SELECT count(*) FROM t; RETURN NULL; END $$;
        COPY public.t FROM stdin;\n1\ta\n\\.
        CREATE TRIGGER g AFTER INSERT ON public.t EXECUTE FUNCTION f();\n{COPY}""",
    "partitioned-index": """CREATE TABLE public.p (a int) PARTITION BY LIST (a);
        CREATE TABLE public.p1 PARTITION OF public.p DEFAULT;
        CREATE INDEX i ON public.p (a); CREATE INDEX j ON public.p1 (a);""",
    "old-strings": f"{TABLE}SET standard_conforming_strings = off;\n"
                   "COMMENT ON TABLE t IS 'a\\';b'; SET standard_conforming_strings = on;\n"
                   "COMMENT ON COLUMN t.id IS 'a\\';",
    "time-zone": "CREATE TABLE t (at timestamptz); SET TIME ZONE 'Asia/Tokyo';\n"
                 "COPY t FROM stdin;\n" + "2020-01-01 00:00:00\n" * 30000 + "\\.\n",
    "stop-on-error": f"{TABLE}SELECT 1 / 0;\n\\set ON_ERROR_STOP on\nCREATE TABLE u ();"
                     "CREATE TABLE u (); CREATE TABLE v ();",
    "unset-stop": f"\\set ON_ERROR_STOP 1\n{TABLE}\\unset ON_ERROR_STOP\nCREATE TABLE u ();",
    "error-after-unset": f"\\set ON_ERROR_STOP 1\n\\unset ON_ERROR_STOP\nSELECT 1 / 0; {TABLE}",
    "missing-table": f"{COPY}COPY public.t FROM stdin;\n\\.\nCREATE TABLE u ();",
    "misspelt-setting": f"SET wrok_mem = 1;\n{TABLE}",
}
FAILING = {"savepoints", "failed-transaction", "short-row-in-transaction", "stop-on-error",
           "error-after-unset",
           "missing-table", "misspelt-setting", "failed-transaction-in-a-dump"}


@pytest.mark.threaded
@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_does_what_it_does_in_psql(db, other, name, jobs):
    # psql would run the rows of a refused COPY as SQL, which only adds to its errors.
    script = SCRIPTS[name]
    other.client("psql", "-q", stdin=script.replace(COPY, "") if name in (
        "failed-transaction", "missing-table") else script)
    db.restore(script, jobs).check(1 if name in FAILING else 0)
    if name == "missing-table":
        other.sql("CREATE TABLE IF NOT EXISTS u ()")
    assert snapshot(db) == snapshot(other)


def test_rolled_back_rows_are_not_counted(db):
    assert db.restore(SCRIPTS["rolled-back"]).check().report["rows"] == 1


def test_a_transaction_left_open_is_an_error(db):
    result = db.restore(f"{TABLE}BEGIN;\n{COPY}").check(1)
    assert "left open" in result.stderr and "incomplete: public.t" in result.stderr
    assert (result.report["rows"], db.value("SELECT count(*) FROM t")) == (0, 0)


def test_a_single_transaction_outlasts_the_scripts_own(db):
    db.restore(f"BEGIN; {TABLE} COMMIT; SELECT 1 / 0;", "-1").check(1)
    assert db.value("SELECT to_regclass('t')") is None
    result = db.restore(f"{TABLE} ROLLBACK; CREATE TABLE u ();", "-1").check(1)
    assert "ended the transaction" in result.stderr
    assert db.value("SELECT to_regclass('u')") is None


def test_other_backslash_commands_are_errors_and_never_run(db):
    marker = db.path("marker")
    result = db.restore(f"\\! touch {marker}\n\\echo hello\n\\o {marker}\n{TABLE}").check(1)
    assert [error["line"] for error in result.report["errors"]] == [1, 3]
    assert result.stdout == "hello\n" and not marker.exists()
    assert db.value("SELECT count(*) FROM t") == 0


def test_connect_moves_every_connection(db, other):
    db.restore(f"{TABLE}{COPY}\\c {other.name}\n{TABLE}{COPY}{COPY}", "-j2").check()
    assert db.value("SELECT count(*) FROM t") == 40000
    assert other.value("SELECT count(*) FROM t") == 80000


def test_a_failed_connect_ends_the_script(db):
    result = db.restore(f"\\c nowhere\n{TABLE}").check(1)
    assert (result.report["errors"][0]["line"], result.report["retries"]) == (1, 0)
    assert db.value("SELECT to_regclass('t')") is None


def test_a_notice_is_shown_once_when_its_group_is_run_again(db):
    result = db.restore("DROP TABLE IF EXISTS nothing; CREATE TABLE t (a none);").check(1)
    assert result.stderr.count("does not exist, skipping") == 1


def test_a_copy_with_options_outlasts_a_slow_pipe(db):
    restore = db.start_pghaul("restore", "-d", db.name, stdin=subprocess.PIPE)
    restore.write(f"{TABLE}COPY t FROM stdin (FORMAT text);\n{ROWS * 3}")
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'COPY t%'"
                " AND datname = current_database() AND now() - query_start > '2.2 s'")
    restore.write(f"{ROWS * 3}\\.\n")
    restore.wait().check()
    assert db.value("SELECT count(*) FROM t") == 240000


def test_a_statement_that_changes_no_setting_leaves_a_script_parallel(db):
    db.restore(f"{TABLE}DO 'BEGIN END';\nCOPY t FROM stdin;\n{ROWS * 9}\\.\n", "-j2").check()
    assert db.value("SELECT count(DISTINCT xmin::text) FROM t") == 2


def test_a_chained_commit_is_counted(db):
    script = f"{TABLE}BEGIN; INSERT INTO t VALUES (1); COMMIT AND CHAIN; SELECT 1 / 0; COMMIT;"
    assert db.restore(script).check(1).report["rows"] == 1
