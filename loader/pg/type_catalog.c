#include "loader/pg/type_catalog.h"

#include <inttypes.h>

/* Types can nest without limit, and a tree of them can be far larger than its description. */
#define MAX_DEPTH 16
#define MAX_PARTS 2048

/*
 * A row for each type asked about, with an owner of 0, and for each part of any type reached. The
 * kind is typtype, or `a` for an array that compound.h can read, or `t` for a type that is read by
 * text's own functions, as citext is. A type with no binary input has no name. OFFSET 0 keeps each
 * look-up to an index. PostgreSQL 13 has no rngmultitypid, so that is read by way of JSON.
 */
static const char parts_sql[] =
    "WITH RECURSIVE part (owner, place, type, typmod) AS ("
    "  SELECT 0::pg_catalog.oid, 0, pg_catalog.unnest((SELECT $1::pg_catalog.oid[])), -1"
    " UNION SELECT t.oid, p.* FROM part,"
    "  LATERAL (SELECT * FROM pg_catalog.pg_type WHERE oid = part.type OFFSET 0) t, LATERAL ("
    "   SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'"
    "   UNION ALL SELECT 0, t.typelem, -1 WHERE t.typtype = 'b' AND t.typelem <> 0"
    "   UNION ALL SELECT 0, rngsubtype, -1 FROM pg_catalog.pg_range WHERE rngtypid = t.oid"
    "   UNION ALL SELECT 0, rngtypid, -1 FROM pg_catalog.pg_range r WHERE t.typtype = 'm'"
    "    AND pg_catalog.row_to_json(r) ->> 'rngmultitypid' = t.oid::pg_catalog.text"
    "   UNION ALL SELECT attnum, atttypid, atttypmod FROM pg_catalog.pg_attribute"
    "    WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) p)"
    "SELECT owner, type, typmod, (SELECT CASE WHEN t.typtype <> 'b' THEN t.typtype::pg_catalog.text"
    "  ELSE CASE (SELECT pg_catalog.concat(i.prosrc, ' ', r.prosrc)"
    "    FROM pg_catalog.pg_proc i, pg_catalog.pg_proc r, pg_catalog.pg_language l"
    "    WHERE i.oid = t.typinput AND r.oid = t.typreceive AND l.lanname = 'internal'"
    "    AND i.prolang = l.oid AND r.prolang = l.oid)"
    "   WHEN 'textin textrecv' THEN 't'"
    "   WHEN 'array_in array_recv' THEN (SELECT 'a' FROM pg_catalog.pg_type e"
    "    WHERE e.oid = t.typelem AND e.typdelim = ',' AND e.typreceive <> 0"
    "    AND pg_catalog.current_setting('array_nulls')::pg_catalog.bool) END END"
    "  FROM pg_catalog.pg_type t WHERE t.oid = part.type),"
    " extname, extversion,"
    " (SELECT typname FROM pg_catalog.pg_type WHERE oid = part.type AND typreceive <> 0)"
    " FROM part LEFT JOIN LATERAL (SELECT extname, extversion"
    "  FROM pg_catalog.pg_depend JOIN pg_catalog.pg_extension e ON e.oid = refobjid"
    "  WHERE classid = 'pg_catalog.pg_type'::pg_catalog.regclass AND objid = part.type"
    "  AND deptype = 'e' OFFSET 0) x ON true"
    " ORDER BY owner, place";

enum {
    OWNER,
    TYPE,
    TYPMOD,
    KIND,
    EXTENSION,
    EXTENSION_VERSION,
    NAME
};

typedef struct type_tree_builder {
    const PGresult *res;
    arena *memory;
    int server_version;
    int parts_left; /* for the current column */
} type_tree_builder;

