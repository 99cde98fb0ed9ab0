/*
 * A row's values are written one after another, as the tuple has them. Its header goes in front of
 * them last, when it is known whether it needs a bitmap of nulls. Where the columns come in another
 * order than the table's, the values are then copied once more.
 *
 * Each put_ function takes only values that the type's receive function would store unchanged, or
 * changed in a way that it spells out. For any other it returns NULL, and that function is called.
 * So every error about a value is the server's own.
 */
#include "loader/module/decode.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/date.h"
#include "utils/memutils.h"

#include "loader/module/copy_data.h"

#define BLOCK_BYTES ((size_t)256 * 1024)

/* The most that a column writes without asking for room: padding, and a header or a short value. */
#define COLUMN_BYTES 64
#define MOST_NUMERIC_DIGITS 24

#define NULLS_BYTES(columns) (((size_t)(columns) + 7) / 8)
#define HEADER_BYTES(columns) MAXALIGN(SizeofHeapTupleHeader + NULLS_BYTES(columns))

/* numeric, as it is sent and as it is stored. A digit is in base 10,000. */
#define NUMERIC_BASE 10000
#define NUMERIC_SENT_NEGATIVE 0x4000
#define NUMERIC_STORED_SHORT 0x8000
#define NUMERIC_STORED_NEGATIVE 0x2000
#define NUMERIC_SHORT_LIMIT 63 /* of its scale and its weight */

typedef enum column_kind {
    COLUMN_OTHER,
    COLUMN_BOOL,
    COLUMN_16,
    COLUMN_32,
    COLUMN_64,
    COLUMN_DATE,
    COLUMN_TIME, /* timestamps too */
    COLUMN_UUID,
    COLUMN_BYTEA,
    COLUMN_TEXT,
    COLUMN_PADDED,
    COLUMN_NUMERIC,
} column_kind;

typedef struct column {
    column_kind kind;
    int index; /* among the table's attributes */
    bool is_sent, is_packable;
    uint16 flags; /* that a value in it gives the tuple */
    size_t alignment;
    int64 least,
        most;   /* of a time, of a text's length, or of a numeric's digits before its point */
    int64 step; /* between the times that its precision keeps */
    int scale;  /* a numeric's, or -1 */
    const char *name;
    Form_pg_attribute attribute;
    ExprState *default_value;
    size_t start; /* of its value in the current row, before any padding */
} column;

struct row_decoder {
    copy_data in;
    ExprContext *expressions;
    column *columns;   /* in the order in which they are decoded */
    column **in_table; /* in the table's order, or NULL if that is the same */
    int count, sent_count;
    bool converts; /* the client's encoding is not the server's */

    /* Past `limit`, a block has `reserve` bytes more: a header, and COLUMN_BYTES for each column.
     */
    char *first_block, *row, *free, *limit;
    size_t reserve;
    MemoryContext more_blocks;
};

/* Columns */

static void describe_time(column *col, int64 least, int64 most)
{
    int32 precision = col->attribute->atttypmod;

    col->kind =
        precision >= -1 && precision <= MAX_TIMESTAMP_PRECISION ? COLUMN_TIME : COLUMN_OTHER;
    col->least = least;
    col->most = most;
    col->step = 1;
    for (int32 i = precision; i >= 0 && i < MAX_TIMESTAMP_PRECISION; i++)
        col->step *= 10;
}

/* A negative scale shows here as a large one, and is left to the server. */
static void describe_numeric(column *col)
{
    int32 modifier = col->attribute->atttypmod - VARHDRSZ;

    col->scale = modifier < 0 ? -1 : modifier & 0xffff;
    col->most = modifier < 0 ? PG_INT32_MAX : (modifier >> 16) - col->scale;
    col->kind = col->scale <= NUMERIC_SHORT_LIMIT && col->most >= 0 ? COLUMN_NUMERIC : COLUMN_OTHER;
}

