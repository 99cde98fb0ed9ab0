#include "loader/drill/physical/links.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/drill/physical/files.h"
#include "loader/scratch/tree.h"

static bool leads_into(const char *path, const char *home)
{
    char *real = realpath(path, NULL);
    bool is_inside = real && strncmp(real, home, strlen(home)) == 0 && real[strlen(home)] == '/';

    free(real);
    return is_inside;
}

/* Such as the log directory, a certificate or a configuration file, none of which is used. */
static bool is_dispensable(const char *name)
{
    const char *bare = name + strlen("data/");

    return strncmp(name, "data/", strlen("data/")) == 0 && !strchr(bare, '/') &&
           strcmp(bare, "base") != 0 && strcmp(bare, "global") != 0 &&
           (strncmp(bare, "pg_", 3) != 0 || strcmp(bare, "pg_log") == 0 || strstr(bare, ".conf"));
}

static int check_entry(void *home, const char *path, const char *name, const struct stat *status,
                       error *err)
{
    if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
        error_set(err, "\"%s\" is a hard link, so a recovery would change the other file", name);
        return error_hint(err, "have the --fetch command make a copy");
    }
    if (!S_ISLNK(status->st_mode) || leads_into(path, home) ||
        (is_dispensable(name) && unlink(path) == 0))
        return 0;
    error_set(err, "the link \"%s\" leads out of the scratch directory", name);
    return error_hint(err,
                      "have the --fetch command put it beside $PGDATA, as in \"$PGDATA-spaces\"");
}

/* A line is an OID, a space and a path. */
static int link_tablespaces(arena *memory, char *map, const char *home, const char *data,
                            error *err)
{
    char *rest = NULL;

    for (char *line = strtok_r(map, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *location;
        unsigned long oid = strtoul(line, &location, 10);
        const char *name = arena_printf(memory, "pg_tblspc/%lu", oid);

        if (*location++ != ' ' || file_exists(memory, data, name) ||
            (leads_into(location, home) && symlink(location, file_in(memory, data, name)) == 0))
            continue;
        return error_set(err, "the copy lacks the tablespace %lu, which was in \"%s\"", oid,
                         location);
    }
    return 0;
}

int links_confine(const char *home, const char *data, error *err)
{
    arena memory = {0};
    buffer map = {0};
    const char *path = file_in(&memory, data, "tablespace_map");
    int status = tree_walk(home, check_entry, (void *)home, err);

    if (status == 0 && file_exists(&memory, data, "tablespace_map")) {
        status = file_read(&map, path, err) ||
                 link_tablespaces(&memory, (char *)arena_text(&memory, buffer_text(&map)), home,
                                  data, err);
        if (status == 0 && unlink(path) < 0)
            status = error_system(err, errno, "could not remove \"%s\"", path);
    }
    status = status || arena_check(&memory, err);
    buffer_free(&map);
    arena_free(&memory);
    return status ? -1 : 0;
}
