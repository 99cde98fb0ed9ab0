"""Whose settings a statement runs under, and what a new server needs or lacks."""

import pytest

import harness
from snapshot import snapshot

RAILS = """SET statement_timeout = 0;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.schema_migrations (version varchar NOT NULL);
CREATE TABLE public.users (id bigint);
ALTER TABLE ONLY public.schema_migrations ADD CONSTRAINT k PRIMARY KEY (version);
CREATE INDEX i ON public.users (id);
--
-- PostgreSQL database dump complete
--
SET search_path TO "$user", public;
INSERT INTO "schema_migrations" (version) VALUES ('1'), ('2');
INSERT INTO schema_migrations (version) VALUES ('3');
"""

UNQUALIFIED = """CREATE SCHEMA lib; SET search_path = public, lib;
    CREATE FUNCTION lib.twice(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * n';
    CREATE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN twice(n); END';
    CREATE TABLE t (id int, g int GENERATED ALWAYS AS (f(id)) STORED);
    INSERT INTO t SELECT generate_series(1, 30000)"""


def analyzed(db):
    return db.rows("SELECT DISTINCT schemaname || '.' || tablename FROM pg_stats"
                   " WHERE schemaname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1")


@pytest.mark.parametrize("flags", ["-j1", "-j3", "-1"])
def test_a_rails_schema_is_restored_as_by_psql(db, other, flags):
    db.restore(RAILS, flags).check()
    other.client("psql", "-q", "-v", "ON_ERROR_STOP=1", stdin=RAILS).check()
    assert snapshot(db) == snapshot(other)
    assert analyzed(db) == [("public.schema_migrations",)]


def test_each_table_that_one_name_meant_is_analyzed(db):
    db.sql("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (n int); CREATE TABLE b.t (n int)")
    db.restore("SET search_path = a; INSERT INTO t VALUES (1); SET search_path = b;"
               "INSERT INTO t VALUES (2); SET search_path = '';", "-j2").check()
    assert analyzed(db) == [("a.t",), ("b.t",)]


@pytest.mark.parametrize("flags", ["-j1", "-j2", "-1"])
def test_analyze_has_none_of_the_scripts_settings(db, flags):
    db.sql("""CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN PERFORM pg_sleep(0.004); RETURN n; END';
              CREATE SCHEMA s; CREATE TABLE t AS SELECT generate_series(1, 200) AS n;
              CREATE STATISTICS st ON (slow(n)) FROM t;
              CREATE FUNCTION s.fail(oid, oid) RETURNS bool LANGUAGE sql AS 'SELECT 1 / 0 = 1';
              CREATE OPERATOR s.> (FUNCTION = s.fail, LEFTARG = oid, RIGHTARG = oid)""")
    db.restore("SET statement_timeout = '500ms'; SET default_statistics_target = 1;"
               "SET search_path = s, pg_catalog; COPY public.t FROM stdin;\n0\n\\.\n",
               flags).check()
    assert db.value("SELECT cardinality(histogram_bounds::text::int[]) FROM pg_stats"
                    " WHERE tablename = 't'") == 101


@pytest.mark.parametrize("form", ["p", "c"])
def test_search_path_replaces_the_dumps_empty_one(cluster, db, other, form):
    other.sql(UNQUALIFIED)
    if cluster.version < 170000:
        other.sql("CREATE MATERIALIZED VIEW v AS SELECT f(1); CREATE INDEX ON t (f(id))")
    path = other.dump("-F" + form)
    with cluster.database() as failing:
        assert "--search-path" in failing.restore(path).check(1).stderr
    db.restore(path, "-j2", "--search-path", "public, lib").check()
    assert snapshot(db) == snapshot(other)
    db.drill(path, "-d", db.name, "--search-path", "public, lib", "--verify", "full").check()


def test_search_path_is_data_and_leaves_other_paths_alone(db):
    db.sql("""CREATE SCHEMA "it's\\"; CREATE SCHEMA s""")
    db.restore("SET search_path = ''; CREATE TABLE a (); SET search_path = s; CREATE TABLE b ();",
               "--search-path", '"it\'s\\"').check()
    assert db.rows("SELECT schemaname FROM pg_tables WHERE tablename IN ('a', 'b')"
                   " ORDER BY tablename") == [("it's\\",), ("s",)]


@pytest.mark.parametrize("flags, start", [([], "postgres"), (["--if-exists"], "template1")])
def test_a_cleaning_dump_of_a_cluster_goes_into_a_new_one(flags, start):
    with harness.Cluster() as old, harness.Cluster() as new, old.database() as source:
        source.sql("CREATE ROLE app; CREATE TABLE t AS SELECT 1 AS n; GRANT ALL ON t TO app")
        script = source.client("pg_dumpall", "--clean", *flags).check().output
        result = harness.Database(new, start).restore(script).check()
        assert "note: " in result.stderr and "current user cannot be dropped" in result.stderr
        assert snapshot(harness.Database(new, source.name)) == snapshot(source)


def test_a_cleaning_dump_of_a_cluster_is_resumed():
    with harness.Cluster() as old, harness.Cluster() as new, old.database() as source:
        source.sql("CREATE ROLE app; CREATE TABLE t AS SELECT 777 AS n")
        script = source.client("pg_dumpall", "--clean").check().output
        start = harness.Database(new, "postgres")
        start.restore(script.replace(b"\n777\n", b"\nx77\n"), "--exit-on-error").check(1)
        start.restore(script, "--resume").check()
        assert harness.Database(new, source.name).rows("TABLE t") == [(777,)]


def test_a_scripts_drop_of_a_missing_role_is_an_error(db):
    db.restore("DROP ROLE nobody_has_this_name;").check(1)


def test_a_dry_run_lists_an_extensions_missing_schema(db):
    create = 'CREATE EXTENSION IF NOT EXISTS plpgsql WITH SCHEMA "Extras";'
    assert 'schema "Extras"' in db.restore(create, "--dry-run").check(1).stderr
    db.restore(f'CREATE SCHEMA "Extras"; {create}', "--dry-run").check()
    db.sql('CREATE SCHEMA "Extras"')
    db.restore(create, "--dry-run").check()


@pytest.mark.parametrize("name, codec", [("EUC_JP", "euc_jp"), ("SJIS", "sjis"), ("UTF8", "utf8")])
def test_an_errors_line_is_found_in_any_encoding(db, name, codec):
    script = (f"SET client_encoding = '{name}';\nCREATE TABLE t (a int);\n"
              f"COMMENT ON TABLE t IS '{'日本語' * 60}';\nCREATE TABLE u ();\nCREATE TABLE v ();\n"
              "CREATE TABLE w (a int,, b int);\nCREATE TABLE x ();\n")
    path = db.file(script.encode(codec), "script.sql")
    assert "script.sql:6:" in db.client("psql", "-f", path, "-1", "-c", "ROLLBACK").stderr
    db.sql("DROP TABLE IF EXISTS t, u, v, x")
    assert "script.sql:6:" in db.restore(path, "-1").check(1).stderr
