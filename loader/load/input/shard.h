/*
 * Which records belong to which --shard. Shards run by different versions of pghaul must agree, so
 * this rule can never change. docs/scale-out.md states it.
 */
#ifndef PGHAUL_LOAD_INPUT_SHARD_H
#define PGHAUL_LOAD_INPUT_SHARD_H

#include "loader/run/options.h"

/* Whole runs of records are dealt out, so that a batch is still one savepoint of its file. */
#define STRIPE_RECORDS 4096

/* `file` counts the inputs from 0, and `record` that file's records from 0, after its header. */
static inline bool shard_owns(shard_option shard, uint64_t file, uint64_t record)
{
    return !shard.count || (file + record / STRIPE_RECORDS) % shard.count == shard.index;
}

/* How many records, from this one on, have the same owner for certain. */
static inline uint64_t shard_stripe_left(uint64_t record)
{
    return STRIPE_RECORDS - record % STRIPE_RECORDS;
}

#endif
