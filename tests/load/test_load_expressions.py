"""--expr and --where: the server's SQL over the input's fields."""

import datetime
import decimal
import json
import random
from pathlib import Path

import pytest

from arrow import parquet

PARALLEL = ("-j3", "--batch-size", "40")
WAYS = [PARALLEL, ("-1", "--wire", "text")]
PEOPLE = """CREATE TABLE t (id int PRIMARY KEY, name varchar(12) NOT NULL,
                            cents int CHECK (cents > 0))"""
SQL = ("--expr", "name=first || ' ' || \"Last Name\" -- both",
       "--expr", "cents=ltrim(cents, '$')::numeric * 100", "--where", "kind <> 'test'")
HEADER = "id,First,Last Name,cents,kind\n"
MODES = [(), ("--truncate",), ("--replace",), ("--on-conflict", "update"),
         ("--replace-where", "cents > 0"), ("--defer-indexes",)]


@pytest.fixture
def rejects(db):
    return Path(db.path("bad"))


def counts(result):
    return tuple(result.report[key] for key in ("rows", "rejected", "skipped"))


def stored(db):
    assert db.rows("SELECT relname FROM pg_class WHERE relname LIKE 'pghaul%%'") == []
    return db.rows("SELECT * FROM t ORDER BY 1")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flags", WAYS)
def test_rows_are_those_of_the_same_sql_over_a_staging_table(db, mode, flags):
    rng = random.Random(1)
    data = "".join(f"{n},a{n},b,${rng.randrange(1, 999) / 8},{rng.choice(['test', 'x', ''])}\n"
                   for n in range(300))
    db.sql(PEOPLE + "; INSERT INTO t VALUES (-1, 'old', 1);"
           "CREATE TABLE s (id int, first text, last text, cents text, kind text)")
    db.copy("s", data)
    wanted = db.rows("SELECT id, first || ' ' || last, (ltrim(cents, '$')::numeric * 100)::int"
                     " FROM s WHERE kind <> 'test' ORDER BY id")
    result = db.load("t", HEADER + data, *SQL, *mode, *flags).check()
    keeps_old = not mode or mode[0] in ("--on-conflict", "--defer-indexes")
    assert stored(db) == [(-1, "old", 1)] * keeps_old + wanted
    assert counts(result) == (len(wanted), 0, 300 - len(wanted))
    assert db.value("SELECT count(*) FROM pg_index WHERE indrelid = 't'::regclass") == 1


BAD = {"2,a,b,$x,x\n": 'column "cents": invalid input syntax for type numeric',
       "3,a,b,$0,x\n": 'relation "t" violates check constraint',
       "4,a,,$1,x\n": 'column "name": null value',
       "5,a,long as can be,$1,x\n": 'column "name": value too long',
       "6,a,b,$99999999999,x\n": 'column "cents": integer out of range',
       "x,a,b,$1,x\n": 'column "id": invalid input syntax'}


@pytest.mark.parametrize("mode", MODES[:4])
def test_a_bad_row_is_named_or_set_aside(db, rejects, mode):
    db.sql(PEOPLE + "; INSERT INTO t VALUES (-1, 'old', 1)")
    good = [f"{n},a,b,$1,x\n" for n in range(10, 110)]
    skipped = "7,a,,$x,test\n"
    for line, words in list(BAD.items())[:2]:
        failed = db.load("t", HEADER + skipped + "".join(good) + line, *SQL, *mode, *PARALLEL)
        assert words in failed.check(1).stderr and failed.report["errors"][0]["line"] == 103
        assert stored(db) == [(-1, "old", 1)]

    lines = good + list(BAD) + [skipped]
    random.Random(2).shuffle(lines)
    result = db.load("t", HEADER + "".join(lines), *SQL, *mode, *PARALLEL, "--rejects", rejects)
    assert counts(result.check(3)) == (100, len(BAD), 1)
    assert [row for row in stored(db) if row[0] > 0] == [(n, "a b", 100) for n in range(10, 110)]
    assert sorted(rejects.read_text().splitlines(True)) == sorted([HEADER, *BAD])
    log = Path(f"{rejects}.log").read_text()
    for line, words in BAD.items():
        [reason] = [r for r in log.splitlines() if f":{lines.index(line) + 2}: " in r]
        assert words in reason
    assert "Failing row contains (3, a b, 0)." in log and "pghaul_" not in log


