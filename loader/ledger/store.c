#include "loader/ledger/store.h"

#include <inttypes.h>
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/run/liveness_lock.h"

#define DEFAULT_SCHEMA "pghaul"

/* A shard's target ends with this. No table's name does, since it would end with a quote. */
#define SHARD_PATTERN "' shard ([0-9]+)/([0-9]+)$'"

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

const char *store_name_request(arena *memory, const ledger_request *request)
{
    const ledger_tables *tables = request->tables;
    buffer out = {0};

    if (!tables)
        return store_escape(memory, request->target);
    for (size_t i = 0; i < tables->names.count; i++)
        buffer_printf(&out, "%s%s", i ? BETWEEN_NAMES : "",
                      store_escape(memory, tables->names.items[i]));
    buffer_printf(&out, "%s%s", BEFORE_OIDS, tables->oids);

    const char *target = arena_text(memory, buffer_text(&out));
    memory->broken |= out.broken;
    buffer_free(&out);
    return target;
}

void store_begin(buffer *sql, const pg_conn *conn)
{
    buffer_puts(sql, "BEGIN READ WRITE;");
    pg_write_durable(sql, conn);
}

int store_commit(buffer *sql, pg_conn *conn, error *err)
{
    error later;

    buffer_puts(sql, "COMMIT");

    int status = pg_execute_buffer(conn, sql, err);
    buffer_free(sql);
    if (status && err->kind == ERROR_FAILED && pg_in_transaction(conn) &&
        pg_execute(conn, "ROLLBACK", &later))
        *err = later;
    return status;
}

/*
 * Anyone can make a table of that name, so one in an ordinary schema counts only if it is ours.
 * Writing to it would run its owner's triggers, so a superuser does that only for an owner who
 * could put triggers on the target too.
 *
 * pghaul creates pghaul_run before pghaul_part, and a dump has tables in the order of their names.
 * So their OIDs show whether a ledger came in a dump.
 */
static const char schemas_sql[] =
    "SELECT pg_catalog.format('\"%s\"', pg_catalog.replace(n.nspname, '\"', '\"\"')),"
    " c.relowner::pg_catalog.regrole, c.oid, pg_catalog.has_table_privilege(c.oid, 'INSERT')"
    " AND (NOT (SELECT rolsuper FROM pg_catalog.pg_roles WHERE rolname = current_user) OR EXISTS ("
    "  SELECT FROM (SELECT datdba FROM pg_catalog.pg_database"
    "   WHERE datname = pg_catalog.current_database() UNION ALL"
    "   SELECT relowner FROM pg_catalog.pg_class WHERE oid = $2) AS trusted (id)"
    "  WHERE pg_catalog.pg_has_role(c.relowner, id, 'MEMBER'))),"
    " pg_catalog.has_schema_privilege(n.oid, 'CREATE'), c.relpersistence = 'u',"
    " (SELECT (p.oid::bigint - c.oid::bigint) & 2147483648 <> 0 FROM pg_catalog.pg_class p"
    "  WHERE p.relname = 'pghaul_part' AND p.relnamespace = n.oid)"
    " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relname = 'pghaul_run' AND c.relkind = 'r' AND c.relpersistence <> 't'"
    " AND (n.nspname ~ '^pghaul($|_)' OR n.nspname = $1"
    "  OR pg_catalog.pg_get_userbyid(c.relowner) = current_user)"
    " AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')"
    " AND pg_catalog.has_table_privilege(c.oid, 'SELECT') ORDER BY 1";

/* Most databases have no ledger, and a new session is slow to plan the query above. */
static const char any_ledger_sql[] =
    "SELECT true FROM pg_catalog.pg_class WHERE relname = 'pghaul_run' LIMIT 1";

