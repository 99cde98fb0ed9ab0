/* The program's own messages on standard error, in the form "pghaul: LEVEL: TEXT". */
#ifndef PGHAUL_CLI_LOG_H
#define PGHAUL_CLI_LOG_H

#define MESSAGE_FORMAT "pghaul: %s: %s\n"

void log_message(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* What the last error said here was, or "". */
const char *log_last_error(void);

/* Points to the help of `command`, or of the program for NULL. Returns PGHAUL_USAGE. */
int log_see_help(const char *command);

#endif
