/* The kinds of object that a dump can create, and where the catalog has each. */
#ifndef PGHAUL_VERIFY_KINDS_H
#define PGHAUL_VERIFY_KINDS_H

#include <stdbool.h>
#include <stddef.h>

/* The OIDs below it belong to what initdb made. */
#define FIRST_USER_OID "16384"

typedef enum object_place {
    PLACE_DATABASE, /* or the cluster */
    PLACE_SCHEMA,
    PLACE_TABLE,
} object_place;

typedef struct object_kind {
    const char *type; /* pg_dump's word */
    object_place place;

    /*
     * Lists them all as schema, table and name, with "" for a part that they don't have. A fourth
     * column says if each is valid, and a fifth counts the partitions of an index's table.
     */
    const char *query;
    int since; /* the first server version that can run the query, or 0 */

    /*
     * Where a name holds types, which have many spellings: the character at which they start. An
     * object with the same stem that the dump doesn't otherwise account for is then the same one.
     */
    char stem_end;
    bool has_namesakes; /* its name doesn't tell it from its overloads */
} object_kind;

extern const object_kind object_kinds[];
extern const size_t object_kind_count;

/* By a statement's type. NULL if it can't be looked up. */
const object_kind *object_kind_find(const char *type);

#endif
