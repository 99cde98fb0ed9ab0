/*
 * --dry-run's check of values. A value that has a binary form is good. About any other the server
 * is asked, within a limit, since each question is a round trip.
 */
#ifndef PGHAUL_LOAD_DRY_RUN_CHECK_H
#define PGHAUL_LOAD_DRY_RUN_CHECK_H

#include "loader/copy/plan.h"
#include "loader/run/run.h"

/* The connection must be in no transaction, and is the screen's alone while rows are read. */
int dry_run_check_open(row_check **out, const table_info *table, pg_conn *conn, error *err);

/* Names the columns in which values went unchecked. */
void dry_run_check_report(row_check *check, run *r);

/* Accepts NULL. */
void dry_run_check_close(row_check *check);

#endif
