/* Cuts an archive's restore order into steps of one statement each, and reads the data that is SQL.
 */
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
typedef struct step_position {
    archive *ar;
    const toc_selection *all;
    restore_order order;
    bool has_data_out; /* DATA_IN_ORDER that may still be open */

    /* The current piece, and how far it has come. */
    sql_fragment fragment;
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
} step_position;

typedef struct archive_dump {
    dump base;
    toc_selection all;
    step_position walk;
} archive_dump;

static const archive_entry *current_entry(const step_position *position)
{
    return position->fragment.source ? position->fragment.source->entry : NULL;
}

static void add_remark(step_position *position, const char *text, size_t length)
{
    if (position->all->opts->for_script)
        buffer_append(&position->remark, text, length);
}

static void give(step_position *position, step_kind kind)
{
    position->has_step = true;
    position->out->kind = kind;
    position->out->text = buffer_text(&position->text);
    position->out->length = position->text.length;
    position->out->remark = position->all->opts->for_script ? buffer_text(&position->remark) : NULL;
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

/* The statement is in w->text. */
static void give_statement(step_position *position, step_kind kind)
{
    sql_context context = toc_select_context(position->all, current_entry(position));

    give(position, kind);
    statement_classify(&position->out->about, &position->memory, position->out->text,
                       position->out->length, &context);
    if (position->fragment.source)
        describe_from_entry(&position->out->about, position->fragment.source);
}

/* Moves the piece's next statement to w->text, and what precedes it to the remark. */
static bool take_statement(step_position *position)
{
    size_t start,
        end = statement_find(&start, position->rest, (size_t)(position->end - position->rest),
                             &position->all->context);

    add_remark(position, position->rest, start);
    buffer_append(&position->text, position->rest + start, end - start);
    position->rest += end;
    return start < end;
}

/* Makes the rest of the piece this text, which must hold no statement. */
static void end_with(step_position *position, const char *blank)
{
    position->fragment.kind = FRAGMENT_SQL;
    position->rest = blank;
    position->end = blank + strlen(blank);
}

static void continue_sql(step_position *position)
{
    if (take_statement(position))
        give_statement(position, STEP_SQL);
    else
        position->has_piece = false;
}

static void continue_per_object(step_position *position)
{
    size_t digits = strcspn(position->rest, "\n");

    if (position->rest != position->fragment.oids)
        add_remark(position, "\n", 1);
    if (digits == 0) {
        end_with(position, "\n");
        return;
    }
    buffer_puts(&position->text, position->fragment.text);
    buffer_append(&position->text, position->rest, digits);
    buffer_puts(&position->text, position->fragment.after);
    position->rest += digits + 1;
    give_statement(position, STEP_SQL);
}

static void give_connect(step_position *position)
{
    buffer_puts(&position->text, position->fragment.text);
    give(position, STEP_CONNECT);
    position->has_piece = false;
}

static int give_copy(step_position *position, error *err)
{
    const archive_entry *entry = current_entry(position);
    statement *about = &position->out->about;
    size_t start;

    if (!take_statement(position) ||
        statement_find(&start, position->rest, (size_t)(position->end - position->rest),
                       &position->all->context) != start)
        return error_set(err, "the archive's COPY statement is damaged");
    give_statement(position, STEP_COPY);
    /* Such as COPY ... WITH OIDS, which only the server can judge. */
    if (about->kind != STATEMENT_COPY) {
        about->table = about->object;
        about->has_options = true;
    }
    end_with(position, "\n\n");
    position->has_data_out = !position->all->header->is_seekable;
    if (buffer_check(&position->text, err) || buffer_check(&position->remark, err) ||
        arena_check(&position->memory, err))
        return -1;
    return archive_rows_open(&position->out->data, position->ar, position->all, entry, err);
}

static int open_inserts(step_position *position, error *err)
{
    sql_context context = toc_select_context(position->all, current_entry(position));
    stream *in;

    if (archive_open_data(&in, position->ar, current_entry(position), err))
        return -1;
    return script_open(&position->inserts, in, &context, position->all->opts, err);
}

static void end_inserts(step_position *position)
{
    dump_close(position->inserts);
    position->inserts = NULL;
    position->has_piece = false;
}

static int continue_inserts(step_position *position, error *err)
{
    step inner;

    if ((!position->inserts && open_inserts(position, err)) ||
        dump_next(&inner, position->inserts, err))
        return -1;
    if (inner.remark)
        add_remark(position, inner.remark, strlen(inner.remark));
    if (inner.kind == STEP_END) {
        end_inserts(position);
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
    give(position, STEP_SQL);
    position->out->text = inner.text;
    position->out->length = inner.length;
    position->out->about = inner.about;
    describe_from_entry(&position->out->about, position->fragment.source);
    return 0;
}

static int write_chunk(step_position *position, error *err)
{
    buffer_clear(&position->chunk);
    if (stream_fill(&position->chunk, position->blob,
                    position->all->opts->for_script ? SCRIPT_CHUNK : SERVER_CHUNK, err))
        return -1;
    add_remark(position, "\n", 1);
    if (position->chunk.length == 0) {
        buffer_puts(&position->text, "SELECT pg_catalog.lo_close(0);");
        position->blob = NULL;
        return 0;
    }
    buffer_puts(&position->text, "SELECT pg_catalog.lowrite(0, ");
    spell_bytea(&position->text, position->chunk.data, position->chunk.length,
                &position->all->context);
    buffer_puts(&position->text, ");");
    return 0;
}

static int open_next_blob(step_position *position, error *err)
{
    uint32_t oid;

    if (archive_next_blob(&oid, &position->blob, position->blobs, err))
        return -1;
    add_remark(position, "\n\n", 2);
    if (position->blob) {
        buffer_printf(&position->text, "SELECT pg_catalog.lo_open('%" PRIu32 "', %d);", oid,
                      OPEN_FOR_WRITING);
        return 0;
    }
    archive_close_blobs(position->blobs);
    position->blobs = NULL;
    buffer_puts(&position->text, "COMMIT;");
    end_with(position, "\n\n");
    return 0;
}

/* A descriptor lasts only as long as its transaction. With one open at a time, it is always 0. */
static int continue_large_objects(step_position *position, error *err)
{
    if (!position->blobs) {
        if (archive_open_blobs(&position->blobs, position->ar, current_entry(position), err))
            return -1;
        buffer_puts(&position->text, "BEGIN;");
    } else if (position->blob ? write_chunk(position, err) : open_next_blob(position, err)) {
        return -1;
    }
    give_statement(position, STEP_SQL);
    return 0;
}

static int give_end(step_position *position, error *err)
{
    if (position->ar && position->rest != position->end && archive_finish(position->ar, err))
        return -1;
    add_remark(position, position->rest, (size_t)(position->end - position->rest));
    position->rest = position->end;
    give(position, STEP_END);
    return 0;
}

static int take_piece(step_position *position, error *err)
{
    if (restore_order_next(&position->fragment, &position->order, err))
        return -1;

    fragment_kind kind = position->fragment.kind;
    position->has_piece = position->ar || (kind != FRAGMENT_COPY && kind != FRAGMENT_INSERTS &&
                                           kind != FRAGMENT_LARGE_OBJECTS);
    position->rest =
        kind == FRAGMENT_PER_OBJECT ? position->fragment.oids : position->fragment.text;
    position->end = position->rest + strlen(position->rest);

    /* The remark so far belongs to a later step. */
    if (position->has_data_out &&
        (kind == FRAGMENT_INSERTS || kind == FRAGMENT_LARGE_OBJECTS || kind == FRAGMENT_END)) {
        position->has_data_out = false;
        position->has_step = true;
        position->out->kind = STEP_DATA_IS_NEEDED;
    }
    return 0;
}

/* May give no step. */
static int continue_piece(step_position *position, error *err)
{
    switch (position->fragment.kind) {
    case FRAGMENT_SQL:
        continue_sql(position);
        return 0;
    case FRAGMENT_PER_OBJECT:
        continue_per_object(position);
        return 0;
    case FRAGMENT_CONNECT:
        give_connect(position);
        return 0;
    case FRAGMENT_COPY:
        return give_copy(position, err);
    case FRAGMENT_INSERTS:
        return continue_inserts(position, err);
    case FRAGMENT_LARGE_OBJECTS:
        return continue_large_objects(position, err);
    default:
        return give_end(position, err);
    }
}

static int walk_next(step *out, step_position *position, error *err)
{
    *out = (step){.about.type = ""};
    position->out = out;
    position->has_step = false;
    buffer_clear(&position->text);
    arena_free(&position->memory);
    while (!position->has_step) {
        if (!position->has_piece) {
            if (take_piece(position, err))
                return -1;
        } else if (continue_piece(position, err)) {
            return current_entry(position) ? entry_blame(err, current_entry(position)) : -1;
        }
    }
    if (buffer_check(&position->text, err) || buffer_check(&position->remark, err))
        return -1;
    /* The step's remark stays where it is until the next is written over it. */
    if (out->kind != STEP_DATA_IS_NEEDED)
        buffer_clear(&position->remark);
    return arena_check(&position->memory, err);
}

static void walk_free(step_position *position)
{
    dump_close(position->inserts);
    if (position->blobs)
        archive_close_blobs(position->blobs);
    restore_order_free(&position->order);
    buffer_free(&position->text);
    buffer_free(&position->remark);
    buffer_free(&position->chunk);
    arena_free(&position->memory);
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
    step_position ahead = {.all = &self->all, .order.all = &self->all};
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
    self->walk = (step_position){.ar = ar, .all = &self->all, .order.all = &self->all};
    if (toc_select(&self->all, archive_describe(ar), opts, err)) {
        steps_close(&self->base);
        return -1;
    }
    self->base = (dump){describe(&self->all), steps_next, steps_preview, steps_list, steps_close};
    *out = &self->base;
    return 0;
}
