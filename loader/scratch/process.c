#include "loader/scratch/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "formats/base/portable.h"
#include "loader/scratch/landlock.h"

/* Where the child keeps the channel on which it reports a failure to start. */
enum {
    REPORT_FD = 3
};

extern char **environ;

static bool is_inherited(const char *variable, const process_spec *spec)
{
    for (const char *const *set = spec->variables; set && *set; set++)
        if (strncmp(variable, *set, strcspn(*set, "=") + 1) == 0)
            return false;
    return spec->keeps_pg_variables || strncmp(variable, "PG", 2) != 0 ||
           strncmp(variable, "PGBACKREST_", strlen("PGBACKREST_")) == 0;
}

static char **make_environment(const process_spec *spec)
{
    size_t count = 0, added = 0, to = 0;

    while (environ[count])
        count++;
    while (spec->variables && spec->variables[added])
        added++;
    char **kept = calloc(count + added + 1, sizeof *kept);
    for (size_t from = 0; kept && from < count; from++)
        if (is_inherited(environ[from], spec))
            kept[to++] = environ[from];
    if (kept && added)
        memcpy((void *)(kept + to), (const void *)spec->variables, added * sizeof *kept);
    return kept;
}

/*
 * The parent may have threads, so from here to become_child() only async-signal-safe calls are
 * made.
 */

static void close_from(int first)
{
#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
    closefrom(first);
#else
    for (int fd = first; fd < 65536; fd++)
        close(fd);
#endif
}

/* Each file is first copied out of the way, since its number may be one that another is to take. */
static bool arrange_files(const process_spec *spec, int *report)
{
    int files[] = {spec->input, spec->output, spec->log, *report};

    for (int i = 0; i <= REPORT_FD; i++) {
        int fd = files[i] >= 0 ? files[i] : open("/dev/null", O_RDWR | O_CLOEXEC);

        if (fd < 0)
            return false;
        files[i] = fcntl(fd, F_DUPFD_CLOEXEC, REPORT_FD + 1);
        if (files[i] < 0)
            return false;
    }
    *report = files[REPORT_FD];
    for (int i = 0; i <= REPORT_FD; i++)
        if (dup2(files[i], i) < 0)
            return false;
    *report = REPORT_FD;
    close_from(REPORT_FD + 1);
    return fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) == 0;
}

static bool become_user(const process_user *user)
{
    return !user || (setgroups(0, NULL) == 0 && setgid(user->gid) == 0 && setuid(user->uid) == 0);
}

