/* The `load` command: CSV and COPY text files into one table. */
#ifndef PGHAUL_LOAD_LOAD_H
#define PGHAUL_LOAD_LOAD_H

#include "loader/run/run.h"

int load_run(run *r, error *err);

#endif
