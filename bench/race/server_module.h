/* Runs each of pghaul's methods once more, with the server module. */
#ifndef PGHAUL_BENCH_RACE_SERVER_MODULE_H
#define PGHAUL_BENCH_RACE_SERVER_MODULE_H

#include "bench/race/method.h"

typedef struct server_module {
    const char *path;  /* of a copy that the server can read; NULL if the race has no module */
    bool is_installed; /* so pghaul would use it unasked */
} server_module;

/*
 * `wanted` is "off", a file, or else NULL or "auto" for the one that was built beside `pghaul`.
 * Only a file that was named, and that the server can't load, is an error.
 */
int server_module_prepare(server_module *out, environment *env, const char *wanted,
                          const char *pghaul, error *err);

#endif
