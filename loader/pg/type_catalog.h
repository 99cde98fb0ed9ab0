/* What the catalog says a table's types are made of, where their OIDs alone don't tell. */
#ifndef PGHAUL_PG_TYPE_CATALOG_H
#define PGHAUL_PG_TYPE_CATALOG_H

#include "loader/pg/table.h"

/* Sets each column's shape. Asks nothing if all are enums or have a built-in encoder. */
int type_catalog_describe(table_info *table, arena *memory, pg_conn *conn, error *err);

#endif
