/*
 * A correct table can be written differently from its dump: in another time zone, with another
 * version's floats, or as INSERTs. So the server parses the dump's text into a temporary table of
 * the same types, and writes that out as it did the real one. Checksums add up, so workers do this
 * for a piece at a time, each in a transaction that is rolled back. Where nothing may be written,
 * a query takes the place of the table: see values_query.h.
 */
#include "loader/pg/copy.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"
#include "loader/verify/values_query.h"

#define PIECE_BYTES ((size_t)4 * 1024 * 1024)

/* The server holds the parse trees of all of a query's statements and literals at once. */
#define INSERT_BYTES ((size_t)256 * 1024)

#define STAND_IN "pg_temp.pghaul_reparsed"

typedef struct dump_rows {
    const expected_database *db;
    expected_table *table; /* NULL once there is no more */
    buffer settings;       /* that must be made before `statements` is sent */
    buffer statements;
    size_t rows_at; /* in `statements`, after the other settings */
    sql_context context;
    batch rows; /* of a COPY; it has no records otherwise */
} dump_rows;

/* A worker holds `lock` to take a piece. It guards the members below it. */
typedef struct reparsing {
    verifier *v;
    pthread_mutex_t lock;
    dump_iterator iterator;
    bool has_step;      /* the iterator's step has yet to be dealt with */
    bool has_failed;    /* so the iterator can't go on */
    uint64_t rows_left; /* after which the rest of the dump needn't be read */
} reparsing;

static expected_table *wanted_table(dump_iterator *w)
{
    if (w->step.kind != STEP_COPY &&
        (w->step.kind != STEP_SQL || w->step.about.kind != STATEMENT_INSERT))
        return NULL;

    sql_name name = dump_iterator_name(w, w->step.about.table);
    expected_table *t = name_map_get(&w->db->tables_by_name, name.schema, name.name);
    return t && t->owner->is_disputed ? t : NULL;
}

/* Appends the step's COPY or INSERT, with the stand-in for its table. */
static void redirect(buffer *sql, const dump_iterator *iterator)
{
    tokenizer tokens = dump_iterator_tokens(iterator);
    bool is_insert = token_is_word(token_next(&tokens), "INSERT");
    token after;

    if (is_insert)
        token_next(&tokens);
    do {
        token_next(&tokens);
        after = token_next(&tokens);
    } while (token_is_symbol(after, '.'));
    buffer_puts(sql, is_insert ? "INSERT INTO " STAND_IN " " : "COPY " STAND_IN " ");
    buffer_append(sql, after.text,
                  (size_t)(iterator->step.text + iterator->step.length - after.text));
    buffer_puts(sql, "\n;");
}

static void begin_piece(dump_rows *p, const dump_iterator *iterator, expected_table *t)
{
    p->db = iterator->db;
    p->table = t;
    dump_iterator_settings(&p->settings, &p->statements, iterator);
    p->rows_at = p->statements.length;
    p->context = iterator->context;
}

static void count_taken(reparsing *all, uint64_t rows)
{
    all->rows_left -= rows < all->rows_left ? rows : all->rows_left;
}

/* Unwanted data is read here too: the dump would pass over it without looking for a stop. */
static int take_rows(dump_rows *p, reparsing *all, expected_table *t, error *err)
{
    dump_data *data = all->iterator.step.data;
    cut_limit limit = {.bytes = all->v->request->is_read_only ? INSERT_BYTES : PIECE_BYTES};

    if ((t || data->access != DATA_ANY_TIME) && data->next(&p->rows, data, limit, err)) {
        if (t || data->is_fatal || err->kind != ERROR_FAILED)
            return dump_iterator_blame(&all->iterator, err);
        p->rows.records = 0;
    }
    if (!p->rows.records) {
        data->close(data);
        all->has_step = false;
    } else if (t) {
        begin_piece(p, &all->iterator, t);
        redirect(&p->statements, &all->iterator);
        count_taken(all, p->rows.records);
    }
    return 0;
}

static int advance(reparsing *all, error *err)
{
    int status = all->has_step ? 0 : dump_iterator_next(&all->iterator, err);

    all->has_step = status == 0;
    return status;
}

static int take_inserts(dump_rows *p, reparsing *all, expected_table *t, error *err)
{
    dump_iterator *iterator = &all->iterator;

    begin_piece(p, iterator, t);
    do {
        redirect(&p->statements, iterator);
        count_taken(all, 1 + iterator->step.about.more_rows);
        all->has_step = false;
        if (advance(all, err))
            return -1;
    } while (p->statements.length < INSERT_BYTES && iterator->step.kind == STEP_SQL &&
             wanted_table(iterator) == t);
    return 0;
}

static int find_piece(dump_rows *p, reparsing *all, error *err)
{
    while (!p->table && all->rows_left && !verifier_is_stopping(all->v)) {
        if (advance(all, err))
            return -1;

        expected_table *t = wanted_table(&all->iterator);
        p->rows.records = 0;
        if (all->iterator.step.kind == STEP_END)
            break;
        if (all->iterator.step.kind == STEP_COPY) {
            if (take_rows(p, all, t, err))
                return -1;
        } else if (t) {
            return take_inserts(p, all, t, err);
        } else {
            all->has_step = false;
        }
    }
    return 0;
}

