"""The encoders of pgvector and PostGIS, and how any extension's type is recognised."""

import decimal
import math
import random
import struct

import pytest

import values
from two_tables import (TEXT_FORMAT, assert_matches_with_near_misses, load_both, make_tables,
                        numbered)
from values import Values

POINT, LINE, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION, CIRCULAR = range(1, 9)
TRIANGLE = 17
ANY_KIND = range(POINT, COLLECTION + 1)


def create_extension(db, name):
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = %s", (name,)):
        pytest.skip(f"the server lacks the extension {name}")
    db.sql(f"CREATE EXTENSION {name}")


@pytest.fixture(scope="module")
def pgvector(cluster):
    with cluster.database() as db:
        create_extension(db, "vector")
        db.sql("CREATE DOMAIN triple AS vector(3)")
        yield db


@pytest.fixture(scope="module")
def postgis(cluster):
    with cluster.database() as db:
        create_extension(db, "postgis")
        db.sql("""CREATE DOMAIN place AS geometry(Point, 4326);
                  CREATE TYPE stop AS (name text, at place)""")
        yield db


def any_element(rng):
    value = rng.gauss(0, 1) * 10 ** rng.choice([-2, -2, rng.randint(-9, 3)])
    return rng.choice(["{:.8g}", "{:.8g}", "{!r}", "{:+.3f}", "{:.5E}", "{:.0f}"]).format(value)


def vectors(size=None, edges=(), unusual=(), refused=()):
    def generate(rng):
        space = rng.choice(["", "", " ", "\t\n"])
        elements = [any_element(rng) for _ in range(size or rng.randint(1, 20))]
        return f"{space}[{space}{f'{space},{space}'.join(elements)}{space}]{space}"

    wrong_sizes = [f"[{'1,' * count}1]" for count in ([size - 2, size] if size else [16000])]
    malformed = ["", "[", "[]", "[ ]", "1,2,3", "{1,2,3}", "[1,2,3", "[1,2,3]]", "[1,2,3,]",
                 "[,1,2,3]", "[1,,3]", "[1 2 3]"]
    bad_elements = ["NaN", "Infinity", "-inf", "1e39", "1e", ".", "1f", "NULL", "- 1"]
    return Values(generate, edges, unusual, [
        *wrong_sizes, *malformed, *(f"[1,2,{element}]" for element in bad_elements), *refused])


LONGEST = f"[{'1,' * 15999}1]"

VECTORS = {
    "vector": vectors(
        None, [LONGEST, "[-0,.5,5.,1e-45,3.4028235e38,1.00000005960464478,16777217,7.038531e-26]"],
        ["[0x10]", "[1e-46]", f"[0.{'0' * 10000}1e10000]"], ["[3.4028236e38]"]),
    "vector(3)": vectors(3),
    "halfvec": vectors(None, [LONGEST, "[-0,65504,65519.99,-1e-8,3e-8,1e-45]"], ["[1e-46]"],
                       ["[65520]", "[65519.999]", "[-1e5]", "[3e38]"]),
    "halfvec(3)": vectors(3),
    "triple": vectors(3),
    "vector(3)[]": values.arrays(vectors(3).generate, refused=['{"[1,2]"}', "{[1,2,3]}"]),
    "triple[]": values.arrays(vectors(3).generate, refused=['{"[1,2]"}']),
}


@pytest.mark.parametrize("sql_type", VECTORS)
def test_vectors_and_their_near_misses_match_the_server(pgvector, sql_type):
    assert_matches_with_near_misses(pgvector, sql_type, VECTORS[sql_type])


def test_a_halfvec_is_rounded_twice_as_the_server_rounds_it(pgvector):
    """At each point halfway between two halves, a float away from it, and less than that."""
    halves = struct.unpack(">31744e", struct.pack(">31744H", *range(31744)))
    ties = [(low + high) / 2 for low, high in zip(halves, halves[1:])]
    spellings = ["[" + ",".join(f"{tie * factor:.17g}" for tie in ties[start:start + 8000]) + "]"
                 for factor in (1, -1, 1 + 1e-9, 1 - 1e-9, 1 + 1.2e-7, 1 - 1.2e-7)
                 for start in range(0, len(ties), 8000)]
    make_tables(pgvector, "halfvec")
    assert load_both(pgvector, spellings, "--wire", "binary") == "binary"


