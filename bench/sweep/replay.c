#include "bench/sweep/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/pg/copy.h"
#include "loader/pg/quote.h"

enum {
    FEWEST_ROWS = 100,
    MOST_SINGLE_ROWS = 2000,
    MOST_MULTI_ROWS = 100000,
    ROWS_IN_A_STATEMENT = 500,
    MOST_SCRIPT_BYTES = 64 << 20,
    CHUNK = 256 << 10,
};

static const char copy_header[19] = "PGCOPY\n\377\r\n";
static const char copy_trailer[2] = {'\377', '\377'};

static uint64_t share_of(const sweep *s, uint64_t divisor, uint64_t most)
{
    uint64_t rows = s->sample.rows / divisor;
    uint64_t fitting = MOST_SCRIPT_BYTES / (s->sample.bytes / s->sample.rows + 1) + 1;

    rows = rows < FEWEST_ROWS ? FEWEST_ROWS : rows > most ? most : rows;
    return rows < fitting ? rows : fitting;
}

static int write_script(sweep_script *out, sweep *s, uint64_t rows, int together, error *err)
{
    sweep_server *server = s->servers;
    PGresult *res;
    const char *sql = arena_printf(&s->pool, "SELECT %s, %s FROM %s LIMIT %" PRIu64,
                                   s->checksum_sql, s->columns, server->table, rows);

    if (out->rows)
        return 0;
    if (arena_check(&s->pool, err) < 0 || pg_query(&res, server->conn, sql, 0, NULL, err) < 0)
        return -1;
    for (int i = 0; i < PQntuples(res); i++) {
        if (i % together == 0)
            buffer_printf(&out->text, "INSERT INTO %s (%s) VALUES ", server->table, s->columns);
        for (int j = 1; j < PQnfields(res); j++) {
            buffer_putc(&out->text, j == 1 ? '(' : ',');
            if (PQgetisnull(res, i, j))
                buffer_puts(&out->text, "NULL");
            else
                quote_literal(&out->text, PQgetvalue(res, i, j));
        }
        buffer_putc(&out->text, ')');
        buffer_putc(&out->text, (i + 1) % together && i + 1 < PQntuples(res) ? ',' : '\0');
        out->checksum += pg_get_int(res, i, 0);
        out->rows++;
    }
    PQclear(res);
    return buffer_check(&out->text, err);
}

int sweep_replay_inserts(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    const sweep_script *script = v->kind == SWEEP_INSERT ? &s->single : &s->multi;
    const char *end = script->text.data + script->text.length;
    pg_conn *conn = v->server->conn;
    double started = clock_now();

    if (pg_execute(conn, "BEGIN", err) < 0)
        return -1;
    for (const char *sql = script->text.data; sql < end; sql += strlen(sql) + 1)
        if (pg_execute(conn, sql, err) < 0)
            return -1;
    if (pg_execute(conn, "COMMIT", err) < 0)
        return -1;
    *seconds = clock_now() - started;
    v->rows = script->rows;
    v->bytes = (uint64_t)((double)s->sample.bytes * (double)v->rows / (double)s->sample.rows);
    v->connections = 1;
    return 0;
}

/* The server sends a message for each row, with the header before the first, and then a trailer. */
static int receive_rows(FILE *out, sweep *s, pg_conn *conn, error *err)
{
    uint64_t written = 0;

    for (uint64_t row = 0;;) {
        char *data;
        int length = PQgetCopyData(conn->raw, &data, 1);
        size_t skipped = row == 0 ? sizeof copy_header : 0;

        if (length < 0)
            return pg_collect(NULL, conn, err);
        if (length == 0) {
            if (pg_wait(conn, POLLIN, err) < 0)
                return -1;
            continue;
        }
        if (row < s->sample.rows && (size_t)length > skipped) {
            written += fwrite(data + skipped, 1, (size_t)length - skipped, out);
            s->encoded.ends[row++ * s->encoded.count / s->sample.rows] = written;
        }
        PQfreemem(data);
    }
}

static int export_rows(FILE *out, sweep *s, error *err)
{
    pg_conn *conn = s->servers[0].conn;
    PGresult *res;
    const char *sql = arena_printf(&s->pool, "COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)",
                                   s->columns, s->servers[0].table);

    if (pg_send(conn, sql, err) < 0 || pg_next_result(&res, conn, err) < 0)
        return -1;

    int status = PQresultStatus(res) == PGRES_COPY_OUT ? 0 : pg_result_error(conn, res, err);
    PQclear(res);
    if (status == 0)
        return receive_rows(out, s, conn, err);
    pg_collect(NULL, conn, &(error){0});
    return -1;
}

