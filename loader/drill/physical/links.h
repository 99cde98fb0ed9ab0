/* Makes sure that no link in a fetched data directory leads the server to anyone else's files. */
#ifndef PGHAUL_DRILL_PHYSICAL_LINKS_H
#define PGHAUL_DRILL_PHYSICAL_LINKS_H

#include "formats/base/error.h"

/*
 * Removes tablespace_map, from which the server would make production's links again, and any link
 * out of `home` that the server can do without. Any other such link, even a hard one, is an error.
 */
int links_confine(const char *home, const char *data, error *err);

#endif
