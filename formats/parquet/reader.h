/*
 * Reads a Parquet file's wanted columns as batches of records, in the file's order.
 *
 * Several row groups are open at once. Each of their columns is a task for the pool, which reads,
 * decompresses and decodes its next run of cells. The thread that asks for a batch only copies
 * cells from the columns' current runs into records. When a run is used up it takes the next, and
 * posts the task again. So each open column holds its dictionary, a page and two runs, however long
 * it is.
 */
#ifndef PGHAUL_PARQUET_READER_H
#define PGHAUL_PARQUET_READER_H

#include "formats/parquet/footer.h"
#include "formats/parquet/record.h"

/* One thread uses it at a time. */
typedef struct parquet_reader parquet_reader;

/*
 * Reads the footer of an input that can seek, and must outlive the reader. `size_limit` is that of
 * a page and of a record. Whatever the outcome, the caller closes *out.
 */
int parquet_reader_open(parquet_reader **out, const input *in, uint64_t size_limit, int stop_fd,
                        error *err);

const parquet_footer *parquet_reader_footer(const parquet_reader *reader);

/*
 * Chooses the columns, by their numbers, one for each of the layout's targets. There is one at
 * least. It fails for one that can't be read. The arguments must outlive the reader. `pool` may be
 * NULL.
 */
int parquet_reader_select(parquet_reader *reader, const size_t *columns,
                          const parquet_layout *layout, task_pool *pool, error *err);

/* Fills the data and the count of a batch that has its first line. An error has its row and column.
 */
int parquet_reader_next(batch *out, parquet_reader *reader, cut_limit limit, error *err);

/* Accepts NULL. */
void parquet_reader_close(parquet_reader *reader);

#endif
