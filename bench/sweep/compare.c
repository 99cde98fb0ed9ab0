#include "bench/sweep/compare.h"

#include <math.h>

#include "bench/sweep/plan.h"
#include "bench/sweep/size.h"
#include "loader/history/stats.h"
#include "loader/job/resume_command.h"

#define LEAST_GAIN 1.05
#define CHANCE (1.0 / 32) /* on each side */

const char sweep_rule[] =
    "Speed is the median of a variant's rate over the baseline's in the same round. It is a tie "
    "unless that is at least 1.05 times, either way, and a sign test (p <= 1/16, so 5 rounds or "
    "more) agrees.";

/* How many of `count` ratios may lie beyond each end of the median's confidence interval. */
static size_t strays_allowed(size_t count)
{
    double term = ldexp(1, -(int)count), tail = term;

    for (size_t strays = 0;; strays++) {
        term *= (double)(count - strays) / (double)(strays + 1);
        tail += term;
        if (tail > CHANCE)
            return strays;
    }
}

static sweep_spread spread_of(double *values, size_t count, size_t strays)
{
    double median = stats_median(values, count);

    return (sweep_spread){median, values[strays], values[count - 1 - strays]};
}

static const char *verdict_of(sweep_spread speed, size_t pairs)
{
    if (pairs < SWEEP_FEWEST_ROUNDS)
        return "too_few_rounds";
    if (speed.low > 1 && speed.median >= LEAST_GAIN)
        return "faster";
    return speed.high < 1 && speed.median <= 1 / LEAST_GAIN ? "slower" : "tie";
}

void sweep_compare(sweep_variant *v, const sweep_variant *baseline)
{
    size_t pairs = v->runs < baseline->runs ? v->runs : baseline->runs;
    double values[MAX_ROUNDS];

    if (v->skipped)
        v->runs = pairs = 0;
    v->verdict = v == baseline ? NULL : v->skipped ? "skipped" : "too_few_rounds";
    if (v->runs) {
        memcpy(values, v->seconds, v->runs * sizeof *values);
        v->time = spread_of(values, v->runs, 0);
    }
    if (!pairs)
        return;

    /* A disk has no rows. */
    double work = v->rows ? (double)v->rows / (double)baseline->rows
                          : (double)v->bytes / (double)baseline->bytes;
    for (size_t i = 0; i < pairs; i++)
        values[i] = work * baseline->seconds[i] / v->seconds[i];
    v->speed = spread_of(values, pairs, strays_allowed(pairs));
    if (v != baseline)
        v->verdict = verdict_of(v->speed, pairs);
}

static bool is_winner(const sweep *s, const sweep_variant *v)
{
    return sweep_is(v->verdict, "faster") && v->flag_count == 1 && !v->caveat &&
           v->server == s->servers && !sweep_size_misleads(s);
}

bool sweep_compare_all(sweep *s)
{
    sweep_variant *both = &s->trial[1];
    const sweep_variant *best = NULL;

    s->trial[0] = (sweep_variant){.dimension = "trial", .value = "default", .server = s->servers};
    *both = (sweep_variant){.dimension = "trial", .value = "winners", .server = s->servers};
    for (size_t i = 0; i < s->variant_count; i++) {
        sweep_variant *v = &s->variants[i];

        sweep_compare(v, s->variants);
        if (!is_winner(s, v))
            continue;
        if (!best || !sweep_is(best->dimension, v->dimension))
            both->flag_count++;
        else if (v->speed.median <= best->speed.median)
            continue;
        best = v;
        both->flags[both->flag_count - 1] = v->flags[0];
    }
    return best != NULL;
}

static void add_flag(buffer *line, sweep_flag flag)
{
    resume_command_add(line, table_option(table_command("load"), flag.name), flag.value);
}

/* A file's name is quoted as a flag's value is. */
static void add_path(buffer *line, const char *path)
{
    buffer flag = {0};

    add_flag(&flag, (sweep_flag){"table", path});
    line->broken |= flag.broken;
    if (!flag.broken)
        buffer_printf(line, "%s%s", path[0] == '-' ? " --" : "",
                      buffer_text(&flag) + strlen(" --table"));
    buffer_free(&flag);
}

static const char *write_command(sweep *s)
{
    const sweep_arguments *args = &s->args->sweep;
    buffer line = {0};

    buffer_puts(&line, "pghaul load");
    if (args->dbname)
        add_flag(&line, (sweep_flag){"dbname", args->dbname});
    add_flag(&line, (sweep_flag){"table", args->table ? args->table : s->bare_name});
    for (size_t i = 0; i < args->load_options.count; i++)
        add_flag(&line, sweep_plan_flag(&s->pool, args->load_options.items[i]));
    for (size_t i = 0; s->is_confirmed && i < s->trial[1].flag_count; i++)
        add_flag(&line, s->trial[1].flags[i]);
    add_path(&line, args->file ? args->file : arena_printf(&s->pool, "%s.csv", s->bare_name));

    const char *text = arena_text(&s->pool, buffer_text(&line));
    s->pool.broken |= line.broken;
    buffer_free(&line);
    return text;
}

void sweep_recommend(sweep *s)
{
    sweep_variant *both = &s->trial[1];

    sweep_compare(s->trial, s->trial);
    sweep_compare(both, s->trial);
    s->is_confirmed = sweep_is(both->verdict, "faster");
    s->command = write_command(s);
    if (s->is_confirmed)
        s->reason = arena_printf(
            &s->pool, "In %zu further rounds this was %.2f times as fast as the defaults.",
            both->runs, both->speed.median);
    else if (both->flag_count && both->runs < SWEEP_FEWEST_ROUNDS)
        s->reason = "The budget left no time to confirm the flags that won, so the defaults stand.";
    else if (both->flag_count)
        s->reason =
            "The flags that won did not win again in further rounds, so the defaults stand.";
    else if (s->rounds < SWEEP_FEWEST_ROUNDS)
        s->reason = "There were too few rounds to judge, so the defaults stand.";
    else if (sweep_size_misleads(s))
        s->reason = "A load of the sample is too short to say what suits the whole input, so the "
                    "defaults stand.";
    else
        s->reason = "No flag clearly beat the defaults without giving something up.";
}
