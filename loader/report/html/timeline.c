#include "loader/report/html/timeline.h"

#include <math.h>
#include <string.h>

#include "loader/report/html/chart.h"

/* Heights in pixels. A row has its spans, and under them the mark of the critical path. */
#define ROW_HEIGHT 30
#define LOW_ROW_HEIGHT 16
#define MANY_ROWS 12
#define MARK_HEIGHT 4

#define STEPS_SHOWN 8
#define RATE_POINTS 60
#define SHORTEST_RATE_SECONDS 0.1

/* Shares of the run. Small steps of one kind are listed as one, with any tiny ones among them. */
#define SMALL_STEP 0.04
#define TINY_STEP 0.002

typedef struct timeline_builder {
    buffer *out;
    const result *res;
    arena *memory;
    double start, end;
    critical_path path;
    int row_height;
} timeline_builder;

static const struct {
    const char *name;
    size_t color;
} kinds[SPAN_KINDS] = {
    [SPAN_SQL] = {"other SQL", 4},          [SPAN_DATA] = {"data", 0},
    [SPAN_INDEX] = {"indexes and keys", 1}, [SPAN_FOREIGN_KEY] = {"foreign keys", 3},
    [SPAN_ANALYZE] = {"ANALYZE", 2},        [SPAN_COMMIT] = {"commit", 5},
    [SPAN_OWN] = {"setup and planning", 6},
};

static const char *with_share(const timeline_builder *sc, double seconds, double whole)
{
    return arena_printf(sc->memory, "%s (%s)", page_duration(seconds).text,
                        page_percent(whole > 0 ? seconds / whole : 0).text);
}

static bool is_around_recovery(const result_phase *phase)
{
    return strcmp(phase->name, "prepare") == 0 || strcmp(phase->name, "verify") == 0 ||
           strcmp(phase->name, "cleanup") == 0;
}

static void put_phases(const timeline_builder *sc)
{
    const result *res = sc->res;
    chart_bar *bars = arena_alloc(sc->memory, res->phase_count + 1, sizeof *bars);

    if (!bars || res->phase_count == 0)
        return;
    for (size_t i = 0; i < res->phase_count; i++) {
        const result_phase *phase = &res->phases[i];

        bars[i] = (chart_bar){phase->name, phase->seconds,
                              .text = with_share(sc, phase->seconds, res->seconds),
                              .color = is_around_recovery(phase) ? kinds[SPAN_OWN].color : 0};
    }
    page_section_begin(sc->out, "phases", "Phases");
    chart_bars(sc->out, res->is_drill ? "Grey phases are not part of the recovery time." : NULL,
               bars, res->phase_count);
    page_section_end(sc->out);
}

/* The timeline */

static const char *connection_name(const timeline_builder *sc, size_t connection)
{
    if (!sc->res->is_restore || sc->res->timeline.track_count == 1)
        return arena_printf(sc->memory, "worker %zu", connection + 1);
    return connection ? arena_printf(sc->memory, "worker %zu", connection) : "director";
}

static const char *span_name(const timeline_builder *sc, const timeline_span *s)
{
    const char *name = *s->name ? s->name : kinds[s->kind].name;

    if (s->count <= 1)
        return name;
    return arena_printf(sc->memory, "%s and %s more", name, page_count(s->count - 1).text);
}

static double place(const timeline_builder *sc, double time)
{
    return 100 * (time - sc->start) / (sc->end - sc->start);
}

static void put_track(const timeline_builder *sc, size_t connection)
{
    const timeline_track *row = &sc->res->timeline.tracks[connection];
    const char *name = connection_name(sc, connection);
    int top = (int)connection * sc->row_height, height = sc->row_height - MARK_HEIGHT - 4;

    page_printf(sc->out,
                "<g class=\"track\"><text x=\"-8\" y=\"%d\" text-anchor=\"end\">%s</text>\n",
                top + height / 2 + 4, name);
    for (const timeline_span *s = row->spans; s < row->spans + row->count; s++) {
        double x = place(sc, s->start), width = place(sc, s->end) - x;

        /* A white edge parts a span from the next, but would wipe out a narrow one. */
        page_printf(sc->out,
                    "<rect class=\"c%zu%s\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%d\" height=\"%d\">"
                    "<title>%s: %s</title></rect>\n",
                    kinds[s->kind].color, width > 1 ? " edged" : "", x, width, top, height,
                    span_name(sc, s), page_duration(s->busy).text);
    }
    buffer_puts(sc->out, "</g>\n");
}

