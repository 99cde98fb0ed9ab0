#include "loader/load/detect/value_formats.h"

#include <stdlib.h>
#include <string.h>

#include "formats/types/encoders.h"
#include "formats/types/infer.h"
#include "loader/copy/record_fault.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/load/detect/votes.h"
#include "loader/load/input/reader.h"

#define SAMPLE_RECORDS 1000
#define SAMPLE_BYTES ((uint64_t)1024 * 1024)

/* What can't be read twice has to be held in memory. */
#define PIPE_SAMPLE_BYTES (16 * SAMPLE_BYTES)

typedef struct candidate {
    value_format format;
    bool is_sampled;
    bool is_decided; /* by the user or by --create, so that the sample is only looked at */
    votes seen;
} candidate;

typedef struct format_votes {
    input_context *in;
    input_file *from;
    candidate *columns;
    size_t count;
    file_votes file;
} format_votes;

/* What is known beforehand */

/* --create has seen more of the input than a sample has. */
static void follow_inferred_table(candidate *c, unsigned choice)
{
    static const struct {
        unsigned choice;
        reading reading;
    } spelt[] = {{READS_POINT, READ_POINT},
                 {READS_COMMA, READ_COMMA},
                 {READS_DMY, READ_DMY},
                 {READS_MDY, READ_MDY}};

    for (size_t i = 0; i < sizeof spelt / sizeof *spelt; i++)
        if (choice & spelt[i].choice) {
            c->format.is_guess = c->format.is_guess || c->format.reading != spelt[i].reading;
            c->format.reading = spelt[i].reading;
            c->is_decided = true;
        }
}

/*
 * Nothing is guessed for a value that a program has written, so one with two readings is refused.
 * JSON has only one kind of number, and 3.0 is as good an integer there as 3.
 */
static void begin_unsampled(candidate *c, const format_votes *tally)
{
    const date_order *order = &tally->in->date_order;
    value_format *s = &c->format;

    s->is_integer = c->seen.family == FAMILY_INTEGER;
    if (s->rule.format.text)
        s->reading = READ_FORMAT;
    else if (c->seen.family == FAMILY_DATE)
        s->reading = order->given == READ_PLAIN_DATE ? order->ambient : order->given;
    else if (s->is_integer && tally->from->dialect.format == ROWS_JSON_LINES)
        s->reading = READ_PLAIN_NUMBER;
    else
        s->reading = READ_AS_IS;
    s->is_guess = s->reading == READ_PLAIN_DATE || s->reading == READ_PLAIN_NUMBER;
    c->is_decided = true;
}

/* Text format is COPY's own, and is normalized only on request. */
static void begin_candidate(candidate *c, const format_votes *tally)
{
    const load_options *given = &tally->in->run->options->load;
    const date_order *order = &tally->in->date_order;
    bool is_csv = tally->from->dialect.format == ROWS_CSV;
    value_format *s = &c->format;

    s->is_integer = c->seen.family == FAMILY_INTEGER;
    s->empty_is_null = is_csv && !s->info->takes_empty && !s->rule.force_not_null;
    if (s->rule.format.text) {
        s->reading = READ_FORMAT;
    } else if (c->seen.family == FAMILY_DATE && !is_csv && !given->date_order) {
        s->reading = READ_SERVER_DATE;
    } else if (c->seen.family == FAMILY_DATE) {
        c->is_sampled = order->given == READ_PLAIN_DATE;
        s->reading = c->is_sampled ? order->ambient : order->given;
        s->is_guess = s->reading == READ_PLAIN_DATE;
    } else if (c->seen.family == FAMILY_OTHER || (!is_csv && !given->decimal)) {
        s->reading = READ_AS_IS;
    } else {
        c->is_sampled = s->is_guess = !given->decimal;
        s->reading = s->is_guess              ? READ_PLAIN_NUMBER
                     : *given->decimal == ',' ? READ_COMMA
                                              : READ_POINT;
    }
    c->is_decided = !s->is_guess;
}

