#include "bench/sweep/load.h"

#include "bench/sweep/plan.h"
#include "formats/base/bytes.h"
#include "formats/base/clock.h"

static bool set_flags(pghaul_job *job, const sweep_flag *flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pghaul_job_set(job, flags[i].name, flags[i].value) != PGHAUL_OK)
            return false;
    return true;
}

static bool configure(pghaul_job *job, sweep *s, const sweep_variant *v)
{
    const choice_list *passed = &s->args->sweep.load_options;

    /* A ledger goes with the scratch schema, and a run that reconnects is no measurement. */
    const sweep_flag fixed[] = {
        {"dbname", v->server->address.dbname},
        {"table", v->server->table},
        {"ledger-schema", v->server->schema},
        {"retry-for", "0"},
    };

    for (size_t i = 0; i < passed->count; i++) {
        sweep_flag flag = sweep_plan_flag(&s->pool, passed->items[i]);

        if (!set_flags(job, &flag, 1))
            return false;
    }
    return set_flags(job, fixed, COUNT_OF(fixed)) && set_flags(job, v->flags, v->flag_count) &&
           (v->kind != SWEEP_ENCODE || pghaul_job_set(job, "dry-run", NULL) == PGHAUL_OK) &&
           pghaul_job_add_input(job, s->sample.path) == PGHAUL_OK;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static uint64_t count_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* The sample has the lines of the user's file, so an error can name that. */
static int explain(const sweep *s, pghaul_job *job, const json_t *report, error *err)
{
    const json_t *first = json_array_get(json_object_get(report, "errors"), 0);
    const char *message = first ? text_at(first, "message") : pghaul_job_error(job);

    error_set(err, "%s", message ? message : "the load failed");
    error_detail(err, "%s", text_at(first, "detail"));
    error_column(err, text_at(first, "column"));
    if (s->args->sweep.file && count_at(first, "line"))
        error_at(err, s->args->sweep.file, count_at(first, "line"));
    return -1;
}

static double data_seconds(const json_t *report, double otherwise)
{
    const json_t *phases = json_object_get(report, "phases");

    for (size_t i = 0; i < json_array_size(phases); i++) {
        const json_t *phase = json_array_get(phases, i);
        double seconds = json_number_value(json_object_get(phase, "seconds"));

        if (sweep_is(text_at(phase, "name"), "data") && seconds > 0)
            return seconds;
    }
    return otherwise;
}

int sweep_load(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    pghaul_job *job;

    if (pghaul_job_new(&job, "load") != PGHAUL_OK)
        return error_no_memory(err);

    double started = clock_now();
    int code = configure(job, s, v) ? sweep_deadline_run(&s->watch, job) : PGHAUL_USAGE;
    *seconds = clock_now() - started;

    const char *text = code == PGHAUL_USAGE ? NULL : pghaul_job_result(job, "json");
    json_t *report = text ? json_loads(text, 0, NULL) : NULL;
    int status = 0;
    if (code == PGHAUL_INTERRUPTED)
        status = error_stopped(err);
    else if (code != PGHAUL_OK || !report)
        status = explain(s, job, report, err);

    if (status == 0) {
        v->rows = count_at(report, "rows");
        v->bytes = s->sample.bytes;
        v->connections = count_at(report, "connections");
        if (v->kind == SWEEP_ENCODE)
            *seconds = data_seconds(report, *seconds);
        if (v == s->variants && !s->baseline_report)
            s->baseline_report = json_incref(report);
    }
    json_decref(report);
    pghaul_job_free(job);
    return status;
}
