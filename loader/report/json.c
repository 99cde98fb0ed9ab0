/* A result as the JSON report that docs/reports.md describes. Keys are only ever added. */
#include <string.h>

#include "loader/report/advice.h"
#include "loader/report/json_value.h"
#include "loader/report/result.h"
#include "pghaul.h"

#define REPORT_FORMAT 1

/* A failure leaves *object NULL, which fails whatever it is put into in turn. */
static void put(json_t **object, const char *key, json_t *value)
{
    *object = jsonv_set(*object, key, value);
}

static void put_text(json_t **object, const char *key, const char *text)
{
    put(object, key, jsonv_text(text));
}

static void put_count(json_t **object, const char *key, uint64_t count)
{
    put(object, key, json_integer((json_int_t)count));
}

/* Rounds to millionths. What isn't a sane measurement becomes 0, since JSON has no NaN. */
static void put_measure(json_t **object, const char *key, double value)
{
    double rounded = value > 0 && value < 1e12 ? (double)(int64_t)(value * 1e6 + 0.5) / 1e6 : 0;

    put(object, key, json_real(rounded));
}

static json_t *settings_json(const result *res)
{
    json_t *object = json_object();

    for (size_t i = 0; i < res->setting_count; i++) {
        const result_setting *setting = &res->settings[i];

        if (setting->text)
            put_text(&object, setting->name, setting->text);
        else
            put(&object, setting->name, json_integer(setting->number));
    }
    return object;
}

static json_t *server_json(const result *res)
{
    json_t *object = json_object();

    put_text(&object, "version", res->server.version);
    put_text(&object, "host", res->server.host);
    put_text(&object, "port", res->server.port);
    put_text(&object, "database", res->server.database);
    put_text(&object, "user", res->server.user);
    return object;
}

static json_t *phases_json(const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->phase_count; i++) {
        json_t *object = json_object();

        put_text(&object, "name", res->phases[i].name);
        put_measure(&object, "seconds", res->phases[i].seconds);
        array = jsonv_append(array, object);
    }
    return array;
}

static json_t *tables_json(const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->table_count; i++) {
        const result_table *table = &res->tables[i];
        const char *wire = result_wire(table);
        json_t *object = json_object();

        put_text(&object, "name", table->name);
        put_count(&object, "rows", table->rows);
        put_count(&object, "rejected", table->rejected);
        put_count(&object, "skipped", table->skipped);
        put_count(&object, "resumed", table->resumed);
        put_count(&object, "bytes", table->bytes);
        /* The contract has only three values; with no batch at all, none was sent as text. */
        put_text(&object, "wire", wire ? wire : "binary");
        put_count(&object, "binary_batches", table->binary_batches);
        put_count(&object, "text_batches", table->text_batches);
        put(&object, "server_module", json_boolean(table->has_module));
        if (res->is_restore)
            put(&object, "complete", json_boolean(!table->incomplete));
        array = jsonv_append(array, object);
    }
    return array;
}

static json_t *inputs_json(const result *res)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->input_count; i++) {
        json_t *object = json_object();

        put_text(&object, "name", res->inputs[i].name);
        put_text(&object, "compression", res->inputs[i].compression);
        put_text(&object, "detected", res->inputs[i].detected);
        if (res->is_restore || res->verifies)
            put_text(&object, "format", res->inputs[i].format);
        array = jsonv_append(array, object);
    }
    return array;
}

static json_t *message_json(const result_message *message)
{
    json_t *object = json_object();

    put_text(&object, "level", message->level);
    put_text(&object, "message", message->message);
    put_text(&object, "detail", message->detail);
    put_text(&object, "hint", message->hint);
    put_text(&object, "file", message->file);
    put(&object, "line", jsonv_known_count(message->line));
    put_text(&object, "column", message->column);
    put_text(&object, "object", message->object);
    put_text(&object, "sqlstate", message->sqlstate);
    return object;
}

static json_t *messages_json(const result *res, bool errors)
{
    json_t *array = json_array();

    for (size_t i = 0; i < res->message_count; i++) {
        if ((strcmp(res->messages[i].level, "error") == 0) == errors)
            array = jsonv_append(array, message_json(&res->messages[i]));
    }
    return array;
}

