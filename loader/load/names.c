#include "loader/load/names.h"

#include <string.h>

/* The server cuts names shorter than this. */
#define LONGEST_COMPARED 64

#define NO_BREAK_SPACE "\xc2\xa0"

static size_t space_at(const char *text, size_t length)
{
    if (length && (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n'))
        return 1;
    return length >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

void name_trim(buffer *name)
{
    size_t start = 0;
    size_t end = name->length;

    if (end == 0)
        return;
    for (size_t step; (step = space_at(name->data + start, end - start));)
        start += step;
    while (end > start) {
        if (space_at(name->data + end - 1, 1))
            end--;
        else if (end - start >= 2 && space_at(name->data + end - 2, 2) == 2)
            end -= 2;
        else
            break;
    }
    if (start && end - start > 2 && name->data[start] == '"' && name->data[end - 1] == '"') {
        start++;
        end--;
    }
    memmove(name->data, name->data + start, end - start);
    name->length = end - start;
}

/* For the Latin, Greek and Cyrillic alphabets. The locale is not ours to rely on. */
static unsigned lower_case(unsigned c)
{
    if ((c >= 'A' && c <= 'Z') || (c >= 0xc0 && c <= 0xde && c != 0xd7) ||
        (c >= 0x391 && c <= 0x3ab) || (c >= 0x410 && c <= 0x42f))
        return c + 0x20;
    if (c >= 0x400 && c <= 0x40f)
        return c + 0x50;
    if ((c >= 0x100 && c <= 0x12f) || (c >= 0x14a && c <= 0x177))
        return c | 1;
    if ((c >= 0x139 && c <= 0x148) || (c >= 0x179 && c <= 0x17e))
        return c + (c & 1);
    return c;
}

/* The next character as it is compared, or 0 at the end. Longer ones come a byte at a time. */
static unsigned next_folded(const char **name)
{
    const unsigned char *at = (const unsigned char *)*name;
    unsigned c = *at;

    if (c >= 0xc2 && c <= 0xdf && (at[1] & 0xc0) == 0x80) {
        c = (c & 0x1f) << 6 | (at[1] & 0x3f);
        ++*name;
    } else if (c >= 0x80) {
        c += 0x800;
    }
    *name += c != 0;
    return c == ' ' || c == 0xa0 || c == '\n' ? '_' : lower_case(c);
}

bool names_are_alike(const char *a, const char *b)
{
    for (;;) {
        unsigned c = next_folded(&a);

        if (c != next_folded(&b))
            return false;
        if (!c)
            return true;
    }
}

const column_info *name_find_column(const table_info *table, const char *name)
{
    const column_info *found = table_find_column(table, name);

    if (found)
        return found;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!names_are_alike(table->columns[i].name, name))
            continue;
        if (found)
            return NULL;
        found = &table->columns[i];
    }
    return found;
}

static size_t fold(unsigned *out, const char *name)
{
    size_t length = 0;

    while (length < LONGEST_COMPARED && (out[length] = next_folded(&name)))
        length++;
    return length;
}

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

size_t names_distance(const char *a, const char *b)
{
    unsigned x[LONGEST_COMPARED], y[LONGEST_COMPARED];
    unsigned char cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    size_t m = fold(x, a);
    size_t n = fold(y, b);

    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            unsigned best = (unsigned)(i + j);

            if (i && j)
                best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (x[i - 1] != y[j - 1] ? 1U : 0U));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                best = least(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)best;
        }
    return cost[m][n];
}
