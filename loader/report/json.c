/* A result as the JSON report that docs/reports.md describes. Keys are only ever added. */
#include <jansson.h>
#include <string.h>
#include <time.h>

#include "loader/report/advice.h"
#include "loader/report/printable.h"
#include "loader/report/result.h"

#define REPORT_FORMAT 1

/* Jansson takes NULL for any value and fails, so the report is built whole and checked once. */
typedef struct json_builder {
    buffer scratch;
    bool broken;
} json_builder;

static const char *repaired(json_builder *b, const char *text)
{
    buffer_clear(&b->scratch);
    printable_utf8(&b->scratch, text);
    b->broken |= b->scratch.broken;
    return buffer_text(&b->scratch);
}

static void put(json_builder *b, json_t *object, const char *key, json_t *value)
{
    b->broken |= json_object_set_new(object, repaired(b, key), value) < 0;
}

static void append(json_builder *b, json_t *array, json_t *value)
{
    b->broken |= json_array_append_new(array, value) < 0;
}

static void put_text(json_builder *b, json_t *object, const char *key, const char *text)
{
    put(b, object, key, text ? json_string(repaired(b, text)) : json_null());
}

static void put_count(json_builder *b, json_t *object, const char *key, uint64_t count)
{
    put(b, object, key, json_integer((json_int_t)count));
}

/* Rounds to millionths. What isn't a sane measurement becomes 0, since JSON has no NaN. */
static void put_measure(json_builder *b, json_t *object, const char *key, double value)
{
    double rounded = value > 0 && value < 1e12 ? (double)(int64_t)(value * 1e6 + 0.5) / 1e6 : 0;

    put(b, object, key, json_real(rounded));
}

static json_t *settings_json(json_builder *b, const result *res)
{
    json_t *object = json_object();

    for (size_t i = 0; i < res->setting_count; i++) {
        const result_setting *setting = &res->settings[i];

        if (setting->text)
            put_text(b, object, setting->name, setting->text);
        else
            put(b, object, setting->name, json_integer(setting->number));
    }
    return object;
}

static json_t *server_json(json_builder *b, const result *res)
{
    json_t *object = json_object();

    put_text(b, object, "version", res->server.version);
    put_text(b, object, "host", res->server.host);
    put_text(b, object, "port", res->server.port);
    put_text(b, object, "database", res->server.database);
    put_text(b, object, "user", res->server.user);
    return object;
}

static json_t *phases_json(json_builder *b, const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->phase_count; i++) {
        json_t *object = json_object();

        put_text(b, object, "name", res->phases[i].name);
        put_measure(b, object, "seconds", res->phases[i].seconds);
        append(b, array, object);
    }
    return array;
}

static json_t *tables_json(json_builder *b, const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->table_count; i++) {
        const result_table *table = &res->tables[i];
        const char *wire = result_wire(table);
        json_t *object = json_object();

        put_text(b, object, "name", table->name);
        put_count(b, object, "rows", table->rows);
        put_count(b, object, "rejected", table->rejected);
        put_count(b, object, "skipped", table->skipped);
        put_count(b, object, "resumed", table->resumed);
        put_count(b, object, "bytes", table->bytes);
        /* The contract has only three values; with no batch at all, none was sent as text. */
        put_text(b, object, "wire", wire ? wire : "binary");
        put_count(b, object, "binary_batches", table->binary_batches);
        put_count(b, object, "text_batches", table->text_batches);
        if (res->is_restore)
            put(b, object, "complete", json_boolean(!table->incomplete));
        append(b, array, object);
    }
    return array;
}

static json_t *inputs_json(json_builder *b, const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->input_count; i++) {
        json_t *object = json_object();

        put_text(b, object, "name", res->inputs[i].name);
        put_text(b, object, "compression", res->inputs[i].compression);
        put_text(b, object, "detected", res->inputs[i].detected);
        if (res->is_restore)
            put_text(b, object, "format", res->inputs[i].format);
        append(b, array, object);
    }
    return array;
}

