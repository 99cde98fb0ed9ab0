/* Which statements of a plain dump pg_restore's flags select. It sees each once, in order. */
#ifndef PGHAUL_DUMP_SELECT_RULES_H
#define PGHAUL_DUMP_SELECT_RULES_H

#include "formats/dump/select/dependents.h"
#include "formats/dump/select/entry.h"

typedef struct select_verdict {
    bool is_wanted;
    dependent_object *needs[2]; /* but only if these, where they aren't NULL, become dependents */
    const char *refusal;        /* why it can't be judged; the user is to be told so in its place */
    bool disables_triggers;
} select_verdict;

typedef struct selector {
    const dump_options *opts;
    const dump_info *info;
    const sql_context *context;
    name_map matched; /* by the flag's word and the name that was given */
    arena memory;

    /* Of the database that the script is in. */
    script_dependents dependents;
    script_dependents ancestors; /* the selected tables, and those that they are partitions of */
    entry_finder entries;
    bool has_definitions;

    arena scratch; /* for one statement */
} selector;

bool selects_by_name(const dump_options *opts);

/* The arguments must outlive the selector, and may change as the dump is read. */
void selector_start(selector *out, const dump_options *opts, const dump_info *info,
                    const sql_context *context);
int selector_decide(select_verdict *out, selector *rules, const step *st, error *err);

/* At the end of the dump: fails if a name has matched nothing. */
int selector_finish(selector *rules, error *err);
void selector_free(selector *rules);

/* Whether a later statement could still change it. */
bool verdict_is_open(const select_verdict *judged);

/* Whether the statement is wanted, as things stand. There is no going back on a no. */
bool verdict_settle(const select_verdict *judged);

#endif
