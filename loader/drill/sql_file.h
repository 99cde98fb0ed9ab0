/* A file of the user's SQL that is a part of the recovery, as those of --before and --after are. */
#ifndef PGHAUL_DRILL_SQL_FILE_H
#define PGHAUL_DRILL_SQL_FILE_H

#include "formats/dump/dump.h"
#include "loader/run/run.h"

typedef struct sql_file_statement {
    const char *text;
    const char *fallback; /* is run if the server refuses `text`; may be NULL */
    const char *database; /* of a \connect, which has no text */
    uint64_t line;
} sql_file_statement;

/* A zeroed one has nothing to run, and can be freed. */
typedef struct sql_file {
    arena memory;
    const char *flag, *path; /* the first is also the kind of its check */
    sql_file_statement *statements;
    size_t count;
} sql_file;

/* Reads it all, so that a faulty file is wrong usage before any work. `path` may be NULL. */
int sql_file_read(sql_file *out, const char *flag, const char *path, run *r, error *err);

/*
 * Runs the statements in one session, as psql would, until one fails. Adds a check with the
 * outcome. Fails only if the run is stopped or the server is lost.
 */
int sql_file_run(bool *has_passed, const sql_file *file, run *r, const connection_options *target,
                 error *err);

/* The same for --after. The application waits for it too, so its time counts until "ready". */
int sql_file_run_after(const sql_file *file, run *r, const connection_options *target, error *err);

void sql_file_free(sql_file *file);

/* For a file that isn't run as it stands: `take` sees every step, and adds what it wants. */
int sql_file_read_with(sql_file *file, step_visitor take, void *context, run *r, error *err);
int sql_file_add(sql_file *file, sql_file_statement next, error *err);

#endif
