/* Has the amcheck extension look for corruption in a database's B-trees and heaps. */
#include <inttypes.h>

#include "formats/base/clock.h"
#include "loader/pg/sqlstate.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"

/* Seconds for which creating or dropping the extension outlasts a stop. */
#define GRACE 2

static const char state_query[] =
    "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'amcheck'),"
    " EXISTS (SELECT FROM pg_available_extensions WHERE name = 'amcheck'),"
    " current_setting('event_triggers', true) IS DISTINCT FROM 'off' AND EXISTS ("
    "  SELECT FROM pg_event_trigger WHERE evtevent <> 'login' AND evtenabled::text IN ('A',"
    "  CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)"
    "  AND (evttags IS NULL OR evttags && '{CREATE EXTENSION,DROP EXTENSION,CREATE FUNCTION,"
    "ALTER FUNCTION,REVOKE}'))";

/* An index's check reads its table too. An older amcheck has no function for heaps. */
static const char relations_query[] =
    "SELECT c.oid, c.oid::regclass, c.relkind = 'i',"
    " (pg_relation_size(c.oid) + coalesce(pg_relation_size(indrelid), 0))"
    "  / current_setting('block_size')::int, extnamespace::regnamespace"
    " FROM pg_extension, pg_class c JOIN pg_am a ON a.oid = relam"
    " LEFT JOIN pg_index ON indexrelid = c.oid"
    " WHERE extname = 'amcheck' AND c.oid >= " FIRST_USER_OID " AND relpersistence <> 't'"
    " AND (amname = 'btree' AND relkind = 'i' AND indisvalid AND indisready"
    "  OR amname = 'heap' AND relkind IN ('r', 'm', 't') AND EXISTS (SELECT FROM pg_proc"
    "   WHERE proname = 'verify_heapam' AND pronamespace = extnamespace))"
    " ORDER BY c.oid";

typedef struct relation {
    const char *name;
    bool is_index;
    uint64_t faults;
    const char *first_fault;
    saved_error failure;
} relation;

static void add_queries(query_batch *list, relation *rel, const PGresult *res, int row)
{
    const char *oid = PQgetvalue(res, row, 0), *schema = PQgetvalue(res, row, 4);
    uint64_t pages = (uint64_t)pg_get_int(res, row, 3), stride = query_stride(pages);

    *rel = (relation){.name = PQgetvalue(res, row, 1), .is_index = pg_get_bool(res, row, 2)};
    if (rel->is_index) {
        buffer_printf(&list->sql, "SELECT 0 FROM %s.bt_index_check('%s'::regclass, true)", schema,
                      oid);
        query_batch_add(list, pages, rel);
        return;
    }
    for (uint64_t first = 0; first < pages; first += stride) {
        uint64_t size = pages - first < stride ? pages - first : stride;

        buffer_printf(&list->sql,
                      "SELECT count(*), min('block ' || blkno || ': ' || msg) FROM"
                      " %s.verify_heapam('%s'::regclass, check_toast => true,"
                      " startblock => %" PRIu64,
                      schema, oid, first);
        /* A vacuum may have cut empty pages off the end since they were counted. */
        if (first + size < pages)
            buffer_printf(&list->sql, ", endblock => %" PRIu64, first + size - 1);
        buffer_putc(&list->sql, ')');
        query_batch_add(list, size, rel);
    }
}

static void compare(verifier *v, const expected_database *db, const relation *rel)
{
    /* No script accounts for corruption. */
    const expected_database place = {.name = db->name};
    subject about = {.db = &place, .text = rel->name};
    const saved_error *failure = &rel->failure;

    if (failure->message && !rel->faults &&
        !sqlstate_in_class(failure->sqlstate, SQLCLASS_INTERNAL)) {
        finding_remark(&v->amcheck, REMARK_UNCHECKED, about, "%s", failure->message);
        return;
    }
    v->amcheck.checked++;
    ++*(rel->is_index ? &v->counts.btrees : &v->counts.heaps);
    if (rel->faults)
        finding_remark(&v->amcheck, REMARK_DIFFERS, about, "%" PRIu64 " faults, such as %s",
                       rel->faults, rel->first_fault ? rel->first_fault : "");
    else if (failure->message)
        finding_remark(&v->amcheck, REMARK_DIFFERS, about, "%s", failure->message);
}

static int check_relations(verifier *v, const expected_database *db, pg_conn *conn, error *err)
{
    query_batch list = {0};
    PGresult *res;

    if (pg_query(&res, conn, relations_query, 0, NULL, err))
        return -1;

    int count = PQntuples(res);
    relation *all = arena_alloc(&list.memory, (size_t)count + 1, sizeof *all);
    for (int row = 0; all && row < count; row++)
        add_queries(&list, &all[row], res, row);

    int status = query_batch_run(&list, v, db, err);
    for (size_t i = 0; status == 0 && i < list.count; i++) {
        const batched_query *p = &list.items[i];
        relation *rel = p->subject;

        rel->faults += p->found.rows;
        rel->first_fault = p->text ? p->text : rel->first_fault;
        rel->failure = p->failure.message ? p->failure : rel->failure;
    }
    for (int row = 0; all && status == 0 && row < count; row++)
        compare(v, db, &all[row]);
    query_batch_free(&list);
    PQclear(res);
    return status;
}

static int skip(verifier *v, const expected_database *db, const char *reason)
{
    finding_remark(&v->amcheck, REMARK_UNCHECKED, (subject){.db = db, .text = "all relations"},
                   "%s", reason);
    return 0;
}

/* The workers can use the extension only once it is committed, so it has to be dropped again. */
static int check_with_extension(verifier *v, const expected_database *db, pg_conn *conn, error *err)
{
    error later;

    conn->grace = GRACE;
    if (pg_execute(conn, "CREATE EXTENSION amcheck SCHEMA pg_catalog", err))
        return err->kind == ERROR_FAILED ? skip(v, db, err->message) : -1;

    int status = check_relations(v, db, conn, err);
    conn->deadline = 0;
    return pg_execute(conn, "DROP EXTENSION amcheck", status ? &later : err) ? -1 : status;
}

int amcheck_run(verifier *v, const expected_database *db, error *err)
{
    double started = clock_now();
    PGresult *res;
    pg_conn *conn;
    int status;

    if (!db->first_table)
        return 0;
    if (verifier_connect(&conn, v, db, err) || pg_query(&res, conn, state_query, 0, NULL, err))
        return -1;
    if (pg_get_bool(res, 0, 0))
        status = check_relations(v, db, conn, err);
    else if (!pg_get_bool(res, 0, 1))
        status = skip(v, db, "amcheck is not installed on the server");
    else if (v->request->is_read_only)
        status =
            skip(v, db, "the database lacks the extension amcheck; create it to have them checked");
    else if (pg_get_bool(res, 0, 2))
        status = skip(v, db, "creating the extension would fire the dump's event triggers");
    else
        status = check_with_extension(v, db, conn, err);
    PQclear(res);
    conn->grace = 0;
    v->amcheck.seconds += clock_now() - started;
    return status;
}
