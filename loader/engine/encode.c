#include "loader/engine/encode.h"

#include "formats/base/bytes.h"
#include "formats/rows/text_writer.h"

#define QUOTED_VALUE_LIMIT 60

static int fail_at(const row *bad, const source *from, size_t index, error *err)
{
    const copy_plan *plan = from->plan;

    if (index < plan->field_count && plan->fields[index])
        error_column(err, plan->fields[index]->name);
    return error_at(err, from->name, bad->line);
}

static int fail_bad_row(const row *bad, const source *from, error *err)
{
    size_t expected = from->plan->field_count;

    if (bad->fault != FAULT_NONE) {
        row_explain_fault(bad, err);
        return fail_at(bad, from, bad->fault_field, err);
    }
    if (bad->count < expected) {
        error_set(err, "missing data: the row has %zu field%s, not %zu", bad->count,
                  bad->count == 1 ? "" : "s", expected);
        return fail_at(bad, from, bad->count, err);
    }
    error_set(err, "extra data after the last column: the row has %zu field%s, not %zu", bad->count,
              bad->count == 1 ? "" : "s", expected);
    return fail_at(bad, from, expected - 1, err);
}

static int fail_not_binary(const row *bad, const source *from, const copy_column *column,
                           error *err)
{
    const field *value = &bad->fields[column->field];
    bool cut = value->length > QUOTED_VALUE_LIMIT;

    error_set(err, "\"%.*s%s\" can't be sent as binary %s",
              cut ? QUOTED_VALUE_LIMIT : (int)value->length, value->text, cut ? "..." : "",
              column->info->type_name);
    error_hint(err, "leave out --wire binary, and the server will judge the value");
    return fail_at(bad, from, column->field, err);
}

/* Returns NULL, or the column whose encoder declined. */
static const copy_column *write_binary_row(buffer *data, const row *r, const copy_plan *plan)
{
    const copy_column *last = plan->columns + plan->column_count;
    const field *fields = r->fields;
    char *out = data->data + data->length;

    put_be16(out, (uint16_t)plan->column_count);
    out += 2;
    for (const copy_column *column = plan->columns; column < last; column++) {
        const field *value = &fields[column->field];
        ptrdiff_t length;

        if (value->kind == FIELD_NULL) {
            put_be32(out, UINT32_MAX);
            out += 4;
            continue;
        }
        if (value->kind == FIELD_ESCAPED)
            return column;
        length = column->encode(out + 4, value->text, value->length, &column->context);
        if (length == ENCODE_DECLINED)
            return column;
        put_be32(out, (uint32_t)length);
        out += 4 + length;
    }
    data->length = (size_t)(out - data->data);
    return NULL;
}

static void write_text_row(buffer *data, const row *r, const source *from)
{
    const copy_plan *plan = from->plan;
    char *out = data->data + data->length;

    for (size_t i = 0; i < plan->column_count; i++) {
        if (i)
            *out++ = '\t';
        out = write_text_field(out, &r->fields[plan->columns[i].field], from->dialect.leads);
    }
    *out++ = '\n';
    data->length = (size_t)(out - data->data);
}

static bool fits_plan(const row *r, const copy_plan *plan)
{
    return r->fault == FAULT_NONE &&
           (r->count == plan->field_count || (plan->field_count == 0 && r->blank));
}

/* Stops early, with out->declined_column set, at a value that can't be binary. */
static int write_rows(payload *out, encoder *enc, const batch *in, const source *from, error *err)
{
    const copy_plan *plan = from->plan;
    bool skips_blanks = from->dialect.format == ROWS_CSV && plan->field_count > 1;
    size_t overhead = 2 + plan->column_count * (4 + ENCODE_GROWTH);
    uint64_t expected_line = 0;
    row r;

    out->rows = out->skipped = 0;
    buffer_clear(&enc->data);
    buffer_clear(&enc->runs);
    if (splitter_start(&enc->split, in, &from->dialect, NULL, err))
        return -1;
    while (splitter_next(&r, &enc->split)) {
        if (r.blank && skips_blanks) {
            out->skipped++;
            continue;
        }
        if (!fits_plan(&r, plan))
            return fail_bad_row(&r, from, err);
        if (r.stray_quote && !out->stray_quote_line)
            out->stray_quote_line = r.line;
        if (r.line != expected_line)
            buffer_append(&enc->runs, &(line_run){out->rows, r.line, from->name}, sizeof(line_run));
        expected_line = r.line + 1;
        out->rows++;

        if (!buffer_reserve(&enc->data, overhead + (out->binary ? 1 : 2) * r.raw_length))
            return error_no_memory(err);
        if (!out->binary) {
            write_text_row(&enc->data, &r, from);
            continue;
        }
        const copy_column *declined = write_binary_row(&enc->data, &r, plan);
        if (declined) {
            out->declined_column = declined->info;
            out->declined_line = r.line;
            return plan->wire == WIRE_BINARY ? fail_not_binary(&r, from, declined, err) : 0;
        }
    }
    out->data = enc->data.data;
    out->length = enc->data.length;
    return 0;
}

/* Such a batch is what the server would be sent anyway, and the server makes every check. */
static bool can_pass_through(const batch *in, const source *from)
{
    return from->plan->in_order && dialect_is_plain_text(&from->dialect) &&
           in->lines == in->records && !in->unterminated;
}

static int write_text(payload *out, encoder *enc, const batch *in, const source *from, error *err)
{
    out->binary = false;
    if (!from->trusts_server || !can_pass_through(in, from))
        return write_rows(out, enc, in, from, err);
    buffer_clear(&enc->runs);
    buffer_append(&enc->runs, &(line_run){0, in->first_line, from->name}, sizeof(line_run));
    out->data = in->data.data;
    out->length = in->data.length;
    out->rows = in->records;
    return 0;
}

int encode_batch(payload *out, encoder *enc, const batch *in, const source *from, error *err)
{
    *out = (payload){.plan = from->plan, .input_bytes = in->data.length};
    out->binary = from->plan->wire != WIRE_TEXT;
    if (out->binary && write_rows(out, enc, in, from, err))
        return -1;
    if ((!out->binary || out->declined_column) && write_text(out, enc, in, from, err))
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
}
