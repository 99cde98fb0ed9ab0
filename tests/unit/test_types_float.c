/* float4 and float8 against the C library, and the table of powers against long arithmetic. */
#include <math.h>

#include "formats/types/powers.h"
#include "tests/unit/test_types.h"

#define ROUNDS 60000

/* 2,560 bits: 1.0 sits in the middle, with room on both sides for every power and 128 bits more. */
#define LIMBS 80
#define POINT (32 * LIMBS / 2)

static int bit_at(const uint32_t *limbs, int index)
{
    return (int)(limbs[index / 32] >> (index % 32) & 1);
}

static void check_power(const uint32_t *limbs, int power)
{
    const wide *entry = &power_significands[power - POWER_MIN];
    int top = 32 * LIMBS - 1, bottom = 0;

    while (!bit_at(limbs, top))
        top--;
    while (!bit_at(limbs, bottom))
        bottom++;
    assert_int_equal(power_binary_exponent(power), top - POINT);
    assert_int_equal(top - bottom < 128, power >= 0 && power <= POWER_MAX_EXACT);
    for (int i = 0; i < 64; i++) {
        assert_int_equal(entry->high >> i & 1, bit_at(limbs, top - 63 + i));
        assert_int_equal(entry->low >> i & 1, bit_at(limbs, top - 127 + i));
    }
}

static void the_table_holds_the_leading_bits_of_each_power(void **state)
{
    uint32_t rising[LIMBS] = {[LIMBS / 2] = 1}, falling[LIMBS] = {[LIMBS / 2] = 1};

    (void)state;
    for (int power = 0; power <= POWER_MAX; power++) {
        uint64_t carry = 0;

        check_power(rising, power);
        for (int i = 0; i < LIMBS; i++, carry >>= 32) {
            carry += (uint64_t)rising[i] * 10;
            rising[i] = (uint32_t)carry;
        }
    }
    for (int power = -1; power >= POWER_MIN; power--) {
        uint64_t rest = 0;

        for (int i = LIMBS - 1; i >= 0; i--, rest %= 10) {
            rest = rest << 32 | falling[i];
            falling[i] = (uint32_t)(rest / 10);
        }
        check_power(falling, power);
    }
}

/* The bits that the server would store. False if it would call the number out of range. */
static bool library_bits(uint64_t *out, uint32_t oid, const char *text)
{
    bool zero = strcspn(text, "123456789") >= strcspn(text, "eE");
    double value;

    if (oid == FLOAT4) {
        float narrow = strtof(text, NULL);
        uint32_t bits;

        memcpy(&bits, &narrow, sizeof bits);
        *out = bits;
        value = narrow;
    } else {
        value = strtod(text, NULL);
        memcpy(out, &value, sizeof value);
    }
    return !isinf(value) && (value != 0 || zero);
}

static void check(uint32_t oid, const char *text, bool may_decline)
{
    encoded value = encode_before('7', oid, text, &plain);
    uint64_t expected;
    bool valid = library_bits(&expected, oid, text);

    if (value.length == ENCODE_DECLINED) {
        if (valid && !may_decline)
            fail_msg("type %u: %s was declined", oid, text);
    } else if (!valid || as_integer(&value) != expected) {
        fail_msg("type %u: %s gave %llx", oid, text, (unsigned long long)as_integer(&value));
    }
}

static void check_both(const char *text)
{
    check(FLOAT4, text, false);
    check(FLOAT8, text, false);
}

