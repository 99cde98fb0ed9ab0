/* JSON Lines as an input format: an object on each line, whose keys name its fields. */
#ifndef PGHAUL_JSON_JSON_LINES_H
#define PGHAUL_JSON_JSON_LINES_H

#include "formats/json/syntax.h"
#include "formats/rows/input_format.h"
#include "formats/types/target.h"

#define JSON_NO_FIELD SIZE_MAX

/* A dialect's layout. Every row has all of its fields, and one that no key names is NULL. */
typedef struct json_layout json_layout;
struct json_layout {
    const field_target *targets;
    size_t count;

    /*
     * Gives a key's field, or JSON_NO_FIELD to leave it out, or fails for one that must not come.
     * Any threads call it at once. NULL if the only field takes each whole line.
     */
    int (*find_field)(size_t *out, const json_layout *self, const char *key, error *err);

    bool has_fallbacks; /* some target says what a missing key is */
};

extern const input_format json_lines_format;

/* Passes the next line of a batch, and gives it without its ending. False after the last. */
bool json_lines_next(span *line, span *rest);

/* A key as a string, valid until `room` changes. NULL if it can't be a name. */
const char *json_lines_key(buffer *room, const json_token *key);

/* For any format whose rejects are JSON Lines: appends the dialect's constants as members. */
void json_lines_write_constants(buffer *out, bool follows_member, const dialect *d);

/* An input format's `hash`, for any whose fields are named. */
uint64_t json_lines_hash(const dialect *d, bool has_last_delimiter, const char *encoding,
                         const char *const *columns, size_t count);

#endif
