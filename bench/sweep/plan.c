#include "bench/sweep/plan.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "loader/run/connector.h"

#define MEGABYTE (UINT64_C(1) << 20)

/* These say how a file is read. Any other could change what a run does, or where it writes. */
static const char *const passed_options[] = {
    "format", "header",          "no-header", "skip",       "delimiter", "quote", "escape",
    "null",   "encoding",        "decimal",   "date-order", "columns",   "map",   "ignore-column",
    "set",    "max-record-size",
};

sweep_flag sweep_plan_flag(arena *pool, const char *text)
{
    size_t length = strcspn(text, "=");

    return (sweep_flag){arena_slice(pool, text, length), text[length] ? text + length + 1 : NULL};
}

static int parse_flag(request *into, arena *pool, sweep_flag flag, error *err)
{
    const option_row *row = table_option(table_command("load"), flag.name);
    assignment set = {(char *)into + row->offset, flag.name, flag.value, pool};

    if (!row->about.argument != !flag.value)
        return error_usage(err, "load's option \"%s\" %s value", flag.name,
                           flag.value ? "takes no" : "needs a");
    return row->parse(&set, err);
}

static int parse_load_option(sweep *s, const char *text, error *err)
{
    sweep_flag flag = sweep_plan_flag(&s->pool, text);

    for (size_t i = 0; i < COUNT_OF(passed_options); i++)
        if (sweep_is(flag.name, passed_options[i]))
            return parse_flag(&s->given, &s->pool, flag, err);
    return error_usage(err, "--load-option: \"%s\" is not an option that says how to read a file",
                       flag.name);
}

/* Returns the next item of a list with commas, or NULL after the last. */
static const char *next_item(arena *pool, const char **list)
{
    const char *at = *list;

    if (!at)
        return NULL;
    size_t length = strcspn(at, ",");
    *list = at[length] ? at + length + 1 : NULL;
    return arena_slice(pool, at, length);
}

static int add(sweep *s, sweep_variant v, error *err)
{
    if (s->variant_count == SWEEP_MAX_VARIANTS)
        return error_usage(err, "there are too many values to compare");
    if (!v.server)
        v.server = s->servers;
    s->variants[s->variant_count++] = v;
    return 0;
}

static int add_flag_value(sweep *s, const char *name, const char *value, error *err)
{
    sweep_variant v = {
        .dimension = name, .value = value, .flags = {{name, value}}, .flag_count = 1};
    request parsed = {0};

    if (parse_flag(&parsed, &s->pool, v.flags[0], err) < 0)
        return -1;
    if (parsed.options.commit_size.rows || parsed.options.commit_size.bytes)
        v.caveat = "a failure leaves part of the rows";
    v.may_be_refused = parsed.options.wire == WIRE_BINARY;
    if (v.may_be_refused)
        v.caveat = "fails at a value with no binary form";
    return add(s, v, err);
}

static sweep_variant frozen(sweep_variant v)
{
    v.flags[v.flag_count++] = (sweep_flag){"truncate", NULL};
    v.flags[v.flag_count++] = (sweep_flag){"single-transaction", NULL};
    v.freezes = true;
    v.caveat = "empties the table first";
    return v;
}

static int add_method(sweep *s, const char *name, const char *value, error *err)
{
    sweep_variant v = {.dimension = name, .value = value};

    if (sweep_is(value, "copy"))
        return 0;
    if (sweep_is(value, "insert")) {
        v.kind = SWEEP_INSERT;
    } else if (sweep_is(value, "multi-insert")) {
        v.kind = SWEEP_MULTI_INSERT;
    } else if (sweep_is(value, "freeze")) {
        v = frozen(v);
    } else if (sweep_is(value, "unlogged")) {
        v.is_unlogged = true;
        v.caveat = "not durable: a crash empties the table";
    } else {
        return error_usage(err, "unknown method \"%s\"", value);
    }
    return add(s, v, err);
}

