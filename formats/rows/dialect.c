#include "formats/rows/dialect.h"

#include <string.h>

dialect dialect_default(row_format format)
{
    if (format == ROWS_TEXT)
        return (dialect){.format = ROWS_TEXT, .delimiter = '\t', .null = "\\N"};
    return (dialect){.format = ROWS_CSV, .delimiter = ',', .quote = '"', .escape = '"', .null = ""};
}

static int check_character(const char *what, char c, error *err)
{
    if (c == '\n' || c == '\r' || c == '\0' || (unsigned char)c >= 0x80)
        return error_usage(err, "the %s must be one ASCII character, and not a line ending", what);
    return 0;
}

static int check_csv(const dialect *d, error *err)
{
    if (check_character("quote", d->quote, err) || check_character("escape", d->escape, err))
        return -1;
    if (d->delimiter == d->quote)
        return error_usage(err, "the delimiter and the quote must differ");
    if (strchr(d->null, d->quote))
        return error_usage(err, "the quote must not appear in the NULL string");
    return 0;
}

int dialect_check(const dialect *d, error *err)
{
    /* Any of these could be part of a backslash escape. */
    static const char reserved[] = "\\.0123456789abcdefghijklmnopqrstuvwxyzABCDEF";

    if (check_character("delimiter", d->delimiter, err))
        return -1;
    if (strpbrk(d->null, "\r\n"))
        return error_usage(err, "the NULL string must not hold a line ending");
    if (strchr(d->null, d->delimiter))
        return error_usage(err, "the delimiter must not appear in the NULL string");
    if (d->format == ROWS_CSV)
        return check_csv(d, err);
    if (strchr(reserved, d->delimiter))
        return error_usage(err, "the delimiter can't be \"%c\" in text format", d->delimiter);
    return 0;
}

bool dialect_is_plain_text(const dialect *d)
{
    return d->format == ROWS_TEXT && d->delimiter == '\t' && strcmp(d->null, "\\N") == 0 &&
           d->line_end == LINE_END_LF;
}
