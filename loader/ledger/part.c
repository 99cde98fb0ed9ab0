/* A ledger's parts: writing one with each commit, and reading them all at a resume. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/ledger/store.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/liveness_lock.h"

/* Writing */

void ledger_part_add(ledger_part *part, ledger_range range)
{
    buffer_append(&part->ranges, &range, sizeof range);
}

void ledger_part_add_summed(ledger_part *part, ledger_range range)
{
    ledger_range *last = part->ranges.length
                             ? (ledger_range *)(void *)(part->ranges.data + part->ranges.length) - 1
                             : NULL;

    if (!last || last->unit != range.unit || last->first + last->count != range.first) {
        ledger_part_add(part, range);
        return;
    }
    last->count += range.count;
    last->hash += range.hash;
}

void ledger_part_add_table(ledger_part *part, const char *name)
{
    buffer_puts(&part->tables, part->tables.length ? ", " : "");
    buffer_puts(&part->tables, "pg_catalog.to_regclass(");
    quote_literal(&part->tables, name);
    buffer_putc(&part->tables, ')');
}

static void write_ranges(buffer *sql, const buffer *ranges, uint64_t first_unit)
{
    const ledger_range *all = (const ledger_range *)(const void *)ranges->data;

    buffer_puts(sql, "'{");
    for (size_t i = 0; i < ranges->length / sizeof *all; i++)
        buffer_printf(sql, "%s{%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRId64 "}", i ? "," : "",
                      first_unit + all[i].unit, all[i].first, all[i].count, (int64_t)all[i].hash);
    buffer_puts(sql, "}'");
}

static void write_storage(buffer *sql, buffer *tables)
{
    if (!tables->length)
        buffer_puts(sql, "NULL");
    else
        buffer_printf(sql,
                      "ARRAY(SELECT ARRAY[oid, relfilenode] FROM pg_catalog.pg_class"
                      " WHERE oid IN (%s))",
                      buffer_text(tables));
}

static void write_bytes(buffer *sql, const buffer *bytes)
{
    static const char digits[] = "0123456789abcdef";

    if (!bytes->length) {
        buffer_puts(sql, "NULL");
        return;
    }
    buffer_puts(sql, "E'\\\\x");
    for (size_t i = 0; i < bytes->length; i++) {
        unsigned char byte = (unsigned char)bytes->data[i];

        buffer_append(sql, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
    buffer_putc(sql, '\'');
}

/* Where the attempt is no longer this one, the subquery gives NULL, which the column refuses. */
void ledger_part_write(buffer *sql, ledger_part *part, const ledger *lg)
{
    assert(ledger_is_kept(lg));

    const result_table *counts = &part->counts;
    const char *schema = lg->place->schema;

    buffer_printf(sql,
                  "INSERT INTO %s.pghaul_part VALUES ((SELECT number FROM %s.pghaul_run"
                  " WHERE number = %" PRIu64 " AND attempt = %" PRIu64 " FOR SHARE), %" PRIu64 ", ",
                  schema, schema, lg->place->number, liveness_lock_attempt(lg->run),
                  lg->run->recovery.process);
    write_ranges(sql, &part->ranges, lg->first_unit);
    buffer_printf(sql, ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", ", counts->rows,
                  counts->rejected, counts->skipped, counts->bytes);
    write_storage(sql, &part->tables);
    buffer_puts(sql, ", ");
    write_bytes(sql, &part->rejects);
    buffer_putc(sql, ')');
    sql->broken |= part->ranges.broken || part->tables.broken || part->rejects.broken;
    ledger_part_clear(part);
}

void ledger_part_clear(ledger_part *part)
{
    buffer_clear(&part->ranges);
    buffer_clear(&part->tables);
    buffer_clear(&part->rejects);
    part->counts = (result_table){0};
}

void ledger_part_free(ledger_part *part)
{
    buffer_free(&part->ranges);
    buffer_free(&part->tables);
    buffer_free(&part->rejects);
}

bool ledger_explain(error *err)
{
    if (!sqlstate_is(err, SQLSTATE_NOT_NULL) || strcmp(err->column, "run") != 0)
        return false;
    error_set(err, "another run has taken this one's ledger over");
    return true;
}

int ledger_note_storage(const ledger *lg, uint32_t table, pg_conn *conn, error *err)
{
    char oid[12];

    snprintf(oid, sizeof oid, "%" PRIu32, table);
    return ledger_note_storages(lg, oid, conn, err);
}

int ledger_note_storages(const ledger *lg, const char *tables, pg_conn *conn, error *err)
{
    ledger_part part = {0};
    buffer sql = {0};

    buffer_printf(
        &part.tables,
        "SELECT COALESCE(relid::pg_catalog.oid, id) FROM pg_catalog.unnest("
        "'{%s}'::pg_catalog.oid[]) AS id LEFT JOIN pg_catalog.pg_partition_tree(id) ON true",
        tables);
    ledger_part_write(&sql, &part, lg);

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    ledger_part_free(&part);
    return status;
}

/* Those loads get a part whose storage no table has. */
int ledger_note_deletion(const ledger *lg, uint32_t table, pg_conn *conn, error *err)
{
    if (!ledger_is_kept(lg))
        return 0;

    const char *s = lg->place->schema;
    return pg_executef(
        conn, err,
        "INSERT INTO %s.pghaul_part (run, ranges, storage) SELECT number, '{}',"
        " '{{%" PRIu32 ",0}}' FROM %s.pghaul_run WHERE command = 'load' AND (mark = %" PRIu32
        " OR number <> %" PRIu64 " AND '%" PRIu32 "' = ANY (pg_catalog.string_to_array("
        "pg_catalog.split_part(target, '%s', 2), ',')))"
        " AND EXISTS (SELECT FROM %s.pghaul_part WHERE run = number AND ranges[1][1] > 0)",
        s, table, s, table, lg->place->number, table, BEFORE_OIDS, s);
}

int ledger_forget_storage(const ledger *lg, pg_conn *conn, error *err)
{
    if (!ledger_is_kept(lg))
        return 0;
    return pg_executef(conn, err,
                       "BEGIN READ WRITE; UPDATE %s.pghaul_part SET storage = NULL"
                       " WHERE run = %" PRIu64 " AND storage IS NOT NULL; COMMIT",
                       lg->place->schema, lg->place->number);
}

/* Reading */

#define RECORDED_STORAGE                                                                           \
    " FROM (SELECT DISTINCT storage[i][1] AS id, storage[i][2] AS node FROM %s.pghaul_part,"       \
    "  pg_catalog.generate_subscripts(storage, 1) AS i WHERE run = %" PRIu64 ") AS was"            \
    " LEFT JOIN pg_catalog.pg_class c ON c.oid = id"

/* The catalog doesn't tell a TRUNCATE from a VACUUM FULL. */
int ledger_review_storage(const ledger *lg, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT c.oid::pg_catalog.regclass" RECORDED_STORAGE
                  " WHERE c.relfilenode <> node LIMIT 1",
                  lg->place->schema, lg->place->number))
        return -1;
    if (PQntuples(res))
        run_warn(lg->run,
                 "someone truncated, replaced or rewrote %s during the load, so rows that were "
                 "committed before that may be gone",
                 PQgetvalue(res, 0, 0));
    PQclear(res);
    return 0;
}

