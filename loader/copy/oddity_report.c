#include "loader/copy/oddity_report.h"

#include <inttypes.h>

/* So many contradictions may be typing errors, however little a guess rests on. */
#define FEWEST_CONTRADICTIONS 20

static const struct {
    const char *message, *hint;
} warnings[ODDITY_COUNT] = {
    [ODDITY_STRAY_QUOTE] = {"a quote inside a value was taken as an ordinary character", NULL},
    [ODDITY_QUOTED_ROWS] = {"the lines of a quoted value look like rows, but were loaded as one",
                            "if the file's quotes are ordinary characters, use --quote none"},
    [ODDITY_REPEATED_HEADER] = {"the header is repeated here, and each repeat is skipped", NULL},
    [ODDITY_HEADER_AS_ROW] = {"this line is the same as the header, and was loaded as a row", NULL},
    [ODDITY_DECIMAL_COMMA] =
        {"numbers are read with a decimal comma, so 1,5 is 1.5 and 1.234 is 1234",
         "name the decimal mark with --decimal , or --decimal ."},
    [ODDITY_THOUSANDS] = {"commas in numbers are read as thousands separators, so 1,234 is 1234",
                          "name the decimal mark with --decimal . or --decimal ,"},
    [ODDITY_DAY_FIRST] = {"dates are read with the day first, unlike the server's DateStyle",
                          "name the order with --date-order dmy or --date-order mdy"},
    [ODDITY_MONTH_FIRST] = {"dates are read with the month first, unlike the server's DateStyle",
                            "name the order with --date-order mdy or --date-order dmy"},
};

static void tell(run *r, const input_file *from, oddity kind, const sighting *seen)
{
    error warning;

    if (kind == ODDITY_DECLINED)
        run_debug(r, "%s:%" PRIu64 ": column \"%s\": batches with a value like this go as text",
                  from->name, seen->line, seen->column->name);
    if (!warnings[kind].message)
        return;
    error_set(&warning, "%s", warnings[kind].message);
    if (warnings[kind].hint)
        error_hint(&warning, "%s", warnings[kind].hint);
    if (seen->column)
        error_column(&warning, seen->column->name);
    error_at(&warning, from->name, seen->line);
    run_report(r, "warning", &warning);
}

/* No program that quotes its values leaves a quote bare, and much TSV has no quoting at all. */
static int check_quotes(input_file *from, error *err)
{
    uint64_t stray = atomic_load(&from->oddities[ODDITY_STRAY_QUOTE]);
    uint64_t quoted = atomic_load(&from->oddities[ODDITY_QUOTED]);

    if (!stray || !quoted || !from->dialect.doubts_quotes || from->dialect.delimiter != '\t')
        return 0;
    row_explain_fault(&(row){.fault = FAULT_TWO_READINGS}, err);
    error_detail(err, "line %" PRIu64 " has a quote that encloses nothing", stray);
    return error_at(err, from->name, quoted);
}

static int fail_guess(const value_format *column, const input_file *from, uint64_t line, error *err)
{
    bool is_date = reads_dates(column->reading);

    error_set(err, "later rows contradict the %s that the file's first rows suggested",
              is_date ? "date order" : "decimal mark");
    error_detail(err, "values with two readings can no longer be trusted");
    error_hint(err, "if the whole file is written one way, name it with %s",
               is_date ? "--date-order" : "--decimal");
    error_column(err, column->info->name);
    return error_at(err, from->name, line);
}

/* Contradictions pass while they are fewer than the sample's evidence, or are only strays. */
static int check_guess(const value_format *column, const guess_counts *tally,
                       const input_file *from, error *err)
{
    guess_totals *all = column->totals;

    if (!all || !(tally->support || tally->against || tally->doubtful))
        return 0;

    uint64_t support = atomic_fetch_add(&all->support, tally->support) + tally->support;
    uint64_t against = atomic_fetch_add(&all->against, tally->against) + tally->against;
    uint64_t doubtful = atomic_fetch_add(&all->doubtful, tally->doubtful) + tally->doubtful;

    if (tally->against && against > all->sampled && against > FEWEST_CONTRADICTIONS &&
        against * STRAY_RATIO > support)
        return fail_guess(column, from, tally->line, err);
    if (tally->doubtful && all->must_outnumber && doubtful > all->sampled + support)
        return fail_guess(column, from, tally->line, err);
    return 0;
}

int oddity_report(run *r, const encoded_batch *rows, input_file *from, error *err)
{
    for (oddity kind = 0; kind < ODDITY_COUNT; kind++) {
        const sighting *seen = &rows->oddities[kind];
        uint64_t none = 0;

        if (seen->line && !atomic_load(&from->oddities[kind]) &&
            atomic_compare_exchange_strong(&from->oddities[kind], &none, seen->line))
            tell(r, from, kind, seen);
    }
    for (size_t i = 0; i < from->formats.count; i++)
        if (check_guess(&from->formats.columns[i], &rows->tallies[i], from, err))
            return -1;
    return check_quotes(from, err);
}
