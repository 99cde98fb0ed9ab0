#include "loader/load/rejects/precheck.h"

enum {
    BPCHAR_OID = 1042,
    VARCHAR_OID = 1043,
    NUMERIC_OID = 1700,
    TYPMOD_OFFSET = 4,
};

/* The server drops spaces that don't fit. */
static bool is_too_long(const field *value, uint32_t most)
{
    uint32_t length = value->length;
    uint32_t characters = 0;

    if (length <= most)
        return false;
    while (length && value->text[length - 1] == ' ')
        length--;
    for (uint32_t i = 0; i < length; i++)
        characters += (value->text[i] & 0xc0) != 0x80;
    return characters > most;
}

/* The modifier holds the precision, and below it the scale in 11 bits with a sign. */
static bool is_too_large(const field *value, uint32_t modifier)
{
    int64_t most = (int64_t)(modifier >> 16) - ((int64_t)((modifier & 0x7ff) ^ 0x400) - 0x400);
    const char *at = value->text;
    const char *end = at + value->length;
    int64_t digits = 0;

    if (value->length <= most)
        return false;
    while (at < end && (*at == '-' || *at == '0'))
        at++;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        digits++;
    return digits > 0 && digits > most;
}

static bool exceeds_modifier(const field *value, const column_info *info)
{
    uint32_t modifier = (uint32_t)(info->typmod - TYPMOD_OFFSET);

    if (info->base_type == BPCHAR_OID || info->base_type == VARCHAR_OID)
        return is_too_long(value, modifier);
    return info->base_type == NUMERIC_OID && is_too_large(value, modifier);
}

bool precheck_value(const field *value, const column_info *info)
{
    return info->typmod >= TYPMOD_OFFSET && value->kind == FIELD_VALUE &&
           exceeds_modifier(value, info);
}

bool precheck_row(const row *r, const copy_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *info = plan->columns[i].info;
        const field *value = &r->fields[plan->columns[i].field];

        /* A trigger may fill the value in. */
        if (value->kind == FIELD_NULL && info->not_null && !plan->table->has_triggers)
            return true;
        if (precheck_value(value, info))
            return true;
    }
    return false;
}
