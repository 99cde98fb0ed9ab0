/* Finds the one dump among the members of a zip or tar file. */
#ifndef PGHAUL_DUMP_FIND_PACKED_H
#define PGHAUL_DUMP_FIND_PACKED_H

#include "formats/stream/packed.h"

/*
 * Gives the dump's file, or a directory dump's toc.dat. A file that is alone is the dump, whatever
 * it holds. Among others, such as a README, a dump is told by its content or by its suffix.
 */
int packed_find_dump(const packed_member **out, const packed_file *file, const char *name,
                     int stop_fd, error *err);

/* Names the members that are no part of the dump, for a message. */
void packed_list_unused(buffer *out, const packed_file *file, const packed_member *dump);

bool packed_is_toc(const packed_member *member);

/* If the member is a file of the directory dump that `toc` belongs to, its bare name; else NULL. */
const char *packed_name_in_dump(const packed_member *member, const packed_member *toc);

#endif
