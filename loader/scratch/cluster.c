/*
 *     pghaul-XXXXXX/        the caller's; the server's user may only pass through
 *         server.lock       see lock_file.h
 *         server.log
 *         server/           the server's user's, mode 0700, which is all that guards the socket
 *             .s.PGSQL.5432
 *             data/
 */
#include "loader/scratch/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/scratch/lock_file.h"
#include "loader/scratch/process.h"
#include "loader/scratch/programs.h"
#include "loader/scratch/tree.h"

#define SERVER_USER "nobody"

enum {
    START_SECONDS = 300,
    STOP_SECONDS = 30,
    PID_FILE_STATUS_LINE = 8,
    LOG_TAIL_BYTES = 65536,
};

struct scratch_cluster {
    arena pool;
    const char *bindir, *superuser, *directory, *home, *data, *pid_file, *conninfo;
    process_user other_user;
    const process_user *user; /* NULL if the server runs as the caller */
    int log, lock_file;
    process server;
    bool is_confined;
};

static int check_settings(const cluster_options *options, error *err)
{
    for (size_t i = 0; i < options->setting_count; i++) {
        const char *setting = options->settings[i];

        if (setting[0] == '=' || !strchr(setting, '='))
            return error_usage(err, "server setting \"%s\" is not NAME=VALUE", setting);
    }
    return 0;
}

static int choose_user(scratch_cluster *cluster, error *err)
{
    struct passwd entry, *found = NULL;
    char strings[4096];

    if (geteuid() != 0)
        return 0;
    if (getpwnam_r(SERVER_USER, &entry, strings, sizeof strings, &found) != 0 || !found) {
        error_set(err, "PostgreSQL can't run as root, and there is no user \"%s\"", SERVER_USER);
        return error_hint(err, "run this as an ordinary user");
    }
    cluster->other_user = (process_user){.uid = entry.pw_uid, .gid = entry.pw_gid};
    cluster->user = &cluster->other_user;
    return 0;
}

const char *cluster_parent(const char *wanted)
{
    const char *parent = wanted ? wanted : getenv("TMPDIR");

    return parent && *parent ? parent : "/tmp";
}

static int make_directory(scratch_cluster *cluster, const char *parent, error *err)
{
    char *real = realpath(parent, NULL);
    if (!real)
        return error_system(err, errno, "could not use the directory \"%s\"", parent);
    char *path = (char *)arena_printf(&cluster->pool, "%s/" CLUSTER_PREFIX "XXXXXX", real);
    free(real);
    if (arena_check(&cluster->pool, err) < 0)
        return -1;
    if (!mkdtemp(path))
        return error_system(err, errno, "could not make a directory in \"%s\"", parent);
    cluster->directory = path;
    return lock_file_take(&cluster->lock_file, path, err);
}

/* libpq splits a host at commas, and initdb puts its paths into shell commands. */
static int check_home(const char *home, error *err)
{
    const size_t room =
        sizeof((struct sockaddr_un *)0)->sun_path - sizeof "/.s.PGSQL." CLUSTER_PORT;

    if (strlen(home) > room)
        error_set(err, "the path \"%s\" is too long to hold a socket", home);
    else if (strpbrk(home, ",'\"\\$`\n"))
        error_set(err, "the path \"%s\" has a character that PostgreSQL can't take there", home);
    else
        return 0;
    return error_hint(err, "choose another directory with --scratch-dir");
}

