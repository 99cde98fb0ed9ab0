/*
 * What pg_restore would write for an archive, a few pieces at a time: the opening, each drop, each
 * entry in its pass, and the closing. No data is read here.
 */
#ifndef PGHAUL_DUMP_ARCHIVE_RESTORE_ORDER_H
#define PGHAUL_DUMP_ARCHIVE_RESTORE_ORDER_H

#include "formats/dump/archive/toc_select.h"

typedef enum piece_kind {
    PIECE_SQL,        /* `text` is any number of statements, and comments */
    PIECE_PER_OBJECT, /* for each line of `oids`, the statement `text`, that OID, and `after` */
    PIECE_CONNECT,    /* `text` is the database */
    PIECE_COPY,       /* `text` is the statement, and the entry's data its rows */
    PIECE_INSERTS,    /* the entry's data is SQL */
    PIECE_LARGE_OBJECTS,
    PIECE_END,
} piece_kind;

typedef struct piece {
    piece_kind kind;
    const choice *source; /* NULL for what only prepares the session */
    const char *text, *oids, *after;
} piece;

typedef enum recipe_stage {
    STAGE_OPENING,
    STAGE_DROPS,
    STAGE_MAIN,
    STAGE_PRIVILEGES,
    STAGE_LAST, /* what must see the privileges, and not the restore: event triggers, refreshes */
    STAGE_CLOSING,
} recipe_stage;

/* The session's settings so far. NULL is one that isn't known. */
typedef struct recipe_session {
    const char *user, *schema, *tablespace, *access_method;
} recipe_session;

/* Starts zeroed, but for `all`. */
typedef struct recipe {
    const contents *all;
    recipe_stage stage;
    size_t visited; /* entries, in this stage */
    recipe_session session;

    arena memory; /* of the pieces */
    piece *pieces;
    size_t count, given;
    buffer sql; /* the text of the piece in the making */
} recipe;

/* The piece's strings are valid until the next call. PIECE_END is given again and again. */
int recipe_next(piece *out, recipe *r, error *err);
void recipe_free(recipe *r);

/* For recipe*.c. The first ends the piece whose text is in r->sql; NULL if memory ran out. */
piece *recipe_add(recipe *r, piece_kind kind, const choice *source);
int recipe_add_drop(recipe *r, const choice *one, error *err);
int recipe_add_definition(recipe *r, const choice *one, error *err);

#endif
