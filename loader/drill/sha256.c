#include "loader/drill/sha256.h"

#include <dirent.h>
#include <errno.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/stream/stream.h"
#include "loader/run/run_input.h"

#define BLOCK_BYTES ((size_t)1024 * 1024)

static int cannot_hash(error *err)
{
    return error_set(err, "could not compute a SHA-256");
}

static int hash_stream(file_hash *out, stream *in, EVP_MD_CTX *hash, run *r, error *err)
{
    unsigned char sum[32];
    buffer block = {0};
    int status = EVP_DigestInit_ex(hash, EVP_sha256(), NULL) ? 0 : cannot_hash(err);

    while (status == 0 && (status = stream_fill(&block, in, BLOCK_BYTES, err)) == 0 &&
           block.length) {
        if (!EVP_DigestUpdate(hash, block.data, block.length))
            status = cannot_hash(err);
        else if (run_is_stopping(r))
            status = error_stopped(err);
        buffer_clear(&block);
    }
    buffer_free(&block);
    if (status || !EVP_DigestFinal_ex(hash, sum, NULL))
        return status ? -1 : cannot_hash(err);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(out->hex + 2 * i, 3, "%02x", sum[i]);
    return 0;
}

static int hash_and_close(file_hash *out, stream *in, run *r, error *err)
{
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    int status = hash ? hash_stream(out, in, hash, r, err) : error_no_memory(err);

    EVP_MD_CTX_free(hash);
    stream_close(in);
    return status;
}

static int hash_file(file_hash *out, const char *path, run *r, error *err)
{
    stream *in;

    return stream_open_file(&in, path, r->stop_fds[0], err) ? -1 : hash_and_close(out, in, r, err);
}

static int hash_input(file_hash *out, const input *from, run *r, error *err)
{
    stream *in;

    return input_open(&in, from, r->stop_fds[0], err) ? -1 : hash_and_close(out, in, r, err);
}

static int hash_listing(file_hash *out, buffer *listing, run *r, error *err)
{
    stream *in;

    return buffer_check(listing, err) ||
                   stream_open_memory(&in, buffer_text(listing), listing->length, err) ||
                   hash_and_close(out, in, r, err)
               ? -1
               : 0;
}

static int hash_members(file_hash *out, const input *prefix, run *r, error *err)
{
    buffer listing = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < prefix->member_count; i++) {
        const input *member = &prefix->members[i];
        const char *name = member->name + member->root_length;
        file_hash sum;

        if (!strchr(name, '/') && (status = hash_input(&sum, member, r, err)) == 0)
            buffer_printf(&listing, "%s  %s\n", sum.hex, name);
    }
    status = status || hash_listing(out, &listing, r, err);
    buffer_free(&listing);
    return status ? -1 : 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int in_byte_order(const struct dirent **one, const struct dirent **other)
{
    return strcmp((*one)->d_name, (*other)->d_name);
}

static int list_file(buffer *listing, const char *directory, const char *name, run *r, error *err)
{
    buffer path = {0};
    struct stat status;
    file_hash sum;

    buffer_printf(&path, "%s/%s", directory, name);

    int failed = buffer_check(&path, err);
    if (!failed && stat(buffer_text(&path), &status) == 0 && S_ISREG(status.st_mode) &&
        !(failed = hash_file(&sum, buffer_text(&path), r, err)))
        buffer_printf(listing, "%s  %s\n", sum.hex, name);
    buffer_free(&path);
    return failed;
}

static int hash_directory(file_hash *out, const char *path, run *r, error *err)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, in_byte_order);
    buffer listing = {0};
    int status = 0;

    if (count < 0)
        return error_system(err, errno, "could not list \"%s\"", path);
    for (int i = 0; i < count; i++) {
        status = status || list_file(&listing, path, entries[i]->d_name, r, err);
        free(entries[i]);
    }
    free((void *)entries);
    status = status || hash_listing(out, &listing, r, err);
    buffer_free(&listing);
    return status ? -1 : 0;
}

int sha256_path(file_hash *out, const char *path, run *r, error *err)
{
    input from;

    if (run_input(&from, r, path, err))
        return -1;
    if (from.type != INPUT_DIRECTORY)
        return hash_input(out, &from, r, err);
    return from.kind ? hash_members(out, &from, r, err) : hash_directory(out, path, r, err);
}
