#include "formats/rows/dialect.h"

#include <string.h>

dialect dialect_default(row_format format)
{
    if (format == ROWS_TEXT)
        return (dialect){.format = ROWS_TEXT, .delimiter = '\t', .null = "\\N"};
    return (dialect){.format = ROWS_CSV, .delimiter = ',', .quote = '"', .escape = '"', .null = ""};
}

char *dialect_delimiter_text(char out[LONGEST_DELIMITER + 1], const dialect *d)
{
    out[0] = d->delimiter;
    memcpy(out + 1, d->delimiter_rest, sizeof d->delimiter_rest);
    return out;
}

static int check_character(const char *what, char c, error *err)
{
    if (c == '\n' || c == '\r' || (unsigned char)c >= 0x80)
        return error_usage(err, "the %s must be one ASCII character, and not a line ending", what);
    return 0;
}

static int check_csv(const dialect *d, const char *delimiter, error *err)
{
    bool is_long = delimiter[1] != '\0';

    if (check_character("quote", d->quote, err) || check_character("escape", d->escape, err))
        return -1;
    if (d->quote && strchr(delimiter, d->quote))
        return error_usage(err, is_long ? "the quote must not appear in the delimiter"
                                        : "the delimiter and the quote must differ");
    if (d->escapes_anywhere && d->escape == d->quote)
        return error_usage(err, "with --escape-anywhere, the escape and the quote must differ");
    if (d->escape && (d->escapes_anywhere || is_long) && strchr(delimiter, d->escape))
        return error_usage(err, "the escape must not appear in the delimiter");
    if (!d->quote && d->escape && !d->escapes_anywhere) {
        error_usage(err, "--escape works inside quotes, and --quote none leaves none");
        return error_hint(err, "add --escape-anywhere");
    }
    return 0;
}

static int check_null(const dialect *d, const char *null, const char *delimiter, error *err)
{
    if (strpbrk(null, "\r\n"))
        return error_usage(err, "the NULL string must not hold a line ending");
    if (strstr(null, delimiter))
        return error_usage(err, "the delimiter must not appear in the NULL string");
    if (d->quote && strchr(null, d->quote))
        return error_usage(err, "the quote must not appear in the NULL string");
    if (d->trims && *null && (strchr(" \t", *null) || strchr(" \t", null[strlen(null) - 1])))
        return error_usage(err, "with --trim, no field can match the NULL string \"%s\"", null);
    return 0;
}

int dialect_check(const dialect *d, error *err)
{
    /* Any of these could be part of a backslash escape. */
    static const char reserved[] = "\\.0123456789abcdefghijklmnopqrstuvwxyzABCDEF";
    char delimiter[LONGEST_DELIMITER + 1];

    if (!*dialect_delimiter_text(delimiter, d) || strpbrk(delimiter, "\r\n"))
        return error_usage(err, "the delimiter must not be empty or hold a line ending");
    if (d->format == ROWS_CSV && check_csv(d, delimiter, err))
        return -1;
    if (check_null(d, d->null, delimiter, err))
        return -1;
    for (size_t i = 0; i < d->other_null_count; i++)
        if (check_null(d, d->other_nulls[i], delimiter, err))
            return -1;
    if (d->format == ROWS_TEXT && strpbrk(delimiter, reserved))
        return error_usage(err, "the delimiter can't be \"%s\" in text format", delimiter);
    return 0;
}

bool dialect_is_plain_text(const dialect *d)
{
    return d->format == ROWS_TEXT && d->delimiter == '\t' && !d->delimiter_rest[0] &&
           strcmp(d->null, "\\N") == 0 && !d->other_null_count && !d->trims && !d->pads &&
           d->line_end == LINE_END_LF;
}
