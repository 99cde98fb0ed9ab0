#include "loader/drill/source_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/portable.h"
#include "formats/dump/select/edit.h"
#include "formats/sql/token.h"
#include "formats/stream/stream.h"
#include "loader/drill/bootstrap_user.h"
#include "loader/scratch/cluster.h"

#define COPY_BYTES ((size_t)1024 * 1024)

/* A dump's opening says all that is wanted. This bounds the look at a script that has none. */
#define OPENING_STEPS 200

static int create_copy(specimen *s, const char *parent, error *err)
{
    char *name = (char *)arena_printf(&s->memory, "%s/pghaul-dump-XXXXXX", parent);

    if (arena_check(&s->memory, err))
        return -1;

    int fd = mkstemp(name);
    if (fd >= 0 && unlink(name) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 &&
        (s->copy = fdopen(fd, "w"))) {
        s->path = arena_printf(&s->memory, "/dev/fd/%d", fd);
        return arena_check(&s->memory, err);
    }
    error_system(err, errno, "could not create a file in \"%s\"", parent);
    if (fd >= 0)
        close(fd);
    return -1;
}

static int copy_pipe(specimen *s, run *r, error *err)
{
    const char *parent = scratch_parent(r->options->drill.scratch_dir);
    buffer block = {0};
    stream *in = NULL;
    int status = stream_open_file(&in, s->path, r->stop_fds[0], err) || create_copy(s, parent, err);

    while (status == 0 && (status = stream_fill(&block, in, COPY_BYTES, err)) == 0 &&
           block.length) {
        if (fwrite(block.data, block.length, 1, s->copy) != 1 || fflush(s->copy))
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

static int locate(specimen *s, run *r, error *err)
{
    bool is_stdin = strcmp(s->path, "-") == 0;

    s->file = is_stdin ? "stdin" : s->path;
    if (is_stdin && isatty(STDIN_FILENO))
        return error_usage(err, "no dump was given");
    if (!is_stdin && stat(s->path, &s->status) < 0)
        return error_system(err, errno, "could not open \"%s\"", s->path);
    return S_ISREG(s->status.st_mode) || S_ISDIR(s->status.st_mode) ? 0 : copy_pipe(s, r, err);
}

static void note_creation(specimen *s, step *create)
{
    const sql_context context = {0};

    step_cut_tablespaces(create, &s->memory, &context);
    step_cut_owner(create, &s->memory, &context);

    tokenizer words = tokenizer_start(create->text, create->length, &context);
    for (int i = 0; i < 3; i++)
        token_next(&words);
    s->creation = arena_slice(&s->memory, words.at, (size_t)(words.end - words.at));
}

static bool is_of_cluster(const statement *about)
{
    return !strcmp(about->type, "DATABASE") || !strcmp(about->type, "ROLE") ||
           !strcmp(about->type, "TABLESPACE");
}

/* pg_dumpall gives the server's version only in the first database, after any number of roles. */
static int read_opening(specimen *s, dump *d, error *err)
{
    founder roles = {0};
    step next;

    s->is_script = true;
    for (size_t count = 0; count < OPENING_STEPS || !s->is_script; count++) {
        if (dump_next(&next, d, err))
            return -1;
        s->is_script &= !d->info.is_generated;
        step_close_data(&next);
        if (next.kind == STEP_END && count == 0 && s->is_script)
            return error_set(err, "the input is not a dump: it has no statement");
        if (next.kind == STEP_SQL && d->info.is_cluster)
            founder_note(&roles, &s->memory, &next);
        if (next.kind == STEP_END || next.kind == STEP_COPY || next.kind == STEP_DATA_IS_NEEDED)
            break;
        if (next.kind != STEP_SQL || !next.about.creates)
            continue;
        if (!is_of_cluster(&next.about))
            break;
        if (!s->creation && strcmp(next.about.type, "DATABASE") == 0)
            note_creation(s, &next);
    }
    s->superuser = founder_name(&roles);
    return 0;
}

static void keep_info(specimen *s, const dump_info *info)
{
    s->info = *info;
    s->info.format = arena_text(&s->memory, info->format);
    s->info.compression = arena_text(&s->memory, info->compression);
    s->info.database = arena_text(&s->memory, info->database);
    s->info.encoding = arena_text(&s->memory, info->encoding);
    s->info.server_version = arena_text(&s->memory, info->server_version);
    if (info->server_version)
        s->server_version = (int)strtol(info->server_version, NULL, 10);
    s->is_dated_by_file = !info->created && !s->copy;
    if (s->is_dated_by_file)
        s->info.created = s->status.st_mtime;
}

static int examine(specimen *s, run *r, error *err)
{
    dump_options parts = {.record_limit = options_record_limit(r->options)};
    dump *d;

    if (dump_open(&d, s->path, &parts, r->stop_fds[0], err))
        return -1;

    /* Only then does an archive show its CREATE DATABASE. */
    if (d->preview) {
        dump_close(d);
        parts.create = true;
        if (dump_open(&d, s->path, &parts, r->stop_fds[0], err))
            return -1;
    }

    int status = read_opening(s, d, err);
    keep_info(s, &d->info);
    dump_close(d);
    return status;
}

static void describe(const specimen *s, run *r)
{
    const charset *encoding = s->info.encoding ? charset_find(s->info.encoding) : NULL;
    buffer database = {0};
    result *res = run_lock(r);

    if (s->info.database) {
        charset_append_utf8(&database, encoding, s->info.database, strlen(s->info.database));
        res->drill.dump.database = arena_text(&res->memory, buffer_text(&database));
    }
    res->drill.dump.server_version = arena_text(&res->memory, s->info.server_version);
    res->drill.dump.size = s->info.size;
    res->drill.dump.created = s->info.created;
    run_unlock(r);
    buffer_free(&database);
}

int specimen_open(specimen *out, run *r, error *err)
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

bool specimen_is_unchanged(const specimen *s)
{
    const struct stat *before = &s->status;
    struct stat now;

    return s->copy || (stat(s->path, &now) == 0 && now.st_ino == before->st_ino &&
                       now.st_size == before->st_size &&
                       modified_at(&now).tv_sec == modified_at(before).tv_sec &&
                       modified_at(&now).tv_nsec == modified_at(before).tv_nsec);
}

void specimen_free(specimen *s)
{
    if (s->copy)
        fclose(s->copy);
    arena_free(&s->memory);
}
