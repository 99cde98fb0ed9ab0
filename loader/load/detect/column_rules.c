#include "loader/load/detect/column_rules.h"

#include "loader/load/input/columns.h"

/* The parts of a time that a type stores. */
static unsigned find_parts(const column_info *column)
{
    switch (column->base_type) {
    case 1082: /* date */
        return TIME_DATE;
    case 1083: /* time */
        return TIME_OF_DAY;
    case 1266: /* timetz */
        return TIME_OF_DAY | TIME_ZONE;
    case 1114: /* timestamp */
        return TIME_DATE | TIME_OF_DAY;
    case 1184: /* timestamptz */
        return TIME_DATE | TIME_OF_DAY | TIME_ZONE;
    default:
        return 0;
    }
}

static int force(column_rule *rules, column_list *named, const table_info *table,
                 const text_list *lists, bool is_null, error *err)
{
    for (size_t i = 0; i < lists->count; i++) {
        bool is_all = strcmp(lists->items[i], "*") == 0;

        if (!is_all && columns_from_list(named, table, is_null ? "force-null" : "force-not-null",
                                         lists->items[i], err))
            return -1;
        for (size_t j = 0; j < (is_all ? table->column_count : named->count); j++) {
            column_rule *rule = &rules[is_all ? j : (size_t)(named->items[j] - table->columns)];

            *(is_null ? &rule->force_null : &rule->force_not_null) = true;
        }
    }
    return 0;
}

static int set_format(column_rule *rule, const column_info *column, const char *text,
                      const char *decimal, error *err)
{
    if (rule->format.text)
        return error_usage(err, "--column-format names column \"%s\" twice", column->name);
    if (time_format_parse(&rule->format, text, err))
        return -1;
    if (decimal)
        rule->format.decimal = *decimal;
    if (!column->base_type)
        return 0;
    rule->format_parts = find_parts(column);
    if (!rule->format_parts)
        return error_set(err, "--column-format is for dates and times, but column \"%s\" is %s",
                         column->name, column->type_name);

    unsigned needed = rule->format_parts & TIME_DATE ? TIME_DATE : TIME_OF_DAY;
    if (!(rule->format.parts & needed))
        return error_set(err, "the format \"%s\" has no %s, but column \"%s\" is %s", text,
                         needed == TIME_DATE ? "year" : "hour", column->name, column->type_name);
    return 0;
}

int column_rules_resolve(const column_rule **out, arena *memory, const table_info *table,
                         const load_options *given, error *err)
{
    column_rule *rules = arena_alloc(memory, table->column_count + 1, sizeof *rules);
    column_list *named = arena_alloc(memory, 1, sizeof *named);

    *out = rules;
    if (arena_check(memory, err) || force(rules, named, table, &given->force_null, true, err) ||
        force(rules, named, table, &given->force_not_null, false, err))
        return -1;
    for (size_t i = 0; i < given->column_formats.count; i++) {
        const char *pair = given->column_formats.items[i];
        size_t length = strcspn(pair, "=");

        if (columns_from_list(named, table, "column-format", arena_slice(memory, pair, length),
                              err))
            return -1;
        for (size_t j = 0; j < named->count; j++)
            if (set_format(&rules[named->items[j] - table->columns], named->items[j],
                           pair + length + 1, given->decimal, err))
                return -1;
    }
    return 0;
}
