/*
 *     array        [[L:U]...=]{ITEM,...}, nested evenly
 *     range        empty, or {[|(}[ITEM],[ITEM]{]|)}
 *     multirange   {[RANGE,...]}
 *     record       ([ITEM],...)
 *
 * An item is either quoted as a whole, or has no quote or backslash. The server's versions differ
 * over mixtures, and over uneven and empty inner arrays. Its binary input applies type modifiers
 * and domains to the parts, and checks and normalizes a range, just as its text input does.
 */
#include "formats/types/compound.h"

#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

#define MAX_DIMENSIONS 6
#define MAX_BOUND_DIGITS 9
#define ARRAY_HEADER_SIZE 12
#define SHORT_ITEM 512

/* The server takes no field of 1 GB, which a much shorter text could grow to. */
#define LARGEST_ARRAY ((size_t)256 * 1024 * 1024)

/* The server's sort is stable up to this many items. */
#define MOST_STABLY_SORTED 6

enum {
    RANGE_EMPTY = 0x01,
    RANGE_HAS_LOWER = 0x02,
    RANGE_HAS_UPPER = 0x04,
    RANGE_NO_LOWER = 0x08,
    RANGE_NO_UPPER = 0x10,
};

typedef struct compound_writer {
    buffer *out;
    type_context context; /* its typmod is set for each scalar */
} compound_writer;

typedef struct compound_item {
    span text; /* inside any quotes */
    bool is_quoted, has_escapes;
} compound_item;

typedef struct array {
    const type_tree *element;
    size_t start; /* in the buffer */
    int dimensions;
    int64_t sizes[MAX_DIMENSIONS]; /* 0 until known */
    int64_t lower_bounds[MAX_DIMENSIONS];
    bool has_nulls;
} array;

static bool append_compound(compound_writer *w, const type_tree *type, span text);

static ALWAYS_INLINE bool append_word(compound_writer *w, uint32_t word)
{
    if (!buffer_reserve(w->out, 4))
        return false;
    put_be32(w->out->data + w->out->length, word);
    w->out->length += 4;
    return true;
}

static ALWAYS_INLINE bool append_value(compound_writer *w, const type_tree *type, span text)
{
    if (type->encode == compound_decline)
        return append_compound(w, type, text);
    if (!buffer_reserve(w->out, 4 + span_length(text) + ENCODE_GROWTH))
        return false;
    w->context.typmod = type->typmod;

    char *out = w->out->data + w->out->length;
    ptrdiff_t length = type->encode(out + 4, text.at, span_length(text), &w->context);

    if (length == ENCODE_DECLINED)
        return false;
    put_be32(out, (uint32_t)length);
    w->out->length += 4 + (size_t)length;
    return true;
}

static NEVER_INLINE bool append_unescaped(compound_writer *w, const type_tree *type, span text)
{
    char small[SHORT_ITEM + ENCODE_OVERREAD];
    char *plain =
        span_length(text) <= SHORT_ITEM ? small : malloc(span_length(text) + ENCODE_OVERREAD);
    char *end = plain;

    if (!plain)
        return false;
    for (; text.at < text.end; text.at++) {
        text.at += *text.at == '\\' || *text.at == '"';
        *end++ = *text.at;
    }
    memset(end, 0, ENCODE_OVERREAD);

    bool is_taken = append_value(w, type, (span){plain, end});
    if (plain != small)
        free(plain);
    return is_taken;
}

static ALWAYS_INLINE bool append_item(compound_writer *w, const type_tree *type,
                                      const compound_item *found)
{
    return found->has_escapes ? append_unescaped(w, type, found->text)
                              : append_value(w, type, found->text);
}

/* Starts after the opening quote. Only ranges and records write a quote by doubling it. */
static bool scan_quoted(span *text, compound_item *out, bool doubles_quotes)
{
    for (const char *at = text->at; at < text->end; at++) {
        if (*at != '"' && *at != '\\')
            continue;

        bool is_last = at + 1 == text->end;
        if (*at == '"' && (is_last || !doubles_quotes || at[1] != '"')) {
            out->text.end = at;
            text->at = at + 1;
            return true;
        }

        /* A backslash within a character is an error, which taking it out would hide. */
        if (is_last || (unsigned char)*++at >= 0x80)
            return false;
        out->has_escapes = true;
    }
    return false;
}

static ALWAYS_INLINE bool ends_item(char c, type_kind within)
{
    if (c == ',' || c == '"' || c == '\\')
        return true;
    if (within == TYPE_ARRAY)
        return c == '{' || c == '}';
    return c == ')' || (within == TYPE_RANGE && c == ']');
}

