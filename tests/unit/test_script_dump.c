/* Scripts as dumps: COPY's data, what the comments tell, and cuts. */
#include <pthread.h>

#include "tests/common/packers.h"
#include "tests/unit/test_script.h"

#define COPY "COPY t FROM stdin;"
#define CSV "COPY t FROM stdin (FORMAT csv);"

/* The closing comments inside it are decoys. */
#define BODY                                                                                       \
    "-- Dumped from database version 9.6.24\n"                                                     \
    "-- Started on 2001-09-09 04:46:40 +03\n\n"                                                    \
    "SET client_encoding = 'LATIN1';\n"                                                            \
    "CREATE FUNCTION s.f() RETURNS int AS $$\n" CLOSING "$$;\n\n"                                  \
    "COMMENT ON SCHEMA s IS '\n" CLOSING "';\n"                                                    \
    "/*\n" CLOSING "*/\n"                                                                          \
    "COPY s.t (a) FROM stdin;\n-- PostgreSQL database dump complete\n\\\\.\n\\.\n\n\n"             \
    "DELETE FROM s.t WHERE false;\n\n"

#define CLUSTER                                                                                    \
    "--\n-- PostgreSQL database cluster dump\n--\n\n"                                              \
    "CREATE ROLE r;\n\\connect first\n\n" OPENING BODY CLOSING                                     \
    "\\connect second\n\n" OPENING CLOSING "--\n-- PostgreSQL database cluster dump complete"

static error err;

static dump *open_text(const char *text, const sql_context *start)
{
    static const dump_options opts;
    stream *in;
    dump *d;

    assert_int_equal(stream_open_memory(&in, text, strlen(text), &err), 0);
    assert_int_equal(script_open(&d, in, start, &opts, &err), 0);
    return d;
}

static step next_step(dump *d, step_kind kind)
{
    step st;

    if (dump_next(&st, d, &err))
        fail_msg("%s", err.message);
    assert_int_equal(st.kind, kind);
    return st;
}

static dump *read_to_end(const char *text)
{
    dump *d = open_text(text, &(sql_context){0});
    step st;

    do {
        assert_int_equal(dump_next(&st, d, &err), 0);
        if (st.kind == STEP_COPY)
            st.data->close(st.data);
    } while (st.kind != STEP_END);
    return d;
}

static void expect_skipping(const char *text, const char *steps)
{
    expect_read((reading){.skips_data = true, .shows_lines = true}, text, strlen(text), steps);
}

static void data_runs_from_the_next_line_to_the_marker(void **state)
{
    (void)state;
    expect_lines(COPY "\na;'\n\n\\\\.\nb\\\nc\n\\.\nA;",
                 "1:" COPY "{a;'\n\n\\\\.\nb\\\nc\n}|8:A;|");
    expect_lines(COPY "\r\na\r\n\\.\r\nA;", "1:" COPY "{a\r\n}|4:A;|");
    expect_lines(COPY "\n\\.\n" COPY "\n\\.", "1:" COPY "{}|3:" COPY "{}|");
    expect("COPY t FROM '/file';\nCOPY t TO stdout;\nA;",
           "COPY t FROM '/file';|COPY t TO stdout;|A;|");
}

static void the_rest_of_a_copys_line_is_run_after_its_data(void **state)
{
    (void)state;
    expect_lines(COPY " A;" CSV " \\echo e \\\\ B $x$\na\n\\.\nb\n\\.\n$x$;C;",
                 "1:" COPY "{a\n}|1:A;|1:" CSV "{b\n}|1:<echo e\n>|1:B $x$\n$x$;|6:C;|");
}

static void data_with_options_is_cut_by_lines(void **state)
{
    (void)state;
    expect_lines(CSV "\na\\\n\"b\n\\.c\"\n\\.\r\r\n\\\n\\.\r\nA;",
                 "1:" CSV "{a\\\n\"b\n\\.c\"\n\\.\r\r\n\\\n}|8:A;|");
}

static void data_that_is_closed_unread_is_passed_over(void **state)
{
    (void)state;
    expect_skipping(COPY " A;\na\n\\\\.\n\\.x\n\\.\n" CSV "\n\\.\r\nB;",
                    "1:" COPY "|1:A;|6:" CSV "|8:B;|");
    expect_skipping(COPY "\na\nb", "1:" COPY "|!");
    expect_failure(3, "cut off");
}

