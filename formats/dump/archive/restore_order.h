/*
 * What pg_restore would write for an archive, a few fragments at a time: the opening, each drop,
 * each entry in its pass, and the closing. No data is read here.
 */
#ifndef PGHAUL_DUMP_ARCHIVE_RESTORE_ORDER_H
#define PGHAUL_DUMP_ARCHIVE_RESTORE_ORDER_H

#include "formats/dump/archive/toc_select.h"

typedef enum fragment_kind {
    FRAGMENT_SQL,        /* `text` is any number of statements, and comments */
    FRAGMENT_PER_OBJECT, /* for each line of `oids`, the statement `text`, that OID, and `after` */
    FRAGMENT_CONNECT,    /* `text` is the database */
    FRAGMENT_COPY,       /* `text` is the statement, and the entry's data its rows */
    FRAGMENT_INSERTS,    /* the entry's data is SQL */
    FRAGMENT_LARGE_OBJECTS,
    FRAGMENT_END,
} fragment_kind;

typedef struct sql_fragment {
    fragment_kind kind;
    const toc_choice *source; /* NULL for what only prepares the session */
    const char *text, *oids, *after;
} sql_fragment;

typedef enum restore_order_stage {
    STAGE_OPENING,
    STAGE_DROPS,
    STAGE_MAIN,
    STAGE_PRIVILEGES,
    STAGE_LAST, /* what must see the privileges, and not the restore: event triggers, refreshes */
    STAGE_CLOSING,
} restore_order_stage;

/* The session's settings so far. NULL is one that isn't known. */
typedef struct restore_order_session {
    const char *user, *schema, *tablespace, *access_method;
} restore_order_session;

/* Starts zeroed, but for `all`. */
typedef struct restore_order {
    const toc_selection *all;
    restore_order_stage stage;
    size_t visited; /* entries, in this stage */
    restore_order_session session;

    arena memory; /* of the fragments */
    sql_fragment *fragments;
    size_t count, given;
    buffer sql; /* the text of the fragment in the making */
} restore_order;

/* The fragment's strings are valid until the next call. FRAGMENT_END is given again and again. */
int restore_order_next(sql_fragment *out, restore_order *order, error *err);
void restore_order_free(restore_order *order);

#endif
