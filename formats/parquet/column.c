#include "formats/parquet/column.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/json/syntax.h"
#include "formats/types/encoders.h"
#include "formats/types/output.h"

/* Past this, a dictionary's values are encoded each time that they come. */
#define MOST_KEPT_CELLS ((size_t)16 * 1024 * 1024)

#define MOST_VECTOR_DIMENSIONS 16000

/* One cell in the making. */
typedef struct cell_writer {
    column_reader *column;
    buffer *out;
    size_t start;
    bool is_invalid;
} cell_writer;

static int check_size(const cell_writer *w, error *err)
{
    uint64_t limit = w->column->chunks->context->size_limit;

    if (limit > LARGEST_CELL)
        limit = LARGEST_CELL;
    if (w->out->length - w->start <= limit + CELL_HEADER_SIZE)
        return buffer_check(w->out, err);
    error_set(err, "the value is longer than the limit of %" PRIu64 " bytes", limit);
    return limit == LARGEST_CELL
               ? -1
               : error_hint(err, "if it is meant to be this long, raise --max-record-size");
}

static int end_cell(const cell_writer *w, cell_kind kind, error *err)
{
    if (check_size(w, err))
        return -1;
    cell_put_header(w->out->data + w->start, w->is_invalid ? CELL_INVALID : kind,
                    w->out->length - w->start - CELL_HEADER_SIZE);
    return 0;
}

/* Columns that are a leaf */

static NEVER_INLINE int write_text_cell(buffer *out, column_reader *column, span value, error *err)
{
    const type_tree *type = column->target->type;
    cell_writer w = {column, out, out->length, false};
    size_t first = out->length += CELL_HEADER_SIZE;

    if (column->node->type == LOGICAL_BYTES && type->encode == encode_bytea) {
        buffer_append(out, value.at, span_length(value));
        return end_cell(&w, CELL_BINARY, err);
    }

    bool as_json =
        column->target->is_json && !column->target->is_array && column->node->type < LOGICAL_STRING;
    w.is_invalid = !(as_json ? leaf_write_json(out, value, column->node, NULL)
                             : leaf_write_text(out, value, column->node, type));
    if (w.is_invalid) {
        out->length = first;
        buffer_puts(out, "\\x");
        output_hex(out, value.at, span_length(value));
    }
    if (memchr(out->data + first, '\0', out->length - first))
        return end_cell(&w, CELL_WITH_NUL, err);
    if (!column->target->is_text)
        return end_cell(&w, CELL_TEXT, err);

    /* char(n) pads it again. */
    while (type->encode == encode_bpchar && type->typmod >= 0 && out->length > first &&
           out->data[out->length - 1] == ' ')
        out->length--;
    return end_cell(&w, CELL_BINARY, err);
}

/* The common case of write_text_cell(), for a string. False if it isn't that. */
static ALWAYS_INLINE bool write_string_cell(buffer *out, span value, const column_reader *column)
{
    size_t length = span_length(value);

    if (length > column->chunks->context->size_limit || length > LARGEST_CELL ||
        memchr(value.at, '\0', length) || !buffer_reserve(out, CELL_HEADER_SIZE + length))
        return false;
    cell_put_header(out->data + out->length, CELL_BINARY, length);
    cell_copy(out->data + out->length + CELL_HEADER_SIZE, value.at, length);
    out->length += CELL_HEADER_SIZE + length;
    return true;
}

/* There is room for a header and LEAF_ENCODER_ROOM. */
static ALWAYS_INLINE int write_cell(buffer *out, column_reader *column, span value, error *err)
{
    char *cell = out->data + out->length;
    ptrdiff_t length = column->encode ? column->encode(cell + CELL_HEADER_SIZE, value, column->node)
                                      : ENCODE_DECLINED;

    if (length == ENCODE_DECLINED)
        return column->copies_strings && write_string_cell(out, value, column)
                   ? 0
                   : write_text_cell(out, column, value, err);
    cell_put_header(cell, CELL_BINARY, (size_t)length);
    out->length += CELL_HEADER_SIZE + (size_t)length;
    return 0;
}

static NEVER_INLINE int write_and_keep(buffer *out, column_reader *column, uint32_t index,
                                       error *err)
{
    const chunk *c = column->chunks;
    size_t start = out->length;

    if (write_cell(out, column, chunk_dictionary_value(c, index), err))
        return -1;
    if (column->cells.length + (out->length - start) > MOST_KEPT_CELLS)
        return 0;
    column->cell_of[index] = (uint32_t)column->cells.length + 1;
    buffer_append(&column->cells, out->data + start, out->length - start);
    return buffer_check(&column->cells, err);
}

