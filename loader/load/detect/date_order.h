/* Finds out whether the user has said in which order dates are written. */
#ifndef PGHAUL_LOAD_DETECT_DATE_ORDER_H
#define PGHAUL_LOAD_DETECT_DATE_ORDER_H

#include "loader/copy/normalize.h"
#include "loader/run/options.h"

/* Each is READ_PLAIN_DATE where there is none. */
typedef struct date_order {
    reading given;   /* by --date-order, or else by --set */
    reading ambient; /* by a DateStyle set for the session, the role or the database */
    reading server;  /* what the session has, for whatever reason */
} date_order;

/* The catalog is asked only if `table` has dates, or is NULL. */
int date_order_find(date_order *out, const options *opts, const table_info *table, pg_conn *conn,
                    error *err);

#endif
