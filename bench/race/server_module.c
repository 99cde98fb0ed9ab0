#include "bench/race/server_module.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "loader/pg/quote.h"

static const char *beside(const char *pghaul, arena *pool)
{
    const char *path =
        arena_printf(pool, "%.*s/module/pghaul.so", (int)(strrchr(pghaul, '/') - pghaul), pghaul);

    return access(path, F_OK) == 0 ? path : NULL;
}

/* Each try has a session of its own, since a session can't have two copies of the module. */
static int try_load(environment *env, const char *path, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, "LOAD ");
    quote_literal(&sql, path);

    int status = buffer_check(&sql, err) ||
                 environment_do(env, environment_psql(env, buffer_text(&sql)), err);
    buffer_free(&sql);
    return status ? -1 : 0;
}

/* Root's server runs as another user, to whom the build directory may be closed. */
static int copy_for_server(const char **out, environment *env, const char *path, error *err)
{
    *out = arena_printf(&env->pool, "%s/pghaul.so", cluster_directory(env->cluster));
    return environment_do(
        env, (command_spec){.argv = {"/usr/bin/install", "-m", "755", "--", path, *out}}, err);
}

int server_module_prepare(server_module *out, environment *env, const char *wanted,
                          const char *pghaul, error *err)
{
    bool is_named = wanted && strcmp(wanted, "auto") != 0;
    const char *copy;

    *out = (server_module){0};
    if (!pghaul)
        return 0;
    out->is_installed = try_load(env, "$libdir/plugins/pghaul", err) == 0;
    if (is_named && strcmp(wanted, "off") == 0)
        return 0;

    const char *path = is_named ? wanted : beside(pghaul, &env->pool);
    if (!path) {
        out->path = out->is_installed ? "$libdir/plugins/pghaul" : NULL;
        return 0;
    }
    if (copy_for_server(&copy, env, path, err) == 0 && try_load(env, copy, err) == 0) {
        out->path = copy;
        return 0;
    }
    if (err->kind == ERROR_STOPPED)
        return -1;
    if (!is_named) {
        printf("this server can't load %s, so the module is left out\n", path);
        return 0;
    }

    error cause = *err;
    error_set(err, "the server could not load the module \"%s\"", path);
    return error_detail(err, "%s", cause.detail);
}