static void describe_type(column *col)
{
    Oid type = col->attribute->atttypid;
    int32 length = col->attribute->atttypmod - VARHDRSZ;

    if (type == BOOLOID) {
        col->kind = COLUMN_BOOL;
    } else if (type == INT2OID) {
        col->kind = COLUMN_16;
    } else if (type == INT4OID || type == OIDOID || type == FLOAT4OID) {
        col->kind = COLUMN_32;
    } else if (type == INT8OID || type == FLOAT8OID) {
        col->kind = COLUMN_64;
    } else if (type == DATEOID) {
        col->kind = COLUMN_DATE;
    } else if (type == TIMEOID) {
        describe_time(col, 0, USECS_PER_DAY);
    } else if (type == TIMESTAMPOID || type == TIMESTAMPTZOID) {
        /* Near the ends of the range, the session's time zone decides. */
        describe_time(col, MIN_TIMESTAMP + 10 * USECS_PER_DAY, END_TIMESTAMP - 10 * USECS_PER_DAY);
    } else if (type == UUIDOID) {
        col->kind = COLUMN_UUID;
    } else if (type == BYTEAOID) {
        col->kind = COLUMN_BYTEA;
    } else if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID) {
        col->kind = type == BPCHAROID && length >= 0 ? COLUMN_PADDED : COLUMN_TEXT;
        col->most = type != TEXTOID && length >= 0 ? length : PG_INT32_MAX;
    } else if (type == NUMERICOID) {
        describe_numeric(col);
    }
}

static void describe_column(column *col, CopyFromState copy, int index, bool is_sent)
{
    col->index = index;
    col->is_sent = is_sent;
    col->attribute = TupleDescAttr(RelationGetDescr(copy->rel), index);
    col->name = NameStr(col->attribute->attname);
    col->alignment = att_align_nominal(1, col->attribute->attalign);
    col->is_packable = col->attribute->attstorage != TYPSTORAGE_PLAIN;
    col->flags = col->attribute->attlen < 0 ? HEAP_HASVARWIDTH : 0;
    for (int i = 0; i < copy->num_defaults; i++)
        if (copy->defmap[i] == index)
            col->default_value = copy->defexprs[PG_VERSION_NUM >= 160000 ? index : i];
    describe_type(col);
}

/* The columns that are sent take each other's places, so as to come in the COPY's order. */
static void describe_columns(row_decoder *decoder, CopyFromState copy)
{
    column **in_table = palloc((size_t)decoder->count * sizeof(column *));
    int sent = 0;

    decoder->columns = palloc0((size_t)decoder->count * sizeof(column));
    for (int i = 0; i < decoder->count; i++) {
        bool is_sent = list_member_int(copy->attnumlist, i + 1);
        int index = is_sent ? list_nth_int(copy->attnumlist, sent++) - 1 : i;

        describe_column(&decoder->columns[i], copy, index, is_sent);
        in_table[index] = &decoder->columns[i];
        if (index != i)
            decoder->in_table = in_table;
    }
}

row_decoder *decoder_create(CopyFromState copy, ExprContext *expressions)
{
    row_decoder *decoder = palloc0(sizeof *decoder);

    copy_data_start(&decoder->in, copy);
    decoder->expressions = expressions;
    decoder->count = RelationGetDescr(copy->rel)->natts;
    decoder->sent_count = list_length(copy->attnumlist);
    decoder->converts = pg_get_client_encoding() != GetDatabaseEncoding();
    describe_columns(decoder, copy);
    decoder->reserve = HEADER_BYTES(decoder->count) + (size_t)(decoder->count + 1) * COLUMN_BYTES;
    decoder->first_block = palloc(BLOCK_BYTES + decoder->reserve);
    decoder->more_blocks =
        AllocSetContextCreate(CurrentMemoryContext, "pghaul tuples", ALLOCSET_DEFAULT_SIZES);
    decoder_release(decoder);
    return decoder;
}

/* Room */

void decoder_release(row_decoder *decoder)
{
    MemoryContextReset(decoder->more_blocks);
    decoder->free = decoder->first_block;
    decoder->limit = decoder->first_block + BLOCK_BYTES;
}

