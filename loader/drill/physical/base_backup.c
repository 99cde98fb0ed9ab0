#include "loader/drill/physical/base_backup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "formats/stream/packed.h"
#include "loader/drill/checks.h"
#include "loader/drill/physical/files.h"
#include "loader/drill/physical/manifest.h"
#include "loader/run/connector.h"
#include "loader/run/threads.h"
#include "loader/scratch/tree.h"

#define MANIFEST "backup_manifest"
#define TABLESPACES "pg_tblspc/"
#define DIGITS "0123456789"

/* One file of the backup, which one thread copies or unpacks. */
typedef struct backup_file {
    const char *source;
    const char *name; /* in the data directory; for a tar file, what goes before its members' */
    uint64_t size;
    bool is_tar;
} backup_file;

typedef struct backup_copy {
    run *run;
    arena memory;
    const char *into;
    int into_fd;
    const char *prefix; /* of the names in the directory that is being listed */
    manifest manifest;
    bool only_checks; /* the files are already in place */

    backup_file *files;
    size_t count;
    _Atomic size_t taken;
    _Atomic(const char *) compression;
    thread_group workers;
} backup_copy;

/* What a thread is working on. */
typedef struct file_work {
    backup_copy *copy;
    const backup_file *file;
    const stream *source;
    uint64_t counted; /* of the source's bytes */
    file_check check;
} file_work;

/* Recognising */

static bool is_backup_tar(const char *path)
{
    static const char first[] = "backup_label";
    const char *compression, *start;
    struct stat status;
    stream *in = NULL;
    size_t got;
    error ignored;
    bool is_one = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                  !input_is_descriptor(path) && stream_open_file(&in, path, -1, &ignored) == 0 &&
                  stream_decompress(&in, &compression, &ignored) == 0 &&
                  stream_peek(&start, &got, in, sizeof first, &ignored) == 0 &&
                  got >= sizeof first && memcmp(start, first, sizeof first) == 0;

    stream_close(in);
    return is_one;
}

static bool is_data_directory(arena *memory, const char *path)
{
    return file_exists(memory, path, "PG_VERSION") || file_exists(memory, path, "backup_label");
}

static bool has_base_tar(arena *memory, const char *path)
{
    bool has_one = false;

    for (size_t i = 0; i < FILE_SUFFIX_COUNT; i++)
        has_one |= file_exists(memory, path, arena_printf(memory, "base.tar%s", file_suffixes[i]));
    return has_one;
}

bool base_backup_recognize(const char *path)
{
    arena memory = {0};
    bool is_one = is_data_directory(&memory, path) || file_exists(&memory, path, MANIFEST) ||
                  has_base_tar(&memory, path) || is_backup_tar(path);

    arena_free(&memory);
    return is_one;
}

/* Listing */

static int add_file(backup_copy *copy, backup_file file, error *err)
{
    backup_file *files = arena_extend(&copy->memory, copy->files, copy->count, sizeof *files);

    if (files) {
        file.source = arena_text(&copy->memory, file.source);
        files[copy->count++] = file;
        copy->files = files;
    }
    return arena_check(&copy->memory, err);
}

static int make_directory(const backup_copy *copy, const char *name, error *err)
{
    if (mkdirat(copy->into_fd, name, 0700) < 0 && errno != EEXIST)
        return error_system(err, errno, "could not create \"%s/%s\"", copy->into, name);
    return 0;
}

static int make_tablespace(backup_copy *copy, const char *oid, error *err)
{
    const char *location = arena_printf(&copy->memory, "%s-%s", copy->into, oid);

    if (make_directory(copy, TABLESPACES, err))
        return -1;
    if (mkdir(location, 0700) < 0 ||
        symlinkat(location, copy->into_fd, arena_printf(&copy->memory, TABLESPACES "%s", oid)) < 0)
        return error_system(err, errno, "could not create the tablespace \"%s\"", location);
    return 0;
}

static bool is_tablespace(const char *name)
{
    const char *oid = name + strlen(TABLESPACES);

    return strncmp(name, TABLESPACES, strlen(TABLESPACES)) == 0 && *oid &&
           !oid[strspn(oid, DIGITS)];
}

