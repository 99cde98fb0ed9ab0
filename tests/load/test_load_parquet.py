"""Parquet. pyarrow writes the files, and the server's COPY of each value's text is the answer."""

import datetime
import decimal
import gzip
import json
import math
import random
import struct
import uuid

import pytest

import harness
from arrow import parquet, with_arrow, write_parquet

D = decimal.Decimal
UTC = datetime.timezone.utc


def copy_texts(db, table, *columns):
    lines = (",".join("" if text is None else '"' + str(text).replace('"', '""') + '"'
                      for text in row) + "\n" for row in zip(*columns))
    db.copy(table, "".join(lines))


def texts_of(db, table):
    return db.rows(f"SELECT x::text FROM {table} x ORDER BY id")


def types_of(db, table):
    return db.rows("""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                      WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum""", [table])


def float4(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def doubles():
    rng = random.Random(1)
    return [0.0, -0.0, 0.1, 1e15, 1e16, 1e-5, 5e-324, 1.7976931348623157e308, 123456.789, math.inf,
            -math.inf, math.nan, *(round(rng.uniform(-1e6, 1e6), n % 9) for n in range(200)),
            *(struct.unpack("d", rng.randbytes(8))[0] for _ in range(200))]


def decimals(precision, scale):
    rng = random.Random(precision)
    digits = [0, 1, -1, 10 ** precision - 1, 1 - 10 ** precision,
              *(rng.randrange(-10 ** n + 1, 10 ** n) for n in range(1, precision + 1))]
    return [D(f"{n}e-{scale}") for n in digits]


def case(arrow, values, columns, texts=None, **options):
    return [pytest.param(arrow, values, column, texts or values, options, id=f"{arrow} {column}")
            for column in columns.split("; ")]


def decimal_case(kind, precision, scale, columns, **options):
    values = decimals(precision, scale)
    return case(f"{kind}({precision}, {scale})", values, columns, [f"{v:f}" for v in values],
                **options)


MOMENTS = ["1969-12-31 23:59:59.999", "2024-02-29 12:00:00", "0001-01-01 00:00:00",
           "9999-12-31 23:59:59.5"]
AS_DATETIMES = [datetime.datetime.fromisoformat(text.ljust(23, "0") if "." in text else text)
                for text in MOMENTS]
NANOS = [-1, 1500, 2500, 1_700_000_000_123_456_789, 1000]
NANO_TEXTS = ["1969-12-31 23:59:59.999999999", "1970-01-01 00:00:00.0000015",
              "1970-01-01 00:00:00.0000025", "2023-11-14 22:13:20.123456789",
              "1970-01-01 00:00:00.000001"]
ID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")

SCALARS = [
    *case("bool_()", [True, False], "bool; text; jsonb", ["true", "false"]),
    *case("int8()", [-128, 127, 0], "int2; int8; numeric(5, 2); float4; text"),
    *case("uint8()", [255, 0], "int2"),
    *case("uint32()", [2 ** 32 - 1, 2 ** 31], "int8; numeric; oid"),
    *case("int64()", [-2 ** 63, 2 ** 63 - 1, 10 ** 16, 10 ** 16 - 1, 10000],
          "int8; numeric; float8"),
    *case("uint64()", [2 ** 64 - 1, 2 ** 63, 7], "numeric; text"),
    *case("float64()", doubles(), "float8"),
    *case("float64()", [v for v in doubles() if math.isfinite(v) and v and v != int(v)], "numeric"),
    *case("float64()", [3.0, -7.0, 2.0 ** 53], "int8; text", [3, -7, 2 ** 53]),
    *case("float64()", [0.1, 1 + 2 ** -24, 1e-40, 16777217.0, math.inf], "float4"),
    *case("float32()", [0.1, 1e-45, 3.4e38], "float4; numeric", ["0.1", "1e-45", "3.4e38"]),
    *case("float32()", [123456792.0, 2.0 ** 40], "int8; numeric", [123456792, 2 ** 40]),
    *case("float64()", [2.0 ** 60], "int8", [2 ** 60]),
    *case("timestamp('us')", [0], "jsonb", ['"1970-01-01T00:00:00"']),
    *case("float32()", [0.1], "float8", [float4(0.1)]),
    *case("float16()", [0.1, -65504.0, 2 ** -24, math.inf], "float4; float8",
          [0.0999755859375, -65504, 2 ** -24, "inf"]),
    *decimal_case("decimal128", 9, 2, "numeric; text", store_decimal_as_integer=True),
    *decimal_case("decimal128", 18, 7, "numeric; numeric(20, 3)", store_decimal_as_integer=True),
    *decimal_case("decimal128", 15, 0, "numeric; int8"),
    *decimal_case("decimal128", 12, 12, "numeric"),
    *decimal_case("decimal128", 38, 9, "numeric; float8; text"),
    *decimal_case("decimal256", 76, 40, "numeric"),
    *case("date32()", [0, -719162, -719163, 2932896, 19782, -2440588], "date; timestamp; text",
          ["1970-01-01", "0001-01-01", "0001-12-31 BC", "9999-12-31", "2024-02-29",
           "4714-11-24 BC"]),
    *case("time32('ms')", [0, 86399999], "time; time(1); interval", ["00:00:00", "23:59:59.999"]),
    *case("time64('ns')", [1000, 1500], "time", ["00:00:00.000001", "00:00:00.0000015"]),
    *case("timestamp('ms')", AS_DATETIMES, "timestamp; timestamptz; date; text", MOMENTS),
    *case("timestamp('us', 'Asia/Tokyo')", [at.replace(tzinfo=UTC) for at in AS_DATETIMES],
          "timestamp; timestamptz; text", [text + "+00" for text in MOMENTS]),
    *case("timestamp('ns')", NANOS, "timestamp; text", NANO_TEXTS),
    *case("timestamp('ns', 'UTC')", NANOS, "timestamptz", [text + "Z" for text in NANO_TEXTS],
          use_deprecated_int96_timestamps=True),
    *case("timestamp('us')", AS_DATETIMES, "timestamp(2)", MOMENTS,
          use_deprecated_int96_timestamps=True),
    *case("uuid()", [ID.bytes], "uuid; text", [ID]),
    *case("binary(16)", [ID.bytes], "uuid", [ID]),
    *case("binary()", [b"\0\\\xff", b""], "bytea", ["\\x005cff", ""]),
    *case("binary()", ["é\t".encode()], "text", ["é\t"]),
    *case("string()", ["", "a\tb\\N\n", "é" * 5000], "text; varchar"),
    *case("string()", ["2024-01-02", "today"], "date"),
    *case("json_()", ['{"a": 1.50}'], "jsonb; json"),
    *case("null()", [None], "int4; text"),
    *case("list_(int32())", [[1, None, 3], []], "int4[]; int8[]; numeric[]; text[]",
          ["{1,NULL,3}", "{}"]),
    *case("list_(uint64())", [[1, 2 ** 63, 2], [2 ** 63]], "numeric[]",
          [f"{{1,{2 ** 63},2}}", f"{{{2 ** 63}}}"]),
    *case("list_(float64())", [[0.1, math.nan]], "float8[]; float4[]; numeric[]", ["{0.1,NaN}"]),
    *case("list_(timestamp('ns', 'UTC'))", [[1000, 1500]], "timestamptz[]",
          ['{"1970-01-01 00:00:00.000001Z","1970-01-01 00:00:00.0000015Z"}']),
    *case("list_(string())", [['a"\\', "NULL", None, ""]], "text[]",
          ['{"a\\"\\\\","NULL",NULL,""}']),
    *case("list_(binary())", [[b"\0"]], "bytea[]", ['{"\\\\x00"}']),
    *case("list_(list_(int8()))", [[[1, 2], [3, None]]], "int2[]", ["{{1,2},{3,NULL}}"]),
    *case("list_(struct([('a', int8())]))", [[{"a": 1}, None]], "jsonb[]",
          ['{"{\\"a\\":1}",NULL}']),
    *case("map_(int8(), date32())", [[(1, 0), (2, None)]], "jsonb",
          ['{"1": "1970-01-01", "2": null}']),
]


@pytest.mark.parametrize("arrow, values, column, texts, options", SCALARS)
def test_a_value_is_stored_as_the_server_stores_its_text(shared, arrow, values, column, texts,
                                                         options):
    shared.sql(f"""DROP TABLE IF EXISTS t, expected; SET timezone = 'Europe/Berlin';
                   CREATE TABLE t (id int, v {column}); CREATE TABLE expected (LIKE t)""")
    ids = list(range(len(values) + 1))
    copy_texts(shared, "expected", ids, [*texts, None])
    path = parquet(shared, {"v": (arrow, [*values, None]), "id": ids}, **options)
    zone = ("--set", "timezone=Europe/Berlin", "--truncate")
    for wire in ("auto", "text"):
        shared.load("t", path, "--wire", wire, *zone).check()
        assert texts_of(shared, "t") == texts_of(shared, "expected")

    # The rejects file gives the same values.
    shared.sql("ALTER TABLE t ADD CONSTRAINT few CHECK (v IS NULL) NOT VALID")
    rejects = shared.path("rejects")
    if any(value is not None for value in values):
        shared.load("t", path, "--rejects", rejects, *zone[:2]).check(3)
        shared.sql("ALTER TABLE t DROP CONSTRAINT few")
        shared.load("t", rejects, *zone).check()
        assert texts_of(shared, "t") == texts_of(shared, "expected")[:-1]


@with_arrow
def write_mixture(pa, pq, path, seed, rows, **options):
    """Returns the rows as pyarrow reads them back."""
    rng = random.Random(seed)
    point = pa.struct([("x", pa.int64()), ("tags", pa.list_(pa.string()))])
    types = {"small": pa.int32(), "large": pa.int64(), "flag": pa.bool_(), "real": pa.float64(),
             "word": pa.string(), "fixed": pa.binary(3), "points": pa.list_(point),
             "lookup": pa.map_(pa.string(), pa.list_(pa.list_(pa.int32())))}

    def value(kind):
        if rng.random() < 0.15:
            return None
        if pa.types.is_map(kind):
            return [(f"k{n}", value(kind.item_type)) for n in range(rng.randrange(3))]
        if pa.types.is_list(kind):
            return [value(kind.value_type) for _ in range(rng.randrange(4))]
        if pa.types.is_struct(kind):
            return {field.name: value(field.type) for field in kind}
        if pa.types.is_integer(kind):
            half = 2 ** rng.randrange(kind.bit_width)
            return rng.randrange(-half, half)
        return {pa.bool_(): rng.random() < 0.5, pa.float64(): rng.uniform(-1, 1),
                pa.string(): "prefix \"é"[:rng.randrange(10)] + str(rng.randrange(900)),
                pa.binary(3): rng.randbytes(3)}[kind]

    columns = {name: pa.array([value(kind) for _ in range(rows)], kind)
               for name, kind in types.items()}
    table = pa.table({"id": range(rows), **columns})
    pq.write_table(table.cast(table.schema.set(0, table.schema[0].with_nullable(False))), path,
                   **options)
    return pq.read_table(path).to_pylist(maps_as_pydicts="strict")


def stored_mixture(db):
    cursor = db.connect().cursor()
    cursor.execute("SELECT * FROM t ORDER BY id")
    names = [column.name for column in cursor.description]
    return [{name: bytes(v) if isinstance(v, memoryview) else v for name, v in zip(names, row)}
            for row in cursor]


def encoded(numbers, words, **more):
    return {"use_dictionary": False, "column_encoding": {
        **dict.fromkeys(["id", "small", "large"], numbers), "word": words, **more}}


LAYOUTS = {
    "dictionary": {},
    "dictionary overflows": {"dictionary_pagesize_limit": 300},
    "plain": {"use_dictionary": False},
    "delta": encoded("DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", fixed="DELTA_BYTE_ARRAY",
                     flag="RLE"),
    "split": encoded("BYTE_STREAM_SPLIT", "DELTA_LENGTH_BYTE_ARRAY", real="BYTE_STREAM_SPLIT",
                     fixed="BYTE_STREAM_SPLIT"),
    "old lists": {"use_compliant_nested_type": False, "version": "1.0"},
}
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]


