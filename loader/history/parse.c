/* A line of a history as a past run. Keys that aren't needed are never looked at. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loader/history/history.h"
#include "loader/report/decimal.h"

#define KNOWN_FORMAT 1

/* Beyond this a number is damage, and arithmetic on it could overflow. */
#define LARGEST_NUMBER 1e18

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool text_is(const json_t *object, const char *key, const char *expected)
{
    const char *text = text_at(object, key);

    return text && strcmp(text, expected) == 0;
}

static double number_at(const json_t *object, const char *key)
{
    double value = json_number_value(json_object_get(object, key));

    return value >= 1e-9 && value <= LARGEST_NUMBER ? value : 0;
}

static int digits_at(const char *text, size_t count)
{
    int value = 0;

    for (size_t i = 0; i < count; i++)
        value = value * 10 + (text[i] - '0');
    return value;
}

static bool read_time(int64_t *out, const char *text)
{
    static const char shape[] = "0000-00-00T00:00:00Z";

    for (size_t i = 0; i < sizeof shape; i++)
        if (!text || (shape[i] == '0' ? text[i] < '0' || text[i] > '9' : text[i] != shape[i]))
            return false;

    struct tm parts = {
        .tm_year = digits_at(text, 4) - 1900,
        .tm_mon = digits_at(text + 5, 2) - 1,
        .tm_mday = digits_at(text + 8, 2),
        .tm_hour = digits_at(text + 11, 2),
        .tm_min = digits_at(text + 14, 2),
        .tm_sec = digits_at(text + 17, 2),
    };
    *out = (int64_t)timegm(&parts);
    return *out >= 0;
}

static const char *value_text(arena *memory, const json_t *value)
{
    double number = json_number_value(value);
    buffer text = {0};

    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_number(value))
        return arena_text(memory, json_string_value(value));
    if (number == floor(number))
        return arena_printf(memory, "%.0f", number);
    put_decimal(&text, number);

    const char *copy = arena_text(memory, buffer_text(&text));
    buffer_free(&text);
    return copy;
}

/* The value may be of any type. A list or an object is left out. */
static void add_setting(past_run *past, arena *memory, const char *name, const json_t *value)
{
    past_setting setting = {arena_text(memory, name), value_text(memory, value)};

    if (!setting.name || !setting.value)
        return;

    past_setting *all = arena_extend(memory, past->settings, past->setting_count, sizeof *all);
    if (all) {
        all[past->setting_count++] = setting;
        past->settings = all;
    }
}

static void read_settings(past_run *past, arena *memory, json_t *report)
{
    json_t *own = json_object_get(report, "settings");
    json_t *changed = json_object_get(report, "changed_settings");

    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at))
        add_setting(past, memory, json_object_iter_key(at), json_object_iter_value(at));
    for (size_t i = 0; i < json_array_size(changed); i++) {
        const json_t *item = json_array_get(changed, i);
        const char *name = text_at(item, "name");

        if (name && text_is(item, "scope", "session"))
            name = arena_printf(memory, "%s (session)", name);
        add_setting(past, memory, name, json_object_get(item, "value"));
    }
    past->server_version =
        arena_text(memory, text_at(json_object_get(report, "server"), "version"));
}

static void add_query(past_run *past, arena *memory, const json_t *check)
{
    const char *name = text_at(check, "name");

    if (!name || text_is(check, "status", "skipped") || run_query(past, name))
        return;

    past_query *all = arena_extend(memory, past->queries, past->query_count, sizeof *all);
    if (!all)
        return;
    all[past->query_count++] = (past_query){
        .name = arena_text(memory, name),
        .plan = arena_text(memory, text_at(check, "plan")),
        .seconds = number_at(check, "seconds"),
    };
    past->queries = all;
}

/* Returns whether a drill's checks show that it restored everything. */
static bool read_checks(past_run *past, arena *memory, const json_t *checks)
{
    bool is_whole = json_array_size(checks) > 0;

    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *name = text_at(check, "name");
        const char *detail = text_at(check, "detail");

        if (text_is(check, "kind", "query"))
            add_query(past, memory, check);
        if (!text_is(check, "status", "failed"))
            continue;
        is_whole &= !text_is(check, "kind", "restore") && !text_is(check, "kind", "rows") &&
                    !text_is(check, "kind", "objects") && !text_is(check, "kind", "wal") &&
                    !text_is(check, "kind", "after");
        if (!past->failure && name)
            past->failure =
                arena_printf(memory, "%s%s%s", name, detail ? ": " : "", detail ? detail : "");
    }
    return is_whole;
}

