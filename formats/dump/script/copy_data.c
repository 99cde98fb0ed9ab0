/* The rows that follow a COPY in a script, up to the line `\.`. */
#include <stdlib.h>
#include <string.h>

#include "formats/dump/script/private.h"
#include "formats/sql/token.h"

#define LONGEST_MARKER 4

typedef struct script_data {
    dump_data base;
    script *from;
    uint64_t step; /* the script's count of steps while it stands at this data */
    cutter cut;
    bool is_by_lines;
    bool has_ended; /* after which it leaves the script alone */
    bool has_failed;
    error failure;
} script_data;

static int fail_unended(const script_input *input, error *err)
{
    error_set(err, "the dump is cut off: it ends inside the data of a COPY, with no line \"\\.\"");
    error_hint(err, "check that pg_dump finished, and that the file was copied to its end");
    err->line = input_last_line(input);
    return -1;
}

static int peek_data(const char **data, size_t *length, script_input *input, size_t size,
                     error *err)
{
    if (stream_peek(data, length, input->in, size, err)) {
        err->line = input->line;
        return -1;
    }
    return *length ? 0 : fail_unended(input, err);
}

static void skip_data(script_input *input, size_t length, bool ends_line)
{
    stream_skip(input->in, length);
    input->line += ends_line;
    input->ends_line = ends_line;
}

/* At the start of a line, consumes the end marker if that is what it is. */
static int take_marker(bool *found, script_input *input, error *err)
{
    const char *data;
    size_t length;

    *found = false;
    if (peek_data(&data, &length, input, 1, err))
        return -1;
    for (size_t seen = 0; seen < LONGEST_MARKER; seen++) {
        if (seen == length && peek_data(&data, &length, input, seen + 1, err))
            return -1;
        if (seen >= 2 && (seen == length || data[seen] == '\n')) {
            *found = true;
            skip_data(input, seen + (seen < length), seen < length);
            break;
        }
        if (seen == length || data[seen] != "\\.\r\n"[seen])
            break;
    }
    return 0;
}

/* Appends a line to `into`, or passes over it if that is NULL. */
static int take_line(buffer *into, script_input *input, error *err)
{
    const char *newline = NULL;
    uint64_t taken = 0;

    while (!newline) {
        const char *data;
        size_t length;

        if (peek_data(&data, &length, input, 1, err))
            return -1;
        newline = memchr(data, '\n', length);
        if (newline)
            length = (size_t)(newline - data);
        taken += length;
        if (into && taken > input->limit)
            return input_fail_too_long(input, "record", input->line, err);
        length += newline != NULL;
        if (into)
            buffer_append(into, data, length);
        skip_data(input, length, newline != NULL);
    }
    return into ? buffer_check(into, err) : 0;
}

int data_pass_over(script *s, error *err)
{
    while (s->data_ahead) {
        bool found;

        if (take_marker(&found, &s->input, err) || (!found && take_line(NULL, &s->input, err)))
            return -1;
        s->data_ahead -= found;
    }
    return 0;
}

/* These two find whether the script can go on after a bad row, as it would in psql. */
static bool pass_over_line_and_rest(script *s)
{
    error ignored;

    return take_line(NULL, &s->input, &ignored) == 0 && data_pass_over(s, &ignored) == 0;
}

static bool pass_over_batch_and_rest(script *s, const batch *failed)
{
    error ignored;

    return stream_unread(s->input.in, failed->data.data, failed->data.length, &ignored) == 0 &&
           data_pass_over(s, &ignored) == 0;
}

static int cut_lines(batch *out, script_data *self, cut_limit limit, error *err)
{
    script_input *input = &self->from->input;

    do {
        if (take_marker(&self->has_ended, input, err))
            return -1;
        if (self->has_ended)
            break;
        if (take_line(&out->data, input, err)) {
            self->has_ended = err->kind == ERROR_FAILED && pass_over_line_and_rest(self->from);
            return -1;
        }
        out->lines = ++out->records;
    } while (out->records != limit.records && (!limit.bytes || out->data.length < limit.bytes));
    self->cut.record += out->records;
    return 0;
}

