/* Settings, the ends of transactions, and whatever else belongs to one session. */
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/sql/statement_parser.h"

#define SESSION_FUNCTIONS                                                                          \
    "set_config currval lastval pg_advisory_lock pg_advisory_lock_shared pg_advisory_unlock "      \
    "pg_advisory_unlock_shared pg_advisory_unlock_all pg_try_advisory_lock "                       \
    "pg_try_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared "              \
    "pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared"

/* The code of a DO is in a string, and what that code executes is in another. */
enum {
    CODE_LEVELS = 2
};

static const struct {
    const char *words, *setting;
} special_forms[] = {
    {"SESSION AUTHORIZATION", "session_authorization"},
    {"ROLE", "role"},
    {"TIME ZONE", "timezone"},
    {"NAMES", "client_encoding"},
    {"SCHEMA", "search_path"},
    {"XML OPTION", "xmloption"},
};

/* Settings */

static bool sets(const parser *p, const char *setting)
{
    return strcmp(p->out->object.name, setting) == 0;
}

/* The server ignores the case of a setting's name, even in quotes. */
static void name_setting(parser *p, const char *name)
{
    size_t length = strlen(name);
    char *folded = arena_alloc(p->memory, length + 1, 1);

    for (size_t i = 0; folded && i < length; i++)
        folded[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] + ('a' - 'A') : name[i]);
    p->out->object.name = folded ? folded : "";
}

static bool take_setting(parser *p)
{
    buffer name = {0};
    const char *part;
    bool is_whole;

    do {
        if ((is_whole = take_name(&part, p)))
            buffer_printf(&name, "%s%s", name.length ? "." : "", part);
    } while (is_whole && take_symbol(p, '.'));
    if (is_whole)
        name_setting(p, buffer_text(&name));
    p->memory->broken |= name.broken;
    buffer_free(&name);
    return is_whole;
}

/* Whether the next word is a setting's name, or its first part, whatever else it could mean. */
static bool at_setting(const parser *p)
{
    token second = parser_peek(p);

    return token_is_symbol(second, '.') || token_is_symbol(second, '=') ||
           token_is_among(second, "TO FROM");
}

static bool take_special_form(parser *p)
{
    if (at_setting(p))
        return false;
    for (size_t i = 0; i < COUNT_OF(special_forms); i++) {
        if (take_words(p, special_forms[i].words)) {
            p->out->object.name = special_forms[i].setting;
            return true;
        }
    }
    return false;
}

static bool take_value(parser *p)
{
    bool is_negative = take_symbol(p, '-');

    take_symbol(p, '+');
    if (!token_is_name(p->tok) && p->tok.kind != TOKEN_STRING && p->tok.kind != TOKEN_NUMBER)
        return false;
    if (sets(p, "role") || sets(p, "session_authorization"))
        parser_note_role(p);

    const char *value = token_value(p->memory, p->tok, p->context);

    p->out->value = is_negative ? arena_printf(p->memory, "-%s", value) : value;
    parser_advance(p);
    return true;
}

static statement_kind kind_of_setting(const parser *p)
{
    /* These are other ways to write SET TRANSACTION. */
    if (sets(p, "transaction_isolation") || sets(p, "transaction_read_only") ||
        sets(p, "transaction_deferrable"))
        return STATEMENT_OTHER;
    /* From here on, whatever is created is temporary. */
    if (sets(p, "search_path") && is_temp_schema(p->out->value))
        return STATEMENT_SESSION;
    return STATEMENT_SET;
}

static statement_kind set_special_form(parser *p)
{
    bool is_default = take_words(p, "DEFAULT") || (sets(p, "timezone") && take_words(p, "LOCAL")) ||
                      (sets(p, "client_encoding") && parser_at_end(p));

    if (sets(p, "timezone"))
        take_words(p, "INTERVAL");
    return is_default || take_value(p) ? kind_of_setting(p) : STATEMENT_OTHER;
}

static statement_kind set_for_session(parser *p)
{
    if (take_words(p, "SESSION CHARACTERISTICS"))
        return STATEMENT_SESSION;
    if (take_special_form(p))
        return set_special_form(p);
    if (!at_setting(p) || !take_setting(p))
        return STATEMENT_OTHER;
    /* It keeps a value that only this session may have. */
    if (take_words(p, "FROM CURRENT"))
        return STATEMENT_SESSION;
    if (!take_words(p, "TO") && !take_symbol(p, '='))
        return STATEMENT_OTHER;
    return take_words(p, "DEFAULT") || take_value(p) ? kind_of_setting(p) : STATEMENT_OTHER;
}

