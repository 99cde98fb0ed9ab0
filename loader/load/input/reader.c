#include "loader/load/input/reader.h"

#include <string.h>
#include <xxhash.h>

#include "loader/load/input/encoding.h"
#include "loader/load/input/shard.h"
#include "loader/run/cpu_clock.h"

/* Other shards' records are passed over this much at a time, whatever the size of a batch. */
#define PASSING_BYTES ((uint64_t)256 * 1024)

/* A table that --create has made has the types that an earlier reading of the file called for. */
static int check_version(const reader *rd, const input *from, const file_version *now, error *err)
{
    if (!rd->context->inferred || from->kind ||
        file_version_compare(&from->identity, now, err) == 0)
        return 0;
    return error_at(err, from->name, 0);
}

/* A document on each line can only be the rows of a single column. */
static int open_input(load_file *file, input_context *in, const input *from, error *err)
{
    if (load_file_open(file, in, from, err))
        return -1;
    if (file->detected.field_count > 1 && !file->detected.has_header &&
        !dialect_names_fields(&file->detected.dialect) &&
        decode_refuse_text(file->stream, &in->run->options->load, false, err))
        return error_at(err, file->found.name, 0);
    return 0;
}

static int try_input(reader *rd, const input *from, error *err)
{
    load_file file;
    int status = open_input(&file, rd->context, from, err);

    load_file_close(&file);
    return status;
}

int reader_check_inputs(reader *rd, bool thoroughly, error *err)
{
    run *r = rd->context->run;
    const input_list *inputs = &rd->context->inputs;
    uint64_t total = 0;
    bool is_known = true;

    if (input_list_check(inputs, err))
        return -1;
    rd->last_lines = arena_alloc(rd->context->memory, inputs->count, sizeof *rd->last_lines);
    if (!rd->last_lines)
        return error_no_memory(err);
    for (const input *in = inputs->items; in < inputs->items + inputs->count; in++) {
        if (thoroughly && in->can_reopen && try_input(rd, in, err))
            return -1;
        is_known = is_known && in->type == INPUT_FILE;
        total += in->identity.size;
    }
    atomic_store(&r->total, is_known ? total : 0);
    return 0;
}

uint64_t reader_lines_left(const reader *rd, const char *name, uint64_t line)
{
    for (size_t i = 0; i < rd->next; i++)
        if (strcmp(rd->context->inputs.items[i].name, name) == 0)
            return rd->last_lines[i] >= line ? rd->last_lines[i] - line + 1 : 0;
    return 0;
}

static void warn_at(run *r, const char *file, uint64_t line, const char *text)
{
    error warning;

    error_set(&warning, "%s", text);
    error_at(&warning, file, line);
    run_report(r, "warning", &warning);
}

/* The parts of a file that was split differ in this way, but so does a file with other names. */
static void compare_headers(reader *rd)
{
    const load_file *file = &rd->file;
    const stream *in = file->stream;
    bool was_mixed = rd->saw_header && rd->headerless;

    if (dialect_names_fields(&file->detected.dialect) || (in->ended && !in->pending.length))
        return;
    if (file->detected.has_header)
        rd->saw_header = true;
    else if (!rd->headerless)
        rd->headerless = file->found.name;
    if (!was_mixed && rd->saw_header && rd->headerless)
        warn_at(rd->context->run, rd->headerless, 0,
                "its first line is loaded as a row, though another input has a header");
}

static bool reads_any(const input_file *from, reading how)
{
    for (size_t i = 0; i < from->formats.count; i++)
        if (from->formats.columns[i].reading == how)
            return true;
    return false;
}

/* A text field reaches the SQL as it was written, and a cast reads it as the server would. */
static void review_casts(reader *rd)
{
    const input_context *in = rd->context;
    const input_file *from = rd->file.source;
    const char *decimal = in->run->options->load.decimal;
    bool has_commas = decimal ? *decimal == ',' : reads_any(from, READ_COMMA);
    bool has_other_order = reads_any(from, in->date_order.server == READ_DMY ? READ_MDY : READ_DMY);
    error warning;

    for (size_t i = 0; !rd->told_casts && i < from->plan->field_count; i++) {
        const column_info *info = from->plan->fields[i];

        if (!info || !info->is_field || dialect_names_fields(&from->dialect))
            continue;
        if (has_commas && text_list_has(&in->sql->cast_to_number, info->name)) {
            error_set(&warning,
                      "the file has decimal commas, but the SQL's cast of \"%s\" takes a point as "
                      "the decimal mark",
                      info->name);
            error_hint(&warning, "cast translate(%s, ',.', '.') instead", info->quoted);
        } else if (has_other_order && text_list_has(&in->sql->cast_to_date, info->name)) {
            error_set(&warning,
                      "the SQL's cast of \"%s\" follows DateStyle, which is not the order of the "
                      "file's other dates",
                      info->name);
            error_hint(&warning, "--date-order applies to both");
        } else {
            continue;
        }
        error_at(&warning, from->name, 0);
        run_report(in->run, "warning", &warning);
        rd->told_casts = true;
    }
}

