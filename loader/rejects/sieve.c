#include "loader/rejects/sieve.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/ledger/cursor.h"
#include "loader/pg/quote.h"
#include "loader/rejects/orphans.h"

/* A stretch doubles while all goes well. Each costs a savepoint, and a failure costs it all again.
 */
#define MOST_BATCHES 256
#define MOST_BYTES ((uint64_t)16 * 1024 * 1024)

/* With more savepoints than this that wrote, a transaction slows down every other one's snapshots.
 */
#define SAVEPOINT_LIMIT 64

#define SQLSTATE_FOREIGN_KEY "23503"

/* A row of the current batch that has been set aside. */
typedef struct aside {
    uint64_t line;
    size_t offset, length; /* in `packed` */
} aside;

typedef struct sieve {
    sifter sifter; /* first, so that a sifter is a sieve */
    pump *pump;
    feed *feed;
    trial trial;
    rejects *rejects;
    amount commit_size;
    orphans orphans;
    double since;

    parcel stretch[MOST_BATCHES];
    size_t count, goal;
    uint64_t bytes;
    size_t stride; /* how many rows of a failed batch to try at once */
    bool is_crowded;

    /* The current batch's rejects, in any order, and then the stretch's, in the input's. */
    source *from;
    buffer asides, packed, places, sql;
    size_t next_aside;
    buffer bundle;
    uint64_t bundled;
} sieve;

/* Setting rows aside */

static size_t count_asides(const sieve *s)
{
    return s->asides.length / sizeof(aside);
}

static aside *aside_at(const sieve *s, size_t index)
{
    return (aside *)(void *)s->asides.data + index;
}

static void set_aside(sieve *s, const char *raw, size_t length, uint64_t line, error *why)
{
    size_t offset = s->packed.length;

    error_at(why, s->from->name, line);
    rejects_pack(&s->packed, s->from, raw, length, why);
    buffer_append(&s->asides, &(aside){line, offset, s->packed.length - offset}, sizeof(aside));
}

static int compare_asides(const void *one, const void *other)
{
    const aside *a = one;
    const aside *b = other;

    return (a->line > b->line) - (a->line < b->line);
}

static int bundle_asides(sieve *s, error *err)
{
    size_t count = count_asides(s);

    if (buffer_check(&s->asides, err) || buffer_check(&s->packed, err))
        return -1;
    if (count)
        qsort(s->asides.data, count, sizeof(aside), compare_asides);
    for (size_t i = 0; i < count; i++)
        buffer_append(&s->bundle, s->packed.data + aside_at(s, i)->offset, aside_at(s, i)->length);
    s->bundled += count;
    return buffer_check(&s->bundle, err);
}

static int reject_record(sifter *self, const row *bad, error *err)
{
    set_aside((sieve *)self, bad->raw, bad->raw_length, bad->line, err);
    return 0;
}

static bool has_record(sifter *self, const row *r)
{
    sieve *s = (sieve *)self;
    bool has = s->next_aside < count_asides(s) && aside_at(s, s->next_aside)->line == r->line;

    s->next_aside += has;
    return has;
}

static bool is_ascii(const field *value)
{
    for (uint32_t i = 0; i < value->length; i++)
        if (value->text[i] & 0x80)
            return false;
    return true;
}

/* A cast is never stricter than COPY. What it accepts, or can't be asked, goes as text. */
static int judge_value(bool *is_bad, sifter *self, const row *r, const copy_column *column,
                       error *err)
{
    sieve *s = (sieve *)self;
    lane *l = s->trial.lane;
    const field *value = &r->fields[column->field];

    if (!l->conn || value->kind != FIELD_VALUE || !is_ascii(value))
        return 0;
    if (lane_end_copy(l, err))
        return -1;
    buffer_clear(&s->sql);
    buffer_puts(&s->sql, "SAVEPOINT probe; SELECT ");
    quote_literal_slice(&s->sql, value->text, value->length);
    buffer_printf(&s->sql, "::%s IS NULL; RELEASE probe", column->info->type_name);
    if (pg_execute_buffer(l->conn, &s->sql, err) == 0)
        return 0;
    if (err->kind != ERROR_FAILED)
        return -1;
    error_column(err, column->info->name);
    *is_bad = strncmp(err->sqlstate, "22", 2) == 0;
    if (*is_bad)
        set_aside(s, r->raw, r->raw_length, r->line, err);
    return pg_execute(l->conn, "ROLLBACK TO probe; RELEASE probe", err);
}

