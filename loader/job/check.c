#include "loader/job/check.h"

static int conflict(const char *one, const char *other, error *err)
{
    return error_usage(err, "--%s and --%s cannot be used together", one, other);
}

int check_request(const request *req, const command_row *command, error *err)
{
    const options *opts = &req->options;

    if (req->ask_password && req->no_password)
        return conflict("password", "no-password", err);
    if (opts->quiet && opts->verbose)
        return conflict("quiet", "verbose", err);
    if (opts->single_transaction && (opts->commit_size.rows || opts->commit_size.bytes))
        return error_usage(err, "--single-transaction commits once, so --commit-size must be all");
    return command->check(opts, err);
}

int check_load(const options *opts, error *err)
{
    if (!opts->load.table) {
        error_usage(err, "no table was given");
        return error_hint(err, "name the table to load with --table (-t)");
    }
    if (opts->load.header && opts->load.no_header)
        return conflict("header", "no-header", err);
    if (opts->inputs.count == 0)
        return error_usage(err, "no input was given");
    return 0;
}
