/* A stream that leaves out the last lines of another. */
#ifndef PGHAUL_ROWS_FOOTER_H
#define PGHAUL_ROWS_FOOTER_H

#include "formats/stream/stream.h"

/*
 * Replaces *in with a stream that ends `lines` lines earlier. The last line that isn't blank always
 * goes, however many blank ones follow it. A footer of more than `limit` bytes is an error. With no
 * lines, this does nothing. Whatever the outcome, the caller closes *in.
 */
int footer_drop(stream **in, uint64_t lines, uint64_t limit, error *err);

#endif
