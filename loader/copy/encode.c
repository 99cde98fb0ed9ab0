#include "loader/copy/encode.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/rows/text_writer.h"
#include "formats/types/encoders.h"
#include "formats/types/output.h"
#include "loader/copy/record_fault.h"
#include "loader/ledger/resume_cursor.h"

#define QUOTED_VALUE_LIMIT 60

static int fail_not_binary(const row *bad, const input_file *from, const copy_column *column,
                           error *err)
{
    const field *value = &bad->fields[column->field];
    bool cut = value->length > QUOTED_VALUE_LIMIT;

    error_set(err, "\"%.*s%s\" can't be sent as binary %s",
              cut ? QUOTED_VALUE_LIMIT : (int)value->length, value->text, cut ? "..." : "",
              column->info->type_name);
    error_hint(err, "leave out --wire binary, and the server will judge the value");
    return record_fail_at(bad, from, column->field, err);
}

static uint64_t number_row(const row *r, const input_file *from)
{
    return ((uint64_t)from->number << ROW_NUMBER_LINE_BITS) + r->line;
}

static size_t row_overhead(const copy_plan *plan)
{
    return 2 + (plan->column_count + 2) * (4 + ENCODE_GROWTH);
}

/* At least the length of all its fields together, and of its record if that is kept. */
static size_t row_size(const encoder *enc, const row *r, const copy_plan *plan)
{
    return (r->raw_length << plan->keeps_record) + enc->split.growth;
}

int encode_spell_row(splitter *split, buffer *texts, const input_file *from, error *err)
{
    const copy_plan *plan = from->plan;
    size_t length = 0;

    if (!dialect_names_fields(&from->dialect))
        return 0;
    buffer_clear(texts);
    for (size_t i = 0; i < plan->field_count; i++) {
        field *value = &split->fields[i];
        size_t start = texts->length;

        if (value->kind != FIELD_BINARY)
            continue;
        output_binary(texts, &plan->fields[i]->shape, value->text, value->length, false);
        value->length = (uint32_t)(texts->length - start);
    }
    if (buffer_check(texts, err))
        return -1;

    /* Only now does the buffer stay where it is. */
    for (field *value = split->fields; value < split->fields + plan->field_count; value++) {
        if (value->kind != FIELD_BINARY)
            continue;
        *value = (field){texts->data + length, value->length, FIELD_VALUE};
        length += value->length;
    }
    split->growth += length;
    return 0;
}

/*
 * For a column whose encoder has declined. The row so far ends at `out`, past the data's length.
 * Returns where it ends now, with room for the rest of it, or NULL. The data may have moved.
 */
static __attribute__((noinline, cold)) char *write_compound(encoder *enc, const char *out,
                                                            const row *r, const input_file *from,
                                                            const copy_column *column)
{
    buffer *data = &enc->data;
    const type_tree *type = &column->info->shape;
    const field *value = &r->fields[column->field];
    size_t row_start = data->length;

    if (type->encode != compound_decline)
        return NULL;
    data->length = (size_t)(out - data->data);

    bool is_written = compound_append(data, type, value->text, value->length, &column->context) &&
                      buffer_reserve(data, row_overhead(from->plan) + row_size(enc, r, from->plan));
    char *end = data->data + data->length;

    data->length = row_start;
    return is_written ? end : NULL;
}

