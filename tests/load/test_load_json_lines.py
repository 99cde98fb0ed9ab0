"""JSON Lines. The server's own reading of each line, as jsonb, is the answer."""

import gzip
import json
import random

import pytest


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


COLUMNS = """id int, n numeric, f float8, b bool, s text, at timestamptz, doc jsonb, raw json,
             numbers numeric[], words text[], docs jsonb[]"""


def random_line(rng, number):
    def text():
        return json.dumps("".join(rng.choices('ab "\\/\t\n\x01{},é€😀', k=rng.randrange(20))),
                          ensure_ascii=rng.random() < 0.5)

    def figure():
        return rng.choice(["0", "-0.0", "1E+3", "2.50e-7", str(rng.getrandbits(100)),
                           f"-0.{rng.getrandbits(120)}"])

    def blank():
        return rng.choice(["", "", " ", " \t"])

    def array(item, count=None):
        items = ("null" if rng.random() < 0.1 and not count else item()
                 for _ in range(count or rng.randrange(4)))
        return f"[{blank()}{(blank() + ',' + blank()).join(items)}]"

    def anything():
        return rng.choice([text, figure, lambda: "true", lambda: array(anything),
                           lambda: f"{{{text()}{blank()}:{anything()}}}", lambda: "{}"])()

    members = {"n": figure(), "f": figure(), "b": rng.choice(["true", "false"]), "s": text(),
               "at": '"2024-02-29T12:00:00.5+01:00"', "doc": anything(), "raw": anything(),
               "numbers": rng.choice([array(figure), array(lambda: array(figure, 2), 3)]),
               "words": array(text), "docs": array(lambda: f'{{"k":{anything()}}}')}
    pairs = [("\\u0069d" if number % 7 == 0 else "id", number),
             *((key, "null" if rng.random() < 0.1 else value) for key, value in members.items()
               if rng.random() < 0.8)]
    if number % 3 == 0:
        rng.shuffle(pairs)
    return "{" + ",".join(f'{blank()}"{k}"{blank()}:{blank()}{v}{blank()}' for k, v in pairs) + "}"


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["--wire", "text"], ["-j3", "--batch-size", "7"]])
def test_lines_are_read_as_the_server_reads_them(db, flags):
    rng = random.Random(len(flags))
    data = [random_line(rng, number) for number in range(1500)]
    db.sql(f"CREATE TABLE t ({COLUMNS})")
    report = db.load("t", "\r\n".join(data), *flags).check().report
    assert report["inputs"][0]["detected"] == "JSON Lines"
    # The server writes a string's escapes anew for a json column, where pghaul keeps them.
    row = "(id, n, f, b, s, at, doc, raw::jsonb, numbers, words, docs)::text"
    assert db.rows(f"SELECT {row} FROM t ORDER BY id") == db.rows(
        f"""SELECT {row} FROM unnest(%s::json[]) line, json_populate_record(NULL::t, line)
            ORDER BY id""", [data])


@pytest.mark.parametrize("line, cause", [
    ('{"id": 2, "s": "cut', "the line ends too soon"),
    ('{"id": 2,}', "a key in double quotes was expected"),
    ("{'id': 2}", "a key in double quotes was expected"),
    ('{"id": 02}', "a comma or a closing brace was expected"),
    ('{"id": 2.}', "a value was expected"),
    ('{"id": 2} {"id": 3}', "there is more after the line's value"),
    ('{"id": 2, "doc": [1,]}', "a value was expected"),
    ('{"id": 2, "doc": [1}}', "a comma or a closing bracket was expected"),
    ('{"id": 2, "s": "a\tb"}', "control character"),
    ('{"id": 2, "s": "\\x"}', "invalid escape"),
    ('{"id": 2, "s": "\\u0000"}', 'column "s": the value holds a NUL'),
    ('{"id": 2, "s": "\\ud83d"}', "half of a surrogate pair"),
    ('{"id": 2, "ID": 3}', 'column "id": the line has two keys'),
    ('{"id": 2.5}', 'column "id"'),
    ('{"id": [2]}', 'column "id"'),
    ('{"id": 2, "at": "03/04/2024"}', "ambiguous date"),
    ('{"id": 2, "at": 1700000000}', "--column-format"),
    ('{"id": 2, "numbers": [[1], [2, 3]]}', 'column "numbers"'),
    ('{"id": 2, "days": [1704100101]}', "no unit"),
    ('{"id": 2, "took": 5000}', "no unit"),
    ("[2]", "an object was expected"),
    ('{"doc": ' + "[" * 100000 + "]" * 100000 + "}", "nested more than 1000 deep"),
], ids=lambda value: value[:30])
def test_a_bad_line_spoils_only_itself(db, line, cause):
    db.sql(f"CREATE TABLE t ({COLUMNS}, days date[], took interval)")
    path = db.file('{"id": 1}\n' + "\n" * 1000 + line + '\n{"id": 3.0}\n')
    stderr = db.load("t", path).check(1).stderr
    assert f"{path}:1002: " in stderr and cause in stderr
    rejects = db.path("rejects")
    report = db.load("t", path, "--rejects", rejects).check(3).report
    assert db.rows("SELECT id FROM t ORDER BY 1") == [(1,), (3,)]
    assert rejects.read_text() == line + "\n" and report["skipped"] == 1000


