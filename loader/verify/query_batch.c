#include "loader/verify/query_batch.h"

#include <assert.h>
#include <stdlib.h>

#include "loader/pg/copy.h"

/* A query is one transaction, which holds the locks of all its statements. */
#define STATEMENT_LIMIT 32

#define MOST_STRIDES 1024

typedef struct batch_run {
    verifier *v;
    const expected_database *db;
    query_batch *list;
    size_t taken; /* under the verifier's lock */
} batch_run;

void query_batch_add(query_batch *list, uint64_t pages, void *about)
{
    arena *memory = &list->memory;
    batched_query *items = arena_extend(memory, list->items, list->count, sizeof *items);

    if (items) {
        list->items = items;
        items[list->count++] = (batched_query){
            .sql = arena_text(memory, buffer_text(&list->sql)), .pages = pages, .subject = about};
    }
    memory->broken |= list->sql.broken;
    buffer_clear(&list->sql);
}

void query_batch_free(query_batch *list)
{
    arena_free(&list->memory);
    buffer_free(&list->sql);
    *list = (query_batch){0};
}

uint64_t query_stride(uint64_t pages)
{
    return pages / MOST_STRIDES > QUERY_PAGES ? pages / MOST_STRIDES : QUERY_PAGES;
}

static void add_row(void *sum, const char *row, size_t length)
{
    row_checksum_add(sum, row_checksum_of_row(row, length - 1));
}

int query_copy(row_checksum *sum, pg_conn *conn, const char *sql, error *err)
{
    return pg_exchange(conn, sql, &(pg_handlers){.context = sum, .on_copy_row = add_row}, err);
}

/* The statements that one worker has taken, and that have yet to be answered. */
typedef struct query_range {
    batch_run *all;
    batched_query *next, *end;
} query_range;

static void take_row(void *context, const char *row, size_t length)
{
    add_row(&((query_range *)context)->next->found, row, length);
}

static void take_answer(void *context, PGresult *res)
{
    query_range *range = context;
    batch_run *all = range->all;

    assert(range->next < range->end);

    batched_query *query = range->next++;
    if (PQntuples(res) > 0)
        query->found.rows = (uint64_t)pg_get_int(res, 0, 0);
    if (PQntuples(res) > 0 && PQnfields(res) > 1 && !PQgetisnull(res, 0, 1)) {
        pthread_mutex_lock(&all->v->lock);
        query->text = arena_text(&all->list->memory, PQgetvalue(res, 0, 1));
        pthread_mutex_unlock(&all->v->lock);
    }
}

/* A statement that fails keeps the rest from running, so they stay in the range. */
static int run_range(query_range *range, pg_conn *conn, error *err)
{
    pg_handlers handlers = {.context = range, .on_success = take_answer, .on_copy_row = take_row};
    batch_run *all = range->all;
    buffer sql = {0};

    for (const batched_query *query = range->next; query < range->end; query++)
        buffer_printf(&sql, "%s;", query->sql);

    bool is_built = buffer_check(&sql, err) == 0;
    int status = is_built ? pg_exchange(conn, buffer_text(&sql), &handlers, err) : -1;
    buffer_free(&sql);
    if (status == 0 || !is_built || err->kind != ERROR_FAILED || range->next == range->end)
        return status;
    verifier_keep_saved_error(&range->next++->failure, all->v, &all->list->memory, err);
    return 0;
}

static batched_query *take_range(batched_query **end, batch_run *all)
{
    query_batch *list = all->list;
    uint64_t pages = 0;

    pthread_mutex_lock(&all->v->lock);
    size_t first = all->taken;
    while (all->taken < list->count && all->taken - first < STATEMENT_LIMIT && pages < QUERY_PAGES)
        pages += list->items[all->taken++].pages;
    *end = list->items + all->taken;
    pthread_mutex_unlock(&all->v->lock);
    return list->items + first;
}

static int work(void *context, size_t worker, error *err)
{
    batch_run *all = context;
    query_range range = {.all = all};
    pg_conn *conn;

    while (!verifier_is_stopping(all->v)) {
        if (range.next == range.end)
            range.next = take_range(&range.end, all);
        if (range.next == range.end)
            break;
        if (verifier_connect_worker(&conn, all->v, worker, all->db, err) ||
            run_range(&range, conn, err))
            return -1;
    }
    return 0;
}

static int compare_sizes(const void *a, const void *b)
{
    const batched_query *first = a, *second = b;

    return (first->pages < second->pages) - (first->pages > second->pages);
}

int query_batch_run(query_batch *list, verifier *v, const expected_database *db, error *err)
{
    batch_run all = {.v = v, .db = db, .list = list};

    if (arena_check(&list->memory, err))
        return -1;
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_sizes);
    return verifier_share(v, list->count, work, &all, err) ? -1 : arena_check(&list->memory, err);
}