@pytest.mark.threaded
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("layout, codec", zip(LAYOUTS, CODECS))
def test_every_encoding_codec_and_page_version_reads_as_in_pyarrow(db, layout, codec, version):
    path = db.path("mixture.parquet")
    rows = write_mixture(path, layout, 3000, compression=codec, data_page_version=version,
                         row_group_size=700, data_page_size=900, write_batch_size=150,
                         write_page_checksum=True, **LAYOUTS[layout])
    report = db.load("t", path, "--create", "-j3", "--batch-size", "123").check().report
    assert stored_mixture(db) == rows
    assert report["inputs"][0]["detected"] == "Parquet" and report["rows"] == 3000


def test_create_takes_its_types_from_the_schemas(db):
    folder = db.path("sales")
    folder.mkdir()
    kinds = {"a": "int8()", "b": "uint16()", "c": "uint64()", "d": "float16()",
             "e": "decimal128(7, 2)", "f": "timestamp('ms', 'UTC')", "g": "list_(string())",
             "h": "list_(list_(int8()))", "i": "null()", "J k": "binary()", "l": "time64('us')"}
    write_parquet(folder / "1", {name: (kind, [None]) for name, kind in kinds.items()})
    write_parquet(folder / "2", {"a": [2 ** 40], "i": [True], "m": [datetime.date(2024, 1, 2)]})
    db.load("t", folder, "--create").check()
    assert types_of(db, "t") == [
        ("a", "bigint"), ("b", "integer"), ("c", "numeric(20,0)"), ("d", "real"),
        ("e", "numeric(7,2)"), ("f", "timestamp with time zone"), ("g", "text[]"), ("h", "jsonb"),
        ("i", "boolean"), ("j_k", "bytea"), ("l", "time without time zone"), ("m", "date")]
    assert db.value("SELECT sum(a) FROM t") == 2 ** 40


