#include "formats/dump/select/dependents.h"

struct family_tie {
    relative *dependent;
    struct family_tie *next;
};

relative *family_find(family *fam, arena *memory, sql_name name)
{
    if (!name.name)
        return NULL;

    relative *found = name_map_get(&fam->relatives, name.schema, name.name);
    if (!found && (found = arena_alloc(memory, 1, sizeof *found))) {
        found->name = arena_text(memory, name.name);
        name_map_put(&fam->relatives, memory, name.schema, name.name, found);
    }
    return found;
}

static void admit(relative **to_visit, family *fam, relative *who)
{
    if (!who || who->is_member)
        return;
    who->is_member = true;
    if (who->was_left_out)
        fam->late = who;
    who->next_to_visit = *to_visit;
    *to_visit = who;
}

/* The input decides how long a chain of ties is, so this doesn't recurse. */
void family_join(family *fam, relative *who)
{
    relative *to_visit = NULL;

    admit(&to_visit, fam, who);
    while (to_visit) {
        const relative *owner = to_visit;

        to_visit = owner->next_to_visit;
        for (const struct family_tie *tie = owner->dependents; tie; tie = tie->next)
            admit(&to_visit, fam, tie->dependent);
    }
}

void family_tie(family *fam, arena *memory, relative *dependent, relative *owner)
{
    struct family_tie *tie;

    if (!dependent || !owner || dependent == owner)
        return;
    if (owner->is_member) {
        family_join(fam, dependent);
    } else if ((tie = arena_alloc(memory, 1, sizeof *tie))) {
        *tie = (struct family_tie){dependent, owner->dependents};
        owner->dependents = tie;
    }
}
