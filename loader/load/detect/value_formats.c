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
    spelling spelling;
    bool is_sampled;
    bool is_decided; /* by the user or by --create, so that the sample is only looked at */
    votes seen;
} candidate;

typedef struct inquiry {
    intake *in;
    source *from;
    candidate *columns;
    size_t count;
    file_votes file;
} inquiry;

/* What is known beforehand */

/* --create has seen more of the input than a sample has. */
static void follow_draft(candidate *c, unsigned choice)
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
            c->spelling.is_guess = c->spelling.is_guess || c->spelling.reading != spelt[i].reading;
            c->spelling.reading = spelt[i].reading;
            c->is_decided = true;
        }
}

/* Text format is COPY's own, and is respelled only on request. */
static void begin_candidate(candidate *c, const inquiry *q)
{
    const load_options *given = &q->in->run->options->load;
    const date_order *order = &q->in->date_order;
    bool is_csv = q->from->dialect.format == ROWS_CSV;
    spelling *s = &c->spelling;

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

static void list_candidates(inquiry *q)
{
    const copy_plan *plan = q->from->plan;

    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *info = plan->columns[i].info;
        size_t number = (size_t)(info - plan->table->columns);
        candidate *c = &q->columns[q->count];
        const spelling *s = &c->spelling;

        *c = (candidate){
            .spelling = {info, plan->columns[i].field, .rule = q->in->column_rules[number]},
            .seen.family = type_find_family(info->base_type)};
        begin_candidate(c, q);
        if (c->is_sampled && q->in->inferred)
            follow_draft(c, q->in->inferred[number]);
        q->count += s->reading != READ_AS_IS || s->empty_is_null || s->rule.force_null ||
                    s->rule.force_not_null;
    }
}

/* Gathering evidence */

static void see_row(inquiry *q, const row *r)
{
    for (candidate *c = q->columns; c < q->columns + q->count; c++) {
        const field *value = &r->fields[c->spelling.field];

        if (c->is_sampled && value->kind == FIELD_VALUE && value->length)
            votes_add(&c->seen, span_trimmed(value->text, value->length), r->line,
                      q->from->spellings.is_latin);
    }
}

static int see_batch(inquiry *q, const batch *rows, const dialect *d, error *err)
{
    row r;

    if (splitter_start(&q->in->split, rows, d, NULL, err))
        return -1;
    while (splitter_next(&r, &q->in->split))
        if (source_fits_row(q->from, &r))
            see_row(q, &r);
    q->file = (file_votes){.is_semicolon_found = q->file.is_semicolon_found};
    for (const candidate *c = q->columns; c < q->columns + q->count; c++)
        file_votes_add(&q->file, &c->seen);
    return 0;
}

static void forget_evidence(inquiry *q)
{
    for (candidate *c = q->columns; c < q->columns + q->count; c++)
        c->seen = (votes){.family = c->seen.family};
}

/* A column that is empty so far is worth waiting for only in a file that isn't plain. */
static bool wants_more(const inquiry *q, bool waits_for_values)
{
    for (const candidate *c = q->columns; c < q->columns + q->count; c++) {
        bool is_foreign = c->seen.family == FAMILY_DATE
                              ? q->file.orders[0] || q->file.orders[1]
                              : c->seen.family == FAMILY_FRACTIONAL && q->file.commas;

        if (!c->is_decided && (!votes_weigh(&c->seen, &q->file).is_settled ||
                               (waits_for_values && is_foreign && !c->seen.values)))
            return true;
    }
    return false;
}

/* Reading ahead */

static int see_start(bool *is_all, inquiry *q, input *file, cut_limit limit, error *err)
{
    batch *rows = &q->in->first;

    forget_evidence(q);
    if (cutter_next(rows, &file->cutter, limit, err))
        return error_at(err, q->from->name, err->line);
    *is_all = file->cutter.ended;
    if (rows->records && see_batch(q, rows, &file->cutter.dialect, err))
        return -1;
    return cutter_undo(&file->cutter, rows, err);
}

