#include "loader/restore/preflight.h"

#include <inttypes.h>
#include <string.h>

#include "loader/copy/copy_worker.h"
#include "loader/restore/counters.h"
#include "loader/restore/leader/after_schema.h"
#include "loader/restore/prerequisites.h"

typedef struct preflight {
    restore_context *context;
    prerequisites needs;
    set_state state; /* only its character set is kept */
    batch rows;
    bool has_created_database, has_tables;
    uint64_t statements, indexes, foreign_keys;
} preflight;

static int note_step(const step *seen, void *context, error *err)
{
    preflight *sv = context;
    const statement *about = &seen->about;

    if (seen->kind == STEP_CONNECT && seen->text)
        sv->needs.is_elsewhere = !sv->has_created_database;
    if (seen->kind != STEP_SQL)
        return 0;
    if (about->kind == STATEMENT_SET && strcmp(about->object.name, "client_encoding") == 0)
        sv->state.charset = about->value ? charset_find(about->value) : NULL;
    prerequisites_note(&sv->needs, seen, sv->state.charset);
    sv->has_created_database |= about->creates && strcmp(about->type, "DATABASE") == 0;
    if (about->kind == STATEMENT_CREATE && strcmp(about->type, "TABLE") == 0) {
        sv->has_tables = true;
        first_tables_find(&sv->context->carryover->first, about->table, sv->state.charset);
    }
    sv->statements += about->kind != STATEMENT_SET && about->kind != STATEMENT_INSERT;
    sv->indexes += about->kind == STATEMENT_INDEX || about->kind == STATEMENT_KEY;
    sv->foreign_keys += about->kind == STATEMENT_FOREIGN_KEY;
    return arena_check(&sv->needs.memory, err);
}

static int check_needs(preflight *sv, bool is_fatal, pg_conn *conn, error *err)
{
    restore_context *rs = sv->context;
    bool is_missing;
    error what;

    if (prerequisites_check(&is_missing, &what, &sv->needs, rs->given->create_roles, conn, err))
        return -1;
    if (is_missing && is_fatal) {
        *err = what;
        return -1;
    }
    if (is_missing)
        run_report(rs->run, "warning", &what);
    return 0;
}

int preflight_archive(restore_context *rs, pg_conn *conn, error *err)
{
    preflight sv = {.context = rs};
    int status = rs->dump->preview(rs->dump, note_step, &sv, err) ||
                 (sv.has_tables && first_tables_check_seen(&rs->carryover->first, err)) ||
                 check_needs(&sv, rs->stops_on_error, conn, err);

    prerequisites_free(&sv.needs);
    return status ? -1 : 0;
}

static int count_rows(result_table *counts, preflight *sv, dump_data *data, error *err)
{
    run *r = sv->context->run;
    uint64_t progress = 0;

    do {
        if (run_is_stopping(r))
            return error_stopped(err);
        if (data->next(&sv->rows, data, copy_worker_batch_limit(r->options), err))
            return -1;

        uint64_t bytes = sv->rows.records ? sv->rows.data.length : 0;
        counts->rows += sv->rows.records;
        counts->bytes += bytes;
        atomic_fetch_add(&r->rows, sv->rows.records);
        atomic_fetch_add(&r->bytes, bytes);
        atomic_fetch_add(&r->done, data->progress - progress);
        progress = data->progress;
    } while (sv->rows.records);
    return 0;
}

static int read_rows(preflight *sv, const step *from, error *err)
{
    restore_context *rs = sv->context;
    table_state *table = table_state_get(&rs->targets, from->about.table, sv->state.charset);
    result_table counts = {0};
    arena memory = {0};
    queued_statement it;

    if (!table)
        return error_no_memory(err);
    if (!from->data)
        counts = (result_table){.rows = 1, .bytes = from->length};

    int status = from->data ? count_rows(&counts, sv, from->data, err) : 0;
    counters_rows(rs, table, &counts, false);
    if (status) {
        queued_statement_from_step(&it, &memory, from, &sv->state);
        it.table = table;
        atomic_store(&rs->is_cut, from->data->is_fatal);
        status = counters_failure(rs, &it, err);
    }
    arena_free(&memory);
    return status;
}

static int take_step(preflight *sv, const step *next, error *err)
{
    restore_context *rs = sv->context;

    if (next->kind == STEP_CONNECT)
        table_states_leave_database(&rs->targets);
    if (next->kind == STEP_REFUSED) {
        error_set(err, "%s", next->text);
        return counters_failure(rs, &(queued_statement){.state = &sv->state, .line = next->line},
                                err);
    }
    if (next->kind == STEP_COPY || (next->kind == STEP_SQL && next->about.kind == STATEMENT_INSERT))
        return read_rows(sv, next, err);
    return note_step(next, sv, err);
}

static int read_all(preflight *sv, error *err)
{
    restore_context *rs = sv->context;
    step next;

    do {
        if (run_is_stopping(rs->run))
            return error_stopped(err);
        if (dump_next(&next, rs->dump, err))
            return counters_broken_dump(rs, sv->state.charset, err);

        int status = after_schema_check_dump(rs, err) || take_step(sv, &next, err);
        if (next.kind == STEP_COPY)
            next.data->close(next.data);
        if (status)
            return -1;
    } while (next.kind != STEP_END && !atomic_load(&rs->is_cut));
    return 0;
}

static void print_plan(const preflight *sv)
{
    restore_context *rs = sv->context;
    buffer text = {0};
    size_t tables = 0;

    for (const table_state *target = rs->targets.first; target; target = target->next)
        tables++;
    buffer_printf(&text,
                  "would restore a %s dump on %zu connection%s\n"
                  "statements: %" PRIu64 "; tables with data: %zu; indexes and keys: %" PRIu64
                  "; foreign keys: %" PRIu64 "\n",
                  rs->dump->info.format, rs->jobs, rs->jobs == 1 ? "" : "s", sv->statements, tables,
                  sv->indexes, sv->foreign_keys);
    run_output(rs->run, buffer_text(&text));
    buffer_free(&text);
}

int preflight_dry_run(restore_context *rs, pg_conn *conn, error *err)
{
    preflight sv = {.context = rs, .state = set_state_initial};
    int status = read_all(&sv, err);

    if (status == 0) {
        print_plan(&sv);
        status = check_needs(&sv, true, conn, err);
    }
    buffer_free(&sv.rows.data);
    prerequisites_free(&sv.needs);
    return status;
}
