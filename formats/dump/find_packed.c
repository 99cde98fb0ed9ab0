#include "formats/dump/find_packed.h"

#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/dump/archive/archive.h"
#include "formats/stream/foreign.h"

static const char *bare_name(const packed_member *member)
{
    const char *slash = strrchr(member->path, '/');

    return slash ? slash + 1 : member->path;
}

/* What macOS adds is hidden. A name that merely begins with an underscore may be a dump's. */
static bool is_hidden(const packed_member *member)
{
    return *bare_name(member) == '.' || strstr(member->path, "__MACOSX/");
}

bool packed_is_toc(const packed_member *member)
{
    return strcmp(bare_name(member), "toc.dat") == 0;
}

/* An unpacked tar archive is a directory archive too, and its restore.sql is no second dump. */
static bool is_dump_file_name(const char *name)
{
    return strcmp(name, "toc.dat") == 0 || strcmp(name, "restore.sql") == 0 ||
           ((is_digit(*name) || strncmp(name, "blob", 4) == 0) &&
            (strstr(name, ".dat") || strstr(name, ".toc")));
}

const char *packed_name_in_dump(const packed_member *member, const packed_member *toc)
{
    const char *name = bare_name(member);
    size_t folder_length = (size_t)(name - member->path);

    return folder_length == (size_t)(bare_name(toc) - toc->path) &&
                   memcmp(member->path, toc->path, folder_length) == 0 && is_dump_file_name(name)
               ? name
               : NULL;
}

/* A backup that failed may be empty, or lack its start or its toc.dat, so a name counts too. */
static bool is_named_as_dump(const packed_member *member)
{
    static const char *const types[] = {"sql", "psql", "pgsql", "dump", "pgdump", "dmp", "backup"};
    static const char *const endings[] = {"", ".gz", ".zst", ".lz4", ".xz", ".bz2", ".txt"};
    const char *name = bare_name(member);

    for (const char *at = name; (at = strchr(at, '.')); at++)
        for (size_t i = 0; i < COUNT_OF(types); i++)
            for (size_t j = 0; j < COUNT_OF(endings); j++)
                if (strncasecmp(at + 1, types[i], strlen(types[i])) == 0 &&
                    strcasecmp(at + 1 + strlen(types[i]), endings[j]) == 0)
                    return true;
    return is_dump_file_name(name);
}

/* A link, such as "latest", is no second dump. An encrypted member could be one, so it fails. */
static int holds_dump(bool *is_dump, const packed_member *member, int stop_fd, error *err)
{
    const char *compression, *start;
    stream *in;
    size_t length;
    bool is_one_line;

    *is_dump = false;
    if (member->type == MEMBER_LINK || member->type == MEMBER_SPECIAL)
        return 0;
    *is_dump = is_named_as_dump(member);
    if (*is_dump)
        return 0;
    if (input_open(&in, &member->input, stop_fd, err))
        return -1;

    int status = stream_decompress(&in, &compression, err) || archive_recognize(is_dump, in, err) ||
                 stream_peek(&start, &length, in, FOREIGN_LOOK, err);
    if (status == 0 && !*is_dump)
        *is_dump =
            foreign_find_text(&is_one_line, start, length < FOREIGN_LOOK ? length : FOREIGN_LOOK) ==
            FOREIGN_PG_SCRIPT;
    stream_close(in);
    return status ? error_at(err, member->input.name, 0) : 0;
}

static int take(const packed_member **found, const packed_member *member, const char *name,
                error *err)
{
    if (*found) {
        error_set(err, "\"%s\" holds more than one dump", name);
        error_detail(err, "it has \"%s\" and \"%s\"", (*found)->path, member->path);
        return error_hint(err, "unpack it, and name one dump at a time");
    }
    *found = member;
    return 0;
}

int packed_find_dump(const packed_member **out, const packed_file *file, const char *name,
                     int stop_fd, error *err)
{
    size_t count, visible = 0;
    const packed_member *members = packed_members(&count, file), *toc = NULL, *last = NULL;

    for (size_t i = 0; i < count; i++) {
        if (is_hidden(&members[i]))
            continue;
        last = &members[i];
        visible++;
        if (packed_is_toc(last) && take(&toc, last, name, err))
            return -1;
    }
    *out = visible == 1 ? last : toc;
    for (size_t i = 0; visible > 1 && i < count; i++) {
        bool is_dump;

        if (is_hidden(&members[i]) || (toc && packed_name_in_dump(&members[i], toc)))
            continue;
        if (holds_dump(&is_dump, &members[i], stop_fd, err) ||
            (is_dump && take(out, &members[i], name, err)))
            return -1;
    }
    return *out ? packed_check_member(*out, err) : error_set(err, "\"%s\" holds no dump", name);
}

void packed_list_unused(buffer *out, const packed_file *file, const packed_member *dump)
{
    enum {
        NAMED_LIMIT = 5
    };
    size_t count, unused = 0;
    const packed_member *members = packed_members(&count, file);

    for (const packed_member *member = members; member < members + count; member++)
        if (member != dump && !is_hidden(member) &&
            !(packed_is_toc(dump) && packed_name_in_dump(member, dump)) && unused++ < NAMED_LIMIT)
            buffer_printf(out, "%s\"%s\"", unused > 1 ? ", " : "", member->path);
    if (unused > NAMED_LIMIT)
        buffer_printf(out, " and %zu more", unused - NAMED_LIMIT);
}
