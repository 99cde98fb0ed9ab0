#ifndef PGHAUL_CLI_HELP_H
#define PGHAUL_CLI_HELP_H

/* Prints the help of `command`, or of the program for NULL, from the library's tables. */
void help_print(const char *command);

#endif
