/*
 * A dump's steps as a script for psql. All of the dump's own text stands between \restrict and
 * \unrestrict, with a key that the dump can't know, so nothing in it can run a backslash command.
 */
#include "loader/restore/output/script.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "formats/sql/quote.h"
#include "formats/sql/token.h"
#include "loader/restore/output/file.h"

#define KEY_LENGTH 63
#define BATCH_BYTES (256 * 1024)
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

typedef struct script_writer {
    const options *opts;
    output_file file;
    buffer *out;
    batch rows;
    const char *key;
    char random_key[KEY_LENGTH + 1];

    bool has_begun;
    bool is_in_line; /* the last line has no ending yet */
    bool needs_role; /* --role isn't yet set in this session */
    bool is_spaced;  /* the blank lines that follow the last step would be too many */

    /* The transaction of --single-transaction or --transaction-size, and one of the dump's own. */
    bool is_in_ours, is_in_theirs;
    uint64_t statements; /* in ours */
} script_writer;

static void put_slice(script_writer *w, const char *text, size_t length)
{
    buffer_append(w->out, text, length);
    if (length)
        w->is_in_line = text[length - 1] != '\n';
}

static void put(script_writer *w, const char *text)
{
    put_slice(w, text, strlen(text));
}

static void put_line(script_writer *w, const char *text)
{
    if (w->is_in_line)
        put(w, "\n");
    put(w, text);
}

static void put_key(script_writer *w, const char *command)
{
    put_line(w, command);
    put(w, w->key);
    put(w, "\n");
}

static int choose_key(script_writer *w, error *err)
{
    unsigned char noise[KEY_LENGTH];

    if ((w->key = w->opts->restore.restrict_key))
        return 0;
    if (getentropy(noise, sizeof noise) < 0)
        return error_system(err, errno, "could not make a key for \\restrict");
    for (size_t i = 0; i < KEY_LENGTH; i++)
        w->random_key[i] = ALPHANUMERICS[noise[i] % strlen(ALPHANUMERICS)];
    w->key = w->random_key;
    return 0;
}

static void begin(script_writer *w)
{
    if (!w->is_in_ours)
        put_line(w, "BEGIN;\n\n");
    w->is_in_ours = true;
}

static void commit(script_writer *w)
{
    if (w->is_in_ours)
        put_line(w, "COMMIT;\n\n");
    w->is_in_ours = false;
    w->statements = 0;
}

/* \restrict follows pg_dump's title, where there is one. Returns the rest of the remark. */
static const char *put_opening(script_writer *w, const char *remark)
{
    static const char *const titles[] = {"--\n-- PostgreSQL database dump\n--\n\n",
                                         "--\n-- PostgreSQL database cluster dump\n--\n\n"};

    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        if (strncmp(remark, titles[i], strlen(titles[i])) == 0) {
            put(w, titles[i]);
            remark += strlen(titles[i]);
        }
    }
    put_key(w, "\\restrict ");
    put(w, "\n");
    return remark + strspn(remark, "\n");
}

/* A setting changes nothing that a commit would keep, so it isn't counted. */
static bool needs_transaction(const script_writer *w, const step *st)
{
    statement_kind kind = st->about.kind;

    return w->opts->restore.transaction_size && !w->is_in_theirs &&
           (st->kind == STEP_SQL || st->kind == STEP_COPY) && kind != STATEMENT_SET &&
           kind != STATEMENT_GLOBAL && kind != STATEMENT_BEGIN && kind != STATEMENT_COMMIT &&
           kind != STATEMENT_ROLLBACK;
}

static bool ends_transaction(const script_writer *w, const step *st)
{
    uint64_t size = w->opts->restore.transaction_size;

    if (st->kind == STEP_END)
        return true;
    if (size && needs_transaction(w, st))
        return w->statements == size;
    return size &&
           (st->kind == STEP_CONNECT || (st->kind == STEP_SQL && st->about.kind != STATEMENT_SET));
}

