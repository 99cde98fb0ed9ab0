/*
 * Finds the rows that the server refuses, sets them aside, and loads all the others.
 *
 * A COPY fails as a whole, so a worker sends its batches under a savepoint and keeps them in memory
 * until the server has accepted them. The number of batches under one savepoint doubles while all
 * goes well. A row that the client can tell is bad is left out on the way. So is one that it only
 * suspects, and the server is asked about that row by itself before the savepoint is released. If
 * such a row proves good, the batches are sent again.
 *
 * When a COPY fails through a row's fault, the worker rolls back to the savepoint and sends each
 * batch again in pieces. If the error names a row, the next piece ends just before it. Otherwise
 * the piece is halved. Each piece that passes is kept, by moving the savepoint up.
 *
 * That is safe for these reasons:
 *
 * 1. A row is rejected only if it fails as the first row of its piece, when every earlier row has
 *    been kept or rejected. So no other row of the piece can be to blame, and the input's order
 *    decides which of two duplicates stays. A row whose parent in the same table may still come
 *    waits in orphans.c.
 * 2. Only an error that sqlstate_blames_row() accepts can reject a row. Any other fails the load.
 * 3. Constraints are immediate under the savepoint, so none can fail later, at the commit.
 * 4. A savepoint's rejects are written, counted and added to the ledger only when all its batches
 *    are settled, so a rollback can't list a row twice. The rejects file is synced before the
 *    commit that leaves those rows out.
 *
 * Each worker has a reject_bisect and a writer of its own. Only the batch source and the rejects
 * file are shared.
 */
#include "loader/load/rejects/bisect.h"

#include <assert.h>
#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/copy/oddity_report.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/load/rejects/check_value.h"
#include "loader/load/rejects/orphans.h"
#include "loader/load/rejects/precheck.h"
#include "loader/pg/sqlstate.h"

/* The most under one savepoint. Larger ones are cheaper, but a failure sends it all again. */
#define MOST_BATCHES 256
#define MOST_BYTES ((uint64_t)16 * 1024 * 1024)

/* With more savepoints than this that wrote, a transaction slows down every other one's snapshots.
 */
#define SAVEPOINT_LIMIT 64

/* Suspicion ends once it has been wrong this many times more than it has been right. */
#define MOST_FALSE_ALARMS 16

/* A row that has been set aside, and is not yet in the block. */
typedef struct rejected_row {
    uint64_t batch, line;
    size_t offset, length; /* in `packed` */
} rejected_row;

/* A row that was left out on trust. Its text and then its value are in `check_texts`. */
typedef struct pending_check {
    const numbered_batch *numbered;
    const char *raw;
    size_t raw_length;
    value_check check;
} pending_check;

typedef struct reject_bisect {
    reject_hooks hooks; /* first, so that a pointer to it is one to the whole */
    copy_worker *worker;
    batch_source *batches;
    savepoint savepoint;
    rejects *rejects;
    amount commit_size;
    orphans orphans;
    double since;

    numbered_batch in_savepoint[MOST_BATCHES];
    size_t count, goal;
    uint64_t bytes;
    size_t stride; /* how many rows of a failed batch to try at once */
    bool is_crowded;
    int64_t false_alarms;

    /*
     * A check interrupts the COPY, so suspect rows wait until their savepoint ends. If one proves
     * good the savepoint's batches are sent again, and from then on each is checked as it is met.
     */
    bool defers_checks;
    buffer checks, check_texts;

    /* Rejects in any order, and then the savepoint's, in the input's. */
    const numbered_batch *current;
    input_file *from;
    buffer rejected, packed, places;
    size_t next_rejected;
    buffer block;
    uint64_t block_rows;
} reject_bisect;

/* Setting rows aside */

static size_t count_rejected(const reject_bisect *bisect)
{
    return bisect->rejected.length / sizeof(rejected_row);
}

static rejected_row *rejected_at(const reject_bisect *bisect, size_t index)
{
    return (rejected_row *)(void *)bisect->rejected.data + index;
}