static void data_with_no_marker_is_fatal(void **state)
{
    static const char *const ends[] = {"b", "b\n", "\\"};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(ends); i++) {
        char text[64];

        snprintf(text, sizeof text, "%s\na\n%s", i % 2 ? CSV : COPY, ends[i / 2]);
        expect(text, i % 2 ? CSV "{fatal}|!" : COPY "{fatal}|!");
        expect_failure(3, "cut off");
        assert_string_equal(seen.failure.object, "TABLE DATA t");
    }
    expect("COPY t FROM stdin", "COPY t FROM stdin{fatal}|!");
}

static void a_bad_row_fails_only_its_own_table(void **state)
{
#define LONG_ROW "\na\n0123456789012345678901234567890123456789\n\\.\n"
    static const char text[] = COPY LONG_ROW CSV LONG_ROW "A;";

    (void)state;
    expect_lines(COPY "\na\nb\\.\nc\n\\.\nA;", "1:" COPY "{failed}|6:A;|");
    expect_failure(3, "not alone on its line");
    expect_read((reading){.opts.record_limit = 39}, text, strlen(text),
                COPY "{failed}|" CSV "{failed}|A;|");
    expect_failure(7, "longer than the limit");
}

static void binary_data_is_refused(void **state)
{
    static const char text[] = "A;\nCOPY t FROM stdin (FORMAT binary);\nPGCOPY\n\377\r\n";

    (void)state;
    expect_read((reading){0}, text, sizeof text, "A;|!");
    expect_failure(2, "binary COPY");
}

static void batches_know_their_records_and_lines(void **state)
{
    dump *d = open_text("\n" COPY "\na\nb\nc\n\\.\n" CSV "\na\nb\nc\n\\.\n", &(sql_context){0});
    batch rows = {0};

    (void)state;
    for (uint64_t line = 3; line <= 8; line += 5) {
        dump_data *data = next_step(d, STEP_COPY).data;

        assert_int_equal(data->access, DATA_NOW);
        for (uint64_t first = 0; first <= 2; first += 2) {
            assert_int_equal(data->next(&rows, data, (cut_limit){.records = 2}, &err), 0);
            assert_int_equal(rows.first_record, first);
            assert_int_equal(rows.first_line, line + first);
            assert_int_equal(rows.records, first ? 1 : 2);
            assert_int_equal(rows.lines, rows.records);
        }
        data->close(data);
    }
    next_step(d, STEP_END);
    buffer_free(&rows.data);
    d->close(d);
}

typedef struct tally {
    dump_data *data;
    uint64_t records, progress;
    size_t largest; /* batch, by the memory that it took */
} tally;

static void *drain(void *context)
{
    tally *sum = context;
    batch rows = {0};
    error failure;

    while (sum->data->next(&rows, sum->data, (cut_limit){.bytes = 1 << 18}, &failure) == 0 &&
           rows.records)
        sum->records += rows.records;
    sum->progress += sum->data->progress;
    if (rows.data.capacity > sum->largest)
        sum->largest = rows.data.capacity;
    sum->data->close(sum->data);
    buffer_free(&rows.data);
    return NULL;
}

static void small_tables_are_read_in_small_steps_on_any_thread(void **state)
{
    const size_t tables = 30000;
    buffer text = {0};
    tally sum = {0};

    (void)state;
    for (size_t i = 0; i < tables; i++)
        buffer_printf(&text, "-- table\nCOPY t%zu FROM stdin;\na\nb\n\\.\n", i);

    dump *d = open_text(buffer_text(&text), &(sql_context){0});
    for (size_t i = 0; i < tables; i++) {
        step st = next_step(d, STEP_COPY);
        pthread_t thread;

        assert_int_equal(st.line, 5 * i + 2);
        sum.data = st.data;
        if (i % 1000)
            drain(&sum);
        else
            assert_false(pthread_create(&thread, NULL, drain, &sum) || pthread_join(thread, NULL));
    }
    next_step(d, STEP_END);
    assert_int_equal(sum.records, 2 * tables);
    assert_int_equal(sum.progress, text.length);
    assert_int_equal(d->info.size, text.length);
    assert_in_range(sum.largest, 1, 16384);
    d->close(d);
    buffer_free(&text);
}

