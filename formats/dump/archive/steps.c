/* Cuts an archive's recipe into steps of one statement each, and reads the data that is SQL. */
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
typedef struct walk {
    archive *ar;
    const contents *all;
    recipe recipe;
    bool has_data_out; /* DATA_IN_ORDER that may still be open */

    /* The current piece, and how far it has come. */
    piece piece;
    bool has_piece;
    const char *rest, *end; /* of its text, or of its OIDs */
    dump *inserts;
    archive_blobs *blobs;
    stream *blob; /* the one that the steps so far have opened */

    /* The current step. */
    step *out;
    bool has_step;
    buffer text, remark, chunk;
    arena memory;
} walk;

typedef struct archive_dump {
    dump base;
    contents all;
    walk walk;
} archive_dump;

static const archive_entry *current_entry(const walk *w)
{
    return w->piece.source ? w->piece.source->entry : NULL;
}

static void add_remark(walk *w, const char *text, size_t length)
{
    if (w->all->opts->for_script)
        buffer_append(&w->remark, text, length);
}

static void give(walk *w, step_kind kind)
{
    w->has_step = true;
    w->out->kind = kind;
    w->out->text = buffer_text(&w->text);
    w->out->length = w->text.length;
    w->out->remark = w->all->opts->for_script ? buffer_text(&w->remark) : NULL;
}

/* So that an error can name even a statement that the classifier doesn't know. */
static void describe_from_entry(statement *about, const choice *source)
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

/* The statement is in w->text. */
static void give_statement(walk *w, step_kind kind)
{
    sql_context context = contents_context(w->all, current_entry(w));

    give(w, kind);
    statement_classify(&w->out->about, &w->memory, w->out->text, w->out->length, &context);
    if (w->piece.source)
        describe_from_entry(&w->out->about, w->piece.source);
}

/* Moves the piece's next statement to w->text, and what precedes it to the remark. */
static bool take_statement(walk *w)
{
    size_t start,
        end = statement_find(&start, w->rest, (size_t)(w->end - w->rest), &w->all->context);

    add_remark(w, w->rest, start);
    buffer_append(&w->text, w->rest + start, end - start);
    w->rest += end;
    return start < end;
}

/* Makes the rest of the piece this text, which must hold no statement. */
static void end_with(walk *w, const char *blank)
{
    w->piece.kind = PIECE_SQL;
    w->rest = blank;
    w->end = blank + strlen(blank);
}

static void continue_sql(walk *w)
{
    if (take_statement(w))
        give_statement(w, STEP_SQL);
    else
        w->has_piece = false;
}

static void continue_per_object(walk *w)
{
    size_t digits = strcspn(w->rest, "\n");

    if (w->rest != w->piece.oids)
        add_remark(w, "\n", 1);
    if (digits == 0) {
        end_with(w, "\n");
        return;
    }
    buffer_puts(&w->text, w->piece.text);
    buffer_append(&w->text, w->rest, digits);
    buffer_puts(&w->text, w->piece.after);
    w->rest += digits + 1;
    give_statement(w, STEP_SQL);
}

static void give_connect(walk *w)
{
    buffer_puts(&w->text, w->piece.text);
    give(w, STEP_CONNECT);
    w->has_piece = false;
}

static int give_copy(walk *w, error *err)
{
    const archive_entry *entry = current_entry(w);
    statement *about = &w->out->about;
    size_t start;

    if (!take_statement(w) ||
        statement_find(&start, w->rest, (size_t)(w->end - w->rest), &w->all->context) != start)
        return error_set(err, "the archive's COPY statement is damaged");
    give_statement(w, STEP_COPY);
    /* Such as COPY ... WITH OIDS, which only the server can judge. */
    if (about->kind != STATEMENT_COPY) {
        about->table = about->object;
        about->has_options = true;
    }
    end_with(w, "\n\n");
    w->has_data_out = !w->all->header->is_seekable;
    if (buffer_check(&w->text, err) || buffer_check(&w->remark, err) ||
        arena_check(&w->memory, err))
        return -1;
    return archive_rows_open(&w->out->data, w->ar, w->all, entry, err);
}

static int open_inserts(walk *w, error *err)
{
    sql_context context = contents_context(w->all, current_entry(w));
    stream *in;

    if (archive_open_data(&in, w->ar, current_entry(w), err))
        return -1;
    return script_open(&w->inserts, in, &context, w->all->opts, err);
}

static void end_inserts(walk *w)
{
    dump_close(w->inserts);
    w->inserts = NULL;
    w->has_piece = false;
}

