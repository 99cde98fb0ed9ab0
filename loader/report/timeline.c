#include "loader/report/timeline.h"

#include <math.h>
#include <string.h>

#define FIRST_INTERVAL 0.02

/* A merge that would hide a change of kind, or a cause elsewhere, counts as this much larger. */
#define UNLIKE_PENALTY 4

/* Spans */

static double merge_cost(const timeline_span *first)
{
    const timeline_span *second = first + 1;
    bool is_alike = first->kind == second->kind && second->cause.kind == CAUSE_CONNECTION;

    return (second->end - first->start) * (is_alike ? 1 : UNLIKE_PENALTY);
}

static void merge_smallest(timeline_track *row)
{
    timeline_span *end = row->spans + row->count, *best = row->spans;

    for (timeline_span *s = row->spans + 1; s + 1 < end; s++)
        if (merge_cost(s) < merge_cost(best))
            best = s;

    timeline_span merged = best[best[1].longest > best[0].longest];
    merged.cause = best[0].cause;
    merged.start = best[0].start;
    merged.end = best[1].end;
    merged.busy = best[0].busy + best[1].busy;
    merged.count = best[0].count + best[1].count;
    *best = merged;
    memmove(best + 1, best + 2, (size_t)(end - best - 2) * sizeof *best);
    row->count--;
}

static timeline_track *find_track(timeline *t, arena *memory, size_t connection)
{
    while (t->track_count <= connection) {
        timeline_track *tracks = arena_extend(memory, t->tracks, t->track_count, sizeof *tracks);
        timeline_span *spans = arena_alloc(memory, TRACK_LIMIT, sizeof *spans);

        if (!tracks || !spans)
            return NULL;
        tracks[t->track_count++] = (timeline_track){spans, 0};
        t->tracks = tracks;
    }
    return &t->tracks[connection];
}

void timeline_add(timeline *t, arena *memory, size_t connection, const timeline_span *piece)
{
    timeline_track *row = find_track(t, memory, connection);

    if (!row)
        return;
    if (row->count == TRACK_LIMIT)
        merge_smallest(row);

    timeline_span *added = &row->spans[row->count++];
    *added = *piece;
    added->busy = added->longest = piece->end - piece->start;
    t->busy[piece->kind] += added->busy;
}

bool timeline_extent(double *start, double *end, const timeline *t)
{
    *start = INFINITY;
    *end = -INFINITY;
    for (size_t i = 0; i < t->track_count; i++) {
        const timeline_track *row = &t->tracks[i];

        if (row->count) {
            *start = fmin(*start, row->spans[0].start);
            *end = fmax(*end, row->spans[row->count - 1].end);
        }
    }
    return *end > *start;
}

double timeline_parallelism(const timeline *t, double start, double end)
{
    double busy = 0;

    for (size_t i = 0; i < t->track_count; i++) {
        for (size_t j = 0; j < t->tracks[i].count; j++) {
            const timeline_span *s = &t->tracks[i].spans[j];
            double overlap = fmin(end, s->end) - fmax(start, s->start);

            if (overlap > 0)
                busy += overlap * s->busy / (s->end - s->start);
        }
    }
    return end > start ? busy / (end - start) : 0;
}

/* Samples */

double timeline_interval(const timeline *t)
{
    return ldexp(FIRST_INTERVAL, (int)t->halvings);
}

/* The newest sample gives way to the next if it came early, or lies in a stretch with no data. */
static bool is_provisional(const timeline *t, byte_sample next)
{
    if (t->sample_count < 2)
        return false;

    const byte_sample *last = &t->samples[t->sample_count - 1], *before = last - 1;
    double interval = timeline_interval(t);

    return (last->time - before->time < interval && next.time - last->time < interval) ||
           (before->bytes == last->bytes && last->bytes == next.bytes);
}

static void append(timeline *t, byte_sample next)
{
    t->sample_count -= is_provisional(t, next);
    t->samples[t->sample_count++] = next;
}

/* Counts are running totals, so dropping a sample loses detail but no bytes. */
static void halve_resolution(timeline *t)
{
    size_t count = t->sample_count;

    t->halvings++;
    t->sample_count = 0;
    for (size_t i = 0; i < count; i++)
        append(t, t->samples[i]);
}

void timeline_sample(timeline *t, double time, uint64_t bytes)
{
    while (t->sample_count == SAMPLE_LIMIT)
        halve_resolution(t);
    append(t, (byte_sample){time, t->earlier_bytes + bytes});
}

void timeline_next_attempt(timeline *t)
{
    t->earlier_bytes = t->sample_count ? t->samples[t->sample_count - 1].bytes : 0;
}

double timeline_bytes_at(const timeline *t, double time)
{
    const byte_sample *s = t->samples;
    size_t next = 0;

    while (next < t->sample_count && s[next].time <= time)
        next++;
    if (next == 0)
        return 0;
    if (next == t->sample_count)
        return (double)s[next - 1].bytes;

    double share = (time - s[next - 1].time) / (s[next].time - s[next - 1].time);
    return (double)s[next - 1].bytes + share * (double)(s[next].bytes - s[next - 1].bytes);
}

/* The critical path */

static path_step step_before(const timeline *t, size_t connection, double time)
{
    const timeline_track *row =
        connection < t->track_count ? &t->tracks[connection] : &(timeline_track){0};

    for (size_t i = row->count; i > 0; i--) {
        const timeline_span *s = &row->spans[i - 1];

        if (s->start < time)
            return (path_step){s, connection, fmin(s->end, time) - s->start};
    }
    return (path_step){0};
}

static path_step latest_before(const timeline *t, double time)
{
    path_step latest = {0};

    for (size_t i = 0; i < t->track_count; i++) {
        path_step step = step_before(t, i, time);

        if (step.span && (!latest.span || step.span->end > latest.span->end))
            latest = step;
    }
    return latest;
}

/* It always starts earlier than `step`, so the walk ends, and meets no span twice. */
static path_step step_behind(const timeline *t, path_step step)
{
    const timeline_span *s = step.span;
    path_step behind = {0};

    if (s->cause.kind == CAUSE_CONNECTION)
        behind = step_before(t, step.connection, s->start);
    else if (s->cause.kind != CAUSE_ALL)
        behind = step_before(t, s->cause.connection, fmin(s->cause.time, s->start));
    return behind.span ? behind : latest_before(t, s->start);
}

critical_path timeline_critical_path(const timeline *t, arena *memory)
{
    critical_path path = {0};
    size_t room = 1;

    for (size_t i = 0; i < t->track_count; i++)
        room += t->tracks[i].count;

    path_step *steps = arena_alloc(memory, room, sizeof *steps);
    if (!steps)
        return path;
    path.steps = steps + room;
    for (path_step step = latest_before(t, INFINITY); step.span; step = step_behind(t, step)) {
        *--path.steps = step;
        path.count++;
        path.seconds[step.span->kind] += step.seconds;
    }
    return path;
}
