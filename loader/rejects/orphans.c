#include "loader/rejects/orphans.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/pg/copy.h"

/* In the spool, it is followed by the record, the message and the detail. */
typedef struct spooled {
    source *from;
    uint64_t line;
    size_t lengths[3];
} spooled;

typedef struct settlement {
    orphans *set;
    trial *trial;
    encoder *encoder;
    orphan_taker reject;
    void *context;

    enum {
        WAITING,
        CONDEMNED,
        GONE
    } * fates;
    const copy_plan *plan;

    /* The one that was read last. */
    spooled head;
    batch record;
    error why;
} settlement;

typedef int (*orphan_visitor)(settlement *s, uint64_t number, error *err);

/* For each foreign key whose columns are all loaded: drops the waiting rows that have no parent. */
static const char sweeps_sql[] =
    "SELECT pg_catalog.format('DELETE FROM pg_temp.pghaul_orphan c WHERE (%s) IS NOT NULL"
    "  AND NOT EXISTS (SELECT FROM %s p WHERE (%s) = (%s)) %s RETURNING pghaul_number',"
    "  mine, parent, theirs, mine, CASE WHEN to_itself THEN pg_catalog.format("
    "  'AND NOT EXISTS (SELECT FROM pg_temp.pghaul_orphan p WHERE (%s) = (%s))', theirs, mine) END)"
    " FROM (SELECT k.confrelid::pg_catalog.regclass AS parent,"
    "  k.confrelid = k.conrelid AS to_itself,"
    "  pg_catalog.string_agg('c.' || pg_catalog.quote_ident(c.attname), ', ' ORDER BY n) AS mine,"
    "  pg_catalog.string_agg('p.' || pg_catalog.quote_ident(p.attname), ', ' ORDER BY n) AS theirs"
    "  FROM pg_catalog.pg_constraint k, pg_catalog.generate_subscripts(k.conkey, 1) AS n,"
    "   pg_catalog.pg_attribute c, pg_catalog.pg_attribute p,"
    "   LATERAL (SELECT ARRAY(SELECT attname FROM pg_catalog.pg_attribute"
    "    WHERE attrelid = 'pg_temp.pghaul_orphan'::pg_catalog.regclass)) AS staged (names)"
    "  WHERE k.conrelid = $1::pg_catalog.regclass AND k.contype = 'f' AND k.conparentid = 0"
    "   AND (c.attrelid, c.attnum) = (k.conrelid, k.conkey[n])"
    "   AND (p.attrelid, p.attnum) = (k.confrelid, k.confkey[n]) GROUP BY k.oid, 1, 2"
    "  HAVING pg_catalog.bool_and(c.attname = ANY (names)"
    "   AND (k.confrelid <> k.conrelid OR p.attname = ANY (names)))) AS keys";

static int fail_spool(error *err)
{
    return error_system(err, errno, "could not use a temporary file");
}

int orphans_add(orphans *set, source *from, const row_place *place, const error *why, error *err)
{
    spooled head = {
        from, place->line, {place->raw_length, strlen(why->message), strlen(why->detail)}};
    const char *texts[] = {place->raw, why->message, why->detail};

    if ((!set->spool && !(set->spool = tmpfile())) ||
        fwrite(&head, sizeof head, 1, set->spool) != 1)
        return fail_spool(err);
    for (size_t i = 0; i < 3; i++)
        if (fwrite(texts[i], 1, head.lengths[i], set->spool) != head.lengths[i])
            return fail_spool(err);
    set->count++;
    return 0;
}

static int read_next(settlement *s, error *err)
{
    FILE *spool = s->set->spool;
    const size_t *lengths = s->head.lengths;
    buffer *data = &s->record.data;

    if (fread(&s->head, sizeof s->head, 1, spool) != 1)
        return fail_spool(err);
    buffer_clear(data);
    if (!buffer_reserve(data, lengths[0]))
        return error_no_memory(err);
    s->why = (error){0};
    if (fread(data->data, 1, lengths[0], spool) != lengths[0] ||
        fread(s->why.message, 1, lengths[1], spool) != lengths[1] ||
        fread(s->why.detail, 1, lengths[2], spool) != lengths[2])
        return fail_spool(err);
    data->length = lengths[0];
    s->record.first_line = s->head.line;
    s->record.records = 1;
    error_at(&s->why, s->head.from->name, s->head.line);
    return 0;
}

static int visit_all(settlement *s, orphan_visitor visit, error *err)
{
    if (fseek(s->set->spool, 0, SEEK_SET))
        return fail_spool(err);
    for (uint64_t number = 0; number < s->set->count; number++)
        if (read_next(s, err) || (s->fates[number] != GONE && visit(s, number, err)))
            return -1;
    return 0;
}

/* One COPY can't mix formats, so every row is text. */
static int encode_as_text(payload *out, settlement *s, error *err)
{
    const source *from = s->head.from;
    copy_plan plan = *from->plan;
    source as_text = {.name = from->name, .dialect = from->dialect, .plan = &plan};

    plan.wire = WIRE_TEXT;
    int status = encode_batch(out, s->encoder, &s->record, &as_text, err);
    out->plan = s->plan;
    return status;
}

