/*
 * Reads the input as JSON Lines. Jansson must agree on which lines are objects, and on what their
 * strings hold, apart from what only one of the two takes.
 */
#include <jansson.h>
#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/json/json_lines.h"
#include "formats/stream/utf8.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const field_target targets[] = {{.name = "s"},
                                       {.name = "j", .is_json = true},
                                       {.name = "a", .is_array = true},
                                       {.name = "b", .is_array = true, .is_json = true}};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static int find_field(size_t *out, const json_layout *self, const char *key, error *err)
{
    (void)err;
    *out = JSON_NO_FIELD;
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(key, self->targets[i].name) == 0)
            *out = i;
    return 0;
}

/* Jansson has no NaN, wants UTF-8 and numbers that fit a double, and stops at a NUL. */
static bool is_comparable(span line, const json_error_t *why)
{
    size_t length = span_length(line);

    return !memchr(line.at, 'N', length) && !memchr(line.at, 'I', length) &&
           !memchr(line.at, 0, length) && utf8_valid_length(line.at, length) == length &&
           !strstr(why->text, "Unicode") && json_error_code(why) != json_error_numeric_overflow &&
           json_error_code(why) != json_error_null_byte_in_key;
}

static void compare(const row *r)
{
    span rest = {r->raw, r->raw + r->raw_length}, line;
    json_error_t why = {0};

    require(json_lines_next(&line, &rest) && rest.at == rest.end);

    json_t *parsed =
        json_loadb(line.at, span_length(line), JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &why);
    const json_t *string = json_object_get(parsed, "s");
    bool is_invalid = r->fault != FAULT_NONE && r->fault_field == MAX_FIELDS;
    if (r->fault == FAULT_NONE || is_invalid)
        require(json_is_object(parsed) != is_invalid || !is_comparable(line, &why) ||
                strstr(r->why->message, "nested"));
    if (r->fault == FAULT_NONE && json_is_string(string))
        require(r->fields[0].length == json_string_length(string) &&
                memcmp(r->fields[0].text, json_string_value(string), r->fields[0].length) == 0);
    json_decref(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const json_layout layout = {targets, COUNT_OF(targets), find_field, false};
    static splitter split;
    dialect d = {.format = ROWS_JSON_LINES, .null = "", .layout = &layout};
    uint64_t count = 0;
    batch lines = {0};
    stream *in;
    cutter cut;
    error err;
    row r;

    require(stream_open_memory(&in, data, size, &err) == 0);
    cutter_start(&cut, in, &d, UINT64_MAX);
    do {
        require(json_lines_format.next_batch(&lines, &cut, (cut_limit){3, 100}, &err) == 0);
        splitter_free(&split);
        require(json_lines_format.start_rows(&split, &lines, &d, &err) == 0);
        for (; json_lines_format.next_row(&r, &split); count++)
            compare(&r);
    } while (lines.records);
    require(count == cut.record && cut.bytes == size);
    buffer_free(&lines.data);
    stream_close(in);
    return 0;
}
