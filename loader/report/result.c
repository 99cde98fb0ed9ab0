/* The model of a run's result, and the figures that every view derives from it. */
#include "loader/report/result.h"

#include <stdio.h>
#include <string.h>

void result_add_table(result *res, const result_table *table)
{
    result_table *tables =
        arena_extend(&res->memory, res->tables, res->table_count, sizeof *tables);

    if (!tables)
        return;
    tables[res->table_count] = *table;
    tables[res->table_count++].name = arena_text(&res->memory, table->name);
    res->tables = tables;
}

void result_add_input(result *res, const result_input *input)
{
    result_input *inputs =
        arena_extend(&res->memory, res->inputs, res->input_count, sizeof *inputs);

    if (!inputs)
        return;
    inputs[res->input_count++] = (result_input){
        .name = arena_text(&res->memory, input->name),
        .compression = arena_text(&res->memory, input->compression),
        .detected = arena_text(&res->memory, input->detected),
        .format = arena_text(&res->memory, input->format),
    };
    res->inputs = inputs;
}

void result_add_phase(result *res, const char *name, double seconds)
{
    for (size_t i = 0; i < res->phase_count; i++) {
        if (strcmp(res->phases[i].name, name) == 0) {
            res->phases[i].seconds += seconds;
            return;
        }
    }

    result_phase *phases =
        arena_extend(&res->memory, res->phases, res->phase_count, sizeof *phases);
    if (!phases)
        return;
    phases[res->phase_count++] = (result_phase){arena_text(&res->memory, name), seconds};
    res->phases = phases;
}

void result_add_object(result *res, const char *name, double seconds)
{
    size_t at = res->slowest_count;

    for (; at > 0 && res->slowest[at - 1].seconds < seconds; at--)
        if (at < SLOWEST_LIMIT)
            res->slowest[at] = res->slowest[at - 1];
    if (at == SLOWEST_LIMIT)
        return;
    snprintf(res->slowest[at].name, sizeof res->slowest[at].name, "%s", name);
    res->slowest[at].seconds = seconds;
    res->slowest_count += res->slowest_count < SLOWEST_LIMIT;
}

static void add_setting(result *res, const char *name, const char *text, int64_t number)
{
    result_setting *settings =
        arena_extend(&res->memory, res->settings, res->setting_count, sizeof *settings);

    if (!settings)
        return;
    settings[res->setting_count++] = (result_setting){
        .name = arena_text(&res->memory, name),
        .text = arena_text(&res->memory, text),
        .number = number,
    };
    res->settings = settings;
}

void result_add_setting(result *res, const char *name, const char *text)
{
    add_setting(res, name, text ? text : "", 0);
}

void result_add_number(result *res, const char *name, int64_t number)
{
    add_setting(res, name, NULL, number);
}

static const char *known_part(result *res, const char *text)
{
    return *text ? arena_text(&res->memory, text) : NULL;
}

void result_add_message(result *res, const char *level, const error *what)
{
    result_message *messages =
        arena_extend(&res->memory, res->messages, res->message_count, sizeof *messages);

    if (!messages)
        return;
    messages[res->message_count++] = (result_message){
        .level = arena_text(&res->memory, level),
        .message = arena_text(&res->memory, what->message),
        .detail = known_part(res, what->detail),
        .hint = known_part(res, what->hint),
        .file = known_part(res, what->file),
        .object = known_part(res, what->object),
        .column = known_part(res, what->column),
        .sqlstate = known_part(res, what->sqlstate),
        .line = what->line,
    };
    res->messages = messages;
}

void result_add_check(result *res, const result_check *check)
{
    result_drill *d = &res->drill;
    result_check *checks = arena_extend(&res->memory, d->checks, d->check_count, sizeof *checks);

    if (!checks)
        return;
    checks[d->check_count++] = (result_check){
        .kind = arena_text(&res->memory, check->kind),
        .name = arena_text(&res->memory, check->name),
        .outcome = check->outcome,
        .detail = arena_text(&res->memory, check->detail),
        .seconds = check->seconds,
        .plan = arena_text(&res->memory, check->plan),
    };
    d->checks = checks;
}

void result_add_server_setting(result *res, const result_server_setting *setting)
{
    result_drill *d = &res->drill;
    result_server_setting *all =
        arena_extend(&res->memory, d->server_settings, d->server_setting_count, sizeof *all);

    if (!all)
        return;
    all[d->server_setting_count++] = (result_server_setting){
        .name = arena_text(&res->memory, setting->name),
        .value = arena_text(&res->memory, setting->value),
        .usual = arena_text(&res->memory, setting->usual),
        .is_session = setting->is_session,
    };
    d->server_settings = all;
}