static int fail_few_rows(error *err)
{
    return parquet_damaged(err, "a column has fewer rows than its row group");
}

/*
 * Gives each index the place of its cell, as `cell_of` has it. In a large dictionary each is a
 * cache miss, and so is its cell, but here they don't wait for each other.
 */
static int look_up_block(entry_block *block, size_t values, column_reader *column, error *err)
{
    chunk *c = column->chunks;

    if (values && !c->dictionary_size)
        return chunk_fail_values(err);
    if (values && !column->cell_of &&
        !(column->cell_of = calloc(c->dictionary_size, sizeof(uint32_t))))
        return error_no_memory(err);
    if (run_decoder_read(block->indexes, values, &c->values.runs) < values)
        return chunk_fail_values(err);
    for (size_t i = 0; i < values; i++) {
        if (block->indexes[i] >= c->dictionary_size)
            return chunk_fail_values(err);
        block->cells[i] = column->cell_of[block->indexes[i]];
        if (block->cells[i])
            __builtin_prefetch(column->cells.data + block->cells[i]);
    }
    return 0;
}

static int read_block(entry_block *block, column_reader *column, error *err)
{
    chunk *c = column->chunks;
    uint32_t most = column->node->definition, seen = 0;

    if (chunk_next_page(c, err))
        return -1;

    uint64_t left = c->page_entries < column->rows_left ? c->page_entries : column->rows_left;
    size_t count = left < BLOCK_ENTRIES ? (size_t)left : BLOCK_ENTRIES, values = count;
    const run_decoder *levels = &c->definitions;
    if (!count)
        return fail_few_rows(err);
    if (most && !levels->packed && levels->value == most && levels->left >= count) {
        c->definitions.left -= count;
    } else if (most) {
        if (run_decoder_read(block->definitions, count, &c->definitions) < count)
            return chunk_fail_levels(err);
        for (size_t i = 0; i < count; i++) {
            seen |= block->definitions[i];
            values -= !block->definitions[i];
        }
    }
    if (seen > most)
        return chunk_fail_levels(err);
    c->page_entries -= count;
    block->entry = block->value = 0;
    block->count = count;
    block->has_nulls = values < count;
    return value_decoder_has_indexes(&c->values) ? look_up_block(block, values, column, err) : 0;
}

/* Copies cells for as long as they are NULL, or short and known. A dictionary is encoded only once.
 */
static void copy_known_cells(buffer *out, entry_block *block, const char *cells)
{
    char *to = out->data + out->length;
    size_t entry = block->entry, value = block->value;
    const size_t count = block->count;
    const bool has_nulls = block->has_nulls;

    for (; entry < count; entry++) {
        if (has_nulls && !block->definitions[entry]) {
            cell_put_header(to, CELL_NULL, 0);
            to += CELL_HEADER_SIZE;
            continue;
        }
        if (!block->cells[value])
            break;

        const char *cell = cells + block->cells[value] - 1;
        size_t size = CELL_HEADER_SIZE + (get_be32(cell) & LARGEST_CELL);
        if (size > SHORT_CELL)
            break;
        memcpy(to, cell, SHORT_CELL);
        to += size;
        value++;
    }
    out->length = (size_t)(to - out->data);
    block->entry = entry;
    block->value = value;
}

/* Encodes PLAIN values of a fixed width for as long as each has a binary form. */
static void encode_plain_cells(buffer *out, entry_block *block, const column_reader *column)
{
    span *rest = &column->chunks->values.rest;
    const parquet_node *leaf = column->node;
    const leaf_encoder encode = column->encode;
    const size_t width = leaf->width, count = block->count;
    const char *from = rest->at, *end = rest->end;
    char *to = out->data + out->length;
    size_t entry = block->entry;

    for (; entry < count; entry++) {
        bool is_null = block->has_nulls && !block->definitions[entry];
        ptrdiff_t length = is_null ? 0
                           : (size_t)(end - from) < width
                               ? ENCODE_DECLINED
                               : encode(to + CELL_HEADER_SIZE, (span){from, from + width}, leaf);

        if (length == ENCODE_DECLINED)
            break;
        cell_put_header(to, is_null ? CELL_NULL : CELL_BINARY, (size_t)length);
        to += CELL_HEADER_SIZE + length;
        from += is_null ? 0 : width;
    }
    rest->at = from;
    out->length = (size_t)(to - out->data);
    block->entry = entry;
}

