#include "loader/load/spellings.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/types/date_spelling.h"
#include "formats/types/infer.h"
#include "formats/types/number_spelling.h"
#include "formats/types/types.h"
#include "loader/engine/record.h"
#include "loader/ledger/cursor.h"
#include "loader/load/reader.h"

#define SAMPLE_RECORDS 1000
#define SAMPLE_BYTES ((uint64_t)1024 * 1024)

/* What can't be read twice has to be held in memory. */
#define PIPE_SAMPLE_BYTES (16 * SAMPLE_BYTES)

#define EXAMPLE_LENGTH 40

/* The two sides that a value can take: a point or the day first, and a comma or the month first. */
enum {
    SIDE_NONE = -1,
    SIDE_POINT,
    SIDE_COMMA,
    SIDE_DAY = SIDE_POINT,
    SIDE_MONTH = SIDE_COMMA
};

/* A value with two readings. */
typedef struct example {
    uint64_t line; /* 0 if there was none */
    char text[EXAMPLE_LENGTH];
    uint32_t length;
} example;

/* What the sample shows of one column. */
typedef struct evidence {
    uint64_t votes[2];
    int first_side; /* which breaks a tie */
    example ambiguous, lone_point;
    bool has_values, has_groups, has_year_first;
} evidence;

typedef struct candidate {
    spelling spelling;
    type_family family;
    bool is_given; /* by a flag */
    evidence seen;
} candidate;

typedef struct inquiry {
    intake *in;
    source *from;
    candidate *columns;
    size_t count;
    bool is_semicolon_found; /* as spreadsheets write where the decimal mark is a comma */

    /* Whether any column has taken each side. */
    bool has_point, has_comma, has_date_order;
} inquiry;

/* What the user has said */

static reading order_of_word(span word, reading otherwise)
{
    static const struct {
        const char *word;
        reading order;
    } words[] = {
        {"dmy", READ_DMY}, {"euro", READ_DMY},    {"european", READ_DMY}, {"mdy", READ_MDY},
        {"us", READ_MDY},  {"noneuro", READ_MDY}, {"ymd", READ_YMD},      {"noneuropean", READ_MDY},
    };

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (span_is(word, words[i].word))
            return words[i].order;
    return otherwise == READ_PLAIN_DATE && span_is(word, "german") ? READ_DMY : otherwise;
}

/* `style` is a value of DateStyle, which need not name an order. */
static reading order_of_style(const char *style)
{
    reading order = READ_PLAIN_DATE;

    while (*style) {
        size_t length = strcspn(style, ", \"'");

        order = order_of_word((span){style, style + length}, order);
        style += length + (style[length] != '\0');
    }
    return order;
}

static reading given_order(const options *opts)
{
    static const char name[] = "datestyle=";
    const text_list *settings = &opts->connection.settings;
    reading order = READ_PLAIN_DATE;

    if (opts->load.date_order)
        return order_of_style(opts->load.date_order);

    for (size_t i = 0; i < settings->count; i++) {
        if (strncasecmp(settings->items[i], name, sizeof name - 1) != 0)
            continue;

        reading said = order_of_style(settings->items[i] + sizeof name - 1);
        order = said == READ_PLAIN_DATE ? order : said;
    }
    return order;
}

static void list_candidates(inquiry *q)
{
    const options *opts = q->in->run->options;
    const char *mark = opts->load.decimal;
    const copy_plan *plan = q->from->plan;
    reading order = given_order(opts);
    reading numbers = !mark ? READ_PLAIN_NUMBER : *mark == ',' ? READ_COMMA : READ_POINT;

    for (size_t i = 0; i < plan->column_count; i++) {
        const copy_column *column = &plan->columns[i];
        type_family family = type_find_family(column->info->base_type);
        bool is_date = family == FAMILY_DATE;
        bool has_flag = (is_date ? opts->load.date_order : mark) != NULL;

        if (family == FAMILY_OTHER || (q->from->dialect.format == ROWS_TEXT && !has_flag))
            continue;
        q->columns[q->count++] = (candidate){
            .spelling = {column->info, column->field, is_date ? order : numbers},
            .family = family,
            .is_given = is_date ? order != READ_PLAIN_DATE : has_flag,
        };
    }
}

/* Gathering evidence */

static void vote(evidence *seen, int side)
{
    if (!seen->votes[0] && !seen->votes[1])
        seen->first_side = side;
    seen->votes[side]++;
}

