/* Reads a database's tables back, and compares their rows with the dump's. */
#include <inttypes.h>

#include "formats/base/clock.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"

static const char relations_query[] =
    "SELECT n.nspname, c.relname, c.relkind, c.relispopulated,"
    " pg_relation_size(c.oid) / current_setting('block_size')::int, pn.nspname, p.relname,"
    " x.condition, CASE WHEN $1 THEN (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum)"
    "  FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
    "  AND attgenerated = '') END, c.oid, x.oid IS NOT NULL, c.relispartition"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " LEFT JOIN pg_inherits ON inhrelid = c.oid AND inhseqno = 1"
    " LEFT JOIN pg_class p ON p.oid = inhparent"
    " LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace"
    " LEFT JOIN (SELECT u.* FROM pg_extension, unnest(extconfig, extcondition) u (oid, condition))"
    "  x ON x.oid = c.oid"
    " WHERE c.relkind IN ('r', 'p', 'f', 'm', 'v') AND c.relpersistence <> 't'"
    " AND c.oid >= " FIRST_USER_OID;

static void describe(expected *all, expected_database *db, const PGresult *res, int row)
{
    expected_table *t =
        expected_get_table(all, db, (sql_name){PQgetvalue(res, row, 0), PQgetvalue(res, row, 1)});

    if (!t)
        return;
    t->kind = *PQgetvalue(res, row, 2);
    t->oid = (uint32_t)pg_get_int(res, row, 9);
    t->is_of_extension = pg_get_bool(res, row, 10);
    t->is_populated = pg_get_bool(res, row, 3);
    t->pages = (uint64_t)pg_get_int(res, row, 4);
    if (!PQgetisnull(res, row, 6))
        t->base = expected_get_table(all, db,
                                     (sql_name){PQgetvalue(res, row, 5), PQgetvalue(res, row, 6)});
    t->parent = pg_get_bool(res, row, 11) ? t->base : NULL;
    if (*PQgetvalue(res, row, 7))
        t->condition = arena_text(&all->memory, PQgetvalue(res, row, 7));
    t->stored_columns = arena_text(&all->memory, PQgetvalue(res, row, 8));

    /* Rows that go into a view end up in tables that the dump doesn't name. */
    db->unfollowed += t->kind == 'v' && t->is_by_hand;
}

/* TimescaleDB's own dump gives a hypertable no rows, and has each chunk as a table. */
static int find_hypertables(verifier *v, expected_database *db, pg_conn *conn, error *err)
{
    static const char exists[] = "SELECT FROM pg_extension WHERE extname = 'timescaledb'";
    static const char list[] =
        "SELECT schema_name, table_name FROM _timescaledb_catalog.hypertable";
    PGresult *res;

    if (pg_query(&res, conn, exists, 0, NULL, err))
        return -1;

    bool is_installed = PQntuples(res) > 0;
    PQclear(res);
    if (!is_installed)
        return 0;
    if (pg_query(&res, conn, list, 0, NULL, err))
        return -1;
    for (int row = 0; row < PQntuples(res); row++) {
        sql_name name = {PQgetvalue(res, row, 0), PQgetvalue(res, row, 1)};
        expected_table *t = expected_get_table(&v->expected, db, name);

        if (t)
            t->is_routed = t->dumped.rows > 0;
    }
    PQclear(res);
    return arena_check(&v->expected.memory, err);
}

static int describe_all(verifier *v, expected_database *db, pg_conn *conn, error *err)
{
    const char *wants_columns = v->request->is_full ? "t" : "f";
    PGresult *res;

    if (pg_query(&res, conn, relations_query, 1, &wants_columns, err))
        return -1;
    for (int row = 0; row < PQntuples(res); row++)
        describe(&v->expected, db, res, row);
    PQclear(res);
    return arena_check(&v->expected.memory, err);
}

/* The dump doesn't say where rows go that it loads through a partitioned table. */
static void find_owner(expected_table *t)
{
    for (expected_table *above = t->parent; above; above = above->parent)
        if (above->has_rows)
            t->owner = above;

    expected_table *owner = t->owner;
    if (owner == t || !t->has_rows)
        return;
    expected_add_shape(owner, t->columns, t->encoding);
    row_checksum_add(&owner->dumped, t->dumped);
    owner->is_irregular |= t->is_irregular;
    owner->is_by_hand |= t->is_by_hand;
    owner->damage = owner->damage ? owner->damage : t->damage;
    owner->uncountable = owner->uncountable ? owner->uncountable : t->uncountable;
}

/* If the flags leave data out, a table or a view that gets none need not be empty. */
static bool selects_data(const verifier *v, dump_section section)
{
    const dump_options *parts = v->request->parts;

    return !parts->no_data && (!parts->sections || parts->sections & section);
}

