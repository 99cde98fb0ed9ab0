/* Loads a large fill through the engine: encoded, and split over whichever workers join. */
#ifndef PGHAUL_RESTORE_EXEC_COPY_ENCODED_H
#define PGHAUL_RESTORE_EXEC_COPY_ENCODED_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/table_data.h"

/* These account for the table's failure, and fail only if the restore has to stop. */
int haul_begin(fill *f, session *s, error *err);
int haul_join(fill *f, session *s, error *err);

#endif
