/*
 * Works out what each byte of a run of records means, a block at a time. This is the only code that
 * knows the quoting rules, so the cutter and the splitter can't disagree about where a record ends.
 */
#ifndef PGHAUL_ROWS_SCANNER_H
#define PGHAUL_ROWS_SCANNER_H

#include "formats/base/buffer.h"
#include "formats/rows/classify.h"
#include "formats/rows/dialect.h"

/* Bit n of each mask speaks of the block's byte n. */
typedef struct block_marks {
    uint64_t delimiters;
    uint64_t ends;     /* the first byte of each record's line ending */
    uint64_t syntax;   /* quotes, escapes and backslashes that aren't part of a value */
    uint64_t newlines; /* line endings inside a value */
    uint64_t oddities; /* NULs; in CSV, quotes that open nothing; in text, the dot of `\.` */
} block_marks;

typedef struct scanner {
    classify_fn classify;
    byte_targets targets;
    dialect dialect;
    size_t at;          /* where the next block begins */
    size_t field_start; /* CSV: just after the last separator */
    size_t close_end;   /* CSV: just after the last closing quote */
    size_t hidden_end;  /* just after the last escaped byte of CSV, or delimiter of several bytes */
    bool is_common;     /* CSV: a one-byte delimiter, and quotes that are escaped by doubling */
    bool in_quote;
    bool escaped;  /* text: the next byte follows a backslash */
    bool trailing; /* the next byte is the second of a character */
    bool after_cr;
} scanner;

/* Starts at the beginning of a record. A NULL `classify` is the fastest. */
void scanner_start(scanner *scan, const dialect *d, classify_fn classify);

/*
 * Marks the block at data + scan->at, and moves on. `data` may have moved or grown since the last
 * call, and is followed by a block of readable bytes. A block within two bytes of `length`, or
 * within the delimiter's length of it, is taken to be at the end of the input.
 */
void scanner_next(block_marks *out, scanner *scan, const char *data, size_t length);

/* What was in the blocks that scanner_skim() passed. */
typedef struct skimmed {
    uint64_t records;
    size_t last_end;         /* as `ends` marks it, if there were any records */
    uint64_t newlines;       /* inside values */
    uint64_t newlines_after; /* those of them that follow the last end */
} skimmed;

/*
 * Does as a series of scanner_next() would, but only counts what is in the blocks, and marks the
 * last one alone. That is the first to end after `stop`, to hold the `most`th record's end, or to
 * have an oddity in the text format. It gets only `ends`, `newlines` and those oddities.
 */
void scanner_skim(skimmed *passed, block_marks *last, scanner *scan, const buffer *text,
                  size_t stop, uint64_t most);

static inline unsigned lowest_bit(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* The kind of the line ending that `ends` marked at `at`. */
static inline line_end line_end_at(const char *data, size_t at, size_t length)
{
    if (data[at] == '\n')
        return LINE_END_LF;
    return at + 1 < length && data[at + 1] == '\n' ? LINE_END_CRLF : LINE_END_CR;
}

static inline size_t line_end_length(line_end end)
{
    return end == LINE_END_CRLF ? 2 : 1;
}

#endif
