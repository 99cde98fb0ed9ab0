#include "formats/rows/scanner.h"

#include "formats/rows/classify_avx2.h"

#define ALWAYS_INLINE __attribute__((always_inline)) inline

void scanner_start(scanner *scan, const dialect *d, classify_fn classify)
{
    *scan = (scanner){.classify = classify ? classify : classifier_at(0), .dialect = *d};
    scan->close_end = SIZE_MAX;
    scan->is_common = d->quote && d->escape == d->quote && !d->delimiter_rest[0];

    /* A missing quote or escape finds NULs, which mark_csv_slowly() takes as neither. */
    if (d->format == ROWS_CSV)
        scan->targets = (byte_targets){d->delimiter, d->quote, d->escape};
    else
        scan->targets = (byte_targets){d->delimiter, '.', '\\'};
}

static size_t after_highest_bit(uint64_t mask)
{
    return BLOCK_SIZE - (size_t)__builtin_clzll(mask);
}

/* Bit n is the parity of bits 0 to n. */
static uint64_t prefix_parity(uint64_t mask)
{
    mask ^= mask << 1;
    mask ^= mask << 2;
    mask ^= mask << 4;
    mask ^= mask << 8;
    mask ^= mask << 16;
    return mask ^ mask << 32;
}

static ALWAYS_INLINE void hide_trail_bytes(byte_masks *found, scanner *scan, const char *block,
                                           size_t size)
{
    uint64_t trails = 0;

    for (size_t i = 0; i < size; i++) {
        trails |= (uint64_t)scan->trailing << i;
        scan->trailing = !scan->trailing && is_lead_byte(scan->dialect.leads, block[i]);
    }
    found->delimiter &= ~trails;
    found->quote &= ~trails;
    found->escape &= ~trails;
}

/* Returns the bytes that follow a backslash. */
static ALWAYS_INLINE uint64_t mark_text(block_marks *out, scanner *scan, const byte_masks *found)
{
    uint64_t active = found->escape & ~(uint64_t)scan->escaped;

    if (active & active << 1) {
        for (uint64_t left = active; left; left &= left - 1) {
            uint64_t next = (left & -left) << 1;

            active &= ~next;
            left &= ~next;
        }
    }
    uint64_t escaped = active << 1 | scan->escaped;
    scan->escaped = active >> 63;
    out->syntax = active;
    out->oddities |= escaped & found->quote;
    return escaped;
}

static bool quote_opens(const scanner *scan, const char *data, size_t at)
{
    if (at == scan->close_end)
        return true;
    while (at > scan->field_start &&
           (data[at - 1] == ' ' || (data[at - 1] == '\t' && scan->dialect.trims)))
        at--;
    return at == scan->field_start;
}

/* Whether the delimiter's first byte, at `at`, begins a whole one. If so, the rest is hidden. */
static bool take_delimiter(scanner *scan, const char *data, size_t at, size_t length)
{
    const dialect *d = &scan->dialect;

    if (d->delimiter_rest[0] && !dialect_delimiter_at(d, data + at, length - at))
        return false;
    scan->field_start = at + 1;
    if (d->delimiter_rest[0])
        scan->field_start = scan->hidden_end = at + dialect_delimiter_length(d);
    return true;
}

/* Where lines end with CRLF, one backslash escapes both bytes. */
static bool escapes_crlf(const dialect *d, const char *data, size_t at, size_t length)
{
    return d->line_end != LINE_END_LF && at + 2 < length && data[at + 1] == '\r' &&
           data[at + 2] == '\n';
}

/* MySQL escapes only the line ending that it writes. */
static bool is_bare_cr_data(const dialect *d, const char *data, size_t at, size_t length)
{
    return d->escapes_anywhere && line_end_at(data, at, length) == LINE_END_CR;
}