@pytest.mark.parametrize("arrow, good, bad, column, cause", [
    ("int64()", 1, 2 ** 31, "int4", "out of range"),
    ("uint64()", 1, 2 ** 63, "int8", "out of range"),
    ("float64()", 1.0, 1.5, "int4", '"1.5"'),
    ("float64()", 1.0, 1e39, "float4", "out of range"),
    ("decimal128(9, 0)", D(1), D(1000), "numeric(3)", "overflow"),
    ("date32()", 0, 2 ** 31 - 1, "date", "out of range"),
    ("timestamp('ms')", 0, 2 ** 62, "timestamp", ""),
    ("time32('ms')", 0, -1, "time", "out of the range of its Parquet type"),
    ("string()", "a", "a\0", "text", "NUL"),
    ("string()", "a", "abc", "varchar(2)", "too long"),
    ("string()", "2024-01-02", "03/04/2024", "date", "ambiguous date"),
    ("binary()", b"a", b"\xff", "text", "invalid byte sequence"),
    ("list_(int64())", [1], [1, 2 ** 40], "int4[]", "out of range"),
    ("list_(string())", ["a"], ["\0"], "text[]", "NUL"),
])
def test_a_value_that_does_not_fit_is_a_bad_row(db, arrow, good, bad, column, cause):
    db.sql(f"CREATE TABLE t (id int, v {column})")
    values = [good] * 600
    values[411] = bad
    path = parquet(db, {"id": list(range(600)), "v": (arrow, values)}, row_group_size=250)
    for flags in ([], ["--dry-run"]):
        stderr = db.load("t", path, *flags).check(1).stderr
        assert f'{path}:412: column "v"' in stderr and cause in stderr
    assert db.value("SELECT count(*) FROM t") == 0
    rejects = db.path("rejects")
    db.load("t", path, "--rejects", rejects).check(3)
    assert db.rows("SELECT count(*), count(*) FILTER (WHERE id = 411) FROM t") == [(599, 0)]
    assert json.loads(rejects.read_text(errors="replace"))["id"] == 411


