/*
 * Large objects. Both sides write one as rows of an offset and a chunk in hex. The last chunk is
 * short, even if that makes it empty, so that an object which is too long differs too.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"

#define CHUNK_BYTES 65536
#define PAGE_BYTES 8192

/* So many are asked about at once. */
#define SLICE 10000

static void begin_row(blob_writer *writer)
{
    buffer_clear(&writer->row);
    buffer_printf(&writer->row, "%" PRIu64 "\t", writer->blob.size);
}

static void end_row(blob_writer *writer)
{
    row_checksum_add(&writer->blob.dumped,
                     row_checksum_of_row(writer->row.data, writer->row.length));
    begin_row(writer);
}

static void write_hex(blob_writer *writer, const char *hex)
{
    for (size_t left = strlen(hex) / 2; left;) {
        size_t room = CHUNK_BYTES - (size_t)(writer->blob.size % CHUNK_BYTES);
        size_t size = left < room ? left : room;

        buffer_append(&writer->row, hex, 2 * size);
        writer->blob.size += size;
        hex += 2 * size;
        left -= size;
        if (size == room)
            end_row(writer);
    }
}

/* pg_dump has written hex since 9.0. */
static void write_bytea(blob_writer *writer, const char *text)
{
    size_t length;

    if (strncmp(text, "\\x", 2) == 0) {
        write_hex(writer, text + 2);
        return;
    }

    unsigned char *bytes = PQunescapeBytea((const unsigned char *)text, &length);
    writer->row.broken |= !bytes;
    for (size_t i = 0; bytes && i < length; i++) {
        char hex[3];

        snprintf(hex, sizeof hex, "%02x", bytes[i]);
        write_hex(writer, hex);
    }
    PQfreemem(bytes);
}

void blobs_note(blob_writer *writer, dump_iterator *iterator)
{
    const char *oid = iterator->step.about.object.name;
    expected_blob named = {.oid = oid ? (uint32_t)strtoul(oid, NULL, 10) : 0};
    tokenizer tokens = dump_iterator_tokens(iterator);
    token call;

    do
        call = token_next(&tokens);
    while (call.kind != TOKEN_END &&
           !token_is_among(call, "lo_create lo_open lowrite lo_close lo_unlink"));

    if (token_is_word(call, "lo_create")) {
        buffer_append(&iterator->db->blobs, &named, sizeof named);
    } else if (token_is_word(call, "lo_open")) {
        writer->is_open = named.has_data = true;
        writer->blob = named;
        begin_row(writer);
    } else if (token_is_word(call, "lo_close") && writer->is_open) {
        end_row(writer);
        writer->is_open = false;
        buffer_append(&iterator->db->blobs, &writer->blob, sizeof writer->blob);
    } else if (token_is_word(call, "lowrite") && writer->is_open && iterator->v->request->is_full) {
        while (call.kind != TOKEN_END && call.kind != TOKEN_STRING)
            call = token_next(&tokens);
        write_bytea(writer, token_value(&iterator->memory, call, &iterator->context));
    }
    iterator->memory.broken |= writer->row.broken || iterator->db->blobs.broken;
}

static int compare_blobs(const void *a, const void *b)
{
    const expected_blob *first = a, *second = b;

    if (first->oid != second->oid)
        return first->oid < second->oid ? -1 : 1;
    return second->has_data - first->has_data;
}

/* Most are there twice, as created and as written. Returns how many are left. */
static size_t keep_one_of_each(expected_blob *blobs, size_t count)
{
    size_t kept = 0;

    qsort(blobs, count, sizeof *blobs, compare_blobs);
    for (size_t i = 0; i < count; i++)
        if (!kept || blobs[i].oid != blobs[kept - 1].oid)
            blobs[kept++] = blobs[i];
    return kept;
}

static subject subject_of(char name[16], const expected_database *db, const expected_blob *blob)
{
    snprintf(name, 16, "%" PRIu32, blob->oid);
    return (subject){.db = db, .type = "large object", .text = name};
}

static int find_missing(verifier *v, const expected_database *db, expected_blob *blobs,
                        size_t count, error *err)
{
    buffer sql = {0};
    PGresult *res;
    pg_conn *conn;
    char name[16];

    buffer_puts(&sql, "SELECT n - 1 FROM unnest('{");
    for (size_t i = 0; i < count; i++)
        buffer_printf(&sql, "%s%" PRIu32, i ? "," : "", blobs[i].oid);
    buffer_puts(&sql, "}'::oid[]) WITH ORDINALITY u (wanted, n) WHERE NOT EXISTS"
                      " (SELECT FROM pg_largeobject_metadata WHERE oid = wanted) ORDER BY n");

    int status = buffer_check(&sql, err) || verifier_connect(&conn, v, db, err) ||
                 pg_query(&res, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    if (status)
        return -1;
    for (int row = 0; row < PQntuples(res); row++) {
        size_t at = (size_t)pg_get_int(res, row, 0);

        if (at < count) {
            blobs[at].is_missing = true;
            finding_remark(&v->rows, REMARK_DIFFERS, subject_of(name, db, &blobs[at]), "missing");
        }
    }
    PQclear(res);
    v->counts.blobs += count;
    v->rows.checked += count;
    return 0;
}

static void check_contents(verifier *v, const expected_database *db, const batched_query *p)
{
    const expected_blob *blob = p->subject;
    char name[16];
    subject about = subject_of(name, db, blob);

    if (p->failure.message) {
        finding_saved_error(&v->contents, about, &p->failure);
        return;
    }
    v->counts.blob_contents++;
    v->contents.checked++;
    if (!row_checksum_equals(blob->dumped, p->found))
        finding_remark(&v->contents, REMARK_DIFFERS, about,
                       "expected checksum %016" PRIx64 ", found %016" PRIx64, blob->dumped.high,
                       p->found.high);
}

static int compare_contents(verifier *v, const expected_database *db, expected_blob *blobs,
                            size_t count, error *err)
{
    query_batch list = {0};
    char name[16];

    for (expected_blob *blob = blobs; blob < blobs + count; blob++) {
        if (blob->is_missing) {
            finding_remark(&v->contents, REMARK_DIFFERS, subject_of(name, db, blob), "missing");
        } else if (blob->has_data) {
            buffer_printf(&list.sql,
                          "COPY (SELECT n, encode(lo_get('%" PRIu32 "', n, %d), 'hex')"
                          " FROM generate_series(0::int8, %" PRIu64 ", %d) n) TO STDOUT",
                          blob->oid, CHUNK_BYTES, blob->size, CHUNK_BYTES);
            query_batch_add(&list, blob->size / PAGE_BYTES, blob);
        }
    }

    int status = query_batch_run(&list, v, db, err);
    for (size_t i = 0; status == 0 && i < list.count; i++)
        check_contents(v, db, &list.items[i]);
    query_batch_free(&list);
    return status;
}

int blobs_check(verifier *v, expected_database *db, error *err)
{
    expected_blob *blobs = (expected_blob *)(void *)db->blobs.data;
    size_t count = blobs ? keep_one_of_each(blobs, db->blobs.length / sizeof *blobs) : 0;
    bool is_full = v->request->is_full;
    double started = clock_now();

    for (size_t first = 0; first < count; first += SLICE) {
        size_t size = count - first < SLICE ? count - first : SLICE;

        if (find_missing(v, db, blobs + first, size, err) ||
            (is_full && compare_contents(v, db, blobs + first, size, err)))
            return -1;
    }
    (is_full ? &v->contents : &v->rows)->seconds += clock_now() - started;
    return 0;
}
