#include "loader/load/draft_names.h"

#include <string.h>

#include "formats/stream/utf8.h"
#include "loader/load/names.h"

#define LONGEST_NAME 63

static size_t find_column(const draft *d, const char *name)
{
    for (size_t i = 0; i < d->count; i++)
        if (names_are_alike(d->names[i], name))
            return i;
    return NO_COLUMN;
}

static int add_column(draft_namer *namer, const char *name, error *err)
{
    draft *d = namer->draft;

    if (d->count == MOST_COLUMNS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    if (utf8_valid_length(name, strlen(name)) < strlen(name)) {
        error_set(err, "the name \"%s\" is not valid UTF-8", name);
        return error_hint(err, "name the file's character set with --encoding");
    }
    if (strlen(name) > LONGEST_NAME) {
        error_set(err, "the name \"%s\" is longer than a column's %d bytes", name, LONGEST_NAME);
        return error_hint(err, "rename it with --map, or leave it out with --ignore-column");
    }
    if (!name[0] || find_column(d, name) != NO_COLUMN) {
        if (name[0])
            error_set(err, "two columns would be named \"%s\"", name);
        else
            error_set(err, "a field of the header has no name");
        return error_hint(err, "name all the columns with --header --columns");
    }
    d->names[d->count++] = arena_text(namer->memory, name);
    return 0;
}

int draft_name_listed(draft_namer *namer, error *err)
{
    for (const char *at = namer->given->columns;; at++) {
        at = columns_read_name(&namer->name, at + strspn(at, " "));
        if (!at || (*at && *at != ',') || namer->name.length == 0)
            return error_usage(err, "--columns must be names with commas between them");
        if (add_column(namer, buffer_text(&namer->name), err))
            return -1;
        if (!*at)
            return 0;
    }
}

/* Trims, and turns to lower case with underscores, so that the header matches the name again. */
static const char *fold_name(draft_namer *namer, const charset *from, const char *text,
                             size_t length)
{
    buffer *name = &namer->name;

    buffer_clear(name);
    charset_append_utf8(name, from, text, length);
    name_trim(name);
    for (char *c = name->data; c && c < name->data + name->length; c++)
        *c = (char)(*c == ' ' || *c == '\n' ? '_' : *c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
    return arena_text(namer->memory, buffer_text(name));
}

/* NULL for a field that is to be ignored. */
static const char *name_field(draft_namer *namer, const field *value)
{
    const text_list *ignored = &namer->given->ignored_columns;
    const text_list *map = &namer->given->map;
    const char *name = fold_name(namer, namer->file->charset, value->text, value->length);

    for (size_t i = 0; i < ignored->count; i++)
        if (names_are_alike(name,
                            fold_name(namer, NULL, ignored->items[i], strlen(ignored->items[i]))))
            return NULL;
    for (size_t i = 0; i < map->count; i++) {
        const char *from = map->items[i];
        const char *to = strrchr(from, '=');

        if (names_are_alike(name, fold_name(namer, NULL, from, (size_t)(to - from))))
            return fold_name(namer, NULL, to + 1, strlen(to + 1));
    }
    return name;
}

/* A later file's name that the first one lacks is left for the load to refuse. */
static int take_header(draft_namer *namer, const row *header, error *err)
{
    bool is_first = namer->draft->count == 0;

    for (size_t i = 0; i < namer->field_count; i++) {
        const char *name = name_field(namer, &header->fields[i]);

        if (name && is_first && add_column(namer, name, err))
            return -1;
        namer->columns[i] = name ? find_column(namer->draft, name) : NO_COLUMN;
    }
    return 0;
}

static int take_positions(draft_namer *namer, error *err)
{
    bool is_first = namer->draft->count == 0;

    for (size_t i = 0; i < namer->field_count; i++) {
        if (is_first && add_column(namer, arena_printf(namer->memory, "column%zu", i + 1), err))
            return -1;
        namer->columns[i] = i < namer->draft->count ? i : NO_COLUMN;
    }
    return 0;
}

static bool has_only_names(draft_namer *namer, const row *first)
{
    for (size_t i = 0; i < namer->field_count; i++) {
        const char *name = name_field(namer, &first->fields[i]);

        if (name && find_column(namer->draft, name) == NO_COLUMN)
            return false;
    }
    return true;
}

int draft_name_fields(bool *is_header, draft_namer *namer, const row *first, error *err)
{
    const load_options *given = namer->given;

    if (first->fault != FAULT_NONE && !namer->draft->count)
        return row_explain_fault(first, err);
    namer->field_count =
        first->count < namer->file->field_count ? first->count : namer->file->field_count;
    if (namer->field_count > MAX_FIELDS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    *is_header = given->header ||
                 (!given->no_header && (!namer->draft->count || has_only_names(namer, first)));
    if (!*is_header || given->columns)
        return take_positions(namer, err);
    if (!namer->file->has_header && !namer->draft->count) {
        error_set(err, "the first row looks like data, so it can't name the columns");
        return error_hint(err, "use --no-header or --columns; if it is a header, use --header");
    }
    return take_header(namer, first, err);
}

int draft_namer_finish(draft_namer *namer, error *err)
{
    int status = buffer_check(&namer->name, err);

    buffer_free(&namer->name);
    return status;
}
