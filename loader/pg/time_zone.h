/* Learns the session's time zone from the server, whose rules may differ from this machine's. */
#ifndef PGHAUL_PG_TIME_ZONE_H
#define PGHAUL_PG_TIME_ZONE_H

#include "formats/base/arena.h"
#include "formats/types/zone.h"
#include "loader/pg/connection.h"

/* Covers 1900 to 2099, or nothing if the rules are too odd to be sure of. */
int transitions_learn(time_zone *out, arena *memory, pg_conn *conn, error *err);

#endif
