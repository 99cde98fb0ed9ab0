#include "loader/verify/expected.h"

#include <string.h>

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

expected_database *expected_get_database(expected *all, const char *name)
{
    expected_database **link = &all->first;

    while (*link && !is_same((*link)->name, name))
        link = &(*link)->next;
    if (!*link && (*link = arena_alloc(&all->memory, 1, sizeof **link)))
        (*link)->name = arena_text(&all->memory, name);
    return *link;
}

expected_table *expected_get_table(expected *all, expected_database *db, sql_name name)
{
    arena *memory = &all->memory;
    expected_table *t = name_map_get(&db->tables_by_name, name.schema, name.name);

    if (t || !(t = arena_alloc(memory, 1, sizeof *t)))
        return t;
    t->name = (sql_name){arena_text(memory, name.schema), arena_text(memory, name.name)};
    t->owner = t;
    name_map_put(&db->tables_by_name, memory, name.schema, name.name, t);
    *(db->last_table ? &db->last_table->next : &db->first_table) = t;
    return db->last_table = t;
}

expected_sequence *expected_get_sequence(expected *all, expected_database *db, sql_name name)
{
    arena *memory = &all->memory;
    expected_sequence *s = name_map_get(&db->sequences_by_name, name.schema, name.name);

    if (s || !(s = arena_alloc(memory, 1, sizeof *s)))
        return s;
    s->name = (sql_name){arena_text(memory, name.schema), arena_text(memory, name.name)};
    name_map_put(&db->sequences_by_name, memory, name.schema, name.name, s);
    *(db->last_sequence ? &db->last_sequence->next : &db->first_sequence) = s;
    return db->last_sequence = s;
}

const char *expected_key(expected *all, const expected_object *like, size_t length)
{
    buffer_clear(&all->key);
    buffer_printf(&all->key, "%s:%zu:%s%zu:%s", like->kind->type, strlen(like->schema),
                  like->schema, strlen(like->table), like->table);
    buffer_append(&all->key, like->name, length);
    all->memory.broken |= all->key.broken;
    return buffer_text(&all->key);
}

expected_object *expected_find_object(expected *all, expected_database *db,
                                      const expected_object *like)
{
    return name_map_get(&db->objects_by_key, NULL, expected_key(all, like, strlen(like->name)));
}

expected_object *expected_add_object(expected *all, expected_database *db,
                                     const expected_object *like)
{
    arena *memory = &all->memory;
    expected_object *known = expected_find_object(all, db, like);

    if (known && !like->kind->has_namesakes)
        return known;

    expected_object *o = arena_alloc(memory, 1, sizeof *o);
    if (!o)
        return NULL;
    *o = (expected_object){.kind = like->kind,
                           .schema = arena_text(memory, like->schema),
                           .table = arena_text(memory, like->table),
                           .name = arena_text(memory, like->name)};
    if (known) {
        o->namesake = known->namesake;
        known->namesake = o;
    } else {
        name_map_put(&db->objects_by_key, memory, NULL, buffer_text(&all->key), o);
    }
    *(db->last_object ? &db->last_object->next : &db->first_object) = o;
    return db->last_object = o;
}

void expected_add_shape(expected_table *t, const char *columns, const charset *encoding)
{
    if (!t->has_rows) {
        t->has_rows = true;
        t->columns = columns;
        t->encoding = encoding;
    } else if (!is_same(t->columns, columns) || t->encoding != encoding) {
        t->is_irregular = true;
        t->columns = NULL;
    }
}

void expected_free(expected *all)
{
    for (expected_database *db = all->first; db; db = db->next)
        buffer_free(&db->blobs);
    buffer_free(&all->key);
    arena_free(&all->memory);
}