static void reject_row(reject_bisect *bisect, const char *raw, size_t length, uint64_t line,
                       error *why)
{
    size_t offset = bisect->packed.length;

    error_at(why, bisect->from->name, line);
    rejects_pack(&bisect->packed, bisect->from, raw, length, why);
    buffer_append(
        &bisect->rejected,
        &(rejected_row){bisect->current->number, line, offset, bisect->packed.length - offset},
        sizeof(rejected_row));
}

static int compare_rejected(const void *one, const void *other)
{
    const rejected_row *a = one;
    const rejected_row *b = other;

    if (a->batch != b->batch)
        return a->batch > b->batch ? 1 : -1;
    return (a->line > b->line) - (a->line < b->line);
}

static void forget_rejected(reject_bisect *bisect)
{
    buffer_clear(&bisect->rejected);
    buffer_clear(&bisect->packed);
    buffer_clear(&bisect->checks);
    buffer_clear(&bisect->check_texts);
}

static int pack_rejected_rows(reject_bisect *bisect, error *err)
{
    size_t count = count_rejected(bisect);

    if (buffer_check(&bisect->rejected, err) || buffer_check(&bisect->packed, err))
        return -1;
    if (count)
        qsort(bisect->rejected.data, count, sizeof(rejected_row), compare_rejected);
    for (size_t i = 0; i < count; i++)
        buffer_append(&bisect->block, bisect->packed.data + rejected_at(bisect, i)->offset,
                      rejected_at(bisect, i)->length);
    bisect->block_rows += count;
    forget_rejected(bisect);
    return buffer_check(&bisect->block, err);
}

static int reject_record(reject_hooks *self, const row *bad, error *err)
{
    reject_row((reject_bisect *)self, bad->raw, bad->raw_length, bad->line, err);
    return 0;
}

static bool has_record(reject_hooks *self, const row *r)
{
    reject_bisect *bisect = (reject_bisect *)self;
    bool has = bisect->next_rejected < count_rejected(bisect) &&
               rejected_at(bisect, bisect->next_rejected)->line == r->line;

    bisect->next_rejected += has;
    return has;
}

static bool suspects_record(reject_hooks *self, const row *r)
{
    reject_bisect *bisect = (reject_bisect *)self;

    return bisect->false_alarms < MOST_FALSE_ALARMS && precheck_row(r, bisect->from->plan);
}

static int check_now(bool *is_bad, reject_bisect *bisect, const pending_check *pending, error *err)
{
    if (check_value(is_bad, bisect->savepoint.writer, &pending->check, err))
        return -1;
    if (*is_bad)
        reject_row(bisect, pending->raw, pending->raw_length, pending->check.place.line, err);
    if (!pending->check.column)
        bisect->false_alarms += *is_bad ? -1 : 1;
    return 0;
}

static int check_record(bool *is_bad, reject_hooks *self, const row *r, const copy_column *column,
                        const char *text, size_t length, error *err)
{
    reject_bisect *bisect = (reject_bisect *)self;
    value_check check = {bisect->from->plan, {0, r->line, bisect->from->name}, text, length, NULL,
                         {"", 0, FIELD_NULL}};

    if (column) {
        check.column = column->info;
        check.value = r->fields[column->field];
    }

    pending_check pending = {bisect->current, r->raw, r->raw_length, check};
    if (!bisect->defers_checks)
        return check_now(is_bad, bisect, &pending, err);
    *is_bad = true;
    buffer_append(&bisect->checks, &pending, sizeof pending);
    buffer_append(&bisect->check_texts, text, length);
    buffer_append(&bisect->check_texts, check.value.text, check.value.length);
    return 0;
}

/* Stops at the first that proves good. */
static int run_pending_checks(bool *are_bad, reject_bisect *bisect, error *err)
{
    const char *text = bisect->check_texts.data;

    *are_bad = true;
    if (buffer_check(&bisect->checks, err) || buffer_check(&bisect->check_texts, err))
        return -1;
    for (size_t at = 0; *are_bad && at < bisect->checks.length; at += sizeof(pending_check)) {
        pending_check *pending = (pending_check *)(void *)(bisect->checks.data + at);

        pending->check.text = text;
        pending->check.value.text = text + pending->check.length;
        text += pending->check.length + pending->check.value.length;
        bisect->current = pending->numbered;
        bisect->from = pending->numbered->from;
        if (check_now(are_bad, bisect, pending, err))
            return -1;
    }
    return 0;
}

