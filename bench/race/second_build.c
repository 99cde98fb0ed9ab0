#include "bench/race/second_build.h"

#include <string.h>

#include "formats/base/bytes.h"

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

const method *second_build_of(const method *original, arena *pool)
{
    method *twin = arena_alloc(pool, 1, sizeof *twin);

    if (!twin)
        return NULL;
    *twin = *original;
    twin->name = arena_printf(pool, "rival %s", original->name);
    twin->label = arena_printf(pool, "rival %s", original->label);
    twin->second_build = original->name;
    return twin;
}

int second_build_take_over(method_entry *copy, const second_build *other, const workload_run *race,
                           error *err)
{
    command_spec *run = arena_alloc(&race->env->pool, 1, sizeof *run);
    size_t count = 0;

    if (!run)
        return error_no_memory(err);
    *run = copy->commands[0];
    copy->commands = run;
    for (; run->argv[count]; count++)
        if (run->argv[count] == race->pghaul)
            run->argv[count] = other->pghaul;
    for (const char *const *flag = other->flags; *flag; flag++) {
        if (count == COUNT_OF(run->argv) - 1)
            return error_usage(err, "--rival-flags has too many words");
        run->argv[count++] = *flag;
    }
    return 0;
}
