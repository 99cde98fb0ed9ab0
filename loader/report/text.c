/* A result as a person reads it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "loader/report/printable.h"
#include "loader/report/result.h"

#define SLOWEST_SHOWN 3

void result_describe(buffer *out, const error *what)
{
    if (*what->file) {
        printable_line(out, what->file);
        if (what->line)
            buffer_printf(out, ":%" PRIu64, what->line);
        buffer_puts(out, ": ");
    } else if (what->line) {
        buffer_printf(out, "line %" PRIu64 ": ", what->line);
    }
    if (*what->object) {
        printable_line(out, what->object);
        buffer_puts(out, ": ");
    }
    if (*what->column) {
        buffer_puts(out, "column \"");
        printable_line(out, what->column);
        buffer_puts(out, "\": ");
    }
    printable_line(out, what->message);
}

static void put_grouped(buffer *out, uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);

    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            buffer_putc(out, ',');
        buffer_putc(out, digits[i]);
    }
}

static void put_count(buffer *out, uint64_t count, const char *noun)
{
    put_grouped(out, count);
    buffer_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

static void put_figures(buffer *out, const result *res, const result_table *total)
{
    double seconds = result_work_seconds(res);
    size_t incomplete = result_count_incomplete(res);

    /* A restore says what is missing on a line of its own. */
    if (incomplete && !res->is_restore && res->table_count > 1) {
        put_grouped(out, res->table_count - incomplete);
        buffer_puts(out, " of ");
    }
    if (res->table_count == 1 && res->tables[0].name)
        printable_line(out, res->tables[0].name);
    else
        put_count(out, res->table_count, "table");
    buffer_puts(out, "  ");
    put_count(out, total->rows, "row");
    buffer_printf(out, "  %.1f MB  %.*f s  %.1f MB/s  ", (double)total->bytes / 1e6,
                  seconds < 1 ? 2 : 1, seconds, result_rate(res, total->bytes) / 1e6);
    put_grouped(out, (uint64_t)(result_rate(res, total->rows) + 0.5));
    buffer_puts(out, " rows/s\n");
}

static void put_wire(buffer *out, const result_table *total)
{
    if (total->binary_batches && total->text_batches) {
        buffer_puts(out, ", binary COPY with ");
        put_grouped(out, total->text_batches);
        buffer_puts(out, " of ");
        put_grouped(out, total->binary_batches + total->text_batches);
        buffer_puts(out, " batches as text");
    } else if (result_wire(total)) {
        buffer_printf(out, ", %s COPY", result_wire(total));
    }
}

static void put_module(buffer *out, const result *res)
{
    size_t count = 0;

    for (size_t i = 0; i < res->table_count; i++)
        count += res->tables[i].has_module;
    if (count)
        buffer_puts(out, ", server module");
    if (count && count < res->table_count) {
        buffer_puts(out, " for ");
        put_count(out, count, "table");
    }
}

static void put_method(buffer *out, const result *res, const result_table *total)
{
    double share;
    const char *limit = result_limit(&share, res);

    if (res->dry_run)
        buffer_puts(out, "dry run, nothing was changed");
    else
        put_count(out, (uint64_t)res->connections, "connection");
    put_wire(out, total);
    put_module(out, res);
    if (limit) {
        bool busy = strcmp(limit, "client") == 0;

        buffer_printf(out, "; limited by the %s (workers %s %.0f%% of the time)", limit,
                      busy ? "parsed and encoded" : "waited on it", share * 100);
    }
    buffer_putc(out, '\n');
}

static void put_physical(buffer *out, const result *res)
{
    const result_physical *found = &res->drill.physical;
    const result_phase *critical = result_critical_phase(res);

    buffer_printf(out, "fetched %.1f MB at %.1f MB/s; replayed %.1f MB of WAL at %.1f MB/s",
                  (double)found->fetch_bytes / 1e6,
                  result_phase_rate(res, "fetch", found->fetch_bytes) / 1e6,
                  (double)found->replay_bytes / 1e6,
                  result_phase_rate(res, "replay", found->replay_bytes) / 1e6);
    if (found->last_lsn)
        buffer_printf(out, ", to %s", found->last_lsn);
    if (critical)
        buffer_printf(out, "; the critical phase is %s", critical->name);
    buffer_putc(out, '\n');
}

static void put_left_out(buffer *out, uint64_t count, const char *noun, const char *fate)
{
    if (count) {
        put_count(out, count, noun);
        buffer_printf(out, " %s\n", fate);
    }
}

static void put_conflicts(buffer *out, const result_table *total)
{
    put_grouped(out, total->rows - total->updated);
    buffer_puts(out, " inserted, ");
    put_grouped(out, total->updated);
    buffer_puts(out, " updated, ");
    put_grouped(out, total->skipped - total->resumed);
    buffer_puts(out, " skipped");
    if (total->unchanged) {
        buffer_puts(out, " (");
        put_grouped(out, total->unchanged);
        buffer_puts(out, " unchanged)");
    }
    buffer_putc(out, '\n');
}

static bool same_finding(const result_input *a, const result_input *b)
{
    return a->detected && b->detected && strcmp(a->detected, b->detected) == 0;
}

static bool is_first_finding(const result *res, size_t index)
{
    if (!res->inputs[index].detected)
        return false;
    for (size_t i = index; i > 0; i--) {
        if (same_finding(&res->inputs[i - 1], &res->inputs[index]))
            return false;
    }
    return true;
}

