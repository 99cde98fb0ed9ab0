/*
 * What the parts of statement_classify() share: a cursor over the tokens, and the grammar of names.
 *
 * Each classify_ function starts after the words that chose it, and fills in what it learns. It
 * returns the kind, and may leave tokens unread where they can't change that. A take_ function
 * moves past what it names if that is there, and tells whether it was.
 */
#ifndef PGHAUL_SQL_STATEMENT_PARSER_H
#define PGHAUL_SQL_STATEMENT_PARSER_H

#include "formats/sql/token.h"

/* A plain value: copy it to look ahead. */
typedef struct parser {
    statement *out;
    arena *memory;
    const sql_context *context;
    const char *text;

    token tok;      /* the next one, not yet taken */
    tokenizer rest; /* what follows that */
    size_t depth;   /* of the brackets open before it */

    bool is_damaged; /* a quote never closed, or a bracket never opened */
    bool names_temp; /* a name was in the temporary schema */
    bool has_body;   /* it is a routine with BEGIN ATOMIC, so a semicolon need not end it */
} parser;

/* statement_parser.c */

parser parser_start(statement *out, arena *memory, const char *text, size_t length,
                    const sql_context *context);
void parser_advance(parser *p);
token parser_peek(const parser *p);

/* At the end of the text, or at a semicolon outside brackets. */
bool parser_at_end(const parser *p);

/* The same, or at a comma or a closing bracket. */
bool parser_at_item_end(const parser *p);

/* Passes one token, or a pair of brackets with all that they hold. */
void parser_skip(parser *p);

/* Skips to the end of the item, and takes the comma if there is one. */
bool parser_next_item(parser *p);

/* Skips until it stands at one of the words, or fails at the end. */
bool parser_seek(parser *p, const char *words);

/* `kind`, if the statement ends here. */
statement_kind parser_finish(const parser *p, statement_kind kind);

void parser_describe(parser *p, const char *type, dump_section section);

/* Words have spaces between them. take_words() takes all of them, in order, or none. */
bool take_words(parser *p, const char *words);
bool take_any_word(parser *p, const char *words);
bool take_symbol(parser *p, char symbol);

bool take_name(const char **out, parser *p);
bool take_string(const char **out, parser *p);
bool take_qualified(sql_name *out, parser *p);

/* [[schema.]table.]column, of which the table is required. */
bool take_column(sql_name *table, const char **column, parser *p);

/* [ONLY] table [*], into the statement's table. */
bool take_table(parser *p);

/* Notes the next token in the statement's roles, if it names one. */
void parser_note_role(parser *p);
bool take_role(parser *p);
bool take_roles(parser *p);

/* A name or a string; true also for DEFAULT, which names none. */
bool take_tablespace(parser *p);

bool is_temp_schema(const char *name);

/* statement_object.c */

/* How the objects of one type are named. */
typedef enum object_form {
    FORM_PLAIN, /* in no schema */
    FORM_QUALIFIED,
    FORM_RELATION, /* qualified, and also the statement's table */
    FORM_ROUTINE,
    FORM_OPERATOR,
    FORM_FAMILY,   /* name USING method */
    FORM_ON_TABLE, /* name ON table */
    FORM_COLUMN,
    FORM_CAST,
    FORM_TRANSFORM,
    FORM_MAPPING,
    FORM_NUMBER,
    FORM_ROLE,
} object_form;

typedef struct object_type {
    const char *words; /* in SQL */
    object_form form;
    dump_section section;
    const char *alteration; /* how pg_dump's own ALTER of it begins, if there is just one way */
    const char *type;       /* pg_dump's word, where it differs */
} object_type;

/* Describes the statement as being about that type. NULL if no type is named here. */
const object_type *take_object_type(parser *p);
bool take_object(parser *p, const object_type *type);

/* Whether the statement's type is this one. */
bool parser_is_about(const parser *p, const char *type);

/* Whether it is a database, a tablespace or a subscription. */
bool parser_is_global(const parser *p);

/* statement_signature.c. Each gives the object its name, as pg_dump's tag has it. */

bool take_routine(parser *p);
bool take_cast(parser *p);
bool take_transform(parser *p);

/* statement_create.c */

statement_kind classify_create(parser *p);

/* The bracketed columns of an index or a key. */
bool take_index_columns(parser *p);

/* statement_alter.c, and statement_table.c for one action on a table or the like */

statement_kind classify_alter(parser *p);
statement_kind classify_table_action(parser *p);

/* From where CONSTRAINT may stand, for a table or a domain. */
statement_kind classify_add_constraint(parser *p);
statement_kind classify_drop_constraint(parser *p);

/* statement_access.c */

statement_kind classify_privilege(parser *p);
statement_kind classify_default_privileges(parser *p);

/* These note the roles in what follows the object's name. */
void read_role_options(parser *p);
void read_policy_roles(parser *p);
void read_stored_setting(parser *p);

/* statement_data.c */

statement_kind classify_copy(parser *p);
statement_kind classify_insert(parser *p);
statement_kind classify_refresh(parser *p);
statement_kind classify_select(parser *p);

/* statement_session.c */

statement_kind classify_set(parser *p);
statement_kind classify_reset(parser *p);
statement_kind classify_set_config(parser *p); /* after the opening bracket */
statement_kind classify_commit(parser *p);
statement_kind classify_rollback(parser *p);

/* Whether a statement that wasn't recognised shows signs of using its session's state. */
bool uses_session(parser from_start);

#endif
