/*
 * A timestamptz with no offset can be encoded once the session's zone is known. Learning it costs
 * the server some tens of milliseconds, so that is done only for an input that looks to repay it.
 */
#ifndef PGHAUL_COPY_LOCAL_TIME_H
#define PGHAUL_COPY_LOCAL_TIME_H

#include "loader/copy/batch_source.h"

/* Fills in `zone`, which the batch source's plans point to. Call it after looking ahead, before
 * workers. */
int local_time_prepare(time_zone *zone, arena *memory, const batch_source *input, pg_conn *conn,
                       error *err);

#endif
