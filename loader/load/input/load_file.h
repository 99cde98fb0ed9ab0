/* One file of a load, opened and read as far as its first row of data. */
#ifndef PGHAUL_LOAD_INPUT_LOAD_FILE_H
#define PGHAUL_LOAD_INPUT_LOAD_FILE_H

#include "formats/stream/input.h"
#include "loader/copy/plan.h"
#include "loader/load/detect/column_rules.h"
#include "loader/load/detect/date_order.h"
#include "loader/load/detect/delimiter.h"
#include "loader/load/input/added_columns.h"
#include "loader/load/input/path_fields.h"
#include "loader/run/decompress_pool.h"
#include "loader/run/input_list.h"

/* What all the files of a load share. One thread uses it at a time. Keep it off the stack. */
typedef struct input_context {
    run *run;
    input_list inputs;
    arena *memory; /* of the sources and plans */
    plan_rules rules;
    dialect dialect;
    const charset *charset; /* of the data */
    column_list columns;    /* of a file with no header */
    added_columns added;
    expressions *sql; /* or NULL; with it, rules.table is its `fields` */
    date_order date_order;
    const column_rule *column_rules; /* for each of the table's columns */
    file_format held;                /* the first input, if it is open already */

    const unsigned *inferred; /* for each column of a table that --create has just made, or NULL */
    const copy_plan *last_plan;
    const copy_plan *binding_plan; /* whose columns every file must have, for a single statement */
    column_list named, chosen;     /* of the current file's header; of its fields and constants */
    header_reader headers;
    delimiter_target target;
    converter to_utf8;
    decompress_pool pool;
    buffer preamble, findings;
    batch first;
    splitter split;
    bool is_sampling; /* a file is being opened a second time, to decide its value formats */
} input_context;

typedef struct load_file {
    stream *stream;
    file_format detected; /* without its stream */
    cutter cutter;
    struct parquet_reader *parquet; /* or NULL */
    path_fields path;
    input_file *source;
    result_input found;
    uint64_t skipped;          /* titles and empty rows above the data */
    uint64_t preamble;         /* bytes before the data */
    const char *unknown_names; /* of fields that are left out, or NULL */
    uint64_t last_line;        /* the last that isn't blank, once the end has been read */
    bool is_reordered;         /* the header has --columns' names in another order */
} load_file;

/* `rules.charset` is worked out here. `chosen` is the user's client_encoding, or NULL. */
int input_context_start(input_context *in, const charset *session, const charset *chosen,
                        error *err);
void input_context_free(input_context *in);

/* The caller closes *out, whatever the outcome. */
int load_file_open(load_file *out, input_context *in, const input *from, error *err);

/* Gives a batch of no records at the end. An error has its file and line. */
int load_file_next(batch *out, load_file *file, cut_limit limit, error *err);

void load_file_close(load_file *file);

/* The dialect as far as the flags give it. */
int input_given_dialect(dialect *out, const load_options *given, const charset *data, error *err);

#endif