static ALWAYS_INLINE int write_entry(buffer *out, entry_block *block, column_reader *column,
                                     error *err)
{
    value_decoder *values = &column->chunks->values;
    span value;

    if (block->has_nulls && !block->definitions[block->entry]) {
        cell_put_header(out->data + out->length, CELL_NULL, 0);
        out->length += CELL_HEADER_SIZE;
        return 0;
    }
    if (!value_decoder_has_indexes(values))
        return value_decoder_next(&value, values) ? write_cell(out, column, value, err)
                                                  : chunk_fail_values(err);

    uint32_t index = block->indexes[block->value++];
    if (!column->cell_of[index])
        return write_and_keep(out, column, index, err);

    const char *cell = column->cells.data + column->cell_of[index] - 1;
    buffer_append(out, cell, CELL_HEADER_SIZE + cell_get_length(cell));
    return buffer_check(out, err);
}

/* Writes the rest of a block, or stops at `size`. A cell that fails is taken back. */
static int read_flat(buffer *out, column_reader *column, size_t size, error *err)
{
    entry_block *block = &column->block;

    if (block->entry == block->count && read_block(block, column, err))
        return -1;

    const value_decoder *values = &column->chunks->values;
    bool is_plain = values->encoding == ENCODING_PLAIN && column->encode && column->node->width > 1;
    size_t first = block->entry;
    for (; block->entry < block->count && out->length < size; block->entry++) {
        if (!buffer_reserve(out, (size_t)(BLOCK_ENTRIES + 2) * SHORT_CELL))
            return error_no_memory(err);
        if (value_decoder_has_indexes(values))
            copy_known_cells(out, block, column->cells.data);
        else if (is_plain)
            encode_plain_cells(out, block, column);
        if (block->entry == block->count)
            break;

        size_t start = out->length;
        if (write_entry(out, block, column, err)) {
            out->length = start;
            return -1;
        }
    }
    column->rows_left -= block->entry - first;
    return 0;
}

/*
 * Nested columns. Each chunk stands at its next entry. A node's first leaf says whether the node is
 * null, is empty or goes on, and every other leaf has to agree as its entries are passed.
 */

static chunk *first_chunk(const column_reader *column, const parquet_node *node)
{
    return &column->chunks[node->first_leaf - column->node->first_leaf];
}

static int check_entry(const chunk *c, uint32_t definition, uint32_t repetition, error *err)
{
    if (!c->has_entry)
        return fail_few_rows(err);
    return c->definition == definition && c->repetition == repetition ? 0 : chunk_fail_levels(err);
}

/* What is null or empty has one entry in each of its leaves. */
static int pass_entries(column_reader *column, const parquet_node *node, uint32_t definition,
                        uint32_t repetition, error *err)
{
    chunk *first = first_chunk(column, node);

    for (chunk *c = first; c < first + node->leaf_count; c++)
        if (check_entry(c, definition, repetition, err) || chunk_advance(c, err))
            return -1;
    return 0;
}

static const type_tree *element_type(const field_target *target)
{
    static const type_tree unknown = {0};

    if (!target->is_array || target->is_json)
        return NULL;
    return target->type->kind == TYPE_ARRAY ? target->type->parts : &unknown;
}

static int write_json(cell_writer *w, const parquet_node *node, uint32_t parent_definition,
                      uint32_t repetition, const type_tree *element, error *err);

static int write_struct(cell_writer *w, const parquet_node *node, uint32_t repetition, error *err)
{
    for (const parquet_node *child = node->children; child < node->children + node->child_count;
         child++) {
        buffer_putc(w->out, child == node->children ? '{' : ',');
        json_write_string(w->out, child->name, strlen(child->name));
        buffer_putc(w->out, ':');
        if (write_json(w, child, node->definition, repetition, NULL, err))
            return -1;
    }
    buffer_putc(w->out, '}');
    return 0;
}

/* A key that isn't a string becomes the string of its JSON. */
static int write_pair(cell_writer *w, const parquet_node *map, uint32_t repetition, error *err)
{
    buffer *out = w->out, *key = &w->column->scratch;
    size_t start = out->length;

    if (write_json(w, map->children, map->definition + 1, repetition, NULL, err) ||
        buffer_check(out, err))
        return -1;
    if (out->data[start] != '"') {
        buffer_clear(key);
        buffer_append(key, out->data + start, out->length - start);
        if (buffer_check(key, err))
            return -1;
        out->length = start;
        json_write_string(out, key->data, key->length);
    }
    buffer_puts(out, map->child_count == 2 ? ":" : ":null");
    return map->child_count == 2
               ? write_json(w, map->children + 1, map->definition + 1, repetition, NULL, err)
               : 0;
}

