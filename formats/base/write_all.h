/* Writes to a descriptor that blocks. */
#ifndef PGHAUL_BASE_WRITE_ALL_H
#define PGHAUL_BASE_WRITE_ALL_H

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* Goes on after a signal or a short write. If it fails, errno says why. */
static inline bool write_all(int fd, const char *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, data + done, length - done);

        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

#endif
