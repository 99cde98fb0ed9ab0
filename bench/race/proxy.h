/*
 * A port on 127.0.0.1 that leads to a server's Unix socket, as if that were far away.
 *
 * The server trusts whoever reaches its socket, and any user of the machine can reach a port. So
 * the proxy itself asks each client for a password, and passes nothing on until it has it.
 */
#ifndef PGHAUL_BENCH_RACE_PROXY_H
#define PGHAUL_BENCH_RACE_PROXY_H

#include "formats/base/error.h"

typedef struct proxy proxy;

/* It runs in a thread of its own. `round_trip` is in seconds. */
int proxy_start(proxy **out, const char *socket_path, double round_trip, error *err);

/* Clients must not ask for SSL or GSS encryption. */
unsigned proxy_port(const proxy *self);
const char *proxy_password(const proxy *self);

/* Drops every connection, and frees the proxy. Takes NULL. */
void proxy_stop(proxy *self);

#endif
