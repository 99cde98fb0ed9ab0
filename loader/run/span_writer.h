/*
 * Writes one connection's work into the run's timeline. Each span starts where the last one ended
 * or the last wait did, so they can't overlap. One thread uses a trail at a time.
 */
#ifndef PGHAUL_RUN_SPAN_WRITER_H
#define PGHAUL_RUN_SPAN_WRITER_H

#include "loader/run/run.h"

typedef struct trail {
    run *run;
    size_t connection; /* 0 for a restore's director, or a load's first */
    double since;      /* where the next span starts */
    double last_end;   /* 0 before the first span */
    span_cause cause;  /* of the next span */
} trail;

/* A trail whose first span starts now, having waited for all earlier work. */
trail trail_begin(run *r, size_t connection);

/* Ends a span, now or at `end`. `name` is UTF-8, and is copied. */
void trail_mark(trail *t, span_kind kind, const char *name, uint64_t count);
void trail_mark_at(trail *t, double end, span_kind kind, const char *name, uint64_t count);

/* After a wait: the next span starts at `start`, with work that was ready as `ready` says. */
void trail_resume(trail *t, double start, span_cause ready);

/* For work that this connection has just made possible. */
span_cause trail_cause(const trail *t);

#endif
