/* A result as a page that a person reads, prints and files. The verdict comes first. */
#include <stdlib.h>
#include <string.h>

#include "loader/report/advice.h"
#include "loader/report/html/page.h"
#include "loader/report/html/timeline.h"
#include "pghaul.h"

/* Of a long list, this many are shown. The rest are folded. */
#define TABLES_SHOWN 15
#define MESSAGES_SHOWN 10

typedef struct view {
    buffer *out;
    const result *res;
    result_table total;
    arena memory;
} view;

static const char *counted(view *v, uint64_t count, const char *noun)
{
    return arena_printf(&v->memory, "%s %s%s", page_count(count).text, noun, count == 1 ? "" : "s");
}

/* The verdict */

static page_tone check_tone(check_outcome outcome)
{
    static const page_tone tones[] = {
        [CHECK_PASSED] = TONE_GOOD,
        [CHECK_WARNING] = TONE_WARNING,
        [CHECK_FAILED] = TONE_BAD,
        [CHECK_SKIPPED] = TONE_PLAIN,
    };

    return tones[outcome];
}

static page_tone verdict_tone(const result *res)
{
    if (res->status == STATUS_REJECTS)
        return TONE_WARNING;
    if (res->status != STATUS_OK || result_count_checks(res, CHECK_FAILED))
        return TONE_BAD;
    if (res->is_drill && (result_count_checks(res, CHECK_WARNING) || !res->drill.is_durable))
        return TONE_WARNING;
    if (res->verifies && result_count_checks(res, CHECK_PASSED) < res->drill.check_count)
        return TONE_WARNING;
    return TONE_GOOD;
}

static const char *verification_ending(const result *res)
{
    if (res->status == STATUS_INTERRUPTED)
        return "interrupted";
    if (verdict_tone(res) == TONE_BAD)
        return result_count_checks(res, CHECK_FAILED) ? "failed" : "did not finish";
    return verdict_tone(res) == TONE_GOOD ? "passed" : "passed, with a warning";
}

static const char *headline(view *v)
{
    static const char *const endings[] = {
        [STATUS_OK] = "succeeded",
        [STATUS_REJECTS] = "finished, with rows set aside",
        [STATUS_FAILED] = "failed",
        [STATUS_PARTIAL] = "failed, with part of it committed",
        [STATUS_UNKNOWN] = "failed, with a commit in doubt",
        [STATUS_INTERRUPTED] = "interrupted",
    };
    const result *res = v->res;
    const char *subject = res->dry_run ? "Dry run" : res->is_restore ? "Restore" : "Load";

    if (result_is_verify_command(res))
        return arena_printf(&v->memory, "Verification %s", verification_ending(res));
    if (res->verifies && res->drill.check_count && res->drill.checks[0].outcome == CHECK_PASSED)
        return arena_printf(&v->memory, "Restore finished; verification %s",
                            verification_ending(res));
    if (!res->is_drill)
        return arena_printf(&v->memory, "%s %s", subject, endings[res->status]);
    if (res->status == STATUS_INTERRUPTED)
        return "Drill interrupted";
    if (verdict_tone(res) == TONE_BAD)
        return "Drill failed";
    if (!res->drill.is_durable)
        return "Drill passed, with durability off";
    return verdict_tone(res) == TONE_GOOD ? "Drill passed" : "Drill passed, with a warning";
}

static const char *subject(view *v)
{
    const result *res = v->res;

    if (res->input_count == 0)
        return res->source ? res->source : res->command;
    if (res->input_count == 1)
        return res->inputs[0].name;
    return arena_printf(&v->memory, "%s and %s", res->inputs[0].name,
                        counted(v, res->input_count - 1, "more file"));
}

static void put_recovery(view *v)
{
    const result_drill *drill = &v->res->drill;
    double spare = drill->rto - result_outage_seconds(v->res);

    if (drill->recovery_seconds <= 0) {
        buffer_puts(v->out, "<p>The recovery did not finish.</p>\n");
        return;
    }
    page_printf(v->out, "<p>The recovery took <b>%s</b>",
                page_duration(drill->recovery_seconds).text);
    if (result_outage_seconds(v->res) < drill->recovery_seconds)
        page_printf(v->out, ", and the database was ready after <b>%s</b>",
                    page_duration(v->res->ready_seconds).text);
    if (drill->rto > 0)
        page_printf(v->out, ", which is %s %s the RTO of %s",
                    page_duration(spare < 0 ? -spare : spare).text, spare < 0 ? "over" : "under",
                    page_duration(drill->rto).text);
    buffer_puts(v->out, ".</p>\n");
    if (!drill->is_durable)
        buffer_puts(v->out, "<p><b>Durability was off:</b> the server ran without fsync or"
                            " full_page_writes. A real recovery would take longer.</p>\n");
}

