/* Has the kernel keep a child's writes inside one directory. That needs Linux 5.13 or later. */
#ifndef PGHAUL_SCRATCH_LANDLOCK_H
#define PGHAUL_SCRATCH_LANDLOCK_H

#include <stdbool.h>

/*
 * For good, and for all the caller's descendants. Shared memory and /dev/null stay writable. It
 * does nothing, and succeeds, where the kernel has no Landlock. It is async-signal-safe.
 */
bool landlock_confine(const char *directory);

#endif
