/* Tells Parquet and JSON Lines, whose fields have names and types, from CSV and text. */
#ifndef PGHAUL_LOAD_DETECT_NAMED_FORMAT_H
#define PGHAUL_LOAD_DETECT_NAMED_FORMAT_H

#include "loader/load/detect/file_format.h"

/*
 * Each makes the file's dialect that of its format, if the content or a flag calls for it, and then
 * refuses the flags that can't apply. The first is for the bytes as they are decompressed, and
 * copies them to a temporary file unless the input can seek. The second is for them once decoded.
 */
int named_format_detect_parquet(file_format *file, const input *from, const load_options *given,
                                error *err);
int named_format_detect_json(file_format *file, const input *from, const load_options *given,
                             error *err);

/* Where a Parquet file's bytes can be read in any order. It lasts as long as the stream. */
const input *named_format_input(const stream *in, const input *from);

#endif
