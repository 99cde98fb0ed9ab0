/*
 * The SETs that a dump has made so far. Each statement runs under the state that stood before it,
 * on whichever connection. States are interned and never change, so any thread may read one.
 */
#ifndef PGHAUL_RESTORE_EXEC_SET_STATE_H
#define PGHAUL_RESTORE_EXEC_SET_STATE_H

#include "formats/base/name_map.h"
#include "formats/stream/charset.h"

typedef struct setting {
    const char *name, *sql;
    const char *value; /* NULL for the default */
} setting;

typedef struct set_state {
    const setting **settings; /* the last of each name, in the order that they were made */
    size_t count;
    const charset *charset; /* of client_encoding, or NULL */
    const char *reading;    /* interned: the SETs that change how the server reads a query */
    const char *identity;   /* interned: those that change the user */
    const struct set_state *as_user; /* where there are any: just the SETs that undo them */
} set_state;

/* Only the leader uses it. A zeroed table is empty. */
typedef struct set_states {
    arena memory;
    name_map known;
    const char *role;        /* the user's --role, or NULL */
    const char *search_path; /* the user's, for pghaul's own statements, or NULL */
} set_states;

extern const set_state set_state_initial;

/* If memory runs out, these return `from` and break the table's arena. */
const set_state *set_state_with(set_states *table, const set_state *from, const setting *made);

/* For pghaul's own statements: it reads as `from` does, with the user's identity and settings. */
const set_state *set_state_own(set_states *table, const set_state *from);

/* NULL if the dump has not set it. */
const setting *set_state_find(const set_state *st, const char *name);

static inline bool set_state_has(const set_state *st, const char *name)
{
    return set_state_find(st, name) != NULL;
}

/*
 * Appends the statements that lead from one state to another, and returns how many they are.
 * Nothing is ever reset, so `to` must have every name that `from` has, unless one of them is
 * set_state_own().
 */
size_t set_state_switch(buffer *sql, const set_state *from, const set_state *to);

#endif
