/* Cuts a byte stream into batches of whole records. Parses no fields. */
#ifndef PGHAUL_ROWS_CUTTER_H
#define PGHAUL_ROWS_CUTTER_H

#include "formats/base/buffer.h"
#include "formats/rows/classify.h"
#include "formats/rows/dialect.h"
#include "formats/stream/stream.h"

typedef struct batch {
    buffer data;
    uint64_t first_record; /* from 0 */
    uint64_t records;      /* 0 at the end of the data */
    uint64_t first_line;   /* from 1 */
    uint64_t lines;
    bool unterminated; /* its last record has no line ending */
    bool is_binary;    /* its records are already the tuples of a binary COPY of their fields */
} batch;

/* A batch ends with the record that reaches either limit. 0 is no limit. */
typedef struct cut_limit {
    uint64_t records;
    uint64_t bytes;
} cut_limit;

typedef struct cutter {
    stream *in;   /* not owned; between calls, it stands just after the last batch */
    void *reader; /* not owned; for a format that doesn't read `in` in order */
    dialect dialect;
    classify_fn classify;
    uint64_t record_limit; /* in bytes */
    uint64_t record, line; /* of what comes next */
    uint64_t bytes;        /* cut so far */
    bool ended;
    bool saw_marker; /* the text format's line `\.` ended the data, and has been consumed */
    char marker[4];  /* that line as the input has it, if the last call consumed it */
    size_t marker_length;
} cutter;

void cutter_start(cutter *cut, stream *in, const dialect *d, uint64_t record_limit);

/* Fills `out`, whose memory is used again. An error has its line, but no file name. */
int cutter_next(batch *out, cutter *cut, cut_limit limit, error *err);

/* Takes back the batch that was cut last, so that it is cut again. */
int cutter_undo(cutter *cut, const batch *last, error *err);

/* Passes over lines without regard to quotes. */
int cutter_skip_lines(cutter *cut, uint64_t count, error *err);

#endif
