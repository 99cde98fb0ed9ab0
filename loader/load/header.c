#include "loader/load/header.h"

#include <string.h>

#include "loader/load/names.h"
#include "loader/load/sample.h"

static int add_mapping(header_reader *h, arena *memory, const char *pair, error *err)
{
    const char *equals = strrchr(pair, '=');
    const column_info *to = name_find_column(h->table, equals + 1);

    if (!to)
        return error_set(err, "--map %s: %s has no column \"%s\"", pair, h->table->name,
                         equals + 1);
    h->rules[h->rule_count++] =
        (header_rule){arena_slice(memory, pair, (size_t)(equals - pair)), to};
    return 0;
}

int header_start(header_reader *h, arena *memory, const table_info *table,
                 const load_options *given, const charset *from, error *err)
{
    h->table = table;
    h->rule_count = 0;
    h->rules =
        arena_alloc(memory, given->map.count + given->ignored_columns.count + 1, sizeof *h->rules);
    if (!h->rules)
        return error_no_memory(err);
    for (size_t i = 0; i < given->map.count; i++)
        if (add_mapping(h, memory, given->map.items[i], err))
            return -1;
    for (size_t i = 0; i < given->ignored_columns.count; i++)
        h->rules[h->rule_count++] = (header_rule){given->ignored_columns.items[i], NULL};
    if (from->iconv_name && strcmp(from->name, "UTF8") != 0)
        converter_open(&h->to_utf8, from->iconv_name);
    return arena_check(memory, err);
}

void header_free(header_reader *h)
{
    converter_close(&h->to_utf8);
    buffer_free(&h->name);
    buffer_free(&h->other);
}

/* The spaces around a name are dropped, unless a column has them too. */
static const char *read_name(buffer *out, header_reader *h, const field *value)
{
    buffer_clear(out);
    converter_append(out, &h->to_utf8, value->text, value->length);

    const char *name = buffer_text(out);
    bool is_bare = out->length == 0 || (name[0] > ' ' && name[out->length - 1] > ' ');
    if (!is_bare && !table_find_column(h->table, name))
        name_trim(out);
    return buffer_text(out);
}

static const header_rule *find_rule(const header_reader *h, const char *name)
{
    for (size_t i = 0; i < h->rule_count; i++)
        if (names_are_alike(h->rules[i].from, name))
            return &h->rules[i];
    return NULL;
}

static size_t count_names(const row *header)
{
    return header->count - row_ends_with_delimiter(header);
}

header_grade header_judge(header_reader *h, const row *r)
{
    size_t count = count_names(r);
    size_t names = 0;
    bool has_gap = false;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS)
        return HEADER_NOT;
    for (size_t i = 0; i < count; i++) {
        const char *name = read_name(&h->name, h, &r->fields[i]);

        if (find_rule(h, name) || name_find_column(h->table, name))
            names++;
        else if (strspn(name, "+-0123456789"))
            return HEADER_NOT;
        else
            has_gap = has_gap || r->fields[i].kind == FIELD_NULL;
    }

    /* One name beside a NULL is as likely to be a value that happens to spell a name. */
    if (names == 0 || !row_filled_count(r))
        return HEADER_NOT;
    if (names == 1 && (has_gap || count < r->count))
        return count == 1 && h->table->column_count == 1 ? HEADER_SURE : HEADER_NOT;
    if (names == count)
        return HEADER_SURE;
    return names * 2 >= count ? HEADER_UNCLEAR : HEADER_FAINT;
}

void header_sketch(column_list *out, header_reader *h, const row *header)
{
    out->count = count_names(header);
    for (size_t i = 0; i < out->count; i++) {
        const char *name = read_name(&h->name, h, &header->fields[i]);
        const header_rule *rule = find_rule(h, name);

        out->items[i] = rule ? rule->to : name_find_column(h->table, name);
    }
}

/* How many of the header's first `count` names are like `name`, or the very same. */
static size_t count_name(header_reader *h, const row *header, size_t count, const char *name,
                         bool exactly)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++) {
        const char *other = read_name(&h->other, h, &header->fields[i]);

        found += exactly ? strcmp(other, name) == 0 : names_are_alike(other, name);
    }
    return found;
}

/* A rule that spells one of the header's names exactly leaves those like it alone. */
static bool applies(const header_rule *rule, header_reader *h, const row *header, const char *name)
{
    return strcmp(rule->from, name) == 0 ||
           (names_are_alike(rule->from, name) &&
            !count_name(h, header, header->count, rule->from, true));
}

