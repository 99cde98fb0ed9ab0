"""--rejects sets aside just the rows that the server refuses, and loads each other row once."""

import os
import random
import re
import resource
import signal

import psycopg2
import pytest

SCHEMA = """
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE parent (id int PRIMARY KEY);
INSERT INTO parent VALUES (1), (2);
CREATE TABLE t (id int NOT NULL, part int, day date, n numeric(5, 2), name varchar(5), note text,
    doc jsonb, feel mood, size positive, even int CHECK (even % 2 = 0), now int REFERENCES parent,
    later int REFERENCES parent DEFERRABLE INITIALLY DEFERRED, slot int)"""
SHAPES = {
    "plain": "",
    "keyed": "; ALTER TABLE t ADD PRIMARY KEY (id),"
             " ADD EXCLUDE USING gist (int4range(slot, slot + 2) WITH &&)",
    "partitioned": """ PARTITION BY LIST (part); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)""",
    "triggered": """; CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.note = 'raise' THEN RAISE 'no'; ELSIF NEW.note = 'drop' THEN RETURN NULL; END IF;
        NEW.id = coalesce(NEW.id, -1); RETURN NEW; END $$;
        CREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION vet()""",
}

# For each column, the usual values and the odd ones. Some of the odd ones are valid.
VALUES = {
    "id": (None, [None, b"x", b"1.5", b"99999999999", b"\xc3\xa9", b"3", b"4"]),
    "part": ([b"1", b"2"], [b"3", None]),
    "day": ([b"2024-02-29", None], [b"2023-02-29", b"Jan 5 2020", b"20200105", b"it's", b"\xff"]),
    "n": ([b"1.25", b"-999.99"], [b"1000", b"999.999", b"1e3", b"0001.5", b"abc", b"NaN"]),
    "name": ([b"abcde", b""], [b"abcdef", b"abcde   ", "ééééé".encode(), "éééééé".encode()]),
    "note": ([b"plain", b"two\nlines", b'a "b", c\\', b"x\r\ny", None],
             [b"\xff\xfe", b"a\0b", b"raise", b"drop"]),
    "doc": ([b'{"a": 1}', b"[]"], [b"{", b'"\\u0000"']),
    "feel": ([b"sad", b"glad"], [b"mad"]),
    "size": ([b"7"], [b"0", b"-1"]),
    "even": ([b"2"], [b"3"]),
    "now": ([b"1", None], [b"9"]),
    "later": ([b"2"], [b"9"]),
    "slot": (None, [b"9", b"10", b"31"]),
}
PARTS = ("--commit-size", "100", "--batch-size", "30")


def spell(value, form):
    if form == "csv":
        return b"" if value is None else b'"%s"' % value.replace(b'"', b'""')
    if value is None:
        return b"\\N"
    return value.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")


def make_records(dice, columns, numbers, form, ending):
    rate = dice.choice([0.05, 0.3, 0.9])
    for number in numbers:
        row = {name: dice.choice(usual) if usual else b"%d" % (3 * number)
               for name, (usual, _) in VALUES.items()}
        while dice.random() < rate * 0.7:
            name = dice.choice(columns)
            row[name] = dice.choice(VALUES[name][1])
        fields = [spell(row[name], form) for name in columns]
        if dice.random() < rate / 8:
            fields = dice.choice([fields[:-1], fields + [b"1"]])
        yield (b"," if form == "csv" else b"\t").join(fields) + ending


def is_accepted(db, target, record, options):
    """The server would cut a value off at a NUL byte, where pghaul promises an error."""
    try:
        return b"\0" not in record and db.copy(target, record, options) >= 0
    except psycopg2.DatabaseError:
        return False


def contents(db):
    return db.rows("SELECT t::text FROM t ORDER BY 1")


def count(db):
    return db.value("SELECT count(*) FROM t")


def log_of(bad):
    return bad.with_name(bad.name + ".log")


