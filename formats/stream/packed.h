/*
 * A packed file is a zip or tar file, and its members are inputs. ("Archive" is kept for pg_dump's
 * formats.) A tar file may be compressed as a whole.
 */
#ifndef PGHAUL_STREAM_PACKED_H
#define PGHAUL_STREAM_PACKED_H

#include "formats/base/text_list.h"
#include "formats/stream/input.h"

typedef struct packed_file packed_file;

typedef enum packed_format {
    PACKED_NONE,
    PACKED_ZIP,
    PACKED_TAR,
    PACKED_DUMP_TAR, /* one that pg_dump wrote */
} packed_format;

typedef enum member_type {
    MEMBER_FILE,
    MEMBER_LINK,
    MEMBER_ENCRYPTED,
    MEMBER_SPECIAL, /* such as a device */
} member_type;

typedef struct packed_member {
    /* Named as in "feed.zip/stops.txt". It can be reopened, also while it is open, but can't seek.
     */
    input input;
    const char *path;        /* within the packed file, with no "./" or "/" in front */
    const char *stored_name; /* the same, as the packed file spells it */
    member_type type;

    /* The rest is private. */
    packed_file *owner;
    uint64_t offset; /* of its header; in a tar file, after decompression */
    uint64_t length; /* as stored: with its headers in a tar file, and without in a zip file */
    uint32_t checksum;
    uint16_t method, flags;
} packed_member;

/*
 * Looks at the start of an input that can seek, and touches no other. One that is outside the file
 * system is looked at only if its name suggests it. A failure is left to whoever reads the input.
 */
packed_format packed_recognize(const input *in, int stop_fd);

/*
 * Lists the members. That reads all of a compressed tar file, and checks its checksum. What `in`
 * points to must outlive the result. An error names the file.
 */
int packed_open(packed_file **out, const input *in, packed_format format, int stop_fd, error *err);

/* All but the directories, in the file's order, which is the only cheap one to read them in. */
const packed_member *packed_members(size_t *count, const packed_file *file);

/* The paths of the directories that have an entry of their own, as an empty one must. */
const text_list *packed_folders(const packed_file *file);

/* Fails for a member that is not a MEMBER_FILE, as opening it would. */
int packed_check_member(const packed_member *member, error *err);

/* `data` is NULL for a directory, and is otherwise valid until the visitor returns. */
typedef int (*tar_visitor)(void *context, const char *path, stream *data, error *err);

/*
 * Reads a tar file once, in order, and checks its end. `in` is already decompressed. Links and
 * devices are passed over.
 */
int packed_tar_each(stream *in, tar_visitor visit, void *context, error *err);

/* Every stream of a member is closed first. Accepts NULL. */
void packed_close(packed_file *file);

#endif
