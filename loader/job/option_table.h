/* Every command and every option, each declared once, for parsing, the API and the help. */
#ifndef PGHAUL_JOB_OPTION_TABLE_H
#define PGHAUL_JOB_OPTION_TABLE_H

#include "formats/base/arena.h"
#include "loader/run/run.h"
#include "pghaul.h"

/* Where options are stored. A command sees only `options`. */
typedef struct request {
    options options;
    bool ask_password, no_password; /* these concern the calling program, which does the asking */
    bool will_ask; /* it runs the job again if a password is wanted, so that failure is no run */
} request;

/* One option being given a value. */
typedef struct assignment {
    void *field;
    const char *name;
    const char *value; /* lives as long as `memory`; NULL for an option that takes none */
    arena *memory;
} assignment;

/* Leaves the field as it was if the value is wrong. */
typedef int (*option_parser)(const assignment *set, error *err);

/* A name or a letter may stand in several rows, as long as no command has two of them. */
typedef struct option_row {
    pghaul_option about; /* an option with no group is for the API alone */
    unsigned commands;   /* a mask of command_row.bit */
    option_parser parse;
    size_t offset; /* of its field in a request */
} option_row;

typedef struct command_row {
    pghaul_command about;
    unsigned bit;
    int (*check)(const options *opts, error *err); /* what only this command requires */
    int (*execute)(run *r, error *err);            /* NULL for history, which the job runs itself */
} command_row;

/* These return NULL for a name that isn't there. */
const command_row *table_command(const char *name);
const option_row *table_option(const command_row *command, const char *name);

#endif
