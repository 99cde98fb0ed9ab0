/* What packed.c shares with the files for each format. */
#ifndef PGHAUL_STREAM_PACKED_PRIVATE_H
#define PGHAUL_STREAM_PACKED_PRIVATE_H

#include <stdatomic.h>

#include "formats/base/arena.h"
#include "formats/stream/libarchive.h"
#include "formats/stream/packed.h"

enum {
    IDLE_STREAMS = 3 /* a load reads a member through at most two streams at once */
};

struct packed_file {
    input source;
    libarchive_format format;
    arena memory;
    packed_member *members;
    size_t count;
    text_list folders;

    /* Of a compressed tar file: streams of it that earlier members left, the oldest first. */
    bool is_compressed;
    atomic_bool is_idle_taken; /* guards the next two; a thread that finds it set does without */
    stream *idle[IDLE_STREAMS];
    size_t idle_count;
};

/* Adds a copy of `found`, whose `path` needn't last. The members move until all are added. */
int packed_add(packed_file *file, const packed_member *found, uint64_t size, error *err);

int packed_add_folder(packed_file *file, const char *path, error *err);

int packed_zip_list(packed_file *file, int stop_fd, error *err);
int packed_tar_list(packed_file *file, int stop_fd, error *err);

/* These set reader->in, even if they fail, and reader->limit: the member alone, with its header. */
int packed_zip_locate(libarchive_reader *reader, const packed_member *member, int stop_fd,
                      error *err);
int packed_tar_locate(libarchive_reader *reader, const packed_member *member, int stop_fd,
                      error *err);

/* Takes over a sound stream of a compressed tar file, for a later member to go on with. */
void packed_tar_keep(packed_file *file, stream *in);

#endif
