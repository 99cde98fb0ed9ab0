/* The forms that a finished job's result takes. Each is made once, when it is first wanted. */
#ifndef PGHAUL_JOB_REPORT_FORMATS_H
#define PGHAUL_JOB_REPORT_FORMATS_H

#include "loader/history/history.h"
#include "loader/report/result.h"

typedef enum view_kind {
    VIEW_JSON, /* one line, with no newline */
    VIEW_TEXT,
    VIEW_HTML,
    VIEW_NAGIOS, /* the same */
    VIEW_PROMETHEUS,
    VIEW_COUNT
} view_kind;

typedef struct views {
    const result *result;
    const history *history; /* where it isn't NULL, JSON and HTML show this instead */
    bool is_inconclusive;   /* the job was refused or stopped */
    buffer made[VIEW_COUNT];
} views;

int view_named(view_kind *out, const char *name, error *err);

/* The text ends with a NUL, and stays until views_free(). */
int views_get(const buffer **out, views *all, view_kind kind, error *err);

void views_free(views *all);

#endif