/* Moves the row so far, which ends at `out`, to a new block. Earlier rows stay where they are. */
static pg_noinline char *move_row(row_decoder *decoder, const char *out, size_t more)
{
    size_t used = (size_t)(out - decoder->row);
    size_t size = Max(BLOCK_BYTES, Min(2 * (used + more), MaxAllocSize - decoder->reserve));

    /* This fails for a row of a gigabyte, as heap_form_tuple() does. */
    size = Max(size, used + more);
    char *block = MemoryContextAlloc(decoder->more_blocks, size + decoder->reserve);

    memcpy(block, decoder->row, used);
    decoder->row = block;
    decoder->limit = block + size;
    return block + used;
}

static inline char *make_room(row_decoder *decoder, char *out, size_t size)
{
    return likely(decoder->limit - out >= (ptrdiff_t)size) ? out : move_row(decoder, out, size);
}

/* A tuple's padding is zeros. */
static inline char *align(char *out, size_t alignment)
{
    memset(out, 0, MAXIMUM_ALIGNOF);
    return out + (-(uintptr_t)out & (alignment - 1));
}

static inline char *put_fixed(char *out, const column *col, const void *value, size_t size)
{
    out = align(out, col->alignment);
    memcpy(out, value, size);
    return out + size;
}

/* Writes the header of a value of `size` bytes, and returns where they go. */
static inline char *put_header(char *out, const column *col, size_t size)
{
    if (likely(col->is_packable && size + VARHDRSZ_SHORT <= VARATT_SHORT_MAX)) {
        SET_VARSIZE_SHORT(out, (uint8)(size + VARHDRSZ_SHORT));
        return out + VARHDRSZ_SHORT;
    }
    out = align(out, col->alignment);
    SET_VARSIZE(out, size + VARHDRSZ);
    return out + VARHDRSZ;
}

/* Values that are decoded here */

#define DEFINE_LOAD(bits)                                                                          \
    static inline uint##bits load##bits(const char *at)                                            \
    {                                                                                              \
        uint##bits value;                                                                          \
        memcpy(&value, at, sizeof value);                                                          \
        return value;                                                                              \
    }
DEFINE_LOAD(16)
DEFINE_LOAD(32)
DEFINE_LOAD(64)

/* The top bit of each byte that is 0 or above 127, and perhaps of others beside such a byte. */
static inline uint64 mark_unusual(uint64 bytes)
{
    return (bytes | (bytes - UINT64CONST(0x0101010101010101))) & UINT64CONST(0x8080808080808080);
}

/* Copies a text, and says whether it is ASCII with no NUL, which is the same in every encoding. */
static inline bool copy_ascii(char *out, const char *text, size_t length)
{
    uint64 unusual = 0;

    if (length >= 8) {
        for (size_t at = 0; at < length - 8; at += 8) {
            unusual |= mark_unusual(load64(text + at));
            memcpy(out + at, text + at, 8);
        }
        memcpy(out + length - 8, text + length - 8, 8);
        return !(unusual | mark_unusual(load64(text + length - 8)));
    }
    if (length >= 4) {
        memcpy(out, text, 4);
        memcpy(out + length - 4, text + length - 4, 4);
        return !mark_unusual((uint64)load32(text) << 32 | load32(text + length - 4));
    }
    for (size_t at = 0; at < length; at++) {
        unusual |= (signed char)text[at] <= 0;
        out[at] = text[at];
    }
    return !unusual;
}

/* A text of no more bytes than its limit has no more characters. The caller has made room. */
static inline char *put_text(const row_decoder *decoder, char *out, const column *col,
                             const char *text, size_t length)
{
    out = put_header(out, col, length);
    if (likely(copy_ascii(out, text, length)) ||
        (!decoder->converts && pg_verifymbstr(text, (int)length, true)))
        return out + length;
    return NULL;
}

/* char(n) is padded with spaces to n characters. The caller has made room. */
static inline char *put_padded(char *out, const column *col, const char *text, size_t length)
{
    size_t size = (size_t)col->most;

    out = put_header(out, col, size);
    if (size <= COLUMN_BYTES / 2)
        memset(out, ' ', COLUMN_BYTES / 2);
    else
        memset(out, ' ', size);
    return copy_ascii(out, text, length) ? out + size : NULL;
}

/* Whether the last digit, which ends `places` decimal places after the point, fits the scale. */
static inline bool fits_scale(unsigned digit, int places, int scale)
{
    switch (Max(places - scale, 0)) {
    case 0:
        return true;
    case 1:
        return digit % 10 == 0;
    case 2:
        return digit % 100 == 0;
    case 3:
        return digit % 1000 == 0;
    default:
        return false;
    }
}

