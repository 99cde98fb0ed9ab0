/*
 * A result as gauges. No series is named after a table or a query, so their number is bounded. The
 * help texts never vary, since node_exporter refuses files that disagree about one.
 */
#include <string.h>

#include "loader/report/decimal.h"
#include "loader/report/monitoring.h"
#include "loader/report/printable.h"

typedef struct metrics_builder {
    buffer *out;
    const result *res;
    const char *name; /* of the gauge being written */
    buffer scratch;
} metrics_builder;

static void put_label(metrics_builder *builder, const char *name, const char *value)
{
    buffer_clear(&builder->scratch);
    printable_utf8(&builder->scratch, value ? value : "");
    builder->out->broken |= builder->scratch.broken;

    buffer_printf(builder->out, "%s=\"", name);
    for (const char *c = buffer_text(&builder->scratch); *c; c++) {
        if (strchr("\\\"\n", *c))
            buffer_printf(builder->out, "\\%c", *c == '\n' ? 'n' : *c);
        else
            buffer_putc(builder->out, *c);
    }
    buffer_putc(builder->out, '"');
}

static void begin_gauge(metrics_builder *builder, const char *name, const char *help)
{
    builder->name = name;
    buffer_printf(builder->out, "# HELP pghaul_%s %s\n# TYPE pghaul_%s gauge\n", name, help, name);
}

/* `label` is one beyond those that every series has, or NULL. */
static void begin_sample(metrics_builder *builder, const char *label, const char *value)
{
    buffer_printf(builder->out, "pghaul_%s{", builder->name);
    put_label(builder, "command", builder->res->command);
    buffer_putc(builder->out, ',');
    put_label(builder, "source", builder->res->source);
    if (label) {
        buffer_putc(builder->out, ',');
        put_label(builder, label, value);
    }
    buffer_puts(builder->out, "} ");
}

static void put_sample(metrics_builder *builder, const char *label, const char *value,
                       uint64_t count)
{
    begin_sample(builder, label, value);
    buffer_printf(builder->out, "%" PRIu64 "\n", count);
}

static void put_count(metrics_builder *builder, const char *name, uint64_t count, const char *help)
{
    begin_gauge(builder, name, help);
    put_sample(builder, NULL, NULL, count);
}

/* A time that wasn't reached, or wasn't asked for, has no series. */
static void put_seconds(metrics_builder *builder, const char *name, double seconds,
                        const char *help)
{
    if (seconds <= 0)
        return;
    begin_gauge(builder, name, help);
    begin_sample(builder, NULL, NULL);
    put_decimal(builder->out, seconds);
    buffer_putc(builder->out, '\n');
}

static void put_phases(metrics_builder *builder, const result *res)
{
    if (res->phase_count)
        begin_gauge(builder, "run_phase_duration_seconds",
                    "Wall time of each phase of the last run.");
    for (size_t i = 0; i < res->phase_count; i++) {
        begin_sample(builder, "phase", res->phases[i].name);
        put_decimal(builder->out, res->phases[i].seconds);
        buffer_putc(builder->out, '\n');
    }
}

static void put_run(metrics_builder *builder, const result *res)
{
    result_table total = result_total(res);

    put_count(builder, "run_success", res->status == STATUS_OK || res->status == STATUS_REJECTS,
              "Whether the last run succeeded, with or without rejected rows.");
    begin_gauge(builder, "run_status", "1 for the status of the last run, and 0 for the others.");
    for (result_status status = STATUS_OK; status <= STATUS_INTERRUPTED; status++)
        put_sample(builder, "status", result_status_name(status), status == res->status);
    put_count(builder, "run_dry", res->dry_run, "Whether the last run was a dry run.");
    put_seconds(builder, "run_start_timestamp_seconds", (double)res->started,
                "When the last run started, in Unix time.");
    put_seconds(builder, "run_duration_seconds", res->seconds, "Wall time of the last run.");
    put_phases(builder, res);
    put_count(builder, "run_rows", total.rows, "Rows that the last run committed.");
    put_count(builder, "run_rejected_rows", total.rejected, "Rows that the last run set aside.");
    put_count(builder, "run_input_bytes", total.bytes, "Uncompressed input of the last run.");
    put_count(builder, "run_retries", res->retries, "How often the last run reconnected.");
}

