/* Where a drill restores to: a temporary cluster, or a database of its own on the user's server. */
#ifndef PGHAUL_DRILL_TARGET_H
#define PGHAUL_DRILL_TARGET_H

#include "loader/drill/source_dump.h"
#include "loader/pg/connect.h"
#include "loader/scratch/cluster.h"

/* It must not move. */
typedef struct drill_target {
    run *run;
    arena memory;
    connection_options login; /* reaches the server, though not yet the drill's database */
    pg_server server;
    pg_conn *lock_conn; /* on the user's server, its lock shows that the drill is alive */
    scratch_cluster *cluster;
    const char *superuser; /* the cluster's; the source dump owns it */
    uint64_t token;
    char database[64]; /* empty until it may exist, and for a dump of a whole cluster */
} drill_target;

/* `out` is zeroed. With --dbname this connects, so a password is asked for before a pipe is read.
 */
int drill_target_open(drill_target *out, run *r, error *err);

/* Clears what killed drills left, makes the target, and says how to connect to it. */
int drill_target_prepare(connection_options *out, drill_target *target, const source_dump *source,
                         error *err);

/* Sets `login` to reach the temporary cluster by `conninfo`, whatever the environment says. */
int drill_target_log_in(drill_target *target, const char *conninfo, error *err);

/* Removes the target unless --keep was given, even if the run has stopped. */
int drill_target_close(drill_target *target, error *err);

#endif
