#include "loader/load/tables/targets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/base/name_map.h"
#include "loader/pg/quote.h"
#include "loader/run/run_input.h"

#define NAMED_LIMIT 10

/* Where in an input's path its table's name may be. */
typedef enum name_level {
    LEVEL_PATH,   /* the last part of the path that the user gave */
    LEVEL_FIRST,  /* the part below that */
    LEVEL_SECOND, /* for an archive that has everything in one folder */
    LEVEL_COUNT
} name_level;

typedef struct candidate {
    const char *stem, *table;
    uint32_t oid;
} candidate;

typedef struct named_input {
    size_t path;                    /* among the user's */
    candidate *names[LEVEL_COUNT];  /* NULL where there is no such part */
    const char *parts[LEVEL_COUNT]; /* where those below the path begin in the input's name */
} named_input;

typedef struct target_search {
    arena *memory;
    const input_list *inputs;
    named_input *named;
    name_map by_stem, by_place, by_table;
    name_map feeds; /* the folders whose entries name tables */
    candidate **candidates;
    size_t candidate_count;
    buffer stems; /* an array of them, for the server */
} target_search;

/* A name is taken as it is spelt, and then in lower case. A dot may stand after a schema. */
static const char lookup_sql[] =
    "SELECT c.oid, COALESCE(c.relnamespace::pg_catalog.regnamespace || '.' ||"
    "  pg_catalog.quote_ident(c.relname), CASE WHEN pg_catalog.to_regnamespace(schema) IS NULL"
    "  THEN pg_catalog.concat(pg_catalog.quote_ident(pg_catalog.current_schema()) || '.', folded)"
    "  ELSE schema || '.' || bare END)"
    " FROM pg_catalog.unnest($1::pg_catalog.text[]) WITH ORDINALITY AS given (stem, place),"
    " LATERAL (SELECT pg_catalog.regexp_match(stem, '^([^.]+)[.]([^.]+)$')) AS split (parts),"
    " LATERAL (SELECT pg_catalog.quote_ident(pg_catalog.lower(stem)::pg_catalog.name),"
    "  pg_catalog.quote_ident(pg_catalog.lower(parts[1])),"
    "  pg_catalog.quote_ident(pg_catalog.lower(parts[2])::pg_catalog.name)) AS lowered (folded, "
    "schema, bare),"
    " LATERAL (SELECT COALESCE(pg_catalog.to_regclass(pg_catalog.quote_ident(stem)),"
    "  pg_catalog.to_regclass(folded), pg_catalog.to_regclass("
    "   pg_catalog.quote_ident(parts[1]) || '.' || pg_catalog.quote_ident(parts[2])),"
    "  pg_catalog.to_regclass(schema || '.' || bare)) OFFSET 0) AS found (id)"
    " LEFT JOIN pg_catalog.pg_class c ON c.oid = id ORDER BY place";

static size_t without_suffixes(const char *name, size_t length)
{
    static const char *const suffixes[] = {
        ".gz",   ".zst",     ".zstd",   ".lz4", ".xz",  ".bz2", ".zip",   ".tar",
        ".tgz",  ".csv",     ".tsv",    ".psv", ".txt", ".tab", ".jsonl", ".ndjson",
        ".json", ".parquet", ".snappy", ".tbl", ".dat", ".copy"};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);

        if (length > size && strncasecmp(name + length - size, suffixes[i], size) == 0)
            return without_suffixes(name, length - size);
    }
    return length;
}

static candidate *add_candidate(target_search *s, const char *part)
{
    const char *stem = arena_slice(s->memory, part, without_suffixes(part, strcspn(part, "/")));
    candidate *found = name_map_get(&s->by_stem, NULL, stem);

    if (found || !*stem)
        return found;

    candidate **all =
        arena_extend(s->memory, (void *)s->candidates, s->candidate_count, sizeof(candidate *));
    found = arena_alloc(s->memory, 1, sizeof *found);
    if (!all || !found)
        return NULL;
    found->stem = stem;
    s->candidates = all;
    all[s->candidate_count++] = found;
    name_map_put(&s->by_stem, s->memory, NULL, stem, found);
    quote_array_element(&s->stems, !s->stems.length, stem, LEADS_NONE);
    return found;
}

