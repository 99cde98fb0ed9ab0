/* The command line of pghaul-bench, and its help. */
#ifndef PGHAUL_BENCH_ARGUMENTS_H
#define PGHAUL_BENCH_ARGUMENTS_H

#include "bench/contender.h"
#include "bench/workload.h"

enum {
    MAX_CHOICES = 32
};

typedef enum bench_command {
    BENCH_HELP = 0,
    BENCH_GENERATE = 1 << 0,
    BENCH_RACE = 1 << 1,
} bench_command;

/* Strings point into argv. */
typedef struct arguments {
    bench_command command;
    const char *program;
    const workload *workloads[MAX_CHOICES];
    const contender *contenders[MAX_CHOICES];
    const char *settings[MAX_CHOICES];
    size_t workload_count, contender_count, setting_count;
    double scale;
    uint64_t rows; /* 0 to go by the scale */
    uint64_t seed, rounds;
    bool schema;
    const char *pghaul, *bindir, *scratch_dir;
    const char *rival_pghaul, *rival_flags;
} arguments;

int arguments_parse(arguments *out, int argc, char **argv, error *err);
void arguments_print_help(void);

/* All the rows of a workload, at the size and seed that were asked for. */
row_range arguments_rows(const arguments *args, const workload *work);

#endif
