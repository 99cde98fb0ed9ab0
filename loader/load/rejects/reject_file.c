#include "loader/load/rejects/reject_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "formats/base/folder.h"
#include "formats/stream/input.h"
#include "loader/report/printable.h"
#include "loader/run/input_paths.h"

/* An entry is its layout's key in 8 bytes, three lengths in 4 each, and then those three texts. */
enum {
    PREAMBLE,
    RAW,
    REASON,
    TEXT_COUNT
};
#define ENTRY_HEAD (8 + 4 * TEXT_COUNT)

/* Rows from files with different headers can't be loaded from one file, so each layout has its own.
 */
typedef struct reject_file {
    uint64_t key;
    const char *path;
    FILE *file;
    struct reject_file *next;
} reject_file;

struct rejects {
    run *run;
    pthread_mutex_t lock; /* guards all below */
    arena memory;
    reject_file *files, log;
    size_t layouts;
    uint64_t count, synced;
};

static bool name_one_file(const char *path, const char *other)
{
    struct stat a;
    struct stat b;

    return stat(path, &a) == 0 && input_stat(&b, other) == 0 && is_same_file(&a, &b);
}

static int check_path(const char *path, const options *opts, error *err)
{
    struct stat status;

    for (size_t i = 0; i < opts->inputs.count; i++)
        if (name_one_file(path, opts->inputs.items[i]))
            return error_usage(err, "the rejects file \"%s\" would overwrite an input", path);
    for (size_t i = 0; i < opts->reports.count; i++)
        if (strcmp(opts->reports.items[i], "-") != 0 && name_one_file(path, opts->reports.items[i]))
            return error_usage(err, "the rejects file \"%s\" is also a report", path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_usage(err, "the rejects file \"%s\" is not a regular file", path);
    return 0;
}

int rejects_check_paths(run *r, error *err)
{
    const char *path = r->options->load.rejects;
    arena memory = {0};
    const char *log = arena_printf(&memory, "%s.log", path);
    int status = arena_check(&memory, err) || check_path(path, r->options, err) ||
                 check_path(log, r->options, err);

    if (status == 0 && name_one_file(path, log))
        status = error_usage(err, "\"%s\" and \"%s\" are the same file", path, log);
    arena_free(&memory);
    return status ? -1 : 0;
}

static int fail_to_write(const reject_file *s, error *err)
{
    return error_system(err, errno, "could not write the rejects file \"%s\"", s->path);
}

/* A link may lead to a file that was not there when the paths were first checked. */
static int check_not_open(const char *path, const rejects *all, error *err)
{
    const reject_file *same =
        all->log.file && name_one_file(path, all->log.path) ? &all->log : NULL;

    for (const reject_file *s = all->files; s && !same; s = s->next)
        if (s->file && name_one_file(path, s->path))
            same = s;
    return same ? error_usage(err, "\"%s\" and \"%s\" are the same file", same->path, path) : 0;
}

static int open_reject_file(reject_file *s, const char *path, rejects *all, error *err)
{
    s->path = path;
    if (arena_check(&all->memory, err) || check_path(path, all->run->options, err) ||
        check_not_open(path, all, err))
        return -1;
    s->file = fopen(path, "we");
    return s->file ? 0 : fail_to_write(s, err);
}

static int add_reject_file(rejects *all, const char *path, error *err)
{
    reject_file *s = arena_alloc(&all->memory, 1, sizeof *s);

    if (!s)
        return error_no_memory(err);
    s->next = all->files;
    all->files = s;
    return open_reject_file(s, path, all, err);
}

int rejects_open(rejects **out, run *r, error *err)
{
    const char *path = r->options->load.rejects;
    rejects *all = *out = calloc(1, sizeof *all);

    if (!all)
        return error_no_memory(err);
    all->run = r;
    pthread_mutex_init(&all->lock, NULL);
    if (r->options->dry_run)
        return 0;
    if (add_reject_file(all, path, err))
        return -1;
    return open_reject_file(&all->log, arena_printf(&all->memory, "%s.log", path), all, err);
}

static void write_reason(buffer *out, const error *why)
{
    result_describe(out, why);
    if (why->detail[0]) {
        buffer_puts(out, ": ");
        printable_line(out, why->detail);
    }
    buffer_putc(out, '\n');
}

void rejects_pack(buffer *block, const input_file *from, const char *raw, size_t length,
                  const error *why)
{
    char head[ENTRY_HEAD] = {0};
    size_t start = block->length;
    size_t ends[TEXT_COUNT];

    buffer_append(block, head, sizeof head);
    buffer_append(block, from->preamble, from->preamble_length);
    ends[PREAMBLE] = block->length;
    input_format_of(&from->dialect)->write_reject(block, raw, length, &from->dialect);
    ends[RAW] = block->length;
    write_reason(block, why);
    ends[REASON] = block->length;
    if (block->broken)
        return;
    put_be64(block->data + start, from->layout_key);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        put_be32(block->data + start + 8 + 4 * i,
                 (uint32_t)(ends[i] - (i ? ends[i - 1] : start + ENTRY_HEAD)));
}

static uint64_t read_number(const char *at, size_t size)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | (unsigned char)at[i];
    return number;
}

