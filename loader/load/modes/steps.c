#include "loader/load/modes/steps.h"

#include <inttypes.h>
#include <stdlib.h>

#include "loader/pg/sqlstate.h"

int steps_try(bool *is_done, steps *st, const char *source, error *err)
{
    const step_statement *statement = st->statement;
    merge_counts counts = *st->counts;
    error later;

    if (pg_execute(st->conn, "SAVEPOINT pghaul_step", err))
        return -1;
    *is_done = statement->execute(&counts, st, source, err) == 0 &&
               pg_executef(st->conn, err, "%s; RELEASE pghaul_step",
                           staging_check_deferred(st->staging, st->conn)) == 0;
    if (*is_done) {
        *st->counts = counts;
        return 0;
    }
    if (!(statement->blames_row ? statement->blames_row(err) : sqlstate_blames_row(err)))
        return -1;
    if (pg_execute(st->conn, "ROLLBACK TO pghaul_step; RELEASE pghaul_step", &later) == 0)
        return 0;
    *err = later;
    return -1;
}

static int try_source(bool *is_done, steps *st, error *err)
{
    const char *source = buffer_text(&st->source);

    return buffer_check(&st->source, err) ? -1 : steps_try(is_done, st, source, err);
}

static int try_run(bool *is_done, steps *st, int64_t first, int64_t count, error *err)
{
    buffer_clear(&st->source);
    buffer_printf(&st->source, STEPS_TABLE " WHERE %s_turn BETWEEN %" PRId64 " AND %" PRId64,
                  st->staging->number_column, first, first + count - 1);
    return try_source(is_done, st, err);
}

/* *err is why. *turn becomes that of the row to try in its place, or 0. */
static int reject_turn(int64_t *turn, steps *st, error *err)
{
    const staging *s = st->staging;
    const char *number = s->number_column, *source = buffer_text(&st->source);
    error why = *err;
    PGresult *res;

    if ((st->statement->explain && st->statement->explain(&why, st, source, err)) ||
        pg_queryf(&res, st->conn, err, "SELECT %s, %s, %s%s FROM %s", number, staged_rows_record(s),
                  st->has_next ? number : "0", st->has_next ? "_next" : "", source))
        return -1;
    *turn = PQgetisnull(res, 0, 2) ? 0 : pg_get_int(res, 0, 2);
    st->counts->rows.rejected++;

    int status = staged_rows_reject(s, res, 0, &why, err);
    PQclear(res);
    return status;
}

/* For a row that has just failed alone, with *err. */
static int settle_failure(steps *st, int64_t turn, bool may_wait, error *err)
{
    for (bool is_done = false; !is_done;) {
        if (may_wait && st->staging->table->refers_to_itself &&
            sqlstate_is(err, SQLSTATE_FOREIGN_KEY)) {
            buffer_append(&st->waiting, &turn, sizeof turn);
            return buffer_check(&st->waiting, err);
        }
        if (reject_turn(&turn, st, err))
            return -1;
        if (!turn)
            break;
        if (try_run(&is_done, st, turn, 1, err))
            return -1;
    }
    return 0;
}

/* Rows that refer to each other in a cycle can only go in together. */
static int try_all_waiting(bool *is_done, steps *st, error *err)
{
    const int64_t *turns = (const int64_t *)(const void *)st->waiting.data;

    buffer_clear(&st->source);
    buffer_printf(&st->source, STEPS_TABLE " WHERE %s_turn IN (0", st->staging->number_column);
    for (size_t i = 0; i < st->waiting.length / sizeof *turns; i++)
        buffer_printf(&st->source, ", %" PRId64, turns[i]);
    buffer_putc(&st->source, ')');
    return try_source(is_done, st, err);
}

/* Each pass goes the other way, so that a chain of children before parents takes only one. */
static int retry_waiting(bool *has_done_any, steps *st, bool may_wait, error *err)
{
    buffer tried = st->waiting;
    const int64_t *turns = (const int64_t *)(const void *)tried.data;
    int status = 0;

    st->waiting = (buffer){0};
    *has_done_any = false;
    for (size_t i = tried.length / sizeof *turns; status == 0 && i-- > 0;) {
        bool is_done = false;

        status = try_run(&is_done, st, turns[i], 1, err) ||
                 (!is_done && settle_failure(st, turns[i], may_wait, err));
        *has_done_any |= is_done;
    }
    buffer_free(&tried);
    return status ? -1 : 0;
}

static int settle_waiting(steps *st, error *err)
{
    for (bool may_wait = true; st->waiting.length;) {
        bool is_done;

        if (try_all_waiting(&is_done, st, err))
            return -1;
        if (is_done)
            buffer_clear(&st->waiting);
        else if (retry_waiting(&may_wait, st, may_wait, err))
            return -1;
    }
    return 0;
}

/* A failed run is wasted, so after a bad row the runs start from a part of the last good stretch.
 */
int steps_run(steps *st, int64_t first, int64_t end, error *err)
{
    int64_t stride = end - first, good_from = first, failed_end = first;

    for (int64_t at = first; at < end;) {
        bool is_narrowing = at < failed_end, is_done;
        int64_t count = is_narrowing        ? (failed_end - at + 1) / 2
                        : stride < end - at ? stride
                                            : end - at;

        if (try_run(&is_done, st, at, count, err))
            return -1;
        if (is_done) {
            at += count;
            stride = is_narrowing ? stride : 2 * count;
        } else if (count > 1) {
            failed_end = at + count;
        } else {
            if (settle_failure(st, at, true, err))
                return -1;
            stride = (at - good_from) / 4 + 1;
            good_from = failed_end = ++at;
        }
    }
    return settle_waiting(st, err);
}

static int run_in_order(steps *st, const char *table, error *err)
{
    const char *number = st->staging->number_column;
    PGresult *res;

    if (pg_queryf(&res, st->conn, err,
                  "CREATE TABLE " STEPS_TABLE " AS SELECT *, pg_catalog.row_number() OVER"
                  " (ORDER BY %s) AS %s_turn FROM %s; CREATE INDEX ON " STEPS_TABLE " (%s_turn);"
                  "ANALYZE " STEPS_TABLE " (%s_turn);"
                  "SELECT coalesce(pg_catalog.max(%s_turn), 0) + 1 FROM " STEPS_TABLE,
                  number, number, table, number, number, number))
        return -1;

    int64_t end = pg_get_int(res, 0, 0);
    PQclear(res);
    return steps_run(st, 1, end, err) ? -1 : pg_execute(st->conn, "DROP TABLE " STEPS_TABLE, err);
}

void steps_free(steps *st)
{
    buffer_free(&st->source);
    buffer_free(&st->waiting);
}

int steps_run_table(merge_counts *counts, const step_statement *statement, const staging *s,
                    const char *table, pg_conn *conn, error *err)
{
    steps st = {.statement = statement, .staging = s, .conn = conn, .counts = counts};
    bool is_done;
    int status =
        steps_try(&is_done, &st, table, err) || (!is_done && run_in_order(&st, table, err));

    steps_free(&st);
    return status ? -1 : 0;
}

int steps_insert(merge_counts *counts, const steps *st, buffer *sql, error *err)
{
    PGresult *res;
    const char *text = buffer_text(sql);
    int status = buffer_check(sql, err) || pg_query(&res, st->conn, text, 0, NULL, err);

    buffer_free(sql);
    if (status)
        return -1;
    counts->rows.rows += strtoull(PQcmdTuples(res), NULL, 10);
    PQclear(res);
    return 0;
}