def test_rows_go_in_in_the_order_of_the_input(db, rejects):
    db.sql("CREATE TABLE t (n int, k int UNIQUE, id serial); CREATE SEQUENCE s")
    data = "a\n" + "".join(f"{n}\n" for n in range(500))
    db.load("t", data, "--expr", "k=a::int", "--expr", "n=nextval('s')", *PARALLEL).check()
    assert stored(db) == [(n + 1, n, n + 1) for n in range(500)]
    db.load("t", data, "--expr", "k=a::int % 450", "--expr", "n=a::int", "--truncate", *PARALLEL,
            "--rejects", rejects).check(3)
    assert [row[:2] for row in stored(db)] == [(n, n) for n in range(450)]


def test_a_bad_row_does_not_change_what_a_subquery_sees(db, rejects):
    db.sql("CREATE TABLE t (id int, seen int, boss int); INSERT INTO t VALUES (0, 0, 0);"
           "CREATE TABLE people AS VALUES ('a', 1), ('b', 2), ('b', 3)")
    flags = ("--expr", "seen=(SELECT count(*) FROM t)", "--expr",
             "boss=(SELECT column2 FROM people WHERE column1 = input.code)", "--rejects", rejects)
    db.load("t", "id,code\n1,a\n2,b\n3,c\n4,a\n", *flags).check(3)
    assert stored(db) == [(0, 0, 0), (1, 1, 1), (3, 1, None), (4, 1, 1)]
    assert 'column "boss": more than one row' in Path(f"{rejects}.log").read_text()


def test_foreign_keys_are_bad_rows_but_a_parent_may_come_later(db, rejects):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    data = "id,up\n1,3\n2,9\n3,\n4,1\n"
    assert db.load("t", data, "--where", "id < 4").check(1).report["errors"][0]["line"] == 3
    assert counts(db.load("t", data, "--where", "id < 4", "--rejects", rejects)) == (2, 1, 1)
    assert stored(db) == [(1, 3), (3, None)]


def test_an_error_in_the_condition_names_its_line(db):
    db.sql("CREATE TABLE t (id int)")
    failed = db.load("t", "id,n\n1,1\n2,x\n", "--where", "n::int > 0").check(1)
    assert ":3: " in failed.stderr and "--where" in failed.stderr


def test_the_condition_follows_the_column_s_type_and_collation_as_in_copy(db):
    db.skip_without_icu()
    db.sql("CREATE TABLE t (day date, word text COLLATE \"und-x-icu\"); CREATE TABLE s (LIKE t)")
    data = "2024-01-31,a\n2024-02-01,B\n2024-02-02,c\n"
    condition = "day > '2024-1-31' AND word > 'b'"
    db.load("t", data, "--where", condition).check()
    db.client("psql", "-c", f"\\copy s FROM '{db.file(data)}' CSV WHERE {condition}").check()
    assert stored(db) == db.rows("TABLE s") and len(stored(db)) == 2


@pytest.mark.parametrize("data, flags", [
    ("1,$2\n", ("--expr", "cents=ltrim(cents, '$')::int", "--expr", "name='a'")),
    ("a,1,x,2\n", ("--columns", "w,id,-,n", "--expr", "cents=n::int", "--expr", "name=w")),
    ("id,Preis (€)\n1,2\n",
     ("--map", "Preis (€)=p", "--expr", "cents=p::int", "--value", "name=a")),
    ("id,name,cents\n7,a,2\n", ("--ignore-column", "id", "--expr", "id=id::int - 6")),
    ("id,xmin,xmax\n1,1,3\n", ("--expr", "cents=xmax::int - xmin::int", "--expr", "name='a'")),
    ("name\na\n", ("--line-column", "line", "--expr", "id=line - 1", "--value", "cents=2")),
    ('id,x,y\n1,,2\n',
     ("--force-not-null", "*", "--expr", "name=x || 'a'", "--expr", "cents=y::int")),
    ('{"id": 1, "who": {"name": "a"}, "n": 2}\n',
     ("--format", "jsonl", "--expr", "name=who::json ->> 'name'", "--expr", "cents=n::int")),
    ('{"k": [1, "a", 2]}\n', ("--json-column", "doc", "--expr", "name=doc::json #>> '{k,1}'",
                              "--expr", "id=1", "--expr", "cents=(doc::json #>> '{k,2}')::int")),
])
def test_every_way_to_name_a_column_can_name_a_field(db, data, flags):
    db.sql(PEOPLE)
    db.load("t", data, *flags).check()
    assert stored(db) == [(1, "a", 2)]


