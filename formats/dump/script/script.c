/* An SQL script as steps, read as psql would read it: in one pass, a statement at a time. */
#include <stdlib.h>
#include <string.h>

#include "formats/dump/script/private.h"
#include "formats/dump/sources.h"
#include "formats/sql/token.h"

#define SMALLEST_PIECE 256

int script_fail(script *s, error *err)
{
    error_object(err, s->object);
    s->has_failed = true;
    s->failure = *err;
    return -1;
}

int script_add_remark(script *s, const char *text, size_t length, error *err)
{
    if (!s->for_script)
        return 0;
    if (s->remark.length + length > s->input.limit)
        return input_fail_too_long(&s->input, "run of comments", s->remark_line, err);
    buffer_append(&s->remark, text, length);
    return buffer_check(&s->remark, err);
}

void script_drop_statement(script *s)
{
    s->lex = (statement_splitter){0};
    s->is_joined = false;
    buffer_clear(&s->text);
}

/* Keeps the statement at the front of the text, and alone there. */
static int set_spare_aside(script *s, error *err)
{
    size_t spare = statement_splitter_spare(&s->lex);

    if (spare == 0)
        return 0;
    if (script_add_remark(s, s->text.data, spare, err))
        return -1;
    s->text.length -= spare;
    memmove(s->text.data, s->text.data + spare, s->text.length);
    statement_splitter_drop_spare(&s->lex);
    return 0;
}

static int fail_too_long(script *s, error *err)
{
    const char *open = statement_splitter_finish(&s->lex);

    input_fail_too_long(&s->input, "statement", s->text_line, err);
    return open ? error_detail(err, "%s in it is still open", open) : -1;
}

/*
 * Only the splitter can tell where the statement ends, so a piece is copied on a guess, and what
 * lies beyond the end is forgotten. The guess grows with the statement, which keeps the waste
 * linear.
 */
static int lex_piece(statement_splitter_event *event, script *s, const char *data, size_t length,
                     error *err)
{
    size_t before = s->text.length, guess = SMALLEST_PIECE + before / 2;
    bool had_begun = s->lex.has_begun;

    length = strnlen(data, length < guess ? length : guess);
    if (length == 0)
        return input_fail_at_nul(&s->input, err);
    buffer_append(&s->text, data, length);
    if (buffer_check(&s->text, err))
        return -1;
    *event = statement_splitter_run(&s->lex, s->text.data, s->text.length, &s->context);
    s->text.length = s->lex.at;

    if (*event == SPLIT_COMMENT || (s->lex.has_begun && !had_begun)) {
        size_t spare = statement_splitter_spare(&s->lex);

        s->text_line =
            input_line(&s->input) + count_newlines(data, spare > before ? spare - before : 0);
    }
    input_skip(&s->input, data, s->text.length - before);
    if (set_spare_aside(s, err))
        return -1;
    return s->text.length > s->input.limit ? fail_too_long(s, err) : 0;
}

static bool is_copy(const step *seen, const sql_context *context)
{
    tokenizer words = tokenizer_start(seen->text, seen->length, context);

    return token_is_word(token_next(&words), "copy");
}

/* Data that can't be given to its COPY must not be taken for SQL either. */
static void refuse_stray_copies(step *out, script *s)
{
    s->data_ahead = data_count_copies(out->text, out->length, &s->context);
    if (s->data_ahead == 0)
        return;

    const char *why = s->is_joined
                          ? "a COPY from stdin was not run: it is joined to a statement by \"\\;\""
                          : "a COPY from stdin was not run: its syntax is not understood";
    out->kind = STEP_REFUSED;
    out->text = why;
    out->length = strlen(why);
    out->about = (statement){.type = ""};
}

static int give_statement(step *out, script *s, error *err)
{
    *out = (step){.kind = STEP_SQL,
                  .text = buffer_text(&s->text),
                  .length = s->text.length,
                  .line = s->text_line};
    session_follow(out, s);
    if (arena_check(&s->memory, err))
        return -1;

    bool has_data = out->about.kind == STATEMENT_COPY && !s->is_joined;
    if (s->is_joined || (out->about.kind == STATEMENT_OTHER && is_copy(out, &s->context)))
        refuse_stray_copies(out, s);
    /* The text stays where it is until the next piece is read. */
    script_drop_statement(s);
    return has_data ? data_open(out, s, err) : 0;
}

