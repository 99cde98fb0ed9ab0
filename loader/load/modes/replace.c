/*
 * --replace: deletes the table's rows and inserts the staged ones, in one transaction. That is safe
 * because the lock keeps out every other writer, and because nothing commits unless the old rows
 * are gone and the new ones are there.
 *
 * With --replace-where the same goes for the rows that meet its condition, which are the slice.
 * Every new row must be in the slice, so that loading the same input again changes nothing.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "loader/load/modes/exclusion.h"
#include "loader/load/modes/staging.h"

static const char referrers_sql[] =
    "WITH tree (id) AS (SELECT $1::pg_catalog.regclass"
    "  UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.regclass))"
    "SELECT conname, conrelid::pg_catalog.regclass, conrelid IN (TABLE tree), confdeltype <> 'a'"
    " FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE tree)"
    " ORDER BY 4 DESC, 3";

/*
 * A key with no action is checked when its statement ends, so it holds if one statement both
 * deletes and inserts. Any action would reach other tables' rows; or the new ones, unless the
 * DELETE is apart. The rows outside a slice are like those of another table.
 */
int replace_plan(staging *s, pg_conn *conn, error *err)
{
    PGresult *res;
    bool has_outsider = false;
    int status = 0;

    if (pg_query(&res, conn, referrers_sql, 1, &s->table->name, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        has_outsider |= !pg_get_bool(res, i, 2) || s->given->replace_where;
    s->deletes_apart = !has_outsider;
    if (has_outsider && pg_get_bool(res, 0, 3)) {
        error_set(err, "--replace%s would set off the ON DELETE action of foreign key \"%s\" of %s",
                  s->given->replace_where ? "-where" : "", PQgetvalue(res, 0, 0),
                  PQgetvalue(res, 0, 1));
        status = error_hint(err, "--on-conflict update changes rows without deleting them");
    }
    PQclear(res);
    return status;
}

/* A line break must follow it, since it may end with a comment. */
static const char *slice(const staging *s)
{
    return s->given->replace_where ? s->given->replace_where : "true";
}

int replace_check_delete(const staging *s, pg_conn *conn, error *err)
{
    if (pg_executef(conn, err, "EXPLAIN DELETE FROM %s WHERE (%s\n)", s->table->name, slice(s)))
        return error_object(err, "--replace-where");
    return 0;
}

int replace_check_slice(const staging *s, pg_conn *conn, error *err)
{
    if (replace_check_delete(s, conn, err))
        return -1;
    if (pg_executef(conn, err, "EXPLAIN SELECT FROM %s AS %s WHERE (%s\n)", s->name, s->alias,
                    slice(s)) == 0)
        return 0;
    error_object(err, "--replace-where");
    return err->kind == ERROR_FAILED
               ? error_hint(err, "the condition can use only columns that are loaded")
               : -1;
}

static int reject_fetched(uint64_t *rejected, const staging *s, pg_conn *conn, error *err)
{
    error why;
    int count, status = 0;

    error_set(&why, "the row does not meet the condition of --replace-where");
    do {
        PGresult *res;

        if (pg_query(&res, conn, "FETCH 100 FROM pghaul_outside", 0, NULL, err))
            return -1;
        count = PQntuples(res);
        for (int i = 0; status == 0 && i < count; i++)
            status = staged_rows_reject(s, res, i, &why, err);
        *rejected += (uint64_t)count;
        PQclear(res);
    } while (status == 0 && count);
    return status;
}

/* Takes the rows that are outside the slice out of the staging table, as bad rows. */
static int reject_outsiders(uint64_t *rejected, const staging *s, pg_conn *conn, error *err)
{
    if (pg_executef(conn, err,
                    "DECLARE pghaul_outside NO SCROLL CURSOR FOR SELECT %s, %s FROM %s AS %s"
                    " WHERE (%s\n) IS NOT TRUE ORDER BY 1",
                    s->number_column, staged_rows_record(s), s->name, s->alias, slice(s)) ||
        reject_fetched(rejected, s, conn, err) || pg_execute(conn, "CLOSE pghaul_outside", err))
        return -1;
    return *rejected ? pg_executef(conn, err, "DELETE FROM %s AS %s WHERE (%s\n) IS NOT TRUE",
                                   s->name, s->alias, slice(s))
                     : 0;
}

/* The count in the WHERE makes the DELETE finish before the first row goes in. */
void replace_write(buffer *sql, const staging *s)
{
    if (!s->deletes_apart)
        buffer_printf(sql, "WITH gone AS (DELETE FROM %s%s WHERE (%s\n) RETURNING 1) ",
                      table_only(s->table), s->table->name, slice(s));
    staging_write_insert(sql, s);
    buffer_puts(sql, s->name);
    if (!s->deletes_apart)
        buffer_puts(sql, " WHERE (SELECT pg_catalog.count(*) FROM gone) >= 0");
}

static int count_rows(uint64_t *out, const staging *s, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err, "SELECT pg_catalog.count(*) FROM %s%s WHERE (%s\n)",
                  table_only(s->table), s->table->name, slice(s)))
        return -1;
    *out = (uint64_t)pg_get_int(res, 0, 0);
    PQclear(res);
    return 0;
}

