/* The dump that a drill is about: somewhere it can be read several times, and what it says of
 * itself. */
#ifndef PGHAUL_DRILL_SOURCE_DUMP_H
#define PGHAUL_DRILL_SOURCE_DUMP_H

#include <stdio.h>
#include <sys/stat.h>

#include "formats/dump/dump.h"
#include "formats/stream/input.h"
#include "loader/run/run.h"

/* A zeroed one can be freed. */
typedef struct source_dump {
    arena memory;
    const char *path; /* to read */
    const char *file; /* as messages have it */
    FILE *copy;       /* of a pipe; it has no name, so nothing can leave it behind */
    input origin;
    struct stat status; /* unless the origin has a kind */

    dump_info info;
    bool is_script;        /* pg_dump didn't write it */
    bool is_dated_by_file; /* the dump doesn't say when it was made */
    int server_version;    /* the major one that it came from, or 0 */
    const char *created;   /* what follows the name in its CREATE DATABASE, or NULL */
    const char *superuser; /* the one to make a temporary cluster with */
} source_dump;

/* Also describes it in the run's result. */
int source_dump_open(source_dump *out, run *r, error *err);

/* Fails if the file has been written to or replaced since it was opened. */
int source_dump_check(const source_dump *source, const run *r, error *err);

void source_dump_free(source_dump *source);

#endif
