/* The tables that a restore touches, and what it knows of each. Names are in the dump's encoding.
 */
#ifndef PGHAUL_RESTORE_PLAN_TABLE_STATE_H
#define PGHAUL_RESTORE_PLAN_TABLE_STATE_H

#include "formats/base/name_map.h"
#include "formats/sql/statement.h"
#include "loader/run/scheduler.h"

typedef struct target target;

/* What the catalog said in the current window, and the tasks that are planned on the table. */
typedef struct standing {
    uint64_t window;
    bool is_examined;
    bool is_unanalyzed;   /* it has rows, and no statistics */
    char kind;            /* pg_class.relkind, or 0 if that isn't known */
    bool reads_others;    /* loading it may look at other tables */
    bool calls_functions; /* the user's, which may even look at its own earlier rows */
    bool has_triggers;    /* the user's, which may write anywhere */
    size_t column_count;
    target *root; /* of a partition */
    target *next; /* of the window's tables */

    task *writer, *last_unique, *analysis;
    struct task_list *readers;
    struct task_list *spares; /* plain indexes, which neither ANALYZE nor a foreign key needs */
    resource lock;
    double late_cost; /* of those, and of its foreign keys */
} standing;

struct target {
    sql_name name;
    const char *quoted;
    target *next;

    /* The director's. */
    standing now;
    uint64_t loose_in; /* the last window in which any task might have put rows in its family */
    bool is_created, has_failed; /* by this restore's CREATE TABLE */
    bool is_passed_over;
    bool is_stale; /* it has changed since it was analyzed */
    bool is_analyzed;

    _Atomic uint64_t size; /* of its rows, as far as that is known */

    /* The run's lock guards these. `loaded` has its name in UTF-8, and is reported if it has data.
     */
    result_table loaded, pending;
    bool has_data, is_pending;
    target *next_pending;
    uint64_t open_parts, errors;
};

/* A zeroed set is empty. Only the director adds to it. */
typedef struct target_set {
    arena memory;
    name_map names; /* of the current database */
    target *first, *last;
    target *first_here; /* it and those after it are in the current database */
} target_set;

/* Finds a table, or adds it. NULL if there is no memory, which breaks the set's arena. */
target *target_get(target_set *set, sql_name name, const charset *encoding);

/* From now on, names are those of another database. */
void target_leave_database(target_set *set);

/* Appends a name with its schema, for a person: quoted only where it has to be. */
void target_write_name(buffer *out, sql_name name);

#endif
