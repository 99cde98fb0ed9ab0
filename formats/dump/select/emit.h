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
typedef struct outlet {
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
} outlet;

/* These two need an empty outlet. The step's strings must last until it is empty again. */
void outlet_put(outlet *out, step *st, bool disables_triggers);

/* Leaves no table with its triggers disabled. */
void outlet_wind_up(outlet *out);

/* False if it is empty. The step is valid until the next call. */
bool outlet_take(step *st, outlet *out);

/* Fails if it has run out of memory. */
int outlet_check(const outlet *out, error *err);
void outlet_free(outlet *out);

#endif
