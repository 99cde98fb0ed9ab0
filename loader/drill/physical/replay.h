/* Starts the server in a fetched data directory, and follows its recovery until it takes writes. */
#ifndef PGHAUL_DRILL_PHYSICAL_REPLAY_H
#define PGHAUL_DRILL_PHYSICAL_REPLAY_H

#include "loader/drill/physical/recovery_log.h"
#include "loader/drill/physical/wal_source.h"

/*
 * Goes through the phases "startup", "replay" and "promote". If the server ends, the error says
 * why. Otherwise it may still have stopped short: see wal_source_check_end().
 */
int replay_run(recovery_log *log, wal_source *wal, const cluster_options *how, error *err);

#endif
