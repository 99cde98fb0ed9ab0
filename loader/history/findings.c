#include "loader/history/findings.h"

#include <math.h>
#include <string.h>

typedef struct findings_builder {
    findings all;
    arena *memory;
} findings_builder;

const char *run_state(const past_run *past)
{
    if (past->is_dry)
        return "dry run";
    if (past->collapse)
        return "collapsed";
    return past->has_succeeded && past->is_resumed ? "resumed" : past->status;
}

page_figure pace_figure(double value)
{
    return page_decimal(value, value > 0 ? (int)fmin(fmax(2 - floor(log10(value)), 0), 6) : 0);
}

const char *change_subject(const change *c, arena *memory)
{
    if (!c->name)
        return "server version";
    if (strcmp(c->kind, "plan") == 0)
        return arena_printf(memory, "plan of query \"%s\"", c->name);
    return arena_printf(memory, "setting %s", c->name);
}

const char *change_side(const char *value)
{
    return value ? value : "(default)";
}

static void add(findings_builder *builder, page_tone tone, const char *label, const char *text)
{
    history_finding *items =
        arena_extend(builder->memory, builder->all.items, builder->all.count, sizeof *items);

    if (items) {
        items[builder->all.count++] = (history_finding){tone, label, text};
        builder->all.items = items;
    }
}

static const char *measure_text(findings_builder *builder, const comparison *c, double value)
{
    if (c->name)
        return arena_text(builder->memory, page_duration(value).text);
    return arena_printf(builder->memory, "%s s/MB", pace_figure(value).text);
}

static void add_comparison(findings_builder *builder, const comparison *c)
{
    const char *subject =
        c->name ? arena_printf(builder->memory, "query \"%s\"", c->name) : "the newest run";
    const char *text = arena_printf(
        builder->memory, "%s took %s; %zu earlier runs have a median of %s and allow up to %s",
        subject, measure_text(builder, c, c->newest), c->baseline_count,
        measure_text(builder, c, c->median), measure_text(builder, c, c->limit));

    if (c->verdict == VERDICT_SLOWER)
        add(builder, TONE_BAD, "slower", text);
    else
        add(builder, TONE_GOOD, c->verdict == VERDICT_FASTER ? "faster" : "steady", text);
}

static void add_pace(findings_builder *builder, const trend *t)
{
    const past_run *newest = t->newest;

    if (!newest->has_succeeded)
        add(builder, TONE_BAD, "failed",
            arena_printf(builder->memory, "the newest run ended as \"%s\"%s%s", newest->status,
                         newest->failure ? ": " : "", newest->failure ? newest->failure : ""));
    if (t->pace.verdict == VERDICT_TOO_FEW_RUNS)
        add(builder, TONE_PLAIN, "can't tell",
            arena_printf(builder->memory, "a verdict needs %d earlier runs, and has %zu",
                         FEWEST_RUNS, t->pace.baseline_count));
    else if (t->pace.verdict != VERDICT_NOT_COMPARABLE)
        add_comparison(builder, &t->pace);
    else if (newest->has_succeeded)
        add(builder, TONE_PLAIN, "can't tell",
            newest->is_dry       ? "there are only dry runs"
            : newest->is_resumed ? "the newest run was resumed, so its time is not comparable"
                                 : "the newest run had no data, so it has no time per MB");
}

/* There may be hundreds of queries, so only those that stand out get a line. */
static void add_queries(findings_builder *builder, const trend *t)
{
    size_t steady = 0, unknown = 0;

    for (size_t i = 0; i < t->query_count; i++) {
        run_verdict found = t->queries[i].verdict;

        steady += found == VERDICT_STEADY;
        unknown += found == VERDICT_TOO_FEW_RUNS;
        if (found == VERDICT_SLOWER || found == VERDICT_FASTER)
            add_comparison(builder, &t->queries[i]);
    }
    if (steady)
        add(builder, TONE_GOOD, "steady",
            arena_printf(builder->memory, "%zu check quer%s about as long as before", steady,
                         steady == 1 ? "y took" : "ies took"));
    if (unknown)
        add(builder, TONE_PLAIN, "can't tell",
            arena_printf(builder->memory, "%zu check quer%s fewer than %d earlier runs", unknown,
                         unknown == 1 ? "y has" : "ies have", FEWEST_RUNS));
}

static void add_projection(findings_builder *builder, const projection *p)
{
    page_figure rto = page_duration(p->rto), growth = page_duration(p->seconds_per_day);

    switch (p->outlook) {
    case OUTLOOK_NO_RTO:
        break;
    case OUTLOOK_TOO_FEW_RUNS:
        add(builder, TONE_PLAIN, "RTO",
            arena_printf(builder->memory, "%s; a projection needs %d runs over %d days", rto.text,
                         FEWEST_FIT_RUNS, FEWEST_FIT_DAYS));
        break;
    case OUTLOOK_NO_GROWTH:
        add(builder, TONE_GOOD, "RTO",
            arena_printf(builder->memory, "%s; %zu runs show no growth beyond their noise",
                         rto.text, p->run_count));
        break;
    case OUTLOOK_DISTANT:
        add(builder, TONE_GOOD, "RTO",
            arena_printf(builder->memory,
                         "%s; growing by %s a day, the time stays within it for %d years", rto.text,
                         growth.text, HORIZON_YEARS));
        break;
    case OUTLOOK_PROJECTED:
        add(builder, TONE_WARNING, "RTO",
            arena_printf(builder->memory,
                         "%s; growing by %s a day, the time will pass it around %s", rto.text,
                         growth.text, page_date(p->date).text));
        break;
    case OUTLOOK_EXCEEDED:
        add(builder, TONE_BAD, "RTO",
            arena_printf(builder->memory, "%s; the latest time has already passed it", rto.text));
        break;
    }
}

findings trend_findings(const trend *t, arena *memory)
{
    findings_builder builder = {.memory = memory};

    if (t->newest->collapse)
        add(&builder, TONE_BAD, "collapsed", t->newest->collapse);
    add_pace(&builder, t);
    add_queries(&builder, t);
    add_projection(&builder, &t->projection);
    return builder.all;
}