static json_t *waits_json(const result_waits *waits)
{
    json_t *object = json_object();

    put_measure(&object, "input", waits->input);
    put_measure(&object, "client", waits->client);
    put_measure(&object, "server", waits->server);
    return object;
}

static void put_restore(json_t **report, const result *res)
{
    json_t *slowest = json_array();

    for (size_t i = 0; i < res->slowest_count; i++) {
        json_t *object = json_object();

        put_text(&object, "name", res->slowest[i].name);
        put_measure(&object, "seconds", res->slowest[i].seconds);
        slowest = jsonv_append(slowest, object);
    }
    put(report, "ready_seconds", jsonv_known(res->ready_seconds));
    put_count(report, "statements", res->statements);
    put_count(report, "data_errors", res->data_errors);
    put_count(report, "other_errors", res->other_errors);
    put(report, "slowest", slowest);
}

static void put_known(json_t **object, const char *key, double seconds)
{
    if (seconds > 0)
        put_measure(object, key, seconds);
    else
        put(object, key, json_null());
}

static json_t *checks_json(const result_drill *drill)
{
    json_t *array = json_array();

    for (size_t i = 0; i < drill->check_count; i++) {
        const result_check *check = &drill->checks[i];
        json_t *object = json_object();

        put_text(&object, "kind", check->kind);
        put_text(&object, "name", check->name);
        put_text(&object, "status", result_outcome_name(check->outcome));
        put_text(&object, "detail", check->detail);
        put_measure(&object, "seconds", check->seconds);
        put_text(&object, "plan", check->plan);
        array = jsonv_append(array, object);
    }
    return array;
}

static json_t *server_settings_json(const result_drill *drill)
{
    json_t *array = json_array();

    for (size_t i = 0; i < drill->server_setting_count; i++) {
        const result_server_setting *setting = &drill->server_settings[i];
        json_t *object = json_object();

        put_text(&object, "name", setting->name);
        put_text(&object, "value", setting->value);
        put_text(&object, "default", setting->usual);
        put_text(&object, "scope", setting->is_session ? "session" : "server");
        array = jsonv_append(array, object);
    }
    return array;
}

static json_t *dump_json(const result_drill *drill)
{
    json_t *object = json_object();

    put_text(&object, "sha256", drill->dump.sha256);
    put_count(&object, "size", drill->dump.size);
    put(&object, "created",
        drill->dump.created ? jsonv_time(drill->dump.created, JSONV_TIMESTAMP) : json_null());
    put_text(&object, "database", drill->dump.database);
    put_text(&object, "server_version", drill->dump.server_version);
    return object;
}

static json_t *texts_json(const text_list *texts)
{
    json_t *array = json_array();

    for (size_t i = 0; i < texts->count; i++)
        array = jsonv_append(array, jsonv_text(texts->items[i]));
    return array;
}

static void put_drill(json_t **report, const result_drill *drill)
{
    put_known(report, "recovery_seconds", drill->recovery_seconds);
    put_known(report, "verify_seconds", drill->verify_seconds);
    put_known(report, "rto_seconds", drill->rto);
    put_known(report, "rto_warn_seconds", drill->rto_warn);
    put_known(report, "rpo_seconds", drill->rpo);
    put_text(report, "verify", drill->is_full ? "full" : "counts");
    put(report, "throwaway", json_boolean(drill->is_temp_cluster));
    put(report, "durable", json_boolean(drill->is_durable));
    put_text(report, "kept", drill->kept);
    put(report, "max_shrink_percent",
        drill->has_max_shrink ? json_integer((json_int_t)drill->max_shrink) : json_null());
    put(report, "made_up_roles", texts_json(&drill->made_up_roles));
    put(report, "dump", dump_json(drill));
    put(report, "checks", checks_json(drill));
    put(report, "changed_settings", server_settings_json(drill));
}

