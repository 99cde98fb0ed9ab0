/*
 * Writes one connection's work into the run's timeline. Each span starts where the last one ended
 * or the last wait did, so they can't overlap. One thread uses a span writer at a time.
 */
#ifndef PGHAUL_RUN_SPAN_WRITER_H
#define PGHAUL_RUN_SPAN_WRITER_H

#include "loader/run/run.h"

typedef struct span_writer {
    run *run;
    size_t connection; /* 0 for a restore's leader, or a load's first */
    double since;      /* where the next span starts */
    double last_end;   /* 0 before the first span */
    span_cause cause;  /* of the next span */
} span_writer;

/* A span writer whose first span starts now, having waited for all earlier work. */
span_writer span_writer_begin(run *r, size_t connection);

/* Ends a span, now or at `end`. `name` is UTF-8, and is copied. */
void span_writer_mark(span_writer *spans, span_kind kind, const char *name, uint64_t count);
void span_writer_mark_at(span_writer *spans, double end, span_kind kind, const char *name,
                         uint64_t count);

/* After a wait: the next span starts at `start`, with work that was ready as `ready` says. */
void span_writer_resume(span_writer *spans, double start, span_cause ready);

/* For work that this connection has just made possible. */
span_cause span_writer_cause(const span_writer *spans);

#endif
