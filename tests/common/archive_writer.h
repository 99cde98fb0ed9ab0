/* Writes archives as pg_dump lays them out, and reads any archive back as one transcript. */
#ifndef PGHAUL_TESTS_ARCHIVE_WRITER_H
#define PGHAUL_TESTS_ARCHIVE_WRITER_H

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "formats/dump/archive/archive.h"
#include "tests/common/packers.h"

static const char *const compressions[] = {NULL, "gzip", "lz4", "zstd"};

typedef struct item {
    int id;
    const char *type, *tag;
    const char *data; /* a table's, or every large object's but the second, which is empty */
    size_t length;
    const char *create, *file;
    bool has_inserts;
    int dependency;
    uint32_t oids[4]; /* up to a 0 */
} item;

typedef struct archive_spec {
    archive_format format;
    int minor;
    size_t compression; /* in `compressions` */
    bool has_offsets;
    bool is_reversed; /* the blocks are in the opposite order to the entries */
    bool has_wide_integers;
    size_t chunk; /* 0 is a piece in one chunk */
    const item *items;
    size_t count;
} archive_spec;

#define DATA(text) .data = (text), .length = sizeof(text) - 1

static const item sample_items[] = {
    {9, "TABLE", "orders", .create = "CREATE TABLE public.orders (id int, note text);\n"},
    {7, "BLOB METADATA", "11..4000000000", .create = "11\n12\n4000000000\n"},
    {30, "TABLE DATA", "orders", DATA("1\tfirst\n2\t\\N\n3\ta\\\\.\n\\.\n\n\n"), .dependency = 9},
    {21, "TABLE DATA", "empty", DATA("\\.\n\n\n")},
    {40, "BLOBS", "BLOBS", DATA("bytes\0of any kind"), .dependency = 7,
     .oids = {11, 12, 4000000000}},
    {22, "TABLE DATA", "notes", DATA("INSERT INTO notes VALUES (1);\n\n\n"), .has_inserts = true},
    {50, "INDEX", "orders_id", .create = "CREATE INDEX ON public.orders (id);\n", .dependency = 99},
};

static inline archive_spec sample_spec(archive_format format, size_t compression)
{
    return (archive_spec){format,
                          16,
                          compression,
                          .chunk = 11,
                          .items = sample_items,
                          .count = COUNT_OF(sample_items)};
}

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

static inline size_t blob_length(const item *it, size_t number)
{
    return number == 1 ? 0 : it->length;
}

static inline void put_little(buffer *out, uint64_t value, size_t size)
{
    for (; size; size--, value >>= 8)
        buffer_putc(out, (char)(value & 0xff));
}

static inline void put_integer(buffer *out, const archive_spec *how, int64_t value)
{
    buffer_putc(out, (char)(value < 0));
    put_little(out, (uint64_t)(value < 0 ? -value : value), how->has_wide_integers ? 8 : 4);
}

static inline void put_string(buffer *out, const archive_spec *how, const char *text)
{
    put_integer(out, how, text ? (int64_t)strlen(text) : -1);
    buffer_puts(out, text ? text : "");
}

static inline void put_numeral(buffer *out, const archive_spec *how, int value)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    put_string(out, how, text);
}

static inline void put_header(buffer *out, const archive_spec *how)
{
    static const int date[] = {5, 4, 3, 2, 0, 101, 0};

    buffer_printf(out, "PGDMP%c%c%c%c%c%c", 1, how->minor, 0, how->has_wide_integers ? 8 : 4, 8,
                  how->format == ARCHIVE_CUSTOM ? 1 : 3);
    if (how->minor >= 15)
        buffer_putc(out, (char)how->compression);
    else
        put_integer(out, how, how->compression ? -1 : 0);
    for (size_t i = 0; i < COUNT_OF(date); i++)
        put_integer(out, how, date[i]);
    put_string(out, how, "shop");
    put_string(out, how, "15.1");
    put_string(out, how, "16.2");
}

static inline const char *file_of(char name[32], const item *it)
{
    snprintf(name, 32, "%d.dat", it->id);
    return it->file ? it->file : name;
}

