/* What pg_controldata says of a data directory. */
#ifndef PGHAUL_DRILL_PHYSICAL_CONTROL_DATA_H
#define PGHAUL_DRILL_PHYSICAL_CONTROL_DATA_H

#include "formats/base/arena.h"

typedef struct control_data {
    uint64_t segment_size;
    int64_t checkpoint_time; /* Unix time; the backup has all that was committed before it */
    const char *settings;    /* lines of postgresql.conf, with the limits that its WAL needs */
} control_data;

int control_data_read(control_data *out, arena *memory, const char *bindir, const char *data,
                      error *err);

#endif