def load(db, source, *flags, code=3, table="t", **options):
    """Returns the result, and the path of the rejects."""
    bad = db.path("bad.csv")
    return db.load(table, source, "--rejects", bad, *flags, **options).check(code), bad


def numbered(total, is_bad=lambda n: False):
    return "".join(f"{'x' if is_bad(n) else ''}{n},v\n" for n in range(1, total + 1))


@pytest.fixture
def table(db):
    db.sql("CREATE TABLE t (id int NOT NULL, v varchar(5))")
    return db


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(int(os.environ.get("PGHAUL_REJECTS_SEEDS", 20))))
def test_the_verdicts_are_those_of_the_servers_copy_of_each_row(db, other, seed):
    dice = random.Random(seed)
    shape = list(SHAPES)[seed % len(SHAPES)]
    form, encoding = dice.choice(["csv", "csv", "text"]), dice.choice(["UTF8", "UTF8", "LATIN1"])
    ending, skip = dice.choice([b"\n", b"\r\n"]), dice.choice([0, 2])
    flags = ["--format", form, "--encoding", encoding, "--skip", skip, "--header",
             "--wire", dice.choice(["auto", "auto", "text"]),
             *dice.choice([[], ["--batch-size", 1], ["--batch-size", 17], ["--batch-size", "2kB"]])]
    manner = dice.choice(["-1", "-j1", "-j3", "-j1 --commit-size 25", "-j3 --commit-size 3kB"])
    # Which of two rows keeps a key depends on their order.
    flags += (manner.replace("-j3", "-j1") if shape == "keyed" else manner).split()
    for each in (db, other):
        each.sql(SCHEMA + SHAPES[shape])

    paths, refused, total = [], {}, 0
    for _ in range(dice.choice([1, 2])):
        columns = dice.sample(list(VALUES), len(VALUES))
        head = b"\n" * skip + ("," if form == "csv" else "\t").join(columns).encode() + ending
        records = list(make_records(dice, columns, range(total, total + 150), form, ending))
        paths.append(db.file(b"junk" * (skip > 0) + head + b"".join(records)))
        total, line = total + len(records), skip + 2
        for record in records:
            if not is_accepted(other, f"t ({', '.join(columns)})", record,
                               f"FORMAT {form}, ENCODING '{encoding}'"):
                refused[str(paths[-1]), line] = head, record
            line += record.count(b"\n")

    result, bad = load(db, paths[-1], *flags, *paths[:-1])
    assert contents(db) == contents(other)
    assert [result.report[key] for key in ("status", "rows", "rejected", "skipped")] == [
        "rejects", count(other), len(refused), total - count(other) - len(refused)]

    places = [(name, int(line))
              for name, line in re.findall(r"^(.*?):(\d+): .+\n", log_of(bad).read_text(), re.M)]
    assert sorted(places) == sorted(refused)
    sheets = {}
    for head, record in map(refused.get, places):
        sheets[head] = sheets.get(head, head) + record
    assert [bad.with_name(bad.name + suffix).read_bytes()
            for suffix in ["", ".2"][:len(sheets)]] == list(sheets.values())


def test_the_log_gives_file_line_column_and_reason(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(3), n numeric(3, 1))")
    path = db.file('id,v,n\n1,"a\nb",1\nx,a,1\n2,long,1\n,a,1\n3,a\n4,a,100\n1,a,1\n5,a,1')
    _, bad = load(db, path)
    expected = [(4, "id", "invalid input"), (5, "v", "too long"), (6, "id", "not-null"),
                (7, "n", "missing data"), (8, "n", "overflow"), (9, "id", "duplicate key")]
    lines = log_of(bad).read_text().splitlines()
    assert len(lines) == len(expected)
    for text, (line, column, reason) in zip(lines, expected):
        assert text.startswith(f'{path}:{line}: column "{column}": ') and reason in text


