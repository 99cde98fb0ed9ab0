/* Scripts: where statements end, and psql's backslash commands. */
#include "tests/unit/test_script.h"

static const char *const whole_statements[] = {
    "SELECT 'a;b', 'it''s;', \"c;\"\"d\";",
    "SELECT 'a\\';",
    "SELECT E'a\\';b', e'\\\\', E'x''\\';';",
    "SELECT note'\\';",
    "SELECT 1e'\\';",
    "SELECT E'a'\n'\\';",
    "SELECT $$;$$, $a$;$$;$b$;$a$, $a$$a;$$a$, $_1$;$_1$, $\xc3\xa9$;$\xc3\xa9$;",
    "SELECT a$$, b$c$;",
    "SELECT $1$$;$$, 1$$;$$;",
    "SELECT $a;",
    "SELECT /* ; /* ' */ ; **/ 1 /*/ ; */;",
    "SELECT 1 -- it's ;\n + 2 --;\r;",
    "SELECT 1 +-- ;\n 2 */* ; */ 3 - 4 / 5;",
    "SELECT 1);",
    "- 1;",
    "/ 1;",
    "CREATE RULE r AS ON INSERT TO t DO (SELECT (1); SELECT 2);",
    "CREATE PROCEDURE p() BEGIN ATOMIC SELECT CASE WHEN true THEN 1. END; SELECT 2; END;",
    "create or replace procedure p() begin /* ; */ atomic select (case 1 when 1 then 1 end); end;",
    "CREATE PROCEDURE p() BEGIN ATOMIC SELECT begin, t.end, 1 AS case, \"end\" FROM t; END;",
    "CREATE FUNCTION f() RETURNS int RETURN CASE WHEN true THEN 1 END;",
    "CREATE FUNCTION begin(begin atomic) RETURNS int RETURN 1;",
    "CREATE VIEW v AS SELECT begin atomic FROM t;",
    "BEGIN;",
    "SELECT :a, :'b;', `c`;",
};

static void a_statement_ends_at_its_own_semicolon(void **state)
{
    buffer text = {0}, steps = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(whole_statements); i++) {
        const char *one = whole_statements[i];
        size_t start;

        buffer_clear(&text);
        buffer_clear(&steps);
        buffer_printf(&text, "/* ; */ -- ;\n; %sEND;", one);
        buffer_printf(&steps, "%s|END;|", one);
        expect(buffer_text(&text), buffer_text(&steps));
        assert_int_equal(statement_find(&start, text.data, text.length, &(sql_context){0}),
                         text.length - strlen("END;"));
        assert_int_equal(start, strlen("/* ; */ -- ;\n; "));
    }
    buffer_free(&text);
    buffer_free(&steps);
}

static void space_and_comments_are_no_statement(void **state)
{
    static const char text[] = " \t\f\v;; /* a */ ; -- b";
    size_t start;

    (void)state;
    expect("", "");
    expect(text, "");
    assert_int_equal(statement_find(&start, text, strlen(text), &(sql_context){0}), strlen(text));
    assert_int_equal(start, strlen(text));
}

static void a_last_statement_needs_no_semicolon(void **state)
{
    (void)state;
    expect_lines("A;\n\nB -- c", "1:A;|3:B -- c|");
    expect_lines("A;\nB 'c'", "1:A;|2:B 'c'|");
    expect_lines("A;\n\n/", "1:A;|3:/|");
}

static void lines_are_counted_through_everything(void **state)
{
    (void)state;
    expect_lines("\xef\xbb\xbf"
                 "A;\r\n-- x\r\n/*\r\n*/ B '\r\n';C;\r\n\\echo x\r\n\r\nD;",
                 "1:A;|4:B '\r\n';|5:C;|6:<echo x\n>|8:D;|");
}

