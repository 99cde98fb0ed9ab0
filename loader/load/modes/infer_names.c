#include "loader/load/modes/infer_names.h"

#include <string.h>

#include "formats/stream/utf8.h"
#include "loader/load/input/names.h"

static size_t find_like(column_namer *namer, const char *name, likeness how)
{
    const char **found = (const char **)name_map_get(&namer->keys, how == LIKE_BUT_CASE ? "" : "~",
                                                     name_key(&namer->key, name, how));

    return found ? (size_t)(found - namer->inferred->names) : NO_COLUMN;
}

static size_t find_column(column_namer *namer, const char *name)
{
    return find_like(namer, name, LIKE_BUT_CASE);
}

static int add_column(column_namer *namer, const char *name, error *err)
{
    inferred_table *inferred = namer->inferred;

    if (inferred->count == MOST_COLUMNS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    if (utf8_valid_length(name, strlen(name)) < strlen(name)) {
        error_set(err, "the name \"%s\" is not valid UTF-8", name);
        return error_hint(err, "name the file's character set with --encoding");
    }
    if (strlen(name) > LONGEST_NAME)
        return error_set(err, "the name \"%s\" is longer than a column's %d bytes", name,
                         LONGEST_NAME);
    if (find_column(namer, name) != NO_COLUMN)
        return error_set(err, "two columns would be named \"%s\"", name);

    void *place = (void *)&inferred->names[inferred->count];
    inferred->names[inferred->count++] = name = arena_text(namer->memory, name);
    name_map_put(&namer->keys, namer->memory, "", name_key(&namer->key, name, LIKE_BUT_CASE),
                 place);
    name_map_put(&namer->keys, namer->memory, "~", name_key(&namer->key, name, LIKE_BUT_SPELLING),
                 place);
    return 0;
}

int infer_name_listed(column_namer *namer, error *err)
{
    const load_options *given = namer->given;

    for (const char *at = given->columns ? given->columns : given->json_column;; at++) {
        at += strspn(at, " ");
        bool is_quoted = *at == '"';

        at = columns_read_name(&namer->name, at);
        if (!at || (*at && *at != ',') || !namer->name.length || namer->listed_count == MAX_FIELDS)
            return error_usage(err, "--columns must be names with commas between them");

        bool is_gap = !is_quoted && strcmp(buffer_text(&namer->name), "-") == 0;
        namer->listed[namer->listed_count++] = is_gap ? NO_COLUMN : namer->inferred->count;
        if (!is_gap && add_column(namer, buffer_text(&namer->name), err))
            return -1;
        if (!*at)
            return 0;
    }
}

/* The closest of a flag's values to a name, as its index. `is_pair` is for FROM=TO. */
static likeness find_rule(size_t *index, column_namer *namer, const text_list *rules, bool is_pair,
                          const char *name)
{
    likeness best = LIKE_NOT;

    for (size_t i = 0; i < rules->count; i++) {
        const char *from = rules->items[i];
        size_t length = is_pair ? (size_t)(strrchr(from, '=') - from) : strlen(from);
        likeness how = names_compare(arena_slice(namer->memory, from, length), name);

        if (how < best) {
            best = how;
            *index = i;
        }
    }
    return best;
}

static const char *read_name(column_namer *namer, const field *value)
{
    buffer_clear(&namer->name);
    charset_append_utf8(&namer->name, namer->file->charset, value->text, value->length);
    name_trim(&namer->name);
    return arena_text(namer->memory, buffer_text(&namer->name));
}

/* Fills namer->names after --map, with NULL for a field that is to be ignored. */
static void name_fields(column_namer *namer, const row *header)
{
    const text_list *lists[] = {&namer->given->ignored_columns, &namer->given->map};

    for (size_t i = 0; i < namer->field_count; i++)
        namer->names[i] = namer->own_names[i] = read_name(namer, &header->fields[i]);
    for (size_t is_map = 0; is_map < 2; is_map++)
        for (size_t i = 0; i < namer->field_count && lists[is_map]->count; i++) {
            size_t rule = 0, other = 0;
            likeness how = find_rule(&rule, namer, lists[is_map], is_map, namer->own_names[i]);
            bool applies = how != LIKE_NOT && namer->names[i];

            /* As in a load, a rule leaves a name alone if another is more like its own. */
            for (size_t j = 0; j < namer->field_count && applies && how != LIKE_EXACTLY; j++)
                applies =
                    find_rule(&other, namer, lists[is_map], is_map, namer->own_names[j]) >= how ||
                    other != rule;
            if (applies)
                namer->names[i] = is_map ? strrchr(lists[1]->items[rule], '=') + 1 : NULL;
        }
}

/* Whether a header's name needs no more than lower case and underscores. */
static bool is_fit_for_column(column_namer *namer, const char *name)
{
    return *name && strlen(name_make(&namer->name, name, 0, 1)) == strlen(name);
}

static bool is_reserved(column_namer *namer, const name_map *reserved, const char *name)
{
    return name_map_get(reserved, NULL, name_key(&namer->key, name, LIKE_BUT_CASE)) ||
           find_column(namer, name) != NO_COLUMN;
}

/* A name that is made up gives way to all those that the header has, wherever they stand. */
static int add_header(column_namer *namer, error *err)
{
    name_map reserved = {0};

    for (size_t i = 0; i < namer->field_count; i++)
        if (namer->names[i] && is_fit_for_column(namer, namer->names[i]))
            name_map_put(&reserved, namer->memory, NULL,
                         name_key(&namer->key, namer->names[i], LIKE_BUT_CASE), namer);
    for (size_t i = 0; i < namer->field_count; i++) {
        const char *name = namer->names[i];

        if (!name)
            continue;

        bool is_made_up = !is_fit_for_column(namer, name) || find_column(namer, name) != NO_COLUMN;
        const char *made = name_make(&namer->name, name, i, 1);
        for (size_t turn = 2; is_made_up && is_reserved(namer, &reserved, made) &&
                              !namer->name.broken && !namer->key.broken;)
            made = name_make(&namer->name, name, i, turn++);
        if (add_column(namer, made, err))
            return -1;
        if (is_made_up && !namer->run->recovery.attempt)
            run_note(namer->run, "field %zu of the header %s, so its column is named \"%s\"", i + 1,
                     !*name                        ? "has no name"
                     : strlen(name) > LONGEST_NAME ? "has a name that is too long"
                                                   : "has a name that is taken",
                     made);
    }
    return 0;
}

static bool is_taken(const column_namer *namer, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++)
        if (namer->columns[i] == column)
            return true;
    return false;
}