/* Takes a finite numeric that needs no rounding, and has the short header. Drops outer zeros. */
static inline char *put_numeric(char *out, const column *col, const char *data, size_t length)
{
    if (length < 8 || length > 8 + 2 * MOST_NUMERIC_DIGITS)
        return NULL;

    int count = pg_ntoh16(load16(data));
    int weight = (int16)pg_ntoh16(load16(data + 2));
    unsigned sign = pg_ntoh16(load16(data + 4));
    int scale = pg_ntoh16(load16(data + 6));
    const char *digits = data + 8, *end = data + length;

    if (length != 8 + 2 * (size_t)count || (sign != 0 && sign != NUMERIC_SENT_NEGATIVE) ||
        scale > (col->scale < 0 ? NUMERIC_SHORT_LIMIT : col->scale))
        return NULL;
    for (; digits < end && load16(digits) == 0; digits += 2)
        weight--;
    while (digits < end && load16(end - 2) == 0)
        end -= 2;
    if (digits == end) {
        weight = 0;
        sign = 0;
    } else {
        unsigned first = pg_ntoh16(load16(digits)), last = pg_ntoh16(load16(end - 2));
        int places = 4 * ((int)(end - digits) / 2 - 1 - weight);
        int whole_digits = 4 * weight + 1 + (first >= 10) + (first >= 100) + (first >= 1000);

        if (weight > NUMERIC_SHORT_LIMIT || whole_digits > col->most ||
            !fits_scale(last, places, scale))
            return NULL;
    }

    /* fits_scale() has bounded a negative weight. */
    uint16 header = (uint16)(NUMERIC_STORED_SHORT | (sign ? NUMERIC_STORED_NEGATIVE : 0) |
                             Max(scale, col->scale) << 7 | (weight & 0x7f));
    out = put_header(out, col, sizeof header + (size_t)(end - digits));
    memcpy(out, &header, sizeof header);
    for (out += sizeof header; digits < end; digits += 2, out += 2) {
        uint16 digit = pg_ntoh16(load16(digits));

        if (digit >= NUMERIC_BASE)
            return NULL;
        memcpy(out, &digit, sizeof digit);
    }
    return out;
}

static inline char *put_date(char *out, const column *col, DateADT date)
{
    return IS_VALID_DATE(date) ? put_fixed(out, col, &date, sizeof date) : NULL;
}

static inline char *put_time(char *out, const column *col, int64 time)
{
    if (time < col->least || time > col->most || (col->step > 1 && time % col->step != 0))
        return NULL;
    return put_fixed(out, col, &time, sizeof time);
}

/* Returns the value's end, or NULL. *out moves if the row does. */
static pg_attribute_always_inline char *
put_value(row_decoder *decoder, char **out, const column *col, const char *data, size_t length)
{
    switch (col->kind) {
    case COLUMN_BOOL:
        return length == 1 ? put_fixed(*out, col, &(bool){*data != 0}, 1) : NULL;
    case COLUMN_16:
        return length == 2 ? put_fixed(*out, col, &(uint16){pg_ntoh16(load16(data))}, 2) : NULL;
    case COLUMN_32:
        return length == 4 ? put_fixed(*out, col, &(uint32){pg_ntoh32(load32(data))}, 4) : NULL;
    case COLUMN_64:
        return length == 8 ? put_fixed(*out, col, &(uint64){pg_ntoh64(load64(data))}, 8) : NULL;
    case COLUMN_DATE:
        return length == 4 ? put_date(*out, col, (DateADT)pg_ntoh32(load32(data))) : NULL;
    case COLUMN_TIME:
        return length == 8 ? put_time(*out, col, (int64)pg_ntoh64(load64(data))) : NULL;
    case COLUMN_UUID:
        return length == 16 ? put_fixed(*out, col, data, 16) : NULL;
    case COLUMN_BYTEA:
        *out = make_room(decoder, *out, length);
        return (char *)memcpy(put_header(*out, col, length), data, length) + length;
    case COLUMN_TEXT:
        *out = make_room(decoder, *out, length);
        return (int64)length <= col->most ? put_text(decoder, *out, col, data, length) : NULL;
    case COLUMN_PADDED:
        *out = make_room(decoder, *out, (size_t)col->most);
        return (int64)length <= col->most ? put_padded(*out, col, data, length) : NULL;
    case COLUMN_NUMERIC:
        return put_numeric(*out, col, data, length);
    default:
        return NULL;
    }
}

