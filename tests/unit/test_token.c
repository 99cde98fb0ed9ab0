/* Where SQL's tokens end, and what they stand for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "formats/sql/token.h"

#define TEN "0123456789"
#define SIXTY_TWO "ab" TEN TEN TEN TEN TEN TEN

/* `expected` has a letter for each token's kind, then its value, and a bar between tokens. */
static void check_in(sql_context context, const char *sql, const char *expected)
{
    size_t length = strlen(sql);
    char *exact = malloc(length);
    arena memory = {0};
    buffer seen = {0};

    memcpy(exact, sql, length); /* NOLINT(bugprone-not-null-terminated-result) */

    tokenizer from = tokenizer_start(exact, length, &context);

    for (token tok; (tok = token_next(&from)).kind != TOKEN_END;)
        buffer_printf(&seen, "%s%c %s", seen.length ? "|" : "", "-WQSNYB"[tok.kind],
                      token_value(&memory, tok, &context));
    assert_int_equal(token_next(&from).kind, TOKEN_END);
    assert_string_equal(buffer_text(&seen), expected);
    buffer_free(&seen);
    arena_free(&memory);
    free(exact);
}

static void check(const char *sql, const char *expected)
{
    check_in((sql_context){0}, sql, expected);
}

static void only_bare_ascii_is_folded(void **state)
{
    (void)state;
    check("Ab$1 \"A \"\"b\".\xc3\x89T", "W ab$1|Q A \"b|Y .|W \xc3\x89t");
    check("1.5e-3 .5 1_000 2e $1", "N 1.5e-3|N .5|N 1_000|N 2|W e|Y $|N 1");
}

static void comments_nest_and_end_an_operator(void **state)
{
    (void)state;
    check("a/* ' /* */ \" */b+--'\rc*/**/d--", "W a|W b|Y +|W c|Y *|W d");
}

static void a_backslash_escapes_only_where_the_server_lets_it(void **state)
{
    (void)state;
    check("'a\\' 'it''s'", "S a\\|S it's");
    check("e'\\'\\n\\101\\x41\\xg\\u00e9\\U0001F600\\q'", "S '\nAAxg\xc3\xa9\xf0\x9f\x98\x80q");
    check("type'\\'", "W type|S \\");
    check_in((sql_context){.backslash_escapes = true}, "'a\\'b' x'\\' \"\\\"", "S a'b|S \\|Q \\");
}

static void a_string_continues_only_across_a_line(void **state)
{
    (void)state;
    check("E'a' -- '\n '\\'b' 'c'", "S a'b|S c");
    check("\"a\"\n\"b\"", "Q a|Q b");
}

static void unicode_escapes_become_utf8(void **state)
{
    (void)state;
    check("U&\"d\\0061t\\+000061\\\\\"", "Q data\\");
    check("u&'!d83d!de00\\' /**/ UESCAPE '!' x", "S \xf0\x9f\x98\x80\\|W x");
    check("u & 'a'", "W u|Y &|S a");
}

static void a_dollar_quote_ends_at_its_own_tag(void **state)
{
    (void)state;
    check("$$'$a$$ $a$ $A$ $$b$a$ a$$", "S '$a|S  $A$ $$b|W a$$");
}

static void what_never_closes_is_broken(void **state)
{
    (void)state;
    check("a 'b''", "W a|B 'b''");
    check("e'\\'", "B e'\\'");
    check("$a$ $a", "B $a$ $a");
    check("/* /* */", "B /* /* */");
    check("\"", "B \"");
}

static void a_second_byte_is_never_ascii(void **state)
{
    (void)state;
    check_in((sql_context){.leads = LEADS_SHIFT_JIS}, "E'\x95\\' \x83Z\xb1Z E'\xb1\\''",
             "S \x95\\|W \x83Z\xb1z|S \xb1'");
    check_in((sql_context){.leads = LEADS_HIGH}, "E'\xb1\\' \xb1[", "S \xb1\\|W \xb1[");
}

static void a_long_name_is_cut_between_characters(void **state)
{
    (void)state;
    check(SIXTY_TWO "xy", "W " SIXTY_TWO "x");
    check("\"" SIXTY_TWO "\xe2\x82\xac\"", "Q " SIXTY_TWO);
    check("\"" SIXTY_TWO "\"\"y\"", "Q " SIXTY_TWO "\"");
    check("'" SIXTY_TWO "xy'", "S " SIXTY_TWO "xy");
    check_in((sql_context){.leads = LEADS_HIGH}, SIXTY_TWO "\x95Z", "W " SIXTY_TWO);
}

static void a_word_matches_whole_and_unquoted(void **state)
{
    (void)state;
    assert_true(token_is_among((token){TOKEN_WORD, "Temp", 4}, "TEMPORARY TEMP"));
    assert_false(token_is_among((token){TOKEN_WORD, "tem", 3}, "TEMPORARY TEMP"));
    assert_false(token_is_word((token){TOKEN_WORD, "temps", 5}, "TEMP"));
    assert_false(token_is_word((token){TOKEN_QUOTED, "\"temp\"", 6}, "TEMP"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_bare_ascii_is_folded),
        cmocka_unit_test(comments_nest_and_end_an_operator),
        cmocka_unit_test(a_backslash_escapes_only_where_the_server_lets_it),
        cmocka_unit_test(a_string_continues_only_across_a_line),
        cmocka_unit_test(unicode_escapes_become_utf8),
        cmocka_unit_test(a_dollar_quote_ends_at_its_own_tag),
        cmocka_unit_test(what_never_closes_is_broken),
        cmocka_unit_test(a_second_byte_is_never_ascii),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(a_word_matches_whole_and_unquoted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
