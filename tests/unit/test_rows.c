/* Classifiers, dialects, the cutter, the splitter and the text writer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/common/rows_compare.h"

#define CSV dialect_default(ROWS_CSV)
#define TEXT dialect_default(ROWS_TEXT)

/* Each row as its line, then each field in brackets, or "-" for NULL, then any fault. */
static void describe_row(buffer *out, const row *r)
{
    static const char *const faults[] = {"", "!nul", "!quote", "!backslash", "!ending", "!after"};

    buffer_printf(out, "%s%d", out->length ? " " : "", (int)r->line);
    for (size_t i = 0; i < r->count; i++) {
        const field *value = &r->fields[i];

        if (value->kind == FIELD_NULL)
            buffer_putc(out, '-');
        else
            buffer_printf(out, value->kind == FIELD_ESCAPED ? "{%.*s}" : "[%.*s]",
                          (int)value->length, value->text);
    }
    buffer_printf(out, "%s%s", r->stray_quote ? "!stray" : "", faults[r->fault]);
}

#define EXPECT_ROWS(d, input, expected) expect_rows(d, input, sizeof(input) - 1, expected)

static void expect_rows(dialect d, const char *input, size_t length, const char *expected)
{
    static splitter split;
    stream *in = trickle_open(input, length, 0);
    buffer out = {0};
    batch b = {0};
    cutter cut;
    error err;
    row r;
    int status;

    cutter_start(&cut, in, &d, 20);
    while ((status = cutter_next(&b, &cut, (cut_limit){.records = 1}, &err)) == 0 && b.records) {
        assert_int_equal(splitter_start(&split, &b, &cut.dialect, NULL, &err), 0);
        while (splitter_next(&r, &split))
            describe_row(&out, &r);
    }
    if (status)
        buffer_printf(&out, " %d!%s%s", (int)err.line,
                      strstr(err.message, "limit") ? "long" : "marker",
                      err.detail[0] ? "!quote" : "");
    assert_string_equal(buffer_text(&out), expected);
    splitter_free(&split);
    buffer_free(&out);
    buffer_free(&b.data);
    stream_close(in);
}

static uint64_t positions_of(const char *block, char c)
{
    uint64_t mask = 0;

    for (unsigned i = 0; i < BLOCK_SIZE; i++)
        mask |= (uint64_t)(block[i] == c) << i;
    return mask;
}

static void every_classifier_finds_the_same_bytes(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (size_t round = 0; round < 5000; round++) {
        char bytes[2 * BLOCK_SIZE], *block = bytes + round % BLOCK_SIZE;
        byte_targets targets = {(char)round, (char)(round / 3), '\\'};
        const char near[] = {targets.delimiter, targets.quote, '\\', '\n', '\r', '\0'};
        classify_fn classify, last = NULL;

        /* A byte one bit away from a target is where word arithmetic goes wrong. */
        for (size_t i = 0; i < BLOCK_SIZE; i++)
            block[i] = (char)(near[random_below(&seed, 6)] ^ 1 << random_below(&seed, 16));
        byte_masks expected = {positions_of(block, near[0]), positions_of(block, near[1]),
                               positions_of(block, '\\'),    positions_of(block, '\n'),
                               positions_of(block, '\r'),    positions_of(block, '\0')};
        for (size_t i = 0; (classify = classifier_at(i)); i++) {
            byte_masks found;

            classify(&found, block, &targets);
            assert_memory_equal(&found, &expected, sizeof found);
            last = classify;
        }
        assert_true(last == classify_portable);
    }
}

static void append_noise(buffer *out, const dialect *d, uint64_t *seed, size_t length)
{
    static const char bytes[] = "\\\\\\\"\"  \n\r\t|aN0137x\x95\xb1\0";

    while (length--) {
        const char own[] = {d->delimiter, d->quote, d->escape};
        char c = bytes[random_below(seed, sizeof bytes - 1)];

        if (random_below(seed, 3) == 0)
            c = own[random_below(seed, d->format == ROWS_CSV ? 3 : 1)];
        buffer_putc(out, c);
    }
}