/* Values that the server has made */

static char *put_datum(row_decoder *decoder, char *out, const column *col, Datum value)
{
    Form_pg_attribute attribute = col->attribute;

    if (attribute->attbyval) {
        out = align(out, col->alignment);
        store_att_byval(out, value, attribute->attlen);
        return out + attribute->attlen;
    }

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a Datum is how the server passes a pointer */
    struct varlena *data = (struct varlena *)DatumGetPointer(value);
    if (attribute->attlen > 0) {
        size_t size = (size_t)attribute->attlen;

        return put_fixed(make_room(decoder, out, size), col, data, size);
    }
    if (VARATT_IS_EXTERNAL(data))
        data = col->is_packable ? detoast_external_attr(data) : detoast_attr(data);

    size_t size = VARATT_IS_SHORT(data) ? (size_t)VARSIZE_SHORT(data) : (size_t)VARSIZE(data);
    out = make_room(decoder, out, size);
    if (VARATT_IS_SHORT(data))
        return (char *)memcpy(out, data, size) + size;
    if (VARATT_IS_COMPRESSED(data))
        return put_fixed(out, col, data, size);
    size -= VARHDRSZ;
    return (char *)memcpy(put_header(out, col, size), VARDATA(data), size) + size;
}

/* `data` is NULL for a null, which a domain may refuse. */
static pg_noinline Datum receive(const row_decoder *decoder, const column *col, char *data,
                                 size_t length)
{
    CopyFromState copy = decoder->in.copy;
    int index = col->index;
    FmgrInfo *function = &copy->in_functions[index];
    StringInfoData field = {.data = data, .len = (int)length, .maxlen = (int)length + 1};

    if (!data)
        return ReceiveFunctionCall(function, NULL, copy->typioparams[index],
                                   col->attribute->atttypmod);

    char next = data[length];
    data[length] = '\0';

    Datum value =
        ReceiveFunctionCall(function, &field, copy->typioparams[index], col->attribute->atttypmod);
    data[length] = next;
    if (field.cursor != field.len)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("incorrect binary data format"));
    return value;
}

/* Returns the value's end, or NULL for a null. */
static pg_noinline char *put_default(row_decoder *decoder, char *out, const column *col)
{
    bool is_null;

    decoder->in.copy->cur_attname = NULL;

    Datum value = ExecEvalExpr(col->default_value, decoder->expressions, &is_null);
    return is_null ? NULL : put_datum(decoder, out, col, value);
}

/* Rows */

/* The position in the message is kept in *at meanwhile, so that it can stay in a register. */
static pg_attribute_always_inline char *take(copy_data *in, char **at, size_t size)
{
    char *data = *at;

    if (likely(size <= (size_t)(in->end - data))) {
        *at += size;
        return data;
    }
    in->at = data;
    data = copy_data_take(in, size);
    *at = in->at;
    if (!data)
        ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
                errmsg("unexpected EOF in COPY data"));
    return data;
}

/* Returns the value's end, or NULL for a null. */
static pg_attribute_always_inline char *put_field(row_decoder *decoder, char **at, char *out,
                                                  const column *col)
{
    int32 length = (int32)pg_ntoh32(load32(take(&decoder->in, at, 4)));

    if (unlikely(length < 0)) {
        if (length != -1)
            ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT), errmsg("invalid field size"));
        if (col->kind == COLUMN_OTHER)
            receive(decoder, col, NULL, 0);
        return NULL;
    }

    char *data = take(&decoder->in, at, (size_t)length);
    char *end = put_value(decoder, &out, col, data, (size_t)length);
    return likely(end) ? end
                       : put_datum(decoder, out, col, receive(decoder, col, data, (size_t)length));
}

