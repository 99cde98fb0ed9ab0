/*
 * A throwaway PostgreSQL cluster: made in a private directory, reached only through a socket there,
 * and removed afterwards. Its settings are the server's defaults, so durability is on.
 *
 * The server refuses to run as root, so for root it runs as the user "nobody".
 */
#ifndef PGHAUL_SCRATCH_CLUSTER_H
#define PGHAUL_SCRATCH_CLUSTER_H

#include <stdatomic.h>
#include <stddef.h>

#include "loader/scratch/process.h"

#define CLUSTER_SUPERUSER "postgres"

typedef struct scratch_cluster scratch_cluster;

/* Zero and NULL choose the defaults. */
typedef struct cluster_options {
    const char *bindir;          /* the server's programs; by default the newest installed */
    const char *parent;          /* where to make the directory; by default $TMPDIR or /tmp */
    const char *superuser;       /* needs no quotes; by default CLUSTER_SUPERUSER */
    const char *const *settings; /* each NAME=VALUE; a later one overrides an earlier */
    size_t setting_count;
    const atomic_bool *stop; /* ends the wait for the server, with ERROR_STOPPED */
} cluster_options;

/* The directory that `parent` stands for. */
const char *cluster_parent(const char *wanted);

/* Returns once the server takes connections. A failure leaves nothing behind. */
int cluster_start(scratch_cluster **out, const cluster_options *options, error *err);

/*
 * The steps for a cluster that the caller fills from a backup. The first makes the directory, with
 * a home for the server that only the caller can enter, and no data directory.
 */
int cluster_create(scratch_cluster **out, const char *parent, error *err);

/*
 * If the caller is root, gives the home to the owner of the data directory's PG_VERSION or, if that
 * is root too, to "nobody". From here on, the cluster's programs can write only in the home.
 */
int cluster_hand_over(scratch_cluster *cluster, const char *bindir, error *err);

/* Starts the server, and doesn't wait. The second fails if the server has ended. */
int cluster_launch(scratch_cluster *cluster, const cluster_options *options, error *err);
int cluster_poll(bool *is_ready, scratch_cluster *cluster, error *err);

/* At once, as in a crash. */
void cluster_stop(scratch_cluster *cluster);

/* Stops the server, runs `sql` in single-user mode, and starts the server again. */
int cluster_run_single(scratch_cluster *cluster, const char *database, const char *sql,
                       const cluster_options *options, error *err);

/* Runs a program as the server would, in the data directory and with its log. */
int cluster_run(scratch_cluster *cluster, const char *const *argv, const atomic_bool *stop,
                error *err);

/* The server's directory, which holds the data directory, "data". */
const char *cluster_home(const scratch_cluster *cluster);
const char *cluster_data(const scratch_cluster *cluster);
const process_user *cluster_user(const scratch_cluster *cluster); /* NULL for the caller */
int cluster_log(const scratch_cluster *cluster);                  /* to read with pread() */

/* Starts its server again, with these settings in place of the first ones. */
int cluster_restart(scratch_cluster *cluster, const cluster_options *options, error *err);

/* Reaches the database "postgres", in UTF8 with the C locale, as the superuser. */
const char *cluster_conninfo(const scratch_cluster *cluster);
const char *cluster_bindir(const scratch_cluster *cluster);

/* The caller may keep files here, to be removed with the cluster. "server*" names are taken. */
const char *cluster_directory(const scratch_cluster *cluster);

/* Fails if the server has ended, with the last of what it logged about itself as the detail. */
int cluster_check(scratch_cluster *cluster, error *err);

/* Frees `cluster`, and leaves the server running and its directory for the user to remove. */
int cluster_keep(scratch_cluster *cluster, error *err);

/* Stops the server, removes the directory and frees `cluster`, even on failure. Takes NULL. */
int cluster_remove(scratch_cluster *cluster, error *err);

#endif
