/* Picks the grammar by a statement's first words, and has the last word on its kind. */
#include "formats/sql/statement.h"

#include "formats/base/bytes.h"
#include "formats/sql/statement_parser.h"

/* DROP OWNED BY roles, and REASSIGN OWNED BY roles TO role. */
static statement_kind classify_owned(parser *p)
{
    if (take_roles(p) && take_words(p, "TO"))
        take_role(p);
    return STATEMENT_OTHER;
}

static statement_kind classify_drop(parser *p)
{
    const object_type *type = take_object_type(p);

    p->out->drops = true;
    if (!type)
        return STATEMENT_OTHER;

    bool is_concurrent = take_words(p, "CONCURRENTLY");

    take_words(p, "IF EXISTS");
    if (!take_object(p, type) || is_concurrent)
        return STATEMENT_OTHER;
    if (parser_is_global(p))
        return STATEMENT_GLOBAL;
    if (type->form == FORM_ROLE && take_symbol(p, ',') && !take_roles(p))
        return STATEMENT_OTHER;
    take_any_word(p, "CASCADE RESTRICT");
    return parser_finish(p, STATEMENT_DROP);
}

/* ON object IS text */
static statement_kind annotate(parser *p, statement_kind kind)
{
    const object_type *type = take_words(p, "ON") ? take_object_type(p) : NULL;

    return type && take_object(p, type) && take_words(p, "IS") ? kind : STATEMENT_OTHER;
}

static statement_kind classify_comment(parser *p)
{
    return annotate(p, STATEMENT_COMMENT);
}

static statement_kind classify_label(parser *p)
{
    if (take_words(p, "FOR"))
        parser_skip(p);
    return annotate(p, STATEMENT_LABEL);
}

/* How pg_dumpall makes a template database fit to be dropped. */
static statement_kind classify_update(parser *p)
{
    if (take_words(p, "pg_catalog") && take_symbol(p, '.') &&
        take_words(p, "pg_database SET datistemplate") && take_symbol(p, '=') &&
        take_words(p, "FALSE WHERE datname") && take_symbol(p, '=') &&
        take_string(&p->out->object.name, p))
        parser_describe(p, "DATABASE", SECTION_PRE_DATA);
    return STATEMENT_OTHER;
}

static const struct {
    const char *words;
    statement_kind (*classify)(parser *p);
    statement_kind kind; /* where the words alone settle it */
} commands[] = {
    {"INSERT", .classify = classify_insert},
    {"ALTER", .classify = classify_alter},
    {"CREATE", .classify = classify_create},
    {"COPY", .classify = classify_copy},
    {"SELECT", .classify = classify_select},
    {"SET", .classify = classify_set},
    {"RESET", .classify = classify_reset},
    {"GRANT", .classify = classify_privilege},
    {"REVOKE", .classify = classify_privilege},
    {"COMMENT", .classify = classify_comment},
    {"SECURITY LABEL", .classify = classify_label},
    {"REFRESH", .classify = classify_refresh},
    {"DROP OWNED BY", .classify = classify_owned},
    {"REASSIGN OWNED BY", .classify = classify_owned},
    {"DROP", .classify = classify_drop},
    {"UPDATE", .classify = classify_update},
    {"COMMIT", .classify = classify_commit},
    {"END", .classify = classify_commit},
    {"ROLLBACK", .classify = classify_rollback},
    {"ABORT", .classify = classify_rollback},
    {"BEGIN", .kind = STATEMENT_BEGIN},
    {"START TRANSACTION", .kind = STATEMENT_BEGIN},
    {"DECLARE", .kind = STATEMENT_SESSION},
    {"DISCARD", .kind = STATEMENT_SESSION},
    {"LISTEN", .kind = STATEMENT_SESSION},
    {"LOAD", .kind = STATEMENT_SESSION},
    {"PREPARE", .kind = STATEMENT_SESSION},
};

static statement_kind classify_command(parser *p)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (take_words(p, commands[i].words))
            return commands[i].classify ? commands[i].classify(p) : commands[i].kind;
    }
    return STATEMENT_OTHER;
}

/* Reads what is left, and tells whether the text was one well-formed statement. */
static bool pass_rest(parser *p)
{
    bool is_alone = true;

    while (p->tok.kind != TOKEN_END) {
        bool was_end = parser_at_end(p) && !p->has_body;

        parser_advance(p);
        if (was_end && !parser_at_end(p))
            is_alone = false;
    }
    return is_alone && p->depth == 0 && !p->is_damaged;
}

void statement_classify(statement *out, arena *memory, const char *text, size_t length,
                        const sql_context *context)
{
    const parser start = parser_start(out, memory, text, length, context);
    parser p = start;

    *out = (statement){.type = ""};
    out->kind = classify_command(&p);

    /* Data follows a COPY, whatever else is wrong with it. */
    if (out->kind == STATEMENT_COPY || out->kind == STATEMENT_SESSION)
        return;
    if (!pass_rest(&p))
        out->kind = STATEMENT_OTHER;
    if (p.names_temp || (out->kind == STATEMENT_OTHER && uses_session(start)))
        out->kind = STATEMENT_SESSION;
}
