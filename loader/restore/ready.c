#include "loader/restore/ready.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/restore/counters.h"

int ready_prepare(const options *opts, error *err)
{
    const char *path = opts->restore.ready_file;
    struct stat file;

    if (!path || opts->dry_run)
        return 0;
    if (lstat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return error_usage(err, "the ready file \"%s\" is not a regular file", path);
    if (unlink(path) < 0 && errno != ENOENT)
        return error_system(err, errno, "could not remove \"%s\"", path);

    char *copy = strdup(path);
    int status = !copy ? error_no_memory(err)
                 : access(dirname(copy), W_OK | X_OK) < 0
                     ? error_system(err, errno, "could not create \"%s\"", path)
                     : 0;
    free(copy);
    return status;
}

static int create_file(restore_context *rs, const char *path, error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);

    if (fd >= 0) {
        close(fd);
        return 0;
    }
    error_system(err, errno, "could not create \"%s\"", path);
    return counters_failure(rs, &(queued_statement){.state = &set_state_initial}, err);
}

bool ready_is_reached(restore_context *rs)
{
    return !counters_count_errors(rs) && !atomic_load(&rs->is_cut) &&
           !restore_stops_short(rs->given);
}

int ready_announce(restore_context *rs, size_t waiting, error *err)
{
    const restore_options *given = rs->given;
    double seconds = clock_now() - rs->carryover->started + rs->request->earlier_seconds;

    if (!ready_is_reached(rs) || rs->carryover->is_ready)
        return 0;
    rs->carryover->is_ready = true;
    run_lock(rs->run)->ready_seconds = seconds;
    run_unlock(rs->run);
    if (given->ready_file && create_file(rs, given->ready_file, err))
        return -1;
    if (waiting)
        run_note(rs->run,
                 "the database is ready, after %.1f s; the old rows of %zu foreign key%s are "
                 "checked next",
                 seconds, waiting, waiting == 1 ? "" : "s");
    else if (given->defer_validation || given->ready_file)
        run_note(rs->run, "the database is ready, after %.1f s", seconds);
    return 0;
}
