/*
 * A history as the JSON that docs/history.md describes. Keys are only ever added. Every string in a
 * history was read as JSON, and so is valid UTF-8.
 */
#include <jansson.h>
#include <math.h>
#include <time.h>

#include "loader/history/history.h"

#define REPORT_FORMAT 1

/* A value that isn't positive wasn't measured. */
static json_t *known(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static json_t *time_json(int64_t unix_time, bool has_hour)
{
    time_t when = (time_t)unix_time;
    struct tm parts;
    char day[32], hour[32];

    if (!gmtime_r(&when, &parts) || !strftime(day, sizeof day, "%Y-%m-%d", &parts) ||
        !strftime(hour, sizeof hour, "T%H:%M:%SZ", &parts))
        return json_null();
    return json_sprintf("%s%s", day, has_hour ? hour : "");
}

/* json_pack() fails if any value is NULL, so a failure anywhere reaches the top. */
static json_t *extended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *run_json(const past_run *past)
{
    return json_pack("{so ss so sI sI so sb}", "started", time_json(past->started, true), "status",
                     past->status, "seconds", known(past->seconds), "bytes",
                     (json_int_t)past->bytes, "rows", (json_int_t)past->rows, "seconds_per_mb",
                     known(run_pace(past)), "usable", run_is_usable(past));
}

static json_t *comparison_json(const comparison *c)
{
    static const char *const verdicts[] = {
        [VERDICT_NOT_COMPARABLE] = "not_comparable",
        [VERDICT_TOO_FEW_RUNS] = "too_few_runs",
        [VERDICT_STEADY] = "steady",
        [VERDICT_FASTER] = "faster",
        [VERDICT_SLOWER] = "slower",
    };

    return json_pack("{ss* ss so so so sI}", "name", c->name, "verdict", verdicts[c->verdict],
                     "newest", known(c->newest), "median", known(c->median), "limit",
                     known(c->limit), "baseline_runs", (json_int_t)c->baseline_count);
}

static json_t *change_json(const change *c)
{
    return json_pack("{so ss ss? ss? ss?}", "started", time_json(c->started, true), "kind", c->kind,
                     "name", c->name, "before", c->before, "after", c->after);
}

static json_t *projection_json(const projection *p)
{
    static const char *const outlooks[] = {
        [OUTLOOK_NO_RTO] = "no_rto",       [OUTLOOK_TOO_FEW_RUNS] = "too_few_runs",
        [OUTLOOK_NO_GROWTH] = "no_growth", [OUTLOOK_DISTANT] = "distant",
        [OUTLOOK_PROJECTED] = "projected", [OUTLOOK_EXCEEDED] = "exceeded",
    };

    return json_pack("{ss so so so}", "outlook", outlooks[p->outlook], "rto_seconds", known(p->rto),
                     "seconds_per_day", known(p->seconds_per_day), "date",
                     p->outlook == OUTLOOK_PROJECTED ? time_json(p->date, false) : json_null());
}

static json_t *trend_json(const trend *t)
{
    json_t *queries = json_array(), *changes = json_array(), *runs = json_array();

    for (size_t i = 0; i < t->query_count; i++)
        queries = extended(queries, comparison_json(&t->queries[i]));
    for (size_t i = 0; i < t->change_count; i++)
        changes = extended(changes, change_json(&t->changes[i]));
    for (size_t i = 0; i < t->run_count; i++)
        runs = extended(runs, run_json(&t->runs[i]));
    return json_pack("{ss ss ss sb so so so so so}", "source", t->source, "command", t->command,
                     "newest_status", t->newest->status, "regressed", trend_has_regressed(t),
                     "seconds_per_mb", comparison_json(&t->pace), "queries", queries, "changes",
                     changes, "projection", projection_json(&t->projection), "runs", runs);
}

static int collect(const char *text, size_t length, void *out)
{
    buffer_append(out, text, length);
    return 0;
}

int history_to_json(buffer *out, const history *all, error *err)
{
    /* Pure ASCII, because the report may go to a terminal and JSON lets C1 controls through. */
    const size_t flags = JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(9);
    json_t *sources = json_array();

    for (size_t i = 0; i < all->trend_count; i++)
        sources = extended(sources, trend_json(all->trends[i]));

    json_t *report = json_pack("{si ss ss sI so}", "format", REPORT_FORMAT, "command", "history",
                               "status", history_count_regressions(all) ? "regressed" : "ok",
                               "ignored_lines", (json_int_t)all->ignored_lines, "sources", sources);
    bool broken = !report || json_dump_callback(report, collect, out, flags) < 0;
    json_decref(report);
    return broken ? error_no_memory(err) : buffer_check(out, err);
}
