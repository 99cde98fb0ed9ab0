/* What the parts of a verification share: its connections, its threads and its findings. */
#ifndef PGHAUL_VERIFY_VERIFIER_H
#define PGHAUL_VERIFY_VERIFIER_H

#include "loader/run/connector.h"
#include "loader/run/threads.h"
#include "loader/verify/finding.h"
#include "loader/verify/verify.h"

typedef struct verifier {
    run *run;
    const verify_request *request;
    connector connector;
    expected expected;

    /* One for each worker, and then the calling thread's. Each is opened when it is first used. */
    size_t jobs;
    pg_conn **conns;
    const expected_database **places; /* where each is connected */

    thread_group workers;
    pthread_mutex_t lock; /* while they run, it guards whatever they share */

    _Atomic uint64_t bytes; /* of the dump's statements and data, uncompressed */

    /* Only the calling thread uses the rest. */
    verify_finding rows, objects, validity, sequences, contents, amcheck;
    struct {
        uint64_t tables, rows, views, blobs;
        uint64_t indexes, constraints, not_valid;
        uint64_t by_bytes, by_reparsing, blob_contents;
        uint64_t btrees, heaps;
    } counts;
} verifier;

/* It connects. The caller frees the verifier if this succeeds, and must not move it. */
int verifier_init(verifier *v, run *r, const verify_request *request, error *err);
void verifier_free(verifier *v);

/* A connection to `db` that writes values as pg_dump's did. It stays the verifier's. */
int verifier_connect(pg_conn **out, verifier *v, const expected_database *db, error *err);
int verifier_connect_worker(pg_conn **out, verifier *v, size_t worker, const expected_database *db,
                            error *err);

/* The SETs that give a connection that state again, from the one that it has now. */
void verifier_settings(buffer *sql, const pg_conn *conn);

typedef int (*verifier_work)(void *context, size_t worker, error *err);

/* Runs `work` on as many threads as there are jobs, or `most`. Gives the first failure. */
int verifier_share(verifier *v, size_t most, verifier_work work, void *context, error *err);

static inline bool verifier_is_stopping(verifier *v)
{
    return thread_group_is_stopping(&v->workers);
}

/* Keeps a server's error in `memory`. It takes the lock, for the arena's sake. */
void verifier_keep_saved_error(saved_error *out, verifier *v, arena *memory, const error *what);

#endif