/* Well-formed fields keep the scanner on its fast path, and noise takes it off. */
static void make_input(buffer *out, const dialect *d, uint64_t seed)
{
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    const char *ending = endings[random_below(&seed, 3)];
    size_t length = random_below(&seed, random_below(&seed, 20) ? 400 : 12000);
    size_t calm = (size_t)1 << random_below(&seed, 9);

    buffer_clear(out);
    buffer_reserve(out, 1);
    while (out->length < length) {
        size_t shape = random_below(&seed, 4);

        if (random_below(&seed, calm) == 0)
            append_noise(out, d, &seed, random_below(&seed, 30));
        else if (random_below(&seed, length) == 0)
            buffer_printf(out, "%s\\.%s", shape ? ending : "", shape == 1 ? "" : ending);
        else if (shape == 0)
            buffer_puts(out, d->null);
        else if (shape == 1 && d->format == ROWS_CSV)
            buffer_printf(out, "%ca%c%c%s%c%c", d->quote, d->escape, d->quote, ending, d->delimiter,
                          d->quote);
        else
            buffer_append(out, "the.quick.brown.fox", random_below(&seed, 20));

        if (random_below(&seed, 4))
            buffer_putc(out, d->delimiter);
        else
            buffer_puts(out, ending);
    }
    out->length = length;
}

static void random_input_reads_as_the_reference_reads_it(void **state)
{
    buffer input = {0};

    (void)state;
    for (uint64_t seed = 0; seed < 6000; seed++) {
        trial t = random_trial(seed, seed % 3 ? ROWS_CSV : ROWS_TEXT);

        make_input(&input, &t.dialect, ~seed);
        compare_readers(&t, input.data, input.length);
    }
    buffer_free(&input);
}

/* The cutter only counts its way through plain records, and must be right about what follows. */
static void syntax_may_follow_a_long_plain_run(void **state)
{
    buffer input = {0}, tail = {0};

    (void)state;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        trial t = random_trial(seed, seed % 3 ? ROWS_CSV : ROWS_TEXT);
        uint64_t draw = ~seed;
        size_t width = 2 + random_below(&draw, 200);
        const char bytes[] = {'\n', t.dialect.delimiter, ' ', 'a'};

        t.cut_with = seed % 4 ? classifier_at(0) : t.cut_with;
        t.limit =
            (cut_limit){seed % 5 ? 0 : 1 + random_below(&draw, 60), random_below(&draw, 3000)};
        buffer_clear(&input);
        for (size_t left = random_below(&draw, 6000); left; left--)
            buffer_putc(&input,
                        bytes[random_below(&draw, width) ? 2 + seed % 2 : random_below(&draw, 2)]);
        make_input(&tail, &t.dialect, draw);
        buffer_append(&input, tail.data, tail.length);
        compare_readers(&t, buffer_text(&input), input.length);
    }
    buffer_free(&input);
    buffer_free(&tail);
}

static void syntax_may_straddle_a_block_or_a_read(void **state)
{
    static const char *const tails[] = {"\r\nb\r\n", "\n\\.\r\nb", ",\"\\\"\"\"\"\r\n",
                                        "\\\\\\\n\n"};
    static char input[4300];

    (void)state;
    for (size_t at = 4000; at < 4200; at++) {
        for (size_t i = 0; i < 4 * COUNT_OF(tails); i++) {
            trial t = random_trial(at * 16 + i, i % 2 ? ROWS_CSV : ROWS_TEXT);

            memset(input, 'a', at);
            snprintf(input + at, sizeof input - at, "%s", tails[i / 4]);
            compare_readers(&t, input, strlen(input));
        }
    }
}

static void fields_beyond_the_most_are_counted(void **state)
{
    static char input[MAX_FIELDS + 10];
    trial t = {.dialect = CSV, .record_limit = sizeof input};

    (void)state;
    memset(input, ',', sizeof input);
    compare_readers(&t, input, sizeof input);
}

static void a_quote_opens_only_at_the_start_of_a_field(void **state)
{
    dialect backslash = CSV;

    (void)state;
    EXPECT_ROWS(CSV, "a,\"b,\"\"c\",,\"\"\n", "1[a][b,\"c]-[]");
    EXPECT_ROWS(CSV, "5\" x\n6\" y\n", "1[5\" x]!stray 2[6\" y]!stray");
    EXPECT_ROWS(CSV, "  \"a,b\" c\n", "1[  a,b c]!after");
    EXPECT_ROWS(CSV, "a\n\"b\n", "1[a] 2[b\n]!quote");
    backslash.escape = '\\';
    EXPECT_ROWS(backslash, "\"\\\"\\\\\\a\",\\\n", "1[\"\\\\a][\\]");
}

