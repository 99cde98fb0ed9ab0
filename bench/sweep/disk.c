#include "bench/sweep/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

#include "bench/workloads/random.h"
#include "formats/base/clock.h"

enum {
    BLOCK = 1 << 20,
    FEWEST_BLOCKS = 4,
    MOST_BLOCKS = 1024,
    WORDS_IN_A_PAGE = 512,
};

static uint64_t file_size(const sweep *s)
{
    uint64_t blocks = s->sample.bytes / BLOCK;

    return BLOCK * (blocks < FEWEST_BLOCKS ? FEWEST_BLOCKS
                    : blocks > MOST_BLOCKS ? MOST_BLOCKS
                                           : blocks);
}

/* The bytes are random and no two pages are equal, so no file system can store fewer. */
static int write_blocks(double *seconds, sweep *s, int fd, uint64_t *block)
{
    rng dice = {s->args->seed};

    for (size_t i = 0; i < BLOCK / sizeof *block; i++)
        block[i] = rng_next(&dice);

    double started = clock_now();
    for (uint64_t done = 0; done < file_size(s) && !atomic_load(&s->watch.halted);) {
        for (size_t i = 0; i < BLOCK / sizeof *block; i += WORDS_IN_A_PAGE)
            block[i] = rng_next(&dice);

        ssize_t written = write(fd, block, BLOCK - done % BLOCK);
        if (written < 0)
            return errno;
        done += (uint64_t)written;
    }
    if (!atomic_load(&s->watch.halted) && fsync(fd) < 0)
        return errno;
    *seconds = clock_now() - started;
    return 0;
}

/* macOS can only keep new pages out of its cache, so there the writing must do the same. */
static int avoid_cache(int fd)
{
#ifdef __APPLE__
    return fcntl(fd, F_NOCACHE, 1) < 0 ? errno : 0;
#else
    return posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
#endif
}

static int read_blocks(double *seconds, sweep *s, int fd, uint64_t *block)
{
    int failure = avoid_cache(fd);
    double started = clock_now();

    for (ssize_t got = 1; !failure && got > 0 && !atomic_load(&s->watch.halted);)
        if ((got = read(fd, block, BLOCK)) < 0)
            failure = errno;
    *seconds = clock_now() - started;
    return failure;
}

static int use_file(double *seconds, sweep *s, sweep_variant *v, bool writes, error *err)
{
    const char *path = arena_printf(&s->pool, "%s/disk", s->directory);
    int fd = open(path, (writes ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY) | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_system(err, errno, "could not open \"%s\"", path);
    if (writes)
        avoid_cache(fd);

    uint64_t *block = malloc(BLOCK);
    int failure = block ? (writes ? write_blocks : read_blocks)(seconds, s, fd, block) : ENOMEM;
    free(block);
    close(fd);
    if (!writes)
        unlink(path);
    v->bytes = file_size(s);
    if (failure)
        return error_system(err, failure, "could not %s \"%s\"", writes ? "write" : "read", path);
    return atomic_load(&s->watch.halted) ? error_stopped(err) : 0;
}

int sweep_disk_write(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    return use_file(seconds, s, v, true, err);
}

int sweep_disk_read(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    return use_file(seconds, s, v, false, err);
}

static bool is_memory(const char *path)
{
#ifdef __linux__
    struct statfs system;

    return statfs(path, &system) == 0 && system.f_type == TMPFS_MAGIC;
#else
    (void)path;
    return false;
#endif
}

void sweep_disk_describe(sweep *s)
{
    const char *parent = cluster_parent(s->args->scratch_dir);

    if (!s->args->sweep.no_ceilings)
        sweep_note(
            s, arena_printf(&s->pool, "The disk rates are of %s on this machine, which %s.", parent,
                            s->is_temp_cluster ? "holds the throwaway server"
                                               : "is the client's and may not be the server's"));
    if (is_memory(parent))
        sweep_note(s, arena_printf(&s->pool, "%s is in memory; --scratch-dir can name a real disk.",
                                   parent));
}
