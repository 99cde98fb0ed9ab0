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

static const char *with_share(const timeline_builder *builder, double seconds, double whole)
{
    return arena_printf(builder->memory, "%s (%s)", page_duration(seconds).text,
                        page_percent(whole > 0 ? seconds / whole : 0).text);
}

static void put_phases(const timeline_builder *builder)
{
    const result *res = builder->res;
    chart_bar *bars = arena_alloc(builder->memory, res->phase_count + 1, sizeof *bars);

    if (!bars || res->phase_count == 0)
        return;
    for (size_t i = 0; i < res->phase_count; i++) {
        const result_phase *phase = &res->phases[i];

        bars[i] = (chart_bar){phase->name, phase->seconds,
                              .text = with_share(builder, phase->seconds, res->seconds),
                              .color = result_is_recovery_phase(phase) ? 0 : kinds[SPAN_OWN].color};
    }
    page_section_begin(builder->out, "phases", "Phases");
    chart_bars(builder->out,
               res->is_drill ? "Grey phases are not part of the recovery time." : NULL, bars,
               res->phase_count);
    page_section_end(builder->out);
}

/* The timeline */

static const char *connection_name(const timeline_builder *builder, size_t connection)
{
    if (!builder->res->is_restore || builder->res->timeline.track_count == 1)
        return arena_printf(builder->memory, "worker %zu", connection + 1);
    return connection ? arena_printf(builder->memory, "worker %zu", connection) : "director";
}

static const char *span_name(const timeline_builder *builder, const timeline_span *s)
{
    const char *name = *s->name ? s->name : kinds[s->kind].name;

    if (s->count <= 1)
        return name;
    return arena_printf(builder->memory, "%s and %s more", name, page_count(s->count - 1).text);
}

static double place(const timeline_builder *builder, double time)
{
    return 100 * (time - builder->start) / (builder->end - builder->start);
}

static void put_track(const timeline_builder *builder, size_t connection)
{
    const timeline_track *row = &builder->res->timeline.tracks[connection];
    const char *name = connection_name(builder, connection);
    int top = (int)connection * builder->row_height, height = builder->row_height - MARK_HEIGHT - 4;

    page_printf(builder->out,
                "<g class=\"track\"><text x=\"-8\" y=\"%d\" text-anchor=\"end\">%s</text>\n",
                top + height / 2 + 4, name);
    for (const timeline_span *s = row->spans; s < row->spans + row->count; s++) {
        double x = place(builder, s->start), width = place(builder, s->end) - x;

        /* A white edge parts a span from the next, but would wipe out a narrow one. */
        page_printf(builder->out,
                    "<rect class=\"c%zu%s\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%d\" height=\"%d\">"
                    "<title>%s: %s</title></rect>\n",
                    kinds[s->kind].color, width > 1 ? " edged" : "", x, width, top, height,
                    span_name(builder, s), page_duration(s->busy).text);
    }
    buffer_puts(builder->out, "</g>\n");
}

static int mark_height(const timeline_builder *builder, const path_step *step)
{
    return (int)(step->connection + 1) * builder->row_height - MARK_HEIGHT / 2 - 3;
}

/* One line under each run of steps on a connection, and a thin one across to the next. */
static void put_path_marks(const timeline_builder *builder)
{
    const path_step *end = builder->path.steps + builder->path.count;

    buffer_puts(builder->out, "<g class=\"critical\">\n");
    for (const path_step *first = builder->path.steps, *last; first < end; first = last + 1) {
        for (last = first; last + 1 < end && last[1].connection == first->connection &&
                           last[1].span->cause.kind != CAUSE_ALL;)
            last++;

        double to = place(builder, last->span->start + last->seconds);
        int y = mark_height(builder, first);
        page_printf(builder->out, "<line x1=\"%.3f%%\" x2=\"%.3f%%\" y1=\"%d\" y2=\"%d\"/>\n",
                    place(builder, first->span->start), to, y, y);
        if (last + 1 < end)
            page_printf(builder->out,
                        "<line class=\"link\" x1=\"%.3f%%\" x2=\"%.3f%%\" y1=\"%d\" y2=\"%d\"/>\n",
                        to, place(builder, last[1].span->start), y, mark_height(builder, last + 1));
    }
    buffer_puts(builder->out, "</g>\n");
}

static void put_tracks(const timeline_builder *builder)
{
    const timeline *t = &builder->res->timeline;

    page_printf(builder->out,
                "<figure><div class=\"plot\"><svg width=\"100%%\" height=\"%d\" role=\"img\""
                " aria-label=\"What each connection did, over time. The table below has the"
                " critical path.\">\n",
                (int)t->track_count * builder->row_height);
    chart_x_axis(builder->out, SCALE_SECONDS, 0, builder->end - builder->start);
    for (size_t i = 0; i < t->track_count; i++)
        put_track(builder, i);
    put_path_marks(builder);
    buffer_puts(builder->out, "</svg></div>\n<ul class=\"legend\">");
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        if (t->busy[kind] > 0)
            page_printf(builder->out, "<li><i class=\"c%zu\"></i>%s</li>", kinds[kind].color,
                        kinds[kind].name);
    buffer_puts(builder->out, "<li><i class=\"critical\"></i>critical path</li></ul></figure>\n");
}

/* The critical path */

static const char *reason(const timeline_builder *builder, const critical_path *path,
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
        return arena_printf(builder->memory, "%s to begin it",
                            connection_name(builder, step[-1].connection));
    default:
        return span_name(builder, step[-1].span);
    }
}

