/* Which parts of a dump are wanted, and how: pg_restore's flags. Zero and NULL mean "not given". */
#ifndef PGHAUL_DUMP_OPTIONS_H
#define PGHAUL_DUMP_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/arena.h"
#include "formats/base/text_list.h"
#include "formats/stream/task_pool.h"

typedef struct dump_options {
    const char *format; /* "custom", "directory", "tar" or "plain" */
    uint64_t record_limit;
    task_pool *pool; /* for the frames of a file that is compressed as a whole */

    /* A name that matches nothing is an error. */
    text_list schemas, excluded_schemas, tables, indexes, functions, triggers;
    bool with_dependents;
    const char *use_list;
    unsigned sections; /* a mask of dump_section */
    bool no_schema, no_data, no_statistics;

    bool no_owner, no_privileges, no_comments, no_security_labels, no_policies;
    bool no_publications, no_subscriptions, no_tablespaces, no_table_access_method;
    text_list role_map;      /* each is OLD=NEW */
    const char *search_path; /* replaces an empty one */

    bool clean, if_exists, create;
    bool disable_triggers, enable_row_security, use_set_session_authorization;
    const char *superuser;

    /* For a target that was made for this dump alone. */
    bool skips_drops;       /* those of pg_dump --clean, which would find nothing */
    bool stays_in_database; /* the dump's own database is neither made, altered nor entered */
    bool spares_server;     /* whatever reaches beyond a database is refused */

    /* The steps are for a script, not for a server: they keep pg_restore's order and comments. */
    bool for_script;
    bool verbose; /* those comments, and a listing, say more */
} dump_options;

/* Adds the names in a file of pg_restore's --filter rules; "-" is standard input. */
int dump_options_read_filter(dump_options *opts, arena *memory, const char *path, int stop_fd,
                             error *err);

#endif
