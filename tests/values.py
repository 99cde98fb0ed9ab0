"""Spellings of values for each SQL type that pghaul encodes, for comparing it with the server.

TYPES maps a column type to its Values. Run SETUP first, for the user's types. Every spelling
means the same, or is refused alike, on PostgreSQL 13 to 18 in a UTF8 database.
"""

import dataclasses
import datetime
import decimal
import ipaddress
import json
import math
import struct
import typing
import uuid

SETUP = """
    CREATE TYPE mood AS ENUM ('sad', 'ok', 'très bien', ' spaced ', '');
    CREATE DOMAIN known_mood AS mood CHECK (VALUE <> '');
    CREATE DOMAIN positive AS int4 CHECK (VALUE > 0);
    CREATE DOMAIN small_positive AS positive CHECK (VALUE < 100);
    CREATE DOMAIN price AS numeric(6, 2);
    CREATE DOMAIN code AS char(5);
    CREATE DOMAIN free_code AS bpchar;
    CREATE DOMAIN required AS int2 NOT NULL;
    CREATE DOMAIN codes AS char(3)[];
    CREATE EXTENSION citext;
    CREATE EXTENSION hstore;
    CREATE EXTENSION ltree;
    CREATE DOMAIN labels AS hstore CHECK (NOT VALUE ? 'banned');
    CREATE TYPE words AS RANGE (subtype = text, collation = "C");
    CREATE TYPE entry AS (n positive, gone int, label varchar(7), tags mood[], during int4range);
    ALTER TYPE entry DROP ATTRIBUTE gone;
"""


@dataclasses.dataclass
class Values:
    """`generate` takes a random.Random. Its results and `edges` are valid, and go as binary.

    `unusual` ones are valid, but may have to go as text. The server refuses the `refused`.
    """

    generate: typing.Callable
    edges: typing.Sequence = ()
    unusual: typing.Sequence = ()
    refused: typing.Sequence = ()

    def sample(self, rng, count):
        """The edge values, then `count` random ones."""
        return [*self.edges, *(self.generate(rng) for _ in range(count))]


def copy_text(rows):
    """Rows of strings and Nones, in COPY's text format."""
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
    return "".join("\t".join("\\N" if field is None else field.translate(escapes) for field in row)
                   + "\n" for row in rows)


def copy_csv(rows):
    """Rows of strings and Nones as CSV, with quotes only where they are needed."""
    def quoted(field):
        if field and not set(field) & set('",\r\n') and field != "\\.":
            return field
        return '"' + field.replace('"', '""') + '"'

    return "".join(",".join("" if field is None else quoted(field) for field in row) + "\n"
                   for row in rows)


def one_of(*choices):
    return lambda rng: rng.choice(choices)


def digits(rng, least, most):
    alphabet = rng.choice(["0123456789", "0123456789", "0009", "59"])
    return "".join(rng.choices(alphabet, k=rng.randint(least, most)))


def sign(rng):
    return rng.choice(["", "", "-", "-", "+"])


def integers(bits):
    top = 2 ** (bits - 1)
    return Values(
        lambda rng: sign(rng) + str(rng.getrandbits(rng.randrange(1, bits))),
        ["0", "-0", "+0", "007", " 12 ", "\t-3\r\n", "0" * 40 + "9", str(top - 1), str(-top)],
        refused=["", " ", "-", "+-1", "- 1", "1 2", "1.0", "1e2", "12a", "１", str(top),
                 str(-top - 1), str(2 ** 64 + 1)])