static void reset_signals(void)
{
    struct sigaction standard = {.sa_handler = SIG_DFL};
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        sigaction(number, &standard, NULL);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become_child(const process_spec *spec, char **environment, int report)
{
    if (setsid() >= 0 && arrange_files(spec, &report) && become_user(spec->user) &&
        (!spec->directory || chdir(spec->directory) == 0) &&
        (!spec->confinement || landlock_confine(spec->confinement))) {
        reset_signals();
        execve(spec->argv[0], (char *const *)spec->argv, environment);
    }
    int number = errno;
    _exit(write(report, &number, sizeof number) < 0 ? 126 : 127);
}

/* Signals are blocked across the fork, so that the parent's handlers never run in the child. */
static int fork_child(pid_t *pid, const process_spec *spec, int report)
{
    char **environment = make_environment(spec);
    sigset_t all, before;

    if (!environment)
        return ENOMEM;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    *pid = fork();
    if (*pid == 0)
        become_child(spec, environment, report);
    int number = *pid < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(environment);
    return number;
}

/* The child's errno, or 0 if a successful exec closed the channel. */
static int read_report(int channel)
{
    int number = 0;

    while (read(channel, &number, sizeof number) < 0 && errno == EINTR)
        continue;
    return number;
}

static void reap(pid_t pid)
{
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

int process_start(process *out, const process_spec *spec, error *err)
{
    const char *path = spec->argv[0], *slash = strrchr(path, '/');
    int channel[2];
    pid_t pid = -1;

    *out = (process){.success = spec->success};
    /* Unlike a pipe, this is close-on-exec from the start, whatever other threads are forking. */
    if (socket_open_pair(channel) < 0)
        return error_system(err, errno, "could not run \"%s\"", path);
    int number = fork_child(&pid, spec, channel[1]);
    close(channel[1]);
    if (!number)
        number = read_report(channel[0]);
    close(channel[0]);
    if (number) {
        if (pid > 0)
            reap(pid);
        return error_system(err, number, "could not run \"%s\"", path);
    }
    out->pid = pid;
    snprintf(out->name, sizeof out->name, "%s", slash ? slash + 1 : path);
    return 0;
}

int process_poll(bool *running, process *child, error *err)
{
    int status = 0;

    *running = false;
    if (!child->pid)
        return 0;
    pid_t ended = waitpid(child->pid, &status, WNOHANG);
    if (ended == 0) {
        *running = true;
        return 0;
    }
    child->pid = 0;
    if (ended < 0)
        return error_system(err, errno, "could not wait for %s", child->name);
    if (WIFSIGNALED(status))
        return error_set(err, "%s was ended by signal %d", child->name, WTERMSIG(status));
    if (WEXITSTATUS(status) != child->success)
        return error_set(err, "%s exited with status %d", child->name, WEXITSTATUS(status));
    return 0;
}

/* The pause grows with the wait, which keeps a timing within 0.2% without spinning. */
int process_pause(double started, const atomic_bool *stop, error *err)
{
    double seconds = (clock_now() - started) / 500;

    if (stop && atomic_load(stop))
        return error_stopped(err);
    if (seconds < 0.0002)
        seconds = 0.0002;
    if (seconds > 0.02)
        seconds = 0.02;
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
    return 0;
}

int process_wait(process *child, const atomic_bool *stop, error *err)
{
    double started = clock_now();

    for (;;) {
        bool running;

        if (process_poll(&running, child, err) < 0)
            return -1;
        if (!running)
            return 0;
        if (process_pause(started, stop, err) < 0)
            return -1;
    }
}

void process_end(process *child, int signal, double grace)
{
    double started = clock_now();
    bool running;
    error ignored;

    if (!child->pid)
        return;
    /* An unreaped child's id can't have been reused, so this reaches no stranger. */
    kill(child->pid, signal);
    while (process_poll(&running, child, &ignored) == 0 && running) {
        if (clock_now() - started > grace) {
            kill(-child->pid, SIGKILL);
            reap(child->pid);
            child->pid = 0;
            return;
        }
        process_pause(started, NULL, &ignored);
    }
}

void process_end_group(process *child, int signal, double grace)
{
    pid_t group = child->pid;
    double started = clock_now();
    error ignored;

    if (!group)
        return;
    kill(-group, signal);
    process_end(child, signal, grace);
    /* A group's id isn't reused while it has a member. */
    while (kill(-group, 0) == 0 && clock_now() - started < grace)
        process_pause(started, NULL, &ignored);
    if (clock_now() - started >= grace)
        kill(-group, SIGKILL);
}

int process_explain(error *err, int log)
{
    char tail[sizeof err->detail];
    const off_t room = sizeof tail - 1;
    struct stat status;

    if (err->kind == ERROR_STOPPED || fstat(log, &status) < 0)
        return -1;
    off_t from = status.st_size > room ? status.st_size - room : 0;
    ssize_t length = pread(log, tail, (size_t)room, from);
    while (length > 0 && tail[length - 1] == '\n')
        length--;
    if (length <= 0)
        return -1;
    tail[length] = '\0';

    const char *cut_line_end = from > 0 ? strchr(tail, '\n') : NULL;
    return error_detail(err, "%s", cut_line_end ? cut_line_end + 1 : tail);
}