/* Whether the dump says what rows it should have, and no other table answers for them. */
static bool is_judged(const verifier *v, const expected_table *t)
{
    bool must_be_empty = t->is_created && t->kind != 'p' && selects_data(v, SECTION_DATA);

    return t->owner == t && !t->is_view && (t->has_rows || must_be_empty);
}

/* Reading a foreign table would reach another server. */
static const char *why_unread(const expected_table *t)
{
    if (t->kind == 'f')
        return "it is a foreign table";
    return t->kind == 'v' ? "it is a view" : t->uncountable;
}

void tables_quote(buffer *sql, const expected_table *t)
{
    quote_name(sql, t->name.schema);
    buffer_putc(sql, '.');
    quote_name(sql, t->name.name);
}

static const char *only(const expected_table *t)
{
    return t->is_routed ? "" : "ONLY ";
}

void tables_begin_copy(buffer *sql, const expected_table *t)
{
    buffer_printf(sql, "COPY (SELECT %s FROM %s", t->columns ? t->columns : t->stored_columns,
                  only(t));
}

void tables_end_copy(buffer *sql, const expected_table *t)
{
    buffer_puts(sql, ") TO STDOUT");
    if (t->encoding)
        buffer_printf(sql, " (ENCODING '%s')", t->encoding->name);
}

/* Before 14, each range of pages would cost a scan of the whole table. */
static void add_queries(query_batch *list, const expected_table *t, bool is_full, bool can_split)
{
    uint64_t stride = can_split && !t->condition ? query_stride(t->pages) : UINT64_MAX;
    buffer *sql = &list->sql;

    for (uint64_t first = 0;; first += stride) {
        bool is_last = t->pages - first <= stride;

        if (is_full)
            tables_begin_copy(sql, t->owner);
        else
            buffer_printf(sql, "SELECT count(*) FROM %s", only(t));
        tables_quote(sql, t);
        if (t->condition)
            buffer_printf(sql, " %s\n", t->condition);
        if (t->pages > stride)
            buffer_printf(sql, " WHERE ctid >= '(%" PRIu64 ",0)'", first);
        if (!is_last)
            buffer_printf(sql, " AND ctid < '(%" PRIu64 ",0)'", first + stride);
        if (is_full)
            tables_end_copy(sql, t->owner);

        /* A condition goes alone, since one that doesn't parse would fail a whole query. */
        query_batch_add(list,
                        t->condition ? UINT32_MAX
                        : is_last    ? t->pages - first
                                     : stride,
                        t->owner);
        if (is_last)
            return;
    }
}

static int read_back(verifier *v, expected_database *db, pg_conn *conn, error *err)
{
    query_batch list = {0};

    for (const expected_table *t = db->first_table; t; t = t->next)
        if (t->kind == 'r' && is_judged(v, t->owner) && !why_unread(t->owner))
            add_queries(&list, t, v->request->is_full, pg_version(conn) >= 140000);

    int status = query_batch_run(&list, v, db, err);
    for (size_t i = 0; status == 0 && i < list.count; i++) {
        const batched_query *p = &list.items[i];
        expected_table *t = p->subject;

        row_checksum_add(&t->found, p->found);
        if (p->failure.message && !t->unread.message) {
            t->unread = p->failure;
            t->unread.message = arena_text(&v->expected.memory, p->failure.message);
        }
    }
    query_batch_free(&list);
    return status ? -1 : arena_check(&v->expected.memory, err);
}

/* Where it isn't a drill's, a table that pg_dump only fills must have just the dump's rows. */
static bool may_have_more(const verifier *v, const expected_table *t)
{
    return !t->is_created && (!v->request->is_read_only || t->is_of_extension || t->is_by_hand);
}

/* True if the table has as many rows as the dump. Otherwise it tells the finding what is amiss. */
static bool compare_counts(const verifier *v, verify_finding *f, const expected_database *db,
                           const expected_table *t)
{
    subject about = subject_of_table(db, t);
    uint64_t wanted = t->dumped.rows, found = t->found.rows;
    const char *rows = wanted == 1 ? "row" : "rows";

    if (t->damage)
        finding_remark(f, REMARK_DIFFERS, about, "its data in the dump is damaged: %s", t->damage);
    else if (!t->kind)
        finding_remark(f, REMARK_DIFFERS, about, "expected %" PRIu64 " %s, found no table", wanted,
                       rows);
    else if (why_unread(t))
        finding_remark(f, REMARK_UNCHECKED, about, "%s", why_unread(t));
    else if (t->unread.message)
        finding_saved_error(f, about, &t->unread);
    else if (found > wanted && may_have_more(v, t))
        finding_remark(f, REMARK_UNCHECKED, about,
                       "the dump adds %" PRIu64
                       " %s to a table that it didn't create; found %" PRIu64,
                       wanted, rows, found);
    else if (found != wanted)
        finding_remark(f, REMARK_DIFFERS, about, "expected %" PRIu64 " %s, found %" PRIu64, wanted,
                       rows, found);
    else
        return true;
    return false;
}

