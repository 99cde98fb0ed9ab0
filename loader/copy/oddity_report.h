/* Tells the user what was odd in a batch, and stops a load whose guesses have proved wrong. */
#ifndef PGHAUL_COPY_ODDITY_REPORT_H
#define PGHAUL_COPY_ODDITY_REPORT_H

#include "loader/copy/encode.h"
#include "loader/run/run.h"

/* Call it after each encode_batch() of rows that are to be loaded. No row is to blame for a
 * failure. */
int oddity_report(run *r, const encoded_batch *rows, input_file *from, error *err);

#endif
