#include "loader/remote/s3.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/foreign.h"
#include "loader/remote/s3_listing.h"
#include "loader/remote/url.h"

#define PATTERN_CHARACTERS "*?["
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define BUCKET_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

/* A page has at most 1,000 keys of 1,024 bytes, each of which may be encoded in three. */
#define LARGEST_PAGE ((uint64_t)16 * 1024 * 1024)

typedef struct lookup {
    const s3_context *s3;
    const char *name;
    const char *bucket, *bucket_url; /* the second has no slash at its end */
    const char *key;

    const char *prefix;
    const char *pattern; /* for the whole key, or NULL */
    size_t root_length;  /* of the part of a key that is the folder's own */
    input *members;
    size_t count;
} lookup;

/* A bucket with a dot in its name would not match the certificate as a part of the host's. */
static const char *find_bucket_url(const s3_context *s3, const char *bucket)
{
    const char *endpoint = s3->config->endpoint, *style = s3->config->addressing_style;
    const char *region = s3->config->access.region;
    bool is_in_host =
        !bucket[strspn(bucket, HOST_CHARACTERS)] &&
        (endpoint ? style && strcmp(style, "virtual") == 0 : !style || strcmp(style, "path") != 0);

    if (!endpoint)
        endpoint = arena_printf(s3->memory, "https://s3.%s.amazonaws.com%s", region,
                                strncmp(region, "cn-", 3) == 0 ? ".cn" : "");

    const char *slashes = strstr(endpoint, "//"), *host = slashes ? slashes + 2 : endpoint;
    int scheme = (int)(host - endpoint), length = (int)strlen(host);
    while (length && host[length - 1] == '/')
        length--;
    if (is_in_host)
        return arena_printf(s3->memory, "%.*s%s.%.*s", scheme, endpoint, bucket, length, host);
    return arena_printf(s3->memory, "%.*s/%s", scheme + length, endpoint, bucket);
}

static const char *keep_text(arena *memory, buffer *text)
{
    const char *copy = arena_text(memory, buffer_text(text));

    memory->broken |= text->broken;
    buffer_free(text);
    return copy;
}

static remote_object *new_object(const lookup *look, const char *key)
{
    arena *memory = look->s3->memory;
    remote_object *object = arena_alloc(memory, 1, sizeof *object);
    buffer url = {0};

    if (!object)
        return NULL;
    buffer_printf(&url, "%s/", look->bucket_url);
    url_encode(&url, key, "/");
    *object = (remote_object){.cache = look->s3->cache,
                              .url = keep_text(memory, &url),
                              .name = arena_printf(memory, "s3://%s/%s", look->bucket, key),
                              .access = &look->s3->config->access};
    return memory->broken ? NULL : object;
}

/* Choosing keys. These change the key while they look at it. */

/* As in a shell, "*" stops at a slash. A pattern that matches a folder takes all that is in it. */
static bool matches(const char *pattern, char *key)
{
    for (char *slash = strchr(key, '/'); slash; slash = strchr(slash + 1, '/')) {
        char after = slash[1];

        slash[1] = '\0';
        bool is_match = fnmatch(pattern, key, FNM_PATHNAME) == 0;
        slash[0] = '\0';
        is_match |= fnmatch(pattern, key, FNM_PATHNAME) == 0;
        slash[0] = '/';
        slash[1] = after;
        if (is_match)
            return true;
    }
    return fnmatch(pattern, key, FNM_PATHNAME) == 0;
}

static bool is_hidden(const s3_context *s3, char *part)
{
    for (char *slash; (slash = strchr(part, '/')); part = slash + 1) {
        *slash = '\0';
        bool hides = s3->hides(part);
        *slash = '/';
        if (hides)
            return true;
    }
    return s3->hides(part);
}

/* Consoles mark a folder with an empty object that ends in a slash, and Hadoop with "_$folder$". */
static bool is_folder_marker(const s3_entry *entry)
{
    const char *suffix = strrchr(entry->key, '_');

    return entry->version.size == 0 && (entry->key[strlen(entry->key) - 1] == '/' ||
                                        (suffix && strcmp(suffix, "_$folder$") == 0));
}

static int add_entry(lookup *look, const s3_entry *entry, error *err)
{
    if (!*entry->key || strncmp(entry->key, look->prefix, strlen(look->prefix)) != 0)
        return error_set(err, "could not list \"%s\": the answer has a key from outside it",
                         look->name);
    if (is_folder_marker(entry) || (look->pattern && !matches(look->pattern, entry->key)))
        return 0;
    if (foreign_refuse_table_log(entry->key + look->root_length, look->name, err))
        return -1;
    if (is_hidden(look->s3, entry->key + look->root_length))
        return 0;

    remote_object *object = new_object(look, entry->key);
    input *members = arena_extend(look->s3->memory, look->members, look->count, sizeof *members);
    if (!object || !members)
        return error_no_memory(err);
    object->version = entry->version;
    object_describe(&members[look->count], object);
    members[look->count++].root_length =
        strlen(object->name) - strlen(entry->key) + look->root_length;
    look->members = members;
    return 0;
}

/* Listing */