/* A COMMIT goes between the blank lines that end one step and the comment that heads the next. */
static void put_remark(script_writer *w, const step *st)
{
    const char *remark = st->remark ? st->remark : "";
    size_t blank = strspn(remark, "\n");

    if (!w->has_begun) {
        put(w, put_opening(w, remark));
        if (w->opts->single_transaction && st->kind != STEP_END)
            begin(w);
        w->has_begun = true;
        return;
    }
    if (!w->is_spaced)
        put_slice(w, remark, blank);
    w->is_spaced = false;
    if (ends_transaction(w, st))
        commit(w);
    put(w, remark + blank);
}

/* The role's name is read in the encoding that the first settings of a session choose. */
static void put_role(script_writer *w, const statement *next)
{
    static const char *const first[] = {
        "statement_timeout",   "lock_timeout",    "idle_in_transaction_session_timeout",
        "transaction_timeout", "client_encoding", "standard_conforming_strings"};

    for (size_t i = 0; i < COUNT_OF(first) && next->kind == STATEMENT_SET; i++)
        if (next->object.name && strcmp(next->object.name, first[i]) == 0)
            return;
    put_line(w, "SET ROLE ");
    spell_name(w->out, w->opts->connection.role);
    put(w, ";\n");
    w->needs_role = false;
}

static bool is_to_savepoint(const step *st)
{
    sql_context context = {0};
    tokenizer from = tokenizer_start(st->text, st->length, &context);

    for (token tok; (tok = token_next(&from)).kind != TOKEN_END;)
        if (token_is_word(tok, "to"))
            return true;
    return false;
}

static int refuse_in_one_transaction(const step *st, const char *what, error *err)
{
    error_set(err, "the dump %s, so it can't run as one transaction", what);
    err->line = st->line;
    return error_hint(err, "leave out --single-transaction");
}

static void put_statement(script_writer *w, const step *st)
{
    if (w->needs_role)
        put_role(w, &st->about);
    if (needs_transaction(w, st)) {
        begin(w);
        w->statements++;
    }
    put_slice(w, st->text, st->length);
    /* On a line of its own, in case the statement ends in a comment. */
    if (st->length == 0 || st->text[st->length - 1] != ';')
        put_line(w, ";");
}

static int put_sql(script_writer *w, const step *st, error *err)
{
    statement_kind kind = st->about.kind;
    bool rolls_back = kind == STATEMENT_ROLLBACK && !is_to_savepoint(st);

    if (w->opts->single_transaction && rolls_back)
        return refuse_in_one_transaction(st, "rolls a transaction back", err);
    if (w->opts->single_transaction && (kind == STATEMENT_BEGIN || kind == STATEMENT_COMMIT)) {
        w->is_spaced = true;
        return 0;
    }
    put_statement(w, st);
    if (kind == STATEMENT_BEGIN || kind == STATEMENT_COMMIT || rolls_back)
        w->is_in_theirs = kind == STATEMENT_BEGIN;
    return 0;
}

/* The marker is written only once the data is known to be whole. */
static int put_copy(script_writer *w, const step *st, error *err)
{
    const char *marker = "\\.\n";

    put_statement(w, st);
    put(w, "\n");
    do {
        if (output_file_drain(&w->file, err) ||
            st->data->next(&w->rows, st->data, (cut_limit){.bytes = BATCH_BYTES}, err))
            return -1;
        put_slice(w, w->rows.data.data, w->rows.data.length);
        /* The server wants every line of a COPY to end alike. */
        if (w->rows.data.length > 1)
            marker = memcmp(w->rows.data.data + w->rows.data.length - 2, "\r\n", 2) ? "\\.\n"
                                                                                    : "\\.\r\n";
    } while (w->rows.records);
    put_line(w, marker);
    return 0;
}

static bool is_simple(const char *name)
{
    return *name && !name[strspn(name, ALPHANUMERICS "_.")];
}

static void add_keyword(buffer *conninfo, const char *keyword, const char *value)
{
    const char *quote = value && is_simple(value) ? "" : "'";

    if (!value)
        return;
    buffer_printf(conninfo, "%s%s=%s", conninfo->length ? " " : "", keyword, quote);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            buffer_putc(conninfo, '\\');
        buffer_putc(conninfo, *value);
    }
    buffer_puts(conninfo, quote);
}

