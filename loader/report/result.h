/*
 * What a run did: the one model behind the summary and every report. It has no lock of its own; see
 * loader/run/run.h. Its strings and arrays live in its arena.
 */
#ifndef PGHAUL_REPORT_RESULT_H
#define PGHAUL_REPORT_RESULT_H

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "formats/base/text_list.h"
#include "loader/report/timeline.h"

typedef enum result_status {
    STATUS_OK,
    STATUS_REJECTS,
    STATUS_FAILED,
    STATUS_PARTIAL, /* failed, and some of the work is committed */
    STATUS_UNKNOWN, /* failed, and a commit's outcome couldn't be learned */
    STATUS_INTERRUPTED,
} result_status;

typedef struct result_table {
    const char *name; /* with its schema, quoted where SQL needs that */
    uint64_t rows;    /* committed, by the server's count; in a dry run, read */
    uint64_t updated; /* of those rows */
    uint64_t rejected;
    uint64_t skipped;
    uint64_t unchanged; /* of the skipped: rows that --skip-unchanged found in the table */
    uint64_t resumed;   /* of the skipped: rows that an earlier run committed */
    uint64_t bytes;     /* of uncompressed input */
    uint64_t binary_batches;
    uint64_t text_batches;
    bool has_module; /* the server module stored some of its rows */
    char
        module_obstacle[64]; /* why a session's module left a binary COPY to the server, or empty */
    bool incomplete;         /* some of the input's data for it is not there */
} result_table;

typedef struct result_input {
    const char *name;
    const char *compression; /* NULL for none */
    const char *detected;    /* what was found without a flag, such as "header"; NULL for nothing */
    const char *format;      /* of a dump */
} result_input;

typedef struct result_phase {
    const char *name;
    double seconds;
} result_phase;

#define SLOWEST_LIMIT 10

typedef struct result_object {
    char name[256];
    double seconds;
} result_object;

typedef struct result_setting {
    const char *name;
    const char *text; /* NULL where the value is `number` */
    int64_t number;
} result_setting;

/* An error or a message. The parts are those of `error`, with NULL for one that isn't known. */
typedef struct result_message {
    const char *level; /* "error", "warning" or "note" */
    const char *message, *detail, *hint, *file, *object, *column, *sqlstate;
    uint64_t line;
} result_message;

/* Where the workers' time went, in seconds, summed over them. */
typedef struct result_waits {
    double input;  /* reading and decompressing, or waiting for a turn to */
    double client; /* parsing and encoding */
    double server; /* sending, and waiting for answers */
} result_waits;

/* What the advice needs to know, beside the times. */
typedef struct advice_inputs {
    size_t processors; /* of this machine */
    bool is_single_transaction;
    bool needs_one_connection; /* a load's table does */
    bool keeps_indexes;        /* a load's rows went into a table that had some */
    bool lacks_module;         /* the server could have the module, and hasn't */
    bool defeats_module; /* a load's table is of a kind that the module leaves to the server */
    uint64_t commits;    /* of a load */
} advice_inputs;

typedef enum check_outcome {
    CHECK_PASSED,
    CHECK_WARNING, /* the drill still passes */
    CHECK_FAILED,
    CHECK_SKIPPED, /* `detail` says why */
} check_outcome;

/* One thing that a drill verified. */
typedef struct result_check {
    /*
     * "restore", "rows", "objects", "validity", "sequences", "contents", "amcheck", "sha256",
     * "manifest", "wal", "rto", "rpo", "shrink", "globals", "before", "after", or "query" for one
     * of the user's.
     */
    const char *kind;
    const char *name; /* for a person; a query's is the same in every run */
    check_outcome outcome;
    const char *detail; /* what was found */
    double seconds;
    const char *plan; /* a query's, with no costs or constants; else NULL */
} result_check;

/* A server's setting that is not at its default. */
typedef struct result_server_setting {
    const char *name, *value, *usual;
    bool is_session; /* only the restore's own connections had it */
} result_server_setting;

typedef struct result_physical {
    uint64_t fetch_bytes, replay_bytes;
    const char *last_lsn;     /* of the last record that was replayed, or NULL */
    int64_t last_transaction; /* Unix time, or 0 if none was */
} result_physical;

/* A time of 0 was not reached, or not asked for. A string may be NULL. */
typedef struct result_drill {
    double recovery_seconds; /* all until the data is flushed, less the drill's preparations */
    double verify_seconds;
    double rto, rto_warn, rpo;
    bool is_temp_cluster; /* the server was the drill's own */
    bool is_durable;      /* it had fsync and full_page_writes on */
    bool is_full;         /* contents were compared */
    const char *kept;     /* how to connect to what --keep left */

    struct {
        const char *sha256, *database, *server_version;
        uint64_t size;   /* as stored */
        int64_t created; /* Unix time */
    } dump;

    bool is_physical; /* `dump` then describes the base backup */
    result_physical physical;

    bool has_max_shrink;
    uint64_t max_shrink;     /* in percent */
    text_list made_up_roles; /* in UTF-8 */

    result_check *checks;
    size_t check_count;
    result_server_setting *server_settings;
    size_t server_setting_count;
} result_drill;

