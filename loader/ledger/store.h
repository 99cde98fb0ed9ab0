/* The ledger's tables, and the runs in them. Private to this folder. */
#ifndef PGHAUL_LEDGER_STORE_H
#define PGHAUL_LEDGER_STORE_H

#include "loader/ledger/ledger.h"

#define LEDGER_FORMAT 1

/* Held while runs are added or removed, and so while the tables are created or dropped. */
#define STORE_LOCK "1885825121, 1970012161"

/*
 * The target of a load of many tables is "public.a % public.b %% 16384,16390": their names, and
 * then their OIDs, by which a renamed one is found. Names are escaped, so none has either
 * separator.
 */
#define BETWEEN_NAMES " % "
#define BEFORE_OIDS " %% "

#define SCHEMA_COMMENT "'Created by pghaul, which drops it with its last run.'"

/* A schema that has a ledger's tables, which this user can read. */
typedef struct stored_schema {
    const char *name; /* quoted */
    const char *owner;
    uint32_t run_table;
    bool is_writable, can_create;
    bool is_unlogged; /* see unlogged.c */
    bool came_in_dump;
} stored_schema;

typedef struct schema_list {
    stored_schema *items;
    size_t count;
} schema_list;

/* One row of pghaul_run. Its texts are escaped to ASCII. */
typedef struct stored_run {
    const char *schema; /* quoted */
    const char *owner;  /* of the ledger, if this user can't write to it */
    uint64_t number, process, mark;
    result_table total; /* once it has finished */
    shard_option shard;
    int format;
    const char *id, *inputs, *state, *changed;
    const char *shared_table; /* one that this run has too, if its tables are not just this run's */
    const char *oids;         /* as in its ledger_tables, or empty */
    bool came_in_dump;
    bool is_renamed; /* its table had another name then */
    bool has_saved;  /* definitions of indexes that it dropped */
    bool has_work;   /* it has committed something */
} stored_run;

/* Makes any text ASCII, so that it is the same in every encoding. NULL for NULL. */
const char *store_escape(arena *memory, const char *text);

/* The escaped target of a request. */
const char *store_name_request(arena *memory, const ledger_request *request);

int store_find_schemas(schema_list *out, arena *memory, const ledger_request *request, run *r,
                       pg_conn *conn, error *err);

/*
 * The runs of any shard on a target, or on any table of it: the unfinished, and the finished with
 * this run's --id or none.
 */
int store_find_runs(stored_run **out, size_t *count, arena *memory, const schema_list *schemas,
                    const ledger_request *request, run *r, pg_conn *conn, error *err);

/* Creates the tables if `schemas` lacks them, and adds a run. Sets out->schema and out->number. */
int store_add_run(stored_run *out, arena *memory, const schema_list *schemas,
                  const ledger_request *request, run *r, pg_conn *conn, error *err);

/* Takes a run over, waiting for the commits that are under way, and sets found->has_work. */
int store_take_over(stored_run *found, run *r, pg_conn *conn, error *err);

/* Starts a transaction that outlasts a crash, whatever the session's setting now is. */
void store_begin(buffer *sql, const pg_conn *conn);

/* Commits it and frees `sql`. After a failure the connection is in no transaction. */
int store_commit(buffer *sql, pg_conn *conn, error *err);

/* close.c: with the last run, the tables go too. */
int store_remove_run(const ledger_location *place, run *r, pg_conn *conn, error *err);

/* unlogged.c: appends the SQL that takes the tables out of publications, and undoes a crash's work.
 */
int store_write_unlogging(buffer *sql, const char *schema, pg_conn *conn, error *err);
int store_refill(const char *schema, pg_conn *conn, error *err);

/* Reads a resumed run's ranges and counts, and checks that its tables still have its rows. */
int store_read_parts(ledger *lg, pg_conn *conn, error *err);

#endif
