/* A job's options, as plain values. loader/job/ fills them in; zero and NULL mean "not given". */
#ifndef PGHAUL_RUN_OPTIONS_H
#define PGHAUL_RUN_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/dump/options.h"
#include "loader/pg/connection_options.h"

/* The server can't hold a line or a value of 1 GiB. */
#define SERVER_RECORD_LIMIT ((uint64_t)0x3fffffff)
#define DEFAULT_RECORD_LIMIT ((uint64_t)256 * 1000 * 1000)

/* At most one member is set. */
typedef struct amount {
    uint64_t rows;
    uint64_t bytes;
    bool all;
} amount;

/* Whether it cuts the whole into parts, by rows or by bytes. */
static inline bool amount_is_limit(amount size)
{
    return size.rows || size.bytes;
}

#define DEFAULT_RETRY_SECONDS 60

typedef struct duration {
    double seconds;
    bool is_given;
} duration;

typedef struct limit_option {
    uint64_t count;
    bool is_given;
} limit_option;

#define MILLION 1000000

/* At most one of the limits is given. */
typedef struct reject_limit {
    limit_option rows, per_million;
    const char *text; /* as it was written, or NULL */
} reject_limit;

typedef struct shard_option {
    uint64_t index, count;
} shard_option;

typedef enum wire_choice {
    WIRE_AUTO,
    WIRE_BINARY,
    WIRE_TEXT,
} wire_choice;

typedef struct load_options {
    const char *table;
    bool tables;        /* each input goes to the table of its name */
    const char *format; /* the name of an input format */
    const char *json_column;
    const char *delimiter; /* one byte or more */
    const char *quote;     /* one byte, or empty for none */
    const char *escape;    /* one byte */
    bool escape_anywhere, trim, pad_short_rows;
    text_list nulls;
    text_list force_null, force_not_null; /* each is a list of columns, or "*" */
    text_list column_formats;             /* each is COLUMN=FORMAT */
    const char *encoding, *columns;
    text_list values; /* each is COLUMN=TEXT */
    const char *file_column, *line_column;
    text_list expressions; /* each is COLUMN=SQL */
    const char *where;
    bool header, no_header;
    bool ignore_unknown_columns, require_all_columns;
    uint64_t skip, skip_footer;
    text_list map, ignored_columns; /* each of the first is FROM=TO */
    const char *decimal;            /* "." or "," */
    const char *date_order;         /* "dmy", "mdy" or "ymd" */
    bool truncate, replace, create;
    const char *on_conflict; /* "ignore" or "update" */
    const char *key;
    const char *update_where, *replace_where; /* SQL. With the second, `replace` is set too. */
    bool skip_unchanged;
    bool defer_indexes, sync_sequences, analyze;
    const char *rejects;
    reject_limit max_rejects;
    uint64_t min_rows;
    bool fail_on_warning;
    shard_option shard;
} load_options;

typedef struct restore_options {
    dump_options dump;
    text_list filters;
    bool data_only, schema_only, statistics_only, statistics;
    bool ignored; /* flags that ask for what is always done */

    const char *file, *restrict_key;
    bool list;

    const char *after_schema; /* a file of SQL */
    bool exit_on_error, no_data_for_failed_tables, create_roles, no_analyze;
    uint64_t transaction_size, server_memory;
    bool defer_validation;
    const char *ready_file;
    text_list first; /* tables */
} restore_options;

typedef enum verify_level {
    VERIFY_NOT_GIVEN,
    VERIFY_COUNTS,
    VERIFY_FULL,
} verify_level;

typedef struct drill_options {
    duration rto, rto_warn, rpo;
    verify_level level;
    const char *fetch, *wal_archive, *target_time;
    const char *sha256; /* in lower case */
    text_list checks;   /* files of queries */
    const char *bindir, *scratch_dir;
    text_list server_settings; /* each is NAME=VALUE */
    bool keep;
    const char *database;                 /* its name in a temporary cluster */
    const char *globals, *before, *after; /* files of SQL */
    limit_option max_shrink;              /* in percent */
} drill_options;

typedef struct options {
    text_list inputs;
    connection_options connection;
    uint64_t jobs;
    amount batch_size, commit_size;
    uint64_t max_record_size;
    bool single_transaction;
    wire_choice wire;
    bool resume, restart, no_ledger;
    const char *id, *ledger_schema;
    duration retry_for;
    text_list reports;
    const char *history, *prometheus, *source;
    bool nagios;
    bool quiet, verbose, dry_run;
    load_options load;
    restore_options restore;
    drill_options drill;
} options;

/* The flag of a guard that judges the whole load before its commit, or NULL if there is none. */
static inline const char *options_guard(const load_options *given)
{
    return given->min_rows                           ? "--min-rows"
           : given->max_rejects.per_million.is_given ? "--max-rejects with a percentage"
           : given->fail_on_warning                  ? "--fail-on-warning"
                                                     : NULL;
}

/* The flag that has the server run SQL over each row of the input, or NULL if there is none. */
static inline const char *options_row_sql(const load_options *given)
{
    return given->expressions.count ? "expr" : given->where ? "where" : NULL;
}

static inline double options_retry_seconds(const options *opts)
{
    return opts->retry_for.is_given ? opts->retry_for.seconds : DEFAULT_RETRY_SECONDS;
}

static inline uint64_t options_record_limit(const options *opts)
{
    return opts->max_record_size ? opts->max_record_size : DEFAULT_RECORD_LIMIT;
}

#endif
