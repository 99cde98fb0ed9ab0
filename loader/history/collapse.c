/*
 * Finds the runs whose rows or tables have collapsed. It goes through a source's runs from the
 * oldest, and judges each against the last few that were sound. A collapsed run never joins those,
 * so a backup that stays empty is an alarm every night, until a run with --max-shrink 100 accepts
 * it.
 */
#include <stdlib.h>
#include <string.h>

#include "loader/history/history.h"
#include "loader/history/stats.h"
#include "loader/report/html/page.h"

#define DEFAULT_PERCENT 50
#define ACCEPTING_PERCENT 100

/* Few enough to keep up with a database that grows. */
#define SOUND_RUNS 5

/* A smaller table may be a queue that happens to be empty. */
#define LARGE_TABLE_ROWS 1000

typedef struct sound_runs {
    const past_run *runs[SOUND_RUNS]; /* the latest first */
    size_t count;
} sound_runs;

int past_table_compare(const void *one, const void *other)
{
    return strcmp(((const past_table *)one)->name, ((const past_table *)other)->name);
}

static const past_table *find_table(const past_run *past, const past_table *like)
{
    return past->table_count
               ? bsearch(like, past->tables, past->table_count, sizeof *like, past_table_compare)
               : NULL;
}

static bool has_new_table(const past_run *past, const past_run *before)
{
    for (size_t i = 0; i < past->table_count; i++)
        if (past->tables[i].rows && !find_table(before, &past->tables[i]))
            return true;
    return false;
}

static bool was_always_large(const past_table *table, const sound_runs *sound)
{
    for (size_t i = 0; i < sound->count; i++) {
        const past_table *then = find_table(sound->runs[i], table);

        if (then && then->rows < LARGE_TABLE_ROWS)
            return false;
    }
    return true;
}

/* A table that is gone while another is new may have been renamed, or be a rotated partition. */
static const char *find_emptied(const past_run *past, const sound_runs *sound, arena *memory)
{
    const past_run *last = sound->runs[0];
    bool may_have_moved = has_new_table(past, last);
    const past_table *largest = NULL;
    size_t count = 0;

    for (size_t i = 0; i < last->table_count; i++) {
        const past_table *then = &last->tables[i], *now = find_table(past, then);

        if ((now ? now->rows > 0 : may_have_moved) || !was_always_large(then, sound))
            continue;
        count++;
        if (!largest || then->rows > largest->rows)
            largest = then;
    }
    if (!largest)
        return NULL;
    return arena_printf(
        memory, "%s had %s rows, and now has none%s", largest->name, page_count(largest->rows).text,
        count > 1 ? arena_printf(memory, "; %zu large tables are empty in all", count) : "");
}

static const char *find_fall(const char *what, uint64_t now, double *before, size_t count,
                             uint64_t percent, arena *memory)
{
    double usual = count ? stats_median(before, count) : 0;

    if ((double)now * 100 >= usual * (double)(100 - percent))
        return NULL;
    return arena_printf(memory, "the number of %s fell from %s to %s, by more than %d%%", what,
                        page_count((uint64_t)usual).text, page_count(now).text, (int)percent);
}

static const char *find_collapse(const past_run *past, const sound_runs *sound, uint64_t percent,
                                 arena *memory)
{
    double rows[SOUND_RUNS], tables[SOUND_RUNS];
    size_t listed = 0;

    for (size_t i = 0; i < sound->count; i++) {
        rows[i] = (double)sound->runs[i]->all_rows;
        if (sound->runs[i]->lists_tables)
            tables[listed++] = (double)sound->runs[i]->listed_count;
    }

    const char *found = find_fall("rows", past->all_rows, rows, sound->count, percent, memory);
    if (found || !past->lists_tables || percent == ACCEPTING_PERCENT)
        return found;
    found = find_fall("tables", past->listed_count, tables, listed, percent, memory);
    return found || !sound->count ? found : find_emptied(past, sound, memory);
}

static void add_sound(sound_runs *sound, const past_run *past)
{
    if (past->max_shrink.is_given && past->max_shrink.count == ACCEPTING_PERCENT)
        sound->count = 0;
    sound->count += sound->count < SOUND_RUNS;
    for (size_t i = sound->count - 1; i > 0; i--)
        sound->runs[i] = sound->runs[i - 1];
    sound->runs[0] = past;
}

void trend_find_collapses(trend *t, arena *memory, limit_option max_shrink)
{
    /* One day's file may well be half of another's. */
    bool size_varies = strcmp(t->command, "load") == 0;
    sound_runs sound = {0};

    for (past_run *past = t->runs; past < t->runs + t->run_count; past++) {
        bool is_accepted = past != t->newest && past->max_shrink.count == ACCEPTING_PERCENT;
        limit_option limit = max_shrink.is_given && !is_accepted ? max_shrink : past->max_shrink;

        if (!past->is_counted)
            continue;
        past->compared_runs = sound.count;
        if (limit.is_given || !size_varies || !past->all_rows)
            past->collapse =
                find_collapse(past, &sound, limit.is_given ? limit.count : DEFAULT_PERCENT, memory);
        if (!past->collapse)
            add_sound(&sound, past);
    }
}
