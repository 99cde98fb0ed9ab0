/* Reads CSV and COPY text a byte at a time. It shares no logic with the scanner. */
#ifndef PGHAUL_TESTS_ROWS_REFERENCE_H
#define PGHAUL_TESTS_ROWS_REFERENCE_H

#include <stdlib.h>
#include <string.h>

#include "formats/rows/splitter.h"

typedef struct reference {
    dialect dialect;
    const char *data;
    size_t length, at;
    uint64_t line;

    /* Of the field that was read last. */
    buffer value; /* with every escape decoded */
    field_kind kind;

    /* Of the record, so far. */
    size_t count;
    bool record_ended;
    size_t content_end;
    line_end ending;
    bool stray_quote, has_marker;
    row_fault fault;
    size_t fault_field;
} reference;

static inline int reference_peek(const reference *ref)
{
    return ref->at < ref->length ? (unsigned char)ref->data[ref->at] : -1;
}

static inline void reference_fault(reference *ref, row_fault fault)
{
    if (ref->fault == FAULT_NONE || fault == FAULT_OPEN_QUOTE) {
        ref->fault = fault;
        ref->fault_field = ref->count;
    }
}

/* Adds one character to the value. A line ending is never the second byte of one. */
static inline void reference_keep(reference *ref)
{
    int c = reference_peek(ref);
    bool is_kana = ref->dialect.leads == LEADS_SHIFT_JIS && c >= 0xa1 && c <= 0xdf;
    int bytes = ref->dialect.leads != LEADS_NONE && c >= 0x80 && !is_kana ? 2 : 1;

    do {
        if (c == '\0')
            reference_fault(ref, FAULT_NUL);
        ref->line += c == (ref->dialect.line_end == LINE_END_CR ? '\r' : '\n');
        buffer_putc(&ref->value, ref->data[ref->at++]);
        c = reference_peek(ref);
    } while (--bytes && c != -1 && c != '\n' && c != '\r');
}

static inline bool reference_at_separator(const reference *ref)
{
    int c = reference_peek(ref);

    return c == -1 || c == '\n' || c == '\r' || c == ref->dialect.delimiter;
}

/* Reads from an opening quote to just after the quote that closes it. */
static inline void reference_quoted(reference *ref)
{
    const dialect *d = &ref->dialect;

    for (ref->at++; ref->at < ref->length; reference_keep(ref)) {
        const char *next = ref->data + ref->at;

        if (next[0] == d->escape && ref->at + 1 < ref->length &&
            (next[1] == d->quote || next[1] == d->escape)) {
            ref->at++;
        } else if (next[0] == d->quote) {
            ref->at++;
            return;
        }
    }
    reference_fault(ref, FAULT_OPEN_QUOTE);
}

/* Returns whether any of the field was quoted. */
static inline bool reference_csv_field(reference *ref)
{
    bool quoted = false, may_open = true, has_more = false;

    while (!reference_at_separator(ref)) {
        int c = reference_peek(ref);

        if (c == ref->dialect.quote && may_open) {
            reference_quoted(ref);
            has_more |= quoted;
            quoted = true;
        } else {
            ref->stray_quote |= c == ref->dialect.quote;
            has_more |= quoted && c != ' ' && c != '\t';
            may_open = may_open && !quoted && c == ' ';
            reference_keep(ref);
        }
    }
    if (has_more)
        reference_fault(ref, FAULT_AFTER_QUOTE);
    return quoted;
}

/* Takes up to `most` of the given digits as one byte. False if there are none. */
static inline bool reference_number(reference *ref, size_t skip, const char *digits, int base,
                                    size_t most)
{
    char text[4] = "";
    size_t count = 0;

    for (size_t at = ref->at + skip; count < most && at < ref->length; at++) {
        if (!ref->data[at] || !strchr(digits, ref->data[at]))
            break;
        text[count++] = ref->data[at];
    }
    if (count == 0)
        return false;

    long byte = strtol(text, NULL, base) % 256;
    if (byte == 0 || byte > 127)
        ref->kind = FIELD_ESCAPED;
    buffer_putc(&ref->value, (char)byte);
    ref->at += skip + count;
    return true;
}

static inline void reference_escape(reference *ref)
{
    static const char controls[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    int c = reference_peek(ref);

    ref->has_marker |= c == '.';
    if (c == -1) {
        reference_fault(ref, FAULT_LAST_BACKSLASH);
    } else if (controls[c]) {
        buffer_putc(&ref->value, controls[c]);
        ref->at++;
    } else if (!reference_number(ref, 0, "01234567", 8, 3) &&
               !(c == 'x' && reference_number(ref, 1, "0123456789abcdefABCDEF", 16, 2))) {
        reference_keep(ref);
    }
}

static inline void reference_text_field(reference *ref)
{
    while (!reference_at_separator(ref)) {
        if (reference_peek(ref) == '\\') {
            ref->at++;
            reference_escape(ref);
        } else {
            reference_keep(ref);
        }
    }
}

static inline void reference_end_record(reference *ref)
{
    int c = reference_peek(ref);

    ref->record_ended = true;
    ref->content_end = ref->at;
    ref->line++;
    if (c == -1)
        return;
    ref->at++;
    ref->ending = c == '\n' ? LINE_END_LF : LINE_END_CR;
    if (c == '\r' && reference_peek(ref) == '\n') {
        ref->at++;
        ref->ending = LINE_END_CRLF;
    }
    if (ref->dialect.format == ROWS_TEXT && ref->ending != ref->dialect.line_end)
        reference_fault(ref, FAULT_LINE_END);
}

/* Reads a field and its separator. */
static inline void reference_field(reference *ref)
{
    const dialect *d = &ref->dialect;
    size_t start = ref->at;
    bool quoted = false;

    buffer_clear(&ref->value);
    ref->kind = FIELD_VALUE;
    if (d->format == ROWS_CSV)
        quoted = reference_csv_field(ref);
    else
        reference_text_field(ref);
    if (!quoted && ref->at - start == strlen(d->null) &&
        memcmp(ref->data + start, d->null, ref->at - start) == 0)
        ref->kind = FIELD_NULL;

    if (reference_peek(ref) == d->delimiter)
        ref->at++;
    else
        reference_end_record(ref);
    ref->count++;
}

static inline void reference_begin_record(reference *ref)
{
    *ref =
        (reference){ref->dialect, ref->data, ref->length, ref->at, ref->line, .value = ref->value};
}

/* Reads the next record, and returns the state after it. `ref` stays where it is. */
static inline reference reference_look_ahead(const reference *ref)
{
    reference ahead = *ref;

    ahead.value = (buffer){0};
    reference_begin_record(&ahead);
    while (!ahead.record_ended)
        reference_field(&ahead);
    buffer_free(&ahead.value);
    return ahead;
}

/* The caller frees `value`. */
static inline reference reference_start(const char *data, size_t length, const dialect *d)
{
    reference ref = {*d, data, length, .line = 1};

    ref.dialect.line_end = reference_look_ahead(&ref).ending;
    return ref;
}

#endif
