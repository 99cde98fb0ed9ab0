#include "loader/restore/exec/statement.h"

#include <string.h>

#define EXCERPT_LENGTH 60

/* Where nothing is known of a statement, its first words name it. They stop short of any secret. */
static void write_excerpt(buffer *out, const char *text)
{
    size_t length = strcspn(text, "\r\n;'$(");

    if (length > EXCERPT_LENGTH)
        length = EXCERPT_LENGTH;
    while (length && (text[length - 1] == ' ' || (text[length] & 0xc0) == 0x80))
        length--;
    buffer_append(out, text, length);
}

static const char *prefix_of(statement_kind kind)
{
    switch (kind) {
    case STATEMENT_DROP:
        return "DROP ";
    case STATEMENT_OWNER:
        return "OWNER OF ";
    case STATEMENT_PRIVILEGE:
        return "PRIVILEGES ON ";
    case STATEMENT_COMMENT:
        return "COMMENT ON ";
    case STATEMENT_LABEL:
        return "SECURITY LABEL ON ";
    default:
        return "";
    }
}

static const char *name_object(arena *memory, const step *from)
{
    const statement *about = &from->about;
    sql_name name = about->object.name ? about->object : about->table;
    buffer text = {0};

    if (!about->type || !*about->type || !name.name) {
        write_excerpt(&text, from->text);
    } else {
        buffer_printf(&text, "%s%s ", prefix_of(about->kind), about->type);
        if (strchr(name.name, '(') || !name.schema)
            buffer_printf(&text, "%s%s%s", name.schema ? name.schema : "", name.schema ? "." : "",
                          name.name);
        else
            write_table_name(&text, name);
    }

    const char *object = arena_text(memory, buffer_text(&text));
    memory->broken |= text.broken;
    buffer_free(&text);
    return object;
}

static statement_effect effect_of(const statement *about)
{
    switch (about->kind) {
    case STATEMENT_CREATE:
        return strcmp(about->type, "TABLE") == 0 ? EFFECT_CREATES : EFFECT_NONE;
    case STATEMENT_INSERT:
        return EFFECT_INSERTS;
    case STATEMENT_COPY:
        return EFFECT_COPIES;
    case STATEMENT_SETVAL:
    case STATEMENT_LARGE_OBJECT:
        return EFFECT_OTHER_DATA;
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
        return EFFECT_ENDS_TRANSACTION;
    default:
        return EFFECT_NONE;
    }
}

static span_kind work_of(statement_kind kind)
{
    switch (kind) {
    case STATEMENT_COPY:
    case STATEMENT_INSERT:
    case STATEMENT_LARGE_OBJECT:
        return SPAN_DATA;
    case STATEMENT_INDEX:
    case STATEMENT_KEY:
        return SPAN_INDEX;
    case STATEMENT_FOREIGN_KEY:
        return SPAN_FOREIGN_KEY;
    default:
        return SPAN_SQL;
    }
}

bool queued_statement_is_counted(statement_kind kind)
{
    return kind != STATEMENT_SET && kind != STATEMENT_BEGIN && kind != STATEMENT_COMMIT &&
           kind != STATEMENT_ROLLBACK && kind != STATEMENT_INSERT && kind != STATEMENT_COPY;
}

static bool may_define(const statement *about)
{
    statement_effect effect = effect_of(about);

    return (effect == EFFECT_NONE || effect == EFFECT_CREATES) && about->kind != STATEMENT_BEGIN;
}

void queued_statement_from_step(queued_statement *out, arena *memory, const step *from,
                                const set_state *st)
{
    *out = (queued_statement){
        .text = arena_slice(memory, from->text, from->length),
        .length = from->length,
        .state = st,
        .object = name_object(memory, from),
        .line = from->line,
        .effect = effect_of(&from->about),
        .may_define = may_define(&from->about),
        .refreshes = from->about.kind == STATEMENT_REFRESH,
        .work = work_of(from->about.kind),
        .is_counted = queued_statement_is_counted(from->about.kind),
    };
}

void statement_list_link(statement_list *list, queued_statement *it)
{
    queued_statement **items =
        arena_extend(&list->memory, list->items, list->count, sizeof(queued_statement *));

    if (items) {
        items[list->count++] = it;
        list->items = items;
        list->bytes += it->length;
    }
}

queued_statement *statement_list_add(statement_list *list, const step *from, const set_state *st)
{
    queued_statement *it = arena_alloc(&list->memory, 1, sizeof *it);

    if (!it)
        return NULL;
    queued_statement_from_step(it, &list->memory, from, st);
    statement_list_link(list, it);
    return list->memory.broken ? NULL : it;
}

void statement_list_clear(statement_list *list)
{
    arena_free(&list->memory);
    *list = (statement_list){0};
}
