#include "formats/json/json_lines.h"

#include <inttypes.h>
#include <xxhash.h>

#include "formats/base/bytes.h"

/* Cutting */

static int fail_too_long(const cutter *cut, const batch *out, error *err)
{
    error_set(err, "the line is longer than the limit of %" PRIu64 " bytes", cut->record_limit);
    error_hint(err, "if it is meant to be this long, raise --max-record-size");
    err->line = cut->line + out->records;
    return -1;
}

/* Takes whole lines from the bytes that the stream shows, and the start of another. */
static int take_lines(bool *is_full, size_t *line_start, batch *out, cutter *cut, cut_limit limit,
                      span shown, error *err)
{
    const char *at = shown.at;

    while (!*is_full && at < shown.end) {
        const char *newline = memchr(at, '\n', (size_t)(shown.end - at));

        at = newline ? newline + 1 : shown.end;

        size_t length = out->data.length + (size_t)(at - shown.at);
        if (length - *line_start - (newline != NULL) > cut->record_limit)
            return fail_too_long(cut, out, err);
        if (!newline)
            break;
        *line_start = length;
        *is_full = ++out->records == limit.records || (limit.bytes && length >= limit.bytes);
    }
    buffer_append(&out->data, shown.at, (size_t)(at - shown.at));
    stream_skip(cut->in, (size_t)(at - shown.at));
    return buffer_check(&out->data, err);
}

/* A last line needs no newline, since one that was cut off is no longer JSON. */
static int next_batch(batch *out, cutter *cut, cut_limit limit, error *err)
{
    size_t line_start = 0;
    bool is_full = false;

    *out = (batch){.data = out->data, .first_record = cut->record, .first_line = cut->line};
    buffer_clear(&out->data);
    while (!is_full && !cut->ended) {
        const char *data;
        size_t length;

        if (stream_peek(&data, &length, cut->in, 1, err)) {
            err->line = cut->line + out->records;
            return -1;
        }
        cut->ended = length == 0;
        if (take_lines(&is_full, &line_start, out, cut, limit, (span){data, data + length}, err))
            return -1;
    }
    out->records += line_start < out->data.length;
    out->lines = out->records;
    cut->record += out->records;
    cut->line += out->records;
    cut->bytes += out->data.length;
    return 0;
}

bool json_lines_next(span *line, span *rest)
{
    if (rest->at >= rest->end)
        return false;

    const char *newline = memchr(rest->at, '\n', span_length(*rest));
    *line = (span){rest->at, newline ? newline : rest->end};
    rest->at = line->end + (newline != NULL);

    /* Files that were joined end to end may each have had a byte-order mark. */
    scan_literal(line, "\xef\xbb\xbf");
    while (line->at < line->end && json_is_blank(line->end[-1]))
        line->end--;
    return true;
}

/* Keys */

enum {
    MOST_KEYS = 2048,
    KEY_SLOTS = 2 * MOST_KEYS,
};

typedef struct known_key {
    span text; /* in the batch */
    size_t field;
    struct known_key *next; /* the key that last came after it, and is likely to again */
} known_key;

/* The keys that one batch has had so far. */
typedef struct key_cache {
    known_key keys[MOST_KEYS + 1], start;
    size_t count;
    uint16_t slots[KEY_SLOTS]; /* 0, or one more than a key's number */
} key_cache;

const char *json_lines_key(buffer *room, const json_token *key)
{
    const char *fault;

    buffer_clear(room);
    if (!buffer_reserve(room, span_length(key->text)))
        return NULL;

    const char *end = json_decode_string(room->data, key->text, &fault);
    room->length = end ? (size_t)(end - room->data) : 0;
    return end ? buffer_text(room) : NULL;
}

static ALWAYS_INLINE bool is_key(const known_key *known, span text)
{
    return span_length(known->text) == span_length(text) &&
           memcmp(known->text.at, text.at, span_length(text)) == 0;
}

static int ask_layout(size_t *out, const json_layout *layout, const json_token *key, error *err)
{
    buffer room = {0};
    const char *name = json_lines_key(&room, key);

    if (!name) {
        buffer_clear(&room);
        buffer_append(&room, key->text.at, span_length(key->text));
        name = buffer_text(&room);
    }

    int status = buffer_check(&room, err) ? -1 : layout->find_field(out, layout, name, err);
    buffer_free(&room);
    return status;
}