/* The rules in full, one byte of interest at a time. Returns the bytes that separate nothing. */
static uint64_t mark_csv_slowly(block_marks *out, scanner *scan, const byte_masks *found,
                                const char *data, size_t length)
{
    const dialect *d = &scan->dialect;
    bool doubles = d->escape == d->quote || d->escapes_anywhere;
    uint64_t quotes = d->quote ? found->quote : 0;
    uint64_t escapes = d->escape == d->quote ? 0 : found->escape;
    uint64_t left = found->delimiter | found->lf | found->cr | quotes | escapes;
    uint64_t inside = 0;

    for (; left; left &= left - 1) {
        uint64_t bit = left & -left;
        size_t at = scan->at + lowest_bit(left);

        if (at < scan->hidden_end || ((bit & found->cr) && is_bare_cr_data(d, data, at, length))) {
            inside |= bit;
        } else if ((bit & escapes) && d->escapes_anywhere) {
            scan->hidden_end = at + 2 + escapes_crlf(d, data, at, length);
            out->syntax |= bit;
        } else if (scan->in_quote) {
            inside |= bit;
            if (bit & quotes) {
                scan->in_quote = false;
                scan->close_end = at + 1;
                out->syntax |= bit;
            } else if ((bit & escapes) && at + 1 < length &&
                       (data[at + 1] == d->quote || data[at + 1] == d->escape)) {
                scan->hidden_end = at + 2;
                out->syntax |= bit;
            }
        } else if (bit & quotes) {
            scan->in_quote = quote_opens(scan, data, at);
            if (!scan->in_quote)
                out->oddities |= bit;
            else if (at != scan->close_end || !doubles)
                out->syntax |= bit;
        } else if (bit & (found->lf | found->cr)) {
            scan->field_start = at + 1;
        } else if (bit & found->delimiter) {
            inside |= take_delimiter(scan, data, at, length) ? 0 : bit;
        }
    }
    return inside;
}

/*
 * Takes every quote as opening or closing, then checks that each opening one was entitled to: that
 * it follows a separator or a closing quote. Returns the bytes inside quotes.
 */
static ALWAYS_INLINE uint64_t mark_csv(block_marks *out, scanner *scan, const byte_masks *found,
                                       const char *data, size_t length)
{
    const dialect *d = &scan->dialect;
    uint64_t inside = scan->in_quote ? UINT64_MAX : 0;
    bool doubles = true;

    if (__builtin_expect(!scan->is_common, 0)) {
        if (d->delimiter_rest[0] || found->escape || (found->quote && !d->quote) ||
            scan->hidden_end > scan->at || (found->cr && d->escapes_anywhere))
            return mark_csv_slowly(out, scan, found, data, length);
        doubles = d->escapes_anywhere;
    }
    if (found->quote)
        inside ^= prefix_parity(found->quote);

    uint64_t separators = (found->delimiter | found->lf | found->cr) & ~inside;
    if (found->quote) {
        uint64_t closers = found->quote & ~inside;
        uint64_t after_closer = closers << 1 | (scan->close_end == scan->at);
        uint64_t after_separator = separators << 1 | (scan->field_start == scan->at);

        if (found->quote & inside & ~(after_closer | after_separator))
            return mark_csv_slowly(out, scan, found, data, length);
        out->syntax = doubles ? found->quote & ~after_closer : found->quote;
        if (closers)
            scan->close_end = scan->at + after_highest_bit(closers);
        scan->in_quote = inside >> 63;
    }
    if (separators)
        scan->field_start = scan->at + after_highest_bit(separators);
    return inside;
}

static ALWAYS_INLINE void mark_block(block_marks *out, scanner *scan, byte_masks found,
                                     row_format format, const char *data, size_t length)
{
    size_t size = length - scan->at < BLOCK_SIZE ? length - scan->at : BLOCK_SIZE;

    if (size < BLOCK_SIZE) {
        uint64_t valid = ((uint64_t)1 << size) - 1;

        found = (byte_masks){found.delimiter & valid, found.quote & valid, found.escape & valid,
                             found.lf & valid,        found.cr & valid,    found.nul & valid};
    }
    if (scan->dialect.leads != LEADS_NONE)
        hide_trail_bytes(&found, scan, data + scan->at, size);

    out->syntax = 0;
    out->oddities = found.nul;
    uint64_t hidden = format == ROWS_CSV ? mark_csv(out, scan, &found, data, length)
                                         : mark_text(out, scan, &found);
    uint64_t cr = found.cr & ~hidden;
    out->delimiters = found.delimiter & ~hidden;
    out->ends = cr | (found.lf & ~hidden & ~(cr << 1 | scan->after_cr));
    out->newlines = (scan->dialect.line_end == LINE_END_CR ? found.cr : found.lf) & hidden;
    scan->after_cr = cr >> 63;
    scan->at += BLOCK_SIZE;
}

/* In text format no record's end depends on a delimiter, so skim() does without this. */
static void keep_whole_delimiters(block_marks *out, scanner *scan, const char *data, size_t length)
{
    for (uint64_t left = out->delimiters; left; left &= left - 1) {
        size_t at = scan->at - BLOCK_SIZE + lowest_bit(left);

        if (at < scan->hidden_end || !take_delimiter(scan, data, at, length))
            out->delimiters ^= left & -left;
    }
}

