/* Tells what kind of dump a path holds, and opens it. */
#include "formats/dump/dump.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/dump/sources.h"
#include "formats/stream/foreign.h"
#include "formats/stream/input.h"

/* A second descriptor for a regular file that is read from its start, or -1. */
static int reopen(const char *path, const stream *in)
{
    struct stat status;

    if (in->size == 0)
        return -1;

    int fd = input_is_stdin(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 ||
        (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
         (uint64_t)status.st_size == in->size && (uint64_t)status.st_ino == in->version.inode))
        return fd;
    close(fd);
    return -1;
}

/* Every signature ends within its first line, so a script in a pipe is waited for no further. */
static int refuse_wrapper(stream *in, error *err)
{
    const char *data;
    size_t length = 0, wanted;
    error left_to_reader;

    do {
        wanted = length + 1;
        stream_peek(&data, &length, in, wanted, &left_to_reader);
    } while (length >= wanted && length < FOREIGN_LOOK && !memchr(data, '\n', length));
    return foreign_refuse_wrapper(data, length < FOREIGN_LOOK ? length : FOREIGN_LOOK, err);
}

static int open_plain(dump **out, stream *in, const dump_options *opts, error *err)
{
    const char *data;
    size_t length;

    if (stream_peek(&data, &length, in, 1, err) ||
        (length == 0 && error_set(err, "the input is empty")) || refuse_wrapper(in, err)) {
        stream_close(in);
        return -1;
    }
    if (script_open(out, in, &(sql_context){0}, opts, err))
        return -1;
    return script_select(out, opts, err);
}

static int open_archive(archive **out, stream *in, const input *from, bool is_compressed,
                        error *err)
{
    if (from->kind && from->can_seek && !is_compressed)
        return archive_open_input(out, in, from, stream_stop_fd(in), err);
    return archive_open_stream(out, in, is_compressed || from->kind ? -1 : reopen(from->path, in),
                               err);
}

static int open_file(dump **out, const input *from, const dump_options *opts, int stop_fd,
                     error *err)
{
    const char *compression;
    stream *in = NULL;
    archive *ar;
    bool is_archive;
    int status;

    if (input_open(&in, from, stop_fd, err) || stream_decompress(&in, &compression, err) ||
        archive_recognize(&is_archive, in, err)) {
        stream_close(in);
        return -1;
    }
    stream_decode_ahead(in, opts->pool);
    if (!is_archive)
        status = open_plain(out, in, opts, err);
    else if ((status = open_archive(&ar, in, from, compression != NULL, err)) == 0)
        status = archive_steps_open(out, ar, opts, err);
    if (status == 0 && compression)
        (*out)->info.compression = compression;
    return status;
}

static int open_any(dump **out, const input *from, const dump_options *opts, int stop_fd,
                    error *err)
{
    archive *ar;

    if (input_is_stdin(from->path) || from->type != INPUT_DIRECTORY)
        return open_file(out, from, opts, stop_fd, err);
    if (archive_open_input(&ar, NULL, from, stop_fd, err))
        return -1;
    return archive_steps_open(out, ar, opts, err);
}

int dump_open(dump **out, const char *path, const dump_options *opts, int stop_fd, error *err)
{
    input from;

    *out = NULL;
    return input_examine(&from, path, err) ? -1 : dump_open_input(out, &from, opts, stop_fd, err);
}

int dump_open_input(dump **out, const input *from, const dump_options *opts, int stop_fd,
                    error *err)
{
    dump *d = NULL;

    *out = NULL;
    if (open_any(&d, from, opts, stop_fd, err))
        return -1;
    if (opts->format && strcmp(opts->format, d->info.format) != 0) {
        error_set(err, "the dump's format is %s, not %s", d->info.format, opts->format);
        dump_close(d);
        return -1;
    }
    if (opts->role_map.count && role_map_apply(&d, opts, err))
        return -1;
    if (opts->search_path && search_path_apply(&d, opts, err))
        return -1;
    if ((opts->skips_drops || opts->stays_in_database || opts->spares_server) &&
        drill_filter_apply(&d, opts, err))
        return -1;
    *out = d;
    return 0;
}

void dump_close(dump *d)
{
    if (d)
        d->close(d);
}