static void check_view(verifier *v, const expected_database *db, const expected_table *t)
{
    const char *found = !t->kind ? "no view" : t->is_populated ? "populated" : "not populated";

    v->counts.views++;
    v->rows.checked++;
    if (t->is_populated != t->is_refreshed || !t->kind)
        finding_remark(&v->rows, REMARK_DIFFERS, subject_of_table(db, t), "expected %s, found %s",
                       t->is_refreshed ? "populated" : "not populated", found);
}

/* The columns that a person leaves out get defaults, which the dump doesn't tell. */
static bool is_comparable(const expected_table *t)
{
    return !(t->is_by_hand && t->is_irregular);
}

static void check_rows(verifier *v, const expected_database *db, expected_table *t)
{
    uint64_t unchecked = v->rows.counts[REMARK_UNCHECKED];

    if (compare_counts(v, &v->rows, db, t))
        t->is_disputed = v->request->is_full && is_comparable(t) &&
                         (t->is_irregular || !row_checksum_equals(t->dumped, t->found));
    if (unchecked == v->rows.counts[REMARK_UNCHECKED]) {
        v->rows.checked++;
        v->counts.tables++;
        v->counts.rows += t->dumped.rows;
    }
}

/* A query of one of the dump's tables would return its rows too. */
static void check_extra_child(verifier *v, const expected_database *db, const expected_table *t)
{
    const expected_table *above = t->base;

    while (above && !above->is_created)
        above = above->base;
    if (above && !above->is_routed && t->pages && t->owner == t && selects_data(v, SECTION_DATA))
        finding_remark(&v->rows, REMARK_UNCHECKED, subject_of_table(db, t),
                       "it is not in the dump, but adds its rows to those of %s", above->name.name);
}

int tables_read(verifier *v, expected_database *db, error *err)
{
    double started = clock_now();
    pg_conn *conn;

    if (!db->first_table)
        return 0;
    if (verifier_connect(&conn, v, db, err) || describe_all(v, db, conn, err) ||
        find_hypertables(v, db, conn, err))
        return -1;
    for (expected_table *t = db->first_table; t; t = t->next)
        find_owner(t);
    if (read_back(v, db, conn, err))
        return -1;
    for (expected_table *t = db->first_table; t; t = t->next) {
        if (t->is_view && (t->is_refreshed || selects_data(v, SECTION_POST_DATA)))
            check_view(v, db, t);
        else if (is_judged(v, t))
            check_rows(v, db, t);
        else if (!t->is_created && !t->has_rows)
            check_extra_child(v, db, t);
    }
    (v->request->is_full ? &v->contents : &v->rows)->seconds += clock_now() - started;
    return 0;
}

static void check_contents(verifier *v, const expected_database *db, const expected_table *t)
{
    verify_finding *f = &v->contents;
    subject about = subject_of_table(db, t);
    row_checksum wanted = t->is_disputed ? t->reparsed : t->dumped;

    /* A person's value may be 'now', or depend on a setting that isn't followed. */
    remark_kind difference = t->is_by_hand ? REMARK_DOUBTFUL : REMARK_DIFFERS;

    if (!is_comparable(t)) {
        finding_remark(f, REMARK_UNCHECKED, about, "the script may leave columns to defaults");
    } else if (t->unparsed.message) {
        bool is_bad_data = sqlstate_in_class(t->unparsed.sqlstate, SQLCLASS_DATA);

        finding_remark(f, is_bad_data ? difference : REMARK_UNCHECKED, about,
                       "the server could not parse the dump's rows again: %s", t->unparsed.message);
    } else {
        f->checked++;
        ++*(t->is_disputed ? &v->counts.by_reparsing : &v->counts.by_bytes);
        if (!row_checksum_equals(wanted, t->found))
            finding_remark(f, difference, about,
                           "expected checksum %016" PRIx64 ", found %016" PRIx64, wanted.high,
                           t->found.high);
    }
}

void tables_check_contents(verifier *v, const expected_database *db)
{
    for (const expected_table *t = db->first_table; t; t = t->next)
        if (is_judged(v, t) && compare_counts(v, &v->contents, db, t))
            check_contents(v, db, t);
}