static void read_run(past_run *past, arena *memory, json_t *report)
{
    bool is_drill = text_is(report, "command", "drill");
    bool is_whole = read_checks(past, memory, json_object_get(report, "checks"));

    past->status = arena_text(memory, text_at(report, "status"));
    past->has_succeeded = text_is(report, "status", "ok") || text_is(report, "status", "rejects");
    past->is_dry = json_is_true(json_object_get(report, "dry_run"));
    past->is_resumed = number_at(report, "resumed") > 0 || number_at(report, "retries") > 0;
    past->seconds = number_at(report, is_drill ? "recovery_seconds" : "seconds");
    if (number_at(report, "restore_seconds") > 0)
        past->seconds = number_at(report, "restore_seconds");
    past->rto = number_at(report, "rto_seconds");
    past->bytes = (uint64_t)number_at(report, "bytes");
    past->rows = (uint64_t)number_at(report, "rows");
    past->is_timed = past->seconds > 0 && !past->is_dry && !past->is_resumed &&
                     (past->has_succeeded || (is_whole && text_is(report, "status", "failed")));
    past->is_counted =
        past->seconds > 0 && !past->is_dry &&
        (json_array_size(json_object_get(report, "checks"))
             ? is_whole && (past->has_succeeded || text_is(report, "status", "failed"))
             : past->has_succeeded);
    if (!past->failure)
        past->failure = arena_text(
            memory, text_at(json_array_get(json_object_get(report, "errors"), 0), "message"));
    read_settings(past, memory, report);
}

static uint64_t rows_at(const json_t *object)
{
    return (uint64_t)(number_at(object, "rows") + number_at(object, "resumed"));
}

static const char *share_name(history *all, const char *name)
{
    const char *kept = name_map_get(&all->table_names, NULL, name);

    if (!kept && (kept = arena_text(&all->memory, name)))
        name_map_put(&all->table_names, &all->memory, NULL, name, (void *)kept);
    return kept;
}

static void read_tables(past_run *past, history *all, const json_t *listed)
{
    past_table *tables = arena_alloc(&all->memory, json_array_size(listed) + 1, sizeof *tables);

    if (!tables)
        return;
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *table = json_array_get(listed, i);
        const char *name = text_at(table, "name");

        if (name && (name = share_name(all, name)))
            tables[past->listed_count++] = (past_table){name, rows_at(table)};
    }
    qsort(tables, past->listed_count, sizeof *tables, past_table_compare);
    for (size_t i = 0; i < past->listed_count; i++) {
        if (past->table_count && tables[past->table_count - 1].name == tables[i].name)
            tables[past->table_count - 1].rows += tables[i].rows;
        else
            tables[past->table_count++] = tables[i];
    }
    past->tables = tables;
}

/* A verification lists no tables, and nor does a restore whose --id had finished. */
static void read_counts(past_run *past, history *all, const json_t *report)
{
    const json_t *listed = json_object_get(report, "tables");
    double percent = number_at(report, "max_shrink_percent");

    past->all_rows = rows_at(report);
    past->lists_tables = json_array_size(listed) > 0 || (listed && !past->all_rows);
    if (json_is_number(json_object_get(report, "max_shrink_percent")) && percent <= 100)
        past->max_shrink = (limit_option){(uint64_t)percent, true};
    if (past->is_counted)
        read_tables(past, all, listed);
}

static trend *find_trend(history *all, const char *command, const char *source)
{
    trend *t = name_map_get(&all->by_name, command, source);

    if (t)
        return t;

    trend **trends = arena_extend(&all->memory, all->trends, all->trend_count, sizeof(trend *));
    t = arena_alloc(&all->memory, 1, sizeof *t);
    if (!trends || !t)
        return NULL;
    t->command = arena_text(&all->memory, command);
    t->source = arena_text(&all->memory, source);
    trends[all->trend_count++] = t;
    all->trends = trends;
    name_map_put(&all->by_name, &all->memory, command, source, t);
    return t;
}

static int add_report(history *all, json_t *report, const char *only, error *err)
{
    const char *command = text_at(report, "command");
    const char *source = text_at(report, "source") ? text_at(report, "source") : UNNAMED_SOURCE;
    double format = number_at(report, "format");
    past_run past = {.order = all->run_count};

    if (format > KNOWN_FORMAT) {
        error_set(err, "passed over a run of format %.0f", format);
        return error_hint(err, "a newer pghaul wrote it, and can read it");
    }
    if (format != KNOWN_FORMAT || !command || !text_at(report, "status") ||
        !read_time(&past.started, text_at(report, "started")))
        return error_set(err, "passed over a line that is not the report of a run");
    if (only && strcmp(only, source) != 0)
        return 0;
    read_run(&past, &all->memory, report);
    read_counts(&past, all, report);

    trend *t = find_trend(all, command, source);
    past_run *runs = t ? arena_extend(&all->memory, t->runs, t->run_count, sizeof *runs) : NULL;
    if (runs) {
        runs[t->run_count++] = past;
        t->runs = runs;
        all->run_count++;
    }
    return arena_check(&all->memory, err);
}

int history_add(history *all, const char *line, size_t length, const char *only, error *err)
{
    json_error_t why;
    json_t *report = json_loadb(line, length, JSON_DECODE_INT_AS_REAL, &why);

    if (!report) {
        all->memory.broken |= json_error_code(&why) == json_error_out_of_memory;
        return error_set(err, "passed over a line that is cut short or damaged");
    }

    int status = add_report(all, report, only, err);
    json_decref(report);
    return status;
}
