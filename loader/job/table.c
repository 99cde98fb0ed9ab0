#include "loader/job/table.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "loader/job/check.h"
#include "loader/job/value.h"
#include "loader/load/load.h"

enum {
    LOAD = 1 << 0,
    EVERY_COMMAND = LOAD
};

static const command_row commands[] = {
    {{"load", "-t TABLE [OPTION...] [FILE...]", "load CSV, TSV or COPY text files into a table"},
     LOAD,
     check_load,
     load_run},
};

#define AT(member) offsetof(request, options.member)

/* The help lists these in order, so the rows of a group stay together. */
/* clang-format off */
static const option_row option_rows[] = {
    {{"table", 't', "TABLE", "Target", "the table to load, named as in SQL"},
     LOAD, value_single_name, AT(load.table)},
    {{"columns", 0, "LIST", "Target", "the columns that the fields go to, in order"},
     LOAD, value_name, AT(load.columns)},
    {{"truncate", 0, NULL, "Target", "empty the table first"},
     LOAD, value_flag, AT(load.truncate)},

    {{"format", 0, "FORMAT", "Input", "csv (the default), or text for COPY's text format"},
     LOAD, value_format, AT(load.format)},
    {{"header", 0, NULL, "Input", "the first record names the columns"},
     LOAD, value_flag, AT(load.header)},
    {{"no-header", 0, NULL, "Input", "the first record is data, whatever it holds"},
     LOAD, value_flag, AT(load.no_header)},
    {{"skip", 0, "N", "Input", "pass over N lines at the start of each file"},
     LOAD, value_count, AT(load.skip)},
    {{"delimiter", 0, "CHAR", "Input", "what separates fields; \\t or tab for a tab"},
     LOAD, value_delimiter, AT(load.delimiter)},
    {{"quote", 0, "CHAR", "Input", "what encloses a CSV field (default \")"},
     LOAD, value_character, AT(load.quote)},
    {{"escape", 0, "CHAR", "Input", "what escapes a quote in CSV (default: the quote)"},
     LOAD, value_character, AT(load.escape)},
    {{"null", 0, "TEXT", "Input", "what stands for NULL (default: empty; \\N in text)"},
     LOAD, value_text, AT(load.null)},
    {{"encoding", 0, "NAME", "Input", "the input's character set"},
     LOAD, value_name, AT(load.encoding)},
    {{"max-record-size", 0, "SIZE", "Input", "refuse a longer record (default 256MB, at most 1GiB)"},
     EVERY_COMMAND, value_record_size, AT(max_record_size)},

    {{"jobs", 'j', "N", "Loading", "connections that load (default: from the CPU count)"},
     EVERY_COMMAND, value_jobs, AT(jobs)},
    {{"batch-size", 0, "SIZE", "Loading", "rows in a batch, or bytes with a unit (512kB, 4MiB)"},
     EVERY_COMMAND, value_batch_size, AT(batch_size)},
    {{"commit-size", 0, "SIZE", "Loading", "rows or bytes in a commit, or all"},
     EVERY_COMMAND, value_commit_size, AT(commit_size)},
    {{"single-transaction", '1', NULL, "Loading", "use one connection and one transaction"},
     EVERY_COMMAND, value_flag, AT(single_transaction)},
    {{"wire", 0, "FORMAT", "Loading", "auto (the default), binary or text COPY"},
     EVERY_COMMAND, value_wire, AT(wire)},
    {{"dry-run", 0, NULL, "Loading", "read the input and print the plan; change nothing"},
     EVERY_COMMAND, value_flag, AT(dry_run)},

    {{"dbname", 'd', "DBNAME", "Connection", "a database name, connection string or URI"},
     EVERY_COMMAND, value_dbname, AT(connection.dbname)},
    {{"host", 'h', "HOST", "Connection", "the server's host or socket directory"},
     EVERY_COMMAND, value_host, AT(connection.host)},
    {{"port", 'p', "PORT", "Connection", "the server's port"},
     EVERY_COMMAND, value_port, AT(connection.port)},
    {{"username", 'U', "NAME", "Connection", "the user to connect as"},
     EVERY_COMMAND, value_text, AT(connection.username)},
    {{"no-password", 'w', NULL, "Connection", "never ask for a password"},
     EVERY_COMMAND, value_flag, offsetof(request, no_password)},
    {{"password", 'W', NULL, "Connection", "ask for a password before connecting"},
     EVERY_COMMAND, value_flag, offsetof(request, ask_password)},
    {{"password-value", 0, "PASSWORD", NULL, NULL},
     EVERY_COMMAND, value_text, AT(connection.password)},
    {{"role", 0, "NAME", "Connection", "do SET ROLE after connecting"},
     EVERY_COMMAND, value_name, AT(connection.role)},
    {{"set", 0, "NAME=VALUE", "Connection", "a setting on each connection; may be repeated"},
     EVERY_COMMAND, value_setting, AT(connection.settings)},

    {{"report", 0, "FILE", "Output", "write a JSON report (- for stdout); may be repeated"},
     EVERY_COMMAND, value_report, AT(reports)},
    {{"quiet", 'q', NULL, "Output", "show only warnings and errors"},
     EVERY_COMMAND, value_flag, AT(quiet)},
    {{"verbose", 'v', NULL, "Output", "say what is being done, and why"},
     EVERY_COMMAND, value_flag, AT(verbose)},
};
/* clang-format on */

const command_row *table_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].about.name, name) == 0)
            return &commands[i];
    }
    return NULL;
}

const option_row *table_option(const command_row *command, const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(option_rows); i++) {
        const option_row *row = &option_rows[i];

        if (row->commands & command->bit && strcmp(row->about.name, name) == 0)
            return row;
    }
    return NULL;
}

const pghaul_command *pghaul_command_at(size_t index)
{
    return index < COUNT_OF(commands) ? &commands[index].about : NULL;
}

const pghaul_option *pghaul_option_at(const char *command, size_t index)
{
    const command_row *found = table_command(command);

    for (size_t i = 0; found && i < COUNT_OF(option_rows); i++) {
        const option_row *row = &option_rows[i];

        if (row->commands & found->bit && row->about.group && index-- == 0)
            return &row->about;
    }
    return NULL;
}
