#include "loader/load/input/header.h"

#include <string.h>

#include "loader/load/detect/row_fit.h"
#include "loader/load/detect/sample.h"

static void index_columns(header_reader *h, arena *memory)
{
    for (likeness how = LIKE_EXACTLY; how < LIKE_NOT; how++) {
        h->keys[how] = (name_map){0};
        for (column_info *c = h->table->columns; c < h->table->columns + h->table->column_count;
             c++) {
            const char *key = name_key(&h->key, c->name, how);
            void *shared = name_map_get(&h->keys[how], NULL, key) ? h : NULL;

            name_map_put(&h->keys[how], memory, NULL, key, shared ? shared : c);
        }
    }
}

/* The one column whose name is most like `name`, or NULL. */
static const column_info *match_column(likeness *how, const header_reader *h, buffer *key,
                                       const char *name)
{
    for (*how = LIKE_EXACTLY; *how < LIKE_NOT; ++*how) {
        void *found = name_map_get(&h->keys[*how], NULL, name_key(key, name, *how));

        if (found)
            return found == h ? NULL : found;
    }
    return NULL;
}

static const column_info *find_column(header_reader *h, const char *name)
{
    likeness how;

    return match_column(&how, h, &h->key, name);
}

/* The column that --create would have made for a field. */
static const column_info *find_made_column(header_reader *h, const char *name, size_t index,
                                           size_t turn)
{
    return name_map_get(&h->keys[LIKE_EXACTLY], NULL, name_make(&h->key, name, index, turn));
}

static int add_mapping(header_reader *h, arena *memory, const char *pair, error *err)
{
    const char *equals = strrchr(pair, '=');
    const column_info *to = find_column(h, equals + 1);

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
    h->ignores_unknown = given->ignore_unknown_columns;
    index_columns(h, memory);
    h->rule_count = 0;
    h->mapping_count = given->map.count;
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

void header_keep_ignored(header_reader *h, arena *memory, const expressions *sql)
{
    for (header_rule *rule = h->rules; rule < h->rules + h->rule_count; rule++) {
        const column_info *info = rule->to ? NULL : find_column(h, rule->from);

        if (info && info->is_field && expressions_read_ignored(sql, memory, info->name))
            rule->to = info;
    }
}

void header_free(header_reader *h)
{
    converter_close(&h->to_utf8);
    buffer_free(&h->name);
    buffer_free(&h->other);
    buffer_free(&h->key);
    buffer_free(&h->unknown);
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

static bool names_are_alike(const char *a, const char *b)
{
    return names_compare(a, b) != LIKE_NOT;
}

static const header_rule *find_rule(const header_reader *h, const char *name)
{
    for (size_t i = 0; i < h->rule_count; i++)
        if (names_are_alike(h->rules[i].from, name))
            return &h->rules[i];
    return NULL;
}

const column_info *header_match_name(bool *is_ignored, const header_reader *h, const char *name)
{
    const header_rule *rule = find_rule(h, name);
    buffer key = {0};
    likeness how;
    const column_info *column = rule ? rule->to : match_column(&how, h, &key, name);

    buffer_free(&key);
    *is_ignored = rule && !rule->to;
    return column;
}

static size_t count_names(const row *header)
{
    return header->count - row_ends_with_delimiter(header);
}

/* Such a field is no evidence of a header, and none against. */
static bool needs_no_name(header_reader *h, const char *name, size_t index)
{
    if (h->listed && index < h->listed->count && !h->listed->items[index])
        return true;
    return !*name && find_made_column(h, name, index, 1);
}

header_grade header_judge(header_reader *h, const row *r)
{
    size_t count = count_names(r);
    size_t names = 0, nameless = 0, figures = 0;
    bool has_gap = false;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS)
        return HEADER_NOT;
    for (size_t i = 0; i < count; i++) {
        const char *name = read_name(&h->name, h, &r->fields[i]);

        if (find_rule(h, name) || find_column(h, name) ||
            (*name && find_made_column(h, name, i, 1)))
            names++;
        else if (needs_no_name(h, name, i))
            nameless++;
        else if (!strspn(name, "+-0123456789"))
            has_gap = has_gap || r->fields[i].kind == FIELD_NULL;
        else if (h->ignores_unknown)
            figures++;
        else
            return HEADER_NOT;
    }
    if (names == 0 || !row_filled_count(r))
        return HEADER_NOT;
    if (h->ignores_unknown && (names > 1 || !figures))
        return HEADER_SURE;

    /* One name beside a NULL is as likely to be a value that happens to spell a name. */
    if (names == 1 && (has_gap || count < r->count))
        return count == 1 && h->table->column_count == 1 ? HEADER_SURE : HEADER_NOT;
    if (names + nameless == count)
        return HEADER_SURE;
    return names * 2 >= count ? HEADER_UNCLEAR : HEADER_FAINT;
}

void header_sketch(column_list *out, header_reader *h, const row *header)
{
    out->count = count_names(header);
    for (size_t i = 0; i < out->count; i++) {
        const char *name = read_name(&h->name, h, &header->fields[i]);
        const header_rule *rule = find_rule(h, name);

        out->items[i] = rule ? rule->to : find_column(h, name);
    }
}

/* How many of the header's first `count` names are at least that much like `name`. */
static size_t count_name(header_reader *h, const row *header, size_t count, const char *name,
                         likeness least)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++) {
        const char *other = read_name(&h->other, h, &header->fields[i]);

        found +=
            least == LIKE_EXACTLY ? strcmp(other, name) == 0 : names_compare(other, name) <= least;
    }
    return found;
}

