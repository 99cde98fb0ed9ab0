/* Tells a header from data, and finds the columns that it names, with --map and --ignore-column. */
#ifndef PGHAUL_LOAD_HEADER_H
#define PGHAUL_LOAD_HEADER_H

#include "formats/stream/transcode.h"
#include "loader/engine/options.h"
#include "loader/load/columns.h"

/* What --map or --ignore-column says of one name. */
typedef struct header_rule {
    const char *from;
    const column_info *to; /* NULL to ignore it */
} header_rule;

/* One thread uses it at a time. */
typedef struct header_reader {
    const table_info *table;
    header_rule *rules;
    size_t rule_count;
    converter to_utf8;
    buffer name, other;
} header_reader;

/* `from` is the character set of the headers. The rules are allocated from `memory`. */
int header_start(header_reader *h, arena *memory, const table_info *table,
                 const load_options *given, const charset *from, error *err);
void header_free(header_reader *h);

/* In rising order of evidence. */
typedef enum header_grade {
    HEADER_NOT,
    HEADER_FAINT,   /* a column's name, and the rest could be names too */
    HEADER_UNCLEAR, /* the same, but mostly columns' names */
    HEADER_SURE,
} header_grade;

header_grade header_judge(header_reader *h, const row *r);

/* Gives each field the column that it names, or else NULL, and refuses nothing. */
void header_sketch(column_list *out, header_reader *h, const row *header);

/* An ignored field has NULL, and one that a last delimiter makes is left out. An error has no
 * place. */
int header_read(column_list *out, header_reader *h, const row *header, error *err);

#endif
