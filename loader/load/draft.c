#include "loader/load/draft.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/stream/utf8.h"
#include "formats/types/infer.h"
#include "loader/load/names.h"
#include "loader/load/reader.h"

enum {
    LONGEST_NAME = 63,
    MOST_COLUMNS = 1600,
    SAMPLE_BYTES = 8 * 1024 * 1024,
    BATCH_BYTES = 256 * 1024,
};

#define NO_COLUMN SIZE_MAX

typedef struct drafter {
    draft *draft; /* until the end, its choices are each column's readings so far */
    arena *memory;
    run *run;
    const load_options *given;

    const shape *file;
    bool awaits_first, found_semicolons;
    size_t columns[MAX_FIELDS]; /* of each of the file's fields */
    size_t field_count;

    buffer name;
    batch batch;
    splitter split;
} drafter;

/* Names */

static size_t find_column(const draft *d, const char *name)
{
    for (size_t i = 0; i < d->count; i++)
        if (names_are_alike(d->names[i], name))
            return i;
    return NO_COLUMN;
}

static int add_column(drafter *dr, const char *name, error *err)
{
    draft *d = dr->draft;

    if (d->count == MOST_COLUMNS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    if (utf8_valid_length(name, strlen(name)) < strlen(name)) {
        error_set(err, "the name \"%s\" is not valid UTF-8", name);
        return error_hint(err, "name the file's character set with --encoding");
    }
    if (strlen(name) > LONGEST_NAME) {
        error_set(err, "the name \"%s\" is longer than a column's %d bytes", name, LONGEST_NAME);
        return error_hint(err, "rename it with --map, or leave it out with --ignore-column");
    }
    if (!name[0] || find_column(d, name) != NO_COLUMN) {
        if (name[0])
            error_set(err, "two columns would be named \"%s\"", name);
        else
            error_set(err, "a field of the header has no name");
        return error_hint(err, "name all the columns with --header --columns");
    }
    d->choices[d->count] = READS_ANY;
    d->names[d->count++] = arena_text(dr->memory, name);
    return 0;
}

static int add_listed_columns(drafter *dr, error *err)
{
    for (const char *at = dr->given->columns;; at++) {
        at = columns_read_name(&dr->name, at + strspn(at, " "));
        if (!at || (*at && *at != ',') || dr->name.length == 0)
            return error_usage(err, "--columns must be names with commas between them");
        if (add_column(dr, buffer_text(&dr->name), err))
            return -1;
        if (!*at)
            return 0;
    }
}

/* Trims, and turns to lower case with underscores, so that the header matches the name again. */
static const char *fold_name(drafter *dr, const charset *from, const char *text, size_t length)
{
    buffer *name = &dr->name;

    buffer_clear(name);
    charset_append_utf8(name, from, text, length);
    name_trim(name);
    for (char *c = name->data; c && c < name->data + name->length; c++)
        *c = (char)(*c == ' ' || *c == '\n' ? '_' : *c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
    return arena_text(dr->memory, buffer_text(name));
}

/* NULL for a field that is to be ignored. */
static const char *name_field(drafter *dr, const field *value)
{
    const text_list *ignored = &dr->given->ignored_columns;
    const text_list *map = &dr->given->map;
    const char *name = fold_name(dr, dr->file->charset, value->text, value->length);

    for (size_t i = 0; i < ignored->count; i++)
        if (names_are_alike(name,
                            fold_name(dr, NULL, ignored->items[i], strlen(ignored->items[i]))))
            return NULL;
    for (size_t i = 0; i < map->count; i++) {
        const char *from = map->items[i];
        const char *to = strrchr(from, '=');

        if (names_are_alike(name, fold_name(dr, NULL, from, (size_t)(to - from))))
            return fold_name(dr, NULL, to + 1, strlen(to + 1));
    }
    return name;
}

/* A later file's name that the first one lacks is left for the load to refuse. */
static int take_header(drafter *dr, const row *header, error *err)
{
    bool is_first = dr->draft->count == 0;

    for (size_t i = 0; i < dr->field_count; i++) {
        const char *name = name_field(dr, &header->fields[i]);

        if (name && is_first && add_column(dr, name, err))
            return -1;
        dr->columns[i] = name ? find_column(dr->draft, name) : NO_COLUMN;
    }
    return 0;
}

static int take_positions(drafter *dr, error *err)
{
    bool is_first = dr->draft->count == 0;

    for (size_t i = 0; i < dr->field_count; i++) {
        if (is_first && add_column(dr, arena_printf(dr->memory, "column%zu", i + 1), err))
            return -1;
        dr->columns[i] = i < dr->draft->count ? i : NO_COLUMN;
    }
    return 0;
}

static bool has_only_names(drafter *dr, const row *first)
{
    for (size_t i = 0; i < dr->field_count; i++) {
        const char *name = name_field(dr, &first->fields[i]);

        if (name && find_column(dr->draft, name) == NO_COLUMN)
            return false;
    }
    return true;
}

static int take_first_record(bool *is_header, drafter *dr, const row *first, error *err)
{
    const load_options *given = dr->given;

    if (first->fault != FAULT_NONE && !dr->draft->count)
        return row_explain_fault(first, err);
    dr->field_count = first->count < dr->file->field_count ? first->count : dr->file->field_count;
    if (dr->field_count > MAX_FIELDS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    *is_header =
        given->header || (!given->no_header && (!dr->draft->count || has_only_names(dr, first)));
    if (!*is_header || given->columns)
        return take_positions(dr, err);
    if (!dr->file->has_header && !dr->draft->count) {
        error_set(err, "the first row looks like data, so it can't name the columns");
        return error_hint(err, "use --no-header or --columns; if it is a header, use --header");
    }
    return take_header(dr, first, err);
}

/* Types */

/* A record that is no row is left for the load to report. */
static void take_values(drafter *dr, const row *r)
{
    size_t count = dr->field_count;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS ||
        (r->count != count && (r->count != count + 1 || r->fields[count].length)))
        return;
    for (size_t i = 0; i < count; i++) {
        const field *value = &r->fields[i];

        if (dr->columns[i] != NO_COLUMN && value->kind != FIELD_NULL &&
            dr->draft->choices[dr->columns[i]])
            dr->draft->choices[dr->columns[i]] &= infer_readings(value->text, value->length);
    }
}

static int take_batch(drafter *dr, const dialect *d, error *err)
{
    row r;

    if (splitter_start(&dr->split, &dr->batch, d, NULL, err))
        return -1;
    while (splitter_next(&r, &dr->split)) {
        bool is_header = false;

        if (dr->awaits_first && take_first_record(&is_header, dr, &r, err)) {
            err->line = r.line;
            return -1;
        }
        dr->awaits_first = false;
        if (!is_header)
            take_values(dr, &r);
    }
    return 0;
}

static int read_whole(drafter *dr, const shape *file, error *err)
{
    cutter cut;

    cutter_start(&cut, file->stream, &file->dialect, options_record_limit(dr->run->options));
    if (cutter_skip_lines(&cut, file->lines_above, err))
        return -1;
    for (;;) {
        if (run_is_stopping(dr->run))
            return error_stopped(err);
        if (cutter_next(&dr->batch, &cut, (cut_limit){.bytes = BATCH_BYTES}, err))
            return -1;
        if (!dr->batch.records)
            return 0;
        if (take_batch(dr, &cut.dialect, err))
            return -1;
    }
}

static int read_sample(drafter *dr, const shape *file, error *err)
{
    dr->draft->is_from_sample = true;
    buffer_free(&dr->batch.data);
    if (shape_sample(&dr->batch, file, SAMPLE_BYTES, err))
        return -1;
    return dr->batch.records ? take_batch(dr, &file->dialect, err) : 0;
}

/* Where standard input stands, if it is a file; otherwise -1. */
static off_t find_start(const char *path)
{
    struct stat status;

    if (strcmp(path, "-") != 0 || fstat(STDIN_FILENO, &status) || !S_ISREG(status.st_mode))
        return -1;
    return lseek(STDIN_FILENO, 0, SEEK_CUR);
}

/* A later pipe isn't read ahead of its turn: one writer may be filling the pipes one by one. */
static int read_input(drafter *dr, shape *held, const char *path, const charset *assumed,
                      error *err)
{
    off_t start = find_start(path);
    bool can_reread = start >= 0 || reader_can_reread(path);
    shape own = {0};
    shape *file = can_reread ? &own : held;

    if (!file) {
        dr->draft->is_from_sample = true;
        return 0;
    }
    dr->file = file;
    dr->awaits_first = true;

    int status = shape_open(file, path, dr->run->options, assumed, dr->run->stop_fds[0], err);
    if (status == 0 && (can_reread ? read_whole(dr, file, err) : read_sample(dr, file, err)))
        status = error_at(err, input_name(path), err->line);
    dr->found_semicolons |= file->dialect.delimiter == ';' && !dr->given->delimiter;
    dr->file = NULL;
    stream_close(own.stream);
    if (start >= 0)
        lseek(STDIN_FILENO, start, SEEK_SET);
    return status;
}

/* 1.234 is read as in SQL, unless decimal commas, or semicolons, give a reason to doubt that. */
static void choose_types(const drafter *dr)
{
    draft *d = dr->draft;
    const load_options *given = dr->given;
    const unsigned both = READS_POINT | READS_COMMA;
    unsigned allowed = infer_allowed(given->decimal, given->date_order);
    bool has_commas = false;
    bool has_points = false;

    for (size_t i = 0; i < d->count; i++) {
        has_commas |= (d->choices[i] & both) == READS_COMMA;
        has_points |= (d->choices[i] & both) == READS_POINT;
    }

    bool doubts = has_commas || (dr->found_semicolons && !has_points);
    for (size_t i = 0; i < d->count; i++) {
        if (doubts && (d->choices[i] & both) == both && d->choices[i] != READS_ANY)
            d->choices[i] &= ~(unsigned)READS_PLAIN;
        d->choices[i] = infer_choose(d->choices[i], allowed);
    }
}

int draft_read(draft *out, shape *held, arena *memory, run *r, const charset *assumed, error *err)
{
    const text_list *paths = &r->options->inputs;

    *out = (draft){.names = arena_alloc(memory, MOST_COLUMNS, sizeof *out->names),
                   .choices = arena_alloc(memory, MOST_COLUMNS, sizeof *out->choices)};
    drafter *dr = memory->broken ? NULL : calloc(1, sizeof *dr);
    if (!dr)
        return error_no_memory(err);
    dr->draft = out;
    dr->memory = memory;
    dr->run = r;
    dr->given = &r->options->load;

    int status = dr->given->columns ? add_listed_columns(dr, err) : 0;
    for (size_t i = 0; status == 0 && i < paths->count; i++)
        status = read_input(dr, i ? NULL : held, paths->items[i], assumed, err);
    if (status == 0 && out->count == 0)
        status = error_set(err, "the input has no columns to make a table of");
    if (status == 0)
        status = buffer_check(&dr->name, err) ? -1 : arena_check(memory, err);
    choose_types(dr);
    buffer_free(&dr->name);
    buffer_free(&dr->batch.data);
    splitter_free(&dr->split);
    free(dr);
    return status;
}