statement_kind classify_set(parser *p)
{
    bool has_scope = !at_setting(p) && token_is_among(p->tok, "LOCAL SESSION");
    bool is_local = has_scope && take_words(p, "LOCAL");

    if (has_scope && !is_local && !token_is_among(parser_peek(p), "AUTHORIZATION CHARACTERISTICS"))
        parser_advance(p);

    statement_kind kind = set_for_session(p);

    return is_local ? STATEMENT_OTHER : kind;
}

statement_kind classify_reset(parser *p)
{
    if (take_words(p, "ALL"))
        return STATEMENT_SESSION;
    if (!take_special_form(p) && !take_setting(p))
        return STATEMENT_OTHER;
    return parser_finish(p, kind_of_setting(p));
}

/* In one string, a list of schemas has its own quotes. */
static const char *first_schema(const parser *p, const char *list)
{
    tokenizer names = tokenizer_start(list, strlen(list), p->context);
    token first = token_next(&names);

    return token_is_name(first) ? token_value(p->memory, first, p->context) : list;
}

statement_kind classify_set_config(parser *p)
{
    const char *name;

    if (!take_string(&name, p) || !take_symbol(p, ',') || p->tok.kind != TOKEN_STRING)
        return STATEMENT_OTHER;
    name_setting(p, name);
    if (!take_value(p) || !take_symbol(p, ',') || !take_words(p, "FALSE") || !take_symbol(p, ')'))
        return STATEMENT_OTHER;
    if (sets(p, "search_path"))
        p->out->value = first_schema(p, p->out->value);
    return parser_finish(p, kind_of_setting(p));
}

/* Transactions */

static statement_kind end_transaction(parser *p, statement_kind kind)
{
    if (take_words(p, "AND CHAIN"))
        return STATEMENT_SESSION;
    take_words(p, "AND NO CHAIN");
    return parser_finish(p, kind);
}

statement_kind classify_commit(parser *p)
{
    take_any_word(p, "WORK TRANSACTION");
    return end_transaction(p, STATEMENT_COMMIT);
}

statement_kind classify_rollback(parser *p)
{
    take_any_word(p, "WORK TRANSACTION");
    if (take_words(p, "TO")) {
        if (token_is_name(parser_peek(p)))
            take_words(p, "SAVEPOINT");
        if (!take_name(&p->out->object.name, p))
            return STATEMENT_OTHER;
    }
    return end_transaction(p, STATEMENT_ROLLBACK);
}

/* Statements that weren't recognised */

static bool is_session_function(token tok)
{
    if (tok.kind == TOKEN_QUOTED)
        tok = (token){TOKEN_WORD, tok.text + 1, tok.length - 2};
    return token_is_among(tok, SESSION_FUNCTIONS);
}

/* `last` and `earlier` are the two tokens before it. TEMP may also be the name of a table. */
static bool makes_temporary(token tok, token last, token earlier)
{
    return token_is_among(tok, "TEMP TEMPORARY") &&
           (token_is_among(last, "CREATE REPLACE LOCAL GLOBAL") ||
            (token_is_word(last, "INTO") && !token_is_among(earlier, "INSERT MERGE")));
}

static bool begins_session_command(const parser *p, token last)
{
    bool is_first = last.kind == TOKEN_END || token_is_symbol(last, ';') ||
                    token_is_among(last, "BEGIN THEN ELSE LOOP");

    return is_first && token_is_among(p->tok, "SET RESET PREPARE LISTEN LOAD DISCARD") &&
           !token_is_among(parser_peek(p), "LOCAL CONSTRAINTS TRANSACTION");
}

/* `level` counts the strings around the text. Those of code are searched as well. */
static bool text_uses_session(parser p, bool is_code, int level)
{
    token last = {0}, earlier = {0};

    for (; p.tok.kind != TOKEN_END; earlier = last, last = p.tok, parser_advance(&p)) {
        if (is_session_function(p.tok) || makes_temporary(p.tok, last, earlier) ||
            (is_code && begins_session_command(&p, last)))
            return true;
        if (is_code && level < CODE_LEVELS && p.tok.kind == TOKEN_STRING) {
            const char *code = token_value(p.memory, p.tok, p.context);
            parser inner = parser_start(p.out, p.memory, code, strlen(code), p.context);

            if (text_uses_session(inner, true, level + 1))
                return true;
        }
    }
    return p.names_temp;
}

bool uses_session(parser from_start)
{
    return text_uses_session(from_start, token_is_word(from_start.tok, "DO"), 0);
}
