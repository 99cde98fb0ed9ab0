/* One attempt at restoring into a server: connects, and runs the leader and the workers. */
#ifndef PGHAUL_RESTORE_RESTORE_RUN_H
#define PGHAUL_RESTORE_RESTORE_RUN_H

#include "loader/run/run.h"

/* `carryover` is a restore_carryover. */
int restore_run_attempt(run *r, void *carryover, error *err);

#endif
