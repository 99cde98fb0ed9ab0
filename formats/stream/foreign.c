#include "formats/stream/foreign.h"

#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/stream/stream.h"

enum {
    CONTROL_REACH = 32 /* how soon after its letters a binary format has a control character */
};

typedef struct foreign_format {
    const char *bytes;
    size_t length;
    const char *name, *hint;
    size_t offset;
    bool could_be_text; /* a value could be spelt so, so a control character must follow */
} foreign_format;

#define MAGIC(text) .bytes = (text), .length = sizeof(text) - 1

#define EXPORT "export its rows as CSV or Parquet, and load that"
#define RESTORE "use pghaul restore"
#define UNPACK "unpack it, and load the files in it"
#define DECRYPT(command) "decrypt it into a pipe: " command " FILE | pghaul ..."
#define OPENSSL "encrypted with OpenSSL", DECRYPT("openssl enc -d -CIPHER -in")
#define AGE "encrypted with age", DECRYPT("age -d -i KEY")
#define PGP "encrypted with PGP", DECRYPT("gpg -d")

static const foreign_format wrappers[] = {
    {MAGIC("Salted__"), OPENSSL},
    {MAGIC("U2FsdGVkX1"), OPENSSL},
    {MAGIC("age-encryption.org/v1\n"), AGE},
    {MAGIC("-----BEGIN AGE ENCRYPTED FILE-----"), AGE},
    {MAGIC("-----BEGIN PGP MESSAGE-----"), PGP},
    {MAGIC("version https://git-lfs.github.com/spec/"), "a Git LFS pointer",
     "fetch the file that it points to: git lfs pull"},
};