static json_t *message_json(json_builder *b, const result_message *message)
{
    json_t *object = json_object();

    put_text(b, object, "level", message->level);
    put_text(b, object, "message", message->message);
    put_text(b, object, "detail", message->detail);
    put_text(b, object, "hint", message->hint);
    put_text(b, object, "file", message->file);
    put(b, object, "line", message->line ? json_integer((json_int_t)message->line) : json_null());
    put_text(b, object, "column", message->column);
    put_text(b, object, "object", message->object);
    put_text(b, object, "sqlstate", message->sqlstate);
    return object;
}

static json_t *messages_json(json_builder *b, const result *res, bool errors)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->message_count; i++) {
        if ((strcmp(res->messages[i].level, "error") == 0) == errors)
            append(b, array, message_json(b, &res->messages[i]));
    }
    return array;
}

static json_t *waits_json(json_builder *b, const result_waits *waits)
{
    json_t *object = json_object();

    put_measure(b, object, "input", waits->input);
    put_measure(b, object, "client", waits->client);
    put_measure(b, object, "server", waits->server);
    return object;
}

static void put_time(json_builder *b, json_t *object, const char *key, int64_t unix_time)
{
    time_t when = (time_t)unix_time;
    struct tm parts;
    char text[32];
    bool known =
        gmtime_r(&when, &parts) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);

    put_text(b, object, key, known ? text : NULL);
}

static void put_restore(json_builder *b, json_t *report, const result *res)
{
    json_t *slowest = json_array();

    for (size_t i = 0; i < res->slowest_count; i++) {
        json_t *object = json_object();

        put_text(b, object, "name", res->slowest[i].name);
        put_measure(b, object, "seconds", res->slowest[i].seconds);
        append(b, slowest, object);
    }
    put_count(b, report, "statements", res->statements);
    put_count(b, report, "data_errors", res->data_errors);
    put_count(b, report, "other_errors", res->other_errors);
    put(b, report, "slowest", slowest);
}

static void put_known(json_builder *b, json_t *object, const char *key, double seconds)
{
    if (seconds > 0)
        put_measure(b, object, key, seconds);
    else
        put(b, object, key, json_null());
}

static json_t *checks_json(json_builder *b, const result_drill *drill)
{
    json_t *array = json_array();

    for (size_t i = 0; i < drill->check_count; i++) {
        const result_check *check = &drill->checks[i];
        json_t *object = json_object();

        put_text(b, object, "kind", check->kind);
        put_text(b, object, "name", check->name);
        put_text(b, object, "status", result_outcome_name(check->outcome));
        put_text(b, object, "detail", check->detail);
        put_measure(b, object, "seconds", check->seconds);
        put_text(b, object, "plan", check->plan);
        append(b, array, object);
    }
    return array;
}

static json_t *server_settings_json(json_builder *b, const result_drill *drill)
{
    json_t *array = json_array();

    for (size_t i = 0; i < drill->server_setting_count; i++) {
        const result_server_setting *tuning = &drill->server_settings[i];
        json_t *object = json_object();

        put_text(b, object, "name", tuning->name);
        put_text(b, object, "value", tuning->value);
        put_text(b, object, "default", tuning->usual);
        put_text(b, object, "scope", tuning->is_session ? "session" : "server");
        append(b, array, object);
    }
    return array;
}

static json_t *dump_json(json_builder *b, const result_drill *drill)
{
    json_t *object = json_object();

    put_text(b, object, "sha256", drill->dump.sha256);
    put_count(b, object, "size", drill->dump.size);
    if (drill->dump.created)
        put_time(b, object, "created", drill->dump.created);
    else
        put(b, object, "created", json_null());
    put_text(b, object, "database", drill->dump.database);
    put_text(b, object, "server_version", drill->dump.server_version);
    return object;
}

