#include "loader/ledger/store.h"

#include <inttypes.h>
#include <string.h>

#include "loader/engine/presence.h"
#include "loader/pg/quote.h"

#define DEFAULT_SCHEMA "pghaul"
#define SCHEMA_COMMENT "'Created by pghaul, which drops it with its last run.'"

/* A shard's target ends with this. No table's name does, since it would end with a quote. */
#define SHARD_PATTERN "' shard ([0-9]+)/([0-9]+)$'"

/* Whatever the session's own setting is, the ledger's start and end must outlast a crash. */
#define BEGIN_DURABLY                                                                              \
    "BEGIN READ WRITE; SELECT pg_catalog.set_config('synchronous_commit', 'on', true)"             \
    " WHERE pg_catalog.current_setting('synchronous_commit') = 'off';"

const char *store_escape(arena *memory, const char *text)
{
    buffer out = {0};

    if (!text)
        return NULL;
    for (; *text; text++) {
        if (*text < ' ' || *text > '~' || *text == '%')
            buffer_printf(&out, "%%%02X", (unsigned char)*text);
        else
            buffer_putc(&out, *text);
    }

    const char *escaped = arena_text(memory, buffer_text(&out));
    memory->broken |= out.broken;
    buffer_free(&out);
    return escaped;
}

/* A failed statement leaves an explicit transaction open. */
static int run_transaction(pg_conn *conn, buffer *sql, error *err)
{
    int status = pg_execute_buffer(conn, sql, err);
    error later;

    buffer_free(sql);
    if (status && err->kind == ERROR_FAILED && PQtransactionStatus(conn->raw) != PQTRANS_IDLE &&
        pg_execute(conn, "ROLLBACK", &later))
        *err = later;
    return status;
}