/* The ledger gets a batch's range only once its savepoint has gone through. */
static int encode(encoded_batch *rows, reject_bisect *bisect, numbered_batch *numbered, error *err)
{
    bisect->from = numbered->from;
    bisect->current = numbered;
    bisect->next_rejected = count_rejected(bisect);
    copy_worker_charge(&bisect->worker->waits.server, &bisect->since);
    if (encode_batch(rows, &bisect->worker->encoder, &numbered->batch, numbered->from, err) ||
        oddity_report(bisect->worker->run, rows, numbered->from, err))
        return -1;
    copy_worker_charge(&bisect->worker->waits.client, &bisect->since);
    return 0;
}

/* A batch that has failed */

static const row_place *place_at(const reject_bisect *bisect, size_t index)
{
    return (const row_place *)(const void *)bisect->places.data + index;
}

/* Each row's "line" is its number in the batch, from 1, so that an error names it. */
static int try_rows(reject_bisect *bisect, const encoded_batch *all, size_t first, size_t count,
                    error *err)
{
    size_t start = place_at(bisect, first)->offset;
    size_t end = first + count < all->rows ? place_at(bisect, first + count)->offset : all->length;
    line_run place = {0, first + 1, ""};
    encoded_batch some = {.plan = all->plan,
                          .binary = all->binary,
                          .data = all->data + start,
                          .length = end - start,
                          .rows = count,
                          .runs = &place,
                          .run_count = 1};

    return copy_writer_send(bisect->savepoint.writer, &some, err)
               ? -1
               : copy_writer_end_copy(bisect->savepoint.writer, err);
}

static int take_failed_row(reject_bisect *bisect, size_t index, error *why, error *err)
{
    const row_place *place = place_at(bisect, index);

    if (bisect->from->plan->table->refers_to_itself && savepoint_lacks_parent(why))
        return orphans_add(&bisect->orphans, bisect->from, place, why, err);
    reject_row(bisect, place->raw, place->raw_length, place->line, why);
    return 0;
}

/* A row is rejected only when it is the first of those that failed, so no other can be to blame. */
static int bisect_rows(reject_bisect *bisect, const encoded_batch *rows, error *err)
{
    size_t suspect = rows->rows;

    for (size_t at = 0; at < rows->rows;) {
        size_t most = at < suspect ? suspect - at : at == suspect ? 1 : rows->rows - at;
        size_t count = most < bisect->stride ? most : bisect->stride;

        if (try_rows(bisect, rows, at, count, err) == 0) {
            if (savepoint_keep(&bisect->savepoint, err))
                return -1;
            bisect->stride = count < bisect->stride ? bisect->stride : 2 * count;
            at += count;
            continue;
        }

        error why = *err;
        size_t named = why.line > at && why.line <= at + count ? why.line - 1 : rows->rows;
        if (!sqlstate_blames_row(&why))
            return error_at(err, bisect->from->name,
                            named < rows->rows ? place_at(bisect, named)->line : 0);
        if (savepoint_undo(&bisect->savepoint, err))
            return -1;
        if (count == 1 || named == at) {
            if (take_failed_row(bisect, at++, &why, err))
                return -1;
            bisect->stride = bisect->stride > 1 ? bisect->stride / 2 : 1;
        } else if (named < rows->rows) {
            suspect = named;
        } else {
            bisect->stride = count / 2;
        }
    }
    return 0;
}

