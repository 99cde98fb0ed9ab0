/* Where a drill restores to: a throwaway cluster, or a database of its own on the user's server. */
#ifndef PGHAUL_DRILL_TARGET_H
#define PGHAUL_DRILL_TARGET_H

#include "loader/drill/source_dump.h"
#include "loader/pg/connect.h"
#include "loader/scratch/cluster.h"

/* It must not move. */
typedef struct site {
    run *run;
    arena memory;
    connection_options login; /* reaches the server, though not yet the drill's database */
    pg_server server;
    pg_conn *keeper; /* on the user's server, its lock shows that the drill is alive */
    scratch *cluster;
    const char *superuser; /* the cluster's; the specimen owns it */
    uint64_t token;
    char database[64]; /* empty until it may exist, and for a dump of a whole cluster */
} site;

/* `out` is zeroed. With --dbname this connects, so a password is asked for before a pipe is read.
 */
int site_open(site *out, run *r, error *err);

/* Clears what killed drills left, makes the target, and says how to connect to it. */
int site_prepare(connection_options *out, site *s, const specimen *source, error *err);

/* Removes the target unless --keep was given, even if the run has stopped. */
int site_close(site *s, error *err);

#endif
