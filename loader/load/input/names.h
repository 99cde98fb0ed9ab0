/* Compares names in UTF-8 as people mean them, and makes a column's name out of a header's. */
#ifndef PGHAUL_LOAD_INPUT_NAMES_H
#define PGHAUL_LOAD_INPUT_NAMES_H

#include "formats/base/buffer.h"
#include "formats/base/text_list.h"

/* In bytes. The server cuts longer names. */
#define LONGEST_NAME 63

/* In falling order of closeness. */
typedef enum likeness {
    LIKE_EXACTLY,
    LIKE_BUT_CASE,     /* letter case, and spaces for underscores */
    LIKE_BUT_SPELLING, /* accents and punctuation too, and so camelCase */
    LIKE_NOT,
} likeness;

/* Drops the spaces around a name, and then any quotes that those spaces kept from being syntax. */
void name_trim(buffer *name);

/* Writes and returns a text that two names share if they are that much alike. */
const char *name_key(buffer *out, const char *name, likeness how);

likeness names_compare(const char *a, const char *b);

/* The first of the names that is at all like this one, or NULL. */
const char *names_find_alike(const text_list *names, const char *name);

bool name_is_system_column(const char *name);

/* How many characters must be added, dropped, changed or swapped to make two names alike. */
size_t names_distance(const char *a, const char *b);

/*
 * Writes and returns the name that --create gives to the field at `index`. The first `turn` is the
 * header's own name in lower case, as far as a column can have that. Later ones add `_2` and so on.
 */
const char *name_make(buffer *out, const char *name, size_t index, size_t turn);

#endif
