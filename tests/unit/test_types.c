/* The encoders other than those of floats and dates, against values worked out separately. */
#include <ctype.h>

#include "tests/unit/test_types.h"

static void only_known_types_and_enums_have_encoders(void **state)
{
    const uint32_t tsquery = 3615, user_type = 16384;

    (void)state;
    assert_true(type_find_encoder(tsquery) == NULL);
    assert_true(type_find_encoder(user_type) == NULL);
    assert_true(type_find_codec(&(type_identity){.oid = user_type, .is_like_text = true}).encode ==
                type_find_encoder(TEXT));
}

static bool has_codec(type_identity type)
{
    type_codec codec = type_find_codec(&type);

    return codec.encode || codec.append;
}

static void versions_whose_two_inputs_differ_have_no_encoder(void **state)
{
    static const int old_servers[] = {0, 130012, 140009, 150004, 160000};
    static const int new_servers[] = {130013, 140010, 150005, 160001, 170000};
    static const char *const old_vectors[] = {"", "dev", "0.3.2", "0.4", "0.4.3"};
    static const char *const new_vectors[] = {"0.4.4", "0.5.0", "0.10.0", "0.8.0.vendor-1", "1.0"};
    type_identity vector = {.oid = 16384, .extension = "vector", .name = "vector"};

    (void)state;
    for (size_t i = 0; i < sizeof old_servers / sizeof *old_servers; i++) {
        assert_false(has_codec((type_identity){.oid = 3614, .server_version = old_servers[i]}));
        assert_true(has_codec((type_identity){.oid = 3614, .server_version = new_servers[i]}));
        vector.extension_version = old_vectors[i];
        assert_false(has_codec(vector));
        vector.extension_version = new_vectors[i];
        assert_true(has_codec(vector));
    }
}

static void integers_of_every_length_round_trip(void **state)
{
    uint64_t seed = 1;
    char text[32];

    (void)state;
    for (int i = 0; i < 5000; i++) {
        int64_t value = (int64_t)(next_random(&seed) >> (1 + i % 63)) * (i % 2 ? -1 : 1);

        snprintf(text, sizeof text, "%lld", (long long)value);
        expect_integer(INT8, text, 8, value);
        if (value >= INT32_MIN && value <= INT32_MAX)
            expect_integer(INT4, text, 4, value);
        else
            EXPECT_DECLINED(INT4, text);
    }
}

static void integers_stop_at_their_limits(void **state)
{
    (void)state;
    expect_hex(INT2, "32767", "7fff");
    expect_hex(INT2, "-32768", "8000");
    expect_hex(INT4, "2147483647", "7fffffff");
    expect_hex(INT4, "-2147483648", "80000000");
    expect_hex(INT8, "9223372036854775807", "7fffffffffffffff");
    expect_hex(INT8, "-9223372036854775808", "8000000000000000");
    expect_hex(OID, "4294967295", "ffffffff");
    EXPECT_DECLINED(INT2, "32768", "-32769");
    EXPECT_DECLINED(INT4, "2147483648", "-2147483649");
    EXPECT_DECLINED(INT8, "9223372036854775808", "-9223372036854775809", "18446744073709551617");
    EXPECT_DECLINED(OID, "4294967296");
}

static void integers_take_only_spellings_common_to_all_versions(void **state)
{
    (void)state;
    expect_hex(INT2, " \t+010\r\n", "000a");
    expect_hex(INT2, "-000000000000000000000000000001", "ffff");
    expect_hex(OID, "0", "00000000");
    EXPECT_DECLINED(INT4, "", " ", "-", "--1", "- 1", "1_000", "0x10", "1.0", "1/", "1:", "1\xb1");
    EXPECT_DECLINED(OID, "", "010", "-1");
}

