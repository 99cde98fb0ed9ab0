/* --create-roles. A role is created when it is first named, so this works in one pass. */
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/restore/leader/leader.h"

static const state *state_for_roles(const director *d)
{
    return director_is_confined(d) ? d->state : d->window.own;
}

static int find_role(bool *exists, director *d, const char *name, error *err)
{
    PGresult *res;

    if (director_flush(d, err))
        return -1;
    *exists = session_has_failed_transaction(d->main);
    if (*exists)
        return 0;
    if (session_enter(d->main, state_for_roles(d), err) ||
        pg_query(&res, d->main->lane.conn, "SELECT FROM pg_catalog.pg_roles WHERE rolname = $1", 1,
                 &name, err))
        return -1;
    *exists = PQntuples(res) > 0;
    PQclear(res);
    return 0;
}

static int create_role(director *d, const char *name, error *err)
{
    buffer sql = {0};
    buffer shown = {0};

    buffer_puts(&sql, "CREATE ROLE ");
    quote_name(&sql, name);

    const char *text = buffer_text(&sql);
    item it = {.text = text,
               .length = sql.length,
               .state = state_for_roles(d),
               .object = text,
               .is_counted = true};
    int status = buffer_check(&sql, err) ? -1 : director_run_alone(d, &it, err);
    charset_append_utf8(&shown, d->state->charset, name, strlen(name));
    if (it.succeeded)
        run_note(d->restoration->run, "created role \"%s\", with no login", buffer_text(&shown));
    buffer_free(&sql);
    buffer_free(&shown);
    return status;
}

int director_create_roles(director *d, const statement *about, error *err)
{
    for (size_t i = 0; about->kind != STATEMENT_DROP && i < about->role_count; i++) {
        const char *name = about->roles[i].name;
        bool exists = i == 0 && about->creates && strcmp(about->type, "ROLE") == 0;

        if (name_map_get(&d->roles, NULL, name))
            continue;
        if ((!exists && find_role(&exists, d, name, err)) || (!exists && create_role(d, name, err)))
            return -1;
        name_map_put(&d->roles, &d->memory, NULL, name, d);
    }
    return arena_check(&d->memory, err);
}