/* The server follows these links, and pg_basebackup copies what no other leads to. */
static int list_plain(void *context, const char *path, const char *end, const struct stat *status,
                      error *err)
{
    backup_copy *copy = context;
    const char *name = arena_printf(&copy->memory, "%s%s", copy->prefix, end);

    if (S_ISREG(status->st_mode))
        return add_file(copy, (backup_file){path, name, (uint64_t)status->st_size, false}, err);
    if (S_ISDIR(status->st_mode) && !copy->only_checks)
        return make_directory(copy, name, err);
    if (!S_ISLNK(status->st_mode) || (!is_tablespace(name) && strcmp(name, "pg_wal") != 0))
        return 0;
    if (!copy->only_checks &&
        (is_tablespace(name) ? make_tablespace(copy, name + strlen(TABLESPACES), err)
                             : make_directory(copy, name, err)))
        return -1;
    copy->prefix = arena_printf(&copy->memory, "%s/", name);

    int failed = tree_walk(path, list_plain, copy, err);
    copy->prefix = "";
    return failed;
}

static int list_tars(void *context, const char *path, const char *name, const struct stat *status,
                     error *err)
{
    backup_copy *copy = context;
    const char *suffix = strstr(name, ".tar"), *prefix = NULL;
    struct stat followed = *status;
    bool is_tar = suffix && file_is_suffix(suffix + strlen(".tar"));

    stat(path, &followed);

    backup_file file = {path, MANIFEST, (uint64_t)followed.st_size, is_tar};
    if (!is_tar)
        return strcmp(name, MANIFEST) == 0 ? add_file(copy, file, err) : 0;

    const char *stem = arena_slice(&copy->memory, name, (size_t)(suffix - name));
    bool is_oid = *stem && !stem[strspn(stem, DIGITS)];
    if (is_oid)
        prefix = arena_printf(&copy->memory, TABLESPACES "%s/", stem);
    else if (strcmp(stem, "base") == 0 || strcmp(stem, "pg_wal") == 0)
        prefix = *stem == 'b' ? "" : "pg_wal/";
    else
        return 0;
    for (size_t i = 0; i < copy->count; i++)
        if (strcmp(copy->files[i].name, prefix) == 0)
            return error_set(err, "the backup has both \"%s\" and \"%s\"", copy->files[i].source,
                             path);
    file.name = prefix;
    return is_oid && make_tablespace(copy, stem, err) ? -1 : add_file(copy, file, err);
}

/* Whoever names base.tar means the backup that it is a part of. */
static const char *whole_backup(arena *memory, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *directory = slash ? arena_slice(memory, path, (size_t)(name - path)) : ".";

    return strncmp(name, "base.tar", strlen("base.tar")) == 0 &&
                   file_is_suffix(name + strlen("base.tar")) && !input_is(path, INPUT_DIRECTORY)
               ? directory
               : path;
}

static int list_files(const char **format, backup_copy *copy, const char *path, error *err)
{
    arena *memory = &copy->memory;
    struct stat status;

    *format = is_data_directory(memory, path) ? "base-plain" : "base-tar";
    if (stat(path, &status) < 0)
        return error_system(err, errno, "could not open \"%s\"", path);
    if (!S_ISDIR(status.st_mode))
        return add_file(copy, (backup_file){path, "", (uint64_t)status.st_size, true}, err);
    if (file_exists(memory, path, MANIFEST) &&
        manifest_read(&copy->manifest, file_in(memory, path, MANIFEST), err))
        return -1;
    return tree_walk(path, is_data_directory(memory, path) ? list_plain : list_tars, copy, err);
}

/* Copying */

static void count_source(file_work *work)
{
    uint64_t position = stream_origin_position(work->source);

    if (!work->copy->only_checks && position > work->counted) {
        atomic_fetch_add(&work->copy->run->done, position - work->counted);
        work->counted = position;
    }
}

static void observe_block(void *context, const char *data, size_t length)
{
    file_work *work = context;

    manifest_add_block(&work->check, data, length);
    if (!work->copy->only_checks)
        atomic_fetch_add(&work->copy->run->bytes, length);
    count_source(work);
}

static int store_file(file_work *work, const char *name, stream *data, error *err)
{
    const backup_copy *copy = work->copy;
    int fd = -1;

    if (manifest_begin_file(&work->check, &copy->manifest, name, err))
        return -1;
    if (!copy->only_checks)
        fd = openat(copy->into_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                    0600);

    int status = fd < 0 && !copy->only_checks
                     ? error_system(err, errno, "could not create \"%s/%s\"", copy->into, name)
                     : file_copy(fd, data, observe_block, work, err);
    if (fd >= 0 && close(fd) < 0 && status == 0)
        status = error_system(err, errno, "could not write \"%s/%s\"", copy->into, name);
    return manifest_end_file(&work->check, status, err);
}

