/* What the files of --on-conflict share. */
#ifndef PGHAUL_LOAD_MODES_UPSERT_H
#define PGHAUL_LOAD_MODES_UPSERT_H

#include "loader/load/modes/staging.h"

/* upsert.c */

bool upsert_updates(const staging *s);

/* Whether it updates, and has a column to set. */
bool upsert_assigns(const staging *s);

/*
 * Merges the keyed rows of `source`, which is what follows a FROM, checks the effect, and adds to
 * the counts. Without `has_repeats`, no two of the rows may have one key.
 */
int upsert_execute(merge_counts *counts, const staging *s, const char *source, bool has_repeats,
                   pg_conn *conn, error *err);

/* upsert_steps.c: merges in as many statements as repeated keys and bad rows call for. */
int upsert_in_steps(merge_counts *counts, const staging *s, const char *source, bool has_repeats,
                    pg_conn *conn, error *err);

/* upsert_missing.c. The INSERT is of the rows of `winner`, as far as its ORDER BY. */
int upsert_missing_find(staging *s, arena *memory, pg_conn *conn, error *err);
void upsert_missing_write_insert(buffer *sql, const staging *s);

/* upsert_key.c. A "keyed" row has a column for each of the key's expressions and its condition. */

int upsert_key_find(staging *s, arena *memory, pg_conn *conn, error *err);
int upsert_key_check_loaded(const staging *s, error *err);

/* What follows ON CONFLICT, and what follows RETURNING to give keyed rows. */
void upsert_key_write_target(buffer *sql, const staging *s);
void upsert_key_write_returned(buffer *sql, const staging *s);

/* For a FROM: the keyed rows of the staging table, and those of the target, with no alias. */
void upsert_key_write_staged(buffer *sql, const staging *s);
void upsert_key_write_table(buffer *sql, const staging *s);

/* The condition that the keyed rows `t` and `w` conflict. */
void upsert_key_write_match(buffer *sql, const staging *s);

/*
 * For a FROM: the rows of `winner` whose key the target lacks. An INSERT must sort them, so that
 * the join has finished before the target has new rows for it to step over.
 */
void upsert_key_write_absent(buffer *sql, const staging *s);

/* Values that are the same for just those staged rows that conflict with each other. */
void upsert_key_write_grouping(buffer *sql, const staging *s);

/* Whether two of the source's `count` keyed rows may conflict with each other. A no is certain. */
int upsert_key_may_repeat(bool *out, const staging *s, const char *source, uint64_t count,
                          pg_conn *conn, error *err);

#endif
