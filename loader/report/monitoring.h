/* A result as monitoring systems read it. docs/history.md describes both formats. */
#ifndef PGHAUL_REPORT_MONITORING_H
#define PGHAUL_REPORT_MONITORING_H

#include "loader/report/result.h"

/*
 * A plugin's line, "PGHAUL STATE - TEXT | PERFORMANCE DATA", with no newline. A run that
 * `is_inconclusive` was refused or stopped, and so says nothing about what it was to test.
 */
int result_to_nagios(buffer *out, const result *res, bool is_inconclusive, error *err);

/* Prometheus's text format, in whole lines. */
int result_to_prometheus(buffer *out, const result *res, error *err);

#endif
