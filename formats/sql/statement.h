/*
 * What one SQL statement does, as far as ordering and selecting it needs. It is told from the text
 * alone, never from a dump's comments. A statement that isn't wholly understood is STATEMENT_OTHER.
 */
#ifndef PGHAUL_SQL_STATEMENT_H
#define PGHAUL_SQL_STATEMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/arena.h"
#include "formats/stream/charset.h"

typedef enum statement_kind {
    STATEMENT_OTHER,

    /*
     * One setting, for the session: SET, RESET, or SELECT set_config(NAME, VALUE, false) with
     * literals. The object's name is the setting's, in lower case; the special forms have the names
     * "session_authorization", "role", "timezone", "client_encoding", "search_path", "xmloption".
     */
    STATEMENT_SET,
    /* Leaves other state in its session: anything temporary, PREPARE, RESET ALL, DISCARD, LOAD...
     */
    STATEMENT_SESSION,
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK, /* to a savepoint too */

    /* A form that pg_dump writes. None of these may be a statement that refuses a transaction. */
    STATEMENT_CREATE,
    STATEMENT_ALTER, /* with a single action */
    STATEMENT_DROP,
    STATEMENT_OWNER,     /* ALTER ... OWNER TO */
    STATEMENT_PRIVILEGE, /* GRANT, REVOKE, ALTER DEFAULT PRIVILEGES */
    STATEMENT_COMMENT,
    STATEMENT_LABEL,        /* SECURITY LABEL */
    STATEMENT_INDEX,        /* CREATE [UNIQUE] INDEX, not CONCURRENTLY */
    STATEMENT_KEY,          /* ALTER TABLE ... ADD CONSTRAINT: PRIMARY KEY, UNIQUE or EXCLUDE */
    STATEMENT_FOREIGN_KEY,  /* ALTER TABLE ... ADD CONSTRAINT: FOREIGN KEY */
    STATEMENT_REFRESH,      /* REFRESH MATERIALIZED VIEW */
    STATEMENT_COPY,         /* COPY ... FROM stdin */
    STATEMENT_INSERT,       /* INSERT INTO ... VALUES with no call or query, or DEFAULT VALUES */
    STATEMENT_SETVAL,       /* SELECT setval() with literals */
    STATEMENT_LARGE_OBJECT, /* SELECT lo_create(), lo_open(), lowrite(), lo_close(), lo_unlink() */
    STATEMENT_STATISTICS,   /* SELECT * FROM pg_restore_relation_stats(), and its kin */

    /* CREATE, ALTER or DROP of a database, tablespace or subscription: never in a transaction. */
    STATEMENT_GLOBAL,
} statement_kind;

typedef enum dump_section {
    SECTION_NONE = 0,
    SECTION_PRE_DATA = 1 << 0,
    SECTION_DATA = 1 << 1,
    SECTION_POST_DATA = 1 << 2,
} dump_section;

/* As the catalog has them: unquoted, and folded where they weren't quoted. NULL if not known. */
typedef struct sql_name {
    const char *schema, *name;
} sql_name;

/* A role that a statement names. PUBLIC, CURRENT_USER and the like are none. */
typedef struct role_mention {
    const char *name;
    size_t at, length; /* in the text */
    bool is_literal;   /* written as a string, not as a name */
} role_mention;

typedef struct statement {
    statement_kind kind;

    /*
     * pg_dump's word for the entry that would hold it: "TABLE", "TABLE DATA", "INDEX", "INDEX
     * ATTACH", "CONSTRAINT", "FK CONSTRAINT", "TRIGGER", "STATISTICS", "EXTENSION", "ROLE" and so
     * on; "" if there is none. An owner, privilege, comment, label or drop has its object's type.
     */
    const char *type;
    /*
     * A routine's name has its input types, as an archive's tag does: "f(integer, text)". A part of
     * a table has its own name alone. An attachment is its partition's, a default its column's, and
     * a rollback its savepoint's.
     */
    sql_name object;
    sql_name table;      /* the relation that it is, is on, or fills; a partition's parent */
    sql_name referenced; /* by a foreign key; the parent of an attached index */
    dump_section section;

    const char *value;      /* of a SET: its first, unquoted; NULL for RESET and DEFAULT */
    const char *tablespace; /* named by a TABLESPACE clause */
    const char *method;     /* of an index or an exclusion constraint, if it names one */
    uint64_t column_sum; /* of an index: the same for two on the same plain columns, in any order */
    const char **columns; /* of a COPY; NULL where it has no list */
    size_t column_count;
    size_t more_rows;    /* of an INSERT, after its first */
    role_mention *roles; /* in the text's order. CREATE ROLE's first is the new role. */
    size_t role_count;

    bool creates;        /* it begins with CREATE */
    bool drops;          /* it begins with DROP */
    bool is_only;        /* ONLY stands before the table */
    bool is_unique;      /* of an index or key */
    bool has_expression; /* of an index or key: it has more than plain columns, or a WHERE */
    bool names_schema;   /* of an index or key: a name from its columns on has a schema */
    bool is_not_valid;   /* of a constraint: NOT VALID or NOT ENFORCED */
    bool has_options;    /* of a COPY: anything follows stdin, or BINARY or OIDS precedes it */
    bool is_binary;      /* of a COPY */
} statement;

/* The session's state, as far as it changes how SQL is read. A zeroed context is the default. */
typedef struct sql_context {
    bool backslash_escapes;     /* standard_conforming_strings is off */
    lead_rule leads;            /* of client_encoding */
    const char *default_schema; /* of a name that has none; NULL unless pg_dump wrote the SQL */
} sql_context;

/* `text` is one statement. The strings come from `memory`, which the caller checks. */
void statement_classify(statement *out, arena *memory, const char *text, size_t length,
                        const sql_context *context);

/*
 * Finds the first statement of `text`: *start is past the space and comments before it, and the
 * result is its end, semicolon included. Both are `length` if there is none.
 */
size_t statement_find(size_t *start, const char *text, size_t length, const sql_context *context);

#endif
