/* Which table each input of --tables goes to, and the order that foreign keys call for. */
#ifndef PGHAUL_LOAD_TABLES_TARGETS_H
#define PGHAUL_LOAD_TABLES_TARGETS_H

#include "loader/pg/connection.h"
#include "loader/run/input_list.h"

typedef struct table_target {
    const char *name; /* with its schema, as SQL has it */
    const char *stem; /* as the first of its inputs has it */
    uint32_t oid;     /* 0 if it is still to be created */
    input *inputs;
    size_t input_count;
    uint64_t size; /* as stored */

    size_t path;     /* that its first input came from */
    size_t *parents; /* the targets that it refers to */
    size_t parent_count;
} table_target;

typedef struct table_targets {
    table_target *items; /* by name */
    size_t *order;       /* parents first, but for one foreign key of each cycle */
    size_t count;
    const table_target *in_cycle; /* one that foreign keys lead back to, or NULL */
    const char *oids;             /* with commas between them */
    text_list
        left_out; /* a warning for each table that only an empty folder or hidden file names */
} table_targets;

/* Without --create, a name that has no table is an error. */
int targets_find(table_targets *out, arena *memory, run *r, const input_list *inputs, pg_conn *conn,
                 error *err);

#endif
