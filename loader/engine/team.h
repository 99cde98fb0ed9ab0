/* Runs one function on several threads, while the calling thread shows progress and keeps watch. */
#ifndef PGHAUL_ENGINE_TEAM_H
#define PGHAUL_ENGINE_TEAM_H

#include "loader/engine/run.h"

typedef struct team {
    run *run;
    size_t size;
    void (*work)(void *context, size_t index); /* must return soon after the run is stopped */
    void (*tick)(void *context);               /* about five times a second; may be NULL */
    void *context;
} team;

/* Returns when every thread has. A thread that can't be started fails the run. */
void team_run(const team *t);

#endif
