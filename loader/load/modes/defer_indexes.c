/*
 * --defer-indexes: drops a table's indexes and keys, and builds them again after the load.
 *
 * The transaction that drops them saves their definitions in the ledger, and the one that completes
 * them clears that entry. So after a kill at any point, the next run knows what the table lacks.
 *
 * The new rows are committed before the indexes are built, so a duplicate key or a missing parent
 * shows only then. The table can get its indexes back only if the new rows go, and
 * defer_undo_rows() deletes them by their xmin. Each part in the ledger has the ID of the
 * transaction that committed it, which is also the xmin of that transaction's rows.
 *
 * The delete is safe because it commits only if it found exactly as many rows as the parts counted.
 * An old row with the same 32-bit xmin after a wraparound makes the count too high, and a new row
 * that someone has since updated or deleted makes it too low. Either way it is rolled back, and the
 * load fails with the rows still there. The same statement deletes the parts, so the ledger never
 * lists rows that are gone. defer_check() refuses the tables for which this could not work: those
 * with triggers, and those whose rows are in partitions, chunks or shards.
 */
#include "loader/load/modes/defer_indexes.h"

#include <assert.h>
#include <inttypes.h>

#include "loader/pg/quote.h"
#include "loader/run/span_writer.h"
#include "loader/run/threads.h"

/*
 * A row for each thing to drop: the DROP; an index to build, and its SQL; and the SQL that
 * completes it. What something else depends on stays, as does a replica identity, and whatever is
 * not valid. A key's index is built apart, as ADD CONSTRAINT would lock the other builds out.
 */
static const char parts_sql[] =
    "SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s', x.name)"
    "  ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', $1::text, k.conname) END,"
    " CASE WHEN NOT x.is_whole THEN x.name END,"
    " concat(x.place, pg_get_indexdef(i.indexrelid)),"
    " concat_ws(';', CASE WHEN x.is_whole THEN concat(x.place, format("
    "   'ALTER TABLE %s ADD CONSTRAINT %I %s', $1::text, k.conname, pg_get_constraintdef(k.oid)))"
    "  WHEN k.oid IS NOT NULL THEN format('ALTER TABLE %s ADD CONSTRAINT %I %s USING INDEX %I%s%s',"
    "   $1::text, k.conname, CASE k.contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, "
    "c.relname,"
    "   CASE WHEN k.condeferrable THEN ' DEFERRABLE' END,"
    "   CASE WHEN k.condeferred THEN ' INITIALLY DEFERRED' END) END,"
    "  CASE WHEN i.indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', $1::text, c.relname) "
    "END,"
    "  (SELECT string_agg(format('ALTER INDEX %s ALTER %s SET STATISTICS %s', x.name, attnum,"
    "    attstattarget), ';') FROM pg_attribute WHERE attrelid = c.oid AND attstattarget >= 0),"
    "  format('COMMENT ON INDEX %s IS ', x.name) || quote_literal(obj_description(c.oid, "
    "'pg_class')),"
    "  format('COMMENT ON CONSTRAINT %I ON %s IS ', coalesce(k.conname, ''), $1::text)"
    "   || quote_literal(obj_description(k.oid, 'pg_constraint'))), 2, c.oid"
    " FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid"
    " LEFT JOIN pg_constraint k ON k.conindid = c.oid AND k.conrelid = i.indrelid"
    "  AND k.contype IN ('p', 'u', 'x'),"
    " LATERAL (SELECT c.oid::regclass::text, i.indisexclusion, format('SET LOCAL default_tablespace"
    "  = %L;', coalesce((SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace), '')))"
    "  AS x (name, is_whole, place)"
    " WHERE i.indrelid = $1::regclass AND i.indisvalid AND NOT i.indisreplident"
    " AND NOT c.relispartition AND NOT (i.indisprimary AND $2)"
    " AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.refclassid, d.refobjid) IN"
    "  (('pg_class'::regclass, c.oid), ('pg_constraint'::regclass, k.oid)) AND d.deptype = 'n'"
    "  OR d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype IN ('e', 'x'))"
    " UNION ALL SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', $1::text, conname), NULL, NULL,"
    "  concat_ws(';', format('ALTER TABLE %s ADD CONSTRAINT %I %s', $1::text, conname,"
    "   pg_get_constraintdef(oid)), format('COMMENT ON CONSTRAINT %I ON %s IS ', conname, $1::text)"
    "   || quote_literal(obj_description(oid, 'pg_constraint'))), 3, oid"
    " FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'f' AND convalidated"
    " AND conparentid = 0 AND confrelid <> conrelid"
    " AND has_table_privilege(confrelid, 'REFERENCES') AND NOT EXISTS (SELECT FROM pg_trigger"
    "  WHERE tgconstraint = pg_constraint.oid AND tgenabled <> 'O') ORDER BY 5, 6";

