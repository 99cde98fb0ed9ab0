/* Dates and times, against a calendar that counts days one by one. */
#include "tests/unit/test_types.h"

#define SECOND INT64_C(1000000)
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

/* Year 0 is 1 BC. */
static int days_in_month(int year, int month)
{
    if (month == 2)
        return year % 400 == 0 || (year % 4 == 0 && year % 100 != 0) ? 29 : 28;
    return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

static encoded encode_day(int year, int month, int day)
{
    char text[48];

    snprintf(text, sizeof text, "%04d-%02d-%02d%s", year > 0 ? year : 1 - year, month, day,
             year > 0 ? "" : " BC");
    return encode_before('1', DATE, text, &plain);
}

static void every_month_ends_on_the_right_day(void **state)
{
    /* Seven cycles of 400 years, each of 146,097 days, before 2000. */
    int32_t days = -7 * 146097;

    (void)state;
    for (int year = -800; year <= 10400; year++) {
        for (int month = 1; month <= 12; month++) {
            int last = days_in_month(year, month);
            encoded value = encode_day(year, month, last);

            days += last;
            assert_int_equal(as_integer(&value), (uint32_t)(days - 1));
            assert_int_equal(encode_day(year, month, last + 1).length, ENCODE_DECLINED);
        }
    }
}

static void dates_stop_at_the_limits_of_the_server(void **state)
{
    (void)state;
    expect_integer(DATE, "4714-11-24 BC", 4, -2451545);
    expect_integer(DATE, "5874897-12-31", 4, 2145031948);
    expect_integer(DATE, "infinity", 4, INT32_MAX);
    expect_integer(DATE, "-infinity", 4, INT32_MIN);
    EXPECT_DECLINED(DATE, "4714-11-23 BC", "4801-01-01 BC", "9999-01-01 BC", "5874898-01-01",
                    "10000000-01-01", "0000-01-01", "0000-01-01 BC", "+infinity");
}

static void dates_that_could_depend_on_settings_are_declined(void **state)
{
    (void)state;
    expect_integer(DATE, " 2000-01-02 23:59:59-15 ", 4, 1);
    EXPECT_DECLINED(DATE, "", "01-02-03", "001-02-03", "01/02/2003", "2000-1-02", "2000-01-1",
                    "2000-01-011", "2000-13-01", "2000-00-01", "2000-01-00", "2000.01.01",
                    "2000-01-0:", "today", " BC");
}

static void times_count_microseconds(void **state)
{
    (void)state;
    expect_integer(TIME, "00:01", 8, 60 * SECOND);
    expect_integer(TIME, "01:02:03.5", 8, 3723 * SECOND + 500000);
    expect_integer(TIME, "23:59:59.999999", 8, DAY - 1);
    expect_integer(TIME, "24:00:00", 8, DAY);
    EXPECT_DECLINED(TIME, "", "12", "12:", "12:0", "12:00:", "12:00:0", "12:00.5", "12:00:00.",
                    "12:60", "23:59:60", "24:00:00.000001", "00:00:00.0000005", "12:00 PM");
}

static void offsets_move_timestamptz_and_not_timestamp(void **state)
{
    static const struct {
        const char *text;
        int64_t east;
    } cases[] = {
        {"2000-01-02T00:00:00Z", 0},
        {"2000-01-02 00:00 UTC", 0},
        {"2000-01-02 00:00:00+02", 2 * HOUR},
        {"2000-01-02 00:00:00 -0330", -7 * HOUR / 2},
        {"2000-01-02 00:00:00.0-00:30", -HOUR / 2},
        {"2000-01-02 00:00:00+15:59:59", 16 * HOUR - SECOND},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_integer(TIMESTAMPTZ, cases[i].text, 8, DAY - cases[i].east);
        expect_integer(TIMESTAMP, cases[i].text, 8, DAY);
    }
    EXPECT_DECLINED(TIMESTAMP, "2000-01-01 00:00+16", "2000-01-01 00:00+01:60",
                    "2000-01-01 00:00+1", "2000-01-01 00:00+010000", "2000-01-01 00:00+0100:00",
                    "2000-01-01 00:00+01:", "2000-01-01 00:00+01:00:60", "2000-01-01 00:00ZZ",
                    "2000-01-01 00:00 CET", "2000-01-01 24:00", "2000-01-01T", "2000-01-01+01");
}

static void timestamptz_needs_an_offset_outside_utc(void **state)
{
    const type_context utc = {.typmod = -1, .zone_is_utc = true};

    (void)state;
    expect_hex_in(&utc, TIMESTAMPTZ, "1999-12-31 23:59:59.999999", "ffffffffffffffff");
    EXPECT_DECLINED(TIMESTAMPTZ, "1999-12-31 23:59:59.999999", "2000-01-01");
}

static void local_times_take_the_offset_of_their_period(void **state)
{
    const zone_period periods[] = {
        {0, 2 * HOUR, 0}, {3 * HOUR, DAY, 3600}, {DAY + HOUR, 2 * DAY, -3600}};
    const type_context local = {.typmod = -1, .zone = &(time_zone){periods, COUNT_OF(periods)}};
    const char *const unknown[] = {"1999-12-31 23:59:59.999999", "2000-01-01 02:00",
                                   "2000-01-02 00:59:59.999999", "2000-01-03", "9999999-01-01"};

    (void)state;
    expect_hex_in(&local, TIMESTAMPTZ, "2000-01-01", "0000000000000000");
    expect_hex_in(&local, TIMESTAMPTZ, "2000-01-01 03:00", "00000001ad274800");
    expect_hex_in(&local, TIMESTAMPTZ, "2000-01-02 01:00", "00000015cafea800");
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_int_equal(encode(TIMESTAMPTZ, unknown[i], &local).length, ENCODE_DECLINED);
}

static void timestamps_stop_at_the_limits_of_the_server(void **state)
{
    (void)state;
    expect_integer(TIMESTAMP, "4714-11-24 00:00:00 BC", 8, INT64_C(-211813488000000000));
    expect_integer(TIMESTAMP, "294276-12-31 23:59:59.999999", 8, INT64_C(9223371331199999999));
    expect_integer(TIMESTAMP, "infinity", 8, INT64_MAX);
    expect_integer(TIMESTAMPTZ, "-infinity", 8, INT64_MIN);
    EXPECT_DECLINED(TIMESTAMPTZ, "4714-11-24 00:00:00+01 BC", "294276-12-31 23:00:00-01",
                    "9999999-01-01 00:00:00Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_month_ends_on_the_right_day),
        cmocka_unit_test(dates_stop_at_the_limits_of_the_server),
        cmocka_unit_test(dates_that_could_depend_on_settings_are_declined),
        cmocka_unit_test(times_count_microseconds),
        cmocka_unit_test(offsets_move_timestamptz_and_not_timestamp),
        cmocka_unit_test(timestamptz_needs_an_offset_outside_utc),
        cmocka_unit_test(local_times_take_the_offset_of_their_period),
        cmocka_unit_test(timestamps_stop_at_the_limits_of_the_server),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