static int put(reject_file *s, const char *data, size_t length, error *err)
{
    return fwrite(data, 1, length, s->file) == length ? 0 : fail_to_write(s, err);
}

static int find_reject_file(reject_file **out, rejects *all, uint64_t key, const char *preamble,
                            size_t length, error *err)
{
    for (*out = all->files; all->layouts && *out; *out = (*out)->next)
        if ((*out)->key == key)
            return 0;
    if (all->layouts++) {
        const char *path =
            arena_printf(&all->memory, "%s.%zu", all->run->options->load.rejects, all->layouts);

        if (add_reject_file(all, path, err))
            return -1;
        run_note(all->run, "rejects with another header or dialect go to %s", path);
    }
    *out = all->files;
    (*out)->key = key;
    return put(*out, preamble, length, err);
}

static int fail_too_many(const rejects *all, const char *reason, size_t length, error *err)
{
    uint64_t most = all->run->options->load.max_rejects.rows.count;

    error_set(err, "more than %" PRIu64 " row%s rejected, which is the limit of --max-rejects",
              most, most == 1 ? " was" : "s were");
    return error_detail(err, "the last: %.*s", (int)(length ? length - 1 : 0), reason);
}

/* Moves *at past the entry. */
static int write_entry(const char **at, const char *end, rejects *all, error *err)
{
    limit_option most = all->run->options->load.max_rejects.rows;
    const char *head = *at;
    const char *texts[TEXT_COUNT];
    size_t lengths[TEXT_COUNT];
    reject_file *s;

    if (end - head < ENTRY_HEAD)
        return error_set(err, "the ledger's rejects are damaged");
    *at += ENTRY_HEAD;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        lengths[i] = (size_t)read_number(head + 8 + 4 * i, 4);
        if (lengths[i] > (size_t)(end - *at))
            return error_set(err, "the ledger's rejects are damaged");
        texts[i] = *at;
        *at += lengths[i];
    }
    if (all->log.file &&
        (find_reject_file(&s, all, read_number(head, 8), texts[PREAMBLE], lengths[PREAMBLE], err) ||
         put(s, texts[RAW], lengths[RAW], err) ||
         put(&all->log, texts[REASON], lengths[REASON], err)))
        return -1;
    if (++all->count > most.count && most.is_given)
        return fail_too_many(all, texts[REASON], lengths[REASON], err);
    return 0;
}

int rejects_write(const char *block, size_t length, void *context, error *err)
{
    rejects *all = context;
    int status = 0;

    if (length == 0)
        return 0;
    pthread_mutex_lock(&all->lock);
    for (const char *at = block; status == 0 && at < block + length;)
        status = write_entry(&at, block + length, all, err);
    pthread_mutex_unlock(&all->lock);
    return status;
}

static int sync_reject_file(reject_file *s, error *err)
{
    return fflush(s->file) || fsync(fileno(s->file)) ? fail_to_write(s, err) : 0;
}

int rejects_sync(rejects *all, error *err)
{
    int status = 0;

    pthread_mutex_lock(&all->lock);
    if (all->log.file && all->count > all->synced) {
        status = sync_reject_file(&all->log, err);
        for (reject_file *s = all->files; status == 0 && s; s = s->next)
            status = s->file ? sync_reject_file(s, err) : 0;
        folder_flush(all->log.path);
        all->synced = status ? all->synced : all->count;
    }
    pthread_mutex_unlock(&all->lock);
    return status;
}

/* The file is to be loaded with the same flags, and --skip-footer must find no row to drop. */
static void write_footer(const reject_file *s, const rejects *all)
{
    for (uint64_t i = 0; all->count && i < all->run->options->load.skip_footer; i++)
        fputs("(footer)\n", s->file);
}

void rejects_close(rejects *all)
{
    if (!all)
        return;
    for (reject_file *s = all->files; s; s = s->next)
        if (s->file) {
            write_footer(s, all);
            fclose(s->file);
        }
    if (all->log.file)
        fclose(all->log.file);
    pthread_mutex_destroy(&all->lock);
    arena_free(&all->memory);
    free(all);
}
