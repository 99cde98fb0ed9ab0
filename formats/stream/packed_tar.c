/*
 * The members of a tar file. One pass lists them, and notes where each one's headers begin. A
 * member is then read as a tar file of its own. In a plain file that is a range. A compressed one
 * can only be read from its start, so a member's stream is kept when it is closed, and a later
 * member goes on from there. Reading all the members in order then decompresses the file once.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/stream/packed_private.h"

enum {
    END_MARKER = 1024 /* two blocks of zeros */
};

/* Whatever the outcome, the caller closes *out. */
static int open_whole(stream **out, const char **compression, const packed_file *file, int stop_fd,
                      error *err)
{
    return input_open_range(out, &file->source, 0, INPUT_WHOLE, stop_fd, err)
               ? -1
               : stream_decompress(out, compression, err);
}

static int add_entry(packed_file *file, libarchive_reader *reader, struct archive_entry *entry,
                     uint64_t offset, error *err)
{
    packed_member found = {.path = reader->call.archive_entry_pathname(entry), .offset = offset};
    unsigned type = reader->call.archive_entry_filetype(entry);
    la_int64_t size = reader->call.archive_entry_size(entry);

    if (type == AE_IFDIR)
        return found.path ? packed_add_folder(file, found.path, err) : 0;
    if (!found.path || size < 0)
        return libarchive_damaged(err, LIBARCHIVE_TAR, "a member has no valid name or size");
    found.stored_name = arena_text(&file->memory, found.path);
    if (type == AE_IFLNK || reader->call.archive_entry_hardlink(entry))
        found.type = MEMBER_LINK;
    else if (type != AE_IFREG)
        found.type = MEMBER_SPECIAL;
    return packed_add(file, &found, (uint64_t)size, err);
}

/* pixz adds a list of the members after the end marker, inside the compressed data. */
static int find_pixz_index(bool *found, libarchive_reader *reader, uint64_t end, error *err)
{
    static const char magic[] = "\xa6\x4c\x32\x2e\xd6\x14\xae\xdb";
    const size_t length = sizeof magic - 1;
    const char *data;
    size_t got, zeros;

    if (libarchive_give_back(reader, err))
        return -1;
    do {
        if (stream_peek(&data, &got, reader->in, length, err))
            return -1;
        for (zeros = 0; zeros < got && !data[zeros];)
            zeros++;
        stream_skip(reader->in, zeros);
        reader->given += zeros;
    } while (zeros);
    *found = reader->given >= end + END_MARKER && got >= length && memcmp(data, magic, length) == 0;
    return 0;
}

/*
 * libarchive takes the end of the input, or one blank header, for the end of the members. Reading
 * on to the real end also checks the checksum of a compressed file.
 */
static int check_end(libarchive_reader *reader, uint64_t end, error *err)
{
    bool has_index;

    if (find_pixz_index(&has_index, reader, end, err) || libarchive_drain(reader, err))
        return -1;
    if (reader->nonzero_end > end && !has_index)
        return libarchive_damaged(err, LIBARCHIVE_TAR, "there is more after its end marker");
    if (reader->given < end + END_MARKER)
        return libarchive_cut_off(err, LIBARCHIVE_TAR, "it has no end marker");
    return 0;
}

static int list_entries(packed_file *file, libarchive_reader *reader, error *err)
{
    for (size_t measured = 0;;) {
        struct archive_entry *entry;

        if (libarchive_next(&entry, reader, err))
            return -1;

        uint64_t offset = (uint64_t)reader->call.archive_read_header_position(reader->handle);
        for (; measured < file->count; measured++)
            file->members[measured].length = offset - file->members[measured].offset;
        if (!entry)
            return check_end(reader, offset, err);
        if (add_entry(file, reader, entry, offset, err))
            return -1;
    }
}

int packed_tar_list(packed_file *file, int stop_fd, error *err)
{
    libarchive_reader reader = {.format = LIBARCHIVE_TAR, .limit = INPUT_WHOLE};
    const char *compression = NULL;
    int status = open_whole(&reader.in, &compression, file, stop_fd, err);

    file->is_compressed = compression != NULL;
    reader.skipped = compression ? NULL : &file->source;
    if (status == 0)
        status = libarchive_open(&reader, err) ? -1 : list_entries(file, &reader, err);
    libarchive_close(&reader);
    stream_close(reader.in);
    return status;
}

