/* Advice on a restore's errors, where the server's own would mislead. */
#ifndef PGHAUL_RESTORE_EXEC_HINT_H
#define PGHAUL_RESTORE_EXEC_HINT_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/statement.h"

/* Gives the item's failure a hint, if a function failed for want of a search_path. */
void hint_search_path(error *err, const session *s, const queued_statement *it);

#endif
