/*
 * Generated tables to load, and databases to restore. A workload is one file, and one row in the
 * table in workload.c.
 */
#ifndef PGHAUL_BENCH_WORKLOADS_WORKLOAD_H
#define PGHAUL_BENCH_WORKLOADS_WORKLOAD_H

#include <stdint.h>

#include "bench/workloads/output.h"

/* Each is a bit, so that a method can name all that it takes part in. */
typedef enum workload_kind {
    WORKLOAD_LOAD = 1 << 0,
    WORKLOAD_RESTORE = 1 << 1,
    WORKLOAD_DISTANT_RESTORE = 1 << 2, /* through the proxy */
    WORKLOAD_REJECTS = 1 << 3,         /* a load, raced against variants of itself */
    WORKLOAD_VENDOR = 1 << 4,
    WORKLOAD_INDEXED = 1 << 5,
    WORKLOAD_PARTITIONED = 1 << 6,
    WORKLOAD_SHAPE = 1 << 7, /* a load, raced against split text alone */
    WORKLOAD_TINY = 1 << 8,
    WORKLOAD_COMPRESSED = 1 << 9,
    WORKLOAD_FORMATS = 1 << 10,
    WORKLOAD_TABLES = 1 << 11,  /* a database, loaded from a CSV file for each table */
    WORKLOAD_UPSERT = 1 << 12,  /* a load into a table that has half of the keys */
    WORKLOAD_LINEAGE = 1 << 13, /* a load whose last three columns flags could fill */
} workload_kind;

typedef struct workload workload;

/* The rows of a workload from `first` up to, but not including, `end`. A database has no parts. */
typedef struct workload_rows {
    const workload *work;
    uint64_t seed, first, end;
} workload_rows;

struct workload {
    const char *name;
    const char *summary;
    workload_kind kind;
    uint64_t rows; /* at scale 1 */

    /* For a load: a table of the workload's name, and a CSV line that depends on nothing else. */
    const char *schema;
    void (*write_row)(buffer *out, uint64_t seed, uint64_t index);
    const char *time_zone; /* of the sessions that load it in a race, or NULL */
    const char *extension; /* that the server must have available, or NULL */
    uint64_t file_rows;    /* unless 0, a race loads only so many, as often as makes up the rows */

    /* For a restore: a psql script that builds the database. */
    int (*write_script)(output_text *out, const workload_rows *size, bool with_rows, error *err);
    const char *const *shapes; /* for that function */
    size_t jobs;               /* unless 0, for every method that takes a number */
};

extern const workload lineitem_workload, metrics_workload, warehouse_workload, many_workload,
    latency_workload, rejects_workload, vendor_workload, indexed_workload, partitioned_workload,
    documents_workload, sparse_workload, visits_workload, embeddings_workload, tiny_workload,
    compressed_workload, formats_workload, upsert_workload, lineage_workload, tpch_files_workload,
    many_files_workload, waiting_workloads[5];

/* NULL past the last one. */
const workload *workload_at(size_t index);

/* Writes CSV with no header, or a database's script, and flushes it. `stop` may be NULL. */
int workload_write(FILE *out, const workload_rows *range, const atomic_bool *stop, error *err);

/* Writes the SQL that makes the tables and leaves them empty. */
int workload_write_schema(FILE *out, const workload_rows *range, error *err);

#endif
