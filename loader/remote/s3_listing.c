#include "loader/remote/s3_listing.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/base/bytes.h"
#include "formats/base/library.h"
#include "loader/remote/url.h"

/* clang-format off */
#define EXPAT_FUNCTIONS(X) \
    X(XML_ParserCreate) X(XML_ParserFree) X(XML_Parse) X(XML_SetUserData) \
    X(XML_SetElementHandler) X(XML_SetCharacterDataHandler)
/* clang-format on */

typedef struct expat_library {
    EXPAT_FUNCTIONS(LIBRARY_FUNCTION)
} expat_library;

typedef struct page_parser {
    s3_page *page;
    arena *memory;
    int depth;
    buffer text; /* since the last tag */
    s3_entry entry;
    bool is_listing, is_encoded, is_malformed;
    bool is_last, has_more; /* a page must say which */
} page_parser;

static void on_start(void *context, const char *name, const char **attributes)
{
    page_parser *parser = context;

    (void)attributes;
    if (++parser->depth == 1)
        parser->is_listing = strcmp(name, "ListBucketResult") == 0;
    if (parser->depth == 2)
        parser->entry = (s3_entry){0};
    buffer_clear(&parser->text);
}

static void on_text(void *context, const char *text, int length)
{
    page_parser *parser = context;

    buffer_append(&parser->text, text, (size_t)length);
}

/* Reads 2024-02-29T12:00:00Z, with any fraction. 0 if it is anything else. */
static int64_t parse_time(const char *text)
{
    int parts[6];

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end;

        parts[i] = (int)strtol(text, &end, 10);
        if (end == text || end - text > 4 || !*end)
            return 0;
        text = end + 1;
    }
    return timegm(&(struct tm){.tm_year = parts[0] - 1900,
                               .tm_mon = parts[1] - 1,
                               .tm_mday = parts[2],
                               .tm_hour = parts[3],
                               .tm_min = parts[4],
                               .tm_sec = parts[5]});
}

static void end_entry_field(page_parser *parser, const char *name, const char *text)
{
    http_version *version = &parser->entry.version;
    size_t length = strlen(text);

    if (strcmp(name, "Key") == 0) {
        parser->entry.key = (char *)arena_text(parser->memory, text);
    } else if (strcmp(name, "Size") == 0) {
        version->has_size = length && length <= 18 && strspn(text, "0123456789") == length;
        version->size = strtoull(text, NULL, 10);
    } else if (strcmp(name, "LastModified") == 0) {
        version->modified = parse_time(text);
    } else if (strcmp(name, "ETag") == 0 && length < sizeof version->etag &&
               !strpbrk(text, "\r\n")) {
        memcpy(version->etag, text, length + 1);
    }
}

static void end_page_field(page_parser *parser, const char *name, const char *text)
{
    s3_page *page = parser->page;

    if (strcmp(name, "Contents") == 0) {
        s3_entry *entries =
            arena_extend(parser->memory, page->entries, page->count, sizeof *entries);

        parser->is_malformed |= !parser->entry.key || !parser->entry.version.has_size;
        if (entries) {
            entries[page->count++] = parser->entry;
            page->entries = entries;
        }
    } else if (strcmp(name, "IsTruncated") == 0) {
        parser->has_more = strcmp(text, "true") == 0;
        parser->is_last = strcmp(text, "false") == 0;
    } else if (strcmp(name, "NextContinuationToken") == 0 && *text) {
        page->next_token = arena_text(parser->memory, text);
    } else if (strcmp(name, "EncodingType") == 0) {
        parser->is_encoded = strcmp(text, "url") == 0;
    }
}

static void on_end(void *context, const char *name)
{
    page_parser *parser = context;
    const char *text = buffer_text(&parser->text);

    parser->memory->broken |= parser->text.broken;
    if (parser->depth == 3)
        end_entry_field(parser, name, text);
    else if (parser->depth == 2)
        end_page_field(parser, name, text);
    parser->depth--;
}

static bool finish_page(const page_parser *parser)
{
    s3_page *page = parser->page;

    if (!parser->is_listing || parser->is_malformed)
        return false;
    for (size_t i = 0; parser->is_encoded && i < page->count; i++)
        if (!url_decode(page->entries[i].key))
            return false;
    if (parser->is_last)
        page->next_token = NULL;
    return parser->is_last || (parser->has_more && page->next_token);
}

int s3_page_parse(s3_page *out, arena *memory, const buffer *text, const char *name, error *err)
{
    static const char *const names[] = {EXPAT_FUNCTIONS(LIBRARY_NAME)};
    page_parser parser = {.page = out, .memory = memory};
    expat_library expat;

    *out = (s3_page){0};
    if (library_load(&expat, "expat", 1, names, COUNT_OF(names), "listing a bucket", err))
        return -1;

    XML_Parser xml = expat.XML_ParserCreate(NULL);
    if (!xml)
        return error_no_memory(err);
    expat.XML_SetUserData(xml, &parser);
    expat.XML_SetElementHandler(xml, on_start, on_end);
    expat.XML_SetCharacterDataHandler(xml, on_text);

    bool is_xml = expat.XML_Parse(xml, text->data, (int)text->length, 1) == XML_STATUS_OK;
    expat.XML_ParserFree(xml);
    buffer_free(&parser.text);
    if (arena_check(memory, err))
        return -1;
    if (!is_xml || !finish_page(&parser))
        return error_set(err, "could not list \"%s\": the answer is not a whole S3 listing", name);
    return 0;
}
