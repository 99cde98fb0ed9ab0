#include "formats/stream/libarchive.h"

#include <locale.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "formats/base/bytes.h"

enum {
    LIBRARY_VERSION = 13,
    SHORTEST_SKIP = 1024 * 1024, /* reading less is cheaper than asking a store for a new range */
    LARGEST_READ = 1024 * 1024 * 1024
};

const char *libarchive_format_name(libarchive_format format)
{
    static const char *const names[] = {"xz", "bzip2", "tar", "zip"};

    return names[format];
}

int libarchive_cut_off(error *err, libarchive_format format, const char *cause)
{
    error_set(err, "the %s data is cut off: %s", libarchive_format_name(format), cause);
    return error_hint(err, "check that the file was written and copied to its end");
}

int libarchive_damaged(error *err, libarchive_format format, const char *cause)
{
    return error_damaged(err, libarchive_format_name(format), cause);
}

static la_ssize_t give_bytes(struct archive *handle, void *context, const void **block)
{
    libarchive_reader *reader = context;
    uint64_t left = reader->limit - reader->given;
    const char *data = "";
    size_t got = 0;

    (void)handle;
    if (reader->has_failed || (left && stream_peek(&data, &got, reader->in, 1, &reader->failure))) {
        reader->has_failed = true;
        return -1;
    }
    if (got > left)
        got = (size_t)left;
    stream_skip(reader->in, got);

    size_t end = got;
    while (end && !data[end - 1])
        end--;
    if (end)
        reader->nonzero_end = reader->given + end;
    reader->given += got;
    reader->has_ended = got == 0;
    reader->block_size = got;
    *block = reader->block = data;
    return (la_ssize_t)got;
}

/* After a skip of 0, the library reads the bytes instead, and so finds where a file is cut. */
static la_int64_t skip_bytes(struct archive *handle, void *context, la_int64_t request)
{
    libarchive_reader *reader = context;
    const input *file = reader->skipped;
    uint64_t target = reader->given + (uint64_t)request;
    stream *rest;

    (void)handle;
    if (!file || reader->has_failed || request < SHORTEST_SKIP || target >= file->identity.size)
        return 0;
    if (input_open_range(&rest, file, target, INPUT_WHOLE, stream_stop_fd(reader->in),
                         &reader->failure)) {
        reader->has_failed = true;
        return 0;
    }
    stream_close(reader->in);
    reader->in = rest;
    reader->given = target;
    return request;
}

/* The stream's own failure comes first. The library may have taken it for the end of the data. */
static int check(libarchive_reader *reader, bool is_good, error *err)
{
    if (!is_good && !reader->has_failed) {
        const char *said = reader->call.archive_error_string(reader->handle);

        said = said ? said : "no reason";
        if (strstr(said, "Unsupported") || strstr(said, "unsupported"))
            error_set(&reader->failure, "the %s data is damaged, or packed in an unknown way",
                      libarchive_format_name(reader->format));
        else if (reader->has_ended && reader->format != LIBARCHIVE_ZIP)
            libarchive_cut_off(&reader->failure, reader->format, "it ends too soon");
        else
            libarchive_damaged(&reader->failure, reader->format,
                               strstr(said, "CRC") ? "a checksum does not match"
                                                   : "it can't be unpacked");
        error_detail(&reader->failure, "libarchive reports: %.*s", (int)strcspn(said, "\n"), said);
        reader->has_failed = true;
    }
    if (!reader->has_failed)
        return 0;
    *err = reader->failure;
    return -1;
}

/* A library that lacks a filter would run a program for it, and says so with a warning. */
static bool choose_format(libarchive_reader *reader)
{
    struct archive *handle = reader->handle;
    int filter = reader->format == LIBARCHIVE_XZ ? ARCHIVE_FILTER_XZ : ARCHIVE_FILTER_BZIP2;

    if (reader->format == LIBARCHIVE_TAR)
        return reader->call.archive_read_support_format_tar(handle) == ARCHIVE_OK;
    if (reader->format == LIBARCHIVE_ZIP)
        return reader->call.archive_read_support_format_zip_streamable(handle) == ARCHIVE_OK;
    return reader->call.archive_read_support_format_raw(handle) == ARCHIVE_OK &&
           reader->call.archive_read_support_format_empty(handle) == ARCHIVE_OK &&
           reader->call.archive_read_append_filter(handle, filter) == ARCHIVE_OK;
}

/* Data that fails before its first byte is opened as empty, and only a message is left of that. */
int libarchive_open(libarchive_reader *reader, error *err)
{
    static const char *const names[] = {LIBARCHIVE_FUNCTIONS(LIBRARY_NAME)};

    reader->has_failed =
        library_load(&reader->call, "archive", LIBRARY_VERSION, names, COUNT_OF(names),
                     "xz, bzip2, zip and tar files", &reader->failure) != 0;
    if (!reader->has_failed && !(reader->handle = reader->call.archive_read_new()))
        reader->has_failed = error_no_memory(&reader->failure) != 0;
    return check(reader,
                 !reader->has_failed && choose_format(reader) &&
                     reader->call.archive_read_open2(reader->handle, reader, NULL, give_bytes,
                                                     skip_bytes, NULL) == ARCHIVE_OK &&
                     !reader->call.archive_error_string(reader->handle),
                 err);
}

/*
 * The library converts a name to the locale's character set. In the C locale it can't, so it warns
 * and keeps the name's bytes, which are the same for every user.
 */
int libarchive_next(struct archive_entry **entry, libarchive_reader *reader, error *err)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    if (!plain)
        return error_no_memory(err);

    locale_t before = uselocale(plain);
    int status = reader->call.archive_read_next_header(reader->handle, entry);
    uselocale(before);
    freelocale(plain);

    const char *said = reader->call.archive_error_string(reader->handle);
    if (status == ARCHIVE_WARN && said && strstr(said, "can't be converted"))
        status = ARCHIVE_OK;
    if (status != ARCHIVE_OK)
        *entry = NULL;
    return check(reader, status == ARCHIVE_OK || status == ARCHIVE_EOF, err);
}

/* A wrong checksum is only a warning to the library, and every warning is a failure here. */
int libarchive_read(size_t *got, libarchive_reader *reader, void *into, size_t size, error *err)
{
    la_ssize_t count = reader->has_failed
                           ? -1
                           : reader->call.archive_read_data(
                                 reader->handle, into, size < LARGEST_READ ? size : LARGEST_READ);
    int status = check(reader, count >= 0, err);

    *got = status ? 0 : (size_t)count;
    return status;
}

int libarchive_give_back(libarchive_reader *reader, error *err)
{
    uint64_t used = (uint64_t)reader->call.archive_filter_bytes(reader->handle, -1);
    size_t size = reader->block_size;

    if (reader->given - used < size)
        size = (size_t)(reader->given - used);
    reader->given -= size;
    return stream_unread(reader->in, reader->block + reader->block_size - size, size, err);
}

int libarchive_drain(libarchive_reader *reader, error *err)
{
    const void *block;

    while (give_bytes(reader->handle, reader, &block) > 0)
        continue;
    return check(reader, true, err);
}

void libarchive_close(libarchive_reader *reader)
{
    if (reader->handle)
        reader->call.archive_read_free(reader->handle);
    reader->handle = NULL;
}