static void keep_example(example *out, span text, uint64_t line)
{
    if (out->line)
        return;
    out->line = line;
    out->length = span_length(text) < EXAMPLE_LENGTH ? (uint32_t)span_length(text) : EXAMPLE_LENGTH;
    memcpy(out->text, text.at, out->length);
}

/* The commonest case by far: digits, a point, and digits that can't be a group of thousands. */
static bool is_clear_fraction(span text)
{
    uint64_t ignored = 0;

    scan_char(&text, '-');
    if (!scan_digits(&text, &ignored) || !scan_char(&text, '.'))
        return false;

    size_t places = scan_digits(&text, &ignored);
    return text.at == text.end && places != 3;
}

static void see_number(evidence *seen, span text, uint64_t line, bool is_latin)
{
    bool looks_plain = number_looks_plain(text.at, span_length(text));

    if (looks_plain && !memchr(text.at, '.', span_length(text)))
        return;

    number_shape form = is_clear_fraction(text) ? NUMBER_POINT : number_examine(text, is_latin);
    if (form == NUMBER_POINT || form == NUMBER_COMMA)
        vote(seen, form == NUMBER_POINT ? SIDE_POINT : SIDE_COMMA);
    else if (form == NUMBER_LONE_COMMA)
        keep_example(&seen->ambiguous, text, line);
    else if (form == NUMBER_LONE_POINT)
        keep_example(&seen->lone_point, text, line);
    if (!looks_plain && form != NUMBER_OTHER && form != NUMBER_COMMA)
        seen->has_groups |= number_has_groups(text, '.', is_latin);
}

static void see_date(evidence *seen, span text, uint64_t line)
{
    date_parts parts;

    if (date_looks_plain(text.at, span_length(text)))
        return;

    date_shape form = date_examine(&parts, text);
    if (form == DATE_DAY_FIRST || form == DATE_MONTH_FIRST)
        vote(seen, form == DATE_DAY_FIRST ? SIDE_DAY : SIDE_MONTH);
    else if (form == DATE_AMBIGUOUS)
        keep_example(&seen->ambiguous, text, line);
    seen->has_year_first |= form == DATE_YEAR_FIRST;
}

static void see_row(inquiry *q, const row *r)
{
    for (candidate *c = q->columns; c < q->columns + q->count; c++) {
        const field *value = &r->fields[c->spelling.field];

        if (c->is_given || value->kind != FIELD_VALUE)
            continue;

        span text = span_trimmed(value->text, value->length);
        c->seen.has_values = true;
        if (c->family == FAMILY_DATE)
            see_date(&c->seen, text, r->line);
        else
            see_number(&c->seen, text, r->line, q->from->spellings.is_latin);
    }
}

/* The majority decides, so that one bad row near the top doesn't make all the others bad. */
static int side_of(const candidate *c)
{
    const uint64_t *votes = c->seen.votes;

    if (votes[0] == votes[1])
        return votes[0] ? c->seen.first_side : SIDE_NONE;
    return votes[1] > votes[0];
}

