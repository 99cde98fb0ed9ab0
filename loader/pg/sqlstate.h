/* The SQLSTATEs that pghaul acts on, and the questions that it asks of them. */
#ifndef PGHAUL_PG_SQLSTATE_H
#define PGHAUL_PG_SQLSTATE_H

#include <stdbool.h>
#include <string.h>

#include "formats/base/error.h"

#define SQLSTATE_PROTOCOL_VIOLATION "08P01"
#define SQLSTATE_TOO_LONG "22001"
#define SQLSTATE_SEQUENCE_EXHAUSTED "2200H"
#define SQLSTATE_BAD_ENCODING "22021"
#define SQLSTATE_BAD_BINARY_VALUE "22P03"
#define SQLSTATE_CONSTRAINT_VIOLATION "23000"
#define SQLSTATE_NOT_NULL "23502"
#define SQLSTATE_FOREIGN_KEY "23503"
#define SQLSTATE_DUPLICATE_KEY "23505"
#define SQLSTATE_CHECK_VIOLATION "23514"
#define SQLSTATE_EXCLUSION_VIOLATION "23P01"
#define SQLSTATE_ACTIVE_TRANSACTION "25001"
#define SQLSTATE_READ_ONLY "25006"
#define SQLSTATE_LOGIN_REFUSED "28000"
#define SQLSTATE_INVALID_PASSWORD "28P01"
#define SQLSTATE_INVALID_TRANSACTION_END "2D000"
#define SQLSTATE_UNDEFINED_DATABASE "3D000"
#define SQLSTATE_UNDEFINED_SCHEMA "3F000"
#define SQLSTATE_SERIALIZATION_FAILURE "40001"
#define SQLSTATE_DEADLOCK "40P01"
#define SQLSTATE_NO_PRIVILEGE "42501"
#define SQLSTATE_INVALID_NAME "42602"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_DUPLICATE_OBJECT "42710"
#define SQLSTATE_GROUPING_ERROR "42803"
#define SQLSTATE_UNDEFINED_FUNCTION "42883"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_DUPLICATE_DATABASE "42P04"
#define SQLSTATE_DUPLICATE_SCHEMA "42P06"
#define SQLSTATE_DUPLICATE_TABLE "42P07"
#define SQLSTATE_INVALID_COLUMN_REFERENCE "42P10"
#define SQLSTATE_WINDOWING_ERROR "42P20"
#define SQLSTATE_DISK_FULL "53100"
#define SQLSTATE_OUT_OF_LOCKS "53200"
#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"
#define SQLSTATE_LIMIT_EXCEEDED "54000"
#define SQLSTATE_NOT_IN_STATE "55000"
#define SQLSTATE_IN_USE "55006"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_QUERY_CANCELED "57014"
#define SQLSTATE_RAISE_EXCEPTION "P0001"
#define SQLSTATE_INTERNAL_ERROR "XX000"

/* A class is a code's first two characters. */
#define SQLCLASS_CONNECTION "08"
#define SQLCLASS_UNSUPPORTED "0A"
#define SQLCLASS_CARDINALITY "21"
#define SQLCLASS_DATA "22"
#define SQLCLASS_CONSTRAINT "23"
#define SQLCLASS_LOGIN "28"
#define SQLCLASS_SQL_ROUTINE "2F"
#define SQLCLASS_EXTERNAL_ROUTINE "38"
#define SQLCLASS_SCHEMA "3F"
#define SQLCLASS_SYNTAX_OR_ACCESS "42"
#define SQLCLASS_CHECK_OPTION "44"
#define SQLCLASS_RESOURCES "53"
#define SQLCLASS_LIMIT "54"
#define SQLCLASS_INTERVENTION "57"
#define SQLCLASS_PLPGSQL "P0"
#define SQLCLASS_INTERNAL "XX"

static inline bool sqlstate_is(const error *err, const char *code)
{
    return strcmp(err->sqlstate, code) == 0;
}

static inline void sqlstate_set(error *err, const char *code)
{
    memcpy(err->sqlstate, code, sizeof err->sqlstate);
}

/* `classes` is one class, or several side by side. */
static inline bool sqlstate_in_class(const char *code, const char *classes)
{
    for (; *classes; classes += 2)
        if (strncmp(code, classes, 2) == 0)
            return true;
    return false;
}

/*
 * Whether an error is a row's own fault, rather than the table's or the server's: bad data, a
 * constraint, a limit or a trigger's RAISE; or almost any error of a type's own input function,
 * which is known by its naming a column. A sequence that has run out is no row's fault.
 */
static inline bool sqlstate_blames_row(const error *err)
{
    const char *of_rows =
        SQLCLASS_DATA SQLCLASS_CONSTRAINT SQLCLASS_CHECK_OPTION SQLCLASS_LIMIT SQLCLASS_PLPGSQL;
    const char *of_input_functions =
        SQLCLASS_SYNTAX_OR_ACCESS SQLCLASS_UNSUPPORTED SQLCLASS_SCHEMA SQLCLASS_INTERNAL;

    if (err->kind != ERROR_FAILED || sqlstate_is(err, SQLSTATE_SEQUENCE_EXHAUSTED) ||
        sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
        return false;
    return sqlstate_in_class(err->sqlstate, of_rows) ||
           (err->column[0] && sqlstate_in_class(err->sqlstate, of_input_functions));
}

/* Whether the same work could succeed on new connections. */
static inline bool sqlstate_is_transient(const error *err)
{
    if (err->kind == ERROR_CONNECTION)
        return !sqlstate_is(err, SQLSTATE_DISK_FULL) &&
               !sqlstate_in_class(err->sqlstate, SQLCLASS_LOGIN);
    return sqlstate_is(err, SQLSTATE_DEADLOCK) || sqlstate_is(err, SQLSTATE_SERIALIZATION_FAILURE);
}

#endif