/* The ledger gets a batch's range only once its stretch has gone through. */
static int encode(payload *rows, sieve *s, parcel *p, error *err)
{
    s->from = p->from;
    s->next_aside = 0;
    buffer_clear(&s->asides);
    buffer_clear(&s->packed);
    pump_charge(&s->pump->waits.server, &s->since);
    if (encode_batch(rows, &s->pump->encoder, &p->batch, p->from, err))
        return -1;
    pump_tell_of_oddities(s->pump->run, rows, p->from);
    pump_charge(&s->pump->waits.client, &s->since);
    return 0;
}

/* A batch that has failed */

static const row_place *place_at(const sieve *s, size_t index)
{
    return (const row_place *)(const void *)s->places.data + index;
}

/* Each row's "line" is its number in the batch, from 1, so that an error names it. */
static int try_rows(sieve *s, const payload *all, size_t first, size_t count, error *err)
{
    size_t start = place_at(s, first)->offset;
    size_t end = first + count < all->rows ? place_at(s, first + count)->offset : all->length;
    line_run place = {0, first + 1, ""};
    payload some = {.plan = all->plan,
                    .binary = all->binary,
                    .data = all->data + start,
                    .length = end - start,
                    .rows = count,
                    .runs = &place,
                    .run_count = 1};

    return lane_send(s->trial.lane, &some, err) ? -1 : lane_end_copy(s->trial.lane, err);
}

static int take_failed_row(sieve *s, size_t index, error *why, error *err)
{
    const row_place *place = place_at(s, index);

    if (s->from->plan->table->refers_to_itself && strcmp(why->sqlstate, SQLSTATE_FOREIGN_KEY) == 0)
        return orphans_add(&s->orphans, s->from, place, why, err);
    set_aside(s, place->raw, place->raw_length, place->line, why);
    return 0;
}

/* A row is rejected only when it is the first of those that failed, so no other can be to blame. */
static int sift_rows(sieve *s, const payload *rows, error *err)
{
    size_t suspect = rows->rows;

    for (size_t at = 0; at < rows->rows;) {
        size_t most = at < suspect ? suspect - at : at == suspect ? 1 : rows->rows - at;
        size_t count = most < s->stride ? most : s->stride;

        if (try_rows(s, rows, at, count, err) == 0) {
            if (trial_keep(&s->trial, err))
                return -1;
            s->stride = count < s->stride ? s->stride : 2 * count;
            at += count;
            continue;
        }

        error why = *err;
        size_t named = why.line > at && why.line <= at + count ? why.line - 1 : rows->rows;
        if (!trial_blames_row(&why))
            return error_at(err, s->from->name, named < rows->rows ? place_at(s, named)->line : 0);
        if (trial_undo(&s->trial, err))
            return -1;
        if (count == 1 || named == at) {
            if (take_failed_row(s, at++, &why, err))
                return -1;
            s->stride = s->stride > 1 ? s->stride / 2 : 1;
        } else if (named < rows->rows) {
            suspect = named;
        } else {
            s->stride = count / 2;
        }
    }
    return 0;
}

/* However many pieces it went in, it counts as one batch. */
static int sift_batch(sieve *s, parcel *p, error *err)
{
    result_table *pending = &s->trial.lane->pending;
    result_table before = *pending;
    payload rows;

    s->sifter.places = &s->places;
    int status =
        encode(&rows, s, p, err) || buffer_check(&s->places, err) || sift_rows(s, &rows, err);
    s->sifter.places = NULL;
    if (status)
        return -1;
    pending->skipped += rows.skipped;
    pending->bytes += rows.input_bytes;
    pending->binary_batches = before.binary_batches + rows.binary;
    pending->text_batches = before.text_batches + !rows.binary;
    s->trial.kept = *pending;
    return bundle_asides(s, err);
}

/* Stretches */

static int sift_stretch(sieve *s, error *err)
{
    buffer_clear(&s->bundle);
    s->bundled = 0;
    s->goal = 1;
    if (!trial_blames_row(err) || trial_undo(&s->trial, err))
        return -1;
    for (size_t i = 0; i < s->count; i++)
        if (sift_batch(s, &s->stretch[i], err))
            return -1;
    return 0;
}

static int publish_bundle(sieve *s, error *err)
{
    lane *l = s->trial.lane;

    if (buffer_check(&s->bundle, err) ||
        rejects_write(s->bundle.data, s->bundle.length, s->rejects, err))
        return -1;
    if (ledger_is_kept(l->ledger))
        buffer_append(&l->unrecorded.rejects, s->bundle.data, s->bundle.length);
    l->pending.rejected += s->bundled;
    s->trial.kept.rejected += s->bundled;
    buffer_clear(&s->bundle);
    s->bundled = 0;
    return 0;
}

static bool commits_in_parts(const sieve *s)
{
    return s->commit_size.rows || s->commit_size.bytes;
}

