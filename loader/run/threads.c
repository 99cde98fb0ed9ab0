#include "loader/run/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/base/clock.h"

#define TICK_SECONDS 0.2

typedef struct thread {
    const thread_group *threads;
    size_t index;
    int done_fd;
    pthread_t thread;
} thread;

static void *run_thread(void *argument)
{
    thread *m = argument;

    m->threads->work(m->threads->context, m->index);
    while (write(m->done_fd, "", 1) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static void tick(const thread_group *threads)
{
    if (run_is_stopping(threads->run))
        return;
    run_show_progress(threads->run);
    if (threads->tick)
        threads->tick(threads->context);
}

static void supervise(const thread_group *threads, size_t running, int done_fd)
{
    struct pollfd done = {.fd = done_fd, .events = POLLIN};
    double next_tick = clock_now() + TICK_SECONDS;
    char byte;

    while (running) {
        double pause = fmin(run_sample(threads->run), next_tick - clock_now());

        if (poll(&done, 1, (int)ceil(fmax(pause, 0) * 1000)) > 0) {
            running -= read(done_fd, &byte, 1) == 1;
        } else if (clock_now() >= next_tick) {
            tick(threads);
            next_tick = clock_now() + TICK_SECONDS;
        }
    }
}

static int run_members(const thread_group *threads, thread *members, const int fds[2], error *err)
{
    size_t started = 0;
    int code = 0;

    run_sample(threads->run);
    while (started < threads->size && code == 0) {
        members[started] = (thread){.threads = threads, .index = started, .done_fd = fds[1]};
        code = pthread_create(&members[started].thread, NULL, run_thread, &members[started]);
        started += code == 0;
    }
    if (code) {
        error_system(err, code, "could not start a thread");
        run_fail(threads->run, err);
    }
    supervise(threads, started, fds[0]);
    for (size_t i = 0; i < started; i++)
        pthread_join(members[i].thread, NULL);
    run_sample(threads->run);
    return code ? -1 : 0;
}

void run_threads(const thread_group *threads)
{
    thread *members = calloc(threads->size, sizeof *members);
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
        status = run_members(threads, members, fds, &err);
        close(fds[0]);
        close(fds[1]);
    }
    if (status)
        run_fail(threads->run, &err);
    free(members);
}
