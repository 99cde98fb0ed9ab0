/* The parsers that option rows name, by the type of the field that each one fills. */
#ifndef PGHAUL_JOB_OPTION_PARSE_H
#define PGHAUL_JOB_OPTION_PARSE_H

#include "loader/job/option_table.h"

/* bool */
int value_flag(const assignment *set, error *err);

/* const char *. A later value replaces an earlier one, except for a single name. */
int value_text(const assignment *set, error *err);
int value_name(const assignment *set, error *err); /* not empty */
int value_single_name(const assignment *set, error *err);
int value_output_file(const assignment *set, error *err); /* a single name, and not "-" */
int value_character(const assignment *set, error *err);
int value_quote(const assignment *set, error *err); /* empty for "none" */
int value_delimiter(const assignment *set, error *err);
int value_format(const assignment *set, error *err);
int value_decimal(const assignment *set, error *err);
int value_date_order(const assignment *set, error *err);
int value_slice(const assignment *set, error *err); /* a single name, which implies --replace */
int value_conflict(const assignment *set, error *err);
int value_dump_format(const assignment *set, error *err);
int value_restrict_key(const assignment *set, error *err);
int value_sha256(const assignment *set, error *err);
int value_dbname(const assignment *set, error *err);
int value_host(const assignment *set, error *err);
int value_port(const assignment *set, error *err);

/* verify_level */
int value_verify(const assignment *set, error *err);
int value_single_verify(const assignment *set, error *err);

/* uint64_t */
int value_count(const assignment *set, error *err);
int value_positive(const assignment *set, error *err);
int value_memory(const assignment *set, error *err);
int value_jobs(const assignment *set, error *err);
int value_record_size(const assignment *set, error *err);

/* shard_option */
int value_shard(const assignment *set, error *err);

/* limit_option */
int value_percent(const assignment *set, error *err);

/* reject_limit */
int value_reject_limit(const assignment *set, error *err);

/* duration */
int value_duration(const assignment *set, error *err);
int value_time_limit(const assignment *set, error *err); /* more than zero */

/* unsigned, which each value is added to */
int value_section(const assignment *set, error *err);

/* amount */
int value_batch_size(const assignment *set, error *err);
int value_commit_size(const assignment *set, error *err);

/* bool: whether it is "session" */
int value_pool_mode(const assignment *set, error *err);

/* wire_choice */
int value_wire(const assignment *set, error *err);

/* text_list, which each value is added to */
int value_names(const assignment *set, error *err);
int value_texts(const assignment *set, error *err); /* may be empty */
int value_column_pair(const assignment *set, error *err);
int value_column_format(const assignment *set, error *err);
int value_column_text(const assignment *set, error *err);
int value_column_sql(const assignment *set, error *err);
int value_role_pair(const assignment *set, error *err);
int value_setting(const assignment *set, error *err);
int value_report(const assignment *set, error *err);
int value_input(const assignment *set, error *err);

#endif