void scanner_next(block_marks *out, scanner *scan, const char *data, size_t length)
{
    byte_masks found;

    scan->classify(&found, data + scan->at, &scan->targets);
    mark_block(out, scan, found, scan->dialect.format, data, length);
    if (scan->dialect.delimiter_rest[0] && scan->dialect.format == ROWS_TEXT)
        keep_whole_delimiters(out, scan, data, length);
}

static ALWAYS_INLINE uint64_t count_bits(uint64_t mask)
{
    return (uint64_t)__builtin_popcountll(mask);
}

/*
 * Every byte of the input passes here on one thread. So there is a copy of the loop for each format
 * and classifier, which keeps its state in registers and works out only the marks that it uses.
 */
static ALWAYS_INLINE void skim(skimmed *passed, block_marks *last, scanner *shared,
                               const buffer *text, size_t stop, uint64_t most, row_format format,
                               classify_fn classify)
{
    const char *data = text->data;
    size_t length = text->length;
    const byte_targets targets = shared->targets;
    scanner scan = *shared;
    skimmed sum = *passed;
    block_marks marks;

    for (;;) {
        size_t base = scan.at;
        byte_masks found;

        classify(&found, data + base, &targets);
        mark_block(&marks, &scan, found, format, data, length);

        uint64_t records = sum.records + count_bits(marks.ends);
        if (scan.at > stop || records >= most || (format == ROWS_TEXT && marks.oddities))
            break;

        /* Whether a block has an end is too irregular to branch on. */
        size_t highest = after_highest_bit(marks.ends | 1) - 1;
        sum.last_end += (base + highest - sum.last_end) & -(size_t)(marks.ends != 0);
        sum.records = records;
        if (marks.newlines | sum.newlines_after) {
            sum.newlines += count_bits(marks.newlines);
            sum.newlines_after =
                (marks.ends ? 0 : sum.newlines_after) + count_bits(marks.newlines >> highest);
        }
    }
    *last = (block_marks){.ends = marks.ends,
                          .newlines = marks.newlines,
                          .oddities = format == ROWS_TEXT ? marks.oddities : 0};
    *passed = sum;
    *shared = scan;
}

#ifdef CLASSIFY_X86
/*
 * Until a byte comes that quotes or escapes, or a CR, each LF ends a record and nothing else
 * matters. The last such block with an LF is left to skim(), which renews the scanner's state from
 * it.
 */
AVX2 static uint64_t pass_quiet_blocks(scanner *scan, const char *data, size_t stop, uint64_t most)
{
    const dialect *d = &scan->dialect;
    char special = (char)(d->format == ROWS_CSV ? d->quote : '\0');
    char escape = scan->targets.escape;
    uint64_t records = 0, lf = 0;
    size_t at = scan->at;

    if (d->leads != LEADS_NONE || scan->in_quote || scan->escaped || scan->after_cr ||
        scan->hidden_end > at)
        return 0;
    while (at + BLOCK_SIZE <= stop && avx2_is_quiet(&lf, data + at, special, escape) &&
           records + count_bits(lf) < most) {
        records += count_bits(lf);
        at += BLOCK_SIZE;
    }
    if (!records)
        return 0;
    do {
        at -= BLOCK_SIZE;
        avx2_is_quiet(&lf, data + at, special, escape);
    } while (!lf);
    scan->at = at;
    return records - count_bits(lf);
}

AVX2 __attribute__((flatten)) static void skim_avx2(skimmed *passed, block_marks *last,
                                                    scanner *scan, const buffer *text, size_t stop,
                                                    uint64_t most)
{
    passed->records = pass_quiet_blocks(scan, text->data, stop, most);
    if (scan->dialect.format == ROWS_CSV)
        skim(passed, last, scan, text, stop, most, ROWS_CSV, classify_avx2_inline);
    else
        skim(passed, last, scan, text, stop, most, ROWS_TEXT, classify_avx2_inline);
}
#endif

void scanner_skim(skimmed *passed, block_marks *last, scanner *scan, const buffer *text,
                  size_t stop, uint64_t most)
{
    *passed = (skimmed){0};
#ifdef CLASSIFY_X86
    if (scan->classify == classify_avx2) {
        skim_avx2(passed, last, scan, text, stop, most);
        return;
    }
#endif
    skim(passed, last, scan, text, stop, most, scan->dialect.format, scan->classify);
}
