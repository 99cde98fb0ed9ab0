#include "loader/scratch/tree.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef struct walk {
    char path[PATH_MAX];
    size_t root_length;
    tree_visitor visit;
    void *context;
} walk;

static int walk_directory(walk *w, size_t length, error *err);

static int walk_entry(walk *w, size_t length, const char *name, error *err)
{
    struct stat status;
    size_t end = length + 1 + strlen(name);

    if (end >= sizeof w->path)
        return error_system(err, ENAMETOOLONG, "could not list \"%s\"", w->path);
    snprintf(w->path + length, sizeof w->path - length, "/%s", name);
    if (lstat(w->path, &status) < 0)
        return errno == ENOENT ? 0 : error_system(err, errno, "could not examine \"%s\"", w->path);
    if (w->visit(w->context, w->path, w->path + w->root_length + 1, &status, err))
        return -1;
    return S_ISDIR(status.st_mode) ? walk_directory(w, end, err) : 0;
}

static int walk_directory(walk *w, size_t length, error *err)
{
    DIR *listing = opendir(w->path);
    int status = 0;

    if (!listing)
        return error_system(err, errno, "could not list \"%s\"", w->path);
    while (status == 0) {
        errno = 0;

        const struct dirent *entry = readdir(listing);
        w->path[length] = '\0';
        if (!entry) {
            status = errno ? error_system(err, errno, "could not list \"%s\"", w->path) : 0;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = walk_entry(w, length, entry->d_name, err);
    }
    closedir(listing);
    return status;
}

int tree_walk(const char *root, tree_visitor visit, void *context, error *err)
{
    walk w = {.root_length = strlen(root), .visit = visit, .context = context};

    if (w.root_length >= sizeof w.path)
        return error_system(err, ENAMETOOLONG, "could not list \"%s\"", root);
    memcpy(w.path, root, w.root_length);
    return walk_directory(&w, w.root_length, err);
}

static int add_size(void *sum, const char *path, const char *name, const struct stat *status,
                    error *err)
{
    (void)path;
    (void)name;
    (void)err;
    *(uint64_t *)sum += S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    return 0;
}

uint64_t tree_size(const char *root)
{
    uint64_t sum = 0;
    error ignored;

    tree_walk(root, add_size, &sum, &ignored);
    return sum;
}
