/* The rows of one COPY in a dump: reading them, and holding those that are read ahead. */
#ifndef PGHAUL_RESTORE_EXEC_TABLE_DATA_H
#define PGHAUL_RESTORE_EXEC_TABLE_DATA_H

#include "loader/copy/batch_source.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/restore/exec/statement.h"
#include "loader/restore/restore_private.h"

/* Less than this goes as the dump has it, in a batch: looking up its types would cost more. */
#define SMALL_ROWS ((uint64_t)64 * 1024)

typedef struct table_data {
    restore_context *context;
    task *task;
    queued_statement item;
    const char **columns; /* NULL where the COPY has no list */
    size_t column_count;
    bool has_options;
    data_access access;
    uint64_t guess; /* at its size, or 0 */

    /* The leader decides these before the task can start. */
    bool keeps_order; /* one connection must load it */
    bool may_freeze;
    bool is_minor; /* there is enough other work that splitting it would gain nothing */

    /* The batch source's lock guards these, once workers can see it. */
    batch_source batches;
    dump_data *data; /* NULL once it is closed */
    resume_cursor cursor;
    uint64_t progress, first_line, records, bytes; /* less what the cursor has passed over */

    bool is_open, is_small;
    uint64_t held;
    double started;
    atomic_bool is_drained; /* the dump is free for whatever comes after it */
    atomic_bool has_failed;

    /* The first worker sets these, before others can join. */
    arena memory;
    table_info table;
    input_file source;
} table_data;

/* Takes the step's data over. The strings come from `memory`, which the caller checks. */
void table_data_init(table_data *data, restore_context *rs, arena *memory, const step *from,
                     const set_state *st);

/* Has its rows recorded under a step's number, and passes over those that are. */
void table_data_record_as(table_data *data, ledger_range step_range);

/* Whether an earlier attempt has committed all of its rows. It is open. */
static inline bool table_data_is_done(const table_data *data)
{
    return data->is_small && !data->records && data->cursor.record;
}

/*
 * Reads the first batches, which shows whether it is small. Damage to the data is accounted for
 * here, and sets has_failed. Fails only if the restore has to stop.
 */
int table_data_open(table_data *data, error *err);

/* Sets data->table. */
int table_data_describe(table_data *data, pg_conn *conn, error *err);

/* Reads no more. True for the first caller, who accounts for the failure. */
bool table_data_abandon(table_data *data);

/* Frees all that it holds. It may be called again. */
void table_data_close(table_data *data);

#endif
