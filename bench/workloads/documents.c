/* Support tickets: kilobytes of prose and of JSON, so that most bytes lie inside quotes. */
#include "bench/workloads/columns.h"
#include "bench/workloads/fields.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

/* 2024-01-01, in microseconds since 1970. */
#define FIRST_MOMENT UINT64_C(1704067200000000)

static const char *const common_words[] = {
    "the",   "a",       "to",       "of",      "and",    "we",     "it",      "was",
    "not",   "after",   "when",     "with",    "our",    "order",  "invoice", "parcel",
    "again", "account", "customer", "arrived", "failed", "please", "refund",  "yesterday",
    "can't", "printer", "password", "update",  "screen", "thanks", "shows",   "delivery",
};

static const char *const foreign_words[] = {
    "Größe", "déjà", "señal", "Łódź", "заказ", "τιμή", "注文", "배송", "—", "€", "🙂",
};

static const char *const syllables[] = {
    "an", "ber", "cal", "do",  "es",  "fin", "gra", "hu",   "in", "jo",  "ka", "lem",
    "mi", "nor", "op",  "pre", "qui", "ro",  "sta", "tion", "un", "ver", "wa", "zy",
};

static void put_choice(buffer *out, rng *dice, const char *const *choices, size_t count)
{
    buffer_puts(out, choices[rng_between(dice, 0, count - 1)]);
}

/* Made-up words stand for a language's rare ones. Without them TOAST would compress too well. */
static void put_word(buffer *out, rng *dice)
{
    uint64_t roll = rng_between(dice, 0, 99);

    if (roll < 60)
        put_choice(out, dice, common_words, COUNT_OF(common_words));
    else if (roll < 64)
        put_choice(out, dice, foreign_words, COUNT_OF(foreign_words));
    else if (roll < 67)
        field_digits(out, rng_between(dice, 1, 99999), 1);
    else
        for (uint64_t left = rng_between(dice, 2, 4); left > 0; left--)
            put_choice(out, dice, syllables, COUNT_OF(syllables));
}

/* `quote` and `newline` are those characters as the field must spell them. */
static void put_prose(buffer *out, rng *dice, uint64_t words, const char *quote,
                      const char *newline)
{
    while (words-- > 0) {
        const char *around = rng_between(dice, 0, 59) ? "" : quote;
        uint64_t roll = rng_between(dice, 0, 59);

        buffer_puts(out, around);
        put_word(out, dice);
        buffer_puts(out, around);
        if (words == 0 || roll < 5)
            buffer_putc(out, '.');
        else if (roll < 9)
            buffer_putc(out, ',');
        if (words > 0)
            buffer_puts(out, roll == 0 ? newline : " ");
    }
}

static void put_reply(buffer *out, rng *dice, uint64_t moment)
{
    buffer_puts(out, "{\"\"at\"\": \"\"");
    field_timestamptz(out, moment);
    buffer_puts(out, "\"\", \"\"agent\"\": ");
    field_digits(out, rng_between(dice, 1, 400), 1);
    buffer_puts(out,
                rng_between(dice, 0, 3) ? ", \"\"public\"\": true" : ", \"\"public\"\": false");
    buffer_puts(out, ", \"\"text\"\": \"\"");
    put_prose(out, dice, rng_between(dice, 5, 60), "\\\"\"", "\\n");
    buffer_puts(out, "\"\"}");
}

static void put_thread(buffer *out, rng *dice, uint64_t moment)
{
    buffer_puts(out, "\"{\"\"customer\"\": {\"\"id\"\": ");
    field_digits(out, rng_between(dice, 1, 5000000), 1);
    buffer_puts(out, ", \"\"name\"\": \"\"");
    put_word(out, dice);
    buffer_puts(out, "\"\", \"\"phone\"\": null}, \"\"score\"\": ");
    field_decimal(out, rng_between(dice, 0, 1000), 3);
    buffer_puts(out, ", \"\"replies\"\": [");
    for (uint64_t left = rng_between(dice, 1, 10); left > 0; left--) {
        moment += rng_between(dice, 60, 86400) * 1000000;
        put_reply(out, dice, moment);
        buffer_puts(out, left > 1 ? ", " : "]}\"");
    }
}

static void write_document(buffer *out, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);
    uint64_t moment = FIRST_MOMENT + index * 1000000 + rng_between(&dice, 0, 999999);
    uint64_t longest = rng_between(&dice, 0, 49) ? 600 : 6000;

    column_integer(out, index + 1);
    field_timestamptz(out, moment);
    buffer_putc(out, ',');
    column_words(out, &dice, 20, 80);
    buffer_putc(out, '"');
    put_prose(out, &dice, rng_between(&dice, 50, longest), "\"\"", "\n\n");
    buffer_puts(out, "\",");
    put_thread(out, &dice, moment);
    buffer_putc(out, '\n');
}

const workload documents_workload = {
    .name = "documents",
    .summary = "support tickets: long text and jsonb, with quotes and newlines",
    .kind = WORKLOAD_SHAPE,
    .schema = "CREATE TABLE documents (\n"
              "    id bigint NOT NULL,\n"
              "    opened_at timestamptz NOT NULL,\n"
              "    subject text,\n"
              "    body text,\n"
              "    thread jsonb\n"
              ");\n",
    .rows = 60000,
    .write_row = write_document,
};
