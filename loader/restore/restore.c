#include "loader/restore/restore.h"

#include "formats/base/clock.h"
#include "loader/ledger/retry.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/open_dump.h"
#include "loader/restore/output/script.h"
#include "loader/restore/restore_run.h"

static int write_out(run *r, const restore_request *request, error *err)
{
    opened_dump in = {0};
    int status = open_dump(&in, r, request, err);

    r->result.has_no_summary = true;
    if (status == 0 && (request->given->list ? output_list : output_script)(r, in.dump, err))
        status = opened_dump_blame(&in, err);
    opened_dump_close(&in);
    return status;
}

int restore_into_server(run *r, const restore_request *request, error *err)
{
    restore_carryover carryover = {.request = request, .started = clock_now()};
    const char *path = request->path;
    retry_command command = {restore_run_attempt, &carryover, &(text_list){&path, 1},
                             request->connection, request->is_never_resumed};

    r->result.defers_validation = request->given->defer_validation;

    int status =
        first_tables_parse(&carryover.first, &carryover.memory, &request->given->first, err)
            ? -1
            : retry_run(r, &command, err);

    r->recovery.is_wanted = false;
    timescale_warn(r, &carryover);
    arena_free(&carryover.memory);
    return status;
}

bool restore_stops_short(const restore_options *given)
{
    return given->schema_only || given->statistics_only || given->dump.no_data ||
           (given->dump.sections && !(given->dump.sections & SECTION_POST_DATA));
}

int restore_run(run *r, error *err)
{
    const options *opts = r->options;
    restore_request request = {
        .path = opts->inputs.items[0], .given = &opts->restore, .connection = &opts->connection};

    r->result.is_restore = true;
    if (opts->restore.list || opts->restore.file)
        return write_out(r, &request, err);
    return restore_into_server(r, &request, err);
}
