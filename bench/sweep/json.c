/* The JSON report of a sweep, which is also its line in a history. Keys are only ever added. */
#include "bench/sweep/compare.h"
#include "bench/sweep/views.h"
#include "loader/report/json_value.h"

static json_t *text_unless_empty(const char *value)
{
    return jsonv_text(*value ? value : NULL);
}

static json_t *range_json(sweep_spread values)
{
    if (values.median <= 0)
        return json_null();
    return json_pack("{so so so}", "median", jsonv_known(values.median), "low",
                     jsonv_known(values.low), "high", jsonv_known(values.high));
}

static json_t *variant_json(const sweep_variant *v)
{
    json_t *runs = json_array();

    for (size_t i = 0; i < v->runs; i++)
        runs = jsonv_append(runs, jsonv_known(v->seconds[i]));
    return json_pack("{so so so so so so so so so so so so so}", "dimension",
                     jsonv_text(v->dimension), "value", jsonv_text(v->value), "rows",
                     jsonv_known_count(v->rows), "bytes", jsonv_known_count(v->bytes),
                     "connections", jsonv_known_count(v->connections), "runs", runs, "seconds",
                     range_json(v->time), "rows_per_second", jsonv_known(sweep_rate(v, v->rows)),
                     "mb_per_second", jsonv_known(sweep_rate(v, v->bytes) / 1e6), "speed",
                     range_json(v->speed), "verdict", jsonv_text(v->verdict), "caveat",
                     jsonv_text(v->caveat), "skipped", jsonv_text(v->skipped));
}

static json_t *variants_json(const sweep *s, bool ceilings)
{
    json_t *array = json_array();

    for (size_t i = 1; i < s->variant_count; i++)
        if (sweep_is(s->variants[i].dimension, SWEEP_CEILING) == ceilings)
            array = jsonv_append(array, variant_json(&s->variants[i]));
    return array;
}

static json_t *recommendation_json(const sweep *s)
{
    const sweep_variant *both = &s->trial[1];
    json_t *winners = json_array();

    for (size_t i = 0; i < both->flag_count; i++)
        winners =
            jsonv_append(winners, json_pack("{so so}", "name", jsonv_text(both->flags[i].name),
                                            "value", jsonv_text(both->flags[i].value)));
    return json_pack(
        "{so so so sb so}", "command", jsonv_text(s->command), "reason", jsonv_text(s->reason),
        "winners", winners, "confirmed", s->is_confirmed, "trial",
        both->runs ? json_pack("[oo]", variant_json(s->trial), variant_json(both)) : json_array());
}

/* The baseline's own settings and its server's, so that a history can tell when they change. */
static json_t *settings_json(const sweep *s)
{
    json_t *settings = json_deep_copy(json_object_get(s->baseline_report, "settings"));

    for (size_t i = 0; settings && i < s->args->setting_count; i++) {
        const char *setting = s->args->settings[i];
        size_t length = strcspn(setting, "=");

        json_object_setn_new(settings, setting, length, jsonv_text(setting + length + 1));
    }
    return settings;
}

static json_t *findings_json(const sweep *s)
{
    const sweep_variant *base = s->variants;
    json_t *notes = json_array();

    for (size_t i = 0; i < s->note_count; i++)
        notes = jsonv_append(notes, jsonv_text(s->notes[i]));
    return json_pack(
        "{so so so so so so sO sb sI so so so so so so}", "seconds", jsonv_known(base->time.median),
        "rows", jsonv_known_count(base->rows), "bytes", jsonv_known_count(base->bytes),
        "rows_per_second", jsonv_known(sweep_rate(base, base->rows)), "mb_per_second",
        jsonv_known(sweep_rate(base, base->bytes) / 1e6), "settings", settings_json(s), "server",
        json_object_get(s->baseline_report, "server"), "throwaway", s->is_temp_cluster, "rounds",
        (json_int_t)s->rounds, "rule", jsonv_text(sweep_rule), "baseline", variant_json(base),
        "variants", variants_json(s, false), "ceilings", variants_json(s, true), "recommendation",
        recommendation_json(s), "notes", notes);
}

static json_t *errors_json(const error *failure)
{
    if (!failure)
        return json_array();
    return json_pack("[{so so so so so so}]", "message", jsonv_text(failure->message), "detail",
                     text_unless_empty(failure->detail), "hint", text_unless_empty(failure->hint),
                     "file", text_unless_empty(failure->file), "line",
                     jsonv_known_count(failure->line), "column",
                     text_unless_empty(failure->column));
}

int sweep_to_json(buffer *out, sweep *s, const error *failure, error *err)
{
    const char *status = !failure                         ? "ok"
                         : failure->kind == ERROR_STOPPED ? "interrupted"
                                                          : "failed";
    json_t *report = json_pack("{si ss ss so so so so so}", "format", 1, "command", "sweep",
                               "status", status, "source", jsonv_text(sweep_source(s)), "started",
                               jsonv_time(s->started, JSONV_TIMESTAMP), "budget_seconds",
                               jsonv_known(s->args->sweep.budget), "elapsed_seconds",
                               jsonv_known(s->elapsed), "errors", errors_json(failure));

    return jsonv_write(out, failure ? report : jsonv_merge(report, findings_json(s)), 9, err);
}
