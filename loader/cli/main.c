/* The pghaul program: a command line turned into a job of the public API. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/cli/arguments.h"
#include "loader/cli/console.h"
#include "loader/cli/help.h"
#include "loader/cli/log.h"
#include "loader/cli/nagios.h"
#include "loader/cli/password.h"
#include "loader/cli/signals.h"
#include "pghaul.h"

#define SQLSTATE_INVALID_PASSWORD "28P01"

extern char **environ;

/*
 * A closed standard descriptor would be reused for a socket, and messages written into it. Each is
 * held open in the wrong direction instead, so that using it still fails.
 */
static bool reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return false;
    }
    return true;
}

static int configure(pghaul_job *job, const arguments *args)
{
    bool has_input = arguments_has(args, "fetch");
    int code = PGHAUL_OK;

    for (size_t i = 0; code == PGHAUL_OK && i < args->count; i++) {
        const argument *item = &args->items[i];

        has_input |= !item->name;
        code = item->name ? pghaul_job_set(job, item->name, item->value)
                          : pghaul_job_add_input(job, item->value);
    }
    return code == PGHAUL_OK && !has_input ? pghaul_job_add_input(job, "-") : code;
}

static int give_password(pghaul_job *job)
{
    password secret;
    int code = password_ask(&secret);

    if (code == PGHAUL_OK) {
        code = pghaul_job_set(job, "password-value", secret.text);
        if (code != PGHAUL_OK)
            log_message("error", "%s", pghaul_job_error(job));
    }
    password_erase(&secret);
    return code;
}

/* The caller frees *job, whatever the outcome. */
static int make_job(pghaul_job **job, const arguments *args, bool ask_password)
{
    int code = pghaul_job_new(job, args->command);

    if (code != PGHAUL_OK) {
        log_message("error", "could not start: out of memory or of file descriptors");
        return code;
    }
    code = configure(*job, args);
    if (code != PGHAUL_OK) {
        log_message("error", "%s", pghaul_job_error(*job));
        return code == PGHAUL_USAGE ? log_see_help(args->command) : code;
    }
    return ask_password ? give_password(*job) : PGHAUL_OK;
}

static bool needs_password(const pghaul_job *job)
{
    const char *sqlstate = pghaul_job_sqlstate(job);

    return sqlstate && strcmp(sqlstate, SQLSTATE_INVALID_PASSWORD) == 0;
}

/* Where `retry` isn't NULL, a failure for want of a password sets it, and isn't shown. */
static int run_job(bool *retry, pghaul_job *job, const arguments *args)
{
    bool is_nagios = arguments_has(args, "nagios");
    bool quiet = arguments_has(args, "quiet") || (is_nagios && !arguments_has(args, "verbose"));
    console con;

    /* A command that never connects refuses this, and never wants a password either. */
    if (retry)
        pghaul_job_set(job, "will-ask-password", NULL);
    console_attach(
        &con, job,
        (console_mode){.quiet = quiet, .is_nagios = is_nagios, .tentative = retry != NULL});
    signals_watch(job);
    int code = pghaul_job_run(job);
    signals_watch(NULL);

    if (retry)
        *retry = code == PGHAUL_FAILED && needs_password(job);
    console_finish(&con, !(retry && *retry));

    const char *summary = quiet ? NULL : pghaul_job_result(job, "text");
    if (summary)
        fputs(summary, stderr);
    if (is_nagios && !(retry && *retry))
        nagios_report(job);
    return code;
}

static int attempt(bool *retry, const arguments *args, bool ask_password)
{
    pghaul_job *job;
    int code = make_job(&job, args, ask_password);

    if (code == PGHAUL_OK)
        code = run_job(retry, job, args);
    pghaul_job_free(job);
    return code;
}

/* libpq has no way to ignore some of these, such as a PGSERVICE that names nothing. */
static void forget_pg_variables(void)
{
    char **kept = environ;

    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "PG", 2) != 0)
            *kept++ = *variable;
    *kept = NULL;
}

/* A command connects before it reads any input, so a second attempt finds a pipe untouched. */
static int run_command(const arguments *args)
{
    bool never_ask = arguments_has(args, "no-password");
    bool ask_first = arguments_has(args, "password") && !never_ask;
    bool may_retry = !never_ask && !ask_first && password_can_ask();
    bool retry = false;

    /* A --fetch command is the user's own, and so is its environment. */
    if (strcmp(args->command, "drill") == 0 && !arguments_has(args, "dbname") &&
        !arguments_has(args, "fetch"))
        forget_pg_variables();
    signals_install(arguments_has(args, "nagios"));
    int code = attempt(may_retry ? &retry : NULL, args, ask_first);
    if (retry)
        code = attempt(NULL, args, true);
    return code == PGHAUL_INTERRUPTED && signals_exit_code() ? signals_exit_code() : code;
}

static int print_about(const arguments *args)
{
    if (args->help)
        help_print(args->command);
    else
        printf("pghaul %s\n", pghaul_version());
    if (fflush(stdout) == 0)
        return PGHAUL_OK;
    log_message("error", "could not write to standard output: %s", strerror(errno));
    return PGHAUL_FAILED;
}

int main(int argc, char **argv)
{
    arguments args;

    if (!reserve_standard_descriptors())
        return PGHAUL_FAILED;

    int code = arguments_parse(&args, argc, argv);
    bool is_about = code == PGHAUL_OK && (args.help || args.version);
    if (code == PGHAUL_OK)
        code = is_about ? print_about(&args) : run_command(&args);

    /* In a wrong command line, the flag may not have been reached, or been taken for a value. */
    if (!is_about &&
        (arguments_has(&args, "nagios") || (code == PGHAUL_USAGE && nagios_is_named(argv))))
        code = nagios_finish();
    arguments_free(&args);
    return code;
}
