#include "loader/job/option_rules.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/sql/token.h"
#include "formats/stream/input.h"
#include "loader/drill/drill.h"
#include "loader/load/modes/staging.h"
#include "loader/remote/url.h"
#include "loader/restore/restore.h"

static int conflict(const char *one, const char *other, error *err)
{
    return error_usage(err, "--%s and --%s cannot be used together", one, other);
}

typedef struct clash {
    const char *one, *other;
    bool both;
} clash;

static int check_clashes(const clash *pairs, size_t count, error *err)
{
    for (size_t i = 0; i < count; i++)
        if (pairs[i].both)
            return conflict(pairs[i].one, pairs[i].other, err);
    return 0;
}

static int check_nagios(const options *opts, error *err)
{
    const char *script = opts->restore.file;
    const clash pairs[] = {
        {"nagios", "report -", text_list_has(&opts->reports, "-")},
        {"nagios", "list", opts->restore.list},
        {"nagios", "file -", script && strcmp(script, "-") == 0},
    };

    if (opts->nagios && check_clashes(pairs, COUNT_OF(pairs), err))
        return error_detail(err, "a plugin's standard output holds only its status line");
    return 0;
}

int check_request(const request *req, const command_row *command, error *err)
{
    const options *opts = &req->options;
    const clash pairs[] = {
        {"password", "no-password", req->ask_password && req->no_password},
        {"quiet", "verbose", opts->quiet && opts->verbose},
        {"resume", "restart", opts->resume && opts->restart},
        {"no-ledger", "resume", opts->no_ledger && opts->resume},
        {"no-ledger", "id", opts->no_ledger && opts->id},
        {"no-ledger", "ledger-schema", opts->no_ledger && opts->ledger_schema},
    };

    if (check_clashes(pairs, COUNT_OF(pairs), err))
        return -1;
    if (opts->single_transaction && amount_is_limit(opts->commit_size))
        return error_usage(err, "--single-transaction commits once, so --commit-size must be all");
    return check_nagios(opts, err) ? -1 : command->check(opts, err);
}

static int check_load_conflicts(const load_options *given, error *err)
{
    const char *replace = given->replace_where ? "replace-where" : "replace";
    bool updates = given->on_conflict && strcmp(given->on_conflict, "update") == 0;
    const clash pairs[] = {
        {"tables", "table", given->tables && given->table},
        {"tables", "shard", given->tables && given->shard.count},
        {"tables", "defer-indexes", given->tables && given->defer_indexes},
        {"header", "no-header", given->header && given->no_header},
        {"map", "no-header", given->map.count && given->no_header},
        {"map", "columns", given->map.count && given->columns},
        {"ignore-column", "no-header", given->ignored_columns.count && given->no_header},
        {"ignore-column", "columns", given->ignored_columns.count && given->columns},
        {"ignore-unknown-columns", "no-header", given->ignore_unknown_columns && given->no_header},
        {"ignore-unknown-columns", "columns", given->ignore_unknown_columns && given->columns},
        {"json-column", "columns", given->json_column && given->columns},
        {"json-column", "format",
         given->json_column && given->format && strcmp(given->format, "jsonl") != 0},
        {replace, "truncate", given->replace && given->truncate},
        {replace, "on-conflict", given->replace && given->on_conflict},
        {"on-conflict", "truncate", given->on_conflict && given->truncate},
        {"defer-indexes", "on-conflict", given->defer_indexes && given->on_conflict},
        {"defer-indexes", replace, given->defer_indexes && given->replace},
        {"defer-indexes", "rejects", given->defer_indexes && given->rejects},
    };

    if (given->key && !given->on_conflict)
        return error_usage(err, "--key needs --on-conflict");
    if ((given->update_where || given->skip_unchanged) && !updates)
        return error_usage(err, "--%s needs --on-conflict update",
                           given->update_where ? "update-where" : "skip-unchanged");
    return check_clashes(pairs, COUNT_OF(pairs), err);
}

static int check_shard(const load_options *given, error *err)
{
    const struct {
        const char *flag;
        bool is_given;
        const char *reason;
    } unshared[] = {
        {"truncate", given->truncate, "each shard would remove the rows of the others"},
        {given->replace_where ? "replace-where" : "replace", given->replace,
         "each shard would remove the rows of the others"},
        {"create", given->create, "only one shard could create the table"},
        {"defer-indexes", given->defer_indexes,
         "one shard would build the indexes while the others are loading"},
        {"on-conflict", given->on_conflict != NULL,
         "of two shards' rows with one key, timing would decide which is kept"},
        {"sync-sequences", given->sync_sequences,
         "one shard could move a sequence back below the rows of another"},
    };

    for (size_t i = 0; given->shard.count && i < COUNT_OF(unshared); i++) {
        if (unshared[i].is_given) {
            conflict("shard", unshared[i].flag, err);
            return error_detail(err, "%s", unshared[i].reason);
        }
    }
    return 0;
}

