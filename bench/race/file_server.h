/*
 * Stands in for an object store: serves ranges of one file over HTTP on 127.0.0.1. Each new
 * connection and each answer waits for a round trip, and the rate is not limited.
 */
#ifndef PGHAUL_BENCH_RACE_FILE_SERVER_H
#define PGHAUL_BENCH_RACE_FILE_SERVER_H

#include "formats/base/error.h"

typedef struct file_server file_server;

int file_server_start(file_server **out, const char *path, double round_trip, error *err);

/* Any local user can reach the port, which serves nothing but the race's generated rows. */
unsigned file_server_port(const file_server *server);

/* Accepts NULL. */
void file_server_stop(file_server *server);

#endif