int defer_check(const deferred_indexes *deferred, bool is_one_transaction, pg_conn *conn,
                error *err)
{
    static const char sql[] = "SELECT pg_catalog.pg_has_role(relowner, 'USAGE')"
                              " FROM pg_catalog.pg_class WHERE oid = $1::pg_catalog.regclass";
    const table_info *table = deferred->table;
    const char *why = NULL;
    PGresult *res;

    if (pg_query(&res, conn, sql, 1, &table->name, err))
        return -1;
    if (table->kind != 'r')
        why = "it is not an ordinary table, and its partitions' indexes would lose their own "
              "settings";
    else if (!pg_get_bool(res, 0, 0))
        why = "only its owner can drop and build its indexes";
    else if (table->is_hypertable)
        why = "it is a hypertable, whose chunks have indexes of their own";
    else if (table->has_triggers)
        why = "it has triggers, which may need its indexes, and whose work can't be taken back";
    else if (table->is_distributed)
        why = "its rows are in shards, where the new ones could not be found and taken back";
    else if (!is_one_transaction && !ledger_is_kept(deferred->ledger))
        why = "there is no ledger to keep their definitions in";
    PQclear(res);
    if (!why)
        return 0;
    error_set(err, "the indexes of %s can't be deferred: %s", table->name, why);
    return error_hint(err, "leave out --defer-indexes");
}

static void add_step(deferred_indexes *deferred, const char *index, const char *sql)
{
    text_list_add(&deferred->steps, &deferred->memory, arena_text(&deferred->memory, index));
    text_list_add(&deferred->steps, &deferred->memory, arena_text(&deferred->memory, sql));
}

int defer_recall(deferred_indexes *deferred, pg_conn *conn, error *err)
{
    if (!ledger_is_kept(deferred->ledger))
        return 0;

    const ledger_location *place = deferred->ledger->place;
    const char *sql =
        arena_printf(&deferred->memory,
                     "SELECT pg_catalog.unnest(saved) FROM %s.pghaul_run WHERE number = %" PRIu64,
                     place->schema, place->number);
    PGresult *res;

    if (arena_check(&deferred->memory, err) || pg_query(&res, conn, sql, 0, NULL, err))
        return -1;
    for (int i = 0; i + 1 < PQntuples(res); i += 2)
        add_step(deferred, PQgetvalue(res, i, 0), PQgetvalue(res, i + 1, 0));
    PQclear(res);
    return arena_check(&deferred->memory, err);
}

static void write_saving(buffer *sql, const deferred_indexes *deferred, size_t count)
{
    if (!ledger_is_kept(deferred->ledger))
        return;
    buffer_printf(sql, "UPDATE %s.pghaul_run SET saved = ", deferred->ledger->place->schema);
    for (size_t i = 0; i < count; i++) {
        buffer_puts(sql, i ? ", " : "ARRAY[");
        quote_literal(sql, deferred->steps.items[i]);
    }
    buffer_printf(sql, "%s WHERE number = %" PRIu64 ";", count ? "]" : "NULL",
                  deferred->ledger->place->number);
}

/* A published table refuses a DELETE once its primary key has gone, so no row could be taken back.
 */