static void any_line_ending_ends_a_csv_record(void **state)
{
    (void)state;
    EXPECT_ROWS(CSV, "a\nb\r\nc\rd", "1[a] 2[b] 3[c] 4[d]");
    EXPECT_ROWS(CSV, "\"a\r\nb\"\r\n\r\nc", "1[a\r\nb] 3- 4[c]");
    EXPECT_ROWS(CSV, "\"a\rb\"\rc\r", "1[a\rb] 3[c]");
    EXPECT_ROWS(CSV, "", "");
}

static void text_keeps_to_its_first_line_ending(void **state)
{
    (void)state;
    EXPECT_ROWS(TEXT, "a\r\nb\nc\r\n", "1[a] 2[b]!ending 3[c]");
    EXPECT_ROWS(TEXT, "a\\\nb\nc\n", "1[a\nb] 3[c]");
}

static void text_escapes_are_decoded_unless_only_the_server_can(void **state)
{
    (void)state;
    EXPECT_ROWS(TEXT, "\\N\t\\\\N\t\\t\\101\\x41\\xz", "1-[\\N][\tAAxz]");
    EXPECT_ROWS(TEXT, "\\303\\251\t\\0", "1{\\303\\251}{\\0}");
    EXPECT_ROWS(TEXT, "a\\", "1[a]!backslash");
    EXPECT_ROWS(TEXT, "a\0\n", "1[a]!nul");
}

static void the_marker_ends_only_text_and_only_as_a_whole_line(void **state)
{
    (void)state;
    EXPECT_ROWS(CSV, "a\n\\.\nb\n", "1[a] 2[\\.] 3[b]");
    EXPECT_ROWS(TEXT, "a\n\\.\nb\n", "1[a]");
    EXPECT_ROWS(TEXT, "\\\\.\n\\.", "1[\\.]");
    EXPECT_ROWS(TEXT, "a\nb\\.\n", "1[a] 2!marker");
    EXPECT_ROWS(TEXT, "a\n\\.b\n", "1[a] 2!marker");
}

static void a_long_record_fails_at_its_first_line(void **state)
{
    (void)state;
    EXPECT_ROWS(CSV, "12345678901234567890\r\n", "1[12345678901234567890]");
    EXPECT_ROWS(CSV, "a\n123456789012345678901", "1[a] 2!long");
    EXPECT_ROWS(CSV, "a\n\"1234567890\n1234567890\n", "1[a] 2!long!quote");
    EXPECT_ROWS(CSV, "a\n123456789012345678901\n\"b", "1[a] 2!long");
}

static void a_trail_byte_is_not_syntax(void **state)
{
    dialect text = TEXT, csv = CSV;

    (void)state;
    text.leads = csv.leads = LEADS_SHIFT_JIS;
    csv.delimiter = '|';
    EXPECT_ROWS(text, "\x95\\\t\xb1\\t\t\x95\x95\\n\n", "1[\x95\\][\xb1\t][\x95\x95\n]");
    EXPECT_ROWS(csv, "\x83||\xb1|a\n", "1[\x83|][\xb1][a]");
    csv.leads = LEADS_HIGH;
    EXPECT_ROWS(csv, "\xb1|a\n", "1[\xb1|a]");
}

static void expect_written(const char *text, lead_rule leads, const char *expected)
{
    char in[64] = "", out[64];
    field value = {in, (uint32_t)snprintf(in, sizeof in, "%s", text), FIELD_VALUE};

    *write_text_field(out, &value, leads) = '\0';
    assert_string_equal(out, expected);
}

static void writing_neither_breaks_a_character_nor_mends_one(void **state)
{
    (void)state;
    expect_written("12345678\t\n\r\\.", LEADS_NONE, "12345678\\t\\n\\r\\\\.");
    expect_written("\x95\\\\\xb1\\", LEADS_SHIFT_JIS, "\x95\\\\\\\xb1\\\\");

    /* With an escape's backslash after it, 0x95 would be a valid character. */
    expect_written("\x95\t", LEADS_SHIFT_JIS, "\x95\t");
    expect_written("\x95\n", LEADS_SHIFT_JIS, "\x95\n");
}

