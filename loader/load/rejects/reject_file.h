/*
 * The files of --rejects: the rows as the input had them, and a log of why. Rows are gathered into
 * blocks, which the ledger keeps too, so a block's layout is part of the ledger's format.
 */
#ifndef PGHAUL_LOAD_REJECTS_REJECT_FILE_H
#define PGHAUL_LOAD_REJECTS_REJECT_FILE_H

#include "loader/copy/plan.h"
#include "loader/run/run.h"

/* Any thread may write to it. */
typedef struct rejects rejects;

/* Refuses, as wrong usage, files that are also an input or a report. Touches nothing. */
int rejects_check_paths(run *r, error *err);

/* Empties the files. In a dry run, it only counts. */
int rejects_open(rejects **out, run *r, error *err);

/* Adds a row to a block. `why` has its place. */
void rejects_pack(buffer *block, const input_file *from, const char *raw, size_t length,
                  const error *why);

/* Writes a block to `context`, a `rejects`. Fails once there are more rows than --max-rejects. */
int rejects_write(const char *block, size_t length, void *context, error *err);

/* Puts the files on disk. It must come before the commit that leaves their rows out. */
int rejects_sync(rejects *all, error *err);

/* Accepts NULL. */
void rejects_close(rejects *all);

#endif
