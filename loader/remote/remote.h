/*
 * The inputs of one run that are given as URLs. Each URL is examined once, and all its readings are
 * held to that version: those of later attempts, and a drill's several. Nothing is loaded or
 * started before the first URL. Any thread may call these, but for the last two.
 */
#ifndef PGHAUL_REMOTE_REMOTE_H
#define PGHAUL_REMOTE_REMOTE_H

#include "formats/stream/input.h"

typedef struct remote_store remote_store;

/* A prefix leaves out the keys that have a part that `hides` is true of. NULL for no memory. */
remote_store *remote_open(int stop_fd, bool (*hides)(const char *name));

/* As input_examine(). A prefix or a pattern is a directory. The input's strings have no secret. */
int remote_examine(input *out, remote_store *store, const char *url, double retry_seconds,
                   error *err);

/* Asks the server whether an object that has been read is still the same. */
int remote_check_unchanged(const input *in, error *err);

/* Ends the thread and the connections. The inputs' names last, but they can't be read again. */
void remote_disconnect(remote_store *store);

/* Accepts NULL. */
void remote_free(remote_store *store);

#endif
