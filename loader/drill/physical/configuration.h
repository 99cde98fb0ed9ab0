/*
 * The copy's configuration. The server never reads production's files: pghaul writes new ones, with
 * only the settings that it knows to be harmless. So no setting, not even one of a later version or
 * of an extension, can make the copy act as production.
 */
#ifndef PGHAUL_DRILL_PHYSICAL_CONFIGURATION_H
#define PGHAUL_DRILL_PHYSICAL_CONFIGURATION_H

#include "formats/base/text_list.h"
#include "loader/run/run.h"

/* A zeroed one is empty. */
typedef struct configuration {
    arena memory;
    buffer carried;              /* lines for postgresql.conf */
    buffer targets;              /* the same, for recovery_target* */
    const char *restore_command; /* or NULL */
} configuration;

/* Recovery settings are taken only from a --fetch command that also left a signal file. */
int configuration_read(configuration *out, run *r, const char *data, error *err);

/*
 * Replaces the files. `defaults` are lines that the carried ones override. *arguments gets the
 * settings for the command line: the user's, and then those that nothing may override.
 */
int configuration_write(text_list *arguments, configuration *c, run *r, const char *data,
                        const char *defaults, const char *restore_command, int version, error *err);

void configuration_free(configuration *c);

#endif
