/* The statements that carry data: rows, sequence values, large objects and statistics. */
#include <string.h>

#include "formats/sql/statement_parser.h"

static bool take_filled(parser *p, const char *type, dump_section section)
{
    if (!take_qualified(&p->out->table, p))
        return false;
    p->out->object = p->out->table;
    parser_describe(p, type, section);
    return true;
}

/* COPY */

static bool take_copy_columns(parser *p)
{
    statement *out = p->out;
    const char *name;

    do {
        if (!take_name(&name, p))
            return false;

        const char **columns =
            arena_extend(p->memory, out->columns, out->column_count, sizeof *columns);

        if (!columns)
            return false;
        out->columns = columns;
        columns[out->column_count++] = name;
    } while (take_symbol(p, ','));
    return take_symbol(p, ')');
}

static bool list_says_binary(parser *p)
{
    const char *option, *value;
    bool is_binary = false;

    do {
        if (take_name(&option, p) && strcmp(option, "format") == 0 &&
            (take_name(&value, p) || take_string(&value, p)))
            is_binary = strcmp(value, "binary") == 0;
    } while (parser_next_item(p));
    return is_binary;
}

static bool options_say_binary(parser *p)
{
    for (; !parser_at_end(p) && !token_is_word(p->tok, "WHERE"); parser_skip(p)) {
        if (take_symbol(p, '('))
            return list_says_binary(p);
        if (token_is_word(p->tok, "BINARY"))
            return true;
    }
    return false;
}

statement_kind classify_copy(parser *p)
{
    statement *out = p->out;
    bool is_binary = take_words(p, "BINARY");

    if (!take_filled(p, "TABLE DATA", SECTION_DATA) ||
        (take_symbol(p, '(') && !take_copy_columns(p)))
        return STATEMENT_OTHER;

    bool has_oids = take_words(p, "WITH OIDS");

    /* The server's grammar lets either word stand for the client, in both directions. */
    if (!take_words(p, "FROM") || !take_any_word(p, "STDIN STDOUT"))
        return STATEMENT_OTHER;
    out->has_options = is_binary || has_oids || !parser_at_end(p);
    out->is_binary = is_binary || options_say_binary(p);
    return STATEMENT_COPY;
}

/* INSERT and REFRESH */

/* A query or a call in a row could read any table, or the session's state. */
static bool take_constant_row(parser *p)
{
    if (!take_symbol(p, '('))
        return false;
    while (p->depth > 0 && p->tok.kind != TOKEN_END) {
        token passed = p->tok;

        parser_advance(p);
        if (token_is_name(passed) &&
            (token_is_symbol(p->tok, '(') || token_is_among(passed, "SELECT TABLE")))
            return false;
    }
    return true;
}

statement_kind classify_insert(parser *p)
{
    const char *alias;

    if (!take_words(p, "INTO") || !take_filled(p, "TABLE DATA", SECTION_DATA))
        return STATEMENT_OTHER;
    if (take_words(p, "AS"))
        take_name(&alias, p);
    if (token_is_symbol(p->tok, '('))
        parser_skip(p);
    if (!take_words(p, "OVERRIDING SYSTEM VALUE"))
        take_words(p, "OVERRIDING USER VALUE");
    if (take_words(p, "VALUES")) {
        for (;; p->out->more_rows++) {
            if (!take_constant_row(p))
                return STATEMENT_OTHER;
            if (!take_symbol(p, ','))
                break;
        }
    } else if (!take_words(p, "DEFAULT VALUES")) {
        return STATEMENT_OTHER;
    }
    take_words(p, "ON CONFLICT DO NOTHING");
    return parser_finish(p, STATEMENT_INSERT);
}

statement_kind classify_refresh(parser *p)
{
    if (!take_words(p, "MATERIALIZED VIEW"))
        return STATEMENT_OTHER;

    bool is_concurrent = take_words(p, "CONCURRENTLY");

    if (!take_filled(p, "MATERIALIZED VIEW DATA", SECTION_POST_DATA) || is_concurrent)
        return STATEMENT_OTHER;
    if (!take_words(p, "WITH DATA"))
        take_words(p, "WITH NO DATA");
    return parser_finish(p, STATEMENT_REFRESH);
}

/* Calls */

/* [pg_catalog.]name, and the opening bracket. */
static bool take_call(parser *p, const char *names)
{
    parser ahead = *p;

    if (take_words(&ahead, "pg_catalog") && !take_symbol(&ahead, '.'))
        return false;
    if (!take_any_word(&ahead, names) || !take_symbol(&ahead, '('))
        return false;
    *p = ahead;
    return true;
}

