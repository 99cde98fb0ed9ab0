#include "loader/copy/copy_worker.h"

#include "formats/base/clock.h"
#include "loader/copy/oddity_report.h"

/* Small enough that a batch and its encoding stay in a core's cache. */
#define DEFAULT_BATCH_BYTES ((uint64_t)256 * 1024)

static uint64_t smaller_limit(uint64_t a, uint64_t b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

cut_limit pump_batch_limit(const options *opts)
{
    cut_limit limit = {opts->batch_size.rows, opts->batch_size.bytes};

    if (!limit.records && !limit.bytes)
        limit.bytes = DEFAULT_BATCH_BYTES;
    limit.records = smaller_limit(limit.records, opts->commit_size.rows);
    limit.bytes = smaller_limit(limit.bytes, opts->commit_size.bytes);
    return limit;
}

void pump_charge(double *total, double *since)
{
    double now = clock_now();

    *total += now - *since;
    *since = now;
}

/* Leaves rows->plan NULL when the feed has no more. */
static int take_payload(payload *rows, pump *p, feed *f, double *since, error *err)
{
    rows->plan = NULL;
    p->parcel.from = NULL;
    if (run_is_stopping(p->run))
        return error_stopped(err);

    int status = feed_next(&p->parcel, f, err);
    pump_charge(&p->waits.input, since);
    if (status || !p->parcel.from)
        return status;
    if (encode_batch(rows, &p->encoder, &p->parcel.batch, p->parcel.from, err) ||
        oddity_report(p->run, rows, p->parcel.from, err))
        return -1;
    pump_charge(&p->waits.client, since);
    return 0;
}

bool pump_commit_is_due(const lane *l, feed *f, amount size)
{
    uint64_t records = l->pending.rows + l->pending.rejected + l->pending.skipped + l->copy_rows;

    return ((size.rows && records >= size.rows) ||
            (size.bytes && l->pending.bytes >= size.bytes)) &&
           !atomic_load(&f->holds_commits);
}

static int deliver(pump *p, const payload *rows, feed *f, lane *l, amount commit_size, error *err)
{
    if (lane_send(l, rows, err))
        return -1;
    atomic_fetch_add(&p->run->rows, rows->rows);
    atomic_fetch_add(&p->run->bytes, rows->input_bytes);
    if (!pump_commit_is_due(l, f, commit_size))
        return !l->plan && l->unrecorded.ranges.length > PUMP_UNRECORDED_BYTES ? lane_record(l, err)
                                                                               : 0;
    if (lane_end_copy(l, err))
        return -1;
    return run_is_stopping(p->run) ? error_stopped(err) : lane_commit(l, err);
}

int pump_drain(pump *p, feed *f, lane *l, amount commit_size, error *err)
{
    double since = clock_now();
    payload rows;

    for (;;) {
        if (take_payload(&rows, p, f, &since, err))
            return -1;
        if (!rows.plan)
            return 0;
        if (deliver(p, &rows, f, l, commit_size, err))
            return -1;
        pump_charge(&p->waits.server, &since);
    }
}

void pump_drain_in_turn(pump *p, feed *f, lane *l, amount commit_size)
{
    double since = clock_now();
    payload rows;
    error err;

    do {
        int status = take_payload(&rows, p, f, &since, &err);

        if (p->parcel.from)
            feed_await_turn(f, &p->parcel);
        if (status == 0 && rows.plan && !run_is_stopping(p->run))
            status = deliver(p, &rows, f, l, commit_size, &err);
        if (status)
            run_fail(p->run, &err);
        if (p->parcel.from)
            feed_pass_turn(f);
        pump_charge(l->conn ? &p->waits.server : &p->waits.client, &since);
    } while (p->parcel.from);
}

void pump_finish(pump *p)
{
    result *res = run_lock(p->run);

    res->waits.input += p->waits.input;
    res->waits.client += p->waits.client;
    res->waits.server += p->waits.server;
    run_unlock(p->run);
    p->waits = (result_waits){0};
    buffer_free(&p->parcel.batch.data);
    encoder_free(&p->encoder);
}
