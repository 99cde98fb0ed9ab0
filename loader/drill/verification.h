/* The phase "verify", as a drill, `verify` and `restore --verify` all have it. */
#ifndef PGHAUL_DRILL_VERIFICATION_H
#define PGHAUL_DRILL_VERIFICATION_H

#include "loader/drill/check_queries.h"
#include "loader/drill/source_dump.h"

typedef struct verification {
    const source_dump *dump;
    const dump_options *parts; /* as the restore had them */
    const check_queries *queries;
    const connection_options *connection; /* NULL if there is no database to look at */
} verification;

/* Adds the checks to the run's result. Only a drill's may write to the database. */
int verification_run(run *r, const verification *what, error *err);

#endif
