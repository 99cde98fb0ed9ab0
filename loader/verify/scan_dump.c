/* Reads a dump for what it should leave behind: its objects, and its rows' counts and checksums. */
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/verify/private.h"

#define BATCH_BYTES (256 * 1024)

/* Data that any thread can read, once all the steps have been. */
typedef struct later_data {
    dump_data *data;
    expected_table *table;
    struct later_data *next;
} later_data;

typedef struct dump_scan {
    verifier *v;
    dump_iterator iterator;
    batch rows;
    blob_writer blob;
    bool has_other_schemas; /* so a person's name with no schema may not be in the likeliest */
    later_data *later;      /* under the verifier's lock */
    size_t later_count;
} dump_scan;

static row_checksum sum_lines(const batch *rows)
{
    const char *at = rows->data.data, *end = at + rows->data.length;
    row_checksum sum = {0};

    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline : end) - at);

        row_checksum_add(&sum, row_checksum_of_row(at, length));
        at += length + (newline != NULL);
    }
    return sum;
}

/* Closes the data. Damage that ends with it is the table's alone. */
static int read_data(dump_scan *scan, expected_table *t, dump_data *data, batch *rows, error *err)
{
    verifier *v = scan->v;
    row_checksum sum = {0};
    int status;

    do {
        status = verifier_is_stopping(v)
                     ? error_stopped(err)
                     : data->next(rows, data, (cut_limit){.bytes = BATCH_BYTES}, err);
        if (status == 0 && rows->records) {
            row_checksum more = v->request->is_full ? sum_lines(rows) : (row_checksum){0};

            more.rows = rows->records;
            v->bytes += rows->data.length;
            row_checksum_add(&sum, more);
        }
    } while (status == 0 && rows->records);

    pthread_mutex_lock(&v->lock);
    row_checksum_add(&t->dumped, sum);
    if (status && err->kind == ERROR_FAILED && !data->is_fatal) {
        t->damage = arena_text(&v->expected.memory, err->message);
        status = 0;
    }
    pthread_mutex_unlock(&v->lock);
    data->close(data);
    return status ? dump_iterator_blame(&scan->iterator, err) : 0;
}

static const char *list_columns(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    arena *memory = &iterator->v->expected.memory;
    buffer list = {0};

    for (size_t i = 0; i < about->column_count; i++) {
        if (i)
            buffer_puts(&list, ", ");
        quote_name(&list, dump_iterator_text(iterator, about->columns[i]));
    }

    const char *kept = about->column_count ? arena_text(memory, buffer_text(&list)) : NULL;
    memory->broken |= list.broken;
    buffer_free(&list);
    return kept;
}

static expected_table *get_table(dump_iterator *iterator)
{
    return expected_get_table(&iterator->v->expected, iterator->db,
                              dump_iterator_name(iterator, iterator->step.about.table));
}

static int note_copy(dump_scan *scan, error *err)
{
    dump_iterator *iterator = &scan->iterator;
    dump_data *data = iterator->step.data;
    expected_table *t = get_table(iterator);
    later_data *later = arena_alloc(&scan->v->expected.memory, 1, sizeof *later);

    if (!t || !later) {
        data->close(data);
        return error_no_memory(err);
    }
    expected_add_shape(t, list_columns(iterator), iterator->encoding);
    t->is_by_hand |= !iterator->dump->info.is_generated;
    if (iterator->step.about.has_options)
        t->uncountable = "its COPY has options";
    if (data->access != DATA_ANY_TIME)
        return read_data(scan, t, data, &scan->rows, err);
    *later = (later_data){data, t, scan->later};
    scan->later = later;
    scan->later_count++;
    return 0;
}

static void note_insert(dump_iterator *iterator)
{
    expected_table *t = get_table(iterator);

    if (!t)
        return;
    expected_add_shape(t, NULL, iterator->encoding);
    t->is_irregular = true;
    t->is_by_hand |= !iterator->dump->info.is_generated;
    t->dumped.rows += 1 + iterator->step.about.more_rows;
}

static bool has_words(const dump_iterator *iterator, const char *first, const char *second)
{
    tokenizer tokens = dump_iterator_tokens(iterator);
    token last = {0};

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens)) {
        if (token_is_word(last, first) && token_is_word(tok, second))
            return true;
        last = tok;
    }
    return false;
}