def test_the_whole_row_has_only_the_fields(db, rejects):
    db.sql("CREATE TABLE t (id int, raw jsonb)")
    db.load("t", "id,a\n1,x\n", "--expr", "raw=to_jsonb(input)", "--where", "a <> ''",
            "--rejects", rejects).check()
    assert stored(db) == [(1, {"id": 1, "a": "x"})]


@pytest.mark.parametrize("data, flags, code, words", [
    ("id,a\n1,1\n", ("--expr", "v=b"), 1, 'has no column "a"'),
    ("id,a\n1,1\n", ("--expr", "v=a || b"), 1, "the SQL sees these fields: a text, id integer"),
    ("id,a\n1,1\n", ("--expr", "id=a", "--ignore-column", "id"), 1, "is of type integer"),
    ("id,v\n1,1\n", ("--expr", "v='x'"), 1, "filled by --expr, but the input has it too"),
    ("id,V\n1,1\n", ("--where", "\"V\" = '1'"), 1, 'column "V" does not exist'),
    ("id,user\n1,a\n", ("--where", "user = 'a'"), 1, 'has no column "user"'),
    ('{"id": 1}\n', ("--format", "jsonl", "--where", "knd IS NULL"), 1, '"knd" does not exist'),
    ('{"id": 1}\n', ("--format", "jsonl", "--expr", "v='a'", "--where", "v = 'a'"), 1, "not exist"),
    ('[{"a": 1}]\n', ("--format", "jsonl", "--expr", "v=a"), 1, "each line is one object"),
    ("id\n1\n", ("--expr", "v=row_number() OVER ()"), 1, "one value for each row"),
    ("id\n1\n", ("--expr", "v=generate_series(1, id)"), 1, "one value for each row"),
    ("id\n1\n", ("--expr", "v=sum(id)"), 1, "one value for each row"),
    ("id\n1\n", ("--where", "id"), 1, "must be type boolean"),
    ("id\n1\n", ("--where", "true) OR (true"), 2, "parentheses don't match"),
    ("id\n1\n", ("--where", "true; SELECT 1"), 2, "semicolon"),
    ("id,amount\n1,1\n", ("--expr", "v=amont"), 1, 'the SQL names "amont"'),
    ("id\n1\n", ("--expr", "v=1 / (id - 1)", "--dry-run"), 1, "one of the first 5 rows"),
    ("id\n1\n", ("--expr", "v=ARRAY[1, 2], id"), 2, "it is a list"),
    ("id\n1\n", ("--expr", "v='a"), 2, "left open"),
    ("id\n1\n", ("--expr", "v= -- nothing"), 2, "needs one SQL expression"),
    ("id\n1\n", ("--expr", "v"), 2, "COLUMN=SQL"),
    ("id\n1\n", ("--expr", "v=1", "--expr", "V=2"), 2, "twice"),
    ("id\n1\n", ("--expr", "v=1", "--value", "v=2"), 2, "and again by --expr"),
    ("id\n1\n", ("--where", "id > 1", "--min-rows", "1"), 1, "fewer than --min-rows"),
    ("id\n1\n", ("--where", "id > 1", "--fail-on-warning"), 1, "only empties"),
    ("", ("--where", "a > 1"), 1, "there is no input"),
])
def test_a_mistake_leaves_the_old_rows(db, data, flags, code, words):
    db.sql("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (0, 'old')")
    assert words in db.load("t", data, "--truncate", *flags).check(code).stderr
    assert stored(db) == [(0, "old")]


@pytest.mark.parametrize("mode", ["--truncate", "--replace"])
def test_the_old_rows_stay_if_the_sql_fails_for_every_row(db, rejects, mode):
    db.sql("CREATE TABLE t (id int); INSERT INTO t VALUES (0)")
    failed = db.load("t", "a\nx\ny\n", "--expr", "id=a::int", mode, "--rejects", rejects).check(1)
    assert "every row was rejected" in failed.stderr and stored(db) == [(0,)]