/* A second reading of the file, of which nothing has to be kept. */
static int see_further(inquiry *q, const char *path, error *err)
{
    intake *in = q->in;
    input again;

    forget_evidence(q);
    in->is_sampling = true;
    int status = input_open(&again, in, path, err);
    in->is_sampling = false;

    for (bool goes_on = true; goes_on && status == 0;) {
        if (atomic_load(&in->run->cancelled))
            status = error_stopped(err);
        else if (input_next(&in->first, &again, (cut_limit){.bytes = SAMPLE_BYTES}, err))
            status = -1;
        else if (in->first.records)
            status = see_batch(q, &in->first, &again.cutter.dialect, err);
        goes_on = in->first.records && wants_more(q, true);
    }
    input_close(&again);
    return status;
}

static int take_sample(inquiry *q, input *file, const char *path, error *err)
{
    bool is_all = true;

    for (size_t i = 0; i < q->count; i++)
        is_all = is_all && !q->columns[i].is_sampled;
    if (!is_all && see_start(&is_all, q, file, (cut_limit){SAMPLE_RECORDS, SAMPLE_BYTES}, err))
        return -1;
    if (is_all || !wants_more(q, true))
        return 0;
    /* Another shard may have a pipe, and must see the same evidence. */
    if (reader_can_reread(path) && !q->in->run->options->load.shard.count)
        return see_further(q, path, err);
    for (uint64_t bytes = SAMPLE_BYTES;
         bytes <= PIPE_SAMPLE_BYTES && !is_all && wants_more(q, false); bytes *= 4)
        if (see_start(&is_all, q, file, (cut_limit){.bytes = bytes}, err))
            return -1;
    return 0;
}

/* Deciding */

static int fail_at(const example *value, const candidate *c, const inquiry *q, error *err)
{
    error_column(err, c->spelling.info->name);
    return error_at(err, q->from->name, value->line);
}

/* A DateStyle was set with no thought of this file, so a file that is plainly against it is
 * refused. */
static int check_date_style(const candidate *c, const inquiry *q, const verdict *found, error *err)
{
    bool is_day_first = found->reading == READ_DMY;
    const example *value = &c->seen.first_clear[is_day_first ? SIDE_DAY : SIDE_MONTH];

    if (found->support < 2 || found->reading == c->spelling.reading)
        return 0;
    error_set(err, "dates such as \"%.*s\" have the %s first, but DateStyle has been set to %s",
              (int)value->length, value->text, is_day_first ? "day" : "month",
              is_day_first ? "MDY" : "DMY");
    error_hint(err, "use --date-order %s", is_day_first ? "dmy" : "mdy");
    return fail_at(value, c, q, err);
}

/* In an integer column with no mark, no value has two readings that could both be stored. */
static void watch_guess(candidate *c, const inquiry *q, const verdict *found)
{
    spelling *s = &c->spelling;

    if (s->reading == READ_PLAIN_DATE || s->reading == READ_CLEAR_NUMBER ||
        (s->is_integer && s->reading == READ_PLAIN_NUMBER))
        return;
    s->totals = arena_alloc(q->in->memory, 1, sizeof *s->totals);
    if (s->totals && found->reading == s->reading) {
        s->totals->sampled = found->support;
        s->totals->must_outnumber = found->must_outnumber && !c->is_decided;
    }
}

static int decide_column(candidate *c, const inquiry *q, error *err)
{
    verdict found = votes_weigh(&c->seen, &q->file);
    const example *question = found.question;

    if (!c->spelling.is_guess && check_date_style(c, q, &found, err))
        return -1;
    if (!c->is_decided && question && !q->in->inferred) {
        respell_fail_ambiguous(&(field){question->text, question->length, FIELD_VALUE},
                               c->seen.family == FAMILY_DATE, err);
        return fail_at(question, c, q, err);
    }

    /* What --create found to be plain has no question left. */
    if (!c->is_decided && !question) {
        c->spelling.reading = found.reading;
        c->spelling.refuses_groups = found.refuses_groups;
    }
    watch_guess(c, q, &found);
    return 0;
}