/* The first row whose owner is not below `owner`. */
static int find_owner(const PGresult *res, int64_t owner)
{
    int low = 0, high = PQntuples(res);

    while (low < high) {
        int middle = low + (high - low) / 2;

        if (pg_get_int(res, middle, OWNER) < owner)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static type_kind compound_kind(char kind)
{
    switch (kind) {
    case 'a':
        return TYPE_ARRAY;
    case 'r':
        return TYPE_RANGE;
    case 'm':
        return TYPE_MULTIRANGE;
    case 'c':
        return TYPE_RECORD;
    default:
        return TYPE_SCALAR;
    }
}

/* Of the type in row `at`. */
static type_tree build_tree(type_tree_builder *b, int at, int32_t typmod, int depth)
{
    uint32_t oid = (uint32_t)pg_get_int(b->res, at, TYPE);
    char kind = PQgetvalue(b->res, at, KIND)[0];
    type_identity type = {.oid = oid,
                          .extension = PQgetvalue(b->res, at, EXTENSION),
                          .name = PQgetvalue(b->res, at, NAME),
                          .is_like_text = kind == 'e' || kind == 't',
                          .extension_version = PQgetvalue(b->res, at, EXTENSION_VERSION),
                          .server_version = b->server_version};
    type_tree shape = type_tree_of_scalar(&type, typmod);
    int first = find_owner(b->res, oid), count = find_owner(b->res, (int64_t)oid + 1) - first;

    if (shape.encode || count == 0 || count > b->parts_left || depth == MAX_DEPTH)
        return shape;
    b->parts_left -= count;
    if (kind == 'd') {
        shape = build_tree(b, first, (int32_t)pg_get_int(b->res, first, TYPMOD), depth + 1);
        shape.oid = oid;
        return shape;
    }
    if (compound_kind(kind) == TYPE_SCALAR)
        return shape;

    type_tree *parts = arena_alloc(b->memory, (size_t)count, sizeof *parts);
    for (int i = 0; i < count; i++) {
        /* An array's modifier is its elements'. */
        int32_t own = kind == 'a' ? typmod : (int32_t)pg_get_int(b->res, first + i, TYPMOD);

        if (!parts)
            return shape;
        parts[i] = build_tree(b, first + i, own, depth + 1);
        if (!parts[i].encode)
            return shape;
    }
    shape.kind = compound_kind(kind);
    shape.encode = compound_decline;
    shape.parts = parts;
    shape.part_count = (size_t)count;
    return shape;
}

static int ask_catalog(table_info *table, arena *memory, pg_conn *conn, const char *oids,
                       error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, parts_sql, 1, &oids, err))
        return -1;
    for (int at = 0, end = find_owner(res, 1); at < end; at++) {
        int64_t oid = pg_get_int(res, at, TYPE);

        for (size_t i = 0; i < table->column_count; i++) {
            column_info *column = &table->columns[i];

            if (column->base_type == oid)
                column->shape =
                    build_tree(&(type_tree_builder){res, memory, pg_version(conn), MAX_PARTS}, at,
                               column->typmod, 0);
        }
    }
    PQclear(res);
    return arena_check(memory, err);
}

int type_catalog_describe(table_info *table, arena *memory, pg_conn *conn, error *err)
{
    buffer oids = {0};

    for (size_t i = 0; i < table->column_count; i++) {
        column_info *column = &table->columns[i];

        column->shape = type_tree_of_scalar(&(type_identity){.oid = column->base_type,
                                                             .is_like_text = column->is_enum,
                                                             .server_version = pg_version(conn)},
                                            column->typmod);
        if (!column->shape.encode && !column->generated)
            buffer_printf(&oids, "%c%" PRIu32, oids.length ? ',' : '{', column->base_type);
    }
    if (oids.length)
        buffer_putc(&oids, '}');

    const char *list = oids.length ? buffer_text(&oids) : NULL;
    int status = buffer_check(&oids, err);
    if (status == 0 && list)
        status = ask_catalog(table, memory, conn, list, err);
    buffer_free(&oids);
    return status;
}
