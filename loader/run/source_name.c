#include "loader/run/source_name.h"

#include <string.h>
#include <xxhash.h>

#include "formats/base/bytes.h"
#include "formats/stream/input.h"
#include "loader/remote/url.h"

/* A letter of a shape: so many digits, with a value in this range. */
typedef struct conninfo_field {
    char letter;
    size_t digits;
    long long least, most;
} conninfo_field;

/* The ranges are narrow so that the number of a shard or a customer is seldom taken for a date. */
static const conninfo_field fields[] = {
    {'Y', 4, 1990, 2099}, {'y', 2, 20, 49},
    {'M', 2, 1, 12},      {'D', 2, 1, 31},
    {'W', 2, 1, 53},      {'h', 2, 0, 23},
    {'m', 2, 0, 59},      {'s', 2, 0, 60},
    {'f', 3, 0, 999},     {'U', 10, 1500000000, 2999999999},
};

/* A dash is any separator, and another character stands for itself. The longest match counts. */
static const char *const dates[] = {
    "Y-M-D", "YMD",   "YMDh", "YMDhm", "YMDhms", "YMDhmsf", "D-M-Y", "M-D-Y", "DMY",   "MDY",
    "y-M-D", "D-M-y", "yMD",  "Y-M",   "YM",     "Y-wW",    "U",     "Uf",    "h:m:s", "h:m",
};

/* What may follow a date. A lone pair of digits there is as likely to be a shard as an hour. */
static const char *const times[] = {"-h-m-s", "-h-m", "-hms", "-hm", "th", "-h-m-s-f", "-h-m-s-ff"};
static const char *const zones[] = {"+h:m", "+hm", "+h"};

static const char *match_field(const char *text, const conninfo_field *f)
{
    long long value = 0;

    for (size_t i = 0; i < f->digits; i++, text++) {
        if (!is_digit(*text))
            return NULL;
        value = value * 10 + (*text - '0');
    }
    return value >= f->least && value <= f->most ? text : NULL;
}

static const char *match_letter(const char *text, char letter)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].letter == letter)
            return match_field(text, &fields[i]);
    if (letter == '-')
        return *text && strchr("-_.: Thm", *text) ? text + 1 : NULL;
    return *text == letter || (letter >= 'a' && *text == letter - 'a' + 'A') ? text + 1 : NULL;
}

/* The end of the longest match that doesn't stop inside a number, or else `text`. */
static const char *skip_shape(const char *text, const char *const *shapes, size_t count)
{
    const char *longest = text;

    for (size_t i = 0; i < count; i++) {
        const char *end = text;

        for (const char *letter = shapes[i]; end && *letter; letter++)
            end = match_letter(end, *letter);
        if (end && !is_digit(*end) && end > longest)
            longest = end;
    }
    return longest;
}

static void put_undated(buffer *out, const char *name)
{
    while (*name) {
        const char *end = skip_shape(name, dates, COUNT_OF(dates));

        if (end > name) {
            buffer_putc(out, '*');
            name = skip_shape(skip_shape(end, times, COUNT_OF(times)), zones, COUNT_OF(zones));
            continue;
        }

        size_t length = is_digit(*name) ? strspn(name, "0123456789") : 1;
        buffer_append(out, name, length);
        name += length;
    }
}

/* Moves *end back over the path's last part, and returns that part without its dates. */
static const char *take_last_part(arena *memory, const char *path, size_t *end)
{
    buffer part = {0};

    while (*end && path[*end - 1] == '/')
        --*end;

    size_t stop = *end;
    while (*end && path[*end - 1] != '/')
        --*end;
    put_undated(&part, arena_slice(memory, path + *end, stop - *end));

    const char *text = arena_text(memory, buffer_text(&part));
    memory->broken |= part.broken;
    buffer_free(&part);
    return text;
}

/* In shop/2026-12-24.dump, only the directory says what was dumped. */
static const char *name_file(arena *memory, const char *path)
{
    size_t end = strlen(path);
    const char *name = take_last_part(memory, path, &end);
    bool is_only_a_date = name[0] == '*' && (name[1] == '.' || name[1] == '\0');
    const char *directory = is_only_a_date ? take_last_part(memory, path, &end) : "";

    if (!directory[strspn(directory, ".")])
        return name;
    return arena_printf(memory, "%s/%s", directory, name);
}

static bool names_no_content(const char *path)
{
    return input_is_descriptor(path) || strstr(path, "/proc/self/fd/") == path;
}

/* A table goes by the name given, not the server's, which a run that can't connect never learns. */
void source_name(result *res, const options *opts)
{
    const char *database = res->drill.dump.database;

    if (opts->source || opts->load.table)
        res->source = opts->source ? opts->source : opts->load.table;
    else if (opts->drill.fetch) /* The command may hold a password. */
        res->source =
            arena_printf(&res->memory, "fetch-%08x",
                         (unsigned)XXH32(opts->drill.fetch, strlen(opts->drill.fetch), 0));
    else if ((strcmp(res->command, "load") == 0 && !opts->load.tables) ||
             (opts->inputs.count != 1 && !res->drill.is_physical))
        res->source = NULL;
    else if (names_no_content(opts->inputs.items[0]))
        res->source = database ? database : "stdin";
    else
        res->source = name_file(&res->memory, url_name(&res->memory, opts->inputs.items[0]));
}
