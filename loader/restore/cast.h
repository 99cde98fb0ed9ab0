/* Restores a dump into a server: sizes the team, runs its threads, and gives the verdict. */
#ifndef PGHAUL_RESTORE_CAST_H
#define PGHAUL_RESTORE_CAST_H

#include "formats/dump/dump.h"
#include "loader/engine/run.h"

/* `file` is the dump's name in messages. */
int cast_restore(run *r, dump *d, const char *file, error *err);

#endif
