#include "bench/race/delay.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "formats/base/clock.h"

/* Over 10 ms this allows 6 GB/s, so it holds back only a sender whose reader has stalled. */
enum {
    WINDOW = 64 * 1024 * 1024
};

struct delayed_data {
    delayed_data *next;
    double due;
    size_t length, sent;
    char data[];
};

bool delay_put(delay *line, const void *data, size_t length)
{
    delayed_data *added = malloc(sizeof *added + length);

    if (!added)
        return false;
    *added = (delayed_data){.due = clock_now() + line->seconds, .length = length};
    memcpy(added->data, data, length);
    if (line->first)
        line->last->next = added;
    else
        line->first = added;
    line->last = added;
    line->held += length;
    return true;
}

bool delay_has_room(const delay *line)
{
    return !line->ended && line->held < WINDOW;
}

double delay_due(const delay *line)
{
    return line->first ? line->first->due : INFINITY;
}

static void drop_first(delay *line)
{
    delayed_data *first = line->first;

    line->first = first->next;
    line->held -= first->length;
    free(first);
}

void delay_send(delay *line, int socket)
{
    while (line->first && line->first->due <= clock_now()) {
        delayed_data *next = line->first;
        ssize_t sent =
            send(socket, next->data + next->sent, next->length - next->sent, MSG_NOSIGNAL);

        if (sent < 0) {
            if (errno != EAGAIN && errno != EINTR)
                delay_end(line);
            return;
        }
        next->sent += (size_t)sent;
        if (next->sent == next->length)
            drop_first(line);
    }
}

void delay_end(delay *line)
{
    while (line->first)
        drop_first(line);
    line->ended = true;
}
