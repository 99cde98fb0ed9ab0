/* pg_restore's --filter: lines of "include" or "exclude", a type of object, and a name. */
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/dump/options.h"
#include "formats/stream/input.h"
#include "formats/stream/stream.h"

#define SIZE_LIMIT (64 * 1000 * 1000)
#define BLANKS " \t\r\f\v"

typedef struct word {
    const char *text;
    size_t length;
} word;

static word read_word(const char **at)
{
    word found = {*at + strspn(*at, BLANKS), 0};

    found.length = strcspn(found.text, BLANKS "\n");
    *at = found.text + found.length;
    return found;
}

static bool word_is(word w, const char *text)
{
    return w.length == strlen(text) && strncasecmp(w.text, text, w.length) == 0;
}

static int choose_list(text_list **out, dump_options *opts, const char **at, error *err)
{
    word verb = read_word(at), type = read_word(at);
    const struct {
        const char *type;
        text_list *included, *excluded;
    } lists[] = {
        {"schema", &opts->schemas, &opts->excluded_schemas},
        {"table", &opts->tables, NULL},
        {"index", &opts->indexes, NULL},
        {"function", &opts->functions, NULL},
        {"trigger", &opts->triggers, NULL},
    };

    *out = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (word_is(type, lists[i].type))
            *out = word_is(verb, "include") ? lists[i].included : lists[i].excluded;
    if (!word_is(verb, "include") && !word_is(verb, "exclude"))
        return error_set(err, "a rule must begin with \"include\" or \"exclude\"");
    if (*out)
        return 0;
    error_set(err, "a restore can't %.7s objects of the type \"%.*s\"", verb.text, (int)type.length,
              type.text);
    return error_hint(err,
                      "it can include a schema, table, index, function or trigger, and exclude "
                      "a schema");
}

/* The quotes are kept, as they are in the types of a function's arguments in an archive. */
static int read_quoted(buffer *name, const char **at, error *err)
{
    buffer_putc(name, *(*at)++);
    for (char c; (c = **at) != '"'; (*at)++) {
        if (c == '\0')
            return error_set(err, "a quote is never closed");
        if (c == '\\' && ((*at)[1] == 'n' || (*at)[1] == '\\'))
            buffer_putc(name, *++*at == 'n' ? '\n' : '\\');
        else if (c != '\r')
            buffer_putc(name, c);
    }
    buffer_putc(name, *(*at)++);
    return 0;
}

/* Spaces become those that the server writes in a function's arguments. */
static int read_name(buffer *name, const char **at, error *err)
{
    bool after_word = false;

    for (;;) {
        size_t blanks = strspn(*at, BLANKS);
        char c = *(*at += blanks);
        bool is_punctuation = strchr(",.()", c) != NULL;

        if (c == '\0' || c == '\n' || c == '#')
            return name->length ? 0 : error_set(err, "the rule has no name");
        if (blanks && after_word && !is_punctuation)
            buffer_putc(name, ' ');
        after_word = !is_punctuation;
        if (c == '"') {
            if (read_quoted(name, at, err))
                return -1;
            continue;
        }
        buffer_putc(name, *(*at)++);
        if (c == ',')
            buffer_putc(name, ' ');
    }
}

/* Quotes around a whole name aren't part of it. */
static void unquote(buffer *name)
{
    size_t kept = 0;

    if (name->length < 2 || name->data[0] != '"' || name->data[name->length - 1] != '"')
        return;
    for (size_t i = 1; i + 1 < name->length; i++)
        if (name->data[i] == '"' && (name->data[++i] != '"' || i + 1 == name->length))
            return;
    for (size_t i = 1; i + 1 < name->length; i++) {
        name->data[kept++] = name->data[i];
        i += name->data[i] == '"';
    }
    name->length = kept;
}

static int read_rule(dump_options *opts, arena *memory, const char **at, error *err)
{
    buffer name = {0};
    text_list *list;
    int status = -1;

    if (!choose_list(&list, opts, at, err) && !read_name(&name, at, err) &&
        !buffer_check(&name, err)) {
        unquote(&name);
        text_list_add(list, memory, arena_text(memory, buffer_text(&name)));
        status = arena_check(memory, err);
    }
    buffer_free(&name);
    return status;
}

static int read_rules(dump_options *opts, arena *memory, const char *text, error *err)
{
    for (const char *at = text; *(at += strspn(at, BLANKS "\n")); at += strcspn(at, "\n")) {
        const char *start = at;

        if (*at == '#' || read_rule(opts, memory, &at, err) == 0)
            continue;
        err->line = 1;
        for (; text < start; text++)
            err->line += *text == '\n';
        return -1;
    }
    return 0;
}

static int read_file(buffer *text, const char *path, int stop_fd, error *err)
{
    stream *in;
    int status = stream_open_file(&in, path, stop_fd, err);

    while (status == 0 && !in->ended && text->length <= SIZE_LIMIT)
        status = stream_fill(text, in, 65536, err);
    stream_close(in);
    if (status == 0 && (text->length > SIZE_LIMIT || strlen(buffer_text(text)) != text->length))
        return error_set(err, "\"%s\" isn't a file of filter rules", path);
    return status;
}

int dump_options_read_filter(dump_options *opts, arena *memory, const char *path, int stop_fd,
                             error *err)
{
    buffer text = {0};
    int status = read_file(&text, path, stop_fd, err);

    if (status == 0 && read_rules(opts, memory, buffer_text(&text), err))
        status = error_at(err, input_name(path), err->line);
    buffer_free(&text);
    return status;
}