static void list_candidates(format_votes *tally)
{
    const copy_plan *plan = tally->from->plan;

    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *info = plan->columns[i].info;
        size_t number = (size_t)(info - plan->table->columns);
        candidate *c = &tally->columns[tally->count];
        const value_format *s = &c->format;

        *c = (candidate){
            .format = {info, plan->columns[i].field, .rule = tally->in->column_rules[number]},
            .seen.family = type_find_family(info->base_type)};
        if (dialect_names_fields(&tally->from->dialect) || s->field >= plan->field_count)
            begin_unsampled(c, tally);
        else
            begin_candidate(c, tally);
        if (c->is_sampled && tally->in->inferred)
            follow_inferred_table(c, tally->in->inferred[number]);
        tally->count += s->reading != READ_AS_IS || s->empty_is_null || s->rule.force_null ||
                        s->rule.force_not_null;
    }
}

/* Gathering evidence */

static void see_row(format_votes *tally, const row *r)
{
    for (candidate *c = tally->columns; c < tally->columns + tally->count; c++) {
        const field *value = &r->fields[c->format.field];

        if (c->is_sampled && value->kind == FIELD_VALUE && value->length)
            votes_add(&c->seen, span_trimmed(value->text, value->length), r->line,
                      tally->from->formats.is_latin);
    }
}

static int see_batch(format_votes *tally, const batch *rows, const dialect *d, error *err)
{
    row r;

    if (splitter_start(&tally->in->split, rows, d, NULL, err))
        return -1;
    while (splitter_next(&r, &tally->in->split))
        if (source_fits_row(tally->from, &r))
            see_row(tally, &r);
    tally->file = (file_votes){.is_semicolon_found = tally->file.is_semicolon_found};
    for (const candidate *c = tally->columns; c < tally->columns + tally->count; c++)
        file_votes_add(&tally->file, &c->seen);
    return 0;
}

static void forget_evidence(format_votes *tally)
{
    for (candidate *c = tally->columns; c < tally->columns + tally->count; c++)
        c->seen = (votes){.family = c->seen.family};
}

/* A column that is empty so far is worth waiting for only in a file that isn't plain. */
static bool wants_more(const format_votes *tally, bool waits_for_values)
{
    for (const candidate *c = tally->columns; c < tally->columns + tally->count; c++) {
        bool is_foreign = c->seen.family == FAMILY_DATE
                              ? tally->file.orders[0] || tally->file.orders[1]
                              : c->seen.family == FAMILY_FRACTIONAL && tally->file.commas;

        if (!c->is_decided && (!votes_weigh(&c->seen, &tally->file).is_settled ||
                               (waits_for_values && is_foreign && !c->seen.values)))
            return true;
    }
    return false;
}

/* Reading ahead */

static int see_start(bool *is_all, format_votes *tally, load_file *file, cut_limit limit,
                     error *err)
{
    batch *rows = &tally->in->first;

    forget_evidence(tally);
    if (cutter_next(rows, &file->cutter, limit, err))
        return error_at(err, tally->from->name, err->line);
    *is_all = file->cutter.ended;
    if (rows->records && see_batch(tally, rows, &file->cutter.dialect, err))
        return -1;
    return cutter_undo(&file->cutter, rows, err);
}

/* A second reading of the file, of which nothing has to be kept. */
static int see_further(format_votes *tally, const input *origin, error *err)
{
    input_context *in = tally->in;
    load_file again;

    forget_evidence(tally);
    in->is_sampling = true;
    int status = load_file_open(&again, in, origin, err);
    in->is_sampling = false;

    for (bool goes_on = true; goes_on && status == 0;) {
        if (atomic_load(&in->run->cancelled))
            status = error_stopped(err);
        else if (load_file_next(&in->first, &again, (cut_limit){.bytes = SAMPLE_BYTES}, err))
            status = -1;
        else if (in->first.records)
            status = see_batch(tally, &in->first, &again.cutter.dialect, err);
        goes_on = in->first.records && wants_more(tally, true);
    }
    load_file_close(&again);
    return status;
}