def test_a_corrected_file_loads_with_the_same_flags(table):
    flags = ("--skip", 2, "--delimiter", ";", "--encoding", "LATIN1")
    _, bad = load(table, b'a title\n\nv;id\r\na;1\r\n"\xe9\n";x2\r\nc;3\r\nd;x4', *flags)
    bad.write_bytes(bad.read_bytes().replace(b"x", b""))
    result, rest = load(table, bad, *flags, code=0)
    assert table.rows("TABLE t ORDER BY id") == [(1, "a"), (2, "é\n"), (3, "c"), (4, "d")]
    assert (result.report["status"], rest.read_text(), log_of(rest).read_text()) == ("ok", "", "")


def test_wire_binary_sets_bad_values_aside_but_fails_at_a_valid_one_that_needs_text(db):
    db.sql("CREATE TABLE t (day date)")
    result, bad = load(db, "2020-01-01\nnever\né\n", "--wire", "binary")
    assert (bad.read_text(), result.report["tables"][0]["wire"]) == ("never\né\n", "binary")
    result, _ = load(db, "Jan 5 2020\n", "--wire", "binary", code=1)
    assert "can't be sent as binary" in result.stderr and count(db) == 1


@pytest.mark.parametrize("wire", ["auto", "text"])
def test_common_faults_make_no_other_row_go_twice(db, wire):
    db.sql("CREATE TABLE t (id int NOT NULL, v varchar(3), n numeric(3, 1), place serial)")
    faults = ["1,long,1\n", ",a,1\n", "1,a,100\n", "1,a\n"]
    load(db, "id,v,n\n" + "".join("1,abc  ,99.9\n" * 100 + row for row in faults), "--wire", wire)
    assert count(db) == 400 and db.value("SELECT last_value FROM t_place_seq") <= 404


def test_a_doubtful_row_that_proves_good_keeps_its_place(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, day date)")
    _, bad = load(db, "7,never\n1,Jan 5 2020\n1,2021-01-01\n2,2021-01-01\n", "--batch-size", 1)
    assert db.copy_out("t") == b"1,2020-01-05\n2,2021-01-01\n"
    assert bad.read_text() == "7,never\n1,2021-01-01\n"


@pytest.mark.threaded
@pytest.mark.parametrize("most, code, rows", [(0, 1, 0), (9, 1, 0), (10, 3, 990)])
def test_past_max_rejects_the_table_is_unchanged(table, most, code, rows):
    result, _ = load(table, numbered(1000, lambda n: n % 100 == 0), "--max-rejects", most, "-j3",
                     "--batch-size", 50, code=code)
    assert count(table) == rows and ("--max-rejects" in result.stderr) == (code == 1)


def test_an_open_quote_fails_the_load(table):
    load(table, '1,a\n2,"b\n3,c\n', code=1)
    assert count(table) == 0


def test_a_fault_that_is_no_rows_own_fails_the_load(db):
    db.sql("CREATE TABLE t (id int, v text, place serial); ALTER SEQUENCE t_place_seq MAXVALUE 5")
    result, _ = load(db, "id,v\n" + numbered(10), code=1)
    assert "maximum value" in result.stderr and count(db) == 0


@pytest.mark.threaded
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("flags", [(), PARTS, ("--truncate",)])
def test_keys_repeated_across_workers_are_rejected(db, piped, flags):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int)")
    keys = random.Random(1).choices(range(600), k=900)
    lines = [f"{key},{n}\n" for n, key in enumerate(keys)]
    source, stdin = (None, "".join(lines)) if piped else ("".join(lines), None)
    result, bad = load(db, source, "-j4", "--batch-size", 30, *flags, stdin=stdin)
    assert (count(db), result.report["rejected"]) == (len(set(keys)), 900 - len(set(keys)))
    assert result.report["rows"] == count(db)
    assert sorted((db.copy_out("t") + bad.read_bytes()).decode().splitlines(True)) == sorted(lines)


TREE = "CREATE TABLE t (id int PRIMARY KEY, a int REFERENCES t, b int REFERENCES t)"
SPLIT = """ PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (%d);
    CREATE TABLE high PARTITION OF t DEFAULT"""


