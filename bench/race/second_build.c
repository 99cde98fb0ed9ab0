#include "bench/race/second_build.h"

#include <string.h>

int second_build_set_flags(second_build *out, const char *text, arena *pool, error *err)
{
    size_t count = 0;

    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");

        if (count == MAX_SECOND_BUILD_FLAGS) {
            error_usage(err, "--rival-flags takes at most %d words", MAX_SECOND_BUILD_FLAGS);
            return error_hint(err, "write a flag and its value as one word, as in --jobs=4");
        }
        out->flags[count++] = arena_slice(pool, text, length);
        text += length;
    }
    return arena_check(pool, err);
}

int second_build_take_over(method_entry *copy, const second_build *other, const workload_run *race,
                           error *err)
{
    if (method_add_flags(copy, other->flags, &race->env->pool, err) < 0)
        return -1;
    for (const char **word = copy->commands->argv; *word; word++)
        if (*word == race->pghaul)
            *word = other->pghaul;
    return 0;
}