static bool goes_on(const chunk *c, const parquet_node *list)
{
    return c->repetition == list->repetition + 1;
}

/* Writes a list's or a map's items, of which there is one at least, and its closing bracket. */
static int write_items(cell_writer *w, const parquet_node *node, uint32_t repetition,
                       const type_tree *element, error *err)
{
    for (const chunk *c = first_chunk(w->column, node);; repetition = node->repetition + 1) {
        if ((node->type == LOGICAL_MAP
                 ? write_pair(w, node, repetition, err)
                 : write_json(w, node->children, node->definition + 1, repetition, element, err)) ||
            check_size(w, err))
            return -1;
        if (!goes_on(c, node))
            break;
        buffer_putc(w->out, ',');
    }
    buffer_putc(w->out, node->type == LOGICAL_MAP ? '}' : ']');
    return 0;
}

static int write_json(cell_writer *w, const parquet_node *node, uint32_t parent_definition,
                      uint32_t repetition, const type_tree *element, error *err)
{
    chunk *c = first_chunk(w->column, node);
    bool is_map = node->type == LOGICAL_MAP;
    span value;

    if (c->definition < node->definition) {
        buffer_puts(w->out, "null");
        return pass_entries(w->column, node, parent_definition, repetition, err);
    }
    if (node->type == LOGICAL_STRUCT)
        return write_struct(w, node, repetition, err);
    if (!node->children) {
        if (check_entry(c, node->definition, repetition, err) || chunk_take_value(&value, c, err))
            return -1;
        w->is_invalid |= !leaf_write_json(w->out, value, node, element);
        return chunk_advance(c, err);
    }
    buffer_putc(w->out, is_map ? '{' : '[');
    if (c->definition > node->definition)
        return write_items(w, node, repetition, element, err);
    buffer_putc(w->out, is_map ? '}' : ']');
    return pass_entries(w->column, node, node->definition, repetition, err);
}

/* Lists that go straight to an array or a vector */

static bool is_vector(const field_target *target)
{
    return target->type->append == append_vector;
}

/* For an item with no binary form: what has been written becomes JSON, and so does the rest. */
static int go_on_as_json(cell_writer *w, const span *value, error *err)
{
    column_reader *column = w->column;
    const parquet_node *list = column->node;
    const type_tree *element = element_type(column->target);
    size_t first = w->start + CELL_HEADER_SIZE;
    buffer *json = &column->scratch;

    buffer_clear(json);
    output_binary(json, column->target->type, w->out->data + first, w->out->length - first, true);
    if (buffer_check(json, err))
        return -1;
    w->out->length = first;
    buffer_append(w->out, json->data, json->length - 1);
    buffer_puts(w->out, json->length > 2 ? "," : "");
    if (value)
        w->is_invalid |= !leaf_write_json(w->out, *value, list->children, element);
    else
        buffer_puts(w->out, "null");
    if (chunk_advance(column->chunks, err))
        return -1;
    buffer_putc(w->out, goes_on(column->chunks, list) ? ',' : ']');
    if (goes_on(column->chunks, list) && write_items(w, list, list->repetition + 1, element, err))
        return -1;
    return end_cell(w, CELL_JSON, err);
}

static void put_list_start(char *out, const field_target *target, uint32_t count, bool has_nulls)
{
    if (is_vector(target)) {
        put_be32(out, count << 16);
        return;
    }

    uint32_t words[] = {1, has_nulls, target->type->parts->oid, count, 1};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        put_be32(out + 4 * i, words[i]);
}