def family(rows):
    return "".join(",".join("" if n is None else str(n) for n in row) + "\n" for row in rows)


@pytest.mark.parametrize("schema, target", [
    (TREE, "t"),
    (TREE.replace("t,", "t DEFERRABLE INITIALLY DEFERRED,"), "t"),
    (TREE + SPLIT % 60, "t"),
    (TREE + SPLIT % 1000, "low"),
], ids=["plain", "deferred", "partitioned", "partition"])
@pytest.mark.parametrize("seed", range(2))
def test_only_true_orphans_and_their_descendants_are_rejected(db, schema, target, seed):
    db.sql(schema)
    dice = random.Random(seed)
    rows = [(n, dice.choice([None, *[dice.randrange(105)] * 3]),
             dice.choice([None, None, None, dice.randrange(105)])) for n in range(100)]
    rows += [(200 + n, 200 + (n + 1) % 10, None) for n in range(10)]
    rows += [(300 + n, 300 + (n + 1) % 10, 999 if n == 4 else None) for n in range(10)]
    dice.shuffle(rows)
    kept = rows
    for _ in rows:
        present = {None, *(row[0] for row in kept)}
        kept = [row for row in kept if present >= set(row)]

    result, bad = load(db, family(rows), "--batch-size", 7, table=target)
    assert db.rows("TABLE t ORDER BY id") == sorted(kept)
    assert sorted(bad.read_text().split()) == sorted(family(set(rows) - set(kept)).split())
    assert (result.report["rows"], result.report["rejected"]) == (len(kept), len(rows) - len(kept))
    assert log_of(bad).read_text().count("foreign key") == len(rows) - len(kept)


@pytest.mark.parametrize("last, loaded", [(None, 200), (0, 200), (999, 0)],
                         ids=["chain", "ring", "broken"])
def test_a_chain_that_comes_twice_is_settled_in_few_tries_for_each_row(db, last, loaded):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a int REFERENCES t, place serial)")
    rows = [(n, n + 1) for n in range(199)] * 2 + [(199, last)]
    result, _ = load(db, "id,a\n" + family(rows), "--batch-size", 10)
    assert (count(db), result.report["rejected"]) == (loaded, len(rows) - loaded)
    assert db.value("SELECT last_value FROM t_place_seq") < 15 * len(rows)


def test_a_parent_may_come_later_when_a_default_makes_the_key(db):
    db.sql("CREATE TABLE t (n int, a int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY,"
           " FOREIGN KEY (a) REFERENCES t)")
    _, bad = load(db, "1,2\n2,3\n7,8\n3,4\n4,\n", "--batch-size", 1)
    assert (count(db), bad.read_text()) == (4, "7,8\n")


def test_the_reason_names_the_parent_that_never_came(db):
    db.sql(TREE)
    _, bad = load(db, "1,2,9\n" + family((n, None, None) for n in range(8, 1, -1)),
                  "--batch-size", 1)
    assert "(b)=(9)" in log_of(bad).read_text()


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["-j1 --batch-size 7", "-j3 --commit-size 1kB"])
def test_a_resume_neither_loses_nor_repeats_a_reject(table, flags):
    data = "id,v\n" + numbered(3000, lambda n: n % 30 == 0)
    path = table.file(data)
    result, bad = load(table, path, "-j3", *PARTS, "--max-rejects", 60, code=1)
    assert result.report["status"] == "partial"
    assert "needs --rejects" in table.load("t", path, "--resume").check(1).stderr
    bad.write_text("lost")

    result = table.load("t", path, "--resume", "--rejects", bad, *flags.split()).check(3)
    header, *lines = bad.read_text().splitlines()
    assert (header, sorted(lines)) == ("id,v", sorted(re.findall("x.*", data)))
    assert re.findall(r'"(x\d+)"', log_of(bad).read_text()) == [line[:-2] for line in lines]
    assert result.report["rejected"] == 100
    assert table.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(2900, 2900)]


