/*
 * A look at the records that come next in a stream, which consumes nothing. What it shows depends
 * on the bytes alone, and never on how a pipe happens to deliver them.
 */
#ifndef PGHAUL_LOAD_DETECT_SAMPLE_H
#define PGHAUL_LOAD_DETECT_SAMPLE_H

#include "formats/rows/splitter.h"

enum {
    SAMPLE_GLANCE = 4096, /* no more than the cutter's first read waits for */
    SAMPLE_FULL = 64 * 1024,
    SAMPLE_LARGEST = 1024 * 1024, /* for records too long for a full sample to hold a few */
};

/* Valid until its stream is read or peeked at. */
typedef struct sample {
    stream *in;
    size_t offset; /* of the sample, in what the stream has to come */
    splitter *split;
    batch text;    /* borrows the stream's bytes */
    bool is_whole; /* the input ends with it */
} sample;

/* Give it its first three members. Damage to the input only ends a sample: reading reports it. */
int sample_take(sample *s, size_t size, error *err);

/* Moves the offset past lines as cutter_skip_lines() counts them. Take the sample afterwards. */
int sample_pass_lines(sample *s, uint64_t count, error *err);

int sample_rewind(sample *s, const dialect *d, error *err);

/* False after the last whole record. */
bool sample_next(row *out, sample *s);

/* How many lines end in the sample before `at`. */
uint64_t sample_lines_before(const sample *s, const char *at);

/* How many of a row's fields hold more than spaces. */
size_t row_filled_count(const row *r);

bool row_ends_with_delimiter(const row *r);

#endif
