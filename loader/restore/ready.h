/* The moment from which the application may use the database, and --ready-file. */
#ifndef PGHAUL_RESTORE_READY_H
#define PGHAUL_RESTORE_READY_H

#include "loader/restore/restore_private.h"

/* Removes a stale file, and fails if a new one could not be made. */
int ready_prepare(const options *opts, error *err);

/* Whether a restore that has come to its end has left out nothing that the application needs. */
bool ready_is_reached(restore_context *rs);

/*
 * For a restore whose work is all durable, but for `waiting` foreign keys that are still to be
 * validated. It does nothing unless it is ready, or a second time.
 */
int ready_announce(restore_context *rs, size_t waiting, error *err);

#endif
