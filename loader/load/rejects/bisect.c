#include "loader/load/rejects/bisect.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/copy/oddity_report.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/load/rejects/check_value.h"
#include "loader/load/rejects/orphans.h"
#include "loader/load/rejects/precheck.h"

/* A stretch doubles while all goes well. Each costs a savepoint, and a failure costs it all again.
 */
#define MOST_BATCHES 256
#define MOST_BYTES ((uint64_t)16 * 1024 * 1024)

/* With more savepoints than this that wrote, a transaction slows down every other one's snapshots.
 */
#define SAVEPOINT_LIMIT 64

/* Suspicion ends once it has been wrong this many times more than it has been right. */
#define MOST_FALSE_ALARMS 16

/* A row that has been set aside, and is not yet in the bundle. */
typedef struct aside {
    uint64_t batch, line;
    size_t offset, length; /* in `packed` */
} aside;

/* A row that was left out on trust. The doubt's text and then its value are in `held_texts`. */
typedef struct held {
    const parcel *parcel;
    const char *raw;
    size_t raw_length;
    doubt doubt;
} held;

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
    int64_t false_alarms;

    /*
     * A probe interrupts the COPY, so doubtful rows are held until their stretch ends. If one
     * proves good the stretch has to go again, and from then on each is probed as it is met.
     */
    bool holds_doubts;
    buffer helds, held_texts;

    /* Rejects in any order, and then the stretch's, in the input's. */
    const parcel *current;
    source *from;
    buffer asides, packed, places;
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
    buffer_append(&s->asides, &(aside){s->current->number, line, offset, s->packed.length - offset},
                  sizeof(aside));
}

static int compare_asides(const void *one, const void *other)
{
    const aside *a = one;
    const aside *b = other;

    if (a->batch != b->batch)
        return a->batch > b->batch ? 1 : -1;
    return (a->line > b->line) - (a->line < b->line);
}

static void forget_asides(sieve *s)
{
    buffer_clear(&s->asides);
    buffer_clear(&s->packed);
    buffer_clear(&s->helds);
    buffer_clear(&s->held_texts);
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
    forget_asides(s);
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

static bool suspects_record(sifter *self, const row *r)
{
    sieve *s = (sieve *)self;

    return s->false_alarms < MOST_FALSE_ALARMS && suspect_row(r, s->from->plan);
}

static int judge_now(bool *is_bad, sieve *s, const held *h, error *err)
{
    if (probe_row(is_bad, s->trial.lane, &h->doubt, err))
        return -1;
    if (*is_bad)
        set_aside(s, h->raw, h->raw_length, h->doubt.place.line, err);
    if (!h->doubt.column)
        s->false_alarms += *is_bad ? -1 : 1;
    return 0;
}

static int judge_record(bool *is_bad, sifter *self, const row *r, const copy_column *column,
                        const char *text, size_t length, error *err)
{
    sieve *s = (sieve *)self;
    doubt d = {s->from->plan, {0, r->line, s->from->name}, text, length, NULL, {"", 0, FIELD_NULL}};

    if (column) {
        d.column = column->info;
        d.value = r->fields[column->field];
    }

    held h = {s->current, r->raw, r->raw_length, d};
    if (!s->holds_doubts)
        return judge_now(is_bad, s, &h, err);
    *is_bad = true;
    buffer_append(&s->helds, &h, sizeof h);
    buffer_append(&s->held_texts, text, length);
    buffer_append(&s->held_texts, d.value.text, d.value.length);
    return 0;
}

/* Stops at the first that proves good. */
static int judge_held(bool *are_bad, sieve *s, error *err)
{
    const char *text = s->held_texts.data;

    *are_bad = true;
    if (buffer_check(&s->helds, err) || buffer_check(&s->held_texts, err))
        return -1;
    for (size_t at = 0; *are_bad && at < s->helds.length; at += sizeof(held)) {
        held *h = (held *)(void *)(s->helds.data + at);

        h->doubt.text = text;
        h->doubt.value.text = text + h->doubt.length;
        text += h->doubt.length + h->doubt.value.length;
        s->current = h->parcel;
        s->from = h->parcel->from;
        if (judge_now(are_bad, s, h, err))
            return -1;
    }
    return 0;
}

/* The ledger gets a batch's range only once its stretch has gone through. */
static int encode(payload *rows, sieve *s, parcel *p, error *err)
{
    s->from = p->from;
    s->current = p;
    s->next_aside = count_asides(s);
    pump_charge(&s->pump->waits.server, &s->since);
    if (encode_batch(rows, &s->pump->encoder, &p->batch, p->from, err) ||
        oddity_report(s->pump->run, rows, p->from, err))
        return -1;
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

    if (s->from->plan->table->refers_to_itself && trial_lacks_parent(why))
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
    bool held_doubts = s->holds_doubts;

    forget_asides(s);
    buffer_clear(&s->bundle);
    s->bundled = 0;
    s->goal = 1;
    s->holds_doubts = false;
    if (trial_undo(&s->trial, err))
        return -1;
    for (size_t i = 0; i < s->count; i++)
        if (sift_batch(s, &s->stretch[i], err))
            return -1;
    s->holds_doubts = held_doubts;
    return 0;
}

/* The server has taken all that it was sent. */
static int keep_stretch(sieve *s, error *err)
{
    bool are_bad;

    if (judge_held(&are_bad, s, err))
        return -1;
    if (!are_bad) {
        s->holds_doubts = false;
        return sift_stretch(s, err);
    }
    s->goal = 2 * s->goal < MOST_BATCHES ? 2 * s->goal : MOST_BATCHES;
    return bundle_asides(s, err) ? -1 : trial_keep(&s->trial, err);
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
        if (keep_stretch(s, err))
            return -1;
    } else if (!trial_blames_row(err) || sift_stretch(s, err)) {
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

    if (encode(&rows, s, p, err))
        return -1;
    rows.range.count = 0;
    return lane_send(s->trial.lane, &rows, err);
}

static bool is_stretch_full(sieve *s)
{
    return s->count >= s->goal || s->bytes + s->packed.length + s->helds.length >= MOST_BYTES ||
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
    buffer *buffers[] = {&s->asides, &s->packed, &s->places, &s->bundle, &s->helds, &s->held_texts};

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
    s->sifter = (sifter){reject_record, suspects_record, judge_record, has_record, NULL};
    s->pump = p;
    s->feed = f;
    s->trial.lane = l;
    s->rejects = all;
    s->commit_size = commit_size;
    s->since = clock_now();
    s->holds_doubts = l->conn != NULL;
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
