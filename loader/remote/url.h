/* What can be done with a URL's text alone. None of it loads a library. */
#ifndef PGHAUL_REMOTE_URL_H
#define PGHAUL_REMOTE_URL_H

#include "formats/base/arena.h"
#include "formats/base/buffer.h"

bool url_is_s3(const char *path);
bool url_is_https(const char *path);

/* Whether it begins with s3://, https:// or http://. */
bool url_is_remote(const char *path);

/* A URL without its user, password, query and fragment. Any other path is returned as it is. */
const char *url_name(arena *memory, const char *path);

/* The same, with "..." in the place of what is left out, for someone who has to fill that in. */
const char *url_with_gaps(arena *memory, const char *path);

/* Percent-encodes all but the unreserved characters and those in `kept`, as SigV4 requires. */
void url_encode(buffer *out, const char *text, const char *kept);

/* Decodes a key of a listing in place, where "+" is a space. False if it is malformed. */
bool url_decode(char *text);

#endif