static int stage_row(settlement *s, uint64_t number, error *err)
{
    pg_conn *conn = s->trial->lane->conn;
    char start[24];
    payload one;

    snprintf(start, sizeof start, "%" PRIu64 "\t", number);
    if (encode_as_text(&one, s, err) || pg_copy_put(conn, start, strlen(start), err))
        return -1;
    return pg_copy_put(conn, one.data, one.length, err);
}

static int stage(settlement *s, error *err)
{
    const copy_plan *plan = s->plan;
    lane *l = s->trial->lane;
    uint64_t rows;

    buffer_clear(&l->sql);
    buffer_puts(&l->sql, "CREATE TABLE pg_temp.pghaul_orphan AS SELECT 0::bigint AS pghaul_number");
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&l->sql, ", %s", plan->columns[i].info->quoted);
    buffer_printf(&l->sql, " FROM %s WITH NO DATA; COPY pg_temp.pghaul_orphan FROM STDIN",
                  plan->table->name);
    if (plan->charset)
        buffer_printf(&l->sql, " (ENCODING '%s')", plan->charset->name);
    buffer_puts(&l->sql, "; ANALYZE pg_temp.pghaul_orphan");
    if (buffer_check(&l->sql, err) || pg_copy_begin(l->conn, buffer_text(&l->sql), err) ||
        visit_all(s, stage_row, err))
        return -1;
    return pg_copy_end(&rows, &l->context, l->conn, err);
}

static int sweep_once(bool *has_dropped, settlement *s, const char *sql, error *err)
{
    PGresult *res;

    if (pg_query(&res, s->trial->lane->conn, sql, 0, NULL, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        s->fates[pg_get_int(res, i, 0)] = CONDEMNED;
    *has_dropped |= PQntuples(res) > 0;
    PQclear(res);
    return 0;
}

/* A row that is dropped may have been another's parent. */
static int condemn_parentless(settlement *s, error *err)
{
    PGresult *sweeps;
    int status = 0;

    if (stage(s, err) ||
        pg_query(&sweeps, s->trial->lane->conn, sweeps_sql, 1, &s->plan->table->name, err))
        return -1;
    for (bool has_dropped = true; status == 0 && has_dropped;) {
        has_dropped = false;
        for (int i = 0; status == 0 && i < PQntuples(sweeps); i++)
            status = sweep_once(&has_dropped, s, PQgetvalue(sweeps, i, 0), err);
    }
    PQclear(sweeps);
    return status ? -1 : trial_undo(s->trial, err);
}

static int reject_now(settlement *s, uint64_t number, const error *why, error *err)
{
    s->fates[number] = GONE;
    return s->reject(s->context, s->head.from, s->record.data.data, s->record.data.length, why,
                     err);
}

static int reject_condemned(settlement *s, uint64_t number, error *err)
{
    return s->fates[number] == CONDEMNED ? reject_now(s, number, &s->why, err) : 0;
}

/* Its "line" is its number, so that an error names it. */
static int send_row(settlement *s, uint64_t number, error *err)
{
    line_run place = {0, number + 1, ""};
    payload one;

    if (encode_as_text(&one, s, err))
        return -1;
    one.runs = &place;
    one.input_bytes = 0;
    return lane_send(s->trial->lane, &one, err);
}

/* A row can still fail, on a key that was taken while it waited. */
static int reject_failed(settlement *s, error *err)
{
    uint64_t failed = err->line;
    error why = *err;

    if (!failed || !trial_blames_row(err)) {
        err->line = 0;
        return -1;
    }
    if (trial_undo(s->trial, err))
        return -1;
    if (fseek(s->set->spool, 0, SEEK_SET))
        return fail_spool(err);
    for (uint64_t number = 0; number < failed; number++)
        if (read_next(s, err))
            return -1;
    error_at(&why, s->head.from->name, s->head.line);
    return reject_now(s, failed - 1, &why, err);
}

static int settle(settlement *s, error *err)
{
    if (fseek(s->set->spool, 0, SEEK_SET))
        return fail_spool(err);
    if (read_next(s, err))
        return -1;
    s->plan = s->head.from->plan;
    for (;;) {
        if (condemn_parentless(s, err) || visit_all(s, reject_condemned, err))
            return -1;
        if (visit_all(s, send_row, err) == 0 && lane_end_copy(s->trial->lane, err) == 0)
            return trial_keep(s->trial, err);
        if (reject_failed(s, err))
            return -1;
    }
}

int orphans_settle(orphans *set, trial *t, encoder *enc, orphan_taker reject, void *context,
                   error *err)
{
    settlement s = {.set = set, .trial = t, .encoder = enc, .reject = reject, .context = context};

    if (set->count == 0)
        return 0;
    s.fates = calloc(set->count, sizeof *s.fates);

    int status = s.fates ? settle(&s, err) : error_no_memory(err);
    buffer_free(&s.record.data);
    free(s.fates);
    return status;
}

void orphans_free(orphans *set)
{
    if (set->spool)
        fclose(set->spool);
    *set = (orphans){0};
}
