#include "loader/copy/settings.h"

#include <inttypes.h>

#include "loader/copy/copy_worker.h"
#include "loader/run/connector.h"

static void add_amount(result *res, const char *name, uint64_t rows, uint64_t bytes)
{
    char text[48] = "all";

    if (rows || bytes)
        snprintf(text, sizeof text, "%" PRIu64 " %s", rows ? rows : bytes, rows ? "rows" : "bytes");
    result_add_setting(res, name, text);
}

void settings_record(run *r, size_t jobs, amount commit_size)
{
    static const char *const wires[] = {"auto", "binary", "text"};
    cut_limit limit = copy_worker_batch_limit(r->options);
    shard_option shard = r->options->load.shard;
    result *res = run_lock(r);

    res->connections = r->options->dry_run ? 0 : (int)jobs;
    res->advice_inputs.processors = connector_processors();
    res->advice_inputs.is_single_transaction = r->options->single_transaction;
    result_add_number(res, "jobs", (int64_t)jobs);
    add_amount(res, "batch_size", limit.records, limit.bytes);
    add_amount(res, "commit_size", commit_size.rows, commit_size.bytes);
    result_add_setting(res, "wire", wires[r->options->wire]);
    if (shard.count) {
        result_add_number(res, "shard_index", (int64_t)shard.index);
        result_add_number(res, "shard_count", (int64_t)shard.count);
    }
    run_unlock(r);
}
