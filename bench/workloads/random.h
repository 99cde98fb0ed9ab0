/* Repeatable random numbers (the SplitMix64 algorithm), the same on every platform. */
#ifndef PGHAUL_BENCH_WORKLOADS_RANDOM_H
#define PGHAUL_BENCH_WORKLOADS_RANDOM_H

#include <stdint.h>

typedef struct rng {
    uint64_t state;
} rng;

static inline uint64_t rng_next(rng *dice)
{
    dice->state += 0x9e3779b97f4a7c15;

    uint64_t bits = dice->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* A sequence of its own for each `index`, so that any row can be made without those before it. */
static inline rng rng_for(uint64_t seed, uint64_t index)
{
    rng dice = {seed};

    dice.state = rng_next(&dice) ^ index;
    dice.state = rng_next(&dice);
    return dice;
}

/* From `low` to `high`, both included. */
static inline uint64_t rng_between(rng *dice, uint64_t low, uint64_t high)
{
    return low + rng_next(dice) % (high - low + 1);
}

#endif