/* However many pieces it went in, it counts as one batch. */
static int bisect_batch(reject_bisect *bisect, numbered_batch *numbered, error *err)
{
    result_table *pending = &bisect->savepoint.writer->pending;
    result_table before = *pending;
    encoded_batch rows;

    bisect->hooks.places = &bisect->places;
    int status = encode(&rows, bisect, numbered, err) || buffer_check(&bisect->places, err) ||
                 bisect_rows(bisect, &rows, err);
    bisect->hooks.places = NULL;
    if (status)
        return -1;
    pending->skipped += rows.skipped;
    pending->bytes += rows.input_bytes;
    pending->binary_batches = before.binary_batches + rows.binary;
    pending->text_batches = before.text_batches + !rows.binary;
    bisect->savepoint.kept = *pending;
    return pack_rejected_rows(bisect, err);
}

/* The batches under one savepoint */

static int bisect_batches(reject_bisect *bisect, error *err)
{
    bool deferred_checks = bisect->defers_checks;

    forget_rejected(bisect);
    buffer_clear(&bisect->block);
    bisect->block_rows = 0;
    bisect->goal = 1;
    bisect->defers_checks = false;
    if (savepoint_undo(&bisect->savepoint, err))
        return -1;
    for (size_t i = 0; i < bisect->count; i++)
        if (bisect_batch(bisect, &bisect->in_savepoint[i], err))
            return -1;
    bisect->defers_checks = deferred_checks;
    return 0;
}

/* The server has taken all that it was sent. */
static int keep_savepoint(reject_bisect *bisect, error *err)
{
    bool are_bad;

    if (run_pending_checks(&are_bad, bisect, err))
        return -1;
    if (!are_bad) {
        bisect->defers_checks = false;
        return bisect_batches(bisect, err);
    }
    bisect->goal = 2 * bisect->goal < MOST_BATCHES ? 2 * bisect->goal : MOST_BATCHES;
    return pack_rejected_rows(bisect, err) ? -1 : savepoint_keep(&bisect->savepoint, err);
}

static int publish_reject_block(reject_bisect *bisect, error *err)
{
    copy_writer *writer = bisect->savepoint.writer;

    assert(bisect->count == 0); /* no rollback can take these rejects back */
    if (buffer_check(&bisect->block, err) ||
        rejects_write(bisect->block.data, bisect->block.length, bisect->rejects, err))
        return -1;
    if (ledger_is_kept(writer->ledger))
        buffer_append(&writer->unrecorded.rejects, bisect->block.data, bisect->block.length);
    writer->pending.rejected += bisect->block_rows;
    bisect->savepoint.kept.rejected += bisect->block_rows;
    buffer_clear(&bisect->block);
    bisect->block_rows = 0;
    return 0;
}

static bool commits_in_parts(const reject_bisect *bisect)
{
    return amount_is_limit(bisect->commit_size);
}

static int commit_if_due(reject_bisect *bisect, error *err)
{
    copy_writer *writer = bisect->savepoint.writer;
    run *r = bisect->worker->run;
    bool is_crowded = bisect->savepoint.savepoints >= SAVEPOINT_LIMIT - 4 && writer->conn;

    if (copy_worker_commit_is_due(writer, bisect->batches,
                                  is_crowded && commits_in_parts(bisect) ? (amount){.bytes = 1}
                                                                         : bisect->commit_size)) {
        if (run_is_stopping(r))
            return error_stopped(err);
        return rejects_sync(bisect->rejects, err) ? -1 : savepoint_commit(&bisect->savepoint, err);
    }
    if (is_crowded && !commits_in_parts(bisect) && !bisect->is_crowded)
        run_debug(r, "this transaction has many savepoints; --commit-size would spare the server");
    bisect->is_crowded = is_crowded;
    if (writer->unrecorded.ranges.length + writer->unrecorded.rejects.length <=
        WORKER_UNRECORDED_BYTES)
        return 0;
    return copy_writer_record(writer, err) ? -1 : savepoint_keep(&bisect->savepoint, err);
}