static bool is_first_of_kind(const result_drill *drill, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(drill->checks[i].kind, drill->checks[index].kind) == 0)
            return false;
    return true;
}

static void put_checks(metrics_builder *builder, const result_drill *drill)
{
    if (builder->res->is_drill)
        begin_gauge(builder, "drill_checks", "Checks of the last drill, by their status.");
    else
        begin_gauge(builder, "verify_checks", "Checks of the last verification, by their status.");
    for (check_outcome outcome = CHECK_PASSED; outcome <= CHECK_SKIPPED; outcome++)
        put_sample(builder, "status", result_outcome_name(outcome),
                   result_count_checks(builder->res, outcome));

    if (drill->check_count && !builder->res->is_drill)
        begin_gauge(builder, "verify_failed_checks",
                    "Failed checks of the last verification, by their kind.");
    else if (drill->check_count)
        begin_gauge(builder, "drill_failed_checks",
                    "Failed checks of the last drill, by their kind.");
    for (size_t i = 0; i < drill->check_count; i++) {
        const char *kind = drill->checks[i].kind;
        uint64_t failed = 0;

        if (!is_first_of_kind(drill, i))
            continue;
        for (size_t j = i; j < drill->check_count; j++)
            failed += drill->checks[j].outcome == CHECK_FAILED &&
                      strcmp(drill->checks[j].kind, kind) == 0;
        put_sample(builder, "kind", kind, failed);
    }
}

static void put_drill(metrics_builder *builder, const result_drill *drill)
{
    put_seconds(builder, "drill_recovery_seconds", drill->recovery_seconds,
                "Time until the database was indexed, analyzed and flushed.");
    put_seconds(builder, "drill_verify_seconds", drill->verify_seconds,
                "Time spent on verification.");
    put_seconds(builder, "drill_rto_seconds", drill->rto, "The limit on the recovery time.");
    put_seconds(builder, "drill_rto_warn_seconds", drill->rto_warn,
                "The recovery time beyond which the drill warns.");
    put_seconds(builder, "drill_rpo_seconds", drill->rpo, "The limit on the age of the dump.");
    put_seconds(builder, "drill_dump_timestamp_seconds", (double)drill->dump.created,
                "When the dump was made, in Unix time.");
    put_seconds(builder, "drill_last_transaction_timestamp_seconds",
                (double)drill->physical.last_transaction,
                "When the last replayed transaction ended.");
    if (drill->is_physical) {
        put_count(builder, "drill_fetched_bytes", drill->physical.fetch_bytes,
                  "The size of the fetched data directory.");
        put_count(builder, "drill_replayed_bytes", drill->physical.replay_bytes,
                  "The WAL that was replayed.");
    }
    if (drill->dump.size)
        put_count(builder, "drill_dump_size_bytes", drill->dump.size,
                  "Size of the dump, as stored.");
    if (drill->recovery_seconds > 0)
        put_count(builder, "drill_durable", drill->is_durable,
                  "Whether the server had fsync and full_page_writes on.");
    put_checks(builder, drill);
}

static void put_verification(metrics_builder *builder, const result_drill *drill)
{
    put_seconds(builder, "verify_duration_seconds", drill->verify_seconds,
                "Time spent on verification.");
    put_checks(builder, drill);
}

int result_to_prometheus(buffer *out, const result *res, error *err)
{
    metrics_builder builder = {.out = out, .res = res};

    put_run(&builder, res);
    if (res->is_drill)
        put_drill(&builder, &res->drill);
    if (res->verifies)
        put_verification(&builder, &res->drill);
    buffer_free(&builder.scratch);
    return arena_check(&res->memory, err) < 0 ? -1 : buffer_check(out, err);
}
