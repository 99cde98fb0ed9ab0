/* Turns a batch into the data of a COPY: binary if every value allows it, and otherwise text. */
#ifndef PGHAUL_ENGINE_ENCODE_H
#define PGHAUL_ENGINE_ENCODE_H

#include "formats/rows/splitter.h"
#include "loader/engine/line_map.h"
#include "loader/engine/plan.h"

/* Valid until its batch or its encoder is used again. */
typedef struct payload {
    const copy_plan *plan;
    bool binary;
    const char *data;
    size_t length;
    uint64_t rows, skipped;
    uint64_t input_bytes;
    const line_run *runs; /* with rows counted from this payload's first */
    size_t run_count;

    uint64_t stray_quote_line; /* the first, or 0 */
    uint64_t declined_line;    /* of the value that made it text, or 0 */
    const column_info *declined_column;
} payload;

/* One for each thread. A zeroed encoder is ready for use. It is large: keep it off the stack. */
typedef struct encoder {
    splitter split;
    buffer data, runs;
} encoder;

/* Fails for a record that is no row of the table, naming its file, line and column. */
int encode_batch(payload *out, encoder *enc, const batch *in, const source *from, error *err);

void encoder_free(encoder *enc);

#endif