static bool has_local_dates(const votes *seen)
{
    return seen->clear[0] || seen->clear[1] || seen->lone[0] || seen->has_symmetric;
}

/* An encoder would misread the first kinds, and would keep declining the others. */
static bool is_eager(const candidate *c)
{
    const spelling *s = &c->spelling;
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
                             : s->reading != READ_SERVER_DATE;
    return seen->has_groups || seen->clear[SIDE_COMMA] ||
           (s->is_integer && (seen->clear[SIDE_POINT] || seen->lone[SIDE_POINT]));
}

/*
 * Ledgers hold the seed, so a reading that stores the same rows as another has the same code. No
 * value means one thing in a plain column and another where a point was shown.
 */
static uint64_t hash_spelling(const candidate *c, uint64_t seed)
{
    const spelling *s = &c->spelling;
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

static int publish(inquiry *q, error *err)
{
    spellings *all = &q->from->spellings;
    spelling *columns = arena_alloc(q->in->memory, q->count, sizeof *columns);

    if (!columns)
        return error_no_memory(err);
    for (size_t i = 0; i < q->count; i++)
        if (is_eager(&q->columns[i]))
            columns[all->count++] = q->columns[i].spelling;
    all->eager_count = all->count;
    for (size_t i = 0; i < q->count; i++)
        if (!is_eager(&q->columns[i]))
            columns[all->count++] = q->columns[i].spelling;
    all->columns = columns;
    for (size_t i = 0; i < q->count; i++)
        q->from->seed = hash_spelling(&q->columns[i], q->from->seed);
    return 0;
}

static const char *name_finding(const candidate *c)
{
    reading how = c->spelling.reading;
    const votes *seen = &c->seen;

    if (!c->spelling.is_guess)
        return NULL;
    if (how == READ_DMY || how == READ_MDY)
        return how == READ_DMY ? "day-first dates" : "month-first dates";
    if (seen->family == FAMILY_DATE)
        return seen->has_year_first ? "year-first dates" : NULL;
    if (how == READ_COMMA && (seen->clear[SIDE_COMMA] || !c->spelling.is_integer))
        return "decimal comma";
    return (how != READ_COMMA || seen->lone[SIDE_POINT]) && (seen->has_groups || how == READ_COMMA)
               ? "thousands separators"
               : NULL;
}

static int tell_findings(const inquiry *q, input *file, error *err)
{
    const char **detected = &file->found.detected;

    for (size_t i = 0; i < q->count; i++) {
        const char *finding = name_finding(&q->columns[i]);

        if (finding && !*detected)
            *detected = finding;
        else if (finding && !strstr(*detected, finding))
            *detected = arena_printf(q->in->memory, "%s, %s", *detected, finding);
    }
    return arena_check(q->in->memory, err);
}

static int inquire(inquiry *q, input *file, const char *path, error *err)
{
    list_candidates(q);
    if (q->count == 0)
        return 0;
    if (take_sample(q, file, path, err))
        return -1;
    for (size_t i = 0; i < q->count; i++)
        if (q->columns[i].is_sampled && decide_column(&q->columns[i], q, err))
            return -1;
    return publish(q, err) ? -1 : tell_findings(q, file, err);
}

int spellings_decide(input *file, intake *in, const char *path, error *err)
{
    const options *opts = in->run->options;
    source *from = file->source;

    if (in->is_sampling)
        return 0;
    from->spellings = (spellings){
        .is_latin = charset_is_latin(in->charset),
        .passes_short_years = !opts->load.date_order && in->date_order.given != READ_PLAIN_DATE,
        .server_order = in->date_order.server,
    };

    inquiry q = {
        .in = in,
        .from = from,
        .columns = calloc(from->plan->column_count + 1, sizeof *q.columns),
        .file.is_semicolon_found = from->dialect.delimiter == ';' && !opts->load.delimiter,
    };
    int status = q.columns ? inquire(&q, file, path, err) : error_no_memory(err);
    free(q.columns);
    return status;
}
