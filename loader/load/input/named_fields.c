#include "loader/load/input/named_fields.h"

#include <string.h>

#include "formats/types/encoders.h"

#define JSON_OID 114

static int keep_listed(column_list *named, const column_list *listed, error *err)
{
    for (size_t i = 0; i < named->count; i++) {
        if (named->items[i] && !columns_have(listed, listed->count, named->items[i]))
            named->items[i] = NULL;
        if (named->items[i] && columns_have(named, i, named->items[i]))
            return error_set(err, "column \"%s\" is named twice", named->items[i]->name);
    }
    return 0;
}

/* An empty last name would pass for a header's last delimiter. */
int named_fields_match(input_context *in, const char *const *names, size_t count, error *err)
{
    row header = {.fields = in->split.fields, .count = count};

    if (count > MAX_FIELDS)
        return error_set(err, "the input has more than %d fields", MAX_FIELDS);
    for (size_t i = 0; i < count; i++) {
        const char *name = *names[i] ? names[i] : " ";

        in->split.fields[i] = (field){name, (uint32_t)strlen(name), FIELD_VALUE};
    }
    in->named.count = 0;
    if (count == 0)
        return 0;
    if (!in->headers.listed)
        return header_read(&in->named, &in->headers, &header, err);
    header_sketch(&in->named, &in->headers, &header);
    return keep_listed(&in->named, in->headers.listed, err);
}

/* A number in a column of dates is judged with the other ways to spell one. */
static bool is_time(type_encoder type, bool is_element)
{
    return type == encode_time || type == encode_timetz || type == encode_interval ||
           (is_element &&
            (type == encode_date || type == encode_timestamp || type == encode_timestamptz));
}

/* An array whose elements have no encoder has no parts in its tree either. */
field_target named_fields_target(const input_context *in, const column_info *column,
                                 const char *name)
{
    const type_tree *type = &column->shape;
    size_t length = strlen(column->type_name);
    bool is_json = type->kind == TYPE_ARRAY
                       ? type->parts->oid == JSON_OID || type->parts->encode == encode_jsonb
                       : column->base_type == JSON_OID || type->encode == encode_jsonb;
    const column_rule *rule = &in->column_rules[column - in->rules.table->columns];
    bool needs_text = rule->format.text || rule->force_null || rule->force_not_null;

    return (field_target){
        .name = name,
        .type = type,
        .is_array = type->kind == TYPE_ARRAY ||
                    (length > 2 && strcmp(column->type_name + length - 2, "[]") == 0),
        .is_json = is_json,
        .is_time =
            !needs_text && is_time(type->kind == TYPE_ARRAY ? type->parts->encode : type->encode,
                                   type->kind == TYPE_ARRAY),
        .is_text = !needs_text && (type->encode == encode_text || type->encode == encode_bpchar),
        .needs_text = needs_text,
    };
}
