/*
 * Opens a run's dump, also where it is inside a zip or tar file. A dump that is one file is read in
 * place. A directory dump is unpacked into a scratch directory. A run opens its dump many times, so
 * what the first opening found is kept until the command ends.
 */
#ifndef PGHAUL_RUN_PACKED_DUMP_H
#define PGHAUL_RUN_PACKED_DUMP_H

#include "formats/dump/dump.h"
#include "loader/run/run.h"

/* As dump_open(). No other thread may call it during the run's first call. */
int run_open_dump(dump **out, run *r, const char *path, const dump_options *opts, error *err);

bool packed_dump_is_member(const run *r);

/* How long it took to list and unpack the file, which a recovery would also take. */
double packed_dump_seconds(const run *r);

/* Removes what was unpacked. Every dump is closed first. */
void packed_dump_release(run *r);

#endif
