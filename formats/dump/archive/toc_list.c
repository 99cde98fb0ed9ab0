/* pg_restore's listing of an archive: written for --list, and read back for --use-list. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "formats/dump/archive/toc_select.h"
#include "formats/sql/quote.h"

static void list_fact(buffer *out, const char *label, const char *value)
{
    buffer_printf(out, ";     %s: ", label);
    spell_on_one_line(out, value, "");
    buffer_putc(out, '\n');
}

static void list_header(buffer *out, const archive_header *header)
{
    static const char *const formats[] = {
        [ARCHIVE_CUSTOM] = "CUSTOM", [ARCHIVE_DIRECTORY] = "DIRECTORY", [ARCHIVE_TAR] = "TAR"};

    buffer_puts(out, ";\n; Archive created at ");
    spell_time(out, header->created);
    buffer_putc(out, '\n');
    list_fact(out, "dbname", header->database);
    buffer_printf(out, ";     TOC Entries: %zu\n", header->entry_count);
    list_fact(out, "Compression", header->compression ? header->compression : "none");
    buffer_printf(out, ";     Dump Version: %d.%d-%d\n", header->version / 256,
                  header->version % 256, header->revision);
    list_fact(out, "Format", formats[header->format]);
    buffer_printf(out, ";     Integer: %d bytes\n", header->integer_size);
    buffer_printf(out, ";     Offset: %d bytes\n", header->offset_size);
    if (header->server_version)
        list_fact(out, "Dumped from database version", header->server_version);
    if (header->dumper_version)
        list_fact(out, "Dumped by pg_dump version", header->dumper_version);
    buffer_puts(out, ";\n;\n; Selected TOC Entries:\n;\n");
}

static void list_entry(buffer *out, const archive_entry *entry, bool verbose)
{
    const char *fields[] = {entry->type, entry->schema ? entry->schema : "-", entry->tag,
                            entry->owner};

    buffer_printf(out, "%d; %" PRIu32 " %" PRIu32, entry->id, entry->catalog, entry->oid);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        buffer_putc(out, ' ');
        spell_on_one_line(out, fields[i], "");
    }
    if (verbose && entry->dependency_count) {
        buffer_puts(out, "\n;\tdepends on:");
        for (size_t i = 0; i < entry->dependency_count; i++)
            buffer_printf(out, " %d", entry->dependencies[i]);
    }
    buffer_putc(out, '\n');
}

void toc_list(buffer *out, const toc_selection *all)
{
    list_header(out, all->header);
    for (size_t i = 0; i < all->count; i++)
        if (all->opts->verbose || (all->order[i]->parts & ~(unsigned)PART_SETTING))
            list_entry(out, all->order[i]->entry, all->opts->verbose);
}

/* Leaves the start of the next line in `line`, which is all that matters of it. */
static int read_line(char *line, size_t size, bool *ended, stream *in, error *err)
{
    size_t kept = 0;

    for (;;) {
        const char *data, *newline;
        size_t length;

        if (stream_peek(&data, &length, in, 1, err))
            return -1;
        newline = length ? memchr(data, '\n', length) : NULL;
        for (size_t i = 0; i < length && data + i != newline && kept + 1 < size; i++)
            if (kept || !strchr(" \t\r", data[i]) || !data[i])
                line[kept++] = (char)(data[i] ? data[i] : '?');
        line[kept] = '\0';
        *ended = length == 0;
        if (*ended)
            return 0;
        stream_skip(in, newline ? (size_t)(newline - data) + 1 : length);
        if (newline)
            return 0;
    }
}

/* Of a line, only the number counts. An entry that is listed twice keeps its first place. */
static int take_line(toc_selection *all, size_t *listed, const char *line, error *err)
{
    char *end;
    long long id = strtoll(line, &end, 10);

    if (!*line || *line == ';')
        return 0;
    if (end == line) {
        error_set(err, "the line doesn't begin with an entry's number");
        return error_hint(err, "a comment begins with a semicolon");
    }

    toc_choice *one = id > 0 && id <= INT_MAX ? toc_select_find(all, (int)id) : NULL;
    if (!one)
        return error_set(err, "the archive has no entry %.*s", (int)(end - line), line);
    if (!one->is_listed)
        all->order[(*listed)++] = one;
    one->is_listed = true;
    return 0;
}

/* Unlisted entries go first: the database's own may still be wanted, and must precede the rest. */
static void put_unlisted_first(toc_selection *all, size_t listed)
{
    size_t placed = 0;

    memmove(all->order + (all->count - listed), all->order, listed * sizeof(toc_choice *));
    for (size_t i = 0; i < all->count; i++)
        if (!all->choices[i].is_listed)
            all->order[placed++] = &all->choices[i];
}

int toc_read_list(toc_selection *all, const char *path, error *err)
{
    size_t listed = 0;
    bool ended = false;
    stream *in;
    int status = stream_open_file(&in, path, -1, err);

    for (uint64_t number = 1; status == 0 && !ended; number++) {
        char line[64];

        if (read_line(line, sizeof line, &ended, in, err) || take_line(all, &listed, line, err))
            status = error_at(err, path, number);
    }
    stream_close(in);
    if (status == 0)
        put_unlisted_first(all, listed);
    return status;
}