/* Like the server, it takes data that ends without a trailer, even within a row's count. */
static bool begin_row(row_decoder *decoder)
{
    const char *data = copy_data_take(&decoder->in, 2);
    int count = data ? (int16)pg_ntoh16(load16(data)) : -1;

    if (data && count == -1 && copy_data_take(&decoder->in, 1))
        ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
                errmsg("received copy data after EOF marker"));
    if (count != -1 && count != decoder->sent_count)
        ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
                errmsg("row field count is %d, expected %d", count, decoder->sent_count));
    return count != -1;
}

/* The heap fills in the rest of the header as it stores the tuple. */
static void finish_tuple(HeapTuple out, row_decoder *decoder, char *end, uint16 flags,
                         const uint8 *nulls)
{
    int count = decoder->count;
    size_t size = HEADER_BYTES(flags & HEAP_HASNULL ? count : 0);
    HeapTupleHeader header = (HeapTupleHeader)(decoder->row + HEADER_BYTES(count) - size);

    memset(header, 0, MAXALIGN(SizeofHeapTupleHeader));
    if (flags & HEAP_HASNULL) {
        memset(header, 0, size);
        for (int i = 0; i < count; i += 8)
            header->t_bits[i / 8] = (bits8)(~nulls[i / 8] & ((1 << Min(count - i, 8)) - 1));
    }
    header->t_infomask = flags;
    header->t_infomask2 = (uint16)count;
    header->t_hoff = (uint8)size;
    ItemPointerSetInvalid(&header->t_ctid);
    *out = (HeapTupleData){
        .t_len = (uint32)(end - (char *)header), .t_self = header->t_ctid, .t_data = header};
    decoder->free = align(end, MAXIMUM_ALIGNOF);
}

/* Begins a tuple, and returns where its values go. */
static inline char *begin_tuple(row_decoder *decoder)
{
    decoder->row = decoder->free;
    return make_room(decoder, decoder->row, 0) + HEADER_BYTES(decoder->count);
}

/* Copies the row's values, which end at `end`, to a new tuple in the table's order. */
static char *reorder(row_decoder *decoder, char *end, const uint8 *nulls)
{
    char *row = decoder->row;

    decoder->free = align(end, MAXIMUM_ALIGNOF);
    end = begin_tuple(decoder);
    for (int i = 0; i < decoder->count; i++) {
        const column *col = decoder->in_table[i];
        Form_pg_attribute type = col->attribute;

        if (nulls && nulls[i / 8] & 1 << i % 8)
            continue;

        size_t start =
            att_align_pointer(col->start, type->attalign, type->attlen, row + col->start);
        end = put_datum(decoder, end, col, fetch_att(row + start, type->attbyval, type->attlen));
    }
    return end;
}

bool decoder_next(HeapTuple out, bool *lacks_value, row_decoder *decoder)
{
    CopyFromState copy = decoder->in.copy;
    column *columns = decoder->columns, *last = columns + decoder->count;
    uint8 nulls[NULLS_BYTES(MaxHeapAttributeNumber)];
    uint16 flags = 0;

    copy->cur_lineno++;
    if (!begin_row(decoder))
        return false;

    char *end = begin_tuple(decoder);
    char *at = decoder->in.at;

    *lacks_value = false;
    for (column *col = columns; col < last; col++) {
        char *next;

        copy->cur_attname = col->name;
        col->start = (size_t)(end - decoder->row);
        if (likely(col->is_sent))
            next = put_field(decoder, &at, end, col);
        else
            next = col->default_value ? put_default(decoder, end, col) : NULL;
        if (likely(next)) {
            end = next;
            flags |= col->flags;
            continue;
        }
        if (!(flags & HEAP_HASNULL))
            memset(nulls, 0, NULLS_BYTES(decoder->count));
        flags |= HEAP_HASNULL;
        nulls[col->index / 8] |= (uint8)(1 << col->index % 8);
        *lacks_value |= col->attribute->attnotnull;
    }
    decoder->in.at = at;
    copy->cur_attname = NULL;
    if (decoder->in_table)
        end = reorder(decoder, end, flags & HEAP_HASNULL ? nulls : NULL);
    finish_tuple(out, decoder, end, flags, nulls);
    return true;
}
