#include "loader/restore/restore.h"

#include "loader/ledger/retry.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/open_dump.h"
#include "loader/restore/output/script.h"
#include "loader/restore/restore_run.h"

static int write_out(run *r, error *err)
{
    opened_dump in = {0};
    int status = open_dump(&in, r, err);

    r->result.has_no_summary = true;
    if (status == 0 && (r->options->restore.list ? output_list : output_script)(r, in.dump, err))
        status = opened_dump_blame(&in, err);
    opened_dump_close(&in);
    return status;
}

int restore_run(run *r, error *err)
{
    const restore_options *given = &r->options->restore;

    r->result.is_restore = true;
    if (given->list || given->file)
        return write_out(r, err);

    int status = recover_run(r, restore_run_start, err);
    timescale_warn(r);
    return status;
}
