#include "loader/restore/plan/deferred_keys.h"

#include <stdlib.h>
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/exec/ledger_record.h"

static const char *write_alter(arena *memory, const deferred_key *key, const char *action)
{
    buffer sql = {0};

    buffer_printf(&sql, "ALTER TABLE %s %s ", key->table->quoted, action);
    quote_name(&sql, key->name);

    const char *text = arena_text(memory, buffer_text(&sql));
    memory->broken |= sql.broken;
    buffer_free(&sql);
    return text;
}

deferred_key *deferred_keys_add(deferred_keys *all, const queued_statement *original,
                                table_state *table, const char *name)
{
    deferred_key *key = arena_alloc(&all->memory, 1, sizeof *key);

    if (!key)
        return NULL;
    *key = (deferred_key){
        .table = table, .name = arena_text(&all->memory, name), .validation = *original};
    key->drop_sql = write_alter(&all->memory, key, "DROP CONSTRAINT IF EXISTS");
    key->validation.text = write_alter(&all->memory, key, "VALIDATE CONSTRAINT");
    key->validation.length = strlen(key->validation.text);
    key->validation.object = arena_text(&all->memory, original->object);
    key->validation.put_off_on = SQLSTATE_FOREIGN_KEY;
    all->has_identity |= original->state->as_user != NULL;
    *(all->last ? &all->last->next : &all->first) = key;
    all->last = key;
    return all->memory.broken ? NULL : key;
}

void deferred_key_rewrite(queued_statement *original, arena *memory)
{
    int length = (int)original->length - (original->text[original->length - 1] == ';');

    original->text = arena_printf(memory, "%.*s\nNOT VALID", length, original->text);
    original->length = strlen(original->text);
    original->range.unit = UNIT_DEFERRED;
    original->is_counted = false;
    original->work = SPAN_SQL;
}

void deferred_key_hold_comment(deferred_key *key, deferred_keys *all,
                               const queued_statement *comment)
{
    if (!(key->comment = arena_alloc(&all->memory, 1, sizeof *key->comment)))
        return;
    *key->comment = *comment;
    key->comment->text = arena_slice(&all->memory, comment->text, comment->length);
    key->comment->object = arena_text(&all->memory, comment->object);
}

void deferred_keys_clear(deferred_keys *all)
{
    for (deferred_key *key = all->first; key; key = key->next)
        free(key->validation.failure);
    arena_free(&all->memory);
    *all = (deferred_keys){0};
}