/* Returns NULL, or the column whose encoder declined. */
static const copy_column *write_binary_row(encoder *enc, const row *r, const input_file *from)
{
    buffer *data = &enc->data;
    const copy_plan *plan = from->plan;
    const copy_column *last = plan->columns + plan->column_count;
    const field *fields = r->fields;
    char *out = data->data + data->length;

    put_be16(out, (uint16_t)(plan->column_count + plan->is_numbered + plan->keeps_record));
    out += 2;
    for (const copy_column *column = plan->columns; column < last; column++) {
        const field *value = &fields[column->field];
        ptrdiff_t length;

        if (value->kind == FIELD_NULL) {
            put_be32(out, UINT32_MAX);
            out += 4;
            continue;
        }
        if (value->kind == FIELD_VALUE)
            length = column->encode(out + 4, value->text, value->length, &column->context);
        else if (value->kind == FIELD_BINARY)
            length = encode_text(out + 4, value->text, value->length, NULL);
        else
            return column;
        if (length == ENCODE_DECLINED) {
            out = write_compound(enc, out, r, from, column);
            if (!out)
                return column;
            continue;
        }
        put_be32(out, (uint32_t)length);
        out += 4 + length;
    }
    if (plan->is_numbered) {
        put_be32(out, 8);
        put_be64(out + 4, number_row(r, from));
        out += 12;
    }
    if (plan->keeps_record) {
        put_be32(out, (uint32_t)r->raw_length);
        memcpy(out + 4, r->raw, r->raw_length);
        out += 4 + r->raw_length;
    }
    data->length = (size_t)(out - data->data);
    return NULL;
}

static char *write_text_record(char *out, const row *r)
{
    static const char digits[] = "0123456789abcdef";

    out = stpcpy(out, "\t\\\\x");
    for (size_t i = 0; i < r->raw_length; i++) {
        *out++ = digits[(unsigned char)r->raw[i] >> 4];
        *out++ = digits[(unsigned char)r->raw[i] & 15];
    }
    return out;
}

static void write_text_row(buffer *data, const row *r, const input_file *from)
{
    const copy_plan *plan = from->plan;
    char *out = data->data + data->length;

    for (size_t i = 0; i < plan->column_count; i++) {
        if (i)
            *out++ = '\t';
        out = write_text_field(out, &r->fields[plan->columns[i].field], from->dialect.leads);
    }
    if (plan->is_numbered)
        out += sprintf(out, "\t%" PRIu64, number_row(r, from));
    if (plan->keeps_record)
        out = write_text_record(out, r);
    *out++ = '\n';
    data->length = (size_t)(out - data->data);
}

static int refuse_row(encoder *enc, const row *bad, const input_file *from, error *err)
{
    record_explain(bad, from, err);
    if (!enc->hooks || !input_format_of(&from->dialect)->can_reject(bad, &from->dialect))
        return -1;
    return enc->hooks->reject(enc->hooks, bad, err);
}

/* The row's text goes after the batch's data, and is taken away again. */
static int judge_row(bool *is_bad, encoder *enc, const row *r, const input_file *from,
                     const copy_column *column, error *err)
{
    size_t offset = enc->data.length;

    if (encode_spell_row(&enc->split, &enc->texts, from, err))
        return -1;
    if (!buffer_reserve(&enc->data, row_overhead(from->plan) + 2 * row_size(enc, r, from->plan)))
        return error_no_memory(err);
    write_text_row(&enc->data, r, from);

    size_t length = enc->data.length - offset;
    enc->data.length = offset;
    return enc->hooks->judge(is_bad, enc->hooks, r, column, enc->data.data + offset, length, err);
}

/* Goes on to the source's value format number `end`. Sets *is_bad if the row has been set aside. */
static int normalize_row(bool *is_bad, encoder *enc, const row *r, const input_file *from,
                         size_t end, error *err)
{
    size_t first = enc->normalized;

    if (first == end)
        return 0;
    if (first == 0) {
        if (normalize_begin_row(&enc->norm, r, number_row(r, from) > enc->tallied, err))
            return -1;
        if (enc->norm.is_tallied)
            enc->tallied = number_row(r, from);
    }
    enc->normalized = end;
    if (normalize_fields(&enc->norm, first, end, err) == 0)
        return 0;
    *is_bad = true;
    error_at(err, from->name, r->line);
    return enc->hooks ? enc->hooks->reject(enc->hooks, r, err) : -1;
}

static int apply_row_check(bool *is_bad, encoder *enc, const row *r, const input_file *from,
                           error *err)
{
    if (encode_spell_row(&enc->split, &enc->texts, from, err) ||
        from->check->check(is_bad, from->check, r, from, err))
        return -1;
    if (!*is_bad)
        return 0;
    error_at(err, from->name, r->line);
    return enc->hooks ? enc->hooks->reject(enc->hooks, r, err) : -1;
}

