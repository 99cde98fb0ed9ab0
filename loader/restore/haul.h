/* Loads a large fill through the engine: encoded, and split over whichever workers join. */
#ifndef PGHAUL_RESTORE_HAUL_H
#define PGHAUL_RESTORE_HAUL_H

#include "loader/restore/fill.h"
#include "loader/restore/session.h"

/* These account for the table's failure, and fail only if the restore has to stop. */
int haul_begin(fill *f, session *s, error *err);
int haul_join(fill *f, session *s, error *err);

#endif
