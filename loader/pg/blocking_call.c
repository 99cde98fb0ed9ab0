#include "loader/pg/blocking_call.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "formats/base/portable.h"

/* Whichever side sets `settled` second frees this. */
typedef struct blocking_call {
    blocking_call_fn work, discard;
    void *subject;
    int done_fds[2];
    atomic_bool settled;
} blocking_call;

static void free_blocking_call(blocking_call *e)
{
    close(e->done_fds[0]);
    close(e->done_fds[1]);
    free(e);
}

static void *do_blocking_call(void *argument)
{
    blocking_call *e = argument;

    e->work(e->subject);
    if (atomic_exchange(&e->settled, true)) {
        e->discard(e->subject);
        free_blocking_call(e);
    } else {
        shutdown(e->done_fds[1], SHUT_WR);
    }
    return NULL;
}

int blocking_call_run(blocking_call_fn work, blocking_call_fn discard, void *subject, int stop_fd,
                      double seconds, error *err)
{
    blocking_call *e = calloc(1, sizeof *e);
    pthread_t thread;

    if (!e || socket_open_pair(e->done_fds)) {
        error_system(err, errno, "could not start a thread");
        discard(subject);
        free(e);
        return -1;
    }
    e->work = work;
    e->discard = discard;
    e->subject = subject;
    int failure = pthread_create(&thread, NULL, do_blocking_call, e);
    if (failure) {
        discard(subject);
        free_blocking_call(e);
        return error_system(err, failure, "could not start a thread");
    }

    struct pollfd fds[] = {{.fd = e->done_fds[0], .events = POLLIN},
                           {.fd = stop_fd, .events = POLLIN}};
    while (poll(fds, 2, seconds < 0 ? -1 : (int)(seconds * 1000)) < 0 && errno == EINTR)
        continue;
    if (!atomic_exchange(&e->settled, true)) {
        pthread_detach(thread);
        return error_stopped(err);
    }
    pthread_join(thread, NULL);
    free_blocking_call(e);
    return 0;
}