def floats(code, precision, max_power, edges, refused):
    def generate(rng):
        if rng.random() < 0.4:
            return f"{sign(rng)}{digits(rng, 1, 9)}.{digits(rng, 0, 9)}"
        if rng.random() < 0.4:
            power = rng.randint(-max_power, max_power - 19)
            return f"{sign(rng)}{digits(rng, 1, 19)}{rng.choice('eE')}{power}"
        [value] = struct.unpack(code, rng.randbytes(struct.calcsize(code)))
        return f"{value:.{precision}g}" if math.isfinite(value) else "NaN"

    # Halfway between 1 and the next float, so that only the last of many digits decides.
    half = decimal.Context(prec=99).add(1, decimal.Decimal(2.0 ** -(24 if code == "f" else 53)))
    return Values(
        generate,
        ["0", "-0", "-0.0e5", ".5", "5.", "+1.e1", " 1.5 ", "0.1", "1e22", "1e23", "NaN", "nan",
         "Infinity", "-Infinity", "+inf", "-INF", "0." + "0" * 30 + "1", "1" + "0" * 30,
         "3.14159265358979323846264338327950288", *edges],
        [f"{half}", f"{half}0001", "0x1.8p1", "0e99999"],
        ["", ".", "-", "e5", "1e", "1e+", "1.2.3", "1,5", "1 e5", "1f", "infinit", "1e99999",
         *refused])


def any_numeric(rng):
    most = rng.choice([3, 9, 40])
    number = sign(rng) + digits(rng, 1, most) + rng.choice(["", "." + digits(rng, 0, most)])
    return number + (f"e{rng.randint(-60, 60)}" if rng.random() < 0.2 else "")


def numerics(whole, scale):
    return Values(
        lambda rng: f"{sign(rng)}{digits(rng, 1, whole - 1)}.{digits(rng, 0, scale + 20)}",
        ["0", "NaN", "-0." + "0" * scale + "4", "0." + "0" * scale + "5", "1e-100", "2.5", "-2.5",
         "9" * whole + "." + "9" * scale + "49"],
        refused=["1" + "0" * whole, "9" * whole + "." + "9" * scale + "5", "1e100", "Infinity"])


def strings(most):
    alphabet = "abcXYZ019    ,;|\"'\\\t\n\r.éß日本🙂"
    return lambda rng: "".join(rng.choices(alphabet, k=rng.randint(0, most)))


def bounded_strings(most):
    return Values(
        lambda rng: strings(most)(rng) + " " * rng.choice([0, 0, 1, 9]),
        ["", " ", " " * 50, "é" * most, "é" * most + "  ", "x" * most + " ", "\t", "\t "],
        refused=["x" * (most + 1), "é" * (most + 1), " " * most + "x", "x" * most + "\t"])


def free_strings():
    return Values(strings(70), ["", " ", "a  ", "é  ", "\\N", "\\.", "NULL", "x" * 32, "x" * 33,
                                "long " * 2000])


def calendar_day(rng):
    if rng.random() < 0.1:
        return f"{rng.randint(10000, 294000)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    first, last = rng.choice([(1, 3652059), (719163, 740000)])
    return datetime.date.fromordinal(rng.randint(first, last)).isoformat()


def ancient_day(rng):
    return f"{rng.randint(1, 4713):04}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def clock_time(rng):
    seconds = f":{rng.randrange(60):02}"
    return f"{rng.randrange(24):02}:{rng.randrange(60):02}" + rng.choice(
        ["", seconds, seconds, f"{seconds}.{digits(rng, 1, 6)}", f"{seconds}.{digits(rng, 6, 6)}"])


def offset(rng):
    hours, minutes = f"{rng.choice('+-')}{rng.randrange(16):02}", f"{rng.randrange(60):02}"
    return rng.choice(["Z", " UTC", hours, hours + minutes, f" {hours}{minutes}",
                       f"{hours}:{minutes}", f"{hours}:{minutes}:{rng.randrange(60):02}"])


def moments(zone):
    def generate(rng):
        day, era = (ancient_day(rng), " BC") if rng.random() < 0.1 else (calendar_day(rng), "")
        return day + rng.choice(" T") + clock_time(rng) + zone(rng) + era

    return generate