/* One line for each thing that was found, however many files it was found in. */
static void put_findings(buffer *out, const result *res)
{
    for (size_t i = 0; i < res->input_count; i++) {
        const result_input *input = &res->inputs[i];
        size_t count = 0;

        if (!is_first_finding(res, i))
            continue;
        for (size_t j = i; j < res->input_count; j++)
            count += same_finding(input, &res->inputs[j]);

        bool header = strcmp(input->detected, "header") == 0;
        buffer_puts(out, header ? "" : "detected: ");
        printable_line(out, header ? "first line taken as a header" : input->detected);
        if (res->input_count > 1)
            buffer_printf(out, " in %zu of %zu files", count, res->input_count);
        buffer_putc(out, '\n');
    }
}

static void put_phases(buffer *out, const result *res)
{
    for (size_t i = 0; i < res->phase_count; i++)
        buffer_printf(out, "%s %.*f s%s", res->phases[i].name, res->seconds < 10 ? 2 : 1,
                      res->phases[i].seconds, i + 1 < res->phase_count ? ", " : "\n");
}

static void put_slowest(buffer *out, const result *res)
{
    for (size_t i = 0; i < res->slowest_count && i < SLOWEST_SHOWN; i++) {
        buffer_printf(out, "%-8s %7.*f s  ", i ? "" : "slowest:", res->seconds < 10 ? 2 : 1,
                      res->slowest[i].seconds);
        printable_line(out, res->slowest[i].name);
        buffer_putc(out, '\n');
    }
}

static void put_errors(buffer *out, const result *res)
{
    size_t incomplete = result_count_incomplete(res);

    if (res->data_errors || incomplete) {
        buffer_puts(out, "data is missing: ");
        put_count(out, res->data_errors, "error");
        buffer_puts(out, ", ");
        put_count(out, incomplete, "incomplete table");
        buffer_putc(out, '\n');
    }
    if (res->other_errors) {
        put_count(out, res->other_errors, "other error");
        buffer_puts(out, ", in definitions, owners or privileges\n");
    }
}

static void put_restore(buffer *out, const result *res)
{
    if (!res->dry_run) {
        put_phases(out, res);
        put_slowest(out, res);
        if (res->defers_validation && res->ready_seconds > 0)
            buffer_printf(out, "ready after %.*f s\n", res->seconds < 10 ? 2 : 1,
                          res->ready_seconds);
    }
    put_errors(out, res);
}

static void put_verification(buffer *out, const result *res)
{
    size_t warnings = result_count_checks(res, CHECK_WARNING);
    size_t skipped = result_count_checks(res, CHECK_SKIPPED);

    buffer_printf(out, "the verification %s in %.2f s",
                  res->status == STATUS_OK ? "passed" : "failed", res->drill.verify_seconds);
    if (warnings) {
        buffer_puts(out, ", with ");
        put_count(out, warnings, "warning");
    }
    if (skipped) {
        buffer_puts(out, warnings ? " and " : ", with ");
        put_count(out, skipped, "check");
        buffer_puts(out, " skipped");
    }
    buffer_putc(out, '\n');
}

static void put_made_up_roles(buffer *out, const text_list *roles)
{
    for (size_t i = 0; i < roles->count; i++) {
        buffer_puts(out, i ? ", " : "made-up roles: ");
        printable_line(out, roles->items[i]);
    }
    if (roles->count)
        buffer_puts(out, "; --globals FILE restores the real ones\n");
}

static void put_checks(buffer *out, const result *res)
{
    const result_drill *drill = &res->drill;

    for (size_t i = 0; i < drill->check_count; i++) {
        const result_check *check = &drill->checks[i];

        buffer_printf(out, "%-8s %-9s ", result_outcome_name(check->outcome), check->kind);
        printable_line(out, check->detail);
        buffer_putc(out, '\n');
    }
    put_made_up_roles(out, &drill->made_up_roles);
    if (res->verifies && drill->verify_seconds > 0)
        put_verification(out, res);
    if (drill->recovery_seconds <= 0 || res->status == STATUS_INTERRUPTED)
        return;
    buffer_printf(out, "the drill %s: recovery took %.2f s%s, and verification %.2f s\n",
                  res->status == STATUS_OK ? "passed" : "failed", drill->recovery_seconds,
                  drill->is_durable ? "" : " with durability off", drill->verify_seconds);
}

int result_to_text(buffer *out, const result *res, error *err)
{
    result_table total = result_total(res);
    bool finished = res->status == STATUS_OK || res->status == STATUS_REJECTS;
    bool has_begun = total.rows || res->statements || res->data_errors || res->other_errors;
    bool is_timed = !res->is_drill || res->drill.recovery_seconds > 0;

    if (!res->has_no_summary && !result_is_verify_command(res) && is_timed &&
        (finished || res->drill.is_physical || (has_begun && !res->dry_run))) {
        put_figures(out, res, &total);
        if (res->drill.is_physical)
            put_physical(out, res);
        else
            put_method(out, res, &total);
        put_findings(out, res);
        if (res->is_restore)
            put_restore(out, res);
        put_left_out(out, total.rejected, "row", "rejected");
        put_left_out(out, total.resumed, "row", "committed by an earlier run");
        if (res->has_conflicts)
            put_conflicts(out, &total);
        else
            put_left_out(out, total.skipped - total.resumed, "line", "skipped");
    }
    put_checks(out, res);
    return arena_check(&res->memory, err) < 0 ? -1 : buffer_check(out, err);
}
