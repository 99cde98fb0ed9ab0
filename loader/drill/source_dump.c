#include "loader/drill/source_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/portable.h"
#include "formats/dump/select/edit.h"
#include "formats/sql/token.h"
#include "formats/stream/input.h"
#include "formats/stream/stream.h"
#include "loader/drill/bootstrap_user.h"
#include "loader/remote/remote.h"
#include "loader/run/packed_dump.h"
#include "loader/run/run_input.h"
#include "loader/scratch/cluster.h"

#define COPY_BYTES ((size_t)1024 * 1024)

/* A dump's opening says all that is wanted. This bounds the look at a script that has none. */
#define OPENING_STEPS 200

static int create_copy(source_dump *source, const char *parent, error *err)
{
    char *name = (char *)arena_printf(&source->memory, "%s/pghaul-dump-XXXXXX", parent);

    if (arena_check(&source->memory, err))
        return -1;

    int fd = mkstemp(name);
    if (fd >= 0 && unlink(name) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 &&
        (source->copy = fdopen(fd, "w"))) {
        source->path = arena_printf(&source->memory, "/dev/fd/%d", fd);
        return arena_check(&source->memory, err);
    }
    error_system(err, errno, "could not create a file in \"%s\"", parent);
    if (fd >= 0)
        close(fd);
    return -1;
}

static int copy_pipe(source_dump *source, run *r, error *err)
{
    const char *parent = cluster_parent(r->options->drill.scratch_dir);
    buffer block = {0};
    stream *in = NULL;
    int status =
        input_open(&in, &source->origin, r->stop_fds[0], err) || create_copy(source, parent, err);

    while (status == 0 && (status = stream_fill(&block, in, COPY_BYTES, err)) == 0 &&
           block.length) {
        if (fwrite(block.data, block.length, 1, source->copy) != 1 || fflush(source->copy))
            status = error_system(err, errno, "could not copy the dump into \"%s\"", parent);
        else if (run_is_stopping(r))
            status = error_stopped(err);
        buffer_clear(&block);
        run_show_progress(r);
    }
    buffer_free(&block);
    stream_close(in);
    return status ? -1 : 0;
}

static int locate(source_dump *source, run *r, error *err)
{
    bool is_stdin = input_is_stdin(source->path);

    source->file = run_input_name(&source->memory, source->path);
    if (is_stdin && isatty(STDIN_FILENO))
        return error_usage(err, "no dump was given");
    if (run_input(&source->origin, r, source->path, err))
        return -1;
    if (source->origin.kind)
        return source->origin.type == INPUT_PIPE ? copy_pipe(source, r, err) : 0;
    if (!is_stdin && stat(source->path, &source->status) < 0)
        return error_system(err, errno, "could not open \"%s\"", source->path);
    return S_ISREG(source->status.st_mode) || S_ISDIR(source->status.st_mode)
               ? 0
               : copy_pipe(source, r, err);
}

static void note_creation(source_dump *source, step *create)
{
    const sql_context context = {0};

    step_cut_tablespaces(create, &source->memory, &context);
    step_cut_owner(create, &source->memory, &context);

    tokenizer words = tokenizer_start(create->text, create->length, &context);
    for (int i = 0; i < 3; i++)
        token_next(&words);
    source->created = arena_slice(&source->memory, words.at, (size_t)(words.end - words.at));
}

static bool is_of_cluster(const statement *about)
{
    return !strcmp(about->type, "DATABASE") || !strcmp(about->type, "ROLE") ||
           !strcmp(about->type, "TABLESPACE");
}