static inline void put_entry(buffer *out, const archive_spec *how, const item *it, uint64_t offset)
{
    bool is_table = it->data && !it->oids[0];
    char name[32];

    put_integer(out, how, it->id);
    put_integer(out, how, it->data != NULL);
    put_numeral(out, how, 1259);
    put_numeral(out, how, 16000 + it->id);
    put_string(out, how, it->tag);
    put_string(out, how, it->type);
    put_integer(out, how, it->data ? 3 : strcmp(it->type, "INDEX") == 0 ? 4 : 2);
    put_string(out, how, it->create);
    put_string(out, how, "");
    put_string(out, how, is_table && !it->has_inserts ? "COPY t FROM stdin;\n" : NULL);
    put_string(out, how, it->oids[0] ? NULL : "public");
    put_string(out, how, "fast");
    if (how->minor >= 14)
        put_string(out, how, "heap");
    if (how->minor >= 16)
        put_integer(out, how, 'r');
    put_string(out, how, "alice");
    put_string(out, how, "false");
    if (it->dependency)
        put_numeral(out, how, it->dependency);
    put_string(out, how, NULL);
    if (how->format == ARCHIVE_CUSTOM) {
        buffer_putc(out, (char)(!it->data ? 3 : offset ? 2 : 1));
        put_little(out, offset, 8);
    } else {
        put_string(out, how, it->data ? file_of(name, it) : "");
    }
}

static inline void put_toc(buffer *out, const archive_spec *how, const uint64_t *offsets)
{
    put_header(out, how);
    put_integer(out, how, (int64_t)how->count);
    for (size_t i = 0; i < how->count; i++)
        put_entry(out, how, &how->items[i], offsets ? offsets[i] : 0);
}

static inline void put_packed(buffer *out, const char *codec, const char *data, size_t length)
{
    if (codec)
        pack(out, codec, data, length, false);
    else
        buffer_append(out, data, length);
}

static inline void put_chunks(buffer *out, const archive_spec *how, const char *data, size_t length)
{
    buffer stored = {0};

    put_packed(&stored, how->compression == 1 ? "zlib" : compressions[how->compression], data,
               length);
    for (size_t at = 0, size; at < stored.length; at += size) {
        size = how->chunk && how->chunk < stored.length - at ? how->chunk : stored.length - at;
        put_integer(out, how, (int64_t)size);
        buffer_append(out, stored.data + at, size);
    }
    put_integer(out, how, 0);
    buffer_free(&stored);
}

static inline void put_block(buffer *out, const archive_spec *how, const item *it)
{
    buffer_putc(out, it->oids[0] ? '\3' : '\1');
    put_integer(out, how, it->id);
    for (size_t i = 0; it->oids[i]; i++) {
        put_integer(out, how, (int32_t)it->oids[i]);
        put_chunks(out, how, it->data, blob_length(it, i));
    }
    if (it->oids[0])
        put_integer(out, how, 0);
    else
        put_chunks(out, how, it->data, it->length);
}

static inline size_t write_custom(buffer *out, const archive_spec *how)
{
    uint64_t *offsets = calloc(how->count + 1, sizeof *offsets);

    require(offsets);
    put_toc(out, how, NULL);
    size_t toc_end = out->length;
    for (size_t n = 0; n < how->count; n++) {
        size_t i = how->is_reversed ? how->count - 1 - n : n;

        if (how->items[i].data) {
            offsets[i] = out->length;
            put_block(out, how, &how->items[i]);
        }
    }
    size_t end = out->length;
    out->length = 0;
    put_toc(out, how, how->has_offsets ? offsets : NULL);
    out->length = end;
    free(offsets);
    return toc_end;
}

static inline void put_tar_header(buffer *out, const char *name, uint64_t size)
{
    char block[512] = {0};
    unsigned sum = 0;

    snprintf(block, 100, "%s", name);
    snprintf(block + 100, 8, "0000600");
    if (size >> 33) {
        block[124] = (char)0x80;
        put_be64(block + 128, size);
    } else {
        snprintf(block + 124, 12, "%011llo", (unsigned long long)size);
    }
    snprintf(block + 148, 10, "        0");
    snprintf(block + 257, 6, "ustar");
    for (size_t i = 0; i < sizeof block; i++)
        sum += (unsigned char)block[i];
    snprintf(block + 148, 8, "%06o", sum);
    buffer_append(out, block, sizeof block);
}

static inline void put_zeros(buffer *out, size_t count)
{
    while (count--)
        buffer_putc(out, '\0');
}

static inline void put_member(buffer *out, const char *name, const char *data, size_t length)
{
    put_tar_header(out, name, length);
    buffer_append(out, data, length);
    put_zeros(out, (512 - length % 512) % 512);
}

static inline void write_file(const char *folder, const char *name, const char *data, size_t length)
{
    char path[1024];

    require(folder);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(fd >= 0 && write(fd, data ? data : "", length) == (ssize_t)length && close(fd) == 0);
}

/* Into the tar file `out`, or else into `folder`. */
static inline void put_file(buffer *out, const char *folder, size_t compression, const char *name,
                            const char *data, size_t length)
{
    static const char *const suffixes[] = {"", ".gz", ".lz4", ".zst"};
    buffer stored = {0};
    char full[64];

    snprintf(full, sizeof full, "%s%s", name, suffixes[compression]);
    if (length || compression < 2)
        put_packed(&stored, compressions[compression], data, length);
    if (out)
        put_member(out, full, stored.data, stored.length);
    else
        write_file(folder, full, stored.data, stored.length);
    buffer_free(&stored);
}