/* The caller checks what follows it. */
static ALWAYS_INLINE bool scan_item(span *text, compound_item *out, type_kind within)
{
    bool is_quoted = scan_char(text, '"');

    *out = (compound_item){.text = *text, .is_quoted = is_quoted};
    if (is_quoted)
        return scan_quoted(text, out, within != TYPE_ARRAY);
    while (text->at < text->end && !ends_item(*text->at, within))
        text->at++;
    out->text.end = text->at;
    return true;
}

static bool is_absent(const compound_item *found)
{
    return !found->is_quoted && found->text.at == found->text.end;
}

/* Arrays */

static ALWAYS_INLINE bool append_element(compound_writer *w, array *a, span *text)
{
    compound_item found;

    if (!scan_item(text, &found, TYPE_ARRAY) || is_absent(&found))
        return false;
    if (!found.is_quoted) {
        found.text = span_trimmed(found.text.at, span_length(found.text));
        if (span_is(found.text, "null")) {
            a->has_nulls = true;
            return append_word(w, UINT32_MAX);
        }
    }
    return append_item(w, a->element, &found);
}

static bool append_dimension(compound_writer *w, array *a, span *text, int depth)
{
    int64_t count = 0;

    if (!scan_char(text, '{'))
        return false;
    do {
        skip_spaces(text);
        if (depth + 1 < a->dimensions ? !append_dimension(w, a, text, depth + 1)
                                      : !append_element(w, a, text))
            return false;
        if (w->out->length - a->start > LARGEST_ARRAY)
            return false;
        skip_spaces(text);
        count++;
    } while (scan_char(text, ','));
    if (a->sizes[depth] == 0)
        a->sizes[depth] = count;
    return a->sizes[depth] == count && scan_char(text, '}');
}

static bool scan_bound(span *text, int64_t *out)
{
    bool is_negative = scan_char(text, '-');
    uint64_t value = 0;
    size_t digits = scan_digits(text, &value);

    if (digits == 0 || digits > MAX_BOUND_DIGITS)
        return false;
    *out = is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}

/* Passes any bounds, and counts the braces that follow without passing them. */
static bool scan_dimensions(span *text, array *a)
{
    int given = 0;

    for (; scan_char(text, '['); given++) {
        int64_t lower, upper;

        if (given == MAX_DIMENSIONS || !scan_bound(text, &lower) || !scan_char(text, ':') ||
            !scan_bound(text, &upper) || !scan_char(text, ']') || upper < lower)
            return false;
        a->lower_bounds[given] = lower;
        a->sizes[given] = upper - lower + 1;
    }
    if (given && !scan_char(text, '='))
        return false;
    for (span ahead = *text; scan_char(&ahead, '{'); skip_spaces(&ahead)) {
        if (a->dimensions == MAX_DIMENSIONS)
            return false;
        if (!given)
            a->lower_bounds[a->dimensions] = 1;
        a->dimensions++;
    }
    return a->dimensions && (!given || given == a->dimensions);
}

static bool append_array(compound_writer *w, const type_tree *type, span text)
{
    array a = {.element = type->parts, .start = w->out->length};
    bool is_empty = span_is(text, "{}");

    if (!is_empty && !scan_dimensions(&text, &a))
        return false;

    size_t header_size = ARRAY_HEADER_SIZE + 8 * (size_t)a.dimensions;
    if (!buffer_reserve(w->out, header_size))
        return false;
    w->out->length += header_size;
    if (!is_empty && (!append_dimension(w, &a, &text, 0) || text.at != text.end))
        return false;

    char *out = w->out->data + a.start;
    put_be32(out, (uint32_t)a.dimensions);
    put_be32(out + 4, a.has_nulls);
    put_be32(out + 8, a.element->oid);
    out += ARRAY_HEADER_SIZE;
    for (int i = 0; i < a.dimensions; i++, out += 8) {
        put_be32(out, (uint32_t)a.sizes[i]);
        put_be32(out + 4, (uint32_t)a.lower_bounds[i]);
    }
    return true;
}

/* Ranges, multiranges and records */

static bool append_range(compound_writer *w, const type_tree *type, span text)
{
    compound_item lower, upper;

    if (span_is(text, "empty")) {
        buffer_putc(w->out, RANGE_EMPTY);
        return !w->out->broken;
    }

    bool has_lower = scan_char(&text, '[');
    if ((!has_lower && !scan_char(&text, '(')) || !scan_item(&text, &lower, TYPE_RANGE) ||
        !scan_char(&text, ',') || !scan_item(&text, &upper, TYPE_RANGE))
        return false;

    bool has_upper = scan_char(&text, ']');
    if ((!has_upper && !scan_char(&text, ')')) || text.at != text.end)
        return false;

    int lower_flag = is_absent(&lower) ? RANGE_NO_LOWER : has_lower ? RANGE_HAS_LOWER : 0;
    int upper_flag = is_absent(&upper) ? RANGE_NO_UPPER : has_upper ? RANGE_HAS_UPPER : 0;

    buffer_putc(w->out, (char)(lower_flag | upper_flag));
    return !w->out->broken && (is_absent(&lower) || append_item(w, type->parts, &lower)) &&
           (is_absent(&upper) || append_item(w, type->parts, &upper));
}

