/*
 * Works out how a file is laid out, from a sample of its start: its encoding, its delimiter, and
 * the lines above its header. A flag always wins, and a file with two readings is refused.
 */
#ifndef PGHAUL_LOAD_DETECT_FILE_FORMAT_H
#define PGHAUL_LOAD_DETECT_FILE_FORMAT_H

#include "formats/rows/cutter.h"
#include "formats/stream/input.h"
#include "loader/run/options.h"

typedef struct file_format {
    stream *stream;          /* decompressed, decoded, and past any byte-order mark */
    const char *compression; /* or NULL */
    const char *decoded;     /* the encoding that the stream turns into UTF-8, or NULL */
    const charset *charset;  /* of the stream's bytes */
    dialect dialect;
    uint64_t lines_above; /* the header or else the first row, with those of --skip */
    uint64_t rows_above;  /* how many of them are titles or empty rows */
    size_t field_count;   /* without the one that a last delimiter makes; 0 for an empty file */
    bool has_header;
    bool has_last_delimiter;
    bool has_sep_line;
} file_format;

/*
 * Opens a file for which there is no table. `assumed` is its character set unless --encoding or the
 * file says otherwise. The stream is left before all of `lines_above`, so that after any peeks it
 * can be loaded as an input context's `held`. An error has its file. Whatever the outcome, the
 * caller closes out->stream.
 */
int file_format_open(file_format *out, const input *from, const options *opts,
                     const charset *assumed, int stop_fd, error *err);

/*
 * Copies the whole records that begin at the header, or else the first row, and end within the
 * stream's next `size` bytes. Consumes nothing. The caller frees out->data.
 */
int file_format_sample(batch *out, const file_format *file, size_t size, error *err);

/* Semicolons that no flag named suggest a file whose numbers have decimal commas. */
static inline bool file_format_found_semicolons(const file_format *file, const load_options *given)
{
    return file->dialect.delimiter == ';' && !given->delimiter;
}

#endif
