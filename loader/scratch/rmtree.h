/* Removes a directory and everything in it. */
#ifndef PGHAUL_SCRATCH_RMTREE_H
#define PGHAUL_SCRATCH_RMTREE_H

#include "formats/base/error.h"

/*
 * Never follows a link, even one that appears meanwhile, since root may be removing what another
 * user owns. After a failure it still removes what it can.
 */
int tree_remove(const char *path, error *err);

#endif
