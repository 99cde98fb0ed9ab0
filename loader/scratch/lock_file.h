/*
 * Which throwaway directories are in use. Each has a file that its process holds a lock on, and the
 * kernel lets go of that when the process dies. A directory with no such file is left alone.
 */
#ifndef PGHAUL_SCRATCH_LOCK_FILE_H
#define PGHAUL_SCRATCH_LOCK_FILE_H

#include "formats/base/arena.h"
#include "formats/base/text_list.h"

#define CLUSTER_PREFIX "pghaul-"
#define CLUSTER_PORT "5432"

/* The lock lasts until *fd is closed. */
int lock_file_take(int *fd, const char *directory, error *err);

/* The directory then stays until the user removes it. */
int lock_file_release(const char *directory, error *err);

/* The lock file goes last, so that a removal that is cut short is finished by a later sweep. */
int lock_file_remove(const char *directory, error *err);

/*
 * Stops and removes the clusters in `parent` that this user's dead processes left, and adds their
 * paths to `removed`. One that can't be removed is left for the next time.
 */
void lock_file_remove_stale(text_list *removed, arena *pool, const char *parent);

#endif
