/*
 * A run's record of what it has committed, kept in the target database and written in the same
 * transactions as the work. ledger.c says how it works and why that is safe.
 */
#ifndef PGHAUL_LEDGER_LEDGER_H
#define PGHAUL_LEDGER_LEDGER_H

#include <inttypes.h>

#include "loader/pg/connection.h"
#include "loader/run/run.h"

/* Where one of a run's ledgers is. A restore has one in each database that it writes to. */
typedef struct ledger_location {
    const char *database, *user;
    const char *schema; /* quoted */
    uint64_t number;
    bool is_removed;
    bool has_own_schema;
    const char *finished_inputs; /* what a finished --id keeps of its inputs */
    text_list event_triggers;    /* that the dump has brought to this database */
    struct ledger_location *next;
} ledger_location;

/* What outlasts an attempt. Only the thread that opens the ledgers writes the plain members. */
typedef struct retry_state {
    const text_list *inputs;
    const connection_options *connection;
    bool is_never_resumed;
    arena memory;
    ledger_location *places; /* the newest first */
    bool has_read_ledger;    /* in this attempt */
    bool has_ended;          /* with errors, but with no data missing */
    bool tries_again;        /* at once, since the command has found a better way */
    atomic_bool has_gap;     /* something may be committed that no ledger has */
    _Atomic uint64_t commits;
    result_table total; /* of finished work: its rows, rejected and skipped, by all its runs */
} retry_state;

/* Records `first` to `first + count - 1` of one input, or of one part of a dump. */
typedef struct ledger_range {
    uint64_t unit, first, count, hash;
    bool is_ours; /* an earlier attempt of this same process committed it */
} ledger_range;

/* The name of a table that a run may create in its ledger's schema. It goes with the run. */
#define LEDGER_STAGING_NAME "pghaul_stage_%" PRIu64

/* What a load of many tables has in place of a target. It meets every load of any one of them. */
typedef struct ledger_tables {
    text_list names;  /* as SQL has them, sorted; with none, only a finished --id is looked for */
    const char *oids; /* with commas between them; 0 for a table that is still to be created */
} ledger_tables;

typedef struct ledger_request {
    const char *target; /* runs with different targets never meet */
    const ledger_tables *tables;
    const char *inputs; /* tells one run from another where there is no --id; "-" is a pipe */
    shard_option shard; /* nor do different shards of the same count */
    uint64_t mark;      /* a load's table; or an OID below those of all that a restore creates */
    bool is_load;       /* the target is that table's name, unless there are `tables` */
    bool has_index;     /* that table has one */
    bool has_staging_table; /* the run will create a table in the ledger's schema */
    bool is_wanted;      /* otherwise none is created, though an unfinished one is still heeded */
    bool has_own_schema; /* that of other runs could be in the dump that is being restored */
} ledger_request;

typedef enum ledger_state {
    LEDGER_NONE,
    LEDGER_NEW,
    LEDGER_RESUMED,
    LEDGER_FINISHED, /* there is nothing to do */
} ledger_state;

/* A zeroed ledger is LEDGER_NONE. It doesn't change once it is open, so threads may share it. */
typedef struct ledger {
    ledger_state state;
    run *run;
    ledger_location *place;
    uint64_t mark;    /* as the first attempt gave it */
    const char *oids; /* the request's, for a load of many tables; or NULL */
    bool is_load;
    bool has_same_inputs; /* by their names, as the run that it resumes */

    uint64_t first_unit; /* of a share: see ledger_open_share() */

    ledger_range *ranges; /* by unit, and then by first */
    size_t range_count;
    result_table ours, earlier; /* the counts in it, by this process and by others */
} ledger;

static inline bool ledger_is_kept(const ledger *lg)
{
    return lg && (lg->state == LEDGER_NEW || lg->state == LEDGER_RESUMED);
}

/* Whether the options ask for a ledger, however the run commits. */
static inline bool ledger_is_required(const options *opts)
{
    return opts->id || opts->resume;
}

