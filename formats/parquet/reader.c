#include "formats/parquet/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/parquet/column.h"

enum {
    MOST_GROUPS = 8,

    /* Another group is opened while the open ones' chunks, at up to a size each, are within a sum.
     */
    USUAL_CHUNK_MEMORY = 4 * 1024 * 1024,
    OPEN_GROUPS_MEMORY = 64 * 1024 * 1024,

    /* The bytes in one run of every column together, and the limits for each. */
    ALL_RUNS = 4 * 1024 * 1024,
    SHORTEST_RUN = 8 * 1024,
    LONGEST_RUN = 256 * 1024,

    /* A smaller file is decoded sooner than a thread would start. */
    FEWEST_ROWS_FOR_POOL = 256,
};

typedef struct column_task {
    pool_task task; /* first, so that a pointer to it is one to the whole */
    column_reader column;
    size_t run_size;

    /* The pool's, while the task is posted. */
    buffer next;
    bool is_done, has_failed;
    error failure;

    bool is_posted;
    buffer run;
    const char *at, *end; /* what is left of it */
} column_task;

typedef struct open_group {
    column_task *columns;
    uint64_t rows_left, memory;
} open_group;

struct parquet_reader {
    input in;
    chunk_context context;
    parquet_footer footer;
    const size_t *columns;
    const parquet_layout *layout;
    task_pool *pool;

    chunk_place *places;
    open_group groups[MOST_GROUPS]; /* the first is being read */
    size_t group_count;
};

int parquet_reader_open(parquet_reader **out, const input *in, uint64_t size_limit, int stop_fd,
                        error *err)
{
    parquet_reader *reader = *out = calloc(1, sizeof *reader);

    if (!reader)
        return error_no_memory(err);
    reader->in = *in;
    reader->context =
        (chunk_context){.in = &reader->in, .stop_fd = stop_fd, .size_limit = size_limit};
    return parquet_footer_read(&reader->footer, in, stop_fd, err);
}

const parquet_footer *parquet_reader_footer(const parquet_reader *reader)
{
    return &reader->footer;
}

static const parquet_node *wanted_column(const parquet_reader *reader, size_t index)
{
    return &reader->footer.root.children[reader->columns[index]];
}

/* Arrow stores a duration as a bare integer, in a unit that the server would take for seconds. */
static int check_column(const parquet_node *node, const field_target *target, error *err)
{
    logical_type type = (node->type == LOGICAL_LIST ? node->children : node)->type;

    if (node->obstacle) {
        error_set(err, "the column can't be read: %s", node->obstacle);
        return error_hint(err, "leave it out with --ignore-column");
    }
    if (!target->is_time || type < LOGICAL_SIGNED || type > LOGICAL_DECIMAL)
        return 0;
    error_set(err, "the file has numbers with no unit, so they can't be loaded as times");
    return error_hint(err, "load them into a column of numbers, and multiply that by their unit");
}

/* Every library is loaded now, so that nothing changes under the pool's threads. */
static int prepare_codecs(parquet_reader *reader, error *err)
{
    parquet_footer ahead = reader->footer;
    uint64_t rows;

    while (ahead.groups_left) {
        if (parquet_footer_next_group(&rows, reader->places, &ahead, err))
            return -1;
        for (size_t i = 0; rows && i < reader->layout->count; i++) {
            const parquet_node *node = wanted_column(reader, i);

            for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++)
                if (page_codecs_prepare(&reader->context.codecs, reader->places[leaf].codec, err))
                    return error_column(err, node->name);
        }
    }
    return 0;
}

int parquet_reader_select(parquet_reader *reader, const size_t *columns,
                          const parquet_layout *layout, task_pool *pool, error *err)
{
    reader->columns = columns;
    reader->layout = layout;
    reader->pool = reader->footer.rows < FEWEST_ROWS_FOR_POOL ? NULL : pool;
    for (size_t i = 0; i < layout->count; i++)
        if (check_column(wanted_column(reader, i), &layout->targets[i], err))
            return error_column(err, wanted_column(reader, i)->name);
    reader->places = calloc(reader->footer.root.leaf_count + 1, sizeof *reader->places);
    return reader->places ? prepare_codecs(reader, err) : error_no_memory(err);
}

/* Tasks */

static bool decode_run(pool_task *task)
{
    column_task *self = (column_task *)task;

    self->has_failed =
        column_reader_read(&self->next, &self->column, self->run_size, &self->failure) != 0;
    self->is_done = true;
    return false;
}

static void post(parquet_reader *reader, column_task *column)
{
    buffer_clear(&column->next);
    column->is_done = column->has_failed || !column->column.rows_left;
    column->is_posted = reader->pool && !column->is_done;
    if (column->is_posted)
        reader->pool->post(reader->pool, &column->task);
}

static void collect(parquet_reader *reader, column_task *column, bool at_once)
{
    if (column->is_posted)
        reader->pool->collect(reader->pool, &column->task, at_once);
    column->is_posted = false;
}

/* A failure is reported only once the cells before it have been used. */
static int take_next_run(parquet_reader *reader, column_task *column, error *err)
{
    collect(reader, column, false);
    if (!column->is_done)
        decode_run(&column->task);
    if (!column->next.length) {
        char object[sizeof err->object];

        /* No row is to blame, as an error's `column` would say. */
        *err = column->failure;
        snprintf(object, sizeof object, "column \"%.200s\"", column->column.node->name);
        return error_object(err, object);
    }

    buffer used = column->run;
    column->run = column->next;
    column->next = used;
    column->at = column->run.data;
    column->end = column->at + column->run.length;
    post(reader, column);
    return 0;
}

