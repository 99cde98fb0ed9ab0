#include "loader/load/citus_nodes.h"

#include <string.h>
#include <strings.h>

/* A firewall may drop the attempt, and home can do the work. */
#define CONNECT_SECONDS 3

/* After this many nodes have failed and none has answered, the rest aren't tried. */
#define HOPELESS 2

typedef struct citus_assignment {
    pg_server server;  /* its strings are the citus_nodes' */
    const char *badge; /* what BADGE gave there, when home asked */
    bool is_reached, is_lost;
} citus_assignment;

/* Tells one running server from any other, even from a copy of it. */
#define BADGE                                                                                      \
    "SELECT pg_catalog.encode(pg_catalog.timestamptz_send("                                        \
    "pg_catalog.pg_postmaster_start_time()), 'hex')"

/* Every node stores all of a reference table, so only a table that is hashed gains. */
static const char nodes_sql[] =
    "SELECT nodename, nodeport, result FROM pg_catalog.pg_dist_node"
    " JOIN pg_catalog.run_command_on_workers($$" BADGE "$$) USING (nodename, nodeport)"
    " WHERE success AND isactive AND noderole = 'primary' AND hasmetadata AND metadatasynced"
    " AND groupid <> (SELECT groupid FROM pg_catalog.pg_dist_local_group)"
    " AND EXISTS (SELECT FROM pg_catalog.pg_dist_partition"
    "  WHERE logicalrelid = $1::pg_catalog.regclass AND partmethod = 'h') ORDER BY nodeid";

/* Each node has its own configuration, and these decide what a value or a default means. */
static const char home_sql[] =
    "SELECT pg_catalog.string_agg(pg_catalog.format('SELECT pg_catalog.set_config(%L, %L, false);',"
    "  name, pg_catalog.current_setting(name)), ''),"
    " pg_catalog.host(pg_catalog.inet_server_addr()), pg_catalog.current_setting('port')"
    " FROM pg_catalog.unnest('{client_encoding, TimeZone, DateStyle, IntervalStyle, lc_monetary,"
    "  lc_numeric, lc_time, timezone_abbreviations, array_nulls, xmloption, search_path,"
    "  default_text_search_config, extra_float_digits, bytea_output}'::pg_catalog.text[]) AS name";

static bool is_local(const char *host)
{
    return host[0] == '/' || host[0] == '@' || strcasecmp(host, "localhost") == 0 ||
           strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
}

/* Through a tunnel or a pooler, the cluster's "localhost" is not ours. */
static bool shares_machine(pg_conn *home, const PGresult *facts)
{
    const char *address = pg_host_address(home);

    return is_local(*address ? address : pg_host(home)) &&
           strcmp(address, PQgetvalue(facts, 0, 1)) == 0 &&
           strcmp(pg_port(home), PQgetvalue(facts, 0, 2)) == 0;
}

/* libpq would take it for every node's address, whatever the node's name. */
static bool has_fixed_address(pg_conn *home)
{
    return pg_was_given(home, "hostaddr");
}

static void add_node(citus_nodes *s, const PGresult *nodes, int at)
{
    citus_assignment *node = &s->nodes[s->count++];

    node->server = s->connector->server;
    node->server.host = (char *)arena_text(&s->memory, PQgetvalue(nodes, at, 0));
    node->server.port = (char *)arena_text(&s->memory, PQgetvalue(nodes, at, 1));
    node->server.address = NULL;
    node->server.connect_limit = CONNECT_SECONDS;
    node->badge = arena_text(&s->memory, PQgetvalue(nodes, at, 2));
}

static int take_nodes(citus_nodes *s, const PGresult *nodes, pg_conn *home, error *err)
{
    PGresult *facts;

    if (pg_query(&facts, home, home_sql, 0, NULL, err))
        return -1;
    s->settings = arena_text(&s->memory, PQgetvalue(facts, 0, 0));
    s->database = arena_text(&s->memory, pg_database(home));
    s->nodes = arena_alloc(&s->memory, (size_t)PQntuples(nodes), sizeof *s->nodes);

    bool is_here = shares_machine(home, facts);
    for (int at = 0; s->nodes && at < PQntuples(nodes); at++) {
        const char *host = PQgetvalue(nodes, at, 0);

        if (*host && !strchr(host, ',') && (is_here || !is_local(host)))
            add_node(s, nodes, at);
        else
            run_note(s->connector->run,
                     "node %s:%s is not used: from here, that name may mean another server", host,
                     PQgetvalue(nodes, at, 1));
    }
    PQclear(facts);
    return arena_check(&s->memory, err);
}

int citus_nodes_plan(citus_nodes *out, connector *c, const table_info *table, pg_conn *home,
                     error *err)
{
    PGresult *nodes;
    int status = 0;

    *out = (citus_nodes){.connector = c};
    if (pg_query(&nodes, home, nodes_sql, 1, &table->name, err))
        return -1;
    if (PQntuples(nodes) && has_fixed_address(home))
        run_note(c->run, "%s is loaded through the coordinator alone: hostaddr names one address",
                 table->name);
    else if (PQntuples(nodes))
        status = take_nodes(out, nodes, home, err);
    PQclear(nodes);
    return status;
}

static int check_badge(const citus_assignment *node, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, BADGE, 0, NULL, err))
        return -1;

    bool is_same = strcmp(PQgetvalue(res, 0, 0), node->badge) == 0;
    PQclear(res);
    return is_same ? 0 : error_set(err, "another server answers at that address");
}

/*
 * Citus lets a worker take locks only if it can take them on the coordinator too. The load's first
 * connection holds them there.
 */
static int visit(pg_conn **out, const citus_nodes *nodes, citus_assignment *node, error *err)
{
    if (pg_connect(out, &node->server, nodes->database, err))
        return -1;
    if (check_badge(node, *out, err) == 0 &&
        pg_executef(*out, err, "%s SET citus.allow_unsafe_locks_from_workers = on",
                    nodes->settings) == 0)
        return 0;
    pg_close(*out);
    *out = NULL;
    return -1;
}

int citus_nodes_open(pg_conn **out, citus_nodes *nodes, error *err)
{
    *out = NULL;
    while ((nodes->turn = (nodes->turn + 1) % (nodes->count + 1)) != 0) {
        citus_assignment *node = &nodes->nodes[nodes->turn - 1];

        if (node->is_lost || (!nodes->reached && nodes->lost >= HOPELESS))
            continue;
        if (visit(out, nodes, node, err) == 0) {
            nodes->reached += !node->is_reached;
            node->is_reached = true;
            return 0;
        }
        if (run_is_stopping(nodes->connector->run))
            return error_stopped(err);
        node->is_lost = true;
        nodes->lost++;
        run_note(nodes->connector->run, "node %s:%s is not used: %s", node->server.host,
                 node->server.port,
                 err->kind == ERROR_STOPPED ? "it did not answer" : err->message);
    }
    return 0;
}

void citus_nodes_report(const citus_nodes *nodes, const table_info *table)
{
    if (nodes->reached)
        run_note(nodes->connector->run, "%s is distributed, and is loaded through %zu nodes",
                 table->name, nodes->reached + 1);
    else if (nodes->lost)
        run_note(nodes->connector->run, "%s is loaded through the coordinator alone", table->name);
}

void citus_nodes_free(citus_nodes *nodes)
{
    arena_free(&nodes->memory);
    *nodes = (citus_nodes){0};
}
