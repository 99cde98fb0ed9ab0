/* Finds what differs from one run to the next, which may be why their times do. */
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/history/history.h"

/* A throwaway server has new values for these every time. */
static const char *const incidental[] = {
    "cluster_name", "config_file", "data_directory",          "external_pid_file",
    "hba_file",     "ident_file",  "unix_socket_directories", "port",
};

static bool is_incidental(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(incidental); i++)
        if (strcmp(name, incidental[i]) == 0)
            return true;
    return false;
}

static void add_if_changed(trend *t, arena *memory, change found)
{
    if (found.before && found.after && strcmp(found.before, found.after) == 0)
        return;

    change *all = arena_extend(memory, t->changes, t->change_count, sizeof *all);
    if (all) {
        all[t->change_count++] = found;
        t->changes = all;
    }
}

static const char *value_in(const past_run *past, const char *name)
{
    for (size_t i = 0; i < past->setting_count; i++)
        if (strcmp(past->settings[i].name, name) == 0)
            return past->settings[i].value;
    return NULL;
}

static void compare_settings(trend *t, arena *memory, const past_run *old, const past_run *now)
{
    for (size_t i = 0; i < now->setting_count; i++) {
        const past_setting *s = &now->settings[i];

        if (!is_incidental(s->name))
            add_if_changed(
                t, memory,
                (change){"setting", s->name, value_in(old, s->name), s->value, now->started});
    }
    for (size_t i = 0; i < old->setting_count; i++) {
        const past_setting *s = &old->settings[i];

        if (!is_incidental(s->name) && !value_in(now, s->name))
            add_if_changed(t, memory, (change){"setting", s->name, s->value, NULL, now->started});
    }
}

/* The run just before may lack the query, or have failed to plan it. */
static const char *earlier_plan(const trend *t, size_t index, const char *name)
{
    while (index--) {
        const past_query *query = run_query(&t->runs[index], name);

        if (query && query->plan && t->runs[index].is_timed)
            return query->plan;
    }
    return NULL;
}

static void compare_runs(trend *t, arena *memory, const past_run *old, const past_run *now)
{
    if (old->server_version && now->server_version)
        add_if_changed(t, memory,
                       (change){"server_version", NULL, old->server_version, now->server_version,
                                now->started});
    if (old->setting_count && now->setting_count)
        compare_settings(t, memory, old, now);
    for (size_t i = 0; i < now->query_count; i++) {
        const past_query *query = &now->queries[i];
        const char *before =
            query->plan ? earlier_plan(t, (size_t)(now - t->runs), query->name) : NULL;

        if (before)
            add_if_changed(t, memory,
                           (change){"plan", query->name, before, query->plan, now->started});
    }
}

/* Only timed runs are compared, since one that failed early hasn't learned its settings. */
void trend_find_changes(trend *t, arena *memory)
{
    const past_run *latest[BASELINE_RUNS + 1];
    size_t count = 0;

    for (size_t i = t->run_count; i-- && count < COUNT_OF(latest);)
        if (t->runs[i].is_timed)
            latest[count++] = &t->runs[i];
    for (; count > 1; count--)
        compare_runs(t, memory, latest[count - 1], latest[count - 2]);
}