/* A constant and its cast. *out is its token, without any sign. */
static bool take_constant(token *out, parser *p)
{
    sql_name type;

    take_symbol(p, '-');
    *out = p->tok;
    if (out->kind != TOKEN_STRING && out->kind != TOKEN_NUMBER &&
        !token_is_among(*out, "TRUE FALSE NULL"))
        return false;
    parser_advance(p);
    if (!take_symbol(p, ':'))
        return true;
    if (!take_symbol(p, ':') || !take_qualified(&type, p))
        return false;
    take_words(p, "PRECISION");
    return !take_symbol(p, '[') || take_symbol(p, ']');
}

/* The arguments after the first, and the closing bracket. */
static bool take_later_constants(parser *p)
{
    token passed;

    while (take_symbol(p, ',')) {
        if (!take_constant(&passed, p))
            return false;
    }
    return take_symbol(p, ')');
}

/* Reads a string as the type regclass does. */
static bool read_relation(parser *p, token literal)
{
    if (literal.kind != TOKEN_STRING)
        return false;

    const char *text = token_value(p->memory, literal, p->context);
    parser inner = parser_start(p->out, p->memory, text, strlen(text), p->context);
    sql_name name;

    if (!take_qualified(&name, &inner) || inner.tok.kind != TOKEN_END)
        return false;
    p->names_temp |= inner.names_temp;
    p->out->object = p->out->table = name;
    return true;
}

static bool take_setval(parser *p)
{
    token sequence;

    parser_describe(p, "SEQUENCE SET", SECTION_DATA);
    return take_constant(&sequence, p) && read_relation(p, sequence) && take_later_constants(p);
}

static bool take_large_object(parser *p)
{
    token oid;

    if (!take_constant(&oid, p))
        return false;
    p->out->object.name = token_value(p->memory, oid, p->context);
    return true;
}

static bool take_open(parser *p)
{
    bool creates = take_call(p, "lo_create");

    return take_large_object(p) && (!creates || take_symbol(p, ')')) && take_later_constants(p);
}

/* How pg_dump drops a large object that may not exist. */
static bool take_unlink_if_there(parser *p)
{
    return take_symbol(p, ')') && take_words(p, "FROM pg_catalog") && take_symbol(p, '.') &&
           take_words(p, "pg_largeobject_metadata WHERE oid") && take_symbol(p, '=') &&
           take_large_object(p);
}

static statement_kind large_object_call(parser *p)
{
    token descriptor;
    bool is_whole;

    if (take_call(p, "lo_create lo_unlink")) {
        parser_describe(p, "BLOB", SECTION_DATA);
        is_whole = take_words(p, "oid") ? take_unlink_if_there(p)
                                        : take_large_object(p) && take_symbol(p, ')');
    } else if (take_call(p, "lo_open")) {
        parser_describe(p, "BLOBS", SECTION_DATA);
        is_whole = take_open(p);
    } else if (take_call(p, "lowrite lo_close")) {
        parser_describe(p, "BLOBS", SECTION_DATA);
        is_whole = take_constant(&descriptor, p) && take_later_constants(p);
    } else {
        return STATEMENT_OTHER;
    }
    return is_whole ? parser_finish(p, STATEMENT_LARGE_OBJECT) : STATEMENT_OTHER;
}

/* The arguments are pairs of a key and a value. */
static bool take_statistics(parser *p)
{
    sql_name *table = &p->out->table;
    const char *key;
    token value;

    parser_describe(p, "STATISTICS DATA", SECTION_DATA);
    do {
        if (!take_string(&key, p) || !take_symbol(p, ',') || !take_constant(&value, p))
            return false;
        if (strcmp(key, "schemaname") == 0)
            table->schema = token_name(p->memory, value, p->context);
        else if (strcmp(key, "relname") == 0)
            table->name = token_name(p->memory, value, p->context);
        p->out->object = *table;
    } while (take_symbol(p, ','));
    return take_symbol(p, ')') && table->name;
}

statement_kind classify_select(parser *p)
{
    if (take_symbol(p, '*') && !take_words(p, "FROM"))
        return STATEMENT_OTHER;
    if (take_call(p, "set_config"))
        return classify_set_config(p);
    if (take_call(p, "setval"))
        return take_setval(p) ? parser_finish(p, STATEMENT_SETVAL) : STATEMENT_OTHER;
    if (take_call(p, "pg_restore_relation_stats pg_restore_attribute_stats "
                     "pg_restore_extended_stats"))
        return take_statistics(p) ? parser_finish(p, STATEMENT_STATISTICS) : STATEMENT_OTHER;
    return large_object_call(p);
}
