/* The statements of --after-schema. A run reads them once, so every attempt has the same ones. */
#ifndef PGHAUL_RESTORE_LEADER_AFTER_SCHEMA_H
#define PGHAUL_RESTORE_LEADER_AFTER_SCHEMA_H

#include "loader/restore/restore_private.h"

typedef struct user_statement {
    const char *text;
    uint64_t line;
} user_statement;

typedef struct after_schema {
    const char *file;
    user_statement *statements;
    size_t count;
    uint64_t hash;
} after_schema;

/* Sets the carryover's after_schema, if the option was given. */
int after_schema_read(restore_context *rs, error *err);

/* Refuses a dump of a whole cluster. That shows by its first step. */
int after_schema_check_dump(const restore_context *rs, error *err);

#endif
