#include "loader/restore/restore.h"

#include <string.h>

#include "loader/restore/cast.h"
#include "loader/restore/output.h"

/* pg_restore has several flags for each of these three choices. */
static void choose_contents(dump_options *out, const restore_options *given)
{
    bool only = given->data_only || given->schema_only || given->statistics_only;

    out->no_schema |= only && !given->schema_only;
    out->no_data |= only && !given->data_only;
    out->no_statistics |= only && !given->statistics_only && !given->statistics;
}

static int choose_parts(dump_options *out, arena *memory, run *r, error *err)
{
    const options *opts = r->options;
    const text_list *filters = &opts->restore.filters;

    *out = opts->restore.dump;
    out->record_limit = opts->max_record_size ? opts->max_record_size : DEFAULT_RECORD_LIMIT;
    out->for_script = opts->restore.file && !opts->restore.list;
    out->verbose = opts->verbose;
    choose_contents(out, &opts->restore);
    for (size_t i = 0; i < filters->count; i++)
        if (dump_options_read_filter(out, memory, filters->items[i], r->stop_fds[0], err))
            return -1;
    return 0;
}

static int use_dump(run *r, dump *d, const char *file, error *err)
{
    const restore_options *given = &r->options->restore;

    result_add_input(run_lock(r), &(result_input){.name = file,
                                                  .compression = d->info.compression,
                                                  .format = d->info.format});
    run_unlock(r);
    if (given->list)
        return output_list(r, d, err);
    return given->file ? output_script(r, d, err) : cast_restore(r, d, file, err);
}

int restore_run(run *r, error *err)
{
    const char *path = r->options->inputs.items[0];
    const char *file = strcmp(path, "-") == 0 ? "stdin" : path;
    dump_options parts;
    arena memory = {0};
    dump *d = NULL;
    int status = choose_parts(&parts, &memory, r, err);

    run_enter_phase(r, "setup");
    r->result.is_restore = true;
    r->result.has_no_summary = r->options->restore.list || r->options->restore.file;
    if (status == 0) {
        status = dump_open(&d, path, &parts, r->stop_fds[0], err) ? -1 : use_dump(r, d, file, err);
        if (status && err->kind == ERROR_FAILED && !err->file[0] && (err->line || err->object[0]))
            error_at(err, file, err->line);
    }
    dump_close(d);
    arena_free(&memory);
    return status;
}
