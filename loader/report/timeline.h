/*
 * What each connection did and why it began then, and how much data had been sent by when. Its size
 * depends only on the number of connections. Times are those of clock_now(). It covers every
 * attempt of a run. A zeroed timeline is empty.
 */
#ifndef PGHAUL_REPORT_TIMELINE_H
#define PGHAUL_REPORT_TIMELINE_H

#include <stdint.h>

#include "formats/base/arena.h"

#define TRACK_LIMIT 256
#define SAMPLE_LIMIT 256

typedef enum span_kind {
    SPAN_SQL, /* definitions, and any statement of no other kind */
    SPAN_DATA,
    SPAN_INDEX, /* or a primary or unique key */
    SPAN_FOREIGN_KEY,
    SPAN_ANALYZE,
    SPAN_COMMIT,
    SPAN_OWN, /* pghaul's: connecting, reading the dump and planning */
    SPAN_KINDS,
} span_kind;

/* What a span was the last to wait for. */
typedef enum cause_kind {
    CAUSE_CONNECTION, /* its connection, which had other work */
    CAUSE_ALL,        /* all earlier work */
    CAUSE_TASK,       /* work that it depends on */
    CAUSE_LEADER,     /* being read from the dump and planned */
    CAUSE_SHARE,      /* the connection that began its table */
} cause_kind;

/* It names a moment and not a span, so it stays true when spans are merged. */
typedef struct span_cause {
    cause_kind kind;
    size_t connection; /* this and `time` are only for the last three kinds */
    double time;
} span_cause;

typedef struct timeline_span {
    span_kind kind;
    span_cause cause;
    double start, end;
    double busy;    /* less than its length, if there were gaps between its pieces */
    double longest; /* of its pieces, which gives it its kind and name */
    uint64_t count; /* of statements or tables */
    char name[160];
} timeline_span;

/* One connection's spans, in order. When it is full, the two smallest neighbours become one. */
typedef struct timeline_track {
    timeline_span *spans;
    size_t count;
} timeline_track;

typedef struct byte_sample {
    double time;
    uint64_t bytes; /* by all attempts so far */
} byte_sample;

typedef struct timeline {
    timeline_track *tracks;
    size_t track_count;
    double busy[SPAN_KINDS]; /* summed over the connections, and exact whatever is merged */

    byte_sample samples[SAMPLE_LIMIT];
    size_t sample_count;
    unsigned halvings;
    uint64_t earlier_bytes; /* of the attempts before this one */
} timeline;

/* Reads the kind, cause, start, end, count and name. Running out of memory breaks the arena. */
void timeline_add(timeline *t, arena *memory, size_t connection, const timeline_span *piece);

/* `bytes` is this attempt's count. Samples are wanted at the interval, which grows with the run. */
void timeline_sample(timeline *t, double time, uint64_t bytes);
double timeline_interval(const timeline *t);

/* The next sample's count starts from 0 again. */
void timeline_next_attempt(timeline *t);

/* From the first span's start to the last one's end. False if no time was recorded. */
bool timeline_extent(double *start, double *end, const timeline *t);

double timeline_bytes_at(const timeline *t, double time);

/* How many connections were at work, on average, between two times. */
double timeline_parallelism(const timeline *t, double start, double end);

/* A span, up to the moment at which it let the next step begin. */
typedef struct path_step {
    const timeline_span *span;
    size_t connection;
    double seconds;
} path_step;

/* The chain of work that decided when the run ended, first step first. */
typedef struct critical_path {
    path_step *steps;
    size_t count;
    double seconds[SPAN_KINDS];
} critical_path;

/* Running out of memory breaks the arena, and gives no steps. */
critical_path timeline_critical_path(const timeline *t, arena *memory);

#endif
