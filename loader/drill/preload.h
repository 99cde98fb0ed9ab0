/* TimescaleDB can't be created in a server that didn't load it as it started. */
#ifndef PGHAUL_DRILL_PRELOAD_H
#define PGHAUL_DRILL_PRELOAD_H

#include "loader/drill/source_dump.h"
#include "loader/pg/connect.h"
#include "loader/scratch/cluster.h"

/* Restarts a temporary cluster with that library, if it is installed and the dump needs it. */
int preload_for_dump(scratch_cluster *cluster, pg_server *server, run *r, const source_dump *source,
                     error *err);

#endif