/*
 * The rule for one field, or NULL. A repeated name takes its rules in turn, and the last serves for
 * all the rest. If there are too few, the first field keeps the column of that name.
 */
static const header_rule *choose_rule(header_reader *h, const row *header, size_t index,
                                      const char *name)
{
    const header_rule *chosen = NULL;
    size_t rules = 0;

    for (size_t i = 0; i < h->rule_count; i++)
        rules += applies(&h->rules[i], h, header, name);
    if (rules == 0)
        return NULL;

    size_t turns = count_name(h, header, index + 1, name, true);
    if (rules < count_name(h, header, header->count, name, true) &&
        name_find_column(h->table, name))
        turns--;
    for (size_t i = 0; i < h->rule_count && turns; i++)
        if (applies(&h->rules[i], h, header, name)) {
            chosen = &h->rules[i];
            turns--;
        }
    return chosen;
}

static int check_rules_apply(header_reader *h, const row *header, error *err)
{
    for (size_t i = 0; i < h->rule_count; i++) {
        const header_rule *rule = &h->rules[i];

        if (!count_name(h, header, header->count, rule->from, false))
            return error_set(err, "%s names \"%s\", which is not in the header",
                             rule->to ? "--map" : "--ignore-column", rule->from);
    }
    return 0;
}

/* Of the columns that no field goes to. NULL if there are none. */
static const column_info *find_closest(const header_reader *h, const column_list *taken,
                                       const char *name)
{
    const column_info *closest = NULL;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < h->table->column_count; i++) {
        const column_info *column = &h->table->columns[i];

        if (column->generated || columns_have(taken, taken->count, column))
            continue;

        size_t distance = names_distance(column->name, name);
        if (distance < least) {
            least = distance;
            closest = column;
        }
    }
    return closest;
}

static int fail_at_name(header_reader *h, const column_list *all, const row *header, size_t index,
                        error *err)
{
    const column_info *column = all->items[index];
    const char *name = read_name(&h->name, h, &header->fields[index]);
    const column_info *closest = find_closest(h, all, name);
    const char *quote = !*name || name[strcspn(name, " \t\"$&()*;<>?[\\]`|#")] ? "'" : "";

    if (column && column->generated) {
        error_set(err, "column \"%s\" is generated, and can't be loaded", column->name);
        closest = NULL;
    } else if (column) {
        error_set(err, "column \"%s\" is named twice", column->name);
    } else if (*name) {
        error_set(err, "%s has no column \"%s\"", h->table->name, name);
    } else {
        error_set(err, "field %zu of the header has no name", index + 1);
    }
    if (!closest)
        return error_hint(err,
                          "leave the field out with --ignore-column %s%s%s, or give it a "
                          "column with --map FROM=TO",
                          quote, name, quote);
    if (!*quote && strchr(closest->name, ' '))
        quote = "'";
    return error_hint(
        err, "the closest column is \"%s\": use --map %s%s=%s%s, or --ignore-column %s%s%s",
        closest->name, quote, name, closest->name, quote, quote, name, quote);
}

int header_read(column_list *out, header_reader *h, const row *header, error *err)
{
    size_t wrong = SIZE_MAX;
    size_t loaded = 0;

    if (header->fault != FAULT_NONE)
        return row_explain_fault(header, err);
    if (header->count > MAX_FIELDS)
        return error_set(err, "the header has more than %d names", MAX_FIELDS);
    if (check_rules_apply(h, header, err))
        return -1;

    /* An empty last name is a field like any other if a flag speaks of it. */
    out->count = find_rule(h, "") ? header->count : count_names(header);
    for (size_t i = 0; i < out->count; i++) {
        const char *name = read_name(&h->name, h, &header->fields[i]);
        const header_rule *rule = choose_rule(h, header, i, name);
        const column_info *column = rule ? rule->to : name_find_column(h->table, name);

        out->items[i] = column;
        loaded += column != NULL;
        if (wrong == SIZE_MAX &&
            (column ? column->generated || columns_have(out, i, column) : !rule))
            wrong = i;
    }
    if (wrong != SIZE_MAX)
        return fail_at_name(h, out, header, wrong, err);
    if (loaded == 0)
        return error_set(err, "--ignore-column leaves no field to load");
    return buffer_check(&h->name, err) ? -1 : buffer_check(&h->other, err);
}
