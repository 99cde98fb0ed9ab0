/* Gives out the selected steps of a plain dump, edited, and each after whatever it needs. */
#ifndef PGHAUL_DUMP_SELECT_EMIT_H
#define PGHAUL_DUMP_SELECT_EMIT_H

#include "formats/dump/dump.h"

/* A statement that is given out only if something comes that needs it. */
typedef struct postponed {
    step step;
    arena memory;
    bool is_present;
} postponed;

/* Set the first three, which must outlive it, and zero the rest. */
typedef struct emitter {
    const dump_options *opts;
    const dump_info *info;
    const sql_context *context;

    postponed tablespace, access_method;
    postponed begin;
    bool has_left_out; /* anything, since that BEGIN; the caller sets it */

    postponed authorization; /* the SET SESSION AUTHORIZATION that the script is under */
    bool is_authorization_given;
    bool is_authorized; /* what has been given out is under one, this or an earlier */

    const char *quiet_table; /* its triggers are disabled; in `quiet_memory` */
    arena quiet_memory;

    /* At most: a step, BEGIN, two settings, two switches of triggers and three changes of role. */
    step ready[9];
    size_t ready_count, ready_at;
    arena scratch; /* holds what they don't borrow */
} emitter;

/* These two need an empty emitter. The step's strings must last until it is empty again. */
void emitter_put(emitter *out, step *st, bool disables_triggers);

/* Leaves no table with its triggers disabled. */
void emitter_finish(emitter *out);

/* False if it is empty. The step is valid until the next call. */
bool emitter_take(step *st, emitter *out);

/* Fails if it has run out of memory. */
int emitter_check(const emitter *out, error *err);
void emitter_free(emitter *out);

#endif