/* A rule leaves a name alone if another of the header's is more like its own. */
static bool applies(const header_rule *rule, header_reader *h, const row *header, const char *name)
{
    likeness how = names_compare(rule->from, name);

    return how == LIKE_EXACTLY ||
           (how != LIKE_NOT && !count_name(h, header, header->count, rule->from, how - 1));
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

    size_t turns = count_name(h, header, index + 1, name, LIKE_EXACTLY);
    if (rules < count_name(h, header, header->count, name, LIKE_EXACTLY) && find_column(h, name))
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

        if (!count_name(h, header, header->count, rule->from, LIKE_BUT_SPELLING))
            return error_set(err, "%s names \"%s\", which is not in the header",
                             i < h->mapping_count ? "--map" : "--ignore-column", rule->from);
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

        if (column->generated || column->is_optional || columns_have(taken, taken->count, column))
            continue;

        size_t distance = names_distance(column->name, name);
        if (distance < least) {
            least = distance;
            closest = column;
        }
    }
    return closest;
}

/* A name in the SQL of --expr or --where that is nearly this one, and that the header lacks. */
static const column_info *find_misspelt(const header_reader *h, const column_list *taken,
                                        const char *name)
{
    for (const column_info *c = h->table->columns; c < h->table->columns + h->table->column_count;
         c++)
        if (c->is_optional && !columns_have(taken, taken->count, c) &&
            names_distance(c->name, name) * 3 < strlen(name))
            return c;
    return NULL;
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
    } else if (*name || h->unknown_count > 1) {
        columns_fail_unknown(h->table, &h->unknown, h->unknown_count, err);
    } else {
        error_set(err, "field %zu of the header has no name", index + 1);
    }

    const column_info *misspelt = column ? NULL : find_misspelt(h, all, name);
    if (misspelt)
        return error_hint(err, "the SQL names \"%s\", which is not in the header", misspelt->name);

    const char *drift = column ? "" : "; --ignore-unknown-columns leaves out all such fields";
    if (!closest)
        return error_hint(err,
                          "leave the field out with --ignore-column %s%s%s, or give it a "
                          "column with --map FROM=TO%s",
                          quote, name, quote, drift);
    if (!*quote && strchr(closest->name, ' '))
        quote = "'";
    return error_hint(
        err, "the closest column is \"%s\": use --map %s%s=%s%s, or --ignore-column %s%s%s%s",
        closest->name, quote, name, closest->name, quote, quote, name, quote, drift);
}

