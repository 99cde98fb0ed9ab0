/*
 * Deals a load's connections out over the nodes of a Citus cluster, so that no one node has to read
 * and route every row. "Home" is the server that the user named. One thread uses it.
 */
#ifndef PGHAUL_LOAD_CITUS_NODES_H
#define PGHAUL_LOAD_CITUS_NODES_H

#include "loader/pg/table.h"
#include "loader/run/connector.h"

/* A zeroed one has no nodes, and leaves every connection at home. */
typedef struct citus_nodes {
    connector *connector;
    arena memory;
    struct citus_assignment *nodes;
    size_t count, turn;
    size_t reached, lost;
    const char *database;
    const char *settings; /* SQL that makes a session read values as home does */
} citus_nodes;

/* Finds the other nodes that accept the table's rows. `home` is the connector's first connection.
 */
int citus_nodes_plan(citus_nodes *out, connector *c, const table_info *table, pg_conn *home,
                     error *err);

/* Connects to the node whose turn it is. *out is NULL where that is home. */
int citus_nodes_open(pg_conn **out, citus_nodes *nodes, error *err);

/* Says where the connections went. */
void citus_nodes_report(const citus_nodes *nodes, const table_info *table);

void citus_nodes_free(citus_nodes *nodes);

#endif
