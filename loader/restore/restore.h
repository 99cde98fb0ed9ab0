/* The `restore` command: any dump into a database, a script or a listing. */
#ifndef PGHAUL_RESTORE_RESTORE_H
#define PGHAUL_RESTORE_RESTORE_H

#include "loader/run/run.h"

/* What to restore, where to and how. The run's own options give the rest, such as --jobs. */
typedef struct restore_request {
    const char *path;
    const char *shown_name; /* of the dump, where its path is not what the user gave; or NULL */
    const restore_options *given;
    const connection_options *connection;
    double earlier_seconds; /* of the recovery before this restore, which count until it is ready */
    bool records_settings;  /* the result lists the server's non-default settings */
    bool keeps_jobs_stopped; /* TimescaleDB stays in restoring mode, so that none of its jobs run */
    bool is_discarded;       /* the database will be dropped, so its state needs no warning */
    bool is_never_resumed;
} restore_request;

int restore_into_server(run *r, const restore_request *request, error *err);

/* The command, whose request is the run's options. */
int restore_run(run *r, error *err);

/* Whether the flags leave out the rows, or the indexes and keys that come after them. */
bool restore_stops_short(const restore_options *given);

#endif