def test_columns_match_as_a_headers_do(db):
    db.sql("CREATE TABLE t (n serial, order_id int, total int, note text DEFAULT 'none')")
    path = parquet(db, {"Order ID": [7], "sum": [8], "extra": [9]})
    assert 'no columns "sum", "extra"' in db.load("t", path).check(1).stderr
    db.load("t", path, "--map", "sum=total", "--ignore-column", "extra").check()
    assert '"extra"' in db.load("t", path, "--ignore-unknown-columns").check().stderr
    db.load("t", path, "--columns", "order_id").check()
    assert db.rows("SELECT order_id, total, note FROM t ORDER BY n") == [
        (7, 8, "none"), (7, None, "none"), (7, None, "none")]
    assert "not in the file" in db.load("t", path, "--columns", "order_id, note").check(1).stderr
    assert "--skip has no meaning" in db.load("t", path, "--skip", "1").check(2).stderr
    assert "but --format is csv" in db.load("t", path, "--format", "csv").check(1).stderr
    assert "not a Parquet file" in db.load("t", "1,2\n", "--format", "parquet").check(1).stderr


def test_integers_are_not_taken_for_times_unasked(db):
    db.sql("CREATE TABLE t (at timestamptz, took interval)")
    path = parquet(db, {"at": [1700000000123], "took": ("duration('ms')", [5000])})
    assert "numbers with no unit" in db.load("t", path).check(1).stderr
    assert "--column-format" in db.load("t", path, "--columns", "at").check(1).stderr
    db.load("t", path, "--columns", "at", "--column-format", "at=epoch-ms").check()
    assert db.value("SELECT at::text FROM t") == "2023-11-14 22:13:20.123+00"