static const foreign_format binaries[] = {
    {MAGIC("PARE"), "an encrypted Parquet file", "write it again without encryption",
     .could_be_text = true},
    {MAGIC("ARROW1\0\0"), "an Arrow (Feather) file", EXPORT},
    {MAGIC("FEA1\0"), "an Arrow (Feather) file", EXPORT},
    {MAGIC("\xff\xff\xff\xff"), "an Arrow stream", EXPORT, .could_be_text = true},
    {MAGIC("ORC"), "an ORC file", EXPORT, .could_be_text = true},
    {MAGIC("Obj\x01"), "an Avro file", EXPORT, .could_be_text = true},
    {MAGIC("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "an Excel workbook (xls) or another Office file",
     EXPORT},
    {MAGIC("SQLite format 3\0"), "an SQLite database", EXPORT},
    {MAGIC("DUCK"), "a DuckDB database", EXPORT, .offset = 8, .could_be_text = true},
    {MAGIC("\0\1\0\0Standard "), "an Access database", EXPORT},
    {MAGIC("\x89HDF\r\n\x1a\n"), "an HDF5 file", EXPORT},
    {MAGIC("$FL2@(#)"), "an SPSS file", EXPORT},
    {MAGIC("<stata_dta>"), "a Stata file", EXPORT},
    {MAGIC("\xc2\xea\x81\x60\xb3\x14\x11\xcf"), "a SAS file", EXPORT, .offset = 12},
    {MAGIC("%PDF-1."), "a PDF document", NULL},
    {MAGIC("%PDF-2."), "a PDF document", NULL},
    {MAGIC("\x89PNG\r\n\x1a\n"), "a PNG image", NULL},
    {MAGIC("\xff\xd8\xff"), "a JPEG image", NULL, .could_be_text = true},
    {MAGIC("PGDMP"), "a pg_dump archive", RESTORE, .could_be_text = true},
    {MAGIC("toc.dat\0"), "a pg_dump archive", RESTORE},
    {MAGIC("PGCOPY\n\xff\r\n\0"), "in COPY's binary format",
     "load it with psql: \\copy TABLE FROM FILE (FORMAT binary)"},
    {MAGIC("7z\xbc\xaf\x27\x1c"), "a 7z archive", UNPACK},
    {MAGIC("Rar!\x1a\x07"), "a RAR archive", UNPACK},
};

static int refuse(const char *name, const char *hint, error *err)
{
    error_set(err, "the input is %s, which pghaul does not load", name);
    return hint ? error_hint(err, "%s", hint) : -1;
}

static bool has_magic(const foreign_format *format, const char *data, size_t length)
{
    return length >= format->offset + format->length &&
           memcmp(data + format->offset, format->bytes, format->length) == 0;
}

static bool contains(const char *data, size_t length, const char *word)
{
    size_t size = strlen(word);

    for (size_t at = 0; at + size <= length; at++)
        if (memcmp(data + at, word, size) == 0)
            return true;
    return false;
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* Binary formats */

static bool has_control(const char *data, size_t length, const char *delimiter)
{
    for (size_t i = 0; i < length && i < CONTROL_REACH; i++)
        if ((unsigned char)data[i] < ' ' && !is_among(data[i], "\t\r\n") &&
            !is_among(data[i], delimiter))
            return true;
    return false;
}

/* A message begins with the packet of a session key (RFC 9580): a tag, a length, and a version. */
static bool is_pgp_message(const unsigned char *bytes, size_t length)
{
    if (length < 8)
        return false;

    bool is_new = bytes[0] >= 0xc0;
    unsigned tag = is_new ? bytes[0] & 0x3fU : bytes[0] >> 2 & 0x0fU;
    bool has_long_length = is_new ? bytes[1] >= 0xc0 : bytes[0] & 1;
    unsigned version = bytes[has_long_length ? 3 : 2];

    if (bytes[0] < 0x80 || (!is_new && bytes[0] & 2))
        return false;
    if (tag == 1)
        return version == 3 || version == 6;

    /* This tag is also the first byte of an accented letter in UTF-8, but its packet is short. */
    return tag == 3 && bytes[1] < 0x80 && version >= 4 && version <= 6 && bytes[3] < 0x80;
}

/* A column of values that were encrypted one by one has a signature on every line. */
static bool repeats_on_next_line(const foreign_format *format, const char *data, size_t length)
{
    const char *end = memchr(data, '\n', length);

    return end && has_magic(format, end + 1, length - (size_t)(end + 1 - data));
}

/* Such values may also be the first field of wider rows. */
static bool is_base64_text(const foreign_format *format, const char *data, size_t length)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n";

    for (size_t i = 0; i < length; i++)
        if (!is_among(data[i], alphabet))
            return false;
    return !repeats_on_next_line(format, data, length);
}

int foreign_refuse_wrapper(const char *data, size_t length, error *err)
{
    static const foreign_format pgp = {MAGIC(""), PGP};
    const foreign_format *base64 = &wrappers[1];
    const foreign_format *found = is_pgp_message((const unsigned char *)data, length) ? &pgp : NULL;

    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (has_magic(&wrappers[i], data, length))
            found = &wrappers[i];
    if (!found || (found == base64 && !is_base64_text(base64, data, length)))
        return 0;
    error_set(err, "the file is %s", found->name);
    return error_hint(err, "%s", found->hint);
}

/* A zip file has its members' names in the clear. */
int foreign_refuse_workbook(const char *data, size_t length, error *err)
{
    if (length < 4 || memcmp(data, "PK\3\4", 4) != 0)
        return 0;
    if (contains(data, length, "application/vnd.oasis.opendocument.spreadsheet"))
        return refuse("an OpenDocument spreadsheet (ods)", EXPORT, err);
    if (contains(data, length, "xl/work") || contains(data, length, "xl/_rels/"))
        return refuse("an Excel workbook (xlsx)", EXPORT, err);
    if (contains(data, length, "[Content_Types].xml") || contains(data, length, "docProps/"))
        return refuse("an Excel workbook (xlsx) or another Office file", EXPORT, err);
    return 0;
}

int foreign_refuse_packed(const char *format, error *err)
{
    error_set(err, "the input is a %s file, which pghaul reads only as a file of its own", format);
    error_detail(err,
                 "it can't be on standard input, in a pipe or inside another file; an object "
                 "needs the usual suffix, such as \".%s\", and a server that sends ranges of it",
                 format);
    return error_hint(err, "save it as a file, and name that file");
}

/* The bytes have been through the one decompressor that an input gets. */
static int refuse_compressed(const char *data, size_t length, error *err)
{
    const char *name = NULL;
    stream *copy;

    if (stream_open_memory(&copy, data, length, err))
        return -1;

    int status = stream_decompress(&copy, &name, err);
    stream_close(copy);
    if (status || !name)
        return status;
    error_set(err, "the input is compressed twice: it holds %s data", name);
    return error_hint(err, "unpack it once, and load the result");
}

/* No text ends so soon after these letters without a line's ending, but a file that is cut off may.
 */
bool foreign_is_parquet(const char *data, size_t length, const char *delimiter)
{
    return length >= 4 && memcmp(data, "PAR1", 4) == 0 &&
           (length == 4 || has_control(data + 4, length - 4, delimiter));
}

int foreign_refuse_binary(const char *data, size_t length, const char *delimiter, error *err)
{
    static const foreign_format tar = {MAGIC("ustar\0"), .offset = 257};
    static const foreign_format gnu_tar = {MAGIC("ustar  \0"), .offset = 257};

    for (const foreign_format *f = binaries; f < binaries + COUNT_OF(binaries); f++) {
        size_t end = f->offset + f->length;

        if (has_magic(f, data, length) &&
            (!f->could_be_text || has_control(data + end, length - end, delimiter)))
            return refuse(f->name, f->hint, err);
    }
    if (length >= 4 && memcmp(data, "PK\7\10", 4) == 0)
        return refuse("a part of a split zip file", "join the parts: zip -s 0 FILE --out WHOLE.zip",
                      err);
    if (has_magic(&tar, data, length) || has_magic(&gnu_tar, data, length))
        return foreign_refuse_packed("tar", err);
    return foreign_refuse_wrapper(data, length, err) ? -1 : refuse_compressed(data, length, err);
}

int foreign_refuse_table_log(const char *path, const char *folder, error *err)
{
    static const char *const logs[][2] = {
        {"_delta_log", "a Delta Lake"}, {".hoodie", "a Hudi"}, {".metadata.json", "an Iceberg"}};

    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        const char *found = strstr(path, logs[i][0]);

        if (found && strchr("/", found[strlen(logs[i][0])])) {
            error_set(err, "\"%s\" holds %s table, whose files may have rows that were deleted",
                      folder, logs[i][1]);
            return error_hint(
                err, "export the table's current rows as Parquet, or name the files to load");
        }
    }
    return 0;
}

