/* The cluster for one drill: of the version that suits its dump, on a disk that has room. */
#ifndef PGHAUL_DRILL_TEMP_CLUSTER_H
#define PGHAUL_DRILL_TEMP_CLUSTER_H

#include "loader/drill/source_dump.h"
#include "loader/scratch/cluster.h"

/* First clears the clusters that killed drills left in the same directory. */
int temp_cluster_start(scratch_cluster **out, run *r, const source_dump *source, error *err);

/* The same, but with no server yet: see cluster_create(). */
int temp_cluster_create(scratch_cluster **out, run *r, error *err);

#endif
