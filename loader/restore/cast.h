/* Restores a dump into a server: sizes the team, runs its threads, and gives the verdict. */
#ifndef PGHAUL_RESTORE_CAST_H
#define PGHAUL_RESTORE_CAST_H

#include "loader/engine/run.h"

int cast_restore(run *r, error *err);

#endif
