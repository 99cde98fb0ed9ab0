/* A result as the one line of a Nagios, Icinga or Naemon plugin. */
#include <math.h>
#include <string.h>

#include "loader/report/decimal.h"
#include "loader/report/monitoring.h"
#include "loader/report/printable.h"

/* NRPE passes on 1,024 bytes, and the performance data at the line's end must be among them. */
#define LONGEST_TEXT 640

static bool has_finished(const result *res)
{
    return res->status == STATUS_OK || res->status == STATUS_REJECTS;
}

static const char *state_of(const result *res, bool is_inconclusive)
{
    if (is_inconclusive)
        return "UNKNOWN";
    if (!has_finished(res) || result_count_checks(res, CHECK_FAILED))
        return "CRITICAL";
    if (res->status == STATUS_REJECTS || result_count_checks(res, CHECK_WARNING))
        return "WARNING";
    return res->verifies && result_count_checks(res, CHECK_SKIPPED) ? "WARNING" : "OK";
}

static void put_checks(buffer *text, const result *res, check_outcome outcome)
{
    for (size_t i = 0; i < res->drill.check_count; i++) {
        const result_check *check = &res->drill.checks[i];

        if (check->outcome == outcome)
            buffer_printf(text, "%s%s%s; ", check->name, check->detail ? ": " : "",
                          check->detail ? check->detail : "");
    }
}

static void put_first_error(buffer *text, const result *res)
{
    for (size_t i = 0; i < res->message_count; i++) {
        const result_message *m = &res->messages[i];

        if (strcmp(m->level, "error") != 0)
            continue;
        if (m->file && m->line)
            buffer_printf(text, "%s:%" PRIu64 ": ", m->file, m->line);
        else if (m->file)
            buffer_printf(text, "%s: ", m->file);
        if (m->object)
            buffer_printf(text, "%s: ", m->object);
        if (m->column)
            buffer_printf(text, "column \"%s\": ", m->column);
        buffer_printf(text, "%s; ", m->message ? m->message : "failed");
        return;
    }
}

static void put_figures(buffer *text, const result *res)
{
    result_table total = result_total(res);

    if (total.rejected)
        buffer_printf(text, "%" PRIu64 " rejected; ", total.rejected);
    buffer_printf(text, "%" PRIu64 " row%s, ", total.rows, total.rows == 1 ? "" : "s");
    put_decimal(text, round((double)total.bytes / 1e5) / 10);
    buffer_puts(text, " MB in ");
    put_decimal(text, round(result_work_seconds(res) * 100) / 100);
    buffer_puts(text, res->dry_run ? " s (dry run)" : " s");
}

/* What needs attention comes first, since a pager may show only the start. */
static void describe(buffer *text, const result *res)
{
    buffer_printf(text, "%s%s%s: ", res->command, res->source ? " " : "",
                  res->source ? res->source : "");
    put_checks(text, res, CHECK_FAILED);
    if (!has_finished(res) && res->status != STATUS_INTERRUPTED &&
        !result_count_checks(res, CHECK_FAILED))
        put_first_error(text, res);
    put_checks(text, res, CHECK_WARNING);
    if (res->verifies)
        put_checks(text, res, CHECK_SKIPPED);
    if (has_finished(res))
        put_figures(text, res);
    else
        buffer_puts(text, res->outcome ? res->outcome : result_status_name(res->status));
}

/* `line` is valid UTF-8, and is cut only between characters. A bar would start the data. */
static void put_text(buffer *out, const char *line)
{
    size_t start = out->length;

    for (; *line; line++) {
        if (out->length - start >= LONGEST_TEXT && (*line & 0xc0) != 0x80) {
            buffer_puts(out, "...");
            return;
        }
        if (*line == '|')
            buffer_puts(out, "\\x7c");
        else
            buffer_putc(out, *line);
    }
}

static void put_threshold(buffer *out, double seconds)
{
    buffer_putc(out, ';');
    if (seconds > 0)
        put_decimal(out, seconds);
}

/* A time that wasn't reached is left out, since a graph would show a zero as a fast run. */
static void put_time(buffer *out, const char *label, double seconds, double warning,
                     double critical)
{
    if (seconds <= 0)
        return;
    buffer_printf(out, " %s=", label);
    put_decimal(out, seconds);
    buffer_putc(out, 's');
    put_threshold(out, warning);
    put_threshold(out, critical);
    buffer_puts(out, ";0");
}

static void put_performance(buffer *out, const result *res)
{
    const result_drill *drill = &res->drill;
    result_table total = result_total(res);

    buffer_puts(out, " |");
    put_time(out, "recovery", result_outage_seconds(res), drill->rto_warn, drill->rto);
    put_time(out, "verify", drill->verify_seconds, 0, 0);
    if (drill->dump.created)
        put_time(out, "dump_age", fmax((double)(res->started - result_recovery_point(drill)), 1), 0,
                 drill->rpo);
    put_time(out, "time", res->seconds, 0, 0);
    buffer_printf(out, " rows=%" PRIu64 ";;;0 size=%" PRIu64 "B;;;0", total.rows, total.bytes);
    if (res->is_drill || res->verifies)
        buffer_printf(out, " failed_checks=%zu;;0;0", result_count_checks(res, CHECK_FAILED));
    else if (!res->is_restore)
        buffer_printf(out, " rejected=%" PRIu64 ";0;;0", total.rejected);
}

int result_to_nagios(buffer *out, const result *res, bool is_inconclusive, error *err)
{
    buffer text = {0};
    buffer line = {0};

    describe(&text, res);
    printable_line(&line, buffer_text(&text));
    buffer_printf(out, "PGHAUL %s - ", state_of(res, is_inconclusive));
    put_text(out, buffer_text(&line));
    if (!is_inconclusive)
        put_performance(out, res);

    bool broken = text.broken || line.broken || res->memory.broken;
    buffer_free(&text);
    buffer_free(&line);
    return broken ? error_no_memory(err) : buffer_check(out, err);
}
