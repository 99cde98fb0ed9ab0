#include "bench/race/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bench/race/delay.h"
#include "formats/base/buffer.h"
#include "formats/base/clock.h"
#include "formats/base/portable.h"

#define STOP_CHECK_SECONDS 0.1

enum {
    READ_SIZE = 64 * 1024,
    PASSWORD_BYTES = 16,
    /* From the protocol: a startup packet begins with its length and a code. */
    STARTUP_HEADER = 8,
    MAX_STARTUP = 10000,
    CANCEL_CODE = 80877102,
    MESSAGE_HEADER = 5,
};

typedef struct tunnel {
    struct tunnel *next;
    int client, server; /* `server` is -1 until the client is admitted */
    buffer greeting;    /* what the client has sent until then */
    bool challenged;
    delay up, down;
} tunnel;

/* Only the thread touches `tunnels`. The rest is fixed before it starts, but for `stopping`. */
struct proxy {
    struct sockaddr_un server;
    double one_way;
    char password[2 * PASSWORD_BYTES + 1];
    int listener;
    unsigned port;
    tunnel *tunnels;
    pthread_t thread;
    atomic_bool stopping;
};

typedef struct select_sets {
    fd_set reads, writes;
    double now, until;
} select_sets;

static bool make_selectable(int fd)
{
    return fd < FD_SETSIZE && fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

static uint32_t read_uint32(const char *data)
{
    uint32_t value;

    memcpy(&value, data, sizeof value);
    return ntohl(value);
}

static bool admit(tunnel *way, const proxy *self, size_t startup_length)
{
    int server = socket_open(AF_UNIX);

    if (server < 0)
        return false;
    if (connect(server, (const struct sockaddr *)&self->server, sizeof self->server) < 0 ||
        !make_selectable(server) || !delay_put(&way->up, way->greeting.data, startup_length)) {
        close(server);
        return false;
    }
    way->server = server;
    return true;
}

/* Goes as far as the greeting allows. False turns the client away. */
static bool examine_greeting(tunnel *way, const proxy *self)
{
    static const char ask_for_password[] = {'R', 0, 0, 0, 8, 0, 0, 0, 3};
    const buffer *said = &way->greeting;

    if (said->broken)
        return false;
    if (said->length < STARTUP_HEADER)
        return true;
    const size_t startup = read_uint32(said->data);
    if (startup < STARTUP_HEADER || startup > MAX_STARTUP)
        return false;
    if (said->length < startup)
        return true;

    /* A cancel request carries a key of its own, and the server reads nothing after it. */
    if (read_uint32(said->data + 4) == CANCEL_CODE)
        return admit(way, self, startup);
    if (!way->challenged && !delay_put(&way->down, ask_for_password, sizeof ask_for_password))
        return false;
    way->challenged = true;

    const char *answer = said->data + startup;
    if (said->length < startup + MESSAGE_HEADER)
        return true;
    if (answer[0] != 'p' || read_uint32(answer + 1) != 4 + sizeof self->password)
        return false;
    if (said->length < startup + MESSAGE_HEADER + sizeof self->password)
        return true;
    return memcmp(answer + MESSAGE_HEADER, self->password, sizeof self->password) == 0 &&
           admit(way, self, startup);
}

static void receive(tunnel *way, delay *line, int from, const proxy *self)
{
    char data[READ_SIZE];
    ssize_t length = recv(from, data, sizeof data, 0);

    if (length <= 0) {
        line->ended = length == 0 || (errno != EAGAIN && errno != EINTR);
    } else if (way->server >= 0) {
        line->ended = !delay_put(line, data, (size_t)length);
    } else {
        buffer_append(&way->greeting, data, (size_t)length);
        line->ended = !examine_greeting(way, self);
    }
}

/*
 * False once all is over. A server that has gone may have left an error to deliver, so only the end
 * of its own words ends the tunnel. It is told when the client's have ended.
 */
static bool serve(tunnel *way, const select_sets *ready, const proxy *self)
{
    if (FD_ISSET(way->client, &ready->reads))
        receive(way, &way->up, way->client, self);
    if (way->server >= 0) {
        if (FD_ISSET(way->server, &ready->reads))
            receive(way, &way->down, way->server, self);
        delay_send(&way->up, way->server);
        if (way->up.ended && !way->up.first)
            shutdown(way->server, SHUT_WR);
    } else if (way->up.ended) {
        return false;
    }
    delay_send(&way->down, way->client);
    return !way->down.ended || way->down.first;
}

static void close_tunnel(tunnel **place)
{
    tunnel *way = *place;

    *place = way->next;
    close(way->client);
    if (way->server >= 0)
        close(way->server);
    buffer_free(&way->greeting);
    delay_end(&way->up);
    delay_end(&way->down);
    free(way);
}

/* A client that can't be served is dropped, and reports that itself. */
static void accept_client(proxy *self)
{
    const int on = 1;
    int client = accept(self->listener, NULL, NULL);

    if (client < 0)
        return;
    tunnel *way = malloc(sizeof *way);
    if (!way || !make_selectable(client) ||
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0) {
        free(way);
        close(client);
        return;
    }
    *way = (tunnel){
        .next = self->tunnels,
        .client = client,
        .server = -1,
        .up.seconds = self->one_way,
        .down.seconds = self->one_way,
    };
    self->tunnels = way;
}

static void watch_line(select_sets *wanted, const delay *line, int from, int to)
{
    double due = delay_due(line);

    if (from >= 0 && delay_has_room(line))
        FD_SET(from, &wanted->reads);
    if (due <= wanted->now)
        FD_SET(to, &wanted->writes);
    else
        wanted->until = fmin(wanted->until, due);
}

/* poll() counts in whole milliseconds, which would add up to a tenth to each delay. */
static bool await_work(select_sets *out, const proxy *self)
{
    out->now = clock_now();
    out->until = out->now + STOP_CHECK_SECONDS;
    FD_ZERO(&out->reads);
    FD_ZERO(&out->writes);
    FD_SET(self->listener, &out->reads);
    for (const tunnel *way = self->tunnels; way; way = way->next) {
        watch_line(out, &way->up, way->client, way->server);
        watch_line(out, &way->down, way->server, way->client);
    }

    struct timespec backoff = {.tv_nsec = (long)((out->until - out->now) * 1e9)};
    return pselect(FD_SETSIZE, &out->reads, &out->writes, NULL, &backoff, NULL) >= 0;
}

static void *run_proxy(void *context)
{
    proxy *self = context;
    select_sets ready;

    while (!atomic_load(&self->stopping)) {
        if (!await_work(&ready, self))
            continue;
        for (tunnel **place = &self->tunnels; *place;) {
            if (serve(*place, &ready, self))
                place = &(*place)->next;
            else
                close_tunnel(place);
        }
        if (FD_ISSET(self->listener, &ready.reads))
            accept_client(self);
    }
    while (self->tunnels)
        close_tunnel(&self->tunnels);
    return NULL;
}

static int choose_password(proxy *self, error *err)
{
    unsigned char random[PASSWORD_BYTES];

    if (getentropy(random, sizeof random) < 0)
        return error_system(err, errno, "could not make a password for the proxy");
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(self->password + 2 * i, 3, "%02x", random[i]);
    return 0;
}

static int open_port(proxy *self, error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;

    self->listener = socket_open(AF_INET);
    if (self->listener < 0 || !make_selectable(self->listener) ||
        bind(self->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(self->listener, SOMAXCONN) < 0 ||
        getsockname(self->listener, (struct sockaddr *)&address, &size) < 0)
        return error_system(err, errno, "could not listen on 127.0.0.1");
    self->port = ntohs(address.sin_port);
    return 0;
}

static int start_thread(proxy *self, error *err)
{
    int number = pthread_create(&self->thread, NULL, run_proxy, self);

    return number ? error_system(err, number, "could not start the proxy") : 0;
}

static void free_proxy(proxy *self)
{
    if (self->listener >= 0)
        close(self->listener);
    free(self);
}

int proxy_start(proxy **out, const char *socket_path, double round_trip, error *err)
{
    proxy *self = calloc(1, sizeof *self);

    *out = NULL;
    if (!self)
        return error_no_memory(err);
    self->listener = -1;
    self->one_way = round_trip / 2;
    self->server.sun_family = AF_UNIX;
    snprintf(self->server.sun_path, sizeof self->server.sun_path, "%s", socket_path);
    if (choose_password(self, err) < 0 || open_port(self, err) < 0 || start_thread(self, err) < 0) {
        free_proxy(self);
        return -1;
    }
    *out = self;
    return 0;
}

unsigned proxy_port(const proxy *self)
{
    return self->port;
}

const char *proxy_password(const proxy *self)
{
    return self->password;
}

void proxy_stop(proxy *self)
{
    if (!self)
        return;
    atomic_store(&self->stopping, true);
    pthread_join(self->thread, NULL);
    free_proxy(self);
}