@pytest.mark.parametrize("before", [0, 5000])
def test_an_unknown_key_is_an_unknown_column_wherever_it_comes(db, before):
    db.sql("CREATE TABLE t (id int, user_name text)")
    data = lines(*[{"id": 1}] * before, {"id": 2, "userName": "x", "other": 3})
    for flags in ([], ["--rejects", db.path("rejects")]):
        assert 'no column "other"' in db.load("t", data, *flags).check(1).stderr
    for flags in (["--ignore-unknown-columns"], ["--ignore-column", "other"],
                  ["--columns", "id, user_name"]):
        db.load("t", data, "--truncate", *flags).check()
        assert db.rows("SELECT count(*), max(user_name) FROM t") == [(before + 1, "x")]
    db.load("t", data, "--truncate", "--map", "other=user_name",
            "--ignore-column", "userName").check()
    assert db.value("SELECT max(user_name) FROM t") == "3"


def test_many_different_keys_are_all_told_apart(db):
    db.sql("CREATE TABLE t (id int, k4999 int)")
    data = lines(*({"id": n, f"k{n}": n} for n in range(6000)))
    db.load("t", data, "--ignore-unknown-columns").check()
    assert db.rows("SELECT id, k4999 FROM t WHERE k4999 IS NOT NULL") == [(4999, 4999)]


def test_a_missing_key_is_null_and_a_column_that_none_names_has_its_default(db):
    db.sql("CREATE TABLE t (n serial, a int DEFAULT 7, b int)")
    db.load("t", lines({"a": 1}, {"b": 2})).check()
    assert db.rows("TABLE t") == [(1, 1, None), (2, None, 2)]
    late = lines(*[{"b": 0}] * 1000, {"a": 5})
    stderr = db.load("t", late, "--truncate", "-1").check(1).stderr
    assert ':1001: column "a" is not being loaded' in stderr and "--columns" in stderr
    db.load("t", late, "--truncate", "--columns", "a, b").check()
    assert db.rows("SELECT count(*), sum(a) FROM t") == [(1001, 5)]


def test_an_upsert_leaves_alone_the_columns_that_no_key_names(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 1, 1)")
    flags = ("--on-conflict", "update", db.file(""), db.file(lines({"id": 2, "a": 5})))
    assert "its columns differ" in db.load("t", lines({"id": 1}), *flags).check(1).stderr
    db.load("t", lines({"id": 1, "a": 6}), *flags).check()
    assert db.rows("TABLE t ORDER BY id") == [(1, 6, 1), (2, 5, None)]


def test_json_column_takes_each_whole_line(db):
    data = '{"b": 1.10,  "a": null}\n\n[1, "x"]\n"text"\n'
    db.sql("CREATE TABLE t (n serial, line text); CREATE TABLE lone (doc jsonb)")
    db.load("t", data, "--json-column", "line").check()
    assert db.rows("TABLE t") == [(1, '{"b": 1.10,  "a": null}'), (2, '[1, "x"]'), (3, '"text"')]
    assert ":1: invalid JSON" in db.load("t", '{"a": \n', "--json-column", "line").check(1).stderr
    db.load("made", data, "--json-column", "doc", "--create").check()
    assert db.value("SELECT count(*) FROM made WHERE doc ->> 'b' = '1.10'") == 1
    db.load("lone", lines({"a": 1, "b": 2})).check()
    assert db.rows("TABLE lone") == [({"a": 1, "b": 2},)]


