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

static void free_blocking_call(blocking_call *call)
{
    close(call->done_fds[0]);
    close(call->done_fds[1]);
    free(call);
}

static void *do_blocking_call(void *argument)
{
    blocking_call *call = argument;

    call->work(call->subject);
    if (atomic_exchange(&call->settled, true)) {
        call->discard(call->subject);
        free_blocking_call(call);
    } else {
        shutdown(call->done_fds[1], SHUT_WR);
    }
    return NULL;
}

int blocking_call_run(blocking_call_fn work, blocking_call_fn discard, void *subject, int stop_fd,
                      double seconds, error *err)
{
    blocking_call *call = calloc(1, sizeof *call);
    pthread_t thread;

    if (!call || socket_open_pair(call->done_fds)) {
        error_system(err, errno, "could not start a thread");
        discard(subject);
        free(call);
        return -1;
    }
    call->work = work;
    call->discard = discard;
    call->subject = subject;
    int failure = pthread_create(&thread, NULL, do_blocking_call, call);
    if (failure) {
        discard(subject);
        free_blocking_call(call);
        return error_system(err, failure, "could not start a thread");
    }

    struct pollfd fds[] = {{.fd = call->done_fds[0], .events = POLLIN},
                           {.fd = stop_fd, .events = POLLIN}};
    while (poll(fds, 2, seconds < 0 ? -1 : (int)(seconds * 1000)) < 0 && errno == EINTR)
        continue;
    if (!atomic_exchange(&call->settled, true)) {
        pthread_detach(thread);
        return error_stopped(err);
    }
    pthread_join(thread, NULL);
    free_blocking_call(call);
    return 0;
}
