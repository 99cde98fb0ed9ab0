/* Tells the formats apart, opens them, and names the entry in whatever goes wrong with its data. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/dump/archive/private.h"

int archive_cut_off(error *err)
{
    error_set(err, "the archive is cut off");
    return error_hint(err, "check that pg_dump finished, and that the dump was copied to its end");
}

int archive_damaged(error *err, const char *format, ...)
{
    char cause[sizeof err->message];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return error_set(err, "the archive is damaged: %s", cause);
}

int archive_blame(error *err, const archive_entry *entry)
{
    bool has_schema = entry->schema && entry->schema[0];

    if (strcmp(entry->tag, entry->type) == 0 && !has_schema)
        return error_object(err, entry->type);
    snprintf(err->object, sizeof err->object, "%s %s%s%s", entry->type,
             has_schema ? entry->schema : "", has_schema ? "." : "", entry->tag);
    return -1;
}

bool archive_parse_number(uint32_t *out, const char *text, size_t length)
{
    uint64_t value = 0;

    *out = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        value = value * 10 + (uint64_t)(text[i] - '0');
        if (value > UINT32_MAX)
            return false;
    }
    *out = (uint32_t)value;
    return length > 0;
}

int archive_parse_listed_blob(uint32_t *oid, char file[ARCHIVE_NAME_SIZE], size_t *length,
                              const char *text, size_t size, error *err)
{
    const char *end = memchr(text, '\n', size < ARCHIVE_NAME_SIZE ? size : ARCHIVE_NAME_SIZE);
    const char *space = end ? memchr(text, ' ', (size_t)(end - text)) : NULL;

    *length = 0;
    if (!end && size < ARCHIVE_NAME_SIZE)
        return 0;
    if (!space || !archive_parse_number(oid, text, (size_t)(space - text)) || *oid == 0 ||
        memchr(text, '\0', (size_t)(end - text)))
        return archive_damaged(err, "a line in its list of large objects is not valid");

    *length = (size_t)(end - text) + 1;
    if (end[-1] == '\r')
        end--;
    memcpy(file, space + 1, (size_t)(end - space) - 1);
    file[end - space - 1] = '\0';
    return 0;
}

/* A tar archive's entry has another name for it, of a member that doesn't exist. */
void archive_name_blob_list(char out[ARCHIVE_NAME_SIZE], const archive *ar,
                            const archive_slot *slot)
{
    if (ar->header.version >= ARCHIVE_VERSION(1, 16))
        snprintf(out, ARCHIVE_NAME_SIZE, "blobs_%d.toc", slot->entry->id);
    else
        snprintf(out, ARCHIVE_NAME_SIZE, "blobs.toc");
}

/* Input that ends inside `magic` counts, since no start of either one is a statement. */
static int starts_as(bool *found, stream *in, const char *magic, size_t length, error *err)
{
    *found = false;
    for (size_t at = 0; at < length; at++) {
        const char *data;
        size_t got;

        if (stream_peek(&data, &got, in, at + 1, err) < 0)
            return -1;
        if (got <= at)
            break;
        *found = data[at] == magic[at];
        if (!*found)
            break;
    }
    return 0;
}

/* A header's first field has no newline, so this waits for no more than a script's first line. */
static int starts_as_any_tar(bool *found, stream *in, error *err)
{
    const char *data;
    size_t got = 0;

    *found = false;
    do {
        size_t wanted = got + 1;

        if (stream_peek(&data, &got, in, wanted, err) < 0)
            return -1;
        if (got < wanted || memchr(data, '\n', strnlen(data, got < TAR_BLOCK ? got : TAR_BLOCK)))
            return 0;
    } while (got < TAR_BLOCK);
    *found = memchr(data, '\0', TAR_BLOCK) && archive_is_tar_header(data);
    return 0;
}

static int starts_as_custom(bool *found, stream *in, error *err)
{
    return starts_as(found, in, ARCHIVE_MAGIC, strlen(ARCHIVE_MAGIC), err);
}

int archive_recognize(bool *is_archive, stream *in, error *err)
{
    if (starts_as_custom(is_archive, in, err) < 0 ||
        (!*is_archive &&
         starts_as(is_archive, in, ARCHIVE_TOC_FILE, sizeof ARCHIVE_TOC_FILE, err) < 0))
        return -1;
    return *is_archive ? 0 : starts_as_any_tar(is_archive, in, err);
}

static int read_start(archive *ar, error *err)
{
    stream *in = ar->walk.in;
    bool is_archive, is_custom;

    if (archive_recognize(&is_archive, in, err) < 0 || starts_as_custom(&is_custom, in, err) < 0)
        return -1;
    if (!is_archive)
        return error_set(err, "the input is not a pg_dump archive");
    ar->header.size = stream_origin_size(in);
    ar->header.format = is_custom ? ARCHIVE_CUSTOM : ARCHIVE_TAR;
    ar->layout = is_custom ? &archive_custom_layout : &archive_tar_layout;
    return is_custom ? archive_read_toc(ar, in, UINT64_MAX, err) : archive_read_tar_toc(ar, err);
}

static int open_stream(archive **out, stream *in, int fd, const input *source, error *err)
{
    archive *ar = calloc(1, sizeof *ar);

    *out = NULL;
    if (!ar) {
        stream_close(in);
        if (fd >= 0)
            close(fd);
        return error_no_memory(err);
    }
    ar->fd = fd;
    ar->source = *source;
    ar->version = *stream_origin_version(in);
    ar->stop_fd = stream_stop_fd(in);
    ar->walk.ar = ar;
    ar->walk.in = in;
    if (read_start(ar, err) < 0 || archive_attach_blocks(ar, err) < 0) {
        archive_close(ar);
        return -1;
    }
    *out = ar;
    return 0;
}

