/* --globals: the roles in the output of pg_dumpall --globals-only, for a temporary cluster. */
#ifndef PGHAUL_DRILL_GLOBALS_H
#define PGHAUL_DRILL_GLOBALS_H

#include "loader/drill/source_dump.h"
#include "loader/drill/sql_file.h"

/*
 * Gives the statements to run, if the flag was given. It also chooses the source's `superuser`,
 * which then lives in *out.
 */
int globals_read(sql_file *out, source_dump *source, run *r, error *err);

#endif
