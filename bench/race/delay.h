/* One direction of a long link: bytes come out a fixed time after they went in, at any rate. */
#ifndef PGHAUL_BENCH_RACE_DELAY_H
#define PGHAUL_BENCH_RACE_DELAY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct delayed_data delayed_data;

/* Zeroed but for `seconds`, it is empty and ready for use. */
typedef struct delay {
    double seconds;
    delayed_data *first, *last;
    size_t held;
    bool ended; /* nothing more will go in */
} delay;

/* False if there is no memory. */
bool delay_put(delay *line, const void *data, size_t length);

/* False once the line has ended, and while its reader is far behind. */
bool delay_has_room(const delay *line);

/* When the next bytes may come out, by clock_now(); infinity if there are none. */
double delay_due(const delay *line);

/* Sends what is due, as far as the non-blocking socket takes it. If it is broken, the line ends. */
void delay_send(delay *line, int socket);

/* Drops all that it holds. */
void delay_end(delay *line);

#endif