static void put_drill(json_builder *b, json_t *report, const result_drill *drill)
{
    put_known(b, report, "recovery_seconds", drill->recovery_seconds);
    put_known(b, report, "verify_seconds", drill->verify_seconds);
    put_known(b, report, "rto_seconds", drill->rto);
    put_known(b, report, "rto_warn_seconds", drill->rto_warn);
    put_known(b, report, "rpo_seconds", drill->rpo);
    put_text(b, report, "verify", drill->is_full ? "full" : "counts");
    put(b, report, "throwaway", json_boolean(drill->is_temp_cluster));
    put(b, report, "durable", json_boolean(drill->is_durable));
    put_text(b, report, "kept", drill->kept);
    put(b, report, "dump", dump_json(b, drill));
    put(b, report, "checks", checks_json(b, drill));
    put(b, report, "changed_settings", server_settings_json(b, drill));
}

static json_t *advice_json(json_builder *b, const result *res)
{
    arena memory = {0};
    advice best = result_advise(res, &memory);
    json_t *object = json_object();

    put_text(b, object, "kind", best.kind);
    put_text(b, object, "change", best.change);
    put_text(b, object, "evidence", best.evidence);
    b->broken |= memory.broken;
    arena_free(&memory);
    return object;
}

static json_t *report_json(json_builder *b, const result *res)
{
    result_table total = result_total(res);
    json_t *report = json_object();
    double share;

    put_count(b, report, "format", REPORT_FORMAT);
    put_text(b, report, "command", res->command);
    put_text(b, report, "status", result_status_name(res->status));
    put_measure(b, report, "seconds", res->seconds);
    put_count(b, report, "rows", total.rows);
    put_count(b, report, "inserted", total.rows - total.updated);
    put_count(b, report, "updated", total.updated);
    put_count(b, report, "rejected", total.rejected);
    put_count(b, report, "skipped", total.skipped);
    put_count(b, report, "resumed", total.resumed);
    put_count(b, report, "bytes", total.bytes);
    put_count(b, report, "rows_per_second", (uint64_t)(result_rate(res, total.rows) + 0.5));
    put_measure(b, report, "mb_per_second", result_rate(res, total.bytes) / 1e6);
    put_text(b, report, "source", res->source);
    put_time(b, report, "started", res->started);
    put(b, report, "dry_run", json_boolean(res->dry_run));
    put_text(b, report, "outcome", res->outcome);
    put_text(b, report, "resume_command", res->resume_command);
    put_count(b, report, "retries", res->retries);
    put_count(b, report, "connections", (uint64_t)res->connections);
    put_text(b, report, "limited_by", result_limit(&share, res));
    put(b, report, "waits", waits_json(b, &res->waits));
    put_measure(b, report, "serial_seconds", res->serial_seconds);
    put(b, report, "advice", advice_json(b, res));
    put(b, report, "settings", settings_json(b, res));
    put(b, report, "server", server_json(b, res));
    put(b, report, "phases", phases_json(b, res));
    if (res->is_restore)
        put_restore(b, report, res);
    if (res->is_drill)
        put_drill(b, report, &res->drill);
    put(b, report, "inputs", inputs_json(b, res));
    put(b, report, "tables", tables_json(b, res));
    put(b, report, "messages", messages_json(b, res, false));
    put(b, report, "errors", messages_json(b, res, true));
    return report;
}

static int collect(const char *text, size_t length, void *out)
{
    buffer_append(out, text, length);
    return 0;
}

int result_to_json(buffer *out, const result *res, error *err)
{
    /* Pure ASCII, because the report may go to a terminal and JSON lets C1 controls through. */
    const size_t flags = JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(15);
    json_builder b = {0};

    if (arena_check(&res->memory, err) < 0)
        return -1;

    json_t *report = report_json(&b, res);
    bool broken = b.broken || json_dump_callback(report, collect, out, flags) < 0;
    json_decref(report);
    buffer_free(&b.scratch);
    return broken ? error_no_memory(err) : buffer_check(out, err);
}
