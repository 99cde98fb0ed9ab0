/* What the catalog says about a table that is to be loaded. */
#ifndef PGHAUL_PG_TABLE_H
#define PGHAUL_PG_TABLE_H

#include "formats/base/arena.h"
#include "formats/types/compound.h"
#include "loader/pg/connection.h"

#define MOST_COLUMNS 1600

/* The types below this OID are built in, and none is a domain or an enum. */
#define FIRST_UNLISTED_TYPE 10000

typedef struct column_info {
    const char *name;
    const char *quoted; /* as SQL needs it */
    const char *type_name;
    int number; /* its attnum */
    uint32_t type;
    int32_t declared_typmod;
    uint32_t base_type; /* under any domains */
    int32_t typmod;
    type_tree shape;
    bool is_enum;
    bool takes_empty; /* an empty string is a value of its type */
    bool not_null;
    bool has_default; /* or is an identity column */
    bool generated;
    bool always_identity;
    bool serial; /* its default comes from a sequence */

    /* These are never true of a real table's column. */
    bool is_field;    /* it holds a field of the input for --expr or --where to read */
    bool is_optional; /* and is no part of a record unless something names it */
} column_info;

/* The flags speak of the table and all its partitions. */
typedef struct table_info {
    uint32_t oid;
    const char *name;      /* with its schema, as SQL needs it */
    const char *bare_name; /* as the server's messages have it */
    char kind;             /* pg_class.relkind */
    column_info *columns;
    size_t column_count;
    bool has_triggers; /* the user's own, on INSERT */
    bool has_foreign_key;
    bool refers_to_itself;
    bool has_foreign_part;
    bool has_deferrable_key;
    bool is_distributed; /* Citus keeps its rows in shards */
    bool is_hypertable;  /* TimescaleDB keeps them in chunks, which inherit from it */
    bool has_children;   /* other tables inherit from it, and are not its partitions or chunks */
    bool has_index;
    bool has_unique_index; /* or an exclusion constraint */
} table_info;

/* `name` is as SQL would have it. The strings are allocated from `memory`. */
int table_describe(table_info *out, arena *memory, pg_conn *conn, const char *name, error *err);

/* Gives a column all that depends on its type. That is no domain or enum, and is trusted as SQL. */
int table_describe_type(column_info *column, arena *memory, pg_conn *conn, const char *type,
                        error *err);

/* "ONLY " where that leaves out other tables' rows and none of its own, and otherwise "". */
static inline const char *table_only(const table_info *table)
{
    return table->kind == 'r' && !table->is_hypertable ? "ONLY " : "";
}

/* Why rows that go to the table on several connections could end up wrong, or NULL. */
const char *table_need_for_one_connection(const table_info *table);

/* Whether a row may depend on earlier ones, so that all must go in one COPY, in their order. */
static inline bool table_needs_one_statement(const table_info *table)
{
    return table->has_triggers || table->refers_to_itself;
}

/* Whether its own heap holds its rows, so that COPY can freeze them. */
static inline bool table_is_plain(const table_info *table)
{
    return table->kind == 'r' && !table->is_hypertable && !table->is_distributed;
}

/*
 * Fails unless its name still means this table, and each column that was described, and is still
 * there, has the same type. That stays true for as long as the caller holds a lock on it.
 */
int table_check(const table_info *table, pg_conn *conn, error *err);

/* The same for its name alone. */
int table_check_name(const table_info *table, pg_conn *conn, error *err);

/* Whether a rule runs instead of some of its INSERTs. */
int table_has_insert_rule(bool *out, const table_info *table, pg_conn *conn, error *err);

/*
 * Whether, in this transaction, a trigger has put rows into a table that inherits from it, while it
 * `lacks_rows` that it was given, or has had some deleted.
 */
int table_diverted_rows(bool *out, const table_info *table, bool lacks_rows, pg_conn *conn,
                        error *err);

const column_info *table_find_column(const table_info *table, const char *name);

#endif
