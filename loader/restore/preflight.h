/* Looking a dump over without restoring it: before an archive starts, and for --dry-run. */
#ifndef PGHAUL_RESTORE_PREFLIGHT_H
#define PGHAUL_RESTORE_PREFLIGHT_H

#include "loader/restore/restore_private.h"

/* Warns of what an archive needs and the server lacks, or fails where an error would stop it. */
int survey_archive(restoration *rs, pg_conn *conn, error *err);

/* Reads the whole dump, prints what would be done, and fails if anything is missing. */
int survey_dry_run(restoration *rs, pg_conn *conn, error *err);

#endif
