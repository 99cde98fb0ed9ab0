/* Names and values as pg_dump writes them, so that a script can be compared with its own. */
#ifndef PGHAUL_SQL_QUOTE_H
#define PGHAUL_SQL_QUOTE_H

#include "formats/sql/statement.h"

/* Always quoted, which is right for every server. */
void quote_name(buffer *sql, const char *name);

/* Quoted only where it has to be. */
void spell_name(buffer *sql, const char *name);

/* `schema` may be NULL or empty. */
void spell_qualified(buffer *sql, const char *schema, const char *name);
void spell_literal(buffer *sql, const char *text, const sql_context *context);
void spell_bytea(buffer *sql, const char *data, size_t length, const sql_context *context);

/* A Unix time, in the local zone. 0 is one that isn't known. */
void spell_time(buffer *out, int64_t when);

/* For a comment, which a line break would end. NULL is written as `absent`. */
void spell_on_one_line(buffer *out, const char *text, const char *absent);

#endif