def test_lists_become_vectors(db):
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("the server lacks the extension vector")
    db.sql("CREATE EXTENSION vector; CREATE TABLE t (id int, a vector(2), b vector, c halfvec)")
    lists = [[0.1, -2.0], [1e-40, 3.0], [1.0, None]]
    path = parquet(db, {"id": [1, 2, 3], "a": ("list_(float32())", lists), "b": lists, "c": lists})
    db.load("t", path, "--rejects", db.path("rejects")).check(3)
    assert texts_of(db, "t") == [('(1,"[0.1,-2]","[0.1,-2]","[0.099975586,-2]")',),
                                 ('(2,"[1e-40,3]","[1e-40,3]","[0,3]")',)]


def numbered(db, rows=20000, start=0, **options):
    ids = list(range(start, start + rows))
    return parquet(db, {"id": ids, "v": [f"v{n % 97}" for n in ids]}, row_group_size=3000,
                   **options)


ALL_NUMBERED = "SELECT count(*), count(DISTINCT id), bool_and(v = 'v' || id % 97) FROM t"


@pytest.mark.parametrize("flags", [[], ["--create"]])
def test_a_pipe_and_a_compressed_file_are_copied_first(db, flags, tmp_path):
    if not flags:
        db.sql("CREATE TABLE t (id int, v text)")
    env = {"TMPDIR": tmp_path}
    db.load("t", None, *flags, stdin=numbered(db).read_bytes(), env=env).check()
    db.load("t", gzip.compress(numbered(db, start=20000).read_bytes()), env=env).check()
    assert db.rows(ALL_NUMBERED) == [(40000, 40000, True)] and not list(tmp_path.iterdir())


def test_shards_share_out_the_rows(db):
    db.sql("CREATE TABLE t (id int, v text)")
    path = numbered(db)
    counts = [db.load("t", path, "--shard", f"{n}/3").check().report["rows"] for n in range(3)]
    assert counts == [8192, 7712, 4096] and db.rows(ALL_NUMBERED) == [(20000, 20000, True)]


def test_an_upsert_keeps_the_last_row_of_a_key_and_an_id_runs_once(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int, kept int); INSERT INTO t VALUES (1, 0, 5)")
    path = parquet(db, {"id": [n % 10 for n in range(9000)], "v": list(range(9000))},
                   row_group_size=1000)
    flags = ("--on-conflict", "update", "-j3", "--batch-size", "500", "--id", "once")
    db.load("t", path, *flags).check()
    assert db.rows("SELECT v, kept FROM t WHERE id = 1") == [(8991, 5)]
    db.sql("DELETE FROM t")
    db.load("t", path, *flags).check()
    assert db.value("SELECT count(*) FROM t") == 0


