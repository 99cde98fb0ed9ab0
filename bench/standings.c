#include "bench/standings.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct spread {
    double least, median, most;
} spread;

typedef struct grouped {
    char text[32];
} grouped;

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static spread spread_of(const double *values, size_t count)
{
    double sorted[MAX_ROUNDS];

    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return (spread){
        .least = sorted[0],
        .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
        .most = sorted[count - 1],
    };
}

/* Each ratio is taken within one round, so that the machine's drift between rounds cancels. */
static spread ratios_of(const times *line, const times *base, size_t rounds)
{
    double ratios[MAX_ROUNDS];

    for (size_t round = 0; round < rounds; round++)
        ratios[round] = line->seconds[round] / base->seconds[round];
    return spread_of(ratios, rounds);
}

static grouped with_commas(uint64_t value)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    grouped out = {0};

    for (int from = 0, to = 0; from < count; from++) {
        if (from > 0 && (count - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}

static void print_range(spread values)
{
    char text[64];

    snprintf(text, sizeof text, "(%.2f-%.2f)", values.least, values.most);
    printf(" %13s", text);
}

static void print_duel(const times *line, const times *rival, size_t rounds)
{
    spread ratio = ratios_of(line, rival, rounds);

    printf("  time of %s / %s: %.2f", line->who->name, rival->who->name, ratio.median);
    if (rounds > 1)
        printf(" (%.2f-%.2f)", ratio.least, ratio.most);
    if (line->rows && rival->rows && line->rows != rival->rows)
        printf(", for %.2f times the rows\n", (double)line->rows / (double)rival->rows);
    else
        printf(", so %.2f times as fast\n", 1 / ratio.median);
}

static void print_duels(const standings *table)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *rival = table->lines[i].who->rival;

        for (size_t j = 0; rival && j < table->count; j++)
            if (strcmp(table->lines[j].who->name, rival) == 0)
                print_duel(&table->lines[i], &table->lines[j], table->rounds);
    }
}

void standings_print(const standings *table)
{
    const double megabytes = (double)table->bytes / 1e6;
    const bool several = table->rounds > 1;
    const char *range_heading = several ? "       (range)" : "";

    printf("\n%s: %s rows, %.1f MB; every run %s\n", table->workload, with_commas(table->rows).text,
           megabytes, table->verdict);
    printf("  %-13s %8s%s %8s %11s  time / %s\n", "", "seconds", range_heading, "MB/s", "rows/s",
           table->lines[0].who->label);
    for (size_t i = 0; i < table->count; i++) {
        spread seconds = spread_of(table->lines[i].seconds, table->rounds);
        spread ratio = ratios_of(&table->lines[i], &table->lines[0], table->rounds);
        uint64_t rows = table->lines[i].rows ? table->lines[i].rows : table->rows;
        uint64_t bytes = table->lines[i].rows ? table->lines[i].bytes : table->bytes;

        printf("  %-13s %8.2f", table->lines[i].who->label, seconds.median);
        if (several)
            print_range(seconds);
        printf(" %8.1f %11s %6.2f", (double)bytes / 1e6 / seconds.median,
               with_commas((uint64_t)((double)rows / seconds.median)).text, ratio.median);
        if (several && i > 0)
            print_range(ratio);
        putchar('\n');
    }
    print_duels(table);
    fflush(stdout);
}