/* Anyone can make a table of that name, so one in an ordinary schema counts only if it is ours. */
int store_find_schemas(text_list *out, arena *memory, run *r, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.format('\"%s\"', pg_catalog.replace(n.nspname, '\"', '\"\"'))"
        " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
        " WHERE c.relname = 'pghaul_run' AND c.relkind = 'r' AND c.relpersistence = 'p'"
        " AND (n.nspname ~ '^pghaul($|_)' OR n.nspname = $1"
        "  OR pg_catalog.pg_get_userbyid(c.relowner) = current_user)"
        " AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')"
        " AND pg_catalog.has_table_privilege(c.oid, 'SELECT') ORDER BY 1";
    PGresult *res;

    *out = (text_list){0};
    if (pg_query(&res, conn, sql, 1, &r->options->ledger_schema, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        text_list_add(out, memory, arena_text(memory, PQgetvalue(res, i, 0)));
    PQclear(res);
    return arena_check(memory, err);
}

static stored_run read_run(arena *memory, const char *schema, const PGresult *res, int at)
{
    return (stored_run){
        .schema = schema,
        .number = (uint64_t)pg_get_int(res, at, 0),
        .format = (int)pg_get_int(res, at, 1),
        .process = (uint64_t)pg_get_int(res, at, 2),
        .mark = (uint64_t)pg_get_int(res, at, 3),
        .total = {.rows = (uint64_t)pg_get_int(res, at, 4),
                  .rejected = (uint64_t)pg_get_int(res, at, 10),
                  .skipped = (uint64_t)pg_get_int(res, at, 11)},
        .shard = {(uint64_t)pg_get_int(res, at, 13), (uint64_t)pg_get_int(res, at, 14)},
        .id = PQgetisnull(res, at, 5) ? NULL : arena_text(memory, PQgetvalue(res, at, 5)),
        .inputs = arena_text(memory, PQgetvalue(res, at, 6)),
        .state = arena_text(memory, PQgetvalue(res, at, 7)),
        .changed = arena_text(memory, PQgetvalue(res, at, 8)),
        .has_work = pg_get_bool(res, at, 9) || pg_get_bool(res, at, 12),
        .has_saved = pg_get_bool(res, at, 12),
    };
}

int store_find_runs(stored_run **out, size_t *count, arena *memory, const text_list *schemas,
                    const char *target, run *r, pg_conn *conn, error *err)
{
    const char *values[] = {r->result.command, target, store_escape(memory, r->options->id)};

    *out = NULL;
    *count = 0;
    for (size_t i = 0; i < schemas->count; i++) {
        const char *schema = schemas->items[i];
        const char *sql = arena_printf(
            memory,
            "SELECT number, format, process, mark, rows, id, inputs, state,"
            " pg_catalog.to_char(changed AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS \"UTC\"'),"
            " EXISTS (SELECT FROM %s.pghaul_part WHERE run = number AND ranges <> '{}'),"
            " rejected, skipped, saved IS NOT NULL, COALESCE(shard[1], '0'), COALESCE(shard[2], "
            "'0')"
            " FROM %s.pghaul_run, pg_catalog.regexp_match(target, " SHARD_PATTERN ") AS shard"
            " WHERE command = $1 AND pg_catalog.regexp_replace(target, " SHARD_PATTERN ", '') = $2"
            " AND (state <> 'finished' OR id = $3 OR id IS NULL) ORDER BY changed",
            schema, schema);
        PGresult *res;

        if (arena_check(memory, err) || pg_query(&res, conn, sql, 3, values, err))
            return -1;
        for (int at = 0; at < PQntuples(res); at++)
            if ((*out = arena_extend(memory, *out, *count, sizeof **out)))
                (*out)[(*count)++] = read_run(memory, schema, res, at);
            else
                break;
        PQclear(res);
    }
    return arena_check(memory, err);
}

/* Subscribers lack the ledger's tables, and would stop at its first row. */
static int check_unpublished(bool *schema_exists, const char *schema, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.to_regnamespace($1) IS NOT NULL, (SELECT pg_catalog.min(pubname::text)"
        " FROM pg_catalog.pg_publication WHERE puballtables%s)";
    static const char by_schema[] = " OR oid IN (SELECT pnpubid FROM"
                                    " pg_catalog.pg_publication_namespace"
                                    " WHERE pnnspid = pg_catalog.to_regnamespace($1))";
    buffer query = {0};
    PGresult *res = NULL;

    buffer_printf(&query, sql, PQserverVersion(conn->raw) >= 150000 ? by_schema : "");
    int status =
        buffer_check(&query, err) || pg_query(&res, conn, buffer_text(&query), 1, &schema, err);
    buffer_free(&query);
    if (status)
        return -1;
    *schema_exists = pg_get_bool(res, 0, 0);
    if (!PQgetisnull(res, 0, 1))
        status = error_set(err, "publication \"%s\" would carry it", PQgetvalue(res, 0, 1));
    PQclear(res);
    return status;
}

static void write_tables(buffer *sql, const char *s)
{
    buffer_printf(sql,
                  "CREATE TABLE %s.pghaul_run (number pg_catalog.int8 PRIMARY KEY, format integer,"
                  " command pg_catalog.text, target pg_catalog.text, id pg_catalog.text,"
                  " inputs pg_catalog.text, state pg_catalog.text, process bigint, attempt bigint,"
                  " mark bigint, rows bigint, changed timestamp with time zone,"
                  " rejected bigint, skipped bigint, saved pg_catalog.text[]);"
                  "CREATE TABLE %s.pghaul_part (run bigint NOT NULL, process bigint,"
                  " ranges bigint[], rows bigint, rejected bigint, skipped bigint, bytes bigint,"
                  " storage pg_catalog.oid[], rejects pg_catalog.bytea,"
                  " xid bigint DEFAULT pg_catalog.txid_current());"
                  "ALTER TABLE %s.pghaul_part REPLICA IDENTITY FULL;"
                  "CREATE UNLOGGED TABLE %s.pghaul_witness (run bigint);",
                  s, s, s, s);
}

static const char *choose_schema(arena *memory, const ledger_request *request, run *r,
                                 uint64_t number)
{
    buffer quoted = {0};

    if (r->options->ledger_schema)
        quote_name(&quoted, r->options->ledger_schema);
    else if (request->has_own_schema)
        buffer_printf(&quoted, "\"" DEFAULT_SCHEMA "_%08" PRIx32 "\"", (uint32_t)number);
    else
        quote_name(&quoted, DEFAULT_SCHEMA);

    const char *schema = arena_text(memory, buffer_text(&quoted));
    memory->broken |= quoted.broken;
    buffer_free(&quoted);
    return schema;
}

static void write_text(buffer *sql, const char *text)
{
    if (text)
        quote_literal(sql, text);
    else
        buffer_puts(sql, "NULL");
    buffer_puts(sql, ", ");
}

int store_add_run(stored_run *out, arena *memory, const text_list *schemas,
                  const ledger_request *request, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};
    bool exists;

    if (presence_random(&out->number, err))
        return -1;

    const char *s = out->schema = choose_schema(memory, request, r, out->number);
    const char *id = store_escape(memory, r->options->id);
    const char *target = request->target;
    if (request->shard.count)
        target = arena_printf(memory, "%s shard %" PRIu64 "/%" PRIu64, target, request->shard.index,
                              request->shard.count);
    if (arena_check(memory, err) || check_unpublished(&exists, s, conn, err))
        return -1;
    buffer_puts(&sql, BEGIN_DURABLY);
    if (!exists)
        buffer_printf(&sql, "CREATE SCHEMA %s; COMMENT ON SCHEMA %s IS " SCHEMA_COMMENT ";", s, s);
    if (!text_list_has(schemas, s))
        write_tables(&sql, s);
    buffer_printf(&sql, "INSERT INTO %s.pghaul_run VALUES (%" PRIu64 ", %d, ", s, out->number,
                  LEDGER_FORMAT);
    write_text(&sql, r->result.command);
    write_text(&sql, target);
    write_text(&sql, id);
    write_text(&sql, request->inputs);
    buffer_printf(&sql,
                  "'running', %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", NULL, pg_catalog.now());"
                  "INSERT INTO %s.pghaul_witness VALUES (%" PRIu64 "); COMMIT",
                  r->recovery.process, presence_attempt(r), request->mark, s, out->number);
    return run_transaction(conn, &sql, err);
}

/* Each commit holds a share lock on the run's row from its last write, so the UPDATE waits for it.
 */
int store_take_over(stored_run *found, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};
    PGresult *res;

    if (found->process != r->recovery.process && presence_evict(found->process, conn, err))
        return -1;
    buffer_printf(&sql,
                  BEGIN_DURABLY
                  "UPDATE %s.pghaul_run SET changed = pg_catalog.now(), process = %" PRIu64
                  ", attempt = %" PRIu64 " WHERE number = %" PRIu64 "; COMMIT",
                  found->schema, r->recovery.process, presence_attempt(r), found->number);
    if (run_transaction(conn, &sql, err))
        return -1;
    buffer_printf(&sql,
                  "SELECT saved IS NOT NULL, EXISTS (SELECT FROM %s.pghaul_part WHERE run = number"
                  " AND ranges <> '{}') FROM %s.pghaul_run WHERE number = %" PRIu64,
                  found->schema, found->schema, found->number);

    int status = buffer_check(&sql, err) || pg_query(&res, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    if (status)
        return -1;
    found->has_saved = PQntuples(res) && pg_get_bool(res, 0, 0);
    found->has_work = found->has_saved || (PQntuples(res) && pg_get_bool(res, 0, 1));
    PQclear(res);
    return 0;
}

static void write_forgetting(buffer *sql, const char *s, uint64_t number)
{
    buffer_printf(sql,
                  "DELETE FROM %s.pghaul_part WHERE run = %" PRIu64 ";"
                  "DELETE FROM %s.pghaul_witness WHERE run = %" PRIu64 ";",
                  s, number, s, number);
}

/*
 * Whether the run is the last, and whether pghaul made the schema. And, for a restore, the SQL that
 * keeps the event triggers that it has just restored from seeing the ledger go, before and after.
 */
static int ask_about_removal(PGresult **out, const char *schema, uint64_t number, run *r,
                             pg_conn *conn, error *err)
{
    const char *values[] = {schema, strcmp(r->result.command, "load") == 0 ? "f" : "t"};
    buffer sql = {0};

    buffer_printf(
        &sql,
        "SELECT NOT EXISTS (SELECT FROM %s.pghaul_run WHERE number <> %" PRIu64 "),"
        " pg_catalog.obj_description(pg_catalog.to_regnamespace($1), 'pg_namespace')"
        "  = " SCHEMA_COMMENT ","
        " pg_catalog.string_agg(pg_catalog.format('ALTER EVENT TRIGGER %%I DISABLE;', evtname), "
        "''),"
        " pg_catalog.string_agg(pg_catalog.format('ALTER EVENT TRIGGER %%I ENABLE %%s;', evtname,"
        "  CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END), '')"
        ", pg_catalog.to_regclass($1 || '." LEDGER_STAGE_NAME "') IS NOT NULL"
        " FROM pg_catalog.pg_event_trigger WHERE $2 AND evtenabled <> 'D'"
        " AND pg_catalog.pg_has_role(evtowner, 'USAGE')",
        schema, number, number);

    int status = buffer_check(&sql, err) || pg_query(out, conn, buffer_text(&sql), 2, values, err);
    buffer_free(&sql);
    return status ? -1 : 0;
}

typedef enum removal {
    REMOVE_RUN,
    REMOVE_TABLES,
    REMOVE_SCHEMA,
} removal;

static int remove_up_to(removal extent, const char *s, uint64_t number, const PGresult *facts,
                        pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, BEGIN_DURABLY);
    if (pg_get_bool(facts, 0, 4))
        buffer_printf(&sql, "DROP TABLE %s." LEDGER_STAGE_NAME ";", s, number);
    if (extent == REMOVE_RUN) {
        buffer_printf(&sql, "DELETE FROM %s.pghaul_run WHERE number = %" PRIu64 ";", s, number);
        write_forgetting(&sql, s, number);
    } else {
        buffer_printf(&sql,
                      "SET LOCAL lock_timeout = '2s'; %s"
                      "DROP TABLE %s.pghaul_run, %s.pghaul_part, %s.pghaul_witness;",
                      PQgetvalue(facts, 0, 2), s, s, s);
        if (extent == REMOVE_SCHEMA)
            buffer_printf(&sql, "DROP SCHEMA %s;", s);
        buffer_puts(&sql, PQgetvalue(facts, 0, 3));
    }
    buffer_puts(&sql, "COMMIT");
    return run_transaction(conn, &sql, err);
}

