/* A history as a page of charts. */
#include <math.h>

#include "loader/history/findings.h"
#include "loader/report/html/chart.h"

#define RUNS_CHARTED 400
#define RUNS_LISTED 30
#define QUERIES_CHARTED 6

/* The fitted line goes on for at most this many times the span that it was fitted over. */
#define FIT_REACH 3

typedef struct history_page {
    buffer *out;
    arena memory;
} history_page;

/* A run's value on a chart, or NAN where it has none. `name` is a query's. */
typedef double (*run_value_fn)(const past_run *past, const char *name);

static double read_seconds(const past_run *past, const char *name)
{
    (void)name;
    return past->is_timed ? past->seconds : NAN;
}

static double read_pace(const past_run *past, const char *name)
{
    (void)name;
    return run_pace(past) > 0 ? run_pace(past) : NAN;
}

static double read_size(const past_run *past, const char *name)
{
    (void)name;
    return past->is_timed ? (double)past->bytes / 1e6 : NAN;
}

static double read_query(const past_run *past, const char *name)
{
    const past_query *query = run_query(past, name);

    return query && past->is_timed ? query->seconds : NAN;
}

/* `judged` may be NULL. */
static chart_series plot(history_page *page, const trend *t, run_value_fn read,
                         const comparison *judged)
{
    size_t first = t->run_count > RUNS_CHARTED ? t->run_count - RUNS_CHARTED : 0;
    chart_point *points = arena_alloc(&page->memory, t->run_count - first, sizeof *points);
    chart_series series = {.name = "runs", .points = points, .stroke = STROKE_LINE_AND_DOTS};

    for (size_t i = first; points && i < t->run_count; i++) {
        const past_run *past = &t->runs[i];
        double value = read(past, judged ? judged->name : NULL);
        bool is_slower = past == t->newest && judged && judged->verdict == VERDICT_SLOWER;

        if (isnan(value))
            continue;
        points[series.count++] = (chart_point){
            .x = (double)past->started,
            .y = value,
            .note = arena_printf(&page->memory, "%s: %s (%s)", page_time(past->started).text,
                                 pace_figure(value).text, run_state(past)),
            .is_marked = is_slower || !past->has_succeeded,
        };
    }
    return series;
}

static void draw(history_page *page, line_chart chart)
{
    chart.x_scale = SCALE_DATE;
    if (chart.series[0].count > 1)
        chart_lines(page->out, &chart);
}

static void draw_time(history_page *page, const trend *t)
{
    const projection *p = &t->projection;
    double reach = (double)(p->to - p->from) * FIT_REACH;
    double ahead = p->outlook == OUTLOOK_PROJECTED ? fmin((double)(p->date - p->to), reach) : 0;
    const chart_point fit[] = {
        {.x = (double)p->from, .y = fmax(p->seconds_at_from, 0)},
        {.x = (double)p->to + ahead,
         .y = fmax(p->seconds_at_to + p->seconds_per_day * ahead / DAY_SECONDS, 0)},
    };
    const chart_series series[] = {
        plot(page, t, read_seconds, NULL),
        {.name = "fitted growth", .points = fit, .count = 2, .stroke = STROKE_DASHED},
    };

    draw(page, (line_chart){.title = "Time of each run",
                            .y_scale = SCALE_SECONDS,
                            .series = series,
                            .series_count = p->seconds_per_day > 0 ? 2 : 1,
                            .limit = p->rto,
                            .limit_name = "RTO"});
}

static void draw_comparison(history_page *page, const trend *t, const comparison *c)
{
    chart_series series = plot(page, t, c->name ? read_query : read_pace, c);

    draw(page, (line_chart){
                   .title = c->name ? arena_printf(&page->memory, "Time of query \"%s\"", c->name)
                                    : "Seconds per MB",
                   .y_scale = c->name ? SCALE_SECONDS : SCALE_NUMBER,
                   .series = &series,
                   .series_count = 1,
                   .limit = c->limit,
                   .limit_name = "allowed"});
}

static void put_charts(history_page *page, const trend *t)
{
    chart_series sizes = plot(page, t, read_size, NULL);
    size_t drawn = 0;

    draw_time(page, t);
    draw_comparison(page, t, &t->pace);
    draw(page, (line_chart){.title = "Size, in MB", .series = &sizes, .series_count = 1});
    for (size_t i = 0; i < t->query_count && drawn < QUERIES_CHARTED; i++) {
        if (t->query_count <= QUERIES_CHARTED || t->queries[i].verdict == VERDICT_SLOWER) {
            draw_comparison(page, t, &t->queries[i]);
            drawn++;
        }
    }
}

