/*
 * Only time on the critical path can be saved. Each rule looks at a part of it, and offers a change
 * with a guess at the seconds that would save. The guesses only rank the offers, and are not shown.
 */
#include "loader/report/advice.h"

#include <math.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/report/html/page.h"

#define SHORTEST_SECONDS 1.0

/* Of the run. A smaller saving would be lost among the differences between two runs. */
#define LEAST_SAVING 0.02

/* A restore sends tables below this size as text on purpose. */
#define SMALL_TABLE_BYTES ((uint64_t)1024 * 1024)

/* For one connection. Above this, it spends much of its time waiting for the WAL. */
#define MANY_COMMITS_A_SECOND 20

typedef struct advice_builder {
    const result *res;
    arena *memory;
    critical_path path;
    double seconds;               /* from the first span to the last */
    double input, client, server; /* shares of the time spent on data */
    advice best;
    double saving;
} advice_builder;

static void offer(advice_builder *builder, double saving, advice change)
{
    if (saving > builder->saving) {
        builder->saving = saving;
        builder->best = change;
    }
}

/* Such as "4.20 s (35% of the run)". */
static const char *part_of_run(const advice_builder *builder, double seconds)
{
    return arena_printf(builder->memory, "%s (%s of the run)", page_duration(seconds).text,
                        page_percent(seconds / builder->seconds).text);
}

static double data_seconds(const advice_builder *builder)
{
    return builder->path.seconds[SPAN_DATA];
}

/* A restore's waits for the server take in its indexes too, so its spans are the better measure. */
static void share_out_data(advice_builder *builder)
{
    const result_waits *waits = &builder->res->waits;
    double own = waits->input + waits->client;
    double total = builder->res->is_restore ? fmax(builder->res->timeline.busy[SPAN_DATA], own)
                                            : own + waits->server;

    if (total > 0) {
        builder->input = waits->input / total;
        builder->client = waits->client / total;
        builder->server = 1 - own / total;
    }
}

static void consider_input(advice_builder *builder)
{
    const char *codec = builder->res->input_count ? builder->res->inputs[0].compression : NULL;
    bool is_gzip = codec && strcmp(codec, "gzip") == 0;

    if (builder->input < 0.25)
        return;
    offer(builder, 0.7 * builder->input * data_seconds(builder),
          (advice){is_gzip ? "compression" : "input",
                   is_gzip ? "Compress the input with zstd or lz4, which unpack faster than gzip."
                           : "Read the input from a faster source, such as a file on a local disk.",
                   arena_printf(builder->memory,
                                "Data took %s, and the workers spent %s of their time on it reading"
                                " the input or waiting for it.",
                                part_of_run(builder, data_seconds(builder)),
                                page_percent(builder->input).text)});
}

static bool asked_for_text(const result *res)
{
    for (size_t i = 0; i < res->setting_count; i++)
        if (strcmp(res->settings[i].name, "wire") == 0 && res->settings[i].text)
            return strcmp(res->settings[i].text, "text") == 0;
    return false;
}

static void consider_text(advice_builder *builder)
{
    const result *res = builder->res;
    const char *worst = NULL;
    double bytes = 0, most = 0;

    for (size_t i = 0; i < res->table_count; i++) {
        const result_table *t = &res->tables[i];

        if (t->bytes < SMALL_TABLE_BYTES || !t->text_batches)
            continue;

        double as_text = (double)t->bytes * (double)t->text_batches /
                         (double)(t->text_batches + t->binary_batches);
        bytes += as_text;
        worst = as_text > most ? t->name : worst;
        most = fmax(most, as_text);
    }
    if (!worst)
        return;

    double share = bytes / (double)result_total(res).bytes;
    offer(builder, 0.35 * share * builder->server * data_seconds(builder),
          (advice){"text",
                   asked_for_text(res)
                       ? "Leave out --wire text, so that the server needn't parse the rows."
                       : "Let more rows go as binary: --verbose names the column that keeps them"
                         " from it.",
                   arena_printf(builder->memory,
                                "Data took %s, and %s of it went as text for the server to parse,"
                                " most of all in %s.",
                                part_of_run(builder, data_seconds(builder)),
                                page_percent(share).text, worst)});
}

