/* Keeps what a job writes about a run away from what it reads, and from what else it writes. */
#ifndef PGHAUL_JOB_PATHS_H
#define PGHAUL_JOB_PATHS_H

#include "formats/base/error.h"
#include "loader/run/options.h"

/* Call it once the reports and the history exist, and before any of them is changed. */
int paths_check(const options *opts, error *err);

/* Refuses a URL where only a local file will do. */
int paths_check_local(const options *opts, error *err);

#endif
