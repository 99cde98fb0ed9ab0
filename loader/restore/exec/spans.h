/* Puts a session's work on the timeline. */
#ifndef PGHAUL_RESTORE_EXEC_SPANS_H
#define PGHAUL_RESTORE_EXEC_SPANS_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/statement.h"

/* Before the leader sends something: gives its own work since then a span, if that is worth one.
 */
void spans_note_planning(session *s);

/* After the leader has waited, from `since`, for what `woken` names. */
void spans_note_wait(session *s, double since, span_cause woken);

/* After items have run together. The span has the kind that most of them have. */
void spans_note_items(session *s, queued_statement *const *items, size_t count);

#endif