@pytest.mark.parametrize("suffix", ["", ".log", ".2"])
@pytest.mark.parametrize("link", [os.rename, os.link, os.symlink])
def test_an_input_is_never_overwritten(table, suffix, link):
    first, path, bad = table.file("id,v\nx,a\n"), table.file("v,id\na,x\n"), table.path("bad")
    link(path, f"{bad}{suffix}")
    path = path if path.exists() else bad.with_name(bad.name + suffix)
    assert "overwrite an input" in table.load("t", path, "--rejects", bad, first).check(2).stderr
    assert path.read_text() == "v,id\na,x\n"


def test_standard_input_is_never_overwritten(table):
    path = table.file("x,a\n")
    with open(path) as stdin:
        result = table.load("t", None, "--rejects", path, stdin=stdin).check(2)
    assert "would overwrite an input" in result.stderr
    assert path.read_text() == "x,a\n"


@pytest.mark.parametrize("suffix", ["", ".log"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_report_is_never_overwritten(table, suffix, linked):
    bad = table.path("bad")
    report = table.path("report") if linked else f"{bad}{suffix}"
    if linked:
        os.symlink(report, f"{bad}{suffix}")
    result = table.load("t", "1,a\nx,a\n", "--rejects", bad, "--report", report).check(2)
    assert "also a report" in result.stderr and count(table) == 0


def test_the_log_may_not_be_a_link_to_the_rows(table):
    bad = table.path("bad")
    log_of(bad).symlink_to(bad)
    assert "the same file" in table.load("t", "x,a\n", "--rejects", bad).check(2).stderr


def test_a_file_that_can_not_be_created_fails_before_the_truncate(table):
    table.sql("INSERT INTO t VALUES (0, 'old')")
    result = table.load("t", numbered(100), "--truncate", "-j2", "--batch-size", 10,
                        "--rejects", table.path("missing") / "bad").check(1)
    assert "could not write the rejects file" in result.stderr and count(table) == 1


@pytest.mark.parametrize("flags", [(), ("--commit-size", 50), ("--commit-size", 500)])
def test_a_file_that_can_not_be_written_fails_before_the_commit(table, flags):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = table.pghaul("load", "-t", "t", "-j1", "--rejects", table.path("bad"), *flags,
                          table.file("1,a\n2,b," + "c" * 2500 + "\n" + numbered(100)),
                          preexec_fn=limit_files).check(1)
    assert "could not write the rejects file" in result.stderr and count(table) == 0


def test_a_dry_run_counts_and_writes_nothing(table):
    bad = table.file("kept")
    result = table.load("t", "1,a\n2\n3,c\n", "--dry-run", "--rejects", bad)
    assert (result.report["rows"], result.report["rejected"]) == (2, 1)
    assert (bad.read_text(), log_of(bad).exists(), count(table)) == ("kept", False, 0)


@pytest.mark.threaded
@pytest.mark.parametrize("flags", ["-j1", "-j3", "-1", "-j1 --commit-size 10"])
def test_truncate_wants_one_row_of_the_first_batch_to_parse(table, flags):
    flags = ("--truncate", "--no-header", "--batch-size", 10, *flags.split())
    table.sql("INSERT INTO t VALUES (0, 'old')")
    for wrong in ["1:a\n", "a,1\n", "1,too long\n2\n"]:
        path = table.file(wrong * 50)
        result, _ = load(table, path, *flags, code=1)
        assert f"{path}:1: " in result.stderr and "no row of the first batch" in result.stderr
        assert table.rows("TABLE t") == [(0, "old")]
    result, _ = load(table, numbered(50, lambda n: n < 10), *flags)
    assert (result.report["rows"], result.report["rejected"], count(table)) == (41, 9, 41)


def test_a_row_that_waits_for_its_parent_may_end_with_a_delimiter(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t)")
    data = "id;up;\n1;2;\n2;1;\n3;9;\n"
    db.load("t", data, "--rejects", db.path("bad"), "--batch-size", "1").check(3)
    assert db.rows("TABLE t ORDER BY id") == [(1, 2), (2, 1)]