/* Every cut of `text` from byte `first` on fails, having given only steps that the whole gives. */
static void expect_every_cut_to_fail(const char *text, size_t first)
{
    transcript whole = {0};

    for (int skips = 0; skips < 2; skips++) {
        reading how = {.skips_data = skips};

        assert_true(transcribe(&whole, text, strlen(text), &how));
        for (size_t length = first; length < strlen(text); length++) {
            how.piece = length % 7;
            if (transcribe(&seen, text, length, &how))
                fail_msg("this passes: %.*s", (int)length, text);
            expect_words(seen.failure.message, "cut off");
            assert_int_not_equal(seen.failure.line, 0);

            const char *steps = buffer_text(&seen.steps), *fatal = strstr(steps, "{fatal}");
            size_t good = fatal ? (size_t)(fatal - steps) : strlen(steps) - 1;
            if (strncmp(steps, buffer_text(&whole.steps), good) != 0)
                fail_msg("a cut at %zu gives %s", length, steps);
        }
    }
    transcript_free(&whole);
}

static void a_dump_cut_at_any_byte_fails(void **state)
{
    (void)state;
    expect_every_cut_to_fail(OPENING BODY "--\n-- PostgreSQL database dump complete", 1);
    expect_every_cut_to_fail(OPENING "\\restrict key\n" BODY CLOSING "\\unrestrict key", 1);
    expect_every_cut_to_fail(CLUSTER, 1);
    expect_every_cut_to_fail(OPENING CLOSING OPENING BODY "-- PostgreSQL database dump complete",
                             strlen(OPENING CLOSING "--\n-- P"));
}

static void a_cut_is_found_whatever_follows_and_however_lines_end(void **state)
{
    (void)state;
    expect(OPENING "A;\n" OPENING "B;\n" CLOSING, "A;|!");
    expect_failure(7, "cut off");
    expect("-- PostgreSQL database dump\r\nCREATE TABLE s.t ();\r\n", "CREATE TABLE s.t ();|!");
    expect_failure(2, "closing comment");
    assert_string_equal(seen.failure.object, "TABLE s.t");
    expect("-- PostgreSQL database dump of mine\nA;\n" CLOSING, "A;|");
}

static void a_checksum_after_the_last_statement_is_verified(void **state)
{
    static const char text[] = OPENING BODY CLOSING;
    buffer packed = {0};

    (void)state;
    pack(&packed, "gzip", text, strlen(text), false);
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        stream *in = trickle_open(packed.data, packed.length, 0);

        assert_int_equal(stream_decompress_as(&in, "gzip", &err), 0);
        assert_int_equal(transcribe_stream(&seen, in, &(reading){.skips_data = true}), !is_damaged);
        packed.data[packed.length - 8] ^= 1;
    }
    expect_words(seen.failure.message, "damaged");
    buffer_free(&packed);
}

static void what_surrounds_a_dump_is_a_persons(void **state)
{
    dump *d = open_text("P;\n" OPENING "G;\n" CLOSING "P;\n"
                        "-- PostgreSQL database cluster dump\nG;\n" OPENING "G;\n" CLOSING "G;\n"
                        "-- PostgreSQL database cluster dump complete\nP;\n",
                        &(sql_context){0});

    (void)state;
    for (const char *author = "PGPGGGP"; *author; author++) {
        assert_int_equal(next_step(d, STEP_SQL).text[0], *author);
        assert_int_equal(d->info.is_generated, *author == 'G');
    }
    d->close(d);
}

static void a_dump_by_version_7_needs_no_closing_comment(void **state)
{
    (void)state;
    expect(OPENING "-- TOC entry 3 (OID 17)\nA;\n", "A;|");
    expect(OPENING "-- Data for TOC entry 15 (OID 17)\nA;\n" OPENING "B;\n" CLOSING, "A;|B;|");
    expect(OPENING "-- TOC entry 3 (OID 17)\nA;\n" OPENING "B;\n", "A;|B;|!");
    expect(OPENING "-- TOC entry 3 (class 1259 OID 17)\nA;\n", "A;|!");
}

static void a_dumps_facts_come_to_light(void **state)
{
    dump *d = read_to_end(OPENING "\\connect shop\n" BODY CLOSING);

    (void)state;
    assert_string_equal(d->info.format, "plain");
    assert_false(d->info.is_cluster);
    assert_string_equal(d->info.database, "shop");
    assert_string_equal(d->info.encoding, "LATIN1");
    assert_string_equal(d->info.server_version, "9.6.24");
    assert_int_equal(d->info.created, 1000000000);
    d->close(d);

    d = read_to_end(CLUSTER);
    assert_true(d->info.is_cluster && !d->info.database);
    d->close(d);

    d = read_to_end(BODY);
    assert_false(d->info.is_generated || d->info.server_version || d->info.created);
    d->close(d);
}

