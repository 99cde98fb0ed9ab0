/*
 * Lets libarchive read one of our streams, private to this folder. The library is loaded when the
 * first reader is opened. It forgives much, such as bytes after the end of the data, so a reader
 * counts what it has been given, and its users check that nothing was left out.
 */
#ifndef PGHAUL_STREAM_LIBARCHIVE_H
#define PGHAUL_STREAM_LIBARCHIVE_H

#include <archive.h>
#include <archive_entry.h>

#include "formats/base/library.h"
#include "formats/stream/input.h"

#define LIBARCHIVE_FUNCTIONS(F)                                                                    \
    F(archive_entry_filetype)                                                                      \
    F(archive_entry_hardlink)                                                                      \
    F(archive_entry_pathname)                                                                      \
    F(archive_entry_size)                                                                          \
    F(archive_error_string)                                                                        \
    F(archive_filter_bytes)                                                                        \
    F(archive_read_append_filter)                                                                  \
    F(archive_read_data)                                                                           \
    F(archive_read_free)                                                                           \
    F(archive_read_header_position)                                                                \
    F(archive_read_new)                                                                            \
    F(archive_read_next_header)                                                                    \
    F(archive_read_open2)                                                                          \
    F(archive_read_support_format_empty)                                                           \
    F(archive_read_support_format_raw)                                                             \
    F(archive_read_support_format_tar)                                                             \
    F(archive_read_support_format_zip_streamable)

typedef enum libarchive_format {
    LIBARCHIVE_XZ,
    LIBARCHIVE_BZIP2,
    LIBARCHIVE_TAR,
    LIBARCHIVE_ZIP,
} libarchive_format;

/* The caller sets the first four members and zeroes the rest. It must not move once it is open. */
typedef struct libarchive_reader {
    libarchive_format format;
    stream *in;           /* the caller closes it */
    uint64_t limit;       /* how much of `in` to give, or INPUT_WHOLE */
    const input *skipped; /* NULL, or what `in` reads from its start; a long skip replaces `in` */

    struct {
        LIBARCHIVE_FUNCTIONS(LIBRARY_FUNCTION)
    } call;
    struct archive *handle;
    const char *block; /* the bytes that were given last */
    size_t block_size;
    uint64_t given;       /* bytes of `in` */
    uint64_t nonzero_end; /* the given bytes are all zeros from here on */
    bool has_ended;       /* the library has asked for more than there is */
    bool has_failed;
    error failure; /* if `has_failed`; every later call repeats it */
} libarchive_reader;

/* "xz", "bzip2", "tar" or "zip". */
const char *libarchive_format_name(libarchive_format format);

/* Whatever the outcome, the caller closes the reader. */
int libarchive_open(libarchive_reader *reader, error *err);

/* Moves to the next member. *entry is NULL where the library sees no more. */
int libarchive_next(struct archive_entry **entry, libarchive_reader *reader, error *err);

/* Reads the member. *got is 0 only at its end. */
int libarchive_read(size_t *got, libarchive_reader *reader, void *into, size_t size, error *err);

/* Once the library has finished, returns to `in` what it didn't use of the last bytes given. */
int libarchive_give_back(libarchive_reader *reader, error *err);

/* Reads what the library has left of `in`, and counts it as given. */
int libarchive_drain(libarchive_reader *reader, error *err);

/* Accepts a reader that was never opened. */
void libarchive_close(libarchive_reader *reader);

/* The ways in which the data is wrong. These return -1. */
int libarchive_cut_off(error *err, libarchive_format format, const char *cause);
int libarchive_damaged(error *err, libarchive_format format, const char *cause);

#endif
