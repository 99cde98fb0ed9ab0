/*
 * An input format turns bytes into batches of records, and a batch into rows of fields. The rest of
 * a load reaches a format only through its table of functions, and hands a dialect on without
 * looking inside it. To add a format, write those functions and add a row to
 * loader/copy/input_formats.c.
 *
 * A batch must be readable by itself, on any thread, and the same bytes must give the same records
 * however they are cut: a resume cuts them again, and compares hashes.
 */
#ifndef PGHAUL_ROWS_INPUT_FORMAT_H
#define PGHAUL_ROWS_INPUT_FORMAT_H

#include "formats/rows/splitter.h"

/* What a load knows of a record that is no row of its table. */
typedef struct bad_record {
    const row *row;
    size_t expected_fields;
    bool is_first, follows_header;
} bad_record;

typedef struct input_format {
    const char *name;   /* as --format takes it */
    bool empty_is_null; /* unless it is quoted */

    /* Cuts the next batch, which has no records at the end. An error has its line, but no file. */
    int (*next_batch)(batch *out, cutter *cut, cut_limit limit, error *err);

    /* The batch must outlive its rows. A bad record is a row with a fault, and no error. */
    int (*start_rows)(splitter *split, const batch *in, const dialect *d, error *err);
    bool (*next_row)(row *out, splitter *split);

    /* Whether a record holds nothing, and so is no row, unless of one unnamed field. NULL if none
     * does. */
    bool (*is_empty_row)(const row *r, const dialect *d);

    /* Whether a batch is already what a COPY with no options reads. NULL if none is. */
    bool (*is_copy_text)(const batch *in, const dialect *d);

    /* Appends the settings, for --dry-run. They can hold any bytes. */
    void (*describe)(buffer *out, const dialect *d);

    /*
     * Hashes all that decides which rows the same bytes give. Ledgers hold the result, so it must
     * never change. `columns` has each field's column name, or "" for none.
     */
    uint64_t (*hash)(const dialect *d, bool has_last_delimiter, const char *encoding,
                     const char *const *columns, size_t count);

    /* Gives *err a hint, if another setting would make the record a good one. May be NULL. */
    void (*hint)(const bad_record *bad, const dialect *d, error *err);

    /* False if the record may have swallowed good ones, so that the load can't go on. */
    bool (*can_reject)(const row *bad, const dialect *d);

    /* Appends a record, with the constants, so that a rejects file loads as the input does. */
    void (*write_reject)(buffer *out, const char *raw, size_t length, const dialect *d);
} input_format;

/* Whether a record is passed over as empty, where a row has `field_count` fields. */
static inline bool input_format_skips(const input_format *format, const row *r, const dialect *d,
                                      size_t field_count)
{
    return format->is_empty_row && (field_count > 1 || dialect_names_fields(d)) &&
           format->is_empty_row(r, d);
}

#endif
