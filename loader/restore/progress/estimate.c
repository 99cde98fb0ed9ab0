/*
 * The time that a restore has left, and what it is doing.
 *
 * Each piece of work has an expected cost, from its table's rows and bytes. The pace of the work
 * that is finished scales those costs, for each kind of work by itself. The server's account of a
 * running build corrects its cost. No time is given while any of the work is unknown, waits for
 * someone else, or has far outlasted its cost with no word from the server.
 *
 * An earlier run's time, if there is one, stands in for unknown work, and counts most at the start.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/report/printable.h"
#include "loader/restore/restore_private.h"

/* Seconds of one connection, as measured on the benchmark's warehouse. Only their ratios matter. */
#define SECONDS_TO_LOAD_A_BYTE 16e-9
#define SHARE_WITH_MODULE 0.55
#define SECONDS_TO_SCAN_A_BYTE 1e-9
#define SECONDS_TO_INDEX_A_ROW 0.85e-6
#define SECONDS_TO_CHECK_A_ROW 0.45e-6
#define SECONDS_TO_SAMPLE_A_BYTE 60e-9
#define SECONDS_FOR_A_STATEMENT 0.5e-3
#define SAMPLED_ROWS 30000

#define BUSY_SHARE 0.9 /* of the connections, since tasks wait for each other's locks */
#define USUAL_ROW_BYTES 100
#define USUAL_SHARE_OF_DATA 0.4 /* of a restore's time, where its indexes are not yet known */

/* A ratio is trusted once it rests on this much. */
#define ENOUGH_SECONDS 0.5
#define ENOUGH_BYTES 1e6
#define ENOUGH_PART 0.2

/* What the restore has read, as ratios for the tables that it hasn't. */
typedef struct reading {
    double expansion; /* bytes of rows for each that is stored, or 0 */
    double row_bytes;
} reading;

typedef struct totals {
    double done[SPAN_KINDS], spent[SPAN_KINDS]; /* expected and real seconds of finished work */
    double left[SPAN_KINDS];                    /* expected seconds of work that has not begun */
} totals;

static double as_double(const _Atomic uint64_t *count)
{
    return (double)atomic_load(count);
}

static double bytes_to_read(const table_state *table, reading so_far)
{
    double stored = as_double(&table->stored), passed = as_double(&table->passed);
    double expansion = passed > ENOUGH_BYTES  ? as_double(&table->read_bytes) / passed
                       : so_far.expansion > 0 ? so_far.expansion
                                              : as_double(&table->size) / fmax(stored, 1);

    return fmax(stored - passed, 0) * expansion;
}

static double expected_seconds(const planned_work *work, reading so_far)
{
    if (!work->table)
        return SECONDS_FOR_A_STATEMENT;

    double read = as_double(&work->table->read_bytes), rows = as_double(&work->table->read_rows);
    double bytes = read + bytes_to_read(work->table, so_far);
    double row_bytes = rows > 0 ? read / rows : so_far.row_bytes;

    if (bytes <= 0)
        bytes = as_double(&work->table->size);
    rows = bytes / fmax(row_bytes, 1);
    if (work->kind == SPAN_ANALYZE)
        return SECONDS_FOR_A_STATEMENT +
               SECONDS_TO_SAMPLE_A_BYTE * fmin(rows, SAMPLED_ROWS) * row_bytes;
    return SECONDS_FOR_A_STATEMENT + SECONDS_TO_SCAN_A_BYTE * bytes +
           rows * (work->kind == SPAN_INDEX ? SECONDS_TO_INDEX_A_ROW * work->weight
                                            : SECONDS_TO_CHECK_A_ROW);
}

static bool is_running(const restore_progress *p, const planned_work *work)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->activities[i].work == work)
            return true;
    return false;
}

static totals add_up(const restore_progress *p, reading so_far, double bytes, double now)
{
    double load = SECONDS_TO_LOAD_A_BYTE * (p->has_module ? SHARE_WITH_MODULE : 1);
    totals sum = {.done[SPAN_DATA] = load * bytes, .spent[SPAN_DATA] = p->data_seconds};

    for (size_t i = 0; i < p->count; i++)
        if (p->activities[i].since > 0 && p->activities[i].kind == SPAN_DATA)
            sum.spent[SPAN_DATA] += now - p->activities[i].since;
    for (const planned_work *work = p->work; work; work = work->next) {
        if (work->kind == SPAN_DATA) {
            sum.left[SPAN_DATA] += load * bytes_to_read(work->table, so_far);
        } else if (work->seconds > 0) {
            sum.done[work->kind] += expected_seconds(work, so_far);
            sum.spent[work->kind] += work->seconds;
        } else if (!work->is_done && !is_running(p, work)) {
            sum.left[work->kind] += expected_seconds(work, so_far);
        }
    }
    return sum;
}