static void add_setting(sweep_server *server, const char *setting)
{
    server->settings[server->setting_count++] = setting;

    /* The server refuses to start with the one and without the other. */
    if (strcasecmp(setting, "wal_level=minimal") == 0 ||
        strcasecmp(setting, "wal-level=minimal") == 0) {
        for (size_t i = 0; i < server->setting_count; i++)
            if (sweep_is(server->settings[i], "max_wal_senders=0"))
                return;
        server->settings[server->setting_count++] = "max_wal_senders=0";
    }
}

/* A variant on a server of its own, which starts out as the baseline's. */
static sweep_server *add_server(sweep *s, const char *dimension, const char *value, error *err)
{
    if (s->server_count == SWEEP_MAX_SERVERS) {
        error_usage(err, "a sweep can compare at most %d servers", SWEEP_MAX_SERVERS);
        return NULL;
    }
    sweep_server *server = &s->servers[s->server_count++];
    *server = s->servers[0];
    if (add(s, (sweep_variant){.dimension = dimension, .value = value, .server = server}, err) < 0)
        return NULL;
    return server;
}

static int add_tuned(sweep *s, const char *name, const char *value, error *err)
{
    long pages = sysconf(_SC_PHYS_PAGES), page_size = sysconf(_SC_PAGESIZE);
    uint64_t eighth = pages > 0 ? (uint64_t)pages * (uint64_t)page_size / 8 / MEGABYTE : 0;
    uint64_t buffers = eighth < 128 ? 128 : eighth > 8192 ? 8192 : eighth;
    const char *const settings[] = {
        arena_printf(&s->pool, "shared_buffers=%" PRIu64 "MB", buffers),
        "wal_buffers=64MB",
        "max_wal_size=16GB",
        "checkpoint_timeout=30min",
    };
    const char *note = "The tuned configuration is";
    sweep_server *server = add_server(s, name, value, err);

    if (!server)
        return -1;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        add_setting(server, settings[i]);
        note = arena_printf(&s->pool, "%s%s %s", note, i ? "," : "", settings[i]);
    }
    sweep_note(s, arena_printf(&s->pool, "%s.", note));
    return 0;
}

static int add_varied(sweep *s, const char *text, error *err)
{
    sweep_flag varied = sweep_plan_flag(&s->pool, text);

    if (!*varied.name || !varied.value || !*varied.value)
        return error_usage(err, "--vary: \"%s\" is not NAME=A,B", text);

    const char *dimension = arena_printf(&s->pool, "server:%s", varied.name);
    for (const char *value; (value = next_item(&s->pool, &varied.value));) {
        sweep_server *server = add_server(s, dimension, value, err);

        if (!server)
            return -1;
        add_setting(server, arena_printf(&s->pool, "%s=%s", varied.name, value));

        /* Only a table emptied in the load's own transaction skips the WAL. */
        sweep_variant skipping = {
            .dimension = dimension, .value = "minimal, freeze", .server = server};
        if (sweep_is(varied.name, "wal_level") && sweep_is(value, "minimal") &&
            add(s, frozen(skipping), err) < 0)
            return -1;
    }
    return 0;
}

static const char *usual_jobs(arena *pool)
{
    size_t most = 2 * (size_t)connector_processors();
    const char *list = "1";

    for (size_t jobs = 2; jobs <= most && jobs <= 64; jobs *= 2)
        list = arena_printf(pool, "%s,%zu", list, jobs);
    return list;
}

typedef struct dimension {
    const char *name;
    const char *given, *usual; /* values */
    int (*add)(sweep *s, const char *name, const char *value, error *err);
    bool is_chosen;
} dimension;

static int choose(dimension *all, size_t count, sweep *s, error *err)
{
    const sweep_arguments *args = &s->args->sweep;
    const char *list = args->dimensions;
    bool has_choice = list || args->varied.count || args->bindirs.count > 1;

    for (const char *name; (name = next_item(&s->pool, &list));) {
        size_t i = 0;

        while (i < count && !sweep_is(name, all[i].name))
            i++;
        if (i < count)
            all[i].is_chosen = true;
        else if (!sweep_is(name, "none"))
            return error_usage(err, "unknown dimension \"%s\"", name);
    }
    for (size_t i = 0; i < count; i++)
        has_choice |= all[i].given != NULL;
    for (size_t i = 0; i < count; i++)
        all[i].is_chosen |=
            all[i].given || (!has_choice && (all[i].add != add_tuned || !args->dbname));
    return 0;
}

