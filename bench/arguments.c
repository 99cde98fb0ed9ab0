#include "bench/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/race/results.h"
#include "formats/base/bytes.h"
#include "loader/job/conninfo.h"
#include "loader/job/option_parse.h"

/* More than any disk holds, and few enough that every generated date and key stays valid. */
#define MAX_ROWS UINT64_C(100000000000)
#define MAX_SCALE 10000.0

#define SWEEP_ROUNDS 9
#define SWEEP_SECONDS 300

/* As in pghaul's own table, a row names the parser for its field's type, and the field. */
typedef struct flag {
    const char *name;
    const char *argument; /* NULL if it takes none */
    unsigned commands;
    option_parser parse;
    size_t offset; /* of its field in the arguments; 0 for a parser that is given all of them */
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

static int add_workload(bench_arguments *args, const char *name, size_t length, error *err)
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

static int add_method(bench_arguments *args, const char *name, size_t length, error *err)
{
    for (size_t i = 0; method_at(i); i++) {
        if (!is_named(method_at(i)->name, name, length))
            continue;
        if (args->method_count == MAX_CHOICES)
            return error_usage(err, "too many contenders");
        args->methods[args->method_count++] = method_at(i);
        return 0;
    }
    return error_usage(err, "unknown contender \"%.*s\"", (int)length, name);
}

static int add_each(bench_arguments *args, const char *list,
                    int (*add)(bench_arguments *, const char *, size_t, error *), error *err)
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

static int parse_workloads(const assignment *set, error *err)
{
    return add_each(set->field, set->value, add_workload, err);
}

static int parse_methods(const assignment *set, error *err)
{
    return add_each(set->field, set->value, add_method, err);
}

static int parse_setting(const assignment *set, error *err)
{
    bench_arguments *args = set->field;

    if (args->setting_count == MAX_CHOICES)
        return error_usage(err, "too many settings");
    args->settings[args->setting_count++] = set->value;
    return 0;
}

static int parse_scale(const assignment *set, error *err)
{
    char *end;
    double scale = strtod(set->value, &end);

    if (*end || !(scale > 0 && scale <= MAX_SCALE))
        return error_usage(err, "\"%s\" is not a number above 0 and up to %.0f", set->value,
                           MAX_SCALE);
    *(double *)set->field = scale;
    return 0;
}

static int parse_rows(const assignment *set, error *err)
{
    return parse_number(set->field, set->value, 1, MAX_ROWS, err);
}

static int parse_seed(const assignment *set, error *err)
{
    return parse_number(set->field, set->value, 0, UINT64_MAX, err);
}

static int parse_rounds(const assignment *set, error *err)
{
    return parse_number(set->field, set->value, 1, MAX_ROUNDS, err);
}

/* Unlike value_text(), this keeps no copy. */
static int parse_text(const assignment *set, error *err)
{
    (void)err;
    *(const char **)set->field = set->value;
    return 0;
}

static int parse_path(const assignment *set, error *err)
{
    return *set->value ? parse_text(set, err) : error_usage(err, "the path is empty");
}

static int parse_budget(const assignment *set, error *err)
{
    duration limit = {0};

    if (value_time_limit(&(assignment){.field = &limit, .name = set->name, .value = set->value},
                         err) < 0)
        return error_usage(err, "\"%s\" is not a time such as 90s, 10m or 1h", set->value);
    *(double *)set->field = limit.seconds;
    return 0;
}

static int parse_dbname(const assignment *set, error *err)
{
    return conninfo_check(set->value, err) < 0 ? -1 : parse_text(set, err);
}

static int parse_once(const assignment *set, error *err)
{
    if (*(const char **)set->field)
        return error_usage(err, "it may be given only once");
    return *set->value ? parse_text(set, err) : error_usage(err, "the value is empty");
}

static int parse_choice(const assignment *set, error *err)
{
    choice_list *list = set->field;

    if (list->count == MAX_CHOICES)
        return error_usage(err, "it is given too often");
    list->items[list->count++] = set->value;
    return *set->value ? 0 : error_usage(err, "the value is empty");
}

#define AT(field) offsetof(bench_arguments, field)
#define ALL (BENCH_GENERATE | BENCH_RACE | BENCH_SWEEP)

static const flag flags[] = {
    {"workload", "NAMES", ALL, parse_workloads, 0, "one, or for race a list (default: all)"},
    {"scale", "X", ALL, parse_scale, AT(scale), "a multiple of the workload's rows (default: 1)"},
    {"rows", "N", ALL, parse_rows, AT(rows), "a number of rows, in place of --scale"},
    {"seed", "N", ALL, parse_seed, AT(seed), "the same seed gives the same rows (default: 1)"},
    {"schema", NULL, BENCH_GENERATE, value_flag, AT(schema),
     "write the tables' SQL, without the rows"},
    {"contenders", "NAMES", BENCH_RACE, parse_methods, 0, "ratios are to the first (default: all)"},
    {"rounds", "N", BENCH_RACE, parse_rounds, AT(rounds), "runs of each contender (default: 5)"},
    {"server-set", "NAME=VALUE", BENCH_RACE, parse_setting, 0, "a server setting; repeatable"},
    {"pghaul", "PATH", BENCH_RACE, parse_path, AT(pghaul),
     "the program (default: the one beside this)"},
    {"server-module", "WHICH", BENCH_RACE, parse_path, AT(server_module),
     "auto (the default), off, or a file"},
    {"rival-pghaul", "PATH", BENCH_RACE, parse_path, AT(second_build_pghaul),
     "another build, to run beside it"},
    {"rival-flags", "FLAGS", BENCH_RACE, parse_text, AT(second_build_flags),
     "more flags for the rival, split at spaces"},
    {"pg-bindir", "DIR", BENCH_RACE, parse_path, AT(bindir),
     "the server's programs (default: the newest)"},
    {"scratch-dir", "DIR", BENCH_RACE, parse_path, AT(scratch_dir),
     "for all files (default: $TMPDIR or /tmp)"},
    {"file", "FILE", BENCH_SWEEP, parse_once, AT(sweep.file),
     "sample this file, in place of a workload"},
    {"table", "TABLE", BENCH_SWEEP, parse_once, AT(sweep.table),
     "its table, which is copied and never written to"},
    {"dbname", "DBNAME", BENCH_SWEEP, parse_dbname, AT(sweep.dbname),
     "or -d: where the table is, and the copy goes"},
    {"schema-file", "FILE", BENCH_SWEEP, parse_once, AT(sweep.schema_file),
     "SQL that makes the table in a throwaway server"},
    {"load-option", "NAME[=VALUE]", BENCH_SWEEP, parse_choice, AT(sweep.load_options),
     "how load reads the file; repeatable"},
    {"dimensions", "NAMES", BENCH_SWEEP, parse_once, AT(sweep.dimensions),
     "jobs, batch-size, commit-size, wire, method, config"},
    {"jobs", "LIST", BENCH_SWEEP, parse_once, AT(sweep.jobs), "values of load's --jobs to try"},
    {"batch-size", "LIST", BENCH_SWEEP, parse_once, AT(sweep.batch_sizes),
     "the same for --batch-size"},
    {"commit-size", "LIST", BENCH_SWEEP, parse_once, AT(sweep.commit_sizes),
     "the same for --commit-size"},
    {"wire", "LIST", BENCH_SWEEP, parse_once, AT(sweep.wires), "the same for --wire"},
    {"method", "LIST", BENCH_SWEEP, parse_once, AT(sweep.methods),
     "insert, multi-insert, copy, freeze, unlogged"},
    {"vary", "NAME=LIST", BENCH_SWEEP, parse_choice, AT(sweep.varied),
     "values of a server setting to try; repeatable"},
    {"server-set", "NAME=VALUE", BENCH_SWEEP, parse_setting, 0,
     "a setting of every throwaway server; repeatable"},
    {"pg-bindir", "DIR", BENCH_SWEEP, parse_choice, AT(sweep.bindirs),
     "a server's programs; repeat it to compare"},
    {"no-ceilings", NULL, BENCH_SWEEP, value_flag, AT(sweep.no_ceilings),
     "don't measure the ceilings"},
    {"budget", "TIME", BENCH_SWEEP, parse_budget, AT(sweep.budget),
     "the most that it may take (default: 5m)"},
    {"rounds", "N", BENCH_SWEEP, parse_rounds, AT(rounds),
     "the most runs of each variant (default: 9)"},
    {"scratch-dir", "DIR", BENCH_SWEEP, parse_path, AT(scratch_dir),
     "for all files (default: $TMPDIR or /tmp)"},
    {"report", "FILE", BENCH_SWEEP, parse_choice, AT(sweep.reports),
     "JSON (- for stdout) or NAME.html; repeatable"},
    {"history", "FILE", BENCH_SWEEP, parse_once, AT(sweep.history),
     "append the JSON, for pghaul history"},
    {"source", "NAME", BENCH_SWEEP, parse_once, AT(sweep.source),
     "its name there (default: the workload or table)"},
};

static const flag *find_flag(const char *word, bench_command wanted)
{
    if (strcmp(word, "-d") == 0)
        word = "--dbname";
    if (strncmp(word, "--", 2) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if ((flags[i].commands & wanted) &&
            is_named(flags[i].name, word + 2, strcspn(word + 2, "=")))
            return &flags[i];
    return NULL;
}

static int parse_flags(bench_arguments *args, int argc, char **argv, error *err)
{
    for (int i = 2; i < argc; i++) {
        const flag *found = find_flag(argv[i], args->command);
        const char *value = strchr(argv[i], '=');

        if (!found && conninfo_is_misplaced(argv[i]))
            return error_usage(err, "%s was given a connection string out of place", argv[1]);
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

        const assignment set = {(char *)args + found->offset, found->name, value, NULL};
        if (found->parse(&set, err) < 0)
            return error_usage(err, "--%s: %s", found->name, err->message);
    }
    return 0;
}

static bool has_method(const bench_arguments *args, const workload *work)
{
    for (size_t i = 0; i < args->method_count; i++)
        if (method_takes(args->methods[i], work))
            return true;
    return false;
}

static bool has_workload(const bench_arguments *args, const method *who)
{
    for (size_t i = 0; i < args->workload_count; i++)
        if (method_takes(who, args->workloads[i]))
            return true;
    return false;
}

/* A list that wasn't given gets all that go with the other. */
static void choose_all_by_default(bench_arguments *args)
{
    args->are_workloads_named = args->workload_count > 0;
    if (args->workload_count == 0)
        for (size_t i = 0; workload_at(i); i++)
            if (args->method_count == 0 || has_method(args, workload_at(i)))
                args->workloads[args->workload_count++] = workload_at(i);
    if (args->method_count == 0)
        for (size_t i = 0; method_at(i); i++)
            if (has_workload(args, method_at(i)))
                args->methods[args->method_count++] = method_at(i);
}

static int check_all_take_part(const bench_arguments *args, error *err)
{
    for (size_t i = 0; i < args->workload_count; i++)
        if (!has_method(args, args->workloads[i]))
            return error_usage(err, "none of the contenders can run the workload \"%s\"",
                               args->workloads[i]->name);
    for (size_t i = 0; i < args->method_count; i++)
        if (!has_workload(args, args->methods[i]))
            return error_usage(err, "the contender \"%s\" can run none of the workloads",
                               args->methods[i]->name);
    return 0;
}

static int check_sweep(const bench_arguments *args, error *err)
{
    const sweep_arguments *own = &args->sweep;

    if (args->workload_count + (own->file != NULL) != 1)
        return error_usage(err, "sweep needs one --workload, or --file and --table");
    if (!own->file && (own->table || own->schema_file))
        return error_usage(err, "--table and --schema-file go with --file");
    if (!own->file && !args->workloads[0]->write_row)
        return error_usage(err, "the workload \"%s\" is restored, and a sweep is of loads",
                           args->workloads[0]->name);
    if (own->file && (!own->table || (!own->dbname && !own->schema_file)))
        return error_usage(err, "--file needs --table, and -d or --schema-file to find that");
    if (own->file && args->scale > 0)
        return error_usage(err, "the size of a file's sample is given with --rows");
    return 0;
}

int arguments_parse(bench_arguments *out, int argc, char **argv, error *err)
{
    *out = (bench_arguments){.program = argv[0], .seed = 1, .rounds = 5};
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-?") == 0)
            return 0;

    if (argc < 2)
        return error_usage(err, "no command given");
    if (strcmp(argv[1], "generate") == 0)
        out->command = BENCH_GENERATE;
    else if (strcmp(argv[1], "race") == 0)
        out->command = BENCH_RACE;
    else if (strcmp(argv[1], "sweep") == 0)
        out->command = BENCH_SWEEP;
    else
        return error_usage(err, "unknown command \"%s\"", argv[1]);

    if (out->command == BENCH_SWEEP) {
        out->rounds = SWEEP_ROUNDS;
        out->sweep.budget = SWEEP_SECONDS;
    }
    if (parse_flags(out, argc, argv, err) < 0)
        return -1;
    if (out->rows > 0 && out->scale > 0)
        return error_usage(err, "--rows and --scale can't be used together");
    if (out->command == BENCH_GENERATE && out->workload_count != 1)
        return error_usage(err, "generate needs one --workload");
    if (out->command == BENCH_SWEEP)
        return check_sweep(out, err);
    choose_all_by_default(out);
    return check_all_take_part(out, err);
}

workload_rows arguments_rows(const bench_arguments *args, const workload *work)
{
    uint64_t rows = args->rows ? args->rows : work->rows;

    if (args->scale > 0)
        rows = (uint64_t)((double)rows * args->scale + 0.5);
    return (workload_rows){.work = work, .seed = args->seed, .end = rows ? rows : 1};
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
        printf("  %-26s %s\n", usage, flags[i].help);
    }
}

void arguments_print_help(void)
{
    puts(
        "Usage:\n"
        "  pghaul-bench generate --workload NAME [OPTION...]   print CSV, or a script for psql\n"
        "  pghaul-bench race [OPTION...]                       time runs on a throwaway server\n"
        "  pghaul-bench sweep --workload NAME [OPTION...]      find the fastest settings\n"
        "  pghaul-bench sweep --file FILE --table TABLE -d DB  the same, for a sample of your own");
    print_flags("Options", ALL);
    print_flags("Options of generate", BENCH_GENERATE);
    print_flags("Options of race", BENCH_RACE);
    print_flags("Options of sweep", BENCH_SWEEP);
    puts("\nWorkloads (lists are separated by commas):");
    for (size_t i = 0; workload_at(i); i++)
        printf("  %-10s %" PRIu64 " %s\n", workload_at(i)->name, workload_at(i)->rows,
               workload_at(i)->summary);
    puts("\nContenders:");
    for (size_t i = 0; method_at(i); i++)
        printf("  %-13s %s\n", method_at(i)->name, method_at(i)->summary);
}