static int fail_old_rows(const table_info *table, error *err)
{
    error_set(err, "a rule or a trigger keeps old rows in %s, so they can't be replaced",
              table->name);
    return error_hint(err, "--truncate -1 sets off no DELETE rules or triggers");
}

static int delete_apart(const staging *s, bool is_checked, pg_conn *conn, error *err)
{
    const table_info *table = s->table;
    uint64_t left = 0;

    if (pg_executef(conn, err, "DELETE FROM %s%s WHERE (%s\n)", table_only(table), table->name,
                    slice(s)) ||
        (is_checked && count_rows(&left, s, conn, err)))
        return -1;
    return left ? fail_old_rows(table, err) : 0;
}

/* A trigger may drop some rows, as it would in COPY. COPY ignores rules, so no rule may. */
static int check_new_rows(const staging *s, const interference *found, uint64_t staged,
                          uint64_t written, pg_conn *conn, error *err)
{
    uint64_t present, at_commit;
    bool has_diverted;

    if (count_rows(&present, s, conn, err) ||
        pg_execute(conn, "SET CONSTRAINTS ALL IMMEDIATE", err) ||
        count_rows(&at_commit, s, conn, err) ||
        table_diverted_rows(&has_diverted, s->table, true, conn, err))
        return -1;
    if (s->given->replace_where && present < written)
        return error_set(err,
                         "once stored in %s, %" PRIu64
                         " of the new rows don't meet the condition of --replace-where",
                         s->table->name, written - present);
    if ((present < written || written < staged) && (found->has_rules || has_diverted || !present))
        return error_set(
            err, "a rule or a trigger kept %" PRIu64 " of the %" PRIu64 " new rows out of %s",
            staged - (present < written ? present : written), staged, s->table->name);
    return at_commit > present || (!s->deletes_apart && present > written)
               ? fail_old_rows(s->table, err)
               : 0;
}

/*
 * Where the staged rows have their numbers, a bad one can be named, though none is set aside this
 * late. That would fire the deferred triggers before check_new_rows() has counted what they do.
 */
static int insert_rows(uint64_t *written, const staging *s, bool is_checked, pg_conn *conn,
                       error *err)
{
    staging strict = *s;
    merge_counts counts = {0};
    PGresult *res;

    strict.rejects = NULL;
    if (s->number_column && s->deletes_apart && !is_checked) {
        int status = append_rows(&counts, &strict, conn, err);

        *written = counts.rows.rows;
        return status && err->line && !err->hint[0]
                   ? error_hint(err, "a replacement can't set such a row aside")
                   : status;
    }
    if (pg_query(&res, conn, s->merge, 0, NULL, err))
        return -1;
    *written = strtoull(PQcmdTuples(res), NULL, 10);
    PQclear(res);
    return 0;
}

int replace_run(result_table *counts, const staging *s, uint64_t staged, pg_conn *conn, error *err)
{
    const table_info *table = s->table;
    staging checked_again = *s;
    interference found;

    if (s->given->replace_where && reject_outsiders(&counts->rejected, s, conn, err))
        return -1;
    staged -= counts->rejected;
    if (!staged && counts->rejected)
        return error_set(err, "every row was rejected, so --replace-where would only delete rows");
    if (exclusion_acquire(s->run, table, conn, err) ||
        pg_executef(conn, err, "LOCK TABLE %s%s IN EXCLUSIVE MODE", table_only(table),
                    table->name) ||
        replace_plan(&checked_again, conn, err) || staging_find_interference(&found, s, conn, err))
        return -1;

    bool is_checked = found.has_rules || found.has_triggers;
    if (found.has_rules && !s->deletes_apart)
        return error_set(
            err, "%s has rules, and another table refers to it, so --replace could not be checked",
            table->name);
    if ((s->deletes_apart && delete_apart(s, is_checked, conn, err)) ||
        insert_rows(&counts->rows, s, is_checked, conn, err))
        return -1;
    return is_checked || s->given->replace_where
               ? check_new_rows(s, &found, staged, counts->rows, conn, err)
               : 0;
}