typedef struct entry_stream {
    stream base;
    libarchive_reader *reader;
} entry_stream;

static int entry_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    return libarchive_read(got, ((entry_stream *)in)->reader, into, size, err);
}

static int visit_entry(libarchive_reader *reader, struct archive_entry *entry, tar_visitor visit,
                       void *context, error *err)
{
    static const stream_kind kind = {.read = entry_read};
    const char *path = reader->call.archive_entry_pathname(entry);
    unsigned type = reader->call.archive_entry_filetype(entry);

    if (!path)
        return libarchive_damaged(err, LIBARCHIVE_TAR, "a member has no valid name");
    if (type == AE_IFDIR)
        return visit(context, path, NULL, err);
    if (type != AE_IFREG || reader->call.archive_entry_hardlink(entry))
        return 0;

    entry_stream *data = calloc(1, sizeof *data);
    if (!data)
        return error_no_memory(err);
    *data = (entry_stream){.base.kind = &kind, .reader = reader};

    int status = visit(context, path, &data->base, err);
    stream_close(&data->base);
    return status;
}

int packed_tar_each(stream *in, tar_visitor visit, void *context, error *err)
{
    libarchive_reader reader = {.format = LIBARCHIVE_TAR, .in = in, .limit = INPUT_WHOLE};
    struct archive_entry *entry = NULL;
    int status = libarchive_open(&reader, err);

    while (status == 0 && (status = libarchive_next(&entry, &reader, err)) == 0 && entry)
        status = visit_entry(&reader, entry, visit, context, err);
    if (status == 0)
        status = check_end(&reader,
                           (uint64_t)reader.call.archive_read_header_position(reader.handle), err);
    libarchive_close(&reader);
    return status;
}

static stream *remove_idle(packed_file *file, size_t index)
{
    stream *removed = file->idle[index];

    for (file->idle_count--; index < file->idle_count; index++)
        file->idle[index] = file->idle[index + 1];
    return removed;
}

/* The idle stream that has come nearest to `offset` without passing it, or NULL. */
static stream *take_idle(packed_file *file, uint64_t offset, int stop_fd)
{
    size_t best = IDLE_STREAMS;

    if (atomic_exchange(&file->is_idle_taken, true))
        return NULL;
    for (size_t i = 0; i < file->idle_count; i++) {
        const stream *in = file->idle[i];

        if (in->position <= offset && stream_stop_fd(in) == stop_fd &&
            (best == IDLE_STREAMS || in->position > file->idle[best]->position))
            best = i;
    }

    stream *taken = best < IDLE_STREAMS ? remove_idle(file, best) : NULL;
    atomic_store(&file->is_idle_taken, false);
    return taken;
}

void packed_tar_keep(packed_file *file, stream *in)
{
    if (atomic_exchange(&file->is_idle_taken, true)) {
        stream_close(in);
        return;
    }
    if (file->idle_count == IDLE_STREAMS)
        stream_close(remove_idle(file, 0));
    file->idle[file->idle_count++] = in;
    atomic_store(&file->is_idle_taken, false);
}

static int pass_to(stream *in, uint64_t offset, error *err)
{
    while (in->position < offset) {
        uint64_t left = offset - in->position;
        const char *data;
        size_t got;

        if (stream_peek(&data, &got, in, 1, err))
            return -1;
        if (got == 0)
            return libarchive_cut_off(err, LIBARCHIVE_TAR, "it ends before the member");
        stream_skip(in, got < left ? got : (size_t)left);
    }
    return 0;
}

int packed_tar_locate(libarchive_reader *reader, const packed_member *member, int stop_fd,
                      error *err)
{
    packed_file *file = member->owner;
    const char *compression;

    reader->limit = member->length;
    if (!file->is_compressed)
        return input_open_range(&reader->in, &file->source, member->offset, member->length, stop_fd,
                                err);
    reader->in = take_idle(file, member->offset, stop_fd);
    if (!reader->in && open_whole(&reader->in, &compression, file, stop_fd, err))
        return -1;
    return pass_to(reader->in, member->offset, err);
}
