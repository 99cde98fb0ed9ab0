/* Restores a dump into a server: sizes the team, runs its threads, and gives the verdict. */
#ifndef PGHAUL_RESTORE_RESTORE_RUN_H
#define PGHAUL_RESTORE_RESTORE_RUN_H

#include "loader/run/run.h"

int restore_run_start(run *r, error *err);

#endif
