/* What a script's steps say, as one string that a test can compare. */
#ifndef PGHAUL_TESTS_TRANSCRIPT_H
#define PGHAUL_TESTS_TRANSCRIPT_H

#include <inttypes.h>

#include "formats/dump/sources.h"
#include "tests/common/trickle.h"

typedef struct reading {
    size_t piece; /* the most that one read yields; 0 is no limit */
    cut_limit batches;
    bool skips_data, shows_lines;
    dump_options opts;
} reading;

/*
 * `steps` has each step followed by "|", and then "!" if the dump failed. A statement is its text,
 * a COPY's rows follow it in braces, and any other step is in angle brackets.
 */
typedef struct transcript {
    buffer steps;
    buffer script; /* the remarks, statements and data, with a bare \connect for each */
    buffer refusal;
    error failure; /* the last, of the dump or of some data */
} transcript;

static inline void transcript_free(transcript *t)
{
    buffer_free(&t->steps);
    buffer_free(&t->script);
    buffer_free(&t->refusal);
}

static inline void transcribe_data(transcript *t, dump_data *data, const reading *how)
{
    size_t before = t->steps.length;
    batch rows = {0};
    int status;

    buffer_putc(&t->steps, '{');
    buffer_putc(&t->script, '\n');
    while ((status = data->next(&rows, data, how->batches, &t->failure)) == 0 && rows.records) {
        buffer_append(&t->steps, rows.data.data, rows.data.length);
        buffer_append(&t->script, rows.data.data, rows.data.length);
    }
    if (status) {
        t->steps.length = before + 1;
        buffer_puts(&t->steps, data->is_fatal ? "fatal" : "failed");
    }
    buffer_putc(&t->steps, '}');
    buffer_puts(&t->script, "\\.\n");
    buffer_free(&rows.data);
}

static inline void transcribe_step(transcript *t, const step *st, const reading *how)
{
    if (how->shows_lines)
        buffer_printf(&t->steps, "%" PRIu64 ":", st->line);
    if (st->kind == STEP_SQL || st->kind == STEP_COPY) {
        buffer_append(&t->steps, st->text, st->length);
        buffer_puts(&t->script, st->text);
    } else if (st->kind == STEP_CONNECT) {
        buffer_printf(&t->steps, "<%s as %s>", st->text ? st->text : "*",
                      st->user ? st->user : "*");
        buffer_printf(&t->script, "\\connect %s\n", st->text ? st->text : "-");
    } else if (st->kind == STEP_ECHO) {
        buffer_printf(&t->steps, "<echo %s>", st->text);
    } else if (st->kind == STEP_REFUSED) {
        buffer_puts(&t->steps, "<refused>");
        buffer_puts(&t->refusal, st->text);
    } else {
        buffer_puts(&t->steps, st->kind == STEP_STOP_ON_ERROR ? "<stop>" : "<go on>");
    }
    if (st->kind == STEP_COPY && !how->skips_data)
        transcribe_data(t, st->data, how);
    if (st->kind == STEP_COPY)
        st->data->close(st->data);
    buffer_putc(&t->steps, '|');
}

/* Takes the stream over, and returns whether the dump was whole. */
static inline bool transcribe_stream(transcript *t, stream *in, const reading *how)
{
    dump *d;
    step st;
    int status;

    transcript_free(t);
    t->failure = (error){0};
    if (script_open(&d, in, &(sql_context){0}, &how->opts, &t->failure))
        abort();
    while ((status = dump_next(&st, d, &t->failure)) == 0) {
        buffer_puts(&t->script, st.remark ? st.remark : "");
        if (st.kind == STEP_END)
            break;
        transcribe_step(t, &st, how);
    }
    buffer_puts(&t->steps, status ? "!" : "");
    d->close(d);
    return status == 0;
}

static inline bool transcribe(transcript *t, const char *text, size_t length, const reading *how)
{
    return transcribe_stream(t, trickle_open(text, length, how->piece), how);
}

#endif
