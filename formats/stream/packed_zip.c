/*
 * The members of a zip file, as PKWARE's APPNOTE.TXT lays it out.
 *
 * The central directory is read here, because libarchive doesn't count its entries or compare their
 * names with the members' own, so damage could hide a member; and because it can't go straight to
 * one member. libarchive unpacks each member and checks its CRC. It is given a header that is made
 * from the directory's entry, since a zip file that was streamed has no sizes in its own headers.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/stream/foreign.h"
#include "formats/stream/packed_private.h"

/* The sizes of the records' fixed parts. */
enum {
    LOCAL_HEADER = 30,
    DIRECTORY_ENTRY = 46,
    END_RECORD = 22,
    END_LOCATOR_64 = 20,
    END_RECORD_64 = 56,
    LONGEST_FIELD = 65535
};

enum {
    FLAG_ENCRYPTED = 0x0001,
    FLAGS_OF_METHOD = 0x0006,
    METHOD_STORED = 0,
    EXTRA_ZIP64 = 0x0001,
    SYSTEM_DOS = 0,
    SYSTEM_UNIX = 3,
    VERSION_ZIP64 = 45
};

typedef struct zip_directory {
    uint64_t count, length, offset;
} zip_directory;

static uint64_t get_le(const char *bytes, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | (unsigned char)bytes[size];
    return value;
}

static void put_le(char *bytes, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[i] = (char)(value & 0xff);
}

static int damaged(error *err, const char *cause)
{
    return libarchive_damaged(err, LIBARCHIVE_ZIP, cause);
}

static int bad_directory(error *err)
{
    return damaged(err, "its central directory is not valid");
}

static int refuse_split(error *err)
{
    error_set(err, "the zip file is damaged, or is one part of a split one");
    return error_hint(err, "join the parts: zip -s 0 FILE --out WHOLE.zip");
}

/* Shows the next `size` bytes of a record that begins with `magic`. */
static int peek_record(const char **data, stream *in, const char *magic, size_t size, error *err)
{
    size_t got;

    if (stream_peek(data, &got, in, size, err))
        return -1;
    return got >= size && memcmp(*data, magic, 4) == 0 ? 0 : damaged(err, "a header is not valid");
}

/* The directory */

/* Moves *end back to where the record begins. */
static int read_end_64(zip_directory *out, uint64_t *end, const input *in, const char *locator,
                       error *err)
{
    char record[END_RECORD_64];
    uint64_t offset = get_le(locator + 8, 8);
    size_t got;

    if (offset >= *end)
        return bad_directory(err);
    if (input_read_at(&got, in, record, sizeof record, offset, err))
        return -1;
    if (got < sizeof record || memcmp(record, "PK\6\6", 4) != 0)
        return bad_directory(err);
    *out = (zip_directory){get_le(record + 32, 8), get_le(record + 40, 8), get_le(record + 48, 8)};
    *end = offset;
    return get_le(record + 16, 8) ? refuse_split(err) : 0;
}

/* A comment follows the end record. After that may come zeros, as bsdtar writes them to a pipe. */
static const char *find_end_record(const char *tail, size_t length)
{
    size_t nonzero_end = length;

    while (nonzero_end && !tail[nonzero_end - 1])
        nonzero_end--;
    for (size_t after = length; after >= END_RECORD; after--) {
        const char *record = tail + after - END_RECORD;
        uint64_t end = after + get_le(record + 20, 2);

        if (memcmp(record, "PK\5\6", 4) == 0 && end >= nonzero_end && end <= length)
            return record;
    }
    return NULL;
}

/* The directory must end where the end records begin, so two files joined by cat are noticed. */
static int parse_tail(zip_directory *out, const input *in, const char *tail, size_t length,
                      uint64_t start, error *err)
{
    const char *record = find_end_record(tail, length);

    if (!record)
        return libarchive_cut_off(err, LIBARCHIVE_ZIP, "it does not end with a central directory");

    uint64_t end = start + (uint64_t)(record - tail);
    *out = (zip_directory){get_le(record + 10, 2), get_le(record + 12, 4), get_le(record + 16, 4)};
    if (record - tail >= END_LOCATOR_64 && memcmp(record - END_LOCATOR_64, "PK\6\7", 4) == 0) {
        if (read_end_64(out, &end, in, record - END_LOCATOR_64, err))
            return -1;
    } else if (get_le(record + 4, 4)) {
        return refuse_split(err);
    }
    return out->offset <= end && out->length == end - out->offset ? 0 : bad_directory(err);
}

