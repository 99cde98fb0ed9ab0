#include "loader/drill/preload.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/dump/select/edit.h"
#include "loader/run/run_input.h"

/* Leaves *out NULL where TimescaleDB isn't installed, so that no dump is read for nothing. */
static int write_preload(const char **out, arena *memory, pg_server *server, error *err)
{
    static const char sql[] = "SELECT pg_catalog.concat_ws(',', NULLIF(pg_catalog.current_setting("
                              "  'shared_preload_libraries'), ''), name)"
                              " FROM pg_catalog.pg_available_extensions WHERE name = 'timescaledb'";
    pg_conn *conn;
    PGresult *res;

    if (pg_connect(&conn, server, NULL, err))
        return -1;

    int status = pg_query(&res, conn, sql, 0, NULL, err);
    pg_close(conn);
    if (status)
        return -1;
    if (PQntuples(res))
        *out = arena_printf(memory, "shared_preload_libraries=%s", PQgetvalue(res, 0, 0));
    PQclear(res);
    return arena_check(memory, err);
}

static bool creates(const step *st, const char *type)
{
    return st->kind == STEP_SQL && st->about.creates && strcmp(st->about.type, type) == 0;
}

/* pg_dump puts a database's extensions before its tables. Damage is for the restore to report. */
static int needs_timescale(bool *needs, run *r, const source_dump *source, error *err)
{
    dump_options parts = {.record_limit = options_record_limit(r->options)};
    bool is_ordered = !source->is_script && !source->info.is_cluster;
    step next = {.kind = STEP_SQL};
    dump *d;

    if (run_open_dump(&d, r, source->path, &parts, err))
        return -1;
    while (!*needs && next.kind != STEP_END && !run_is_stopping(r) &&
           dump_next(&next, d, err) == 0) {
        *needs = creates(&next, "EXTENSION") && next.about.object.name &&
                 strcmp(next.about.object.name, "timescaledb") == 0;
        step_close_data(&next);
        if (is_ordered && (next.kind == STEP_COPY || creates(&next, "TABLE")))
            break;
    }
    dump_close(d);
    return run_is_stopping(r) ? error_stopped(err) : 0;
}

/* A job could change the rows before they are verified, or reach outside the drill. */
static int restart(scratch_cluster *cluster, const char *preload, arena *memory, run *r, error *err)
{
    static const char *const quiet[] = {"timescaledb.telemetry_level=off",
                                        "timescaledb.max_background_workers=0"};
    const text_list *given = &r->options->drill.server_settings;
    text_list all = {0};

    for (size_t i = 0; i < COUNT_OF(quiet); i++)
        text_list_add(&all, memory, quiet[i]);
    for (size_t i = 0; i < given->count; i++)
        text_list_add(&all, memory, given->items[i]);
    text_list_add(&all, memory, preload);
    if (arena_check(memory, err))
        return -1;

    cluster_options wanted = {
        .settings = all.items, .setting_count = all.count, .stop = &r->stopping};
    return cluster_restart(cluster, &wanted, err);
}

int preload_for_dump(scratch_cluster *cluster, pg_server *server, run *r, const source_dump *source,
                     error *err)
{
    const char *preload = NULL;
    arena memory = {0};
    bool needs = false;
    int status = write_preload(&preload, &memory, server, err) ||
                 (preload && needs_timescale(&needs, r, source, err)) ||
                 (needs && restart(cluster, preload, &memory, r, err));

    arena_free(&memory);
    return status ? -1 : 0;
}