static int cut_records(batch *out, script_data *self, cut_limit limit, error *err)
{
    script_input *input = &self->from->input;
    cutter *cut = &self->cut;

    if (cutter_next(out, cut, limit, err)) {
        self->has_ended = err->kind == ERROR_FAILED && pass_over_batch_and_rest(self->from, out);
        return -1;
    }
    self->base.dialect.line_end = cut->dialect.line_end;
    self->has_ended = cut->saw_marker;
    input->line = cut->line;
    input->ends_line = true; /* the cutter counts a last line whether or not it is whole */
    return cut->ended && !cut->saw_marker ? fail_unended(input, err) : 0;
}

static void count_progress(script_data *self)
{
    script *s = self->from;
    uint64_t position = stream_origin_position(s->input.in);

    if (position > s->counted) {
        self->base.progress += position - s->counted;
        s->counted = position;
    }
}

static int cut_batch(batch *out, script_data *self, cut_limit limit, error *err)
{
    script *s = self->from;

    if (self->step != s->steps)
        return error_set(err, "the data of a COPY was asked for after it had been passed over");

    out->first_line = s->input.line;
    int status =
        self->is_by_lines ? cut_lines(out, self, limit, err) : cut_records(out, self, limit, err);
    count_progress(self);
    if (self->has_ended)
        s->data_ahead = 0;
    if (status == 0)
        return 0;
    self->base.is_fatal = !self->has_ended;
    return self->base.is_fatal ? script_fail(s, err) : error_object(err, s->object);
}

static int data_next(batch *out, dump_data *data, cut_limit limit, error *err)
{
    script_data *self = (script_data *)data;

    *out = (batch){.data = out->data, .first_record = self->cut.record};
    buffer_clear(&out->data);
    if (!self->has_failed && !self->has_ended)
        self->has_failed = cut_batch(out, self, limit, &self->failure) < 0;
    if (self->has_failed) {
        *err = self->failure;
        return -1;
    }
    return 0;
}

static void data_close(dump_data *data)
{
    free(data);
}

int data_open(step *out, script *s, error *err)
{
    const char *rest;
    size_t length;

    if (out->about.is_binary) {
        error_set(err, "a script can't hold the data of a binary COPY");
        error_detail(err, "nothing would mark where that data ends and the SQL goes on");
        err->line = out->line;
        return -1;
    }
    if (input_hold_line(&rest, &length, &s->input, err))
        return -1;
    if (strcmp(rest, "\n") == 0 || strcmp(rest, "\r\n") == 0)
        input_skip(&s->input, rest, length);

    script_data *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory(err);
    self->base = (dump_data){.access = DATA_NOW, .next = data_next, .close = data_close};
    self->base.dialect = dialect_default(ROWS_TEXT);
    self->base.dialect.leads = s->context.leads;
    self->from = s;
    self->step = s->steps;
    self->is_by_lines = out->about.has_options;
    cutter_start(&self->cut, s->input.in, &self->base.dialect, s->input.limit);
    self->cut.line = s->input.line;

    s->data_ahead = 1;
    out->kind = STEP_COPY;
    out->data = &self->base;
    return 0;
}

size_t data_count_copies(const char *text, size_t length, const sql_context *context)
{
    tokenizer from = tokenizer_start(text, length, context);
    bool is_first = true, is_copy = false, follows_from = false;
    size_t count = 0, depth = 0;

    for (token tok = token_next(&from); tok.kind != TOKEN_END; tok = token_next(&from)) {
        /* The server takes either word for the client's side of the connection. */
        count += follows_from && token_is_among(tok, "stdin stdout");
        if (is_first)
            is_copy = token_is_word(tok, "copy");
        depth += token_is_symbol(tok, '(');
        depth -= depth && token_is_symbol(tok, ')');
        follows_from = is_copy && depth == 0 && token_is_word(tok, "from");
        is_first = depth == 0 && token_is_symbol(tok, ';');
    }
    return count;
}
