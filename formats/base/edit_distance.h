/* For "did you mean". Inline, because the command line calls nothing that the library hides. */
#ifndef PGHAUL_BASE_EDIT_DISTANCE_H
#define PGHAUL_BASE_EDIT_DISTANCE_H

#include <stddef.h>
#include <stdint.h>

#define EDIT_WORD_LIMIT 64

typedef struct edit_word {
    int32_t characters[EDIT_WORD_LIMIT];
    size_t length;
} edit_word;

static inline unsigned edit_cheaper(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* The fewest insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. */
static inline size_t edit_distance(edit_word a, edit_word b)
{
    const int32_t *x = a.characters, *y = b.characters;
    unsigned char cost[EDIT_WORD_LIMIT + 1][EDIT_WORD_LIMIT + 1] = {{0}};

    for (size_t i = 0; i <= a.length; i++)
        for (size_t j = 0; j <= b.length; j++) {
            unsigned best = (unsigned)(i + j);

            if (i && j)
                best = edit_cheaper(edit_cheaper(cost[i - 1][j], cost[i][j - 1]) + 1,
                                    cost[i - 1][j - 1] + (x[i - 1] != y[j - 1] ? 1U : 0U));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                best = edit_cheaper(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)best;
        }
    return cost[a.length][b.length];
}

#endif
