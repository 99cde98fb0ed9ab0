/* Shows a job's messages, output and progress. The library never makes two callbacks at once. */
#ifndef PGHAUL_CLI_CONSOLE_H
#define PGHAUL_CLI_CONSOLE_H

#include "loader/cli/progress.h"
#include "pghaul.h"

typedef struct console_mode {
    bool quiet;
    bool is_nagios; /* standard output is kept for the status line */

    /*
     * The job may be run again with a password, and then its failure shouldn't be seen. So an
     * error, and what follows it, is held back until the job goes on or console_finish() decides.
     */
    bool tentative;
} console_mode;

typedef struct console {
    progress_view progress;
    console_mode mode;
    struct held_message *held, **held_end;
} console;

void console_attach(console *con, pghaul_job *job, console_mode mode);

/* Clears the bar, and shows or drops what was held back. */
void console_finish(console *con, bool show_held);

#endif