/* A crash empties every unlogged table, and so the witness along with the target. */
int ledger_check_storage(const ledger *lg, pg_conn *conn, error *err)
{
    const ledger_location *place = lg->place;
    char mark[24];
    PGresult *res;

    snprintf(mark, sizeof mark, "%" PRIu64, lg->is_load ? lg->mark : 0);
    if (pg_queryf(
            &res, conn, err,
            "SELECT c.oid::pg_catalog.regclass, c.relfilenode = node, is_detached" RECORDED_STORAGE
            ", LATERAL (SELECT NOT '{%s}'::bigint[] && ARRAY(SELECT %s id::bigint UNION ALL"
            "  SELECT relid::pg_catalog.oid::bigint FROM "
            "pg_catalog.pg_partition_ancestors(c.oid))) AS d (is_detached)"
            " WHERE is_detached OR c.relfilenode IS DISTINCT FROM node OR c.relpersistence = 'u' "
            "AND NOT EXISTS ("
            " SELECT FROM %s.pghaul_witness WHERE run = %" PRIu64 ") LIMIT 1",
            place->schema, place->number, lg->oids ? lg->oids : mark,
            lg->oids ? "" : "0 UNION ALL SELECT", place->schema, place->number))
        return -1;

    bool is_lost = PQntuples(res) > 0;
    if (is_lost && PQgetisnull(res, 0, 0))
        error_set(err, "a table that it had loaded has been dropped or recreated");
    else if (is_lost && pg_get_bool(res, 0, 2) && lg->oids)
        error_set(err, "it was loading %s, which has been renamed or detached",
                  PQgetvalue(res, 0, 0));
    else if (is_lost && pg_get_bool(res, 0, 2))
        error_set(err, "partition %s has been detached", PQgetvalue(res, 0, 0));
    else if (is_lost && pg_get_bool(res, 0, 1))
        error_set(err, "%s is unlogged, and a crash of the server has emptied it",
                  PQgetvalue(res, 0, 0));
    else if (is_lost)
        error_set(err, "%s has been truncated, replaced or rewritten", PQgetvalue(res, 0, 0));
    PQclear(res);
    if (is_lost)
        return ledger_refuse(err);
    return pg_executef(conn, err,
                       "INSERT INTO %s.pghaul_witness SELECT %" PRIu64
                       " EXCEPT TABLE %s.pghaul_witness",
                       place->schema, place->number, place->schema);
}