/*
 * Resumes, forgets or refuses what earlier runs left, as the options say, and starts a ledger if
 * one is wanted. `conn` is in no transaction, and shows that the run is alive for as long as it is
 * open.
 */
int ledger_open(ledger *out, run *r, pg_conn *conn, const ledger_request *request, error *err);
void ledger_free(ledger *lg);

/* How many units one share has. */
#define LEDGER_SHARE_UNITS ((uint64_t)1 << 20)

/*
 * One table's share of a run's ledger, which looks like a ledger of its own: it has the units from
 * `first_unit` on, counted from 0, and their counts and rejects. The caller frees it.
 */
int ledger_open_share(ledger *out, const ledger *whole, uint64_t first_unit, pg_conn *conn,
                      error *err);

/* How many ranges that share has. */
size_t ledger_count_share(const ledger *whole, uint64_t first_unit);

/* Refuses a resumed run whose tables may no longer have its rows. ledger_open() has done this. */
int ledger_check_storage(const ledger *lg, pg_conn *conn, error *err);

/* Warns if a table has been emptied or rewritten since this run's first commit. */
int ledger_review_storage(const ledger *lg, pg_conn *conn, error *err);

/* The ranges of one unit. */
const ledger_range *ledger_find(size_t *count, const ledger *lg, uint64_t unit);

/* Calls `take` with the rejects of each committed part. */
int ledger_read_rejects(const ledger *lg, pg_conn *conn,
                        int (*take)(const char *data, size_t length, void *context, error *err),
                        void *context, error *err);

/* Why a run can't be resumed: adds the way out to *err, and returns -1. */
int ledger_refuse(error *err);

/* Work that is done, and is still to be written. A zeroed part is empty. */
typedef struct ledger_part {
    buffer ranges;
    result_table counts;
    buffer tables; /* a query's list of OIDs, whose storage must be the same at a resume */
    buffer rejects;
} ledger_part;

void ledger_part_add(ledger_part *part, ledger_range range);

/* The same for ranges whose hash is the sum of their records' hashes, and so can be joined. */
void ledger_part_add_summed(ledger_part *part, ledger_range range);

/* `name` is as SQL has it. */
void ledger_part_add_table(ledger_part *part, const char *name);

static inline bool ledger_part_is_empty(const ledger_part *part)
{
    return !part->ranges.length && !part->tables.length && !part->rejects.length;
}

/* Appends one INSERT, with no semicolon, and empties the part. */
void ledger_part_write(buffer *sql, ledger_part *part, const ledger *lg);
void ledger_part_clear(ledger_part *part);
void ledger_part_free(ledger_part *part);

/* If that INSERT failed because another attempt has taken over, says so in *err, and is true. */
bool ledger_explain(error *err);

/* Records, in the connection's transaction, where a table and its partitions are stored. */
int ledger_note_storage(const ledger *lg, uint32_t table, pg_conn *conn, error *err);

/* The same for many tables, whose OIDs have commas between them. */
int ledger_note_storages(const ledger *lg, const char *tables, pg_conn *conn, error *err);

/* Records there that the table's rows are deleted, so that no other load resumes on top of them. */
int ledger_note_deletion(const ledger *lg, uint32_t table, pg_conn *conn, error *err);

/* From now on the tables are their owner's to truncate or drop, and a resume won't mind. */
int ledger_forget_storage(const ledger *lg, pg_conn *conn, error *err);

typedef enum ledger_verdict {
    VERDICT_FAILED,    /* the ledger stays, unless nothing was committed */
    VERDICT_ENDED,     /* the same, but no data is missing, so it holds no later run up */
    VERDICT_FINISHED,  /* it goes, except for an --id's entry */
    VERDICT_FINISHING, /* there is nothing left to resume, but it stays for now */
} ledger_verdict;

/* Commits synchronously, and sets place->is_removed if nothing is left to resume. */
int ledger_close(ledger_location *place, run *r, pg_conn *conn, ledger_verdict verdict, error *err);

#endif
