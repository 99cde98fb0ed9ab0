/*
 * An upsert that one statement can't do: a row breaks a constraint, or --update-where has to judge
 * several rows with one key.
 *
 * The staged rows are copied to a temporary table, and put in rounds. The first round has each
 * key's preferred row, the second has its next, and so on, so no round has a key twice. A round is
 * merged in steps, which find its bad rows.
 *
 * With --update-where every round is merged, in the input's order. If another unique index makes
 * the order matter between keys too, a round is instead a stretch of the input that repeats no key.
 *
 * Without that flag only the first round is merged, and
 * a key's next row gets its chance when the one before is rejected. All of this depends only on the
 * rows' places in the input, and so not on --jobs.
 */
#include <inttypes.h>

#include "loader/load/modes/steps.h"
#include "loader/load/modes/upsert.h"

static int execute(merge_counts *counts, const steps *st, const char *source, error *err)
{
    return upsert_execute(counts, st->staging, source, false, st->conn, err);
}

static int execute_with_repeats(merge_counts *counts, const steps *st, const char *source,
                                error *err)
{
    return upsert_execute(counts, st->staging, source, true, st->conn, err);
}

static void write_window(buffer *sql, const staging *s)
{
    buffer_puts(sql, "(PARTITION BY ");
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, " ORDER BY %s%s)", s->number_column,
                  upsert_updates(s) && !s->given->update_where ? " DESC" : "");
}

static int create_steps(steps *st, bool is_in_stretches, error *err)
{
    const staging *s = st->staging;
    const char *number = s->number_column;
    buffer sql = {0};

    buffer_printf(&sql, "CREATE TABLE " STEPS_TABLE " AS SELECT *, pg_catalog.lead(%s_turn) OVER ",
                  number);
    write_window(&sql, s);
    buffer_printf(&sql,
                  " AS %s_next FROM (SELECT *, pg_catalog.row_number() OVER (ORDER BY %s%s, %s)"
                  " AS %s_turn FROM (SELECT *, pg_catalog.row_number() OVER ",
                  number, number, is_in_stretches ? "" : "_round", number, number);
    write_window(&sql, s);
    buffer_printf(&sql, " AS %s_round FROM ", number);
    upsert_key_write_staged(&sql, s);
    buffer_printf(&sql,
                  ") rounds) turns; CREATE INDEX ON " STEPS_TABLE " (%s_turn);"
                  "ANALYZE " STEPS_TABLE " (%s_turn)",
                  number, number);

    int status = pg_execute_buffer(st->conn, &sql, err);
    buffer_free(&sql);
    return status;
}

static int merge_rounds(steps *st, error *err)
{
    const char *number = st->staging->number_column;
    PGresult *rounds;
    int status = 0;

    if (create_steps(st, false, err) ||
        pg_queryf(&rounds, st->conn, err,
                  "SELECT pg_catalog.min(%s_turn), pg_catalog.max(%s_turn) + 1 FROM " STEPS_TABLE
                  " GROUP BY %s_round ORDER BY 1 LIMIT %s",
                  number, number, number, st->staging->given->update_where ? "ALL" : "1"))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(rounds); i++)
        status = steps_run(st, pg_get_int(rounds, i, 0), pg_get_int(rounds, i, 1), err);
    PQclear(rounds);
    return status ? -1 : pg_execute(st->conn, "DROP TABLE " STEPS_TABLE, err);
}

/* The last pair stands for the input's end. */
static int merge_stretches(steps *st, error *err)
{
    const char *number = st->staging->number_column;
    PGresult *repeats;
    int64_t first = 1;
    int status = 0;

    if (create_steps(st, true, err) ||
        pg_queryf(&repeats, st->conn, err,
                  "SELECT %s_turn, %s_next FROM " STEPS_TABLE " WHERE %s_next IS NOT NULL UNION ALL"
                  " SELECT pg_catalog.count(*), pg_catalog.count(*) + 1 FROM " STEPS_TABLE
                  " ORDER BY 2",
                  number, number, number))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(repeats); i++) {
        if (pg_get_int(repeats, i, 0) < first)
            continue;
        status = steps_run(st, first, pg_get_int(repeats, i, 1), err);
        first = pg_get_int(repeats, i, 1);
    }
    PQclear(repeats);
    return status ? -1 : pg_execute(st->conn, "DROP TABLE " STEPS_TABLE, err);
}

/* Where rows refer to each other, a parent may be in a later stretch. */
static int choose_stretches(bool *out, const steps *st, error *err)
{
    const table_info *table = st->staging->table;

    if (table->refers_to_itself)
        return 0;
    return pg_askf(out, st->conn, err,
                   "SELECT pg_catalog.count(*) > 1 FROM pg_catalog.pg_index"
                   " WHERE indrelid = %" PRIu32 " AND (indisunique OR indisexclusion)",
                   table->oid);
}

int upsert_in_steps(merge_counts *counts, const staging *s, const char *source, bool has_repeats,
                    pg_conn *conn, error *err)
{
    static const step_statement plain = {.execute = execute},
                                with_repeats = {.execute = execute_with_repeats};
    steps st = {has_repeats ? &with_repeats : &plain, s, conn, counts,
                .has_next = !s->given->update_where};
    bool is_merged = false, is_in_stretches = false;
    int status = has_repeats && s->given->update_where
                     ? choose_stretches(&is_in_stretches, &st, err)
                     : steps_try(&is_merged, &st, source, err);

    st.statement = &plain;
    if (status == 0 && !is_merged)
        status = is_in_stretches ? merge_stretches(&st, err) : merge_rounds(&st, err);
    steps_free(&st);
    return status;
}