static int commit_if_due(sieve *s, error *err)
{
    lane *l = s->trial.lane;
    run *r = s->pump->run;
    bool is_crowded = s->trial.savepoints >= SAVEPOINT_LIMIT - 4 && l->conn;

    if (pump_commit_is_due(l, s->feed,
                           is_crowded && commits_in_parts(s) ? (amount){.bytes = 1}
                                                             : s->commit_size)) {
        if (run_is_stopping(r))
            return error_stopped(err);
        return rejects_sync(s->rejects, err) ? -1 : trial_commit(&s->trial, err);
    }
    if (is_crowded && !commits_in_parts(s) && !s->is_crowded)
        run_debug(r, "this transaction has many savepoints; --commit-size would spare the server");
    s->is_crowded = is_crowded;
    if (l->unrecorded.ranges.length + l->unrecorded.rejects.length <= PUMP_UNRECORDED_BYTES)
        return 0;
    return lane_record(l, err) ? -1 : trial_keep(&s->trial, err);
}

/* `status` is that of sending the stretch, and *err is then why it failed. */
static int end_stretch(sieve *s, int status, error *err)
{
    lane *l = s->trial.lane;

    if (status == 0 && lane_end_copy(l, err) == 0) {
        if (trial_keep(&s->trial, err))
            return -1;
        s->goal = 2 * s->goal < MOST_BATCHES ? 2 * s->goal : MOST_BATCHES;
    } else if (sift_stretch(s, err)) {
        return -1;
    }
    for (size_t i = 0; i < s->count && ledger_is_kept(l->ledger); i++) {
        const parcel *p = &s->stretch[i];

        ledger_part_add(&l->unrecorded, cursor_range(&p->batch, p->from->unit, p->from->seed));
    }
    s->count = s->bytes = 0;
    return publish_bundle(s, err) ? -1 : commit_if_due(s, err);
}

static int send_batch(sieve *s, parcel *p, error *err)
{
    payload rows;

    if (encode(&rows, s, p, err) || bundle_asides(s, err))
        return -1;
    rows.range.count = 0;
    return lane_send(s->trial.lane, &rows, err);
}

static bool is_stretch_full(sieve *s)
{
    return s->count >= s->goal || s->bytes + s->bundle.length >= MOST_BYTES ||
           pump_commit_is_due(s->trial.lane, s->feed, s->commit_size);
}

static int drain(sieve *s, error *err)
{
    run *r = s->pump->run;

    for (;;) {
        parcel *p = &s->stretch[s->count];

        pump_charge(&s->pump->waits.server, &s->since);
        if (run_is_stopping(r))
            return error_stopped(err);
        if (feed_next(p, s->feed, err))
            return -1;
        pump_charge(&s->pump->waits.input, &s->since);
        if (!p->from)
            return s->count ? end_stretch(s, 0, err) : 0;
        if (trial_begin(&s->trial, err))
            return -1;
        s->count++;
        s->bytes += p->batch.data.length;
        atomic_fetch_add(&r->rows, p->batch.records);
        atomic_fetch_add(&r->bytes, p->batch.data.length);

        int status = send_batch(s, p, err);
        if ((status || is_stretch_full(s)) && end_stretch(s, status, err))
            return -1;
    }
}

static int reject_orphan(void *context, const source *from, const char *raw, size_t length,
                         const error *why, error *err)
{
    sieve *s = context;

    rejects_pack(&s->bundle, from, raw, length, why);
    s->bundled++;
    return publish_bundle(s, err);
}

static void free_sieve(sieve *s)
{
    buffer *buffers[] = {&s->asides, &s->packed, &s->places, &s->sql, &s->bundle};

    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    for (size_t i = 0; i < MOST_BATCHES; i++)
        buffer_free(&s->stretch[i].batch.data);
    orphans_free(&s->orphans);
    free(s);
}

int sieve_drain(pump *p, feed *f, lane *l, rejects *all, amount commit_size, error *err)
{
    sieve *s = calloc(1, sizeof *s);

    if (!s)
        return error_no_memory(err);
    s->sifter = (sifter){reject_record, judge_value, has_record, NULL};
    s->pump = p;
    s->feed = f;
    s->trial.lane = l;
    s->rejects = all;
    s->commit_size = commit_size;
    s->since = clock_now();
    s->goal = 4;
    s->stride = SIZE_MAX;

    p->encoder.sifter = &s->sifter;
    int status = drain(s, err);
    p->encoder.sifter = NULL;
    if (status == 0)
        status = orphans_settle(&s->orphans, &s->trial, &p->encoder, reject_orphan, s, err);
    if (status == 0 && commits_in_parts(s))
        status = rejects_sync(all, err);
    free_sieve(s);
    return status;
}
