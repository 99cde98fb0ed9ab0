/*
 * The parts of a report's HTML page: one file, with no script and no reference to any other. All
 * text that is given here is escaped, so it may hold any bytes, and NULL is as good as "".
 */
#ifndef PGHAUL_REPORT_HTML_PAGE_H
#define PGHAUL_REPORT_HTML_PAGE_H

#include <stdint.h>

#include "formats/base/buffer.h"

/* A number as a person reads it, whatever the locale. Pass `page_count(n).text` as an argument. */
typedef struct page_figure {
    char text[48];
} page_figure;

page_figure page_count(uint64_t count);             /* 1,234 */
page_figure page_decimal(double value, int places); /* 1,234.5; places are from 0 to 6 */
page_figure page_percent(double share);             /* 81% for 0.81 */
page_figure page_duration(double seconds);          /* 12 ms, 2.31 s, 4 min 5 s, 1 h 30 min */
page_figure page_size(uint64_t bytes);              /* 339.2 MB */
page_figure page_date(int64_t unix_time);           /* 2025-03-01 */
page_figure page_time(int64_t unix_time);           /* 2025-03-01 04:00:00 UTC */

/* Fit for an element or a quoted attribute. Controls and stray bytes show as in printable_line().
 */
void page_text(buffer *out, const char *text);

/*
 * `markup` goes out as it is, each %s is escaped, and %.Nf has a point whatever the locale. The
 * only other conversions are %d, %zu and %%.
 */
void page_printf(buffer *out, const char *markup, ...) PRINTF_LIKE(2, 3);

void page_begin(buffer *out, const char *title);

/* Fails if the buffer ran out of memory at any point. */
int page_end(buffer *out, error *err);

typedef enum page_tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD
} page_tone;

/* The banner at the top. Between the two calls go paragraphs or a list. */
void page_verdict_begin(buffer *out, page_tone tone, const char *headline);
void page_verdict_end(buffer *out);

/* A word with a colour and a sign, such as "passed". */
void page_badge(buffer *out, page_tone tone, const char *text);

/* A row of headline figures. */
void page_tiles_begin(buffer *out);
void page_tile(buffer *out, const char *name, const char *value, const char *remark);
void page_tiles_end(buffer *out);

void page_section_begin(buffer *out, const char *id, const char *heading);
void page_section_end(buffer *out);

/* What is between these is hidden until the reader opens it. */
void page_fold_begin(buffer *out, const char *summary);
void page_fold_end(buffer *out);

/* `headings` are parted by "|". One that starts with ">" is over numbers: "Table|>Rows". */
void page_table_begin(buffer *out, const char *headings);
void page_row_begin(buffer *out);
void page_cell(buffer *out, const char *text);
void page_number_cell(buffer *out, const char *text);
void page_badge_cell(buffer *out, page_tone tone, const char *text);
void page_row_end(buffer *out);
void page_table_end(buffer *out);

/* Names and values. A fact whose value is NULL is left out. */
void page_facts_begin(buffer *out);
void page_fact(buffer *out, const char *name, const char *value);
void page_facts_end(buffer *out);

#endif