@pytest.mark.parametrize("is_piped", [False, True])
def test_create_takes_the_types_that_the_values_have(db, is_piped):
    data = lines({"Id": 1, "zip": "01234", "n": 1, "on": "2024-01-02", "mixed": 1, "tags": [1]},
                 {"Id": 2, "n": 10 ** 30, "on": None, "mixed": "a", "tags": "x", "ok": True,
                  "at": "2024-01-02T03:04:05Z", "count": "12", "none": None})
    db.load("t", None if is_piped else data, "--create", stdin=data if is_piped else None).check()
    assert db.value("""SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)
                       FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0""") == (
        "id bigint, zip text, n numeric, on date, mixed text, tags jsonb, ok boolean, "
        "at timestamp with time zone, count text, none text")
    assert db.rows("SELECT zip, n, tags FROM t") == [("01234", 1, [1]), (None, 10 ** 30, "x")]


@pytest.mark.parametrize("encode", [
    lambda text: b"\xef\xbb\xbf" + text.encode().replace(b"\n{", b"\n\xef\xbb\xbf{"),
    lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode()),
    lambda text: "\n  " + text.rstrip()], ids=["marks", "utf-16", "gzip", "blanks"])
def test_a_file_as_it_is_saved_gives_the_same_rows(db, encode):
    db.sql("CREATE TABLE t (s text)")
    db.load("t", encode('{"s": "é"}\n{"s": "' + "x" * 2_000_000 + '"}\n')).check()
    assert db.rows("SELECT length(s), left(s, 1) FROM t ORDER BY 1") == [(1, "é"), (2_000_000, "x")]


def test_what_is_not_json_lines_is_refused_by_name(db):
    db.sql("CREATE TABLE t (a int, b int)")
    rows = [{"a": 1, "b": 2}] * 2
    for data in (json.dumps(rows), json.dumps(rows, indent=1), json.dumps(rows[0], indent=1)):
        assert "not one object on each line" in db.load("t", data).check(1).stderr
    assert "only with --force-null" in db.load("t", lines(*rows), "--null", "NA").check(2).stderr
    assert "no key for a column" in db.load("t", '{"c": 1}', "--columns", "a").check(1).stderr
    assert "--trim has no meaning" in db.load("t", lines(*rows), "--trim").check(2).stderr
    assert "longer than the limit" in db.load(
        "t", lines(*rows, {"a": " " * 2000}), "--max-record-size", "1kB").check(1).stderr


def test_the_name_tells_a_file_whose_first_line_is_damaged(db):
    db.sql("CREATE TABLE t (a text)")
    path = db.file('a": 1}\n{"a": 2}\n', "events.jsonl")
    db.load("t", path, "--rejects", db.path("rejects")).check(3)
    assert db.rows("TABLE t") == [("2",)]


def test_flags_for_values_apply_to_strings_and_numbers(db):
    db.sql("CREATE TABLE t (n int, at timestamptz, day date)")
    db.load("t", lines({"n": "N/A", "at": 1700000000123, "day": "03/04/2024"}), "--null", "N/A",
            "--force-null", "n", "--column-format", "at=epoch-ms", "--date-order", "dmy").check()
    assert db.value("SELECT t::text FROM t") == '(,"2023-11-14 22:13:20.123+00",2024-04-03)'


@pytest.mark.threaded
def test_shards_resume_and_a_dry_run_writes_nothing(db):
    db.sql("CREATE TABLE t (id int CONSTRAINT gate CHECK (id <> 9000))")
    path = db.file(lines(*({"id": n} for n in range(12000))))
    assert "dialect: jsonl" in db.load("t", path, "--dry-run").check().stdout
    flags = ("--commit-size", "500", "-j2")
    db.load("t", path, "--shard", "1/2", *flags).check()
    db.load("t", path, "--shard", "0/2", *flags).check(1)
    db.sql("ALTER TABLE t DROP CONSTRAINT gate")
    db.load("t", path, "--shard", "0/2", "--resume", "--batch-size", "1kB").check()
    assert db.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(12000, 12000)]