static int find_directory(zip_directory *out, const input *in, error *err)
{
    size_t length = END_LOCATOR_64 + END_RECORD + LONGEST_FIELD;
    uint64_t start = in->identity.size > length ? in->identity.size - length : 0;
    char *tail = malloc(length);

    if (!tail)
        return error_no_memory(err);

    int status = input_read_at(&length, in, tail, length, start, err)
                     ? -1
                     : parse_tail(out, in, tail, length, start, err);
    free(tail);
    return status;
}

/* Each of the three numbers that is too large for its field is in the extra field, in this order.
 */
static void read_large_numbers(uint64_t *numbers[3], const char *extra, size_t length)
{
    for (size_t at = 0, size; at + 4 <= length; at += 4 + size) {
        size = (size_t)get_le(extra + at + 2, 2);
        if (get_le(extra + at, 2) != EXTRA_ZIP64 || at + 4 + size > length)
            continue;
        for (size_t i = 0, used = 0; i < 3 && used + 8 <= size; i++) {
            if (*numbers[i] == UINT32_MAX) {
                *numbers[i] = get_le(extra + at + 4 + used, 8);
                used += 8;
            }
        }
        return;
    }
}

static member_type type_of_entry(const char *entry)
{
    uint64_t type = entry[5] == SYSTEM_UNIX ? get_le(entry + 40, 2) & AE_IFMT : 0;

    /* Other types say nothing: zip records the data that it read from a pipe as a pipe. */
    if (type == AE_IFLNK)
        return MEMBER_LINK;
    return get_le(entry + 8, 2) & FLAG_ENCRYPTED ? MEMBER_ENCRYPTED : MEMBER_FILE;
}

static int add_entry(packed_file *file, const char *entry, uint64_t directory_offset, error *err)
{
    size_t name_length = (size_t)get_le(entry + 28, 2);
    const char *name = entry + DIRECTORY_ENTRY;
    uint64_t size = get_le(entry + 24, 4);
    packed_member found = {.type = type_of_entry(entry),
                           .flags = (uint16_t)get_le(entry + 8, 2),
                           .method = (uint16_t)get_le(entry + 10, 2),
                           .checksum = (uint32_t)get_le(entry + 16, 4),
                           .length = get_le(entry + 20, 4),
                           .offset = get_le(entry + 42, 4),
                           .stored_name = arena_slice(&file->memory, name, name_length)};
    char *path = (char *)arena_slice(&file->memory, name, name_length);

    read_large_numbers((uint64_t *[]){&size, &found.length, &found.offset}, name + name_length,
                       (size_t)get_le(entry + 30, 2));
    if (arena_check(&file->memory, err))
        return -1;
    if (!name_length || memchr(name, '\0', name_length) || size > INT64_MAX ||
        found.offset >= directory_offset || found.length > directory_offset - found.offset)
        return bad_directory(err);

    /* Some programs for Windows write its separator, against the specification. */
    for (char *at = path; entry[5] == SYSTEM_DOS && (at = strchr(at, '\\'));)
        *at = '/';
    found.path = path;
    return path[name_length - 1] == '/' && size == 0 ? packed_add_folder(file, path, err)
                                                     : packed_add(file, &found, size, err);
}

static int add_entries(packed_file *file, stream *in, const zip_directory *directory, error *err)
{
    uint64_t count = 0;

    for (; in->position < directory->length; count++) {
        const char *entry;

        if (peek_record(&entry, in, "PK\1\2", DIRECTORY_ENTRY, err))
            return -1;

        size_t length = DIRECTORY_ENTRY + (size_t)(get_le(entry + 28, 2) + get_le(entry + 30, 2) +
                                                   get_le(entry + 32, 2));
        if (peek_record(&entry, in, "PK\1\2", length, err) ||
            add_entry(file, entry, directory->offset, err))
            return -1;
        stream_skip(in, length);
    }
    return count == directory->count ? 0 : bad_directory(err);
}

