#include "loader/scratch/programs.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "loader/scratch/process.h"

/* Where Debian's and Red Hat's packages go, off the PATH. */
static const char *const packaged_directories[] = {
    "/usr/lib/postgresql/[0-9]*/bin",
    "/usr/pgsql-[0-9]*/bin",
};

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *resolve(arena *pool, const char *path)
{
    char *real = realpath(path, NULL);
    const char *copy = arena_text(pool, real);

    free(real);
    return copy;
}

const char *programs_find(arena *pool, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? resolve(pool, name) : NULL;

    for (const char *entry = getenv("PATH"); entry && *entry;) {
        size_t length = strcspn(entry, ":");
        const char *path = arena_printf(pool, "%.*s/%s", (int)length, entry, name);

        if (length > 0 && is_program(path))
            return resolve(pool, path);
        entry += length + (entry[length] == ':');
    }
    return NULL;
}

/* A client package makes the same directory, without these. */
static bool holds_server(arena *pool, const char *directory)
{
    return is_program(arena_printf(pool, "%s/initdb", directory)) &&
           is_program(arena_printf(pool, "%s/postgres", directory));
}

/* 0 if the server doesn't run. */
static int ask_version(arena *pool, const char *directory)
{
    const char *argv[] = {arena_printf(pool, "%s/postgres", directory), "--version", NULL};
    FILE *answer = tmpfile();
    char line[256] = "";
    process child;
    error ignored;

    if (!answer)
        return 0;

    process_spec spec = {.argv = argv, .input = -1, .output = fileno(answer), .log = -1};
    bool has_answered = process_start(&child, &spec, &ignored) == 0 &&
                        process_wait(&child, NULL, &ignored) == 0 &&
                        pread(fileno(answer), line, sizeof line - 1, 0) > 0;
    fclose(answer);
    return has_answered ? (int)strtol(line + strcspn(line, "0123456789"), NULL, 10) : 0;
}

typedef struct program_choice {
    arena *pool;
    int suited;
    server_programs best;
} program_choice;

/* The oldest that is new enough; failing that, or with no version to suit, the newest. */
static void consider(program_choice *c, const char *directory)
{
    int version =
        directory && holds_server(c->pool, directory) ? ask_version(c->pool, directory) : 0;
    bool both_suit = c->suited && version >= c->suited && c->best.version >= c->suited;

    if (both_suit ? version < c->best.version : version > c->best.version)
        c->best = (server_programs){arena_text(c->pool, directory), version};
}

static void consider_packaged(program_choice *c)
{
    for (size_t i = 0; i < COUNT_OF(packaged_directories); i++) {
        glob_t found = {0};

        if (glob(packaged_directories[i], 0, NULL, &found) == 0)
            for (size_t j = 0; j < found.gl_pathc; j++)
                consider(c, found.gl_pathv[j]);
        globfree(&found);
    }
}

static const char *server_on_path(arena *pool)
{
    const char *initdb = programs_find(pool, "initdb");
    const char *slash = initdb ? strrchr(initdb, '/') : NULL;

    return slash ? arena_slice(pool, initdb, (size_t)(slash - initdb)) : NULL;
}

int programs_find_server(server_programs *out, arena *pool, const char *wanted, int suited,
                         error *err)
{
    program_choice c = {.pool = pool, .suited = suited};

    if (!wanted)
        consider_packaged(&c);
    consider(&c, wanted ? resolve(pool, wanted) : server_on_path(pool));
    *out = c.best;
    if (arena_check(pool, err) < 0)
        return -1;
    if (c.best.directory)
        return 0;
    if (wanted)
        return error_set(err, "\"%s\" does not hold the programs initdb and postgres", wanted);
    error_set(err, "found no PostgreSQL server on this machine");
    return error_hint(err, "install one, or name its programs' directory with --pg-bindir");
}
