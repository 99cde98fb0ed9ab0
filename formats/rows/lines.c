#include "formats/rows/lines.h"

static void count_line(line_counts *counts, size_t fields, const dialect *d)
{
    bool is_whole = fields == d->width || (d->pads && fields > 1 && fields < d->width);

    counts->later_wide += counts->lines && fields >= d->width;
    if (counts->lines++ == 0)
        counts->first_is_whole = is_whole;
    counts->last_is_whole = is_whole;
    counts->whole += is_whole;
    counts->delimiters += fields - 1;
}

line_counts lines_count(const char *text, size_t length, const dialect *d)
{
    line_counts counts = {0};
    size_t fields = 1;
    bool is_blank = true;

    for (size_t at = 0; at <= length; at++) {
        if (at == length || text[at] == '\n' || text[at] == '\r') {
            if (!is_blank)
                count_line(&counts, fields, d);
            fields = 1;
            is_blank = true;
            continue;
        }
        is_blank = is_blank && text[at] == ' ';
        if (dialect_delimiter_at(d, text + at, length - at)) {
            fields++;
            at += dialect_delimiter_length(d) - 1;
        } else if (at + 1 < length) {
            at +=
                (d->escapes_anywhere && text[at] == d->escape) || is_lead_byte(d->leads, text[at]);
        }
    }
    return counts;
}
