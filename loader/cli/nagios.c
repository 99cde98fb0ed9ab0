#include "loader/cli/nagios.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "loader/cli/log.h"

#define PREFIX "PGHAUL "

enum {
    STATE_UNKNOWN = 3,
    NO_STATE
};

/* That of the line. Whoever sets it prints the line. */
static atomic_int state = NO_STATE;

static bool claim(int code)
{
    int none = NO_STATE;

    return atomic_compare_exchange_strong(&state, &none, code);
}

bool nagios_is_named(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (strcmp(*argv, "--nagios") == 0 || strstr(*argv, "--nagios=") == *argv)
            return true;
    return false;
}

void nagios_report(pghaul_job *job)
{
    static const char *const starts[] = {PREFIX "OK", PREFIX "WARNING", PREFIX "CRITICAL"};
    const char *line = pghaul_job_result(job, "nagios");
    int code = 0;

    if (!line) {
        log_message("error", "%s", pghaul_job_error(job));
        return;
    }
    while (code < STATE_UNKNOWN && strstr(line, starts[code]) != line)
        code++;
    if (claim(code))
        dprintf(STDOUT_FILENO, "%s\n", line);
}

int nagios_finish(void)
{
    if (claim(STATE_UNKNOWN)) {
        const char *cause = log_last_error();

        fputs(PREFIX "UNKNOWN - ", stdout);
        for (const char *c = *cause ? cause : "interrupted"; *c; c++) {
            if (*c == '|')
                fputs("\\x7c", stdout);
            else
                putchar(*c);
        }
        putchar('\n');
        fflush(stdout);
    }
    return atomic_load(&state);
}

int nagios_abort(void)
{
    static const char line[] = PREFIX "UNKNOWN - interrupted\n";

    if (claim(STATE_UNKNOWN) && write(STDOUT_FILENO, line, sizeof line - 1) < 0)
        return STATE_UNKNOWN;
    return atomic_load(&state);
}
