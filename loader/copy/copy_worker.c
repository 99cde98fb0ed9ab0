#include "loader/copy/copy_worker.h"

#include "formats/base/clock.h"
#include "loader/copy/oddity_report.h"

/* Small enough that a batch and its encoding stay in a core's cache. */
#define DEFAULT_BATCH_BYTES ((uint64_t)256 * 1024)

static uint64_t smaller_limit(uint64_t a, uint64_t b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

cut_limit copy_worker_batch_limit(const options *opts)
{
    cut_limit limit = {opts->batch_size.rows, opts->batch_size.bytes};

    if (!limit.records && !limit.bytes)
        limit.bytes = DEFAULT_BATCH_BYTES;
    limit.records = smaller_limit(limit.records, opts->commit_size.rows);
    limit.bytes = smaller_limit(limit.bytes, opts->commit_size.bytes);
    return limit;
}

void copy_worker_charge(double *total, double *since)
{
    double now = clock_now();

    *total += now - *since;
    *since = now;
}

/* Leaves rows->plan NULL when the batch source has no more. */
static int take_encoded_batch(encoded_batch *rows, copy_worker *worker, batch_source *batches,
                              double *since, error *err)
{
    rows->plan = NULL;
    worker->numbered.from = NULL;
    if (run_is_stopping(worker->run))
        return error_stopped(err);

    int status = batch_source_next(&worker->numbered, batches, err);
    copy_worker_charge(&worker->waits.input, since);
    if (status || !worker->numbered.from)
        return status;
    if (encode_batch(rows, &worker->encoder, &worker->numbered.batch, worker->numbered.from, err) ||
        oddity_report(worker->run, rows, worker->numbered.from, err))
        return -1;
    copy_worker_charge(&worker->waits.client, since);
    return 0;
}

bool copy_worker_commit_is_due(const copy_writer *writer, batch_source *batches, amount size)
{
    uint64_t records = writer->pending.rows + writer->pending.rejected + writer->pending.skipped +
                       writer->copy_rows;

    return ((size.rows && records >= size.rows) ||
            (size.bytes && writer->pending.bytes >= size.bytes)) &&
           !atomic_load(&batches->holds_commits);
}

static int deliver(copy_worker *worker, const encoded_batch *rows, batch_source *batches,
                   copy_writer *writer, amount commit_size, error *err)
{
    if (copy_writer_send(writer, rows, err))
        return -1;
    atomic_fetch_add(&worker->run->rows, rows->rows);
    atomic_fetch_add(&worker->run->bytes, rows->input_bytes);
    if (!copy_worker_commit_is_due(writer, batches, commit_size))
        return !writer->plan && writer->unrecorded.ranges.length > WORKER_UNRECORDED_BYTES
                   ? copy_writer_record(writer, err)
                   : 0;
    if (copy_writer_end_copy(writer, err))
        return -1;
    return run_is_stopping(worker->run) ? error_stopped(err) : copy_writer_commit(writer, err);
}

int copy_worker_drain(copy_worker *worker, batch_source *batches, copy_writer *writer,
                      amount commit_size, error *err)
{
    double since = clock_now();
    encoded_batch rows;

    for (;;) {
        if (take_encoded_batch(&rows, worker, batches, &since, err))
            return -1;
        if (!rows.plan)
            return 0;
        if (deliver(worker, &rows, batches, writer, commit_size, err))
            return -1;
        copy_worker_charge(&worker->waits.server, &since);
    }
}

void copy_worker_drain_in_turn(copy_worker *worker, batch_source *batches, copy_writer *writer,
                               amount commit_size)
{
    double since = clock_now();
    encoded_batch rows;
    error err;

    do {
        int status = take_encoded_batch(&rows, worker, batches, &since, &err);

        if (worker->numbered.from)
            batch_source_await_turn(batches, &worker->numbered);
        if (status == 0 && rows.plan && !run_is_stopping(worker->run))
            status = deliver(worker, &rows, batches, writer, commit_size, &err);
        if (status)
            run_fail(worker->run, &err);
        if (worker->numbered.from)
            batch_source_pass_turn(batches);
        copy_worker_charge(writer->conn ? &worker->waits.server : &worker->waits.client, &since);
    } while (worker->numbered.from);
}

void copy_worker_finish(copy_worker *worker)
{
    result *res = run_lock(worker->run);

    res->waits.input += worker->waits.input;
    res->waits.client += worker->waits.client;
    res->waits.server += worker->waits.server;
    run_unlock(worker->run);
    worker->waits = (result_waits){0};
    buffer_free(&worker->numbered.batch.data);
    encoder_free(&worker->encoder);
}
