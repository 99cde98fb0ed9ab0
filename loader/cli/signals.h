/* The first SIGINT or SIGTERM cancels the job that is being watched. A second one exits at once. */
#ifndef PGHAUL_CLI_SIGNALS_H
#define PGHAUL_CLI_SIGNALS_H

#include <stdbool.h>

#include "pghaul.h"

void signals_install(bool is_nagios);

/* Cancels `job` at once if a signal has already come. Pass NULL before freeing the job. */
void signals_watch(pghaul_job *job);

/* 130 or 143 once a signal has come, else 0. */
int signals_exit_code(void);

#endif