def test_a_duplicate_key_is_found_in_the_file(db):
    db.sql("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    path = parquet(db, {"id": [5, 6, 7, 6, 8]})
    assert f"{path}:4: " in db.load("t", path).check(1).stderr


@pytest.mark.threaded
def test_a_resume_goes_on_within_a_row_group_and_notices_a_change(db):
    db.sql("CREATE TABLE t (id int CONSTRAINT gate CHECK (id <> 13579), v text)")
    path = numbered(db)
    flags = ("-j2", "--commit-size", "700")
    db.load("t", path, *flags).check(1)
    assert 0 < db.value("SELECT count(*) FROM t") < 20000
    db.sql("ALTER TABLE t DROP CONSTRAINT gate")
    original = path.read_bytes()
    path.write_bytes(numbered(db, start=1).read_bytes())
    assert "have changed" in db.load("t", path, "--resume", *flags).check(1).stderr
    path.write_bytes(original)
    db.load("t", path, "--resume", "--batch-size", "333", "--wire", "text").check()
    assert db.rows(ALL_NUMBERED) == [(20000, 20000, True)]


def test_rows_may_come_before_their_parents_with_rejects(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t)")
    rejects = db.path("rejects")
    path = parquet(db, {"id": [1, 2, 3, 4], "up": [3, 9, 4, None]})
    db.load("t", path, "--rejects", rejects, "--batch-size", "1").check(3)
    assert rejects.read_text() == '{"id":2,"up":9}\n' and db.value("SELECT count(*) FROM t") == 3


def test_damage_in_a_page_with_a_checksum_is_named_and_spares_other_columns(db):
    db.sql("CREATE TABLE t (id int, v text)")
    path = numbered(db, compression="none", use_dictionary=False, write_page_checksum=True)
    data = path.read_bytes()
    at = data.index(b"\3\0\0\0v50\3", len(data) // 2)
    path.write_bytes(data[:at + 5] + b"6" + data[at + 6:])
    stderr = db.load("t", path, "--rejects", db.path("rejects")).check(1).stderr
    assert 'column "v"' in stderr and "checksum is wrong" in stderr
    assert db.load("t", path, "--columns", "id").check().report["rows"] == 20000


@pytest.mark.parametrize("kept", [4, 11, 5000, -9, -1])
def test_a_file_that_is_cut_off_is_refused(db, kept):
    db.sql("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1)")
    result = db.load("t", numbered(db).read_bytes()[:kept], "--replace").check(1)
    assert "the Parquet file is cut off" in result.stderr and db.rows("TABLE t") == [(1, None)]


def test_joined_files_and_an_empty_one_are_refused(db):
    db.sql("CREATE TABLE t (id int, v text)")
    joined = b"".join(parquet(db, {"id": [n, n + 1]}).read_bytes() for n in (1, 3))
    assert "joined end to end" in db.load("t", None, stdin=joined).check(1).stderr
    assert "empty, which no Parquet" in db.load("t", db.file("", "a.parquet")).check(1).stderr


def test_duckdb_writes_infinity_as_the_largest_integer(db):
    data = parquet(db, {"at": ("timestamp('us')", [2 ** 63 - 1, 1 - 2 ** 63]),
                        "day": ("date32()", [2 ** 31 - 1, 1 - 2 ** 31])}).read_bytes()
    db.load("t", data.replace(b"parquet-cpp", b"DuckDB v1.0"), "--create").check()
    assert db.copy_out("t") == b"infinity,infinity\n-infinity,-infinity\n"


@with_arrow
def write_encrypted(pa, pq, path, plaintext_footer):
    from pyarrow.parquet import encryption

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, name):
            return key.hex()

    settings = encryption.EncryptionConfiguration(
        footer_key="k", column_keys={"k": ["id"]}, plaintext_footer=plaintext_footer)
    factory = encryption.CryptoFactory(lambda _: Keys())
    pq.write_table(pa.table({"id": [1]}), path, encryption_properties=(
        factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)))


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_an_encrypted_file_is_refused(db, plaintext_footer):
    write_encrypted(path := db.path("secret"), plaintext_footer)
    assert "is an encrypted Parquet file" in db.load("t", path, "--create").check(1).stderr


def test_sizes_and_depths_past_the_limits_are_refused(db):
    db.sql("CREATE TABLE t (v jsonb)")
    small = ("--max-record-size", "10kB")
    assert "page is larger than the limit of 10000 bytes" in db.load(
        "t", parquet(db, {"v": ["1" * 20000]}), *small).check(1).stderr
    assert "value is longer than the limit of 10000 bytes" in db.load(
        "t", parquet(db, {"v": [[None] * 100000]}), *small).check(1).stderr
    deep = "struct([('a', " * 60 + "int8()" + ")])" * 60
    db.load("t", parquet(db, {"v": (deep, [None])})).check()
    schema = b"\x29\xfc\xc9\x01" + b"\x48\x01v\x15\x02\x00" * 201
    assert "nested more than 100 deep" in db.load(
        "t", b"PAR1" + schema + struct.pack("<I", len(schema)) + b"PAR1").check(1).stderr
    with open(huge := db.path("huge"), "wb") as file:
        file.write(b"PAR1\x15\0")
        file.seek(10 ** 9)
        file.write(struct.pack("<I", 10 ** 9 - 9) + b"PAR1")
    assert "footer is larger than the limit" in db.load("t", huge).check(1).stderr


@with_arrow
def write_one_group(pa, pq, path, rows):
    ids = pa.array(range(rows))
    pq.write_table(pa.table({"id": ids, "v": ids.cast("string")}), path, row_group_size=rows)


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_a_row_group(db):
    db.sql("CREATE TABLE t (id int8, v text)")
    peaks = []
    for rows in (300_000, 3_000_000):
        write_one_group(path := db.path("long"), rows)
        result = harness.run("/usr/bin/time", "-f", "%M", harness.PGHAUL, "load", "-t", "t", "-j2",
                             "--dry-run", path, env=db.env).check()
        peaks.append(int(result.stderr.split()[-1]))
    assert peaks[1] < peaks[0] + 8000
