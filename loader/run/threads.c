#include "loader/run/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/base/clock.h"

#define TICK_SECONDS 0.2

typedef struct member {
    const team *team;
    size_t index;
    int done_fd;
    pthread_t thread;
} member;

static void *run_member(void *argument)
{
    member *m = argument;

    m->team->work(m->team->context, m->index);
    while (write(m->done_fd, "", 1) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static void tick(const team *t)
{
    if (run_is_stopping(t->run))
        return;
    run_show_progress(t->run);
    if (t->tick)
        t->tick(t->context);
}

static void supervise(const team *t, size_t running, int done_fd)
{
    struct pollfd done = {.fd = done_fd, .events = POLLIN};
    double next_tick = clock_now() + TICK_SECONDS;
    char byte;

    while (running) {
        double pause = fmin(run_sample(t->run), next_tick - clock_now());

        if (poll(&done, 1, (int)ceil(fmax(pause, 0) * 1000)) > 0) {
            running -= read(done_fd, &byte, 1) == 1;
        } else if (clock_now() >= next_tick) {
            tick(t);
            next_tick = clock_now() + TICK_SECONDS;
        }
    }
}

static int run_members(const team *t, member *members, const int fds[2], error *err)
{
    size_t started = 0;
    int code = 0;

    run_sample(t->run);
    while (started < t->size && code == 0) {
        members[started] = (member){.team = t, .index = started, .done_fd = fds[1]};
        code = pthread_create(&members[started].thread, NULL, run_member, &members[started]);
        started += code == 0;
    }
    if (code) {
        error_system(err, code, "could not start a thread");
        run_fail(t->run, err);
    }
    supervise(t, started, fds[0]);
    for (size_t i = 0; i < started; i++)
        pthread_join(members[i].thread, NULL);
    run_sample(t->run);
    return code ? -1 : 0;
}

void team_run(const team *t)
{
    member *members = calloc(t->size, sizeof *members);
    error err;
    int fds[2];
    int status;

    if (!members) {
        status = error_no_memory(&err);
    } else if (pipe(fds) < 0) {
        status = error_system(&err, errno, "could not create a pipe");
    } else {
        fcntl(fds[0], F_SETFD, FD_CLOEXEC);
        fcntl(fds[1], F_SETFD, FD_CLOEXEC);
        status = run_members(t, members, fds, &err);
        close(fds[0]);
        close(fds[1]);
    }
    if (status)
        run_fail(t->run, &err);
    free(members);
}