static void put_misses(view *v, check_outcome outcome)
{
    const result_drill *drill = &v->res->drill;

    for (size_t i = 0, shown = 0; i < drill->check_count && shown < MESSAGES_SHOWN; i++) {
        const result_check *check = &drill->checks[i];

        if (check->outcome != outcome)
            continue;
        buffer_puts(v->out, "<p>");
        page_badge(v->out, check_tone(outcome), result_outcome_name(outcome));
        page_printf(v->out, " <b>%s</b>%s%s</p>\n", check->name, check->detail ? ": " : "",
                    check->detail);
        shown++;
    }
}

static bool is_error(const result_message *message)
{
    return strcmp(message->level, "error") == 0;
}

static void put_message_line(buffer *out, const result_message *m)
{
    if (m->file)
        page_printf(out, m->line ? "%s:" : "%s: ", m->file);
    if (m->line)
        page_printf(out, "%s%zu: ", m->file ? "" : "line ", (size_t)m->line);
    if (m->object)
        page_printf(out, "%s: ", m->object);
    if (m->column)
        page_printf(out, "column \"%s\": ", m->column);
    page_printf(out, "<b>%s</b>", m->message);
}

/* A drill repeats its failed checks among the errors. */
static bool is_a_check(const result *res, const result_message *message)
{
    for (size_t i = 0; i < res->drill.check_count; i++) {
        const char *detail = res->drill.checks[i].detail;

        if (detail && strcmp(detail, message->message) == 0)
            return true;
    }
    return false;
}

static void put_first_error(view *v)
{
    const result *res = v->res;

    for (size_t i = 0; i < res->message_count; i++) {
        if (is_error(&res->messages[i]) && !is_a_check(res, &res->messages[i])) {
            buffer_puts(v->out, "<p>");
            put_message_line(v->out, &res->messages[i]);
            buffer_puts(v->out, "</p>\n");
            return;
        }
    }
}

static void put_verdict(view *v)
{
    const result *res = v->res;

    page_verdict_begin(v->out, verdict_tone(res), headline(v));
    if (res->is_drill)
        put_recovery(v);
    put_misses(v, CHECK_FAILED);
    put_misses(v, CHECK_WARNING);
    if (res->verifies)
        put_misses(v, CHECK_SKIPPED);
    put_first_error(v);
    if (res->outcome)
        page_printf(v->out, "<p>In the database: %s.</p>\n", res->outcome);
    if (res->resume_command)
        page_printf(v->out, "<p>To continue, run <code>%s</code></p>\n", res->resume_command);
    if (v->total.rejected)
        page_printf(v->out, "<p>%s set aside.</p>\n", counted(v, v->total.rejected, "row"));
    if (res->dry_run)
        buffer_puts(v->out, "<p>Nothing was changed.</p>\n");
    page_printf(v->out, "<p class=\"quiet\">%s &#183; started %s</p>\n", subject(v),
                page_time(res->started).text);
    page_verdict_end(v->out);
}

static void put_checks_tile(view *v)
{
    const result_drill *drill = &v->res->drill;
    size_t skipped = result_count_checks(v->res, CHECK_SKIPPED);
    size_t made = drill->check_count - skipped;

    page_tile(v->out, "Checks passed",
              arena_printf(&v->memory, "%zu of %zu",
                           made - result_count_checks(v->res, CHECK_FAILED), made),
              skipped
                  ? arena_printf(&v->memory, "%zu more skipped", skipped)
                  : arena_printf(&v->memory, "in %s", page_duration(drill->verify_seconds).text));
}

