#include "bench/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/standings.h"
#include "formats/base/bytes.h"

/* More than any disk holds, and few enough that every generated date and key stays valid. */
#define MAX_ROWS UINT64_C(100000000000)
#define MAX_SCALE 10000.0

typedef struct flag {
    const char *name;
    const char *argument; /* NULL if it takes none */
    unsigned commands;
    int (*set)(arguments *args, const char *value, error *err);
    const char *help;
} flag;

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && memcmp(name, text, length) == 0;
}

static int parse_number(uint64_t *out, const char *text, uint64_t least, uint64_t most, error *err)
{
    char *end;

    errno = 0;
    *out = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || *out < least || *out > most)
        return error_usage(err, "\"%s\" is not a number from %" PRIu64 " to %" PRIu64, text, least,
                           most);
    return 0;
}

static int add_workload(arguments *args, const char *name, size_t length, error *err)
{
    for (size_t i = 0; workload_at(i); i++) {
        if (!is_named(workload_at(i)->name, name, length))
            continue;
        if (args->workload_count == MAX_CHOICES)
            return error_usage(err, "too many workloads");
        args->workloads[args->workload_count++] = workload_at(i);
        return 0;
    }
    return error_usage(err, "unknown workload \"%.*s\"", (int)length, name);
}

static int add_contender(arguments *args, const char *name, size_t length, error *err)
{
    for (size_t i = 0; contender_at(i); i++) {
        if (!is_named(contender_at(i)->name, name, length))
            continue;
        if (args->contender_count == MAX_CHOICES)
            return error_usage(err, "too many contenders");
        args->contenders[args->contender_count++] = contender_at(i);
        return 0;
    }
    return error_usage(err, "unknown contender \"%.*s\"", (int)length, name);
}

static int add_each(arguments *args, const char *list,
                    int (*add)(arguments *, const char *, size_t, error *), error *err)
{
    for (;;) {
        size_t length = strcspn(list, ",");

        if (add(args, list, length, err) < 0)
            return -1;
        if (!list[length])
            return 0;
        list += length + 1;
    }
}

static int set_workloads(arguments *args, const char *value, error *err)
{
    return add_each(args, value, add_workload, err);
}

static int set_contenders(arguments *args, const char *value, error *err)
{
    return add_each(args, value, add_contender, err);
}

static int set_scale(arguments *args, const char *value, error *err)
{
    char *end;

    args->scale = strtod(value, &end);
    if (*end || !(args->scale > 0 && args->scale <= MAX_SCALE))
        return error_usage(err, "\"%s\" is not a number above 0 and up to %.0f", value, MAX_SCALE);
    return 0;
}

static int set_rows(arguments *args, const char *value, error *err)
{
    return parse_number(&args->rows, value, 1, MAX_ROWS, err);
}

static int set_seed(arguments *args, const char *value, error *err)
{
    return parse_number(&args->seed, value, 0, UINT64_MAX, err);
}

static int set_rounds(arguments *args, const char *value, error *err)
{
    return parse_number(&args->rounds, value, 1, MAX_ROUNDS, err);
}

static int set_schema(arguments *args, const char *value, error *err)
{
    (void)value;
    (void)err;
    args->schema = true;
    return 0;
}

static int set_setting(arguments *args, const char *value, error *err)
{
    if (args->setting_count == MAX_CHOICES)
        return error_usage(err, "too many settings");
    args->settings[args->setting_count++] = value;
    return 0;
}

static int set_path(const char **out, const char *value, error *err)
{
    *out = value;
    return *value ? 0 : error_usage(err, "the path is empty");
}

static int set_pghaul(arguments *args, const char *value, error *err)
{
    return set_path(&args->pghaul, value, err);
}

static int set_rival_pghaul(arguments *args, const char *value, error *err)
{
    return set_path(&args->rival_pghaul, value, err);
}

static int set_rival_flags(arguments *args, const char *value, error *err)
{
    (void)err;
    args->rival_flags = value;
    return 0;
}

static int set_bindir(arguments *args, const char *value, error *err)
{
    return set_path(&args->bindir, value, err);
}

static int set_scratch_dir(arguments *args, const char *value, error *err)
{
    return set_path(&args->scratch_dir, value, err);
}

#define BOTH (BENCH_GENERATE | BENCH_RACE)

static const flag flags[] = {
    {"workload", "NAMES", BOTH, set_workloads, "one for generate; for race a list (default: all)"},
    {"scale", "X", BOTH, set_scale, "a multiple of the workload's rows (default: 1)"},
    {"rows", "N", BOTH, set_rows, "a number of rows, in place of --scale"},
    {"seed", "N", BOTH, set_seed, "the same seed gives the same rows (default: 1)"},
    {"schema", NULL, BENCH_GENERATE, set_schema, "write the tables' SQL, without the rows"},
    {"contenders", "NAMES", BENCH_RACE, set_contenders, "ratios are to the first (default: all)"},
    {"rounds", "N", BENCH_RACE, set_rounds, "runs of each contender (default: 5)"},
    {"server-set", "NAME=VALUE", BENCH_RACE, set_setting, "a server setting; repeatable"},
    {"pghaul", "PATH", BENCH_RACE, set_pghaul, "the program (default: the one beside this)"},
    {"rival-pghaul", "PATH", BENCH_RACE, set_rival_pghaul, "another build, to run beside it"},
    {"rival-flags", "FLAGS", BENCH_RACE, set_rival_flags,
     "more flags for the rival, split at spaces"},
    {"pg-bindir", "DIR", BENCH_RACE, set_bindir, "the server's programs (default: the newest)"},
    {"scratch-dir", "DIR", BENCH_RACE, set_scratch_dir, "for all files (default: $TMPDIR or /tmp)"},
};

