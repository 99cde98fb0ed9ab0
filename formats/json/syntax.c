#include "formats/json/syntax.h"

#include <utf8proc.h>

#include "formats/base/bytes.h"

#define ESCAPE_LETTERS "\"\\/bfnrt"
#define ESCAPED_BYTES "\"\\/\b\f\n\r\t"
#define ENDS_EARLY "the line ends too soon"

#define TEXT_OF(number) #number
#define TEXT_OF_MACRO(name) TEXT_OF(name)

static NEVER_INLINE bool fail(json_scanner *scan, const char *fault)
{
    scan->fault = scan->at < scan->end ? fault : ENDS_EARLY;
    return false;
}

/* The next byte that isn't blank, or NUL at the end. */
static ALWAYS_INLINE char peek(json_scanner *scan)
{
    for (; scan->at < scan->end; scan->at++)
        if (!json_is_blank(*scan->at))
            return *scan->at;
    return '\0';
}

static ALWAYS_INLINE bool take(json_scanner *scan, char c)
{
    bool is_there = peek(scan) == c;

    scan->at += is_there;
    return is_there;
}

/* Scalars */

/* The first quote, backslash or control character. It may be at or beyond the end. */
static ALWAYS_INLINE const char *find_special(const char *at, const char *end)
{
    for (; at < end; at += 8) {
        uint64_t word = load_word(at);
        uint64_t below = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        uint64_t found = below & ~word & EACH_BYTE(0x80);

        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    return end;
}

/* Negative unless there are four hexadecimal digits. */
static int32_t read_code_unit(const char *at)
{
    int32_t unit = 0;

    for (int i = 0; i < 4; i++) {
        int letter = at[i] | 0x20;

        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return -1;
        unit = unit * 16 + (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

static NEVER_INLINE bool pass_escape(json_scanner *scan)
{
    const char *at = scan->at;

    if (at >= scan->end)
        scan->at = scan->end;
    if (at >= scan->end || *at != '\\')
        return fail(scan, "a string has a control character that is not escaped");
    if (scan->end - at >= 6 && at[1] == 'u' && read_code_unit(at + 2) >= 0)
        scan->at += 6;
    else if (scan->end - at >= 2 && at[1] && strchr(ESCAPE_LETTERS, at[1]))
        scan->at += 2;
    else
        return fail(scan, "a string has an invalid escape");
    return true;
}

static ALWAYS_INLINE bool scan_string(json_token *out, json_scanner *scan)
{
    out->kind = JSON_KIND_STRING;
    for (scan->at++;; out->has_escapes = true) {
        scan->at = find_special(scan->at, scan->end);
        if (scan->at < scan->end && *scan->at == '"')
            break;
        if (!pass_escape(scan))
            return false;
    }
    scan->at++;
    return true;
}

static ALWAYS_INLINE bool pass_digits(span *text)
{
    const char *start = text->at;
    uint64_t others = 0;

    while (text->at < text->end &&
           !(others = mark_non_digits(load_word(text->at) ^ EACH_BYTE('0'))))
        text->at += 8;
    text->at += others ? __builtin_ctzll(others) / 8 : 0;
    if (text->at > text->end)
        text->at = text->end;
    return text->at > start;
}

static ALWAYS_INLINE bool scan_number(span *text)
{
    scan_char(text, '-');
    if ((!scan_char(text, '0') && !pass_digits(text)) ||
        (scan_char(text, '.') && !pass_digits(text)))
        return false;
    if (!scan_char(text, 'e') && !scan_char(text, 'E'))
        return true;
    scan_sign(text);
    return pass_digits(text);
}

static NEVER_INLINE bool scan_word(json_token *out, json_scanner *scan)
{
    span rest = {scan->at, scan->end};

    if (scan_literal(&rest, "null"))
        out->kind = JSON_KIND_NULL;
    else if (scan_literal(&rest, "true") || scan_literal(&rest, "false"))
        out->kind = JSON_KIND_BOOLEAN;
    else if (!scan_literal(&rest, "NaN") && !scan_literal(&rest, "Infinity") &&
             !scan_literal(&rest, "-Infinity"))
        return fail(scan, "a value was expected");
    scan->at = rest.at;
    return true;
}

/* `first` is the byte at which the scanner stands. */
static ALWAYS_INLINE bool scan_scalar(json_token *out, json_scanner *scan, char first)
{
    span rest = {scan->at, scan->end};

    if (first == '"')
        return scan_string(out, scan);
    out->kind = JSON_KIND_NUMBER;
    if (!scan_number(&rest))
        return scan_word(out, scan);
    scan->at = rest.at;
    return true;
}

static ALWAYS_INLINE bool scan_key(json_token *out, json_scanner *scan)
{
    if (peek(scan) != '"')
        return fail(scan, "a key in double quotes was expected");
    *out = (json_token){.text.at = scan->at};
    if (!scan_string(out, scan))
        return false;
    out->text.end = scan->at;
    return take(scan, ':') || fail(scan, "a colon was expected");
}

/* Nested values */

static bool fail_after_value(json_scanner *scan, char closer)
{
    return fail(scan, closer == '}' ? "a comma or a closing brace was expected"
                                    : "a comma or a closing bracket was expected");
}

static NEVER_INLINE bool pass_nested(json_scanner *scan)
{
    char closers[JSON_DEEPEST];
    size_t depth = 0;
    json_token part;

    for (;;) {
        char c = peek(scan);
        bool opens = c == '[' || c == '{';

        if (opens && depth == JSON_DEEPEST)
            return fail(scan, "it is nested more than " TEXT_OF_MACRO(JSON_DEEPEST) " deep");
        if (opens) {
            closers[depth++] = c == '[' ? ']' : '}';
            scan->at++;
        } else if (!scan_scalar(&part, scan, c)) {
            return false;
        }
        for (; depth && take(scan, closers[depth - 1]); opens = false)
            depth--;
        if (!depth)
            return true;
        if (!opens && !take(scan, ','))
            return fail_after_value(scan, closers[depth - 1]);
        if (closers[depth - 1] == '}' && !scan_key(&part, scan))
            return false;
    }
}

static ALWAYS_INLINE bool scan_value(json_token *out, json_scanner *scan)
{
    char first = peek(scan);

    *out = (json_token){.text.at = scan->at,
                        .kind = first == '[' ? JSON_KIND_ARRAY : JSON_KIND_OBJECT};
    if (first == '[' || first == '{' ? !pass_nested(scan) : !scan_scalar(out, scan, first))
        return false;
    out->text.end = scan->at;
    return true;
}

bool json_scan_value(json_token *out, json_scanner *scan)
{
    return scan_value(out, scan);
}

static bool check_end(json_scanner *scan)
{
    peek(scan);
    return scan->at == scan->end || fail(scan, "there is more after the line's value");
}

bool json_scan_document(json_token *out, json_scanner *scan)
{
    return json_scan_value(out, scan) && check_end(scan);
}

bool json_scan_member(json_token *key, json_token *value, json_scanner *scan)
{
    if (!scan->has_member && !take(scan, '{'))
        return fail(scan, "an object was expected");
    if (!scan->has_member || !take(scan, ',')) {
        if (take(scan, '}')) {
            check_end(scan);
            return false;
        }
        if (scan->has_member)
            return fail_after_value(scan, '}');
    }
    scan->has_member = true;
    return scan_key(key, scan) && scan_value(value, scan);
}

/* Decoding */

static char *decode_code_point(char *out, const char **at, const char **fault)
{
    int32_t code = read_code_unit(*at + 2);

    *at += 6;
    if (code >> 10 == 0xd800 >> 10 && (*at)[0] == '\\' && (*at)[1] == 'u' &&
        read_code_unit(*at + 2) >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (read_code_unit(*at + 2) & 0x3ff);
        *at += 6;
    }
    if (code && utf8proc_codepoint_valid(code))
        return out + utf8proc_encode_char(code, (utf8proc_uint8_t *)out);
    *fault = code ? "the value has half of a surrogate pair, which is no character"
                  : "the value holds a NUL character, which PostgreSQL can't store";
    return NULL;
}

char *json_decode_string(char *out, span text, const char **fault)
{
    for (const char *at = text.at + 1; out && at < text.end - 1;) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u') {
            out = decode_code_point(out, &at, fault);
        } else {
            const char *letters = ESCAPE_LETTERS, *bytes = ESCAPED_BYTES;

            *out++ = bytes[strchr(letters, at[1]) - letters];
            at += 2;
        }
    }
    return out;
}

/* Puts the bytes from `start` to `end` in quotes where they are, and returns their new end. */
static char *quote_element(char *start, char *end)
{
    char *new_end = end + 2;

    for (const char *at = start; at < end; at++)
        new_end += *at == '"' || *at == '\\';

    char *to = new_end;
    *--to = '"';
    while (end > start) {
        char c = *--end;

        *--to = c;
        if (c == '"' || c == '\\')
            *--to = '\\';
    }
    *start = '"';
    return new_end;
}

static char *decode_element(char *out, const json_token *item, bool holds_json, const char **fault)
{
    char *end = out + span_length(item->text);

    if (item->kind == JSON_KIND_STRING && !holds_json)
        end = json_decode_string(out, item->text, fault);
    else
        memcpy(out, item->text.at, span_length(item->text));
    return end && item->kind >= JSON_KIND_STRING ? quote_element(out, end) : end;
}

char *json_decode_array(char *out, span text, const field_target *target, const char **fault)
{
    bool holds_json = target->is_json;
    json_scanner scan = {.at = text.at, .end = text.end};
    json_token item;

    for (char c; out && (c = peek(&scan));) {
        if (c == ',' || c == ']' || (c == '[' && (!holds_json || scan.at == text.at))) {
            *out++ = (char)(c == ',' ? ',' : c == '[' ? '{' : '}');
            scan.at++;
        } else if (!json_scan_value(&item, &scan) ||
                   (item.kind == JSON_KIND_NUMBER && target->is_time)) {
            *fault = scan.fault ? scan.fault : JSON_NUMBER_AS_TIME;
            return NULL;
        } else {
            out = decode_element(out, &item, holds_json, fault);
        }
    }
    return out;
}

/* Writing */

void json_write_string(buffer *out, const char *text, size_t length)
{
    const char *letters = ESCAPE_LETTERS, *bytes = ESCAPED_BYTES;
    const char *end = text + length;

    buffer_putc(out, '"');
    while (text < end) {
        const char *plain = text;

        while (text < end && (unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            text++;
        buffer_append(out, plain, (size_t)(text - plain));
        if (text == end)
            break;

        const char *known = *text ? strchr(bytes, *text) : NULL;
        if (known)
            buffer_append(out, (char[]){'\\', letters[known - bytes]}, 2);
        else
            buffer_printf(out, "\\u%04x", (unsigned)*text);
        text++;
    }
    buffer_putc(out, '"');
}

void json_write_document(buffer *out, const char *text, size_t length)
{
    json_scanner scan = {.at = text, .end = text + length};
    json_token all;

    if (!json_scan_document(&all, &scan)) {
        json_write_string(out, text, length);
        return;
    }
    for (const char *at = all.text.at; at < all.text.end; at++)
        buffer_putc(out, (char)(json_is_blank(*at) ? ' ' : *at));
}
