/*
 * What the parts of the archive reader share. toc.c reads the table of contents, which is
 * alike in all formats. A directory's data is in files; a custom or tar archive's is in blocks, one
 * for each entry, which blocks.c finds with the help of the format's own file.
 */
#ifndef PGHAUL_DUMP_ARCHIVE_PRIVATE_H
#define PGHAUL_DUMP_ARCHIVE_PRIVATE_H

#include <stdatomic.h>

#include "formats/base/name_map.h"
#include "formats/dump/archive/archive.h"
#include "formats/stream/input.h"

#define ARCHIVE_MAGIC "PGDMP"
#define ARCHIVE_TOC_FILE "toc.dat"

enum {
    ARCHIVE_NAME_SIZE = 256, /* holds any name of a file or a tar member, and its NUL */
    TAR_BLOCK = 512
};

/* Where an entry's data is. */
typedef struct archive_slot {
    archive_entry *entry;
    bool is_blobs;
    const char *file; /* in a directory or tar archive */

    uint64_t offset;      /* of its block in a file */
    bool has_offset;      /* the table of contents gave it */
    bool is_met;          /* a walk from the archive's start has come to its block */
    atomic_bool is_whole; /* known to be all there. Whichever thread finds that out sets it. */

    /* In an archive whose input has a kind. */
    const input *member; /* of a directory */
    atomic_bool is_prefetched, is_handed_out;
} archive_slot;

/*
 * A place among the blocks. A table's block holds one piece of data, and a "BLOBS" entry's has a
 * piece for each large object. The place outlives the streams that read from it, so that what one
 * of them leaves unread can be passed over.
 */
typedef struct archive_cursor {
    archive *ar;
    stream *in;
    bool is_file;    /* `in` is a range of a file, and can jump */
    bool is_clipped; /* that range ends where another block begins */

    archive_slot *current; /* NULL between blocks */
    uint64_t block_start;  /* as a position in `in` */
    bool in_piece;
    uint64_t left; /* of the custom format's chunk, or of the tar member */

    size_t padding;       /* after the tar member */
    size_t next_blobs;    /* the first slot that a tar archive's next large objects can belong to */
    uint64_t blob_digest; /* of the large objects that the tar block has had so far */

    bool failed; /* the place is lost for good */
    error failure;
} archive_cursor;

/* How a format frames its blocks. */
typedef struct archive_layout {
    /* Enters the next block, and a table's piece. *out is NULL at a proper end of the archive. */
    int (*enter)(archive_slot **out, archive_cursor *cur, error *err);
    /* Enters the next large object's piece, or else reads the end of the block. */
    int (*next_blob)(uint32_t *oid, archive_cursor *cur, error *err);
    /* Reads at least one byte of the piece, or leaves it. *got counts even on failure. */
    int (*read)(size_t *got, archive_cursor *cur, char *into, size_t size, error *err);
    /* Leaves the piece, however much of it is unread. */
    int (*pass)(archive_cursor *cur, error *err);
} archive_layout;

/* How the data is got at. The caller of these names the entry in their errors. */
typedef struct archive_store {
    int (*open_data)(stream **out, archive *ar, archive_slot *slot, error *err);
    int (*open_blobs)(archive_blobs *blobs, error *err);
    int (*next_blob)(uint32_t *oid, stream **content, archive_blobs *blobs, error *err);
    void (*close_blobs)(archive_blobs *blobs);
    int (*finish)(archive *ar, error *err); /* but this names its own */
} archive_store;

/* If it is seekable, nothing in it but its slots' atomic flags changes once it is open. */
struct archive {
    archive_header header;
    arena memory;
    buffer entry_memory, slot_memory;
    archive_slot *slots;  /* one for each entry, in the same order */
    archive_slot **by_id; /* the same, sorted */
    const archive_store *store;
    int fd;               /* of the file or the directory; -1 for one pass */
    file_version version; /* of the file, when its table of contents was read */
    input source;         /* stands for those two, if it has a kind */
    int stop_fd;

    const archive_layout *layout;
    name_map members;    /* a tar member's name to its table's slot */
    uint64_t data_start; /* where the table of contents ends */
    archive_cursor walk; /* from data_start: the one pass, or the scan of a file */
    bool walk_is_lent;   /* to open data */
    bool walk_has_ended;
    archive_slot **by_offset; /* those with data, where a file's own offsets spare it the scan */
    size_t block_count;

