#include "formats/dump/select/dependents.h"

struct dependents_tie {
    dependent_object *dependent;
    struct dependents_tie *next;
};

dependent_object *dependents_find(script_dependents *set, arena *memory, sql_name name)
{
    if (!name.name)
        return NULL;

    dependent_object *found = name_map_get(&set->objects, name.schema, name.name);
    if (!found && (found = arena_alloc(memory, 1, sizeof *found))) {
        found->name = arena_text(memory, name.name);
        name_map_put(&set->objects, memory, name.schema, name.name, found);
    }
    return found;
}

static void admit(dependent_object **to_visit, script_dependents *set, dependent_object *who)
{
    if (!who || who->is_member)
        return;
    who->is_member = true;
    if (who->was_left_out)
        set->late = who;
    who->next_to_visit = *to_visit;
    *to_visit = who;
}

/* The input decides how long a chain of ties is, so this doesn't recurse. */
void dependents_join(script_dependents *set, dependent_object *who)
{
    dependent_object *to_visit = NULL;

    admit(&to_visit, set, who);
    while (to_visit) {
        const dependent_object *owner = to_visit;

        to_visit = owner->next_to_visit;
        for (const struct dependents_tie *tie = owner->dependents; tie; tie = tie->next)
            admit(&to_visit, set, tie->dependent);
    }
}

void dependents_tie(script_dependents *set, arena *memory, dependent_object *dependent,
                    dependent_object *owner)
{
    struct dependents_tie *tie;

    if (!dependent || !owner || dependent == owner)
        return;
    if (owner->is_member) {
        dependents_join(set, dependent);
    } else if ((tie = arena_alloc(memory, 1, sizeof *tie))) {
        *tie = (struct dependents_tie){dependent, owner->dependents};
        owner->dependents = tie;
    }
}
