/* The roles, extensions, their schemas and tablespaces that a dump uses and doesn't create. */
#ifndef PGHAUL_RESTORE_PREREQUISITES_H
#define PGHAUL_RESTORE_PREREQUISITES_H

#include "formats/base/name_map.h"
#include "formats/dump/dump.h"
#include "loader/pg/connection.h"

typedef enum prerequisite_kind {
    NEED_ROLE,
    NEED_EXTENSION,
    NEED_SCHEMA,
    NEED_TABLESPACE,
    NEED_KINDS,
} prerequisite_kind;

/* A zeroed set is empty. */
typedef struct prerequisites {
    arena memory;
    name_map seen;
    bool is_elsewhere;           /* the dump has connected to a database that it didn't create */
    text_list names[NEED_KINDS]; /* in UTF-8 */
} prerequisites;

/* Running out of memory breaks the set's arena. */
void prerequisites_note(prerequisites *all, const step *seen, const charset *encoding);

/*
 * Sets *is_missing, and if so puts into *what one message that lists all that the server lacks. The
 * connection speaks UTF-8. Roles are left out where they will be created.
 */
int prerequisites_check(bool *is_missing, error *what, const prerequisites *all, bool creates_roles,
                        pg_conn *conn, error *err);

void prerequisites_free(prerequisites *all);

#endif
