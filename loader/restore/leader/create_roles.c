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

static int run_on_role(bool *succeeded, restore_leader *leader, const char *verb, const char *name,
                       const char *attributes, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql, "%s ROLE ", verb);
    quote_name(&sql, name);
    buffer_puts(&sql, attributes);

    const char *text = buffer_text(&sql);
    queued_statement it = {.text = text,
                           .length = sql.length,
                           .state = set_state_for_roles(leader),
                           .object = text,
                           .is_counted = true};
    int status = buffer_check(&sql, err) ? -1 : leader_run_alone(leader, &it, err);
    *succeeded = it.succeeded;
    buffer_free(&sql);
    return status;
}

static const char *shown_name(restore_leader *leader, const char *name)
{
    buffer shown = {0};

    charset_append_utf8(&shown, leader->state->charset, name, strlen(name));

    const char *text = arena_text(&leader->memory, buffer_text(&shown));
    buffer_free(&shown);
    return text ? text : "";
}

static int create_role(restore_leader *leader, const char *name, error *err)
{
    run *r = leader->context->run;
    const char *shown = shown_name(leader, name);
    bool succeeded;
    int status = run_on_role(&succeeded, leader, "CREATE", name, "", err);

    if (!succeeded)
        return status;
    run_note(r, "created role \"%s\", with no login", shown);

    result *res = run_lock(r);
    if (res->is_drill && !text_list_has(&res->drill.made_up_roles, shown))
        text_list_add(&res->drill.made_up_roles, &res->memory,
                      arena_printf(&res->memory, "%s", shown));
    run_unlock(r);
    return status;
}

/* The role that must be a superuser for the statement to work, or NULL. */
static const char *needed_superuser(const restore_leader *leader, const statement *about)
{
    bool is_restricted = strcmp(about->type, "EVENT TRIGGER") == 0 ||
                         strcmp(about->type, "FOREIGN DATA WRAPPER") == 0 ||
                         strcmp(about->type, "SUBSCRIPTION") == 0;

    if (!is_restricted)
        return NULL;
    if (about->creates)
        return leader->session_role;
    return about->kind != STATEMENT_PRIVILEGE && about->role_count ? about->roles[0].name : NULL;
}

/* Only a drill lists roles as made up, and only in its own cluster, so no real role is raised. */
static int raise_made_up_role(restore_leader *leader, const char *name, error *err)
{
    run *r = leader->context->run;
    const char *shown = shown_name(leader, name);
    bool is_made_up = text_list_has(&run_lock(r)->drill.made_up_roles, shown);
    bool succeeded;

    run_unlock(r);
    if (!is_made_up)
        return 0;
    return leader_flush(leader, err)
               ? -1
               : run_on_role(&succeeded, leader, "ALTER", name, " SUPERUSER", err);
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
    if (about->kind == STATEMENT_SET && strcmp(about->object.name, "session_authorization") == 0)
        leader->session_role = arena_text(&leader->memory, about->value);

    const char *owner = needed_superuser(leader, about);
    if (owner && raise_made_up_role(leader, owner, err))
        return -1;
    return arena_check(&leader->memory, err);
}
