/* What selecting needs from a statement's text. Results live in `memory`, which the caller checks.
 */
#ifndef PGHAUL_DUMP_SELECT_EDIT_H
#define PGHAUL_DUMP_SELECT_EDIT_H

#include "formats/dump/dump.h"

static inline bool step_is(const step *st, statement_kind kind)
{
    return st->kind == STEP_SQL && st->about.kind == kind;
}

static inline bool step_sets(const step *st, const char *setting)
{
    return step_is(st, STATEMENT_SET) && strcmp(st->about.object.name, setting) == 0;
}

/* Closes its data, if it has any. */
void step_close_data(step *st);

/* Gives the step strings of its own, so that it outlives the next dump_next(). */
void step_detach(step *st, arena *memory);

/* Takes the owner out of CREATE SCHEMA, CREATE DATABASE or CREATE TABLESPACE. */
void step_cut_owner(step *st, arena *memory, const sql_context *context);

/* Takes the TABLESPACE clauses out of a statement that makes something. */
void step_cut_tablespaces(step *st, arena *memory, const sql_context *context);

/* Whether it is a COPY from the dump, or an INSERT of any form. */
bool step_has_rows(const step *st, const sql_context *context);

/* Whether the statement has these key words in a row. They have spaces between them. */
bool step_has_words(const step *st, const char *words, const sql_context *context);
bool step_begins_with(const step *st, const char *words, const sql_context *context);

/* Whether it is an ALTER whose one action is SET and then these words. */
bool step_only_sets(const step *st, const char *words, const sql_context *context);

/* Whether the name stands anywhere in the text, in any case, even within a string. */
bool step_mentions(const step *st, const char *name);

/* The table after CREATE TABLE name PARTITION OF; it has no name in any other statement. */
sql_name step_partition_of(const step *st, arena *memory, const sql_context *context);

/* The table of a COPY or an INSERT, as it is written there. */
const char *step_table_text(const step *st, arena *memory, const sql_context *context);

#endif
