#include "loader/run/packed_inputs.h"

#include <string.h>

#include "formats/base/name_map.h"
#include "formats/stream/foreign.h"
#include "formats/stream/packed.h"

typedef struct opened_packed {
    struct opened_packed *next;
    packed_file *file;
} opened_packed;

/* "." and ".." lead to a name, and are no hidden folders. */
static bool is_hidden(const char *path, arena *memory)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        const char *part = arena_slice(memory, path, length);

        if (strcmp(part, ".") != 0 && strcmp(part, "..") != 0 && input_list_hides(part))
            return true;
        path += length + (path[length] == '/');
    }
    return false;
}

static int refuse_dump(const input *whole, error *err)
{
    error_set(err, "\"%s\" holds a pg_dump archive, which pghaul does not load", whole->name);
    return error_hint(err, "use pghaul restore");
}

/* tar adds a newer version of a file after the older one. Loading both would repeat its rows. */
static int check_member(name_map *seen, arena *memory, const packed_member *member,
                        const input *whole, error *err)
{
    if (strcmp(strrchr(member->input.name, '/'), "/toc.dat") == 0)
        return refuse_dump(whole, err);
    if (name_map_get(seen, NULL, member->path)) {
        error_set(err, "\"%s\" has two members named \"%s\"", whole->name, member->path);
        return error_hint(err, "unpack it, and load the files that you want");
    }
    name_map_put(seen, memory, NULL, member->path, seen);
    return packed_check_member(member, err);
}

static int add_members(input_list *list, const packed_file *file, const input *whole, error *err)
{
    size_t count, first = list->count;
    const packed_member *members = packed_members(&count, file);
    arena memory = {0};
    name_map seen = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < count; i++) {
        input found = members[i].input;

        /* The key=value parts above the packed file count for its members too. */
        if (whole->root_length)
            found.root_length = whole->root_length;
        status = foreign_refuse_table_log(members[i].path, whole->name, err);
        if (status == 0 && !is_hidden(members[i].path, &memory))
            status = check_member(&seen, &memory, &members[i], whole, err)
                         ? -1
                         : input_list_add(list, &found, err);
    }
    if (status == 0)
        status = arena_check(&memory, err);
    arena_free(&memory);
    if (status == 0 && list->count == first)
        return error_set(err, "\"%s\" has no file to load", whole->name);
    return status;
}

/* A folder that holds only hidden files needn't have an entry of its own. */
static void note_unloaded(input_list *list, const packed_file *file, const input *whole)
{
    const text_list *folders = packed_folders(file);
    arena *memory = &list->memory;
    size_t count;
    const packed_member *members = packed_members(&count, file);

    for (size_t i = 0; i < folders->count; i++)
        text_list_add(&list->unloaded, memory,
                      arena_printf(memory, "%s/%s", whole->name, folders->items[i]));
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].input.name;

        if (!is_hidden(members[i].path, memory))
            continue;
        text_list_add(&list->unloaded, memory, name);
        text_list_add(&list->unloaded, memory,
                      arena_slice(memory, name, (size_t)(strrchr(name, '/') - name)));
    }
}

static int expand(input_list *list, run *r, const input *whole, error *err)
{
    if (run_is_stopping(r))
        return error_stopped(err);

    packed_format format = packed_recognize(whole, r->stop_fds[0]);
    if (format == PACKED_NONE)
        return input_list_add(list, whole, err);
    if (format == PACKED_DUMP_TAR)
        return refuse_dump(whole, err);

    opened_packed *opened = arena_alloc(&list->memory, 1, sizeof *opened);
    if (!opened)
        return error_no_memory(err);
    opened->next = list->packed;
    list->packed = opened;
    if (packed_open(&opened->file, whole, format, r->stop_fds[0], err))
        return -1;
    if (r->options->load.tables)
        note_unloaded(list, opened->file, whole);
    return add_members(list, opened->file, whole, err);
}

int packed_inputs_expand(input_list *list, run *r, error *err)
{
    const input *given = list->items;
    size_t count = list->count;

    list->items = NULL;
    list->count = 0;
    for (size_t i = 0; i < count; i++)
        if (expand(list, r, &given[i], err))
            return -1;
    return 0;
}

void packed_inputs_close(input_list *list)
{
    for (; list->packed; list->packed = list->packed->next)
        packed_close(list->packed->file);
}
