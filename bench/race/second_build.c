#include "bench/race/second_build.h"

#include <string.h>

#include "formats/base/bytes.h"

int rival_set_flags(rival *out, const char *text, arena *pool, error *err)
{
    size_t count = 0;

    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");

        if (count == MAX_RIVAL_FLAGS) {
            error_usage(err, "--rival-flags takes at most %d words", MAX_RIVAL_FLAGS);
            return error_hint(err, "write a flag and its value as one word, as in --jobs=4");
        }
        out->flags[count++] = arena_slice(pool, text, length);
        text += length;
    }
    return arena_check(pool, err);
}

const contender *rival_of(const contender *original, arena *pool)
{
    contender *twin = arena_alloc(pool, 1, sizeof *twin);

    if (!twin)
        return NULL;
    *twin = *original;
    twin->name = arena_printf(pool, "rival %s", original->name);
    twin->label = arena_printf(pool, "rival %s", original->label);
    twin->rival = original->name;
    return twin;
}

int rival_take_over(entry *copy, const rival *other, const heat *race, error *err)
{
    command *run = arena_alloc(&race->course->pool, 1, sizeof *run);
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