/* Sets *is_bad if the row has been set aside. The server sees no row that isn't all normalized. */
static int check_row(bool *is_bad, encoder *enc, const row *r, const input_file *from,
                     bool is_binary, error *err)
{
    const value_formats *all = &from->formats;
    reject_hooks *hooks = enc->hooks;
    bool is_lazy = is_binary && !from->check;

    *is_bad = !source_take_row(from, r, &enc->split);
    if (*is_bad)
        return refuse_row(enc, r, from, err);
    enc->normalized = 0;
    if (normalize_row(is_bad, enc, r, from, is_lazy ? all->eager_count : all->count, err) ||
        (from->check && !*is_bad && apply_row_check(is_bad, enc, r, from, err)))
        return -1;
    if (*is_bad || !hooks || !hooks->suspects || !hooks->suspects(hooks, r))
        return 0;
    if (normalize_row(is_bad, enc, r, from, all->count, err))
        return -1;
    return *is_bad ? 0 : judge_row(is_bad, enc, r, from, NULL, err);
}

static bool is_declined(const encoded_batch *rows)
{
    return rows->oddities[ODDITY_DECLINED].line != 0;
}

/* Declines the batch, unless the row has been set aside. */
static int decline_row(encoded_batch *out, encoder *enc, const row *r, const input_file *from,
                       const copy_column *column, error *err)
{
    bool is_bad = false;

    if (enc->hooks && judge_row(&is_bad, enc, r, from, column, err))
        return -1;
    if (is_bad)
        return 0;
    oddity_note(out->oddities, ODDITY_DECLINED, r->line, column->info);
    return from->plan->wire == WIRE_BINARY ? fail_not_binary(r, from, column, err) : 0;
}

/* Sets *is_left_out if the row has been set aside, or has made the batch text. */
static int write_binary(bool *is_left_out, encoded_batch *out, encoder *enc, const row *r,
                        const input_file *from, error *err)
{
    const copy_column *declined;

    while ((declined = write_binary_row(enc, r, from))) {
        if (enc->normalized == from->formats.count) {
            *is_left_out = true;
            return decline_row(out, enc, r, from, declined, err);
        }
        if (normalize_row(is_left_out, enc, r, from, from->formats.count, err))
            return -1;
        if (*is_left_out)
            break;
    }
    return 0;
}

/* Sets *is_skipped for a header. A single column of text may well hold its own name. */
static __attribute__((noinline, cold)) int take_header(bool *is_skipped, encoded_batch *out,
                                                       const row *r, const input_file *from,
                                                       header_repeat repeat, error *err)
{
    const copy_plan *plan = from->plan;

    if (repeat == REPEAT_REORDERED) {
        error_set(err, "the header is repeated here with its names in another order");
        error_hint(err, "load the parts as separate files, each under its own header");
        return error_at(err, from->name, r->line);
    }
    *is_skipped = plan->field_count > 1 || !plan->fields[0]->takes_empty;
    oddity_note(out->oddities, *is_skipped ? ODDITY_REPEATED_HEADER : ODDITY_HEADER_AS_ROW, r->line,
                NULL);
    return 0;
}

static void note_quotes(encoded_batch *out, const row *r)
{
    if (r->is_quoted)
        oddity_note(out->oddities, ODDITY_QUOTED, r->line, NULL);
    if (r->stray_quote)
        oddity_note(out->oddities, ODDITY_STRAY_QUOTE, r->line, NULL);
    if (r->holds_rows)
        oddity_note(out->oddities, ODDITY_QUOTED_ROWS, r->line, NULL);
}

