/*
 * The directory format: toc.dat, a file for each table, and for a "BLOBS" entry a list that names a
 * file for each large object. Any of them may have been compressed or unpacked since it was dumped,
 * so a file's suffix says how it is read, and the header doesn't.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "formats/dump/archive/private.h"

enum {
    LONGEST_SUFFIX = 4,
    TAIL_LENGTH = 64
};

/* In the order in which pg_restore looks for them. */
static const struct {
    const char *suffix, *codec;
} suffixes[] = {{"", NULL}, {".gz", "gzip"}, {".lz4", "lz4"}, {".zst", "zstd"}};

typedef struct dump_file {
    char name[ARCHIVE_NAME_SIZE + LONGEST_SUFFIX];
    const char *codec;
    uint64_t size;
    bool is_link, is_missing;
    const input *member; /* if the directory has a kind; its descriptor is then always -1 */
} dump_file;

/* Files */

static int check_name(const char *name, error *err)
{
    if (name[0] && strlen(name) < ARCHIVE_NAME_SIZE && !strchr(name, '/') && !strstr(name, ".."))
        return 0;
    return error_set(err, "the archive names the file \"%s\", which is not a plain file name",
                     name);
}

/* Where a link ends, as a path to free() that has no link in it. It is inside the directory. */
static char *follow_link(const archive *ar, const char *name, error *err)
{
    size_t length = strcmp(ar->real_path, "/") == 0 ? 0 : strlen(ar->real_path);
    buffer path = {0};
    char *target = NULL;

    buffer_printf(&path, "%s/%s", ar->real_path, name);
    if (buffer_check(&path, err) == 0 && !(target = realpath(buffer_text(&path), NULL)))
        error_system(err, errno, "could not follow the symbolic link \"%s\"", name);
    buffer_free(&path);
    if (!target || (strncmp(target, ar->real_path, length) == 0 && target[length] == '/'))
        return target;
    free(target);
    error_set(err, "\"%s\" is a symbolic link that leads out of the archive's directory", name);
    return NULL;
}

static int check_regular(dump_file *file, const struct stat *status, error *err)
{
    file->size = (uint64_t)status->st_size;
    return S_ISREG(status->st_mode) ? 0
                                    : error_set(err, "\"%s\" is not a regular file", file->name);
}

static int examine_link(struct stat *status, const archive *ar, const char *name, error *err)
{
    char *target = follow_link(ar, name, err);
    int result = target ? lstat(target, status) : -1;

    if (target && result < 0)
        error_system(err, errno, "could not examine \"%s\"", name);
    free(target);
    return result;
}