/* Once the cache is full, its last place holds one key after another. NULL if the key is refused.
 */
static NEVER_INLINE known_key *look_up(key_cache *cache, splitter *split, const json_token *key)
{
    size_t slot = XXH3_64bits(key->text.at, span_length(key->text)) % KEY_SLOTS;
    size_t index;

    for (; cache->slots[slot]; slot = (slot + 1) % KEY_SLOTS)
        if (is_key(&cache->keys[cache->slots[slot] - 1], key->text))
            return &cache->keys[cache->slots[slot] - 1];
    if (ask_layout(&index, split->scan.dialect.layout, key, &split->why))
        return NULL;

    known_key *known = &cache->keys[cache->count];
    *known = (known_key){key->text, index, known};
    if (cache->count < MOST_KEYS)
        cache->slots[slot] = (uint16_t)++cache->count;
    return known;
}

/* Rows */

static int start_rows(splitter *split, const batch *in, const dialect *d, error *err)
{
    if (!buffer_reserve(&split->state, sizeof(key_cache)))
        return error_no_memory(err);

    key_cache *cache = (key_cache *)(void *)split->state.data;
    cache->start = (known_key){.next = &cache->start};
    cache->count = 0;
    memset(cache->slots, 0, sizeof cache->slots);
    return splitter_attach(split, in, d, err);
}

static NEVER_INLINE void fail_field(row *out, splitter *split, size_t index, const char *fault)
{
    error_set(&split->why, "%s", fault);
    out->fault = FAULT_DESCRIBED;
    out->fault_field = index;
}

static NEVER_INLINE void fail_syntax(row *out, splitter *split, const json_scanner *scan)
{
    error_set(&split->why, "invalid JSON at byte %zu of the line: %s",
              (size_t)(scan->at - out->raw) + 1, scan->fault);
    out->fault = FAULT_DESCRIBED;
    out->fault_field = MAX_FIELDS;
}

static ALWAYS_INLINE void take_value(row *out, splitter *split, size_t index,
                                     const field_target *target, const json_token *value)
{
    bool is_string = value->kind == JSON_KIND_STRING && (target->is_array || !target->is_json);
    span text = value->text;

    if (value->kind == JSON_KIND_NULL) {
        text.end = text.at;
    } else if (target->is_time && value->kind == JSON_KIND_NUMBER) {
        fail_field(out, split, index, JSON_NUMBER_AS_TIME);
    } else if (is_string && !value->has_escapes) {
        text = (span){text.at + 1, text.end - 1};
    } else if (is_string || (value->kind == JSON_KIND_ARRAY && target->is_array)) {
        char *start = split->values.data + split->values.length;
        const char *fault = "";

        text = (span){start, is_string ? json_decode_string(start, text, &fault)
                                       : json_decode_array(start, text, target, &fault)};
        if (!text.end) {
            fail_field(out, split, index, fault);
            return;
        }
        split->growth = split->values.length += span_length(text);
    }
    split->fields[index] = (field){text.at, (uint32_t)span_length(text),
                                   value->kind == JSON_KIND_NULL ? FIELD_NULL : FIELD_VALUE};
}

static void take_members(row *out, splitter *split, json_scanner *scan, const json_layout *layout)
{
    static const char missing[BUFFER_SLACK];
    key_cache *cache = (key_cache *)(void *)split->state.data;
    known_key *last = &cache->start;
    json_token key, value;

    for (size_t i = 0; i < layout->count; i++)
        split->fields[i] = (field){missing, 0, FIELD_NULL};
    while (out->fault == FAULT_NONE && json_scan_member(&key, &value, scan)) {
        known_key *known = is_key(last->next, key.text) ? last->next : look_up(cache, split, &key);

        if (!known) {
            out->fault = FAULT_UNKNOWN_NAME;
            out->fault_field = MAX_FIELDS;
            return;
        }
        last = last->next = known;
        if (known->field == JSON_NO_FIELD)
            continue;
        if (split->fields[known->field].text == missing)
            take_value(out, split, known->field, &layout->targets[known->field], &value);
        else
            fail_field(out, split, known->field, "the line has two keys for this column");
    }
    for (size_t i = 0; layout->has_fallbacks && i < layout->count; i++) {
        const char *text = layout->targets[i].missing;

        if (!text || split->fields[i].text != missing)
            continue;
        split->fields[i] = (field){text, (uint32_t)strlen(text), FIELD_VALUE};
        split->growth += split->fields[i].length;
    }
}

