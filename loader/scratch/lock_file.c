#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for struct ucred */
#endif

#include "loader/scratch/lock_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/scratch/process.h"
#include "loader/scratch/rmtree.h"

#define LOCK_FILE "server.lock"
#define STOP_SECONDS 30

typedef struct path {
    char text[PATH_MAX];
} path;

static path join(const char *directory, const char *name)
{
    path joined;

    if (snprintf(joined.text, sizeof joined.text, "%s/%s", directory, name) >= PATH_MAX)
        joined.text[0] = '\0';
    return joined;
}

/* It gets its name only once it is locked, or a sweep could take it for a dead process's. */
int lock_file_take(int *fd, const char *directory, error *err)
{
    path unfinished = join(directory, LOCK_FILE ".new");
    path final = join(directory, LOCK_FILE);

    *fd = open(unfinished.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*fd < 0 || flock(*fd, LOCK_EX | LOCK_NB) < 0 || rename(unfinished.text, final.text) < 0)
        return error_system(err, errno, "could not lock \"%s\"", final.text);
    return 0;
}

int lock_file_release(const char *directory, error *err)
{
    path file = join(directory, LOCK_FILE);

    return unlink(file.text) < 0 ? error_system(err, errno, "could not remove \"%s\"", file.text)
                                 : 0;
}

int lock_file_remove(const char *directory, error *err)
{
    path home = join(directory, "server");

    if (access(home.text, F_OK) == 0 && tree_remove(home.text, err))
        return -1;
    return tree_remove(directory, err);
}

/*
 * The id in postmaster.pid may be a stranger's by now; whoever listens on the socket is not. Where
 * that can't be asked, the server stops by itself within a minute of losing its files.
 */
static pid_t find_server(const char *home)
{
    pid_t pid = 0;

#ifdef __linux__
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct stat owner;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return 0;
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL." CLUSTER_PORT, home) <
            (int)sizeof address.sun_path &&
        lstat(address.sun_path, &owner) == 0 && S_ISSOCK(owner.st_mode) &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && lstat(home, &owner) == 0 &&
        peer.uid == owner.st_uid)
        pid = peer.pid;
    close(fd);
#else
    (void)home;
#endif
    return pid;
}

static void stop_server(const char *directory)
{
    path home = join(directory, "server");
    path pid_file = join(home.text, "data/postmaster.pid");
    pid_t pid = find_server(home.text);
    double started = clock_now();
    error ignored;

    if (pid <= 1 || kill(pid, SIGQUIT) < 0)
        return;
    while (access(pid_file.text, F_OK) == 0 && clock_now() - started < STOP_SECONDS)
        process_pause(started, NULL, &ignored);
}

static bool clear_if_dead(const char *directory)
{
    struct stat status;
    error ignored;

    if (lstat(directory, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return false;

    int fd = open(join(directory, LOCK_FILE).text, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;

    /* A file with no name was given up, or removed, between the open and the lock. */
    bool is_dead = flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink;
    if (is_dead)
        stop_server(directory);

    bool is_cleared = is_dead && lock_file_remove(directory, &ignored) == 0;
    close(fd);
    return is_cleared;
}

void lock_file_remove_stale(text_list *removed, arena *pool, const char *parent)
{
    DIR *listing = opendir(parent);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, CLUSTER_PREFIX, strlen(CLUSTER_PREFIX)) != 0)
            continue;

        path directory = join(parent, entry->d_name);
        if (clear_if_dead(directory.text))
            text_list_add(removed, pool, arena_text(pool, directory.text));
    }
    closedir(listing);
}
