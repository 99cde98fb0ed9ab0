#include "formats/dump/archive/rows.h"

#include <stdlib.h>

typedef struct archive_rows {
    dump_data base;
    archive *ar;
    const archive_entry *entry;
    stream *in; /* NULL before the first batch, and after the last */
    cutter cut;
    bool is_whole;
} archive_rows;

/* Typical of COPY text. The guess only ranks tables, and decides which are worth splitting. */
static uint64_t guess_size(uint64_t stored, const char *compression)
{
    uint64_t ratio = !compression ? 1 : strcmp(compression, "lz4") == 0 ? 2 : 4;

    return stored > UINT64_MAX / ratio ? 0 : stored * ratio;
}

/* Checksums come last, so they are verified only by reading past the blank lines to the end. */
static int read_past_marker(archive_rows *rows, error *err)
{
    for (;;) {
        const char *data;
        size_t length;

        if (stream_peek(&data, &length, rows->in, 1, err))
            return -1;
        if (length == 0)
            return 0;
        for (size_t i = 0; i < length; i++)
            if (data[i] != '\n' && data[i] != '\r')
                return error_set(err, "the data goes on after its end marker \"\\.\"");
        stream_skip(rows->in, length);
    }
}

/* pg_dump has always written the marker, in every format. */
static int check_end(archive_rows *rows, uint64_t line, error *err)
{
    if (!rows->cut.saw_marker)
        error_set(err, "the data is cut off: it has no end marker \"\\.\"");
    else if (read_past_marker(rows, err) == 0)
        return 0;
    err->line = line;
    return -1;
}

static int cut_batch(batch *out, archive_rows *rows, cut_limit limit, error *err)
{
    if (!rows->in && archive_open_data(&rows->in, rows->ar, rows->entry, err))
        return -1;
    rows->cut.in = rows->in;
    if (cutter_next(out, &rows->cut, limit, err))
        return -1;
    if (rows->cut.ended && check_end(rows, out->first_line + out->lines - out->unterminated, err))
        return -1;
    rows->base.dialect.line_end = rows->cut.dialect.line_end;
    rows->base.progress = stream_origin_position(rows->in);
    if (rows->cut.ended) {
        rows->is_whole = true;
        stream_close(rows->in);
        rows->in = NULL;
    }
    return 0;
}

static int rows_next(batch *out, dump_data *data, cut_limit limit, error *err)
{
    archive_rows *rows = (archive_rows *)data;

    /* A cutter that has ended gives an empty batch, and leaves its stream alone. */
    if (rows->is_whole)
        return cutter_next(out, &rows->cut, limit, err);
    if (cut_batch(out, rows, limit, err) == 0)
        return 0;
    data->is_fatal = data->access != DATA_ANY_TIME;
    return entry_blame(err, rows->entry);
}

static void rows_close(dump_data *data)
{
    archive_rows *rows = (archive_rows *)data;

    stream_close(rows->in);
    free(rows);
}

int archive_rows_open(dump_data **out, archive *ar, const toc_selection *all,
                      const archive_entry *entry, error *err)
{
    archive_rows *rows = calloc(1, sizeof *rows);

    if (!rows)
        return error_no_memory(err);
    rows->base = (dump_data){.access = all->header->is_seekable ? DATA_ANY_TIME : DATA_IN_ORDER,
                             .dialect = dialect_default(ROWS_TEXT),
                             .size = guess_size(entry->stored_size, all->header->compression),
                             .stored = entry->stored_size,
                             .next = rows_next,
                             .close = rows_close};
    rows->base.dialect.leads = all->context.leads;
    rows->ar = ar;
    rows->entry = entry;
    cutter_start(&rows->cut, NULL, &rows->base.dialect,
                 all->opts->record_limit ? all->opts->record_limit : UINT64_MAX);
    archive_hand_out(ar, entry);
    *out = &rows->base;
    return 0;
}
