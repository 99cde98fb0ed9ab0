/* Cuts an archive's SQL fragments into steps of one statement each, and reads data that is SQL. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/dump/archive/restore_order.h"
#include "formats/dump/archive/rows.h"
#include "formats/dump/sources.h"
#include "formats/sql/quote.h"

/* Bytes of a large object in one statement. A script has pg_restore's. */
#define SCRIPT_CHUNK 16384
#define SERVER_CHUNK (256 * 1024)

/* libpq's INV_WRITE. */
#define OPEN_FOR_WRITING 0x20000

/* One pass over the steps. A preview has no archive, and passes over the data. */
typedef struct step_pass {
    archive *ar;
    const toc_selection *all;
    restore_order order;
    bool has_data_out; /* DATA_IN_ORDER that may still be open */

    /* The current fragment, and how far it has come. */
    sql_fragment fragment;
    bool has_fragment;
    const char *rest, *end; /* of its text, or of its OIDs */
    dump *inserts;
    archive_blobs *blobs;
    stream *blob; /* the one that the steps so far have opened */

    /* The current step. */
    step *out;
    bool has_step;
    buffer text, remark, chunk;
    arena memory;
} step_pass;

typedef struct archive_dump {
    dump base;
    toc_selection all;
    step_pass walk;
} archive_dump;

static const archive_entry *current_entry(const step_pass *pass)
{
    return pass->fragment.source ? pass->fragment.source->entry : NULL;
}

static void add_remark(step_pass *pass, const char *text, size_t length)
{
    if (pass->all->opts->for_script)
        buffer_append(&pass->remark, text, length);
}

static void give(step_pass *pass, step_kind kind)
{
    pass->has_step = true;
    pass->out->kind = kind;
    pass->out->text = buffer_text(&pass->text);
    pass->out->length = pass->text.length;
    pass->out->remark = pass->all->opts->for_script ? buffer_text(&pass->remark) : NULL;
}

/* So that an error can name even a statement that the classifier doesn't know. */
static void describe_from_entry(statement *about, const toc_choice *source)
{
    bool is_unknown = about->kind == STATEMENT_OTHER;

    if (is_unknown || !*about->type)
        about->type = source->entry->type;
    if (is_unknown || !about->object.name) {
        const char *schema = source->entry->schema;

        about->object = (sql_name){schema && *schema ? schema : NULL, source->entry->tag};
    }
    if (is_unknown || about->section == SECTION_NONE)
        about->section = source->section;
}

/* The statement is in pass->text. */
static void give_statement(step_pass *pass, step_kind kind)
{
    sql_context context = toc_select_context(pass->all, current_entry(pass));

    give(pass, kind);
    statement_classify(&pass->out->about, &pass->memory, pass->out->text, pass->out->length,
                       &context);
    if (pass->fragment.source)
        describe_from_entry(&pass->out->about, pass->fragment.source);
}

/* Moves the fragment's next statement to pass->text, and what precedes it to the remark. */
static bool take_statement(step_pass *pass)
{
    size_t start, end = statement_find(&start, pass->rest, (size_t)(pass->end - pass->rest),
                                       &pass->all->context);

    add_remark(pass, pass->rest, start);
    buffer_append(&pass->text, pass->rest + start, end - start);
    pass->rest += end;
    return start < end;
}

/* Makes the rest of the fragment this text, which must hold no statement. */
static void end_with(step_pass *pass, const char *blank)
{
    pass->fragment.kind = FRAGMENT_SQL;
    pass->rest = blank;
    pass->end = blank + strlen(blank);
}

static void continue_sql(step_pass *pass)
{
    if (take_statement(pass))
        give_statement(pass, STEP_SQL);
    else
        pass->has_fragment = false;
}

static void continue_per_object(step_pass *pass)
{
    size_t digits = strcspn(pass->rest, "\n");

    if (pass->rest != pass->fragment.oids)
        add_remark(pass, "\n", 1);
    if (digits == 0) {
        end_with(pass, "\n");
        return;
    }
    buffer_puts(&pass->text, pass->fragment.text);
    buffer_append(&pass->text, pass->rest, digits);
    buffer_puts(&pass->text, pass->fragment.after);
    pass->rest += digits + 1;
    give_statement(pass, STEP_SQL);
}

static void give_connect(step_pass *pass)
{
    buffer_puts(&pass->text, pass->fragment.text);
    give(pass, STEP_CONNECT);
    pass->has_fragment = false;
}

static int give_copy(step_pass *pass, error *err)
{
    const archive_entry *entry = current_entry(pass);
    statement *about = &pass->out->about;
    size_t start;

    if (!take_statement(pass) ||
        statement_find(&start, pass->rest, (size_t)(pass->end - pass->rest), &pass->all->context) !=
            start)
        return error_set(err, "the archive's COPY statement is damaged");
    give_statement(pass, STEP_COPY);
    /* Such as COPY ... WITH OIDS, which only the server can judge. */
    if (about->kind != STATEMENT_COPY) {
        about->table = about->object;
        about->has_options = true;
    }
    end_with(pass, "\n\n");
    pass->has_data_out = !pass->all->header->is_seekable;
    if (buffer_check(&pass->text, err) || buffer_check(&pass->remark, err) ||
        arena_check(&pass->memory, err))
        return -1;
    return archive_rows_open(&pass->out->data, pass->ar, pass->all, entry, err);
}

