/* The checks that need no server, and the verdict on them all. */
#ifndef PGHAUL_DRILL_CHECKS_H
#define PGHAUL_DRILL_CHECKS_H

#include "loader/drill/source_dump.h"

void checks_add(run *r, result_check check, const char *detail_format, ...) PRINTF_LIKE(3, 4);

/* These add nothing without their flags. The first is for a physical backup. */
void checks_data_loss(run *r);
void checks_age(run *r, const source_dump *source);
void checks_recovery_time(run *r);

int checks_digest(bool *matches, run *r, const source_dump *source, error *err);

/* Reports each check that failed or warns and, outside a drill, each that was skipped. Fails,
 * naming them, if any failed. */
int checks_all(run *r, error *err);

#endif
