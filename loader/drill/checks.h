/* The checks that need no server, and the verdict on them all. */
#ifndef PGHAUL_DRILL_CHECKS_H
#define PGHAUL_DRILL_CHECKS_H

#include "loader/drill/source_dump.h"

void judge_add(run *r, result_check check, const char *detail_format, ...) PRINTF_LIKE(3, 4);

/* These two add nothing without their flags. */
void judge_age(run *r, const specimen *source);
void judge_recovery_time(run *r);

int judge_digest(bool *matches, run *r, const specimen *source, error *err);

/* Reports each check that failed or warns. Fails, naming them, if any failed. */
int judge_all(run *r, error *err);

#endif
