/* pghaul-bench: makes workloads, and times pghaul beside other ways to load or restore them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/arguments.h"
#include "bench/race/race.h"
#include "bench/sweep/sweep.h"
#include "formats/base/bytes.h"
#include "loader/report/printable.h"

enum {
    EXIT_USAGE = 2,
    EXIT_SIGNAL_BASE = 128,
};

extern char **environ;

static atomic_bool stopping;
static atomic_int stop_signal;
static int stop_fds[2]; /* the first is readable once `stopping` is set */

static void on_signal(int number)
{
    int saved = errno;

    atomic_store(&stop_signal, number);
    if (!atomic_exchange(&stopping, true))
        while (write(stop_fds[1], "", 1) < 0 && errno == EINTR)
            continue;
    errno = saved;
}

/* Dying at once would leave a server running and gigabytes on disk. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;

        /* nohup's choice stands. */
        if (numbers[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 &&
            before.sa_handler == SIG_IGN)
            continue;
        sigaction(numbers[i], &action, NULL);
    }
}

/* libpq would apply the user's PG* variables to the throwaway server. */
static void forget_pg_variables(void)
{
    char **kept = environ;

    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "PG", 2) != 0)
            *kept++ = *variable;
    *kept = NULL;
}

static int generate(const bench_arguments *args, error *err)
{
    workload_rows rows = arguments_rows(args, args->workloads[0]);

    if (args->schema)
        return workload_write_schema(stdout, &rows, err);
    return workload_write(stdout, &rows, NULL, err);
}

static int prepare_for_servers(bench_arguments *args, error *err)
{
    const char *bindir = getenv("PG_BINDIR");

    if (!args->bindir && bindir && *bindir)
        args->bindir = bindir;
    if (!args->sweep.dbname)
        forget_pg_variables();
    if (pipe(stop_fds) < 0)
        return error_system(err, errno, "could not make a pipe");
    fcntl(stop_fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(stop_fds[1], F_SETFD, FD_CLOEXEC);
    catch_signals();
    return 0;
}

static int run(int argc, char **argv, error *err)
{
    bench_arguments args;

    if (arguments_parse(&args, argc, argv, err) < 0)
        return error_hint(err, "try \"pghaul-bench --help\"");
    switch (args.command) {
    case BENCH_GENERATE:
        return generate(&args, err);
    case BENCH_RACE:
        if (prepare_for_servers(&args, err) < 0)
            return -1;
        return race_run(&args, &stopping, stop_fds[0], err);
    case BENCH_SWEEP:
        if (prepare_for_servers(&args, err) < 0)
            return -1;
        return sweep_run(&args, &stopping, err);
    case BENCH_HELP:
        arguments_print_help();
        break;
    }
    return 0;
}

static void print_part(const char *level, const char *text)
{
    if (*text)
        fprintf(stderr, "pghaul-bench: %s: %s\n", level, text);
}

/* The place and the message can quote the user's file. */
static void print_error(const error *err)
{
    buffer whole = {0}, shown = {0};

    if (*err->file && err->line)
        buffer_printf(&whole, "%s:%" PRIu64 ": ", err->file, err->line);
    else if (*err->file)
        buffer_printf(&whole, "%s: ", err->file);
    if (*err->column)
        buffer_printf(&whole, "column \"%s\": ", err->column);
    buffer_puts(&whole, err->message);
    printable_line(&shown, buffer_text(&whole));
    print_part("error", whole.broken || shown.broken ? err->message : buffer_text(&shown));
    buffer_free(&whole);
    buffer_free(&shown);
}

int main(int argc, char **argv)
{
    error err = {0};

    if (run(argc, argv, &err) == 0) {
        if (fflush(stdout) == 0 && !ferror(stdout))
            return EXIT_SUCCESS;
        error_system(&err, errno, "could not write to standard output");
    }
    print_error(&err);
    print_part("detail", err.detail);
    print_part("hint", err.hint);
    if (atomic_load(&stopping))
        return EXIT_SIGNAL_BASE + atomic_load(&stop_signal);
    return err.kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