/* This opens nothing, since merely opening a device can have an effect. */
static int find_file(dump_file *file, const archive *ar, const char *name, error *err)
{
    *file = (dump_file){0};
    if (check_name(name, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        struct stat status;

        snprintf(file->name, sizeof file->name, "%s%s", name, suffixes[i].suffix);
        if (ar->source.kind) {
            if (!(file->member = input_member(&ar->source, file->name)))
                continue;
            file->codec = suffixes[i].codec;
            file->size = file->member->identity.size;
            return 0;
        }
        if (fstatat(ar->fd, file->name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (errno == ENOENT)
                continue;
            return error_system(err, errno, "could not examine \"%s\"", file->name);
        }
        file->codec = suffixes[i].codec;
        file->is_link = S_ISLNK(status.st_mode);
        if (file->is_link && examine_link(&status, ar, file->name, err) < 0)
            return -1;
        return check_regular(file, &status, err);
    }
    file->is_missing = true;
    error_set(err, "the archive is cut off: the file \"%s\" is missing", name);
    return error_hint(err, "check that pg_dump finished, and that every file was copied");
}

/* The file is judged again once it is open, in case another has taken its place. */
static int open_found(int *fd, dump_file *file, const archive *ar, error *err)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    char *target = file->is_link ? follow_link(ar, file->name, err) : NULL;
    struct stat status;

    *fd = -1;
    if (file->member)
        return 0;
    if (file->is_link && !target)
        return -1;
    do {
        *fd = openat(ar->fd, target ? target : file->name, flags);
    } while (*fd < 0 && errno == EINTR);

    int result = *fd < 0 || fstat(*fd, &status) < 0
                     ? error_system(err, errno, "could not open \"%s\"", file->name)
                     : check_regular(file, &status, err);
    free(target);
    if (result < 0 && *fd >= 0)
        close(*fd);
    return result;
}

/* Takes `fd` over. The caller closes *out, whatever the outcome. */
static int read_opened(stream **out, const archive *ar, int fd, const dump_file *file, error *err)
{
    if (file->member ? input_open_range(out, file->member, 0, file->size, ar->stop_fd, err)
                     : archive_open_range(out, ar, fd, 0, file->size, RANGE_OWNED, err))
        return -1;
    return file->codec ? stream_decompress_as(out, file->codec, err) : 0;
}

static int read_found(stream **out, dump_file *file, const archive *ar, error *err)
{
    int fd;

    return open_found(&fd, file, ar, err) < 0 ? -1 : read_opened(out, ar, fd, file, err);
}

/* Tables */

/* pg_dump closes COPY data with its end marker, and INSERT statements with blank lines. */
static bool is_closed(const char *tail, size_t length, const archive_entry *entry)
{
    size_t newlines = 0;

    for (; length && (tail[length - 1] == '\n' || tail[length - 1] == '\r'); length--)
        newlines += tail[length - 1] == '\n';
    if (!entry->copy || !entry->copy[0])
        return newlines >= 2;
    return length >= 2 && memcmp(tail + length - 2, "\\.", 2) == 0 &&
           (length == 2 || tail[length - 3] == '\n');
}

static int read_tail(size_t *got, int fd, const dump_file *file, char *into, size_t length,
                     error *err)
{
    ssize_t count;

    if (file->member)
        return input_read_at(got, file->member, into, length, file->size - length, err);
    do {
        count = pread(fd, into, length, (off_t)(file->size - length));
    } while (count < 0 && errno == EINTR);
    *got = count < 0 ? 0 : (size_t)count;
    return count < 0 ? error_system(err, errno, "could not read \"%s\"", file->name) : 0;
}

/* An uncompressed file has no framing, so only its last bytes can tell that it was cut. */
static int check_tail(int fd, const dump_file *file, const archive_entry *entry, error *err)
{
    char tail[TAIL_LENGTH];
    size_t length = file->size < sizeof tail ? (size_t)file->size : sizeof tail;
    size_t got;

    if (file->codec && file->size)
        return 0;
    if (read_tail(&got, fd, file, tail, length, err) < 0)
        return -1;
    if (is_closed(tail, got, entry))
        return 0;
    archive_cut_off(err);
    return error_detail(err, "the file \"%s\" does not end as a table's data does", file->name);
}

static int open_table_file(int *fd, dump_file *file, const archive *ar, const archive_slot *slot,
                           error *err)
{
    if (find_file(file, ar, slot->file, err) < 0 || open_found(fd, file, ar, err) < 0)
        return -1;
    if (check_tail(*fd, file, slot->entry, err) == 0)
        return 0;
    if (*fd >= 0)
        close(*fd);
    return -1;
}

static int open_data(stream **out, archive *ar, archive_slot *slot, error *err)
{
    dump_file file;
    int fd;

    if (open_table_file(&fd, &file, ar, slot, err) < 0)
        return -1;
    slot->is_whole = true;
    return read_opened(out, ar, fd, &file, err);
}

/* Large objects */

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; text && *text; text++)
        count += *text == '\n';
    return count;
}

/*
 * A list that was cut at the end of a line looks whole. But no list is empty, and unless only the
 * data section was dumped, the entries that create the large objects say how many there are.
 */
static size_t fewest_blobs(const archive *ar, const archive_entry *entry)
{
    size_t count = ar->header.version < ARCHIVE_VERSION(1, 16) ? ar->lone_blobs : 0;

    for (size_t i = 0; i < entry->dependency_count && count == 0; i++) {
        const archive_slot *other = archive_find_slot(ar, entry->dependencies[i]);

        if (other && strcmp(other->entry->type, "BLOB METADATA") == 0)
            count = count_lines(other->entry->create);
    }
    return count ? count : 1;
}

static int open_blobs(archive_blobs *blobs, error *err)
{
    char name[ARCHIVE_NAME_SIZE];
    dump_file file;

    archive_name_blob_list(name, blobs->ar, blobs->slot);
    if (find_file(&file, blobs->ar, name, err) < 0)
        return -1;
    return read_found(&blobs->list, &file, blobs->ar, err);
}

/* *oid is 0 after the last. */
static int find_next_blob(uint32_t *oid, dump_file *file, archive_blobs *blobs, error *err)
{
    char name[ARCHIVE_NAME_SIZE];
    const char *text;
    size_t size, length;

    *oid = 0;
    *file = (dump_file){0};
    if (stream_peek(&text, &size, blobs->list, ARCHIVE_NAME_SIZE, err) < 0)
        return -1;
    if (size == 0 && blobs->listed >= fewest_blobs(blobs->ar, blobs->slot->entry))
        return 0;
    if (archive_parse_listed_blob(oid, name, &length, text, size, err) < 0)
        return -1;
    if (length == 0) {
        archive_cut_off(err);
        return error_detail(err, "its list of large objects ends too soon");
    }
    stream_skip(blobs->list, length);
    blobs->listed++;
    return find_file(file, blobs->ar, name, err);
}