static void sum_up(inquiry *q)
{
    q->has_point = q->has_comma = q->has_date_order = false;
    for (const candidate *c = q->columns; c < q->columns + q->count; c++) {
        int side = side_of(c);

        q->has_date_order |= c->family == FAMILY_DATE && side != SIDE_NONE;
        q->has_point |= c->family != FAMILY_DATE && side == SIDE_POINT;
        q->has_comma |= c->family != FAMILY_DATE && side == SIDE_COMMA;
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
    sum_up(q);
    return 0;
}

/* --create has seen more of the input than a sample has. */
static void forget_evidence(inquiry *q)
{
    for (candidate *c = q->columns; c < q->columns + q->count; c++) {
        const unsigned *inferred = q->in->inferred;
        unsigned shown = inferred ? inferred[c->spelling.info - q->from->plan->table->columns] : 0;

        c->seen = (evidence){0};
        if (!c->is_given && (shown & (READS_POINT | READS_DMY | READS_COMMA | READS_MDY)))
            vote(&c->seen, shown & (READS_POINT | READS_DMY) ? SIDE_POINT : SIDE_COMMA);
    }
}

/* Weighing it */

/* Whether the rest of the file gives a reason to doubt that 1.234 means what it does in SQL. */
static bool doubts_points(const inquiry *q)
{
    return q->has_comma || (q->is_semicolon_found && !q->has_point);
}

/* In integers a mark can only set off thousands, and other columns may bear that out. */
static int settled_side(const inquiry *q, const candidate *c)
{
    int side = side_of(c);

    if (side != SIDE_NONE || c->family != FAMILY_INTEGER || q->has_point == q->has_comma)
        return side;
    return q->has_point ? SIDE_POINT : SIDE_COMMA;
}

/* A value that nothing seen so far can settle, or NULL. */
static const example *open_question(const inquiry *q, const candidate *c)
{
    if (settled_side(q, c) != SIDE_NONE)
        return NULL;
    if (c->seen.ambiguous.line)
        return &c->seen.ambiguous;
    return c->seen.lone_point.line && doubts_points(q) ? &c->seen.lone_point : NULL;
}

/* A column that is empty so far is worth waiting for only in a file that isn't plain. */
static bool wants_more(const inquiry *q, bool waits_for_values)
{
    for (const candidate *c = q->columns; c < q->columns + q->count; c++) {
        bool is_foreign = c->family == FAMILY_DATE ? q->has_date_order
                                                   : c->family == FAMILY_FRACTIONAL && q->has_comma;

        if (open_question(q, c) ||
            (waits_for_values && is_foreign && !c->is_given && !c->seen.has_values))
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
        is_all = is_all && q->columns[i].is_given;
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

static int decide_column(candidate *c, const inquiry *q, error *err)
{
    const example *question = open_question(q, c);
    int side = settled_side(q, c);
    bool is_date = c->family == FAMILY_DATE;

    if (question) {
        respell_fail_ambiguous(&(field){question->text, question->length, FIELD_VALUE}, is_date,
                               err);
        error_column(err, c->spelling.info->name);
        return error_at(err, q->from->name, question->line);
    }
    if (side != SIDE_NONE && is_date)
        c->spelling.reading = side == SIDE_DAY ? READ_DMY : READ_MDY;
    else if (side != SIDE_NONE)
        c->spelling.reading = side == SIDE_POINT ? READ_POINT : READ_COMMA;
    else if (!is_date && doubts_points(q))
        c->spelling.reading = READ_CLEAR_NUMBER;
    return 0;
}

/* An encoder would misread the first kind, and would keep declining the others. */
static bool is_eager(const candidate *c)
{
    reading how = c->spelling.reading;

    if (c->family == FAMILY_FRACTIONAL && (how == READ_COMMA || how == READ_CLEAR_NUMBER))
        return true;
    if (c->family == FAMILY_DATE)
        return how != READ_PLAIN_DATE || c->seen.has_year_first;
    return c->seen.has_groups || side_of(c) == SIDE_COMMA ||
           (how == READ_COMMA && c->seen.lone_point.line);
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

    /* No value means one thing in a plain column and another where a point was shown. */
    for (size_t i = 0; i < q->count; i++) {
        reading how = q->columns[i].spelling.reading;
        char code = (char)(how == READ_POINT ? READ_PLAIN_NUMBER : how);

        q->from->seed = cursor_hash(&code, 1, q->from->seed);
    }
    return 0;
}

static const char *name_finding(const candidate *c)
{
    if (c->family != FAMILY_DATE)
        return side_of(c) == SIDE_COMMA ? "decimal comma"
               : is_eager(c) && (c->seen.has_groups || c->seen.lone_point.line)
                   ? "thousands separators"
                   : NULL;
    if (side_of(c) != SIDE_NONE)
        return side_of(c) == SIDE_DAY ? "day-first dates" : "month-first dates";
    return c->seen.has_year_first ? "year-first dates" : NULL;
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
        if (!q->columns[i].is_given && decide_column(&q->columns[i], q, err))
            return -1;
    return publish(q, err) ? -1 : tell_findings(q, file, err);
}

static bool is_latin(const charset *set)
{
    return strncmp(set->name, "LATIN", 5) == 0 || strncmp(set->name, "ISO_8859", 8) == 0 ||
           strncmp(set->name, "WIN125", 6) == 0;
}

int spellings_decide(input *file, intake *in, const char *path, error *err)
{
    const options *opts = in->run->options;
    source *from = file->source;

    if (in->is_sampling)
        return 0;
    from->spellings = (spellings){
        .is_latin = is_latin(in->charset),
        .passes_short_years = !opts->load.date_order && given_order(opts) != READ_PLAIN_DATE,
    };

    inquiry q = {
        .in = in,
        .from = from,
        .columns = calloc(from->plan->column_count + 1, sizeof *q.columns),
        .is_semicolon_found = from->dialect.delimiter == ';' && !opts->load.delimiter,
    };
    int status = q.columns ? inquire(&q, file, path, err) : error_no_memory(err);
    free(q.columns);
    return status;
}