BAD_DAYS = ["", "0000-01-01", "2023-02-29", "1900-02-29", "2024-04-31", "2024-00-10", "2024-13-13",
            "2024-01-00", "2024-01-32", "0004-02-29 BC", "4714-11-23 BC", "2024-01-0x", "infinit"]


def times():
    return Values(
        clock_time,
        ["00:00", "24:00:00", "23:59:59.999999", "00:00:00.5", "12:00:00.000500", " 01:02:03 "],
        ["23:59:60", "1:2:3", "12:00:00.1234565", "04:05 PM", "04:05:06+02", "allballs", "04:05.5"],
        ["", "12", "24:00:01", "24:00:00.000001", "25:00:00", "12:60:00", "12:00:61", "12:0x:00"])


def timestamps(zone):
    return Values(
        moments(zone),
        ["infinity", "-infinity", "Infinity", "2000-01-01 00:00:00+00", "1999-12-31 23:59:59.5Z",
         "2000-01-01 00:00:00.0005+00", "1999-12-31 23:59:59.9995+00", " 2024-02-29T12:00Z ",
         "4714-11-24 00:00:00+00 BC", "294276-12-31 23:59:59.499+00",
         "1883-11-18 12:00:00-07:52:58", "2024-06-01 12:00:00+15:59:59",
         "2024-06-01 12:00:00-00:30"],
        ["2024-03-10 02:30:00", "2024-03-10", "2024-01-01 24:00:00", "2016-12-31 23:59:60+00",
         "2024-01-01 00:00:00.1234565+00", "2024-01-01 12:00:00 Europe/Paris", "epoch",
         "2024-01-01 12:00:00+5", "20240101T120000", "Jan 8 1999 04:05"],
        [*BAD_DAYS, "294277-01-01 00:00:00+00", "2024-01-01 24:00:01+00", "2024-01-01 12:60:00+00",
         "2024-01-01 12:00:00+16", "2024-01-01 12:00:00+01:60", "2024-01-01 12:00:00+0160",
         "2024-01-01 12:00:00+01:00:60", "2024-01-01 12:00:00+"])


def any_uuid(rng):
    value = uuid.UUID(int=rng.getrandbits(128))
    return rng.choice([str(value), str(value), str(value).upper(), value.hex, f"{{{value}}}"])


def any_bytea(rng):
    data = rng.randbytes(rng.randint(0, 40))
    escaped = "".join("\\\\" if byte == 92 else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
                      for byte in data)
    return rng.choice(["\\x" + data.hex(), "\\x" + data.hex().upper(), escaped])


def any_json(rng):
    def value(depth):
        if depth == 0 or rng.random() < 0.4:
            return rng.choice([None, True, rng.randint(-999, 999), rng.random(), strings(9)(rng)])
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return rng.choice([items, {strings(3)(rng): item for item in items}])

    return json.dumps(value(3), ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))


def documents(*refused):
    return Values(any_json, ["null", " {} ", '{"a": 1, "a": 2}', "1.50", '"\\u00e9"'],
                  refused=["", "{", "{'a': 1}", "[1,]", "nul", "\x01{}", *refused])


def any_interval(rng):
    def number(fraction=False):
        tail = "." + digits(rng, 1, 6) if fraction and rng.random() < 0.5 else ""
        return digits(rng, 1, rng.choice([2, 8])) + tail

    def some(items):
        return [item for item in items if rng.random() < 0.5]

    if rng.random() < 0.3:
        day, time = ("".join(rng.choice(["", "-"]) + number(unit == "S") + unit
                             for unit in some(units)) for units in ("YMWD", "HMS"))
        return "P" + day + ("T" + time if time else "" if day else "T0S")
    parts = [f"{number()} {rng.choice(names)}" for names in some(
        [["year", "years"], ["mon", "mons", "Months"], ["weeks"], ["day", "days"]])]
    clock = f"{number()}:{rng.randrange(60):02}:{rng.randrange(60):02}"
    parts += rng.choice([[clock], [f"{clock}.{digits(rng, 1, 6)}"], some(
        [f"{number()} hours", f"{number()} min", f"{number(True)} seconds"])])
    signs = ["-", "+"] if rng.random() < 0.5 else [""]
    return " ".join(rng.choice(signs) + part for part in parts) or "00:00:00"


