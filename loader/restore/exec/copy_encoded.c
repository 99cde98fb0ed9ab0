#include "loader/restore/exec/copy_encoded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/copy/local_time.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/hint.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/exec/statement_batch.h"

/* About as many connections as one thread's reading and decompressing can feed. */
#define USEFUL_WIDTH 8

/* False for a list that the server would refuse, and is left to explain. */
static bool match_columns(const column_info **fields, size_t *count, const fill *f)
{
    const table_info *table = &f->table;

    *count = 0;
    for (size_t i = 0; !f->columns && i < table->column_count; i++)
        if (!table->columns[i].generated)
            fields[(*count)++] = &table->columns[i];
    for (; f->columns && *count < f->column_count; (*count)++) {
        const column_info *column = table_find_column(table, f->columns[*count]);

        if (!column || column->generated)
            return false;
        for (size_t i = 0; i < *count; i++)
            if (fields[i] == column)
                return false;
        fields[*count] = column;
    }
    return true;
}

/* Leaves no plan where the COPY had better go as the dump has it. */
static int make_plan(fill *f, session *s, error *err)
{
    const table_info *table = &f->table;
    size_t count;

    if (f->has_options || session_has_failed_transaction(s))
        return 0;
    if (session_enter(s, f->item.state, err) || fill_describe(f, s->lane.conn, err))
        return strcmp(err->sqlstate, "42P01") == 0 ? 0 : -1;

    const column_info **fields =
        arena_alloc(&f->memory, table->column_count + f->column_count + 1, sizeof(column_info *));
    time_zone *zone = arena_alloc(&f->memory, 1, sizeof *zone);
    plan_rules rules = {
        .table = table,
        .wire = f->restoration->run->options->wire,
        .zone_is_utc = plan_zone_is_utc(s->lane.conn),
        .zone = zone,
        .session_charset = charset_find(pg_parameter(s->lane.conn, "client_encoding")),
        .one_statement = table->has_triggers || table->refers_to_itself,
    };
    if (!fields || !zone)
        return error_no_memory(err);
    if (!match_columns(fields, &count, f))
        return 0;
    if (plan_build(&f->source.plan, &f->memory, &rules, fields, count, err))
        return -1;
    return local_time_prepare(zone, &f->memory, &f->feed, s->lane.conn, err);
}

static int ask(bool *answer, pg_conn *conn, buffer *sql, error *err)
{
    PGresult *res;

    if (buffer_check(sql, err) || pg_query(&res, conn, buffer_text(sql), 0, NULL, err))
        return -1;
    *answer = PQntuples(res) == 1 && pg_get_bool(res, 0, 0);
    PQclear(res);
    buffer_clear(sql);
    return 0;
}

/*
 * FREEZE needs the table truncated in the same transaction. That this restore created it isn't
 * enough to allow it: rows may have come by way of a parent, so it must be empty under the lock.
 */
static int prepare_freeze(const fill *f, session *s, error *err)
{
    lane *l = &s->lane;
    bool is_allowed;

    buffer_clear(&s->sql);
    buffer_printf(&s->sql,
                  "SELECT NOT relhastriggers AND pg_catalog.has_table_privilege(oid, 'TRUNCATE')"
                  " FROM pg_catalog.pg_class WHERE oid = %" PRIu32,
                  f->table.oid);
    if (ask(&is_allowed, l->conn, &s->sql, err))
        return -1;
    if (!is_allowed)
        return 0;
    buffer_printf(&s->sql,
                  "%sLOCK TABLE ONLY %s; SELECT pg_catalog.pg_relation_size(%" PRIu32 ") = 0",
                  l->in_transaction ? "" : "BEGIN; ", f->table.name, f->table.oid);
    l->in_transaction = true;
    if (ask(&l->freeze, l->conn, &s->sql, err))
        return -1;
    return l->freeze ? pg_executef(l->conn, err, "TRUNCATE ONLY %s", f->table.name) : 0;
}

typedef struct parser {
    pump pump;
    fill *fill;
    lane *lane;
} parser;

static void *parse_beside(void *argument)
{
    parser *p = argument;

    pump_drain_in_turn(&p->pump, &p->fill->feed, p->lane, (amount){0});
    pump_finish(&p->pump);
    return NULL;
}

