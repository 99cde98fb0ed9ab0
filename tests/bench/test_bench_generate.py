"""The workloads that `pghaul-bench generate` writes."""

import csv

import pytest

import harness

BENCH = harness.BUILD / "pghaul-bench"


def generate(workload, *flags):
    return harness.run(BENCH, "generate", "--workload", workload, *flags).check().output


def build(db, workload, *flags):
    db.client("psql", "--set=ON_ERROR_STOP=1", stdin=generate(workload, *flags)).check()


def row_counts(db):
    return {table: db.value(f"SELECT count(*) FROM {table}") for table, in
            db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


def key_counts(db):
    """Primary keys, foreign keys, and other indexes."""
    return db.rows("""
        SELECT count(*) FILTER (WHERE contype = 'p'), count(*) FILTER (WHERE contype = 'f'),
               (SELECT count(*) FROM pg_index WHERE NOT indisunique AND indrelid >= 16384)
        FROM pg_constraint WHERE connamespace = 'public'::regnamespace""")[0]


@pytest.mark.parametrize("workload, bytes_per_row", [("lineitem", 146), ("metrics", 169)])
def test_generated_rows_fit_their_table(db, workload, bytes_per_row):
    data = generate(workload, "--rows", "3000")
    db.sql(generate(workload, "--schema").decode())
    assert db.copy(workload, data) == 3000
    assert db.value(f"SELECT count(DISTINCT t::text) FROM {workload} t") == 3000
    assert len(data) / 3000 == pytest.approx(bytes_per_row, rel=0.03)


def test_lineitem_is_spelled_as_the_server_writes_it_and_has_a_key(db):
    data = generate("lineitem", "--rows", "3000")
    db.sql(generate("lineitem", "--schema").decode())
    db.sql("ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)")
    db.copy("lineitem", data)
    assert db.copy_out("(SELECT * FROM lineitem ORDER BY l_orderkey, l_linenumber)") == data
    assert b'"' in data


def test_metrics_has_four_floats_of_15_to_17_digits():
    rows = [line.split(b",") for line in generate("metrics", "--rows", "500").splitlines()]
    assert {len(field.replace(b".", b"")) for row in rows for field in row[3:7]} == {15, 16, 17}


def test_the_awkward_shapes_are_as_described(db):
    data = {name: generate(name, "--rows=300") for name in ("documents", "sparse", "visits")}
    for name, rows in data.items():
        db.sql(generate(name, "--schema").decode())
        assert db.copy(name, rows) == 300

    assert 4000 < len(data["documents"]) / 300 < 7000
    for text in ("body", "thread #>> '{replies,0,text}'"):
        for pattern in ('"', r"\n", r"[^\x01-\x7f]"):
            assert db.value(f"SELECT count(*) FROM documents WHERE {text} ~ '{pattern}'") > 50
    columns, filled = db.rows("""SELECT count(DISTINCT key), avg((value IS NOT NULL)::int)::float8
                                 FROM sparse t, json_each_text(to_json(t))""")[0]
    assert columns == 200 and 0.08 < filled < 0.12
    assert b"+" not in data["visits"]
    assert db.rows("SELECT DISTINCT family(client) FROM visits ORDER BY 1") == [(4,), (6,)]


@pytest.mark.parametrize("workload", ["lineitem", "metrics", "documents", "sparse", "visits",
                                      "embeddings"])
def test_rows_depend_on_the_seed_and_not_on_their_number(workload):
    data = generate(workload, "--rows=100", "--seed=7")
    assert generate(workload, "--rows=1000", "--seed=7").startswith(data)
    others = generate(workload, "--rows=100")
    assert all(len(line) < 40 for line in set(data.splitlines()) & set(others.splitlines()))


def test_scale_multiplies_the_standard_size():
    assert generate("lineitem", "--scale", "0.001").count(b"\n") == 3000
    assert generate("metrics", "--scale", "0.001").count(b"\n") == 2000


def test_warehouse_has_the_proportions_and_keys_of_tpch(db):
    build(db, "warehouse", "--scale=0.002")
    assert row_counts(db) == {"region": 5, "nation": 25, "supplier": 10, "customer": 150,
                              "part": 200, "partsupp": 800, "orders": 1502, "lineitem": 6000}
    assert key_counts(db) == (8, 8, 4)
    assert db.value("SELECT count(DISTINCT l_orderkey) FROM lineitem") == 1502
    assert len(db.client("pg_dump").check().output) == pytest.approx(614e6 * 0.002, rel=0.05)


@pytest.mark.parametrize("rows", [1, 29, 3001])
def test_warehouse_keeps_its_keys_at_any_size(db, rows):
    build(db, "warehouse", f"--rows={rows}")
    assert row_counts(db)["lineitem"] == rows


@pytest.mark.parametrize("workload, scale", [("many", 0.01), ("latency", 0.1)])
def test_many_scales_by_tables_of_50_rows(db, workload, scale):
    build(db, workload, f"--scale={scale}")
    assert list(row_counts(db).values()) == [50] * 30
    assert key_counts(db) == (30, 27, 30)
    assert db.rows("SELECT last_value FROM pg_sequences") == [(50,)] * 30


@pytest.mark.parametrize("workload, tables", [("warehouse", 8), ("many", 3)])
def test_a_database_follows_its_seed_and_its_schema_has_no_rows(db, workload, tables):
    script = generate(workload, "--rows=101", "--seed=7")
    assert script == generate(workload, "--rows=101", "--seed=7")
    assert script != generate(workload, "--rows=101")
    build(db, workload, "--rows=101", "--schema")
    assert list(row_counts(db).values()) == [0] * tables
    assert key_counts(db)[0] == tables


@pytest.mark.parametrize("flag", ["--rows=10", "--schema"])
def test_generate_reports_a_full_disk(flag):
    with open("/dev/full", "wb") as full:
        result = harness.run(BENCH, "generate", "--workload=metrics", flag, stdout=full)
    assert "No space left" in result.check(1).stderr


def test_embeddings_have_768_elements_of_8_digits_and_about_unit_length():
    rows = list(csv.reader(generate("embeddings", "--scale=0.001").decode().splitlines()))
    assert [int(number) for number, _ in rows] == list(range(1, 31))
    for _, vector in rows:
        elements = vector.strip("[]").split(",")
        digits = [len(element.lstrip("-0.")) for element in elements]
        assert len(elements) == 768 and max(digits) == 8 and sum(digits) / 768 > 7.7
        assert sum(float(element) ** 2 for element in elements) == pytest.approx(1, abs=0.2)
