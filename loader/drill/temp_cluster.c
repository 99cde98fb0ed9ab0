#include "loader/drill/temp_cluster.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "loader/scratch/lock_file.h"
#include "loader/scratch/programs.h"

#define OLDEST_SERVER 13

/* In MB: a new cluster with one more database, and the WAL at the default max_wal_size. */
#define CLUSTER_SIZE 64
#define WAL_SIZE 1100

/* What is usual, since a dump doesn't say how large its database was. */
#define COMPRESSION_RATIO 5
#define STORED_FOR_EACH_DUMPED 2

static int check_space(run *r, const source_dump *source, const char *parent, error *err)
{
    struct statvfs disk;

    if (statvfs(parent, &disk) < 0)
        return error_system(err, errno, "could not use the directory \"%s\"", parent);

    double room = (double)disk.f_bavail * (double)disk.f_frsize / 1e6;
    double stored = (double)source->info.size / 1e6;
    double tables =
        stored * (source->info.compression ? COMPRESSION_RATIO : 1) * STORED_FOR_EACH_DUMPED;
    double likely = CLUSTER_SIZE + tables + (tables < WAL_SIZE ? tables : WAL_SIZE);

    if (room >= likely)
        return 0;
    error_set(err, "\"%s\" has %.0f MB free, and this dump is likely to need %.0f MB", parent, room,
              likely);
    error_hint(err, "choose a larger disk with --scratch-dir");
    if (room < CLUSTER_SIZE + stored)
        return -1;
    run_report(r, "warning", err);
    return 0;
}

static int choose_server(server_programs *out, arena *pool, run *r, const source_dump *source,
                         error *err)
{
    int dumped = source->server_version;
    int suited = dumped && dumped < OLDEST_SERVER ? OLDEST_SERVER : dumped;

    if (programs_find_server(out, pool, r->options->drill.bindir, suited, err))
        return -1;
    if (out->version < OLDEST_SERVER) {
        error_set(err, "the server in \"%s\" is PostgreSQL %d, and a drill needs %d or later",
                  out->directory, out->version, OLDEST_SERVER);
        return error_hint(err, "install one, or name its programs' directory with --pg-bindir");
    }
    if (out->version < dumped)
        run_warn(r, "the dump is from PostgreSQL %d, and may not restore into this older %d",
                 dumped, out->version);
    else if (dumped && out->version > dumped)
        run_note(r, "the dump is from PostgreSQL %s, and is restored into %d",
                 source->info.server_version, out->version);
    return 0;
}

static void remove_stale(run *r, const char *parent)
{
    text_list removed = {0};
    arena pool = {0};

    lock_file_remove_stale(&removed, &pool, parent);
    for (size_t i = 0; i < removed.count; i++)
        run_note(r, "removed %s, which a killed run left", removed.items[i]);
    arena_free(&pool);
}

int temp_cluster_create(scratch_cluster **out, run *r, error *err)
{
    const char *parent = cluster_parent(r->options->drill.scratch_dir);

    remove_stale(r, parent);
    return cluster_create(out, parent, err);
}

int temp_cluster_start(scratch_cluster **out, run *r, const source_dump *source, error *err)
{
    const drill_options *given = &r->options->drill;
    const char *parent = cluster_parent(given->scratch_dir);
    server_programs server;
    arena pool = {0};

    remove_stale(r, parent);

    int status =
        check_space(r, source, parent, err) || choose_server(&server, &pool, r, source, err);
    if (status == 0) {
        cluster_options wanted = {.bindir = server.directory,
                                  .parent = parent,
                                  .superuser = source->superuser,
                                  .settings = given->server_settings.items,
                                  .setting_count = given->server_settings.count,
                                  .stop = &r->stopping};

        status = cluster_start(out, &wanted, err);
    }
    arena_free(&pool);
    return status ? -1 : 0;
}
