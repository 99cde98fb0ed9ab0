/*
 * An upsert that one statement can't do: a row breaks a constraint, or --update-where has to judge
 * several rows with one key.
 *
 * The staged rows are copied to a temporary table, and put in rounds. The first round has each
 * key's preferred row, the second has its next, and so on, so no round has a key twice. A round is
 * merged in runs, each under a savepoint, which halve on failure until the bad row is alone.
 *
 * With --update-where every round is merged, in the input's order. If another unique index makes
 * the order matter between keys too, a round is instead a stretch of the input that repeats no key.
 *
 * Without that flag only the first round is merged, and
 * a key's next row gets its chance when the one before is rejected. All of this depends only on the
 * rows' places in the input, and so not on --jobs.
 */
#include <inttypes.h>

#include "loader/load/modes/upsert.h"
#include "loader/pg/sqlstate.h"

#define STEPS "pg_temp.pghaul_steps"

typedef struct steps {
    const staging *staging;
    upsert_counts *counts;
    pg_conn *conn;
    bool is_in_stretches;
    buffer source, sql;
    buffer waiting; /* the turns, as int64_t, of rows whose parent may be later in the input */
} steps;

/* Merges all of the statement's rows or none. If a row is why it is none, *err says how. */
static int try_statement(bool *is_merged, steps *st, const char *sql, error *err)
{
    upsert_counts counts = *st->counts;
    error later;

    if (pg_execute(st->conn, "SAVEPOINT pghaul_step", err))
        return -1;
    *is_merged =
        upsert_execute(&counts, st->staging, sql, st->conn, err) == 0 &&
        pg_execute(st->conn, "SET CONSTRAINTS ALL IMMEDIATE; RELEASE pghaul_step", err) == 0;
    if (*is_merged) {
        *st->counts = counts;
        return 0;
    }
    if (!sqlstate_blames_row(err))
        return -1;
    if (pg_execute(st->conn, "ROLLBACK TO pghaul_step; RELEASE pghaul_step", &later) == 0)
        return 0;
    *err = later;
    return -1;
}

static int try_source(bool *is_merged, steps *st, error *err)
{
    buffer_clear(&st->sql);
    upsert_write_statement(&st->sql, st->staging, buffer_text(&st->source));
    if (buffer_check(&st->source, err) || buffer_check(&st->sql, err))
        return -1;
    return try_statement(is_merged, st, buffer_text(&st->sql), err);
}

static int try_run(bool *is_merged, steps *st, int64_t first, int64_t count, error *err)
{
    buffer_clear(&st->source);
    buffer_printf(&st->source, STEPS " WHERE %s_turn BETWEEN %" PRId64 " AND %" PRId64,
                  st->staging->number_column, first, first + count - 1);
    return try_source(is_merged, st, err);
}

/* *err is why. *turn becomes that of the row to try in its place, or 0. */
static int reject_turn(int64_t *turn, steps *st, error *err)
{
    const staging *s = st->staging;
    const char *number = s->number_column;
    error why = *err;
    PGresult *res;

    if (pg_queryf(&res, st->conn, err,
                  "SELECT %s, %s, coalesce(%s_next, 0) FROM " STEPS " WHERE %s_turn = %" PRId64,
                  number, staged_rows_record(s), number, number, *turn))
        return -1;
    *turn = s->given->update_where ? 0 : pg_get_int(res, 0, 2);
    st->counts->rows.rejected++;

    int status = staged_rows_reject(s, res, 0, &why, err);
    PQclear(res);
    return status;
}

/* For a row that has just failed alone, with *err. */
static int settle_failure(steps *st, int64_t turn, bool may_wait, error *err)
{
    for (bool is_merged = false; !is_merged;) {
        if (may_wait && st->staging->table->refers_to_itself &&
            sqlstate_is(err, SQLSTATE_FOREIGN_KEY)) {
            buffer_append(&st->waiting, &turn, sizeof turn);
            return buffer_check(&st->waiting, err);
        }
        if (reject_turn(&turn, st, err))
            return -1;
        if (!turn)
            break;
        if (try_run(&is_merged, st, turn, 1, err))
            return -1;
    }
    return 0;
}

static int merge_round(steps *st, int64_t first, int64_t end, error *err)
{
    for (int64_t at = first, stride = end - first; at < end;) {
        int64_t count = stride < end - at ? stride : end - at;
        bool is_merged;

        if (try_run(&is_merged, st, at, count, err) ||
            (!is_merged && count == 1 && settle_failure(st, at, true, err)))
            return -1;
        if (is_merged || count == 1)
            at += count;
        stride = is_merged ? 2 * count : (count + 1) / 2;
    }
    return 0;
}

/* Rows that refer to each other in a cycle can only go in together. */
static int try_all_waiting(bool *is_merged, steps *st, error *err)
{
    const int64_t *turns = (const int64_t *)(const void *)st->waiting.data;

    buffer_clear(&st->source);
    buffer_printf(&st->source, STEPS " WHERE %s_turn IN (0", st->staging->number_column);
    for (size_t i = 0; i < st->waiting.length / sizeof *turns; i++)
        buffer_printf(&st->source, ", %" PRId64, turns[i]);
    buffer_putc(&st->source, ')');
    return try_source(is_merged, st, err);
}

