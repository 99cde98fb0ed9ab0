/* The names that --create gives its columns: from --columns, a header, or their positions. */
#ifndef PGHAUL_LOAD_DRAFT_NAMES_H
#define PGHAUL_LOAD_DRAFT_NAMES_H

#include "loader/load/draft.h"

#define MOST_COLUMNS 1600
#define NO_COLUMN SIZE_MAX

/* A zeroed namer, given its first four members, is ready. Keep it off the stack. */
typedef struct draft_namer {
    draft *draft; /* gets the names and their count */
    arena *memory;
    run *run;
    const load_options *given;

    const shape *file;          /* the one that is being read */
    size_t columns[MAX_FIELDS]; /* of each of its fields, or NO_COLUMN */
    size_t field_count;
    buffer name;
} draft_namer;

/* Adds the columns of --columns. */
int draft_name_listed(draft_namer *namer, error *err);

/* Finds the column of each field from a file's first record. The first file adds the columns. */
int draft_name_fields(bool *is_header, draft_namer *namer, const row *first, error *err);

/* Fails if memory ran out on the way. */
int draft_namer_finish(draft_namer *namer, error *err);

#endif
