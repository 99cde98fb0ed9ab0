#include "loader/restore/plan/task.h"

#include <stdlib.h>

#include "loader/restore/counters.h"
#include "loader/restore/exec/copy_encoded.h"
#include "loader/restore/exec/parallel_build.h"
#include "loader/restore/exec/statement_batch.h"

bool restore_task_is_small(const task *t)
{
    const restore_task *entry = (const restore_task *)t;

    switch (entry->kind) {
    case TASK_COPY:
        return entry->data->is_open ? entry->data->is_small : entry->data->guess < SMALL_ROWS;
    case TASK_INSERTS:
        return entry->inserts.bytes < SMALL_ROWS;
    case TASK_MARK:
        return true;
    case TASK_REFRESH:
    case TASK_PARTITIONED_KEY:
        return false;
    default:
        return atomic_load(&entry->table->size) < SMALL_TABLE && !entry->may_read_tables &&
               !entry->is_of_unknown_size;
    }
}

void restore_task_release(restore_task *entry, restore_context *rs)
{
    if (entry->data)
        table_data_close(entry->data);
    atomic_fetch_sub(&rs->held, entry->inserts.bytes);
    statement_list_clear(&entry->inserts);
    if (entry->kind != TASK_VALIDATION && entry->item) {
        free(entry->item->failure);
        entry->item->failure = NULL;
    }
}

static void finish_rows(restore_task *entry, restore_context *rs)
{
    table_data *data = entry->data;
    bool is_whole = !data || (data->item.succeeded && !atomic_load(&data->has_failed));

    if (data && is_whole && !data->is_small)
        counters_time(rs, &data->item, data->started);
    if (data)
        counters_passed(rs, entry->table, &data->cursor.ours, &data->cursor.earlier);
    counters_end_part(rs, entry->table, is_whole);
    restore_task_release(entry, rs);
    if (atomic_fetch_sub(&rs->unloaded, 1) == 1 && atomic_load(&rs->data_has_ended))
        run_enter_phase(rs->run, "post-data");
}

static void leave(restore_task *entry, const session *s)
{
    restore_context *rs = s->context;

    if (!scheduler_leave(&rs->scheduler, &entry->task))
        return;
    if (entry_has_rows(entry))
        finish_rows(entry, rs);
    if (entry->announces && !atomic_load(&rs->is_cut))
        first_table_announce(entry->announces, rs->run);
    scheduler_finish(&rs->scheduler, &entry->task, &s->spans);
}

static bool needs_encoding(const restore_task *entry)
{
    return entry->data && !entry->data->is_small && !atomic_load(&entry->data->has_failed);
}

static int refuse_late_rows(restore_task *entry, restore_context *rs, error *err)
{
    if (entry->data && !table_data_abandon(entry->data))
        return 0;
    error_set(err, "the table's triggers have been restored since, and these rows would fire them");
    error_hint(err, "resume with --set session_replication_role=replica, or disable the triggers");
    return counters_failure(rs, entry->data ? &entry->data->item : entry->inserts.items[0], err);
}

/* A COPY of no rows leaves nothing in the ledger, and needn't fire the table's triggers now. */
static bool is_late_and_empty(const restore_task *entry)
{
    return entry->is_late && entry->data->is_small && !entry->data->records;
}

/* Where the dump has broken off, keys and indexes on half of its tables would only add errors. */
static int gather(statement_list *group, restore_task *entry, restore_context *rs, error *err)
{
    if (entry->data && table_data_open(entry->data, err))
        return -1;
    if (entry->data && (table_data_is_done(entry->data) || is_late_and_empty(entry))) {
        entry->data->item.succeeded = true;
        return 0;
    }
    if (entry->is_late)
        return refuse_late_rows(entry, rs, err);
    if (entry->data && entry->data->is_small)
        statement_list_link(group, &entry->data->item);
    for (size_t i = 0; i < entry->inserts.count; i++)
        statement_list_link(group, entry->inserts.items[i]);
    if (entry->item && !atomic_load(&rs->is_cut))
        statement_list_link(group, entry->item);
    return arena_check(&group->memory, err);
}

static int run_as_batch(const task_batch *work, session *s, error *err)
{
    statement_list group = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < work->count; i++)
        status = gather(&group, (restore_task *)work->tasks[i], s->context, err);
    if (status == 0)
        status = statement_batch_run(s, group.items, group.count, err);
    statement_list_clear(&group);
    return status;
}

/* A script may have its own settings for a build. */
static bool is_large_build(const task_batch *work)
{
    const restore_task *entry = (const restore_task *)work->tasks[0];

    return work->count == 1 && (entry->kind == TASK_INDEX || entry->kind == TASK_KEY) &&
           entry->is_generated && atomic_load(&entry->table->size) >= PARALLEL_BUILD_BYTES;
}

int restore_task_run_batch(const task_batch *work, session *s, error *err)
{
    restore_task *large[TASK_BATCH_LIMIT];
    size_t large_count = 0;
    bool is_build = is_large_build(work);

    if (work->joins) {
        restore_task *entry = (restore_task *)work->tasks[0];

        if (copy_encoded_join(entry->data, s, err))
            return -1;
        leave(entry, s);
        return 0;
    }
    if ((is_build && parallel_build_begin(s, work->tasks[0], err)) || run_as_batch(work, s, err) ||
        (is_build && parallel_build_end(s, err)))
        return -1;
    for (size_t i = 0; i < work->count; i++) {
        restore_task *entry = (restore_task *)work->tasks[i];

        if (needs_encoding(entry))
            large[large_count++] = entry;
        else
            leave(entry, s);
    }
    for (size_t i = 0; i < large_count; i++) {
        if (copy_encoded_begin(large[i]->data, s, err))
            return -1;
        leave(large[i], s);
    }
    return 0;
}
