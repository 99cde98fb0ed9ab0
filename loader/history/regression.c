/* Compares each source's newest run with the runs before it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "loader/history/history.h"
#include "loader/history/stats.h"

/* A measure may stray from the median by the largest of these. */
#define DEVIATIONS 3.5
#define RELATIVE_FLOOR 0.2
#define QUERY_FLOOR_SECONDS 0.05

const past_query *run_query(const past_run *past, const char *name)
{
    for (size_t i = 0; i < past->query_count; i++)
        if (strcmp(past->queries[i].name, name) == 0)
            return &past->queries[i];
    return NULL;
}

/* The time of the query, or the run's pace for NULL. Negative if the run has no such measure. */
static double measure(const past_run *past, const char *name)
{
    if (!name)
        return run_pace(past) > 0 ? run_pace(past) : -1;

    const past_query *query = run_query(past, name);
    return query && past->is_timed ? query->seconds : -1;
}

static comparison compare(const trend *t, const char *name)
{
    comparison c = {.name = name, .newest = measure(t->newest, name)};
    double baseline[BASELINE_RUNS];

    if (c.newest < 0)
        return (comparison){.name = name, .verdict = VERDICT_NOT_COMPARABLE};
    for (size_t i = (size_t)(t->newest - t->runs); i-- && c.baseline_count < BASELINE_RUNS;) {
        double value = measure(&t->runs[i], name);

        if (value >= 0 && run_is_usable(&t->runs[i]))
            baseline[c.baseline_count++] = value;
    }
    c.verdict = VERDICT_TOO_FEW_RUNS;
    if (c.baseline_count < FEWEST_RUNS)
        return c;

    c.median = stats_median(baseline, c.baseline_count);
    double margin = fmax(DEVIATIONS * stats_deviation(baseline, c.baseline_count, c.median),
                         fmax(RELATIVE_FLOOR * c.median, name ? QUERY_FLOOR_SECONDS : 0));
    c.limit = c.median + margin;
    if (c.newest > c.limit)
        c.verdict = VERDICT_SLOWER;
    else
        c.verdict = c.newest < c.median - margin ? VERDICT_FASTER : VERDICT_STEADY;
    return c;
}

static int by_start(const void *one, const void *other)
{
    const past_run *a = one, *b = other;

    if (a->started != b->started)
        return a->started < b->started ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static int by_name(const void *one, const void *other)
{
    const trend *a = *(const trend *const *)one, *b = *(const trend *const *)other;
    int order = strcmp(a->source, b->source);

    return order ? order : strcmp(a->command, b->command);
}

/* A dry run is a rehearsal, and must not hide how the last real run went. */
static const past_run *find_newest(const trend *t)
{
    for (size_t i = t->run_count; i--;)
        if (!t->runs[i].is_dry)
            return &t->runs[i];
    return &t->runs[t->run_count - 1];
}

void trend_order_runs(trend *t)
{
    qsort(t->runs, t->run_count, sizeof *t->runs, by_start);
    t->newest = find_newest(t);
}

static void assess_trend(trend *t, arena *memory, double rto, limit_option max_shrink)
{
    trend_order_runs(t);
    trend_find_collapses(t, memory, max_shrink);
    t->pace = compare(t, NULL);
    t->queries = arena_alloc(memory, t->newest->query_count + 1, sizeof *t->queries);
    for (size_t i = 0; t->queries && i < t->newest->query_count; i++)
        t->queries[t->query_count++] = compare(t, t->newest->queries[i].name);
    trend_find_changes(t, memory);
    trend_project(t, memory, rto);
}

int history_find_regressions(history *all, double rto, limit_option max_shrink, error *err)
{
    if (all->trend_count)
        qsort(all->trends, all->trend_count, sizeof(trend *), by_name);
    for (size_t i = 0; i < all->trend_count; i++)
        assess_trend(all->trends[i], &all->memory, rto, max_shrink);
    return arena_check(&all->memory, err);
}

bool trend_is_slower(const trend *t)
{
    for (size_t i = 0; i < t->query_count; i++)
        if (t->queries[i].verdict == VERDICT_SLOWER)
            return true;
    return t->pace.verdict == VERDICT_SLOWER;
}

bool trend_has_regressed(const trend *t)
{
    return t->newest->collapse || trend_is_slower(t);
}

size_t history_count_regressions(const history *all)
{
    size_t count = 0;

    for (size_t i = 0; i < all->trend_count; i++)
        count += trend_has_regressed(all->trends[i]);
    return count;
}