static int take_sample(format_votes *tally, load_file *file, const input *origin, error *err)
{
    bool is_all = true;

    for (size_t i = 0; i < tally->count; i++)
        is_all = is_all && !tally->columns[i].is_sampled;
    if (!is_all && see_start(&is_all, tally, file, (cut_limit){SAMPLE_RECORDS, SAMPLE_BYTES}, err))
        return -1;
    if (is_all || !wants_more(tally, true))
        return 0;
    /* Another shard may have a pipe, and must see the same evidence. */
    if (origin->can_reopen && !tally->in->run->options->load.shard.count)
        return see_further(tally, origin, err);
    for (uint64_t bytes = SAMPLE_BYTES;
         bytes <= PIPE_SAMPLE_BYTES && !is_all && wants_more(tally, false); bytes *= 4)
        if (see_start(&is_all, tally, file, (cut_limit){.bytes = bytes}, err))
            return -1;
    return 0;
}

/* Deciding */

static int fail_at(const example *value, const candidate *c, const format_votes *tally, error *err)
{
    error_column(err, c->format.info->name);
    return error_at(err, tally->from->name, value->line);
}

/* A DateStyle was set with no thought of this file, so a file that is plainly against it is
 * refused. */
static int check_date_style(const candidate *c, const format_votes *tally, const vote_result *found,
                            error *err)
{
    bool is_day_first = found->reading == READ_DMY;
    const example *value = &c->seen.first_clear[is_day_first ? SIDE_DAY : SIDE_MONTH];

    if (found->support < 2 || found->reading == c->format.reading)
        return 0;
    error_set(err, "dates such as \"%.*s\" have the %s first, but DateStyle has been set to %s",
              (int)value->length, value->text, is_day_first ? "day" : "month",
              is_day_first ? "MDY" : "DMY");
    error_hint(err, "use --date-order %s", is_day_first ? "dmy" : "mdy");
    return fail_at(value, c, tally, err);
}

/* In an integer column with no mark, no value has two readings that could both be stored. */
static void watch_guess(candidate *c, const format_votes *tally, const vote_result *found)
{
    value_format *s = &c->format;

    if (s->reading == READ_PLAIN_DATE || s->reading == READ_CLEAR_NUMBER ||
        (s->is_integer && s->reading == READ_PLAIN_NUMBER))
        return;
    s->totals = arena_alloc(tally->in->memory, 1, sizeof *s->totals);
    if (s->totals && found->reading == s->reading) {
        s->totals->sampled = found->support;
        s->totals->must_outnumber = found->must_outnumber && !c->is_decided;
    }
}

static int decide_column(candidate *c, const format_votes *tally, error *err)
{
    vote_result found = votes_weigh(&c->seen, &tally->file);
    const example *question = found.question;

    if (!c->format.is_guess && check_date_style(c, tally, &found, err))
        return -1;
    if (!c->is_decided && question && !tally->in->inferred) {
        normalize_fail_ambiguous(&(field){question->text, question->length, FIELD_VALUE},
                                 c->seen.family == FAMILY_DATE, err);
        return fail_at(question, c, tally, err);
    }

    /* What --create found to be plain has no question left. */
    if (!c->is_decided && !question) {
        c->format.reading = found.reading;
        c->format.refuses_groups = found.refuses_groups;
    }
    watch_guess(c, tally, &found);
    return 0;
}

static bool has_local_dates(const votes *seen)
{
    return seen->clear[0] || seen->clear[1] || seen->lone[0] || seen->has_symmetric;
}

/* An encoder would misread the first kinds, and would keep declining the others. */
static bool is_eager(const candidate *c)
{
    const value_format *s = &c->format;
    const votes *seen = &c->seen;
    type_encoder encode = s->info->shape.encode;

    if (s->rule.force_null || s->rule.force_not_null || s->reading == READ_FORMAT)
        return true;
    if (s->reading == READ_AS_IS)
        return encode == encode_text || encode == encode_jsonb;
    if (seen->family == FAMILY_FRACTIONAL &&
        (s->reading == READ_COMMA || s->reading == READ_CLEAR_NUMBER))
        return true;
    if (seen->family == FAMILY_DATE)
        return c->is_sampled ? has_local_dates(seen) || seen->has_year_first
                             : s->reading != READ_SERVER_DATE && !s->is_guess;
    return seen->has_groups || seen->clear[SIDE_COMMA] ||
           (s->is_integer && (seen->clear[SIDE_POINT] || seen->lone[SIDE_POINT]));
}