int store_find_schemas(schema_list *out, arena *memory, const ledger_request *request, run *r,
                       pg_conn *conn, error *err)
{
    const char *values[] = {r->options->ledger_schema,
                            arena_printf(memory, "%" PRIu64, request->is_load ? request->mark : 0)};
    PGresult *res;
    bool has_any;

    *out = (schema_list){0};
    if (arena_check(memory, err) || pg_askf(&has_any, conn, err, "%s", any_ledger_sql))
        return -1;
    if (!has_any)
        return 0;
    if (pg_query(&res, conn, schemas_sql, 2, values, err))
        return -1;
    out->items = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *out->items);
    for (int i = 0; out->items && i < PQntuples(res); i++)
        out->items[out->count++] = (stored_schema){
            .name = arena_text(memory, PQgetvalue(res, i, 0)),
            .owner = arena_text(memory, PQgetvalue(res, i, 1)),
            .run_table = (uint32_t)pg_get_int(res, i, 2),
            .is_writable = pg_get_bool(res, i, 3),
            .can_create = pg_get_bool(res, i, 4),
            .is_unlogged = pg_get_bool(res, i, 5),
            .came_in_dump = pg_get_bool(res, i, 6),
        };
    PQclear(res);
    return arena_check(memory, err);
}

/*
 * A restore that came in a dump was one of another database. Those that are added to such a ledger
 * have a target of their own. A load's mark shows by itself whether it was of this table.
 */
static const char *name_target(arena *memory, const stored_schema *schema,
                               const ledger_request *request)
{
    if (request->is_load || !schema || !schema->came_in_dump)
        return request->target;
    return arena_printf(memory, "database of ledger %" PRIu32, schema->run_table);
}

