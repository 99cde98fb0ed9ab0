/* Progress on standard error: a bar redrawn in place on a terminal, plain lines anywhere else. */
#ifndef PGHAUL_CLI_PROGRESS_H
#define PGHAUL_CLI_PROGRESS_H

#include <stdbool.h>

#include "pghaul.h"

typedef struct progress_view {
    bool live;
    bool has_activity; /* one has been shown */
    bool drawn;        /* the bar is on the screen */
    double last_line;  /* when the last plain line was printed, in the job's seconds */
} progress_view;

void progress_start(progress_view *view);
void progress_show(progress_view *view, const pghaul_progress *now);

/* Takes the bar off the screen. Anything else that is printed must come after this. */
void progress_clear(progress_view *view);

#endif
