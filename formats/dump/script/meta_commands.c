/* psql's backslash commands: the few that are followed, and what refusing each other one takes. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/dump/script/meta_arguments.h"
#include "formats/dump/script/private.h"
#include "formats/sql/token.h"

#define LONGEST_NAME_SHOWN 40

/* Commands that are refused, by what they mean for the rest of the script. */
#define CONNECTING "c connect"
#define BRANCHING "if elif else endif q quit"
#define ENDING_STATEMENT                                                                           \
    "g gx gset gexec gdesc crosstabview watch parse sendpipeline r reset e edit"
#define SENDING_STATEMENT "g gx gset gexec crosstabview watch sendpipeline"

/*
 * These have ordinary arguments, after which the line may go on; so do \d, \l and their kin. With
 * any other name, psql either gives the command the whole line, or throws the line away.
 */
#define ORDINARY                                                                                   \
    "a bind bind_named C cd close_prepared conninfo copyright endpipeline errverbose f flush "     \
    "flushrequest getenv getresults H html i include ir include_relative o out p print password "  \
    "prompt pset qecho s set setenv startpipeline syncpipeline t T timing w write warn x z "       \
    "? " ENDING_STATEMENT

typedef struct meta_command {
    script *from;
    step *out; /* its kind stays STEP_END if the command is no step */
    const char *name;
    const char *source; /* from the name on */
    command_line line;
} meta_command;