static int add_dimensions(sweep *s, error *err)
{
    const sweep_arguments *args = &s->args->sweep;
    dimension all[] = {
        {"jobs", args->jobs, usual_jobs(&s->pool), add_flag_value, false},
        {"batch-size", args->batch_sizes, "64kB,1MB,4MB", add_flag_value, false},
        {"commit-size", args->commit_sizes, "1MB,16MB", add_flag_value, false},
        {"wire", args->wires, "text", add_flag_value, false},
        {"method", args->methods, "insert,multi-insert,freeze,unlogged", add_method, false},
        {"config", NULL, "tuned", add_tuned, false},
    };

    if (choose(all, COUNT_OF(all), s, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        const char *list = !all[i].is_chosen ? NULL : all[i].given ? all[i].given : all[i].usual;

        for (const char *value; (value = next_item(&s->pool, &list));)
            if (all[i].add(s, all[i].name, value, err) < 0)
                return -1;
    }
    for (size_t i = 0; i < args->varied.count; i++)
        if (add_varied(s, args->varied.items[i], err) < 0)
            return -1;
    for (size_t i = 1; i < args->bindirs.count; i++) {
        sweep_server *server = add_server(s, "version", args->bindirs.items[i], err);

        if (!server)
            return -1;
        server->bindir = args->bindirs.items[i];
    }
    return 0;
}

static int add_ceilings(sweep *s, error *err)
{
    static const sweep_variant ceilings[] = {
        {.value = "pre-encoded", .kind = SWEEP_PRE_ENCODED},
        {.value = "client-encoding", .kind = SWEEP_ENCODE},
        {.value = "server-scan", .kind = SWEEP_SCAN},
        {.value = "disk-write", .kind = SWEEP_DISK_WRITE},
        {.value = "disk-read", .kind = SWEEP_DISK_READ},
    };

    for (size_t i = 0; i < COUNT_OF(ceilings); i++) {
        sweep_variant v = ceilings[i];

        v.dimension = SWEEP_CEILING;
        if (add(s, v, err) < 0)
            return -1;
    }
    return 0;
}

int sweep_plan(sweep *s, error *err)
{
    const bench_arguments *args = s->args;
    const sweep_arguments *own = &args->sweep;

    for (size_t i = 0; i < own->load_options.count; i++)
        if (parse_load_option(s, own->load_options.items[i], err) < 0)
            return -1;
    s->server_count = 1;
    s->servers[0].bindir = own->bindirs.count ? own->bindirs.items[0] : args->bindir;
    for (size_t i = 0; i < args->setting_count; i++)
        add_setting(s->servers, args->settings[i]);
    if (add(s, (sweep_variant){.dimension = "baseline", .value = "default"}, err) < 0 ||
        add_dimensions(s, err) < 0 || (!own->no_ceilings && add_ceilings(s, err) < 0))
        return -1;
    s->is_temp_cluster = !own->dbname || own->schema_file || s->server_count > 1 ||
                         args->setting_count || own->bindirs.count;
    return arena_check(&s->pool, err);
}

void sweep_plan_settle(sweep *s)
{
    const char *common = s->servers[0].caveat;

    if (common)
        sweep_note(s, arena_printf(&s->pool, "The baseline's server has %s.", common));
    for (size_t i = 1; i < s->variant_count; i++) {
        sweep_variant *v = &s->variants[i];
        const sweep_server *server = v->server;

        if (server->caveat && !sweep_is(common, server->caveat))
            v->caveat = v->caveat ? arena_printf(&s->pool, "%s; %s", v->caveat, server->caveat)
                                  : server->caveat;
        if (sweep_is(v->dimension, "version")) {
            const char *version = pg_parameter(server->conn, "server_version");

            v->value =
                arena_printf(&s->pool, "%.*s (%s)", (int)strcspn(version, " "), version, v->value);
        }
        if (v->freezes && server->is_partitioned)
            v->skipped = "a partitioned table can't be loaded with FREEZE";
        if (v->is_unlogged && !*server->to_unlogged)
            v->skipped = "the table is unlogged already";
    }
}
