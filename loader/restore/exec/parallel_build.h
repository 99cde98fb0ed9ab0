/* Gives a large index build the cores and the memory that no other work needs. */
#ifndef PGHAUL_RESTORE_EXEC_PARALLEL_BUILD_H
#define PGHAUL_RESTORE_EXEC_PARALLEL_BUILD_H

#include "loader/restore/exec/session.h"

/* The server uses no parallel worker on a smaller table, unless it is told to. */
#define PARALLEL_BUILD_BYTES ((uint64_t)8 * 1024 * 1024)

/* Reads what the server allows. */
int parallel_build_prepare(restore_context *rs, pg_conn *conn, error *err);

/* Around one build, whose task is running. */
int parallel_build_begin(session *s, const task *build, error *err);
int parallel_build_end(session *s, error *err);

#endif