static bool is_among(const char *name, const char *names)
{
    size_t length = strlen(name);

    for (const char *at = names; length && (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static void give_text(meta_command *c, step_kind kind, const char *text)
{
    c->out->kind = kind;
    c->out->text = text;
    c->out->length = text ? strlen(text) : 0;
}

/* The arguments are never shown: they may hold a password. */
static void refuse(meta_command *c, const char *why)
{
    give_text(c, STEP_REFUSED,
              arena_printf(&c->from->memory, "the psql command \\%.*s was not run: %s",
                           LONGEST_NAME_SHOWN, c->name, why));
}

/* The refusal is given out first. The next step fails. */
static void end_dump(meta_command *c, const char *why)
{
    error err;

    error_set(&err, "the script can't be followed past \\%s: %s", c->name, why);
    if (!is_among(c->name, CONNECTING))
        error_hint(&err, "run this script with psql");
    err.line = c->out->line;
    script_fail(c->from, &err);
}

static bool is_connection_string(const char *text)
{
    return strchr(text, '=') || strncmp(text, "postgresql://", 13) == 0 ||
           strncmp(text, "postgres://", 11) == 0;
}

/* Its text is NULL where it is missing, or asks for the last connection's value. */
static command_argument next_connect_argument(bool *is_computed, meta_command *c)
{
    command_argument arg;

    if (!command_line_next(&arg, &c->line))
        return (command_argument){0};
    *is_computed |= arg.is_computed;
    argument_strip_semicolons(&arg);
    argument_unquote_name(&arg, c->line.leads);
    if (!arg.is_quoted && (!*arg.text || strcmp(arg.text, "-") == 0))
        arg.text = NULL;
    return arg;
}

/* Returns why the arguments can't be followed, or NULL. */
static const char *read_destination(const char **database, const char **user, meta_command *c)
{
    static const char reuse_option[] = "-reuse-previous=";
    bool is_computed = false, reuses = true;
    command_argument first = next_connect_argument(&is_computed, c);

    if (first.text && strncmp(first.text, reuse_option, strlen(reuse_option)) == 0) {
        if (!parse_boolean(&reuses, first.text + strlen(reuse_option)) || !reuses)
            return "only -reuse-previous=on is followed";
        first = next_connect_argument(&is_computed, c);
    }
    *database = first.text;
    *user = next_connect_argument(&is_computed, c).text;

    const char *host = next_connect_argument(&is_computed, c).text;
    const char *port = next_connect_argument(&is_computed, c).text;
    if (c->line.has_open_quote)
        return "a quote in it is never closed";
    if (host || port)
        return "a script may not choose a host or a port";
    if (first.text && is_connection_string(first.text) &&
        (*user || !argument_read_connection(database, user, &first)))
        return "a connection string may have only the keys dbname and user, and must stand alone";
    if (is_computed)
        return "variables and backquotes are never expanded";
    if ((*database && !**database) || (*user && !**user))
        return "a name in it is empty";
    return NULL;
}

static void follow_connect(meta_command *c)
{
    script *s = c->from;
    dump_info *info = &s->base.info;
    const char *database = NULL, *user = NULL;
    const char *problem = read_destination(&database, &user, c);

    if (problem) {
        refuse(c, problem);
        return;
    }
    give_text(c, STEP_CONNECT, database);
    c->out->user = user;
    session_reset(s);
    if (database && !info->database && !info->is_cluster && strlen(database) < sizeof s->database)
        info->database = memcpy(s->database, database, strlen(database) + 1);
}

static void follow_encoding(meta_command *c)
{
    const charset *set = NULL;
    command_argument name;

    if (command_line_next(&name, &c->line)) {
        argument_strip_semicolons(&name);
        set = charset_find(name.text);
    }
    if (!set || name.is_computed) {
        refuse(c, "it needs the name of an encoding");
        return;
    }
    /* pg_dump's is part of the \connect that comes next, which a script's writer spells anew. */
    if (c->from->for_script && (c->from->comments.in_dump || c->from->comments.in_cluster) &&
        strcmp(set->name, "SQL_ASCII") == 0) {
        c->from->context.leads = set->leads;
        return;
    }
    give_text(c, STEP_SQL,
              arena_printf(&c->from->memory, "SET client_encoding = '%s';", set->name));
    session_follow(c->out, c->from);
}

static void follow_restrict(meta_command *c)
{
    command_argument key;

    if (command_line_next(&key, &c->line))
        argument_strip_semicolons(&key);
    if (!key.length || c->line.has_open_quote) {
        refuse(c, "it needs a key");
        return;
    }
    c->from->comments.restrict_key = strdup(key.text ? key.text : "");
    c->from->memory.broken |= !c->from->comments.restrict_key;
}

/* The key is the whole of the line, as it stands, so that nothing can be smuggled in beside it. */
static void follow_unrestrict(meta_command *c)
{
    char **key = &c->from->comments.restrict_key;
    const char *start = c->line.at, *end = c->line.end;

    while (start < end && strchr(" \t\r\f\v", *start))
        start++;
    while (start < end && strchr(" \t\r\f\v;", end[-1]))
        end--;
    c->line.at = c->line.end;
    if (!*key) {
        refuse(c, "no \\restrict is in force");
    } else if (strlen(*key) != (size_t)(end - start) || memcmp(*key, start, strlen(*key)) != 0) {
        refuse(c, "its key is not the one that \\restrict gave");
    } else {
        free(*key);
        *key = NULL;
    }
}

static void follow_echo(meta_command *c)
{
    bool is_first = true, has_newline = true;
    command_argument word;
    buffer text = {0};

    while (command_line_next(&word, &c->line)) {
        if (is_first && has_newline && !word.is_quoted && strcmp(word.text, "-n") == 0) {
            has_newline = false;
            continue;
        }
        buffer_puts(&text, is_first ? "" : " ");
        buffer_puts(&text, word.text);
        is_first = false;
    }
    buffer_puts(&text, has_newline ? "\n" : "");
    c->from->memory.broken |= text.broken;
    if (c->line.has_open_quote)
        refuse(c, "a quote in it is never closed");
    else
        give_text(c, STEP_ECHO, arena_text(&c->from->memory, buffer_text(&text)));
    buffer_free(&text);
}

static void follow_set(meta_command *c)
{
    command_argument name, part;
    buffer value = {0};
    bool stops = true;

    if (!command_line_next(&name, &c->line) || strcmp(name.text, "ON_ERROR_STOP") != 0) {
        refuse(c, "the only variable that can be set is ON_ERROR_STOP");
        return;
    }
    while (command_line_next(&part, &c->line))
        buffer_puts(&value, part.text);
    c->from->memory.broken |= value.broken;
    if (c->line.has_open_quote || (value.length && !parse_boolean(&stops, buffer_text(&value))))
        refuse(c, "ON_ERROR_STOP must be on or off");
    else
        give_text(c, stops ? STEP_STOP_ON_ERROR : STEP_GO_ON_ERROR, NULL);
    buffer_free(&value);
}

static void follow_unset(meta_command *c)
{
    command_argument name;

    if (command_line_next(&name, &c->line) && !c->line.has_open_quote &&
        strcmp(name.text, "ON_ERROR_STOP") == 0)
        give_text(c, STEP_GO_ON_ERROR, NULL);
    else
        refuse(c, "the only variable that can be unset is ON_ERROR_STOP");
}

static const struct {
    const char *names;
    void (*follow)(meta_command *c);
} followed[] = {
    {CONNECTING, follow_connect},      {"encoding", follow_encoding}, {"restrict", follow_restrict},
    {"unrestrict", follow_unrestrict}, {"echo", follow_echo},         {"set", follow_set},
    {"unset", follow_unset},
};

static bool has_ordinary_arguments(const char *name)
{
    return is_among(name, ORDINARY) || name[0] == 'd' || name[0] == 'l';
}

/* Returns whether the line may go on after the command's arguments. */
static bool follow_or_refuse(meta_command *c)
{
    if (c->from->comments.restrict_key && strcmp(c->name, "unrestrict") != 0) {
        refuse(c, "after \\restrict, only \\unrestrict is allowed");
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(followed); i++) {
        if (is_among(c->name, followed[i].names)) {
            followed[i].follow(c);
            return true;
        }
    }
    if (strcmp(c->name, ".") == 0)
        refuse(c, "it ends the data of a COPY, but no COPY is under way");
    else
        refuse(c, "only \\connect, \\encoding, \\restrict, \\unrestrict, \\echo and "
                  "\\set or \\unset ON_ERROR_STOP are followed");
    return has_ordinary_arguments(c->name);
}

static void contain_copy(meta_command *c)
{
    script *s = c->from;
    size_t length = (size_t)(c->line.end - c->source);
    tokenizer words = tokenizer_start(c->source, length, &s->context);
    token last = token_next(&words);

    s->data_ahead = data_count_copies(c->source, length, &s->context) > 0;
    for (token tok = token_next(&words); tok.kind != TOKEN_END; tok = token_next(&words)) {
        if (token_is_word(last, "from") && token_is_among(tok, "pstdin pstdout"))
            end_dump(c, "what follows may be its data");
        last = tok;
    }
}

/* Sees to it that nothing is run in a sense that it has only because the command wasn't. */
static void contain_refusal(meta_command *c)
{
    script *s = c->from;

    if (is_among(c->name, CONNECTING)) {
        end_dump(c, "the rest would run in the wrong database");
    } else if (is_among(c->name, BRANCHING)) {
        end_dump(c, "psql might not run what follows");
    } else if (strcasecmp(c->name, "copy") == 0) {
        contain_copy(c);
    } else if (is_among(c->name, ENDING_STATEMENT)) {
        if (is_among(c->name, SENDING_STATEMENT))
            s->data_ahead = data_count_copies(buffer_text(&s->text), s->text.length, &s->context);
        script_drop_statement(s);
    }
}

static int pass_newline(script *s, error *err)
{
    const char *data;
    size_t length;

    if (input_peek(&data, &length, &s->input, 1, err))
        return -1;
    input_skip(&s->input, data, length && data[0] == '\n');
    return 0;
}

/*
 * Whoever writes the steps as a script spells each command as a whole line, and adds a \restrict
 * and an \unrestrict with pg_dump's blank lines. So none of that may be left for a remark.
 */
static int pass_spacing(meta_command *c, error *err)
{
    script *s = c->from;
    bool has_blank = c->out->kind == STEP_END && is_among(c->name, "restrict unrestrict") &&
                     !(s->follows_connect && s->comments.restrict_key);

    if (!s->for_script || s->lex.has_begun || c->out->kind == STEP_SQL || c->line.at < c->line.end)
        return 0;
    return pass_newline(s, err) || (has_blank && pass_newline(s, err)) ? -1 : 0;
}

int command_read(bool *is_step, step *out, script *s, error *err)
{
    meta_command c = {.from = s, .out = out};
    const char *text;
    size_t length;

    out->line = input_line(&s->input);
    if (input_hold_line(&text, &length, &s->input, err))
        return -1;

    bool is_whole = text[length - 1] == '\n';
    c.source = text + 1;
    c.line =
        (command_line){c.source, text + length - is_whole, s->context.leads, &s->memory, false};
    c.name = command_line_name(&c.line);
    if (follow_or_refuse(&c))
        command_line_finish(&c.line);
    else
        c.line.at = c.line.end;
    if (out->kind == STEP_REFUSED)
        contain_refusal(&c);

    /* A command that is cut short may name something else. */
    if (arena_check(&s->memory, err) || (!is_whole && header_comments_check_end(s, err)))
        return -1;
    input_skip(&s->input, text, (size_t)(c.line.at - text));
    *is_step = out->kind != STEP_END;
    return pass_spacing(&c, err);
}
