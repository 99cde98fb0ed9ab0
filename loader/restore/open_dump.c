#include "loader/restore/open_dump.h"

#include <string.h>

#include "formats/dump/step_filter.h"
#include "formats/stream/input.h"
#include "loader/run/cpu_clock.h"
#include "loader/run/packed_dump.h"
#include "loader/run/run_input.h"

/* A dump that counts the processor time that its steps take to read. Their data is a batch
 * source's. */
typedef struct timed_dump {
    step_filter base;
    int (*next)(step *out, dump *d, error *err);
    run *run;
    double seconds;
} timed_dump;

static int timed_next(step *out, dump *d, error *err)
{
    timed_dump *self = (timed_dump *)d;
    double began = cpu_clock_now();
    int status = self->next(out, d, err);

    self->seconds += cpu_clock_now() - began;
    return status;
}

static int keep_step(bool *is_kept, step_filter *self, step *st, error *err)
{
    (void)self;
    (void)st;
    (void)err;
    *is_kept = true;
    return 0;
}

static void record_time(step_filter *base)
{
    timed_dump *self = (timed_dump *)base;

    serial_record(self->run, self->seconds);
}

static int open_timed(opened_dump *out, const char *path, run *r, error *err)
{
    static const step_filter_kind kind = {sizeof(timed_dump), keep_step, record_time};
    double began = cpu_clock_now();

    if (run_open_dump(&out->dump, r, path, &out->parts, err) ||
        step_filter_wrap(&out->dump, &kind, err))
        return -1;

    timed_dump *self = (timed_dump *)out->dump;
    self->run = r;
    self->seconds = cpu_clock_now() - began;
    self->next = out->dump->next;
    out->dump->next = timed_next;
    return 0;
}

/* pg_restore has several flags for each of these three choices. */
static void choose_contents(dump_options *out, const restore_options *given)
{
    bool only = given->data_only || given->schema_only || given->statistics_only;

    out->no_schema |= only && !given->schema_only;
    out->no_data |= only && !given->data_only;
    out->no_statistics |= only && !given->statistics_only && !given->statistics;
}

static int choose_parts(dump_options *out, arena *memory, run *r, const restore_options *given,
                        error *err)
{
    const options *opts = r->options;
    const text_list *filters = &given->filters;

    *out = given->dump;
    out->record_limit = options_record_limit(opts);
    out->for_script = given->file && !given->list;
    out->verbose = opts->verbose;
    choose_contents(out, given);
    for (size_t i = 0; i < filters->count; i++)
        if (dump_options_read_filter(out, memory, filters->items[i], r->stop_fds[0], err))
            return -1;
    return 0;
}

int open_dump(opened_dump *out, run *r, const restore_request *request, error *err)
{
    const char *path = request->path;
    const char *shown = request->shown_name;

    out->file = shown ? shown : run_input_name(&out->memory, path);
    if (choose_parts(&out->parts, &out->memory, r, request->given, err))
        return -1;
    decompress_pool_init(&out->pool, r);
    out->parts.pool = &out->pool.pool;
    if (open_timed(out, path, r, err))
        return opened_dump_blame(out, err);

    const dump_info *info = &out->dump->info;
    result_input found = {
        .name = out->file, .compression = info->compression, .format = info->format};
    result_add_input(run_lock(r), &found);
    run_unlock(r);
    return 0;
}

int opened_dump_blame(const opened_dump *in, error *err)
{
    if (err->kind == ERROR_FAILED && !err->file[0] && (err->line || err->object[0]))
        error_at(err, in->file, err->line);
    return -1;
}

void opened_dump_close(opened_dump *in)
{
    dump_close(in->dump);
    decompress_pool_free(&in->pool);
    arena_free(&in->memory);
}
