/* Compares each sequence with the last setval() that the dump has for it. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/verify/private.h"
#include "loader/verify/query_batch.h"

/* The first token of the next argument, or the end. Each argument is a constant. */
static token next_argument(tokenizer *tokens)
{
    token tok = token_next(tokens);

    while (tok.kind != TOKEN_END && !token_is_symbol(tok, ','))
        tok = token_next(tokens);
    return token_next(tokens);
}

static bool read_value(int64_t *out, dump_iterator *iterator, tokenizer *tokens)
{
    token tok = next_argument(tokens);
    bool is_negative = token_is_symbol(tok, '-');
    const char *digits =
        token_value(&iterator->memory, is_negative ? token_next(tokens) : tok, &iterator->context);
    const char *text = arena_printf(&iterator->memory, "%s%s", is_negative ? "-" : "", digits);
    char *end;

    errno = 0;
    *out = strtoll(text, &end, 10);
    return errno == 0 && end > text && !*end;
}

static bool read_is_called(bool *out, dump_iterator *iterator, tokenizer *tokens)
{
    token tok = next_argument(tokens);
    const char *text = token_value(&iterator->memory, tok, &iterator->context);
    token word = {TOKEN_WORD, text, strlen(text)};

    *out = tok.kind == TOKEN_END || token_is_among(word, "true t yes y on 1");
    return *out || token_is_among(word, "false f no n off 0");
}

void sequences_note(dump_iterator *iterator)
{
    expected_sequence *s =
        expected_get_sequence(&iterator->v->expected, iterator->db,
                              dump_iterator_name(iterator, iterator->step.about.object));
    tokenizer tokens = dump_iterator_tokens(iterator);

    if (!s)
        return;
    s->is_known = read_value(&s->last_value, iterator, &tokens) &&
                  read_is_called(&s->is_called, iterator, &tokens);
}

static subject subject_of(const expected_database *db, const expected_sequence *s)
{
    return (subject){.db = db, .schema = s->name.schema, .name = s->name.name};
}

/* Such rows may have taken their defaults from any sequence, after it was set. */
static bool has_rows_by_hand(const expected_database *db)
{
    for (const expected_table *t = db->first_table; t; t = t->next)
        if (t->is_by_hand)
            return true;
    return false;
}

static void compare(verify_finding *f, const expected_database *db, const batched_query *answer,
                    remark_kind difference)
{
    const expected_sequence *s = answer->subject;
    bool is_called = answer->found.rows != 0;
    int64_t last_value = answer->text ? strtoll(answer->text, NULL, 10) : 0;
    uint64_t unchecked = f->counts[REMARK_UNCHECKED];

    if (strcmp(answer->failure.sqlstate, SQLSTATE_UNDEFINED_TABLE) == 0)
        finding_remark(f, REMARK_DIFFERS, subject_of(db, s), "missing");
    else if (answer->failure.message)
        finding_saved_error(f, subject_of(db, s), &answer->failure);
    else if (!answer->text || last_value != s->last_value || is_called != s->is_called)
        finding_remark(f, difference, subject_of(db, s),
                       "expected %" PRId64 "%s, found %" PRId64 "%s", s->last_value,
                       s->is_called ? "" : " and not yet called", last_value,
                       is_called ? "" : " and not yet called");
    f->checked += unchecked == f->counts[REMARK_UNCHECKED];
}

int sequences_check(verifier *v, const expected_database *db, error *err)
{
    remark_kind difference = has_rows_by_hand(db) ? REMARK_DOUBTFUL : REMARK_DIFFERS;
    double started = clock_now();
    query_batch list = {0};

    for (expected_sequence *s = db->first_sequence; s; s = s->next) {
        if (!s->is_known) {
            finding_remark(&v->sequences, REMARK_UNCHECKED, subject_of(db, s),
                           "the arguments of its setval() are not understood");
            continue;
        }
        buffer_puts(&list.sql, "SELECT is_called::int, last_value FROM ");
        quote_name(&list.sql, s->name.schema);
        buffer_putc(&list.sql, '.');
        quote_name(&list.sql, s->name.name);
        query_batch_add(&list, 1, s);
    }

    int status = query_batch_run(&list, v, db, err);
    for (size_t i = 0; status == 0 && i < list.count; i++)
        compare(&v->sequences, db, &list.items[i], difference);
    query_batch_free(&list);
    v->sequences.seconds += clock_now() - started;
    return status;
}