static json_t *physical_json(const result *res)
{
    const result_physical *found = &res->drill.physical;
    const result_phase *critical = result_critical_phase(res);
    json_t *object = json_object();

    put_count(&object, "fetch_bytes", found->fetch_bytes);
    put_measure(&object, "fetch_mb_per_second",
                result_phase_rate(res, "fetch", found->fetch_bytes) / 1e6);
    put_count(&object, "replay_bytes", found->replay_bytes);
    put_measure(&object, "replay_mb_per_second",
                result_phase_rate(res, "replay", found->replay_bytes) / 1e6);
    put_text(&object, "last_lsn", found->last_lsn);
    put(&object, "last_transaction",
        found->last_transaction ? jsonv_time(found->last_transaction, JSONV_TIMESTAMP)
                                : json_null());
    put_text(&object, "critical_phase", critical ? critical->name : NULL);
    return object;
}

static void put_verification(json_t **report, const result *res)
{
    if (res->is_restore)
        put_known(report, "restore_seconds", res->restore_seconds);
    put_known(report, "verify_seconds", res->drill.verify_seconds);
    put_text(report, "verify", res->drill.is_full ? "full" : "counts");
    put(report, "dump", dump_json(&res->drill));
    put(report, "checks", checks_json(&res->drill));
}

static json_t *advice_json(const result *res)
{
    arena memory = {0};
    advice best = result_advise(res, &memory);
    json_t *object = json_object();

    put_text(&object, "kind", best.kind);
    put_text(&object, "change", best.change);
    put_text(&object, "evidence", best.evidence);
    if (memory.broken) {
        json_decref(object);
        object = NULL;
    }
    arena_free(&memory);
    return object;
}

static json_t *report_json(const result *res)
{
    result_table total = result_total(res);
    json_t *report = json_object();
    double share;

    put_count(&report, "format", REPORT_FORMAT);
    put_text(&report, "command", res->command);
    put_text(&report, "status", result_status_name(res->status));
    put_measure(&report, "seconds", res->seconds);
    put_count(&report, "rows", total.rows);
    put_count(&report, "inserted", result_is_verify_command(res) ? 0 : total.rows - total.updated);
    put_count(&report, "updated", total.updated);
    put_count(&report, "rejected", total.rejected);
    put_count(&report, "skipped", total.skipped);
    put_count(&report, "unchanged", total.unchanged);
    put_count(&report, "resumed", total.resumed);
    put_count(&report, "bytes", total.bytes);
    put_count(&report, "rows_per_second", (uint64_t)(result_rate(res, total.rows) + 0.5));
    put_measure(&report, "mb_per_second", result_rate(res, total.bytes) / 1e6);
    put_text(&report, "source", res->source);
    put_text(&report, "pghaul_version", pghaul_version());
    put_text(&report, "hostname", res->host[0] ? res->host : NULL);
    put(&report, "started", jsonv_time(res->started, JSONV_TIMESTAMP));
    put(&report, "dry_run", json_boolean(res->dry_run));
    put_text(&report, "outcome", res->outcome);
    put_text(&report, "resume_command", res->resume_command);
    put_count(&report, "retries", res->retries);
    put_count(&report, "connections", (uint64_t)res->connections);
    put_text(&report, "limited_by", result_limit(&share, res));
    put(&report, "waits", waits_json(&res->waits));
    put_measure(&report, "serial_seconds", res->serial_seconds);
    put(&report, "advice", advice_json(res));
    put(&report, "settings", settings_json(res));
    put(&report, "server", server_json(res));
    put(&report, "phases", phases_json(res));
    if (res->is_restore)
        put_restore(&report, res);
    if (res->is_drill)
        put_drill(&report, &res->drill);
    if (res->drill.is_physical)
        put(&report, "physical", physical_json(res));
    if (res->verifies)
        put_verification(&report, res);
    put(&report, "inputs", inputs_json(res));
    put(&report, "tables", tables_json(res));
    put(&report, "messages", messages_json(res, false));
    put(&report, "errors", messages_json(res, true));
    return report;
}

int result_to_json(buffer *out, const result *res, error *err)
{
    if (arena_check(&res->memory, err) < 0)
        return -1;
    return jsonv_write(out, report_json(res), 15, err);
}