/* It about halves the server's work on binary rows, and leaves that on indexes as it is. */
static void consider_module(advice_builder *builder)
{
    const advice_inputs *facts = &builder->res->advice_inputs;
    result_table total = result_total(builder->res);

    if (!facts->lacks_module || facts->defeats_module || builder->server <= 0.5 ||
        total.binary_batches <= total.text_batches)
        return;
    offer(builder, (facts->keeps_indexes ? 0.15 : 0.5) * builder->server * data_seconds(builder),
          (advice){"server_module",
                   "If you can install software on the server, install pghaul's server module.",
                   arena_printf(builder->memory,
                                "Data took %s, and the workers waited on the server's own COPY for"
                                " %s of that time.",
                                part_of_run(builder, data_seconds(builder)),
                                page_percent(builder->server).text)});
}

static void consider_commits(advice_builder *builder)
{
    uint64_t commits = builder->res->advice_inputs.commits;
    double busy = builder->res->timeline.busy[SPAN_DATA],
           flush = builder->path.seconds[SPAN_COMMIT];

    if (commits > 10 * (uint64_t)builder->res->connections &&
        (double)commits > MANY_COMMITS_A_SECOND * busy)
        offer(builder, 0.6 * builder->server * data_seconds(builder),
              (advice){"commit_size", "Commit less often, with a larger --commit-size.",
                       arena_printf(
                           builder->memory, "There were %s commits, one to each %s of work.",
                           page_count(commits).text, page_duration(busy / (double)commits).text)});
    offer(builder, 0.4 * flush,
          (advice){"disk", "Give the server a faster disk.",
                   arena_printf(builder->memory, "Making the work durable at the end took %s.",
                                part_of_run(builder, flush))});
}

static void consider_kept_indexes(advice_builder *builder)
{
    if (builder->res->advice_inputs.keeps_indexes && builder->server > 0.5)
        offer(builder, 0.4 * builder->server * data_seconds(builder),
              (advice){"defer_indexes",
                       "If the load is a large part of the table, and nobody needs the table"
                       " meanwhile, use --defer-indexes.",
                       arena_printf(builder->memory,
                                    "The workers waited on the server %s of the time, while it"
                                    " added each row to the table's indexes.",
                                    page_percent(builder->server).text)});
}

/* Time on the path that more connections could have shared. */
static double crowded_seconds(const advice_builder *builder)
{
    const result *res = builder->res;
    double seconds = 0;

    if (!res->is_restore)
        return data_seconds(builder) * (1 - builder->input);
    for (const path_step *step = builder->path.steps;
         step < builder->path.steps + builder->path.count; step++) {
        const timeline_span *s = step->span;
        double busy = timeline_parallelism(&res->timeline, s->start, s->start + step->seconds);

        if (busy < 0.85 * res->connections)
            continue;
        if (s->kind == SPAN_DATA)
            seconds += step->seconds * (1 - builder->input);
        else if (s->kind != SPAN_SQL && s->kind != SPAN_OWN && s->kind != SPAN_COMMIT &&
                 s->longest < 0.5 * builder->seconds)
            seconds += step->seconds;
    }
    return seconds;
}

static void consider_connections(advice_builder *builder)
{
    const advice_inputs *facts = &builder->res->advice_inputs;
    size_t used = (size_t)builder->res->connections;
    double crowded = crowded_seconds(builder);
    const char *evidence = arena_printf(
        builder->memory,
        "%s busy with work that can be shared for %s. This machine has %zu processor%s.",
        used == 1 ? "The one connection was"
                  : arena_printf(builder->memory, "The %zu connections were all", used),
        part_of_run(builder, crowded), facts->processors, facts->processors == 1 ? "" : "s");

    if (facts->needs_one_connection)
        offer(builder, 0.1 * crowded,
              (advice){"server",
                       "Speed up what the server does for each row, such as triggers and keys.",
                       arena_printf(builder->memory,
                                    "The table has to be loaded on one connection, which waited on"
                                    " the server %s of the time.",
                                    page_percent(builder->server).text)});
    else if (used >= facts->processors)
        offer(builder, 0.25 * crowded,
              (advice){"processors",
                       builder->client > builder->server
                           ? "Run pghaul on a machine with more processors."
                           : "Give the server more processors, and raise --jobs to match.",
                       evidence});
    else
        offer(builder, 0.7 * crowded * (1 - (double)used / (double)facts->processors),
              (advice){"jobs",
                       facts->is_single_transaction
                           ? "If it needn't be one transaction, leave out --single-transaction,"
                             " which allows only one connection."
                           : arena_printf(builder->memory,
                                          "Use --jobs %zu, if the server has the processors and"
                                          " the free connections.",
                                          facts->processors),
                       evidence});
}