/* Finds where a member's data begins, and checks that the header there is the member's. */
static int pass_header(stream *in, const packed_member *member, error *err)
{
    size_t name_length = strlen(member->stored_name);
    const char *header;

    if (peek_record(&header, in, "PK\3\4", LOCAL_HEADER + name_length, err))
        return -1;
    if (get_le(header + 26, 2) != name_length ||
        memcmp(header + LOCAL_HEADER, member->stored_name, name_length) != 0)
        return damaged(err, "a member has another name than in the central directory");

    size_t length = LOCAL_HEADER + name_length + (size_t)get_le(header + 28, 2);
    if (peek_record(&header, in, "PK\3\4", length, err))
        return -1;
    stream_skip(in, length);
    return 0;
}

/*
 * Nobody opens a member whose name hides it, so nobody would notice that damage had given it that
 * name. Every such name has a part that begins with a dot or an underscore.
 */
static int check_name(const packed_member *member, int stop_fd, error *err)
{
    const char *path = member->path;
    stream *in;

    if (*path != '.' && *path != '_' && !strstr(path, "/.") && !strstr(path, "/_"))
        return 0;
    if (input_open_range(&in, &member->owner->source, member->offset,
                         LOCAL_HEADER + strlen(member->stored_name) + LONGEST_FIELD, stop_fd, err))
        return -1;

    int status = pass_header(in, member, err);
    stream_close(in);
    return status;
}

/* Only an Office or OpenDocument file has a member of one of these names at its top. */
static int refuse_workbook(const packed_member *member, error *err)
{
    char start[FOREIGN_LOOK + sizeof "[Content_Types].xml"];
    size_t got;

    if (strcmp(member->path, "[Content_Types].xml") != 0 && strcmp(member->path, "mimetype") != 0)
        return 0;
    if (input_read_at(&got, &member->owner->source, start, FOREIGN_LOOK, 0, err))
        return -1;
    memcpy(start + got, member->path, strlen(member->path) + 1);
    return foreign_refuse_workbook(start, got + strlen(member->path), err);
}

int packed_zip_list(packed_file *file, int stop_fd, error *err)
{
    zip_directory directory = {0};
    stream *in;

    if (find_directory(&directory, &file->source, err) ||
        input_open_range(&in, &file->source, directory.offset, directory.length, stop_fd, err))
        return -1;

    int status = add_entries(file, in, &directory, err);
    stream_close(in);
    for (size_t i = 0; status == 0 && i < file->count; i++)
        if (refuse_workbook(&file->members[i], err) || check_name(&file->members[i], stop_fd, err))
            status = -1;
    return status;
}

/* A member */

int packed_zip_locate(libarchive_reader *reader, const packed_member *member, int stop_fd,
                      error *err)
{
    enum {
        EXTRA_AT = LOCAL_HEADER + 1,
        EXTRA_LENGTH = 20
    };
    char header[EXTRA_AT + EXTRA_LENGTH] = "PK\3\4";
    uint64_t longest = LOCAL_HEADER + strlen(member->stored_name) + LONGEST_FIELD + member->length;

    /* The library fails on an empty member that is compressed with LZMA. */
    bool is_empty = member->input.identity.size == 0 && member->checksum == 0;

    if (input_open_range(&reader->in, &member->owner->source, member->offset, longest, stop_fd,
                         err) ||
        pass_header(reader->in, member, err))
        return -1;
    put_le(header + 4, 2, VERSION_ZIP64);
    put_le(header + 6, 2, member->flags & FLAGS_OF_METHOD);
    put_le(header + 8, 2, is_empty ? METHOD_STORED : member->method);
    put_le(header + 14, 4, member->checksum);
    put_le(header + 18, 8, UINT64_MAX); /* both sizes are in the extra field */
    put_le(header + 26, 2, 1);
    put_le(header + 28, 2, EXTRA_LENGTH);
    header[LOCAL_HEADER] = '-';
    put_le(header + EXTRA_AT, 2, EXTRA_ZIP64);
    put_le(header + EXTRA_AT + 2, 2, EXTRA_LENGTH - 4);
    put_le(header + EXTRA_AT + 4, 8, member->input.identity.size);
    put_le(header + EXTRA_AT + 12, 8, is_empty ? 0 : member->length);

    /* Some of the library's decoders look beyond the member's end, though they use nothing there.
     */
    reader->limit = INPUT_WHOLE;
    return stream_unread(reader->in, header, sizeof header, err);
}