static const flag *find_flag(const char *word, bench_command wanted)
{
    if (strncmp(word, "--", 2) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if ((flags[i].commands & wanted) &&
            is_named(flags[i].name, word + 2, strcspn(word + 2, "=")))
            return &flags[i];
    return NULL;
}

static int parse_flags(arguments *args, int argc, char **argv, error *err)
{
    for (int i = 2; i < argc; i++) {
        const flag *found = find_flag(argv[i], args->command);
        const char *value = strchr(argv[i], '=');

        if (!found)
            return error_usage(err, "%s takes no argument \"%s\"", argv[1], argv[i]);
        if (value && !found->argument)
            return error_usage(err, "--%s takes no value", found->name);
        if (value)
            value++;
        else if (found->argument && i + 1 < argc)
            value = argv[++i];
        else if (found->argument)
            return error_usage(err, "--%s needs a value", found->name);
        if (found->set(args, value, err) < 0)
            return error_usage(err, "--%s: %s", found->name, err->message);
    }
    return 0;
}

static bool has_contender(const arguments *args, const workload *work)
{
    for (size_t i = 0; i < args->contender_count; i++)
        if (contender_takes(args->contenders[i], work))
            return true;
    return false;
}

static bool has_workload(const arguments *args, const contender *who)
{
    for (size_t i = 0; i < args->workload_count; i++)
        if (contender_takes(who, args->workloads[i]))
            return true;
    return false;
}

/* A list that wasn't given gets all that go with the other. */
static void choose_all_by_default(arguments *args)
{
    if (args->workload_count == 0)
        for (size_t i = 0; workload_at(i); i++)
            if (args->contender_count == 0 || has_contender(args, workload_at(i)))
                args->workloads[args->workload_count++] = workload_at(i);
    if (args->contender_count == 0)
        for (size_t i = 0; contender_at(i); i++)
            if (has_workload(args, contender_at(i)))
                args->contenders[args->contender_count++] = contender_at(i);
}

static int check_all_take_part(const arguments *args, error *err)
{
    for (size_t i = 0; i < args->workload_count; i++)
        if (!has_contender(args, args->workloads[i]))
            return error_usage(err, "none of the contenders can run the workload \"%s\"",
                               args->workloads[i]->name);
    for (size_t i = 0; i < args->contender_count; i++)
        if (!has_workload(args, args->contenders[i]))
            return error_usage(err, "the contender \"%s\" can run none of the workloads",
                               args->contenders[i]->name);
    return 0;
}

int arguments_parse(arguments *out, int argc, char **argv, error *err)
{
    *out = (arguments){.program = argv[0], .seed = 1, .rounds = 5};
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-?") == 0)
            return 0;

    if (argc < 2)
        return error_usage(err, "no command given");
    if (strcmp(argv[1], "generate") == 0)
        out->command = BENCH_GENERATE;
    else if (strcmp(argv[1], "race") == 0)
        out->command = BENCH_RACE;
    else
        return error_usage(err, "unknown command \"%s\"", argv[1]);

    if (parse_flags(out, argc, argv, err) < 0)
        return -1;
    if (out->rows > 0 && out->scale > 0)
        return error_usage(err, "--rows and --scale can't be used together");
    if (out->command == BENCH_GENERATE && out->workload_count != 1)
        return error_usage(err, "generate needs one --workload");
    choose_all_by_default(out);
    return check_all_take_part(out, err);
}

row_range arguments_rows(const arguments *args, const workload *work)
{
    uint64_t rows = args->rows ? args->rows : work->rows;

    if (args->scale > 0)
        rows = (uint64_t)((double)rows * args->scale + 0.5);
    return (row_range){.work = work, .seed = args->seed, .end = rows ? rows : 1};
}

static void print_flags(const char *heading, unsigned commands)
{
    printf("\n%s:\n", heading);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        char usage[64];

        if (flags[i].commands != commands)
            continue;
        snprintf(usage, sizeof usage, "--%s %s", flags[i].name,
                 flags[i].argument ? flags[i].argument : "");
        printf("  %-25s %s\n", usage, flags[i].help);
    }
}

void arguments_print_help(void)
{
    puts("Usage:\n"
         "  pghaul-bench generate --workload NAME [OPTION...]   print CSV, or a script for psql\n"
         "  pghaul-bench race [OPTION...]                       time runs on a throwaway server");
    print_flags("Options", BOTH);
    print_flags("Options of generate", BENCH_GENERATE);
    print_flags("Options of race", BENCH_RACE);
    puts("\nWorkloads (lists are separated by commas):");
    for (size_t i = 0; workload_at(i); i++)
        printf("  %-10s %" PRIu64 " %s\n", workload_at(i)->name, workload_at(i)->rows,
               workload_at(i)->summary);
    puts("\nContenders:");
    for (size_t i = 0; contender_at(i); i++)
        printf("  %-10s %s\n", contender_at(i)->name, contender_at(i)->summary);
}