def test_a_vector_is_rounded_once_as_the_server_rounds_it(pgvector):
    """The shortest spellings of a double that is halfway between two floats fall either side."""
    rng = random.Random(1)

    def near_tie():
        tie = math.ldexp(rng.randrange(2 ** 24, 2 ** 25) | 1, rng.randint(-40, 5))
        return f"{decimal.Decimal(tie):.{rng.randint(8, 18)}g}"

    spellings = ["[" + ",".join(near_tie() for _ in range(1000)) + "]" for _ in range(50)]
    make_tables(pgvector, "vector")
    assert load_both(pgvector, spellings, "--wire", "binary") == "binary"


def wkb(kind, content, order="<", flags=0, srid=None):
    """`content` is a point's coordinates, or a list of points, of rings or of members' bytes."""
    def pack(part):
        if isinstance(part, list):
            return struct.pack(order + "I", len(part)) + b"".join(map(pack, part))
        return part if isinstance(part, bytes) else struct.pack(f"{order}{len(part)}d", *part)

    words = [kind + flags] if srid is None else [kind + flags + 0x20000000, srid]
    return struct.pack(f"{order}B{len(words)}I", order == "<", *words) + pack(content)


def shapes(kinds, srids, is_flat=False):
    def shape(rng, kind, size, flags, srid=None):
        def points(count):
            return [tuple(rng.uniform(-80, 80) for _ in range(size)) for _ in range(count)]

        if kind == POINT:
            [content] = points(1)
        elif kind == LINE:
            content = points(rng.choice([0, 2, 5]))
        elif kind == POLYGON:
            rings = [points(rng.randint(3, 5)) for _ in range(rng.randrange(3))]
            content = [ring + ring[:1] for ring in rings]
        else:
            members = ANY_KIND if kind == COLLECTION else [kind - MULTIPOINT + POINT]
            content = [shape(rng, rng.choice(members), size, flags)
                       for _ in range(rng.randrange(3))]
        return wkb(kind, content, rng.choice("<<>"), flags, srid)

    def generate(rng):
        size, flags = (2, 0) if is_flat else rng.choice(
            [(2, 0), (2, 0), (3, 0x80000000), (3, 0x40000000), (4, 0xc0000000), (3, 1000),
             (3, 2000), (4, 3000)])
        text = shape(rng, rng.choice(kinds), size, flags, rng.choice(srids)).hex()
        return rng.choice([text, text.upper()])

    return generate


def change_a_digit(rng, text):
    """Mostly among the types and counts at the start."""
    at = rng.randrange(rng.choice([min(len(text), 36), len(text)]))
    return text[:at] + rng.choice("0001234789cfg") + text[at + 1:]


def hexes(*geometries):
    return [geometry.hex() for geometry in geometries]


RING = [(0, 0), (1, 0), (1, 1), (0, 0)]
HERE = wkb(POINT, (1, 2))

EDGES = hexes(wkb(POINT, (math.nan, math.nan)), wkb(POINT, (190, 100)),
              wkb(POLYGON, [[(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 0, 5)]], flags=1000))

# The binary input would refuse all the hex but the last.
UNUSUAL = ["POINT(1 2)", "SRID=4326;POINT(1 2)", *hexes(
    wkb(LINE, [(0, 0)]), wkb(POLYGON, [RING[:3] + [(2, 2)]]), wkb(POLYGON, [RING[:2] + RING[:1]]),
    wkb(POLYGON, [RING[:3] + [(-0.0, 0)]]), wkb(POLYGON, [RING, RING[:3] + [(0, 2)]]),
    wkb(COLLECTION, [wkb(MULTILINE, [wkb(LINE, [(0, 0)], ">")])]), HERE + b"\0")]

MALFORMED = ["", "0", "01", HERE.hex()[:-1], HERE.hex()[:-2], HERE.hex()[:-1] + "g",
             " " + HERE.hex(), "\\x" + HERE.hex(), "02" + HERE.hex()[2:], "0102000000ffffffff",
             *hexes(wkb(99, (1, 2)), wkb(MULTILINE, [HERE]),
                    wkb(MULTIPOINT, [wkb(POINT, (1, 2, 3), flags=1000)]))]

PLACES = Values(
    shapes([POINT], [4326], is_flat=True),
    refused=hexes(wkb(POINT, (1, 2), srid=3857), wkb(LINE, RING, srid=4326),
                  wkb(POINT, (1, 2, 3), flags=1000, srid=4326)))