static int take_piece(dump_rows *p, reparsing *all, error *err)
{
    p->table = NULL;
    buffer_clear(&p->settings);
    buffer_clear(&p->statements);

    pthread_mutex_lock(&all->lock);
    int status = all->has_failed ? 0 : find_piece(p, all, err);
    all->has_failed |= status != 0;
    pthread_mutex_unlock(&all->lock);
    return status || buffer_check(&p->settings, err) || buffer_check(&p->statements, err) ? -1 : 0;
}

static int fill_stand_in(dump_rows *p, pg_conn *conn, buffer *sql, error *err)
{
    uint64_t count;

    buffer_puts(sql, "BEGIN; CREATE TABLE " STAND_IN " AS SELECT * FROM ONLY ");
    tables_quote(sql, p->table);
    buffer_printf(sql, " WITH NO DATA; %s", buffer_text(&p->settings));
    if (pg_execute_buffer(conn, sql, err))
        return -1;
    if (!p->rows.records)
        return pg_execute_buffer(conn, &p->statements, err);
    if (pg_copy_begin(conn, buffer_text(&p->statements), err) ||
        pg_copy_put(conn, p->rows.data.data, p->rows.data.length, err))
        return -1;
    return pg_copy_end(&count, sql, conn, err);
}

static int sum_piece(row_checksum *sum, dump_rows *p, pg_conn *conn, error *err)
{
    buffer own_settings = {0}, sql = {0};

    verifier_settings(&own_settings, conn);

    int status = fill_stand_in(p, conn, &sql, err) || pg_execute_buffer(conn, &own_settings, err);
    buffer_clear(&sql);
    tables_begin_copy(&sql, p->table->owner);
    buffer_puts(&sql, STAND_IN);
    tables_end_copy(&sql, p->table->owner);
    status = status || buffer_check(&sql, err) || query_copy(sum, conn, buffer_text(&sql), err);
    buffer_free(&own_settings);
    buffer_free(&sql);
    return status ? -1 : 0;
}

static int sum_piece_read_only(row_checksum *sum, dump_rows *p, pg_conn *conn, error *err)
{
    const char *statements = buffer_text(&p->statements);
    dumped_rows rows = {p->table, &p->context, statements + p->rows_at,
                        p->rows.records ? &p->rows.data : NULL};
    buffer time_zone = {0}, sql = {0};

    buffer_puts(&time_zone, pg_parameter(conn, "TimeZone"));

    int status = buffer_check(&time_zone, err) ||
                 pg_executef(conn, err, "BEGIN READ ONLY; %s", buffer_text(&p->settings)) ||
                 (p->rows_at && pg_executef(conn, err, "%.*s", (int)p->rows_at, statements)) ||
                 values_query(&sql, &rows, buffer_text(&time_zone), conn, err) ||
                 query_copy(sum, conn, buffer_text(&sql), err);
    buffer_free(&time_zone);
    buffer_free(&sql);
    return status ? -1 : 0;
}

static int reparse_piece(dump_rows *p, verifier *v, size_t worker, error *err)
{
    expected_table *owner = p->table->owner;
    row_checksum sum = {0};
    pg_conn *conn;

    if (verifier_connect_worker(&conn, v, worker, p->db, err))
        return -1;
    if ((v->request->is_read_only ? sum_piece_read_only : sum_piece)(&sum, p, conn, err)) {
        if (err->kind != ERROR_FAILED)
            return -1;
        verifier_keep_saved_error(&owner->unparsed, v, &v->expected.memory, err);
    }
    pthread_mutex_lock(&v->lock);
    row_checksum_add(&owner->reparsed, sum);
    pthread_mutex_unlock(&v->lock);
    return pg_execute(conn, "ROLLBACK", err);
}

static int work(void *context, size_t worker, error *err)
{
    reparsing *all = context;
    dump_rows p = {0};
    int status;

    while ((status = take_piece(&p, all, err)) == 0 && p.table &&
           (status = reparse_piece(&p, all->v, worker, err)) == 0)
        continue;
    buffer_free(&p.settings);
    buffer_free(&p.statements);
    buffer_free(&p.rows.data);
    return status;
}

int reparse_disputed(verifier *v, error *err)
{
    reparsing all = {.v = v};

    for (const expected_database *db = v->expected.first; db; db = db->next)
        for (const expected_table *t = db->first_table; t; t = t->next)
            all.rows_left += t->is_disputed ? t->dumped.rows : 0;
    if (!all.rows_left)
        return 0;

    int code = pthread_mutex_init(&all.lock, NULL);
    if (code)
        return error_system(err, code, "could not create a lock");

    int status =
        dump_iterator_open(&all.iterator, v, err) || verifier_share(v, v->jobs, work, &all, err);
    if (all.has_step && all.iterator.step.kind == STEP_COPY)
        all.iterator.step.data->close(all.iterator.step.data);
    dump_iterator_close(&all.iterator);
    pthread_mutex_destroy(&all.lock);
    return status ? -1 : arena_check(&v->expected.memory, err);
}
