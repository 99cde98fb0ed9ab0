#include "loader/restore/exec/ledger_record.h"

#include "loader/restore/exec/table_data.h"

void record_add(session *s, const item *it)
{
    ledger_part *part = &s->lane.unrecorded;
    bool has_rows = it->fill ? it->fill->records > 0 : it->effect == EFFECT_INSERTS;

    if (it->range.count)
        ledger_part_add_summed(part, it->range);
    if (has_rows && it->notes_storage && (!part->tables.length || it->table != s->last_noted))
        ledger_part_add_table(part, (s->last_noted = it->table)->quoted);
}

void record_write(buffer *sql, session *s, const state *current)
{
    buffer_puts(sql, current->as_user ? current->as_user->identity : "");
    ledger_part_write(sql, &s->lane.unrecorded, &s->restoration->ledger);
    buffer_printf(sql, ";%s", current->identity);
}

int record_alone(session *s, ledger_range range, error *err)
{
    ledger_part_clear(&s->lane.unrecorded);
    ledger_part_add(&s->lane.unrecorded, range);
    buffer_clear(&s->sql);
    buffer_puts(&s->sql, "BEGIN READ WRITE;");
    record_write(&s->sql, s, s->state);
    buffer_puts(&s->sql, "COMMIT");
    if (pg_execute_buffer(s->lane.conn, &s->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

/* The script's own transaction might be rolled back, and the mark with it. */
int record_stop(session *s, uint64_t line, error *err)
{
    restoration *rs = s->restoration;
    ledger_range stop = {.unit = UNIT_STOP, .count = line};

    atomic_store(&rs->run->recovery.has_gap, true);
    if (!atomic_exchange(&rs->is_recording, false))
        return 0;
    if (!session_in_transaction(s))
        return record_alone(s, stop, err);

    session *other = session_new(rs);
    int status =
        other ? session_open(other, err) || record_alone(other, stop, err) : error_no_memory(err);
    session_free(other);
    return status ? -1 : 0;
}
