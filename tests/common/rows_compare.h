/* Runs the cutter, the splitter and the text writer beside the reference reader. */
#ifndef PGHAUL_TESTS_ROWS_COMPARE_H
#define PGHAUL_TESTS_ROWS_COMPARE_H

#include <stdio.h>

#include "formats/base/bytes.h"
#include "formats/rows/text_writer.h"
#include "tests/common/rows_reference.h"
#include "tests/common/trickle.h"

typedef struct trial {
    uint64_t seed; /* that the rest was drawn from */
    dialect dialect;
    cut_limit limit;
    uint64_t record_limit;
    size_t read_size;
    classify_fn cut_with, split_with;
    bool undoes; /* each batch is cut, taken back and cut again */
} trial;

#define AGREE(t, condition) agree(t, condition, #condition)

static inline void agree(const trial *t, bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "the readers disagree, with seed %llu: %s\n", (unsigned long long)t->seed,
            condition);
    abort();
}

static inline dialect random_dialect(uint64_t *seed, row_format format)
{
    static const char *const nulls[] = {"", "\\N", "N", "a a", "\\0"};
    dialect d = dialect_default(format);
    error err;

    if (random_below(seed, 3) == 0)
        return d;
    do {
        d.delimiter = ",\t| ;"[random_below(seed, 5)];
        d.null = nulls[random_below(seed, COUNT_OF(nulls))];
        d.leads = random_below(seed, 2) ? LEADS_NONE : (lead_rule)random_below(seed, 3);
        if (format == ROWS_CSV) {
            d.quote = "\"\"\"'| "[random_below(seed, 6)];
            d.escape = d.quote;
            if (random_below(seed, 2))
                d.escape = "\\\\\", "[random_below(seed, 5)];
        }
    } while (dialect_check(&d, &err));
    return d;
}

static inline classify_fn random_classifier(uint64_t *seed)
{
    classify_fn found = classifier_at(random_below(seed, 3));

    return found ? found : classify_portable;
}

static inline trial random_trial(uint64_t seed, row_format format)
{
    static const size_t sizes[] = {0, 0, 1, 2, 3, 7, 63, 64, 65, 1000, 4097};
    trial t = {.seed = seed};

    t.dialect = random_dialect(&seed, format);
    t.limit.records = sizes[random_below(&seed, 6)];
    t.limit.bytes = random_below(&seed, 2) ? 0 : sizes[random_below(&seed, COUNT_OF(sizes))];
    t.record_limit = random_below(&seed, 8) ? UINT32_MAX : 2 + random_below(&seed, 200);
    t.read_size = sizes[random_below(&seed, COUNT_OF(sizes))];
    t.cut_with = random_classifier(&seed);
    t.split_with = random_classifier(&seed);
    t.undoes = random_below(&seed, 4) == 0;
    return t;
}

/* A character cut short by a line ending or a tab is written so that the server refuses it. */
static inline bool may_hold_broken_character(const trial *t, const field *ours)
{
    for (size_t i = 1; i < ours->length && t->dialect.leads != LEADS_NONE; i++)
        if ((unsigned char)ours->text[i - 1] >= 0x80 && (unsigned char)ours->text[i] <= '\r')
            return true;
    return false;
}

static inline void compare_written(const trial *t, const field *ours, const reference *ref)
{
    char *text = malloc(2 * (size_t)ours->length + 2);
    reference back = {dialect_default(ROWS_TEXT), .data = text};

    AGREE(t, text != NULL);
    back.dialect.leads = t->dialect.leads;
    back.length = (size_t)(write_text_field(text, ours, t->dialect.leads) - text);
    reference_field(&back);
    AGREE(t, back.record_ended && back.content_end == back.length && !back.has_marker);
    AGREE(t, back.kind == ref->kind);
    AGREE(t,
          back.kind == FIELD_NULL || holds_bytes(&back.value, ref->value.data, ref->value.length));
    buffer_free(&back.value);
    free(text);
}

