/* Tells a header from data, and finds the columns that it names, with --map and --ignore-column. */
#ifndef PGHAUL_LOAD_INPUT_HEADER_H
#define PGHAUL_LOAD_INPUT_HEADER_H

#include "formats/base/name_map.h"
#include "formats/stream/transcode.h"
#include "loader/load/input/expressions.h"
#include "loader/load/input/names.h"
#include "loader/run/options.h"

/* What --map or --ignore-column says of one name. */
typedef struct header_rule {
    const char *from;
    const column_info *to; /* NULL to ignore it */
} header_rule;

/* One thread uses it at a time. Keep it off the stack. */
typedef struct header_reader {
    const table_info *table;
    name_map keys[LIKE_NOT];   /* from name_key() to a column, or to this reader if two share it */
    const column_list *listed; /* by --columns, or NULL */
    bool ignores_unknown;
    bool allows_unused_rules; /* not all of this file's names are in its header */
    header_rule *rules;
    size_t rule_count, mapping_count; /* those of --map come first */
    converter to_utf8;
    buffer name, other, key;
    buffer unknown; /* the names that the last header_read() found no column for */
    size_t unknown_count;
    likeness likeness[MAX_FIELDS]; /* of each of that header's names to its column's */
} header_reader;

/* `from` is the character set of the headers. The rules are allocated from `memory`. */
int header_start(header_reader *h, arena *memory, const table_info *table,
                 const load_options *given, const charset *from, error *err);
void header_free(header_reader *h);

/* A field that --ignore-column keeps out of the table is still there for SQL that names it. */
void header_keep_ignored(header_reader *h, arena *memory, const expressions *sql);

/* Whether the flags speak of names in a header, and so say that there is one. */
static inline bool header_is_implied(const load_options *given)
{
    return given->map.count || given->ignored_columns.count || given->ignore_unknown_columns ||
           (given->require_all_columns && !given->columns && !given->no_header);
}

/* In rising order of evidence. */
typedef enum header_grade {
    HEADER_NOT,
    HEADER_FAINT,   /* a column's name, and the rest could be names too */
    HEADER_UNCLEAR, /* the same, but mostly columns' names */
    HEADER_SURE,
} header_grade;

header_grade header_judge(header_reader *h, const row *r);

/* The column for a name by itself, or NULL. Any threads may call it, beside the reader's own. */
const column_info *header_match_name(bool *is_ignored, const header_reader *h, const char *name);

/* Gives each field the column that it names, or else NULL, and refuses nothing. */
void header_sketch(column_list *out, header_reader *h, const row *header);

/* An ignored field has NULL, and one that a last delimiter makes is left out. An error has no
 * place. */
int header_read(column_list *out, header_reader *h, const row *header, error *err);

#endif
