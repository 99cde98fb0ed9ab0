/* How an input's records become rows of a table. Nothing here changes once workers can see it. */
#ifndef PGHAUL_COPY_PLAN_H
#define PGHAUL_COPY_PLAN_H

#include <stdatomic.h>

#include "formats/types/types.h"
#include "loader/copy/input_formats.h"
#include "loader/copy/normalize.h"
#include "loader/copy/repeated_header.h"
#include "loader/pg/table.h"
#include "loader/run/options.h"

/* A row's place in the input is its file's number, and then this many bits for its line. */
#define ROW_NUMBER_LINE_BITS 40

typedef struct copy_column {
    const column_info *info;
    size_t field;
    type_encoder encode; /* NULL if its type has none */
    type_context context;
} copy_column;

typedef struct copy_plan {
    const table_info *table;
    copy_column *columns; /* in the table's order, so that files in any order can share a COPY */
    size_t column_count;
    const column_info **fields; /* the column of each field of a record, and then each constant's */
    size_t field_count, constant_count;
    bool in_order;                 /* field n is column n, and there are no others */
    const char *target;            /* `table (columns)` */
    const charset *charset;        /* of the data, or NULL where that is the session's */
    const char *staging_bare_name; /* where the rows go to a stage, and not to the table itself */
    bool is_numbered;              /* each row ends with its place in the input */
    bool keeps_record;             /* and then with its record, as the input had it */
    wire_choice wire;
    bool one_statement; /* all the rows must go in one COPY */
    bool drops_rows;    /* the server may rightly store fewer rows than it was sent */
} copy_plan;

/* What a plan takes from the run, whichever input it is for. */
typedef struct plan_rules {
    const table_info *table;
    const charset *charset;
    wire_choice wire;
    bool zone_is_utc;
    const time_zone *zone;          /* may be filled in later, until workers can see it */
    const charset *session_charset; /* or NULL if unknown */
    bool database_is_utf8;
    bool one_statement;
    const char *staging, *staging_bare_name;
    const char *number_column; /* the stage's last, for each row's place in the input; or NULL */
    const char *record_column; /* one more after that, for its record; or NULL */
} plan_rules;

/* A further check of each row that has the right fields. All the workers share it. */
struct input_file;
typedef struct row_check row_check;
struct row_check {
    /* With *is_bad, *err is the reason, and has its column. */
    int (*check)(bool *is_bad, row_check *self, const row *r, const struct input_file *from,
                 error *err);
};

/* One file, or one table's data in a dump. */
typedef struct input_file {
    const char *name;
    size_t number;           /* among the run's inputs */
    dialect dialect;         /* for its input format to read */
    bool has_last_delimiter; /* a record may end with one, and so have an empty field too many */
    uint64_t first_line;     /* of its data */
    known_header header;
    const copy_plan *plan;
    value_formats formats;
    row_check *check;     /* or NULL */
    bool trusts_server;   /* a server will see the rows, so text need not be checked first */
    uint64_t unit, seed;  /* of its ranges in a ledger; with a unit of 0 it has none */
    uint64_t layout_key;  /* the same for files whose rejects can share a file */
    const char *preamble; /* what a rejects file needs before its rows, to load as this one does */
    size_t preamble_length;

    /* What oddity_report() has seen: the first line of each kind, or 0. */
    _Atomic uint64_t oddities[ODDITY_COUNT];
} input_file;

/* A source that reads records as `from` does, for another plan, with no screen and no ledger. */
input_file source_with_plan(const input_file *from, const copy_plan *plan);

/* `fields` names a different column for each field and then each constant, and is copied. */
int plan_build(const copy_plan **out, arena *memory, const plan_rules *rules,
               const column_info *const *fields, size_t field_count, size_t constant_count,
               error *err);

bool plan_has_column(const copy_plan *plan, const column_info *column);

/* The first column whose type has no binary encoder, or NULL. */
const column_info *plan_text_column(const copy_plan *plan);

bool plan_zone_is_utc(const pg_conn *conn);
bool plan_database_is_utf8(const pg_conn *conn);

#endif
