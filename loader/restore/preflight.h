/* Looking a dump over without restoring it: before an archive starts, and for --dry-run. */
#ifndef PGHAUL_RESTORE_PREFLIGHT_H
#define PGHAUL_RESTORE_PREFLIGHT_H

#include "loader/restore/restore_private.h"

/* Warns of what an archive needs and the server lacks, or fails where an error would stop it. */
int preflight_archive(restore_context *rs, pg_conn *conn, error *err);

/* Reads the whole dump, prints what would be done, and fails if anything is missing. */
int preflight_dry_run(restore_context *rs, pg_conn *conn, error *err);

#endif
