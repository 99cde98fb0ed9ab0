/* What pg_basebackup wrote: a data directory, a directory of tar files, or one tar file. */
#ifndef PGHAUL_DRILL_PHYSICAL_BASE_BACKUP_H
#define PGHAUL_DRILL_PHYSICAL_BASE_BACKUP_H

#include "loader/run/run.h"

/* By its content. It reads no pipe, and no URL is one. */
bool base_backup_recognize(const char *path);

/*
 * Copies or unpacks it as the new directory `into`, with each tablespace in `into`-OID, and adds
 * the check "manifest". It makes no link but those to these tablespaces.
 */
int base_backup_copy(run *r, const char *path, const char *into, error *err);

/* Checks a data directory that a command has fetched, if it has a manifest of this same backup. */
int base_backup_check(run *r, const char *data, error *err);

#endif
