#include "formats/parquet/thrift.h"

enum {
    TYPE_TRUE = 1,
    TYPE_FALSE,
    TYPE_BYTE,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_DOUBLE,
    TYPE_BINARY,
    TYPE_LIST,
    TYPE_SET,
    TYPE_MAP,
    TYPE_STRUCT,
    TYPE_UUID,

    LONG_LIST = 15,
    DEEPEST = 32,
};

static bool require(thrift *in, bool condition)
{
    in->has_failed |= !condition;
    return !in->has_failed;
}

static bool has_bytes(thrift *in, uint64_t count)
{
    in->is_short |= !in->has_failed && count > span_length(in->rest);
    return require(in, !in->is_short);
}

static void pass(thrift *in, uint64_t count)
{
    if (has_bytes(in, count))
        in->rest.at += count;
}

static int read_byte(thrift *in)
{
    return has_bytes(in, 1) ? (unsigned char)*in->rest.at++ : 0;
}

static uint64_t read_varint(thrift *in)
{
    uint64_t value = 0;

    if (!in->has_failed && !scan_varint(&in->rest, &value) && has_bytes(in, 1))
        in->has_failed = true;
    return in->has_failed ? 0 : value;
}

bool thrift_next(thrift_field *field, thrift *in)
{
    int byte = read_byte(in);

    field->type = byte & 15;
    if (byte)
        field->id = byte >> 4 ? field->id + (byte >> 4) : (int16_t)from_zigzag(read_varint(in));
    return byte && !in->has_failed;
}

bool thrift_boolean(thrift *in, const thrift_field *field)
{
    return require(in, field->type == TYPE_TRUE || field->type == TYPE_FALSE) &&
           field->type == TYPE_TRUE;
}

int64_t thrift_integer(thrift *in, const thrift_field *field)
{
    if (field->type == TYPE_BYTE)
        return (int8_t)read_byte(in);
    require(in, field->type >= TYPE_I16 && field->type <= TYPE_I64);
    return (int64_t)from_zigzag(read_varint(in));
}

span thrift_bytes(thrift *in, const thrift_field *field)
{
    require(in, field->type == TYPE_BINARY);

    uint64_t length = read_varint(in);
    const char *start = in->rest.at;

    pass(in, length);
    return (span){start, in->rest.at};
}

bool thrift_enter(thrift *in, const thrift_field *field)
{
    return require(in, field->type == TYPE_STRUCT);
}

static size_t read_list_header(int *type, thrift *in)
{
    int byte = read_byte(in);
    uint64_t count = byte >> 4 == LONG_LIST ? read_varint(in) : (uint64_t)(byte >> 4);

    *type = byte & 15;
    return has_bytes(in, count) ? (size_t)count : 0;
}

size_t thrift_list(thrift *in, const thrift_field *field)
{
    int type;

    require(in, field->type == TYPE_LIST);

    size_t count = read_list_header(&type, in);
    return require(in, !count || type == TYPE_STRUCT) ? count : 0;
}

static void skip_value(thrift *in, int type, int depth);

/* In a collection a boolean takes a byte. A map's keys and values alternate. */
static void skip_items(thrift *in, uint64_t count, int type, int other_type, int depth)
{
    for (uint64_t i = 0; i < count && !in->has_failed; i++) {
        int own = i % 2 ? other_type : type;

        skip_value(in, own == TYPE_TRUE || own == TYPE_FALSE ? TYPE_BYTE : own, depth + 1);
    }
}

static void skip_value(thrift *in, int type, int depth)
{
    thrift_field field = {0};
    uint64_t count;

    if (!require(in, depth < DEEPEST && type >= TYPE_TRUE && type <= TYPE_UUID))
        return;
    if (type == TYPE_BYTE || type == TYPE_DOUBLE || type == TYPE_UUID) {
        pass(in, type == TYPE_BYTE ? 1 : type == TYPE_DOUBLE ? 8 : 16);
    } else if (type >= TYPE_I16 && type <= TYPE_I64) {
        read_varint(in);
    } else if (type == TYPE_BINARY) {
        pass(in, read_varint(in));
    } else if (type == TYPE_LIST || type == TYPE_SET) {
        count = read_list_header(&type, in);
        skip_items(in, count, type, type, depth);
    } else if (type == TYPE_MAP) {
        count = read_varint(in);
        type = count && has_bytes(in, count) ? read_byte(in) : 0;
        skip_items(in, 2 * count, type >> 4, type & 15, depth);
    } else if (type == TYPE_STRUCT) {
        while (thrift_next(&field, in))
            skip_value(in, field.type, depth + 1);
    }
}

void thrift_skip(thrift *in, const thrift_field *field)
{
    skip_value(in, field->type, 0);
}
