/* Loads a large table's data as a load would: encoded, and split over whichever workers join. */
#ifndef PGHAUL_RESTORE_EXEC_COPY_ENCODED_H
#define PGHAUL_RESTORE_EXEC_COPY_ENCODED_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/table_data.h"

/* These account for the table's failure, and fail only if the restore has to stop. */
int copy_encoded_begin(table_data *data, session *s, error *err);
int copy_encoded_join(table_data *data, session *s, error *err);

#endif