/* Another thread may not yet have made the directories above it. */
static int store_member(void *context, const char *path, stream *data, error *err)
{
    file_work *work = context;
    char name[PATH_MAX];

    while (strncmp(path, "./", 2) == 0)
        path += 2;
    if (thread_group_is_stopping(&work->copy->workers))
        return error_stopped(err);
    if (*path == '/' || strstr(path, "../") || strcmp(path, "..") == 0 ||
        snprintf(name, sizeof name, "%s%s", work->file->name, path) >= (int)sizeof name)
        return error_set(err, "the member \"%s\" is not within a data directory", path);
    for (char *slash = name; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (make_directory(work->copy, name, err))
            return -1;
    }
    if (data)
        return store_file(work, name, data, err);
    return *name ? make_directory(work->copy, name, err) : 0;
}

static int copy_file(backup_copy *copy, const backup_file *file, error *err)
{
    file_work work = {.copy = copy, .file = file};
    const char *compression = NULL;
    stream *in = NULL;
    int status = stream_open_file(&in, file->source, copy->run->stop_fds[0], err) ||
                 (file->is_tar && stream_decompress(&in, &compression, err));

    work.source = in;
    if (compression)
        atomic_store(&copy->compression, compression);
    if (status == 0)
        status = file->is_tar ? packed_tar_each(in, store_member, &work, err)
                              : store_file(&work, file->name, in, err);
    if (status == 0)
        count_source(&work);
    stream_close(in);
    return status && file->is_tar ? error_at(err, file->source, 0) : status ? -1 : 0;
}

static int copy_files(void *context, size_t index, error *err)
{
    backup_copy *copy = context;

    (void)index;
    for (size_t next; (next = atomic_fetch_add(&copy->taken, 1)) < copy->count;) {
        if (thread_group_is_stopping(&copy->workers))
            return error_stopped(err);
        if (copy_file(copy, &copy->files[next], err))
            return -1;
    }
    return 0;
}

static int larger_first(const void *one, const void *other)
{
    uint64_t a = ((const backup_file *)one)->size, b = ((const backup_file *)other)->size;

    return (a < b) - (a > b);
}

static int run_workers(backup_copy *copy, error *err)
{
    size_t jobs = connector_wanted_jobs(copy->run->options);

    if (!copy->count)
        return 0;
    qsort(copy->files, copy->count, sizeof *copy->files, larger_first);
    atomic_store(&copy->taken, 0);
    copy->workers = (thread_group){.run = copy->run,
                                   .size = jobs < copy->count ? jobs : copy->count,
                                   .work = copy_files,
                                   .context = copy,
                                   .spares_run = true};
    return run_tasks(&copy->workers, err);
}

/* A backup that was written to standard output has its manifest at its end. */
static int check_afterwards(backup_copy *copy, error *err)
{
    copy->only_checks = true;
    copy->files = NULL;
    copy->count = 0;
    if (manifest_read(&copy->manifest, file_in(&copy->memory, copy->into, MANIFEST), err) ||
        tree_walk(copy->into, list_plain, copy, err))
        return -1;
    return run_workers(copy, err);
}

static int check_space(const backup_copy *copy, uint64_t stored, error *err)
{
    uint64_t needed = stored > copy->manifest.size ? stored : copy->manifest.size;
    struct statvfs disk;

    if (fstatvfs(copy->into_fd, &disk) < 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= needed)
        return 0;
    error_set(err, "the scratch directory has %.0f MB free, and the backup needs %.0f MB",
              (double)disk.f_bavail * (double)disk.f_frsize / 1e6, (double)needed / 1e6);
    return error_hint(err, "choose a larger disk with --scratch-dir");
}

static void add_check(const backup_copy *copy)
{
    const manifest *m = &copy->manifest;
    result_check check = {.kind = "manifest", .name = "the backup's manifest"};

    check.outcome = m->count && !m->unsummed ? CHECK_PASSED : CHECK_WARNING;
    if (!m->count)
        checks_add(copy->run, check, "the backup has none, so damage to its files may not show");
    else
        checks_add(copy->run, check, "%zu files have their sizes%s", m->count,
                   m->unsummed ? ", but the manifest has no checksums" : " and checksums");
}

