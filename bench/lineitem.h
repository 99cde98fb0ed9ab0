/*
 * Rows shaped like TPC-H's lineitem table, and the rules for their keys, which the tables that they
 * refer to follow too. They are not the rows of TPC-H's own generator.
 */
#ifndef PGHAUL_BENCH_LINEITEM_H
#define PGHAUL_BENCH_LINEITEM_H

#include <stdint.h>

#include "formats/base/buffer.h"

enum {
    SUPPLIERS_PER_PART = 4
};

/* How many there are to choose from, with keys from 1. At least SUPPLIERS_PER_PART suppliers. */
typedef struct stock {
    uint64_t parts, suppliers;
} stock;

void lineitem_write(buffer *out, const stock *goods, uint64_t seed, uint64_t index);

/* The first `rows` rows, at least one, belong to this many orders, which are numbered from 0. */
uint64_t lineitem_order_count(uint64_t rows);
uint64_t lineitem_order_key(uint64_t order);
uint64_t lineitem_order_day(uint64_t seed, uint64_t order);

/* A different supplier of a part for each `choice` below SUPPLIERS_PER_PART. */
uint64_t lineitem_supplier(const stock *goods, uint64_t part, uint64_t choice);

#endif
