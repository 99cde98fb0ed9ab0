/* Turns binary COPY's rows into heap tuples: the same bytes as heap_form_tuple() would give. */
#ifndef PGHAUL_MODULE_DECODE_H
#define PGHAUL_MODULE_DECODE_H

#include "loader/module/module.h"

typedef struct row_decoder row_decoder;

/* Defaults are evaluated in `expressions`. Its memory is the current context's. */
row_decoder *decoder_create(CopyFromState copy, ExprContext *expressions);

/*
 * Returns false at the end of the data, and raises COPY's own error for a bad row. The tuple is
 * valid until decoder_release(). What receive functions allocate is left in the current context.
 * Sets *lacks_value if a NOT NULL column is null.
 */
bool decoder_next(HeapTuple out, bool *lacks_value, row_decoder *decoder);

/* Frees the tuples so far. */
void decoder_release(row_decoder *decoder);

#endif
