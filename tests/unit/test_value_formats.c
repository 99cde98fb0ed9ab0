/* What numbers and dates show of their spelling, and their plain forms. */
#include "formats/base/bytes.h"
#include "formats/types/date_format.h"
#include "formats/types/number_format.h"
#include "tests/unit/test_types.h"

#define ROOM 128

/* Digits follow the text, where they must be ignored. */
static span padded(char *room, const char *text)
{
    size_t length = strlen(text);

    memset(room, '7', ROOM);
    for (size_t i = 0; i < length; i++)
        room[i] = text[i];
    return (span){room, room + length};
}

static void check_rewrite(span text, char mark, const char *expected)
{
    char out[ROOM] = {0};

    assert_int_equal(number_rewrite(out, text, mark, false) != NULL, expected != NULL);
    assert_string_equal(out, expected ? expected : "");
}

static void a_number_has_a_reading_for_each_mark_that_fits(void **state)
{
    static const struct {
        const char *text;
        number_pattern shape;
        const char *with_point, *with_comma;
    } cases[] = {
        {"12", NUMBER_WHOLE, "12", "12"},
        {"-1 234", NUMBER_WHOLE, "-1234", "-1234"},
        {"1.234", NUMBER_LONE_POINT, "1.234", "1234"},
        {"+123,456", NUMBER_LONE_COMMA, "123456", "123.456"},
        {"0.234", NUMBER_POINT, "0.234", NULL},
        {"1.234e2", NUMBER_POINT, "1.234e2", NULL},
        {"1,234,567", NUMBER_POINT, "1234567", NULL},
        {"1'234.567", NUMBER_POINT, "1234.567", NULL},
        {"1234,567", NUMBER_COMMA, NULL, "1234.567"},
        {"1.234,50", NUMBER_COMMA, NULL, "1234.50"},
        {",5", NUMBER_COMMA, NULL, ".5"},
        {"5,", NUMBER_OTHER, NULL, NULL},
        {"1,23.4", NUMBER_OTHER, NULL, NULL},
        {"1 23", NUMBER_OTHER, NULL, NULL},
        {"1 234'567", NUMBER_OTHER, NULL, NULL},
        {"-", NUMBER_OTHER, NULL, NULL},
        {"", NUMBER_OTHER, NULL, NULL},
    };
    char room[ROOM];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        span text = padded(room, cases[i].text);

        assert_int_equal(number_examine(text, false), cases[i].shape);
        check_rewrite(text, '.', cases[i].with_point);
        check_rewrite(text, ',', cases[i].with_comma);
    }
}

/* Every text of up to six of these bytes, at each place around the edge of a word. */
static void the_short_ways_agree_with_the_long_one(void **state)
{
    static const char alphabet[] = "1,.- \xff";
    size_t swapped = 0;

    (void)state;
    for (unsigned code = 0; code < 117649 * 8; code++) {
        char text[ROOM] = "1234567";
        char quick[ROOM];
        char room[ROOM];
        size_t length = code % 8;

        for (unsigned rest = code / 8; rest % 7; rest /= 7)
            text[length++] = alphabet[rest % 7 - 1];
        text[length] = '\0';

        span value = padded(room, text);
        assert_int_equal(number_looks_plain(room, length), strspn(text, "1234567.-") == length);
        if (!number_swap_comma(quick, &(bool){false}, room, length))
            continue;
        quick[length] = '\0';
        check_rewrite(value, ',', quick);
        swapped++;
    }
    assert_true(swapped > 1000);
}

static void a_date_shows_its_order_or_does_not(void **state)
{
    static const struct {
        const char *text;
        date_pattern shape;
        const char *plain; /* with the day first, unless it shows otherwise */
    } cases[] = {
        {"25.03.2024", DATE_DAY_FIRST, "2024-03-25"},
        {"3/25/2024 9:05", DATE_MONTH_FIRST, "2024-03-25 09:05"},
        {"2024/3/4", DATE_YEAR_FIRST, "2024-03-04"},
        {"3 3 2024", DATE_SYMMETRIC, "2024-03-03"},
        {"10:00:01.5 +02 3/4/2024", DATE_AMBIGUOUS, "10:00:01.5 +02 2024-04-03"},
        {"3/4/2024 1:00 Indian/Mayotte", DATE_AMBIGUOUS, "2024-04-03 01:00 Indian/Mayotte"},
        {"3/4/24", DATE_SHORT_YEAR, NULL},
        {"Apr 3, 24 10:00", DATE_SHORT_YEAR, NULL},
        {"240403", DATE_SHORT_YEAR, NULL},
        {"13/13/2024", DATE_INVALID, NULL},
        {"3/4/202", DATE_INVALID, NULL},
        {"3/4/2024-10:30", DATE_INVALID, NULL},
        {"Wed Apr 3 10:00:00 2024", DATE_OTHER, NULL},
        {"20240403", DATE_OTHER, NULL},
        {"294276-12-31", DATE_OTHER, NULL},
        {"infinity", DATE_OTHER, NULL},
        {"", DATE_OTHER, NULL},
    };
    char room[ROOM];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char out[ROOM] = {0};
        date_parts parts;

        assert_int_equal(date_examine(&parts, padded(room, cases[i].text)), cases[i].shape);
        if (!cases[i].plain)
            continue;
        date_rewrite(out, &parts, cases[i].shape != DATE_MONTH_FIRST);
        assert_string_equal(out, cases[i].plain);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_has_a_reading_for_each_mark_that_fits),
        cmocka_unit_test(the_short_ways_agree_with_the_long_one),
        cmocka_unit_test(a_date_shows_its_order_or_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
