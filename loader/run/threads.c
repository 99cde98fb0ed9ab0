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
    thread_group *group;
    size_t index;
    int done_fd;
    pthread_t id;
} thread;

static void *run_thread(void *argument)
{
    thread *self = argument;
    thread_group *group = self->group;
    error err;

    if (group->work(group->context, self->index, &err)) {
        if (!group->spares_run)
            run_fail(group->run, &err);
        else if (!atomic_exchange(&group->has_failed, true))
            group->failure = err;
    }
    while (write(self->done_fd, "", 1) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static void tick(const thread_group *group)
{
    if (run_is_stopping(group->run))
        return;
    run_show_progress(group->run);
    if (group->tick)
        group->tick(group->context);
}

static void supervise(const thread_group *group, size_t running, int done_fd)
{
    struct pollfd done = {.fd = done_fd, .events = POLLIN};
    double next_tick = clock_now() + TICK_SECONDS;
    char byte;

    while (running) {
        double pause = fmin(run_sample(group->run), next_tick - clock_now());

        if (poll(&done, 1, (int)ceil(fmax(pause, 0) * 1000)) > 0) {
            running -= read(done_fd, &byte, 1) == 1;
        } else if (clock_now() >= next_tick) {
            tick(group);
            next_tick = clock_now() + TICK_SECONDS;
        }
    }
}

static void start_and_join(thread_group *group, thread *threads, const int fds[2], error *err)
{
    size_t started = 0;
    int code = 0;

    if (!group->is_nested)
        run_sample(group->run);
    while (started < group->size && code == 0) {
        threads[started] = (thread){.group = group, .index = started, .done_fd = fds[1]};
        code = pthread_create(&threads[started].id, NULL, run_thread, &threads[started]);
        started += code == 0;
    }
    if (code) {
        error_system(err, code, "could not start a thread");
        run_fail(group->run, err);
    }
    if (!group->is_nested) {
        supervise(group, started, fds[0]);
        run_sample(group->run);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i].id, NULL);
}

int run_tasks(thread_group *group, error *err)
{
    thread *threads = calloc(group->size + 1, sizeof *threads);
    int fds[2];

    if (!threads || pipe(fds) < 0) {
        error_system(err, errno, "could not start a thread");
        run_fail(group->run, err);
    } else {
        fcntl(fds[0], F_SETFD, FD_CLOEXEC);
        fcntl(fds[1], F_SETFD, FD_CLOEXEC);
        start_and_join(group, threads, fds, err);
        close(fds[0]);
        close(fds[1]);
    }
    free(threads);
    if (!atomic_load(&group->has_failed))
        return run_is_stopping(group->run) ? error_stopped(err) : 0;
    *err = group->failure;
    return -1;
}
