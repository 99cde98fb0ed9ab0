#include "loader/copy/repeated_header.h"

#include <limits.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARK_LENGTH (sizeof BYTE_ORDER_MARK - 1)

static void drop_ends(field *name, uint32_t before, uint32_t after)
{
    name->text += before;
    name->length -= before + after;
}

/* A quote that follows a byte-order mark has opened nothing, and is still there. */
static field bare_name(field name)
{
    if (name.length >= MARK_LENGTH && memcmp(name.text, BYTE_ORDER_MARK, MARK_LENGTH) == 0) {
        drop_ends(&name, MARK_LENGTH, 0);
        if (name.length >= 2 && name.text[0] == '"' && name.text[name.length - 1] == '"')
            drop_ends(&name, 1, 1);
    }
    while (name.length && name.text[0] == ' ')
        drop_ends(&name, 1, 0);
    while (name.length && name.text[name.length - 1] == ' ')
        drop_ends(&name, 0, 1);
    return name;
}

static void allow(uint64_t *lengths, const field *value)
{
    lengths[known_header_slot(value)] |= (uint64_t)1 << (value->length % 64);
}

void known_header_init(known_header *out, arena *memory, const row *header, size_t count)
{
    uint64_t *lengths = arena_alloc(memory, UCHAR_MAX + 1, sizeof *lengths);
    field *names = arena_alloc(memory, count + 1, sizeof *names);

    if (!lengths || !names)
        return;
    *out = (known_header){names, count, .probe = count > 1, lengths, .is_exact = true};
    for (size_t i = 0; i < count; i++) {
        names[i] = bare_name(header->fields[i]);
        names[i].text = arena_slice(memory, names[i].text, names[i].length);
        out->is_exact = out->is_exact && names[i].length <= 1;
        allow(lengths, &header->fields[i]);
        allow(lengths, &names[i]);
    }
    lengths[' '] = UINT64_MAX;
    if (count == 1)
        lengths[(unsigned char)BYTE_ORDER_MARK[0]] = UINT64_MAX;
    if (memory->broken)
        out->count = 0;
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

static bool is_name(const known_header *header, size_t index, const field *value)
{
    const field *name = &header->names[index];
    field bare = bare_name(*value);

    if (bare.length != name->length)
        return false;
    for (size_t i = 0; i < bare.length; i++)
        if (header->is_exact ? bare.text[i] != name->text[i]
                             : lower(bare.text[i]) != lower(name->text[i]))
            return false;
    return true;
}

static bool has_name(const known_header *header, size_t index, const row *r)
{
    for (size_t i = 0; i < header->count; i++)
        if (is_name(header, index, &r->fields[i]))
            return true;
    return false;
}

header_repeat known_header_compare(const known_header *header, const row *r)
{
    size_t same = 0;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS || r->count > header->count + 1 ||
        (r->count > header->count && r->fields[header->count].length))
        return REPEAT_NONE;
    while (same < header->count && is_name(header, same, &r->fields[same]))
        same++;
    if (same == header->count)
        return REPEAT_SAME;
    for (size_t i = same; i < header->count; i++)
        if (header->is_exact || !has_name(header, i, r))
            return REPEAT_NONE;
    return REPEAT_REORDERED;
}
