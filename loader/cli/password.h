/* Asks for a password on the controlling terminal, since standard input may hold the data. */
#ifndef PGHAUL_CLI_PASSWORD_H
#define PGHAUL_CLI_PASSWORD_H

#include <stdbool.h>

typedef struct password {
    char text[4096]; /* a terminal's longest line */
} password;

bool password_can_ask(void);

/* Returns a PGHAUL_ code, having printed what is wrong. A signal ends the wait. */
int password_ask(password *out);

void password_erase(password *secret);

#endif