static int continue_inserts(walk *w, error *err)
{
    step inner;

    if ((!w->inserts && open_inserts(w, err)) || dump_next(&inner, w->inserts, err))
        return -1;
    if (inner.remark)
        add_remark(w, inner.remark, strlen(inner.remark));
    if (inner.kind == STEP_END) {
        end_inserts(w);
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
    give(w, STEP_SQL);
    w->out->text = inner.text;
    w->out->length = inner.length;
    w->out->about = inner.about;
    describe_from_entry(&w->out->about, w->piece.source);
    return 0;
}

static int write_chunk(walk *w, error *err)
{
    buffer_clear(&w->chunk);
    if (stream_fill(&w->chunk, w->blob, w->all->opts->for_script ? SCRIPT_CHUNK : SERVER_CHUNK,
                    err))
        return -1;
    add_remark(w, "\n", 1);
    if (w->chunk.length == 0) {
        buffer_puts(&w->text, "SELECT pg_catalog.lo_close(0);");
        w->blob = NULL;
        return 0;
    }
    buffer_puts(&w->text, "SELECT pg_catalog.lowrite(0, ");
    spell_bytea(&w->text, w->chunk.data, w->chunk.length, &w->all->context);
    buffer_puts(&w->text, ");");
    return 0;
}

static int open_next_blob(walk *w, error *err)
{
    uint32_t oid;

    if (archive_next_blob(&oid, &w->blob, w->blobs, err))
        return -1;
    add_remark(w, "\n\n", 2);
    if (w->blob) {
        buffer_printf(&w->text, "SELECT pg_catalog.lo_open('%" PRIu32 "', %d);", oid,
                      OPEN_FOR_WRITING);
        return 0;
    }
    archive_close_blobs(w->blobs);
    w->blobs = NULL;
    buffer_puts(&w->text, "COMMIT;");
    end_with(w, "\n\n");
    return 0;
}

/* A descriptor lasts only as long as its transaction. With one open at a time, it is always 0. */
static int continue_large_objects(walk *w, error *err)
{
    if (!w->blobs) {
        if (archive_open_blobs(&w->blobs, w->ar, current_entry(w), err))
            return -1;
        buffer_puts(&w->text, "BEGIN;");
    } else if (w->blob ? write_chunk(w, err) : open_next_blob(w, err)) {
        return -1;
    }
    give_statement(w, STEP_SQL);
    return 0;
}

static int give_end(walk *w, error *err)
{
    if (w->ar && w->rest != w->end && archive_finish(w->ar, err))
        return -1;
    add_remark(w, w->rest, (size_t)(w->end - w->rest));
    w->rest = w->end;
    give(w, STEP_END);
    return 0;
}

static int take_piece(walk *w, error *err)
{
    if (recipe_next(&w->piece, &w->recipe, err))
        return -1;

    piece_kind kind = w->piece.kind;
    w->has_piece =
        w->ar || (kind != PIECE_COPY && kind != PIECE_INSERTS && kind != PIECE_LARGE_OBJECTS);
    w->rest = kind == PIECE_PER_OBJECT ? w->piece.oids : w->piece.text;
    w->end = w->rest + strlen(w->rest);

    /* The remark so far belongs to a later step. */
    if (w->has_data_out &&
        (kind == PIECE_INSERTS || kind == PIECE_LARGE_OBJECTS || kind == PIECE_END)) {
        w->has_data_out = false;
        w->has_step = true;
        w->out->kind = STEP_DATA_IS_NEEDED;
    }
    return 0;
}

/* May give no step. */
static int continue_piece(walk *w, error *err)
{
    switch (w->piece.kind) {
    case PIECE_SQL:
        continue_sql(w);
        return 0;
    case PIECE_PER_OBJECT:
        continue_per_object(w);
        return 0;
    case PIECE_CONNECT:
        give_connect(w);
        return 0;
    case PIECE_COPY:
        return give_copy(w, err);
    case PIECE_INSERTS:
        return continue_inserts(w, err);
    case PIECE_LARGE_OBJECTS:
        return continue_large_objects(w, err);
    default:
        return give_end(w, err);
    }
}

static int walk_next(step *out, walk *w, error *err)
{
    *out = (step){.about.type = ""};
    w->out = out;
    w->has_step = false;
    buffer_clear(&w->text);
    arena_free(&w->memory);
    while (!w->has_step) {
        if (!w->has_piece) {
            if (take_piece(w, err))
                return -1;
        } else if (continue_piece(w, err)) {
            return current_entry(w) ? entry_blame(err, current_entry(w)) : -1;
        }
    }
    if (buffer_check(&w->text, err) || buffer_check(&w->remark, err))
        return -1;
    /* The step's remark stays where it is until the next is written over it. */
    if (out->kind != STEP_DATA_IS_NEEDED)
        buffer_clear(&w->remark);
    return arena_check(&w->memory, err);
}

static void walk_free(walk *w)
{
    dump_close(w->inserts);
    if (w->blobs)
        archive_close_blobs(w->blobs);
    recipe_free(&w->recipe);
    buffer_free(&w->text);
    buffer_free(&w->remark);
    buffer_free(&w->chunk);
    arena_free(&w->memory);
}

/* Found out before the first step, so that nothing is half restored. */
static int check_data_order(const contents *all, error *err)
{
    const choice *last = NULL;

    for (size_t i = 0; i < all->count && !all->header->is_seekable; i++) {
        const choice *one = all->order[i];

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

    if (self->walk.recipe.stage == STAGE_OPENING && check_data_order(&self->all, err))
        return -1;
    return walk_next(out, &self->walk, err);
}

static int steps_preview(dump *d, step_visitor visit, void *context, error *err)
{
    archive_dump *self = (archive_dump *)d;
    walk ahead = {.all = &self->all, .recipe.all = &self->all};
    int status = check_data_order(&self->all, err);
    step seen;

    while (status == 0 && (status = walk_next(&seen, &ahead, err)) == 0 && seen.kind != STEP_END)
        status = visit(&seen, context, err);
    walk_free(&ahead);
    return status;
}

static int steps_list(buffer *out, dump *d, error *err)
{
    contents_list(out, &((archive_dump *)d)->all);
    return buffer_check(out, err);
}

static void steps_close(dump *d)
{
    archive_dump *self = (archive_dump *)d;

    walk_free(&self->walk);
    contents_free(&self->all);
    archive_close(self->walk.ar);
    free(self);
}

static dump_info describe(const contents *all)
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
    self->walk = (walk){.ar = ar, .all = &self->all, .recipe.all = &self->all};
    if (contents_choose(&self->all, archive_describe(ar), opts, err)) {
        steps_close(&self->base);
        return -1;
    }
    self->base = (dump){describe(&self->all), steps_next, steps_preview, steps_list, steps_close};
    *out = &self->base;
    return 0;
}
