"""All that a database holds, by way of pg_dump, in a form that can be compared."""

import re

import harness

FIXTURES = harness.ROOT / "tests" / "fixtures"

NOISE = re.compile(rb"--|\\(un)?restrict |$")


def create_roles(db):
    db.client("psql", "-qf", FIXTURES / "roles.sql").check()


def load_awkward(db):
    db.client("psql", "-qf", FIXTURES / "awkward.sql").check()


def snapshot(db, *flags):
    """The dump's statements line for line, and each table's rows in any order. No ledger."""
    # Rows that are hashed on an enum land in other partitions each time, so they go by their root.
    dump = db.client("pg_dump", "--load-via-partition-root", "--encoding=UTF8",
                     "--exclude-schema=pghaul*", *flags).check()
    lines = iter(dump.output.split(b"\n"))
    statements, rows = [], {}
    for line in lines:
        if line.startswith(b"COPY "):
            while not line.endswith(b" FROM stdin;"):
                line += b"\n" + next(lines)
            rows.setdefault(line, []).extend(iter(lines.__next__, b"\\."))
        elif not NOISE.match(line):
            statements.append(line)
    return statements, {copy: sorted(data) for copy, data in rows.items()}


def bindings(db):
    """Which index each foreign key uses, and what is not valid: a dump shows neither."""
    return db.rows("""
        SELECT conrelid::regclass::text, confrelid::regclass::text, conindid::regclass::text,
               convalidated FROM pg_constraint WHERE contype = 'f'
        UNION ALL SELECT indexrelid::regclass::text, '', '', false
        FROM pg_index WHERE NOT indisvalid ORDER BY 1, 2, 3""")


def matviews(db):
    """Their contents, which depend on when they were refreshed."""
    names = db.rows("SELECT oid::regclass::text FROM pg_class"
                    " WHERE relkind = 'm' AND relispopulated")
    return {name: sorted(db.rows(f"SELECT v::text FROM {name} v")) for (name,) in names}


def everything(db):
    return snapshot(db), bindings(db), matviews(db)


def assert_same(db, expected):
    (statements, rows), *rest = everything(db)
    assert statements == expected[0][0]
    assert rows == expected[0][1]
    assert rest == list(expected[1:])
