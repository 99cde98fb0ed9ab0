/*
 * Reads JSON in place, with no tree and no allocation: numbers stay as their digits, and a nested
 * value as its text. This is a load's hot path. A text is followed by BUFFER_SLACK readable bytes.
 *
 * It takes RFC 8259, and the NaN, Infinity and -Infinity that Python writes. Whether the bytes are
 * UTF-8 is left to the server.
 */
#ifndef PGHAUL_JSON_SYNTAX_H
#define PGHAUL_JSON_SYNTAX_H

#include "formats/base/buffer.h"
#include "formats/types/scan.h"
#include "formats/types/target.h"

#define JSON_DEEPEST 1000
#define JSON_NUMBER_AS_TIME "the value is a number, which has no unit to make a time of it"

typedef enum json_kind {
    JSON_KIND_NULL,
    JSON_KIND_BOOLEAN,
    JSON_KIND_NUMBER,
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
} json_kind;

typedef struct json_token {
    span text; /* all of the value, with any quotes or brackets */
    json_kind kind;
    bool has_escapes; /* of a string */
} json_token;

/* Give it the text. After a fault, `at` is where that was found. */
typedef struct json_scanner {
    const char *at, *end;
    const char *fault; /* a literal, or NULL */
    bool has_member;
} json_scanner;

/* These return false at a fault. The second takes all of the text, which must be one value. */
bool json_scan_value(json_token *out, json_scanner *scan);
bool json_scan_document(json_token *out, json_scanner *scan);

/* Steps through a text that must be one object. False after its last member, or at a fault. */
bool json_scan_member(json_token *key, json_token *value, json_scanner *scan);

/*
 * These write what a scanned value stands for, and return its end; or NULL, with *fault set, for a
 * character that PostgreSQL can't store. A string takes at most its text's length. An array, as
 * PostgreSQL spells one, takes thrice that. Its arrays are dimensions, unless its elements are
 * JSON.
 */
char *json_decode_string(char *out, span text, const char **fault);
char *json_decode_array(char *out, span text, const field_target *target, const char **fault);

/* Appends any bytes as a string, in quotes. */
void json_write_string(buffer *out, const char *text, size_t length);

/* Appends a text as it is, but on one line, if it is JSON. Otherwise it appends it as a string. */
void json_write_document(buffer *out, const char *text, size_t length);

static inline bool json_is_blank(char c)
{
    return (unsigned char)c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n');
}

#endif
