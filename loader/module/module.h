/*
 * The server module: a faster COPY FROM STDIN (FORMAT binary) for the session that loads it.
 *
 * COPY calls a receive function for each field, and then forms a tuple from the results. The module
 * decodes common values straight into the tuple. It leaves all else to the server: unusual values,
 * defaults, constraints, indexes, TOAST, pages and WAL.
 *
 *   module.c     takes a COPY or leaves it to the server
 *   insert.c     checks rights, and runs the statement
 *   decode.c     turns a row into a tuple
 *   copy_data.c  reads the client's messages
 *
 * The bytes come from any role that may insert, so no length or value in them is trusted.
 */
#ifndef PGHAUL_MODULE_MODULE_H
#define PGHAUL_MODULE_MODULE_H

#include "postgres.h"

#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "the module is for PostgreSQL 15 to 18"
#endif

/* Whether the table's storage is new in this subtransaction, as FREEZE needs. */
static inline bool is_new_in_subtransaction(Relation table, SubTransactionId current)
{
#if PG_VERSION_NUM >= 160000
    return table->rd_createSubid == current || table->rd_newRelfilelocatorSubid == current;
#else
    return table->rd_createSubid == current || table->rd_newRelfilenodeSubid == current;
#endif
}

/* Runs a COPY that module.c has accepted, into a table that it has locked. Returns its row count.
 */
uint64 copy_into_table(Relation table, const CopyStmt *statement, const char *query);

#endif