static void booleans_may_be_abbreviated_unless_ambiguous(void **state)
{
    static const char *const pairs[][2] = {{"t", "f"},   {"1", "0"},       {"TRUE", "False"},
                                           {"Y", "N"},   {" yes", "no "},  {"on", "off"},
                                           {"tr", "of"}, {"true", "false"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        expect_hex(BOOL, pairs[i][0], "01");
        expect_hex(BOOL, pairs[i][1], "00");
    }
    EXPECT_DECLINED(BOOL, "", " ", "o", "2", "10", "truer", "nor", "offf", "\xf4");
}

static void numeric_groups_align_on_the_point(void **state)
{
    (void)state;
    expect_hex(NUMERIC, "1", "00010000000000000001");
    expect_hex(NUMERIC, "-12345.678", "0003000140000003000109291a7c");
    expect_hex(NUMERIC, "0.00001", "0001fffe0000000503e8");
    expect_hex(NUMERIC, "9999999999999999", "0004000300000000270f270f270f270f");
    expect_hex(NUMERIC, "10002000300040005", "000500040000000000010002000300040005");
    expect_hex(NUMERIC, "00000000000000000012.5", "0002000000000001000c1388");
}

static void numeric_keeps_the_scale_of_its_text(void **state)
{
    (void)state;
    expect_hex(NUMERIC, "1.50", "000200000000000200011388");
    expect_hex(NUMERIC, "1.50e1", "0002000000000001000f0000");
    expect_hex(NUMERIC, "15e-1", "000200000000000100011388");
    expect_hex(NUMERIC, "1e1000", "000100fa000000000001");
    expect_hex(NUMERIC, "-0.000", "0000000000000003");
    expect_hex(NUMERIC, "0.00000000000000000000", "0000000000000014");
}

static void numeric_words_and_malformed_numbers(void **state)
{
    (void)state;
    expect_hex(NUMERIC, "NaN", "00000000c0000000");
    expect_hex(NUMERIC, "Infinity", "00000000d0000000");
    expect_hex(NUMERIC, "-inf", "00000000f0000000");
    EXPECT_DECLINED(NUMERIC, "", ".", "-NaN", "1e", "1e+", "e1", "1e1001", "1.2.3", "1_0", "1e 1",
                    "1e18446744073709551617");
}

static void text_of_any_length_is_unchanged(void **state)
{
    char text[100] = "";

    (void)state;
    for (size_t length = 0; length < sizeof text - 1; length++) {
        encoded value = encode(VARCHAR, text, &plain), document = encode(JSONB, text, &plain);

        assert_int_equal(value.length, length);
        assert_memory_equal(value.bytes, text, length);
        assert_int_equal(document.length, length + 1);
        assert_int_equal(document.bytes[0], 1);
        assert_memory_equal(document.bytes + 1, text, length);
        text[length] = (char)(' ' + 2 * length);
    }
    expect_hex(JSON, " 1 ", "203120");
}

static void padding_is_dropped_only_where_the_server_restores_it(void **state)
{
    const type_context five = {.typmod = 5 + 4};

    (void)state;
    expect_hex_in(&five, BPCHAR, " a\t  ", "206109");
    expect_hex_in(&five, BPCHAR, "   ", "");
    expect_hex_in(&five, BPCHAR, "a         b                  ", "6120202020202020202062");
    expect_hex_in(&five, BPCHAR, "\xa4   ", "a420");
    expect_hex_in(&five, VARCHAR, "a ", "6120");
    expect_hex(BPCHAR, "a ", "6120");
}

static void uuids_are_grouped_or_bare(void **state)
{
    const char *bare = "0123456789abcdeffedcba9876543210";

    (void)state;
    expect_hex(UUID, bare, bare);
    expect_hex(UUID, "01234567-89ab-cdef-FEDC-BA9876543210", bare);
    expect_hex(UUID, "{01234567-89ab-cdef-fedc-ba9876543210}", bare);
    EXPECT_DECLINED(UUID, "", "{}", " 0123456789abcdeffedcba9876543210");
    for (size_t i = 0; i < 36; i++) {
        char text[] = "01234567-89ab-cdef-fedc-ba9876543210";

        text[i] = 'g';
        EXPECT_DECLINED(UUID, text);
    }
}

static void hex_takes_its_digits_and_no_other_byte(void **state)
{
    (void)state;
    for (int byte = 1; byte < 256; byte++) {
        for (size_t at = 0; at < 14; at++) {
            char text[] = "\\x0123456789abcd", expected[] = "0123456789abcd";

            text[2 + at] = (char)byte;
            expected[at] = (char)tolower(byte);
            if (isxdigit(byte))
                expect_hex(BYTEA, text, expected);
            else
                EXPECT_DECLINED(BYTEA, text);
        }
    }
    expect_hex(BYTEA, "\\x", "");
    EXPECT_DECLINED(BYTEA, "\\x0", "\\X00");
}

static void bytea_escapes_are_octal_and_ascii(void **state)
{
    (void)state;
    expect_hex(BYTEA, "", "");
    expect_hex(BYTEA, "a\\\\\\000\\3771", "615c00ff31");
    EXPECT_DECLINED(BYTEA, "\\", "\\1", "\\11", "\\400", "\\018", "\\n", "\x95\\101");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_known_types_and_enums_have_encoders),
        cmocka_unit_test(versions_whose_two_inputs_differ_have_no_encoder),
        cmocka_unit_test(integers_of_every_length_round_trip),
        cmocka_unit_test(integers_stop_at_their_limits),
        cmocka_unit_test(integers_take_only_spellings_common_to_all_versions),
        cmocka_unit_test(booleans_may_be_abbreviated_unless_ambiguous),
        cmocka_unit_test(numeric_groups_align_on_the_point),
        cmocka_unit_test(numeric_keeps_the_scale_of_its_text),
        cmocka_unit_test(numeric_words_and_malformed_numbers),
        cmocka_unit_test(text_of_any_length_is_unchanged),
        cmocka_unit_test(padding_is_dropped_only_where_the_server_restores_it),
        cmocka_unit_test(uuids_are_grouped_or_bare),
        cmocka_unit_test(hex_takes_its_digits_and_no_other_byte),
        cmocka_unit_test(bytea_escapes_are_octal_and_ascii),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
