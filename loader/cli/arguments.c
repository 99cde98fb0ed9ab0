/*
 * getopt_long() would accept abbreviations, which a later flag could break. No error here shows a
 * value or more than a flag's name, because a mistyped argument may hold a password.
 */
#include "loader/cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/edit_distance.h"
#include "loader/cli/log.h"
#include "pghaul.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

typedef struct argument_parser {
    arguments *out;
    char **rest; /* ends with NULL */
} argument_parser;

/* Finds the known word that a wrong one was most likely meant to be. */
typedef struct guess {
    const char *word;
    size_t length;
    const char *best;
    size_t distance;
} guess;

static edit_word word_of(const char *text, size_t length)
{
    edit_word word = {.length = length};

    for (size_t i = 0; i < length; i++)
        word.characters[i] = (unsigned char)text[i];
    return word;
}

static void consider(guess *g, const char *known)
{
    size_t length = strlen(known);

    if (g->length > EDIT_WORD_LIMIT || length > EDIT_WORD_LIMIT)
        return;

    bool abbreviated = g->length >= 3 && strncmp(known, g->word, g->length) == 0;
    size_t distance =
        abbreviated ? 0 : edit_distance(word_of(g->word, g->length), word_of(known, length));
    if (distance <= (g->length > 5 ? 2U : 1U) && (!g->best || distance < g->distance)) {
        g->best = known;
        g->distance = distance;
    }
}

static int unknown_command(const char *word)
{
    guess g = {.word = word, .length = strlen(word)};
    const pghaul_command *command;

    for (size_t i = 0; (command = pghaul_command_at(i)); i++)
        consider(&g, command->name);
    if (*word == '-' || word[strspn(word, WORD_CHARACTERS)])
        log_message("error", "the first argument must be a command");
    else
        log_message("error", "unknown command \"%s\"", word);
    if (!g.best)
        return log_see_help(NULL);
    log_message("hint", "did you mean \"%s\"?", g.best);
    return PGHAUL_USAGE;
}

static int unknown_flag(const char *command, const char *name)
{
    guess g = {.word = name, .length = strspn(name, WORD_CHARACTERS)};
    const pghaul_option *option;

    for (size_t i = 0; (option = pghaul_option_at(command, i)); i++)
        consider(&g, option->name);
    consider(&g, "help");
    consider(&g, "version");
    log_message("error", "unknown option --%.*s", (int)g.length, name);
    if (!g.best)
        return log_see_help(command);
    log_message("hint", "did you mean --%s?", g.best);
    return PGHAUL_USAGE;
}

static const pghaul_option *find_name(const char *command, const char *name, size_t length)
{
    const pghaul_option *option;

    for (size_t i = 0; (option = pghaul_option_at(command, i)); i++) {
        if (strlen(option->name) == length && memcmp(option->name, name, length) == 0)
            break;
    }
    return option;
}

static const pghaul_option *find_letter(const char *command, char letter)
{
    const pghaul_option *option;

    for (size_t i = 0; (option = pghaul_option_at(command, i)); i++) {
        if (option->letter == letter)
            break;
    }
    return option;
}

static void add(argument_parser *p, const char *name, const char *value)
{
    p->out->items[p->out->count++] = (argument){name, value};
}

static int add_option(argument_parser *p, const pghaul_option *option, const char *value)
{
    if (option->argument && !value) {
        if (!*p->rest) {
            log_message("error", "--%s needs a value", option->name);
            return log_see_help(p->out->command);
        }
        value = *p->rest++;
    }
    add(p, option->name, value);
    return PGHAUL_OK;
}

static int parse_long(argument_parser *p, const char *text)
{
    size_t length = strcspn(text, "=");
    const pghaul_option *option = find_name(p->out->command, text, length);

    if (!option)
        return unknown_flag(p->out->command, text);
    return add_option(p, option, text[length] ? text + length + 1 : NULL);
}

static int parse_letters(argument_parser *p, const char *letters)
{
    for (; *letters; letters++) {
        const pghaul_option *option = find_letter(p->out->command, *letters);

        if (option && option->argument)
            return add_option(p, option, letters[1] ? letters + 1 : NULL);
        if (option) {
            add(p, option->name, NULL);
        } else if (*letters == '?') {
            p->out->help = true;
        } else if (*letters == 'V') {
            p->out->version = true;
        } else {
            log_message("error", "unknown option -%c",
                        *letters > ' ' && *letters <= '~' ? *letters : '?');
            return log_see_help(p->out->command);
        }
    }
    return PGHAUL_OK;
}

static bool take_program_flag(arguments *out, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0)
        out->help = true;
    else if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        out->version = true;
    else
        return false;
    return true;
}

static int parse_after_command(argument_parser *p)
{
    bool only_files = false;
    int code = PGHAUL_OK;

    while (code == PGHAUL_OK && *p->rest && !p->out->help && !p->out->version) {
        const char *word = *p->rest++;

        if (only_files || word[0] != '-' || word[1] == '\0')
            add(p, NULL, word);
        else if (strcmp(word, "--") == 0)
            only_files = true;
        else if (!take_program_flag(p->out, word))
            code = word[1] == '-' ? parse_long(p, word + 2) : parse_letters(p, word + 1);
    }
    return code;
}

static bool is_command(const char *word)
{
    const pghaul_command *command;

    for (size_t i = 0; (command = pghaul_command_at(i)); i++) {
        if (strcmp(command->name, word) == 0)
            return true;
    }
    return false;
}

int arguments_parse(arguments *out, int argc, char **argv)
{
    size_t most = 0;

    *out = (arguments){0};
    if (argc < 2) {
        log_message("error", "no command was given");
        return log_see_help(NULL);
    }
    if (take_program_flag(out, argv[1]))
        return PGHAUL_OK;
    if (!is_command(argv[1]))
        return unknown_command(argv[1]);
    out->command = argv[1];

    /* Each letter of a word like -cv can be an option. */
    for (int i = 1; i < argc; i++)
        most += argv[i][0] == '-' ? strlen(argv[i]) : 1;
    out->items = calloc(most, sizeof *out->items);
    if (!out->items) {
        log_message("error", "out of memory");
        return PGHAUL_FAILED;
    }
    return parse_after_command(&(argument_parser){.out = out, .rest = argv + 2});
}

bool arguments_has(const arguments *args, const char *name)
{
    for (size_t i = 0; i < args->count; i++) {
        if (args->items[i].name && strcmp(args->items[i].name, name) == 0)
            return true;
    }
    return false;
}

void arguments_free(arguments *args)
{
    free(args->items);
    *args = (arguments){0};
}
