"""One binary COPY, run by the module or by the server, and all that can be seen of its outcome."""

import io
import struct

import psycopg2

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"


def stream(rows):
    """Rows of bytes and None, as binary COPY has them."""
    def field(value):
        return struct.pack("!i", -1) if value is None else struct.pack("!i", len(value)) + value
    return HEADER + b"".join(
        struct.pack("!h", len(row)) + b"".join(map(field, row)) for row in rows) + TRAILER


def int4(number):
    return struct.pack("!i", number)


class Session:
    def __init__(self, db, **parameters):
        self.connection = db.connect(**parameters)
        self.cursor = self.connection.cursor()
        self.sql("LOAD '$libdir/plugins/pghaul'")

    def sql(self, statement):
        self.cursor.execute(statement)
        return self.cursor.fetchall() if self.cursor.description else None

    def copy(self, target, data, options="", message_size=8192):
        """The row count, or the error. `obstacle` is then None if the module ran the COPY."""
        before = self.connection.get_parameter_status("pghaul.copy")
        try:
            self.cursor.copy_expert(f"COPY {target} FROM STDIN (FORMAT binary{options})",
                                    io.BytesIO(data), message_size)
            outcome = self.cursor.rowcount
        except psycopg2.Error as failure:
            assert failure.pgcode and not self.connection.closed, failure
            outcome = (failure.pgcode, failure.diag.message_primary, failure.diag.message_detail,
                       failure.diag.context)
        status = self.connection.get_parameter_status("pghaul.copy")
        self.obstacle = "unseen" if status == before else status.partition(" ")[2] or None
        return outcome

    def tuples(self, table):
        """Each tuple's header and bytes, less its transaction and place. Needs pageinspect.

        A pointer to a TOAST value holds new OIDs, so such a tuple's bytes are left out.
        """
        return self.sql(f"""
            SELECT lp_len, t_infomask, t_infomask2, t_hoff, t_bits,
                   CASE WHEN t_infomask & 4 = 0 THEN encode(t_data, 'hex') END
            FROM generate_series(0, pg_relation_size('{table}') / 8192 - 1) AS page,
                 heap_page_items(get_raw_page('{table}', page::int))
            WHERE lp_len > 0 ORDER BY 6, 1, 2, 5""")

    def compare(self, data, columns="", options="", message_size=8192, before=""):
        """Copies into the table t both ways, asserts the same outcome, and returns it."""
        seen = []
        for enabled in ("off", "on"):
            self.sql(f"BEGIN; SET LOCAL pghaul.enabled = {enabled}; TRUNCATE t RESTART IDENTITY;"
                     + before)
            outcome = self.copy(f"t {columns}", data, options, message_size)
            assert self.obstacle == ("unseen" if enabled == "off" else None)
            if isinstance(outcome, int):
                self.sql("RESET ROLE")
                seen.append((outcome, self.tuples("t"),
                             self.sql("SELECT md5(t::text) FROM t ORDER BY 1")))
            else:
                seen.append((outcome,))
            self.sql("ROLLBACK")
        assert seen[1] == seen[0]
        return outcome