static int write_encoded(sweep *s, sweep_variant *v, size_t connections, error *err)
{
    const char *path = s->encoded.path = arena_printf(&s->pool, "%s/encoded", s->directory);

    s->encoded.count = connections < s->sample.rows ? connections : (size_t)s->sample.rows;
    s->encoded.ends = arena_alloc(&s->pool, s->encoded.count, sizeof *s->encoded.ends);
    if (arena_check(&s->pool, err) < 0)
        return -1;
    FILE *out = fopen(path, "wb");
    if (!out)
        return error_system(err, errno, "could not create \"%s\"", path);

    int status = export_rows(out, s, err);
    if (status < 0 && sweep_is(err->sqlstate, "42883")) {
        v->skipped = arena_text(&s->pool, err->message); /* a type has no binary form */
        status = 0;
    }
    if (status == 0 && (fflush(out) != 0 || ferror(out) || fsync(fileno(out)) < 0))
        status = error_system(err, errno, "could not write \"%s\"", path);
    fclose(out);
    return status;
}

int sweep_replay_prepare(sweep *s, size_t connections, error *err)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < s->variant_count; i++) {
        sweep_variant *v = &s->variants[i];

        if (v->kind == SWEEP_INSERT)
            status = write_script(&s->single, s, share_of(s, 100, MOST_SINGLE_ROWS), 1, err);
        else if (v->kind == SWEEP_MULTI_INSERT)
            status = write_script(&s->multi, s, share_of(s, 10, MOST_MULTI_ROWS),
                                  ROWS_IN_A_STATEMENT, err);
        else if (v->kind == SWEEP_PRE_ENCODED)
            status = write_encoded(s, v, connections, err);
    }
    return status;
}

/* Its thread has it until it is joined. */
typedef struct sender {
    pthread_t thread;
    pg_server *server;
    const char *sql;
    int fd, status;
    uint64_t at, end, rows;
    error err;
    char chunk[CHUNK];
} sender;

static int send_rows(sender *self, pg_conn *conn, error *err)
{
    if (pg_copy_begin(conn, self->sql, err) < 0 ||
        pg_copy_put(conn, copy_header, sizeof copy_header, err) < 0)
        return -1;
    while (self->at < self->end) {
        size_t wanted = self->end - self->at < CHUNK ? (size_t)(self->end - self->at) : CHUNK;
        ssize_t got = pread(self->fd, self->chunk, wanted, (off_t)self->at);

        if (got <= 0)
            return error_system(err, got ? errno : EIO, "could not read the encoded rows");
        if (pg_copy_put(conn, self->chunk, (size_t)got, err) < 0)
            return -1;
        self->at += (uint64_t)got;
    }
    return pg_copy_put(conn, copy_trailer, sizeof copy_trailer, err);
}

/* It connects inside the timed run, as a load does. */
static void *send_share(void *context)
{
    sender *self = context;
    pg_conn *conn;
    buffer where = {0};

    if (pg_connect(&conn, self->server, NULL, &self->err) < 0 ||
        send_rows(self, conn, &self->err) < 0 ||
        pg_copy_end(&self->rows, &where, conn, &self->err) < 0)
        self->status = -1;
    pg_close(conn);
    buffer_free(&where);
    return NULL;
}

static int send_shares(sender *senders, int fd, sweep *s, sweep_variant *v, error *err)
{
    const char *sql = arena_printf(&s->pool, "COPY %s (%s) FROM STDIN (FORMAT binary)",
                                   v->server->table, s->columns);
    size_t count = 0;
    int status = arena_check(&s->pool, err);

    for (; status == 0 && count < s->encoded.count; count += status == 0) {
        sender *one = &senders[count];

        one->server = &v->server->server;
        one->sql = sql;
        one->fd = fd;
        one->at = count ? s->encoded.ends[count - 1] : 0;
        one->end = s->encoded.ends[count];

        int failure = pthread_create(&one->thread, NULL, send_share, one);
        if (failure)
            status = error_system(err, failure, "could not start a thread");
    }

    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(senders[i].thread, NULL);
        rows += senders[i].rows;
        if (status == 0 && (status = senders[i].status) < 0)
            *err = senders[i].err;
    }
    if (status == 0)
        v->rows = rows;
    return status;
}

int sweep_replay_encoded(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    int fd = open(s->encoded.path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_system(err, errno, "could not open \"%s\"", s->encoded.path);

    sender *senders = calloc(s->encoded.count, sizeof *senders);
    double started = clock_now();
    int status = senders ? send_shares(senders, fd, s, v, err) : error_no_memory(err);
    *seconds = clock_now() - started;
    v->bytes = s->sample.bytes;
    v->connections = s->encoded.count;
    free(senders);
    close(fd);
    return status;
}
