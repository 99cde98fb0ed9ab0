/* What a restore asks the target's catalog. Each question costs in step with the tables it names.
 */
#ifndef PGHAUL_RESTORE_PLAN_CATALOG_H
#define PGHAUL_RESTORE_PLAN_CATALOG_H

#include "loader/restore/exec/session.h"

/*
 * Fills in the facts about each table in a list. Where the server won't say, a table is taken to
 * need the dump's own order.
 */
int catalog_examine(table_state *const *tables, size_t count, session *s, error *err);

/* Runs a query whose $1 is an array of the tables' names. *out is NULL if the server won't say. */
int catalog_ask_about(PGresult **out, const char *sql, table_state *const *tables, size_t count,
                      session *s, error *err);

/* The table that a name with no schema means in the session's state. */
int catalog_resolve(table_state **out, const char *name, session *s, error *err);

/* A text, to free(), that is the same for two sessions that would run a statement alike. */
int catalog_describe_session(char **out, session *s, error *err);

/* An OID that is below that of every table that is created from now on. */
int catalog_mark(uint32_t *out, session *s, error *err);

/* Marks as stale the tables created since `mark` that lack statistics, or whose have a gap. */
int catalog_find_stale(uint32_t mark, bool has_loaded, session *s, error *err);

#endif