/* What header_read() notes for a field that a rule decides. */
#define LIKE_BY_RULE (LIKE_NOT + 1)

static void match_names(column_list *out, header_reader *h, const row *header)
{
    for (size_t i = 0; i < out->count; i++) {
        const char *name = read_name(&h->name, h, &header->fields[i]);
        const header_rule *rule = choose_rule(h, header, i, name);

        out->items[i] = rule ? rule->to : match_column(&h->likeness[i], h, &h->key, name);
        if (rule)
            h->likeness[i] = LIKE_BY_RULE;
    }
}

/* Whether another field has the column by a closer name, or by one as close that comes earlier. */
static bool is_outdone(const header_reader *h, const column_list *all, size_t index)
{
    likeness own = h->likeness[index] < LIKE_BUT_CASE ? LIKE_BUT_CASE : h->likeness[index];

    for (size_t i = 0; i < all->count; i++)
        if (i != index && all->items[i] == all->items[index] &&
            (i < index ? h->likeness[i] <= own : own == LIKE_BUT_SPELLING && h->likeness[i] < own))
            return true;
    return false;
}

/* An empty, repeated or over-long name finds the column that --create made up for it. */
static void match_made_names(column_list *out, header_reader *h, const row *header)
{
    for (size_t i = 0; i < out->count; i++) {
        if (h->likeness[i] == LIKE_BY_RULE || (out->items[i] && !is_outdone(h, out, i)))
            continue;

        const char *name = read_name(&h->name, h, &header->fields[i]);
        const column_info *made;
        size_t turn = out->items[i] && h->likeness[i] <= LIKE_BUT_CASE ? 2 : 1;

        while ((made = find_made_column(h, name, i, turn)) && columns_have(out, out->count, made))
            turn++;
        if (made || h->likeness[i] == LIKE_BUT_SPELLING)
            out->items[i] = made;
    }
}

int header_read(column_list *out, header_reader *h, const row *header, error *err)
{
    size_t wrong = SIZE_MAX;
    size_t loaded = 0;

    buffer_clear(&h->unknown);
    h->unknown_count = 0;
    if (header->fault != FAULT_NONE)
        return row_explain_fault(header, err);
    if (header->count > MAX_FIELDS)
        return error_set(err, "the header has more than %d names", MAX_FIELDS);
    if (!h->allows_unused_rules && check_rules_apply(h, header, err))
        return -1;

    /* An empty last name is a field like any other if a flag speaks of it, or it has a column. */
    out->count = find_rule(h, "") || find_made_column(h, "", header->count - 1, 1)
                     ? header->count
                     : count_names(header);
    match_names(out, h, header);
    match_made_names(out, h, header);
    for (size_t i = 0; i < out->count; i++) {
        const column_info *column = out->items[i];
        bool is_unknown = !column && h->likeness[i] != LIKE_BY_RULE;

        loaded += column != NULL;
        if (is_unknown)
            columns_list_name(&h->unknown, &h->unknown_count,
                              read_name(&h->name, h, &header->fields[i]));
        if (wrong == SIZE_MAX && (column ? column->generated || columns_have(out, i, column)
                                         : is_unknown && !h->ignores_unknown))
            wrong = i;
    }
    if (wrong != SIZE_MAX)
        return fail_at_name(h, out, header, wrong, err);
    if (loaded == 0 && h->unknown_count)
        return error_set(err, "the header names no column of %s", h->table->name);
    if (loaded == 0)
        return error_set(err, "--ignore-column leaves no field to load");
    return buffer_check(&h->name, err) || buffer_check(&h->other, err) || buffer_check(&h->key, err)
               ? -1
               : 0;
}
