/* A backup_manifest, and the check of a base backup's files against it, as pg_verifybackup has it.
 */
#ifndef PGHAUL_DRILL_PHYSICAL_MANIFEST_H
#define PGHAUL_DRILL_PHYSICAL_MANIFEST_H

#include <stdatomic.h>

#include "formats/base/name_map.h"

typedef struct manifest_file {
    const char *path;
    const char *algorithm, *checksum; /* NULL if it has none */
    uint64_t size;
    atomic_bool is_seen;
} manifest_file;

/* A zeroed one has not been read, and accepts every file. */
typedef struct manifest {
    arena memory;
    name_map by_path;
    manifest_file *files;
    size_t count, unsummed;
    const char *start_lsn; /* of its first range of WAL, or NULL */
    uint64_t size;         /* of all its files */
    bool allows_editing;   /* of the configuration files and tablespace_map */
    bool allows_other_label;
} manifest;

/* Also checks the manifest's own checksum. */
int manifest_read(manifest *out, const char *path, error *err);
void manifest_free(manifest *m);

/* One file's check. Threads may check different files at once. */
typedef struct file_check {
    manifest_file *expected; /* NULL for a file that isn't checked */
    uint64_t size;
    uint32_t crc;
    struct evp_md_ctx_st *digest;
} file_check;

/* `path` is within the data directory. If this succeeds, the check must be ended. */
int manifest_begin_file(file_check *out, const manifest *m, const char *path, error *err);
void manifest_add_block(file_check *check, const char *data, size_t length);

/* Returns `status` if that is a failure, and otherwise whether the file differs. */
int manifest_end_file(file_check *check, int status, error *err);

/* Fails if a file was never seen. */
int manifest_check_complete(const manifest *m, error *err);

#endif
