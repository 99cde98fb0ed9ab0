#include "loader/load/rejects/orphans.h"

#include <errno.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/load/rejects/toposort.h"
#include "loader/pg/copy.h"
#include "loader/pg/sqlstate.h"

/* In the spool, it is followed by the record, and the reason's message, detail and column. */
typedef struct spooled {
    input_file *from;
    uint64_t line;
    size_t lengths[4];
} spooled;

typedef struct orphan {
    off_t offset; /* in the spool */
    size_t elder; /* 1 + the last before it with the same key, or 0 */
    bool has_heir, is_settled;
} orphan;

typedef struct settlement {
    orphans *set;
    savepoint *savepoint;
    encoder *encoder;
    orphan_taker reject;
    void *context;

    arena memory;
    const copy_plan *plan;
    orphan *all;
    toposort order;
    size_t *piece; /* the rows to try next */
    size_t piece_length;
    bool has_changed; /* in this pass, in a way that may help a row that failed */

    /* The one that was read last. */
    spooled head;
    batch record;
    error why;
} settlement;

/*
 * A query for each of the table's keys to itself whose columns are all loaded. It links a row to
 * the last waiting row that could be its parent, and (marked true) to the one before it with its
 * key.
 */
static const char links_sql[] =
    "SELECT DISTINCT pg_catalog.format('WITH wanted AS (SELECT * FROM pg_temp.pghaul_orphan c"
    "   WHERE NOT EXISTS (SELECT FROM %1$s p WHERE (%2$s) = (%3$s)))"
    "  SELECT c.pghaul_number, p.pghaul_number, false FROM wanted c JOIN (SELECT %2$s,"
    "   max(pghaul_number) AS pghaul_number FROM pg_temp.pghaul_orphan p GROUP BY %2$s) p"
    "   ON (%2$s) = (%3$s)"
    "  UNION ALL SELECT pghaul_number,"
    "   lag(pghaul_number) OVER (PARTITION BY %2$s ORDER BY pghaul_number), true"
    "   FROM pg_temp.pghaul_orphan p WHERE (%2$s) IS NOT NULL', parent, theirs, mine)"
    " FROM (SELECT CASE r.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END"
    "   || r.oid::pg_catalog.regclass::pg_catalog.text AS parent,"
    "  pg_catalog.string_agg('c.' || pg_catalog.quote_ident(c.attname), ', ' ORDER BY n) AS mine,"
    "  pg_catalog.string_agg('p.' || pg_catalog.quote_ident(p.attname), ', ' ORDER BY n) AS theirs"
    "  FROM (SELECT $1::pg_catalog.regclass::pg_catalog.oid || ARRAY(SELECT relid::pg_catalog.oid"
    "    FROM pg_catalog.pg_partition_tree($1) UNION SELECT relid::pg_catalog.oid"
    "    FROM pg_catalog.pg_partition_ancestors($1)), ARRAY(SELECT attname"
    "    FROM pg_catalog.pg_attribute WHERE attrelid = "
    "'pg_temp.pghaul_orphan'::pg_catalog.regclass)"
    "    OFFSET 0) AS known (family, staged),"
    "   pg_catalog.pg_constraint k, pg_catalog.generate_subscripts(k.conkey, 1) AS n,"
    "   pg_catalog.pg_class r, pg_catalog.pg_attribute c, pg_catalog.pg_attribute p"
    "  WHERE k.contype = 'f' AND k.conparentid = 0 AND r.oid = k.confrelid"
    "   AND k.conrelid = ANY (family) AND k.confrelid = ANY (family)"
    "   AND (c.attrelid, c.attnum) = (k.conrelid, k.conkey[n])"
    "   AND (p.attrelid, p.attnum) = (k.confrelid, k.confkey[n]) GROUP BY k.oid, 1"
    "  HAVING pg_catalog.bool_and(c.attname = ANY (staged) AND p.attname = ANY (staged))) AS keys";

/* The spool */

static int fail_spool(error *err)
{
    return error_system(err, errno, "could not use a temporary file");
}

static int write_entry(FILE *spool, input_file *from, const row_place *place, const error *why,
                       error *err)
{
    const char *texts[] = {place->raw, why->message, why->detail, why->column};
    spooled head = {from, place->line, {place->raw_length}};

    for (size_t i = 1; i < COUNT_OF(texts); i++)
        head.lengths[i] = strlen(texts[i]);
    if (fwrite(&head, sizeof head, 1, spool) != 1)
        return fail_spool(err);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (fwrite(texts[i], 1, head.lengths[i], spool) != head.lengths[i])
            return fail_spool(err);
    return 0;
}

int orphans_add(orphans *set, input_file *from, const row_place *place, const error *why,
                error *err)
{
    if (!set->spool && !(set->spool = tmpfile()))
        return fail_spool(err);
    set->count++;
    return write_entry(set->spool, from, place, why, err);
}