static bool continues(const timeline_builder *builder, const path_step *before,
                      const path_step *step)
{
    double share = step->seconds / (builder->end - builder->start);

    return before->connection == step->connection && share < SMALL_STEP &&
           before->span->longest < SMALL_STEP * (builder->end - builder->start) &&
           (before->span->kind == step->span->kind ||
            (step->span->kind == SPAN_OWN && share < TINY_STEP));
}

/* Thousands of small tables make a path of short steps, of which no one says anything. */
static critical_path condense(const timeline_builder *builder)
{
    critical_path brief = {
        .steps = arena_alloc(builder->memory, builder->path.count + 1, sizeof(path_step))};
    timeline_span *spans = arena_alloc(builder->memory, builder->path.count + 1, sizeof *spans);

    for (size_t i = 0; brief.steps && spans && i < builder->path.count; i++) {
        const path_step *step = &builder->path.steps[i];

        if (brief.count && continues(builder, &brief.steps[brief.count - 1], step)) {
            timeline_span *merged = &spans[brief.count - 1];

            brief.steps[brief.count - 1].seconds += step->seconds;
            merged->count += step->span->count;
            if (step->span->kind == merged->kind && step->span->longest > merged->longest) {
                merged->longest = step->span->longest;
                memcpy(merged->name, step->span->name, sizeof merged->name);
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

static void put_steps(const timeline_builder *builder, const critical_path *path, bool only_longest)
{
    page_table_begin(builder->out, ">Start|>Time|Work|Waited for");
    for (size_t i = 0; i < path->count; i++) {
        const path_step *step = &path->steps[i];

        if (only_longest && !is_among_longest(path, step))
            continue;
        page_row_begin(builder->out);
        page_number_cell(builder->out, page_duration(step->span->start - builder->start).text);
        page_number_cell(builder->out, page_duration(step->seconds).text);
        page_printf(builder->out, "<td>%s <small>on %s</small></td>",
                    span_name(builder, step->span), connection_name(builder, step->connection));
        page_cell(builder->out, reason(builder, path, step));
        page_row_end(builder->out);
    }
    page_table_end(builder->out);
}

static void put_path(const timeline_builder *builder)
{
    double whole = builder->end - builder->start;
    const char *separator = ": ";

    buffer_puts(builder->out, "<h3>Critical path</h3>\n<p>The work that the end had to wait for");
    for (size_t kind = 0; kind < SPAN_KINDS; kind++) {
        if (builder->path.seconds[kind] >= 0.01 * whole) {
            page_printf(builder->out, "%s%s %s", separator, kinds[kind].name,
                        page_percent(builder->path.seconds[kind] / whole).text);
            separator = ", ";
        }
    }
    buffer_puts(builder->out, ".</p>\n");
    if (builder->path.count <= STEPS_SHOWN) {
        put_steps(builder, &builder->path, false);
        return;
    }

    critical_path brief = condense(builder);
    put_steps(builder, &brief, true);
    page_fold_begin(
        builder->out,
        arena_printf(builder->memory, "These are the longest of %zu steps", builder->path.count));
    put_steps(builder, &builder->path, false);
    page_fold_end(builder->out);
}

static void put_timeline(timeline_builder *builder)
{
    const timeline *t = &builder->res->timeline;

    builder->path = timeline_critical_path(t, builder->memory);
    builder->row_height = t->track_count > MANY_ROWS ? LOW_ROW_HEIGHT : ROW_HEIGHT;
    page_section_begin(builder->out, "timeline", "Timeline");
    put_tracks(builder);
    put_path(builder);
    page_section_end(builder->out);
}

/* Each point is over at least two samples, since data is counted a batch at a time. */
static void put_rate(const timeline_builder *builder)
{
    const timeline *t = &builder->res->timeline;
    double whole = builder->end - builder->start;
    double least = fmax(2 * timeline_interval(t), SHORTEST_RATE_SECONDS);
    size_t count = (size_t)fmin(fmax(whole / least, 1), RATE_POINTS);
    double width = whole / (double)count, before = 0;
    chart_point points[2 * RATE_POINTS];

    for (size_t i = 0; i < count; i++) {
        double from = (double)i * width;
        double bytes =
            timeline_bytes_at(t, i + 1 < count ? builder->start + from + width : INFINITY);

        points[2 * i] = (chart_point){.x = from, .y = (bytes - before) / width / 1e6};
        points[2 * i + 1] = (chart_point){.x = from + width, .y = points[2 * i].y};
        before = bytes;
    }
    if (before <= 0)
        return;
    page_section_begin(builder->out, "rate", "MB/s over time");
    chart_lines(builder->out,
                &(line_chart){
                    .title = arena_printf(builder->memory,
                                          "Uncompressed input sent to the server, in MB/s;"
                                          " %s in all",
                                          page_size((uint64_t)before).text),
                    .x_scale = SCALE_SECONDS,
                    .series = &(chart_series){.points = points, .count = 2 * count},
                    .series_count = 1,
                });
    page_section_end(builder->out);
}

void html_put_time(buffer *out, const result *res, arena *memory)
{
    timeline_builder builder = {.out = out, .res = res, .memory = memory};

    put_phases(&builder);
    if (timeline_extent(&builder.start, &builder.end, &res->timeline)) {
        put_timeline(&builder);
        put_rate(&builder);
    }
}