static const char *last_part(const char *path, size_t length)
{
    while (length && path[length - 1] == '/')
        length--;
    while (length && path[length - 1] != '/')
        length--;
    return path + length;
}

/* The inputs are in the order of the paths, and a pattern's have no path in front. */
static void name_input(named_input *out, target_search *s, const input *in, const text_list *paths)
{
    size_t length = 0;

    for (size_t i = 0; i < paths->count; i++) {
        size_t own = strlen(paths->items[i]);

        if (own > length && strncmp(in->name, paths->items[i], own) == 0 &&
            (!in->name[own] || in->name[own] == '/' || in->name[own - 1] == '/')) {
            length = own;
            out->path = i;
        }
    }
    if (!length) {
        length = in->root_length ? in->root_length : strlen(in->name);
        out->path = paths->count;
    }

    const char *below = in->name + length + strspn(in->name + length, "/");
    const char *slash = strchr(below, '/');
    out->parts[LEVEL_FIRST] = below;
    out->parts[LEVEL_SECOND] = slash ? slash + 1 : NULL;
    out->names[LEVEL_PATH] = add_candidate(s, last_part(in->name, length));
    if (*below && !(slash && memchr(below, '=', (size_t)(slash - below))))
        out->names[LEVEL_FIRST] = add_candidate(s, below);
    if (out->names[LEVEL_FIRST] && slash && in->root_length == length && in->kind &&
        !in->can_seek && !strchr(slash, '='))
        out->names[LEVEL_SECOND] = add_candidate(s, slash + 1);
}

static int look_up(target_search *s, pg_conn *conn, error *err)
{
    PGresult *res;

    buffer_puts(&s->stems, s->stems.length ? "}" : "{}");
    if (arena_check(s->memory, err) || buffer_check(&s->stems, err) ||
        pg_query(&res, conn, lookup_sql, 1, (const char *[]){buffer_text(&s->stems)}, err))
        return -1;
    for (int row = 0; row < PQntuples(res) && (size_t)row < s->candidate_count; row++) {
        s->candidates[row]->oid = (uint32_t)pg_get_int(res, row, 0);
        s->candidates[row]->table = arena_text(s->memory, PQgetvalue(res, row, 1));
    }
    PQclear(res);
    return 0;
}

/* As Spark, Hive and others name the files of one table. */
static bool is_part(const candidate *name)
{
    const char *stem = name ? name->stem : "";

    if (strncmp(stem, "part", 4) == 0 || strncmp(stem, "data", 4) == 0)
        stem += 4 + strspn(stem + 4, "-_.");
    return is_digit(*stem);
}

/* The level for the inputs of one path, which begin at `first`. Moves *end past them. */
static name_level choose_level(size_t *end, const target_search *s, size_t first)
{
    const named_input *head = &s->named[first];
    bool has_table = false, is_one_folder = true, are_parts = true;

    for (*end = first; *end < s->inputs->count && s->named[*end].path == head->path; ++*end) {
        candidate *const *names = s->named[*end].names;

        has_table |= names[LEVEL_FIRST] && names[LEVEL_FIRST]->oid;
        are_parts &= is_part(names[LEVEL_FIRST]);
        is_one_folder &= names[LEVEL_SECOND] && !is_part(names[LEVEL_SECOND]) &&
                         names[LEVEL_FIRST] == head->names[LEVEL_FIRST];
    }
    if (has_table)
        return LEVEL_FIRST;
    if (head->names[LEVEL_PATH] && (head->names[LEVEL_PATH]->oid || are_parts))
        return LEVEL_PATH;
    return is_one_folder ? LEVEL_SECOND : LEVEL_FIRST;
}

/* Such as a file and its compressed copy, whose rows would be doubled. */
static int check_not_repeated(target_search *s, const candidate *name, const input *in, error *err)
{
    const char *bare = last_part(in->name, strlen(in->name));
    bool is_named_so = add_candidate(s, bare) == name;
    const char *place =
        is_named_so ? arena_slice(s->memory, in->name, (size_t)(bare - in->name)) : in->name;
    const input *other = name_map_get(&s->by_place, name->table, place);

    name_map_put(&s->by_place, s->memory, name->table, place, (void *)in);
    if (!other)
        return 0;
    error_set(err, "\"%s\" and \"%s\" would both go to %s", other->name, in->name, name->table);
    return error_hint(err, "leave one out, or put the parts of a table in a subfolder of its name");
}

