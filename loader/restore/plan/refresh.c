#include "loader/restore/plan/refresh.h"

#include <string.h>

#include "loader/restore/plan/catalog.h"

/*
 * A row for each view and each other one that it reads, directly or through plain views and SQL
 * functions with a parsed body; and a row with 0 for the size of all else that it reads.
 *
 * The catalog doesn't know what any other function reads. So a view that calls one is taken to read
 * each view whose name, or that of a plain view over it, is in the text of any such function. A
 * name that is put together at run time is missed. That refresh then fails, since its source is not
 * populated, and is run again in the dump's order.
 */
static const char sources_sql[] =
    "WITH RECURSIVE named AS ("
    "  SELECT n, pg_catalog.to_regclass(name)::pg_catalog.oid AS id"
    "  FROM pg_catalog.unnest($1::pg_catalog.text[]) WITH ORDINALITY AS given (name, n)),"
    " function AS (SELECT p.oid, pg_catalog.lower(p.prosrc) AS body FROM pg_catalog.pg_proc p"
    "  WHERE p.oid >= 16384 AND p.prolang NOT IN (SELECT oid FROM pg_catalog.pg_language"
    "   WHERE lanname IN ('c', 'internal'))),"
    " reach (start, class, id) AS ("
    "  SELECT oid, 'pg_catalog.pg_class'::pg_catalog.regclass::pg_catalog.oid, oid"
    "  FROM pg_catalog.pg_class WHERE relkind IN ('v', 'm') AND oid >= 16384"
    "  UNION SELECT r.start, d.refclassid, d.refobjid FROM reach r, LATERAL ("
    "    SELECT 'pg_catalog.pg_rewrite'::pg_catalog.regclass::pg_catalog.oid, w.oid"
    "    FROM pg_catalog.pg_rewrite w WHERE w.ev_class = r.id AND w.ev_type = '1'"
    "     AND r.class = 'pg_catalog.pg_class'::pg_catalog.regclass"
    "     AND (r.id = r.start OR r.id NOT IN (SELECT id FROM named WHERE id IS NOT NULL))"
    "    UNION ALL SELECT r.class, r.id WHERE r.class IN ("
    "     'pg_catalog.pg_proc'::pg_catalog.regclass, 'pg_catalog.pg_operator'::pg_catalog.regclass)"
    "   ) o (class, id), LATERAL (SELECT refclassid, refobjid FROM pg_catalog.pg_depend"
    "    WHERE classid = o.class AND objid = o.id OFFSET 0) d),"
    " reads AS (SELECT start, id FROM reach WHERE class = "
    "'pg_catalog.pg_class'::pg_catalog.regclass),"
    " caller AS (SELECT DISTINCT n FROM named JOIN reach r ON r.start = named.id"
    "  WHERE r.class = 'pg_catalog.pg_proc'::pg_catalog.regclass AND r.id IN (SELECT oid FROM "
    "function)),"
    " mentioned AS MATERIALIZED (SELECT DISTINCT n FROM named JOIN reads USING (id)"
    "  JOIN pg_catalog.pg_class c ON c.oid = reads.start WHERE EXISTS (SELECT FROM caller)"
    "  AND EXISTS (SELECT FROM function"
    "   WHERE pg_catalog.strpos(body, pg_catalog.lower(c.relname)) > 0))"
    "SELECT a.n, coalesce(b.n, 0), pg_catalog.sum(c.relpages)"
    " FROM named a JOIN reads ON reads.start = a.id JOIN pg_catalog.pg_class c ON c.oid = reads.id"
    " LEFT JOIN named b ON b.id = reads.id GROUP BY 1, 2"
    " UNION ALL SELECT a.n, b.n, 0 FROM caller a JOIN mentioned b ON b.n < a.n";

#define PAGE_BYTES 8192

static void add_source(restore_task *view, restore_task *source, arena *memory)
{
    restore_task **sources =
        arena_extend(memory, view->sources, view->source_count, sizeof(restore_task *));

    if (sources) {
        sources[view->source_count++] = source;
        view->sources = sources;
    }
}

int refresh_find_sources(restore_task *first, arena *memory, session *s, error *err)
{
    restore_task **views = NULL;
    table_state **tables = NULL;
    size_t count = 0;
    PGresult *res;

    for (restore_task *entry = first; entry; entry = entry->next) {
        if (entry->kind != TASK_REFRESH)
            continue;
        views = arena_extend(memory, views, count, sizeof(restore_task *));
        tables = arena_extend(memory, tables, count, sizeof(table_state *));
        if (!views || !tables)
            return error_no_memory(err);
        tables[count] = entry->table;
        views[count++] = entry;
    }
    if (count < 2)
        return 0;
    if (catalog_ask_about(&res, sources_sql, tables, count, s, err))
        return -1;
    for (size_t i = 1; !res && i < count; i++)
        add_source(views[i], views[i - 1], memory);
    for (int at = 0; res && at < PQntuples(res); at++) {
        int64_t view = pg_get_int(res, at, 0), source = pg_get_int(res, at, 1);

        views[view - 1]->source_bytes += (uint64_t)pg_get_int(res, at, 2) * PAGE_BYTES;
        if (source > 0 && source < view)
            add_source(views[view - 1], views[source - 1], memory);
    }
    PQclear(res);
    return arena_check(memory, err);
}

/* Such as a comment, or CLUSTER ON. A name with quotes in it is written otherwise. */
static bool is_named_later(const restore_task *index)
{
    for (const restore_task *entry = index->next; entry; entry = entry->next)
        if (entry->kind == TASK_SERIAL && entry->item && strstr(entry->item->text, index->name))
            return true;
    return strpbrk(index->name, "\"'\\") != NULL;
}

int refresh_hold_index(restore_task *entry, arena *memory, error *err)
{
    held_index **last = &entry->table->held_indexes;

    if (entry->kind != TASK_INDEX || !entry->is_generated || entry->is_held ||
        entry->table->now.kind != 'm' || atomic_load(&entry->table->size) || is_named_later(entry))
        return 0;
    while (*last)
        last = &(*last)->next;
    if (!(*last = arena_alloc(memory, 1, sizeof **last)))
        return error_no_memory(err);
    entry->is_held = true;
    **last = (held_index){.entry = *entry, .statement = *entry->item};
    (*last)->entry.name = NULL;
    (*last)->statement.text = arena_slice(memory, entry->item->text, entry->item->length);
    (*last)->statement.object = arena_text(memory, entry->item->object);
    entry->kind = TASK_SERIAL;
    entry->item = NULL;
    return arena_check(memory, err);
}
