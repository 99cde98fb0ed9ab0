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

#include "formats/base/error.h"

#define SCRATCH_SUPERUSER "postgres"

typedef struct scratch scratch;

/* Zero and NULL choose the defaults. */
typedef struct scratch_options {
    const char *bindir;          /* the server's programs; by default the newest installed */
    const char *parent;          /* where to make the directory; by default $TMPDIR or /tmp */
    const char *superuser;       /* needs no quotes; by default SCRATCH_SUPERUSER */
    const char *const *settings; /* each NAME=VALUE; a later one overrides an earlier */
    size_t setting_count;
    const atomic_bool *stop; /* ends the wait for the server, with ERROR_STOPPED */
} scratch_options;

/* The directory that `parent` stands for. */
const char *scratch_parent(const char *wanted);

/* Returns once the server takes connections. A failure leaves nothing behind. */
int scratch_start(scratch **out, const scratch_options *options, error *err);

/* Starts its server again, with these settings in place of the first ones. */
int scratch_restart(scratch *cluster, const scratch_options *options, error *err);

/* Reaches the database "postgres", in UTF8 with the C locale, as the superuser. */
const char *scratch_conninfo(const scratch *cluster);
const char *scratch_bindir(const scratch *cluster);

/* The caller may keep files here, to be removed with the cluster. "server*" names are taken. */
const char *scratch_directory(const scratch *cluster);

/* Fails if the server has ended, with the last of what it logged about itself as the detail. */
int scratch_check(scratch *cluster, error *err);

/* Frees `cluster`, and leaves the server running and its directory for the user to remove. */
int scratch_keep(scratch *cluster, error *err);

/* Stops the server, removes the directory and frees `cluster`, even on failure. Takes NULL. */
int scratch_remove(scratch *cluster, error *err);

#endif
