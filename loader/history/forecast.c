/* Projects the date on which a source's time will pass its RTO. */
#include <math.h>

#include "loader/history/history.h"
#include "loader/history/stats.h"

/* The fit is over recent days, or over the latest runs where those days have fewer. */
#define FIT_DAYS 90
#define FIT_RUNS 12

/* The fit's cost is the square of this, so more runs are thinned out. */
#define MOST_POINTS 120

/* Chance gives a score this high to one series in a hundred. */
#define LEAST_SCORE 2.33

typedef struct forecast_sample {
    double days[MOST_POINTS]; /* from the last point, so none is positive */
    double seconds[MOST_POINTS];
    size_t count;
    int64_t from, to;
} forecast_sample;

/* A run with no data, such as one whose --id had finished, says nothing about growth. */
static bool is_point(const past_run *past)
{
    return run_is_usable(past) && past->bytes;
}

static size_t count_recent(const trend *t)
{
    size_t count = 0;
    int64_t last = 0;

    for (size_t i = t->run_count; i--;) {
        const past_run *past = &t->runs[i];

        if (!is_point(past))
            continue;
        last = count ? last : past->started;
        if (count >= FIT_RUNS && last - past->started > (int64_t)FIT_DAYS * DAY_SECONDS)
            break;
        count++;
    }
    return count;
}

static void take_sample(forecast_sample *s, const trend *t, size_t recent)
{
    size_t step = (recent + MOST_POINTS - 1) / MOST_POINTS;

    for (size_t i = t->run_count, seen = 0; i-- && seen < recent;) {
        const past_run *past = &t->runs[i];

        if (!is_point(past) || seen++ % step)
            continue;
        s->to = s->count ? s->to : past->started;
        s->from = past->started;
        s->days[s->count] = (double)(past->started - s->to) / DAY_SECONDS;
        s->seconds[s->count++] = past->seconds;
    }
}

static void fit(projection *p, const trend *t, arena *memory)
{
    forecast_sample s = {0};

    p->run_count = count_recent(t);
    p->outlook = OUTLOOK_TOO_FEW_RUNS;
    if (p->run_count < FEWEST_FIT_RUNS)
        return;
    take_sample(&s, t, p->run_count);
    if (s.to - s.from < (int64_t)FEWEST_FIT_DAYS * DAY_SECONDS)
        return;

    double *scratch = arena_alloc(memory, s.count * s.count, sizeof *scratch);
    if (!scratch)
        return;

    stats_line line = stats_fit(s.days, s.seconds, s.count, scratch);
    p->outlook = OUTLOOK_NO_GROWTH;
    if (line.score < LEAST_SCORE || line.slope <= 0)
        return;

    double days_left = fmax((p->rto - line.intercept) / line.slope, 0);
    p->from = s.from;
    p->to = s.to;
    p->seconds_at_from = line.intercept + line.slope * s.days[s.count - 1];
    p->seconds_at_to = line.intercept;
    p->seconds_per_day = line.slope;
    p->outlook = days_left > HORIZON_YEARS * 365 ? OUTLOOK_DISTANT : OUTLOOK_PROJECTED;
    if (p->outlook == OUTLOOK_PROJECTED)
        p->date = s.to + (int64_t)(days_left * DAY_SECONDS);
}

void trend_project(trend *t, arena *memory, double rto)
{
    projection *p = &t->projection;
    const past_run *last_timed = NULL;

    *p = (projection){.outlook = OUTLOOK_NO_RTO, .rto = rto};
    for (size_t i = t->run_count; i--;) {
        p->rto = p->rto > 0 ? p->rto : t->runs[i].rto;
        if (!last_timed && t->runs[i].is_timed)
            last_timed = &t->runs[i];
    }
    if (p->rto > 0 && last_timed && last_timed->seconds > p->rto) {
        p->outlook = OUTLOOK_EXCEEDED;
    } else if (p->rto > 0) {
        arena scratch = {0};

        fit(p, t, &scratch);
        memory->broken |= scratch.broken;
        arena_free(&scratch);
    }
}
