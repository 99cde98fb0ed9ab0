/* The timeline over runs too long for a test to make, and the figures of a page. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "loader/report/advice.h"
#include "loader/report/html/page.h"

static void add(result *res, size_t connection, timeline_span piece)
{
    timeline_add(&res->timeline, &res->memory, connection, &piece);
}

static void merging_keeps_the_path(void **state)
{
    result res = {0};
    enum {
        PIECES = 20000
    };

    (void)state;
    add(&res, 1, (timeline_span){SPAN_DATA, .start = 1, .end = 1001, .count = 1, .name = "rows"});
    add(&res, 2, (timeline_span){SPAN_DATA, .start = 1, .end = 1002, .count = 1, .name = "decoy"});
    for (int i = 0; i < PIECES; i++)
        add(&res, 0,
            (timeline_span){SPAN_INDEX, i ? (span_cause){0} : (span_cause){CAUSE_TASK, 1, 1001},
                            1003 + i, 1003.5 + i, .count = 1});

    critical_path path = timeline_critical_path(&res.timeline, &res.memory);
    double busy = 0;
    uint64_t count = 0;
    assert_int_equal(path.count, TRACK_LIMIT + 1);
    assert_string_equal(path.steps[0].span->name, "rows");
    for (size_t i = 1; i < path.count; i++) {
        busy += path.steps[i].span->busy;
        count += path.steps[i].span->count;
        assert_true(path.steps[i].seconds < 2.0 * PIECES / (TRACK_LIMIT - 2));
    }
    assert_true(busy == PIECES / 2.0 && count == PIECES);
    result_free(&res);
}

/* A day of one 1 MB batch a second, sampled as a run would, with another attempt from noon. */
static void samples_keep_the_rate(void **state)
{
    timeline t = {0};

    (void)state;
    for (int attempt = 0; attempt < 2; attempt++) {
        for (uint64_t tick = 0; tick / 4 < 43200; tick++)
            timeline_sample(&t, attempt * 43200 + (double)tick / 4, tick / 4 * 1000000);
        timeline_next_attempt(&t);
    }
    assert_in_range(t.sample_count, SAMPLE_LIMIT / 4, SAMPLE_LIMIT);
    for (size_t i = 1; i < t.sample_count; i++)
        assert_true(t.samples[i].time - t.samples[i - 1].time < 4 * 86400.0 / SAMPLE_LIMIT);
    for (int hour = 0; hour <= 24; hour++)
        assert_true(fabs(timeline_bytes_at(&t, hour * 3600) - hour * 3600e6) < 3e6);
}

/* A load of 10 s on 4 connections, with a machine's 4 processors, unless a case says otherwise. */
static void expect_advice(const char *kind, result res, const char *codec, uint64_t text_batches)
{
    res.connections = 4;
    res.advice_inputs.processors += 4;
    res.waits.server = 40 - res.waits.input;
    result_add_input(&res, &(result_input){"in", codec, NULL, NULL});
    result_add_table(&res, &(result_table){"t", .bytes = 1000000000, .text_batches = text_batches,
                                           .binary_batches = 100 - text_batches});
    for (size_t i = 0; i < 4; i++)
        add(&res, i, (timeline_span){SPAN_DATA, .start = 1, .end = 11, .count = 1});
    assert_string_equal(result_advise(&res, &res.memory).kind, kind);
    result_free(&res);
}

static void advice_follows_the_measurements(void **state)
{
    (void)state;
    expect_advice("processors", (result){0}, "gzip", 1);
    expect_advice("jobs", (result){.advice_inputs.processors = 12}, NULL, 0);
    expect_advice("compression", (result){.waits.input = 25}, "gzip", 0);
    expect_advice("input", (result){.waits.input = 25}, NULL, 0);
    expect_advice("text", (result){0}, NULL, 95);
    expect_advice("commit_size", (result){.advice_inputs.commits = 9000}, NULL, 0);
    expect_advice("defer_indexes", (result){.advice_inputs.keeps_indexes = true}, NULL, 0);
    expect_advice("server", (result){.advice_inputs.needs_one_connection = true}, NULL, 0);
    expect_advice("none", (result){.status = STATUS_FAILED}, NULL, 0);
}

static void figures_round_across_their_units(void **state)
{
    (void)state;
    assert_string_equal(page_decimal(999.96, 1).text, "1,000.0");
    assert_string_equal(page_decimal(-0.051, 3).text, "-0.051");
    assert_string_equal(page_decimal(NAN, 1).text, "?");
    assert_string_equal(page_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(page_size(999960).text, "1.0 MB");
    assert_string_equal(page_duration(0.9996).text, "1.00 s");
    assert_string_equal(page_duration(59.96).text, "1 min");
    assert_string_equal(page_duration(5400).text, "1 h 30 min");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_keeps_the_path),
        cmocka_unit_test(samples_keep_the_rate),
        cmocka_unit_test(advice_follows_the_measurements),
        cmocka_unit_test(figures_round_across_their_units),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
