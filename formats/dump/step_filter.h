/* A dump that passes on another's steps, changing some and leaving some out. */
#ifndef PGHAUL_DUMP_STEP_FILTER_H
#define PGHAUL_DUMP_STEP_FILTER_H

#include "formats/dump/dump.h"

typedef struct relay relay;

typedef struct relay_kind {
    size_t size; /* of a structure whose first member is a relay */

    /* It sees an archive's steps twice: in any preview, and when they are taken. */
    int (*rewrite)(bool *is_kept, relay *self, step *st, error *err);
    void (*release)(relay *self);
} relay_kind;

struct relay {
    dump base;
    dump *inner;
    const relay_kind *kind;
};

/* Replaces *d with a relay whose own members are zero. A failure closes *d, and leaves NULL. */
int relay_wrap(dump **d, const relay_kind *kind, error *err);

#endif
