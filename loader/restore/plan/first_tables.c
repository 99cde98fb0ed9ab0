#include "loader/restore/plan/first_tables.h"

#include <string.h>

#include "formats/base/clock.h"

static int parse_name(first_table *out, arena *memory, const char *given, error *err)
{
    const char *sql = arena_printf(memory, "COPY %s FROM stdin", given);
    statement about;

    statement_classify(&about, memory, sql, strlen(sql), &(sql_context){0});
    if (about.kind != STATEMENT_COPY || about.columns || about.has_options)
        return error_usage(err, "--first takes a table's name, as in SQL, not \"%s\"", given);
    *out = (first_table){.given = given, .name = about.table};
    return 0;
}

int first_tables_parse(first_tables *out, arena *memory, const text_list *given, error *err)
{
    *out = (first_tables){arena_alloc(memory, given->count + 1, sizeof(first_table)), given->count};
    for (size_t i = 0; out->tables && i < given->count; i++)
        if (parse_name(&out->tables[i], memory, given->items[i], err))
            return -1;
    return arena_check(memory, err);
}

static bool is_same_name(const char *wanted, const char *found, const charset *encoding)
{
    buffer text = {0};

    charset_append_utf8(&text, encoding, found, strlen(found));

    bool is_same = strcmp(wanted, buffer_text(&text)) == 0;
    buffer_free(&text);
    return is_same;
}

/* A table that is named twice goes by its first entry. */
first_table *first_tables_find(first_tables *all, sql_name name, const charset *encoding)
{
    first_table *found = NULL;

    for (first_table *table = all->tables; name.name && table < all->tables + all->count; table++) {
        if (!is_same_name(table->name.name, name.name, encoding) ||
            (table->name.schema && name.schema &&
             !is_same_name(table->name.schema, name.schema, encoding)))
            continue;
        table->is_seen = true;
        if (found)
            atomic_store(&table->is_announced, true);
        else
            found = table;
    }
    return found;
}

int first_tables_check_seen(const first_tables *all, error *err)
{
    for (size_t i = 0; i < all->count; i++)
        if (!all->tables[i].is_seen)
            return error_usage(err, "--first names %s, but no such table is in what is restored",
                               all->tables[i].given);
    return 0;
}

void first_table_announce(first_table *table, run *r)
{
    if (!atomic_load(&table->has_failed) && !atomic_exchange(&table->is_announced, true))
        run_note(r, "%s can be read: its rows and indexes are in, after %.1f s", table->given,
                 clock_now() - r->started);
}
