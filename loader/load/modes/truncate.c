#include "loader/load/modes/truncate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/load/rejects/savepoint.h"
#include "loader/pg/copy.h"
#include "loader/pg/quote.h"

/* A search of the first batch for one row that can be parsed. */
typedef struct search {
    sifter sifter; /* first, so that a sifter is a search */
    buffer places;
    error fault; /* the earliest so far, if it has a line */
} search;

/* A trigger could fill it again. Its size shows that without the right to read it. */
static int check_empty(const table_info *table, pg_conn *conn, error *err)
{
    bool has_rows;

    if (pg_askf(
            &has_rows, conn, err,
            "WITH tree (id) AS (SELECT %" PRIu32 "::pg_catalog.regclass UNION"
            " SELECT relid FROM pg_catalog.pg_partition_tree(%" PRIu32 ") UNION SELECT"
            " inhrelid::pg_catalog.regclass FROM pg_catalog.pg_inherits WHERE inhparent = %" PRIu32
            ")"
            " SELECT pg_catalog.bool_or(pg_catalog.pg_relation_size(id) > 0) FROM tree"
            " WHERE EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid IN (TABLE tree)"
            "  AND tgtype & 32 <> 0 AND NOT tgisinternal)",
            table->oid, table->oid, table->is_hypertable ? table->oid : 0))
        return -1;
    return has_rows
               ? error_set(err, "a trigger put rows back into %s as it was truncated", table->name)
               : 0;
}

/* COPY ignores such rules, so the new rows would stand beside the children's old ones. */
static int check_not_routed(const table_info *table, pg_conn *conn, error *err)
{
    if (!table->has_children)
        return 0;

    bool has_rules;
    if (table_has_insert_rule(&has_rules, table, conn, err))
        return -1;
    if (!has_rules)
        return 0;
    error_set(
        err,
        "rules send the rows of %s elsewhere, and the tables that inherit from it are not emptied",
        table->name);
    return error_hint(err, "empty those yourself, and load each by its own name");
}

/* COPY fills no table that inherits from this one, so none of them is emptied. */
int truncate_within(lane *l, const table_info *table, error *err)
{
    if (check_not_routed(table, l->conn, err) || lane_begin(l, err) ||
        pg_executef(l->conn, err, "TRUNCATE %s%s", table_only(table), table->name) ||
        lane_check_table(l, table, err) ||
        (!table->is_distributed && check_empty(table, l->conn, err)))
        return -1;
    l->freeze = table_is_plain(table);
    return 0;
}

int truncate_check_none_diverted(const lane *l, const table_info *table, error *err)
{
    bool has_diverted;

    if (table_diverted_rows(&has_diverted, table, l->dropped > 0, l->conn, err))
        return -1;
    if (!has_diverted)
        return 0;
    error_set(err,
              "a trigger kept rows out of %s, and the tables that inherit from it are not emptied",
              table->name);
    return error_hint(err, "empty those yourself, and load without --truncate");
}

/* It has the real table's name, so that the server's errors read the same. */
int truncate_create_stand_in(buffer *name, lane *l, const copy_plan *plan, error *err)
{
    buffer sql = {0};

    buffer_puts(name, "pg_temp.");
    quote_name(name, plan->table->bare_name);
    buffer_printf(&sql, "CREATE TABLE %s (", buffer_text(name));
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&sql, "%s%s %s", i ? ", " : "", plan->columns[i].info->quoted,
                      plan->columns[i].info->type_name);
    buffer_putc(&sql, ')');

    int status = buffer_check(name, err) || lane_begin(l, err) ? -1 : 0;
    if (status == 0)
        status = pg_execute_buffer(l->conn, &sql, err);
    buffer_free(&sql);
    return status;
}

static void note_fault(search *s, const error *why)
{
    if (!s->fault.line || why->line < s->fault.line)
        s->fault = *why;
}

static int pass_over(sifter *self, const row *bad, error *err)
{
    (void)bad;
    note_fault((search *)self, err);
    return 0;
}

