#include "formats/stream/packed.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/stream/packed_private.h"

/* Places in a tar header. */
enum {
    MODE_AT = 100,
    MAGIC_AT = 257,
    TAR_HEADER = 512
};

/* Recognising */

static bool has_packed_suffix(const char *name)
{
    static const char *const suffixes[] = {
        ".zip",    ".tar",     ".tgz",    ".tbz",     ".tbz2",     ".txz",    ".tzst",
        ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".tar.zstd", ".tar.lz4"};
    size_t length = strlen(name);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (length >= strlen(suffixes[i]) &&
            strcasecmp(name + length - strlen(suffixes[i]), suffixes[i]) == 0)
            return true;
    return false;
}

/* A tar of a directory dump may also begin with toc.dat, but no tar program spells the mode so. */
static packed_format recognize_tar(const char *start, size_t length)
{
    if (length < TAR_HEADER || (memcmp(start + MAGIC_AT, "ustar", sizeof "ustar") != 0 &&
                                memcmp(start + MAGIC_AT, "ustar  ", sizeof "ustar  ") != 0))
        return PACKED_NONE;
    return memcmp(start, "toc.dat", sizeof "toc.dat") == 0 &&
                   memcmp(start + MODE_AT, "0000600 ", 8) == 0
               ? PACKED_DUMP_TAR
               : PACKED_TAR;
}

static bool is_compressed(const char *start, size_t length)
{
    const char *name = NULL;
    stream *copy = NULL;
    error ignored;

    if (stream_open_memory(&copy, start, length, &ignored) == 0)
        stream_decompress(&copy, &name, &ignored);
    stream_close(copy);
    return name != NULL;
}

static packed_format recognize_compressed(const input *in, int stop_fd)
{
    const char *name;
    buffer start = {0};
    stream *whole = NULL;
    error ignored;

    if (input_open_range(&whole, in, 0, INPUT_WHOLE, stop_fd, &ignored) == 0 &&
        stream_decompress(&whole, &name, &ignored) == 0)
        stream_fill(&start, whole, TAR_HEADER, &ignored);

    packed_format format = recognize_tar(start.data, start.length);
    buffer_free(&start);
    stream_close(whole);
    return format;
}

/* The last part of a split zip file begins anywhere, and ends with a record that has its number. */
static bool is_last_zip_part(const input *in)
{
    char end[22];
    size_t length;
    error ignored;

    return has_packed_suffix(in->name) && !in->kind && in->identity.size > sizeof end &&
           input_read_at(&length, in, end, sizeof end, in->identity.size - sizeof end, &ignored) ==
               0 &&
           length == sizeof end && memcmp(end, "PK\5\6", 4) == 0 && (end[4] || end[5]);
}

packed_format packed_recognize(const input *in, int stop_fd)
{
    char start[TAR_HEADER];
    size_t length;
    error ignored;

    if (!in->can_seek || (in->kind && !has_packed_suffix(in->name)) ||
        input_read_at(&length, in, start, sizeof start, 0, &ignored) || length < 4)
        return PACKED_NONE;
    if (is_last_zip_part(in) || memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
        return PACKED_ZIP;
    return is_compressed(start, length) ? recognize_compressed(in, stop_fd)
                                        : recognize_tar(start, length);
}

/* Reading a member */

/* It has no `inner`, so that progress is counted in the member's own bytes, as its size is. */
typedef struct member_stream {
    stream base;
    const packed_member *member;
    libarchive_reader reader;
    uint64_t delivered;
    bool is_open;
} member_stream;

static int member_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    member_stream *self = (member_stream *)in;
    libarchive_reader *reader = &self->reader;

    if (libarchive_read(got, reader, into, size, err))
        return -1;
    self->delivered += *got;
    if (*got ? self->delivered <= in->size : self->delivered == in->size)
        return 0;
    libarchive_damaged(err, reader->format, "the member does not have the size that is recorded");
    reader->failure = *err;
    reader->has_failed = true;
    *got = 0;
    return -1;
}

static void member_release(stream *in)
{
    member_stream *self = (member_stream *)in;
    packed_file *file = self->member->owner;

    libarchive_close(&self->reader);
    if (file->is_compressed && self->is_open && !self->reader.has_failed)
        packed_tar_keep(file, self->reader.in);
    else
        stream_close(self->reader.in);
}