static void put_findings(history_page *page, const trend *t)
{
    findings found = trend_findings(t, &page->memory);

    for (size_t i = 0; i < found.count; i++) {
        page_printf(page->out, "<p>");
        page_badge(page->out, found.items[i].tone, found.items[i].label);
        page_printf(page->out, " %s</p>\n", found.items[i].text);
    }
}

static void put_changes(history_page *page, const trend *t)
{
    if (t->change_count == 0)
        return;
    page_table_begin(page->out, "Changed on|What|From|To");
    for (size_t i = t->change_count; i--;) {
        const change *c = &t->changes[i];

        page_row_begin(page->out);
        page_cell(page->out, page_date(c->started).text);
        page_cell(page->out, change_subject(c, &page->memory));
        page_cell(page->out, change_side(c->before));
        page_cell(page->out, change_side(c->after));
        page_row_end(page->out);
    }
    page_table_end(page->out);
}

static void put_runs(buffer *out, const trend *t)
{
    page_fold_begin(out, "The latest runs");
    page_table_begin(out, "Started|Status|>Rows|>Size|>Time|>s/MB");
    for (size_t i = t->run_count; i-- && t->run_count - i <= RUNS_LISTED;) {
        const past_run *past = &t->runs[i];
        page_tone tone = run_is_usable(past) ? TONE_GOOD : TONE_PLAIN;

        page_row_begin(out);
        page_cell(out, page_time(past->started).text);
        page_badge_cell(out, past->has_succeeded ? tone : TONE_BAD, run_state(past));
        page_number_cell(out, page_count(past->rows).text);
        page_number_cell(out, page_size(past->bytes).text);
        page_number_cell(out, past->seconds > 0 ? page_duration(past->seconds).text : NULL);
        page_number_cell(out, run_pace(past) > 0 ? pace_figure(run_pace(past)).text : NULL);
        page_row_end(out);
    }
    page_table_end(out);
    page_fold_end(out);
}

static const char *title_of(history_page *page, const trend *t)
{
    return arena_printf(&page->memory, "%s %s", t->command, t->source);
}

static void put_alarms(history_page *page, const trend *t, size_t index)
{
    findings found = trend_findings(t, &page->memory);

    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].tone == TONE_BAD || found.items[i].tone == TONE_WARNING)
            page_printf(page->out, "<p><a href=\"#source%zu\">%s</a>, %s: %s</p>\n", index,
                        title_of(page, t), found.items[i].label, found.items[i].text);
}

static void put_verdict(history_page *page, const history *all)
{
    bool has_failed = false, is_over = false, is_judged = false, has_collapsed = false;

    for (size_t i = 0; i < all->trend_count; i++) {
        const trend *t = all->trends[i];

        has_failed |= !t->newest->has_succeeded;
        is_over |= t->projection.outlook == OUTLOOK_EXCEEDED;
        has_collapsed |= t->newest->collapse != NULL;
        is_judged |= t->pace.median > 0;
    }
    if (history_count_regressions(all))
        page_verdict_begin(page->out, TONE_BAD,
                           has_collapsed ? "Less data than before" : "Slower than before");
    else if (has_failed || is_over)
        page_verdict_begin(page->out, TONE_BAD,
                           has_failed ? "A newest run failed" : "Over the RTO");
    else if (is_judged)
        page_verdict_begin(page->out, TONE_GOOD, "No regression");
    else
        page_verdict_begin(page->out, TONE_PLAIN, "Too few runs to tell");
    for (size_t i = 0; i < all->trend_count; i++)
        put_alarms(page, all->trends[i], i);
    page_printf(page->out, "<p>%s run%s of %s source%s", page_count(all->run_count).text,
                all->run_count == 1 ? "" : "s", page_count(all->trend_count).text,
                all->trend_count == 1 ? "" : "s");
    if (all->ignored_lines)
        page_printf(page->out, "; lines that could not be read: %zu", all->ignored_lines);
    page_printf(page->out, ".</p>\n");
    page_verdict_end(page->out);
}

int history_to_html(buffer *out, const history *all, error *err)
{
    history_page page = {.out = out};

    page_begin(out, "pghaul history");
    put_verdict(&page, all);
    for (size_t i = 0; i < all->trend_count; i++) {
        const trend *t = all->trends[i];

        page_section_begin(out, arena_printf(&page.memory, "source%zu", i), title_of(&page, t));
        put_findings(&page, t);
        put_changes(&page, t);
        put_charts(&page, t);
        put_runs(out, t);
        page_section_end(out);
    }
    out->broken |= page.memory.broken;
    arena_free(&page.memory);
    return page_end(out, err);
}