static int add_input(table_targets *all, target_search *s, size_t index, name_level level,
                     error *err)
{
    const named_input *named = &s->named[index];
    const input *in = &s->inputs->items[index];
    bool is_below = level != LEVEL_PATH && named->names[level];
    const candidate *name = named->names[is_below ? level : LEVEL_PATH];
    arena *memory = s->memory;

    if (!name || in->type == INPUT_PIPE)
        return error_usage(
            err, "--tables needs files that have their tables' names, and \"%s\" is not one",
            in->name);
    if (check_not_repeated(s, name, in, err))
        return -1;

    if (is_below)
        name_map_put(&s->feeds, memory, NULL,
                     arena_slice(memory, in->name, (size_t)(named->parts[level] - in->name)), s);

    table_target *target = name_map_get(&s->by_table, NULL, name->table);
    if (!target) {
        target = &all->items[all->count++];
        *target = (table_target){
            .name = name->table, .stem = name->stem, .oid = name->oid, .path = named->path};
        name_map_put(&s->by_table, memory, NULL, name->table, target);
    }
    if (!target->oid && is_below && target->path != named->path) {
        error_set(err, "\"%s\" and \"%s\" would both go to the new table %s", target->inputs->name,
                  in->name, name->table);
        return error_hint(err, "if each folder is one table, name the folder that holds them");
    }
    target->inputs = arena_extend(memory, target->inputs, target->input_count, sizeof *in);
    if (!target->inputs)
        return error_no_memory(err);
    target->inputs[target->input_count++] = *in;
    target->size += in->identity.size;
    return 0;
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const table_target *)one)->name, ((const table_target *)other)->name);
}

static int group_inputs(table_targets *out, target_search *s, error *err)
{
    for (size_t at = 0, end; at < s->inputs->count;)
        for (name_level level = choose_level(&end, s, at); at < end; at++)
            if (add_input(out, s, at, level, err))
                return -1;
    qsort(out->items, out->count, sizeof *out->items, by_name);
    return arena_check(s->memory, err);
}

/* A name that begins with a dot is a tool's own, and there may be one for each file. */
static const candidate *name_unloaded(target_search *s, const char *path)
{
    const char *name = last_part(path, strlen(path));

    return *name == '.' || strchr(name, '=') ? NULL : add_candidate(s, name);
}

static int find_left_out(table_targets *all, target_search *s, error *err)
{
    const text_list *paths = &s->inputs->unloaded;

    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *bare = last_part(path, strlen(path));
        const candidate *name = name_unloaded(s, path);

        if (!name || !name->oid || name_map_get(&s->by_table, NULL, name->table) ||
            !name_map_get(&s->feeds, NULL, arena_slice(s->memory, path, (size_t)(bare - path))))
            continue;
        name_map_put(&s->by_table, s->memory, NULL, name->table, s);
        text_list_add(&all->left_out, s->memory,
                      arena_printf(s->memory, "\"%s\" %s, so %s is left as it is", path,
                                   input_list_hides(bare) ? "is hidden" : "has no file to load",
                                   name->table));
    }
    return arena_check(s->memory, err);
}

static int check_all_exist(const table_targets *all, arena *memory, error *err)
{
    const char *list = "";
    size_t count = 0;

    for (const table_target *t = all->items; t < all->items + all->count; t++)
        if (!t->oid && count++ < NAMED_LIMIT)
            list = arena_printf(memory, "%s%s\"%s\"", list, *list ? ", " : "", t->stem);
    if (!count)
        return 0;
    error_set(err, "there is no table for %s%s", list, count > NAMED_LIMIT ? " and others" : "");
    return error_hint(err, "--create would make them from the input; or name only the other files");
}

