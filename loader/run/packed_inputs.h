/* Puts the members of zip and tar files in their place among a load's inputs. */
#ifndef PGHAUL_RUN_PACKED_INPUTS_H
#define PGHAUL_RUN_PACKED_INPUTS_H

#include "loader/run/input_list.h"

/* A file's members stay in its own order. The list keeps the file open. */
int packed_inputs_expand(input_list *list, run *r, error *err);

void packed_inputs_close(input_list *list);

#endif