static int read_orphan(settlement *s, size_t number, error *err)
{
    FILE *spool = s->set->spool;
    const size_t *lengths = s->head.lengths;
    buffer *data = &s->record.data;

    if (fseeko(spool, s->all[number].offset, SEEK_SET) ||
        fread(&s->head, sizeof s->head, 1, spool) != 1)
        return fail_spool(err);
    buffer_clear(data);
    if (!buffer_reserve(data, lengths[0]))
        return error_no_memory(err);

    char *texts[] = {data->data, s->why.message, s->why.detail, s->why.column};
    s->why = (error){0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (fread(texts[i], 1, lengths[i], spool) != lengths[i])
            return fail_spool(err);
    data->length = lengths[0];
    s->record.first_line = s->head.line;
    s->record.records = 1;
    return 0;
}

/* Of a row with two parents, the one that was missing at first may have come since. */
static int update_reason(settlement *s, size_t number, const error *why, error *err)
{
    FILE *spool = s->set->spool;

    if (read_orphan(s, number, err))
        return -1;
    if (strcmp(why->message, s->why.message) == 0)
        return 0;
    if (fseeko(spool, 0, SEEK_END))
        return fail_spool(err);
    s->all[number].offset = ftello(spool);

    row_place place = {0, s->record.data.data, s->record.data.length, s->head.line};
    return write_entry(spool, s->head.from, &place, why, err);
}

/* One COPY can't mix formats, so every row is text. */
static int encode_as_text(encoded_batch *out, settlement *s, error *err)
{
    const input_file *from = s->head.from;
    copy_plan plan = *from->plan;
    input_file as_text = source_with_plan(from, &plan);

    plan.wire = WIRE_TEXT;
    int status = encode_batch(out, s->encoder, &s->record, &as_text, err);
    out->plan = s->plan;
    return status;
}

/* Who needs whom */

/* It also finds where the next one starts. */
static int staging_row(settlement *s, size_t number, error *err)
{
    pg_conn *conn = s->savepoint->writer->conn;
    char start[24];
    encoded_batch one;

    if (read_orphan(s, number, err))
        return -1;
    s->all[number + 1].offset = ftello(s->set->spool);
    snprintf(start, sizeof start, "%zu\t", number);
    if (encode_as_text(&one, s, err) || pg_copy_put(conn, start, strlen(start), err))
        return -1;
    return pg_copy_put(conn, one.data, one.length, err);
}

static int staging(settlement *s, error *err)
{
    const copy_plan *plan = s->plan;
    copy_writer *writer = s->savepoint->writer;
    uint64_t rows;

    buffer_clear(&writer->sql);
    buffer_puts(&writer->sql,
                "CREATE TABLE pg_temp.pghaul_orphan AS SELECT 0::bigint AS pghaul_number");
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&writer->sql, ", %s", plan->columns[i].info->quoted);
    buffer_printf(&writer->sql, " FROM %s WITH NO DATA; COPY pg_temp.pghaul_orphan FROM STDIN",
                  plan->table->name);
    if (plan->charset)
        buffer_printf(&writer->sql, " (ENCODING '%s')", plan->charset->name);
    buffer_puts(&writer->sql, "; ANALYZE pg_temp.pghaul_orphan");
    if (buffer_check(&writer->sql, err) ||
        pg_copy_begin(writer->conn, buffer_text(&writer->sql), err))
        return -1;
    for (size_t number = 0; number < s->set->count; number++)
        if (staging_row(s, number, err))
            return -1;
    return pg_copy_end(&rows, &writer->context, writer->conn, err);
}

static int add_links(buffer *links, settlement *s, const char *sql, error *err)
{
    PGresult *res;

    if (pg_query(&res, s->savepoint->writer->conn, sql, 0, NULL, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++) {
        if (PQgetisnull(res, i, 1))
            continue;

        edge link = {(size_t)pg_get_int(res, i, 0), (size_t)pg_get_int(res, i, 1)};
        buffer_append(links, &link, sizeof link);
        if (pg_get_bool(res, i, 2)) {
            s->all[link.row].elder = link.needs + 1;
            s->all[link.needs].has_heir = true;
        }
    }
    PQclear(res);
    return buffer_check(links, err);
}

/* The server compares the keys, since only it knows which spellings are equal. */
static int find_order(settlement *s, error *err)
{
    buffer links = {0};
    PGresult *queries;
    int status = 0;

    if (staging(s, err) ||
        pg_query(&queries, s->savepoint->writer->conn, links_sql, 1, &s->plan->table->name, err))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(queries); i++)
        status = add_links(&links, s, PQgetvalue(queries, i, 0), err);
    PQclear(queries);
    if (status == 0)
        status = toposort_build(&s->order, &s->memory, s->set->count,
                                (const edge *)(const void *)links.data, links.length / sizeof(edge),
                                err);
    buffer_free(&links);
    return status ? -1 : savepoint_undo(s->savepoint, err);
}

/* Trying again */

/* `why` is NULL for the reason in the spool. */
static int reject_now(settlement *s, size_t number, const error *why, error *err)
{
    if (read_orphan(s, number, err))
        return -1;
    if (why)
        s->why = *why;
    error_at(&s->why, s->head.from->name, s->head.line);
    s->all[number].is_settled = true;
    s->has_changed |= s->all[number].has_heir;
    return s->reject(s->context, s->head.from, s->record.data.data, s->record.data.length, &s->why,
                     err);
}