static void expect_last_schema(const char *text, const char *first, const char *schema)
{
    dump *d = open_text(text, &(sql_context){.default_schema = first});
    step st;

    do
        assert_int_equal(dump_next(&st, d, &err), 0);
    while (st.about.kind != STATEMENT_INSERT && st.kind != STEP_END);
    assert_string_equal(st.about.table.schema ? st.about.table.schema : "none", schema);
    d->close(d);
}

static void only_pg_dumps_search_path_names_a_schema(void **state)
{
#define PATH "SET search_path = \"My\", pg_catalog;"
#define INSERT "INSERT INTO t VALUES (1);"
    (void)state;
    expect_last_schema(OPENING PATH INSERT, NULL, "My");
    expect_last_schema(PATH INSERT, NULL, "none");
    expect_last_schema(OPENING PATH CLOSING INSERT, NULL, "none");
    expect_last_schema(OPENING PATH "\\connect d\n" INSERT, NULL, "none");
    expect_last_schema(OPENING PATH
                       "SELECT pg_catalog.set_config('search_path', '', false);" INSERT,
                       NULL, "none");
    expect_last_schema(INSERT, "given", "given");
}

static void a_script_written_from_the_steps_equals_the_input(void **state)
{
    static const char text[] = CLUSTER "\n;; A\\;B; /* c */\n";
    static const char guarded[] = OPENING "\\restrict k\n\nA;\n\n\\unrestrict k\n"
                                          "\\encoding SQL_ASCII\n\\connect d\n\\restrict k\n\n"
                                          "B;\n" CLOSING "\\unrestrict k\n\n";
    reading how = {.opts.for_script = true};

    (void)state;
    for (how.piece = 1; how.piece <= sizeof text; how.piece++) {
        assert_true(transcribe(&seen, text, strlen(text), &how));
        assert_string_equal(buffer_text(&seen.script), text);
        assert_true(transcribe(&seen, guarded, strlen(guarded), &how));
        assert_string_equal(buffer_text(&seen.script), OPENING "A;\n\n\\connect d\n\nB;\n" CLOSING);
    }
}

static void a_long_statement_is_read_whole_a_byte_at_a_time(void **state)
{
    buffer text = {0};

    (void)state;
    buffer_puts(&text, "SELECT $aab$");
    while (text.length < 1000000)
        buffer_puts(&text, "$aa;\\");
    buffer_puts(&text, "$aab$;");
    for (size_t piece = 0; piece < 2; piece++) {
        assert_true(transcribe(&seen, text.data, text.length, &(reading){.piece = piece}));
        assert_int_equal(seen.steps.length, text.length + 1);
        assert_memory_equal(seen.steps.data, text.data, text.length);
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_runs_from_the_next_line_to_the_marker),
        cmocka_unit_test(the_rest_of_a_copys_line_is_run_after_its_data),
        cmocka_unit_test(data_with_options_is_cut_by_lines),
        cmocka_unit_test(data_that_is_closed_unread_is_passed_over),
        cmocka_unit_test(data_with_no_marker_is_fatal),
        cmocka_unit_test(a_bad_row_fails_only_its_own_table),
        cmocka_unit_test(binary_data_is_refused),
        cmocka_unit_test(batches_know_their_records_and_lines),
        cmocka_unit_test(small_tables_are_read_in_small_steps_on_any_thread),
        cmocka_unit_test(a_dump_cut_at_any_byte_fails),
        cmocka_unit_test(a_cut_is_found_whatever_follows_and_however_lines_end),
        cmocka_unit_test(a_checksum_after_the_last_statement_is_verified),
        cmocka_unit_test(what_surrounds_a_dump_is_a_persons),
        cmocka_unit_test(a_dump_by_version_7_needs_no_closing_comment),
        cmocka_unit_test(a_dumps_facts_come_to_light),
        cmocka_unit_test(only_pg_dumps_search_path_names_a_schema),
        cmocka_unit_test(a_script_written_from_the_steps_equals_the_input),
        cmocka_unit_test(a_long_statement_is_read_whole_a_byte_at_a_time),
    };

    return cmocka_run_group_tests(tests, NULL, forget_transcript);
}
