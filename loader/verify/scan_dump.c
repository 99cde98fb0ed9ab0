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

typedef struct survey {
    verifier *v;
    walk walk;
    batch rows;
    blob_writer blob;
    bool has_other_schemas; /* so a person's name with no schema may not be in the likeliest */
    later_data *later;      /* under the verifier's lock */
    size_t later_count;
} survey;

static digest sum_lines(const batch *rows)
{
    const char *at = rows->data.data, *end = at + rows->data.length;
    digest sum = {0};

    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline : end) - at);

        digest_add(&sum, digest_of_row(at, length));
        at += length + (newline != NULL);
    }
    return sum;
}

/* Closes the data. Damage that ends with it is the table's alone. */
static int read_data(survey *s, expected_table *t, dump_data *data, batch *rows, error *err)
{
    verifier *v = s->v;
    digest sum = {0};
    int status;

    do {
        status = verifier_is_stopping(v)
                     ? error_stopped(err)
                     : data->next(rows, data, (cut_limit){.bytes = BATCH_BYTES}, err);
        if (status == 0 && rows->records) {
            digest more = v->request->is_full ? sum_lines(rows) : (digest){0};

            more.rows = rows->records;
            digest_add(&sum, more);
        }
    } while (status == 0 && rows->records);

    pthread_mutex_lock(&v->lock);
    digest_add(&t->dumped, sum);
    if (status && err->kind == ERROR_FAILED && !data->is_fatal) {
        t->damage = arena_text(&v->expected.memory, err->message);
        status = 0;
    }
    pthread_mutex_unlock(&v->lock);
    data->close(data);
    return status ? walk_blame(&s->walk, err) : 0;
}

static const char *list_columns(walk *w)
{
    const statement *about = &w->step.about;
    arena *memory = &w->v->expected.memory;
    buffer list = {0};

    for (size_t i = 0; i < about->column_count; i++) {
        if (i)
            buffer_puts(&list, ", ");
        quote_name(&list, walk_text(w, about->columns[i]));
    }

    const char *kept = about->column_count ? arena_text(memory, buffer_text(&list)) : NULL;
    memory->broken |= list.broken;
    buffer_free(&list);
    return kept;
}

static expected_table *get_table(walk *w)
{
    return expected_get_table(&w->v->expected, w->db, walk_name(w, w->step.about.table));
}

static int note_copy(survey *s, error *err)
{
    walk *w = &s->walk;
    dump_data *data = w->step.data;
    expected_table *t = get_table(w);
    later_data *later = arena_alloc(&s->v->expected.memory, 1, sizeof *later);

    if (!t || !later) {
        data->close(data);
        return error_no_memory(err);
    }
    expected_add_shape(t, list_columns(w), w->encoding);
    t->is_by_hand |= !w->dump->info.is_generated;
    if (w->step.about.has_options)
        t->uncountable = "its COPY has options";
    if (data->access != DATA_ANY_TIME)
        return read_data(s, t, data, &s->rows, err);
    *later = (later_data){data, t, s->later};
    s->later = later;
    s->later_count++;
    return 0;
}

static void note_insert(walk *w)
{
    expected_table *t = get_table(w);

    if (!t)
        return;
    expected_add_shape(t, NULL, w->encoding);
    t->is_irregular = true;
    t->is_by_hand |= !w->dump->info.is_generated;
    t->dumped.rows += 1 + w->step.about.more_rows;
}

static bool has_words(const walk *w, const char *first, const char *second)
{
    tokenizer tokens = walk_tokens(w);
    token last = {0};

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens)) {
        if (token_is_word(last, first) && token_is_word(tok, second))
            return true;
        last = tok;
    }
    return false;
}

static void note_refresh(walk *w)
{
    expected_table *t = get_table(w);

    if (t)
        t->is_refreshed = !has_words(w, "NO", "DATA");
}

static bool is_type(const statement *about, const char *type)
{
    return strcmp(about->type, type) == 0;
}

/* Whether all that a person's statement does to objects and rows is what the survey notes. */
static bool can_follow(survey *s)
{
    const statement *about = &s->walk.step.about;
    const object_kind *kind = object_kind_find(about->type);
    bool is_placed = about->table.name || (kind && kind->place != PLACE_DATABASE);

    if (s->has_other_schemas && is_placed && !about->table.schema && !about->object.schema)
        return false;
    switch (about->kind) {
    case STATEMENT_OTHER:
    case STATEMENT_SESSION:
    case STATEMENT_ROLLBACK:
    case STATEMENT_LARGE_OBJECT:
        return false;
    case STATEMENT_INSERT:
        return !has_words(&s->walk, "ON", "CONFLICT");
    case STATEMENT_CREATE:
        return !is_type(about, "TRIGGER") && !is_type(about, "RULE") &&
               !is_type(about, "EVENT TRIGGER");
    case STATEMENT_DROP:
        return !declare_is_undone(&s->walk);
    case STATEMENT_GLOBAL:
        return about->creates;
    default:
        return true;
    }
}

static int note_step(survey *s, error *err)
{
    walk *w = &s->walk;
    const statement *about = &w->step.about;
    bool is_generated = w->dump->info.is_generated;

    if (!is_generated && !can_follow(s))
        w->db->unfollowed++;
    if (w->step.kind == STEP_COPY)
        return note_copy(s, err);
    if (about->kind == STATEMENT_SET)
        s->has_other_schemas |= strcmp(about->object.name, "search_path") == 0;
    else if (about->kind == STATEMENT_INSERT)
        note_insert(w);
    else if (about->kind == STATEMENT_REFRESH)
        note_refresh(w);
    else if (about->kind == STATEMENT_LARGE_OBJECT && is_generated)
        blobs_note(&s->blob, w);
    else
        declare_objects(w);
    s->has_other_schemas |= about->creates && is_type(about, "SCHEMA");
    return arena_check(&s->v->expected.memory, err);
}

static int read_steps(void *context, size_t worker, error *err)
{
    survey *s = context;
    const step *now = &s->walk.step;

    (void)worker;
    do {
        if (walk_next(&s->walk, err) ||
            ((now->kind == STEP_SQL || now->kind == STEP_COPY) && note_step(s, err)))
            return -1;
    } while (now->kind != STEP_END);
    return 0;
}

static later_data *take_later(survey *s)
{
    pthread_mutex_lock(&s->v->lock);
    later_data *taken = s->later;
    if (taken)
        s->later = taken->next;
    pthread_mutex_unlock(&s->v->lock);
    return taken;
}

static int read_later(void *context, size_t worker, error *err)
{
    survey *s = context;
    batch rows = {0};
    int status = 0;

    (void)worker;
    for (later_data *taken; status == 0 && (taken = take_later(s));)
        status = read_data(s, taken->table, taken->data, &rows, err);
    buffer_free(&rows.data);
    return status;
}

int survey_dump(verifier *v, error *err)
{
    survey s = {.v = v};

    /* Even the steps have a thread of their own, so that the calling one can show progress. */
    int status = walk_open(&s.walk, v, err) || verifier_share(v, 1, read_steps, &s, err) ||
                 verifier_share(v, s.later_count, read_later, &s, err);

    for (; s.later; s.later = s.later->next)
        s.later->data->close(s.later->data);
    walk_close(&s.walk);
    buffer_free(&s.rows.data);
    buffer_free(&s.blob.row);
    return status ? -1 : arena_check(&v->expected.memory, err);
}