/* With --single-transaction any failure stops the run, which is how threads on one lane fail. */
static int drain_on_two_threads(fill *f, session *s, error *err)
{
    run *r = f->restoration->run;
    parser *second = calloc(1, sizeof *second);
    pthread_t thread;

    if (!second)
        return error_no_memory(err);
    second->pump.run = r;
    second->fill = f;
    second->lane = &s->lane;

    bool is_started = pthread_create(&thread, NULL, parse_beside, second) == 0;
    pump_drain_in_turn(&s->pump, &f->feed, &s->lane, (amount){0});
    if (is_started)
        pthread_join(thread, NULL);
    free(second);
    if (!run_is_stopping(r))
        return 0;
    tally_late_failure(f->restoration, &f->item);
    return error_stopped(err);
}

static int send_all(fill *f, session *s, bool enclosed, error *err)
{
    restoration *rs = f->restoration;
    bool in_one_commit = enclosed || f->source.plan->one_statement;
    amount size = in_one_commit ? (amount){0} : rs->commit_size;

    if (rs->run->options->single_transaction && !f->feed.ended && connector_processors() > 1
            ? drain_on_two_threads(f, s, err)
            : pump_drain(&s->pump, &f->feed, &s->lane, size, err))
        return -1;
    if (lane_end_copy(&s->lane, err))
        return -1;
    if (enclosed)
        return lane_record(&s->lane, err);
    return atomic_load(&f->has_failed) ? lane_rollback(&s->lane, err) : lane_commit(&s->lane, err);
}

/* A script's transaction must fail with its COPY, even where it was the client that gave up. */
static int undo(session *s, bool enclosed, error *err)
{
    lane *l = &s->lane;

    if (!enclosed)
        return lane_rollback(l, err);
    if (lane_abort_copy(l, err))
        return -1;
    if (!session_has_failed_transaction(s) && pg_execute(l->conn, "SELECT 1 / 0", err) &&
        err->kind != ERROR_FAILED)
        return -1;
    return 0;
}

static int give_up(fill *f, session *s, bool enclosed, error *err)
{
    bool is_first = fill_abandon(f);

    hint_search_path(err, s, &f->item);
    if ((is_first || err->kind != ERROR_FAILED) && tally_failure(f->restoration, &f->item, err))
        return -1;
    return undo(s, enclosed, err);
}

static void take_up_lane(lane *l, fill *f, bool enclosed)
{
    const state *st = f->item.state;

    l->ledger = record_is_on(f->restoration) ? &f->restoration->ledger : NULL;
    l->recorded_table = f->item.notes_storage ? f->item.table->quoted : NULL;
    l->before_record = st->as_user ? st->as_user->identity : NULL;
    l->after_record = st->identity;
    ledger_part_clear(&l->unrecorded);
    l->committed = l->pending = l->recorded = (result_table){0};
    l->in_transaction = enclosed;
    l->freeze = false;
    l->checked = NULL;
    l->copy_rows = 0;
}

static int take_part(fill *f, session *s, bool freezes, error *err)
{
    lane *l = &s->lane;
    bool enclosed = session_in_transaction(s);

    take_up_lane(l, f, enclosed);
    int status = session_enter(s, f->item.state, err) || (freezes && prepare_freeze(f, s, err)) ||
                 send_all(f, s, enclosed, err);
    spans_note_items(s, &(item *){&f->item}, 1);
    tally_rows(f->restoration, f->item.table, enclosed ? &l->pending : &l->committed, enclosed);
    return status ? give_up(f, s, enclosed, err) : 0;
}

/* Making a chunk locks its hypertable until the commit, so other connections would only wait. */
static bool can_be_split(const fill *f)
{
    const table_info *table = &f->table;

    return !f->keeps_order && !f->is_minor && !f->feed.ended && !f->source.plan->one_statement &&
           !table->has_deferrable_key && !table->has_foreign_part && !table->is_hypertable;
}

int haul_begin(fill *f, session *s, error *err)
{
    if (make_plan(f, s, err)) {
        bool enclosed = session_in_transaction(s);

        take_up_lane(&s->lane, f, enclosed);
        return give_up(f, s, enclosed, err);
    }
    if (!f->source.plan) {
        item *copy = &f->item;

        copy->is_alone = true;
        return group_run(s, &copy, 1, err);
    }

    const column_info *text_column = plan_text_column(f->source.plan);
    if (text_column)
        run_debug(f->restoration->run,
                  "%s: column \"%s\": type %s has no binary encoder, so rows go as text",
                  f->item.table->loaded.name, text_column->name, text_column->type_name);

    bool is_split = can_be_split(f);
    f->item.succeeded = true;
    if (is_split)
        scheduler_share(&f->restoration->scheduler, f->task, USEFUL_WIDTH);
    return take_part(f, s, !is_split && f->may_freeze && table_is_plain(&f->table), err);
}

int haul_join(fill *f, session *s, error *err)
{
    return take_part(f, s, false, err);
}
