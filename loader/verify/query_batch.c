#include "loader/verify/query_batch.h"

#include <poll.h>
#include <stdlib.h>

/* A query is one transaction, which holds the locks of all its statements. */
#define BUNDLE_LIMIT 32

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
    return pages / MOST_STRIDES > PROBE_PAGES ? pages / MOST_STRIDES : PROBE_PAGES;
}

/* The server sends each row of a COPY as one message. */
static int read_rows(row_checksum *sum, pg_conn *conn, error *err)
{
    for (;;) {
        char *row;
        int length = PQgetCopyData(conn->raw, &row, 1);

        if (length > 0) {
            row_checksum_add(sum, row_checksum_of_row(row, (size_t)length - 1));
            PQfreemem(row);
        } else if (length < 0) {
            return length == -1 ? 0 : pg_broken(conn, err);
        } else if (pg_wait(conn, POLLIN, err)) {
            return -1;
        }
    }
}

/* Gives the statement's last result. After a failure it has read all of the query's. */
static int read_answer(PGresult **out, row_checksum *sum, pg_conn *conn, error *err)
{
    error later;

    if (pg_next_result(out, conn, err))
        return -1;
    if (PQresultStatus(*out) == PGRES_COPY_OUT) {
        PQclear(*out);
        if (read_rows(sum, conn, err) || pg_next_result(out, conn, err))
            return -1;
    }
    if (PQresultStatus(*out) == PGRES_COMMAND_OK || PQresultStatus(*out) == PGRES_TUPLES_OK)
        return 0;
    pg_result_error(conn, *out, err);
    PQclear(*out);
    if (err->kind == ERROR_FAILED && pg_collect(NULL, conn, &later))
        *err = later;
    return -1;
}

int query_copy(row_checksum *sum, pg_conn *conn, const char *sql, error *err)
{
    PGresult *res;

    if (pg_send(conn, sql, err) || read_answer(&res, sum, conn, err))
        return -1;
    PQclear(res);
    return pg_collect(NULL, conn, err);
}

static int read_probe(batched_query *p, batch_run *all, pg_conn *conn, error *err)
{
    PGresult *res;

    if (read_answer(&res, &p->found, conn, err))
        return -1;
    if (PQntuples(res) > 0)
        p->found.rows = (uint64_t)pg_get_int(res, 0, 0);
    if (PQntuples(res) > 0 && PQnfields(res) > 1 && !PQgetisnull(res, 0, 1)) {
        pthread_mutex_lock(&all->v->lock);
        p->text = arena_text(&all->list->memory, PQgetvalue(res, 0, 1));
        pthread_mutex_unlock(&all->v->lock);
    }
    PQclear(res);
    return 0;
}

/* Moves *next past those that were answered. A failure keeps the rest from running. */
static int run_bundle(batched_query **next, batched_query *end, batch_run *all, pg_conn *conn,
                      error *err)
{
    buffer sql = {0};

    for (batched_query *p = *next; p < end; p++)
        buffer_printf(&sql, "%s;", p->sql);

    int status = buffer_check(&sql, err) || pg_send(conn, buffer_text(&sql), err);
    buffer_free(&sql);
    if (status)
        return -1;
    while (*next < end) {
        batched_query *p = (*next)++;

        if (read_probe(p, all, conn, err) == 0)
            continue;
        if (err->kind != ERROR_FAILED)
            return -1;
        verifier_keep_saved_error(&p->failure, all->v, &all->list->memory, err);
        return 0;
    }
    return pg_collect(NULL, conn, err);
}

static batched_query *take_bundle(batched_query **end, batch_run *all)
{
    query_batch *list = all->list;
    uint64_t pages = 0;

    pthread_mutex_lock(&all->v->lock);
    size_t first = all->taken;
    while (all->taken < list->count && all->taken - first < BUNDLE_LIMIT && pages < PROBE_PAGES)
        pages += list->items[all->taken++].pages;
    *end = list->items + all->taken;
    pthread_mutex_unlock(&all->v->lock);
    return list->items + first;
}

static int work(void *context, size_t worker, error *err)
{
    batch_run *all = context;
    batched_query *next = NULL, *end = NULL;
    pg_conn *conn;

    while (!verifier_is_stopping(all->v)) {
        if (next == end)
            next = take_bundle(&end, all);
        if (next == end)
            break;
        if (verifier_connect_worker(&conn, all->v, worker, all->db, err) ||
            run_bundle(&next, end, all, conn, err))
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
