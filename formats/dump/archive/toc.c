/* The header and the table of contents, which differ between formats only in an entry's end. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/base/bytes.h"
#include "formats/dump/archive/private.h"

enum {
    OLDEST_VERSION = ARCHIVE_VERSION(1, 12),
    VERSION_WITH_ACCESS_METHOD = ARCHIVE_VERSION(1, 14),
    VERSION_WITH_ALGORITHM = ARCHIVE_VERSION(1, 15),
    VERSION_WITH_RELKIND = ARCHIVE_VERSION(1, 16),
    NEWEST_VERSION = ARCHIVE_VERSION(1, 16)
};

/* A directory's table of contents normally has the tar format's code. */
enum {
    CODE_CUSTOM = 1,
    CODE_TAR = 3,
    CODE_DIRECTORY = 5
};

enum {
    OFFSET_UNKNOWN = 1,
    OFFSET_KNOWN = 2,
    OFFSET_NO_DATA = 3
};

/* After a failure, every take_ function yields nothing, so a caller checks once for many fields. */
typedef struct toc_reader {
    archive *ar;
    stream *in;
    uint64_t end;
    buffer text, dependencies;
    bool failed;
    error *err;
} toc_reader;

static void require(toc_reader *r, bool condition, const char *what)
{
    if (condition || r->failed)
        return;
    archive_damaged(r->err, "its table of contents has an invalid %s", what);
    r->failed = true;
}

/* Consumes from `least` to `most` bytes, which are valid until the next call. */
static const char *take_some(size_t *got, toc_reader *r, size_t least, size_t most)
{
    static const char zeros[16];
    const char *data;

    require(r, most <= r->end - r->in->position, "length");
    if (!r->failed)
        r->failed = stream_peek(&data, got, r->in, least, r->err) < 0 ||
                    (*got < least && archive_cut_off(r->err) < 0);
    if (r->failed) {
        *got = 0;
        return zeros;
    }
    if (*got > most)
        *got = most;
    stream_skip(r->in, *got);
    return data;
}

static const char *take_bytes(toc_reader *r, size_t size)
{
    size_t got;

    return take_some(&got, r, size, size);
}

static int take_byte(toc_reader *r)
{
    return (unsigned char)*take_bytes(r, 1);
}

static int take_integer(toc_reader *r)
{
    size_t size = (size_t)r->ar->header.integer_size;
    int64_t value = 0;

    if (!r->failed)
        require(r, archive_decode_integer(&value, take_bytes(r, 1 + size), size), "number");
    return r->failed ? 0 : (int)value;
}

/*
 * Fills r->text, or returns false for a null. No string holds a NUL, and nearly every integer does,
 * so a damaged length is found out a few bytes past the string's true end.
 */
static bool take_text(toc_reader *r)
{
    int length = take_integer(r);

    buffer_clear(&r->text);
    require(r, length >= -1, "length");
    for (size_t left = length > 0 ? (size_t)length : 0, got; left && !r->failed; left -= got) {
        const char *data = take_some(&got, r, 1, left);

        require(r, !memchr(data, '\0', got), "string");
        buffer_append(&r->text, data, got);
    }
    if (!r->failed)
        r->failed = buffer_check(&r->text, r->err) < 0;
    return length >= 0 && !r->failed;
}

static const char *take_string(toc_reader *r)
{
    if (!take_text(r))
        return NULL;
    return r->text.length ? arena_slice(&r->ar->memory, r->text.data, r->text.length) : "";
}

static uint32_t take_oid(toc_reader *r)
{
    uint32_t oid = 0;

    require(r, take_text(r) && archive_parse_number(&oid, r->text.data, r->text.length), "OID");
    return oid;
}

static int read_version(toc_reader *r)
{
    archive_header *header = &r->ar->header;

    for (const char *magic = ARCHIVE_MAGIC; *magic; magic++)
        require(r, take_byte(r) == *magic, "signature");
    int major = take_byte(r), minor = take_byte(r);
    if (r->failed)
        return -1;

    header->version = ARCHIVE_VERSION(major, minor);
    if (header->version >= OLDEST_VERSION && header->version <= NEWEST_VERSION)
        return 0;
    error_set(r->err, "archive version %d.%d is too %s", major, minor,
              header->version < OLDEST_VERSION ? "old" : "new");
    error_detail(r->err, "versions 1.12 to 1.16 are supported, as pg_dump 9.0 to 18 write them");
    return error_hint(r->err, "turn it into SQL with a pg_restore that can read it: "
                              "pg_restore -f - FILE | pghaul restore ...");
}

