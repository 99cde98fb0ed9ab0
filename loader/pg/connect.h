/* Opens connections as psql would, and makes them fit for a long load. */
#ifndef PGHAUL_PG_CONNECT_H
#define PGHAUL_PG_CONNECT_H

#include "loader/pg/connection.h"
#include "loader/pg/connection_options.h"

/* Where a run's connections go. Once pg_connect() has succeeded, threads may share it. */
typedef struct pg_server {
    const connection_options *options;
    int stop_fd;
    const char *user;      /* in place of the options' own, or NULL */
    double connect_limit;  /* in seconds, or 0 for none */
    double grace;          /* for which each connection outlasts the stop */
    bool explains_refusal; /* a login that a working server turns down gets SQLSTATE 28000 */
    bool needs_no_session; /* the work can be done through a transaction pooler */
    bool wants_module;     /* its connections send rows, so they load the server module */
    bool has_few_rows;     /* so few that the module can't save a millisecond */
    double slot_limit;     /* seconds to wait for a place in a pool; 0 until one has been found */
    pg_notice_fn on_notice;
    void *notice_context;

    /* The options may name several hosts. Every connection goes to the one that answered first. */
    char *host, *address, *port;

    /* What the first connection learned of the server module. */
    bool has_tried_module;
    bool lacks_module;         /* installing it is all that is needed */
    char module_obstacle[256]; /* why it can't be loaded, or empty */
} pg_server;

/*
 * A NULL `database` is the one that the options name. The error has SQLSTATE 28P01 if a password is
 * missing, or if one is turned down on a later connection or under `explains_refusal`.
 */
int pg_connect(pg_conn **out, pg_server *server, const char *database, error *err);

/*
 * The statements that give a session pghaul's settings, and then the user's role and settings.
 * pg_connect() runs them; they are needed again after RESET ALL.
 */
void pg_session_setup(buffer *sql, const pg_conn *conn, const connection_options *given);

/* Whether the user chose the connection's client_encoding, rather than getting the server's. */
bool pg_encoding_was_chosen(pg_conn *conn);

/* How many more connections the server, the database and the role would accept now. */
int pg_free_slots(int *out, pg_conn *conn, error *err);

void pg_server_free(pg_server *server);

#endif
