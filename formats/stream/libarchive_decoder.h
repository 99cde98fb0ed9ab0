/* The decompressors for xz and bzip2. They are no codecs, because libarchive does the reading. */
#ifndef PGHAUL_STREAM_LIBARCHIVE_DECODER_H
#define PGHAUL_STREAM_LIBARCHIVE_DECODER_H

#include "formats/stream/libarchive.h"

/* Replaces *in with a stream of its decoded bytes. Nothing is loaded before the first read. */
int libarchive_decoder_open(stream **in, libarchive_format format, error *err);

#endif