static int find_parts(PGresult **out, const deferred_indexes *deferred, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT EXISTS (SELECT FROM pg_publication_tables"
        " WHERE format('%I.%I', schemaname, tablename) = $1), current_setting('search_path'),"
        " set_config('search_path', 'pg_catalog', true)";
    PGresult *facts;

    if (pg_query(&facts, conn, sql, 1, &deferred->table->name, err))
        return -1;

    const char *values[] = {deferred->table->name, PQgetvalue(facts, 0, 0)};
    const char *path = PQgetvalue(facts, 0, 1);
    int status = pg_query(out, conn, parts_sql, 2, values, err) ||
                 pg_query(NULL, conn, "SELECT set_config('search_path', $1, true)", 1, &path, err);
    PQclear(facts);
    return status ? -1 : 0;
}

int defer_drop(deferred_indexes *deferred, pg_conn *conn, error *err)
{
    bool is_enclosed = pg_in_transaction(conn);
    PGresult *parts = NULL;
    buffer sql = {0};

    if (deferred->steps.count)
        return 0;

    /* A dead attempt's drop may have landed since the ledger was read, but not since the lock. */
    if (pg_executef(conn, err, "%sLOCK TABLE ONLY %s", is_enclosed ? "" : "BEGIN;",
                    deferred->table->name) ||
        table_check(deferred->table, conn, err) || defer_recall(deferred, conn, err))
        return -1;
    if (deferred->steps.count)
        return is_enclosed ? 0 : pg_execute(conn, "COMMIT", err);
    if (find_parts(&parts, deferred, conn, err)) {
        PQclear(parts);
        return -1;
    }
    for (int i = 0; i < PQntuples(parts); i++) {
        buffer_printf(&sql, "%s;", PQgetvalue(parts, i, 0));
        if (!PQgetisnull(parts, i, 1))
            add_step(deferred, PQgetvalue(parts, i, 1), PQgetvalue(parts, i, 2));
        if (*PQgetvalue(parts, i, 3))
            add_step(deferred, "", PQgetvalue(parts, i, 3));
    }
    run_debug(deferred->connector->run, "%d indexes and constraints are deferred",
              PQntuples(parts));
    PQclear(parts);
    write_saving(&sql, deferred, deferred->steps.count);
    buffer_puts(&sql, is_enclosed ? "" : "COMMIT");

    int status = arena_check(&deferred->memory, err) ? -1 : pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/* The saved SQL names the table, so it runs only while a lock keeps that name on this table. */
static int run_on_table(const deferred_indexes *deferred, const char *sql, pg_conn *conn,
                        error *err)
{
    bool is_enclosed = pg_in_transaction(conn);
    error later;

    if (is_enclosed)
        return pg_execute(conn, sql, err);
    if (pg_executef(conn, err, "BEGIN; LOCK TABLE ONLY %s IN ACCESS SHARE MODE",
                    deferred->table->name) == 0 &&
        table_check_name(deferred->table, conn, err) == 0 &&
        pg_executef(conn, err, "%s; COMMIT", sql) == 0)
        return 0;
    if (err->kind == ERROR_FAILED && pg_execute(conn, "ROLLBACK", &later))
        *err = later;
    return -1;
}

static int find_index(bool *exists, const deferred_indexes *deferred, const char *name,
                      pg_conn *conn, error *err)
{
    static const char sql[] = "SELECT indrelid FROM pg_catalog.pg_index"
                              " WHERE indexrelid = pg_catalog.to_regclass($1) AND indisvalid";
    PGresult *res;

    if (pg_query(&res, conn, sql, 1, &name, err))
        return -1;
    *exists = PQntuples(res) && pg_get_int(res, 0, 0) == deferred->table->oid;
    PQclear(res);
    return 0;
}

/* An earlier attempt may have got this far. */
static int build_index(const deferred_indexes *deferred, const char *const *step, pg_conn *conn,
                       error *err)
{
    bool exists;

    if (find_index(&exists, deferred, step[0], conn, err))
        return -1;
    if (!exists && (run_on_table(deferred, step[1], conn, err) ||
                    find_index(&exists, deferred, step[0], conn, err)))
        return -1;
    return exists ? 0 : error_set(err, "index %s is missing after it was built", step[0]);
}

typedef struct index_builders {
    deferred_indexes *deferred;
    pg_conn *first;
    _Atomic size_t next;
    thread_group threads;
} index_builders;

/* A thread that can't connect leaves its share to the others. */
static int build_some(void *context, size_t index, error *err)
{
    index_builders *b = context;
    const text_list *steps = &b->deferred->steps;
    span_writer work = span_writer_begin(b->threads.run, index);
    pg_conn *conn = b->first;
    int status = 0;

    if (index && connector_open(&conn, b->deferred->connector, NULL, err))
        return 0;
    for (size_t at; status == 0 && !thread_group_is_stopping(&b->threads) &&
                    (at = atomic_fetch_add(&b->next, 2)) < steps->count;) {
        if (!*steps->items[at])
            continue;
        status = build_index(b->deferred, &steps->items[at], conn, err);
        span_writer_mark(&work, SPAN_INDEX, steps->items[at], 1);
    }
    if (index)
        pg_close(conn);
    return status;
}

/* A failure doesn't stop the run, which still has to put the table right. */
static int build_indexes(deferred_indexes *deferred, size_t threads, pg_conn *conn, error *err)
{
    index_builders b = {.deferred = deferred,
                        .first = conn,
                        .threads = {.run = deferred->connector->run,
                                    .size = threads,
                                    .work = build_some,
                                    .context = &b,
                                    .spares_run = true}};

    return run_tasks(&b.threads, err);
}

int defer_build(deferred_indexes *deferred, size_t jobs, pg_conn *conn, error *err)
{
    bool is_enclosed = pg_in_transaction(conn);
    size_t indexes = 0;
    buffer sql = {0};

    if (deferred->steps.count == 0)
        return 0;
    for (size_t i = 0; i < deferred->steps.count; i += 2) {
        indexes += *deferred->steps.items[i] != '\0';
        if (!*deferred->steps.items[i])
            buffer_printf(&sql, "%s;", deferred->steps.items[i + 1]);
    }
    write_saving(&sql, deferred, 0);

    size_t threads = is_enclosed || !indexes ? 1 : jobs < indexes ? jobs : indexes;
    int status = build_indexes(deferred, threads, conn, err);
    span_writer work = span_writer_begin(deferred->connector->run, 0);
    if (status == 0)
        status =
            buffer_check(&sql, err) ? -1 : run_on_table(deferred, buffer_text(&sql), conn, err);
    span_writer_mark(&work, SPAN_SQL, "deferred constraints", 1);
    buffer_free(&sql);
    if (status == 0)
        deferred->steps.count = 0;
    return status;
}

/* The top of this file says why this is safe. */
int defer_undo_rows(deferred_indexes *deferred, pg_conn *conn, error *err)
{
    const ledger_location *place = deferred->ledger->place;
    bool is_exact;

    assert(ledger_is_kept(deferred->ledger));
    if (pg_askf(&is_exact, conn, err,
                "BEGIN; SET LOCAL row_security = off; WITH part AS (DELETE FROM %s.pghaul_part"
                " WHERE run = %" PRIu64
                " AND ranges <> '{}' RETURNING xid, rows), gone AS (DELETE FROM ONLY %s"
                " WHERE xmin::pg_catalog.text::bigint IN (SELECT xid & 4294967295 FROM part) "
                "RETURNING 1)"
                " SELECT (SELECT pg_catalog.count(*) FROM gone) = coalesce(pg_catalog.sum(rows), "
                "0) FROM part",
                place->schema, place->number, deferred->table->name) ||
        table_check_name(deferred->table, conn, err) ||
        pg_execute(conn, is_exact ? "COMMIT" : "ROLLBACK", err))
        return -1;
    return is_exact
               ? 0
               : error_set(err, "the new rows can't be told from others: someone has changed them");
}

void defer_free(deferred_indexes *deferred)
{
    arena_free(&deferred->memory);
}
