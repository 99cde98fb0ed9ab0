/* Names the source of a run: what stays the same from one night's run to the next. */
#ifndef PGHAUL_RUN_SOURCE_NAME_H
#define PGHAUL_RUN_SOURCE_NAME_H

#include "loader/report/result.h"
#include "loader/run/options.h"

/* Sets res->source, if the options name a table or a dump. The dump, if any, has been opened. */
void source_name(result *res, const options *opts);

#endif