/* The tables may be someone else's, or locked by a pg_dump, and the schema may hold other things.
 */
int store_remove_run(const char *schema, uint64_t number, run *r, pg_conn *conn, error *err)
{
    PGresult *facts;
    int status;

    if (ask_about_removal(&facts, schema, number, r, conn, err))
        return -1;

    removal extent = !pg_get_bool(facts, 0, 0)  ? REMOVE_RUN
                     : pg_get_bool(facts, 0, 1) ? REMOVE_SCHEMA
                                                : REMOVE_TABLES;
    while ((status = remove_up_to(extent, schema, number, facts, conn, err)) &&
           err->kind == ERROR_FAILED && extent > REMOVE_RUN)
        extent--;
    PQclear(facts);
    return status;
}

/* Closing */

static int mark_finished(const ledger_place *place, const result_table *total, pg_conn *conn,
                         error *err)
{
    buffer sql = {0};

    buffer_printf(&sql,
                  BEGIN_DURABLY
                  "UPDATE %s.pghaul_run SET state = 'finished', changed = pg_catalog.now(),"
                  " rows = %" PRIu64 ", rejected = %" PRIu64 ", skipped = %" PRIu64
                  " WHERE number = %" PRIu64 ";",
                  place->schema, total->rows, total->rejected, total->skipped, place->number);
    write_forgetting(&sql, place->schema, place->number);
    buffer_puts(&sql, "COMMIT");
    return run_transaction(conn, &sql, err);
}

