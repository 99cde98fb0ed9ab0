#include "loader/history/findings.h"

#include <math.h>
#include <string.h>

typedef struct author {
    findings all;
    arena *memory;
} author;

const char *run_state(const past_run *past)
{
    if (past->is_dry)
        return "dry run";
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

static void add(author *a, page_tone tone, const char *label, const char *text)
{
    finding *items = arena_extend(a->memory, a->all.items, a->all.count, sizeof *items);

    if (items) {
        items[a->all.count++] = (finding){tone, label, text};
        a->all.items = items;
    }
}

static const char *measure_text(author *a, const comparison *c, double value)
{
    if (c->name)
        return arena_text(a->memory, page_duration(value).text);
    return arena_printf(a->memory, "%s s/MB", pace_figure(value).text);
}

static void add_comparison(author *a, const comparison *c)
{
    const char *subject =
        c->name ? arena_printf(a->memory, "query \"%s\"", c->name) : "the newest run";
    const char *text = arena_printf(
        a->memory, "%s took %s; %zu earlier runs have a median of %s and allow up to %s", subject,
        measure_text(a, c, c->newest), c->baseline_count, measure_text(a, c, c->median),
        measure_text(a, c, c->limit));

    if (c->verdict == VERDICT_SLOWER)
        add(a, TONE_BAD, "slower", text);
    else
        add(a, TONE_GOOD, c->verdict == VERDICT_FASTER ? "faster" : "steady", text);
}

static void add_pace(author *a, const trend *t)
{
    const past_run *newest = t->newest;

    if (!newest->has_succeeded)
        add(a, TONE_BAD, "failed",
            arena_printf(a->memory, "the newest run ended as \"%s\"%s%s", newest->status,
                         newest->failure ? ": " : "", newest->failure ? newest->failure : ""));
    if (t->pace.verdict == VERDICT_TOO_FEW_RUNS)
        add(a, TONE_PLAIN, "can't tell",
            arena_printf(a->memory, "a verdict needs %d earlier runs, and has %zu", FEWEST_RUNS,
                         t->pace.baseline_count));
    else if (t->pace.verdict != VERDICT_NOT_COMPARABLE)
        add_comparison(a, &t->pace);
    else if (newest->has_succeeded)
        add(a, TONE_PLAIN, "can't tell",
            newest->is_dry       ? "there are only dry runs"
            : newest->is_resumed ? "the newest run was resumed, so its time is not comparable"
                                 : "the newest run had no data, so it has no time per MB");
}

/* There may be hundreds of queries, so only those that stand out get a line. */
static void add_queries(author *a, const trend *t)
{
    size_t steady = 0, unknown = 0;

    for (size_t i = 0; i < t->query_count; i++) {
        verdict found = t->queries[i].verdict;

        steady += found == VERDICT_STEADY;
        unknown += found == VERDICT_TOO_FEW_RUNS;
        if (found == VERDICT_SLOWER || found == VERDICT_FASTER)
            add_comparison(a, &t->queries[i]);
    }
    if (steady)
        add(a, TONE_GOOD, "steady",
            arena_printf(a->memory, "%zu check quer%s about as long as before", steady,
                         steady == 1 ? "y took" : "ies took"));
    if (unknown)
        add(a, TONE_PLAIN, "can't tell",
            arena_printf(a->memory, "%zu check quer%s fewer than %d earlier runs", unknown,
                         unknown == 1 ? "y has" : "ies have", FEWEST_RUNS));
}

static void add_projection(author *a, const projection *p)
{
    page_figure rto = page_duration(p->rto), growth = page_duration(p->seconds_per_day);

    switch (p->outlook) {
    case OUTLOOK_NO_RTO:
        break;
    case OUTLOOK_TOO_FEW_RUNS:
        add(a, TONE_PLAIN, "RTO",
            arena_printf(a->memory, "%s; a projection needs %d runs over %d days", rto.text,
                         FEWEST_FIT_RUNS, FEWEST_FIT_DAYS));
        break;
    case OUTLOOK_NO_GROWTH:
        add(a, TONE_GOOD, "RTO",
            arena_printf(a->memory, "%s; %zu runs show no growth beyond their noise", rto.text,
                         p->run_count));
        break;
    case OUTLOOK_DISTANT:
        add(a, TONE_GOOD, "RTO",
            arena_printf(a->memory,
                         "%s; growing by %s a day, the time stays within it for %d years", rto.text,
                         growth.text, HORIZON_YEARS));
        break;
    case OUTLOOK_PROJECTED:
        add(a, TONE_WARNING, "RTO",
            arena_printf(a->memory, "%s; growing by %s a day, the time will pass it around %s",
                         rto.text, growth.text, page_date(p->date).text));
        break;
    case OUTLOOK_EXCEEDED:
        add(a, TONE_BAD, "RTO",
            arena_printf(a->memory, "%s; the latest time has already passed it", rto.text));
        break;
    }
}

findings trend_findings(const trend *t, arena *memory)
{
    author a = {.memory = memory};

    add_pace(&a, t);
    add_queries(&a, t);
    add_projection(&a, &t->projection);
    return a.all;
}
