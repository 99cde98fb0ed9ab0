#include "loader/run/run_input.h"

#include "loader/remote/remote.h"
#include "loader/remote/url.h"

int run_input(input *out, run *r, const char *path, error *err)
{
    if (url_is_remote(path))
        return remote_examine(out, r->remote, path, options_retry_seconds(r->options), err);
    if (input_examine(out, path, err) == 0)
        return 0;

    arena memory = {0};
    const char *name = url_name(&memory, path);
    if (name != path)
        error_set(err, "\"%s\" is neither a file nor a valid URL", name);
    arena_free(&memory);
    return -1;
}

bool run_input_is_pipe(run *r, const char *path)
{
    input in;
    error ignored;

    return run_input(&in, r, path, &ignored) == 0 && in.type == INPUT_PIPE;
}

const char *run_input_name(arena *memory, const char *path)
{
    return input_name(url_name(memory, path));
}
