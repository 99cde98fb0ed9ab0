/* Tells one run's files from another's by a quick look at them, for a finished --id. */
#ifndef PGHAUL_LEDGER_FINGERPRINT_H
#define PGHAUL_LEDGER_FINGERPRINT_H

#include "loader/run/run.h"

/*
 * Gives `name`, followed by a hash of each file's size, start and end if none is a pipe. A
 * directory dump counts as its toc.dat, and any other folder as its files and their names.
 */
const char *fingerprint_add(arena *memory, run *r, const char *name, const text_list *paths);

/* Compares two such texts by their hashes if both have one, and otherwise by their names. */
bool fingerprints_agree(const char *one, const char *other);

/* The length of the name in one. */
size_t fingerprint_name_length(const char *text);

#endif