static void put_drill_tiles(view *v)
{
    const result_drill *drill = &v->res->drill;

    page_tile(v->out, "Recovery time",
              drill->recovery_seconds > 0 ? page_duration(drill->recovery_seconds).text : "none",
              drill->rto > 0 ? arena_printf(&v->memory, "RTO %s", page_duration(drill->rto).text)
                             : "no RTO given");
    put_checks_tile(v);
}

static void put_verification_tiles(view *v)
{
    page_tiles_begin(v->out);
    put_checks_tile(v);
    page_tile(v->out, "Time", page_duration(v->res->seconds).text, NULL);
    page_tile(v->out, "Rows", page_count(v->total.rows).text, "compared");
    page_tile(v->out, "Data", page_size(v->total.bytes).text, "uncompressed");
    page_tiles_end(v->out);
}

static void put_physical_tiles(view *v)
{
    const result_physical *found = &v->res->drill.physical;
    const char *const phases[] = {"fetch", "replay"}, *const titles[] = {"Fetched", "WAL replayed"};
    const uint64_t sizes[] = {found->fetch_bytes, found->replay_bytes};

    for (size_t i = 0; i < 2; i++)
        page_tile(v->out, titles[i], page_size(sizes[i]).text,
                  arena_printf(
                      &v->memory, "%s MB/s",
                      page_decimal(result_phase_rate(v->res, phases[i], sizes[i]) / 1e6, 1).text));
    page_tile(v->out, "Reached", found->last_lsn ? found->last_lsn : "none",
              found->last_transaction ? page_time(found->last_transaction).text : NULL);
    page_tiles_end(v->out);
}

static void put_tiles(view *v)
{
    const result *res = v->res;
    double share;
    const char *limit = result_limit(&share, res);

    page_tiles_begin(v->out);
    if (res->is_drill)
        put_drill_tiles(v);
    else
        page_tile(v->out, "Time", page_duration(result_work_seconds(res)).text,
                  res->retries ? counted(v, res->retries + 1, "attempt") : NULL);
    if (res->verifies)
        put_checks_tile(v);

    size_t incomplete = result_count_incomplete(res);
    page_tile(
        v->out, "Rows", page_count(v->total.rows).text,
        arena_printf(&v->memory, "in %s%s", counted(v, res->table_count, "table"),
                     incomplete ? arena_printf(&v->memory, ", %zu incomplete", incomplete) : ""));
    if (res->drill.is_physical) {
        put_physical_tiles(v);
        return;
    }
    page_tile(v->out, "Data", page_size(v->total.bytes).text, "uncompressed");
    page_tile(v->out, "MB/s", page_decimal(result_rate(res, v->total.bytes) / 1e6, 1).text,
              arena_printf(&v->memory, "%s rows/s",
                           page_decimal(result_rate(res, v->total.rows), 0).text));
    page_tile(v->out, "Connections", page_count((uint64_t)res->connections).text,
              limit ? arena_printf(&v->memory, "%s-limited", limit) : NULL);
    page_tiles_end(v->out);
}

/* Tables */

/* An incomplete table must not be hidden in the fold. */
static int compare_tables(const void *one, const void *other)
{
    const result_table *a = *(const result_table *const *)one;
    const result_table *b = *(const result_table *const *)other;

    if (a->incomplete != b->incomplete)
        return a->incomplete ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : a > b;
}

static void put_table_rows(view *v, const result_table *const *tables, size_t count)
{
    buffer *out = v->out;

    page_table_begin(out, arena_printf(&v->memory, "Table|>Rows%s%s%s|>Size|>Share|>Wire",
                                       v->total.updated ? "|>Updated" : "",
                                       v->total.rejected ? "|>Rejected" : "",
                                       v->total.skipped ? "|>Skipped" : ""));
    for (size_t i = 0; i < count; i++) {
        const result_table *table = tables[i];

        page_printf(out, "<tr><td>%s%s", table->name, table->incomplete ? " " : "");
        if (table->incomplete)
            page_badge(out, TONE_BAD, "incomplete");
        buffer_puts(out, "</td>");
        page_number_cell(out, page_count(table->rows).text);
        if (v->total.updated)
            page_number_cell(out, page_count(table->updated).text);
        if (v->total.rejected)
            page_number_cell(out, page_count(table->rejected).text);
        if (v->total.skipped)
            page_number_cell(out, page_count(table->skipped).text);
        page_number_cell(out, page_size(table->bytes).text);
        page_number_cell(
            out,
            page_percent(table->bytes ? (double)table->bytes / (double)v->total.bytes : 0).text);
        page_number_cell(out, result_wire(table));
        page_row_end(out);
    }
    page_table_end(out);
}

