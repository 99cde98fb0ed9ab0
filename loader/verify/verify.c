#include "loader/verify/verify.h"

#include <inttypes.h>

#include "formats/base/clock.h"
#include "loader/verify/private.h"

static void add_count(buffer *out, const char *before, uint64_t count, const char *one,
                      const char *many)
{
    buffer_printf(out, "%s%" PRIu64 " %s", before, count, count == 1 ? one : many);
}

static void add_unfollowed(buffer *out, const verifier *v)
{
    uint64_t count = 0;

    for (const expected_database *db = v->expected.first; db; db = db->next)
        count += db->unfollowed;
    if (count)
        add_count(out, "; the script has ", count, "statement whose effect is not known",
                  "statements whose effects are not known");
}

static int conclude_rows(verifier *v, buffer *text, error *err)
{
    add_count(text, "", v->counts.rows, "row", "rows");
    add_count(text, " in ", v->counts.tables, "table", "tables");
    if (v->counts.views)
        add_count(text, ", ", v->counts.views, "materialized view", "materialized views");
    if (v->counts.blobs)
        add_count(text, ", ", v->counts.blobs, "large object", "large objects");
    add_unfollowed(text, v);
    return finding_conclude(&v->rows, v->run, "rows", "row counts", text, err);
}

/* A backup job that is aimed at the wrong database makes a dump that passes every comparison. */
static void warn_of_emptiness(verifier *v, bool is_sure)
{
    result_add_check(
        run_lock(v->run),
        &(result_check){
            .kind = "objects",
            .name = "objects",
            .outcome = CHECK_WARNING,
            .detail =
                is_sure
                    ? "the dump has no objects and no rows; check that it is of the right database"
                    : "the script has no objects and no rows that pghaul knows of, so nothing was "
                      "compared"});
    run_unlock(v->run);
}

static int conclude_objects(verifier *v, buffer *text, error *err)
{
    bool is_empty = !v->objects.checked && !v->counts.blobs;
    uint64_t unnamed = 0, unfollowed = 0;

    for (const expected_database *db = v->expected.first; db; db = db->next) {
        unnamed += db->unnamed;
        unfollowed += db->unfollowed;
        is_empty &= !db->unnamed && !db->first_table && !db->first_sequence;
    }
    if (is_empty) {
        warn_of_emptiness(v, !unfollowed);
        return 0;
    }
    add_count(text, "", v->objects.checked, "object", "objects");
    if (unnamed)
        buffer_printf(text, ", and %" PRIu64 " more that could not be looked up by name", unnamed);
    add_unfollowed(text, v);
    return finding_conclude(&v->objects, v->run, "objects", "objects", text, err);
}

static int conclude_validity(verifier *v, buffer *text, error *err)
{
    add_count(text, "", v->counts.indexes, "index", "indexes");
    add_count(text, " and ", v->counts.constraints, "constraint", "constraints");
    if (v->counts.not_valid)
        buffer_printf(text, ", of which the dump has %" PRIu64 " as not valid",
                      v->counts.not_valid);
    return finding_conclude(&v->validity, v->run, "validity", "indexes and constraints", text, err);
}

static int conclude_sequences(verifier *v, buffer *text, error *err)
{
    add_count(text, "", v->sequences.checked, "sequence", "sequences");
    add_unfollowed(text, v);
    return finding_conclude(&v->sequences, v->run, "sequences", "sequences", text, err);
}

static int check_contents(verifier *v, buffer *text, error *err)
{
    double started = clock_now();

    if (reparse_disputed(v, err))
        return -1;
    for (const expected_database *db = v->expected.first; db; db = db->next)
        tables_check_contents(v, db);
    v->contents.seconds += clock_now() - started;

    add_count(text, "", v->counts.by_bytes, "table", "tables");
    buffer_printf(text, " compared with the dump's bytes, %" PRIu64 " with its text parsed again",
                  v->counts.by_reparsing);
    if (v->counts.blob_contents)
        add_count(text, ", and ", v->counts.blob_contents, "large object", "large objects");
    add_unfollowed(text, v);
    return finding_conclude(&v->contents, v->run, "contents", "contents", text, err);
}

static int check_storage(verifier *v, buffer *text, error *err)
{
    for (const expected_database *db = v->expected.first; db; db = db->next)
        if (amcheck_run(v, db, err))
            return -1;
    add_count(text, "", v->counts.btrees, "B-tree index", "B-tree indexes");
    add_count(text, " and ", v->counts.heaps, "heap", "heaps");
    return finding_conclude(&v->amcheck, v->run, "amcheck", "amcheck", text, err);
}

static int check_all(verifier *v, buffer *text, error *err)
{
    double started = clock_now();

    if (scan_dump(v, err))
        return -1;
    v->rows.seconds = clock_now() - started;
    for (expected_database *db = v->expected.first; db; db = db->next)
        if (tables_read(v, db, err) || blobs_check(v, db, err) || objects_check(v, db, err) ||
            sequences_check(v, db, err))
            return -1;
    if (conclude_rows(v, text, err) || conclude_objects(v, text, err) ||
        conclude_validity(v, text, err) || conclude_sequences(v, text, err))
        return -1;
    if (!v->request->is_full)
        return 0;
    return check_contents(v, text, err) ? -1 : check_storage(v, text, err);
}

static void summarize(verify_summary *out, const verifier *v)
{
    const expected_database *db = v->expected.first;

    while (db->next)
        db = db->next;
    *out = (verify_summary){.rows = v->counts.rows, .bytes = v->bytes, .jobs = v->jobs};
    out->database = arena_text(&run_lock(v->run)->memory, db->name);
    run_unlock(v->run);
}

int verify_restore(verify_summary *out, run *r, const verify_request *request, error *err)
{
    buffer text = {0};
    verifier v;

    if (verifier_init(&v, r, request, err))
        return -1;

    int status = check_all(&v, &text, err);
    summarize(out, &v);
    buffer_free(&text);
    verifier_free(&v);
    return status;
}

int verify_cluster(run *r, const verify_request *request, error *err)
{
    buffer text = {0};
    verifier v;

    if (verifier_init(&v, r, request, err))
        return -1;

    int status = cluster_count_rows(&v, err) || conclude_rows(&v, &text, err) ||
                 (request->is_full && check_storage(&v, &text, err));
    buffer_free(&text);
    verifier_free(&v);
    return status ? -1 : 0;
}
