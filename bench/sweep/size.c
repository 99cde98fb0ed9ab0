#include "bench/sweep/size.h"

#include <math.h>

#include "bench/sweep/load.h"
#include "bench/sweep/sample.h"
#include "bench/sweep/table.h"
#include "formats/base/clock.h"

#define FIRST_ROWS 2000
#define MOST_GROWTH 8
#define LEAST_GROWTH 1.25  /* that is worth another probe */
#define LARGEST_SAMPLE 1e9 /* bytes */

/* Of the time left, what the baseline's pace may fill. Some variants are far slower. */
#define PLANNED_SHARE 0.7

/* Rounds are given up, as far as a verdict allows, to make a turn this long. */
#define AMPLE_SECONDS 2.0

/* The reference load, the checksums and the ceilings' files take about this many turns. */
#define PREPARING_TURNS 8

#define SHORT_SECONDS 0.25
#define LEAST_OVER_FIXED 5

/* A turn is all that a timed run costs: the load, the count and the emptying. */
typedef struct size_probe {
    double rows, load, turn;
} size_probe;

static int take_probe(size_probe *out, sweep *s, uint64_t rows, error *err)
{
    sweep_variant defaults = {.server = s->servers};
    uint64_t stored;

    if (sweep_sample_write(s, rows, err) < 0)
        return -1;

    double started = clock_now();
    if (sweep_load(&out->load, s, &defaults, err) < 0 ||
        sweep_table_count(&stored, NULL, s, s->servers, err) < 0 ||
        sweep_table_empty(s, s->servers, err) < 0)
        return -1;
    out->turn = clock_now() - started;
    out->rows = (double)rows;
    return 0;
}

/* Each round is matched by two turns that confirm the winners. */
static double turn_within(const sweep *s, double rounds)
{
    double turns = (double)(s->variant_count + 2) * rounds + PREPARING_TURNS;

    return (s->watch.deadline - clock_now()) * PLANNED_SHARE / turns;
}

static double wanted_turn(const sweep *s)
{
    double most = (double)s->args->rounds, fewest = fmin(most, SWEEP_FEWEST_ROUNDS);

    return fmax(turn_within(s, most), fmin(turn_within(s, fewest), AMPLE_SECONDS));
}

/* Only the difference between two probes shows what a row costs. */
static double rows_for(double turn, size_probe first, size_probe last)
{
    double most = last.rows * MOST_GROWTH;

    if (last.turn <= first.turn)
        return last.turn < turn ? most : last.rows;

    double rows =
        last.rows + (turn - last.turn) * (last.rows - first.rows) / (last.turn - first.turn);
    return fmin(fmax(rows, first.rows), most);
}

static double largest_rows(const sweep *s, size_probe last)
{
    if (!s->args->sweep.file)
        return (double)s->args->workloads[0]->rows;
    return s->sample.is_all ? last.rows : last.rows * LARGEST_SAMPLE / (double)s->sample.bytes;
}

int sweep_size_choose(uint64_t *rows, sweep *s, error *err)
{
    size_probe first, last;
    double next;

    /* A session's first load also fills the server's caches. */
    for (int i = 0; i < 2; i++)
        if (take_probe(&first, s, FIRST_ROWS, err) < 0)
            return -1;
    for (last = first;;) {
        next = fmin(rows_for(wanted_turn(s), first, last), largest_rows(s, last));
        if (next < last.rows * LEAST_GROWTH)
            break;
        if (take_probe(&last, s, (uint64_t)next, err) < 0)
            return -1;
    }

    double per_row =
        last.load > first.load ? (last.load - first.load) / (last.rows - first.rows) : 0;
    s->sample.fixed_seconds = fmax(first.load - per_row * first.rows, 0);
    *rows = (uint64_t)fmax(next, 1);
    return 0;
}

bool sweep_size_misleads(const sweep *s)
{
    bool is_all =
        s->args->sweep.file ? s->sample.is_all : s->sample.rows >= s->args->workloads[0]->rows;
    double least = fmax(SHORT_SECONDS, LEAST_OVER_FIXED * s->sample.fixed_seconds);

    return !is_all && s->variants->time.median < least;
}