static void backslashes_escape_while_strings_do_not_conform(void **state)
{
#define OFF "SET standard_conforming_strings = off;"
    (void)state;
    expect(OFF "\nA '\\';', N'\\';';B B'\\', x'\\', U&'\\';C;",
           OFF "|A '\\';', N'\\';';|B B'\\', x'\\', U&'\\';|C;|");
    expect(OFF "RESET standard_conforming_strings;A '\\';",
           OFF "|RESET standard_conforming_strings;|A '\\';|");
    expect(OFF "RESET ALL;A '\\';", OFF "|RESET ALL;|A '\\';|");
    expect(OFF "\\c\nA '\\';", OFF "|<* as *>|A '\\';|");
    expect("BEGIN;" OFF "ROLLBACK;A '\\';", "BEGIN;|" OFF "|ROLLBACK;|A '\\';|");
    expect("BEGIN;" OFF "COMMIT;ROLLBACK;A '\\'';", "BEGIN;|" OFF "|COMMIT;|ROLLBACK;|A '\\'';|");
}

static void the_second_byte_of_a_character_is_no_backslash(void **state)
{
#define SJIS "SET client_encoding = 'SJIS';"
    (void)state;
    expect(SJIS "A E'\x95\\';B \x95\\;C E'\xb1\\'';",
           SJIS "|A E'\x95\\';|B \x95\\;|C E'\xb1\\'';|");
    expect("\\encoding shift_jis;\nA E'\x95\\';\\echo \x95\\x",
           SJIS "|A E'\x95\\';|<echo \x95\\x\n>|");
    expect(SJIS "-- \x95\nA;", SJIS "|A;|");
    expect(SJIS "\\c\nA E'\x95\\'';", SJIS "|<* as *>|A E'\x95\\'';|");
    expect("\\encoding klingon\n\\encoding\n", "<refused>|<refused>|");
}

static void an_open_quote_or_comment_is_a_cut(void **state)
{
    static const char *const openings[] = {"B 'x",     "B E'x\\",      "B \"x",
                                           "B $a$ $a", "B /* /* */ *", "/* x"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        char text[64];

        snprintf(text, sizeof text, "CREATE TABLE s.t ();\n%s\n\n", openings[i]);
        expect(text, "CREATE TABLE s.t ();|!");
        expect_failure(2, "cut off");
        assert_string_equal(seen.failure.object, "TABLE s.t");
    }
}

static void a_statement_over_the_limit_names_its_first_line(void **state)
{
    static const char text[] =
        "-- a comment may be longer than the limit\nA 3456789;\nB '\n56789';";
    static const char command[] = "\n\\echo 78901";

    (void)state;
    expect_read((reading){.opts.record_limit = 11}, text, strlen(text), "A 3456789;|B '\n56789';|");
    expect_read((reading){.opts.record_limit = 10}, text, strlen(text), "A 3456789;|!");
    expect_failure(3, "longer than the limit of 10 bytes");
    expect_words(seen.failure.hint, "--max-record-size");
    expect_read((reading){.opts.record_limit = 10}, command, strlen(command), "!");
    expect_failure(2, "longer than the limit of 10 bytes");
}

