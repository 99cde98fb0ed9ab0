/* The JSON report of a sweep, which is also its line in a history. Keys are only ever added. */
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "bench/sweep/compare.h"
#include "bench/sweep/views.h"
#include "loader/report/printable.h"

/* Each function gives NULL if there is no memory, and json_pack() then fails in turn. */
static json_t *text(const char *value)
{
    buffer valid = {0};

    if (!value)
        return json_null();
    printable_utf8(&valid, value);

    json_t *string = valid.broken ? NULL : json_string(buffer_text(&valid));
    buffer_free(&valid);
    return string;
}

static json_t *part(const char *value)
{
    return text(*value ? value : NULL);
}

static json_t *measure(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static json_t *count(uint64_t value)
{
    return value ? json_integer((json_int_t)value) : json_null();
}

static json_t *appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *range(sweep_spread values)
{
    if (values.median <= 0)
        return json_null();
    return json_pack("{so so so}", "median", measure(values.median), "low", measure(values.low),
                     "high", measure(values.high));
}

static json_t *variant_json(const sweep_variant *v)
{
    json_t *runs = json_array();

    for (size_t i = 0; i < v->runs; i++)
        runs = appended(runs, measure(v->seconds[i]));
    return json_pack("{so so so so so so so so so so so so so}", "dimension", text(v->dimension),
                     "value", text(v->value), "rows", count(v->rows), "bytes", count(v->bytes),
                     "connections", count(v->connections), "runs", runs, "seconds", range(v->time),
                     "rows_per_second", measure(sweep_rate(v, v->rows)), "mb_per_second",
                     measure(sweep_rate(v, v->bytes) / 1e6), "speed", range(v->speed), "verdict",
                     text(v->verdict), "caveat", text(v->caveat), "skipped", text(v->skipped));
}

static json_t *variants_json(const sweep *s, bool ceilings)
{
    json_t *array = json_array();

    for (size_t i = 1; i < s->variant_count; i++)
        if (sweep_is(s->variants[i].dimension, SWEEP_CEILING) == ceilings)
            array = appended(array, variant_json(&s->variants[i]));
    return array;
}

static json_t *recommendation_json(const sweep *s)
{
    const sweep_variant *both = &s->trial[1];
    json_t *winners = json_array();

    for (size_t i = 0; i < both->flag_count; i++)
        winners = appended(winners, json_pack("{so so}", "name", text(both->flags[i].name), "value",
                                              text(both->flags[i].value)));
    return json_pack("{so so so sb so}", "command", text(s->command), "reason", text(s->reason),
                     "winners", winners, "confirmed", s->is_confirmed, "trial",
                     both->runs ? json_pack("[oo]", variant_json(s->trial), variant_json(both))
                                : json_array());
}

/* The baseline's own settings and its server's, so that a history can tell when they change. */
static json_t *settings_json(const sweep *s)
{
    json_t *settings = json_deep_copy(json_object_get(s->baseline_report, "settings"));

    for (size_t i = 0; settings && i < s->args->setting_count; i++) {
        const char *setting = s->args->settings[i];
        size_t length = strcspn(setting, "=");

        json_object_setn_new(settings, setting, length, text(setting + length + 1));
    }
    return settings;
}

static json_t *findings_json(const sweep *s)
{
    const sweep_variant *base = s->variants;
    json_t *notes = json_array();

    for (size_t i = 0; i < s->note_count; i++)
        notes = appended(notes, text(s->notes[i]));
    return json_pack("{so so so so so so sO sb sI so so so so so so}", "seconds",
                     measure(base->time.median), "rows", count(base->rows), "bytes",
                     count(base->bytes), "rows_per_second", measure(sweep_rate(base, base->rows)),
                     "mb_per_second", measure(sweep_rate(base, base->bytes) / 1e6), "settings",
                     settings_json(s), "server", json_object_get(s->baseline_report, "server"),
                     "throwaway", s->is_throwaway, "rounds", (json_int_t)s->rounds, "rule",
                     text(sweep_rule), "baseline", variant_json(base), "variants",
                     variants_json(s, false), "ceilings", variants_json(s, true), "recommendation",
                     recommendation_json(s), "notes", notes);
}

static json_t *errors_json(const error *failure)
{
    if (!failure)
        return json_array();
    return json_pack("[{so so so so so so}]", "message", text(failure->message), "detail",
                     part(failure->detail), "hint", part(failure->hint), "file",
                     part(failure->file), "line", count(failure->line), "column",
                     part(failure->column));
}

int sweep_to_json(buffer *out, sweep *s, const error *failure, error *err)
{
    const char *status = !failure                         ? "ok"
                         : failure->kind == ERROR_STOPPED ? "interrupted"
                                                          : "failed";
    time_t when = (time_t)s->started;
    struct tm parts = {0};
    char started[32] = "";

    if (gmtime_r(&when, &parts))
        strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", &parts);

    json_t *report = json_pack(
        "{si ss ss so ss so so so}", "format", 1, "command", "sweep", "status", status, "source",
        text(sweep_source(s)), "started", started, "budget_seconds", measure(s->args->sweep.budget),
        "elapsed_seconds", measure(s->elapsed), "errors", errors_json(failure));
    json_t *findings = failure ? json_object() : findings_json(s);
    char *line = json_object_update(report, findings) == 0
                     ? json_dumps(report, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9))
                     : NULL;

    json_decref(findings);
    json_decref(report);
    if (!line)
        return error_no_memory(err);
    buffer_puts(out, line);
    free(line);
    return buffer_check(out, err);
}
