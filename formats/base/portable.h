/* Calls that macOS spells in another way, or lacks. */
#ifndef PGHAUL_BASE_PORTABLE_H
#define PGHAUL_BASE_PORTABLE_H

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

static inline struct timespec modified_at(const struct stat *status)
{
#ifdef __APPLE__
    return status->st_mtimespec;
#else
    return status->st_mtim;
#endif
}

/*
 * These open stream sockets that are closed on exec. Without SOCK_CLOEXEC, a program that another
 * thread starts in the instant before fcntl() inherits them.
 */
static inline int socket_open(int domain)
{
#ifdef SOCK_CLOEXEC
    return socket(domain, SOCK_STREAM | SOCK_CLOEXEC, 0);
#else
    int fd = socket(domain, SOCK_STREAM, 0);

    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
#endif
}

static inline int socket_open_pair(int fds[2])
{
#ifdef SOCK_CLOEXEC
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds);
#else
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0)
        return -1;
    fcntl(fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    return 0;
#endif
}

#endif
