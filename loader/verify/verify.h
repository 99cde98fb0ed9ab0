/* Compares a restored database with its dump, which is read again for that. */
#ifndef PGHAUL_VERIFY_VERIFY_H
#define PGHAUL_VERIFY_VERIFY_H

#include "formats/dump/options.h"
#include "loader/run/run.h"

typedef struct verify_request {
    const char *path;          /* a file or a directory, never a pipe */
    const char *file;          /* as messages have it */
    const dump_options *parts; /* as the restore had them */
    const connection_options *connection;
    bool is_full;
    bool is_read_only; /* the database is the user's, so every transaction is */
} verify_request;

typedef struct verify_summary {
    uint64_t rows;  /* of the dump, that were compared */
    uint64_t bytes; /* of the dump, uncompressed */
    size_t jobs;
    const char *database; /* the last that the dump connects to, or NULL; the result owns it */
} verify_summary;

/*
 * Connects as the request says, and follows the dump to any other database. Adds the checks
 * "rows", "objects", "validity" and "sequences" to the run's result and, if full, "contents" and
 * "amcheck". A difference is a failed check; this fails only where it could not look.
 */
int verify_restore(verify_summary *out, run *r, const verify_request *request, error *err);

/* The same for all the databases of a cluster, with no dump: "rows" and, if full, "amcheck". */
int verify_cluster(run *r, const verify_request *request, error *err);

#endif
