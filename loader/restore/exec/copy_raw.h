/* A COPY that goes to the server just as the dump has it, as one of a batch's statements. */
#ifndef PGHAUL_RESTORE_EXEC_COPY_RAW_H
#define PGHAUL_RESTORE_EXEC_COPY_RAW_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/table_data.h"

/* Sends the rows to a COPY that waits for them. Only a small table's can be sent twice. */
int copy_raw_send(table_data *data, session *s, error *err);

/* Adds the line and the column that the server's `context` names. */
void copy_raw_locate(error *err, const table_data *data, const char *context);

/* Checks the server's count, and counts the rows. Fails only if the restore has to stop. */
int copy_raw_account(table_data *data, session *s, bool enclosed, error *err);

#endif
