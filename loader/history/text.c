/* A history as a person reads it in a terminal. */
#include <math.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/history/findings.h"
#include "loader/report/printable.h"

#define RUNS_SHOWN 10
#define CHANGES_SHOWN 10
#define SPARK_RUNS 40
#define COLUMNS 6

/* A sparkline spans at least this part of its highest value, so that noise looks flat. */
#define SPARK_SPAN 0.25

typedef struct text_row {
    page_figure cells[COLUMNS];
    const char *state; /* last on the line, since it may be of any width */
} text_row;

static text_row run_row(const past_run *past)
{
    const page_figure none = {"-"};
    double pace = run_pace(past);

    return (text_row){
        {page_time(past->started), page_count(past->rows), page_size(past->bytes),
         past->seconds > 0 ? page_duration(past->seconds) : none,
         pace > 0 ? page_decimal(1 / pace, 1) : none, pace > 0 ? pace_figure(pace) : none},
        run_state(past),
    };
}

static void put_runs(buffer *out, const trend *t)
{
    text_row rows[RUNS_SHOWN + 1] = {
        {{{"started"}, {"rows"}, {"size"}, {"time"}, {"MB/s"}, {"s/MB"}}, "status"}};
    size_t count = 1;
    size_t widths[COLUMNS] = {0};

    for (size_t i = t->run_count > RUNS_SHOWN ? t->run_count - RUNS_SHOWN : 0; i < t->run_count;
         i++)
        rows[count++] = run_row(&t->runs[i]);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < COLUMNS; j++)
            if (strlen(rows[i].cells[j].text) > widths[j])
                widths[j] = strlen(rows[i].cells[j].text);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < COLUMNS; j++)
            buffer_printf(out, "  %*s", j ? (int)widths[j] : -(int)widths[j],
                          rows[i].cells[j].text);
        buffer_puts(out, "  ");
        printable_line(out, rows[i].state);
        buffer_putc(out, '\n');
    }
}

static void put_label(buffer *out, const char *label)
{
    buffer_printf(out, "  %-12s", label);
}

static void put_sparkline(buffer *out, const trend *t)
{
    static const char *const bars[] = {u8"\u2581", u8"\u2582", u8"\u2583", u8"\u2584",
                                       u8"\u2585", u8"\u2586", u8"\u2587", u8"\u2588"};
    double paces[SPARK_RUNS], low = INFINITY, high = 0;
    size_t count = 0;

    for (size_t i = t->run_count; i-- && count < SPARK_RUNS;) {
        double pace = run_pace(&t->runs[i]);

        if (pace > 0) {
            paces[count++] = pace;
            low = fmin(low, pace);
            high = fmax(high, pace);
        }
    }
    if (count < 2)
        return;

    size_t top = COUNT_OF(bars) - 1;
    double span = fmax(high - low, high * SPARK_SPAN);
    put_label(out, "s/MB");
    while (count--)
        buffer_puts(out, bars[lround((paces[count] - low) / span * (double)top)]);
    buffer_printf(out, "  from %s to %s\n", pace_figure(low).text, pace_figure(high).text);
}

static void put_line(buffer *out, const char *label, const char *text)
{
    put_label(out, label);
    printable_line(out, text);
    buffer_putc(out, '\n');
}

static void put_changes(buffer *out, const trend *t, arena *memory)
{
    size_t first = t->change_count > CHANGES_SHOWN ? t->change_count - CHANGES_SHOWN : 0;

    if (first)
        put_line(out, "changed", arena_printf(memory, "%zu earlier; --report lists them", first));
    for (size_t i = first; i < t->change_count; i++) {
        const change *c = &t->changes[i];
        const char *what =
            arena_printf(memory, "%s: %s", page_date(c->started).text, change_subject(c, memory));

        if (strcmp(c->kind, "plan") == 0) {
            put_line(out, "changed", what);
            put_line(out, "", arena_printf(memory, "was: %s", c->before));
            put_line(out, "", arena_printf(memory, "now: %s", c->after));
        } else {
            put_line(out, "changed",
                     arena_printf(memory, "%s, from %s to %s", what, change_side(c->before),
                                  change_side(c->after)));
        }
    }
}

static void put_trend(buffer *out, const trend *t, arena *memory)
{
    findings found = trend_findings(t, memory);

    printable_line(out, arena_printf(memory, "%s %s", t->command, t->source));
    buffer_printf(out, ": %s run%s since %s\n", page_count(t->run_count).text,
                  t->run_count == 1 ? "" : "s", page_date(t->runs[0].started).text);
    put_runs(out, t);
    buffer_putc(out, '\n');
    put_sparkline(out, t);
    for (size_t i = 0; i < found.count; i++)
        put_line(out, found.items[i].label, found.items[i].text);
    put_changes(out, t, memory);
}

int history_to_text(buffer *out, const history *all, error *err)
{
    arena memory = {0};

    for (size_t i = 0; i < all->trend_count; i++) {
        buffer_puts(out, i ? "\n" : "");
        put_trend(out, all->trends[i], &memory);
    }
    out->broken |= memory.broken;
    arena_free(&memory);
    return buffer_check(out, err);
}