static void put_tables(view *v)
{
    size_t count = v->res->table_count, shown = count < TABLES_SHOWN ? count : TABLES_SHOWN;
    const result_table **sorted = arena_alloc(&v->memory, count + 1, sizeof(result_table *));
    result_table rest = {0};

    if (!sorted || count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &v->res->tables[i];
    qsort(sorted, count, sizeof(result_table *), compare_tables);
    for (size_t i = shown; i < count; i++)
        result_table_add(&rest, sorted[i]);

    page_section_begin(v->out, "tables", "Tables");
    put_table_rows(v, sorted, shown);
    if (shown < count) {
        page_fold_begin(v->out,
                        arena_printf(&v->memory, "%s, with %s and %s",
                                     counted(v, count - shown, "more table"),
                                     counted(v, rest.rows, "row"), page_size(rest.bytes).text));
        put_table_rows(v, sorted + shown, count - shown);
        page_fold_end(v->out);
    }
    page_section_end(v->out);
}

/* Checks and messages */

static void put_checks(view *v)
{
    const result_drill *drill = &v->res->drill;

    if (drill->check_count == 0)
        return;
    page_section_begin(v->out, "checks", "Checks");
    page_table_begin(v->out, "Result|Check|Found|>Time");
    for (size_t i = 0; i < drill->check_count; i++) {
        const result_check *check = &drill->checks[i];

        page_row_begin(v->out);
        page_badge_cell(v->out, check_tone(check->outcome), result_outcome_name(check->outcome));
        page_cell(v->out, check->name);
        page_printf(v->out, "<td>%s", check->detail);
        if (check->plan)
            page_printf(v->out, "<div><small>Plan:</small> <code>%s</code></div>", check->plan);
        buffer_puts(v->out, "</td>");
        page_number_cell(v->out, check->seconds > 0 ? page_duration(check->seconds).text : NULL);
        page_row_end(v->out);
    }
    page_table_end(v->out);
    page_section_end(v->out);
}

static void put_message(buffer *out, const result_message *m)
{
    bool is_warning = strcmp(m->level, "warning") == 0;

    buffer_puts(out, "<p>");
    page_badge(out, is_error(m) ? TONE_BAD : is_warning ? TONE_WARNING : TONE_PLAIN, m->level);
    buffer_putc(out, ' ');
    put_message_line(out, m);
    if (m->sqlstate)
        page_printf(out, " <small>SQLSTATE %s</small>", m->sqlstate);
    if (m->detail)
        page_printf(out, "<br><small>Detail: %s</small>", m->detail);
    if (m->hint)
        page_printf(out, "<br><small>Hint: %s</small>", m->hint);
    buffer_puts(out, "</p>\n");
}

static void put_messages(view *v, bool errors)
{
    const result *res = v->res;
    size_t count = 0, shown = 0;

    for (size_t i = 0; i < res->message_count; i++)
        count += is_error(&res->messages[i]) == errors;
    if (count == 0)
        return;
    page_section_begin(v->out, errors ? "errors" : "messages", errors ? "Errors" : "Messages");
    if (errors && (res->data_errors || res->other_errors))
        page_printf(v->out, "<p>%s that left data missing, and %s.</p>\n",
                    counted(v, res->data_errors, "error"),
                    counted(v, res->other_errors, "other error"));
    for (size_t i = 0; i < res->message_count; i++) {
        if (is_error(&res->messages[i]) != errors)
            continue;
        if (shown++ == MESSAGES_SHOWN)
            page_fold_begin(v->out, arena_printf(&v->memory, "%zu more", count - MESSAGES_SHOWN));
        put_message(v->out, &res->messages[i]);
    }
    if (count > MESSAGES_SHOWN)
        page_fold_end(v->out);
    page_section_end(v->out);
}

/* Versions and settings */

static const char *libpq_version(view *v)
{
    int number = v->res->libpq_version;

    return number ? arena_printf(&v->memory, "%d.%d", number / 10000, number % 10000) : NULL;
}

static void put_versions(view *v)
{
    const result *res = v->res;
    const result_drill *drill = &res->drill;
    const result_input *input = res->input_count ? res->inputs : &(result_input){0};
    buffer *out = v->out;

    page_section_begin(out, "versions", "Versions");
    page_facts_begin(out);
    page_fact(out, "pghaul", pghaul_version());
    page_fact(out, "libpq", libpq_version(v));
    page_fact(out, "Server", res->server.version);
    if (drill->is_temp_cluster)
        page_fact(out, "Target", "a throwaway cluster");
    else if (res->server.database && res->server.user && res->server.host && res->server.port)
        page_fact(out, "Target",
                  arena_printf(&v->memory, "database %s on %s, port %s, as %s",
                               res->server.database, res->server.host, res->server.port,
                               res->server.user));
    page_fact(out, "Kept", drill->kept);
    page_fact(out, "Source", res->source);
    page_fact(out, drill->is_physical ? "Backup's format" : "Dump's format", input->format);
    page_fact(out, "Compression", input->compression);
    page_fact(out, "Detected", input->detected);
    page_fact(out, "Dumped database", drill->dump.database);
    page_fact(out, drill->is_physical ? "Backup's server" : "Dumped server",
              drill->dump.server_version);
    page_fact(out, drill->is_physical ? "Backed up at" : "Dumped at",
              drill->dump.created ? page_time(drill->dump.created).text : NULL);
    page_fact(out, drill->is_physical ? "Backup's size" : "Dump's size",
              drill->dump.size ? page_size(drill->dump.size).text : NULL);
    page_fact(out, "Dump's SHA-256", drill->dump.sha256);
    page_facts_end(out);
    page_section_end(out);
}

static void put_settings(view *v)
{
    const result *res = v->res;
    const result_drill *drill = &res->drill;

    if (res->setting_count + drill->server_setting_count == 0)
        return;
    page_section_begin(v->out, "settings", "Settings");
    page_facts_begin(v->out);
    for (size_t i = 0; i < res->setting_count; i++) {
        const result_setting *setting = &res->settings[i];

        page_fact(v->out, setting->name,
                  setting->text ? setting->text : page_decimal((double)setting->number, 0).text);
    }
    if (res->is_drill || (res->verifies && res->is_restore))
        page_fact(v->out, "verify", drill->is_full ? "full" : "counts");
    page_facts_end(v->out);
    if (drill->server_setting_count) {
        buffer_puts(v->out, "<h3>Server settings that are not the default</h3>\n");
        page_table_begin(v->out, "Setting|Value|Default|Set for");
        for (size_t i = 0; i < drill->server_setting_count; i++) {
            page_row_begin(v->out);
            page_cell(v->out, drill->server_settings[i].name);
            page_cell(v->out, drill->server_settings[i].value);
            page_cell(v->out, drill->server_settings[i].usual);
            page_cell(v->out, drill->server_settings[i].is_session ? "the restore" : "the server");
            page_row_end(v->out);
        }
        page_table_end(v->out);
    }
    page_section_end(v->out);
}

static void put_advice(view *v)
{
    advice best = result_advise(v->res, &v->memory);

    page_section_begin(v->out, "advice", "To shorten the run");
    page_printf(v->out,
                "<div class=\"callout plain\" data-kind=\"%s\"><p><b>%s</b></p><p>%s</p></div>\n",
                best.kind, best.change, best.evidence);
    page_section_end(v->out);
}

int result_to_html(buffer *out, const result *res, error *err)
{
    view v = {out, res, result_total(res), {0}};

    if (arena_check(&res->memory, err))
        return -1;
    page_begin(out, arena_printf(&v.memory, "%s: %s", headline(&v), subject(&v)));
    put_verdict(&v);
    if (result_is_verify_command(res))
        put_verification_tiles(&v);
    else
        put_tiles(&v);
    html_put_time(out, res, &v.memory);
    put_tables(&v);
    put_checks(&v);
    put_messages(&v, true);
    put_messages(&v, false);
    put_versions(&v);
    put_settings(&v);
    if (!result_is_verify_command(res))
        put_advice(&v);

    int status = arena_check(&v.memory, err) ? -1 : page_end(out, err);
    arena_free(&v.memory);
    return status;
}