static int blame(const char *name, error *err)
{
    return err->kind == ERROR_FAILED ? error_at(err, name, 0) : -1;
}

int packed_check_member(const packed_member *member, error *err)
{
    if (member->type == MEMBER_FILE)
        return 0;
    if (member->type == MEMBER_ENCRYPTED) {
        error_set(err, "the member is encrypted");
        error_hint(err, "unpack the zip file with its password first");
    } else if (member->type == MEMBER_LINK) {
        error_set(err, "the member is a link, not a file");
        error_hint(err, "unpack it first, or pack the file that the link leads to");
    } else {
        error_set(err, "the member is not a regular file");
    }
    return blame(member->input.name, err);
}

static int enter_member(member_stream *self, int stop_fd, error *err)
{
    libarchive_reader *reader = &self->reader;
    struct archive_entry *entry;

    reader->format = self->member->owner->format;
    if ((reader->format == LIBARCHIVE_ZIP ? packed_zip_locate : packed_tar_locate)(
            reader, self->member, stop_fd, err) ||
        libarchive_open(reader, err) || libarchive_next(&entry, reader, err))
        return -1;
    self->is_open = entry != NULL;
    return entry ? 0 : libarchive_damaged(err, reader->format, "a member has no header");
}

static int member_open(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                       error *err)
{
    static const stream_kind kind = {.read = member_read, .release = member_release};

    (void)offset;
    (void)length;
    if (packed_check_member(in->source, err))
        return -1;

    member_stream *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory(err);
    self->base = (stream){.kind = &kind, .size = in->identity.size, .version = in->identity};
    self->member = in->source;
    stream_heed_stop(&self->base, stop_fd);
    if (enter_member(self, stop_fd, err)) {
        stream_close(&self->base);
        return blame(in->name, err);
    }
    *out = &self->base;
    return 0;
}

/* Listing */

static const char *without_root(const char *path)
{
    while (path[0] == '/' || (path[0] == '.' && path[1] == '/'))
        path++;
    return path;
}

int packed_add_folder(packed_file *file, const char *path, error *err)
{
    text_list_add(&file->folders, &file->memory, arena_text(&file->memory, without_root(path)));
    return arena_check(&file->memory, err);
}

int packed_add(packed_file *file, const packed_member *found, uint64_t size, error *err)
{
    static const input_kind kind = {.open = member_open};
    packed_member *members =
        arena_extend(&file->memory, file->members, file->count, sizeof *members);
    const char *path = without_root(found->path);

    if (!members)
        return error_no_memory(err);

    const char *name = arena_printf(&file->memory, "%s/%s", file->source.name, path);
    size_t root_length = strlen(file->source.name);
    if (arena_check(&file->memory, err))
        return -1;

    packed_member *member = &members[file->count++];
    file->members = members;
    *member = *found;
    member->owner = file;
    member->path = name + root_length + 1;
    member->input = (input){.path = name,
                            .name = name,
                            .root_length = root_length,
                            .type = INPUT_FILE,
                            .can_reopen = true,
                            .identity = file->source.identity,
                            .kind = &kind};
    member->input.identity.size = size;
    return 0;
}

int packed_open(packed_file **out, const input *in, packed_format format, int stop_fd, error *err)
{
    packed_file *file = calloc(1, sizeof *file);

    *out = NULL;
    if (!file)
        return error_no_memory(err);
    file->source = *in;
    file->format = format == PACKED_ZIP ? LIBARCHIVE_ZIP : LIBARCHIVE_TAR;
    if ((format == PACKED_ZIP ? packed_zip_list : packed_tar_list)(file, stop_fd, err)) {
        packed_close(file);
        return blame(in->name, err);
    }
    for (size_t i = 0; i < file->count; i++)
        file->members[i].input.source = &file->members[i];
    *out = file;
    return 0;
}

const packed_member *packed_members(size_t *count, const packed_file *file)
{
    *count = file->count;
    return file->members;
}

const text_list *packed_folders(const packed_file *file)
{
    return &file->folders;
}

void packed_close(packed_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->idle_count; i++)
        stream_close(file->idle[i]);
    arena_free(&file->memory);
    free(file);
}