    const char *real_path; /* of the directory */
    size_t lone_blobs;     /* "BLOB" entries, one for each large object before version 1.16 */
};

struct archive_blobs {
    archive *ar;
    archive_slot *slot;
    stream *content;
    bool has_ended, failed;
    error failure;

    archive_cursor *cursor; /* in a custom or tar archive */
    stream *list;           /* in a directory */
    size_t listed;
};

extern const archive_layout archive_custom_layout, archive_tar_layout;

/* archive.c */

/* These return -1. archive_blame() sets the error's object. */
int archive_cut_off(error *err);
int archive_damaged(error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int archive_blame(error *err, const archive_entry *entry);

/* Digits and nothing else. */
bool archive_parse_number(uint32_t *out, const char *text, size_t length);

/* Reads a line "OID FILE" of a list of large objects. *length is 0 if `text` ends inside it. */
int archive_parse_listed_blob(uint32_t *oid, char file[ARCHIVE_NAME_SIZE], size_t *length,
                              const char *text, size_t size, error *err);

/* The name of the list that goes with a "BLOBS" entry. */
void archive_name_blob_list(char out[ARCHIVE_NAME_SIZE], const archive *ar,
                            const archive_slot *slot);

/* toc.c */

/* Reads the header and the entries. The table may not reach past the position `end` of `in`. */
int archive_read_toc(archive *ar, stream *in, uint64_t end, error *err);

/* NULL if there is no such entry. */
archive_slot *archive_find_slot(const archive *ar, int64_t id);

/* An integer is a sign byte and then `size` bytes, lowest first. False if it isn't one of int. */
static inline bool archive_decode_integer(int64_t *out, const char *data, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)data;
    uint32_t magnitude = (uint32_t)bytes[1] | (uint32_t)bytes[2] << 8 | (uint32_t)bytes[3] << 16 |
                         (uint32_t)bytes[4] << 24;
    unsigned excess = 0;

    for (size_t i = 5; i <= size; i++)
        excess |= bytes[i];
    *out = bytes[0] ? -(int64_t)magnitude : (int64_t)magnitude;
    return bytes[0] <= 1 && !excess && *out >= INT32_MIN && *out <= INT32_MAX;
}

/* range_stream.c */

typedef enum range_use {
    RANGE_READ,
    RANGE_SKIM,  /* most of it will be jumped over */
    RANGE_OWNED, /* it is read, and the descriptor goes with it, even on failure */
} range_use;

/*
 * A stream over a part of a file. It uses pread(), so any number can share the descriptor. With no
 * descriptor, it reads the archive's source.
 */
int archive_open_range(stream **out, const archive *ar, int fd, uint64_t offset, uint64_t size,
                       range_use use, error *err);

/* Passes over bytes, with none peeked. False, and at the range's end, if there aren't so many. */
bool archive_jump_range(stream *in, uint64_t size);

/* prefetch.c */

void archive_prefetch_near(archive *ar, const archive_slot *wanted);

/* cursor.c */

/* Shows at least `size` bytes, and fails if there aren't so many. `got` may be NULL. */
int cursor_peek(const char **data, size_t *got, archive_cursor *cur, size_t size, error *err);

/* Reads from 1 to `size` bytes of the `left` ones, with no copy if none have been peeked. */
int cursor_read_left(size_t *got, archive_cursor *cur, char *into, size_t size, error *err);
int cursor_pass_left(archive_cursor *cur, error *err);

/* Reads a pipe to its end, so that its writer finishes and a decompressor checks its sums. */
int cursor_drain(archive_cursor *cur, error *err);

/* The layout's steps. These keep `current`, and after one failure they all fail. */
int cursor_enter(archive_cursor *cur, error *err);
int cursor_next_blob(uint32_t *oid, archive_cursor *cur, error *err);
int cursor_read(size_t *got, archive_cursor *cur, char *into, size_t size, error *err);
int cursor_pass_block(archive_cursor *cur, error *err);
int cursor_fail(archive_cursor *cur, const error *err);

/* blocks.c, tar.c, directory.c */

/* Finds the blocks that follow the table of contents, which has been read from ar->walk.in. */
int archive_attach_blocks(archive *ar, error *err);

bool archive_is_tar_header(const char *block);

/* Reads the table of contents from the first member of ar->walk.in. */
int archive_read_tar_toc(archive *ar, error *err);

int archive_attach_directory(archive *ar, const char *path, error *err);

#endif
