/* A sweep's result as text, JSON and HTML. */
#ifndef PGHAUL_BENCH_SWEEP_VIEWS_H
#define PGHAUL_BENCH_SWEEP_VIEWS_H

#include "bench/sweep/model.h"

#include "loader/report/html/page.h"

/* Only for a sweep that succeeded. */
int sweep_to_text(buffer *out, sweep *s, error *err);

/* `failure` is NULL for a sweep that succeeded. The JSON is one line, with no newline. */
int sweep_to_json(buffer *out, sweep *s, const error *failure, error *err);
int sweep_to_html(buffer *out, sweep *s, const error *failure, error *err);

/* What the history knows the sweep by. */
const char *sweep_source(const sweep *s);

/* What was loaded, where, and how often. */
const char *sweep_conditions(sweep *s);

/* A variant's line in a table. A cell that doesn't apply is "". */
typedef struct sweep_line {
    const char *rows, *megabytes, *range, *speed, *verdict, *remark;
} sweep_line;

sweep_line sweep_describe(sweep *s, const sweep_variant *v);

#endif
