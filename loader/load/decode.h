/* A file's encoding: its byte-order mark, --encoding, and the check that UTF-8 is UTF-8. */
#ifndef PGHAUL_LOAD_DECODE_H
#define PGHAUL_LOAD_DECODE_H

#include "formats/stream/transcode.h"
#include "loader/load/sample.h"
#include "loader/load/shape.h"

/* The character set that the server is sent: UTF-8 where --encoding names one that it lacks. */
int decode_choose_charset(const charset **out, const load_options *given, const charset *assumed,
                          error *err);

/*
 * Fills in the stream, the compression and `decoded` of a shape that has its charset. `shared` is
 * as for stream_transcode(). An error has its file.
 */
int decode_open(shape *file, const char *path, const load_options *given, converter *shared,
                int stop_fd, error *err);

/*
 * Refuses a file that should be UTF-8, if the records of a sample aren't. `line` is the sample's
 * first. With `allows_some`, bad rows pass unless they show that the whole file is in another set.
 */
int decode_check(sample *s, const shape *file, uint64_t line, bool allows_some, error *err);

/* Gives a hint to the server's complaint about bytes, from those that it quotes. */
void decode_explain(error *failure, const charset *sent);

#endif
