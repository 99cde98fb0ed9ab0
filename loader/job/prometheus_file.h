/* The file that --prometheus names. A collector may read it at any moment, and sees it whole. */
#ifndef PGHAUL_JOB_PROMETHEUS_FILE_H
#define PGHAUL_JOB_PROMETHEUS_FILE_H

#include "formats/base/buffer.h"

/* Finds out whether the file could be replaced, and leaves it as it is. */
int textfile_check(const char *path, error *err);

int textfile_replace(const char *path, const buffer *contents, error *err);

#endif
