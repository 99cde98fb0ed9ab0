#include "loader/pg/citus.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "loader/pg/sqlstate.h"

int citus_prepare_session(pg_conn *conn, bool has_company, error *err)
{
    /*
     * The shards commit for good whatever this node's setting, so its own commit, which decides
     * theirs and holds the ledger, must not be lost. Only this node knows a bad jsonb's line.
     */
    static const char always[] =
        "SELECT pg_catalog.set_config('synchronous_commit', 'local', false)"
        " WHERE pg_catalog.current_setting('synchronous_commit') = 'off';"
        "SET citus.skip_jsonb_validation_in_copy = off;";

    /* One COPY would take up to 16 connections to each node, and the next would wait for them. */
    static const char in_company[] = "SET citus.max_adaptive_executor_pool_size = 1";

    return pg_executef(conn, err, "%s%s", always, has_company ? in_company : "");
}

int citus_pool_size(int *out, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT setting FROM pg_catalog.pg_settings WHERE name = 'citus.max_shared_pool_size'";

    return pg_query_count(out, conn, sql, err);
}

/* Citus passes on a shard's message and detail, but calls every such error an internal one. */
static void recover_sqlstate(error *err)
{
    static const struct {
        const char *start, *phrase, *sqlstate;
    } known[] = {
        {"duplicate key value ", "violates unique constraint", SQLSTATE_DUPLICATE_KEY},
        {"null value in column ", "violates not-null constraint", SQLSTATE_NOT_NULL},
        {"new row for relation ", "violates check constraint", SQLSTATE_CHECK_VIOLATION},
        {"new row for relation ", "violates partition constraint", SQLSTATE_CHECK_VIOLATION},
        {"no partition of relation ", "found for row", SQLSTATE_CHECK_VIOLATION},
        {"insert or update on table ", "violates foreign key constraint", SQLSTATE_FOREIGN_KEY},
        {"conflicting key value ", "violates exclusion constraint", SQLSTATE_EXCLUSION_VIOLATION},
        {"index row ", "maximum", SQLSTATE_LIMIT_EXCEEDED},
        {"deadlock detected", "", SQLSTATE_DEADLOCK},
    };

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(err->message, known[i].start, strlen(known[i].start)) == 0 &&
            strstr(err->message, known[i].phrase))
            memcpy(err->sqlstate, known[i].sqlstate, sizeof err->sqlstate);
}

static void name_null_column(error *err)
{
    const char *open = strchr(err->message, '"');
    const char *close = open ? strstr(open + 1, "\" of relation ") : NULL;

    if (close && !err->column[0] && sqlstate_is(err, SQLSTATE_NOT_NULL))
        snprintf(err->column, sizeof err->column, "%.*s", (int)(close - open - 1), open + 1);
}

/*
 * A shard's error arrives while some later row is being read, and gets that row's number. A shard
 * on the session's own node is filled by a COPY within the COPY, which counts only its own rows.
 */
bool citus_mend_error(error *err, const char *context)
{
    bool is_relayed = sqlstate_is(err, SQLSTATE_INTERNAL_ERROR);
    const char *copy = strstr(context, "COPY ");

    if (is_relayed) {
        recover_sqlstate(err);
        name_null_column(err);
    }
    if (is_relayed || !copy || strstr(copy, "\nCOPY "))
        return false;

    /* Of the constraints, only a domain's is checked as the row is read. */
    if (sqlstate_in_class(err->sqlstate, SQLCLASS_CONSTRAINT))
        return strstr(err->message, "domain ") != NULL;
    return sqlstate_in_class(err->sqlstate, SQLCLASS_DATA SQLCLASS_SYNTAX_OR_ACCESS);
}
