#include "loader/load/detect/date_order.h"

#include <stdlib.h>
#include <strings.h>

#include "formats/base/bytes.h"

static reading order_of_word(span word, reading otherwise)
{
    static const struct {
        const char *word;
        reading order;
    } words[] = {
        {"dmy", READ_DMY}, {"euro", READ_DMY},    {"european", READ_DMY}, {"mdy", READ_MDY},
        {"us", READ_MDY},  {"noneuro", READ_MDY}, {"ymd", READ_YMD},      {"noneuropean", READ_MDY},
    };

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (span_is(word, words[i].word))
            return words[i].order;
    return otherwise == READ_PLAIN_DATE && span_is(word, "german") ? READ_DMY : otherwise;
}

/* `style` is a value of DateStyle, which need not name an order. */
static reading order_of_style(const char *style)
{
    reading order = READ_PLAIN_DATE;

    while (*style) {
        size_t length = strcspn(style, ", \"'=\\");

        order = order_of_word((span){style, style + length}, order);
        style += length + (style[length] != '\0');
    }
    return order;
}

static reading given_order(const options *opts)
{
    static const char name[] = "datestyle=";
    const text_list *settings = &opts->connection.settings;
    reading order = READ_PLAIN_DATE;

    if (opts->load.date_order)
        return order_of_style(opts->load.date_order);

    for (size_t i = 0; i < settings->count; i++) {
        if (strncasecmp(settings->items[i], name, sizeof name - 1) != 0)
            continue;

        reading said = order_of_style(settings->items[i] + sizeof name - 1);
        order = said == READ_PLAIN_DATE ? order : said;
    }
    return order;
}

static bool has_dates(const table_info *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (type_find_family(table->columns[i].base_type) == FAMILY_DATE)
            return true;
    return false;
}

/* `settings` is a list such as libpq's options, or one NAME=VALUE. */
static bool sets_order(const char *settings, reading order)
{
    static const char name[] = "datestyle=";

    for (const char *at = settings; at && *at; at++)
        if (strncasecmp(at, name, sizeof name - 1) == 0 && order_of_style(at) == order)
            return true;
    return false;
}

/*
 * pg_settings would say where DateStyle came from, but not whether it named an order there: "ISO"
 * alone keeps the server's default, which says nothing about anyone's files.
 */
int date_order_find(date_order *out, const options *opts, const table_info *table, pg_conn *conn,
                    error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.unnest(setconfig) FROM pg_catalog.pg_db_role_setting"
        " WHERE setrole IN (0, pg_catalog.quote_ident(session_user)::pg_catalog.regrole)"
        " AND (setdatabase = 0 OR setdatabase = (SELECT oid FROM pg_catalog.pg_database"
        "  WHERE datname = pg_catalog.current_database()))";
    const char *variable = getenv("PGDATESTYLE");
    reading server = order_of_style(pg_parameter(conn, "DateStyle"));
    PGresult *res;

    *out = (date_order){given_order(opts), READ_PLAIN_DATE, server};
    if (out->given != READ_PLAIN_DATE || (server != READ_DMY && server != READ_MDY) ||
        (table && !has_dates(table)))
        return 0;
    if (pg_query(&res, conn, sql, 0, NULL, err))
        return -1;

    bool is_set = (variable && order_of_style(variable) == server) ||
                  sets_order(PQoptions(conn->raw), server);
    for (int i = 0; i < PQntuples(res); i++)
        is_set = is_set || sets_order(PQgetvalue(res, i, 0), server);
    PQclear(res);
    out->ambient = is_set ? server : READ_PLAIN_DATE;
    return 0;
}