/* psql sends `\;` and `\:` without the backslash, and sees no meaning in what is left. */
static int take_escaped(script *s, const char *data, error *err)
{
    size_t kept = s->for_script ? 2 : 1;

    if (!s->lex.has_begun)
        s->text_line = input_line(&s->input);
    s->is_joined |= data[1] == ';';
    buffer_append(&s->text, data + 2 - kept, kept);
    input_skip(&s->input, data, 2);
    if (buffer_check(&s->text, err))
        return -1;
    statement_splitter_accept(&s->lex, s->text.data, kept);
    return s->text.length > s->input.limit ? fail_too_long(s, err) : 0;
}

static int take_backslash(bool *is_step, step *out, script *s, error *err)
{
    const char *data;
    size_t length;

    if (input_peek(&data, &length, &s->input, 2, err))
        return -1;
    if (length > 1 && (data[1] == ';' || data[1] == ':'))
        return take_escaped(s, data, err);
    return command_read(is_step, out, s, err);
}

static int take_line_comment(script *s, error *err)
{
    script_drop_statement(s);
    return header_comments_read_comment(s, err);
}

/* A last statement with no semicolon is run, unless it may be the stump of a longer one. */
static int give_last(step *out, script *s, error *err)
{
    if (!s->lex.has_begun && s->text.length)
        s->text_line = s->input.line; /* of a lone dash or slash */

    const char *open = statement_splitter_finish(&s->lex);
    if (open) {
        error_set(err, "the dump is cut off: it ends inside %s", open);
        if (s->lex.has_begun)
            error_detail(err, "that is in the statement that begins on this line");
        err->line = s->text_line;
        return -1;
    }
    if (header_comments_check_end(s, err))
        return -1;
    if (!s->lex.has_begun) {
        out->line = input_last_line(&s->input);
        return 0;
    }
    return give_statement(out, s, err);
}

static int read_step(step *out, script *s, error *err)
{
    bool is_step = false;

    while (!is_step) {
        statement_splitter_event event = SPLIT_MORE;
        const char *data;
        size_t length;

        if (input_peek(&data, &length, &s->input, 1, err))
            return -1;
        if (length == 0)
            return give_last(out, s, err);
        if (lex_piece(&event, s, data, length, err))
            return -1;
        if (event == SPLIT_END)
            return give_statement(out, s, err);
        if (event == SPLIT_BACKSLASH && take_backslash(&is_step, out, s, err))
            return -1;
        if (event == SPLIT_COMMENT && s->lex.state == IN_LINE_COMMENT && take_line_comment(s, err))
            return -1;
    }
    return 0;
}

static int script_next(step *out, dump *d, error *err)
{
    script *s = (script *)d;

    *out = (step){.kind = STEP_END, .about.type = ""};
    if (s->has_failed) {
        *err = s->failure;
        return -1;
    }
    arena_free(&s->memory);
    buffer_clear(&s->remark);
    s->remark_line = input_line(&s->input);
    if ((s->steps++ == 0 && header_comments_start(s, err)) || data_pass_over(s, err) ||
        read_step(out, s, err))
        return script_fail(s, err);
    s->follows_connect = out->kind == STEP_CONNECT;
    if (s->for_script)
        out->remark = buffer_text(&s->remark);
    return 0;
}

static void script_close(dump *d)
{
    script *s = (script *)d;

    stream_close(s->input.in);
    buffer_free(&s->input.held);
    buffer_free(&s->text);
    buffer_free(&s->remark);
    arena_free(&s->memory);
    free(s->comments.restrict_key);
    free(s);
}

int script_open(dump **out, stream *in, const sql_context *start, const dump_options *opts,
                error *err)
{
    script *s = calloc(1, sizeof *s);

    *out = NULL;
    if (!s) {
        stream_close(in);
        return error_no_memory(err);
    }
    s->base.info = (dump_info){.format = "plain", .size = stream_origin_size(in)};
    s->base.next = script_next;
    s->base.close = script_close;
    s->input = (script_input){.in = in, .line = 1};
    s->input.limit = opts->record_limit ? opts->record_limit : UINT64_MAX;
    s->for_script = opts->for_script;
    s->context = *start;
    session_set_schema(s, start->default_schema);
    *out = &s->base;
    return 0;
}
