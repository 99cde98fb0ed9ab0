/* What a worker does in place of copy_worker_drain() when bad rows are to be set aside. */
#ifndef PGHAUL_LOAD_REJECTS_BISECT_H
#define PGHAUL_LOAD_REJECTS_BISECT_H

#include "loader/copy/copy_worker.h"
#include "loader/load/rejects/reject_file.h"

int reject_bisect_drain(copy_worker *worker, batch_source *batches, copy_writer *writer,
                        rejects *all, amount commit_size, error *err);

#endif