static inline void compare_row(const trial *t, const row *ours, reference *ref)
{
    size_t start = ref->at;

    AGREE(t, ours->line == ref->line);
    for (reference_begin_record(ref); !ref->record_ended;) {
        reference_field(ref);
        AGREE(t, ref->count <= ours->count);
        if (ref->count > MAX_FIELDS)
            continue;

        const field *value = &ours->fields[ref->count - 1];
        AGREE(t, value->kind == ref->kind);
        AGREE(t,
              value->kind != FIELD_VALUE || holds_bytes(&ref->value, value->text, value->length));
        if (ref->fault == FAULT_NONE && !may_hold_broken_character(t, value))
            compare_written(t, value, ref);
    }
    AGREE(t, !ref->has_marker && ref->content_end - start <= t->record_limit);
    AGREE(t, ours->count == ref->count);
    AGREE(t, ours->raw_length == ref->at - start);
    AGREE(t, memcmp(ours->raw, ref->data + start, ours->raw_length) == 0);
    AGREE(t, ours->blank == (ref->content_end == start));
    AGREE(t, ours->stray_quote == ref->stray_quote);
    AGREE(t, ours->fault == ref->fault && ours->fault_field == ref->fault_field);
}

static inline void compare_batch(const trial *t, const cutter *cut, const batch *b, reference *ref)
{
    static splitter split;
    size_t start = ref->at;
    uint64_t rows = 0;
    bool full = false;
    error err;
    row ours;

    AGREE(t, b->first_line == ref->line);
    AGREE(t, splitter_start(&split, b, &cut->dialect, t->split_with, &err) == 0);
    while (splitter_next(&ours, &split)) {
        AGREE(t, !full);
        compare_row(t, &ours, ref);
        full = ++rows == t->limit.records || (t->limit.bytes && ref->at - start >= t->limit.bytes);
    }
    splitter_free(&split);
    AGREE(t, full || cut->ended);
    AGREE(t, b->records == rows && b->lines == ref->line - b->first_line);
    AGREE(t, b->unterminated == (rows && ref->ending == LINE_END_UNKNOWN));
}

static inline bool is_marker_line(const reference *before, const reference *after)
{
    return after->has_marker && after->content_end == before->at + 2;
}

/* The cutter may fail only for a record that is too long, or that holds a misplaced marker. */
static inline void compare_failure(const trial *t, const error *err, reference ref)
{
    for (;;) {
        reference after = reference_look_ahead(&ref);

        AGREE(t, ref.at < ref.length && !is_marker_line(&ref, &after));
        if (after.has_marker || after.content_end - ref.at > t->record_limit)
            break;
        ref = after;
    }
    AGREE(t, err->line == ref.line);
}

static inline void compare_end(const trial *t, const cutter *cut, reference ref)
{
    buffer rest = {0};
    error err;

    AGREE(t, cut->bytes == ref.at);
    if (cut->saw_marker) {
        reference after = reference_look_ahead(&ref);

        AGREE(t, is_marker_line(&ref, &after));
        ref = after;
    }
    AGREE(t, cut->saw_marker || ref.at == ref.length);
    AGREE(t, cut->line == ref.line && cut->in->position == ref.at);
    AGREE(t, stream_fill(&rest, cut->in, ref.length + 1, &err) == 0);
    AGREE(t, holds_bytes(&rest, ref.data + ref.at, ref.length - ref.at));
    buffer_free(&rest);
}

static inline int cut_for_trial(batch *out, const trial *t, cutter *cut, error *err)
{
    uint64_t position = cut->in->position;

    if (t->undoes) {
        if (cutter_next(out, cut, (cut_limit){.records = 3}, err))
            return -1;
        AGREE(t, cutter_undo(cut, out, err) == 0);
        AGREE(t, cut->in->position == position);
    }
    return cutter_next(out, cut, t->limit, err);
}

/* Aborts at the first disagreement. */
static inline void compare_readers(const trial *t, const char *data, size_t length)
{
    reference ref = reference_start(data, length, &t->dialect);
    stream *in = trickle_open(data, length, t->read_size);
    uint64_t records = 0;
    batch b = {0};
    cutter cut;
    error err;
    int status;

    cutter_start(&cut, in, &t->dialect, t->record_limit);
    cut.classify = t->cut_with;
    while ((status = cut_for_trial(&b, t, &cut, &err)) == 0 && b.records) {
        AGREE(t, b.first_record == records);
        compare_batch(t, &cut, &b, &ref);
        records += b.records;
    }
    if (status)
        compare_failure(t, &err, ref);
    else
        compare_end(t, &cut, ref);
    buffer_free(&b.data);
    buffer_free(&ref.value);
    stream_close(in);
}

/* The input's first two bytes choose the dialect and the limits. */
static inline void compare_readers_on_fuzz(row_format format, const uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    trial t = random_trial((uint64_t)data[0] << 8 | data[1], format);
    compare_readers(&t, (const char *)data + 2, size - 2);
}

#endif
