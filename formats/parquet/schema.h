/*
 * A Parquet file's columns. Each is a tree of structs, lists and maps, whose leaves are stored one
 * by one. With each of a leaf's entries go two levels: how far down its path is defined, and at
 * which list on that path it repeats.
 */
#ifndef PGHAUL_PARQUET_SCHEMA_H
#define PGHAUL_PARQUET_SCHEMA_H

#include "formats/base/arena.h"
#include "formats/parquet/thrift.h"

#define PARQUET_DEEPEST 100
#define PARQUET_MOST_FIELDS 100000
#define PARQUET_MOST_DIGITS 1000

/* With the format's own numbers. */
typedef enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED,
} physical_type;

typedef enum logical_type {
    LOGICAL_NONE,
    LOGICAL_BOOLEAN,
    LOGICAL_SIGNED,
    LOGICAL_UNSIGNED,
    LOGICAL_FLOAT, /* of 2, 4 or 8 bytes */
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP, /* INT96 too */
    LOGICAL_INTERVAL,
    LOGICAL_UUID,
    LOGICAL_STRING,
    LOGICAL_JSON,
    LOGICAL_BYTES,
    LOGICAL_NULL,

    LOGICAL_STRUCT,
    LOGICAL_LIST, /* its one child is the item */
    LOGICAL_MAP,  /* its children are the key and, perhaps, the value */
    LOGICAL_VARIANT,
} logical_type;

typedef struct parquet_node {
    const char *name;
    logical_type type;
    uint32_t definition, repetition; /* the levels of an entry in which this node is not null */
    size_t first_leaf, leaf_count;
    struct parquet_node *children;
    size_t child_count;
    const char *obstacle; /* why it, or a node below it, can't be read; or NULL */

    /* Of a leaf. */
    physical_type physical;
    size_t width;             /* of a value in bytes, or 0 for a byte array */
    int64_t bits;             /* of an integer */
    int64_t precision, scale; /* of a decimal */
    int64_t per_second;       /* of a time or a timestamp */
    bool is_utc;
    bool has_infinities; /* the largest integer of a date or a timestamp is one, and its negative */
} parquet_node;

/* Reads the footer's list of `count` elements. The columns are the children of *root. */
int parquet_read_schema(parquet_node *root, arena *memory, thrift *in, size_t count, error *err);

/* The type that PostgreSQL holds the column in, or NULL if it is always null. */
const char *parquet_type_name(arena *memory, const parquet_node *column);

/* Returns -1. `what` completes "the Parquet file is damaged: ". */
int parquet_damaged(error *err, const char *what);

#endif
