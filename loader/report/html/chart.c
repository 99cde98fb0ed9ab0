#include "loader/report/html/chart.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define PLOT_HEIGHT 170
#define DAY 86400.0

/* The most steps along an axis: as many dates as fit side by side on a telephone, or numbers. */
#define DATE_STEPS 3
#define STEPS 5

typedef struct range {
    double low, high;
} range;

static double place(range r, double value)
{
    return 100 * (value - r.low) / (r.high - r.low);
}

static double round_step(double least)
{
    double unit = pow(10, floor(log10(least)));

    return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

static double choose_step(chart_scale scale, range r)
{
    static const double times[] = {10,   15,   30,   60,    120,   300,   600, 900,
                                   1800, 3600, 7200, 10800, 21600, 43200, DAY};
    double least = (r.high - r.low) / (scale == SCALE_DATE ? DATE_STEPS : STEPS);

    if (scale == SCALE_DATE)
        least = fmax(least, 1);
    if (scale == SCALE_NUMBER || least <= 5)
        return round_step(least);
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        if (times[i] >= least)
            return times[i];
    return DAY * ceil(least / DAY);
}

static page_figure date_label(double value, double step)
{
    page_figure whole = page_time((int64_t)value), label = {0};

    if (step >= DAY || strlen(whole.text) < 19)
        return page_date((int64_t)value);
    if (step >= 60)
        memcpy(label.text, whole.text + strlen("2025-"), strlen("03-01 04:00"));
    else
        memcpy(label.text, whole.text + strlen("2025-03-01 "), strlen("04:00:00"));
    return label;
}

/* Every label of an axis has the same unit. */
static page_figure tick_label(chart_scale scale, double value, double step)
{
    double unit = 1;
    const char *name = "";
    page_figure label;

    if (scale == SCALE_DATE)
        return date_label(value, step);
    if (scale == SCALE_SECONDS) {
        unit = step >= 3600 ? 3600 : step >= 60 ? 60 : step >= 0.1 ? 1 : 0.001;
        name = step >= 3600 ? " h" : step >= 60 ? " min" : step >= 0.1 ? " s" : " ms";
    } else if (step >= 1e4) {
        unit = step >= 1e9 ? 1e9 : step >= 1e6 ? 1e6 : 1e3;
        name = step >= 1e9 ? "G" : step >= 1e6 ? "M" : "k";
    }
    if (value == 0)
        return (page_figure){"0"};

    int places = (int)fmin(fmax(ceil(-log10(step / unit) - 1e-9), 0), 6);
    snprintf(label.text, sizeof label.text, "%.38s%s", page_decimal(value / unit, places).text,
             name);
    return label;
}

void chart_x_axis(buffer *out, chart_scale scale, double low, double high)
{
    range r = {low, high};
    double step = choose_step(scale, r), first = ceil(low / step);

    for (int i = 0; i <= STEPS && (first + i) * step <= high; i++) {
        double value = (first + i) * step, x = place(r, value);

        page_printf(out,
                    "<line class=\"grid\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>"
                    "<text x=\"%.2f%%\" y=\"100%%\" dy=\"17\" text-anchor=\"middle\">%s</text>\n",
                    x, x, x, tick_label(scale, value, step).text);
    }
}

static void put_y_axis(buffer *out, chart_scale scale, range r, double step)
{
    for (int i = 0; i <= STEPS && i * step < r.high + step / 2; i++) {
        double y = 100 - place(r, i * step);

        page_printf(out,
                    "<line class=\"grid\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                    "<text x=\"-8\" y=\"%.2f%%\" dy=\"4\" text-anchor=\"end\">%s</text>\n",
                    y, y, y, tick_label(scale, i * step, step).text);
    }
}

static bool is_drawn(const chart_point *point)
{
    return fabs(point->x) < 1e15 && fabs(point->y) < 1e15;
}

static void measure(range *x, range *y, const line_chart *chart)
{
    *x = (range){INFINITY, -INFINITY};
    *y = (range){0, chart->limit < 1e15 ? chart->limit : 0};
    for (size_t i = 0; i < chart->series_count; i++) {
        for (size_t j = 0; j < chart->series[i].count; j++) {
            const chart_point *point = &chart->series[i].points[j];

            if (is_drawn(point)) {
                *x = (range){fmin(x->low, point->x), fmax(x->high, point->x)};
                y->high = fmax(y->high, point->y);
            }
        }
    }

    double margin = chart->x_scale == SCALE_DATE ? DAY : 1;
    if (x->low > x->high)
        *x = (range){0, margin};
    else if (x->low == x->high)
        *x = (range){x->low - margin, x->high + margin};
    if (y->high < 1e-9)
        y->high = 1;
}

/* A polyline can't take percentages, so it has an <svg> of its own that stretches. */
static void put_line(buffer *out, const chart_series *series, range x, range y)
{
    page_printf(out,
                "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">"
                "<polyline class=\"%s\" points=\"",
                series->stroke == STROKE_DASHED ? "dashed" : "solid");
    for (const chart_point *p = series->points; p < series->points + series->count; p++)
        if (is_drawn(p))
            page_printf(out, "%.2f,%.2f ", place(x, p->x), 100 - place(y, fmax(p->y, 0)));
    buffer_puts(out, "\"/></svg>\n");
}

static void put_series(buffer *out, const chart_series *series, size_t color, range x, range y)
{
    bool has_dots = series->stroke == STROKE_DOTS || series->stroke == STROKE_LINE_AND_DOTS ||
                    series->count == 1;

    page_printf(out, "<g class=\"c%zu\">\n", color % CHART_COLORS);
    if (series->stroke != STROKE_DOTS)
        put_line(out, series, x, y);
    for (const chart_point *p = series->points; p < series->points + series->count; p++) {
        if (!is_drawn(p) || !(has_dots || p->is_marked))
            continue;
        page_printf(out, "<circle cx=\"%.2f%%\" cy=\"%.2f%%\" ", place(x, p->x),
                    100 - place(y, fmax(p->y, 0)));
        buffer_puts(out, p->is_marked ? "r=\"5.5\" class=\"alarm\">" : "r=\"3.5\">");
        if (p->note)
            page_printf(out, "<title>%s</title>", p->note);
        buffer_puts(out, "</circle>\n");
    }
    buffer_puts(out, "</g>\n");
}

static void put_legend(buffer *out, const line_chart *chart)
{
    buffer_puts(out, "<ul class=\"legend\">");
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].name)
            page_printf(out, "<li><i class=\"c%zu\"></i>%s</li>", i % CHART_COLORS,
                        chart->series[i].name);
    buffer_puts(out, "</ul>\n");
}

