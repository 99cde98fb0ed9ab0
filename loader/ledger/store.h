/* The ledger's tables, and the runs in them. Private to this folder. */
#ifndef PGHAUL_LEDGER_STORE_H
#define PGHAUL_LEDGER_STORE_H

#include "loader/ledger/ledger.h"

#define LEDGER_FORMAT 1

/* Held while runs are added or removed, and so while the tables are created or dropped. */
#define STORE_LOCK "1885825121, 1970012161"

/* One row of pghaul_run. Its texts are escaped to ASCII. */
typedef struct stored_run {
    const char *schema; /* quoted */
    uint64_t number, process, mark;
    result_table total; /* once it has finished */
    shard_option shard;
    int format;
    const char *id, *inputs, *state, *changed;
    bool has_saved; /* definitions of indexes that it dropped */
    bool has_work;  /* it has committed something */
} stored_run;

/* Makes any text ASCII, so that it is the same in every encoding. NULL for NULL. */
const char *store_escape(arena *memory, const char *text);

/* The schemas, quoted, that have a ledger which this user can use and trust. */
int store_find_schemas(text_list *out, arena *memory, run *r, pg_conn *conn, error *err);

/* The unfinished runs of any shard on a target, and the finished with this run's --id or none. */
int store_find_runs(stored_run **out, size_t *count, arena *memory, const text_list *schemas,
                    const char *target, run *r, pg_conn *conn, error *err);

/* Creates the tables if `schemas` lacks them, and adds a run. Sets out->schema and out->number. */
int store_add_run(stored_run *out, arena *memory, const text_list *schemas,
                  const ledger_request *request, run *r, pg_conn *conn, error *err);

/* Takes a run over, waiting for the commits that are under way, and sets found->has_work. */
int store_take_over(stored_run *found, run *r, pg_conn *conn, error *err);

/* With the last run, the tables go too. */
int store_remove_run(const char *schema, uint64_t number, run *r, pg_conn *conn, error *err);

/* Reads a resumed run's ranges and counts, and checks that its tables still have its rows. */
int store_read_parts(ledger *lg, pg_conn *conn, error *err);

#endif