static bool next_row(row *out, splitter *split)
{
    const json_layout *layout = split->scan.dialect.layout;
    json_token whole;

    if (split->at >= split->length)
        return false;

    const char *raw = split->data + split->at;
    span rest = {raw, split->data + split->length}, line = rest;
    json_lines_next(&line, &rest);
    *out = (row){.fields = split->fields,
                 .count = layout->count,
                 .raw = raw,
                 .raw_length = (size_t)(rest.at - raw),
                 .line = split->line++,
                 .blank = line.at == line.end,
                 .is_quoted = true,
                 .why = &split->why};
    split->at += out->raw_length;
    split->values.length = split->growth = 0;

    json_scanner scan = {.at = line.at, .end = line.end};
    if (layout->find_field)
        take_members(out, split, &scan, layout);
    else if (json_scan_document(&whole, &scan))
        split->fields[0] = (field){whole.text.at, (uint32_t)span_length(whole.text), FIELD_VALUE};
    if (scan.fault)
        fail_syntax(out, split, &scan);
    return true;
}

static bool is_empty_row(const row *r, const dialect *d)
{
    (void)d;
    return r->blank;
}

/* The rest of the format */

static void describe(buffer *out, const dialect *d)
{
    const json_layout *layout = d->layout;

    buffer_puts(out, layout->find_field ? "" : ", each line as one value");
}

uint64_t json_lines_hash(const dialect *d, bool has_last_delimiter, const char *encoding,
                         const char *const *columns, size_t count)
{
    uint64_t hash = XXH3_64bits_withSeed(d->null, strlen(d->null), d->format);

    (void)has_last_delimiter;
    (void)encoding;
    for (size_t i = 0; i < d->other_null_count; i++)
        hash = XXH3_64bits_withSeed(d->other_nulls[i], strlen(d->other_nulls[i]), hash);
    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(columns[i], strlen(columns[i]), hash);
    return hash;
}

static uint64_t hash_settings(const dialect *d, bool has_last_delimiter, const char *encoding,
                              const char *const *columns, size_t count)
{
    const json_layout *layout = d->layout;
    uint64_t hash = json_lines_hash(d, has_last_delimiter, encoding, columns, count);

    for (size_t i = 0; layout->find_field && i < layout->count; i++)
        hash = XXH3_64bits_withSeed(layout->targets[i].name, strlen(layout->targets[i].name), hash);
    for (size_t i = 0; layout->has_fallbacks && i < layout->count; i++)
        if (layout->targets[i].missing)
            hash = XXH3_64bits_withSeed(layout->targets[i].missing,
                                        strlen(layout->targets[i].missing), hash);
    return hash;
}

static bool can_reject(const row *bad, const dialect *d)
{
    (void)d;
    return bad->fault != FAULT_UNKNOWN_NAME;
}

void json_lines_write_constants(buffer *out, bool follows_member, const dialect *d)
{
    for (size_t i = 0; i < d->constant_count; i++) {
        const constant_field *c = &d->constants[i];

        buffer_puts(out, follows_member || i ? "," : "");
        json_write_string(out, c->name, strlen(c->name));
        buffer_puts(out, c->text ? ":" : ":null");
        if (c->text)
            json_write_string(out, c->text, c->length);
    }
}

/* The constants go first, where even a line that was cut off has a place for them. */
static void write_reject(buffer *out, const char *raw, size_t length, const dialect *d)
{
    const json_layout *layout = d->layout;
    span rest = {raw, raw + length};

    if (d->constant_count && layout->find_field && scan_char(&rest, '{')) {
        skip_spaces(&rest);
        buffer_putc(out, '{');
        json_lines_write_constants(out, false, d);
        buffer_puts(out, rest.at < rest.end && *rest.at == '}' ? "" : ",");
    }
    buffer_append(out, rest.at, span_length(rest));
    if (rest.at == rest.end || rest.end[-1] != '\n')
        buffer_putc(out, '\n');
}

const input_format json_lines_format = {
    .name = "jsonl",
    .next_batch = next_batch,
    .start_rows = start_rows,
    .next_row = next_row,
    .is_empty_row = is_empty_row,
    .describe = describe,
    .hash = hash_settings,
    .can_reject = can_reject,
    .write_reject = write_reject,
};