/* pg_dumpall gives the server's version only in the first database, after any number of roles. */
static int read_opening(source_dump *source, dump *d, error *err)
{
    bootstrap_user roles = {0};
    step next;

    source->is_script = true;
    for (size_t count = 0; count < OPENING_STEPS || !source->is_script; count++) {
        if (dump_next(&next, d, err))
            return -1;
        source->is_script &= !d->info.is_generated;
        step_close_data(&next);
        if (next.kind == STEP_END && count == 0 && source->is_script)
            return error_set(err, "the input is not a dump: it has no statement");
        if (next.kind == STEP_SQL && d->info.is_cluster)
            bootstrap_user_note(&roles, &source->memory, &next);
        if (next.kind == STEP_END || next.kind == STEP_COPY || next.kind == STEP_DATA_IS_NEEDED)
            break;
        if (next.kind != STEP_SQL || !next.about.creates)
            continue;
        if (!is_of_cluster(&next.about))
            break;
        if (!source->created && strcmp(next.about.type, "DATABASE") == 0)
            note_creation(source, &next);
    }
    source->superuser = bootstrap_user_name(&roles);
    return 0;
}

static void keep_info(source_dump *source, const dump_info *info)
{
    source->info = *info;
    source->info.format = arena_text(&source->memory, info->format);
    source->info.compression = arena_text(&source->memory, info->compression);
    source->info.database = arena_text(&source->memory, info->database);
    source->info.encoding = arena_text(&source->memory, info->encoding);
    source->info.server_version = arena_text(&source->memory, info->server_version);
    if (info->server_version)
        source->server_version = (int)strtol(info->server_version, NULL, 10);
    source->is_dated_by_file = !info->created && !source->copy;
    if (source->is_dated_by_file)
        source->info.created =
            source->origin.kind ? source->origin.identity.modified.tv_sec : source->status.st_mtime;
}

static int examine(source_dump *source, run *r, error *err)
{
    dump_options parts = {.record_limit = options_record_limit(r->options)};
    dump *d;

    if (run_open_dump(&d, r, source->path, &parts, err))
        return -1;

    /* Only then does an archive show its CREATE DATABASE. */
    if (d->preview) {
        dump_close(d);
        parts.create = true;
        if (run_open_dump(&d, r, source->path, &parts, err))
            return -1;
    }

    int status = read_opening(source, d, err);
    keep_info(source, &d->info);
    dump_close(d);
    return status;
}

static void describe(const source_dump *source, run *r)
{
    const charset *encoding = source->info.encoding ? charset_find(source->info.encoding) : NULL;
    buffer database = {0};
    result *res = run_lock(r);

    if (source->info.database) {
        charset_append_utf8(&database, encoding, source->info.database,
                            strlen(source->info.database));
        res->drill.dump.database = arena_text(&res->memory, buffer_text(&database));
    }
    res->drill.dump.server_version = arena_text(&res->memory, source->info.server_version);
    res->drill.dump.size = source->info.size;
    res->drill.dump.created = source->info.created;
    run_unlock(r);
    buffer_free(&database);
}

int source_dump_open(source_dump *out, run *r, error *err)
{
    out->path = r->options->inputs.items[0];
    if (locate(out, r, err))
        return -1;
    if (examine(out, r, err))
        return err->kind == ERROR_FAILED && !err->file[0] ? error_at(err, out->file, err->line)
                                                          : -1;
    describe(out, r);
    return arena_check(&out->memory, err);
}

static bool is_same_file_now(const source_dump *source)
{
    const struct stat *before = &source->status;
    struct stat now;

    return stat(source->path, &now) == 0 && now.st_ino == before->st_ino &&
           now.st_size == before->st_size &&
           modified_at(&now).tv_sec == modified_at(before).tv_sec &&
           modified_at(&now).tv_nsec == modified_at(before).tv_nsec;
}

/* Every reading of an object is held to one version, but the last may have come from memory. */
int source_dump_check(const source_dump *source, const run *r, error *err)
{
    const input *origin = &source->origin;

    if (source->copy || (!origin->kind && is_same_file_now(source)))
        return 0;
    if (origin->kind)
        return remote_check_unchanged(origin->members ? input_member(origin, "toc.dat") : origin,
                                      err);
    return error_set(err, "the dump \"%s\" was changed during the %s", source->file,
                     r->result.is_drill ? "drill" : "run");
}

void source_dump_free(source_dump *source)
{
    if (source->copy)
        fclose(source->copy);
    arena_free(&source->memory);
}
