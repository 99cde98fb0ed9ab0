/* The rows of an archive's entry that holds COPY text. */
#ifndef PGHAUL_DUMP_ARCHIVE_ROWS_H
#define PGHAUL_DUMP_ARCHIVE_ROWS_H

#include "formats/dump/archive/toc_select.h"
#include "formats/dump/dump.h"

/* The archive must outlive the data. */
int archive_rows_open(dump_data **out, archive *ar, const toc_selection *all,
                      const archive_entry *entry, error *err);

#endif
