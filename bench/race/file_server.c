#include "bench/race/file_server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/portable.h"

enum {
    THREADS = 64, /* one for each connection, and more than pghaul opens */
    BLOCK_BYTES = 128 * 1024
};

struct file_server {
    int file, listener;
    int stop[2]; /* closing the second ends every wait */
    uint64_t size;
    unsigned port;
    int round_trip_ms;
    pthread_mutex_t accepting; /* so that a connection wakes only one thread */
    pthread_t threads[THREADS];
    size_t thread_count;
};

static bool await(const file_server *self, int fd, short event)
{
    struct pollfd fds[] = {{.fd = fd, .events = event}, {.fd = self->stop[0], .events = POLLIN}};

    while (poll(fds, 2, -1) < 0)
        if (errno != EINTR)
            return false;
    return !fds[1].revents;
}

static void await_round_trip(const file_server *self)
{
    poll(&(struct pollfd){.fd = self->stop[0], .events = POLLIN}, 1, self->round_trip_ms);
}

static bool send_all(const file_server *self, int client, const char *data, size_t length)
{
    while (length) {
        ssize_t count = send(client, data, length, MSG_NOSIGNAL);

        if (count < 0 && ((errno != EAGAIN && errno != EINTR) || !await(self, client, POLLOUT)))
            return false;
        if (count > 0) {
            data += count;
            length -= (size_t)count;
        }
    }
    return true;
}

static bool read_request(const file_server *self, int client, char *text, size_t size)
{
    size_t length = 0;

    do {
        ssize_t count =
            await(self, client, POLLIN) ? recv(client, text + length, size - 1 - length, 0) : -1;

        if (count <= 0)
            return false;
        length += (size_t)count;
        text[length] = '\0';
    } while (!strstr(text, "\r\n\r\n"));
    return true;
}

/* A request for anything but a range of the file closes its connection. */
static bool answer(const file_server *self, int client)
{
    static const char header[] = "\r\nRange: bytes=";
    char block[BLOCK_BYTES], *at;

    if (!read_request(self, client, block, sizeof block) || !(at = strstr(block, header)))
        return false;

    uint64_t first = strtoull(at + strlen(header), &at, 10);
    uint64_t end = *at == '-' ? strtoull(at + 1, NULL, 10) + 1 : 0;
    if (end > self->size)
        end = self->size;
    if (first >= end)
        return false;
    await_round_trip(self);

    int length = snprintf(block, sizeof block,
                          "HTTP/1.1 206 Partial Content\r\nETag: \"1\"\r\nContent-Length: %" PRIu64
                          "\r\nContent-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n\r\n",
                          end - first, first, end - 1, self->size);
    if (!send_all(self, client, block, (size_t)length))
        return false;
    while (first < end) {
        size_t wanted = end - first < sizeof block ? (size_t)(end - first) : sizeof block;
        ssize_t count = pread(self->file, block, wanted, (off_t)first);

        if (count <= 0 || !send_all(self, client, block, (size_t)count))
            return false;
        first += (uint64_t)count;
    }
    return true;
}

static void *serve(void *context)
{
    file_server *self = context;

    for (;;) {
        pthread_mutex_lock(&self->accepting);
        bool goes_on = await(self, self->listener, POLLIN);
        int client = goes_on ? accept(self->listener, NULL, NULL) : -1;
        pthread_mutex_unlock(&self->accepting);

        if (!goes_on)
            return NULL;
        if (client < 0)
            continue;
        fcntl(client, F_SETFD, FD_CLOEXEC);
        fcntl(client, F_SETFL, O_NONBLOCK);
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        await_round_trip(self);
        while (answer(self, client))
            continue;
        close(client);
    }
}

static int open_server(file_server *self, const char *path, error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    struct stat status;

    self->file = open(path, O_RDONLY | O_CLOEXEC);
    if (self->file < 0 || fstat(self->file, &status) < 0)
        return error_system(err, errno, "could not open \"%s\"", path);
    self->size = (uint64_t)status.st_size;
    self->listener = socket_open(AF_INET);
    if (self->listener < 0 || socket_open_pair(self->stop) < 0 ||
        fcntl(self->listener, F_SETFL, O_NONBLOCK) < 0 ||
        bind(self->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(self->listener, SOMAXCONN) < 0 ||
        getsockname(self->listener, (struct sockaddr *)&address, &size) < 0)
        return error_system(err, errno, "could not listen on 127.0.0.1");
    self->port = ntohs(address.sin_port);
    for (; self->thread_count < THREADS; self->thread_count++) {
        int code = pthread_create(&self->threads[self->thread_count], NULL, serve, self);

        if (code)
            return error_system(err, code, "could not start the file server");
    }
    return 0;
}

int file_server_start(file_server **out, const char *path, double round_trip, error *err)
{
    file_server *self = malloc(sizeof *self);

    *out = NULL;
    if (!self)
        return error_no_memory(err);
    *self = (file_server){.file = -1,
                          .listener = -1,
                          .stop = {-1, -1},
                          .round_trip_ms = (int)(round_trip * 1000),
                          .accepting = PTHREAD_MUTEX_INITIALIZER};
    if (open_server(self, path, err) < 0) {
        file_server_stop(self);
        return -1;
    }
    *out = self;
    return 0;
}

unsigned file_server_port(const file_server *server)
{
    return server->port;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void file_server_stop(file_server *server)
{
    if (!server)
        return;
    close_if_open(server->stop[1]);
    for (size_t i = 0; i < server->thread_count; i++)
        pthread_join(server->threads[i], NULL);
    close_if_open(server->stop[0]);
    close_if_open(server->listener);
    close_if_open(server->file);
    pthread_mutex_destroy(&server->accepting);
    free(server);
}
