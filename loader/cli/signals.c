#include "loader/cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "loader/cli/nagios.h"

/* The shell's convention for a program that a signal stopped. */
#define SIGNAL_EXIT_BASE 128

/* A handler may run on any thread. A job's threads have all ended by the time it is unwatched. */
static _Atomic(pghaul_job *) watched;
static atomic_int received;
static atomic_bool ends_as_nagios;

static void on_signal(int number)
{
    if (atomic_exchange(&received, number))
        _exit(atomic_load(&ends_as_nagios) ? nagios_abort() : SIGNAL_EXIT_BASE + number);

    pghaul_job *job = atomic_load(&watched);
    if (job)
        pghaul_job_cancel(job);
}

void signals_install(bool is_nagios)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct sigaction hangup;

    atomic_store(&ends_as_nagios, is_nagios);
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A closed terminal must not leave a drill's server behind. Under nohup it stays ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    /* A reader of the progress or the report that goes away is no reason to abandon a load. */
    signal(SIGPIPE, SIG_IGN);
}

void signals_watch(pghaul_job *job)
{
    atomic_store(&watched, job);
    if (job && atomic_load(&received))
        pghaul_job_cancel(job);
}

int signals_exit_code(void)
{
    int number = atomic_load(&received);

    return number ? SIGNAL_EXIT_BASE + number : 0;
}