/* Text formats */

#define BLANKS " \t\r\n"

static const char *pass_over(const char *at, const char *end, const char *set)
{
    while (at < end && is_among(*at, set))
        at++;
    return at;
}

static bool begins_with(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

/* Returns the closing quote, or `end`. */
static const char *find_string_end(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at;
}

/* An array literal such as {"a","b"} has no colon after its first string. */
static bool opens_object(const char *at, const char *end)
{
    at = pass_over(at + 1, end, BLANKS);
    if (at == end || *at != '"' || (at = find_string_end(at, end)) == end)
        return false;
    return begins_with(pass_over(at + 1, end, BLANKS), end, ":");
}

/* Follows the first value to its end. If more is on that line, it is a field of a row. */
static foreign_text find_json(bool *is_one_line, const char *start, const char *end)
{
    /* With the letters of true, false and null, and of the NaN and Infinity that Python writes. */
    static const char unquoted[] = BLANKS ",:0123456789+-.EtruefalsnNIiy";
    bool is_compound = false;
    const char *at = start;
    size_t depth = 0;

    if (*at == '{' && !opens_object(at, end))
        return FOREIGN_NONE;
    do {
        is_compound |= is_among(*at, ",\"");
        if (*at == '{' || *at == '[')
            depth++;
        else if (*at == '}' || *at == ']')
            depth--;
        else if (*at == '"')
            at = find_string_end(at, end);
        else if (!is_among(*at, unquoted))
            return FOREIGN_NONE;
    } while (at < end && ++at < end && depth);
    if (!is_compound)
        return FOREIGN_NONE;
    if (depth)
        return FOREIGN_UNDECIDED;

    const char *next = pass_over(at, end, " ");
    if (next < end && !is_among(*next, "\r\n{"))
        return FOREIGN_NONE;
    *is_one_line = !memchr(start, '\n', (size_t)(at - start));
    return *is_one_line && pass_over(next, end, BLANKS) < end ? FOREIGN_JSON_LINES : FOREIGN_JSON;
}

/* A line that goes on after its last tag is a row. */
static foreign_text find_markup(bool *is_one_line, const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    size_t length = (size_t)((newline ? newline : end) - at);
    bool closes = contains(at, length, "</") || contains(at, length, "/>");
    bool is_html = begins_with(at, end, "<!DOCTYPE html") || begins_with(at, end, "<html") ||
                   begins_with(at, end, "<table");
    bool is_declared = begins_with(at, end, "<?xml") || begins_with(at, end, "<!DOCTYPE");

    while (is_among(at[length - 1], BLANKS))
        length--;
    if (newline && closes && at[length - 1] != '>')
        return FOREIGN_NONE;
    *is_one_line = closes;
    if (is_html)
        return FOREIGN_HTML;
    if (is_declared)
        return FOREIGN_XML;

    /* With no declaration, it takes a root's tag alone on its line, and an element after it. */
    bool is_root =
        newline && !closes && memchr(at, '>', length) == at + length - 1 &&
        begins_with(pass_over(newline, end, BLANKS), end, "<") &&
        (contains(at, (size_t)(end - at), "</") || contains(at, (size_t)(end - at), "/>"));
    return is_root ? FOREIGN_XML : FOREIGN_NONE;
}

foreign_text foreign_find_text(bool *is_one_line, const char *data, size_t length)
{
    const char *end = data + length;
    const char *at = pass_over(data, end, " \r\n");

    *is_one_line = false;
    if (at == end)
        return FOREIGN_NONE;
    if (*at == '{' || *at == '[')
        return find_json(is_one_line, at, end);
    if (*at == '<')
        return find_markup(is_one_line, at, end);
    if (!begins_with(at, end, "--"))
        return FOREIGN_NONE;
    at = pass_over(at, end, "-" BLANKS);
    if (begins_with(at, end, "PostgreSQL database dump") ||
        begins_with(at, end, "PostgreSQL database cluster dump"))
        return FOREIGN_PG_SCRIPT;
    return begins_with(at, end, "MySQL dump") || begins_with(at, end, "MariaDB dump")
               ? FOREIGN_MYSQL_SCRIPT
               : FOREIGN_NONE;
}

int foreign_refuse_text(foreign_text format, error *err)
{
    switch (format) {
    case FOREIGN_JSON_LINES:
        return refuse("JSON Lines of arrays",
                      "to load each line into one column, use --json-column", err);
    case FOREIGN_XML:
        return refuse("XML", "convert it to CSV", err);
    case FOREIGN_HTML:
        return refuse("HTML", "if it was downloaded, check that it isn't an error page", err);
    case FOREIGN_PG_SCRIPT:
        return refuse("a pg_dump script", RESTORE, err);
    case FOREIGN_MYSQL_SCRIPT:
        return refuse("a MySQL dump", EXPORT, err);
    default:
        return refuse(
            "JSON that is not one object on each line",
            "make JSON Lines of it, with jq -c '.[]' for an array, or jq -c . for objects", err);
    }
}