def intervals():
    return Values(
        any_interval,
        ["-00:00:00.5", "-0.5 secs", "PT-0.000001S", "-1 days +02:03:04", "1 day -02:03:04",
         "-1 years -2 mons +3 days 04:05:06", " 1 day ", "178956970 years 7 mons",
         "PT999999999.999999S", "999999999:59:59.999999"],
        ["-1 day 02:03:04", "-1 year 2 mons", "5", "12:34", "-12:34", "1 day 12:34", "1-2",
         "3 4:05:06", "@ 1 day ago", "1.5 days", "P1.5Y", "P0001-02-03T04:05:06", "1 day 1 year",
         "00:00:00.1234565", "00:00:60"],
        ["", "P", " P1D", "day", "1 day 2 days", "1 hour 02:00:00", "00:60:00", "1 dayss", "P1S",
         "178956970 years 8 mons"])


def networks(is_cidr):
    def generate(rng):
        size = rng.choice([4, 16])
        raw = b"".join(rng.choice([b"\0\0", rng.randbytes(2)]) for _ in range(size // 2))
        address, prefix = ipaddress.ip_address(raw), rng.randint(0, 8 * size)
        if is_cidr:
            return str(ipaddress.ip_network((address, prefix), strict=False))
        return rng.choice([str(address), address.exploded.upper()]) + rng.choice(["", f"/{prefix}"])

    return Values(
        generate,
        ["0.0.0.0/0", "255.255.255.255/32", "::/0", "::ffff:1.2.3.4/128", "1:2:3:4:5:6:7::/128",
         "::2:3:4:5:6:7:8/128", "1:2:3:4:5:6:1.2.3.4/128"],
        ["10.1/16", "010.1.2.3/32", "10.0.0.0", "224.0.0.0", "::1"],
        ["", "1.2.3.256", "1.2.3.4/33", "1.2.3.4.5", " 1.2.3.4", "::/129", "1::2::3", "12345::",
         "1:2:3:4::5:6:7:8", *(["10.0.0.1/31", "::1/64"] if is_cidr else [])])


def hardware_addresses(size):
    return Values(
        lambda rng: rng.choice([str.upper, str.lower])(
            rng.choice([":", "-", ""]).join(rng.randbytes(size).hex(" ").split())),
        unusual=["0800.2b01.0203", "08002b:010203", " 08:00:2b:01:02:03"],
        refused=["", "08:00:2b:01:02", "08:00-2b:01:02:03", "08:00:2b:01:02:0g"])


def item(rng, text, doubles_quotes=False):
    """Part of an array, range or record, in quotes where it needs them and sometimes anyway."""
    is_plain = text and text.lower() != "null" and not set(text) & set('{}()[],"\\\t\n\r ')
    if is_plain and rng.random() < 0.8:
        return text
    quote = '""' if doubles_quotes and rng.random() < 0.5 else '\\"'
    return '"' + text.replace("\\", "\\\\").replace('"', quote) + '"'


def arrays(element, edges=(), unusual=(), refused=(), nulls=0.1):
    def nest(rng, sizes):
        if not sizes:
            return rng.choice(["NULL", "null"]) if rng.random() < nulls else item(rng, element(rng))
        space = rng.choice(["", "", "", " "])
        return "{" + ",".join(space + nest(rng, sizes[1:]) + space for _ in range(sizes[0])) + "}"

    def generate(rng):
        sizes = [rng.randint(1, 3) for _ in range(rng.choice([1, 1, 1, 2]))]
        lows = [rng.randint(-9, 9) for _ in sizes]
        bounds = "".join(f"[{low}:{low + size - 1}]" for low, size in zip(lows, sizes))
        return (bounds + "=" if rng.random() < 0.1 else "") + nest(rng, sizes)

    return Values(generate, ["{}", " {} ", *edges], unusual, refused)


def ranges(bound, key, unusual=(), refused=()):
    def generate(rng):
        ends = [item(rng, text, True) if rng.random() < 0.9 else ""
                for text in sorted([bound(rng), bound(rng)], key=key)]
        return rng.choice("[(") + ",".join(ends) + rng.choice("])")

    return Values(generate, ["empty", " EMPTY ", "(,)", "[,]"], unusual, refused)


def multiranges(one_range, most, edges=(), unusual=(), refused=()):
    def generate(rng):
        space = rng.choice(["", "", " "])
        parts = [one_range(rng) if rng.random() < 0.9 else "Empty"
                 for _ in range(rng.randint(0, most))]
        return "{" + ",".join(space + part + space for part in parts) + "}"

    return Values(generate, ["{}", " { } ", "{empty}", "{(,)}", *edges], unusual,
                  ["", "{", "empty", "(,)", "{(,),}", "{,(,)}", "{(,)(,)}", "{(,)}}", "{emptyx}",
                   "{NULL}", '{"(,)"}', *refused])


def points():
    coordinate = floats("d", 17, 308, [], []).generate
    return Values(
        lambda rng: rng.choice(["({},{})", "({},{})", " ( {} , {} ) ", "{},{}"]).format(
            coordinate(rng), coordinate(rng)),
        ["(NaN,-Infinity)", "(-0,5e-324)"], ["(0x10,1)"],
        ["", "(", "()", "(,)", "(1)", "(1,2", "1,2)", "((1,2))", "(1,2,3)", "(1 2)", "(1,1e999)",
         "[1,2]"])


def any_tsvector(rng):
    def entry(lexeme):
        places = sorted(rng.sample(range(1, rng.choice([9, 16384])), rng.randint(0, 4)))
        return "'" + lexeme.replace("\\", "\\\\").replace("'", "''") + "'" + "".join(
            f"{',' if i else ':'}{place}{rng.choice(['', '', *'ABCD'])}"
            for i, place in enumerate(places))

    return " ".join(map(entry, sorted({strings(4)(rng) for _ in range(rng.randrange(7))} - {""})))


def tsvectors():
    def positions(count):
        return "'a':" + ",".join(str(place + 1) for place in range(count))

    def lexemes(count):
        return " ".join(f"'{number:02000}'" for number in range(count))

    return Values(
        any_tsvector,
        ["", "'a' 'ab' 'b' 'é'", "'" * 4, "'a':16383A", positions(256), f"'{'é' * 1023}'",
         lexemes(490)],
        ["a b", "'b' 'a'", "'b':1 'aa':2", "'a':1 'a':2", "'a' 'a'", "'a':2,1", "'a':1,1A", " 'a'",
         "'a':16384", "'a':16383,16384", "'a':1a", "'a':1*", "'a\\b'", "'a'  'b'", positions(257)],
        ["''", "'a", "'a\\'", "'a':", "'a':0", "'a':1,", "'a':1E", "'a':1AB", "'a':-1",
         f"'{'x' * 2048}'", lexemes(530)])


def any_hstore(rng):
    def string(text):
        if text.isascii() and text.isalnum() and rng.random() < 0.5:
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    keys = dict.fromkeys(strings(3)(rng) for _ in range(rng.randrange(7)))
    return rng.choice([", ", ",", " , "]).join(
        string(key) + rng.choice(["=>", "=>", " => "])
        + (string(strings(9)(rng)) if rng.random() < 0.8 else "NULL") for key in keys)


def hstores(*refused):
    many = [f"{number}=>x" for number in range(300)]
    return Values(
        any_hstore,
        ["", "  ", '""=>""', 'NULL=>null, a=>"NULL", b=>nulls', '"\\a"=>"\\ "', ",".join(many),
         ",".join(reversed(many[:256]))],
        ["a=>1,a=>2", "a=>NULL,a=>NULL", 'b=>1,a=>NULL,"\\b"=>NULL', "a=>1,", "a\\ b=>N\\ULL",
         "é=>à", "a=>b=c", "a=>1,\tb=>2", '"\\é"=>1', ",".join(reversed(many))],
        ["a", "a=>", "=>a", "a=1", "a= >1", '"a=>1', 'a=>"1', 'a=>"1\\"', "a=>1 b=>2", 'a=>"1"2',
         *refused])


def any_xml(rng):
    def element(depth):
        name = rng.choice(["a", "b", "é"])
        leaves = ["text", "日本", "&amp;", "&#233;", "\r\n", "<!-- c -->", "<![CDATA[<]]>"]
        parts = [element(depth - 1) if depth and rng.random() < 0.5 else rng.choice(leaves)
                 for _ in range(rng.randrange(3))]
        return f"<{name} n='{rng.randrange(9)}'>{''.join(parts)}</{name}>"

    declarations = ["", "", '<?xml version="1.0"?>', "<?xml version='1.0' encoding='utf-8' ?>\n",
                    '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>']
    return rng.choice(declarations) + element(2) + rng.choice(["", "", "", " more"])


def small_number(rng):
    return str(rng.randint(1, 99))


def any_entry(rng):
    parts = [small_number, strings(7), arrays(one_of("sad", "très bien", "")).generate,
             ranges(small_number, int).generate]
    return "(" + ",".join(item(rng, part(rng), True) if rng.random() < 0.9 else ""
                          for part in parts) + ")"


def mutate(rng, text):
    """A near miss: a character or two put in, taken out or changed."""
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.randint(0, len(text))
        new = rng.choice(["", rng.choice(text or "0"), rng.choice(' "\\,{}()[]:./+-019')])
        text = text[:at] + new + text[at + (not new or rng.random() < 0.5):]
    return text


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

TYPES = {
    "bool": Values(
        one_of("t", "f", "true", "false", "1", "0"),
        ["T", "F", "TRUE", "False", "tr", "fals", "y", "ye", "YES", "n", "No", "on", "of", "OFF",
         " t ", "\tno\n"],
        refused=["", " ", "o", "2", "10", "01", "truee", "non", "onn", "t f", "-1"]),
    "int2": integers(16),
    "int4": integers(32),
    "int8": integers(64),
    "oid": Values(lambda rng: str(rng.getrandbits(rng.randint(1, 32))), ["0", "4294967295", " 7 "],
                  ["-1", "+5", "010"], ["", "4294967296", "1.0", "x"]),
    "float4": floats(
        "f", 9, 38,
        ["3.4028235e38", "1.17549435e-38", "1e-45", "16777217", "16777219", "8388608.5",
         "1.00000005960464478", "7.038531e-26"],
        ["1e39", "3.4028236e38", "-1e39", "1e-46", "7e-46"]),
    "float8": floats(
        "d", 17, 308,
        ["1.7976931348623157e308", "2.2250738585072014e-308", "2.2250738585072011e-308", "5e-324",
         "2.5e-324", "9007199254740993", "9007199254740995", "4503599627370496.5"],
        ["1e309", "1.7976931348623159e308", "-1e309", "1e-400", "2.4e-324"]),
    "numeric": Values(
        any_numeric,
        ["0", "-0", "-0.000", "0e5", "0.00e1", ".5", "5.", "5.e3", "1.10", "10000", "0.0001",
         "0.00001", "9999.9999", " 1.5 ", "NaN", "nan", "1e1000", "1E-1000", "1.50e+1", "9" * 16,
         "9" * 17, "9" * 3000 + "." + "9" * 3000, "0" * 50 + ".0" + "0" * 50],
        ["1e5000", "7" * 20000],
        ["", ".", "-", "e5", "1e", "1.2.3", "1,5", "1 2", "-NaN", "+NaN", "1e999999"]),
    "numeric(15,2)": numerics(13, 2),
    "numeric(5,0)": numerics(5, 0),
    "numeric(38,10)": numerics(28, 10),
    "text": free_strings(),
    "varchar": free_strings(),
    "bpchar": free_strings(),
    "varchar(7)": bounded_strings(7),
    "char(1)": bounded_strings(1),
    "char(40)": bounded_strings(40),
    "date": Values(
        lambda rng: ancient_day(rng) + " BC" if rng.random() < 0.1 else calendar_day(rng),
        ["2000-01-01", "1999-12-31", "2000-02-29", "0001-01-01", "0001-12-31 BC", "0001-02-29 BC",
         "0012-11-10", "1582-10-10", "4714-11-24 BC", "5874897-12-31", "infinity", "-infinity",
         " 2024-02-29 ", "2024-02-29 23:59:59.999999-15"],
        ["01/02/03", "01-02-03", "2024-1-2", "20240102", "2024-060", "epoch", "January 8, 1999"],
        [*BAD_DAYS, "5874898-01-01", "2024-01-01 25:00:00"]),
    "time": times(),
    "time(0)": times(),
    "time(3)": times(),
    "timestamp": timestamps(lambda rng: rng.choice(["", "", offset(rng)])),
    "timestamp(0)": timestamps(one_of("")),
    "timestamptz": timestamps(offset),
    "timestamptz(3)": timestamps(offset),
    "uuid": Values(
        any_uuid, ["0" * 32, "F" * 32, "{" + "a" * 32 + "}"],
        ["a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11"],
        ["", UUID[:-1], UUID + "1", UUID[:-1] + "g", " " + UUID, UUID + " ", "{" + UUID,
         UUID.replace("-", "_")]),
    "bytea": Values(
        any_bytea, ["", "\\x", "\\x00", "\\\\x00", "\\000\\377", " x ", "\\x" + "aB" * 5000],
        ["\\x00 ff", "é"],
        ["\\x0", "\\xgg", "\\X00", " \\x00", "\\", "a\\b", "\\400", "\\08", "\\12"]),
    "json": documents(),
    "jsonb": documents('"\\u0000"'),
    "mood": Values(one_of("sad", "ok", "très bien"), [" spaced ", ""],
                   refused=["SAD", "ok ", "spaced", "x" * 70]),
    "known_mood": Values(one_of("sad", "ok"), refused=["", "happy"]),
    "positive": Values(lambda rng: str(rng.randint(1, 2 ** 31 - 1)), refused=["0", "-1", "x"]),
    "small_positive": Values(lambda rng: str(rng.randint(1, 99)), refused=["0", "100"]),
    "price": numerics(4, 2),
    "code": bounded_strings(5),
    "free_code": free_strings(),
}

# Their parts have grammars of their own, or the server's answer rests on more than a number.
STRUCTURED = {
    "interval": intervals(),
    "interval year to month": intervals(),
    "interval minute to second(2)": intervals(),
    "timetz(3)": Values(
        lambda rng: clock_time(rng) + offset(rng), ["24:00:00+00", "00:00-15:59:59"],
        ["12:00:00", "12:00 PST", "23:59:60+01"], ["", "24:00:01+00", "12:00+16"]),
    "inet": networks(False),
    "cidr": networks(True),
    "macaddr": hardware_addresses(6),
    "macaddr8": hardware_addresses(8),
    "bit(9)": Values(lambda rng: f"{rng.getrandbits(9):09b}", [], ["b101010101"], ["", "1" * 10]),
    "varbit(20)": Values(lambda rng: "".join(rng.choices("01", k=rng.randint(0, 20))), [], ["xF"],
                         ["2", " 1", "1" * 21]),
    "name": Values(strings(3), ["x" * 63], ["x" * 64, "é" * 40]),
    '"char"': Values(one_of("a", "\\", " ", "\t"), [""], ["ab", "\\101"]),
    "citext": free_strings(),
    "point": points(),
    "tsvector": tsvectors(),
    "xml": Values(
        any_xml, ["", " ", "text", '<?xml-stylesheet href="a"?><a/>', "<!DOCTYPE a><a/>"],
        [f'<?xml version="1.0" encoding{name}?><a>é</a>'
         for name in ('="LATIN1"', '="UTF-16"', '="nonsense"', ' = "ISO-8859-5"')],
        ["<a>", "<a></b>", "&", "<?xml?><a/>", '<?xml encoding="UTF-8"?><a/>', "<a>\x01</a>"]),
    "hstore": hstores(),
    "labels": hstores("banned=>1"),
    "ltree": Values(
        lambda rng: ".".join(rng.choices(["Top", "a_1", "0", "x" * 40], k=rng.randint(0, 5))),
        refused=[".", "a.", "a..b", "a b", " a", "a.*", "x" * 1001]),
    "int8[]": arrays(
        integers(64).generate,
        ["{{{{{{1}}}}}}", "{" + "1," * 20000 + "1}", '{" 1 "}', "[-999999999:-999999999]={1}"],
        ["{ }", "[2]={1,2}", "[1:1] = {1}", "{\\1}"],
        ["", "1", "{", "{1,}", "{,1}", "{1}}", "{1 2}", "{{1},{2,3}}", "{{{{{{{1}}}}}}}",
         "[1:3]={1,2}", "[1:1][1:1]={1}", '{"NULL"}', "{1,{2}}"]),
    "text[]": arrays(
        strings(9), ['{"NULL",NULL,nulls,""}', "{ a  b ,(c],é}", '{"' + '\\"' * 600 + '"}'],
        ["{N\\ULL}", "{a\\ }", '{"\\é"}'], ['{"a}', '{"a\\"}', '{"a"b}']),
    "varchar(7)[]": arrays(bounded_strings(7).generate, refused=["{12345678}"]),
    "numeric(15,2)[]": arrays(numerics(13, 2).generate, refused=["{1e13}"]),
    "required[]": arrays(small_number, refused=["{NULL}"], nulls=0),
    "codes[]": arrays(arrays(strings(3)).generate, refused=['{"{abcd}"}']),
    "int4range": ranges(small_number, int, refused=["", "[2,1]", "[1,2", "[1,2,3]", "[ ,1]"]),
    "tstzrange": ranges(lambda rng: f"{rng.randint(1000, 3000)}-06-01 00:00:00+02", str),
    "words": ranges(strings(5), str, ['[a"b"c,d\\e]'], ["[a,b]]"]),
    "entry": Values(any_entry, ["(,,,)", " ( 1, a ] ,,) "], ['(1,a"b"c,,)'],
                    ["", "()", "(,,)", "(,,,,)", "(0,,,)", "(,12345678,,)", "(,,{mad},)"]),
    "entry[]": arrays(any_entry),
}

# From PostgreSQL 14.
MULTIRANGES = {
    "int4multirange": multiranges(
        ranges(small_number, int).generate, 12, ["{[1,2),[2,3),[5,5)}"],
        refused=["{[2,1]}", "{[1,2}", "{[1,2,3]}"]),
    "nummultirange": multiranges(
        ranges(one_of("1", "1.0", "1.00", "2", "2.0", "3"), float).generate, 6,
        unusual=["{[3,3),[1.0,2),[0,0),[1.00,2),[5,6),[1,2),[4,4),[1.000,2)}"]),
    "tstzmultirange": multiranges(STRUCTURED["tstzrange"].generate, 9),
    "words_multirange": multiranges(
        STRUCTURED["words"].generate, 4, ['{["a]","b)"],[{,}]}', '{["""","\\""]}'],
        ['{["a\\ b",c]}', '{[a"]"b,c]}'], ['{["a\\ ",c]}']),
    "int4multirange[]": arrays(multiranges(ranges(small_number, int).generate, 3).generate),
}
