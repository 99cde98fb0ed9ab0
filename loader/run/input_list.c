#include "loader/run/input_list.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/name_map.h"
#include "formats/stream/foreign.h"
#include "loader/run/packed_inputs.h"
#include "loader/run/run_input.h"

/* A symbolic link could lead round in a circle. */
#define DEEPEST_FOLDER 32

bool input_list_hides(const char *name)
{
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '='));
}

int input_list_add(input_list *list, const input *found, error *err)
{
    input *items = arena_extend(&list->memory, list->items, list->count, sizeof *items);

    if (!items)
        return error_no_memory(err);
    items[list->count++] = *found;
    list->items = items;
    return 0;
}

static int add_folder(input_list *list, run *r, const char *path, size_t root_length, int depth,
                      error *err);

static int add_entry(input_list *list, run *r, const char *path, size_t root_length, int depth,
                     error *err)
{
    input found;

    if (arena_check(&list->memory, err) || input_examine(&found, path, err))
        return -1;
    if (found.type == INPUT_DIRECTORY)
        return add_folder(list, r, path, root_length, depth + 1, err);
    if (found.type != INPUT_FILE)
        return error_set(err, "\"%s\" is not a regular file", path);
    found.root_length = root_length;
    return input_list_add(list, &found, err);
}

static int add_folder(input_list *list, run *r, const char *path, size_t root_length, int depth,
                      error *err)
{
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";

    if (depth > DEEPEST_FOLDER)
        return error_set(err, "\"%s\" is more than %d folders deep", path, DEEPEST_FOLDER);

    DIR *folder = opendir(path);
    if (!folder)
        return error_system(err, errno, "could not open \"%s\"", path);

    int status = run_is_stopping(r) ? error_stopped(err) : 0;
    while (status == 0) {
        errno = 0;

        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? error_system(err, errno, "could not list \"%s\"", path) : 0;
            break;
        }
        status = foreign_refuse_table_log(entry->d_name, path, err);

        const char *name = arena_printf(&list->memory, "%s%s%s", path, slash, entry->d_name);
        size_t before = list->count;
        if (status == 0 && !input_list_hides(entry->d_name))
            status = add_entry(list, r, name, root_length, depth, err);
        if (list->count == before && r->options->load.tables)
            text_list_add(&list->unloaded, &list->memory, name);
    }
    closedir(folder);
    return status;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const input *)one)->name, ((const input *)other)->name);
}

/* Sorts the files from `first` on, which are those of one folder. */
static int finish_folder(input_list *list, size_t first, const char *name, error *err)
{
    if (first == list->count)
        return error_set(err, "\"%s\" has no file to load", name);
    qsort(list->items + first, list->count - first, sizeof *list->items, compare_names);
    for (size_t i = first; i < list->count; i++) {
        const char *file = strrchr(list->items[i].name, '/');

        if (file && strcmp(file, "/toc.dat") == 0) {
            error_set(err, "\"%s\" holds a pg_dump archive, which pghaul does not load", name);
            return error_hint(err, "use pghaul restore");
        }
    }
    return 0;
}

/* A link such as "latest" would load its rows again. */
static int check_no_repeats(const input_list *list, size_t first, error *err)
{
    arena memory = {0};
    name_map seen = {0};
    int status = 0;

    for (input *file = list->items + first; status == 0 && file < list->items + list->count;
         file++) {
        const char *key = arena_printf(&memory, "%" PRIu64 " %" PRIu64, file->identity.device,
                                       file->identity.inode);
        const input *same = name_map_get(&seen, NULL, key);

        if (same && file->identity.size && !memory.broken)
            status = error_set(err, "\"%s\" and \"%s\" are the same file", same->name, file->name);
        name_map_put(&seen, &memory, NULL, key, file);
    }
    if (status == 0)
        status = arena_check(&memory, err);
    arena_free(&memory);
    return status;
}

/* The next try, or the next run, would load it. */
static int check_outside(const char *output, const char *folder, arena *memory, error *err)
{
    const char *slash = output ? strrchr(output, '/') : NULL;

    if (!output || strcmp(output, "-") == 0 || input_list_hides(slash ? slash + 1 : output))
        return 0;

    char *above = realpath(folder, NULL);
    char *parent =
        realpath(slash ? arena_slice(memory, output, (size_t)(slash + 1 - output)) : ".", NULL);
    size_t length = above ? strlen(above) : 0;
    bool is_inside =
        above && parent && strncmp(parent, above, length) == 0 &&
        (!parent[length] || (parent[length] == '/' && !input_list_hides(parent + length + 1)));

    free(above);
    free(parent);
    return is_inside ? error_usage(err, "\"%s\" would be written in \"%s\", which is being loaded",
                                   output, folder)
                     : 0;
}

static int check_outputs(const options *opts, const char *folder, arena *memory, error *err)
{
    for (size_t i = 0; i < opts->reports.count; i++)
        if (check_outside(opts->reports.items[i], folder, memory, err))
            return -1;
    return check_outside(opts->load.rejects, folder, memory, err) ||
                   check_outside(opts->history, folder, memory, err) ||
                   check_outside(opts->prometheus, folder, memory, err)
               ? -1
               : 0;
}

static int add_members(input_list *list, const input *prefix, error *err)
{
    size_t first = list->count;

    for (size_t i = 0; i < prefix->member_count; i++)
        if (input_list_add(list, &prefix->members[i], err))
            return -1;
    return finish_folder(list, first, prefix->name, err);
}

static int add_path(input_list *list, run *r, const char *path, error *err)
{
    size_t first = list->count;
    input found;

    if (run_input(&found, r, path, err))
        return -1;
    if (found.type != INPUT_DIRECTORY)
        return input_list_add(list, &found, err);
    if (found.kind)
        return add_members(list, &found, err);
    if (input_is_stdin(path))
        return error_set(err, "\"%s\" is a directory, not a file", found.name);
    if (check_outputs(r->options, path, &list->memory, err) ||
        add_folder(list, r, path, strlen(path), 0, err))
        return -1;
    return finish_folder(list, first, path, err) ? -1 : check_no_repeats(list, first, err);
}

void input_list_open(input_list *out, run *r)
{
    const text_list *paths = &r->options->inputs;

    *out = (input_list){0};
    for (size_t i = 0; i < paths->count && !out->has_failed; i++)
        out->has_failed = add_path(out, r, paths->items[i], &out->failure) != 0;
    if (!out->has_failed)
        out->has_failed = packed_inputs_expand(out, r, &out->failure) != 0;
}

void input_list_open_path(input_list *out, run *r, const char *path)
{
    *out = (input_list){0};
    out->has_failed = add_path(out, r, path, &out->failure) != 0;
}

int input_list_check(const input_list *list, error *err)
{
    if (list->has_failed)
        *err = list->failure;
    return list->has_failed ? -1 : 0;
}

void input_list_close(input_list *list)
{
    packed_inputs_close(list);
    arena_free(&list->memory);
}
