/* A sweep as one page, with a chart and a table for each dimension. */
#include "bench/sweep/compare.h"
#include "bench/sweep/views.h"
#include "loader/report/html/chart.h"

static chart_bar bar_of(sweep *s, const sweep_variant *v)
{
    sweep_line line = sweep_describe(s, v);
    double megabytes = (double)v->bytes / 1e6;

    return (chart_bar){
        .name = v->value,
        .value = megabytes / v->time.median,
        .low = megabytes / v->time.high,
        .high = megabytes / v->time.low,
        .text = arena_printf(&s->pool, "%s MB/s", line.megabytes),
        .color = v == s->variants ? 0 : 1,
    };
}

static void put_row(buffer *out, sweep *s, const sweep_variant *v)
{
    sweep_line line = sweep_describe(s, v);
    bool is_gain = sweep_is(v->verdict, "faster") && !sweep_is(v->dimension, SWEEP_CEILING);

    page_row_begin(out);
    page_cell(out, v->value);
    page_number_cell(out, line.rows);
    page_number_cell(out, line.megabytes);
    page_number_cell(out, line.range);
    page_number_cell(out, line.speed);
    if (is_gain)
        page_badge_cell(out, v->caveat ? TONE_WARNING : TONE_GOOD, line.verdict);
    else
        page_cell(out, line.verdict);
    page_cell(out, line.remark);
    page_row_end(out);
}

static void put_dimension(buffer *out, sweep *s, size_t first, size_t end)
{
    chart_bar bars[SWEEP_MAX_VARIANTS] = {bar_of(s, s->variants)};
    size_t count = 1;

    for (size_t i = first; i < end; i++)
        if (s->variants[i].runs)
            bars[count++] = bar_of(s, &s->variants[i]);
    page_section_begin(out, arena_printf(&s->pool, "dimension-%zu", first),
                       s->variants[first].dimension);
    chart_bars(out, "MB/s: the median, with the slowest and the fastest run", bars, count);
    page_table_begin(out, "Value|>Rows/s|>MB/s|>Spread|>Speed|Verdict|Remark");
    put_row(out, s, s->variants);
    for (size_t i = first; i < end; i++)
        put_row(out, s, &s->variants[i]);
    page_table_end(out);
    page_section_end(out);
}

static void put_findings(buffer *out, sweep *s)
{
    sweep_line base = sweep_describe(s, s->variants);

    page_verdict_begin(out, s->rounds < SWEEP_FEWEST_ROUNDS ? TONE_WARNING : TONE_GOOD,
                       s->is_confirmed ? "Other flags are faster" : "Keep the default flags");
    page_printf(out, "<p><code>%s</code></p><p>%s</p>", s->command, s->reason);
    page_verdict_end(out);
    page_tiles_begin(out);
    page_tile(out, "Rows/s", base.rows, "with the defaults");
    page_tile(out, "MB/s", base.megabytes, base.remark);
    page_tile(out, "Sample", page_size(s->sample.bytes).text,
              arena_printf(&s->pool, "%s rows", page_count(s->sample.rows).text));
    page_tile(out, "Rounds", page_count(s->rounds).text, page_duration(s->elapsed).text);
    page_tiles_end(out);

    for (size_t first = 1, end = 1; first < s->variant_count; first = end) {
        while (end < s->variant_count &&
               sweep_is(s->variants[end].dimension, s->variants[first].dimension))
            end++;
        put_dimension(out, s, first, end);
    }

    page_section_begin(out, "method", "How it was measured");
    page_printf(out, "<p>%s, from %s.</p><p>%s</p>", sweep_conditions(s),
                page_time(s->started).text, sweep_rule);
    for (size_t i = 0; i < s->note_count; i++)
        page_printf(out, "<p>%s</p>", s->notes[i]);
    page_section_end(out);
}

int sweep_to_html(buffer *out, sweep *s, const error *failure, error *err)
{
    page_begin(out, arena_printf(&s->pool, "Sweep of %s", sweep_source(s)));
    if (failure) {
        page_verdict_begin(out, TONE_BAD, "The sweep did not finish");
        page_printf(out, "<p>%s</p><p>%s</p><p>%s</p>", failure->message, failure->detail,
                    failure->hint);
        page_verdict_end(out);
    } else {
        put_findings(out, s);
    }
    return arena_check(&s->pool, err) < 0 ? -1 : page_end(out, err);
}
