/*
 * Charts for a page, as inline SVG. Places are percentages, so a chart fills any width and its text
 * keeps its size. All text is escaped, and may be NULL. Values are not negative.
 */
#ifndef PGHAUL_REPORT_HTML_CHART_H
#define PGHAUL_REPORT_HTML_CHART_H

#include "loader/report/html/page.h"

/* Series have the CSS classes c0, c1 and so on, and then repeat them. */
#define CHART_COLORS 8

typedef enum chart_scale {
    SCALE_NUMBER,
    SCALE_SECONDS, /* a length of time */
    SCALE_DATE,    /* Unix time */
} chart_scale;

typedef struct chart_point {
    double x, y;      /* one that isn't finite is left out */
    const char *note; /* shown when the reader points at its dot */
    bool is_marked;   /* as an alarm */
} chart_point;

typedef enum chart_stroke {
    STROKE_LINE,
    STROKE_LINE_AND_DOTS,
    STROKE_DOTS,
    STROKE_DASHED,
} chart_stroke;

typedef struct chart_series {
    const char *name; /* for the legend, which only a chart of several series has */
    const chart_point *points;
    size_t count;
    chart_stroke stroke;
} chart_series;

/* The y axis starts at 0. */
typedef struct line_chart {
    const char *title; /* the caption, which should give the units */
    chart_scale x_scale, y_scale;
    const chart_series *series;
    size_t series_count;
    double limit; /* a horizontal line, unless it is 0 */
    const char *limit_name;
} line_chart;

void chart_lines(buffer *out, const line_chart *chart);

typedef struct chart_bar {
    const char *name;
    double value;
    double low, high; /* a whisker, unless `high` is 0 */
    const char *text; /* the value, as it is to be shown */
    size_t color;
} chart_bar;

void chart_bars(buffer *out, const char *title, const chart_bar *bars, size_t count);

/* For other charts: the grid and labels of an x axis from `low` to `high`, in an open <svg>. */
void chart_x_axis(buffer *out, chart_scale scale, double low, double high);

#endif
