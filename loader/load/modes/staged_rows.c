/* Leads from a staged row that proves bad back to its place in the input, and to its record. */
#include "loader/load/modes/staging.h"

int staged_rows_note_file(staging *s, arena *memory, const input_file *from, error *err)
{
    if (s->files && s->files->from == from)
        return 0;

    staged_file *file = arena_alloc(memory, 1, sizeof *file);
    if (!file)
        return error_no_memory(err);
    *file = (staged_file){from, s->files};
    s->files = file;
    return 0;
}

const char *staged_rows_record(const staging *s)
{
    return s->record_column ? s->record_column : "NULL";
}

int staged_rows_reject(const staging *s, const PGresult *res, int at, const error *why, error *err)
{
    uint64_t number = (uint64_t)pg_get_int(res, at, 0);
    const staged_file *file = s->files;
    buffer block = {0};
    size_t length;

    while (file && file->from->number != number >> ROW_NUMBER_LINE_BITS)
        file = file->earlier;
    *err = *why;
    if (!file)
        return -1;
    error_at(err, file->from->name, number & ((UINT64_C(1) << ROW_NUMBER_LINE_BITS) - 1));
    if (!s->rejects || !s->record_column)
        return -1;

    unsigned char *raw = PQunescapeBytea((const unsigned char *)PQgetvalue(res, at, 1), &length);
    if (!raw)
        return error_no_memory(err);
    rejects_pack(&block, file->from, (const char *)raw, length, err);
    PQfreemem(raw);

    int status =
        buffer_check(&block, err) || rejects_write(block.data, block.length, s->rejects, err);
    buffer_free(&block);
    return status ? -1 : 0;
}
