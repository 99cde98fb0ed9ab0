/* Records in a run's result the settings that it really used. */
#ifndef PGHAUL_COPY_SETTINGS_H
#define PGHAUL_COPY_SETTINGS_H

#include "loader/run/run.h"

/* Those that every command has. A zeroed `commit_size` is "all". */
void settings_record(run *r, size_t jobs, amount commit_size);

#endif
