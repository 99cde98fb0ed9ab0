/* The program's own messages on standard error, in the form "pghaul: LEVEL: TEXT". */
#ifndef PGHAUL_CLI_LOG_H
#define PGHAUL_CLI_LOG_H

#define MESSAGE_FORMAT "pghaul: %s: %s\n"

void say(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* What the last error said here was, or "". */
const char *say_last_error(void);

/* Points to the help of `command`, or of the program for NULL. Returns PGHAUL_USAGE. */
int say_see_help(const char *command);

#endif
