/* One connection of a restore, and the dump's state as it stands there. One thread uses it. */
#ifndef PGHAUL_RESTORE_EXEC_SESSION_H
#define PGHAUL_RESTORE_EXEC_SESSION_H

#include "loader/copy/copy_worker.h"
#include "loader/restore/exec/set_state.h"
#include "loader/restore/restore_private.h"

typedef struct session {
    restore_context *context;
    copy_writer writer; /* has the connection, once it is open */
    copy_worker worker;
    span_writer spans;
    const set_state *state;
    bool is_pinned; /* the script's own statements alone decide its state */
    bool is_on_citus;
    size_t stride; /* how many statements to try at once */
    buffer sql;
    const table_state *last_noted; /* in the part that its writer has yet to write */

    /* A batch that fails is run again, so its notices wait until it has succeeded. */
    bool holds_notices;
    buffer notices;
} session;

/* NULL if there is no memory. */
session *session_new(restore_context *rs);

/* Accepts NULL. */
void session_free(session *s);

/* Connects to the restore's current database, unless it is connected. */
int session_open(session *s, error *err);
void session_close(session *s);

/* Gives the connection its share of the memory. session_open() does it, once that is decided. */
int session_tune(session *s, error *err);

/* The server reads a whole query before it runs any of it, so these SETs can't be part of one. */
int session_match_reading(session *s, const set_state *wanted, error *err);
int session_enter(session *s, const set_state *wanted, error *err);

/* Citus refuses ANALYZE in a transaction that has written to a shard on its own node. */
bool session_can_analyze(const session *s);

bool session_in_transaction(const session *s);
bool session_has_failed_transaction(const session *s);

/* Passes on the notices that were held, or drops them. */
void session_release_notices(session *s, bool passes);

#endif
