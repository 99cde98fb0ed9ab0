#include "bench/workloads/columns.h"

#include <string.h>

#include "bench/workloads/fields.h"
#include "formats/base/bytes.h"

/* The word with a comma makes about one short comment in ten need quotes. */
static const char *const words[] = {
    "crates", "pallets", "parcels", "invoices", "drums",   "cartons", "orders", "returns",
    "arrive", "wait",    "travel",  "settle",   "stack",   "depart",  "clear",  "rest",
    "early",  "late,",   "gently",  "promptly", "heavy",   "sealed",  "urgent", "spare",
    "beside", "under",   "after",   "the",      "against", "dock.",   "near",   "ledger",
    "at",     "yard",    "fragile", "partial",  "in",      "transit", "among",  "weekly",
};

static const char *pick(rng *dice, const char *const *choices, size_t count)
{
    return choices[rng_between(dice, 0, count - 1)];
}

void column_integer(buffer *row, uint64_t value)
{
    field_digits(row, value, 1);
    buffer_putc(row, ',');
}

void column_hundredths(buffer *row, uint64_t value)
{
    field_decimal(row, value, 2);
    buffer_putc(row, ',');
}

void column_date(buffer *row, uint64_t days)
{
    field_date(row, days);
    buffer_putc(row, ',');
}

void column_text(buffer *row, const char *text)
{
    buffer_puts(row, text);
    buffer_putc(row, ',');
}

void column_choice(buffer *row, rng *dice, const char *const *choices, size_t count)
{
    column_text(row, pick(dice, choices, count));
}

static void put_words(buffer *row, rng *dice, size_t least, size_t most)
{
    size_t wanted = (size_t)rng_between(dice, least, most);
    char text[MAX_WORDS_LENGTH];

    for (size_t length = 0; length < wanted;) {
        for (const char *c = pick(dice, words, COUNT_OF(words)); *c && length < wanted; c++)
            text[length++] = *c;
        if (length < wanted)
            text[length++] = ' ';
    }

    const char *quote = memchr(text, ',', wanted) ? "\"" : "";
    buffer_puts(row, quote);
    buffer_append(row, text, wanted);
    buffer_puts(row, quote);
}

void column_words(buffer *row, rng *dice, size_t least, size_t most)
{
    put_words(row, dice, least, most);
    buffer_putc(row, ',');
}

void column_last_words(buffer *row, rng *dice, size_t least, size_t most)
{
    put_words(row, dice, least, most);
    buffer_putc(row, '\n');
}
