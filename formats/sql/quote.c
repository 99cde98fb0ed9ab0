#include "formats/sql/quote.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/base/bytes.h"

/* The key words that PostgreSQL 18 doesn't take as a name everywhere, in strcmp()'s order. */
/* clang-format off */
static const char *const key_words[] = {
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "authorization",
    "between", "bigint", "binary", "bit", "boolean", "both", "case", "cast", "char", "character",
    "check", "coalesce", "collate", "collation", "column", "concurrently", "constraint", "create",
    "cross", "current_catalog", "current_date", "current_role", "current_schema", "current_time",
    "current_timestamp", "current_user", "dec", "decimal", "default", "deferrable", "desc",
    "distinct", "do", "else", "end", "except", "exists", "extract", "false", "fetch", "float",
    "for", "foreign", "freeze", "from", "full", "grant", "greatest", "group", "grouping", "having",
    "ilike", "in", "initially", "inner", "inout", "int", "integer", "intersect", "interval", "into",
    "is", "isnull", "join", "json", "json_array", "json_arrayagg", "json_exists", "json_object",
    "json_objectagg", "json_query", "json_scalar", "json_serialize", "json_table", "json_value",
    "lateral", "leading", "least", "left", "like", "limit", "localtime", "localtimestamp",
    "merge_action", "national", "natural", "nchar", "none", "normalize", "not", "notnull", "null",
    "nullif", "numeric", "offset", "on", "only", "or", "order", "out", "outer", "overlaps",
    "overlay", "placing", "position", "precision", "primary", "real", "references", "returning",
    "right", "row", "select", "session_user", "setof", "similar", "smallint", "some", "substring",
    "symmetric", "system_user", "table", "tablesample", "then", "time", "timestamp", "to",
    "trailing", "treat", "trim", "true", "union", "unique", "user", "using", "values", "varchar",
    "variadic", "verbose", "when", "where", "window", "with", "xmlattributes", "xmlconcat",
    "xmlelement", "xmlexists", "xmlforest", "xmlnamespaces", "xmlparse", "xmlpi", "xmlroot",
    "xmlserialize", "xmltable",
};
/* clang-format on */

static int compare_word(const void *name, const void *word)
{
    return strcmp(name, *(const char *const *)word);
}

static bool needs_quotes(const char *name)
{
    return !*name || (*name >= '0' && *name <= '9') ||
           name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
           bsearch(name, key_words, COUNT_OF(key_words), sizeof *key_words, compare_word);
}

/* In no character set can a double quote be a second byte. */
void quote_name(buffer *sql, const char *name)
{
    buffer_putc(sql, '"');
    for (; *name; name++) {
        if (*name == '"')
            buffer_putc(sql, '"');
        buffer_putc(sql, *name);
    }
    buffer_putc(sql, '"');
}

void spell_name(buffer *sql, const char *name)
{
    if (needs_quotes(name))
        quote_name(sql, name);
    else
        buffer_puts(sql, name);
}

void spell_qualified(buffer *sql, const char *schema, const char *name)
{
    if (schema && *schema) {
        spell_name(sql, schema);
        buffer_putc(sql, '.');
    }
    spell_name(sql, name);
}

void spell_literal(buffer *sql, const char *text, const sql_context *context)
{
    bool is_second_byte = false;

    buffer_putc(sql, '\'');
    for (; *text; text++) {
        if (*text == '\'' || (*text == '\\' && context->backslash_escapes && !is_second_byte))
            buffer_putc(sql, *text);
        buffer_putc(sql, *text);
        is_second_byte = !is_second_byte && is_lead_byte(context->leads, *text);
    }
    buffer_putc(sql, '\'');
}

void spell_bytea(buffer *sql, const char *data, size_t length, const sql_context *context)
{
    static const char digits[] = "0123456789abcdef";

    buffer_puts(sql, context->backslash_escapes ? "'\\\\x" : "'\\x");
    if (!buffer_reserve(sql, length * 2))
        return;

    char *to = sql->data + sql->length;
    for (size_t i = 0; i < length; i++) {
        *to++ = digits[(unsigned char)data[i] >> 4];
        *to++ = digits[data[i] & 0xf];
    }
    sql->length += length * 2;
    buffer_putc(sql, '\'');
}

void spell_on_one_line(buffer *out, const char *text, const char *absent)
{
    for (const char *at = text ? text : absent; *at; at++)
        buffer_putc(out, (char)(*at == '\n' || *at == '\r' ? ' ' : *at));
}

void spell_time(buffer *out, int64_t when)
{
    time_t moment = (time_t)when;
    struct tm local;
    char text[64];
    bool is_known = when && localtime_r(&moment, &local) &&
                    strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S %Z", &local);

    buffer_puts(out, is_known ? text : "[unknown]");
}
