/* The cluster for one drill: of the version that suits its dump, on a disk that has room. */
#ifndef PGHAUL_DRILL_TEMP_CLUSTER_H
#define PGHAUL_DRILL_TEMP_CLUSTER_H

#include "loader/drill/source_dump.h"
#include "loader/scratch/cluster.h"

/* First clears the clusters that killed drills left in the same directory. */
int throwaway_start(scratch **out, run *r, const specimen *source, error *err);

#endif