static int next_blob(uint32_t *oid, stream **content, archive_blobs *blobs, error *err)
{
    dump_file file;

    if (find_next_blob(oid, &file, blobs, err) < 0)
        return -1;
    if (*oid == 0)
        return 0;
    /* With lz4 and zstd, pg_dump writes no frame at all for an empty large object. */
    if (file.size == 0 && file.codec && strcmp(file.codec, "gzip") != 0)
        file.codec = NULL;
    if (!file.member)
        return read_found(content, &file, blobs->ar, err);

    /* Opening a member as a whole also fetches those after it, which are the next large objects. */
    if (input_open(content, file.member, blobs->ar->stop_fd, err) < 0)
        return -1;
    return file.codec ? stream_decompress_as(content, file.codec, err) : 0;
}

static void close_blobs(archive_blobs *blobs)
{
    stream_close(blobs->list);
}

/* Adds up the list and the files that it names, as far as they are there. */
static int measure_blobs(uint64_t *size, archive *ar, archive_slot *slot, error *err)
{
    archive_blobs blobs = {.ar = ar, .slot = slot};
    int status = open_blobs(&blobs, err);
    uint32_t oid = 1;

    *size = status == 0 ? stream_origin_size(blobs.list) : 0;
    while (status == 0 && oid) {
        dump_file file;

        status = find_next_blob(&oid, &file, &blobs, err);
        *size += status == 0 ? file.size : 0;
    }
    close_blobs(&blobs);
    slot->is_whole = status == 0;
    return status;
}

/* The whole directory */

static int check_present(archive *ar, archive_slot *slot, error *err)
{
    dump_file file;
    uint64_t size;
    int fd;

    if (slot->is_blobs)
        return measure_blobs(&size, ar, slot, err);
    if (slot->is_handed_out && slot->member)
        return 0;
    if (!ar->header.compression)
        archive_prefetch_near(ar, slot);
    if (open_table_file(&fd, &file, ar, slot, err) < 0)
        return -1;
    if (fd >= 0)
        close(fd);
    return 0;
}

static int finish(archive *ar, error *err)
{
    for (size_t i = 0; i < ar->header.entry_count; i++) {
        archive_slot *slot = &ar->slots[i];

        if (slot->entry->has_data && !slot->is_whole && check_present(ar, slot, err) < 0)
            return archive_blame(err, slot->entry);
    }
    return 0;
}

/* A file that is missing or unfit fails when its data is wanted, so that the rest can be had. */
static int measure_entries(archive *ar, error *err)
{
    for (size_t i = 0; i < ar->header.entry_count; i++)
        ar->lone_blobs += strcmp(ar->header.entries[i].type, "BLOB") == 0;

    for (size_t i = 0; i < ar->header.entry_count; i++) {
        archive_slot *slot = &ar->slots[i];
        dump_file file;
        error for_later;

        if (!slot->entry->has_data)
            continue;
        if (check_name(slot->file, err) < 0)
            return archive_blame(err, slot->entry);
        if (slot->is_blobs) {
            measure_blobs(&slot->entry->stored_size, ar, slot, &for_later);
        } else if (find_file(&file, ar, slot->file, &for_later) == 0) {
            slot->entry->stored_size = file.size;
            slot->member = file.member;
        }
        ar->header.size += slot->entry->stored_size;
    }
    return 0;
}

static int read_whole_toc(archive *ar, stream *in, error *err)
{
    const char *data;
    size_t got;

    if (archive_read_toc(ar, in, UINT64_MAX, err) < 0 || stream_peek(&data, &got, in, 1, err) < 0)
        return -1;
    if (got)
        return archive_damaged(err, "its table of contents has more than its count of entries");
    return 0;
}

static int read_toc_file(archive *ar, const char *path, error *err)
{
    stream *in = NULL;
    dump_file file;

    if (find_file(&file, ar, ARCHIVE_TOC_FILE, err) < 0) {
        if (!file.is_missing)
            return -1;
        error_set(err, "the directory \"%s\" is not an archive: it has no " ARCHIVE_TOC_FILE, path);
        return error_hint(err, "name the directory that pg_dump --format=directory wrote");
    }
    int status = read_found(&in, &file, ar, err) < 0 ? -1 : read_whole_toc(ar, in, err);
    ar->header.size = file.size;
    stream_close(in);
    return status;
}

static int open_directory(archive *ar, const char *path, error *err)
{
    char *real_path = realpath(path, NULL);

    if (!real_path)
        return error_system(err, errno, "could not open \"%s\"", path);
    ar->real_path = arena_text(&ar->memory, real_path);
    free(real_path);
    if (arena_check(&ar->memory, err) < 0)
        return -1;
    ar->fd = open(ar->real_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return ar->fd < 0 ? error_system(err, errno, "could not open \"%s\"", path) : 0;
}

int archive_attach_directory(archive *ar, const char *path, error *err)
{
    static const archive_store store = {open_data, open_blobs, next_blob, close_blobs, finish};

    ar->store = &store;
    ar->header.format = ARCHIVE_DIRECTORY;
    ar->header.is_seekable = true;
    if ((!ar->source.kind && open_directory(ar, path, err) < 0) || read_toc_file(ar, path, err) < 0)
        return -1;
    return measure_entries(ar, err);
}
