/*
 * A result as gauges. No series is named after a table or a query, so their number is bounded. The
 * help texts never vary, since node_exporter refuses files that disagree about one.
 */
#include <string.h>

#include "loader/report/decimal.h"
#include "loader/report/monitoring.h"
#include "loader/report/printable.h"

typedef struct exposition {
    buffer *out;
    const result *res;
    const char *name; /* of the gauge being written */
    buffer scratch;
} exposition;

static void put_label(exposition *e, const char *name, const char *value)
{
    buffer_clear(&e->scratch);
    printable_utf8(&e->scratch, value ? value : "");
    e->out->broken |= e->scratch.broken;

    buffer_printf(e->out, "%s=\"", name);
    for (const char *c = buffer_text(&e->scratch); *c; c++) {
        if (strchr("\\\"\n", *c))
            buffer_printf(e->out, "\\%c", *c == '\n' ? 'n' : *c);
        else
            buffer_putc(e->out, *c);
    }
    buffer_putc(e->out, '"');
}

static void begin_gauge(exposition *e, const char *name, const char *help)
{
    e->name = name;
    buffer_printf(e->out, "# HELP pghaul_%s %s\n# TYPE pghaul_%s gauge\n", name, help, name);
}

/* `label` is one beyond those that every series has, or NULL. */
static void begin_sample(exposition *e, const char *label, const char *value)
{
    buffer_printf(e->out, "pghaul_%s{", e->name);
    put_label(e, "command", e->res->command);
    buffer_putc(e->out, ',');
    put_label(e, "source", e->res->source);
    if (label) {
        buffer_putc(e->out, ',');
        put_label(e, label, value);
    }
    buffer_puts(e->out, "} ");
}

static void put_sample(exposition *e, const char *label, const char *value, uint64_t count)
{
    begin_sample(e, label, value);
    buffer_printf(e->out, "%" PRIu64 "\n", count);
}

static void put_count(exposition *e, const char *name, uint64_t count, const char *help)
{
    begin_gauge(e, name, help);
    put_sample(e, NULL, NULL, count);
}

/* A time that wasn't reached, or wasn't asked for, has no series. */
static void put_seconds(exposition *e, const char *name, double seconds, const char *help)
{
    if (seconds <= 0)
        return;
    begin_gauge(e, name, help);
    begin_sample(e, NULL, NULL);
    put_decimal(e->out, seconds);
    buffer_putc(e->out, '\n');
}

static void put_phases(exposition *e, const result *res)
{
    if (res->phase_count)
        begin_gauge(e, "run_phase_duration_seconds", "Wall time of each phase of the last run.");
    for (size_t i = 0; i < res->phase_count; i++) {
        begin_sample(e, "phase", res->phases[i].name);
        put_decimal(e->out, res->phases[i].seconds);
        buffer_putc(e->out, '\n');
    }
}

static void put_run(exposition *e, const result *res)
{
    result_table total = result_total(res);

    put_count(e, "run_success", res->status == STATUS_OK || res->status == STATUS_REJECTS,
              "Whether the last run succeeded, with or without rejected rows.");
    begin_gauge(e, "run_status", "1 for the status of the last run, and 0 for the others.");
    for (result_status status = STATUS_OK; status <= STATUS_INTERRUPTED; status++)
        put_sample(e, "status", result_status_name(status), status == res->status);
    put_count(e, "run_dry", res->dry_run, "Whether the last run was a dry run.");
    put_seconds(e, "run_start_timestamp_seconds", (double)res->started,
                "When the last run started, in Unix time.");
    put_seconds(e, "run_duration_seconds", res->seconds, "Wall time of the last run.");
    put_phases(e, res);
    put_count(e, "run_rows", total.rows, "Rows that the last run committed.");
    put_count(e, "run_rejected_rows", total.rejected, "Rows that the last run set aside.");
    put_count(e, "run_input_bytes", total.bytes, "Uncompressed input of the last run.");
    put_count(e, "run_retries", res->retries, "How often the last run reconnected.");
}

static bool is_first_of_kind(const result_drill *drill, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(drill->checks[i].kind, drill->checks[index].kind) == 0)
            return false;
    return true;
}

static void put_checks(exposition *e, const result_drill *drill)
{
    begin_gauge(e, "drill_checks", "Checks of the last drill, by their status.");
    for (check_outcome outcome = CHECK_PASSED; outcome <= CHECK_SKIPPED; outcome++)
        put_sample(e, "status", result_outcome_name(outcome), result_count_checks(e->res, outcome));

    if (drill->check_count)
        begin_gauge(e, "drill_failed_checks", "Failed checks of the last drill, by their kind.");
    for (size_t i = 0; i < drill->check_count; i++) {
        const char *kind = drill->checks[i].kind;
        uint64_t failed = 0;

        if (!is_first_of_kind(drill, i))
            continue;
        for (size_t j = i; j < drill->check_count; j++)
            failed += drill->checks[j].outcome == CHECK_FAILED &&
                      strcmp(drill->checks[j].kind, kind) == 0;
        put_sample(e, "kind", kind, failed);
    }
}

static void put_drill(exposition *e, const result_drill *drill)
{
    put_seconds(e, "drill_recovery_seconds", drill->recovery_seconds,
                "Time until the database was indexed, analyzed and flushed.");
    put_seconds(e, "drill_verify_seconds", drill->verify_seconds, "Time spent on verification.");
    put_seconds(e, "drill_rto_seconds", drill->rto, "The limit on the recovery time.");
    put_seconds(e, "drill_rto_warn_seconds", drill->rto_warn,
                "The recovery time beyond which the drill warns.");
    put_seconds(e, "drill_rpo_seconds", drill->rpo, "The limit on the age of the dump.");
    put_seconds(e, "drill_dump_timestamp_seconds", (double)drill->dump.created,
                "When the dump was made, in Unix time.");
    if (drill->dump.size)
        put_count(e, "drill_dump_size_bytes", drill->dump.size, "Size of the dump, as stored.");
    if (drill->recovery_seconds > 0)
        put_count(e, "drill_durable", drill->is_durable,
                  "Whether the server had fsync and full_page_writes on.");
    put_checks(e, drill);
}

int result_to_prometheus(buffer *out, const result *res, error *err)
{
    exposition e = {.out = out, .res = res};

    put_run(&e, res);
    if (res->is_drill)
        put_drill(&e, &res->drill);
    buffer_free(&e.scratch);
    return arena_check(&res->memory, err) < 0 ? -1 : buffer_check(out, err);
}