/* Its "line" is its number, from 1, so that an error names it. */
static int send_row(settlement *s, size_t number, error *err)
{
    line_run place = {0, number + 1, ""};
    encoded_batch one;

    if (read_orphan(s, number, err) || encode_as_text(&one, s, err))
        return -1;
    one.runs = &place;
    one.input_bytes = 0;
    return copy_writer_send(s->savepoint->writer, &one, err);
}

/* Loads all the rows or none. If it is none, *err is why. */
static int try_rows(bool *is_loaded, settlement *s, const size_t *rows, size_t count, error *err)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < count; i++)
        status = send_row(s, rows[i], err);
    *is_loaded = status == 0 && copy_writer_end_copy(s->savepoint->writer, err) == 0;
    if (!*is_loaded)
        return sqlstate_blames_row(err) ? savepoint_undo(s->savepoint, err) : error_at(err, "", 0);
    for (size_t i = 0; i < count; i++)
        s->all[rows[i]].is_settled = s->has_changed = true;
    return count ? savepoint_keep(s->savepoint, err) : 0;
}

/* A row can also fail on a key that was taken while it waited, and that is final. */
static int try_alone(settlement *s, size_t number, error *err)
{
    bool is_loaded;

    if (try_rows(&is_loaded, s, &number, 1, err))
        return -1;
    if (is_loaded)
        return 0;
    return savepoint_lacks_parent(err) ? update_reason(s, number, err, err)
                                       : reject_now(s, number, err, err);
}

/* Within a cycle, a row stands back while an earlier one with its key has a chance. */
static bool stands_back(const settlement *s, size_t number)
{
    size_t elder = s->all[number].elder;

    return elder && !s->all[elder - 1].is_settled &&
           s->order.group_of[elder - 1] == s->order.group_of[number];
}

static void gather(settlement *s, size_t first, size_t count)
{
    s->piece_length = 0;
    for (size_t at = s->order.starts[first]; at < s->order.starts[first + count]; at++) {
        size_t number = s->order.rows[at];

        if (!s->all[number].is_settled && !(count == 1 && stands_back(s, number)))
            s->piece[s->piece_length++] = number;
    }
}

/* What is left of a cycle is tried row by row, so that each gets a reason of its own. */
static int try_group(bool *is_loaded, settlement *s, size_t group, error *err)
{
    gather(s, group, 1);
    if (s->piece_length > 1) {
        if (try_rows(is_loaded, s, s->piece, s->piece_length, err))
            return -1;
        if (!*is_loaded && err->line && !savepoint_lacks_parent(err) &&
            reject_now(s, (size_t)err->line - 1, err, err))
            return -1;
    }

    result_table before = s->savepoint->writer->pending;
    size_t tried = 0;
    for (size_t at = s->order.starts[group]; at < s->order.starts[group + 1]; at++) {
        if (s->all[s->order.rows[at]].is_settled)
            continue;
        if (try_alone(s, s->order.rows[at], err))
            return -1;
        tried++;
    }
    *is_loaded = s->savepoint->writer->pending.rows - before.rows == tried;
    return 0;
}

/* Any run of groups can stand once those before it do. Runs halve on failure, and double. */
static int make_pass(settlement *s, error *err)
{
    size_t total = s->order.group_count;
    size_t stride = total;

    for (size_t at = 0; at < total;) {
        size_t count = stride < total - at ? stride : total - at;
        bool is_loaded;

        if (count > 1)
            gather(s, at, count);
        if (count > 1 ? try_rows(&is_loaded, s, s->piece, s->piece_length, err)
                      : try_group(&is_loaded, s, at, err))
            return -1;
        if (is_loaded || count == 1)
            at += count;
        stride = is_loaded ? 2 * count : (count + 1) / 2;
    }
    return 0;
}

/* One pass loads all that can stand, unless a default or a trigger makes the keys. */
static int settle(settlement *s, error *err)
{
    if (read_orphan(s, 0, err))
        return -1;
    s->plan = s->head.from->plan;
    if (find_order(s, err))
        return -1;
    do {
        s->has_changed = false;
        if (make_pass(s, err))
            return -1;
    } while (s->has_changed);
    for (size_t number = 0; number < s->set->count; number++)
        if (!s->all[number].is_settled && reject_now(s, number, NULL, err))
            return -1;
    return 0;
}

int orphans_settle(orphans *set, savepoint *point, encoder *enc, orphan_taker reject, void *context,
                   error *err)
{
    settlement s = {
        .set = set, .savepoint = point, .encoder = enc, .reject = reject, .context = context};

    if (set->count == 0)
        return 0;
    s.all = arena_alloc(&s.memory, set->count + 1, sizeof *s.all);
    s.piece = arena_alloc(&s.memory, set->count, sizeof *s.piece);

    int status = arena_check(&s.memory, err) ? -1 : settle(&s, err);
    buffer_free(&s.record.data);
    arena_free(&s.memory);
    return status;
}

void orphans_free(orphans *set)
{
    if (set->spool)
        fclose(set->spool);
    *set = (orphans){0};
}
