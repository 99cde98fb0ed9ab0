/* The table on standard output, and the wording that the HTML page shares. */
#include <math.h>

#include "bench/sweep/compare.h"
#include "bench/sweep/views.h"
#include "loader/report/printable.h"

const char *sweep_source(const sweep *s)
{
    const sweep_arguments *args = &s->args->sweep;

    return args->source ? args->source : args->table ? args->table : s->args->workloads[0]->name;
}

const char *sweep_conditions(sweep *s)
{
    const json_t *server = json_object_get(s->baseline_report, "server");
    const char *version = json_string_value(json_object_get(server, "version"));

    return arena_printf(&s->pool, "%s rows, %s, in a %s on PostgreSQL %s; %zu whole round%s in %s",
                        page_count(s->sample.rows).text, page_size(s->sample.bytes).text,
                        s->is_temp_cluster ? "throwaway cluster" : "scratch schema",
                        version ? version : "?", s->rounds, s->rounds == 1 ? "" : "s",
                        page_duration(s->elapsed).text);
}

static const char *remark_on(sweep *s, const sweep_variant *v)
{
    static const char *const meanings[] = {
        [SWEEP_PRE_ENCODED] = "binary COPY with no work for the client",
        [SWEEP_ENCODE] = "a dry run, with no COPY",
        [SWEEP_SCAN] = "count(*) of the loaded table",
        [SWEEP_DISK_WRITE] = "sequential, and flushed",
        [SWEEP_DISK_READ] = "sequential, and not cached",
    };

    if (v->skipped || v->caveat)
        return v->skipped ? v->skipped : v->caveat;
    if (meanings[v->kind])
        return meanings[v->kind];
    if (!v->runs)
        return "";
    if (v->kind != SWEEP_LOAD)
        return arena_printf(&s->pool, "on %s rows", page_count(v->rows).text);
    if (v != s->variants && !sweep_is(v->dimension, "jobs"))
        return "";
    return arena_printf(&s->pool, "%s connection%s", page_count(v->connections).text,
                        v->connections == 1 ? "" : "s");
}

sweep_line sweep_describe(sweep *s, const sweep_variant *v)
{
    arena *pool = &s->pool;
    sweep_line line = {"", "", "", "", v->verdict ? v->verdict : "", remark_on(s, v)};

    if (sweep_is(v->verdict, "too_few_rounds"))
        line.verdict = "too few rounds";
    if (!v->runs)
        return line;
    if (v->rows)
        line.rows = arena_text(pool, page_count((uint64_t)llround(sweep_rate(v, v->rows))).text);
    line.megabytes = arena_text(pool, page_decimal(sweep_rate(v, v->bytes) / 1e6, 1).text);
    if (v->runs > 1)
        line.range =
            arena_printf(pool, "-%s +%s", page_percent(1 - v->time.median / v->time.high).text,
                         page_percent(v->time.median / v->time.low - 1).text);
    if (v->verdict && v->speed.median > 0)
        line.speed = arena_printf(pool, "%sx", page_decimal(v->speed.median, 2).text);
    return line;
}

static void put_line(buffer *out, const char *text)
{
    size_t start = out->length;

    printable_line(out, text);
    while (!out->broken && out->length > start && out->data[out->length - 1] == ' ')
        out->length--;
    buffer_putc(out, '\n');
}

static void put_row(buffer *out, sweep *s, int width, const char *name, sweep_line line)
{
    int verdicts = s->rounds < SWEEP_FEWEST_ROUNDS ? 14 : 7;

    put_line(out, arena_printf(&s->pool, "  %-*s %11s %8s %11s %8s  %-*s  %s", width, name,
                               line.rows, line.megabytes, line.range, line.speed, verdicts,
                               line.verdict, line.remark));
}

int sweep_to_text(buffer *out, sweep *s, error *err)
{
    int width = 0;

    for (size_t i = 0; i < s->variant_count; i++)
        if ((int)strlen(s->variants[i].value) > width)
            width = (int)strlen(s->variants[i].value);
    put_line(out, arena_printf(&s->pool, "%s: %s", sweep_source(s), sweep_conditions(s)));
    buffer_putc(out, '\n');
    put_row(out, s, width, "", (sweep_line){"rows/s", "MB/s", "spread", "speed", "", ""});
    for (size_t i = 0; i < s->variant_count; i++) {
        const sweep_variant *v = &s->variants[i];

        if (i == 0 || !sweep_is(v[-1].dimension, v->dimension))
            put_line(out, v->dimension);
        put_row(out, s, width, v->value, sweep_describe(s, v));
    }
    buffer_printf(out, "\n%s\n", sweep_rule);
    for (size_t i = 0; i < s->note_count; i++)
        put_line(out, s->notes[i]);
    buffer_printf(out, "\n%s Recommended:\n  %s\n", s->reason, s->command);
    return arena_check(&s->pool, err) < 0 ? -1 : buffer_check(out, err);
}
