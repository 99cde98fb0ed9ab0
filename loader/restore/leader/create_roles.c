/* --create-roles. A role is created when it is first named, so this works in one pass. */
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/restore/leader/leader.h"

static const set_state *set_state_for_roles(const restore_leader *leader)
{
    return leader_is_confined(leader) ? leader->state : leader->section.own;
}

static int find_role(bool *exists, restore_leader *leader, const char *name, error *err)
{
    PGresult *res;

    if (leader_flush(leader, err))
        return -1;
    *exists = session_has_failed_transaction(leader->main);
    if (*exists)
        return 0;
    if (session_enter(leader->main, set_state_for_roles(leader), err) ||
        pg_query(&res, leader->main->writer.conn,
                 "SELECT FROM pg_catalog.pg_roles WHERE rolname = $1", 1, &name, err))
        return -1;
    *exists = PQntuples(res) > 0;
    PQclear(res);
    return 0;
}

static int create_role(restore_leader *leader, const char *name, error *err)
{
    buffer sql = {0};
    buffer shown = {0};

    buffer_puts(&sql, "CREATE ROLE ");
    quote_name(&sql, name);

    const char *text = buffer_text(&sql);
    queued_statement it = {.text = text,
                           .length = sql.length,
                           .state = set_state_for_roles(leader),
                           .object = text,
                           .is_counted = true};
    int status = buffer_check(&sql, err) ? -1 : leader_run_alone(leader, &it, err);
    charset_append_utf8(&shown, leader->state->charset, name, strlen(name));
    if (it.succeeded)
        run_note(leader->context->run, "created role \"%s\", with no login", buffer_text(&shown));
    buffer_free(&sql);
    buffer_free(&shown);
    return status;
}

int leader_create_roles(restore_leader *leader, const statement *about, error *err)
{
    for (size_t i = 0; about->kind != STATEMENT_DROP && i < about->role_count; i++) {
        const char *name = about->roles[i].name;
        bool exists = i == 0 && about->creates && strcmp(about->type, "ROLE") == 0;

        if (name_map_get(&leader->roles, NULL, name))
            continue;
        if ((!exists && find_role(&exists, leader, name, err)) ||
            (!exists && create_role(leader, name, err)))
            return -1;
        name_map_put(&leader->roles, &leader->memory, NULL, name, leader);
    }
    return arena_check(&leader->memory, err);
}
