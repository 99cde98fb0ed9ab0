#include "bench/race/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_LABEL_WIDTH = 13
};

typedef struct time_range {
    double least, median, most;
} time_range;

typedef struct grouped {
    char text[32];
} grouped;

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static time_range spread_of(const double *values, size_t count)
{
    double sorted[MAX_ROUNDS];

    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]))
            return (time_range){NAN, NAN, NAN};
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return (time_range){
        .least = sorted[0],
        .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
        .most = sorted[count - 1],
    };
}

/* Each ratio is taken within one round, so that the machine's drift between rounds cancels. */
static time_range ratios_of(const times *line, const times *base, size_t rounds)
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

static void print_range(time_range values)
{
    char text[64];

    snprintf(text, sizeof text, "(%.2f-%.2f)", values.least, values.most);
    printf(" %13s", text);
}

static void print_duel(const times *line, const times *second_build, size_t rounds)
{
    time_range ratio = ratios_of(line, second_build, rounds);

    printf("  time of %s / %s: %.2f", line->who->name, second_build->who->name, ratio.median);
    if (rounds > 1)
        printf(" (%.2f-%.2f)", ratio.least, ratio.most);
    if (line->rows && second_build->rows && line->rows != second_build->rows)
        printf(", for %.2f times the rows\n", (double)line->rows / (double)second_build->rows);
    else
        printf(", so %.2f times as fast\n", 1 / ratio.median);
}

static void print_duels(const results *table)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *second_build = table->lines[i].who->second_build;

        for (size_t j = 0; second_build && j < table->count; j++)
            if (strcmp(table->lines[j].who->name, second_build) == 0)
                print_duel(&table->lines[i], &table->lines[j], table->rounds);
    }
}

static double part_loaded(const times *line, const results *table)
{
    return line->is_sample ? (double)line->rows / (double)table->rows : 1;
}

static void print_time(const times *line, const times *base, const results *table, int width)
{
    const time_range seconds = spread_of(line->seconds, table->rounds);
    const time_range raw = ratios_of(line, base, table->rounds);
    const double scale = part_loaded(base, table) / part_loaded(line, table);
    const time_range ratio = {raw.least * scale, raw.median * scale, raw.most * scale};
    const uint64_t rows = line->rows ? line->rows : table->rows;
    const uint64_t bytes = line->rows ? line->bytes : table->bytes;

    printf("  %-*s %8.2f", width, line->who->label, seconds.median);
    if (table->rounds > 1)
        print_range(seconds);
    printf(" %8.1f %11s %6.2f", (double)bytes / 1e6 / seconds.median,
           with_commas((uint64_t)((double)rows / seconds.median)).text, ratio.median);
    if (table->rounds > 1 && line != base)
        print_range(ratio);
    putchar('\n');
}

static void print_times(const results *table, int width)
{
    const times *base = NULL;

    for (const times *line = table->lines; line < table->lines + table->count; line++) {
        if (line->failure)
            continue;
        if (!base) {
            base = line;
            printf("  %-*s %8s%s %8s %11s  time / %s\n", width, "", "seconds",
                   table->rounds > 1 ? "       (range)" : "", "MB/s", "rows/s", base->who->label);
        }
        print_time(line, base, table, width);
    }
}

static void print_figure(double value, int width, int places)
{
    if (isfinite(value))
        printf(" %*.*f", width, places, value);
    else
        printf(" %*s", width, "-");
}

static void print_cost(const times *line, size_t rounds, int width)
{
    const double serial = spread_of(line->serial, rounds).median;
    double shares[MAX_ROUNDS];

    printf("    %-*s", width, line->who->label);
    print_figure(spread_of(line->client, rounds).median, 6, 2);
    print_figure(spread_of(line->server, rounds).median, 8, 2);
    if (!isnan(serial)) {
        for (size_t round = 0; round < rounds; round++)
            shares[round] = line->serial[round] / (line->client[round] + line->server[round]);
        double share = spread_of(shares, rounds).median;

        print_figure(serial, 8, 3);
        print_figure(100 * share, 9, 2);
        print_figure(1 / share, 16, 1);
    }
    putchar('\n');
}

static void print_costs(const results *table, int width)
{
    bool any = false, any_serial = false;

    for (size_t i = 0; i < table->count; i++) {
        any |= !table->lines[i].failure;
        any_serial |= !table->lines[i].failure && !isnan(table->lines[i].serial[0]);
    }
    if (any)
        printf("  %-*s   client   server%s\n", width, "CPU seconds",
               any_serial ? "   serial  serial %  connections fed" : "");
    for (size_t i = 0; i < table->count; i++)
        if (!table->lines[i].failure)
            print_cost(&table->lines[i], table->rounds, width);
}

static void print_notes(const results *table)
{
    if (table->repeats > 1)
        printf("  note: each figure is for %s loads of %s rows\n", with_commas(table->repeats).text,
               with_commas(table->rows / table->repeats).text);
    for (const times *line = table->lines; line < table->lines + table->count; line++) {
        if (line->failure)
            printf("  failed: %s: %s\n", line->who->label, line->failure);
        else if (line->is_sample)
            printf("  note: %s loaded %s rows, so its ratio is of time per row\n", line->who->label,
                   with_commas(line->rows).text);
    }
}

void results_print(const results *table)
{
    size_t width = MIN_LABEL_WIDTH;
    bool any_failed = false;

    for (size_t i = 0; i < table->count; i++) {
        size_t length = strlen(table->lines[i].who->label);

        width = length > width ? length : width;
        any_failed |= table->lines[i].failure != NULL;
    }
    printf("\n%s: %s rows, %.1f MB; every run %s%s\n", table->workload,
           with_commas(table->rows).text, (double)table->bytes / 1e6,
           any_failed ? "with figures " : "", table->verdict);
    print_times(table, (int)width);
    print_duels(table);
    print_costs(table, (int)width);
    print_notes(table);
    fflush(stdout);
}