/* `status` is that of sending its batches, and *err is then why it failed. */
static int end_savepoint(reject_bisect *bisect, int status, error *err)
{
    copy_writer *writer = bisect->savepoint.writer;

    if (status == 0 && copy_writer_end_copy(writer, err) == 0) {
        if (keep_savepoint(bisect, err))
            return -1;
    } else if (!sqlstate_blames_row(err) || bisect_batches(bisect, err)) {
        return -1;
    }
    for (size_t i = 0; i < bisect->count && ledger_is_kept(writer->ledger); i++) {
        const numbered_batch *numbered = &bisect->in_savepoint[i];

        ledger_part_add(&writer->unrecorded,
                        cursor_range(&numbered->batch, numbered->from->unit, numbered->from->seed));
    }
    bisect->count = bisect->bytes = 0;
    return publish_reject_block(bisect, err) ? -1 : commit_if_due(bisect, err);
}

static int send_batch(reject_bisect *bisect, numbered_batch *numbered, error *err)
{
    encoded_batch rows;

    if (encode(&rows, bisect, numbered, err))
        return -1;
    rows.range.count = 0;
    return copy_writer_send(bisect->savepoint.writer, &rows, err);
}

static bool is_savepoint_full(reject_bisect *bisect)
{
    return bisect->count >= bisect->goal ||
           bisect->bytes + bisect->packed.length + bisect->checks.length >= MOST_BYTES ||
           copy_worker_commit_is_due(bisect->savepoint.writer, bisect->batches,
                                     bisect->commit_size);
}

static int drain(reject_bisect *bisect, error *err)
{
    run *r = bisect->worker->run;

    for (;;) {
        numbered_batch *numbered = &bisect->in_savepoint[bisect->count];

        assert(bisect->count < MOST_BATCHES);
        copy_worker_charge(&bisect->worker->waits.server, &bisect->since);
        if (run_is_stopping(r))
            return error_stopped(err);
        if (batch_source_next(numbered, bisect->batches, err))
            return -1;
        copy_worker_charge(&bisect->worker->waits.input, &bisect->since);
        if (!numbered->from)
            return bisect->count ? end_savepoint(bisect, 0, err) : 0;
        if (savepoint_begin(&bisect->savepoint, err))
            return -1;
        bisect->count++;
        bisect->bytes += numbered->batch.data.length;
        atomic_fetch_add(&r->rows, numbered->batch.records);
        atomic_fetch_add(&r->bytes, numbered->batch.data.length);

        int status = send_batch(bisect, numbered, err);
        if ((status || is_savepoint_full(bisect)) && end_savepoint(bisect, status, err))
            return -1;
    }
}

static int reject_orphan(void *context, const input_file *from, const char *raw, size_t length,
                         const error *why, error *err)
{
    reject_bisect *bisect = context;

    rejects_pack(&bisect->block, from, raw, length, why);
    bisect->block_rows++;
    return publish_reject_block(bisect, err);
}

static void free_reject_bisect(reject_bisect *bisect)
{
    buffer *buffers[] = {&bisect->rejected, &bisect->packed, &bisect->places,
                         &bisect->block,    &bisect->checks, &bisect->check_texts};

    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    for (size_t i = 0; i < MOST_BATCHES; i++)
        buffer_free(&bisect->in_savepoint[i].batch.data);
    orphans_free(&bisect->orphans);
    free(bisect);
}

int reject_bisect_drain(copy_worker *worker, batch_source *batches, copy_writer *writer,
                        rejects *all, amount commit_size, error *err)
{
    reject_bisect *bisect = calloc(1, sizeof *bisect);

    if (!bisect)
        return error_no_memory(err);
    bisect->hooks = (reject_hooks){reject_record, suspects_record, check_record, has_record, NULL};
    bisect->worker = worker;
    bisect->batches = batches;
    bisect->savepoint.writer = writer;
    bisect->rejects = all;
    bisect->commit_size = commit_size;
    bisect->since = clock_now();
    bisect->defers_checks = writer->conn != NULL;
    bisect->goal = 4;
    bisect->stride = SIZE_MAX;

    worker->encoder.hooks = &bisect->hooks;
    int status = drain(bisect, err);
    worker->encoder.hooks = NULL;
    if (status == 0)
        status = orphans_settle(&bisect->orphans, &bisect->savepoint, &worker->encoder,
                                reject_orphan, bisect, err);
    if (status == 0 && commits_in_parts(bisect))
        status = rejects_sync(all, err);
    free_reject_bisect(bisect);
    return status;
}
