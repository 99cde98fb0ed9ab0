#include "loader/job/resume_command.h"

#include <string.h>

#include "loader/job/conninfo.h"
#include "loader/remote/url.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

static bool has_control(const char *word)
{
    while ((unsigned char)*word >= ' ' && *word != 0x7f)
        word++;
    return *word != '\0';
}

/* A message is one line, so a tab or a newline has to be spelt out. */
static void add_word(buffer *line, const char *word)
{
    bool escapes = has_control(word);

    buffer_putc(line, ' ');
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)]) {
        buffer_puts(line, word);
        return;
    }
    buffer_puts(line, escapes ? "$'" : "'");
    for (; *word; word++) {
        if (escapes && ((unsigned char)*word < ' ' || strchr("\x7f\\'", *word)))
            buffer_printf(line, "\\%03o", (unsigned char)*word);
        else if (*word == '\'')
            buffer_puts(line, "'\\''");
        else
            buffer_putc(line, *word);
    }
    buffer_putc(line, '\'');
}

void resume_command_add(buffer *flags, const option_row *row, const char *value)
{
    const char *name = row->about.name;
    buffer safe = {0};

    if (!row->about.group || strcmp(name, "restart") == 0 || strcmp(name, "resume") == 0)
        return;
    buffer_printf(flags, " --%s", name);
    if (strcmp(name, "dbname") == 0) {
        conninfo_without_secrets(&safe, value);
        value = buffer_text(&safe);
    }
    if (value)
        add_word(flags, value);
    buffer_free(&safe);
}

const char *resume_command_finish(arena *memory, buffer *flags, const char *command,
                                  const options *opts)
{
    bool has_dashed = false;

    for (size_t i = 0; i < opts->inputs.count; i++)
        has_dashed |= opts->inputs.items[i][0] == '-' && opts->inputs.items[i][1];
    buffer_puts(flags, has_dashed ? " --resume --" : " --resume");
    for (size_t i = 0; i < opts->inputs.count; i++)
        add_word(flags, url_with_gaps(memory, opts->inputs.items[i]));
    return flags->broken ? NULL : arena_printf(memory, "pghaul %s%s", command, buffer_text(flags));
}
