#include "loader/restore/exec/hint.h"

#include <string.h>

#include "loader/pg/sqlstate.h"

/* From here on, the server builds indexes and refreshes views with a search_path of its own. */
#define RESTRICTS_MAINTENANCE 170000

static bool has_empty_path(const set_state *st)
{
    const setting *path = set_state_find(st, "search_path");

    return path && path->value && !*path->value;
}

/* pg_dump gives every name its schema, so a name that has none came from a function's body. */
static bool lacks_unqualified_name(const error *err, const queued_statement *it)
{
    bool is_undefined = sqlstate_is(err, SQLSTATE_UNDEFINED_TABLE) ||
                        sqlstate_is(err, SQLSTATE_UNDEFINED_FUNCTION) ||
                        (sqlstate_is(err, SQLSTATE_UNDEFINED_OBJECT) && it->work != SPAN_INDEX &&
                         it->effect != EFFECT_CREATES);

    return is_undefined && err->message[strcspn(err->message, ".(")] != '.';
}

void hint_search_path(error *err, const session *s, const queued_statement *it)
{
    bool is_maintenance = it->refreshes || it->work == SPAN_INDEX;
    bool calls_functions = is_maintenance || it->effect == EFFECT_CREATES ||
                           ((it->effect == EFFECT_COPIES || it->effect == EFFECT_INSERTS) &&
                            it->table && it->table->name.schema);

    if (err->kind != ERROR_FAILED || !calls_functions || !lacks_unqualified_name(err, it))
        return;
    if (is_maintenance && pg_version(s->writer.conn) >= RESTRICTS_MAINTENANCE)
        error_hint(err, "if a function names objects without their schema, give it a path with "
                        "ALTER FUNCTION ... SET search_path, which --after-schema can run");
    else if (has_empty_path(it->state))
        error_hint(err, "the dump empties search_path; if a function names objects without their "
                        "schema, give a path such as --search-path public");
}
