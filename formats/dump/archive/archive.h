/*
 * pg_dump's custom, directory and tar archives, versions 1.12 to 1.16: the table of contents, and
 * each entry's data. No length or offset in an archive is trusted.
 */
#ifndef PGHAUL_DUMP_ARCHIVE_ARCHIVE_H
#define PGHAUL_DUMP_ARCHIVE_ARCHIVE_H

#include "formats/sql/statement.h"
#include "formats/stream/stream.h"

#define ARCHIVE_VERSION(major, minor) ((major)*256 + (minor))

typedef enum archive_format {
    ARCHIVE_CUSTOM,
    ARCHIVE_DIRECTORY,
    ARCHIVE_TAR,
} archive_format;

/* A string is NULL where the archive holds a null, or its version has no such field. */
typedef struct archive_entry {
    int id;
    uint32_t catalog, oid;
    const char *tag, *type; /* these two are never NULL */
    dump_section section;
    const char *create, *drop, *copy;
    const char *schema, *tablespace, *access_method, *owner;
    char relkind;
    const int *dependencies; /* ids, which may name no entry */
    size_t dependency_count;
    bool has_data;
    uint64_t stored_size; /* of its data in the archive; 0 where that isn't known */
} archive_entry;

typedef struct archive_header {
    archive_format format;
    int version, revision;
    int integer_size, offset_size;
    const char *compression; /* of the data: "gzip", "zstd", "lz4" or NULL */
    int compression_level;   /* as versions before 1.15 record it */
    int64_t created;         /* Unix time, from the archive's local time; 0 if it isn't valid */
    const char *database, *server_version, *dumper_version;
    uint64_t size; /* as stored; 0 for a pipe */

    /*
     * Entries' data can be opened in any order, from several threads at once. Otherwise only one is
     * open at a time, in the archive's order, and opening one passes over all that came before it.
     */
    bool is_seekable;

    const archive_entry *entries; /* in the archive's order, with no id twice */
    size_t entry_count;
} archive_header;

typedef struct archive archive;
struct input;

/* Whether a stream begins as a custom or tar archive does. Consumes nothing. */
int archive_recognize(bool *is_archive, stream *in, error *err);

/*
 * Takes `in` over, whatever the outcome. `fd` is the regular file that `in` reads, uncompressed and
 * from its start, and is taken over too; or it is -1, and the archive is read in one pass.
 */
int archive_open_stream(archive **out, stream *in, int fd, error *err);
int archive_open_directory(archive **out, const char *path, error *err);

/*
 * The same for an input, whose strings and source outlive the archive. `in` is NULL for a
 * directory, whose data heeds `stop_fd`. Otherwise the input has a kind and can seek, and `in`
 * reads it uncompressed and from its start.
 */
int archive_open_input(archive **out, stream *in, const struct input *source, int stop_fd,
                       error *err);

const archive_header *archive_describe(const archive *ar);

/*
 * A table's data, decompressed: COPY text, or INSERT statements. Reading it fails if it is cut off
 * or damaged. stream_origin_position() says how much of its stored size has been read.
 */
int archive_open_data(stream **out, archive *ar, const archive_entry *entry, error *err);

/*
 * Says that the data has been handed to a reader, which checks it if it is wanted. Where a look
 * costs a round trip, archive_finish() then leaves it alone.
 */
void archive_hand_out(archive *ar, const archive_entry *entry);

/* The large objects of a "BLOBS" entry, one after another. It counts as open data until closed. */
typedef struct archive_blobs archive_blobs;

int archive_open_blobs(archive_blobs **out, archive *ar, const archive_entry *entry, error *err);

/* *content is NULL after the last. It belongs to `blobs`, and is valid until the next call. */
int archive_next_blob(uint32_t *oid, stream **content, archive_blobs *blobs, error *err);
void archive_close_blobs(archive_blobs *blobs);

/*
 * Unless is_seekable, no data may be open. Checks that every entry's data is there, wanted or not,
 * without decompressing any. This reads a pipe to its end. An error names the first entry that is
 * missing.
 */
int archive_finish(archive *ar, error *err);

/* Accepts NULL. */
void archive_close(archive *ar);

#endif
