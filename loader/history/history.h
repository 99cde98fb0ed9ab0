/*
 * The runs in history files, grouped by command and source, and what they say. Its strings and
 * arrays live in its arena. docs/history.md gives the method.
 */
#ifndef PGHAUL_HISTORY_HISTORY_H
#define PGHAUL_HISTORY_HISTORY_H

#include <stdint.h>

#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/name_map.h"
#include "loader/run/options.h"

/* A baseline is the latest usable runs before the newest, and needs the first number of them. */
#define FEWEST_RUNS 5
#define BASELINE_RUNS 20

/* What a projection needs, and how far it looks. */
#define FEWEST_FIT_RUNS 7
#define FEWEST_FIT_DAYS 5
#define HORIZON_YEARS 5

#define DAY_SECONDS 86400

/* The source of a run that has none. */
#define UNNAMED_SOURCE "unnamed"

typedef struct past_query {
    const char *name, *plan; /* the plan may be NULL */
    double seconds;
} past_query;

typedef struct past_setting {
    const char *name, *value;
} past_setting;

typedef struct past_table {
    const char *name;
    uint64_t rows;
} past_table;

typedef struct past_run {
    size_t order; /* in which it was read */
    int64_t started;
    const char *status;
    const char *failure; /* the first error or failed check, or NULL */
    bool has_succeeded, is_dry, is_resumed;
    bool is_timed;  /* it did all of the work in one go, though a check may then have failed */
    double seconds; /* a drill's or a restore's leave out its checks; 0 if not known */
    double rto;     /* 0 for none */
    uint64_t bytes, rows;
    const char *server_version; /* may be NULL */
    past_setting *settings;
    size_t setting_count;
    past_query *queries;
    size_t query_count;

    bool is_counted;    /* it got through all of its input, so its counts are the source's */
    bool lists_tables;  /* its report does */
    uint64_t all_rows;  /* with those that an earlier run committed */
    past_table *tables; /* by name; those of one name in several databases are summed */
    size_t table_count, listed_count; /* the second is from before that summing */
    limit_option max_shrink;          /* its own flag */
    const char *collapse;             /* once judged, what it has lost, in words; or NULL */
    size_t compared_runs;             /* the earlier ones that this was judged by */
} past_run;

typedef enum run_verdict {
    VERDICT_NOT_COMPARABLE, /* the newest run has no such measure */
    VERDICT_TOO_FEW_RUNS,
    VERDICT_STEADY,
    VERDICT_FASTER,
    VERDICT_SLOWER,
} run_verdict;

/* One measure of the newest run, against the same measure of earlier runs. */
typedef struct comparison {
    const char *name; /* of a query */
    run_verdict verdict;
    size_t baseline_count;
    double newest;
    double median, limit; /* 0 unless there were enough runs */
} comparison;

typedef struct change {
    const char *kind;           /* "server_version", "setting" or "plan" */
    const char *name;           /* of the setting or the query, else NULL */
    const char *before, *after; /* NULL for a setting that a run didn't list */
    int64_t started;            /* of the first run that had it */
} change;

typedef enum outlook {
    OUTLOOK_NO_RTO,
    OUTLOOK_TOO_FEW_RUNS,
    OUTLOOK_NO_GROWTH,
    OUTLOOK_DISTANT,
    OUTLOOK_PROJECTED,
    OUTLOOK_EXCEEDED,
} outlook;

typedef struct projection {
    outlook outlook;
    double rto;
    size_t run_count;

    /* Where growth was found: the fitted line, by two of its points, and its slope. */
    int64_t from, to;
    double seconds_at_from, seconds_at_to, seconds_per_day;

    int64_t date; /* for OUTLOOK_PROJECTED */
} projection;

typedef struct trend {
    const char *command, *source;
    past_run *runs; /* at least one; once judged, the oldest first */
    size_t run_count;

    const past_run *newest; /* a dry run only if all are */
    comparison pace;        /* in seconds per MB */
    comparison *queries;    /* in seconds */
    size_t query_count;
    change *changes; /* the oldest first */
    size_t change_count;
    projection projection;
} trend;

/* A zeroed one is empty. */
typedef struct history {
    arena memory;
    name_map by_name;
    name_map table_names; /* each is kept once, for all the runs */
    trend **trends;       /* once judged, by source and then by command */
    size_t trend_count;
    size_t run_count, ignored_lines;
} history;

static inline bool run_is_usable(const past_run *past)
{
    return past->is_timed && past->has_succeeded && !past->collapse;
}

/* Seconds per MB, or 0 for a run that has no such measure. */
static inline double run_pace(const past_run *past)
{
    return past->is_timed && past->bytes ? past->seconds / ((double)past->bytes / 1e6) : 0;
}

/* By name, for qsort() and bsearch(). */
int past_table_compare(const void *one, const void *other);

/* NULL if the run has none of that name. */
const past_query *run_query(const past_run *past, const char *name);

/*
 * Adds the run that a line holds, unless `only` names another source. A failure with the arena
 * whole is the line's fault, and changes nothing else.
 */
int history_add(history *all, const char *line, size_t length, const char *only, error *err);

/* Fills in every trend. An `rto` other than 0, or a given `max_shrink`, replaces the runs' own. */
int history_find_regressions(history *all, double rto, limit_option max_shrink, error *err);

bool trend_is_slower(const trend *t);
bool trend_has_regressed(const trend *t); /* it is slower, or has collapsed */
size_t history_count_regressions(const history *all);

/* These are for history_find_regressions(). */
void trend_order_runs(trend *t); /* and finds the newest */
void trend_find_collapses(trend *t, arena *memory, limit_option max_shrink);
void trend_find_changes(trend *t, arena *memory);
void trend_project(trend *t, arena *memory, double rto);

int history_to_text(buffer *out, const history *all, error *err);
int history_to_json(buffer *out, const history *all, error *err); /* one line, with no newline */
int history_to_html(buffer *out, const history *all, error *err);

#endif
