/*
 * The foreign keys that --defer-validation has added as NOT VALID, and has yet to validate.
 *
 * The ledger has such a key's step as done only once it is validated. Adding it writes a range of
 * UNIT_DEFERRED, so that any resume, with the flag or without, knows to look for it.
 */
#ifndef PGHAUL_RESTORE_PLAN_DEFERRED_KEYS_H
#define PGHAUL_RESTORE_PLAN_DEFERRED_KEYS_H

#include "loader/restore/exec/statement.h"

typedef struct deferred_key {
    table_state *table;
    const char *name;
    queued_statement validation;
    queued_statement *comment; /* the dump's on it, which waits too; or NULL */
    const char *drop_sql;
    bool is_added;
    struct deferred_key *next;
} deferred_key;

/* A zeroed list is empty. Only the leader uses it. */
typedef struct deferred_keys {
    arena memory;
    deferred_key *first, *last;
    bool has_identity; /* one of them is to be validated as another user */
} deferred_keys;

/* `original` is the dump's statement. NULL if there is no memory. */
deferred_key *deferred_keys_add(deferred_keys *all, const queued_statement *original,
                                table_state *table, const char *name);

/* Makes the dump's statement add the key as NOT VALID. The caller checks `memory`. */
void deferred_key_rewrite(queued_statement *original, arena *memory);

/* The caller checks the list's arena. */
void deferred_key_hold_comment(deferred_key *key, deferred_keys *all,
                               const queued_statement *comment);

void deferred_keys_clear(deferred_keys *all);

#endif
