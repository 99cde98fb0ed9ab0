/*
 * Rows shaped like TPC-H's lineitem table, and the rules for their keys, which the tables that they
 * refer to follow too. They are not the rows of TPC-H's own generator.
 */
#ifndef PGHAUL_BENCH_WORKLOADS_LINEITEM_H
#define PGHAUL_BENCH_WORKLOADS_LINEITEM_H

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

/* A row of the workload `lineitem`, as a line of JSON Lines. */
void lineitem_write_json(buffer *out, uint64_t seed, uint64_t index);

/* The first `rows` rows, at least one, belong to this many orders, which are numbered from 0. */
uint64_t lineitem_order_count(uint64_t rows);
uint64_t lineitem_order_key(uint64_t order);
uint64_t lineitem_order_day(uint64_t seed, uint64_t order);

/* A different supplier of a part for each `choice` below SUPPLIERS_PER_PART. */
uint64_t lineitem_supplier(const stock *goods, uint64_t part, uint64_t choice);

#define LINEITEM_SCHEMA(table)                                                                     \
    "CREATE TABLE " table " (\n"                                                                   \
    "    l_orderkey bigint NOT NULL,\n"                                                            \
    "    l_partkey integer NOT NULL,\n"                                                            \
    "    l_suppkey integer NOT NULL,\n"                                                            \
    "    l_linenumber integer NOT NULL,\n"                                                         \
    "    l_quantity numeric(15,2) NOT NULL,\n"                                                     \
    "    l_extendedprice numeric(15,2) NOT NULL,\n"                                                \
    "    l_discount numeric(15,2) NOT NULL,\n"                                                     \
    "    l_tax numeric(15,2) NOT NULL,\n"                                                          \
    "    l_returnflag char(1) NOT NULL,\n"                                                         \
    "    l_linestatus char(1) NOT NULL,\n"                                                         \
    "    l_shipdate date NOT NULL,\n"                                                              \
    "    l_commitdate date NOT NULL,\n"                                                            \
    "    l_receiptdate date NOT NULL,\n"                                                           \
    "    l_shipinstruct char(25) NOT NULL,\n"                                                      \
    "    l_shipmode char(10) NOT NULL,\n"                                                          \
    "    l_comment varchar(44) NOT NULL\n"                                                         \
    ");\n"

#endif