int archive_open_stream(archive **out, stream *in, int fd, error *err)
{
    return open_stream(out, in, fd, &(input){0}, err);
}

static int open_directory(archive **out, const input *source, int stop_fd, error *err)
{
    archive *ar = calloc(1, sizeof *ar);

    *out = NULL;
    if (!ar)
        return error_no_memory(err);
    ar->fd = -1;
    ar->source = *source;
    ar->stop_fd = stop_fd;
    if (archive_attach_directory(ar, source->path, err) < 0) {
        archive_close(ar);
        return -1;
    }
    *out = ar;
    return 0;
}

int archive_open_directory(archive **out, const char *path, error *err)
{
    return open_directory(out, &(input){.path = path}, -1, err);
}

int archive_open_input(archive **out, stream *in, const input *source, int stop_fd, error *err)
{
    return in ? open_stream(out, in, -1, source, err) : open_directory(out, source, stop_fd, err);
}

const archive_header *archive_describe(const archive *ar)
{
    return &ar->header;
}

/* The outermost stream of any data. It hands reads through, and says whose they were. */
typedef struct named_stream {
    stream base;
    const archive_entry *entry;
    uint32_t oid; /* of a large object; otherwise 0 */
} named_stream;

static int named_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    const named_stream *named = (named_stream *)in;

    if (stream_read(got, in->inner, into, size, err) == 0)
        return 0;
    if (named->oid && !err->detail[0])
        error_detail(err, "in large object %" PRIu32, named->oid);
    return archive_blame(err, named->entry);
}

static int name_stream(stream **in, const archive *ar, const archive_entry *entry, uint32_t oid,
                       error *err)
{
    static const stream_kind kind = {.read = named_read};
    named_stream *named = calloc(1, sizeof *named);

    if (!named)
        return error_no_memory(err);
    *named = (named_stream){{.kind = &kind, .inner = *in}, entry, oid};
    stream_heed_stop(&named->base, ar->stop_fd);
    *in = &named->base;
    return 0;
}

static archive_slot *find_data(const archive *ar, const archive_entry *entry, bool is_blobs,
                               error *err)
{
    archive_slot *slot = archive_find_slot(ar, entry->id);

    if (slot && slot->entry->has_data && slot->is_blobs == is_blobs)
        return slot;
    error_set(err, "the entry has no %s", is_blobs ? "large objects" : "table data");
    return NULL;
}

int archive_open_data(stream **out, archive *ar, const archive_entry *entry, error *err)
{
    archive_slot *slot = find_data(ar, entry, false, err);

    *out = NULL;
    if (slot)
        archive_prefetch_near(ar, slot);
    if (slot && ar->store->open_data(out, ar, slot, err) == 0 &&
        name_stream(out, ar, slot->entry, 0, err) == 0)
        return 0;
    stream_close(*out);
    *out = NULL;
    return archive_blame(err, entry);
}

void archive_hand_out(archive *ar, const archive_entry *entry)
{
    archive_slot *slot = ar->source.kind ? archive_find_slot(ar, entry->id) : NULL;

    if (slot)
        slot->is_handed_out = true;
}

int archive_open_blobs(archive_blobs **out, archive *ar, const archive_entry *entry, error *err)
{
    archive_slot *slot = find_data(ar, entry, true, err);

    *out = NULL;
    if (!slot)
        return archive_blame(err, entry);

    archive_blobs *blobs = calloc(1, sizeof *blobs);
    if (!blobs)
        return error_no_memory(err);
    blobs->ar = ar;
    blobs->slot = slot;
    if (ar->store->open_blobs(blobs, err) < 0) {
        archive_close_blobs(blobs);
        return archive_blame(err, entry);
    }
    *out = blobs;
    return 0;
}

static int advance_blobs(uint32_t *oid, archive_blobs *blobs, error *err)
{
    if (blobs->ar->store->next_blob(oid, &blobs->content, blobs, err) < 0)
        return -1;
    blobs->has_ended = !blobs->content;
    return blobs->has_ended
               ? 0
               : name_stream(&blobs->content, blobs->ar, blobs->slot->entry, *oid, err);
}

int archive_next_blob(uint32_t *oid, stream **content, archive_blobs *blobs, error *err)
{
    *oid = 0;
    *content = NULL;
    stream_close(blobs->content);
    blobs->content = NULL;
    if (!blobs->failed && !blobs->has_ended)
        blobs->failed = advance_blobs(oid, blobs, &blobs->failure) < 0;
    if (blobs->failed) {
        *err = blobs->failure;
        return archive_blame(err, blobs->slot->entry);
    }
    *content = blobs->content;
    return 0;
}

void archive_close_blobs(archive_blobs *blobs)
{
    if (!blobs)
        return;
    stream_close(blobs->content);
    blobs->ar->store->close_blobs(blobs);
    free(blobs);
}

int archive_finish(archive *ar, error *err)
{
    return ar->store->finish(ar, err);
}

void archive_close(archive *ar)
{
    if (!ar)
        return;
    stream_close(ar->walk.in);
    if (ar->fd >= 0)
        close(ar->fd);
    buffer_free(&ar->entry_memory);
    buffer_free(&ar->slot_memory);
    arena_free(&ar->memory);
    free(ar);
}
