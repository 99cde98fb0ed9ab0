/* Reads every table of a cluster that has no dump to be compared with. */
#include "formats/base/clock.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"

static const char databases_query[] = "SELECT datname, quote_ident(datname) FROM pg_database"
                                      " WHERE datallowconn AND datconnlimit <> -2 ORDER BY datname";

/* A foreign table would reach another server. */
static const char tables_query[] =
    "SELECT oid::regclass, pg_relation_size(oid) / current_setting('block_size')::int"
    " FROM pg_class WHERE oid >= " FIRST_USER_OID " AND relkind IN ('r', 'm') AND relispopulated"
    " AND relpersistence <> 't' ORDER BY oid::regclass::text COLLATE \"C\"";

typedef struct counted_table {
    const char *name;
    uint64_t rows;
    saved_error failure;
} counted_table;

static void record_table(verifier *v, expected_database *db, const char *database,
                         const counted_table *t)
{
    result_table found = {.name = arena_printf(&v->expected.memory, "%s.%s", database, t->name),
                          .rows = t->rows,
                          .incomplete = t->failure.message != NULL};

    v->rows.checked++;
    v->counts.tables++;
    v->counts.rows += t->rows;
    if (t->failure.message)
        finding_remark(&v->rows, REMARK_DIFFERS, (subject){.db = db, .text = t->name}, "%s",
                       t->failure.message);
    result_add_table(run_lock(v->run), &found);
    run_unlock(v->run);
    atomic_store(&v->run->rows, v->counts.rows);
}

/* Nobody will ever end them in a copy, so a read could wait for their locks for ever. */
static int roll_back_prepared(verifier *v, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = current_database()";
    PGresult *res;
    int status = 0;

    if (pg_query(&res, conn, sql, 0, NULL, err))
        return -1;
    for (int row = 0; status == 0 && row < PQntuples(res); row++) {
        run_note(v->run, "the prepared transaction %s is rolled back in the copy",
                 PQgetvalue(res, row, 0));
        status = pg_executef(conn, err, "ROLLBACK PREPARED %s", PQgetvalue(res, row, 0));
    }
    PQclear(res);
    return status;
}

static int count_tables(verifier *v, expected_database *db, const char *database, error *err)
{
    query_batch list = {0};
    PGresult *res;
    pg_conn *conn;

    if (verifier_connect(&conn, v, db, err) || roll_back_prepared(v, conn, err) ||
        pg_query(&res, conn, tables_query, 0, NULL, err))
        return -1;

    int count = PQntuples(res);
    counted_table *all = arena_alloc(&list.memory, (size_t)count + 1, sizeof *all);
    for (int row = 0; all && row < count; row++) {
        all[row].name = PQgetvalue(res, row, 0);
        buffer_printf(&list.sql, "SELECT count(*) FROM ONLY %s", all[row].name);
        query_batch_add(&list, (uint64_t)pg_get_int(res, row, 1), &all[row]);
    }

    int status = query_batch_run(&list, v, db, err);
    for (size_t i = 0; status == 0 && i < list.count; i++) {
        counted_table *t = list.items[i].subject;

        t->rows = list.items[i].found.rows;
        t->failure = list.items[i].failure;
    }
    for (int row = 0; all && status == 0 && row < count; row++)
        record_table(v, db, database, &all[row]);
    query_batch_free(&list);
    PQclear(res);

    /* amcheck passes over a database that has no table. */
    if (count)
        expected_get_table(&v->expected, db, (sql_name){.schema = "", .name = ""});
    return status ? -1 : arena_check(&v->expected.memory, err);
}

int cluster_count_rows(verifier *v, error *err)
{
    double started = clock_now();
    PGresult *res;
    pg_conn *conn;
    int status = 0;

    if (verifier_connect(&conn, v, v->expected.first, err) ||
        pg_query(&res, conn, databases_query, 0, NULL, err))
        return -1;
    for (int row = 0; status == 0 && row < PQntuples(res); row++) {
        expected_database *db = expected_get_database(&v->expected, PQgetvalue(res, row, 0));

        status = db ? count_tables(v, db, PQgetvalue(res, row, 1), err) : error_no_memory(err);
    }
    PQclear(res);
    v->rows.seconds = clock_now() - started;
    return status;
}
