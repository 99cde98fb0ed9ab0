/* How to reach a server, and what to set on each connection. NULL means "not given". */
#ifndef PGHAUL_PG_CONNECTION_OPTIONS_H
#define PGHAUL_PG_CONNECTION_OPTIONS_H

#include <stdbool.h>

#include "formats/base/text_list.h"

typedef struct connection_options {
    const char *dbname, *host, *port, *username, *password, *role;
    const char *database;      /* in place of the one that `dbname` names */
    text_list settings;        /* each is NAME=VALUE, with a name */
    const char *date_order;    /* for the dates that the server reads, as in arrays and ranges */
    const char *server_module; /* "auto", "off", or a path on the server */
    bool pools_sessions;       /* a pooler, if there is one, keeps a session for each client */

    /* NAME=VALUE: a temporary cluster's own values, for settings that the environment replaces. */
    text_list server_values;
} connection_options;

/* The value that --set gives a setting, or NULL. */
const char *connection_options_find(const connection_options *given, const char *name);

#endif