/* Stops early, and declines the batch, at a value that can't be binary. */
static int write_rows(encoded_batch *out, encoder *enc, const batch *in, const input_file *from,
                      error *err)
{
    const copy_plan *plan = from->plan;
    const input_format *format = input_format_of(&from->dialect);
    reject_hooks *second_pass = is_declined(out) ? enc->hooks : NULL;
    buffer *places = enc->hooks ? enc->hooks->places : NULL;
    size_t overhead = row_overhead(plan);
    uint64_t expected_line = 0;
    row r;

    out->rows = out->skipped = 0;
    buffer_clear(&enc->data);
    buffer_clear(&enc->runs);
    if (places)
        buffer_clear(places);
    if (format->start_rows(&enc->split, in, &from->dialect, err))
        return -1;
    while (format->next_row(&r, &enc->split)) {
        size_t offset = enc->data.length;
        header_repeat repeat = known_header_match(&from->header, &r);
        bool is_skipped = input_format_skips(format, &r, &from->dialect, plan->field_count);
        bool is_bad;

        if (repeat != REPEAT_NONE && take_header(&is_skipped, out, &r, from, repeat, err))
            return -1;
        if (is_skipped) {
            out->skipped++;
            continue;
        }
        if (second_pass && second_pass->has(second_pass, &r))
            continue;
        if (check_row(&is_bad, enc, &r, from, out->binary, err))
            return -1;
        if (is_bad)
            continue;
        note_quotes(out, &r);
        if (!out->binary && encode_spell_row(&enc->split, &enc->texts, from, err))
            return -1;
        if (!buffer_reserve(&enc->data,
                            overhead + (out->binary ? 1 : 2) * row_size(enc, &r, from->plan)))
            return error_no_memory(err);
        if (!out->binary)
            write_text_row(&enc->data, &r, from);
        else if (write_binary(&is_bad, out, enc, &r, from, err))
            return -1;
        if (is_bad && is_declined(out))
            return 0;
        if (is_bad)
            continue;
        if (r.line != expected_line)
            buffer_append(&enc->runs, &(line_run){out->rows, r.line, from->name}, sizeof(line_run));
        if (places)
            buffer_append(places, &(row_place){offset, r.raw, r.raw_length, r.line},
                          sizeof(row_place));
        expected_line = r.line + 1;
        out->rows++;
    }
    out->data = enc->data.data;
    out->length = enc->data.length;
    return 0;
}

/* Whether a batch is what the server would be sent anyway, and the server makes every check. */
static bool can_pass_through(const encoded_batch *out, const encoder *enc, const batch *in,
                             const input_file *from)
{
    const input_format *format = input_format_of(&from->dialect);

    if (!from->trusts_server || from->check || enc->hooks || !from->plan->in_order)
        return false;
    if (out->binary)
        return in->is_binary && from->formats.eager_count == 0;
    return from->formats.count == 0 && from->header.count == 0 && format->is_copy_text &&
           format->is_copy_text(in, &from->dialect);
}

static int write_batch(encoded_batch *out, encoder *enc, const batch *in, const input_file *from,
                       bool is_binary, error *err)
{
    out->binary = is_binary;
    if (!can_pass_through(out, enc, in, from))
        return write_rows(out, enc, in, from, err);
    buffer_clear(&enc->runs);
    buffer_append(&enc->runs, &(line_run){0, in->first_line, from->name}, sizeof(line_run));
    out->data = in->data.data;
    out->length = in->data.length;
    out->rows = in->records;
    return 0;
}

int encode_batch(encoded_batch *out, encoder *enc, const batch *in, const input_file *from,
                 error *err)
{
    *out = (encoded_batch){.plan = from->plan, .input_bytes = in->data.length};
    out->binary = from->plan->wire != WIRE_TEXT;
    if (normalize_begin_batch(&enc->norm, &from->formats, &enc->split, out->oddities, err))
        return -1;
    out->tallies = (const guess_counts *)(const void *)enc->norm.tallies.data;
    if (from->unit)
        out->range = cursor_range(in, from->unit, from->seed);
    if (out->binary && write_batch(out, enc, in, from, true, err))
        return -1;
    if ((!out->binary || is_declined(out)) && write_batch(out, enc, in, from, false, err))
        return -1;
    out->runs = (const line_run *)(const void *)enc->runs.data;
    out->run_count = enc->runs.length / sizeof(line_run);
    return buffer_check(&enc->runs, err);
}

void encoder_free(encoder *enc)
{
    splitter_free(&enc->split);
    buffer_free(&enc->data);
    buffer_free(&enc->runs);
    buffer_free(&enc->texts);
    normalizer_free(&enc->norm);
}
