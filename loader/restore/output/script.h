/* --file and --list: what a restore writes when it has no server. */
#ifndef PGHAUL_RESTORE_OUTPUT_SCRIPT_H
#define PGHAUL_RESTORE_OUTPUT_SCRIPT_H

#include "formats/dump/dump.h"
#include "loader/run/run.h"

/* These write to the run's --file, or to standard output for "-" or none. */
int output_script(run *r, dump *d, error *err);
int output_list(run *r, dump *d, error *err);

#endif
