/* The settings that a restore's time depends on, for a drill's report. */
#ifndef PGHAUL_RESTORE_SERVER_SETTINGS_H
#define PGHAUL_RESTORE_SERVER_SETTINGS_H

#include "loader/pg/connection.h"
#include "loader/run/run.h"

/* Records each one that isn't at its default on this connection, and whether writes are durable. */
int server_settings_record(run *r, pg_conn *conn, error *err);

#endif