GEOMETRIES = {
    "geometry": Values(
        shapes(ANY_KIND, [None, 0, 4326, 3857]), [*EDGES, *hexes(wkb(POINT, (math.inf, 0)))],
        [*UNUSUAL, "SRID=3857;" + HERE.hex(),
         *hexes(wkb(CIRCULAR, RING), wkb(CIRCULAR, RING[:3]), wkb(TRIANGLE, [RING[:3]]))],
        MALFORMED),
    "geometry(Point, 4326)": PLACES,
    "place": PLACES,
    "geometry(MultiPolygon)": Values(shapes([MULTIPOLYGON], [None], True), refused=[HERE.hex()]),
    "geography": Values(shapes(ANY_KIND, [None, 4326, 4269]), EDGES, UNUSUAL,
                        [*MALFORMED, *hexes(wkb(POINT, (1, 2), srid=3857))]),
    "geography(Point, 4326)": PLACES,
    "stop": Values(lambda rng: f"(a,{PLACES.generate(rng)})", refused=[f"(a,{PLACES.refused[0]})"]),
}


@pytest.mark.parametrize("sql_type", GEOMETRIES)
def test_geometries_and_their_near_misses_match_the_server(postgis, sql_type):
    assert_matches_with_near_misses(postgis, sql_type, GEOMETRIES[sql_type], change_a_digit)


def test_an_array_of_geometries_goes_as_text_for_its_delimiter(postgis):
    make_tables(postgis, "geometry[]")
    assert load_both(postgis, [f"{{{HERE.hex()}:{HERE.hex()}}}"]) == "text"


@pytest.mark.parametrize("extension, columns", [
    ("vector", {name: VECTORS[name] for name in ("vector(3)", "halfvec", "vector(3)[]")}),
    ("postgis", {name: GEOMETRIES[name] for name in ("geometry", "geography(Point, 4326)")}),
    ("hstore", {name: values.STRUCTURED[name] for name in ("hstore", "tsvector", "xml", "point")}),
    ("ltree", {"ltree": values.STRUCTURED["ltree"]}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_pg_dump_writes_is_restored_as_binary(db, other, extension, columns):
    create_extension(other, extension)
    definitions = ", ".join(f"c{i} {name}" for i, name in enumerate(columns))
    other.sql(f"CREATE TABLE t (id int, {definitions})")
    rng = random.Random(extension)
    rows = [[str(n), *(kind.generate(rng) for kind in columns.values())] for n in range(500)]
    other.copy("t", values.copy_csv(rows))
    result = db.restore(other.dump("-Fc"), "--wire", "binary", "--batch-size", "4000").check()
    assert [table["wire"] for table in result.report["tables"] if table["rows"]] == ["binary"]
    query = "(SELECT * FROM t ORDER BY id)"
    assert db.copy_out(query) == other.copy_out(query)


@pytest.mark.parametrize("sql_type, value", [("ltree", "a.b"), ("ltree[]", "{a.b}")])
def test_ltree_goes_as_text_until_it_has_a_binary_input(db, sql_type, value):
    db.sql("CREATE EXTENSION ltree VERSION '1.1'")
    make_tables(db, sql_type)
    result = db.load("actual", f"1\t{value}\n", *TEXT_FORMAT).check()
    assert result.report["tables"][0]["wire"] == "text"
    assert db.value("SELECT value::text FROM actual") == value
    db.sql("ALTER EXTENSION ltree UPDATE; TRUNCATE actual")
    assert load_both(db, [value]) == "binary"


def test_a_type_is_not_taken_for_another_of_its_name(db):
    db.sql("""CREATE SCHEMA mine; CREATE EXTENSION hstore;
              CREATE TYPE mine.hstore AS (a text);
              CREATE TYPE vector AS RANGE (subtype = float4);
              CREATE DOMAIN ltree AS bytea;
              CREATE DOMAIN mine.point AS text""")
    for sql_type, value in [("mine.hstore", "(a=>b)"), ("vector", "[1,2]"), ("ltree", "a.b"),
                            ("mine.point", "(1,2)")]:
        make_tables(db, sql_type)
        assert load_both(db, [value]) == "binary"


@pytest.mark.parametrize("extension, sql_type, good, bad", [
    ("ltree", "ltree", "a.b", "a..b"), ("ltree", "xml", "<a/>", "<a>"),
    ("postgis", "geometry(Point)", HERE.hex(), wkb(LINE, RING).hex()),
], ids=["ltree", "xml", "geometry"])
def test_a_dry_run_finds_what_an_encoder_leaves_to_the_server(db, extension, sql_type, good, bad):
    create_extension(db, extension)
    make_tables(db, sql_type)
    db.load("actual", values.copy_text(numbered([good])), *TEXT_FORMAT, "--dry-run").check()
    result = db.load("actual", values.copy_text(numbered([good, bad])), *TEXT_FORMAT, "--dry-run")
    assert result.code == 1 and ':2: column "value"' in result.stderr
