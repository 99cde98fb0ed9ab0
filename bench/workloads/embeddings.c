/* Text embeddings for pgvector: vectors of about unit length, as a language model gives them. */
#include "bench/workloads/fields.h"
#include "bench/workloads/random.h"
#include "bench/workloads/workload.h"

enum {
    DIMENSIONS = 768,
    SIGNIFICANT_DIGITS = 8,

    /* An element is a sum of this many even draws, which is close to a normal one. */
    DRAWS = 4,
    PLACES = 12,
};

/* A draw lies within this of zero, in units of the last place. It makes the squares add up to 1. */
#define DRAW_RADIUS UINT64_C(31250000000)

static void put_element(buffer *out, rng *dice)
{
    const uint64_t zero = DRAWS * DRAW_RADIUS, limit = power_of_ten(SIGNIFICANT_DIGITS);
    uint64_t sum = 0;
    unsigned places = PLACES;

    for (int i = 0; i < DRAWS; i++)
        sum += rng_between(dice, 0, 2 * DRAW_RADIUS);

    uint64_t digits = sum < zero ? zero - sum : sum - zero;
    for (; places > 1 && (digits >= limit || digits % 10 == 0); places--)
        digits /= 10;
    if (sum < zero)
        buffer_putc(out, '-');
    field_decimal(out, digits, places);
}

static void write_embedding(buffer *out, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);

    field_digits(out, index + 1, 1);
    buffer_puts(out, ",\"");
    for (int i = 0; i < DIMENSIONS; i++) {
        buffer_putc(out, i ? ',' : '[');
        put_element(out, &dice);
    }
    buffer_puts(out, "]\"\n");
}

const workload embeddings_workload = {
    .name = "embeddings",
    .summary = "text embeddings: bigint and pgvector's vector(768)",
    .kind = WORKLOAD_SHAPE,
    .schema = "CREATE EXTENSION IF NOT EXISTS vector;\n"
              "CREATE TABLE embeddings (\n"
              "    id bigint NOT NULL,\n"
              "    embedding vector(768) NOT NULL\n"
              ");\n",
    .extension = "vector",
    .rows = 30000,
    .write_row = write_embedding,
};
