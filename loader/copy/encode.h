/* Turns a batch into the data of a COPY: binary if every value allows it, and otherwise text. */
#ifndef PGHAUL_COPY_ENCODE_H
#define PGHAUL_COPY_ENCODE_H

#include "formats/rows/splitter.h"
#include "loader/copy/line_map.h"
#include "loader/copy/plan.h"
#include "loader/ledger/ledger.h"

/* Valid until its batch or its encoder is used again. */
typedef struct encoded_batch {
    const copy_plan *plan;
    bool binary;
    const char *data;
    size_t length;
    uint64_t rows, skipped;
    uint64_t input_bytes;
    const line_run *runs; /* with rows counted from this encoded batch's first */
    size_t run_count;
    ledger_range range; /* of no records, where no ledger is kept */

    sighting oddities[ODDITY_COUNT];
    const guess_counts *tallies; /* for each of its file's value formats */
} encoded_batch;

/* Lets a batch's bad rows be set aside, where they would otherwise fail it. */
typedef struct reject_hooks reject_hooks;
struct reject_hooks {
    /* Takes a record that is no row of the table. *err is why, and has its place. */
    int (*reject)(reject_hooks *self, const row *bad, error *err);

    /* Whether a row should be judged even if it can be encoded. May be NULL. */
    bool (*suspects)(reject_hooks *self, const row *r);

    /*
     * Asked about a suspect, or a row whose value in `column` has no binary form. `text` is the row
     * in COPY's text format. If it is bad, the hooks has taken it.
     */
    int (*judge)(bool *is_bad, reject_hooks *self, const row *r, const copy_column *column,
                 const char *text, size_t length, error *err);

    /* A batch may be encoded twice. This says whether the first pass gave the row away. */
    bool (*has)(reject_hooks *self, const row *r);

    buffer *places; /* if not NULL, gets a row_place for each row of the encoded batch */
};

typedef struct row_place {
    size_t offset; /* in the encoded batch */
    const char *raw;
    size_t raw_length;
    uint64_t line;
} row_place;

/* One for each thread. A zeroed encoder is ready for use. It is large: keep it off the stack. */
typedef struct encoder {
    splitter split;
    buffer data, runs;
    buffer texts; /* of the current row's binary fields */
    normalizer norm;
    size_t normalized; /* how many of its file's value formats the current row has been through */
    uint64_t
        tallied; /* the place in the input of the last row that was, for one that comes twice */
    reject_hooks *hooks; /* or NULL */
} encoder;

/* Fails for a record that is no row of the table, naming its file, line and column. */
int encode_batch(encoded_batch *out, encoder *enc, const batch *in, const input_file *from,
                 error *err);

/* Gives the splitter's row a text for each binary field, which lasts as long as `texts` does. */
int encode_spell_row(splitter *split, buffer *texts, const input_file *from, error *err);

void encoder_free(encoder *enc);

#endif