static int open_inserts(step_pass *pass, error *err)
{
    sql_context context = toc_select_context(pass->all, current_entry(pass));
    stream *in;

    if (archive_open_data(&in, pass->ar, current_entry(pass), err))
        return -1;
    return script_open(&pass->inserts, in, &context, pass->all->opts, err);
}

static void end_inserts(step_pass *pass)
{
    dump_close(pass->inserts);
    pass->inserts = NULL;
    pass->has_fragment = false;
}

static int continue_inserts(step_pass *pass, error *err)
{
    step inner;

    if ((!pass->inserts && open_inserts(pass, err)) || dump_next(&inner, pass->inserts, err))
        return -1;
    if (inner.remark)
        add_remark(pass, inner.remark, strlen(inner.remark));
    if (inner.kind == STEP_END) {
        end_inserts(pass);
        return 0;
    }
    if (inner.kind != STEP_SQL || inner.text[inner.length - 1] != ';') {
        if (inner.kind == STEP_COPY)
            inner.data->close(inner.data);
        error_set(err, inner.kind == STEP_SQL ? "the data is cut off in the middle of a statement"
                                              : "the data holds something other than statements");
        err->line = inner.line;
        return -1;
    }
    give(pass, STEP_SQL);
    pass->out->text = inner.text;
    pass->out->length = inner.length;
    pass->out->about = inner.about;
    describe_from_entry(&pass->out->about, pass->fragment.source);
    return 0;
}

static int write_chunk(step_pass *pass, error *err)
{
    buffer_clear(&pass->chunk);
    if (stream_fill(&pass->chunk, pass->blob,
                    pass->all->opts->for_script ? SCRIPT_CHUNK : SERVER_CHUNK, err))
        return -1;
    add_remark(pass, "\n", 1);
    if (pass->chunk.length == 0) {
        buffer_puts(&pass->text, "SELECT pg_catalog.lo_close(0);");
        pass->blob = NULL;
        return 0;
    }
    buffer_puts(&pass->text, "SELECT pg_catalog.lowrite(0, ");
    spell_bytea(&pass->text, pass->chunk.data, pass->chunk.length, &pass->all->context);
    buffer_puts(&pass->text, ");");
    return 0;
}

static int open_next_blob(step_pass *pass, error *err)
{
    uint32_t oid;

    if (archive_next_blob(&oid, &pass->blob, pass->blobs, err))
        return -1;
    add_remark(pass, "\n\n", 2);
    if (pass->blob) {
        buffer_printf(&pass->text, "SELECT pg_catalog.lo_open('%" PRIu32 "', %d);", oid,
                      OPEN_FOR_WRITING);
        return 0;
    }
    archive_close_blobs(pass->blobs);
    pass->blobs = NULL;
    buffer_puts(&pass->text, "COMMIT;");
    end_with(pass, "\n\n");
    return 0;
}

/* A descriptor lasts only as long as its transaction. With one open at a time, it is always 0. */
static int continue_large_objects(step_pass *pass, error *err)
{
    if (!pass->blobs) {
        if (archive_open_blobs(&pass->blobs, pass->ar, current_entry(pass), err))
            return -1;
        buffer_puts(&pass->text, "BEGIN;");
    } else if (pass->blob ? write_chunk(pass, err) : open_next_blob(pass, err)) {
        return -1;
    }
    give_statement(pass, STEP_SQL);
    return 0;
}

static int give_end(step_pass *pass, error *err)
{
    if (pass->ar && pass->rest != pass->end && archive_finish(pass->ar, err))
        return -1;
    add_remark(pass, pass->rest, (size_t)(pass->end - pass->rest));
    pass->rest = pass->end;
    give(pass, STEP_END);
    return 0;
}

static int take_fragment(step_pass *pass, error *err)
{
    if (restore_order_next(&pass->fragment, &pass->order, err))
        return -1;

    fragment_kind kind = pass->fragment.kind;
    pass->has_fragment = pass->ar || (kind != FRAGMENT_COPY && kind != FRAGMENT_INSERTS &&
                                      kind != FRAGMENT_LARGE_OBJECTS);
    pass->rest = kind == FRAGMENT_PER_OBJECT ? pass->fragment.oids : pass->fragment.text;
    pass->end = pass->rest + strlen(pass->rest);

    /* The remark so far belongs to a later step. */
    if (pass->has_data_out &&
        (kind == FRAGMENT_INSERTS || kind == FRAGMENT_LARGE_OBJECTS || kind == FRAGMENT_END)) {
        pass->has_data_out = false;
        pass->has_step = true;
        pass->out->kind = STEP_DATA_IS_NEEDED;
    }
    return 0;
}