/* Returns how many names have no column. A later file's are left for the load to refuse. */
static size_t match_header(column_namer *namer)
{
    size_t unknown = 0;

    for (size_t i = 0; i < namer->field_count; i++) {
        const char *name = namer->names[i];
        size_t column = NO_COLUMN;

        for (size_t turn = 1; name; turn++) {
            column = find_column(namer, name_make(&namer->name, name, i, turn));
            if (column == NO_COLUMN || !is_taken(namer, i, column))
                break;
        }
        if (name && column == NO_COLUMN)
            column = find_like(namer, name, LIKE_BUT_SPELLING);
        namer->columns[i] = column;
        unknown += name && column == NO_COLUMN;
    }
    return unknown;
}

static int take_header(column_namer *namer, error *err)
{
    size_t next = 0;

    if (namer->inferred->count) {
        match_header(namer);
        return 0;
    }
    for (size_t i = 0; i < namer->field_count; i++)
        namer->columns[i] = namer->names[i] ? next++ : NO_COLUMN;
    return add_header(namer, err);
}

static int take_positions(column_namer *namer, error *err)
{
    bool is_first = namer->inferred->count == 0;

    for (size_t i = 0; i < namer->field_count; i++) {
        if (is_first && add_column(namer, arena_printf(namer->memory, "column%zu", i + 1), err))
            return -1;
        if (namer->listed_count)
            namer->columns[i] = i < namer->listed_count ? namer->listed[i] : NO_COLUMN;
        else
            namer->columns[i] = i < namer->inferred->count ? i : NO_COLUMN;
    }
    return 0;
}

static bool has_only_names(column_namer *namer)
{
    for (size_t i = 0; i < namer->field_count && i < namer->listed_count; i++)
        if (namer->listed[i] == NO_COLUMN)
            namer->names[i] = NULL;
    return match_header(namer) == 0;
}

int infer_name_fields(bool *is_header, column_namer *namer, const row *first, error *err)
{
    const load_options *given = namer->given;

    if (first->fault != FAULT_NONE && !namer->inferred->count)
        return row_explain_fault(first, err);
    namer->field_count =
        first->count < namer->file->field_count ? first->count : namer->file->field_count;
    if (namer->field_count > MAX_FIELDS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    name_fields(namer, first);
    *is_header = given->header || header_is_implied(given) ||
                 (!given->no_header && (!namer->inferred->count || has_only_names(namer)));
    namer->header = (known_header){0};
    if (*is_header)
        known_header_init(&namer->header, namer->memory, first, namer->field_count);
    if (!*is_header || given->columns)
        return take_positions(namer, err);
    if (!namer->file->has_header && !namer->inferred->count) {
        error_set(err, "the first row looks like data, so it can't name the columns");
        return error_hint(err, "use --no-header or --columns; if it is a header, use --header");
    }
    return take_header(namer, err);
}

int infer_name_field(size_t *out, column_namer *namer, const char *name, size_t index,
                     bool is_listed, error *err)
{
    const load_options *given = namer->given;
    size_t rule;

    *out = NO_COLUMN;
    if (find_rule(&rule, namer, &given->ignored_columns, false, name) != LIKE_NOT)
        return 0;
    if (find_rule(&rule, namer, &given->map, true, name) != LIKE_NOT)
        name = strrchr(given->map.items[rule], '=') + 1;

    const char *made = name_make(&namer->name, name, index, 1);
    *out = find_column(namer, made);
    if (*out == NO_COLUMN && is_listed && given->columns)
        *out = find_like(namer, name, LIKE_BUT_SPELLING);
    if (*out != NO_COLUMN || (is_listed && given->columns))
        return 0;
    *out = namer->inferred->count;
    return add_column(namer, made, err);
}

int infer_name_added(column_namer *namer, const char *flag, const char *name, error *err)
{
    const char *rest = columns_read_name(&namer->name, name + strspn(name, " "));

    if (!rest || *rest || !namer->name.length)
        return error_usage(err, "--%s takes one column", flag);
    if (find_column(namer, buffer_text(&namer->name)) != NO_COLUMN)
        return error_set(err, "column \"%s\" is filled by --%s, but the new table has it already",
                         buffer_text(&namer->name), flag);
    return add_column(namer, buffer_text(&namer->name), err);
}

int column_namer_finish(column_namer *namer, error *err)
{
    int status = buffer_check(&namer->name, err) ? -1 : buffer_check(&namer->key, err);

    buffer_free(&namer->key);
    buffer_free(&namer->name);
    return status;
}
