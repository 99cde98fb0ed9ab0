/* A dump that passes on another's steps, changing some and leaving some out. */
#ifndef PGHAUL_DUMP_STEP_FILTER_H
#define PGHAUL_DUMP_STEP_FILTER_H

#include "formats/dump/dump.h"

typedef struct step_filter step_filter;

typedef struct step_filter_kind {
    size_t size; /* of a structure whose first member is a step_filter */

    /* It sees an archive's steps twice: in any preview, and when they are taken. */
    int (*rewrite)(bool *is_kept, step_filter *self, step *st, error *err);
    void (*release)(step_filter *self);
} step_filter_kind;

struct step_filter {
    dump base;
    dump *inner;
    const step_filter_kind *kind;
};

/* Replaces *d with a filter whose own members are zero. A failure closes *d, and leaves NULL. */
int step_filter_wrap(dump **d, const step_filter_kind *kind, error *err);

#endif