static int furnish_directory(scratch_cluster *cluster, error *err)
{
    arena *pool = &cluster->pool;
    const char *log = arena_printf(pool, "%s/server.log", cluster->directory);

    cluster->home = arena_printf(pool, "%s/server", cluster->directory);
    cluster->data = arena_printf(pool, "%s/data", cluster->home);
    cluster->pid_file = arena_printf(pool, "%s/postmaster.pid", cluster->data);
    /* The empty values keep PGHOSTADDR and PGOPTIONS from applying. */
    cluster->conninfo = arena_printf(
        pool, "host='%s' hostaddr='' port=" CLUSTER_PORT " user=%s dbname=postgres options=''",
        cluster->home, cluster->superuser);
    if (arena_check(pool, err) < 0 || check_home(cluster->home, err) < 0)
        return -1;

    cluster->log = open(log, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (cluster->log < 0)
        return error_system(err, errno, "could not create \"%s\"", log);
    if (mkdir(cluster->home, 0700) < 0)
        return error_system(err, errno, "could not create \"%s\"", cluster->home);
    return 0;
}

static int give_entry(void *context, const char *path, const char *name, const struct stat *status,
                      error *err)
{
    const process_user *user = context;

    (void)name;
    if (status->st_uid != user->uid && lchown(path, user->uid, user->gid) < 0)
        return error_system(err, errno, "could not give \"%s\" to the server's user", path);
    return 0;
}

/* The home comes last, so that its new owner can't put a link in the way. */
static int give_home(scratch_cluster *cluster, error *err)
{
    process_user *user = &cluster->other_user;

    if (!cluster->user)
        return 0;
    if (tree_walk(cluster->home, give_entry, user, err))
        return -1;
    if (chown(cluster->home, user->uid, user->gid) < 0 || chmod(cluster->directory, 0711) < 0)
        return error_system(err, errno, "could not give \"%s\" to the server's user",
                            cluster->home);
    return 0;
}

/* With archive-async, pgBackRest would take WAL from production's spool directory. */
static int launch_in(process *out, scratch_cluster *cluster, const char *const *argv,
                     const char *directory, int input, error *err)
{
    const char *variables[] = {arena_printf(&cluster->pool, "TMPDIR=%s", cluster->home),
                               "PGBACKREST_ARCHIVE_ASYNC=n", NULL};
    process_spec spec = {
        .argv = argv,
        .directory = directory,
        .user = cluster->user,
        .input = input,
        .output = -1,
        .log = cluster->log,
        .variables = cluster->is_confined ? variables : NULL,
        .confinement = cluster->is_confined ? cluster->home : NULL,
    };

    if (arena_check(&cluster->pool, err) < 0)
        return -1;
    if (process_start(out, &spec, err) == 0)
        return 0;
    if (cluster->user)
        error_hint(err, "the user \"%s\" must be able to reach it, and \"%s\"", SERVER_USER,
                   cluster->directory);
    return -1;
}

static int launch(process *out, scratch_cluster *cluster, const char *const *argv, error *err)
{
    return launch_in(out, cluster, argv, cluster->home, -1, err);
}

static int finish(process *child, scratch_cluster *cluster, const atomic_bool *stop, error *err)
{
    if (process_wait(child, stop, err) == 0)
        return 0;
    process_end(child, SIGTERM, STOP_SECONDS);
    return process_explain(err, cluster->log);
}

static int run_initdb(scratch_cluster *cluster, const atomic_bool *stop, error *err)
{
    const char *argv[] = {
        arena_printf(&cluster->pool, "%s/initdb", cluster->bindir),
        "--no-sync",
        "--auth-local=trust",
        "--auth-host=reject",
        arena_printf(&cluster->pool, "--username=%s", cluster->superuser),
        "--encoding=UTF8",
        "--locale=C",
        cluster->data,
        NULL,
    };
    process initdb;

    return launch(&initdb, cluster, argv, err) < 0 ? -1 : finish(&initdb, cluster, stop, err);
}

/* With a `database`, it is for single-user mode. Running out of memory breaks the pool. */
static const char **server_arguments(scratch_cluster *cluster, const cluster_options *options,
                                     const char *database)
{
    arena *pool = &cluster->pool;
    /* These come last, so that no setting can expose the server or aim it at other data. */
    const char *fixed[] = {
        "listen_addresses=",
        arena_printf(pool, "port=%s", CLUSTER_PORT),
        arena_printf(pool, "unix_socket_directories=\"%s\"", cluster->home),
        arena_printf(pool, "data_directory=%s", cluster->data),
    };
    const size_t given = options->setting_count, total = given + COUNT_OF(fixed);
    const char **argv = arena_alloc(pool, 5 + 2 * total + 1, sizeof *argv);
    size_t count = 0;

    if (!argv)
        return NULL;
    argv[count++] = arena_printf(pool, "%s/postgres", cluster->bindir);
    if (database)
        argv[count++] = "--single";
    argv[count++] = "-D";
    argv[count++] = cluster->data;
    for (size_t i = 0; i < total; i++) {
        argv[count++] = "-c";
        argv[count++] = i < given ? options->settings[i] : fixed[i - given];
    }
    argv[count] = database;
    return argv;
}

int cluster_launch(scratch_cluster *cluster, const cluster_options *options, error *err)
{
    return launch(&cluster->server, cluster, server_arguments(cluster, options, NULL), err);
}

/* As pg_ctl does it. An attempt to connect would depend on the caller's PG* variables. */
static bool says_ready(const char *pid_file)
{
    char text[4096];
    int fd = open(pid_file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';

    const char *line = text;
    for (int number = 1; number < PID_FILE_STATUS_LINE; number++) {
        line = strchr(line, '\n');
        if (!line)
            return false;
        line++;
    }
    return strncmp(line, "ready", strlen("ready")) == 0;
}

int cluster_poll(bool *is_ready, scratch_cluster *cluster, error *err)
{
    bool running;

    *is_ready = says_ready(cluster->pid_file);
    if (*is_ready || (process_poll(&running, &cluster->server, err) == 0 && running))
        return 0;
    error_set(err, "the throwaway server did not start");
    return process_explain(err, cluster->log);
}

static int await_server(scratch_cluster *cluster, const atomic_bool *stop, error *err)
{
    double started = clock_now();

    for (bool is_ready; cluster_poll(&is_ready, cluster, err) == 0;) {
        if (is_ready)
            return 0;
        if (clock_now() - started > (double)START_SECONDS) {
            error_set(err, "the throwaway server did not start");
            return process_explain(err, cluster->log);
        }
        if (process_pause(started, stop, err) < 0)
            break;
    }
    return -1;
}

static int find_programs(scratch_cluster *cluster, const char *wanted, error *err)
{
    server_programs found;
    int status = programs_find_server(&found, &cluster->pool, wanted, 0, err);

    cluster->bindir = found.directory;
    return status;
}

static int create(scratch_cluster **out, const char *parent, const char *superuser, error *err)
{
    scratch_cluster *cluster = calloc(1, sizeof *cluster);
    error secondary;

    *out = NULL;
    if (!cluster)
        return error_no_memory(err);
    cluster->log = cluster->lock_file = -1;
    cluster->superuser = arena_text(&cluster->pool, superuser ? superuser : CLUSTER_SUPERUSER);
    if (choose_user(cluster, err) < 0 || make_directory(cluster, cluster_parent(parent), err) < 0 ||
        furnish_directory(cluster, err) < 0) {
        cluster_remove(cluster, &secondary);
        return -1;
    }
    *out = cluster;
    return 0;
}

int cluster_create(scratch_cluster **out, const char *parent, error *err)
{
    return create(out, parent, NULL, err);
}

int cluster_start(scratch_cluster **out, const cluster_options *options, error *err)
{
    scratch_cluster *cluster = NULL;

    *out = NULL;
    if (check_settings(options, err) < 0 ||
        create(&cluster, options->parent, options->superuser, err) < 0 || !cluster ||
        find_programs(cluster, options->bindir, err) < 0 || give_home(cluster, err) < 0 ||
        run_initdb(cluster, options->stop, err) < 0 || cluster_launch(cluster, options, err) < 0 ||
        await_server(cluster, options->stop, err) < 0) {
        error secondary;

        cluster_remove(cluster, &secondary);
        return -1;
    }
    *out = cluster;
    return 0;
}

int cluster_hand_over(scratch_cluster *cluster, const char *bindir, error *err)
{
    struct stat status;

    cluster->bindir = arena_text(&cluster->pool, bindir);
    cluster->is_confined = true;
    if (cluster->user &&
        lstat(arena_printf(&cluster->pool, "%s/PG_VERSION", cluster->data), &status) == 0 &&
        status.st_uid != 0)
        cluster->other_user = (process_user){.uid = status.st_uid, .gid = status.st_gid};
    return give_home(cluster, err);
}

void cluster_stop(scratch_cluster *cluster)
{
    process_end(&cluster->server, SIGQUIT, STOP_SECONDS);
}

int cluster_run(scratch_cluster *cluster, const char *const *argv, const atomic_bool *stop,
                error *err)
{
    process child;

    return launch_in(&child, cluster, argv, cluster->data, -1, err) < 0
               ? -1
               : finish(&child, cluster, stop, err);
}

int cluster_run_single(scratch_cluster *cluster, const char *database, const char *sql,
                       const cluster_options *options, error *err)
{
    FILE *input = tmpfile();
    process child;

    process_end(&cluster->server, SIGINT, START_SECONDS);

    int status = input && pwrite(fileno(input), sql, strlen(sql), 0) == (ssize_t)strlen(sql)
                     ? launch_in(&child, cluster, server_arguments(cluster, options, database),
                                 cluster->home, fileno(input), err) ||
                           finish(&child, cluster, options->stop, err)
                     : error_system(err, errno, "could not write a temporary file");
    if (input)
        fclose(input);
    return status ? -1 : cluster_restart(cluster, options, err);
}

int cluster_restart(scratch_cluster *cluster, const cluster_options *options, error *err)
{
    process_end(&cluster->server, SIGINT, START_SECONDS);
    return cluster_launch(cluster, options, err) < 0 ? -1
                                                     : await_server(cluster, options->stop, err);
}

const char *cluster_conninfo(const scratch_cluster *cluster)
{
    return cluster->conninfo;
}

const char *cluster_home(const scratch_cluster *cluster)
{
    return cluster->home;
}

const char *cluster_data(const scratch_cluster *cluster)
{
    return cluster->data;
}

const process_user *cluster_user(const scratch_cluster *cluster)
{
    return cluster->user;
}

int cluster_log(const scratch_cluster *cluster)
{
    return cluster->log;
}

const char *cluster_bindir(const scratch_cluster *cluster)
{
    return cluster->bindir;
}

const char *cluster_directory(const scratch_cluster *cluster)
{
    return cluster->directory;
}

/* The log's other lines quote statements and rows, which may hold passwords. */
static bool is_about_server(const char *line)
{
    return strstr(line, " PANIC:  ") || strstr(line, " FATAL:  ") ||
           (strstr(line, " LOG:  ") && !strstr(line, "statement: ") && !strstr(line, "execute "));
}

/* Each backend may have logged several lines on its way out, after the one that says why. */
static void read_last_words(buffer *out, int log)
{
    char *tail = calloc(1, LOG_TAIL_BYTES + 1), *rest = NULL;
    off_t size = lseek(log, 0, SEEK_END);

    if (tail &&
        pread(log, tail, LOG_TAIL_BYTES, size > LOG_TAIL_BYTES ? size - LOG_TAIL_BYTES : 0) > 0)
        for (const char *line = strtok_r(tail, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest))
            if (is_about_server(line))
                buffer_printf(out, "%s%s", out->length ? "\n" : "", line);
    free(tail);
}

int cluster_check(scratch_cluster *cluster, error *err)
{
    buffer kept = {0};
    bool running;
    error ending;

    if (process_poll(&running, &cluster->server, &ending) == 0) {
        if (running)
            return 0;
        error_set(&ending, "it was shut down");
    }
    read_last_words(&kept, cluster->log);
    error_set(err, "the throwaway server ended too soon: %s", ending.message);

    const size_t room = sizeof err->detail - 1;
    error_detail(err, "%s", buffer_text(&kept) + (kept.length > room ? kept.length - room : 0));
    buffer_free(&kept);
    return -1;
}

static void let_go(scratch_cluster *cluster)
{
    if (cluster->log >= 0)
        close(cluster->log);
    if (cluster->lock_file >= 0)
        close(cluster->lock_file);
    arena_free(&cluster->pool);
    free(cluster);
}

int cluster_keep(scratch_cluster *cluster, error *err)
{
    int status = lock_file_release(cluster->directory, err);

    let_go(cluster);
    return status;
}

int cluster_remove(scratch_cluster *cluster, error *err)
{
    if (!cluster)
        return 0;

    /* An immediate shutdown, as a checkpoint would only write what is about to be removed. */
    cluster_stop(cluster);
    int result = cluster->directory ? lock_file_remove(cluster->directory, err) : 0;
    let_go(cluster);
    return result;
}