/* May give no step. */
static int continue_fragment(step_pass *pass, error *err)
{
    switch (pass->fragment.kind) {
    case FRAGMENT_SQL:
        continue_sql(pass);
        return 0;
    case FRAGMENT_PER_OBJECT:
        continue_per_object(pass);
        return 0;
    case FRAGMENT_CONNECT:
        give_connect(pass);
        return 0;
    case FRAGMENT_COPY:
        return give_copy(pass, err);
    case FRAGMENT_INSERTS:
        return continue_inserts(pass, err);
    case FRAGMENT_LARGE_OBJECTS:
        return continue_large_objects(pass, err);
    default:
        return give_end(pass, err);
    }
}

static int walk_next(step *out, step_pass *pass, error *err)
{
    *out = (step){.about.type = ""};
    pass->out = out;
    pass->has_step = false;
    buffer_clear(&pass->text);
    arena_free(&pass->memory);
    while (!pass->has_step) {
        if (!pass->has_fragment) {
            if (take_fragment(pass, err))
                return -1;
        } else if (continue_fragment(pass, err)) {
            return current_entry(pass) ? entry_blame(err, current_entry(pass)) : -1;
        }
    }
    if (buffer_check(&pass->text, err) || buffer_check(&pass->remark, err))
        return -1;
    /* The step's remark stays where it is until the next is written over it. */
    if (out->kind != STEP_DATA_IS_NEEDED)
        buffer_clear(&pass->remark);
    return arena_check(&pass->memory, err);
}

static void walk_free(step_pass *pass)
{
    dump_close(pass->inserts);
    if (pass->blobs)
        archive_close_blobs(pass->blobs);
    restore_order_free(&pass->order);
    buffer_free(&pass->text);
    buffer_free(&pass->remark);
    buffer_free(&pass->chunk);
    arena_free(&pass->memory);
}

/* Found out before the first step, so that nothing is half restored. */
static int check_data_order(const toc_selection *all, error *err)
{
    const toc_choice *last = NULL;

    for (size_t i = 0; i < all->count && !all->header->is_seekable; i++) {
        const toc_choice *one = all->order[i];

        if (!(one->parts & PART_DATA) || !one->entry->has_data)
            continue;
        if (last && one < last) {
            error_set(err,
                      "the list puts data out of order, but the archive can be read only once");
            error_detail(err, "entry %d comes before entry %d in the archive", one->entry->id,
                         last->entry->id);
            error_hint(err, "keep the archive's order of data, or restore from the archive itself, "
                            "not through a pipe or a compressor");
            return entry_blame(err, one->entry);
        }
        last = one;
    }
    return 0;
}

static int steps_next(step *out, dump *d, error *err)
{
    archive_dump *self = (archive_dump *)d;

    if (self->walk.order.stage == STAGE_OPENING && check_data_order(&self->all, err))
        return -1;
    return walk_next(out, &self->walk, err);
}

static int steps_preview(dump *d, step_visitor visit, void *context, error *err)
{
    archive_dump *self = (archive_dump *)d;
    step_pass ahead = {.all = &self->all, .order.all = &self->all};
    int status = check_data_order(&self->all, err);
    step seen;

    while (status == 0 && (status = walk_next(&seen, &ahead, err)) == 0 && seen.kind != STEP_END)
        status = visit(&seen, context, err);
    walk_free(&ahead);
    return status;
}

static int steps_list(buffer *out, dump *d, error *err)
{
    toc_list(out, &((archive_dump *)d)->all);
    return buffer_check(out, err);
}

static void steps_close(dump *d)
{
    archive_dump *self = (archive_dump *)d;

    walk_free(&self->walk);
    toc_select_free(&self->all);
    archive_close(self->walk.ar);
    free(self);
}

static dump_info describe(const toc_selection *all)
{
    static const char *const formats[] = {
        [ARCHIVE_CUSTOM] = "custom", [ARCHIVE_DIRECTORY] = "directory", [ARCHIVE_TAR] = "tar"};
    const archive_header *header = all->header;

    return (dump_info){.format = formats[header->format],
                       .compression = header->compression,
                       .size = header->size,
                       .database = header->database,
                       .encoding = all->encoding->name,
                       .server_version = header->server_version,
                       .created = header->created,
                       .is_generated = true};
}

int archive_steps_open(dump **out, archive *ar, const dump_options *opts, error *err)
{
    archive_dump *self = calloc(1, sizeof *self);

    *out = NULL;
    if (!self) {
        archive_close(ar);
        return error_no_memory(err);
    }
    self->walk = (step_pass){.ar = ar, .all = &self->all, .order.all = &self->all};
    if (toc_select(&self->all, archive_describe(ar), opts, err)) {
        steps_close(&self->base);
        return -1;
    }
    self->base = (dump){describe(&self->all), steps_next, steps_preview, steps_list, steps_close};
    *out = &self->base;
    return 0;
}