static int read_format(toc_reader *r)
{
    archive_header *header = &r->ar->header;

    header->revision = take_byte(r);
    header->integer_size = take_byte(r);
    header->offset_size = take_byte(r);
    require(r, header->integer_size >= 4 && header->integer_size <= 8, "size of integers");
    require(r, header->offset_size >= 4 && header->offset_size <= 8, "size of offsets");

    int code = take_byte(r);
    bool names_files = code == CODE_TAR || code == CODE_DIRECTORY;
    if (r->failed || (header->format == ARCHIVE_CUSTOM ? code == CODE_CUSTOM : names_files))
        return r->failed ? -1 : 0;
    if (names_files) {
        error_set(r->err, "the input is only the table of contents of a directory archive");
        return error_hint(r->err, "name the directory that holds " ARCHIVE_TOC_FILE);
    }
    return archive_damaged(r->err, "its table of contents is for another format (code %d)", code);
}

static void take_compression(toc_reader *r)
{
    static const char *const algorithms[] = {NULL, "gzip", "lz4", "zstd"};
    archive_header *header = &r->ar->header;

    if (header->version < VERSION_WITH_ALGORITHM) {
        header->compression_level = take_integer(r);
        header->compression = header->compression_level ? "gzip" : NULL;
        return;
    }
    size_t code = (size_t)take_byte(r);
    require(r, code < COUNT_OF(algorithms), "compression method");
    header->compression = r->failed ? NULL : algorithms[code];
}

static int take_date_part(bool *is_valid, toc_reader *r, int least, int most)
{
    int value = take_integer(r);

    *is_valid = *is_valid && value >= least && value <= most;
    return value;
}

static int64_t take_date(toc_reader *r)
{
    struct tm parts = {0};
    bool is_valid = true;

    parts.tm_sec = take_date_part(&is_valid, r, 0, 61);
    parts.tm_min = take_date_part(&is_valid, r, 0, 59);
    parts.tm_hour = take_date_part(&is_valid, r, 0, 23);
    parts.tm_mday = take_date_part(&is_valid, r, 1, 31);
    parts.tm_mon = take_date_part(&is_valid, r, 0, 11);
    parts.tm_year = take_date_part(&is_valid, r, 0, 9999 - 1900);
    parts.tm_isdst = take_integer(r);
    if (!is_valid)
        return 0;

    /* Some C libraries refuse summer time in a zone that has none. */
    struct tm again = parts;
    time_t when = mktime(&parts);
    again.tm_isdst = -1;
    if (when == (time_t)-1)
        when = mktime(&again);
    return when == (time_t)-1 ? 0 : (int64_t)when;
}

static int read_header(toc_reader *r)
{
    archive_header *header = &r->ar->header;

    if (read_version(r) < 0 || read_format(r) < 0)
        return -1;
    take_compression(r);
    header->created = take_date(r);
    header->database = take_string(r);
    header->server_version = take_string(r);
    header->dumper_version = take_string(r);
    return r->failed ? -1 : 0;
}

static dump_section take_section(toc_reader *r)
{
    static const dump_section sections[] = {SECTION_NONE, SECTION_PRE_DATA, SECTION_DATA,
                                            SECTION_POST_DATA};
    int code = take_integer(r);
    bool is_valid = code >= 1 && code <= (int)COUNT_OF(sections);

    require(r, is_valid, "section");
    return is_valid ? sections[code - 1] : SECTION_NONE;
}

static void take_dependencies(archive_entry *entry, toc_reader *r)
{
    buffer *ids = &r->dependencies;

    buffer_clear(ids);
    while (take_text(r)) {
        uint32_t number;
        bool is_valid = archive_parse_number(&number, r->text.data, r->text.length);
        int id = (int)number;

        require(r, is_valid && number <= INT32_MAX, "dependency");
        buffer_append(ids, &id, sizeof id);
    }
    if (!r->failed)
        r->failed = buffer_check(ids, r->err) < 0;

    int *copy = ids->length ? arena_alloc(&r->ar->memory, ids->length, 1) : NULL;
    if (copy) {
        entry->dependencies = memcpy(copy, ids->data, ids->length);
        entry->dependency_count = ids->length / sizeof *copy;
    }
}