typedef struct result {
    arena memory;
    const char *command;
    result_status status;
    bool dry_run;
    bool has_no_summary; /* its output was a script or a listing */
    int64_t started;     /* Unix time */
    char host[256];      /* the machine that pghaul ran on, or empty */
    double seconds;
    int connections; /* that loaded */
    result_waits waits;
    double serial_seconds; /* of processor time, spent where one thread works at a time */
    timeline timeline;
    advice_inputs advice_inputs;
    const char *outcome; /* after a failure, what is now in the database; else NULL */

    bool has_conflicts; /* --on-conflict was given */
    unsigned retries;
    bool can_resume;
    const char *resume_command; /* the command line that would; it outlives the result */

    bool is_restore;
    bool defers_validation;
    double ready_seconds;               /* until the application could start; 0 if it never could */
    uint64_t statements;                /* that were committed, other than those with rows */
    uint64_t data_errors, other_errors; /* the first kind leaves data missing */
    result_object slowest[SLOWEST_LIMIT]; /* the slowest first */
    size_t slowest_count;

    bool is_drill; /* and so a restore too */
    result_drill drill;
    bool verifies; /* `verify` or `restore --verify`, whose checks and dump are in `drill` */
    double restore_seconds; /* of the second, without its checks; else 0 */
    const char *source;     /* names the runs that a history compares with each other */

    struct {
        const char *version, *host, *port, *database, *user; /* NULL before a connection */
        bool has_module;                                     /* a connection loaded it */
        const char *module_obstacle;                         /* why none could, or NULL */
    } server;
    int libpq_version; /* as PQlibVersion() has it; 0 before a connection */

    result_table *tables;
    size_t table_count;
    result_table unlisted; /* counts that are in the totals, but belong to no one table */
    result_input *inputs;
    size_t input_count;
    result_phase *phases;
    size_t phase_count;
    result_setting *settings;
    size_t setting_count;
    result_message *messages;
    size_t message_count;
} result;

static inline bool result_is_verify_command(const result *res)
{
    return res->verifies && !res->is_restore;
}

/* These copy their arguments. Running out of memory breaks the arena, which the views check. */
void result_add_table(result *res, const result_table *table);
void result_add_input(result *res, const result_input *input);
void result_add_phase(result *res, const char *name, double seconds); /* adds to its namesake */
void result_add_object(result *res, const char *name, double seconds);
void result_add_setting(result *res, const char *name, const char *text);
void result_add_number(result *res, const char *name, int64_t number);
void result_add_message(result *res, const char *level, const error *what);
void result_add_check(result *res, const result_check *check);
void result_add_server_setting(result *res, const result_server_setting *setting);

size_t result_count_checks(const result *res, check_outcome outcome);
const char *result_outcome_name(check_outcome outcome);
const char *result_status_name(result_status status);

/* The time that rates are over: the run's, a drill's recovery, or a verified restore's own. */
double result_work_seconds(const result *res);

/* Before another attempt: forgets the work and the errors, which that one will count again.
 * The timeline keeps every attempt. */
void result_forget_attempt(result *res);

/* Takes back what a copy, made before result_forget_attempt(), said of the database. */
void result_take_outcome(result *res, const result *before);

/* Adds the counts, and leaves the name. */
void result_table_add(result_table *to, const result_table *from);

/* The sums over all tables, with no name. */
result_table result_total(const result *res);
size_t result_count_incomplete(const result *res);

/* The time that a drill's RTO is judged by. */
double result_outage_seconds(const result *res);

/* The time that a drill's RPO is judged by, as Unix time; or 0. */
static inline int64_t result_recovery_point(const result_drill *drill)
{
    return drill->physical.last_transaction ? drill->physical.last_transaction
                                            : drill->dump.created;
}

/* Bytes for each second of a phase, or 0 if it took no time. */
double result_phase_rate(const result *res, const char *phase, uint64_t bytes);

/* Whether the phase is part of a drill's recovery time. */
bool result_is_recovery_phase(const result_phase *phase);

/* The longest of those, or NULL. */
const result_phase *result_critical_phase(const result *res);

/* `count` for each of those seconds, or 0 if it took no time. */
double result_rate(const result *res, uint64_t count);

/* "binary", "text" or "mixed", or NULL if the table had no batch. */
const char *result_wire(const result_table *table);

/* "input", "client" or "server", and its part of the workers' time. NULL if none was measured. */
const char *result_limit(double *share, const result *res);

void result_free(result *res);

/*
 * Appends `FILE:LINE: OBJECT: column "NAME": MESSAGE`, less the parts that aren't known, as one
 * line with its control characters escaped.
 */
void result_describe(buffer *out, const error *what);

/* The summary for a person, in whole lines. Empty for a failure that loaded nothing. */
int result_to_text(buffer *out, const result *res, error *err);

/* The JSON report, on one line with no newline. */
int result_to_json(buffer *out, const result *res, error *err);

/* The HTML report, as a whole page. */
int result_to_html(buffer *out, const result *res, error *err);

#endif