/*
 * Passes one range of a multirange. The server finds its end as if spaces weren't there, so for it
 * a backslash before a space escapes what follows the space.
 */
static bool scan_range(span *text, span *out)
{
    bool is_quoted = false;

    *out = (span){text->at, text->at + (span_length(*text) < 5 ? 0 : 5)};
    if (span_is(*out, "empty")) {
        text->at = out->end;
        return true;
    }
    while (text->at < text->end) {
        char c = *text->at++;

        if (c == '\\' && (text->at == text->end || is_space(*text->at++)))
            return false;
        is_quoted ^= c == '"';
        if (!is_quoted && (c == ']' || c == ')')) {
            out->end = text->at;
            return true;
        }
    }
    return false;
}

/* Whether equal values of a type are identical, as 1.0 and 1.00 are not. */
static bool has_one_form(const type_tree *type)
{
    return type->encode == encode_int4 || type->encode == encode_int8 ||
           type->encode == encode_date || type->encode == encode_timestamp ||
           type->encode == encode_timestamptz;
}

/*
 * Both inputs sort and merge the ranges, but only the text input first drops the empty ones. In a
 * long list, that could change which of two equal bounds is kept.
 */
static bool append_multirange(compound_writer *w, const type_tree *type, span text)
{
    size_t start = w->out->length;
    uint32_t count = 0;

    if (!scan_char(&text, '{') || !append_word(w, 0))
        return false;
    for (skip_spaces(&text); !scan_char(&text, '}'); skip_spaces(&text), count++) {
        span range;

        if (count && !scan_char(&text, ','))
            return false;
        skip_spaces(&text);
        if (!scan_range(&text, &range) || !append_compound(w, type->parts, range) ||
            w->out->length - start > LARGEST_ARRAY)
            return false;
    }
    put_be32(w->out->data + start, count);
    return text.at == text.end && (count <= MOST_STABLY_SORTED || has_one_form(type->parts->parts));
}

static bool append_record(compound_writer *w, const type_tree *type, span text)
{
    if (!append_word(w, (uint32_t)type->part_count))
        return false;
    for (size_t i = 0; i < type->part_count; i++) {
        const type_tree *part = &type->parts[i];
        compound_item found;

        if (!scan_char(&text, i ? ',' : '(') || !scan_item(&text, &found, TYPE_RECORD) ||
            !append_word(w, part->oid))
            return false;
        if (is_absent(&found) ? !append_word(w, UINT32_MAX) : !append_item(w, part, &found))
            return false;
    }
    return scan_char(&text, ')') && text.at == text.end;
}

static bool append_content(compound_writer *w, const type_tree *type, span text)
{
    if (type->kind == TYPE_SCALAR) {
        w->context.typmod = type->typmod;
        return type->append(w->out, text.at, span_length(text), &w->context);
    }
    text = span_trimmed(text.at, span_length(text));
    if (type->kind == TYPE_ARRAY)
        return append_array(w, type, text);
    if (type->kind == TYPE_MULTIRANGE)
        return append_multirange(w, type, text);
    return type->kind == TYPE_RANGE ? append_range(w, type, text) : append_record(w, type, text);
}

static bool append_compound(compound_writer *w, const type_tree *type, span text)
{
    size_t start = w->out->length;

    if (!append_word(w, 0) || !append_content(w, type, text))
        return false;
    put_be32(w->out->data + start, (uint32_t)(w->out->length - start - 4));
    return true;
}

bool compound_append(buffer *out, const type_tree *type, const char *text, size_t length,
                     const type_context *context)
{
    compound_writer w = {out, *context};
    size_t start = out->length;

    if (context->has_lead_bytes && !span_is_ascii((span){text, text + length}))
        return false;
    if (append_value(&w, type, (span){text, text + length}))
        return true;
    out->length = start;
    return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a type_encoder */
ptrdiff_t compound_decline(char *out, const char *text, size_t length, const type_context *context)
{
    (void)out, (void)text, (void)length, (void)context;
    return ENCODE_DECLINED;
}

type_tree type_tree_of_scalar(const type_identity *type, int32_t typmod)
{
    type_codec codec = type_find_codec(type);

    return (type_tree){.oid = type->oid,
                       .typmod = typmod,
                       .encode = codec.append ? compound_decline : codec.encode,
                       .append = codec.append};
}
