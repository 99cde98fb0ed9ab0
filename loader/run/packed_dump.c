#include "loader/run/packed_dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "formats/base/write_all.h"
#include "formats/dump/find_packed.h"
#include "loader/run/run_input.h"
#include "loader/scratch/cluster.h"
#include "loader/scratch/directory.h"

#define COPY_BYTES ((size_t)1024 * 1024)

/* With neither a member nor a directory, the path is opened as it is. */
typedef struct packed_dump {
    char *path;
    packed_file *file;
    const packed_member *member;
    scratch_directory directory;
    double seconds;
} packed_dump;

static int write_failure(const scratch_directory *directory, error *err)
{
    error_system(err, errno, "could not unpack the dump into \"%s\"", directory->path);
    return error_hint(err, "set TMPDIR to a directory that has room for it");
}

static int copy_member(int fd, const packed_dump *self, const input *from, run *r, error *err)
{
    buffer block = {0};
    stream *in = NULL;
    int status = input_open(&in, from, r->stop_fds[0], err);

    while (status == 0) {
        buffer_clear(&block);
        if (run_is_stopping(r))
            status = error_stopped(err);
        else if (stream_fill(&block, in, COPY_BYTES, err))
            status = error_at(err, from->name, 0);
        else if (block.length == 0)
            break;
        else if (!write_all(fd, block.data, block.length))
            status = write_failure(&self->directory, err);
        run_show_progress(r);
    }
    buffer_free(&block);
    stream_close(in);
    return status;
}

/* Only a member's bare name is used, and only for a new plain file, so nothing lands outside. */
static int unpack_directory(packed_dump *self, const packed_member *toc, run *r, error *err)
{
    size_t count;
    const packed_member *members = packed_members(&count, self->file);

    if (scratch_directory_create(&self->directory, cluster_parent(r->options->drill.scratch_dir),
                                 err))
        return -1;
    run_debug(r, "unpacking the dump into \"%s\"", self->directory.path);
    for (size_t i = 0; i < count; i++) {
        const char *name = packed_name_in_dump(&members[i], toc);
        int fd;

        if (!name)
            continue;
        if (scratch_directory_add(&fd, &self->directory, name, err))
            return error_at(err, members[i].input.name, 0);

        int status = copy_member(fd, self, &members[i].input, r, err);
        if (close(fd) < 0 && status == 0)
            status = write_failure(&self->directory, err);
        if (status)
            return -1;
    }
    return 0;
}

/* Another program may have copied pg_dump's tar archive, member by member. */
static bool is_tar_archive(const packed_file *file)
{
    size_t count;
    const packed_member *members = packed_members(&count, file);

    return count && strcmp(members[0].stored_name, "toc.dat") == 0 &&
           strcmp(members[count - 1].stored_name, "restore.sql") == 0;
}

static void warn_of_unused(run *r, const packed_file *file, const packed_member *found)
{
    buffer names = {0};

    packed_list_unused(&names, file, found);
    if (names.length)
        run_warn(r, "the dump is \"%s\"; left out: %s", found->input.name, buffer_text(&names));
    buffer_free(&names);
}

static int look_inside(packed_dump *self, run *r, error *err)
{
    double started = clock_now();
    const packed_member *found;
    input whole;
    error left_to_dump;

    if (run_input(&whole, r, self->path, &left_to_dump))
        return 0;

    packed_format format = packed_recognize(&whole, r->stop_fds[0]);
    if (format == PACKED_NONE || format == PACKED_DUMP_TAR)
        return 0;
    if (packed_open(&self->file, &whole, format, r->stop_fds[0], err))
        return -1;
    if (format == PACKED_TAR && is_tar_archive(self->file))
        return 0;
    if (packed_find_dump(&found, self->file, whole.name, r->stop_fds[0], err))
        return -1;
    warn_of_unused(r, self->file, found);
    if (!packed_is_toc(found))
        self->member = found;
    else if (unpack_directory(self, found, r, err))
        return -1;
    self->seconds = clock_now() - started;
    return 0;
}

static int prepare(run *r, const char *path, error *err)
{
    packed_dump_release(r);
    r->packed_dump = calloc(1, sizeof *r->packed_dump);
    if (r->packed_dump)
        r->packed_dump->path = strdup(path);

    int status = r->packed_dump && r->packed_dump->path ? look_inside(r->packed_dump, r, err)
                                                        : error_no_memory(err);
    if (status)
        packed_dump_release(r);
    return status;
}

int run_open_dump(dump **out, run *r, const char *path, const dump_options *opts, error *err)
{
    *out = NULL;
    if ((!r->packed_dump || strcmp(r->packed_dump->path, path) != 0) && prepare(r, path, err))
        return -1;

    const packed_dump *self = r->packed_dump;
    input from;

    if (self->member)
        from = self->member->input;
    else if (run_input(&from, r, self->directory.path ? self->directory.path : path, err))
        return -1;
    return dump_open_input(out, &from, opts, r->stop_fds[0], err);
}

bool packed_dump_is_member(const run *r)
{
    return r->packed_dump && r->packed_dump->member;
}

double packed_dump_seconds(const run *r)
{
    return r->packed_dump ? r->packed_dump->seconds : 0;
}

void packed_dump_release(run *r)
{
    packed_dump *self = r->packed_dump;
    error warning;

    if (!self)
        return;
    if (scratch_directory_remove(&self->directory, &warning))
        run_report(r, "warning", &warning);
    packed_close(self->file);
    free(self->path);
    free(self);
    r->packed_dump = NULL;
}