static void edges_of_the_range_round_or_are_declined(void **state)
{
    static const char *const texts[] = {
        "0",
        "-0",
        "0e999",
        "-0.000000000000000000000000",
        ".5",
        "5.",
        " +1.e+1 ",
        "1e23",
        "1.7976931348623158e308",
        "1.7976931348623159e308",
        "1e309",
        "2.2250738585072011e-308",
        "2.2250738585072014e-308",
        "2.4703282292062328e-324",
        "2.4703282292062327e-324",
        "1e-400",
        "9999999999999999999e-342",
        "9999999999999999999e-343",
        "3.4028235677973366e38",
        "3.4028235677973367e38",
        "7.0064923216240854e-46",
        "7.0064923216240853e-46",
        "1.00000005960464478",
        "18446744073709551616",
        "0.000000000000000000000012345678901234567",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_both(texts[i]);
}

static void random_digits_match_at_every_power(void **state)
{
    uint64_t seed = 2;
    char text[64];

    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        unsigned long long digits = next_random(&seed) >> (1 + i % 63);
        int spread = i % 2 ? 700 : 60;

        snprintf(text, sizeof text, "%llue%d", digits,
                 (int)(next_random(&seed) % (unsigned)spread) - spread / 2);
        check_both(text);
    }
}

static void printed_doubles_match_at_every_precision(void **state)
{
    uint64_t seed = 3;
    char text[64];

    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t bits = next_random(&seed);
        double value;

        memcpy(&value, &bits, sizeof value);
        snprintf(text, sizeof text, "%.*g", 1 + i % 30, value);
        if (isfinite(value))
            check_both(text);
    }
}

/* An odd number one bit longer than the significand is a tie, also when scaled by 2^k. */
static void ties_go_to_even_and_their_neighbours_do_not(void **state)
{
    const uint64_t limit = UINT64_C(1000000000000000000);
    uint64_t seed = 4;
    char text[64];

    (void)state;
    for (int i = 0; i < ROUNDS / 3; i++) {
        int bits = i % 2 ? 25 : 54, power = 0;
        uint64_t tie = next_random(&seed) >> (64 - bits) | UINT64_C(1) << (bits - 1) | 1;
        bool halve = next_random(&seed) % 2;

        for (uint64_t steps = next_random(&seed) % 20; steps > 0 && tie < limit; steps--) {
            tie *= halve ? 5 : 2;
            power -= halve;
        }
        for (; tie % 10 == 0; tie /= 10)
            power++;
        for (unsigned long long digits = tie - 1; digits <= tie + 1; digits++) {
            snprintf(text, sizeof text, "%llue%d", digits, power);
            check_both(text);
        }
    }
}

static void long_numbers_near_a_tie_are_right_or_declined(void **state)
{
    uint64_t seed = 5;
    char text[160];

    (void)state;
    for (int i = 0; i < ROUNDS / 3; i++) {
        uint32_t bits[2] = {(uint32_t)(next_random(&seed) % 0x7f7fffff)};
        float neighbours[2];
        int precision = 1 + i % 120;

        bits[1] = bits[0] + 1;
        memcpy(neighbours, bits, sizeof neighbours);
        snprintf(text, sizeof text, "%.*g", precision, ((double)neighbours[0] + neighbours[1]) / 2);
        check(FLOAT4, text, precision > 19);
    }
}

static void words_and_malformed_numbers(void **state)
{
    (void)state;
    expect_hex(FLOAT8, "NaN", "7ff8000000000000");
    expect_hex(FLOAT8, "Infinity", "7ff0000000000000");
    expect_hex(FLOAT8, "-1.5", "bff8000000000000");
    expect_hex(FLOAT4, "nan", "7fc00000");
    expect_hex(FLOAT4, "-inf", "ff800000");
    expect_hex(FLOAT4, "1", "3f800000");
    EXPECT_DECLINED(FLOAT8, "", ".", "-", "1e", "1e-", ".e1", "1..", "0x1p3", "-nan", "nan(1)",
                    "in");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_holds_the_leading_bits_of_each_power),
        cmocka_unit_test(edges_of_the_range_round_or_are_declined),
        cmocka_unit_test(random_digits_match_at_every_power),
        cmocka_unit_test(printed_doubles_match_at_every_precision),
        cmocka_unit_test(ties_go_to_even_and_their_neighbours_do_not),
        cmocka_unit_test(long_numbers_near_a_tie_are_right_or_declined),
        cmocka_unit_test(words_and_malformed_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
