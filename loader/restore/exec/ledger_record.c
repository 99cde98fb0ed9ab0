#include "loader/restore/exec/ledger_record.h"

#include "loader/restore/exec/table_data.h"

void ledger_record_add(session *s, const queued_statement *it)
{
    ledger_part *part = &s->writer.unrecorded;
    bool has_rows = it->data ? it->data->records > 0 : it->effect == EFFECT_INSERTS;

    if (it->range.count)
        ledger_part_add_summed(part, it->range);
    if (has_rows && it->notes_storage && (!part->tables.length || it->table != s->last_noted))
        ledger_part_add_table(part, (s->last_noted = it->table)->quoted);
}

void ledger_record_write(buffer *sql, session *s, const set_state *current)
{
    buffer_puts(sql, current->as_user ? current->as_user->identity : "");
    ledger_part_write(sql, &s->writer.unrecorded, &s->context->ledger);
    buffer_printf(sql, ";%s", current->identity);
}

int ledger_record_alone(session *s, ledger_range range, error *err)
{
    ledger_part_clear(&s->writer.unrecorded);
    ledger_part_add(&s->writer.unrecorded, range);
    buffer_clear(&s->sql);
    buffer_puts(&s->sql, "BEGIN READ WRITE;");
    ledger_record_write(&s->sql, s, s->state);
    buffer_puts(&s->sql, "COMMIT");
    if (pg_execute_buffer(s->writer.conn, &s->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

/* The script's own transaction might be rolled back, and the mark with it. */
int ledger_record_stop(session *s, uint64_t line, error *err)
{
    restore_context *rs = s->context;
    ledger_range stop = {.unit = UNIT_STOP, .count = line};

    atomic_store(&rs->run->retry->has_gap, true);
    if (!atomic_exchange(&rs->is_recording, false))
        return 0;
    if (!session_in_transaction(s))
        return ledger_record_alone(s, stop, err);

    session *other = session_new(rs);
    int status = other ? session_open(other, err) || ledger_record_alone(other, stop, err)
                       : error_no_memory(err);
    session_free(other);
    return status ? -1 : 0;
}
