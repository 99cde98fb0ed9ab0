/* A drill's checks on a database that is the user's own, and in which they change nothing. */
#ifndef PGHAUL_DRILL_VERIFY_COMMAND_H
#define PGHAUL_DRILL_VERIFY_COMMAND_H

#include "loader/run/run.h"

/* The command `verify`. */
int verify_run(run *r, error *err);

/* The command `restore`, and then the checks if it has --verify. */
int restore_and_verify_run(run *r, error *err);

#endif
