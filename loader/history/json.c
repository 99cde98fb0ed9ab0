/*
 * A history as the JSON that docs/history.md describes. Keys are only ever added. Every string in a
 * history was read as JSON, and so is valid UTF-8.
 */
#include "loader/history/history.h"
#include "loader/report/json_value.h"

#define REPORT_FORMAT 1

static json_t *run_json(const past_run *past)
{
    return json_pack("{so ss so sI sI so sb sb}", "started",
                     jsonv_time(past->started, JSONV_TIMESTAMP), "status", past->status, "seconds",
                     jsonv_known(past->seconds), "bytes", (json_int_t)past->bytes, "rows",
                     (json_int_t)past->rows, "seconds_per_mb", jsonv_known(run_pace(past)),
                     "usable", run_is_usable(past), "collapsed", past->collapse != NULL);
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
                     "newest", jsonv_known(c->newest), "median", jsonv_known(c->median), "limit",
                     jsonv_known(c->limit), "baseline_runs", (json_int_t)c->baseline_count);
}

static json_t *change_json(const change *c)
{
    return json_pack("{so ss ss? ss? ss?}", "started", jsonv_time(c->started, JSONV_TIMESTAMP),
                     "kind", c->kind, "name", c->name, "before", c->before, "after", c->after);
}

static json_t *projection_json(const projection *p)
{
    static const char *const outlooks[] = {
        [OUTLOOK_NO_RTO] = "no_rto",       [OUTLOOK_TOO_FEW_RUNS] = "too_few_runs",
        [OUTLOOK_NO_GROWTH] = "no_growth", [OUTLOOK_DISTANT] = "distant",
        [OUTLOOK_PROJECTED] = "projected", [OUTLOOK_EXCEEDED] = "exceeded",
    };

    return json_pack(
        "{ss so so so}", "outlook", outlooks[p->outlook], "rto_seconds", jsonv_known(p->rto),
        "seconds_per_day", jsonv_known(p->seconds_per_day), "date",
        p->outlook == OUTLOOK_PROJECTED ? jsonv_time(p->date, JSONV_DATE) : json_null());
}

static json_t *trend_json(const trend *t)
{
    json_t *queries = json_array(), *changes = json_array(), *runs = json_array();

    for (size_t i = 0; i < t->query_count; i++)
        queries = jsonv_append(queries, comparison_json(&t->queries[i]));
    for (size_t i = 0; i < t->change_count; i++)
        changes = jsonv_append(changes, change_json(&t->changes[i]));
    for (size_t i = 0; i < t->run_count; i++)
        runs = jsonv_append(runs, run_json(&t->runs[i]));
    return json_pack("{ss ss ss sb ss? so so so so so}", "source", t->source, "command", t->command,
                     "newest_status", t->newest->status, "regressed", trend_has_regressed(t),
                     "collapse", t->newest->collapse, "seconds_per_mb", comparison_json(&t->pace),
                     "queries", queries, "changes", changes, "projection",
                     projection_json(&t->projection), "runs", runs);
}

int history_to_json(buffer *out, const history *all, error *err)
{
    json_t *sources = json_array();

    for (size_t i = 0; i < all->trend_count; i++)
        sources = jsonv_append(sources, trend_json(all->trends[i]));

    json_t *report = json_pack("{si ss ss sI so}", "format", REPORT_FORMAT, "command", "history",
                               "status", history_count_regressions(all) ? "regressed" : "ok",
                               "ignored_lines", (json_int_t)all->ignored_lines, "sources", sources);
    return jsonv_write(out, report, 9, err);
}