/* libcurl 7.88 signs the query as it stands, so its parameters have to be in order. */
static const char *page_url(const lookup *look, const char *token)
{
    buffer url = {0};

    buffer_printf(&url, "%s/?", look->bucket_url);
    if (token) {
        buffer_puts(&url, "continuation-token=");
        url_encode(&url, token, "");
        buffer_putc(&url, '&');
    }
    buffer_puts(&url, "encoding-type=url&list-type=2&prefix=");
    url_encode(&url, look->prefix, "");
    return keep_text(look->s3->memory, &url);
}

/* Replaces *token with that of the next page, or with NULL. */
static int list_page(lookup *look, const char **token, error *err)
{
    const s3_context *s3 = look->s3;
    http_request request = {.purpose = HTTP_DOCUMENT,
                            .url = page_url(look, *token),
                            .name = look->name,
                            .access = &s3->config->access,
                            .length = LARGEST_PAGE};
    http_transfer *transfer = s3->memory->broken ? NULL : http_start(s3->client, &request);
    arena scratch = {0};
    s3_page page = {0};

    if (!transfer)
        return error_no_memory(err);

    int status = http_wait(transfer, s3->stop_fd, err) ||
                 s3_page_parse(&page, &scratch, &http_response_of(transfer)->body, look->name, err);
    if (status == 0 && *token && page.next_token && strcmp(*token, page.next_token) == 0)
        status = error_set(err, "could not list \"%s\": the server repeats a page", look->name);
    for (size_t i = 0; status == 0 && i < page.count; i++)
        status = add_entry(look, &page.entries[i], err);
    *token = arena_text(s3->memory, page.next_token);
    arena_free(&scratch);
    http_release(transfer);
    return status ? -1 : 0;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const input *)one)->name, ((const input *)other)->name);
}

static int list_all(lookup *look, error *err)
{
    const char *token = NULL;

    do {
        if (list_page(look, &token, err))
            return -1;
    } while (token);
    if (look->count)
        qsort(look->members, look->count, sizeof *look->members, compare_names);
    for (size_t i = 1; i < look->count; i++) {
        const input *member = &look->members[i];

        if (compare_names(member - 1, member) == 0)
            return error_set(err, "could not list \"%s\": the server lists \"%s\" twice",
                             look->name, member->name);
        ((remote_object *)member[-1].source)->next = member->source;
    }
    return 0;
}

static void choose_prefix(lookup *look)
{
    arena *memory = look->s3->memory;
    size_t length = strcspn(look->key, PATTERN_CHARACTERS);

    if (look->key[length]) {
        look->pattern = look->key;
        length = strcspn(look->key, PATTERN_CHARACTERS "\\");
        look->prefix = arena_slice(memory, look->key, length);
    } else {
        look->prefix = arena_printf(memory, "%s%s", look->key,
                                    length && look->key[length - 1] != '/' ? "/" : "");
    }

    const char *slash = strrchr(look->prefix, '/');
    look->root_length = slash ? (size_t)(slash + 1 - look->prefix) : 0;
}

static int open_folder(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                       error *err)
{
    (void)out;
    (void)offset;
    (void)length;
    (void)stop_fd;
    return error_set(err, "\"%s\" is a prefix, not an object", in->name);
}

static int examine_folder(input *out, lookup *look, error *err)
{
    static const input_kind kind = {.open = open_folder};

    choose_prefix(look);
    if (list_all(look, err))
        return -1;
    if (!look->count)
        return error_set(err, "could not open \"%s\": no object %s", look->name,
                         look->pattern ? "matches" : "has that name or is under it");
    *out = (input){.path = look->name,
                   .name = look->name,
                   .type = INPUT_DIRECTORY,
                   .kind = &kind,
                   .members = look->members,
                   .member_count = look->count};
    return 0;
}

/* An object of that very name comes first, so that reading one needs no right to list. */
int s3_examine(input *out, const s3_context *s3, const char *url, error *err)
{
    const char *bucket = url + strlen("s3://");
    size_t length = strspn(bucket, BUCKET_CHARACTERS);
    lookup look = {.s3 = s3, .name = url_name(s3->memory, url)};

    if (strcmp(look.name, url) != 0) {
        error_usage(err, "\"%s\" can't have keys or a signature in its URL", look.name);
        return error_hint(err, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    if (length == 0 || (bucket[length] && bucket[length] != '/'))
        return error_usage(err, "\"%s\" does not begin with the name of a bucket", look.name);
    look.bucket = arena_slice(s3->memory, bucket, length);
    look.bucket_url = find_bucket_url(s3, look.bucket);
    look.key = bucket + length + (bucket[length] == '/');
    if (!*look.key || look.key[strlen(look.key) - 1] == '/')
        return examine_folder(out, &look, err);

    remote_object *object = new_object(&look, look.key);
    int status;
    if (!object)
        return error_no_memory(err);
    if (object_probe(out, &status, object, err) == 0)
        return 0;

    /* Keys that may list only a prefix get 403 for an object that isn't there. */
    if (status == 404 || (status == 403 && strpbrk(look.key, PATTERN_CHARACTERS)))
        return examine_folder(out, &look, err);
    return -1;
}
