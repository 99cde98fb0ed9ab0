/*
 * The destinations that --report names. They are opened before the run, so that a wrong path is
 * refused while nothing is loaded, and written after it.
 */
#ifndef PGHAUL_JOB_REPORTS_H
#define PGHAUL_JOB_REPORTS_H

#include "loader/engine/run.h"

/* A zeroed one has nothing to write to. */
typedef struct reports {
    struct report_file *files;
    size_t count;
} reports;

/* Opens and empties every file. If one is refused, all are left as they were. */
int reports_open(reports *out, const options *opts, error *err);

/* Writes the finished run's report and closes the files. What goes wrong is a warning. */
void reports_finish(reports *all, run *r);

#endif