/* Row groups */

static void close_first_group(parquet_reader *reader)
{
    column_task *columns = reader->groups->columns;

    for (column_task *column = columns; column < columns + reader->layout->count; column++) {
        collect(reader, column, true);
        column_reader_close(&column->column);
        buffer_free(&column->run);
        buffer_free(&column->next);
    }
    free(columns);
    memmove(reader->groups, reader->groups + 1, --reader->group_count * sizeof *reader->groups);
}

static uint64_t estimate_memory(const parquet_reader *reader, const parquet_node *node)
{
    const chunk_place *first = reader->places + node->first_leaf;
    uint64_t sum = 0;

    for (const chunk_place *place = first; place < first + node->leaf_count; place++)
        sum +=
            place->unpacked_size < USUAL_CHUNK_MEMORY ? place->unpacked_size : USUAL_CHUNK_MEMORY;
    return sum;
}

/* A column that can't be opened fails when its rows are reached, like any other. */
static int open_next_group(parquet_reader *reader, error *err)
{
    size_t count = reader->layout->count, run_size = ALL_RUNS / count;
    open_group group = {0};

    if (parquet_footer_next_group(&group.rows_left, reader->places, &reader->footer, err))
        return -1;
    if (!group.rows_left)
        return 0;
    if (!(group.columns = calloc(count, sizeof *group.columns)))
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        column_task *column = &group.columns[i];
        const parquet_node *node = wanted_column(reader, i);

        column->task.step = decode_run;
        column->run_size = run_size < SHORTEST_RUN  ? SHORTEST_RUN
                           : run_size < LONGEST_RUN ? run_size
                                                    : LONGEST_RUN;
        column->has_failed =
            column_reader_open(&column->column, node, &reader->layout->targets[i], group.rows_left,
                               reader->places, &reader->context, &column->failure) != 0;
        group.memory += estimate_memory(reader, node) + 2 * column->run_size;
        post(reader, column);
    }
    reader->groups[reader->group_count++] = group;
    return 0;
}

/* Two are always open, so that the second is fetched while the first is read. */
static int open_groups(parquet_reader *reader, error *err)
{
    while (reader->footer.groups_left && reader->group_count < MOST_GROUPS) {
        uint64_t memory = 0;

        for (size_t i = 0; i < reader->group_count; i++)
            memory += reader->groups[i].memory;
        if (reader->group_count >= 2 && memory >= OPEN_GROUPS_MEMORY)
            break;
        if (open_next_group(reader, err))
            return -1;
    }
    return 0;
}

/* Batches */

static int fail_too_long(const parquet_reader *reader, error *err)
{
    error_set(err, "the row is longer than the limit of %" PRIu64 " bytes",
              reader->context.size_limit);
    return error_hint(err, "if it is meant to be this long, raise --max-record-size");
}

static NEVER_INLINE int make_room(buffer *out, size_t start, size_t length, size_t size,
                                  const parquet_reader *reader, error *err)
{
    out->length = length;
    if (length - start > reader->context.size_limit)
        return fail_too_long(reader, err);
    return buffer_grow(out, size) ? 0 : error_no_memory(err);
}

/* Sets a bit in *kinds for the kind of each of its cells. */
static ALWAYS_INLINE int copy_record(buffer *out, unsigned *kinds, parquet_reader *reader,
                                     error *err)
{
    size_t count = reader->layout->count, start = out->length;
    column_task *column = reader->groups->columns;

    if (!buffer_reserve(out, RECORD_HEADER_SIZE))
        return error_no_memory(err);

    char *to = out->data + start + RECORD_HEADER_SIZE;
    const char *room_end = out->data + out->capacity;
    put_be16(out->data + start, (uint16_t)count);
    for (const column_task *end = column + count; column < end; column++) {
        if (__builtin_expect(column->at == column->end, 0) && take_next_run(reader, column, err))
            return -1;

        const char *cell = column->at;
        size_t size = CELL_HEADER_SIZE + cell_get_length(cell);
        if (__builtin_expect(size > (size_t)(room_end - to), 0)) {
            if (make_room(out, start, (size_t)(to - out->data), size, reader, err))
                return -1;
            to = out->data + out->length;
            room_end = out->data + out->capacity;
        }
        *kinds |= 1U << cell_get_kind(cell);
        __builtin_prefetch(cell + BUFFER_SLACK);
        column->at += size;
        cell_copy(to, cell, size);
        to += size;
    }
    out->length = (size_t)(to - out->data);
    return out->length - start > reader->context.size_limit ? fail_too_long(reader, err) : 0;
}

int parquet_reader_next(batch *out, parquet_reader *reader, cut_limit limit, error *err)
{
    unsigned kinds = 0;

    buffer_clear(&out->data);
    while ((!limit.records || out->records < limit.records) &&
           (!limit.bytes || out->data.length < limit.bytes)) {
        if (!reader->group_count || !reader->groups->rows_left) {
            if (reader->group_count)
                close_first_group(reader);
            if (open_groups(reader, err))
                return -1;
        }
        if (!reader->group_count)
            break;
        if (copy_record(&out->data, &kinds, reader, err)) {
            err->line = out->first_line + out->records;
            return -1;
        }
        reader->groups->rows_left--;
        out->records++;
    }
    out->is_binary = !(kinds & ~(1U << CELL_BINARY | 1U << CELL_NULL));
    return 0;
}

void parquet_reader_close(parquet_reader *reader)
{
    if (!reader)
        return;
    while (reader->group_count)
        close_first_group(reader);
    free(reader->places);
    parquet_footer_free(&reader->footer);
    free(reader);
}
