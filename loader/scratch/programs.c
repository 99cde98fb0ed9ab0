#include "loader/scratch/programs.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"

/* Where Debian's and Red Hat's packages go, off the PATH. The first number is the version. */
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

static const char *newest_packaged_server(arena *pool)
{
    const char *newest = NULL;
    long newest_version = 0;

    for (size_t i = 0; i < COUNT_OF(packaged_directories); i++) {
        glob_t found = {0};

        if (glob(packaged_directories[i], 0, NULL, &found) == 0) {
            for (size_t j = 0; j < found.gl_pathc; j++) {
                const char *directory = found.gl_pathv[j];
                long version = strtol(directory + strcspn(directory, "0123456789"), NULL, 10);

                if (version > newest_version && holds_server(pool, directory)) {
                    newest = arena_text(pool, directory);
                    newest_version = version;
                }
            }
        }
        globfree(&found);
    }
    return newest;
}

static const char *server_on_path(arena *pool)
{
    const char *initdb = programs_find(pool, "initdb");
    const char *slash = initdb ? strrchr(initdb, '/') : NULL;

    return slash ? arena_slice(pool, initdb, (size_t)(slash - initdb)) : NULL;
}

int programs_find_server(const char **out, arena *pool, const char *wanted, error *err)
{
    const char *directory = wanted ? resolve(pool, wanted) : newest_packaged_server(pool);

    if (!directory && !wanted)
        directory = server_on_path(pool);
    bool found = directory && holds_server(pool, directory);
    if (arena_check(pool, err) < 0)
        return -1;
    if (found) {
        *out = directory;
        return 0;
    }
    if (wanted)
        return error_set(err, "\"%s\" does not hold the programs initdb and postgres", wanted);
    error_set(err, "found no PostgreSQL server on this machine");
    return error_hint(err, "install one, or name its programs' directory with --pg-bindir");
}