void chart_lines(buffer *out, const line_chart *chart)
{
    range x, y;

    measure(&x, &y, chart);
    double step = choose_step(chart->y_scale, y);
    y.high = step * ceil(y.high / step);

    page_printf(out,
                "<figure><figcaption>%s</figcaption>\n<div class=\"plot\">"
                "<svg width=\"100%%\" height=\"%d\" role=\"img\" aria-label=\"%s\">\n",
                chart->title, PLOT_HEIGHT, chart->title);
    put_y_axis(out, chart->y_scale, y, step);
    chart_x_axis(out, chart->x_scale, x.low, x.high);
    if (chart->limit > 0 && chart->limit < 1e15) {
        double at = 100 - place(y, chart->limit);

        page_printf(out,
                    "<line class=\"limit\" x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                    "<text class=\"limit-name\" x=\"4\" y=\"%.2f%%\" dy=\"-5\">%s</text>\n",
                    at, at, at, chart->limit_name);
    }
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].count)
            put_series(out, &chart->series[i], i, x, y);
    buffer_puts(out, "</svg></div>\n");
    if (chart->series_count > 1)
        put_legend(out, chart);
    buffer_puts(out, "</figure>\n");
}

static double bar_place(range r, double value)
{
    return value > 0 && isfinite(value) ? place(r, value) : 0;
}

static void put_whisker(buffer *out, double low, double high)
{
    page_printf(out,
                "<g class=\"whisker\"><line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"7\" y2=\"7\"/>"
                "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"3\" y2=\"11\"/>"
                "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"3\" y2=\"11\"/></g>",
                low, high, low, low, high, high);
}

/* Names and values are HTML, which can wrap, and which is all that a screen reader needs. */
void chart_bars(buffer *out, const char *title, const chart_bar *bars, size_t count)
{
    range r = {0, 0};

    for (size_t i = 0; i < count; i++)
        if (isfinite(bars[i].value + bars[i].high))
            r.high = fmax(r.high, fmax(bars[i].value, bars[i].high));
    buffer_puts(out, "<figure>");
    if (title)
        page_printf(out, "<figcaption>%s</figcaption>", title);
    buffer_puts(out, "<div class=\"bars\">\n");
    for (size_t i = 0; i < count; i++) {
        const chart_bar *bar = &bars[i];

        page_printf(out,
                    "<span>%s</span><svg width=\"100%%\" height=\"14\" aria-hidden=\"true\">"
                    "<rect class=\"c%zu\" width=\"%.2f%%\" height=\"14\"/>",
                    bar->name, bar->color % CHART_COLORS, bar_place(r, bar->value));
        if (bar->high > 0)
            put_whisker(out, bar_place(r, bar->low), bar_place(r, bar->high));
        page_printf(out, "</svg><span class=\"n\">%s</span>\n", bar->text);
    }
    buffer_puts(out, "</div></figure>\n");
}
