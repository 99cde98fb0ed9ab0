#include "loader/drill/shrink_check.h"

#include "loader/drill/checks.h"
#include "loader/history/command.h"
#include "loader/run/source_name.h"

static void add_verdict(run *r, const past_run *own)
{
    result_check check = {.kind = "shrink", .name = "the amount of data"};

    if (!own->is_counted)
        return;
    if (own->collapse) {
        check.outcome = CHECK_FAILED;
        checks_add(r, check, "%s; if that is intended, drill once with --max-shrink 100",
                   own->collapse);
    } else if (own->compared_runs) {
        checks_add(r, check, "rows and tables are within the limit, against %zu earlier run%s",
                   own->compared_runs, own->compared_runs == 1 ? "" : "s");
    } else {
        check.outcome = CHECK_SKIPPED;
        checks_add(r, check, "the history has no earlier run to compare with");
    }
}

int shrink_check_run(run *r, error *err)
{
    history all = {0};
    const past_run *own;

    if (!r->options->history)
        return 0;
    source_name(run_lock(r), r->options);
    run_unlock(r);

    int status = history_assess_own_run(&own, &all, r, err);
    if (status == 0)
        add_verdict(r, own);
    arena_free(&all.memory);
    return status;
}
