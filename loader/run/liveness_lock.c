#include "loader/run/liveness_lock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define LOOKS_AT_THE_DYING 25
#define MILLISECONDS_BETWEEN_LOOKS 100

#define HOLDERS                                                                                    \
    " FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND objsubid = 1"                       \
    " AND pid <> pg_catalog.pg_backend_pid() AND (classid::bigint << 32 | objid::bigint)"

int liveness_lock_random(uint64_t *out, error *err)
{
    /* OpenSSL's generator takes milliseconds to start, which a small load would notice. */
    if (getentropy(out, sizeof *out) < 0)
        return error_system(err, errno, "could not get random numbers");
    *out = *out >> 3 << 1;
    return 0;
}

/* The server then notices a dead client within about a minute, even across a network. */
void liveness_lock_mark(buffer *sql, const run *r)
{
    buffer_printf(sql,
                  "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;"
                  "SET tcp_keepalives_count = 3;"
                  "SELECT pg_catalog.pg_advisory_lock_shared(%" PRIu64 ");",
                  r->recovery.process + 1);
}

/* Without the check, a busy connection would not notice that its client has gone. */
int liveness_lock_keep(const run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};

    liveness_lock_mark(&sql, r);
    buffer_printf(&sql, "SELECT pg_catalog.pg_advisory_lock_shared(%" PRIu64 ")",
                  r->recovery.process);

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    if (status || pg_version(conn) < 140000)
        return status;
    status = pg_execute(conn, "SET client_connection_check_interval = 500", err);
    return status && err->kind != ERROR_FAILED ? -1 : 0;
}

int liveness_lock_is_alive(bool *out, uint64_t process, bool waits, pg_conn *conn, error *err)
{
    char number[24];
    PGresult *res;

    snprintf(number, sizeof number, "%" PRIu64, process);
    for (int looks = waits ? LOOKS_AT_THE_DYING : 1;;) {
        if (pg_query(&res, conn, "SELECT" HOLDERS " = $1", 1, (const char *[]){number}, err))
            return -1;
        *out = PQntuples(res) > 0;
        PQclear(res);
        if (!*out || --looks == 0)
            return 0;
        poll(&(struct pollfd){.fd = conn->stop_fd, .events = POLLIN}, 1,
             MILLISECONDS_BETWEEN_LOOKS);
    }
}

int liveness_lock_evict(uint64_t process, pg_conn *conn, error *err)
{
    int status =
        pg_executef(conn, err, "SELECT pg_catalog.pg_terminate_backend(pid)" HOLDERS " = %" PRIu64,
                    process + 1);

    return status && err->kind != ERROR_FAILED ? -1 : 0;
}
