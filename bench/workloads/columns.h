/* Appends whole CSV fields of a generated row, each with the comma after it. */
#ifndef PGHAUL_BENCH_WORKLOADS_COLUMNS_H
#define PGHAUL_BENCH_WORKLOADS_COLUMNS_H

#include "bench/workloads/random.h"
#include "formats/base/buffer.h"

enum {
    MAX_WORDS_LENGTH = 200
};

void column_integer(buffer *row, uint64_t value);
void column_hundredths(buffer *row, uint64_t value);
void column_date(buffer *row, uint64_t days);
void column_text(buffer *row, const char *text);
void column_choice(buffer *row, rng *dice, const char *const *choices, size_t count);

/* Random words, cut off at a length from `least` to `most`, which is at most MAX_WORDS_LENGTH. */
void column_words(buffer *row, rng *dice, size_t least, size_t most);

/* The same as the row's last field, so with a newline for the comma. */
void column_last_words(buffer *row, rng *dice, size_t least, size_t most);

#endif
