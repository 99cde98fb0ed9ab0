/*
 * What a compression format supplies, private to this folder. A codec decodes one frame at a time
 * from memory to memory; decoder.c does the reading, joins the frames and notices a cut. To add a
 * format, write its file and give it a row in detect.c.
 */
#ifndef PGHAUL_STREAM_CODEC_H
#define PGHAUL_STREAM_CODEC_H

#include "formats/stream/stream.h"

/* The first bytes of a format. Where there is a mask, only its bits are compared. */
typedef struct signature {
    const char *bytes;
    size_t length;
    const char *mask;
} signature;

typedef enum signature_match {
    MATCH_NONE,
    MATCH_CUT, /* the input ends before the signature does, having matched so far */
    MATCH_FULL,
} signature_match;

/* The caller sets the first four members and zeroes the rest. */
typedef struct codec_step {
    const char *input;
    size_t input_size; /* may be 0, to collect output that is held back */
    char *output;
    size_t output_size; /* never 0; like input_size, it fits in an int */
    size_t consumed;
    size_t produced;
    bool frame_ended; /* and all of it has been produced and checked */
} codec_step;

typedef struct codec {
    const char *name;
    signature magic;       /* of length 0 for a format with none, which has exactly one frame */
    bool skippable_frames; /* as zstd and lz4 define them */
    bool zero_padding;     /* may follow the last frame, as a tape's or dd's blocks leave it */

    /* Returns the codec's state, or NULL if there is no memory. */
    void *(*create)(void);
    /* Prepares for a frame. It may consume the frame's header from `in`. */
    int (*begin)(void *state, stream *in, error *err);
    /* Makes some progress if it can. `produced` counts even when it fails. */
    int (*decode)(void *state, codec_step *step, error *err);
    void (*destroy)(void *state);
} codec;

extern const codec codec_zstd, codec_lz4, codec_gzip, codec_zlib;
extern const signature skippable_frame_magic;

/* Compares what comes next, and waits for no byte that can't change the answer. */
int signature_peek(signature_match *match, stream *in, const signature *magic, error *err);

/* Replaces *in with a stream of its decoded bytes. */
int decoder_open(stream **in, const codec *format, error *err);

/* Consumes any skippable frames that come next. */
int decoder_pass_skippable(stream *in, const codec *format, error *err);

/* The ways in which compressed input is wrong. These return -1. */
int codec_cut_off(error *err, const codec *format);
int codec_damaged(error *err, const codec *format, const char *cause);
int codec_trailing_bytes(error *err, const codec *format);

#endif
