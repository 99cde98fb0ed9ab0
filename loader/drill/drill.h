/* The command `drill`: restores a dump to a throwaway target, times that, verifies it, cleans up.
 */
#ifndef PGHAUL_DRILL_DRILL_H
#define PGHAUL_DRILL_DRILL_H

#include "loader/run/run.h"

int drill_run(run *r, error *err);

/* Whether it is of a base backup or a --fetch command, and not of a dump. */
bool drill_is_physical(const options *opts);

#endif
