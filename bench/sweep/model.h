/* What a sweep compares, where, and what it found. docs/sweep.md gives the method. */
#ifndef PGHAUL_BENCH_SWEEP_MODEL_H
#define PGHAUL_BENCH_SWEEP_MODEL_H

#include <jansson.h>
#include <string.h>

#include "bench/arguments.h"
#include "bench/race/results.h"
#include "bench/sweep/deadline.h"
#include "loader/job/option_table.h"
#include "loader/pg/connect.h"

enum {
    SWEEP_MAX_VARIANTS = 128,
    SWEEP_MAX_SERVERS = 16,
    SWEEP_MAX_FLAGS = 4,
    SWEEP_FEWEST_ROUNDS = 5, /* with fewer, chance wins them all too often */
};

#define SWEEP_CEILING "ceiling"

typedef enum sweep_kind {
    SWEEP_LOAD,
    SWEEP_INSERT,
    SWEEP_MULTI_INSERT,
    SWEEP_PRE_ENCODED,
    SWEEP_ENCODE,
    SWEEP_SCAN, /* follows the baseline, whose rows it reads */
    SWEEP_DISK_WRITE,
    SWEEP_DISK_READ, /* follows the write */
} sweep_kind;

/* One of load's options. */
typedef struct sweep_flag {
    const char *name, *value;
} sweep_flag;

/* A server, and the scratch schema on it that holds the table's copy. */
typedef struct sweep_server {
    const char *bindir;
    const char *settings[2 * MAX_CHOICES];
    size_t setting_count;

    environment env; /* has no cluster if the server is the user's */
    connection_options address;
    pg_server server;
    pg_conn *conn; /* holds the lock that shows the schema to be in use */
    const char *schema, *table;
    const char *caveat;                  /* what its settings give up, or NULL */
    const char *to_unlogged, *to_logged; /* SQL; empty if no part of the table is logged */
    bool is_partitioned;
} sweep_server;

typedef struct sweep_spread {
    double median, low, high;
} sweep_spread;

typedef struct sweep_variant {
    const char *dimension, *value;
    sweep_kind kind;
    sweep_server *server;
    sweep_flag flags[SWEEP_MAX_FLAGS];
    size_t flag_count;
    bool is_unlogged, freezes;
    bool may_be_refused; /* by some tables, which is a finding and no failure */
    const char *caveat;  /* what it gives up. One that has any is never recommended */
    const char *skipped; /* why it could not be run, or NULL */

    uint64_t rows, bytes, connections; /* of each run */
    double seconds[MAX_ROUNDS];        /* by round */
    size_t runs;

    /* sweep_compare() sets these. */
    sweep_spread time;  /* with the least and the most */
    sweep_spread speed; /* over the baseline's, with the sign test's interval */
    const char *verdict;
} sweep_variant;

/* Statements that insert some of the sample's rows. Each ends with a NUL. */
typedef struct sweep_script {
    buffer text;
    uint64_t rows;
    int64_t checksum;
} sweep_script;

/* It is large: keep it off the stack. Strings live in `pool` or in argv. */
typedef struct sweep {
    const bench_arguments *args;
    arena pool;
    sweep_deadline watch;
    request given; /* --load-option, parsed */
    int64_t started;
    double began, elapsed;
    const char *directory; /* for files */
    int lock_file;

    sweep_server servers[SWEEP_MAX_SERVERS]; /* the first is the baseline's */
    size_t server_count;
    bool is_temp_cluster;
    const char *bare_name, *definition; /* of the copy; the SQL needs its schema as search_path */
    const char *columns, *checksum_sql; /* those that can be given; a row's hash */

    struct {
        const char *path;
        uint64_t rows, bytes;
        int64_t checksum;
        bool is_all;          /* the input has no more */
        double fixed_seconds; /* of any load, however small; 0 if that is not known */
    } sample;
    sweep_script single, multi;
    struct {
        const char *path;
        uint64_t *ends; /* where each connection's share ends in the file */
        size_t count;
    } encoded;

    sweep_variant variants[SWEEP_MAX_VARIANTS]; /* the baseline, then by dimension */
    size_t variant_count;
    sweep_variant trial[2]; /* the defaults and the winners combined, in rounds of their own */
    json_t *baseline_report;
    size_t rounds;

    const char *command, *reason; /* the recommendation */
    bool is_confirmed;
    const char **notes;
    size_t note_count;
} sweep;

static inline bool sweep_is(const char *text, const char *other)
{
    return text && strcmp(text, other) == 0;
}

static inline double sweep_rate(const sweep_variant *v, uint64_t done)
{
    return v->time.median > 0 ? (double)done / v->time.median : 0;
}

/* Adds a remark to every view of the result. */
static inline void sweep_note(sweep *s, const char *text)
{
    const char **notes = arena_extend(&s->pool, s->notes, s->note_count, sizeof *notes);

    if (notes) {
        s->notes = notes;
        notes[s->note_count++] = text;
    }
}

#endif
