/* Finds a way into a recovered cluster, whose roles and databases are production's. */
#ifndef PGHAUL_DRILL_PHYSICAL_LOGIN_H
#define PGHAUL_DRILL_PHYSICAL_LOGIN_H

#include "loader/drill/target.h"

/*
 * The user is "postgres" if that is a superuser, and otherwise a role that is added to the copy.
 * The database is --database, or the cluster's only one of its own, or else "postgres".
 */
int login_find(connection_options *out, drill_target *target, const cluster_options *server,
               error *err);

#endif