static int send_whole(lane *l, const payload *rows, error *err)
{
    return lane_send(l, rows, err) || lane_end_copy(l, err) ? -1 : 0;
}

static int fail_no_row(const search *s, error *err)
{
    *err = s->fault;
    return error_hint(err, "no row of the first batch can be parsed, so --truncate was not done; "
                           "check the file and its format");
}

static int send_until_one_passes(lane *l, const payload *all, search *s, const char *file,
                                 error *err)
{
    const row_place *places = (const row_place *)(const void *)s->places.data;
    trial t = {.lane = l};

    if (trial_begin(&t, err))
        return -1;
    for (size_t i = 0; i < all->rows; i++) {
        line_run place = {0, places[i].line, file};
        payload one = {.plan = all->plan, .rows = 1, .runs = &place, .run_count = 1};

        one.data = all->data + places[i].offset;
        one.length = (i + 1 < all->rows ? places[i + 1].offset : all->length) - places[i].offset;
        if (send_whole(l, &one, err) == 0)
            return 0;
        if (!trial_blames_row(err))
            return -1;
        note_fault(s, err);
        if (trial_undo(&t, err))
            return -1;
    }
    return s->fault.line ? fail_no_row(s, err) : 0;
}

/* Someone who may not make temporary tables gets only the client's checks. */
static int try_on_stand_in(lane *l, payload rows, search *s, const char *file, error *err)
{
    copy_plan plan = *rows.plan;
    buffer name = {0};
    int status = truncate_create_stand_in(&name, l, &plan, err);

    plan.target = buffer_text(&name);
    rows.plan = &plan;
    if (status == 0)
        status = s ? send_until_one_passes(l, &rows, s, file, err) : send_whole(l, &rows, err);
    else if (strcmp(err->sqlstate, "42501") == 0)
        status = s && s->fault.line && !rows.rows ? fail_no_row(s, err) : 0;
    l->plan = NULL;
    buffer_free(&name);
    return status ? -1 : lane_rollback(l, err);
}

/* The right to empty a table is not the right to fill it, and row security forbids COPY. */
static int try_empty_copy(lane *l, const copy_plan *plan, error *err)
{
    uint64_t rows;

    buffer_clear(&l->sql);
    buffer_printf(&l->sql, "COPY %s FROM STDIN", plan->target);
    if (buffer_check(&l->sql, err) || pg_copy_begin(l->conn, buffer_text(&l->sql), err))
        return -1;
    return pg_copy_end(&rows, &l->context, l->conn, err);
}

/* With no search, every row has to pass. */
static int try_first_batch(lane *l, const batch *first, const source *from, search *s, error *err)
{
    encoder *enc = calloc(1, sizeof *enc);
    payload rows;

    if (!enc)
        return error_no_memory(err);
    enc->sifter = s ? &s->sifter : NULL;

    int status = encode_batch(&rows, enc, first, from, err);
    if (status == 0 && s)
        status = buffer_check(&s->places, err);
    rows.range.count = 0;
    if (status == 0)
        status = try_on_stand_in(l, rows, s, from->name, err);
    encoder_free(enc);
    free(enc);
    return status;
}

/* As text, the batch is encoded once, and the sifter is asked to judge nothing. */
int truncate_check_any_row(lane *l, const parcel *first, error *err)
{
    if (!first->from)
        return 0;

    copy_plan plan = *first->from->plan;
    source as_text = source_with_plan(first->from, &plan);
    search s = {.sifter = {.reject = pass_over, .places = &s.places}};

    plan.wire = WIRE_TEXT;
    int status = try_first_batch(l, &first->batch, &as_text, &s, err);
    buffer_free(&s.places);
    return status;
}

int truncate_before(lane *l, const parcel *first, bool has_rejects, error *err)
{
    const copy_plan *plan = first->from->plan;

    if ((!has_rejects && try_first_batch(l, &first->batch, first->from, NULL, err)) ||
        truncate_within(l, plan->table, err) || try_empty_copy(l, plan, err))
        return -1;
    return lane_commit(l, err);
}
