/* The files of a load, one after another, as the batches of a batch source. */
#ifndef PGHAUL_LOAD_INPUT_READER_H
#define PGHAUL_LOAD_INPUT_READER_H

#include "loader/copy/batch_source.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/load/input/load_file.h"

/* A zeroed reader, given its first four members, is ready. The batch source's lock guards it. */
typedef struct reader {
    input_context *context;
    cut_limit limit;
    const ledger *ledger;
    batch_source *batches;

    uint64_t *last_lines; /* of each input whose end has been read */
    size_t next;          /* of the run's inputs */
    load_file file;
    uint64_t first_record; /* of its data, as the cutter counts */
    resume_cursor cursor;
    size_t checked;         /* of the ledger's ranges: those of the files so far */
    uint64_t finished_size; /* on disk, of the files before it */
    result_table unsent;    /* headers, other shards' records and the like, which reach no worker */
    bool saw_bytes, saw_header;
    const char *headerless;      /* the first delimited input whose first line was a row */
    struct XXH3_state_s *digest; /* of all the records so far, if it is wanted */
    const copy_plan *told_plan;
    const char *told_names;
    bool told_casts;
} reader;

/* How many lines of a file there are from `line` on, or 0 if its end has not been read. */
uint64_t reader_lines_left(const reader *rd, const char *name, uint64_t line);

/*
 * Checks that every input is there, and gives the run its total size. With `thoroughly`, also reads
 * the start of each that can be read twice.
 */
int reader_check_inputs(reader *rd, bool thoroughly, error *err);

/* A batch_reader. */
int reader_read(numbered_batch *out, void *context, error *err);

/* Call the first before any batch is read. The hash doesn't depend on where batches end. */
int reader_start_hash(reader *rd, error *err);
uint64_t reader_hash(const reader *rd);

void reader_close(reader *rd);

#endif