static void read_ranges(buffer *ranges, const char *text, bool is_ours)
{
    uint64_t numbers[4];
    size_t count = 0;
    char *end;

    for (; *(text += strcspn(text, "-0123456789")); text = end) {
        numbers[count++] = (uint64_t)strtoll(text, &end, 10);
        end += end == text;
        if (count == 4) {
            ledger_range range = {numbers[0], numbers[1], numbers[2], numbers[3], is_ours};

            buffer_append(ranges, &range, sizeof range);
            count = 0;
        }
    }
}

static int compare_ranges(const void *one, const void *other)
{
    const ledger_range *a = one;
    const ledger_range *b = other;

    if (a->unit != b->unit)
        return a->unit < b->unit ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

/* All the ranges of one part are in the same share. */
#define OF_SHARE " AND (%" PRIu64 " = 0 OR ranges[1][1] - %" PRIu64 " BETWEEN 0 AND %" PRIu64 ")"
#define SHARE_OF(lg) (lg)->first_unit, (lg)->first_unit, LEDGER_SHARE_UNITS - 1

static int read_parts(ledger *lg, pg_conn *conn, error *err)
{
    buffer ranges = {0};
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT process, ranges, rows, rejected, skipped, bytes FROM %s.pghaul_part"
                  " WHERE run = %" PRIu64 OF_SHARE,
                  lg->place->schema, lg->place->number, SHARE_OF(lg)))
        return -1;
    for (int i = 0; i < PQntuples(res); i++) {
        bool is_ours = (uint64_t)pg_get_int(res, i, 0) == lg->run->recovery.process;
        result_table counts = {
            .rows = (uint64_t)pg_get_int(res, i, 2),
            .rejected = (uint64_t)pg_get_int(res, i, 3),
            .skipped = (uint64_t)pg_get_int(res, i, 4),
            .bytes = (uint64_t)pg_get_int(res, i, 5),
        };

        read_ranges(&ranges, PQgetvalue(res, i, 1), is_ours);
        result_table_add(is_ours ? &lg->ours : &lg->earlier, &counts);
    }
    PQclear(res);
    lg->ranges = (ledger_range *)(void *)ranges.data;
    lg->range_count = ranges.length / sizeof *lg->ranges;
    if (lg->range_count)
        qsort(lg->ranges, lg->range_count, sizeof *lg->ranges, compare_ranges);
    return buffer_check(&ranges, err);
}

int store_read_parts(ledger *lg, pg_conn *conn, error *err)
{
    return ledger_check_storage(lg, conn, err) ? -1 : read_parts(lg, conn, err);
}

static size_t first_of_unit(const ledger *lg, uint64_t unit)
{
    size_t low = 0;

    for (size_t high = lg->range_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (lg->ranges[middle].unit < unit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t ledger_count_share(const ledger *whole, uint64_t first_unit)
{
    return first_of_unit(whole, first_unit + LEDGER_SHARE_UNITS) - first_of_unit(whole, first_unit);
}

int ledger_open_share(ledger *out, const ledger *whole, uint64_t first_unit, pg_conn *conn,
                      error *err)
{
    *out = (ledger){.state = ledger_is_kept(whole) ? LEDGER_NEW : LEDGER_NONE,
                    .run = whole->run,
                    .place = whole->place,
                    .first_unit = first_unit};
    if (!ledger_count_share(whole, first_unit))
        return 0;
    out->state = LEDGER_RESUMED;
    if (read_parts(out, conn, err))
        return -1;
    for (size_t i = 0; i < out->range_count; i++)
        out->ranges[i].unit -= first_unit;
    return 0;
}

const ledger_range *ledger_find(size_t *count, const ledger *lg, uint64_t unit)
{
    size_t first = first_of_unit(lg, unit);

    *count = first_of_unit(lg, unit + 1) - first;
    return *count ? &lg->ranges[first] : NULL;
}

/* They come through a cursor, since there may be more of them than memory holds. */
int ledger_read_rejects(const ledger *lg, pg_conn *conn,
                        int (*take)(const char *data, size_t length, void *context, error *err),
                        void *context, error *err)
{
    PGresult *res;
    int status = 0;

    if (pg_executef(conn, err,
                    "%sDECLARE pghaul BINARY CURSOR FOR SELECT rejects FROM %s.pghaul_part"
                    " WHERE run = %" PRIu64 " AND rejects IS NOT NULL" OF_SHARE,
                    conn->has_outer_transaction ? "" : "BEGIN; ", lg->place->schema,
                    lg->place->number, SHARE_OF(lg)))
        return -1;
    for (int count = 1; status == 0 && count;) {
        if (pg_query(&res, conn, "FETCH 16 FROM pghaul", 0, NULL, err))
            return -1;
        count = PQntuples(res);
        for (int i = 0; status == 0 && i < count; i++)
            status = take(PQgetvalue(res, i, 0), (size_t)PQgetlength(res, i, 0), context, err);
        PQclear(res);
    }
    return status ? -1
                  : pg_execute(conn, conn->has_outer_transaction ? "CLOSE pghaul" : "COMMIT", err);
}
