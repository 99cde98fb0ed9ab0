#include "formats/parquet/record.h"

#include "formats/json/json_lines.h"
#include "formats/parquet/reader.h"
#include "formats/types/output.h"

/* The stream isn't read, and stands as far into the file as the batch is into its rows. */
static int next_batch(batch *out, cutter *cut, cut_limit limit, error *err)
{
    const parquet_footer *footer = parquet_reader_footer(cut->reader);

    *out = (batch){.data = out->data, .first_record = cut->record, .first_line = cut->line};
    if (parquet_reader_next(out, cut->reader, limit, err))
        return -1;
    out->lines = out->records;
    cut->record += out->records;
    cut->line += out->records;
    cut->bytes += out->data.length;
    cut->ended = cut->record == footer->rows;
    cut->in->position =
        cut->ended ? cut->in->size
                   : (uint64_t)((double)cut->in->size * (double)cut->record / (double)footer->rows);
    return 0;
}

static NEVER_INLINE void take_rare_cell(row *out, splitter *split, size_t index, cell_kind kind)
{
    const field_target *target =
        &((const parquet_layout *)split->scan.dialect.layout)->targets[index];
    field *value = &split->fields[index];
    char *start = split->values.data + split->values.length;
    const char *fault = kind == CELL_WITH_NUL
                            ? "the value holds a NUL byte, which PostgreSQL can't store"
                            : "the value is out of the range of its Parquet type";

    if (kind == CELL_JSON && (!target->is_array || value->text[0] != '['))
        return;

    const char *end =
        kind != CELL_JSON
            ? NULL
            : json_decode_array(start, (span){value->text, value->text + value->length}, target,
                                &fault);
    if (end) {
        *value = (field){start, (uint32_t)(end - start), FIELD_VALUE};
        split->growth = split->values.length += value->length;
    } else if (out->fault == FAULT_NONE) {
        error_set(&split->why, "%s", fault);
        out->fault = FAULT_DESCRIBED;
        out->fault_field = index;
    }
}

static bool next_row(row *out, splitter *split)
{
    const parquet_layout *layout = split->scan.dialect.layout;
    size_t count = layout->count;

    if (split->at >= split->length)
        return false;

    const char *at = split->data + split->at;
    *out = (row){.fields = split->fields,
                 .count = count,
                 .raw = at,
                 .line = split->line++,
                 .is_quoted = true,
                 .why = &split->why};
    split->values.length = split->growth = 0;
    at += RECORD_HEADER_SIZE;
    for (size_t i = 0; i < count; i++) {
        cell_kind kind = cell_get_kind(at);
        size_t length = cell_get_length(at);
        bool is_binary = kind == CELL_BINARY && !layout->targets[i].is_text;

        split->fields[i] = (field){at + CELL_HEADER_SIZE, (uint32_t)length,
                                   kind == CELL_NULL ? FIELD_NULL
                                   : is_binary       ? FIELD_BINARY
                                                     : FIELD_VALUE};
        if (__builtin_expect(kind > CELL_TEXT && kind != CELL_NULL, 0))
            take_rare_cell(out, split, i, kind);
        at += CELL_HEADER_SIZE + length;
    }
    out->raw_length = (size_t)(at - out->raw);
    split->at += out->raw_length;
    return true;
}

static void describe(buffer *out, const dialect *d)
{
    size_t count = ((const parquet_layout *)d->layout)->count;

    buffer_printf(out, ", reading %zu column%s", count, count == 1 ? "" : "s");
}

static bool can_reject(const row *bad, const dialect *d)
{
    (void)bad;
    (void)d;
    return true;
}

static void write_cell(buffer *out, const char *cell, const field_target *target)
{
    const char *value = cell + CELL_HEADER_SIZE;
    size_t length = cell_get_length(cell);
    cell_kind kind = cell_get_kind(cell);

    if (kind == CELL_NULL)
        buffer_puts(out, "null");
    else if (kind == CELL_BINARY && !target->is_text)
        output_binary(out, target->type, value, length, true);
    else if (kind == CELL_JSON)
        buffer_append(out, value, length);
    else if (target->is_json && !target->is_array)
        json_write_document(out, value, length);
    else
        json_write_string(out, value, length);
}

/* As a line of JSON Lines, which gives the same columns the same values. */
static void write_reject(buffer *out, const char *raw, size_t length, const dialect *d)
{
    const field_target *target = ((const parquet_layout *)d->layout)->targets;
    const char *first = raw + RECORD_HEADER_SIZE;

    for (const char *at = first; at < raw + length; at += CELL_HEADER_SIZE + cell_get_length(at)) {
        buffer_putc(out, at == first ? '{' : ',');
        json_write_string(out, target->name, strlen(target->name));
        buffer_putc(out, ':');
        write_cell(out, at, target++);
    }
    json_lines_write_constants(out, true, d);
    buffer_puts(out, "}\n");
}

const input_format parquet_format = {
    .name = "parquet",
    .next_batch = next_batch,
    .start_rows = splitter_attach,
    .next_row = next_row,
    .describe = describe,
    .hash = json_lines_hash,
    .can_reject = can_reject,
    .write_reject = write_reject,
};