/*
 * Ledgers hold the seed, so a reading that stores the same rows as another has the same code. No
 * value means one thing in a plain column and another where a point was shown.
 */
static uint64_t hash_value_format(const candidate *c, uint64_t seed)
{
    const value_format *s = &c->format;
    char code = (char)(s->reading == READ_POINT ? READ_PLAIN_NUMBER : s->reading);
    char forced[] = {(char)s->rule.force_null, (char)s->rule.force_not_null, (char)s->field,
                     (char)(s->field >> 8)};

    if (c->is_sampled && !s->is_guess && !has_local_dates(&c->seen))
        code = READ_PLAIN_DATE;
    if (s->reading != READ_AS_IS && s->reading != READ_SERVER_DATE)
        seed = cursor_hash(&code, 1, seed);
    if (s->rule.format.text)
        seed = cursor_hash(s->rule.format.text, strlen(s->rule.format.text), seed);
    return forced[0] || forced[1] ? cursor_hash(forced, sizeof forced, seed) : seed;
}

static int publish(format_votes *tally, error *err)
{
    value_formats *all = &tally->from->formats;
    value_format *columns = arena_alloc(tally->in->memory, tally->count, sizeof *columns);

    if (!columns)
        return error_no_memory(err);
    for (size_t i = 0; i < tally->count; i++)
        if (is_eager(&tally->columns[i]))
            columns[all->count++] = tally->columns[i].format;
    all->eager_count = all->count;
    for (size_t i = 0; i < tally->count; i++)
        if (!is_eager(&tally->columns[i]))
            columns[all->count++] = tally->columns[i].format;
    all->columns = columns;
    for (size_t i = 0; i < tally->count; i++)
        tally->from->seed = hash_value_format(&tally->columns[i], tally->from->seed);
    return 0;
}

static const char *name_finding(const candidate *c)
{
    reading how = c->format.reading;
    const votes *seen = &c->seen;

    if (!c->format.is_guess)
        return NULL;
    if (how == READ_DMY || how == READ_MDY)
        return how == READ_DMY ? "day-first dates" : "month-first dates";
    if (seen->family == FAMILY_DATE)
        return seen->has_year_first ? "year-first dates" : NULL;
    if (how == READ_COMMA && (seen->clear[SIDE_COMMA] || !c->format.is_integer))
        return "decimal comma";
    return (how != READ_COMMA || seen->lone[SIDE_POINT]) && (seen->has_groups || how == READ_COMMA)
               ? "thousands separators"
               : NULL;
}

static int tell_findings(const format_votes *tally, load_file *file, error *err)
{
    const char **detected = &file->found.detected;

    for (size_t i = 0; i < tally->count; i++) {
        const char *finding = name_finding(&tally->columns[i]);

        if (finding && !*detected)
            *detected = finding;
        else if (finding && !strstr(*detected, finding))
            *detected = arena_printf(tally->in->memory, "%s, %s", *detected, finding);
    }
    return arena_check(tally->in->memory, err);
}

static int inquire(format_votes *tally, load_file *file, const input *origin, error *err)
{
    list_candidates(tally);
    if (tally->count == 0)
        return 0;
    if (take_sample(tally, file, origin, err))
        return -1;
    for (size_t i = 0; i < tally->count; i++)
        if (tally->columns[i].is_sampled && decide_column(&tally->columns[i], tally, err))
            return -1;
    return publish(tally, err) ? -1 : tell_findings(tally, file, err);
}

int value_formats_decide(load_file *file, input_context *in, const input *origin, error *err)
{
    const options *opts = in->run->options;
    input_file *from = file->source;

    if (in->is_sampling)
        return 0;
    from->formats = (value_formats){
        .is_latin = charset_is_latin(in->charset),
        .passes_short_years = !opts->load.date_order && in->date_order.given != READ_PLAIN_DATE,
        .server_order = in->date_order.server,
    };

    format_votes tally = {
        .in = in,
        .from = from,
        .columns = calloc(from->plan->column_count + 1, sizeof *tally.columns),
        .file.is_semicolon_found = from->dialect.delimiter == ';' && !opts->load.delimiter,
    };
    int status = tally.columns ? inquire(&tally, file, origin, err) : error_no_memory(err);
    free(tally.columns);
    return status;
}
