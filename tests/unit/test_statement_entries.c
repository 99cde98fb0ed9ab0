/* statement_classify() against the tables of contents that five versions of pg_dump wrote. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "formats/dump/archive/archive.h"

static bool is_among(const char *type, const char *const *types)
{
    while (*types && strcmp(*types, type) != 0)
        types++;
    return *types != NULL;
}

static bool is_tag(const char *tag, const statement *s, arena *memory)
{
    const char *name = s->object.name, *table = s->table.name;

    return name && (strcmp(tag, name) == 0 ||
                    (table && (strcmp(tag, arena_printf(memory, "%s %s", table, name)) == 0 ||
                               strcmp(tag, arena_printf(memory, "%s %s", name, table)) == 0)));
}

/* An entry's first statement is the one that gives it its type and its tag. */
static void check_first(const archive_entry *entry, const statement *s, arena *memory)
{
    /* These have another object's type, or a section that depends on more than their text. */
    static const char *const unlike[] = {"ACL",      "COMMENT",    "BLOB",       "STATISTICS DATA",
                                         "ENCODING", "STDSTRINGS", "SEARCHPATH", NULL};

    if (is_among(entry->type, unlike))
        return;
    assert_string_equal(s->type, entry->type);
    assert_int_equal(s->section, entry->section);
    if (!is_tag(entry->tag, s, memory))
        fail_msg("%s %s was named %s", entry->type, entry->tag, s->object.name);
    if (s->object.schema)
        assert_string_equal(s->object.schema, entry->schema);
}

/* Returns the number of statements. */
static size_t check_text(const archive_entry *entry, const char *text)
{
    const sql_context context = {0};
    size_t count = 0, start, end;

    for (; text && (end = statement_find(&start, text, strlen(text), &context)) > start; count++) {
        arena memory = {0};
        statement s;

        statement_classify(&s, &memory, text + start, end - start, &context);
        /* A view's held-back query is a barrier by design. */
        if (s.kind == STATEMENT_SESSION ||
            (s.kind == STATEMENT_OTHER && !strstr(entry->tag, "_RETURN")))
            fail_msg("not recognised: %.*s", (int)(end - start), text + start);
        if (count == 0 && text == entry->create)
            check_first(entry, &s, &memory);
        arena_free(&memory);
        text += end;
    }
    return count;
}

static void check_archive(const char *path)
{
    error err = {0};
    stream *in;
    archive *ar;
    size_t count = 0;

    assert_int_equal(stream_open_file(&in, path, -1, &err), 0);
    assert_int_equal(archive_open_stream(&ar, in, -1, &err), 0);

    const archive_header *header = archive_describe(ar);

    for (size_t i = 0; i < header->entry_count; i++) {
        const archive_entry *entry = &header->entries[i];

        /* That one holds a list of numbers, not SQL. */
        if (strcmp(entry->type, "BLOB METADATA") != 0)
            count += check_text(entry, entry->create) + check_text(entry, entry->drop) +
                     check_text(entry, entry->copy);
    }
    assert_true(count > header->entry_count);
    archive_close(ar);
}

static void each_statement_is_classified_as_its_entry_is(void **state)
{
    (void)state;
    check_archive("tests/fixtures/pg96/custom.dump");
    check_archive("tests/fixtures/pg10/custom.dump");
    check_archive("tests/fixtures/pg13/custom.dump");
    check_archive("tests/fixtures/pg16/custom.dump");
    check_archive("tests/fixtures/pg18/custom.dump");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_statement_is_classified_as_its_entry_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
