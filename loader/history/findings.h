/* What a trend says, in words that the terminal and the page share. Nothing here is escaped. */
#ifndef PGHAUL_HISTORY_FINDINGS_H
#define PGHAUL_HISTORY_FINDINGS_H

#include "loader/history/history.h"
#include "loader/report/html/page.h"

typedef struct history_finding {
    page_tone tone;
    const char *label; /* a word or two */
    const char *text;
} history_finding;

typedef struct findings {
    history_finding *items;
    size_t count;
} findings;

/* The verdicts on the newest run, and the projection. Changes are not among them. */
findings trend_findings(const trend *t, arena *memory);

/* Its status, or why a run that succeeded is no part of a baseline. */
const char *run_state(const past_run *past);

/* A pace or a time that was measured, with three significant digits or more. */
page_figure pace_figure(double value);

/* What changed, such as "setting jobs", and one side of that change. */
const char *change_subject(const change *c, arena *memory);
const char *change_side(const char *value);

#endif
