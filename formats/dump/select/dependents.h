/* The relations that --with-dependents selects: those that -t names, and all tied to them. */
#ifndef PGHAUL_DUMP_SELECT_DEPENDENTS_H
#define PGHAUL_DUMP_SELECT_DEPENDENTS_H

#include "formats/base/name_map.h"
#include "formats/sql/statement.h"

/* A table, view, sequence or index. It may join at any time, and never leaves. */
typedef struct dependent_object {
    const char *name;
    bool is_member;
    bool was_left_out; /* a statement about it has been passed over for good */
    struct dependents_tie *dependents;
    struct dependent_object *next_to_visit;
} dependent_object;

/* A zeroed set is empty. Its objects live in the caller's arena, which the caller checks. */
typedef struct script_dependents {
    name_map objects;
    const dependent_object *late; /* one that joined after it was left out */
} script_dependents;

/* Adds the relation if it is new. NULL for no name, or no memory. */
dependent_object *dependents_find(script_dependents *set, arena *memory, sql_name name);

/* Both accept NULL, and then do nothing. */
void dependents_join(script_dependents *set, dependent_object *who);
void dependents_tie(script_dependents *set, arena *memory, dependent_object *dependent,
                    dependent_object *owner);

#endif
