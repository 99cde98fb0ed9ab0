#include "loader/drill/physical/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "formats/base/text_list.h"
#include "loader/drill/physical/base_backup.h"
#include "loader/drill/physical/files.h"
#include "loader/drill/physical/links.h"
#include "loader/scratch/tree.h"

#define OLDEST_SERVER 13
#define STOP_SECONDS 10
#define PROGRESS_SECONDS 0.2

typedef struct fetch {
    run *run;
    arena *memory;
    const char *home, *data;
    const char *log; /* for a program's output */
} fetch;

/* Counting a large directory takes time, so that gets a tenth of it at most. */
static int await_program(const fetch *f, process *child, bool counts_bytes, error *err)
{
    double started = clock_now(), next_count = 0, next_show = 0;

    for (bool running; process_poll(&running, child, err) == 0;) {
        double now = clock_now();

        if (counts_bytes && (now >= next_count || !running)) {
            atomic_store(&f->run->bytes, tree_size(f->home));
            next_count = now + PROGRESS_SECONDS + 10 * (clock_now() - now);
        }
        if (!running)
            return 0;
        if (now >= next_show) {
            run_show_progress(f->run);
            next_show = now + PROGRESS_SECONDS;
        }
        if (process_pause(started, &f->run->stopping, err))
            break;
    }
    process_end_group(child, SIGTERM, STOP_SECONDS);
    return -1;
}

static int run_program(const fetch *f, process_spec spec, const char *name, error *err)
{
    int log = open(f->log, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    process child;

    if (log < 0)
        return error_system(err, errno, "could not create \"%s\"", f->log);
    spec.input = -1;
    spec.output = spec.log = log;

    int status = arena_check(f->memory, err) ? -1 : process_start(&child, &spec, err);
    if (status == 0) {
        snprintf(child.name, sizeof child.name, "%s", name);
        status =
            await_program(f, &child, spec.keeps_pg_variables, err) ? process_explain(err, log) : 0;
    }
    close(log);
    return status;
}

/* The command is the shell's whole script, and PGDATA is a path that pghaul chose. */
static int run_command(const fetch *f, error *err)
{
    const char *argv[] = {"/bin/sh", "-c", f->run->options->drill.fetch, NULL};
    const char *variables[] = {arena_printf(f->memory, "PGDATA=%s", f->data), NULL};
    process_spec spec = {.argv = argv, .variables = variables, .keeps_pg_variables = true};

    if (mkdir(f->data, 0700) < 0)
        return error_system(err, errno, "could not create \"%s\"", f->data);
    if (run_program(f, spec, "the --fetch command", err))
        return -1;
    if (file_exists(f->memory, f->data, "PG_VERSION"))
        return 0;
    error_set(err, "the --fetch command left no data directory in $PGDATA");
    return error_hint(err, "put the command in single quotes, so that your shell leaves $PGDATA");
}

static int find_server(server_programs *out, const fetch *f, const char *data, error *err)
{
    buffer text = {0};
    int status = file_read(&text, file_in(f->memory, data, "PG_VERSION"), err);
    int version = (int)strtol(buffer_text(&text), NULL, 10);

    buffer_free(&text);
    if (status)
        return -1;
    if (version < OLDEST_SERVER)
        return error_set(err, "the backup is from PostgreSQL %d, and a drill needs %d or later",
                         version, OLDEST_SERVER);

    result *res = run_lock(f->run);
    res->drill.dump.server_version = arena_printf(&res->memory, "%d", version);
    run_unlock(f->run);
    if (programs_find_server(out, f->memory, f->run->options->drill.bindir, version, err))
        return -1;
    if (out->version == version)
        return 0;
    error_set(err, "the backup needs PostgreSQL %d, and the server in \"%s\" is %d", version,
              out->directory, out->version);
    return error_hint(err,
                      "install that version, or name its programs' directory with --pg-bindir");
}

/* Each of the last backup's tablespaces must be given a new place. */
typedef struct combination {
    const fetch *fetch;
    const char *last;
    text_list arguments;
} combination;

static int map_tablespace(void *context, const char *path, const char *oid,
                          const struct stat *status, error *err)
{
    combination *c = context;
    arena *memory = c->fetch->memory;

    (void)path;
    if (S_ISLNK(status->st_mode))
        text_list_add(&c->arguments, memory,
                      arena_printf(memory, "--tablespace-mapping=%s-%s=%s-%s", c->last, oid,
                                   c->fetch->data, oid));
    return arena_check(memory, err);
}

static int combine(const fetch *f, const text_list *copies, const char *bindir, error *err)
{
    combination c = {f, copies->items[copies->count - 1], {0}};
    const char *first[] = {file_in(f->memory, bindir, "pg_combinebackup"), "--no-sync",
                           "--no-manifest", "--output", f->data};

    run_enter_phase(f->run, "combine");
    atomic_store(&f->run->total, 0);
    for (size_t i = 0; i < COUNT_OF(first); i++)
        text_list_add(&c.arguments, f->memory, first[i]);
    if (tree_walk(file_in(f->memory, c.last, "pg_tblspc"), map_tablespace, &c, err))
        return -1;
    for (size_t i = 0; i <= copies->count; i++)
        text_list_add(&c.arguments, f->memory, i < copies->count ? copies->items[i] : NULL);
    return run_program(f, (process_spec){.argv = c.arguments.items}, "pg_combinebackup", err);
}

static int check_place_in_chain(const fetch *f, const char *copy, size_t index, error *err)
{
    buffer label = {0};
    int status = file_read(&label, file_in(f->memory, copy, "backup_label"), err);
    bool is_incremental = strstr(buffer_text(&label), "\nINCREMENTAL FROM LSN") != NULL;

    buffer_free(&label);
    if (status || is_incremental == (index > 0))
        return status;
    error_set(err, "\"%s\" is %s backup", f->run->options->inputs.items[index],
              is_incremental ? "an incremental" : "a full");
    return error_hint(err, "name one full backup, and then its incremental ones, the oldest first");
}

static int copy_backups(server_programs *server, const fetch *f, error *err)
{
    const text_list *given = &f->run->options->inputs;
    text_list copies = {0};

    for (size_t i = 0; i < given->count; i++) {
        const char *copy =
            given->count == 1 ? f->data : arena_printf(f->memory, "%s/backup%zu", f->home, i + 1);

        text_list_add(&copies, f->memory, copy);
        if (arena_check(f->memory, err) || base_backup_copy(f->run, given->items[i], copy, err) ||
            check_place_in_chain(f, copy, i, err) || (i == 0 && find_server(server, f, copy, err)))
            return -1;
    }
    return copies.count > 1 ? combine(f, &copies, server->directory, err) : 0;
}

int fetch_data_directory(server_programs *out, arena *memory, run *r, scratch_cluster *cluster,
                         error *err)
{
    fetch f = {r, memory, cluster_home(cluster), cluster_data(cluster),
               file_in(memory, cluster_directory(cluster), "fetch.log")};

    if (r->options->drill.fetch ? run_command(&f, err) || find_server(out, &f, f.data, err)
                                : copy_backups(out, &f, err))
        return -1;
    if (links_confine(f.home, f.data, err))
        return -1;
    return r->options->drill.fetch ? base_backup_check(r, f.data, err) : 0;
}
