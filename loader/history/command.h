/* The command `history`: reads saved runs, shows their trends, and fails on a regression. */
#ifndef PGHAUL_HISTORY_COMMAND_H
#define PGHAUL_HISTORY_COMMAND_H

#include "loader/history/history.h"
#include "loader/run/run.h"

/* A zeroed one is ready for use. It outlives the command, since the reports are made from it. */
typedef struct history_command {
    history history;
    bool is_complete; /* the history has been judged, so a failure is a regression */
} history_command;

int history_command_run(history_command *out, run *r, error *err);

/* Fills in the run's `earlier` from its --history. A file that can't be read is left for later. */
void history_find_earlier(run *r, const char *source);

/*
 * Judges a run that is about to end against its --history, as the command will once it is appended.
 * *own lives in `all`, which is zeroed, and which the caller frees.
 */
int history_assess_own_run(const past_run **own, history *all, run *r, error *err);

void history_command_free(history_command *done);

#endif