static void undo_gives_back_the_very_bytes(void **state)
{
    static const char *const inputs[] = {"a\r\n\\.\r\nb", "\\.", "a\r\\.\r", "a\nb"};
    dialect d = TEXT;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        stream *in = trickle_open(inputs[i], strlen(inputs[i]), 0);
        buffer rest = {0};
        batch b = {0};
        cutter cut;
        error err;

        cutter_start(&cut, in, &d, 100);
        assert_int_equal(cutter_next(&b, &cut, (cut_limit){0}, &err), 0);
        assert_int_equal(cutter_undo(&cut, &b, &err), 0);
        assert_true(in->position == 0 && cut.line == 1 && cut.record == 0 && cut.bytes == 0);
        assert_int_equal(stream_fill(&rest, in, 100, &err), 0);
        assert_string_equal(buffer_text(&rest), inputs[i]);
        buffer_free(&rest);
        buffer_free(&b.data);
        stream_close(in);
    }
}

/* Whatever is read beyond a batch is copied twice more, for each batch. */
static void a_batch_of_few_records_reads_little_beyond_them(void **state)
{
    static char input[200000];
    dialect d = CSV;
    batch b = {0};
    cutter cut;
    error err;

    (void)state;
    memset(input, '\n', sizeof input);
    stream *in = trickle_open(input, sizeof input, 0);
    cutter_start(&cut, in, &d, 100);
    for (int i = 0; i < 100; i++) {
        assert_int_equal(cutter_next(&b, &cut, (cut_limit){1000, 1 << 20}, &err), 0);
        assert_in_range(((trickle *)in)->at - in->position, 0, 10000);
    }
    buffer_free(&b.data);
    stream_close(in);
}

static void skipping_lines_ignores_quotes_and_keeps_crlf_whole(void **state)
{
    static char input[4200];
    dialect d = CSV;

    (void)state;
    for (size_t at = 4090; at < 4100; at++) {
        memset(input, '"', at);
        snprintf(input + at, sizeof input - at, "\r\n\r\"\nrest");
        stream *in = trickle_open(input, strlen(input), 1);
        cutter cut;
        error err;

        cutter_start(&cut, in, &d, 100);
        assert_int_equal(cutter_skip_lines(&cut, 3, &err), 0);
        assert_int_equal(cut.line, 4);
        assert_int_equal(in->position, at + 5);
        assert_int_equal(cutter_skip_lines(&cut, 9, &err), 0);
        assert_int_equal(in->position, strlen(input));
        stream_close(in);
    }
}

static void ambiguous_dialects_are_refused(void **state)
{
    static const dialect bad[] = {
        {ROWS_CSV, '\n', '"', '"', .null = ""}, {ROWS_CSV, ',', ',', '"', .null = ""},
        {ROWS_CSV, ',', '\0', '"', .null = ""}, {ROWS_CSV, ',', '"', '\xe9', .null = ""},
        {ROWS_CSV, ',', '"', '"', .null = ","}, {ROWS_CSV, ',', '"', '"', .null = "\""},
        {ROWS_TEXT, '\t', .null = "\r"},        {ROWS_TEXT, '\\', .null = ""},
        {ROWS_TEXT, 'n', .null = ""},
    };
    dialect text = TEXT;
    error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(dialect_check(&bad[i], &err), -1);
        assert_int_equal(err.kind, ERROR_USAGE);
    }
    text.line_end = LINE_END_LF;
    assert_true(dialect_is_plain_text(&text));
    text.line_end = LINE_END_CRLF;
    assert_false(dialect_is_plain_text(&text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_classifier_finds_the_same_bytes),
        cmocka_unit_test(random_input_reads_as_the_reference_reads_it),
        cmocka_unit_test(syntax_may_follow_a_long_plain_run),
        cmocka_unit_test(syntax_may_straddle_a_block_or_a_read),
        cmocka_unit_test(fields_beyond_the_most_are_counted),
        cmocka_unit_test(a_quote_opens_only_at_the_start_of_a_field),
        cmocka_unit_test(any_line_ending_ends_a_csv_record),
        cmocka_unit_test(text_keeps_to_its_first_line_ending),
        cmocka_unit_test(text_escapes_are_decoded_unless_only_the_server_can),
        cmocka_unit_test(the_marker_ends_only_text_and_only_as_a_whole_line),
        cmocka_unit_test(a_long_record_fails_at_its_first_line),
        cmocka_unit_test(a_trail_byte_is_not_syntax),
        cmocka_unit_test(writing_neither_breaks_a_character_nor_mends_one),
        cmocka_unit_test(undo_gives_back_the_very_bytes),
        cmocka_unit_test(a_batch_of_few_records_reads_little_beyond_them),
        cmocka_unit_test(skipping_lines_ignores_quotes_and_keeps_crlf_whole),
        cmocka_unit_test(ambiguous_dialects_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