static int find_parents(table_targets *all, arena *memory, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT DISTINCT pg_catalog.array_position(ids, conrelid), pg_catalog.array_position(ids, "
        "confrelid)"
        " FROM pg_catalog.pg_constraint, (SELECT $1::pg_catalog.oid[]) AS given (ids)"
        " WHERE contype = 'f' AND conrelid <> confrelid AND conrelid = ANY (ids)"
        " AND confrelid = ANY (ids) ORDER BY 1, 2";
    buffer oids = {0};
    PGresult *res;

    for (size_t i = 0; i < all->count; i++)
        buffer_printf(&oids, "%s%" PRIu32, i ? "," : "", all->items[i].oid);
    all->oids = arena_text(memory, buffer_text(&oids));
    memory->broken |= oids.broken;
    buffer_free(&oids);
    if (pg_query(&res, conn, sql, 1, (const char *[]){arena_printf(memory, "{%s}", all->oids)},
                 err))
        return -1;
    for (int row = 0; row < PQntuples(res) && !memory->broken; row++) {
        table_target *child = &all->items[pg_get_int(res, row, 0) - 1];

        child->parents = arena_extend(memory, child->parents, child->parent_count, sizeof(size_t));
        if (child->parents)
            child->parents[child->parent_count++] = (size_t)pg_get_int(res, row, 1) - 1;
    }
    PQclear(res);
    return arena_check(memory, err);
}

/* Replacing one's rows would delete the other's new ones. */
static int check_no_overlap(const table_targets *all, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT id::pg_catalog.regclass, relid FROM "
                  "pg_catalog.unnest('{%s}'::pg_catalog.oid[]) AS id,"
                  " pg_catalog.pg_partition_ancestors(id) WHERE relid <> id AND relid = ANY "
                  "('{%s}'::pg_catalog.oid[])",
                  all->oids, all->oids))
        return -1;

    int status =
        PQntuples(res)
            ? error_set(err, "%s is a partition of %s, so one run can't replace the rows of both",
                        PQgetvalue(res, 0, 0), PQgetvalue(res, 0, 1))
            : 0;
    PQclear(res);
    return status;
}

static void find_cycle(table_targets *all, bool *is_later)
{
    for (size_t i = 0; i < all->count; i++) {
        const table_target *t = &all->items[all->order[i]];

        for (size_t j = 0; j < t->parent_count; j++)
            all->in_cycle = is_later[t->parents[j]] ? t : all->in_cycle;
        is_later[all->order[i]] = false;
    }
}

static void put_in_order(table_targets *all, size_t *placed, bool *is_seen, size_t index)
{
    if (is_seen[index])
        return;
    is_seen[index] = true;
    for (size_t i = 0; i < all->items[index].parent_count; i++)
        put_in_order(all, placed, is_seen, all->items[index].parents[i]);
    all->order[(*placed)++] = index;
}

int targets_find(table_targets *out, arena *memory, run *r, const input_list *inputs, pg_conn *conn,
                 error *err)
{
    target_search s = {memory, inputs, arena_alloc(memory, inputs->count + 1, sizeof *s.named),
                       .by_stem = {0}};
    bool *is_seen = arena_alloc(memory, inputs->count + 1, sizeof *is_seen);
    text_list paths = {0};

    *out = (table_targets){.items = arena_alloc(memory, inputs->count + 1, sizeof *out->items),
                           .order = arena_alloc(memory, inputs->count + 1, sizeof *out->order)};
    for (size_t i = 0; i < r->options->inputs.count; i++)
        text_list_add(&paths, memory, run_input_name(memory, r->options->inputs.items[i]));
    if (arena_check(memory, err) || arena_check(&inputs->memory, err))
        return -1;
    for (size_t i = 0; i < inputs->count; i++)
        name_input(&s.named[i], &s, &inputs->items[i], &paths);
    for (size_t i = 0; i < inputs->unloaded.count; i++)
        name_unloaded(&s, inputs->unloaded.items[i]);

    int status = look_up(&s, conn, err) || group_inputs(out, &s, err) ||
                 find_left_out(out, &s, err) ||
                 (!r->options->load.create && check_all_exist(out, memory, err)) ||
                 find_parents(out, memory, conn, err) ||
                 (r->options->load.replace && check_no_overlap(out, conn, err));
    buffer_free(&s.stems);
    for (size_t i = 0, placed = 0; status == 0 && i < out->count; i++)
        put_in_order(out, &placed, is_seen, i);
    if (status == 0)
        find_cycle(out, is_seen);
    return status ? -1 : 0;
}