size_t result_count_checks(const result *res, check_outcome outcome)
{
    size_t count = 0;

    for (size_t i = 0; i < res->drill.check_count; i++)
        count += res->drill.checks[i].outcome == outcome;
    return count;
}

const char *result_outcome_name(check_outcome outcome)
{
    static const char *const names[] = {
        [CHECK_PASSED] = "passed",
        [CHECK_WARNING] = "warning",
        [CHECK_FAILED] = "failed",
        [CHECK_SKIPPED] = "skipped",
    };

    return names[outcome];
}

const char *result_status_name(result_status status)
{
    static const char *const names[] = {
        [STATUS_OK] = "ok",           [STATUS_REJECTS] = "rejects",
        [STATUS_FAILED] = "failed",   [STATUS_PARTIAL] = "partial",
        [STATUS_UNKNOWN] = "unknown", [STATUS_INTERRUPTED] = "interrupted",
    };

    return names[status];
}

void result_take_outcome(result *res, const result *before)
{
    res->status = before->status;
    res->outcome = before->outcome;
    res->tables = before->tables;
    res->table_count = before->table_count;
    res->statements = before->statements;
    res->data_errors = before->data_errors;
    res->other_errors = before->other_errors;
}

void result_forget_attempt(result *res)
{
    size_t kept = 0;

    result_take_outcome(res, &(result){0});
    res->input_count = res->setting_count = 0;
    timeline_next_attempt(&res->timeline);
    for (size_t i = 0; i < res->message_count; i++)
        if (strcmp(res->messages[i].level, "error") != 0)
            res->messages[kept++] = res->messages[i];
    res->message_count = kept;
}

void result_table_add(result_table *to, const result_table *from)
{
    to->rows += from->rows;
    to->updated += from->updated;
    to->rejected += from->rejected;
    to->skipped += from->skipped;
    to->unchanged += from->unchanged;
    to->resumed += from->resumed;
    to->bytes += from->bytes;
    to->binary_batches += from->binary_batches;
    to->text_batches += from->text_batches;
    to->has_module |= from->has_module;
    if (from->module_obstacle[0])
        memcpy(to->module_obstacle, from->module_obstacle, sizeof to->module_obstacle);
}

result_table result_total(const result *res)
{
    result_table total = res->unlisted;

    for (size_t i = 0; i < res->table_count; i++)
        result_table_add(&total, &res->tables[i]);
    return total;
}

size_t result_count_incomplete(const result *res)
{
    size_t count = 0;

    for (size_t i = 0; i < res->table_count; i++)
        count += res->tables[i].incomplete;
    return count;
}

double result_work_seconds(const result *res)
{
    if (res->restore_seconds > 0)
        return res->restore_seconds;
    return res->is_drill ? res->drill.recovery_seconds : res->seconds;
}

double result_phase_rate(const result *res, const char *phase, uint64_t bytes)
{
    for (size_t i = 0; i < res->phase_count; i++)
        if (strcmp(res->phases[i].name, phase) == 0 && res->phases[i].seconds > 0)
            return (double)bytes / res->phases[i].seconds;
    return 0;
}

bool result_is_recovery_phase(const result_phase *phase)
{
    return strcmp(phase->name, "prepare") != 0 && strcmp(phase->name, "verify") != 0 &&
           strcmp(phase->name, "cleanup") != 0;
}

const result_phase *result_critical_phase(const result *res)
{
    const result_phase *longest = NULL;

    for (size_t i = 0; i < res->phase_count; i++)
        if (result_is_recovery_phase(&res->phases[i]) &&
            (!longest || res->phases[i].seconds > longest->seconds))
            longest = &res->phases[i];
    return longest;
}

double result_outage_seconds(const result *res)
{
    bool is_early =
        res->defers_validation && res->ready_seconds > 0 && res->drill.recovery_seconds > 0;

    return is_early ? res->ready_seconds : res->drill.recovery_seconds;
}

double result_rate(const result *res, uint64_t count)
{
    double seconds = result_work_seconds(res);

    return seconds > 0 ? (double)count / seconds : 0;
}

const char *result_wire(const result_table *table)
{
    if (table->binary_batches)
        return table->text_batches ? "mixed" : "binary";
    return table->text_batches ? "text" : NULL;
}

const char *result_limit(double *share, const result *res)
{
    const result_waits *waits = &res->waits;
    double total = waits->input + waits->client + waits->server;
    const char *name = "server";
    double most = waits->server;

    if (waits->client > most) {
        name = "client";
        most = waits->client;
    }
    if (waits->input > most) {
        name = "input";
        most = waits->input;
    }
    *share = total > 0 ? most / total : 0;
    return total > 0 ? name : NULL;
}

void result_free(result *res)
{
    arena_free(&res->memory);
    *res = (result){0};
}