static const path_step *longest_step(const advice_builder *builder, span_kind kind)
{
    const path_step *longest = NULL;

    for (const path_step *step = builder->path.steps;
         step < builder->path.steps + builder->path.count; step++)
        if (step->span->kind == kind && (!longest || step->span->longest > longest->span->longest))
            longest = step;
    return longest;
}

/* One piece of work that the other connections had to stand and wait for. */
static void consider_longest(advice_builder *builder, span_kind kind, const char *word,
                             const char *change)
{
    const path_step *step = longest_step(builder, kind);

    if (!step)
        return;

    const timeline_span *s = step->span;
    double seconds = fmin(step->seconds, s->longest);
    double busy = timeline_parallelism(&builder->res->timeline, s->start, s->start + step->seconds);
    double connections = fmax(builder->res->connections, 1), idle = fmax(1 - busy / connections, 0);
    double weight = kind == SPAN_DATA ? 0.7 * idle * (1 - builder->input) : 0.3 + 0.4 * idle;
    if (seconds < 0.1 * builder->seconds)
        return;
    offer(builder, weight * seconds,
          (advice){word, change,
                   arena_printf(builder->memory,
                                "%s%s took %s on the critical path, with %s of %d connection%s"
                                " busy on average.",
                                s->name, s->count > 1 ? ", with the work beside it," : "",
                                part_of_run(builder, seconds), page_decimal(busy, 1).text,
                                builder->res->connections,
                                builder->res->connections == 1 ? "" : "s")});
}

static void consider_single_objects(advice_builder *builder)
{
    bool is_restore = builder->res->is_restore;

    consider_longest(
        builder, SPAN_INDEX, "index",
        is_restore ? "Speed up the slowest index: raise --server-memory if its sort spills to disk,"
                     " or drop the index at the source if nothing uses it."
                   : "Speed up the slowest index: use --set maintenance_work_mem=1GB if its sort"
                     " spills to disk, or drop the index if nothing uses it.");
    if (!is_restore)
        return;
    consider_longest(builder, SPAN_FOREIGN_KEY, "foreign_key",
                     "Raise --server-memory, so that the slowest foreign key's check can join its"
                     " tables in memory.");
    consider_longest(builder, SPAN_DATA, "table",
                     "Partition the slowest table or make it smaller: its rows went on fewer"
                     " connections than were free.");
    consider_longest(builder, SPAN_SQL, "statement",
                     "Make the slowest statement faster: nothing else can run beside it.");
}

static bool is_local(const result *res)
{
    const char *host = res->server.host;

    return !host || *host == '/' || *host == '@' || strcmp(host, "localhost") == 0 ||
           strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
}

/* Where there are workers, a foreign key on the leader is one that waits for the serial steps. */
static double ordered_seconds(const advice_builder *builder)
{
    double seconds = builder->path.seconds[SPAN_SQL];

    for (size_t i = 0; builder->res->timeline.track_count > 1 && i < builder->path.count; i++)
        if (builder->path.steps[i].connection == 0 &&
            builder->path.steps[i].span->kind == SPAN_FOREIGN_KEY)
            seconds += builder->path.steps[i].seconds;
    return seconds;
}