/* A load through a staging table changes the table in one commit, whatever --commit-size says. */
static int check_guards(const options *opts, error *err)
{
    const char *guard = options_guard(&opts->load);
    bool in_parts = amount_is_limit(opts->commit_size) && !staging_is_needed(&opts->load);

    if (guard && opts->load.tables && opts->load.truncate && !opts->single_transaction) {
        error_usage(err, "%s needs --single-transaction beside --tables and --truncate", guard);
        return error_detail(err, "the tables would be emptied before their inputs had been judged");
    }
    if (!guard || !(in_parts || opts->load.shard.count))
        return 0;
    error_usage(err, "%s and --%s cannot be used together", guard,
                in_parts ? "commit-size" : "shard");
    return error_detail(err, "%s before the whole input had been judged",
                        in_parts ? "rows would be committed" : "other shards would commit");
}

int check_load(const options *opts, error *err)
{
    if (!opts->load.table && !opts->load.tables) {
        error_usage(err, "no table was given");
        return error_hint(err, "name the table to load with --table (-t), or use --tables");
    }
    if (check_load_conflicts(&opts->load, err) || check_shard(&opts->load, err))
        return -1;
    if (check_guards(opts, err))
        return -1;
    if (opts->load.max_rejects.text && !opts->load.rejects)
        return error_usage(err, "--max-rejects needs --rejects");
    if (opts->load.rejects && strcmp(opts->load.rejects, "-") == 0)
        return error_usage(err, "--rejects needs a file, since a log is written beside it");
    if (opts->inputs.count == 0)
        return error_usage(err, "no input was given");
    return 0;
}

static int check_restore_conflicts(const options *opts, error *err)
{
    const restore_options *given = &opts->restore;
    const dump_options *dump = &given->dump;
    const clash pairs[] = {
        {"dbname", "file", opts->connection.dbname && given->file},
        {"resume", "file", opts->resume && given->file},
        {"id", "file", opts->id && given->file},
        {"dry-run", "file", opts->dry_run && given->file},
        {"after-schema", "file", given->after_schema && given->file},
        {"after-schema", "list", given->after_schema && given->list},
        {"defer-validation", "single-transaction",
         given->defer_validation && opts->single_transaction},
        {"defer-validation", "file", given->defer_validation && given->file},
        {"defer-validation", "list", given->defer_validation && given->list},
        {"ready-file", "file", given->ready_file && given->file},
        {"ready-file", "list", given->ready_file && given->list},
        {"first", "single-transaction", given->first.count && opts->single_transaction},
        {"first", "file", given->first.count && given->file},
        {"first", "list", given->first.count && given->list},
        {"schema-only", "data-only", given->schema_only && given->data_only},
        {"schema-only", "statistics-only", given->schema_only && given->statistics_only},
        {"data-only", "statistics-only", given->data_only && given->statistics_only},
        {"data-only", "no-data", given->data_only && dump->no_data},
        {"schema-only", "no-schema", given->schema_only && dump->no_schema},
        {"statistics-only", "no-statistics", given->statistics_only && dump->no_statistics},
        {"statistics", "no-statistics", given->statistics && dump->no_statistics},
        {"clean", "data-only", dump->clean && given->data_only},
        {"create", "single-transaction", dump->create && opts->single_transaction},
        {"transaction-size", "single-transaction",
         given->transaction_size && opts->single_transaction},
    };

    return check_clashes(pairs, COUNT_OF(pairs), err);
}

static int check_restore_verify(const options *opts, error *err)
{
    const drill_options *given = &opts->drill;
    const clash pairs[] = {
        {"verify", "file", opts->restore.file != NULL},
        {"verify", "list", opts->restore.list},
        {"verify", "dry-run", opts->dry_run},
    };

    if (given->level != VERIFY_NOT_GIVEN)
        return check_clashes(pairs, COUNT_OF(pairs), err);
    if (given->checks.count || given->scratch_dir)
        return error_usage(err, "--%s needs --verify",
                           given->scratch_dir ? "scratch-dir" : "check");
    return 0;
}

int check_restore(const options *opts, error *err)
{
    const restore_options *given = &opts->restore;

    if (opts->inputs.count != 1)
        return error_usage(err, "restore takes one dump, not %zu", opts->inputs.count);
    if (check_restore_verify(opts, err))
        return -1;
    if (!opts->connection.dbname && !given->file && !given->list) {
        error_usage(err, "no database was given");
        return error_hint(err, "name it with --dbname (-d), or write a script with --file (-f)");
    }
    if (given->dump.if_exists && !given->dump.clean)
        return error_usage(err, "--if-exists needs --clean");
    if (given->dump.with_dependents && !given->dump.tables.count && !given->filters.count)
        return error_usage(err, "--with-dependents needs --table");
    if (given->restrict_key && !given->file)
        return error_usage(err, "--restrict-key needs --file");
    if ((given->ready_file || given->first.count) && restore_stops_short(given))
        return error_usage(err, "--%s needs the rows and the indexes, which other flags leave out",
                           given->ready_file ? "ready-file" : "first");
    if (given->after_schema && strcmp(given->after_schema, "-") == 0)
        return error_usage(err, "--after-schema needs a file, not standard input");
    return check_restore_conflicts(opts, err);
}

