#include "loader/pg/time_zone.h"

#include <stdlib.h>
#include <string.h>

#define MICROS_PER_SECOND INT64_C(1000000)
#define SECONDS_PER_DAY 86400

/* In seconds from 1970. */
#define YEAR_1900 INT64_C(-2208988800)
#define YEAR_2000 INT64_C(946684800)
#define YEAR_2100 INT64_C(4102444800)

#define OFFSET_AT(second) " pg_catalog.date_part('timezone', pg_catalog.to_timestamp(" second "))"

/* The offset with which the server reads a local time. */
#define OFFSET_FOR(local)                                                                          \
    " " local " - pg_catalog.date_part('epoch', pg_catalog.timezone('UTC',"                        \
    " pg_catalog.to_timestamp(" local "))::pg_catalog.timestamptz)"

/*
 * The server's own reading of local times takes a zone's changes to be two days apart or more. So
 * this looks at every other day, from just before 1900 to just after 2099, and bisects where the
 * offset has changed. The first step always counts as a change, to give the first offset. A row's
 * last column says whether the server reads the local times on either side as expected.
 *
 * The subquery hides the series' length, which would have the planner compile the query.
 */
/* clang-format off */
static const char changes_sql[] =
    "WITH RECURSIVE search (low, high, old, new) AS ("
    "  SELECT * FROM (SELECT at, at + 172800," OFFSET_AT("at") " AS old,"
         OFFSET_AT("at + 172800") " AS new"
    "   FROM (SELECT pg_catalog.generate_series((SELECT -2209420800), 4102617600, 172800)) s (at)"
    "   OFFSET 0) step WHERE old <> new OR at = -2209420800"
    " UNION ALL SELECT CASE WHEN is_old THEN middle ELSE low END,"
    "   CASE WHEN is_old THEN high ELSE middle END, old, new"
    "  FROM search, LATERAL (SELECT (low + high) / 2," OFFSET_AT("(low + high) / 2") " = old"
    "   OFFSET 0) half (middle, is_old) WHERE high - low > 1)"
    "SELECT high, old::pg_catalog.int4, new::pg_catalog.int4," OFFSET_AT("high") " = new"
    " AND" OFFSET_FOR("low + LEAST(old, new)") " = old"
    " AND" OFFSET_FOR("high + GREATEST(old, new)") " = new"
    " FROM search WHERE high - low = 1 ORDER BY high";
/* clang-format on */

enum {
    INSTANT,
    OLD_OFFSET,
    NEW_OFFSET,
    IS_CONFIRMED
};

/* A POSIX rule can make a season so short that the search would step over it. */
static bool has_long_seasons(const char *name)
{
    const char *start = strchr(name, ','), *end = strrchr(name, ',');

    if (!start)
        return true;
    if (start[1] != 'M' || end[1] != 'M')
        return false;

    long months = labs(strtol(start + 2, NULL, 10) - strtol(end + 2, NULL, 10));
    return months >= 2 && months <= 10;
}

static int64_t to_micros(int64_t second)
{
    int64_t known = second < YEAR_1900 ? YEAR_1900 : second > YEAR_2100 ? YEAR_2100 : second;

    return (known - YEAR_2000) * MICROS_PER_SECOND;
}

/* Each change ends one period and starts the next, and leaves out the times that are in doubt. */
static bool fill_periods(zone_period *periods, const PGresult *res)
{
    for (int i = 0; i < PQntuples(res); i++) {
        int64_t instant = pg_get_int(res, i, INSTANT);
        int64_t before = pg_get_int(res, i, OLD_OFFSET), after = pg_get_int(res, i, NEW_OFFSET);

        if (!pg_get_bool(res, i, IS_CONFIRMED) || llabs(after) >= SECONDS_PER_DAY)
            return false;
        periods[i] = (zone_period){
            .start = to_micros(instant + (before > after ? before : after)),
            .end = to_micros(YEAR_2100),
            .offset = (int32_t)after,
        };
        if (i == 0)
            continue;
        periods[i - 1].end = to_micros(instant + (before < after ? before : after));
        if (periods[i - 1].end < periods[i - 1].start)
            return false;
    }
    return true;
}

int transitions_learn(time_zone *out, arena *memory, pg_conn *conn, error *err)
{
    PGresult *res;

    *out = (time_zone){0};
    if (!has_long_seasons(pg_parameter(conn, "TimeZone")))
        return 0;
    if (pg_query(&res, conn, changes_sql, 0, NULL, err))
        return -1;

    size_t count = (size_t)PQntuples(res);
    zone_period *periods = arena_alloc(memory, count + 1, sizeof *periods);
    if (periods && fill_periods(periods, res))
        *out = (time_zone){periods, count};
    PQclear(res);
    return arena_check(memory, err);
}