/* Real seconds for each expected one. A kind of which little is done leans on the others' pace. */
static double find_pace(const totals *sum, span_kind kind)
{
    double done = ENOUGH_SECONDS, spent = ENOUGH_SECONDS;
    double trust = ENOUGH_SECONDS + sum->left[kind] / 2;

    for (size_t i = 0; i < SPAN_KINDS; i++) {
        done += sum->done[i];
        spent += sum->spent[i];
    }
    return (sum->spent[kind] + trust * spent / done) / (sum->done[kind] + trust);
}

/* Negative if it can't be known. */
static double seconds_left_of(const activity *running, double expected, double now)
{
    const double trust = 0.25;
    double elapsed = now - running->since;

    if (running->part > 0)
        return (1 - running->part) * (elapsed + trust * expected) / (running->part + trust);
    if (elapsed > 2 * expected + 1)
        return -1;
    return fmax(expected - elapsed, 0.2 * elapsed);
}

/* Also gives the time that the longest of the running statements still needs. */
static double estimate_from_costs(double *longest, const restore_context *rs, double now)
{
    const restore_progress *p = &rs->progress;
    double bytes = as_double(&rs->run->bytes), passed = as_double(&rs->run->done);
    reading so_far = {passed > ENOUGH_BYTES && bytes > passed ? bytes / passed : 0,
                      bytes > 0 ? bytes / fmax(as_double(&rs->run->rows), 1) : USUAL_ROW_BYTES};
    totals sum = add_up(p, so_far, bytes, now);
    bool is_known = p->is_planned && !p->has_views && !p->is_cluster;
    double left = 0;

    for (span_kind kind = 0; kind < SPAN_KINDS; kind++)
        left += sum.left[kind] * find_pace(&sum, kind);
    for (const activity *running = p->activities; running < p->activities + p->count; running++) {
        if (!running->work)
            continue;

        double expected = expected_seconds(running->work, so_far) * find_pace(&sum, running->kind);
        double own = seconds_left_of(running, expected, now);

        is_known &= own >= 0;
        left += fmax(own, 0);
        *longest = fmax(*longest, own);
    }
    return is_known && left > 0 ? fmax(left / fmax(BUSY_SHARE * (double)rs->jobs, 1), *longest)
                                : -1;
}

/* From 0 to 1, or negative if the dump's size isn't known. */
static double part_read(const run *r)
{
    double total = as_double(&r->total);

    return total > 0 ? fmin(as_double(&r->done) / total, 1) : -1;
}

/* The earlier run's time, in proportion to the rows. It is negative once that has passed. */
static double estimate_from_history(const run *r, double elapsed)
{
    double part = part_read(r);
    double growth = as_double(&r->bytes) / fmax((double)r->earlier.bytes, 1);

    if ((double)r->earlier.bytes < ENOUGH_BYTES)
        return r->earlier.seconds - elapsed;
    return r->earlier.seconds * (part > ENOUGH_PART ? growth / part : fmax(growth, 1)) - elapsed;
}

/* Names the statement that waits, or else the oldest. Returns whether one waits. */
static bool describe(run_estimate *out, const restore_progress *p)
{
    const activity *shown = NULL;
    buffer text = {0};

    for (const activity *running = p->activities; running < p->activities + p->count; running++)
        if (running->since > 0 &&
            (!shown || (!shown->wait[0] == !running->wait[0] ? running->since < shown->since
                                                             : running->wait[0] != '\0')))
            shown = running;
    if (!shown)
        return false;
    if (shown->wait[0])
        buffer_printf(&text, "waiting for %s: ", shown->wait);
    printable_line(&text, shown->object);
    snprintf(out->activity, sizeof out->activity, "%s", buffer_text(&text));
    buffer_free(&text);
    return shown->wait[0];
}

void progress_estimate(run_estimate *out, void *context)
{
    restore_context *rs = context;
    restore_progress *p = &rs->progress;
    double now = clock_now(), elapsed = now - rs->carryover->started;
    double read = part_read(rs->run), longest = 0;

    pthread_mutex_lock(&p->lock);

    double left = estimate_from_costs(&longest, rs, now);
    double by_history = estimate_from_history(rs->run, elapsed);

    /* The further this run has come, the more its own costs count. */
    if (by_history > 0 && left > 0)
        left = (left * by_history + elapsed * left) / (elapsed + left);
    else if (by_history > 0)
        left = fmax(by_history, longest);
    else if (!p->has_schema && !p->is_planned && read > 0 && read < 1)
        left = elapsed * (1 - read) / read;
    if (describe(out, p))
        left = -1;

    /* It never goes back, and is never whole while there is work. */
    double fraction = left > 0 ? elapsed / (elapsed + left) : read * USUAL_SHARE_OF_DATA;
    if (elapsed > ENOUGH_SECONDS)
        p->shown_fraction = fmax(p->shown_fraction, fmin(fraction, 0.99));
    out->fraction = fraction < 0 && p->shown_fraction <= 0 ? -1 : p->shown_fraction;
    out->seconds_left = elapsed > ENOUGH_SECONDS ? left : -1;
    pthread_mutex_unlock(&p->lock);
}
