#include "loader/restore/leader/after_schema.h"

#include <string.h>

#include "formats/dump/sources.h"
#include "formats/sql/token.h"
#include "loader/ledger/resume_cursor.h"

static bool copies_with_client(const step *next)
{
    static const sql_context context;
    tokenizer words = tokenizer_start(next->text, next->length, &context);
    token word = token_next(&words);

    if (!token_is_word(word, "copy"))
        return false;
    while (word.kind != TOKEN_END && !token_is_among(word, "stdin stdout"))
        word = token_next(&words);
    return word.kind != TOKEN_END;
}

static int check_step(const step *next, error *err)
{
    if (next->kind == STEP_COPY || (next->kind == STEP_SQL && copies_with_client(next)))
        return error_set(err, "--after-schema can't run a COPY from stdin or to stdout");
    if (next->kind == STEP_REFUSED)
        return error_set(err, "%s", next->text);
    if (next->kind != STEP_SQL)
        return error_set(err, "--after-schema takes SQL, and no backslash command");

    switch (next->about.kind) {
    case STATEMENT_BEGIN:
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
        error_set(err, "--after-schema can't begin or end a transaction");
        return error_detail(err, "the whole file runs in one");
    default:
        return 0;
    }
}

static int add_statement(after_schema *sql, arena *memory, const step *next, error *err)
{
    if (check_step(next, err))
        return error_at(err, sql->file, next->line);
    sql->statements = arena_extend(memory, sql->statements, sql->count, sizeof *sql->statements);
    if (!sql->statements)
        return error_no_memory(err);
    sql->statements[sql->count++] =
        (user_statement){arena_slice(memory, next->text, next->length), next->line};
    sql->hash = cursor_hash(next->text, next->length, sql->hash);
    return arena_check(memory, err);
}

/* The script's reader calls whatever it reads a dump. */
static int blame_file(const after_schema *sql, error *err)
{
    static const char subject[] = "the dump ";

    if (strncmp(err->message, subject, strlen(subject)) == 0)
        memcpy(err->message, "the file ", strlen(subject));
    return error_at(err, sql->file, err->line);
}

static int read_statements(after_schema *sql, arena *memory, dump *script, error *err)
{
    for (;;) {
        step next;

        if (dump_next(&next, script, err))
            return blame_file(sql, err);
        if (next.kind == STEP_END)
            return sql->count ? 0 : error_set(err, "\"%s\" has no statement", sql->file);
        if (next.kind == STEP_COPY)
            next.data->close(next.data);
        if (next.kind != STEP_STOP_ON_ERROR && add_statement(sql, memory, &next, err))
            return -1;
    }
}

int after_schema_read(restore_context *rs, error *err)
{
    const dump_options limits = {.record_limit = DEFAULT_RECORD_LIMIT};
    arena *memory = &rs->carryover->memory;
    const char *file = rs->given->after_schema;
    stream *in = NULL;
    dump *script;

    if (!file || rs->carryover->after_schema)
        return 0;

    after_schema *sql = arena_alloc(memory, 1, sizeof *sql);
    if (!sql)
        return error_no_memory(err);
    sql->file = file;
    if (stream_open_file(&in, file, rs->run->stop_fds[0], err) ||
        script_open(&script, in, &(sql_context){0}, &limits, err))
        return -1;

    int status = read_statements(sql, memory, script, err);
    dump_close(script);
    if (status == 0)
        rs->carryover->after_schema = sql;
    return status;
}

int after_schema_check_dump(const restore_context *rs, error *err)
{
    if (!rs->given->after_schema || !rs->dump->info.is_cluster)
        return 0;
    error_usage(err, "--after-schema is for one database, and this is a dump of a cluster");
    return error_hint(err, "dump each database with pg_dump, and restore them one by one");
}