static int open_next(reader *rd, error *err)
{
    run *r = rd->context->run;
    load_file *file = &rd->file;
    const input *from = &rd->context->inputs.items[rd->next++];

    if (open_input(file, rd->context, from, err) ||
        check_version(rd, from, stream_origin_version(file->stream), err))
        return -1;
    result_add_input(run_lock(r), &file->found);
    run_unlock(r);
    file->source->number = rd->next;
    rd->first_record = file->cutter.record;
    if (rd->digest)
        XXH3_64bits_update(rd->digest, &file->source->seed, sizeof file->source->seed);
    if (ledger_is_kept(rd->ledger)) {
        file->source->unit = rd->next;
        cursor_start(&rd->cursor, rd->ledger, rd->next, file->source->seed, file->cutter.record);
        rd->checked += rd->cursor.left;
    }
    rd->unsent.skipped += file->skipped;
    rd->unsent.bytes += file->preamble;
    compare_headers(rd);
    review_casts(rd);
    if (file->is_reordered)
        warn_at(r, file->found.name, 0,
                "the header's names are in another order than --columns, which is followed");
    if (file->detected.dialect.skips_space)
        warn_at(r, file->found.name, 0,
                "the space after each delimiter was dropped; with --delimiter, it is kept");
    if (file->unknown_names &&
        (!rd->told_names || strcmp(file->unknown_names, rd->told_names) != 0))
        run_note(r, "%s: left out, since the table has no such columns: %s", file->found.name,
                 file->unknown_names);
    rd->told_names = file->unknown_names;

    const copy_plan *plan = file->source->plan;
    const column_info *column = plan == rd->told_plan ? NULL : plan_text_column(plan);
    if (column)
        run_debug(r, "column \"%s\": type %s has no binary encoder, so rows go as text",
                  column->name, column->type_name);
    rd->told_plan = plan;
    return 0;
}

static void finish_file(reader *rd)
{
    load_file *file = &rd->file;

    if (file->stream->position)
        rd->saw_bytes = true;
    else
        warn_at(rd->context->run, file->found.name, 0, "the input is empty");
    rd->finished_size += stream_origin_position(file->stream);
    load_file_close(file);
}

static bool is_ours(const reader *rd, uint64_t record)
{
    return shard_owns(rd->context->run->options->load.shard, rd->next - 1,
                      record - rd->first_record);
}

/* No batch has the records of two shards. */
static cut_limit fit_to_stripe(const reader *rd, cut_limit limit)
{
    uint64_t record = rd->file.cutter.record;
    uint64_t left = shard_stripe_left(record - rd->first_record);

    if (!rd->context->run->options->load.shard.count)
        return limit;
    if (!is_ours(rd, record))
        return (cut_limit){left, PASSING_BYTES};
    if (!limit.records || limit.records > left)
        limit.records = left;
    return limit;
}

static int cut_file(batch *out, void *context, cut_limit limit, error *err)
{
    reader *rd = context;
    int status = load_file_next(out, &rd->file, fit_to_stripe(rd, limit), err);

    rd->last_lines[rd->next - 1] = rd->file.last_line;
    atomic_store(&rd->context->run->done,
                 rd->finished_size + stream_origin_position(rd->file.stream));
    return status;
}

static int cut_next(batch *out, reader *rd, error *err)
{
    if (cursor_next(out, &rd->cursor, cut_file, rd, rd->limit, err))
        return error_at(err, rd->file.found.name, err->line);
    atomic_store(&rd->batches->holds_commits,
                 rd->cursor.left || rd->checked < rd->ledger->range_count);
    return 0;
}

int reader_read(numbered_batch *out, void *context, error *err)
{
    reader *rd = context;
    run *r = rd->context->run;
    load_file *file = &rd->file;
    const batch *cut = &out->batch;

    while (file->stream || rd->next < rd->context->inputs.count) {
        if ((!file->stream && open_next(rd, err)) || cut_next(&out->batch, rd, err))
            return -1;
        if (!cut->records) {
            finish_file(rd);
            continue;
        }
        if (!is_ours(rd, cut->first_record)) {
            if (run_is_stopping(r))
                return error_stopped(err);
            rd->unsent.skipped += cut->records;
            rd->unsent.bytes += cut->data.length;
            continue;
        }
        if (rd->digest)
            XXH3_64bits_update(rd->digest, cut->data.data, cut->data.length);
        if (cut->unterminated)
            warn_at(r, file->found.name, cut->first_line + cut->lines - 1,
                    "the last line has no newline, so the file may be cut off");
        out->from = file->source;
        return 0;
    }
    if (rd->checked == rd->ledger->range_count)
        return 0;
    error_set(err, "the earlier run had more files than this one");
    return ledger_refuse(err);
}

int reader_start_hash(reader *rd, error *err)
{
    rd->digest = XXH3_createState();
    if (!rd->digest)
        return error_no_memory(err);
    XXH3_64bits_reset(rd->digest);
    return 0;
}

uint64_t reader_hash(const reader *rd)
{
    return XXH3_64bits_digest(rd->digest);
}

void reader_close(reader *rd)
{
    XXH3_freeState(rd->digest);
    load_file_close(&rd->file);
    if (rd->next)
        serial_record(rd->context->run, rd->batches->serial_seconds);
}
