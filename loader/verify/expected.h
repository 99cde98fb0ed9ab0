/*
 * What a dump says that each of its databases should hold, beside what was found there. Names are
 * in UTF-8, except in a dump that has no character set.
 */
#ifndef PGHAUL_VERIFY_EXPECTED_H
#define PGHAUL_VERIFY_EXPECTED_H

#include "formats/base/name_map.h"
#include "formats/sql/statement.h"
#include "loader/verify/kinds.h"
#include "loader/verify/row_checksum.h"

typedef struct expected_object expected_object;
struct expected_object {
    const object_kind *kind;
    const char *schema, *table, *name; /* "" for a part that its kind doesn't have */
    bool is_implied;                   /* a key's index, which counts as the key */
    bool is_key;                       /* which is as valid as its index is */
    bool is_withdrawn;                 /* a table that the dump then turns into a view */
    bool is_not_valid;                 /* of a constraint */
    bool is_only;                      /* of an index: it was made ON ONLY its table */
    expected_object *parent, *first_child, *sibling; /* among attached indexes */
    const expected_object *whole; /* the table or index that it is only a detail of, or NULL */
    expected_object *namesake;    /* the next operator or the like */
    expected_object *next;

    bool is_found, is_found_valid;
    uint64_t partitions; /* of an index's table */
};

/* Why something couldn't be read. A NULL message is no failure. */
typedef struct saved_error {
    const char *message;
    char sqlstate[6];
} saved_error;

typedef struct expected_table expected_table;
struct expected_table {
    sql_name name;
    bool is_created, has_rows; /* by the dump */
    bool is_view;              /* materialized */
    bool is_refreshed;
    bool is_by_hand;         /* a person wrote some of its rows */
    bool is_irregular;       /* its rows aren't all COPY data of one shape and encoding */
    const char *uncountable; /* why the dump doesn't tell how many rows it has */
    const char *damage;      /* why its data couldn't be read */
    const char *columns;     /* quoted, with commas; NULL for all that can be stored in */
    const charset *encoding;
    row_checksum dumped;
    expected_table *next;

    uint32_t oid;
    char kind; /* relkind, or NUL if the server has no such relation */
    bool is_populated;
    bool is_of_extension; /* which may have put rows of its own in it */
    bool is_routed; /* a hypertable, which passed the dump's rows on to chunks that it doesn't name
                     */
    uint64_t pages;
    const char *stored_columns;
    const char *condition;  /* an extension's, for the rows that pg_dump takes from its table */
    expected_table *parent; /* of a partition */
    expected_table *base;   /* the first table that it inherits from, or is a partition of */
    expected_table *owner;  /* itself, or the partitioned table through which it was loaded */
    row_checksum found;
    saved_error unread;

    bool is_disputed; /* only the server's reading of the dump's text can tell if they agree */
    row_checksum reparsed;
    saved_error unparsed;
};

typedef struct expected_blob {
    uint32_t oid;
    bool has_data, is_missing;
    uint64_t size;
    row_checksum dumped;
} expected_blob;

typedef struct expected_sequence expected_sequence;
struct expected_sequence {
    sql_name name;
    bool is_known; /* the next two could be read from its setval() */
    int64_t last_value;
    bool is_called;
    expected_sequence *next;
};

typedef struct expected_database expected_database;
struct expected_database {
    const char *name; /* NULL for the one that the options name */
    name_map objects_by_key, tables_by_name, sequences_by_name;
    expected_object *first_object, *last_object;
    expected_table *first_table, *last_table;
    expected_sequence *first_sequence, *last_sequence;
    buffer blobs;        /* of expected_blob */
    uint64_t unfollowed; /* statements by a person that may have changed anything */
    uint64_t unnamed;    /* objects that can't be looked up */
    expected_database *next;
};

/* A zeroed one is empty. The functions that return a pointer break `memory` if they return NULL. */
typedef struct expected {
    arena memory;
    expected_database *first;
    buffer key;
} expected;

/* These add what isn't there yet. */
expected_database *expected_get_database(expected *all, const char *name);
expected_table *expected_get_table(expected *all, expected_database *db, sql_name name);
expected_sequence *expected_get_sequence(expected *all, expected_database *db, sql_name name);

/* `like` gives the kind and the names. It adds a second only where they may be overloaded. */
expected_object *expected_add_object(expected *all, expected_database *db,
                                     const expected_object *like);

/* NULL, with nothing broken, if there is none. */
expected_object *expected_find_object(expected *all, expected_database *db,
                                      const expected_object *like);

/* Identifies an object among all kinds, by the first `length` bytes of its name. */
const char *expected_key(expected *all, const expected_object *like, size_t length);

/* Takes note that more rows go into the table, which have these columns and this encoding. */
void expected_add_shape(expected_table *t, const char *columns, const charset *encoding);

void expected_free(expected *all);

#endif
