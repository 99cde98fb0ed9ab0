/*
 * With --nagios the program is a monitoring plugin. However it ends, it prints one line on standard
 * output, and exits with the code of that line's state.
 */
#ifndef PGHAUL_CLI_NAGIOS_H
#define PGHAUL_CLI_NAGIOS_H

#include <stdbool.h>

#include "pghaul.h"

/* Whether a command line has the flag, even one that can't be parsed. */
bool nagios_is_named(char **argv);

/* Prints the line of a job that has run. */
void nagios_report(pghaul_job *job);

/* Prints an UNKNOWN line, unless there has been a line. Returns the exit code. */
int nagios_finish(void);

/* The same, for a signal handler that is about to exit. */
int nagios_abort(void);

#endif
