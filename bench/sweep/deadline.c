#include "bench/sweep/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "formats/base/clock.h"

#define POLL_MILLISECONDS 50

static void *keep_watch(void *context)
{
    sweep_deadline *watch = context;
    struct pollfd quit = {.fd = watch->quit_fds[0], .events = POLLIN};

    while (!atomic_load(watch->signalled) && clock_now() < watch->deadline)
        if (poll(&quit, 1, POLL_MILLISECONDS) > 0)
            return NULL;

    pthread_mutex_lock(&watch->lock);
    atomic_store(&watch->halted, true);
    if (watch->job)
        pghaul_job_cancel(watch->job);
    pthread_mutex_unlock(&watch->lock);
    while (write(watch->halt_fds[1], "", 1) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static int open_pipe(int *fds, error *err)
{
    if (pipe(fds) < 0)
        return error_system(err, errno, "could not make a pipe");
    fcntl(fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

static void close_pipe(const int *fds)
{
    close(fds[0]);
    close(fds[1]);
}

int sweep_deadline_start(sweep_deadline *out, const atomic_bool *signalled, double deadline,
                         error *err)
{
    *out = (sweep_deadline){
        .signalled = signalled, .deadline = deadline, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (open_pipe(out->halt_fds, err) < 0)
        return -1;
    if (open_pipe(out->quit_fds, err) == 0) {
        int failure = pthread_create(&out->thread, NULL, keep_watch, out);

        out->is_running = failure == 0;
        if (out->is_running)
            return 0;
        error_system(err, failure, "could not start a thread");
        close_pipe(out->quit_fds);
    }
    close_pipe(out->halt_fds);
    return -1;
}

static void hand_over(sweep_deadline *watch, pghaul_job *job)
{
    pthread_mutex_lock(&watch->lock);
    watch->job = job;
    if (job && atomic_load(&watch->halted))
        pghaul_job_cancel(job);
    pthread_mutex_unlock(&watch->lock);
}

int sweep_deadline_run(sweep_deadline *watch, pghaul_job *job)
{
    hand_over(watch, job);
    int code = pghaul_job_run(job);
    hand_over(watch, NULL);
    return code;
}

void sweep_deadline_end(sweep_deadline *watch)
{
    if (!watch->is_running)
        return;
    while (write(watch->quit_fds[1], "", 1) < 0 && errno == EINTR)
        continue;
    pthread_join(watch->thread, NULL);
    close_pipe(watch->quit_fds);
    close_pipe(watch->halt_fds);
    watch->is_running = false;
}
