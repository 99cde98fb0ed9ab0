/* What the parts of script_open() share. */
#ifndef PGHAUL_DUMP_SCRIPT_PRIVATE_H
#define PGHAUL_DUMP_SCRIPT_PRIVATE_H

#include "formats/dump/dump.h"
#include "formats/sql/statement_splitter.h"

/*
 * psql reads a line at a time, and COPY's data from behind its back. So after a COPY or a
 * backslash, the rest of the line is held here, and is read before any more SQL from the stream.
 */
typedef struct script_input {
    stream *in;
    uint64_t line; /* where the stream stands */
    uint64_t limit;
    buffer held;
    size_t held_at;
    uint64_t held_line;
    bool ends_line; /* the last byte taken from the stream was a newline */
} script_input;

/* The signs that more of the script must follow. */
typedef struct header_comments {
    bool in_dump, in_cluster; /* between an opening comment and its closing one */
    bool has_opened;          /* there has been an opening comment */
    bool has_no_closing;      /* the pg_dump that wrote this was too old to write one */
    bool in_opening;          /* the input ends in what could be an opening comment */
    char *restrict_key;       /* NULL unless \restrict is in force */
} header_comments;

typedef struct script {
    dump base;
    script_input input;
    header_comments comments;
    bool for_script;

    sql_context context;
    sql_context at_begin; /* what a ROLLBACK brings back */
    bool in_transaction;
    char default_schema[256]; /* for `context` */
    char database[256], server_version[160];

    /* The statement so far, which a backslash command may interrupt. */
    statement_splitter lex;
    buffer text;
    uint64_t text_line; /* where it began; before that, where the last comment did */
    bool is_joined;     /* it has a `\;` */

    buffer remark;
    uint64_t remark_line;
    bool follows_connect; /* the last step was one */
    arena memory;         /* of the last step */
    char object[sizeof((error *)0)->object];

    size_t data_ahead; /* how many end markers must be passed before there is more SQL */
    uint64_t steps;    /* how many have been asked for */
    uint64_t counted;  /* the position up to which some data has reported progress */

    bool has_failed; /* every later step fails, with `failure` */
    error failure;
} script;

/* input.c */

/* Shows at least `size` bytes of SQL, unless the input or the line that is held ends first. */
int input_peek(const char **data, size_t *length, script_input *input, size_t size, error *err);
void input_skip(script_input *input, const char *data, size_t length);

/* The line that the next byte of SQL is on. */
uint64_t input_line(const script_input *input);

/* Once the stream has ended, the line that its last byte was on. */
uint64_t input_last_line(const script_input *input);

/* Shows the rest of the line, with its newline if it has one, and takes it out of the stream. */
int input_hold_line(const char **data, size_t *length, script_input *input, error *err);

int input_fail_at_nul(const script_input *input, error *err);
int input_fail_too_long(const script_input *input, const char *what, uint64_t line, error *err);
uint64_t count_newlines(const char *text, size_t length);

/* header_comments.c */

/* Refuses what is no SQL at all, and passes over a byte-order mark. */
int header_comments_start(script *s, error *err);

/* Reads a comment between statements, from just after its dashes to the end of its line. */
int header_comments_read_comment(script *s, error *err);

/* At the end of the input, fails if there should have been more. */
int header_comments_check_end(const script *s, error *err);

/* session.c */

/* Fills in out->about, and follows what the statement does to the way that SQL is read. */
void session_follow(step *out, script *s);
void session_reset(script *s);
void session_set_schema(script *s, const char *name);

/* Reads a Boolean as the server and psql do. False if it is none. */
bool parse_boolean(bool *out, const char *text);

/* meta_commands.c */

/* Reads the command whose backslash comes next. *is_step says whether it has filled `out`. */
int command_read(bool *is_step, step *out, script *s, error *err);

/* copy_data.c */

/* Makes a STEP_COPY of a statement that has just been read. */
int data_open(step *out, script *s, error *err);

/* Passes over whatever data stands before the next SQL. */
int data_pass_over(script *s, error *err);

/* How many COPY ... FROM stdin the text has, whether or not they can be understood. */
size_t data_count_copies(const char *text, size_t length, const sql_context *context);

/* script.c */

/* Keeps text that is no part of any step for the next step's remark, if remarks are wanted. */
int script_add_remark(script *s, const char *text, size_t length, error *err);
void script_drop_statement(script *s);

/* Makes every later step fail with this error, to which it adds the last object. Returns -1. */
int script_fail(script *s, error *err);

#endif
