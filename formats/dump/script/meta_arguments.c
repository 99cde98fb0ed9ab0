#include "formats/dump/script/meta_arguments.h"

#include <string.h>

#define SPACES " \t\n\r\f\v"

static bool is_space(char c)
{
    return c && strchr(SPACES, c);
}

static bool at_word_end(const command_line *line)
{
    return line->at == line->end || is_space(*line->at) || *line->at == '\\';
}

/* Moves one whole character, so that its second byte is never taken for punctuation. */
static void take_character(buffer *out, command_line *line)
{
    size_t size = is_lead_byte(line->leads, *line->at) && line->end - line->at > 1 ? 2 : 1;

    if (out)
        buffer_append(out, line->at, size);
    line->at += size;
}

static bool take_if(command_line *line, char c)
{
    bool found = line->at < line->end && *line->at == c;

    line->at += found;
    return found;
}

static int digit_at(const command_line *line, const char *at, int base)
{
    static const char digits[] = "0123456789abcdef";

    for (int i = 0; i < base && at < line->end; i++)
        if (*at == digits[i] || (i >= 10 && *at == digits[i] - 'a' + 'A'))
            return i;
    return -1;
}

static char take_code(command_line *line, int base, int most)
{
    int code = 0, digit;

    for (; most && (digit = digit_at(line, line->at, base)) >= 0; most--, line->at++)
        code = code * base + digit;
    return (char)code;
}

static void take_escape(buffer *out, command_line *line)
{
    static const char letters[] = "ntbrf", meanings[] = "\n\t\b\r\f";
    const char *letter = strchr(letters, *line->at);

    if (letter && *letter) {
        buffer_putc(out, meanings[letter - letters]);
        line->at++;
    } else if (digit_at(line, line->at, 8) >= 0) {
        buffer_putc(out, take_code(line, 8, 3));
    } else if (digit_at(line, line->at + 1, 16) >= 0 && take_if(line, 'x')) {
        buffer_putc(out, take_code(line, 16, 2));
    } else {
        take_character(out, line);
    }
}

/* These two begin after the opening quote, and return whether there is a closing one. */
static bool take_single_quoted(buffer *out, command_line *line)
{
    while (line->at < line->end) {
        if (take_if(line, '\'')) {
            if (!take_if(line, '\''))
                return true;
            buffer_putc(out, '\'');
        } else if (line->end - line->at > 1 && take_if(line, '\\')) {
            take_escape(out, line);
        } else {
            take_character(out, line);
        }
    }
    return false;
}

static bool take_with_quotes(buffer *out, command_line *line, char quote)
{
    buffer_putc(out, quote);
    while (line->at < line->end && *line->at != quote)
        take_character(out, line);
    buffer_putc(out, quote);
    return take_if(line, quote);
}

static void take_part(command_argument *arg, buffer *text, command_line *line)
{
    char c = *line->at;

    arg->is_computed |= c == ':' || c == '`';
    if (c == '\'' || c == '"' || c == '`') {
        line->at++;
        line->has_open_quote =
            !(c == '\'' ? take_single_quoted(text, line) : take_with_quotes(text, line, c));
        arg->is_quoted = true;
        arg->plain_tail = 0;
    } else {
        size_t before = text->length;

        take_character(text, line);
        arg->plain_tail += text->length - before;
    }
}

const char *command_line_name(command_line *line)
{
    const char *start = line->at;

    while (!at_word_end(line))
        take_character(NULL, line);
    return arena_slice(line->memory, start, (size_t)(line->at - start));
}

bool command_line_next(command_argument *out, command_line *line)
{
    buffer text = {0};

    *out = (command_argument){0};
    while (line->at < line->end && is_space(*line->at))
        line->at++;
    if (at_word_end(line))
        return false;
    while (!at_word_end(line))
        take_part(out, &text, line);

    line->memory->broken |= text.broken;
    out->length = text.length;
    out->text = arena_alloc(line->memory, text.length + 1, 1);
    if (out->text)
        memcpy(out->text, buffer_text(&text), text.broken ? 0 : text.length);
    buffer_free(&text);
    return out->text && !line->has_open_quote;
}

void command_line_finish(command_line *line)
{
    command_argument extra;

    while (command_line_next(&extra, line))
        continue;
    if (line->end - line->at >= 2 && line->at[0] == '\\' && line->at[1] == '\\')
        line->at += 2;
}

void argument_strip_semicolons(command_argument *arg)
{
    for (; arg->plain_tail && arg->text[arg->length - 1] == ';'; arg->plain_tail--)
        arg->text[--arg->length] = '\0';
}

void argument_unquote_name(command_argument *arg, lead_rule leads)
{
    char *to = arg->text;
    bool in_quotes = false;

    for (const char *from = arg->text; *from; from++) {
        if (*from == '"' && !(in_quotes && from[1] == '"')) {
            in_quotes = !in_quotes;
            continue;
        }
        if (is_lead_byte(leads, *from) && from[1])
            *to++ = *from++;
        else if (*from == '"')
            from++;
        *to++ = *from;
    }
    *to = '\0';
    arg->length = (size_t)(to - arg->text);
}

/* Unescapes a value in place, and returns what follows it; NULL if its quote never closes. */
static char *read_value(char *value)
{
    bool is_quoted = *value == '\'';
    char *from = value + is_quoted, *to = value;

    while (*from && (is_quoted ? *from != '\'' : !is_space(*from))) {
        from += *from == '\\';
        if (*from)
            *to++ = *from++;
    }
    if (is_quoted && !*from)
        return NULL;
    from += *from != '\0';
    *to = '\0';
    return from;
}

bool argument_read_connection(const char **database, const char **user, command_argument *arg)
{
    char *at = arg->text;

    *database = *user = NULL;
    while (*(at += strspn(at, SPACES))) {
        size_t length = strcspn(at, SPACES "=");
        const char **value = length == 6 && memcmp(at, "dbname", 6) == 0 ? database
                             : length == 4 && memcmp(at, "user", 4) == 0 ? user
                                                                         : NULL;

        at += length + strspn(at + length, SPACES);
        if (!value || *at != '=')
            return false;
        at += 1 + strspn(at + 1, SPACES);
        *value = at;
        at = read_value(at);
        if (!at)
            return false;
    }
    return true;
}
