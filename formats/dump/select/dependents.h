/* The relations that --with-dependents selects: those that -t names, and all that is tied to them.
 */
#ifndef PGHAUL_DUMP_SELECT_DEPENDENTS_H
#define PGHAUL_DUMP_SELECT_DEPENDENTS_H

#include "formats/base/name_map.h"
#include "formats/sql/statement.h"

/* A table, view, sequence or index. It may join at any time, and never leaves. */
typedef struct relative {
    const char *name;
    bool is_member;
    bool was_left_out; /* a statement about it has been passed over for good */
    struct family_tie *dependents;
    struct relative *next_to_visit;
} relative;

/* A zeroed family is empty. Its relatives live in the caller's arena, which the caller checks. */
typedef struct family {
    name_map relatives;
    const relative *late; /* one that joined after it was left out */
} family;

/* Adds the relation if it is new. NULL for no name, or no memory. */
relative *family_find(family *fam, arena *memory, sql_name name);

/* Both accept NULL, and then do nothing. */
void family_join(family *fam, relative *who);
void family_tie(family *fam, arena *memory, relative *dependent, relative *owner);

#endif
