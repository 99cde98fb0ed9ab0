#include "loader/drill/environment.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "loader/pg/quote.h"
#include "loader/pg/setup.h"

/* These have no compiled default, and an empty value is an error or means something else. */
static const struct {
    const char *keyword, *value;
} DEFAULTS[] = {
    {"application_name", "pghaul"},  {"connect_timeout", "0"}, {"max_protocol_version", "3.0"},
    {"min_protocol_version", "3.0"}, {"sslcertmode", "allow"},
};

static const char *default_of(const PQconninfoOption *option)
{
    for (size_t i = 0; i < sizeof DEFAULTS / sizeof *DEFAULTS; i++)
        if (strcmp(option->keyword, DEFAULTS[i].keyword) == 0)
            return DEFAULTS[i].value;
    return option->compiled ? option->compiled : "";
}

int environment_override(const char **out, arena *memory, const char *conninfo, error *err)
{
    PQconninfoOption *all = PQconndefaults();
    buffer text = {0};

    if (!all)
        return error_no_memory(err);

    /* An empty service would be looked up, so it stays, and its values are overridden instead. */
    for (const PQconninfoOption *option = all; option->keyword; option++)
        if (option->val && strcmp(option->val, default_of(option)) != 0 &&
            strncmp(option->keyword, "service", strlen("service")) != 0)
            quote_parameter(&text, option->keyword, default_of(option));
    PQconninfoFree(all);
    *out = arena_printf(memory, "%s %s", buffer_text(&text), conninfo);

    int status = buffer_check(&text, err) || arena_check(memory, err);
    buffer_free(&text);
    return status ? -1 : 0;
}

static void add_given(text_list *out, arena *memory, const char *name, const text_list *given)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < given->count; i++)
        if (strncasecmp(given->items[i], name, length) == 0 && given->items[i][length] == '=')
            text_list_add(out, memory, given->items[i]);
}

int environment_find_server_values(text_list *out, arena *memory, pg_conn *conn,
                                   const text_list *given, error *err)
{
    static const char sql[] =
        "SELECT name, coalesce((SELECT f.setting FROM pg_file_settings f"
        "  WHERE lower(f.name) = lower(s.name) ORDER BY seqno DESC LIMIT 1), boot_val)"
        " FROM pg_settings s WHERE name IN (" PG_LOGIN_SETTINGS ") AND source = 'client'";
    PGresult *res;

    if (pg_query(&res, conn, sql, 0, NULL, err))
        return -1;
    for (int row = 0; row < PQntuples(res); row++) {
        const char *name = PQgetvalue(res, row, 0);

        text_list_add(out, memory, arena_printf(memory, "%s=%s", name, PQgetvalue(res, row, 1)));
        add_given(out, memory, name, given);
    }
    PQclear(res);
    return arena_check(memory, err);
}

int environment_explain(error *err)
{
    static const char *const names[] = {"PGSERVICE", "PGTZ", "PGDATESTYLE", "PGGEQO"};

    for (size_t i = 0; err->kind == ERROR_CONNECTION && i < sizeof names / sizeof *names; i++)
        if (getenv(names[i]))
            return error_hint(err, "libpq can't ignore a PGSERVICE, PGTZ, PGDATESTYLE or PGGEQO "
                                   "that is not valid; correct it, or unset it");
    return -1;
}
