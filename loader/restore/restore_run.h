/* Restores a dump into a server: sizes the team, runs its threads, and gives the verdict. */
#ifndef PGHAUL_RESTORE_RESTORE_RUN_H
#define PGHAUL_RESTORE_RESTORE_RUN_H

#include "loader/run/run.h"

int cast_restore(run *r, error *err);

#endif
