/* The tables that a restore touches, and what it knows of each. Names are in the dump's encoding.
 */
#ifndef PGHAUL_RESTORE_PLAN_TABLE_STATE_H
#define PGHAUL_RESTORE_PLAN_TABLE_STATE_H

#include "formats/base/name_map.h"
#include "formats/sql/statement.h"
#include "loader/restore/plan/first_tables.h"
#include "loader/run/scheduler.h"

typedef struct table_state table_state;

/* What the catalog said in the current section, and the tasks that are planned on the table. */
typedef struct table_facts {
    uint64_t section;
    bool is_examined;
    bool is_unanalyzed;       /* it has rows, and no statistics */
    char kind;                /* pg_class.relkind, or 0 if that isn't known */
    bool reads_others;        /* loading it may look at other tables */
    bool calls_functions;     /* the user's, which may even look at its own earlier rows */
    bool has_triggers;        /* the user's, which may write anywhere */
    bool forces_row_security; /* on its owner too */
    bool has_partition_key;   /* one of its partitions gets a foreign key of its own */
    size_t column_count;
    table_state *root; /* of a partition */
    table_state *next; /* of the section's tables */

    task *writer, *analysis;
    struct task_list *uniques; /* indexes that a foreign key could bind to */
    struct task_list *readers;
    struct task_list *spares; /* plain indexes, which neither ANALYZE nor a foreign key needs */
    resource lock;
    double late_cost; /* of those, and of its foreign keys */
} table_facts;

struct table_state {
    sql_name name;
    const char *quoted;
    table_state *next;

    /* The leader's. */
    table_facts now;
    uint64_t loose_in; /* the last section in which any task might have put rows in its family */
    bool is_created, has_failed; /* by this restore's CREATE TABLE */
    bool is_passed_over;
    bool is_stale; /* it has changed since it was analyzed */
    bool is_analyzed;
    struct held_index *held_indexes; /* of a materialized view, until it is refreshed */
    first_table *first;              /* set before any of its tasks can start; or NULL */

    _Atomic uint64_t size;           /* of its rows, as far as that is known */
    _Atomic uint64_t stored, passed; /* bytes of the dump that are its, and that have been read */
    _Atomic uint64_t read_rows, read_bytes;

    /* The run's lock guards these. `loaded` has its name in UTF-8, and is reported if it has data.
     */
    result_table loaded, pending;
    bool has_data, is_pending;
    table_state *next_pending;
    uint64_t open_parts, errors;
};

/* A zeroed set is empty. Only the leader adds to it. */
typedef struct table_states {
    arena memory;
    name_map names; /* of the current database */
    table_state *first, *last;
    table_state *first_here; /* it and those after it are in the current database */
} table_states;

/* Finds a table, or adds it. NULL if there is no memory, which breaks the set's arena. */
table_state *table_state_get(table_states *set, sql_name name, const charset *encoding);

/* From now on, names are those of another database. */
void table_states_leave_database(table_states *set);

/* Appends a name with its schema, for a person: quoted only where it has to be. */
void write_table_name(buffer *out, sql_name name);

#endif