/* The list has one item at least. A vector's items have no lengths, and can't be null. */
static int write_binary_list(cell_writer *w, error *err)
{
    column_reader *column = w->column;
    const parquet_node *list = column->node, *leaf = list->children;
    size_t prefix = is_vector(column->target) ? 0 : 4;
    chunk *c = column->chunks;
    buffer *out = w->out;
    bool has_nulls = false;
    uint32_t count = 0;

    out->length += prefix ? ARRAY_START_SIZE : VECTOR_START_SIZE;
    do {
        bool is_null = c->definition < leaf->definition;
        span value = {0};

        if (check_entry(c, is_null ? list->definition + 1 : leaf->definition, count > 0, err) ||
            (!is_null && chunk_take_value(&value, c, err)))
            return -1;
        if (!buffer_reserve(out, 4 + LEAF_ENCODER_ROOM))
            return error_no_memory(err);

        char *item = out->data + out->length;
        ptrdiff_t length = is_null ? -1 : column->encode(item + prefix, value, leaf);
        if ((length < 0 && !(is_null && prefix)) || (!prefix && count == MOST_VECTOR_DIMENSIONS))
            return go_on_as_json(w, is_null ? NULL : &value, err);
        if (prefix)
            put_be32(item, (uint32_t)length);
        out->length += prefix + (is_null ? 0 : (size_t)length);
        has_nulls |= is_null;
        if ((++count % 4096 == 0 && check_size(w, err)) || chunk_advance(c, err))
            return -1;
    } while (goes_on(c, list));
    put_list_start(out->data + w->start + CELL_HEADER_SIZE, column->target, count, has_nulls);
    return end_cell(w, CELL_BINARY, err);
}

static NEVER_INLINE int read_nested(buffer *out, column_reader *column, error *err)
{
    const parquet_node *node = column->node;
    cell_writer w = {column, out, out->length, false};
    chunk *first = column->chunks;

    for (chunk *c = first; !column->has_begun && c < first + node->leaf_count; c++)
        if (chunk_advance(c, err))
            return -1;
    if (!buffer_reserve(out, CELL_HEADER_SIZE + ARRAY_START_SIZE))
        return error_no_memory(err);
    column->has_begun = true;
    column->rows_left--;
    out->length += CELL_HEADER_SIZE;
    if (first->definition < node->definition)
        return pass_entries(column, node, 0, 0, err) ? -1 : end_cell(&w, CELL_NULL, err);
    if (column->encode && first->definition > node->definition)
        return write_binary_list(&w, err);
    return write_json(&w, node, 0, 0, element_type(column->target), err)
               ? -1
               : end_cell(&w, CELL_JSON, err);
}

/* The reader */

static int check_end(const column_reader *column, error *err)
{
    for (const chunk *c = column->chunks; c < column->chunks + column->node->leaf_count; c++)
        if (c->page_entries || c->later_entries || (column->has_begun && c->has_entry))
            return parquet_damaged(err, "a column has more rows than its row group");
    return 0;
}

/* The last rows are taken back unless the column is known to end with them. */
int column_reader_read(buffer *out, column_reader *column, size_t size, error *err)
{
    while (column->rows_left && out->length < size) {
        size_t start = out->length;

        if (!column->node->children && read_flat(out, column, size, err))
            return -1;
        if ((column->node->children && read_nested(out, column, err)) ||
            (!column->rows_left && check_end(column, err))) {
            out->length = start;
            return -1;
        }
    }
    return 0;
}

static leaf_encoder find_encoder(const parquet_node *node, const field_target *target)
{
    const type_tree *type = target->type;

    if (target->needs_text)
        return NULL;
    if (!node->children)
        return leaf_find_encoder(node, type->encode);
    if (node->type != LOGICAL_LIST || node->children->children)
        return NULL;
    if (is_vector(target))
        return leaf_find_encoder(node->children, encode_float4);
    return type->kind == TYPE_ARRAY ? leaf_find_encoder(node->children, type->parts->encode) : NULL;
}

static int open_chunks(column_reader *column, const parquet_node *node, const chunk_place *places,
                       const chunk_context *context, error *err)
{
    if (!node->children)
        return chunk_open(first_chunk(column, node), node, &places[node->first_leaf], context, err);
    for (size_t i = 0; i < node->child_count; i++)
        if (open_chunks(column, &node->children[i], places, context, err))
            return -1;
    return 0;
}

int column_reader_open(column_reader *out, const parquet_node *node, const field_target *target,
                       uint64_t rows, const chunk_place *places, const chunk_context *context,
                       error *err)
{
    *out = (column_reader){.node = node,
                           .target = target,
                           .chunks = calloc(node->leaf_count, sizeof *out->chunks),
                           .rows_left = rows,
                           .encode = find_encoder(node, target),
                           .copies_strings = node->type == LOGICAL_STRING && target->is_text &&
                                             target->type->encode == encode_text};
    return out->chunks ? open_chunks(out, node, places, context, err) : error_no_memory(err);
}

void column_reader_close(column_reader *column)
{
    for (size_t i = 0; column->chunks && i < column->node->leaf_count; i++)
        chunk_close(&column->chunks[i]);
    free(column->chunks);
    free(column->cell_of);
    buffer_free(&column->cells);
    buffer_free(&column->scratch);
}
