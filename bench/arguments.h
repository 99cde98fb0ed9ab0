/* The command line of pghaul-bench, and its help. */
#ifndef PGHAUL_BENCH_ARGUMENTS_H
#define PGHAUL_BENCH_ARGUMENTS_H

#include "bench/race/method.h"
#include "bench/workloads/workload.h"

enum {
    MAX_CHOICES = 32
};

typedef enum bench_command {
    BENCH_HELP = 0,
    BENCH_GENERATE = 1 << 0,
    BENCH_RACE = 1 << 1,
    BENCH_SWEEP = 1 << 2,
} bench_command;

/* The values of a flag that may be repeated. */
typedef struct choice_list {
    const char *items[MAX_CHOICES];
    size_t count;
} choice_list;

typedef struct sweep_arguments {
    const char *file, *table, *dbname, *schema_file, *history, *source;
    const char *dimensions, *jobs, *batch_sizes, *commit_sizes, *wires, *methods; /* with commas */
    choice_list load_options, varied, bindirs, reports;
    double budget; /* in seconds */
    bool no_ceilings;
} sweep_arguments;

/* Strings point into argv. */
typedef struct bench_arguments {
    bench_command command;
    const char *program;
    const workload *workloads[MAX_CHOICES];
    const method *methods[MAX_CHOICES];
    const char *settings[MAX_CHOICES];
    size_t workload_count, method_count, setting_count;
    bool are_workloads_named;
    double scale;
    uint64_t rows; /* 0 to go by the scale */
    uint64_t seed, rounds;
    bool schema;
    const char *pghaul, *bindir, *scratch_dir, *server_module;
    const char *second_build_pghaul, *second_build_flags;
    sweep_arguments sweep;
} bench_arguments;

int arguments_parse(bench_arguments *out, int argc, char **argv, error *err);
void arguments_print_help(void);

/* All the rows of a workload, at the size and seed that were asked for. */
workload_rows arguments_rows(const bench_arguments *args, const workload *work);

#endif
