/*
 * What a worker does in place of copy_worker_drain() when bad rows are to be set aside.
 *
 * Rows stream to the server as usual, and their batches are kept until a savepoint of them has gone
 * through. A record that the client can fault, or that it doubts and the server refuses when
 * asked, is left out on the way. If the savepoint still fails, it is undone and tried in smaller
 * and smaller pieces.
 */
#ifndef PGHAUL_LOAD_REJECTS_BISECT_H
#define PGHAUL_LOAD_REJECTS_BISECT_H

#include "loader/copy/copy_worker.h"
#include "loader/load/rejects/reject_file.h"

int reject_bisect_drain(copy_worker *worker, batch_source *batches, copy_writer *writer,
                        rejects *all, amount commit_size, error *err);

#endif
