/* The columns that --create gives a table: their names and types, read from the input. */
#ifndef PGHAUL_LOAD_MODES_INFER_TABLE_H
#define PGHAUL_LOAD_MODES_INFER_TABLE_H

#include "loader/load/detect/file_format.h"
#include "loader/load/input/input.h"

typedef struct draft {
    const char **names, **types;
    unsigned *choices; /* as infer_choose() gives them */
    size_t count;
    bool is_from_sample; /* some of the input has not been seen */
} draft;

/*
 * Reads all of each input that can be read twice. If the first can't, it is left open as the
 * intake's `held`, with nothing consumed. The intake needs only its run, memory and date order.
 */
int draft_read(draft *out, intake *in, const charset *assumed, error *err);

#endif