/* Only -d takes a drill to a real server, so that no stray flag or variable can. */
static int check_drill_target(const options *opts, error *err)
{
    const connection_options *to = &opts->connection;
    const drill_options *given = &opts->drill;
    const clash pairs[] = {
        {"dbname", "pg-bindir", to->dbname && given->bindir},
        {"dbname", "server-set", to->dbname && given->server_settings.count},
        {"dbname", "globals", to->dbname && given->globals},
        {"dbname", "database", to->dbname && given->database},
    };
    const char *stray = to->host       ? "host"
                        : to->port     ? "port"
                        : to->username ? "username"
                        : to->role     ? "role"
                                       : NULL;

    if (stray && !to->dbname) {
        error_usage(err, "--%s needs --dbname", stray);
        return error_hint(err, "without it, a drill starts a server of its own");
    }
    return check_clashes(pairs, COUNT_OF(pairs), err);
}

/* The server reads the time, but only once the whole backup has been fetched. */
static bool begins_as_timestamp(const char *text)
{
    for (const char *shape = "9999-99-99 99:99"; *shape; shape++, text++)
        if (*shape == '9' ? !is_digit(*text) : *text != *shape && (*shape != ' ' || *text != 'T'))
            return false;
    return true;
}

static int check_physical(const options *opts, error *err)
{
    const drill_options *given = &opts->drill;
    const dump_options *parts = &opts->restore.dump;
    const struct {
        const char *name;
        bool is_given;
    } for_dumps[] = {
        {"dbname", opts->connection.dbname != NULL},
        {"globals", given->globals != NULL},
        {"before", given->before != NULL},
        {"expect-sha256", given->sha256 != NULL},
        {"defer-validation", opts->restore.defer_validation},
        {"no-owner", parts->no_owner},
        {"no-privileges", parts->no_privileges},
        {"no-tablespaces", parts->no_tablespaces},
        {"map-role", parts->role_map.count > 0},
        {"search-path", parts->search_path != NULL},
    };

    for (size_t i = 0; i < COUNT_OF(for_dumps); i++)
        if (for_dumps[i].is_given)
            return error_usage(err, "--%s is only for a dump, not a physical backup",
                               for_dumps[i].name);
    if (given->fetch && opts->inputs.count)
        return error_usage(err, "give either a backup or --fetch, not both");
    if (given->target_time && !begins_as_timestamp(given->target_time))
        return error_usage(err, "--target-time must be a time such as '2026-03-01 12:00+00'");
    if (given->wal_archive && !input_is(given->wal_archive, INPUT_DIRECTORY))
        return error_usage(err, "--wal-archive must name a local directory");
    return 0;
}

static int check_drill_steps(const drill_options *given, error *err)
{
    const char *const files[][2] = {
        {"globals", given->globals}, {"before", given->before}, {"after", given->after}};
    const char *name = given->database;

    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i][1] && strcmp(files[i][1], "-") == 0)
            return error_usage(err, "--%s needs a file, not standard input", files[i][0]);
    if (name && strlen(name) > NAME_LIMIT)
        return error_usage(err, "--database must be at most %d bytes long", NAME_LIMIT);
    if (name && (strcmp(name, "template0") == 0 || strcmp(name, "template1") == 0))
        return error_usage(err, "--database can't name a template");
    return 0;
}

int check_drill(const options *opts, error *err)
{
    const drill_options *given = &opts->drill;
    bool is_physical = drill_is_physical(opts);

    if (is_physical && check_physical(opts, err))
        return -1;
    if (!is_physical && (given->wal_archive || given->target_time)) {
        error_usage(err, "--%s needs a base backup or --fetch",
                    given->wal_archive ? "wal-archive" : "target-time");
        return error_hint(
            err, "a base backup is the local directory or tar file that pg_basebackup wrote");
    }
    if (!is_physical && opts->inputs.count != 1)
        return error_usage(err, "drill takes one dump, not %zu", opts->inputs.count);
    if (given->rto.is_given && given->rto_warn.seconds > given->rto.seconds)
        return error_usage(err, "--rto-warn must not be longer than --rto");
    if (given->max_shrink.is_given && !opts->history)
        return error_usage(err, "--max-shrink needs --history");
    return check_drill_steps(given, err) ? -1 : check_drill_target(opts, err);
}

int check_verify(const options *opts, error *err)
{
    if (opts->inputs.count != 1)
        return error_usage(err, "verify takes one dump, not %zu", opts->inputs.count);
    if (!opts->connection.dbname) {
        error_usage(err, "no database was given");
        return error_hint(err, "name it with --dbname (-d)");
    }
    return check_restore(&(options){.inputs = opts->inputs,
                                    .connection = opts->connection,
                                    .restore = opts->restore},
                         err);
}

int check_history(const options *opts, error *err)
{
    for (size_t i = 0; i < opts->inputs.count; i++)
        if (url_is_remote(opts->inputs.items[i]))
            return error_usage(err, "a history must be a local file, not a URL");
    return opts->inputs.count ? 0 : error_usage(err, "no history file was given");
}
