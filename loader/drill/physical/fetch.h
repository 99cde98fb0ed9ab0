/* Fills a cluster's data directory: from base backups, or by the user's --fetch command. */
#ifndef PGHAUL_DRILL_PHYSICAL_FETCH_H
#define PGHAUL_DRILL_PHYSICAL_FETCH_H

#include "loader/run/run.h"
#include "loader/scratch/cluster.h"
#include "loader/scratch/programs.h"

/* Also finds the server of the backup's version. No link in the result leads out of the home. */
int fetch_data_directory(server_programs *out, arena *memory, run *r, scratch_cluster *cluster,
                         error *err);

#endif