/* Both of these return whether the entry has data, which it has said once already. */
static bool take_offset(archive_slot *slot, toc_reader *r)
{
    int state = take_byte(r);
    size_t size = (size_t)r->ar->header.offset_size;
    const char *bytes = take_bytes(r, size);

    require(r, state >= OFFSET_UNKNOWN && state <= OFFSET_NO_DATA, "data offset");
    while (size--)
        slot->offset = slot->offset << 8 | (unsigned char)bytes[size];
    slot->has_offset = state == OFFSET_KNOWN;
    return state != OFFSET_NO_DATA;
}

static bool take_file(archive_slot *slot, toc_reader *r)
{
    slot->file = take_string(r);
    return slot->file && slot->file[0];
}

static void take_entry(archive_entry *entry, archive_slot *slot, toc_reader *r)
{
    const archive_header *header = &r->ar->header;

    entry->id = take_integer(r);
    require(r, entry->id > 0, "id");
    entry->has_data = take_integer(r) != 0;
    entry->catalog = take_oid(r);
    entry->oid = take_oid(r);
    entry->tag = take_string(r);
    entry->type = take_string(r);
    require(r, entry->tag && entry->type, "name");
    entry->section = take_section(r);
    entry->create = take_string(r);
    entry->drop = take_string(r);
    entry->copy = take_string(r);
    entry->schema = take_string(r);
    entry->tablespace = take_string(r);
    if (header->version >= VERSION_WITH_ACCESS_METHOD)
        entry->access_method = take_string(r);
    if (header->version >= VERSION_WITH_RELKIND)
        entry->relkind = (char)take_integer(r);
    entry->owner = take_string(r);
    take_text(r); /* whether the table had OIDs, which no server since 11 can give it */
    take_dependencies(entry, r);

    bool has_data = header->format == ARCHIVE_CUSTOM ? take_offset(slot, r) : take_file(slot, r);
    require(r, r->ar->memory.broken || has_data == entry->has_data, "mark of data");
    slot->is_blobs = entry->type && strcmp(entry->type, "BLOBS") == 0;
}

/* The arrays grow with the entries that are really there, whatever the count says. */
static int read_entries(toc_reader *r)
{
    archive *ar = r->ar;
    int count = take_integer(r);

    require(r, count >= 0, "count of entries");
    for (int i = 0; i < count && !r->failed; i++) {
        archive_entry entry = {0};
        archive_slot slot = {0};

        take_entry(&entry, &slot, r);
        if (r->failed)
            return r->err->detail[0]
                       ? -1
                       : error_detail(r->err, "at entry %d of the %d in its table of contents",
                                      i + 1, count);
        buffer_append(&ar->entry_memory, &entry, sizeof entry);
        buffer_append(&ar->slot_memory, &slot, sizeof slot);
        if (ar->entry_memory.broken || ar->slot_memory.broken || ar->memory.broken)
            return error_no_memory(r->err);
        ar->header.entry_count++;
    }
    return r->failed ? -1 : 0;
}

static int compare_ids(const void *a, const void *b)
{
    int first = (*(archive_slot *const *)a)->entry->id;
    int second = (*(archive_slot *const *)b)->entry->id;

    return (first > second) - (first < second);
}

static int index_entries(archive *ar, error *err)
{
    archive_entry *entries = (archive_entry *)ar->entry_memory.data;
    size_t count = ar->header.entry_count;

    ar->header.entries = entries;
    ar->slots = (archive_slot *)ar->slot_memory.data;
    ar->by_id = arena_alloc(&ar->memory, count, sizeof(archive_slot *));
    if (arena_check(&ar->memory, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        ar->slots[i].entry = &entries[i];
        ar->by_id[i] = &ar->slots[i];
    }
    qsort(ar->by_id, count, sizeof(archive_slot *), compare_ids);
    for (size_t i = 1; i < count; i++) {
        const archive_entry *entry = ar->by_id[i]->entry;

        if (entry->id == ar->by_id[i - 1]->entry->id) {
            archive_damaged(err, "two entries have the id %d", entry->id);
            return archive_blame(err, entry);
        }
    }
    return 0;
}

int archive_read_toc(archive *ar, stream *in, uint64_t end, error *err)
{
    toc_reader r = {.ar = ar, .in = in, .end = end, .err = err};
    bool is_read = read_header(&r) == 0 && read_entries(&r) == 0;

    buffer_free(&r.text);
    buffer_free(&r.dependencies);
    return is_read ? index_entries(ar, err) : -1;
}

archive_slot *archive_find_slot(const archive *ar, int64_t id)
{
    size_t low = 0, high = ar->header.entry_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        archive_slot *slot = ar->by_id[middle];

        if (slot->entry->id == id)
            return slot;
        if (slot->entry->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
