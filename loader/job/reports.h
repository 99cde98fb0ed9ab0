/*
 * The destinations that --report, --history and --prometheus name. They are tried before the run,
 * so that a wrong path is refused while nothing is loaded, and written after it.
 */
#ifndef PGHAUL_JOB_REPORTS_H
#define PGHAUL_JOB_REPORTS_H

#include "loader/job/report_formats.h"
#include "loader/run/run.h"

/* A zeroed one has nothing to write to. */
typedef struct reports {
    struct report_file *files;
    size_t count;
    const char *history, *prometheus;
} reports;

/* Opens and empties every report. If any file is refused, all are left as they were. */
int reports_open(reports *out, const options *opts, error *err);

/* Writes about the finished run, and closes the files. What goes wrong is a warning. */
void reports_finish(reports *all, views *made, run *r);

#endif
