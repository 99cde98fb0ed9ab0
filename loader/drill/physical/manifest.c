#include "loader/drill/physical/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "loader/drill/physical/crc32c.h"
#include "loader/drill/physical/files.h"

static bool equals_hex(const void *sum, size_t length, const char *expected)
{
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";

    for (size_t i = 0; i < length; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)sum)[i]);
    return expected && strcasecmp(hex, expected) == 0;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* It covers all but the last line. */
static bool has_own_checksum(buffer *text, const json_t *root)
{
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length;
    size_t end = text->length - 1;

    while (end && text->data[end - 1] != '\n')
        end--;
    return EVP_Digest(text->data, end, sum, &length, EVP_sha256(), NULL) &&
           equals_hex(sum, length, text_at(root, "Manifest-Checksum"));
}

/* A name that isn't UTF-8 is in hex. */
static const char *read_path(arena *memory, const json_t *entry)
{
    const char *hex = text_at(entry, "Encoded-Path");
    long length;
    unsigned char *bytes = hex ? OPENSSL_hexstr2buf(hex, &length) : NULL;
    const char *path = bytes ? arena_slice(memory, (const char *)bytes, (size_t)length)
                             : arena_text(memory, text_at(entry, "Path"));

    OPENSSL_free(bytes);
    return path;
}

static bool read_files(manifest *m, const json_t *files)
{
    m->files = arena_alloc(&m->memory, json_array_size(files) + 1, sizeof *m->files);
    for (; m->files && m->count < json_array_size(files); m->count++) {
        const json_t *entry = json_array_get(files, m->count);
        manifest_file *file = &m->files[m->count];

        file->path = read_path(&m->memory, entry);
        file->size = (uint64_t)json_integer_value(json_object_get(entry, "Size"));
        file->algorithm = arena_text(&m->memory, text_at(entry, "Checksum-Algorithm"));
        file->checksum = arena_text(&m->memory, text_at(entry, "Checksum"));
        if (!file->path)
            return false;
        name_map_put(&m->by_path, &m->memory, NULL, file->path, file);
        m->size += file->size;
        m->unsummed += !file->algorithm;
    }
    return m->count > 0;
}

int manifest_read(manifest *out, const char *path, error *err)
{
    buffer text = {0};
    int status = file_read(&text, path, err);
    json_t *root = status || !text.length ? NULL : json_loadb(text.data, text.length, 0, NULL);
    bool is_valid =
        root && has_own_checksum(&text, root) && read_files(out, json_object_get(root, "Files"));

    out->start_lsn = arena_text(
        &out->memory, text_at(json_array_get(json_object_get(root, "WAL-Ranges"), 0), "Start-LSN"));
    json_decref(root);
    buffer_free(&text);
    if (status || arena_check(&out->memory, err))
        return -1;
    return is_valid ? 0 : error_set(err, "backup_manifest is damaged or cut off");
}

void manifest_free(manifest *m)
{
    arena_free(&m->memory);
    *m = (manifest){0};
}

/* pg_basebackup itself adds to these, and the server checks the WAL. */
static bool is_exempt(const manifest *m, const char *path)
{
    if (m->allows_editing && (strstr(path, ".conf") || strcmp(path, "tablespace_map") == 0))
        return true;
    if (m->allows_other_label && strcmp(path, "backup_label") == 0)
        return true;
    return strcmp(path, "postgresql.auto.conf") == 0 || strcmp(path, "standby.signal") == 0 ||
           strcmp(path, "recovery.signal") == 0 || strncmp(path, "pg_wal/", strlen("pg_wal/")) == 0;
}

int manifest_begin_file(file_check *out, const manifest *m, const char *path, error *err)
{
    *out = (file_check){.expected = name_map_get(&m->by_path, NULL, path)};
    if (out->expected)
        atomic_store(&out->expected->is_seen, true);
    if (is_exempt(m, path)) {
        out->expected = NULL;
        return 0;
    }

    /* People add configuration files, but any other file could be taken for data. */
    if (!out->expected && m->count && strchr(path, '/') && !strstr(path, ".conf"))
        return error_set(err, "the backup's file \"%s\" is not in its manifest", path);

    const char *algorithm = out->expected ? out->expected->algorithm : NULL;
    if (!algorithm || strcmp(algorithm, "CRC32C") == 0)
        return 0;
    out->digest = EVP_MD_CTX_new();
    if (out->digest && EVP_DigestInit_ex(out->digest, EVP_get_digestbyname(algorithm), NULL))
        return 0;
    EVP_MD_CTX_free(out->digest);
    return error_set(err, "could not compute the manifest's checksum, %s", algorithm);
}

void manifest_add_block(file_check *check, const char *data, size_t length)
{
    check->size += length;
    if (check->digest)
        EVP_DigestUpdate(check->digest, data, length);
    else if (check->expected && check->expected->algorithm)
        check->crc = crc32c_extend(check->crc, data, length);
}

int manifest_end_file(file_check *check, int status, error *err)
{
    const manifest_file *expected = check->expected;
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length = sizeof check->crc;

    memcpy(sum, &check->crc, length);
    if (check->digest && !EVP_DigestFinal_ex(check->digest, sum, &length))
        length = 0;
    EVP_MD_CTX_free(check->digest);
    if (status || !expected)
        return status;
    if (check->size != expected->size)
        return error_set(
            err, "the backup's file \"%s\" has %" PRIu64 " bytes, and its manifest says %" PRIu64,
            expected->path, check->size, expected->size);
    if (expected->algorithm && !equals_hex(sum, length, expected->checksum))
        return error_set(err, "the backup's file \"%s\" does not have its manifest's checksum",
                         expected->path);
    return 0;
}

int manifest_check_complete(const manifest *m, error *err)
{
    for (manifest_file *file = m->files; file && file < m->files + m->count; file++)
        if (!atomic_load(&file->is_seen) && !is_exempt(m, file->path))
            return error_set(err, "the backup lacks the file \"%s\", which its manifest lists",
                             file->path);
    return 0;
}
