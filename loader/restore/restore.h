/* The `restore` command: any dump into a database, a script or a listing. */
#ifndef PGHAUL_RESTORE_RESTORE_H
#define PGHAUL_RESTORE_RESTORE_H

#include "loader/run/run.h"

int restore_run(run *r, error *err);

#endif