static stored_run read_run(arena *memory, const stored_schema *schema, const PGresult *res, int at)
{
    return (stored_run){
        .schema = schema->name,
        .came_in_dump = schema->came_in_dump,
        .shared_table =
            PQgetisnull(res, at, 16) ? NULL : arena_text(memory, PQgetvalue(res, at, 16)),
        .oids = arena_text(memory, PQgetvalue(res, at, 17)),
        .is_renamed = pg_get_bool(res, at, 15),
        .owner = schema->is_writable ? NULL : schema->owner,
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

/*
 * Which runs a request meets, and for a run with other tables, one that the two share. $2 is the
 * request's target, $4 its OIDs, and $5 its inputs. OIDs that came in a dump mean nothing here, and
 * $4 is then NULL.
 */
static const char meeting_sql[] =
    " pg_catalog.regexp_match(target, " SHARD_PATTERN ") AS shard,"
    " pg_catalog.regexp_replace(target, " SHARD_PATTERN ", '') AS name,"
    " pg_catalog.split_part(name, '" BEFORE_OIDS "', 1) AS names,"
    " pg_catalog.split_part($2, '" BEFORE_OIDS "', 1) AS own_names,"
    " LATERAL (SELECT name <> names, $2 <> own_names) AS kinds (is_many, is_own_many),"
    " LATERAL (SELECT COALESCE((SELECT pg_catalog.min(one) FROM ("
    "  SELECT pg_catalog.unnest(pg_catalog.string_to_array(names, '" BETWEEN_NAMES "')) INTERSECT"
    "  SELECT pg_catalog.unnest(pg_catalog.string_to_array(own_names, '" BETWEEN_NAMES "'))"
    "  ) AS by_name (one)), (SELECT pg_catalog.min(one::pg_catalog.regclass::text) FROM ("
    "  SELECT pg_catalog.unnest(pg_catalog.string_to_array(CASE WHEN is_many THEN"
    "   pg_catalog.split_part(name, '" BEFORE_OIDS "', 2) ELSE mark::text END, ',')::bigint[])"
    "  INTERSECT SELECT pg_catalog.unnest(pg_catalog.string_to_array($4, ',')::bigint[])"
    "  ) AS by_oid (one) WHERE one <> 0)) OFFSET 0) AS met (shared)"
    " WHERE command = $1 AND (state <> 'finished' OR id = $3 OR id IS NULL)"
    " AND (name = $2 OR shared IS NOT NULL"
    "  OR own_names = '' AND is_many AND state = 'finished' AND id = $3"
    "  AND pg_catalog.split_part(inputs, ' % ', 1) = $5) ORDER BY changed";

static const char *list_oids(arena *memory, const ledger_request *request)
{
    if (request->tables)
        return request->tables->oids;
    return arena_printf(memory, "%" PRIu64, request->mark);
}

int store_find_runs(stored_run **out, size_t *count, arena *memory, const schema_list *schemas,
                    const ledger_request *request, run *r, pg_conn *conn, error *err)
{
    *out = NULL;
    *count = 0;
    for (size_t i = 0; i < schemas->count; i++) {
        const stored_schema *schema = &schemas->items[i];
        const char *values[] = {
            r->result.command, name_target(memory, schema, request),
            store_escape(memory, r->options->id),
            request->is_load && !schema->came_in_dump ? list_oids(memory, request) : NULL,
            request->inputs};
        const char *sql = arena_printf(
            memory,
            "SELECT number, format, process, mark, rows, id, inputs, state,"
            " pg_catalog.to_char(changed AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS \"UTC\"'),"
            " EXISTS (SELECT FROM %s.pghaul_part WHERE run = number AND ranges <> '{}'),"
            " rejected, skipped, saved IS NOT NULL, COALESCE(shard[1], '0'),"
            " COALESCE(shard[2], '0'), name <> $2 AND NOT is_own_many,"
            " CASE WHEN is_many <> is_own_many OR is_many AND names <> own_names THEN shared END,"
            " pg_catalog.split_part(name, '" BEFORE_OIDS "', 2)"
            " FROM %s.pghaul_run,%s",
            schema->name, schema->name, meeting_sql);
        PGresult *res;

        if (arena_check(memory, err) ||
            (schema->is_unlogged && schema->is_writable && !schema->came_in_dump &&
             !request->is_load && store_refill(schema->name, conn, err)) ||
            pg_query(&res, conn, sql, 5, values, err))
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

    buffer_printf(&query, sql, pg_version(conn) >= 150000 ? by_schema : "");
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

/*
 * Whoever could dump the database before still can, and every role's runs can see the others'. Only
 * rejected rows are not for everyone.
 */
static int write_grants(buffer *sql, const char *s, arena *memory, const ledger_request *request,
                        pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT pg_catalog.concat_ws(', ', datdba::pg_catalog.regrole, (SELECT"
                  " pg_catalog.string_agg(DISTINCT relowner::pg_catalog.regrole::text, ', ')"
                  " FROM pg_catalog.pg_class WHERE oid = ANY ('{%s}'::pg_catalog.oid[])))"
                  " FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()",
                  list_oids(memory, request)))
        return -1;

    const char *readers = request->is_load ? PQgetvalue(res, 0, 0) : "PUBLIC";
    buffer_printf(sql, "GRANT SELECT ON %s.pghaul_run, %s.pghaul_part, %s.pghaul_witness TO %s;", s,
                  s, s, readers);
    buffer_printf(sql,
                  "GRANT USAGE ON SCHEMA %s TO PUBLIC; GRANT SELECT ON %s.pghaul_run TO PUBLIC;"
                  " GRANT SELECT (run, ranges) ON %s.pghaul_part TO PUBLIC;",
                  s, s, s);
    PQclear(res);
    return 0;
}

static const stored_schema *find_schema(const schema_list *schemas, const char *name)
{
    for (size_t i = 0; i < schemas->count; i++)
        if (strcmp(schemas->items[i].name, name) == 0)
            return &schemas->items[i];
    return NULL;
}

/* Where the usual schema is another role's, this role has one of its own. */
static int choose_shared_schema(buffer *quoted, const schema_list *schemas,
                                const ledger_request *request, run *r, pg_conn *conn, error *err)
{
    const stored_schema *usual = find_schema(schemas, "\"" DEFAULT_SCHEMA "\"");
    PGresult *res;

    if (pg_queryf(
            &res, conn, err,
            "SELECT oid, NOT EXISTS (SELECT FROM pg_catalog.pg_namespace n WHERE nspname = "
            "'" DEFAULT_SCHEMA "'"
            " AND (NOT pg_catalog.has_schema_privilege(n.oid, 'CREATE') OR EXISTS (SELECT FROM"
            "  pg_catalog.pg_class WHERE relname = 'pghaul_run' AND relnamespace = n.oid)))"
            " FROM pg_catalog.pg_roles WHERE rolname = current_user"))
        return -1;
    if (usual ? usual->is_writable && (usual->can_create || !request->has_staging_table)
              : pg_get_bool(res, 0, 1))
        quote_name(quoted, DEFAULT_SCHEMA);
    else
        buffer_printf(quoted, "\"" DEFAULT_SCHEMA "_role_%s\"", PQgetvalue(res, 0, 0));
    if (!usual && !pg_get_bool(res, 0, 1))
        run_warn(r, "schema " DEFAULT_SCHEMA
                    " is closed to this role, so any runs that it records are not heeded");
    PQclear(res);
    return 0;
}

static int choose_schema(stored_run *added, arena *memory, const schema_list *schemas,
                         const ledger_request *request, run *r, pg_conn *conn, error *err)
{
    buffer quoted = {0};
    int status = 0;

    if (r->options->ledger_schema)
        quote_name(&quoted, r->options->ledger_schema);
    else if (request->has_own_schema)
        buffer_printf(&quoted, "\"" DEFAULT_SCHEMA "_%08" PRIx32 "\"", (uint32_t)added->number);
    else
        status = choose_shared_schema(&quoted, schemas, request, r, conn, err);
    added->schema = arena_text(memory, buffer_text(&quoted));
    memory->broken |= quoted.broken;
    buffer_free(&quoted);
    return status ? -1 : arena_check(memory, err);
}

static void write_text(buffer *sql, const char *text)
{
    if (text)
        quote_literal(sql, text);
    else
        buffer_puts(sql, "NULL");
    buffer_puts(sql, ", ");
}

int store_add_run(stored_run *out, arena *memory, const schema_list *schemas,
                  const ledger_request *request, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};
    bool exists;

    if (liveness_lock_random(&out->number, err) ||
        choose_schema(out, memory, schemas, request, r, conn, err))
        return -1;

    const char *s = out->schema;
    const stored_schema *found = find_schema(schemas, s);
    const char *id = store_escape(memory, r->options->id);
    const char *target = name_target(memory, found, request);
    if (request->shard.count)
        target = arena_printf(memory, "%s shard %" PRIu64 "/%" PRIu64, target, request->shard.index,
                              request->shard.count);
    if (arena_check(memory, err) || check_unpublished(&exists, s, conn, err))
        return -1;
    store_begin(&sql, conn);
    if (!exists)
        buffer_printf(&sql, "CREATE SCHEMA %s; COMMENT ON SCHEMA %s IS " SCHEMA_COMMENT ";", s, s);
    if (!found)
        write_tables(&sql, s);
    if (!exists && write_grants(&sql, s, memory, request, conn, err)) {
        buffer_free(&sql);
        return -1;
    }
    buffer_printf(&sql, "INSERT INTO %s.pghaul_run VALUES (%" PRIu64 ", %d, ", s, out->number,
                  LEDGER_FORMAT);
    write_text(&sql, r->result.command);
    write_text(&sql, target);
    write_text(&sql, id);
    write_text(&sql, request->inputs);
    buffer_printf(&sql,
                  "'running', %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", NULL, pg_catalog.now());"
                  "INSERT INTO %s.pghaul_witness VALUES (%" PRIu64 ");",
                  r->recovery.process, liveness_lock_attempt(r), request->mark, s, out->number);
    return store_commit(&sql, conn, err);
}

/* Each commit holds a share lock on the run's row from its last write, so the UPDATE waits for it.
 */
int store_take_over(stored_run *found, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};
    PGresult *res;

    if (found->process != r->recovery.process && liveness_lock_evict(found->process, conn, err))
        return -1;
    store_begin(&sql, conn);
    buffer_printf(&sql,
                  "UPDATE %s.pghaul_run SET changed = pg_catalog.now(), process = %" PRIu64
                  ", attempt = %" PRIu64 " WHERE number = %" PRIu64 ";",
                  found->schema, r->recovery.process, liveness_lock_attempt(r), found->number);
    if (store_commit(&sql, conn, err) ||
        pg_queryf(&res, conn, err,
                  "SELECT saved IS NOT NULL, EXISTS (SELECT FROM %s.pghaul_part WHERE run = number"
                  " AND ranges <> '{}') FROM %s.pghaul_run WHERE number = %" PRIu64,
                  found->schema, found->schema, found->number))
        return -1;
    found->has_saved = PQntuples(res) && pg_get_bool(res, 0, 0);
    found->has_work = found->has_saved || (PQntuples(res) && pg_get_bool(res, 0, 1));
    PQclear(res);
    return 0;
}