static void consider_serial_work(advice_builder *builder)
{
    const result *res = builder->res;
    double sql = ordered_seconds(builder), own = builder->path.seconds[SPAN_OWN];
    double analysis = builder->path.seconds[SPAN_ANALYZE];

    if (res->is_restore)
        offer(
            builder, 0.25 * sql,
            (advice){"schema",
                     is_local(res) ? "Have fewer objects in the dump, or split it into dumps that"
                                     " can be restored side by side."
                                   : "Run pghaul nearer the server, or have fewer objects in the"
                                     " dump.",
                     arena_printf(builder->memory,
                                  "Statements that must run in order, on one connection, took %s.",
                                  part_of_run(builder, sql))});
    if (res->is_restore && own > 0.25 * builder->seconds)
        offer(builder, 0.5 * own,
              (advice){"input", "Read the dump from a faster source, such as a local disk.",
                       arena_printf(builder->memory,
                                    "Connecting, reading the dump and planning took %s.",
                                    part_of_run(builder, own))});

    /* A drill's recovery has to end with statistics. */
    if (!res->is_drill)
        offer(builder, 0.5 * analysis,
              (advice){"analyze",
                       res->is_restore ? "If queries can do without statistics at first, use"
                                         " --no-analyze and run ANALYZE afterwards."
                                       : "If queries can do without statistics at first, leave out"
                                         " --analyze and run ANALYZE afterwards.",
                       arena_printf(builder->memory, "ANALYZE took %s.",
                                    part_of_run(builder, analysis))});
}

static void consider_retries(advice_builder *builder)
{
    double lost = builder->seconds;

    for (size_t i = 0; i < builder->path.count; i++)
        lost -= builder->path.steps[i].seconds;
    if (builder->res->retries && lost > 0)
        offer(builder, lost,
              (advice){"retries", "Find out why the server was lost: see the warnings.",
                       arena_printf(builder->memory,
                                    "The run had %u attempts, and waited %s between them.",
                                    builder->res->retries + 1, part_of_run(builder, lost))});
}

static advice advise_physical(const result *res, arena *memory)
{
    static const advice by_phase[] = {
        {"fetch", "Keep a copy of the backup nearer, or fetch it with more processes.", NULL},
        {"combine", "Take full backups more often, so that the chain is shorter.", NULL},
        {"startup", "Use a faster disk: the server flushes the whole copy before it replays.",
         NULL},
        {"replay", "Take base backups more often, so that there is less WAL to replay.", NULL},
        {"promote", "Use a faster disk: the server ends its recovery with a checkpoint.", NULL},
    };
    const result_phase *critical = result_critical_phase(res);

    for (size_t i = 0; critical && i < COUNT_OF(by_phase); i++)
        if (strcmp(critical->name, by_phase[i].kind) == 0)
            return (advice){by_phase[i].kind, by_phase[i].change,
                            arena_printf(memory, "That phase took %.0f%% of the recovery time.",
                                         100 * critical->seconds / res->drill.recovery_seconds)};
    return (advice){"none", "No one change stands out.", "No phase was timed."};
}

advice result_advise(const result *res, arena *memory)
{
    bool has_finished = res->is_drill ? res->drill.recovery_seconds > 0
                                      : res->status == STATUS_OK || res->status == STATUS_REJECTS;
    double start, end;

    if (res->dry_run)
        return (advice){"none", "A dry run can't tell.", "Nothing was sent to the server."};
    if (result_is_verify_command(res))
        return (advice){"none", "A verification can't tell.", "Nothing was loaded."};
    if (!has_finished)
        return (advice){"none", "A run that did not succeed can't tell.",
                        "Its times may not be those of the whole work."};
    if (res->drill.is_physical)
        return advise_physical(res, memory);
    if (!timeline_extent(&start, &end, &res->timeline) || end - start < SHORTEST_SECONDS)
        return (advice){"none", "The run was too short to tell.",
                        "Its work took less than a second."};

    advice_builder builder = {
        res,
        memory,
        timeline_critical_path(&res->timeline, memory),
        end - start,
        .best = {"none", "No one change stands out.",
                 "No part of the critical path that can be changed is large enough."},
        .saving = LEAST_SAVING * (end - start)};
    share_out_data(&builder);
    consider_retries(&builder);
    consider_input(&builder);
    consider_text(&builder);
    consider_module(&builder);
    consider_commits(&builder);
    consider_kept_indexes(&builder);
    consider_connections(&builder);
    consider_single_objects(&builder);
    consider_serial_work(&builder);
    return builder.best;
}