static void a_nul_byte_is_an_error(void **state)
{
    static const struct {
        const char text[16], *steps;
        uint64_t line;
        const char *words;
    } cases[] = {
        {"A;\nB '\0';", "A;|!", 2, "NUL"},        {"A;\n-- \0\nB;", "A;|!", 2, "NUL"},
        {"A;\n\\echo \0\n", "A;|!", 2, "NUL"},    {"\177ELF;\0", "!", 1, "not a dump"},
        {"\xff\xfe-\0-\0\n\0", "!", 1, "UTF-16"}, {"\0-\0-\0\n", "!", 1, "UTF-16"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_read((reading){0}, cases[i].text, sizeof cases[i].text, cases[i].steps);
        expect_failure(cases[i].line, cases[i].words);
    }
}

static void connect_takes_a_database_and_a_user(void **state)
{
    (void)state;
    expect("\\connect Shop\n\\c - joe\n\\c a b - -\n\\c shop;\r\n",
           "<Shop as *>|<* as joe>|<a as b>|<shop as *>|");
    expect("\\c \"My \"\"db\"\"\" 'o''neil'\n\\c \"-\"\n\\c 'a;'\n",
           "<My \"db\" as o'neil>|<- as *>|<a; as *>|");
    expect("\\connect -reuse-previous=on \"dbname='a=\\'b\\\\ \"\":`c'\"\n",
           "<a='b\\ \":`c as *>|");
    expect("\\c 'user = u dbname=d\\\\ b' \\\\ A;", "<d b as u>|A;|");
}

static void nothing_runs_after_a_connect_that_is_refused(void **state)
{
    static const char *const arguments[] = {"d u elsewhere",
                                            "d - - 1",
                                            "\"dbname=d host=elsewhere\"",
                                            "\"dbname=d password=secret\"",
                                            "\"dbname='d\"",
                                            "dbname=d u",
                                            "'postgresql:///d'",
                                            "-reuse-previous=off d",
                                            ":name",
                                            "`name`",
                                            "''",
                                            "\"d"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        char text[64];

        snprintf(text, sizeof text, "A;\n\\connect %s\nB;", arguments[i]);
        expect(text, "A;|<refused>|!");
        expect_failure(2, "wrong database");
        assert_null(strstr(buffer_text(&seen.refusal), "secret"));
    }
}

static void echo_writes_its_words_and_expands_nothing(void **state)
{
    (void)state;
    expect("\\echo a  'b c''d\\n\\x41\\101\\q' \"x y\"\"z\"w ab'c d'e; \\\\ A;",
           "<echo a b c'd\nAAq \"x y\"\"z\"w abc de;\n>|A;|");
    expect("\\echo -n -n a \\echo '-n'\n\\echo", "<echo -n a>|<echo -n\n>|<echo \n>|");
    expect("\\echo :USER `a  b`", "<echo :USER `a  b`\n>|");
    expect("\\echo 'open\nA;", "<refused>|A;|");
    expect("A \\echo b\nC;", "<echo b\n>|A \nC;|");
}

static void only_on_error_stop_can_be_set(void **state)
{
    (void)state;
    expect("\\set ON_ERROR_STOP\n\\set ON_ERROR_STOP 1\n\\set ON_ERROR_STOP 'On'\n",
           "<stop>|<stop>|<stop>|");
    expect("\\set ON_ERROR_STOP off\n\\set ON_ERROR_STOP f\n", "<go on>|<go on>|");
    expect("\\unset ON_ERROR_STOP\n\\unset other\n\\unset\n", "<go on>|<refused>|<refused>|");
    expect("\\set ON_ERROR_STOP o\n\\set on_error_stop on\n\\set\n",
           "<refused>|<refused>|<refused>|");
}

static void restrict_refuses_all_but_its_own_key(void **state)
{
    (void)state;
    expect("\\restrict k\nA;\n\\unrestrict k\r\n\\echo a", "A;|<echo a\n>|");
    expect("\\restrict k\n\\echo a\n\\restrict j\n\\unrestrict j\n\\unrestrict 'k'\n\\unrestrict k",
           "<refused>|<refused>|<refused>|<refused>|");
    expect("\\restrict k\n\\c d\nA;\n\\unrestrict k\n", "<refused>|!");
    expect("\\unrestrict k\n\\restrict\n", "<refused>|<refused>|");
    expect("\\restrict k\nA;\nB", "A;|!");
    expect_failure(3, "\\unrestrict");
}

static void other_commands_are_refused_by_name(void **state)
{
    static const char *const commands[] = {"\\!",   "\\i", "\\copy", "\\gexec",
                                           "\\set", "\\.", "\\N"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char text[64];

        snprintf(text, sizeof text, "A;\n%s secret; B;\nC;", commands[i]);
        expect_lines(text, "1:A;|2:<refused>|3:C;|");
        expect_words(buffer_text(&seen.refusal), commands[i]);
        assert_null(strstr(buffer_text(&seen.refusal), "secret"));
    }
    expect("\\x on \\\\ A;\n\\! a \\\\ B;\n\\bogus \\\\ C;\n", "<refused>|A;|<refused>|<refused>|");
}

static void a_statement_that_a_refused_command_would_send_is_dropped(void **state)
{
    (void)state;
    expect("DELETE FROM t \\g\nA;", "<refused>|A;|");
    expect("SELECT (1\n\\gset\nA;", "<refused>|A;|");
    expect("SELECT 1 \\x \\gexec\nA;", "<refused>|<refused>|A;|");
    expect("DROP TABLE t \\r\n;", "<refused>|");
    expect("A \\x\nB;", "<refused>|A \nB;|");
}

static void what_psql_might_not_run_ends_the_dump(void **state)
{
    (void)state;
    expect("A;\n\\if false\nB;\n\\endif\n", "A;|<refused>|!");
    expect_failure(2, "\\if");
    expect("\\set a 1 \\if :a\nB;\n", "<refused>|<refused>|!");
    expect("\\q\nB;\n", "<refused>|!");
    expect("\\copy t from pstdin\nB;\n", "<refused>|!");
}

static void the_data_of_a_refused_copy_is_not_sql(void **state)
{
    (void)state;
    expect_lines("\\COPY t (a) FROM STDIN csv\nA;'\n\\.\nB;", "1:<refused>|4:B;|");
    expect("COPY t FROM stdin \\g\nA;\n\\.\nB;", "<refused>|B;|");
    expect("COPY t FROM stdin \\; COPY u FROM stdin;\nA;\n\\.\nA;\n\\.\nB;", "<refused>|B;|");
    expect("COPY t ((a)) FROM stdin;\nA;\n\\.\nB;", "<refused>|B;|");
    expect("\\copy t from 'stdin'\n\\copy (select from stdin) to stdout\nB;",
           "<refused>|<refused>|B;|");
    expect("\\copy t from stdin\nA;\n", "<refused>|!");
}

static void an_escaped_semicolon_joins_statements(void **state)
{
    (void)state;
    expect("A\\; B a[1\\:2];C;", "A; B a[1:2];|C;|");
    expect("A\\; CREATE PROCEDURE p() BEGIN ATOMIC B; END;",
           "A; CREATE PROCEDURE p() BEGIN ATOMIC B; END;|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_statement_ends_at_its_own_semicolon),
        cmocka_unit_test(space_and_comments_are_no_statement),
        cmocka_unit_test(a_last_statement_needs_no_semicolon),
        cmocka_unit_test(lines_are_counted_through_everything),
        cmocka_unit_test(backslashes_escape_while_strings_do_not_conform),
        cmocka_unit_test(the_second_byte_of_a_character_is_no_backslash),
        cmocka_unit_test(an_open_quote_or_comment_is_a_cut),
        cmocka_unit_test(a_statement_over_the_limit_names_its_first_line),
        cmocka_unit_test(a_nul_byte_is_an_error),
        cmocka_unit_test(connect_takes_a_database_and_a_user),
        cmocka_unit_test(nothing_runs_after_a_connect_that_is_refused),
        cmocka_unit_test(echo_writes_its_words_and_expands_nothing),
        cmocka_unit_test(only_on_error_stop_can_be_set),
        cmocka_unit_test(restrict_refuses_all_but_its_own_key),
        cmocka_unit_test(other_commands_are_refused_by_name),
        cmocka_unit_test(a_statement_that_a_refused_command_would_send_is_dropped),
        cmocka_unit_test(what_psql_might_not_run_ends_the_dump),
        cmocka_unit_test(the_data_of_a_refused_copy_is_not_sql),
        cmocka_unit_test(an_escaped_semicolon_joins_statements),
    };

    return cmocka_run_group_tests(tests, NULL, forget_transcript);
}
