#include "loader/job/option_table.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "loader/drill/drill.h"
#include "loader/job/option_parse.h"
#include "loader/job/option_rules.h"
#include "loader/load/load.h"
#include "loader/restore/restore.h"

enum {
    LOAD = 1 << 0,
    RESTORE = 1 << 1,
    DRILL = 1 << 2,
    HISTORY = 1 << 3,
    INTO_TARGET = LOAD | RESTORE,
    LOADING = LOAD | RESTORE | DRILL
};

static const command_row commands[] = {
    {{"load", "-t TABLE [OPTION...] [FILE...]", "load CSV, TSV or COPY text files into a table"},
     LOAD,
     check_load,
     load_run},
    {{"restore", "-d DB [OPTION...] [DUMP]", "restore the output of pg_dump or pg_dumpall"},
     RESTORE,
     check_restore,
     restore_run},
    {{"drill", "[OPTION...] DUMP", "time a restore into a throwaway target, and verify it"},
     DRILL,
     check_drill,
     drill_run},
    {{"history", "[OPTION...] [FILE...]", "show the trends of saved runs, and find regressions"},
     HISTORY,
     check_history,
     NULL},
};

#define AT(member) offsetof(request, options.member)

/* The help lists these in order, so the rows of a group stay together. */
/* clang-format off */
static const option_row option_rows[] = {
    {{"table", 't', "TABLE", "Target", "the table to load, named as in SQL"},
     LOAD, value_single_name, AT(load.table)},
    {{"columns", 0, "LIST", "Target", "the columns that the fields go to; - drops a field"},
     LOAD, value_name, AT(load.columns)},
    {{"map", 0, "FROM=TO", "Target", "load the field FROM into TO; may be repeated"},
     LOAD, value_column_pair, AT(load.map)},
    {{"ignore-column", 0, "NAME", "Target", "leave out the header's NAME; may be repeated"},
     LOAD, value_texts, AT(load.ignored_columns)},
    {{"ignore-unknown-columns", 0, NULL, "Target", "leave out fields that the table has no column for"},
     LOAD, value_flag, AT(load.ignore_unknown_columns)},
    {{"require-all-columns", 0, NULL, "Target", "fail if the header lacks one of the table's columns"},
     LOAD, value_flag, AT(load.require_all_columns)},
    {{"create", 0, NULL, "Target", "create the table, with types that fit the input"},
     LOAD, value_flag, AT(load.create)},
    {{"truncate", 0, NULL, "Target", "empty the table first"},
     LOAD, value_flag, AT(load.truncate)},
    {{"replace", 0, NULL, "Target", "switch from the old rows to the new in one commit"},
     LOAD, value_flag, AT(load.replace)},
    {{"on-conflict", 0, "ACTION", "Target", "ignore or update rows whose key is there"},
     LOAD, value_conflict, AT(load.on_conflict)},
    {{"key", 0, "LIST", "Target", "that key's columns (default: the primary key)"},
     LOAD, value_single_name, AT(load.key)},
    {{"defer-indexes", 0, NULL, "Target", "drop indexes and keys, and build them afterwards"},
     LOAD, value_flag, AT(load.defer_indexes)},
    {{"sync-sequences", 0, NULL, "Target", "move sequences past the loaded ids"},
     LOAD, value_flag, AT(load.sync_sequences)},
    {{"analyze", 0, NULL, "Target", "analyze the table afterwards"},
     LOAD, value_flag, AT(load.analyze)},

    {{"format", 'F', "FORMAT", "Dump", "insist on custom, directory, tar or plain"},
     RESTORE, value_dump_format, AT(restore.dump.format)},
    {{"list", 'l', NULL, "Dump", "list an archive's contents"},
     RESTORE, value_flag, AT(restore.list)},
    {{"file", 'f', "FILE", "Dump", "write SQL there (- for stdout), not to a server"},
     RESTORE, value_single_name, AT(restore.file)},
    {{"restrict-key", 0, "KEY", "Dump", "the key of that script's \\restrict"},
     RESTORE, value_restrict_key, AT(restore.restrict_key)},

    {{"schema", 'n', "NAME", "Selection", "only objects in this schema"},
     RESTORE, value_names, AT(restore.dump.schemas)},
    {{"exclude-schema", 'N', "NAME", "Selection", "no objects in this schema"},
     RESTORE, value_names, AT(restore.dump.excluded_schemas)},
    {{"table", 't', "NAME", "Selection", "only this table, view or sequence"},
     RESTORE, value_names, AT(restore.dump.tables)},
    {{"with-dependents", 0, NULL, "Selection", "add its indexes, keys, sequences and partitions"},
     RESTORE, value_flag, AT(restore.dump.with_dependents)},
    {{"index", 'I', "NAME", "Selection", "only this index"},
     RESTORE, value_names, AT(restore.dump.indexes)},
    {{"function", 'P', "NAME(ARGS)", "Selection", "only this function"},
     RESTORE, value_names, AT(restore.dump.functions)},
    {{"trigger", 'T', "NAME", "Selection", "only this trigger, given as \"TABLE TRIGGER\""},
     RESTORE, value_names, AT(restore.dump.triggers)},
    {{"filter", 0, "FILE", "Selection", "read such names from FILE"},
     RESTORE, value_names, AT(restore.filters)},
    {{"use-list", 'L', "FILE", "Selection", "only the entries of this listing, in its order"},
     RESTORE, value_single_name, AT(restore.dump.use_list)},
    {{"section", 0, "NAME", "Selection", "only pre-data, data or post-data"},
     RESTORE, value_section, AT(restore.dump.sections)},
    {{"data-only", 'a', NULL, "Selection", "only data"},
     RESTORE, value_flag, AT(restore.data_only)},
    {{"schema-only", 's', NULL, "Selection", "only definitions"},
     RESTORE, value_flag, AT(restore.schema_only)},
    {{"statistics-only", 0, NULL, "Selection", "only the planner's statistics"},
     RESTORE, value_flag, AT(restore.statistics_only)},
    {{"statistics", 0, NULL, "Selection", "those too, with -a or -s"},
     RESTORE, value_flag, AT(restore.statistics)},
    {{"no-data", 0, NULL, "Selection", "leave out data"},
     RESTORE, value_flag, AT(restore.dump.no_data)},
    {{"no-schema", 0, NULL, "Selection", "leave out definitions"},
     RESTORE, value_flag, AT(restore.dump.no_schema)},
    {{"no-statistics", 0, NULL, "Selection", "leave out the planner's statistics"},
     RESTORE, value_flag, AT(restore.dump.no_statistics)},
    {{"no-owner", 'O', NULL, "Selection", "leave out owners"},
     RESTORE, value_flag, AT(restore.dump.no_owner)},
    {{"no-privileges", 'x', NULL, "Selection", "leave out privileges"},
     RESTORE, value_flag, AT(restore.dump.no_privileges)},
    {{"no-acl", 0, NULL, "Selection", "the same"},
     RESTORE, value_flag, AT(restore.dump.no_privileges)},
    {{"no-comments", 0, NULL, "Selection", "leave out comments"},
     RESTORE, value_flag, AT(restore.dump.no_comments)},
    {{"no-security-labels", 0, NULL, "Selection", "leave out security labels"},
     RESTORE, value_flag, AT(restore.dump.no_security_labels)},
    {{"no-policies", 0, NULL, "Selection", "leave out row security policies"},
     RESTORE, value_flag, AT(restore.dump.no_policies)},
    {{"no-publications", 0, NULL, "Selection", "leave out publications"},
     RESTORE, value_flag, AT(restore.dump.no_publications)},
    {{"no-subscriptions", 0, NULL, "Selection", "leave out subscriptions"},
     RESTORE, value_flag, AT(restore.dump.no_subscriptions)},
    {{"no-tablespaces", 0, NULL, "Selection", "use the default tablespace"},
     RESTORE, value_flag, AT(restore.dump.no_tablespaces)},
    {{"no-table-access-method", 0, NULL, "Selection", "use the default access method"},
     RESTORE, value_flag, AT(restore.dump.no_table_access_method)},
    {{"strict-names", 0, NULL, "Selection", "fail on a name that matches nothing (always on)"},
     RESTORE, value_flag, AT(restore.ignored)},

    {{"clean", 'c', NULL, "Restoring", "drop objects before creating them"},
     RESTORE, value_flag, AT(restore.dump.clean)},
    {{"if-exists", 0, NULL, "Restoring", "with -c, pass over objects that are missing"},
     RESTORE, value_flag, AT(restore.dump.if_exists)},
    {{"create", 'C', NULL, "Restoring", "create the database, and restore into it"},
     RESTORE, value_flag, AT(restore.dump.create)},
    {{"after-schema", 0, "FILE", "Restoring", "run this SQL between the schema and the data"},
     RESTORE, value_single_name, AT(restore.after_schema)},
    {{"exit-on-error", 'e', NULL, "Restoring", "stop at the first error"},
     RESTORE, value_flag, AT(restore.exit_on_error)},
    {{"transaction-size", 0, "N", "Restoring", "commit at most N statements at once; implies -e"},
     RESTORE, value_positive, AT(restore.transaction_size)},
    {{"no-data-for-failed-tables", 0, NULL, "Restoring", "skip the data of a table that can't be created"},
     RESTORE, value_flag, AT(restore.no_data_for_failed_tables)},
    {{"disable-triggers", 0, NULL, "Restoring", "with -a, disable triggers while a table loads"},
     RESTORE, value_flag, AT(restore.dump.disable_triggers)},
    {{"superuser", 'S', "NAME", "Restoring", "the superuser who does that"},
     RESTORE, value_name, AT(restore.dump.superuser)},
    {{"enable-row-security", 0, NULL, "Restoring", "obey row security policies"},
     RESTORE, value_flag, AT(restore.dump.enable_row_security)},
    {{"use-set-session-authorization", 0, NULL, "Restoring", "create each object as its owner"},
     RESTORE, value_flag, AT(restore.dump.use_set_session_authorization)},
    {{"map-role", 0, "OLD=NEW", "Restoring", "use role NEW wherever the dump has OLD"},
     RESTORE, value_role_pair, AT(restore.dump.role_map)},
    {{"search-path", 0, "LIST", "Restoring", "use these schemas for the dump's empty search_path"},
     RESTORE, value_text, AT(restore.dump.search_path)},
    {{"create-roles", 0, NULL, "Restoring", "create missing roles, with no login"},
     RESTORE, value_flag, AT(restore.create_roles)},
    {{"no-analyze", 0, NULL, "Restoring", "don't analyze the tables"},
     RESTORE, value_flag, AT(restore.no_analyze)},
    {{"server-memory", 0, "SIZE", "Restoring", "the server's memory for all the connections"},
     RESTORE, value_memory, AT(restore.server_memory)},
    {{"defer-validation", 0, NULL, "Restoring", "check foreign keys' old rows after it is ready"},
     RESTORE, value_flag, AT(restore.defer_validation)},
    {{"ready-file", 0, "FILE", "Restoring", "create this file when the database is ready"},
     RESTORE, value_output_file, AT(restore.ready_file)},
    {{"first", 0, "TABLE", "Restoring", "finish this table first; may be repeated"},
     RESTORE, value_names, AT(restore.first)},
    {{"no-reconnect", 'R', NULL, "Restoring", "accepted, and unused, as in pg_restore"},
     RESTORE, value_flag, AT(restore.ignored)},

    {{"rto", 0, "TIME", "Checks", "fail if recovery takes longer (90s, 30m, 2h)"},
     DRILL, value_time_limit, AT(drill.rto)},
    {{"rto-warn", 0, "TIME", "Checks", "warn if it takes longer"},
     DRILL, value_time_limit, AT(drill.rto_warn)},
    {{"defer-validation", 0, NULL, "Checks", "judge the RTO before foreign keys are checked"},
     DRILL, value_flag, AT(restore.defer_validation)},
    {{"rpo", 0, "TIME", "Checks", "fail if the dump is older"},
     DRILL, value_time_limit, AT(drill.rpo)},
    {{"verify", 0, "LEVEL", "Checks", "counts (the default), or full to compare contents"},
     DRILL, value_verify, AT(drill.verifies_fully)},
    {{"expect-sha256", 0, "HEX", "Checks", "fail if the dump's SHA-256 is another"},
     DRILL, value_sha256, AT(drill.sha256)},
    {{"check", 0, "FILE", "Checks", "queries that must return true; may be repeated"},
     DRILL, value_names, AT(drill.checks)},

    {{"pg-bindir", 0, "DIR", "Target", "the programs for the throwaway server"},
     DRILL, value_name, AT(drill.bindir)},
    {{"scratch-dir", 0, "DIR", "Target", "where its files go (default: $TMPDIR or /tmp)"},
     DRILL, value_name, AT(drill.scratch_dir)},
    {{"server-set", 0, "NAME=VALUE", "Target", "a setting of that server; may be repeated"},
     DRILL, value_setting, AT(drill.server_settings)},
    {{"keep", 0, NULL, "Target", "leave the restored database in place"},
     DRILL, value_flag, AT(drill.keep)},
    {{"no-owner", 'O', NULL, "Target", "leave out owners"},
     DRILL, value_flag, AT(restore.dump.no_owner)},
    {{"no-privileges", 'x', NULL, "Target", "leave out privileges"},
     DRILL, value_flag, AT(restore.dump.no_privileges)},
    {{"no-tablespaces", 0, NULL, "Target", "use the default tablespace"},
     DRILL, value_flag, AT(restore.dump.no_tablespaces)},
    {{"map-role", 0, "OLD=NEW", "Target", "use role NEW wherever the dump has OLD"},
     DRILL, value_role_pair, AT(restore.dump.role_map)},
    {{"search-path", 0, "LIST", "Target", "use these schemas for the dump's empty search_path"},
     DRILL, value_text, AT(restore.dump.search_path)},
    {{"server-memory", 0, "SIZE", "Target", "the server's memory for all the connections"},
     DRILL, value_memory, AT(restore.server_memory)},

    {{"format", 0, "FORMAT", "Input", "csv (the default), or text for COPY's text format"},
     LOAD, value_format, AT(load.format)},
    {{"header", 0, NULL, "Input", "the first record names the columns"},
     LOAD, value_flag, AT(load.header)},
    {{"no-header", 0, NULL, "Input", "the first record is data, whatever it holds"},
     LOAD, value_flag, AT(load.no_header)},
    {{"skip", 0, "N", "Input", "pass over N lines at the start of each file"},
     LOAD, value_count, AT(load.skip)},
    {{"skip-footer", 0, "N", "Input", "pass over N lines at the end of each file"},
     LOAD, value_count, AT(load.skip_footer)},
    {{"delimiter", 0, "TEXT", "Input", "what separates fields, such as ; or tab or \\x05"},
     LOAD, value_delimiter, AT(load.delimiter)},
    {{"quote", 0, "CHAR", "Input", "what encloses a CSV field (default \"), or none"},
     LOAD, value_quote, AT(load.quote)},
    {{"escape", 0, "CHAR", "Input", "what escapes a quote in CSV (default: the quote)"},
     LOAD, value_character, AT(load.escape)},
    {{"escape-anywhere", 0, NULL, "Input", "a backslash escapes any character, in quotes or not"},
     LOAD, value_flag, AT(load.escape_anywhere)},
    {{"trim", 0, NULL, "Input", "drop the spaces around each field"},
     LOAD, value_flag, AT(load.trim)},
    {{"pad-short-rows", 0, NULL, "Input", "take a row's missing last fields as NULL"},
     LOAD, value_flag, AT(load.pad_short_rows)},
    {{"null", 0, "TEXT", "Input", "what means NULL (default: empty); may be repeated"},
     LOAD, value_texts, AT(load.nulls)},
    {{"force-null", 0, "LIST", "Input", "columns where that is NULL even in quotes, or *"},
     LOAD, value_names, AT(load.force_null)},
    {{"force-not-null", 0, "LIST", "Input", "columns where it is never NULL, or *"},
     LOAD, value_names, AT(load.force_not_null)},
    {{"encoding", 0, "NAME", "Input", "the input's character set"},
     LOAD, value_name, AT(load.encoding)},
    {{"decimal", 0, "MARK", "Input", "the decimal mark, . or , (default: detected)"},
     LOAD, value_decimal, AT(load.decimal)},
    {{"date-order", 0, "ORDER", "Input", "dmy, mdy or ymd (default: detected)"},
     LOAD, value_date_order, AT(load.date_order)},
    {{"column-format", 0, "COL=FORMAT", "Input", "epoch, epoch-ms, epoch-us, excel, or such as %Y%m%d"},
     LOAD, value_column_format, AT(load.column_formats)},
    {{"max-record-size", 0, "SIZE", "Input", "refuse a longer record (default 256MB, at most 1GiB)"},
     LOADING, value_record_size, AT(max_record_size)},

    {{"jobs", 'j', "N", "Loading", "connections that load (default: from the CPU count)"},
     LOADING, value_jobs, AT(jobs)},
    {{"batch-size", 0, "SIZE", "Loading", "rows in a batch, or bytes with a unit (512kB, 4MiB)"},
     LOADING, value_batch_size, AT(batch_size)},
    {{"commit-size", 0, "SIZE", "Loading", "rows or bytes in a commit, or all"},
     LOADING, value_commit_size, AT(commit_size)},
    {{"single-transaction", '1', NULL, "Loading", "use one connection and one transaction"},
     INTO_TARGET, value_flag, AT(single_transaction)},
    {{"shard", 0, "I/N", "Loading", "load only share I of N, counting from 0"},
     LOAD, value_shard, AT(load.shard)},
    {{"wire", 0, "FORMAT", "Loading", "auto (the default), binary or text COPY"},
     LOADING, value_wire, AT(wire)},
    {{"server-module", 0, "WHICH", "Loading", "auto (the default), off, or a file on the server"},
     LOADING, value_single_name, AT(connection.server_module)},
    {{"dry-run", 0, NULL, "Loading", "read the input and print the plan; change nothing"},
     INTO_TARGET, value_flag, AT(dry_run)},

    {{"resume", 0, NULL, "Recovery", "continue an unfinished run, if there is one"},
     INTO_TARGET, value_flag, AT(resume)},
    {{"restart", 0, NULL, "Recovery", "forget an unfinished run; what it committed stays"},
     INTO_TARGET, value_flag, AT(restart)},
    {{"id", 0, "NAME", "Recovery", "do this once, however often it is tried"},
     INTO_TARGET, value_single_name, AT(id)},
    {{"retry-for", 0, "TIME", "Recovery", "how long to keep reconnecting (default 60s)"},
     LOADING, value_duration, AT(retry_for)},
    {{"ledger-schema", 0, "NAME", "Recovery", "where to keep the record of what is committed"},
     INTO_TARGET, value_name, AT(ledger_schema)},
    {{"no-ledger", 0, NULL, "Recovery", "keep no such record; the run can't be resumed"},
     INTO_TARGET, value_flag, AT(no_ledger)},
    {{"rejects", 0, "FILE", "Recovery", "set bad rows aside there, and load the rest"},
     LOAD, value_single_name, AT(load.rejects)},
    {{"max-rejects", 0, "N", "Recovery", "fail if there are more than N"},
     LOAD, value_limit, AT(load.max_rejects)},

    {{"dbname", 'd', "DBNAME", "Connection", "a database name, connection string or URI"},
     LOADING, value_dbname, AT(connection.dbname)},
    {{"host", 'h', "HOST", "Connection", "the server's host or socket directory"},
     LOADING, value_host, AT(connection.host)},
    {{"port", 'p', "PORT", "Connection", "the server's port"},
     LOADING, value_port, AT(connection.port)},
    {{"username", 'U', "NAME", "Connection", "the user to connect as"},
     LOADING, value_text, AT(connection.username)},
    {{"no-password", 'w', NULL, "Connection", "never ask for a password"},
     LOADING, value_flag, offsetof(request, no_password)},
    {{"password", 'W', NULL, "Connection", "ask for a password before connecting"},
     LOADING, value_flag, offsetof(request, ask_password)},
    {{"password-value", 0, "PASSWORD", NULL, NULL},
     LOADING, value_text, AT(connection.password)},
    {{"will-ask-password", 0, NULL, NULL, NULL},
     LOADING, value_flag, offsetof(request, will_ask)},
    {{"role", 0, "NAME", "Connection", "do SET ROLE after connecting"},
     LOADING, value_name, AT(connection.role)},
    {{"pool-mode", 0, "MODE", "Connection", "of a pooler: transaction (the default) or session"},
     LOADING, value_pool_mode, AT(connection.pools_sessions)},
    {{"set", 0, "NAME=VALUE", "Connection", "a setting on each connection; may be repeated"},
     LOADING, value_setting, AT(connection.settings)},

    {{"source", 0, "NAME", "Trends", "only the runs of this source"},
     HISTORY, value_single_name, AT(source)},
    {{"rto", 0, "TIME", "Trends", "project against this limit, not the runs' own"},
     HISTORY, value_time_limit, AT(drill.rto)},

    {{"report", 0, "FILE", "Output", "JSON (- for stdout), or NAME.html; may be repeated"},
     LOADING | HISTORY, value_report, AT(reports)},
    {{"history", 0, "FILE", "Output", "append the JSON report there, as one line"},
     LOADING, value_output_file, AT(history)},
    {{"source", 0, "NAME", "Output", "the name that a history and metrics know it by"},
     LOADING, value_single_name, AT(source)},
    {{"prometheus", 0, "FILE", "Output", "write metrics for node_exporter's textfile collector"},
     LOADING, value_output_file, AT(prometheus)},
    {{"nagios", 0, NULL, "Output", "print a plugin's status line, and exit with 0 to 3"},
     LOADING, value_flag, AT(nagios)},
    {{"quiet", 'q', NULL, "Output", "show only warnings and errors"},
     LOADING | HISTORY, value_flag, AT(quiet)},
    {{"verbose", 'v', NULL, "Output", "say what is being done, and why"},
     LOADING, value_flag, AT(verbose)},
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