/* Each pass goes the other way, so that a chain of children before parents takes only one. */
static int retry_waiting(bool *has_merged, steps *st, bool may_wait, error *err)
{
    buffer tried = st->waiting;
    const int64_t *turns = (const int64_t *)(const void *)tried.data;
    int status = 0;

    st->waiting = (buffer){0};
    *has_merged = false;
    for (size_t i = tried.length / sizeof *turns; status == 0 && i-- > 0;) {
        bool is_merged = false;

        status = try_run(&is_merged, st, turns[i], 1, err) ||
                 (!is_merged && settle_failure(st, turns[i], may_wait, err));
        *has_merged |= is_merged;
    }
    buffer_free(&tried);
    return status ? -1 : 0;
}

static int settle_waiting(steps *st, error *err)
{
    for (bool may_wait = true; st->waiting.length;) {
        bool is_merged;

        if (try_all_waiting(&is_merged, st, err))
            return -1;
        if (is_merged)
            buffer_clear(&st->waiting);
        else if (retry_waiting(&may_wait, st, may_wait, err))
            return -1;
    }
    return 0;
}

static void write_window(buffer *sql, const staging *s)
{
    buffer_puts(sql, "(PARTITION BY ");
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, " ORDER BY %s%s)", s->number_column,
                  upsert_updates(s) && !s->given->update_where ? " DESC" : "");
}

static int create_steps(steps *st, error *err)
{
    const staging *s = st->staging;
    const char *number = s->number_column;
    buffer *sql = &st->sql;

    buffer_clear(sql);
    buffer_printf(sql, "CREATE TABLE " STEPS " AS SELECT *, pg_catalog.lead(%s_turn) OVER ",
                  number);
    write_window(sql, s);
    buffer_printf(sql,
                  " AS %s_next FROM (SELECT *, pg_catalog.row_number() OVER (ORDER BY %s%s, %s)"
                  " AS %s_turn FROM (SELECT *, pg_catalog.row_number() OVER ",
                  number, number, st->is_in_stretches ? "" : "_round", number, number);
    write_window(sql, s);
    buffer_printf(sql, " AS %s_round FROM ", number);
    upsert_key_write_staged(sql, s);
    buffer_printf(sql,
                  ") rounds) turns; CREATE INDEX ON " STEPS " (%s_turn);"
                  "ANALYZE " STEPS " (%s_turn)",
                  number, number);
    return pg_execute_buffer(st->conn, sql, err);
}

static int merge_rounds(steps *st, error *err)
{
    const char *number = st->staging->number_column;
    PGresult *rounds;
    int status = 0;

    if (create_steps(st, err) ||
        pg_queryf(&rounds, st->conn, err,
                  "SELECT pg_catalog.min(%s_turn), pg_catalog.max(%s_turn) + 1 FROM " STEPS
                  " GROUP BY %s_round ORDER BY 1 LIMIT %s",
                  number, number, number, st->staging->given->update_where ? "ALL" : "1"))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(rounds); i++)
        status = merge_round(st, pg_get_int(rounds, i, 0), pg_get_int(rounds, i, 1), err) ||
                 settle_waiting(st, err);
    PQclear(rounds);
    return status ? -1 : pg_execute(st->conn, "DROP TABLE " STEPS, err);
}

/* The last pair stands for the input's end. */
static int merge_stretches(steps *st, error *err)
{
    const char *number = st->staging->number_column;
    PGresult *repeats;
    int64_t first = 1;
    int status = 0;

    if (create_steps(st, err) ||
        pg_queryf(&repeats, st->conn, err,
                  "SELECT %s_turn, %s_next FROM " STEPS " WHERE %s_next IS NOT NULL UNION ALL"
                  " SELECT pg_catalog.count(*), pg_catalog.count(*) + 1 FROM " STEPS " ORDER BY 2",
                  number, number, number))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(repeats); i++) {
        if (pg_get_int(repeats, i, 0) < first)
            continue;
        status = merge_round(st, first, pg_get_int(repeats, i, 1), err);
        first = pg_get_int(repeats, i, 1);
    }
    PQclear(repeats);
    return status ? -1 : pg_execute(st->conn, "DROP TABLE " STEPS, err);
}

/* Where rows refer to each other, a parent may be in a later stretch. */
static int choose_stretches(steps *st, error *err)
{
    const table_info *table = st->staging->table;

    if (table->refers_to_itself)
        return 0;
    return pg_askf(&st->is_in_stretches, st->conn, err,
                   "SELECT pg_catalog.count(*) > 1 FROM pg_catalog.pg_index"
                   " WHERE indrelid = %" PRIu32 " AND (indisunique OR indisexclusion)",
                   table->oid);
}

static int has_repeated_key(bool *out, steps *st, error *err)
{
    upsert_key_write_staged(&st->sql, st->staging);
    buffer_puts(&st->sql, " GROUP BY ");
    upsert_key_write_grouping(&st->sql, st->staging);
    if (buffer_check(&st->sql, err))
        return -1;
    return pg_askf(out, st->conn, err,
                   "SELECT EXISTS (SELECT FROM %s HAVING pg_catalog.count(*) > 1)",
                   buffer_text(&st->sql));
}

int upsert_in_steps(upsert_counts *counts, const staging *s, pg_conn *conn, error *err)
{
    steps st = {.staging = s, .counts = counts, .conn = conn};
    bool has_repeats = false, is_merged = false;
    int status = (s->given->update_where && has_repeated_key(&has_repeats, &st, err)) ||
                 (!has_repeats && try_statement(&is_merged, &st, s->merge, err)) ||
                 (has_repeats && choose_stretches(&st, err)) ||
                 (!is_merged && (st.is_in_stretches ? merge_stretches : merge_rounds)(&st, err));

    buffer_free(&st.source);
    buffer_free(&st.sql);
    buffer_free(&st.waiting);
    return status ? -1 : 0;
}