static inline void put_files(buffer *out, const char *folder, const archive_spec *how,
                             const item *it)
{
    buffer list = {0};
    char name[32];

    for (size_t i = 0; it->oids[i]; i++) {
        snprintf(name, sizeof name, "blob_%u.dat", it->oids[i]);
        buffer_printf(&list, "%u %s\n", it->oids[i], name);
        put_file(out, folder, how->compression, name, it->data, blob_length(it, i));
    }
    if (it->oids[0]) {
        snprintf(name, sizeof name, "blobs_%d.toc", it->id);
        put_file(out, folder, 0, how->minor >= 16 ? name : "blobs.toc", list.data, list.length);
    } else if (it->data && !it->file) {
        put_file(out, folder, how->compression, file_of(name, it), it->data, it->length);
    }
    buffer_free(&list);
}

/* Returns the length of toc.dat. */
static inline size_t write_files(buffer *out, const char *folder, const archive_spec *how)
{
    buffer toc = {0};

    put_toc(&toc, how, NULL);
    put_file(out, folder, 0, "toc.dat", toc.data, toc.length);
    for (size_t i = 0; i < how->count; i++)
        put_files(out, folder, how, &how->items[i]);

    size_t length = toc.length;
    buffer_free(&toc);
    return length;
}

/* Replaces *out with a custom or tar archive, and returns where its table of contents ends. */
static inline size_t write_archive(buffer *out, const archive_spec *how)
{
    buffer_clear(out);
    if (how->format == ARCHIVE_CUSTOM)
        return write_custom(out, how);

    size_t toc_end = 512 + write_files(out, NULL, how);
    put_member(out, "restore.sql", "--\n", 3);
    put_zeros(out, 1024);
    return toc_end;
}

/* A file with no name that holds these bytes. */
static inline int spill(const void *data, size_t length)
{
    FILE *file = tmpfile();

    require(file);
    int fd = dup(fileno(file));
    require(fd >= 0 && fclose(file) == 0 && write(fd, data, length) == (ssize_t)length);
    return fd;
}

/* `fd` holds the same bytes and stays the caller's, or is -1 for one pass. */
static inline int open_bytes(archive **out, const void *data, size_t length, int fd, size_t step,
                             error *err)
{
    return archive_open_stream(out, trickle_open(data, length, step), fd < 0 ? -1 : dup(fd), err);
}

/* Replaces *out with what transcribe() should make of these items. */
static inline void expect_transcript(buffer *out, const archive_spec *how)
{
    buffer_clear(out);
    for (const item *it = how->items; it < how->items + how->count; it++) {
        for (size_t i = 0; it->oids[i]; i++) {
            buffer_printf(out, "<%u>", it->oids[i]);
            buffer_append(out, it->data, blob_length(it, i));
        }
        if (it->data && !it->oids[0])
            buffer_append(out, it->data, it->length);
    }
}

static inline int append_all(buffer *out, stream *in, size_t step, error *err)
{
    for (size_t got = 1; got; out->length += got) {
        if (out->length > UNPACK_LIMIT)
            return error_set(err, "too much data");
        require(buffer_reserve(out, step));
        if (stream_read(&got, in, out->data + out->length, step, err) < 0)
            return -1;
    }
    return 0;
}

static inline int append_blobs(buffer *out, archive *ar, const archive_entry *entry, size_t step,
                               error *err)
{
    archive_blobs *blobs;
    stream *content;
    uint32_t oid;
    int status = archive_open_blobs(&blobs, ar, entry, err);

    while (status == 0 && (status = archive_next_blob(&oid, &content, blobs, err)) == 0 &&
           content) {
        buffer_printf(out, "<%u>", oid);
        status = append_all(out, content, step, err);
    }
    archive_close_blobs(blobs);
    return status;
}

static inline int append_entry(buffer *out, archive *ar, const archive_entry *entry, size_t step,
                               error *err)
{
    stream *in;

    if (strcmp(entry->type, "BLOBS") == 0)
        return append_blobs(out, ar, entry, step, err);
    if (archive_open_data(&in, ar, entry, err) < 0)
        return -1;

    int status = append_all(out, in, step, err);
    stream_close(in);
    return status;
}

/* Replaces *out with all data up to the first failure, `step` bytes at a time. */
static inline int transcribe(buffer *out, archive *ar, size_t step, error *err)
{
    const archive_header *header = archive_describe(ar);

    buffer_clear(out);
    for (size_t i = 0; i < header->entry_count; i++) {
        if (header->entries[i].has_data &&
            append_entry(out, ar, &header->entries[i], step, err) < 0)
            return -1;
    }
    return archive_finish(ar, err);
}

#endif
