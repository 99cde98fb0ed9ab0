/* With --history, the check that a drill's rows and tables haven't collapsed since earlier ones. */
#ifndef PGHAUL_DRILL_SHRINK_CHECK_H
#define PGHAUL_DRILL_SHRINK_CHECK_H

#include "loader/run/run.h"

/* Goes by the run's result alone. Adds nothing for a recovery that didn't bring everything back. */
int shrink_check_run(run *r, error *err);

#endif
