/* Cuts an input again, passing over what a ledger has, and checking that it is still the same. */
#ifndef PGHAUL_LEDGER_RESUME_CURSOR_H
#define PGHAUL_LEDGER_RESUME_CURSOR_H

#include "formats/rows/cutter.h"
#include "loader/ledger/ledger.h"

typedef int (*batch_cutter)(batch *out, void *context, cut_limit limit, error *err);

/* A zeroed cursor passes over nothing. */
typedef struct resume_cursor {
    run *run;
    const ledger_range *next;
    size_t left;
    uint64_t seed;
    uint64_t record;            /* the number of the one that comes next */
    result_table ours, earlier; /* the records, as rows, and the bytes that were passed over */
} resume_cursor;

void cursor_start(resume_cursor *c, const ledger *lg, uint64_t unit, uint64_t seed,
                  uint64_t first_record);

/* The next batch that is not committed. An error has its line, but no file. */
int cursor_next(batch *out, resume_cursor *c, batch_cutter cut, void *context, cut_limit limit,
                error *err);

uint64_t cursor_hash(const void *data, size_t length, uint64_t seed);
ledger_range cursor_range(const batch *rows, uint64_t unit, uint64_t seed);

#endif
