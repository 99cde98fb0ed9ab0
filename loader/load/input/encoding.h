/* A file's encoding: its byte-order mark, --encoding, and the check that UTF-8 is UTF-8. */
#ifndef PGHAUL_LOAD_INPUT_ENCODING_H
#define PGHAUL_LOAD_INPUT_ENCODING_H

#include "formats/stream/transcode.h"
#include "loader/load/detect/file_format.h"
#include "loader/load/detect/sample.h"

/* The character set that the server is sent: UTF-8 where --encoding names one that it lacks. */
int decode_choose_charset(const charset **out, const load_options *given, const charset *assumed,
                          error *err);

/*
 * Fills in the stream, the compression and `decoded` of a shape that has its charset. `shared` is
 * as for stream_transcode(), and is NULL where there is no table yet. It finds Parquet and JSON
 * Lines, and refuses a format that isn't rows by name. An error has its file.
 */
int decode_open(file_format *file, const input *from, const options *opts, converter *shared,
                int stop_fd, error *err);

/*
 * Refuses a file that should be UTF-8, if the records of a sample aren't. `line` is the sample's
 * first. With `allows_some`, bad rows pass unless they show that the whole file is in another set.
 */
int decode_check(sample *s, const file_format *file, uint64_t line, bool allows_some, error *err);

/*
 * Refuses a stream that begins as JSON, XML or the like, unless a flag describes its layout. With
 * `allows_lines`, a whole document on each line passes if it can be read as a single field.
 */
int decode_refuse_text(stream *in, const load_options *given, bool allows_lines, error *err);

/*
 * Whether the stream begins with a JSON object on a line of its own, and no flag says otherwise. A
 * name such as a.jsonl is enough too, so that a damaged first line is only a bad row.
 */
int decode_find_json_lines(bool *out, stream *in, const char *name, const load_options *given,
                           error *err);

/* Gives its hint to an error about bytes that are no characters. Returns -1. */
int decode_hint(error *err);

#endif