/* psql reads a name with `=` as a connection string, so any odd name is put inside one. */
static void put_connect_command(script_writer *w, const step *st)
{
    buffer conninfo = {0};

    if (!st->user && (!st->text || is_simple(st->text))) {
        put(w, st->text ? "\\connect " : "\\connect");
        if (st->text)
            spell_name(w->out, st->text);
    } else {
        add_keyword(&conninfo, "dbname", st->text);
        add_keyword(&conninfo, "user", st->user);
        put(w, "\\encoding SQL_ASCII\n\\connect -reuse-previous=on ");
        spell_name(w->out, buffer_text(&conninfo));
        w->out->broken |= conninfo.broken;
        buffer_free(&conninfo);
    }
    put(w, "\n");
}

static int put_connect(script_writer *w, const step *st, error *err)
{
    if (w->opts->single_transaction)
        return refuse_in_one_transaction(st, "connects again", err);
    if ((st->text && strpbrk(st->text, "\r\n")) || (st->user && strpbrk(st->user, "\r\n")))
        return error_set(err, "a script can't connect with a name that holds a line break");
    put_key(w, "\\unrestrict ");
    put_connect_command(w, st);
    put_key(w, "\\restrict ");
    put(w, "\n");
    w->is_spaced = true;
    w->is_in_theirs = false;
    w->needs_role = w->opts->connection.role != NULL;
    return 0;
}

/* Octal escapes mean the same to psql in every encoding. */
static void put_echo(script_writer *w, const char *text)
{
    size_t length = strlen(text);
    bool has_newline = length && text[length - 1] == '\n';

    put_key(w, "\\unrestrict ");
    put(w, has_newline ? "\\echo '" : "\\echo -n '");
    for (size_t i = 0; i < length - has_newline; i++) {
        unsigned char c = (unsigned char)text[i];

        if (c < ' ' || c > '~' || c == '\'' || c == '\\')
            buffer_printf(w->out, "\\%03o", c);
        else
            buffer_putc(w->out, text[i]);
    }
    put(w, "'\n");
    put_key(w, "\\restrict ");
}

static void put_error_rule(script_writer *w, bool stops)
{
    put_key(w, "\\unrestrict ");
    put(w, stops ? "\\set ON_ERROR_STOP on\n" : "\\set ON_ERROR_STOP off\n");
    put_key(w, "\\restrict ");
}

static int put_step(script_writer *w, const step *st, error *err)
{
    /* All data is written as soon as its step comes. */
    if (st->kind == STEP_DATA_IS_NEEDED)
        return 0;
    put_remark(w, st);
    switch (st->kind) {
    case STEP_SQL:
        return put_sql(w, st, err);
    case STEP_COPY:
        return put_copy(w, st, err);
    case STEP_CONNECT:
        return put_connect(w, st, err);
    case STEP_ECHO:
        put_echo(w, st->text);
        return 0;
    case STEP_STOP_ON_ERROR:
    case STEP_GO_ON_ERROR:
        put_error_rule(w, st->kind == STEP_STOP_ON_ERROR);
        return 0;
    case STEP_END:
        put_key(w, "\\unrestrict ");
        put(w, "\n");
        return 0;
    default:
        error_set(err, "%s", st->text);
        err->line = st->line;
        return -1;
    }
}

static int put_steps(script_writer *w, dump *d, error *err)
{
    step st;

    do {
        if (output_file_drain(&w->file, err) || dump_next(&st, d, err))
            return -1;

        int status = put_step(w, &st, err);
        if (st.kind == STEP_COPY)
            st.data->close(st.data);
        if (status)
            return -1;
    } while (st.kind != STEP_END);
    return 0;
}

int output_script(run *r, dump *d, error *err)
{
    script_writer w = {.opts = r->options, .needs_role = r->options->connection.role != NULL};

    w.out = &w.file.pending;
    if (choose_key(&w, err) || output_file_open(&w.file, r, err))
        return -1;

    int status = put_steps(&w, d, err);
    buffer_free(&w.rows.data);
    return output_file_close(&w.file, status, err);
}

int output_list(run *r, dump *d, error *err)
{
    output_file file;

    if (!d->list) {
        error_set(err, "a plain dump has no table of contents to list");
        return error_hint(err, "--list needs a custom, directory or tar archive");
    }
    if (output_file_open(&file, r, err))
        return -1;
    return output_file_close(&file, d->list(&file.pending, d, err), err);
}