static int mark_height(const timeline_builder *sc, const path_step *step)
{
    return (int)(step->connection + 1) * sc->row_height - MARK_HEIGHT / 2 - 3;
}

/* One line under each run of steps on a connection, and a thin one across to the next. */
static void put_path_marks(const timeline_builder *sc)
{
    const path_step *end = sc->path.steps + sc->path.count;

    buffer_puts(sc->out, "<g class=\"critical\">\n");
    for (const path_step *first = sc->path.steps, *last; first < end; first = last + 1) {
        for (last = first; last + 1 < end && last[1].connection == first->connection &&
                           last[1].span->cause.kind != CAUSE_ALL;)
            last++;

        double to = place(sc, last->span->start + last->seconds);
        int y = mark_height(sc, first);
        page_printf(sc->out, "<line x1=\"%.3f%%\" x2=\"%.3f%%\" y1=\"%d\" y2=\"%d\"/>\n",
                    place(sc, first->span->start), to, y, y);
        if (last + 1 < end)
            page_printf(sc->out,
                        "<line class=\"link\" x1=\"%.3f%%\" x2=\"%.3f%%\" y1=\"%d\" y2=\"%d\"/>\n",
                        to, place(sc, last[1].span->start), y, mark_height(sc, last + 1));
    }
    buffer_puts(sc->out, "</g>\n");
}

static void put_tracks(const timeline_builder *sc)
{
    const timeline *t = &sc->res->timeline;

    page_printf(sc->out,
                "<figure><div class=\"plot\"><svg width=\"100%%\" height=\"%d\" role=\"img\""
                " aria-label=\"What each connection did, over time. The table below has the"
                " critical path.\">\n",
                (int)t->track_count * sc->row_height);
    chart_x_axis(sc->out, SCALE_SECONDS, 0, sc->end - sc->start);
    for (size_t i = 0; i < t->track_count; i++)
        put_track(sc, i);
    put_path_marks(sc);
    buffer_puts(sc->out, "</svg></div>\n<ul class=\"legend\">");
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        if (t->busy[kind] > 0)
            page_printf(sc->out, "<li><i class=\"c%zu\"></i>%s</li>", kinds[kind].color,
                        kinds[kind].name);
    buffer_puts(sc->out, "<li><i class=\"critical\"></i>critical path</li></ul></figure>\n");
}

/* The critical path */

static const char *reason(const timeline_builder *sc, const critical_path *path,
                          const path_step *step)
{
    if (step == path->steps)
        return "nothing";
    switch (step->span->cause.kind) {
    case CAUSE_CONNECTION:
        return "its connection";
    case CAUSE_ALL:
        return "all earlier work";
    case CAUSE_LEADER:
        return "the director";
    case CAUSE_SHARE:
        return arena_printf(sc->memory, "%s to begin it", connection_name(sc, step[-1].connection));
    default:
        return span_name(sc, step[-1].span);
    }
}

static bool continues(const timeline_builder *sc, const path_step *before, const path_step *step)
{
    double share = step->seconds / (sc->end - sc->start);

    return before->connection == step->connection && share < SMALL_STEP &&
           before->span->longest < SMALL_STEP * (sc->end - sc->start) &&
           (before->span->kind == step->span->kind ||
            (step->span->kind == SPAN_OWN && share < TINY_STEP));
}

/* Thousands of small tables make a path of short steps, of which no one says anything. */
static critical_path condense(const timeline_builder *sc)
{
    critical_path brief = {.steps = arena_alloc(sc->memory, sc->path.count + 1, sizeof(path_step))};
    timeline_span *spans = arena_alloc(sc->memory, sc->path.count + 1, sizeof *spans);

    for (size_t i = 0; brief.steps && spans && i < sc->path.count; i++) {
        const path_step *step = &sc->path.steps[i];

        if (brief.count && continues(sc, &brief.steps[brief.count - 1], step)) {
            timeline_span *stretch = &spans[brief.count - 1];

            brief.steps[brief.count - 1].seconds += step->seconds;
            stretch->count += step->span->count;
            if (step->span->kind == stretch->kind && step->span->longest > stretch->longest) {
                stretch->longest = step->span->longest;
                memcpy(stretch->name, step->span->name, sizeof stretch->name);
            }
        } else {
            spans[brief.count] = *step->span;
            brief.steps[brief.count] =
                (path_step){&spans[brief.count], step->connection, step->seconds};
            brief.count++;
        }
    }
    return brief;
}