static int copy_backup(backup_copy *copy, const char *path, error *err)
{
    run *r = copy->run;
    result_input found = {.name = path};
    uint64_t stored = 0;

    if (list_files(&found.format, copy, whole_backup(&copy->memory, path), err))
        return -1;
    for (size_t i = 0; i < copy->count; i++)
        stored += copy->files[i].size;
    atomic_fetch_add(&r->total, stored);

    int status = check_space(copy, stored, err) ? -1 : run_workers(copy, err);
    result *res = run_lock(r);
    found.compression = atomic_load(&copy->compression);
    result_add_input(res, &found);
    res->drill.dump.size += stored;
    run_unlock(r);
    if (status ||
        (!copy->manifest.count && file_exists(&copy->memory, copy->into, MANIFEST) &&
         check_afterwards(copy, err)) ||
        manifest_check_complete(&copy->manifest, err))
        return -1;
    add_check(copy);
    return 0;
}

/* Any other data directory may be a running server's, whose copy would only seem to be whole. */
static int check_label(arena *memory, const char *directory, const char *path, error *err)
{
    if (file_exists(memory, directory, "backup_label"))
        return 0;
    error_set(err, "\"%s\" has no backup_label, so it is not a base backup", path);
    return error_hint(err, "a backup loses that file when a server is started in it");
}

int base_backup_copy(run *r, const char *path, const char *into, error *err)
{
    backup_copy copy = {.run = r, .into = into, .prefix = ""};

    if (mkdir(into, 0700) < 0 ||
        (copy.into_fd = open(into, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_system(err, errno, "could not create \"%s\"", into);

    int status =
        (is_data_directory(&copy.memory, path) && check_label(&copy.memory, path, path, err)) ||
        copy_backup(&copy, path, err) || check_label(&copy.memory, into, path, err);
    close(copy.into_fd);
    manifest_free(&copy.manifest);
    arena_free(&copy.memory);
    return status ? -1 : 0;
}

/*
 * A cluster that was itself restored from a base backup may still hold that one's manifest, and its
 * own backups then have it too. A tool may also rewrite the label of the right one. Where the
 * backup starts in the WAL tells the two apart, since a primary makes a checkpoint for each; a
 * standby need not. pg_control can't tell: it ends with its own CRC, so every copy has the same
 * CRC32C.
 */
static bool has_own_manifest(backup_copy *copy)
{
    backup_file label = {.source = file_in(&copy->memory, copy->into, "backup_label"),
                         .name = "backup_label"};
    const char *start = copy->manifest.start_lsn;
    buffer text = {0};
    error ignored;

    if (copy_file(copy, &label, &ignored) == 0)
        return true;

    bool is_own =
        start && file_read(&text, label.source, &ignored) == 0 &&
        strstr(buffer_text(&text), "BACKUP FROM: standby") == NULL &&
        strstr(buffer_text(&text), arena_printf(&copy->memory, "START WAL LOCATION: %s ", start));
    buffer_free(&text);
    copy->manifest.allows_other_label = is_own;
    if (is_own)
        run_warn(copy->run, "the fetched backup_label differs from its manifest, so only the other "
                            "files are checked");
    else
        run_warn(copy->run, "the fetched backup_manifest seems to be another backup's, so the "
                            "files are not checked");
    return is_own;
}

int base_backup_check(run *r, const char *data, error *err)
{
    backup_copy copy = {.run = r, .into = data, .into_fd = -1, .prefix = "", .only_checks = true};
    arena *memory = &copy.memory;
    int status = 0;

    if (!file_exists(memory, data, "backup_label"))
        run_warn(
            r,
            "the fetched directory has no backup_label, so it is sound only if it is a copy of a "
            "stopped server or an atomic snapshot");
    else if (file_exists(memory, data, MANIFEST))
        status = manifest_read(&copy.manifest, file_in(memory, data, MANIFEST), err);
    copy.manifest.allows_editing = true;
    if (status == 0 && copy.manifest.count && has_own_manifest(&copy) &&
        !(status = tree_walk(data, list_plain, &copy, err) || run_workers(&copy, err) ||
                   manifest_check_complete(&copy.manifest, err)))
        add_check(&copy);
    manifest_free(&copy.manifest);
    arena_free(memory);
    return status ? -1 : 0;
}