static int set_state(const ledger_place *place, const char *state, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql,
                  BEGIN_DURABLY "UPDATE %s.pghaul_run SET state = '%s', changed = pg_catalog.now()"
                                " WHERE number = %" PRIu64 "; COMMIT",
                  place->schema, state, place->number);
    return run_transaction(conn, &sql, err);
}

/* Gives no row where the run, or the whole ledger, has gone. */
static int ask_about_run(PGresult **out, const ledger_place *place, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql, "SELECT process, id IS NOT NULL FROM %s.pghaul_run WHERE number = %" PRIu64,
                  place->schema, place->number);

    int status = buffer_check(&sql, err) || pg_query(out, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    return status && strcmp(err->sqlstate, "42P01") != 0 ? -1 : 0;
}

static int close_locked(ledger_place *place, run *r, pg_conn *conn, ledger_verdict verdict,
                        error *err)
{
    stored_run found = {.schema = place->schema, .number = place->number};
    PGresult *res = NULL;

    if (ask_about_run(&res, place, conn, err))
        return -1;

    bool is_there = res && PQntuples(res);
    bool is_ours = is_there && (uint64_t)pg_get_int(res, 0, 0) == r->recovery.process;
    bool keeps_entry = is_there && pg_get_bool(res, 0, 1);
    PQclear(res);
    if (!is_ours) {
        place->is_removed = true;
        return 0;
    }
    if (verdict == VERDICT_FINISHING || (verdict == VERDICT_FINISHED && keeps_entry)) {
        if (mark_finished(place, &r->recovery.total, conn, err))
            return -1;
        place->is_removed = keeps_entry;
        return 0;
    }
    if (verdict != VERDICT_FINISHED) {
        r->recovery.attempt++;
        found.process = r->recovery.process;
        if (store_take_over(&found, r, conn, err))
            return -1;
        if (found.has_work)
            return set_state(place, verdict == VERDICT_ENDED ? "ended" : "running", conn, err);
    }
    if (store_remove_run(place->schema, place->number, r, conn, err))
        return -1;
    place->is_removed = true;
    return 0;
}

int ledger_close(ledger_place *place, run *r, pg_conn *conn, ledger_verdict verdict, error *err)
{
    if (pg_execute(conn, "SELECT pg_catalog.pg_advisory_lock(" STORE_LOCK ")", err) ||
        close_locked(place, r, conn, verdict, err))
        return -1;
    return pg_execute(conn, "SELECT pg_catalog.pg_advisory_unlock(" STORE_LOCK ")", err);
}