static void note_refresh(dump_iterator *iterator)
{
    expected_table *t = get_table(iterator);

    if (!t)
        return;
    t->is_view = true;
    t->is_refreshed = !has_words(iterator, "NO", "DATA");
}

static bool is_type(const statement *about, const char *type)
{
    return strcmp(about->type, type) == 0;
}

/* Whether all that a person's statement does to objects and rows is what the scan notes. */
static bool can_follow(dump_scan *scan)
{
    const statement *about = &scan->iterator.step.about;
    const object_kind *kind = object_kind_find(about->type);
    bool is_placed = about->table.name || (kind && kind->place != PLACE_DATABASE);

    if (scan->has_other_schemas && is_placed && !about->table.schema && !about->object.schema)
        return false;
    switch (about->kind) {
    case STATEMENT_OTHER:
    case STATEMENT_SESSION:
    case STATEMENT_ROLLBACK:
    case STATEMENT_LARGE_OBJECT:
        return false;
    case STATEMENT_INSERT:
        return !has_words(&scan->iterator, "ON", "CONFLICT");
    case STATEMENT_CREATE:
        return !is_type(about, "TRIGGER") && !is_type(about, "RULE") &&
               !is_type(about, "EVENT TRIGGER");
    case STATEMENT_DROP:
        return !created_object_is_dropped(&scan->iterator);
    case STATEMENT_GLOBAL:
        return about->creates;
    default:
        return true;
    }
}

static int note_step(dump_scan *scan, error *err)
{
    dump_iterator *iterator = &scan->iterator;
    const statement *about = &iterator->step.about;
    bool is_generated = iterator->dump->info.is_generated;

    scan->v->bytes += iterator->step.length;
    if (!is_generated && !can_follow(scan))
        iterator->db->unfollowed++;
    if (iterator->step.kind == STEP_COPY)
        return note_copy(scan, err);
    if (about->kind == STATEMENT_SET)
        scan->has_other_schemas |= strcmp(about->object.name, "search_path") == 0;
    else if (about->kind == STATEMENT_INSERT)
        note_insert(iterator);
    else if (about->kind == STATEMENT_REFRESH)
        note_refresh(iterator);
    else if (about->kind == STATEMENT_SETVAL)
        sequences_note(iterator);
    else if (about->kind == STATEMENT_LARGE_OBJECT && is_generated)
        blobs_note(&scan->blob, iterator);
    else
        created_objects_add(iterator);
    scan->has_other_schemas |= about->creates && is_type(about, "SCHEMA");
    return arena_check(&scan->v->expected.memory, err);
}

static int read_steps(void *context, size_t worker, error *err)
{
    dump_scan *scan = context;
    const step *now = &scan->iterator.step;

    (void)worker;
    do {
        if (dump_iterator_next(&scan->iterator, err) ||
            ((now->kind == STEP_SQL || now->kind == STEP_COPY) && note_step(scan, err)))
            return -1;
    } while (now->kind != STEP_END);
    return 0;
}

static later_data *take_later(dump_scan *scan)
{
    pthread_mutex_lock(&scan->v->lock);
    later_data *taken = scan->later;
    if (taken)
        scan->later = taken->next;
    pthread_mutex_unlock(&scan->v->lock);
    return taken;
}

static int read_later(void *context, size_t worker, error *err)
{
    dump_scan *scan = context;
    batch rows = {0};
    int status = 0;

    (void)worker;
    for (later_data *taken; status == 0 && (taken = take_later(scan));)
        status = read_data(scan, taken->table, taken->data, &rows, err);
    buffer_free(&rows.data);
    return status;
}

int scan_dump(verifier *v, error *err)
{
    dump_scan scan = {.v = v};

    /* Even the steps have a thread of their own, so that the calling one can show progress. */
    int status = dump_iterator_open(&scan.iterator, v, err) ||
                 verifier_share(v, 1, read_steps, &scan, err) ||
                 verifier_share(v, scan.later_count, read_later, &scan, err);

    for (; scan.later; scan.later = scan.later->next)
        scan.later->data->close(scan.later->data);
    dump_iterator_close(&scan.iterator);
    buffer_free(&scan.rows.data);
    buffer_free(&scan.blob.row);
    return status ? -1 : arena_check(&v->expected.memory, err);
}
