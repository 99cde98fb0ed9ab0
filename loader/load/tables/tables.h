/* pghaul load --tables: each file, or subfolder of files, goes to the table of its name. */
#ifndef PGHAUL_LOAD_TABLES_TABLES_H
#define PGHAUL_LOAD_TABLES_TABLES_H

#include "loader/run/run.h"

int tables_load(run *r, error *err);

#endif