static bool is_among_longest(const critical_path *path, const path_step *step)
{
    size_t longer = 0;

    for (size_t i = 0; i < path->count && longer < STEPS_SHOWN; i++)
        longer += path->steps[i].seconds > step->seconds;
    return longer < STEPS_SHOWN;
}

static void put_steps(const timeline_builder *sc, const critical_path *path, bool only_longest)
{
    page_table_begin(sc->out, ">Start|>Time|Work|Waited for");
    for (size_t i = 0; i < path->count; i++) {
        const path_step *step = &path->steps[i];

        if (only_longest && !is_among_longest(path, step))
            continue;
        page_row_begin(sc->out);
        page_number_cell(sc->out, page_duration(step->span->start - sc->start).text);
        page_number_cell(sc->out, page_duration(step->seconds).text);
        page_printf(sc->out, "<td>%s <small>on %s</small></td>", span_name(sc, step->span),
                    connection_name(sc, step->connection));
        page_cell(sc->out, reason(sc, path, step));
        page_row_end(sc->out);
    }
    page_table_end(sc->out);
}

static void put_path(const timeline_builder *sc)
{
    double whole = sc->end - sc->start;
    const char *separator = ": ";

    buffer_puts(sc->out, "<h3>Critical path</h3>\n<p>The work that the end had to wait for");
    for (size_t kind = 0; kind < SPAN_KINDS; kind++) {
        if (sc->path.seconds[kind] >= 0.01 * whole) {
            page_printf(sc->out, "%s%s %s", separator, kinds[kind].name,
                        page_percent(sc->path.seconds[kind] / whole).text);
            separator = ", ";
        }
    }
    buffer_puts(sc->out, ".</p>\n");
    if (sc->path.count <= STEPS_SHOWN) {
        put_steps(sc, &sc->path, false);
        return;
    }

    critical_path brief = condense(sc);
    put_steps(sc, &brief, true);
    page_fold_begin(sc->out,
                    arena_printf(sc->memory, "These are the longest of %zu steps", sc->path.count));
    put_steps(sc, &sc->path, false);
    page_fold_end(sc->out);
}

static void put_timeline(timeline_builder *sc)
{
    const timeline *t = &sc->res->timeline;

    sc->path = timeline_critical_path(t, sc->memory);
    sc->row_height = t->track_count > MANY_ROWS ? LOW_ROW_HEIGHT : ROW_HEIGHT;
    page_section_begin(sc->out, "timeline", "Timeline");
    put_tracks(sc);
    put_path(sc);
    page_section_end(sc->out);
}

/* Each point is over at least two samples, since data is counted a batch at a time. */
static void put_rate(const timeline_builder *sc)
{
    const timeline *t = &sc->res->timeline;
    double whole = sc->end - sc->start;
    double least = fmax(2 * timeline_interval(t), SHORTEST_RATE_SECONDS);
    size_t count = (size_t)fmin(fmax(whole / least, 1), RATE_POINTS);
    double width = whole / (double)count, before = 0;
    chart_point points[2 * RATE_POINTS];

    for (size_t i = 0; i < count; i++) {
        double from = (double)i * width;
        double bytes = timeline_bytes_at(t, i + 1 < count ? sc->start + from + width : INFINITY);

        points[2 * i] = (chart_point){.x = from, .y = (bytes - before) / width / 1e6};
        points[2 * i + 1] = (chart_point){.x = from + width, .y = points[2 * i].y};
        before = bytes;
    }
    if (before <= 0)
        return;
    page_section_begin(sc->out, "rate", "MB/s over time");
    chart_lines(sc->out, &(line_chart){
                             .title = arena_printf(sc->memory,
                                                   "Uncompressed input sent to the server, in MB/s;"
                                                   " %s in all",
                                                   page_size((uint64_t)before).text),
                             .x_scale = SCALE_SECONDS,
                             .series = &(chart_series){.points = points, .count = 2 * count},
                             .series_count = 1,
                         });
    page_section_end(sc->out);
}

void html_put_time(buffer *out, const result *res, arena *memory)
{
    timeline_builder sc = {.out = out, .res = res, .memory = memory};

    put_phases(&sc);
    if (timeline_extent(&sc.start, &sc.end, &res->timeline)) {
        put_timeline(&sc);
        put_rate(&sc);
    }
}