def test_an_upsert_s_guard_does_not_count_rows_that_the_condition_skipped(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    flags = ("--on-conflict", "ignore", "--where", "id < 3", "--min-rows")
    db.load("t", "1\n2\n3\n", *flags, "3").check(1)
    assert counts(db.load("t", "1\n2\n3\n", *flags, "2").check()) == (1, 0, 2)


def test_an_empty_input_loads_nothing(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int)")
    for mode in [(), ("--on-conflict", "update")]:
        assert "is empty" in db.load("t", "", "--expr", "v=a::int", *mode).check().stderr


def test_a_parquet_field_has_its_own_type(db):
    db.sql("CREATE TABLE t (id int, price numeric, day date, tag text, size int)")
    columns = {"id": [1, 2], "price": ("decimal128(6, 2)", [decimal.Decimal("1.25"), None]),
               "at": [datetime.datetime(2024, 3, 1, 5), None], "tags": [["a", "b"], []],
               "blob": [b"\0\xff", b""], "ok": [True, False]}
    flags = ("--expr", "price=price * 2", "--expr", "day=at - interval '6h'", "--where", "ok",
             "--expr", "tag=tags[2]", "--expr", "size=length(blob)")
    first = parquet(db, columns)
    db.load("t", first, *flags).check()
    db.load("made", first, "--create", "--ignore-column", "blob", *flags).check()
    wanted = [(1, decimal.Decimal("2.50"), datetime.date(2024, 2, 29), "b", 2)]
    assert stored(db) == db.rows("SELECT id, price, day::date, tag, size FROM made") == wanted
    failed = db.load("t", parquet(db, {**columns, "price": [0.125, 1.0]}), first, *flags).check(1)
    assert "is double precision here, but numeric(6,2)" in failed.stderr


def test_a_later_json_file_may_lack_a_field(db):
    db.sql("CREATE TABLE t (id int, v text)")
    first, second = db.file('{"id": 1, "a": "x"}\n', "1.jsonl"), db.file('{"id": 2}\n', "2.jsonl")
    db.load("t", second, first, "--expr", "v=coalesce(a, 'none')").check()
    assert stored(db) == [(1, "x"), (2, "none")]


def test_create_gives_an_expression_s_column_its_type(db):
    data = "id,price,First Name,qty\n1,$2.5,a,3\n"
    flags = ("--create", "--ignore-column", "First Name",
             "--expr", "price=substr(price, 2)::float8",
             "--expr", "twice=qty * 2", "--expr", 'who=upper("First Name")::varchar(5)')
    assert "twice" in db.load("t", data, *flags, "--dry-run").check().stdout
    for _ in range(2):
        db.load("t", data, *flags).check()
    assert stored(db) == [(1, 2.5, 3, 6, "A")] * 2
    assert db.value("SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', '"
                    " ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass"
                    " AND attnum > 0") == (
        "id bigint, price double precision, qty bigint, twice bigint, who character varying(5)")


def test_a_dry_run_checks_the_sql_and_shows_its_first_rows(db):
    db.sql(PEOPLE + "; CREATE SEQUENCE s")
    data = HEADER + "1,a,b,$2,x\n2,c,,$3,test\n"
    assert db.load("t", data, *SQL, "--dry-run").check().stdout.endswith(
        "stored:\n  id | name | cents\n  1  | a b  | 200\n")
    db.load("t", "name\na\n", "--expr", "id=nextval('s')", "--dry-run").check()
    for wrong in [("--where",), ("--replace-where",), ("--on-conflict=update", "--update-where")]:
        assert wrong[-1] in db.load("t", "1,a,1\n", *wrong, "nope", "--dry-run").check(1).stderr
    assert stored(db) == [] and not db.value("SELECT is_called FROM s")


def test_an_id_loads_once_and_a_resume_needs_the_same_sql(db):
    db.skip_before(14)
    db.sql("CREATE TABLE t (id serial, v int); CREATE TABLE down AS SELECT true AS is_down;"
           "CREATE FUNCTION fails(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS"
           " 'BEGIN RETURN 1 / (SELECT (NOT is_down)::int FROM public.down); END';"
           "CREATE STATISTICS s ON (fails(v)) FROM t")
    path = db.file("a\n5\n6\n")
    flags = ("--analyze", "--id", "night", "--expr", "id=a::int", "--sync-sequences", "--where")
    assert db.load("t", path, *flags, "a = '5'").report["status"] == "partial"
    db.sql("UPDATE down SET is_down = false; ALTER SEQUENCE t_id_seq RESTART")
    assert "other flags" in db.load("t", path, *flags, "true").check(1).stderr
    for _ in range(2):
        db.load("t", path, *flags, "a = '5'").check()
    assert db.rows("TABLE t") == [(5, None)] and db.value("SELECT nextval('t_id_seq')") == 6


def test_many_tables_are_not_emptied_for_sql_that_one_can_t_run(db):
    db.sql("""CREATE TABLE a (id int PRIMARY KEY, b int, n int);
        CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a DEFERRABLE, n int);
        ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE""")
    folder = db.path("feed")
    folder.mkdir()
    (folder / "a.csv").write_text("id,b\n1,2\n0,0\n")
    (folder / "b.jsonl").write_text(json.dumps({"id": 2, "a": 1}) + "\n")
    command = ("load", "--tables", folder, "--truncate", "--expr", "n=id * 10", "--where")
    db.pghaul(*command, "id > 0", "-1").check()
    db.pghaul(*command, "b > 0").check(1)
    assert db.rows("SELECT * FROM a, b") == [(1, 2, 10, 2, 1, 20)]


def test_shards_and_views_and_someone_who_may_only_insert(db):
    role = f"{db.name}_writer"
    db.sql(f"""CREATE TABLE t (id int); CREATE VIEW v AS TABLE t; CREATE ROLE {role};
        CREATE FUNCTION f() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
         'BEGIN INSERT INTO t VALUES (-NEW.id); RETURN NEW; END';
        CREATE TRIGGER g INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION f();
        GRANT INSERT ON t, v TO {role}""")
    path = db.file("1\n2\n0\n")
    for shard in ("0/2", "1/2"):
        db.load("t", path, "--where", "id > 0", "--shard", shard).check()
    for table in "tv":
        db.load(table, path, "--where", "id = 1", "--role", role).check()
        failed = db.load(table, path, "--where", "1 / id = 1", "--role", role).check(1)
        assert failed.report["errors"][0]["line"] == 3
    assert db.rows("TABLE t ORDER BY 1") == [(-1,), (1,), (1,), (2,)]
    db.sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("data, flags, careless, careful, wanted", [
    ("v;day\n1.250;\n", ("--decimal", ","), "v=CAST(v AS numeric)",
     "v=translate(v, ',.', '.')::numeric", (1250, None, None)),
    ("day,d\n25/04/2024,03/04/2024\n", (), "other=d::date", "other=to_date(d, 'DD/MM/YYYY')",
     (None, datetime.date(2024, 4, 25), datetime.date(2024, 4, 3)))])
def test_a_cast_that_reads_against_the_file_is_a_warning(db, data, flags, careless, careful,
                                                         wanted):
    db.sql("CREATE TABLE t (v numeric, day date, other date)")
    assert "cast of" in db.load("t", data, *flags, "--expr", careless).check().stderr
    assert "cast of" not in db.load("t", data, *flags, "--expr", careful, "--replace").stderr
    assert stored(db) == [wanted]


def test_a_replacement_names_the_row_of_a_computed_duplicate(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)")
    failed = db.load("t", "a\n1\n2\n3\n", "--expr", "id=a::int % 2", "--replace").check(1)
    assert failed.report["errors"][0]["line"] == 4 and stored(db) == [(7,)]


@pytest.mark.parametrize("creates", [False, True])
@pytest.mark.parametrize("data, flags, wanted", [
    ("id,price,cost\n1,9,5\n", ("--map", "cost=price"), 5),
    ('{"id": 1, "cost": 5}\n', ("--format", "jsonl", "--map", "cost=price"), 5),
    ('{"id": 1}\n', ("--format", "jsonl", "--value", "price=5"), 5),
    ("id,price\n1,9\n", ("--line-column", "price"), 2)])
def test_a_column_that_a_flag_fills_is_loaded_though_its_field_is_ignored(db, creates, data, flags,
                                                                          wanted):
    if not creates:
        db.sql("CREATE TABLE t (id int, price int)")
    db.load("t", data, "--create", "--ignore-column", "price", *flags, "--where",
            "price IS NOT NULL").check()
    assert stored(db) == [(1, wanted)]
