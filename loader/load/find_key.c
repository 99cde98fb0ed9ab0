#include "loader/load/find_key.h"

#include <stdio.h>
#include <string.h>

#include "loader/copy/encode.h"
#include "loader/copy/record_fault.h"
#include "loader/load/input/reader.h"
#include "loader/pg/sqlstate.h"

#define SEARCH_BATCH_BYTES ((uint64_t)1024 * 1024)

/* The server's detail holds `(a, b)=(1, 2)`. */
typedef struct key_search {
    const char *names, *names_end, *values;
    unsigned matches_left;
    size_t fields[32]; /* the server's limit on a key's columns */
    size_t field_count;
    batch batch;
    buffer texts;
} key_search;

static bool find_field(key_search *s, const copy_plan *plan, const char **at)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *info = plan->columns[i].info;
        const char *name = **at == '"' ? info->quoted : info->name;
        const char *end = *at + strlen(name);

        if (!info->is_field && end <= s->names_end && strncmp(*at, name, strlen(name)) == 0 &&
            (end == s->names_end || *end == ',')) {
            s->fields[s->field_count++] = plan->columns[i].field;
            *at = end + 2;
            return true;
        }
    }
    return false;
}

static bool find_fields(key_search *s, const copy_plan *plan)
{
    s->field_count = 0;
    for (const char *at = s->names; at < s->names_end;)
        if (s->field_count == sizeof s->fields / sizeof *s->fields || !find_field(s, plan, &at))
            return false;
    return true;
}

static bool has_key(const key_search *s, const row *r)
{
    const char *at = s->values;

    for (size_t i = 0; i < s->field_count; i++) {
        const char *after = i + 1 < s->field_count ? ", " : ")";
        const field *value = &r->fields[s->fields[i]];
        if (value->kind != FIELD_VALUE || strncmp(at, value->text, value->length) != 0 ||
            strncmp(at + value->length, after, strlen(after)) != 0)
            return false;
        at += value->length + strlen(after);
    }
    return true;
}

static uint64_t search_file(key_search *s, load_file *file, input_context *in)
{
    const input_format *format = input_format_of(&file->source->dialect);
    error ignored;
    row r;

    if (!find_fields(s, file->source->plan))
        return 0;
    while (!atomic_load(&in->run->cancelled) &&
           load_file_next(&s->batch, file, (cut_limit){.bytes = SEARCH_BATCH_BYTES}, &ignored) ==
               0 &&
           s->batch.records &&
           format->start_rows(&in->split, &s->batch, &file->source->dialect, &ignored) == 0) {
        while (format->next_row(&r, &in->split))
            if (source_take_row(file->source, &r, &in->split) &&
                encode_spell_row(&in->split, &s->texts, file->source, &ignored) == 0 &&
                has_key(s, &r) && --s->matches_left == 0)
                return r.line;
    }
    return 0;
}

static void search_files(error *failure, key_search *s, input_context *in)
{
    const input_list *inputs = &in->inputs;

    for (size_t i = 0; i < inputs->count && !failure->line; i++) {
        load_file file;
        error ignored;

        if (!inputs->items[i].can_reopen)
            continue;

        bool is_open = load_file_open(&file, in, &inputs->items[i], &ignored) == 0;
        uint64_t line = is_open ? search_file(s, &file, in) : 0;
        if (line)
            error_at(failure, file.found.name, line);
        load_file_close(&file);
    }
}

void locate_key(error *failure, input_context *in)
{
    bool is_duplicate = strcmp(failure->sqlstate, SQLSTATE_DUPLICATE_KEY) == 0;
    const char *open = strchr(failure->detail, '(');
    const char *middle = open ? strstr(open, ")=(") : NULL;

    /* Only the server knows which of the rows with the key --where has skipped. */
    if (failure->line || !middle || (in->sql && in->sql->where) ||
        !(is_duplicate || strcmp(failure->sqlstate, SQLSTATE_FOREIGN_KEY) == 0))
        return;

    /* The failure has stopped the run, and so its streams. Only a signal is to end the search. */
    run *r = in->run;
    bool is_a_count = r->failure_is_a_count;
    if (!run_reset(r))
        return;

    /* A duplicate is the second row with the key, or else repeats one that is in the table. */
    key_search s = {.names = open + 1, .names_end = middle, .values = middle + 3};
    for (unsigned wanted = is_duplicate ? 2 : 1; wanted && !failure->line; wanted--) {
        s.matches_left = wanted;
        search_files(failure, &s, in);
    }
    if (!failure->column[0])
        snprintf(failure->column, sizeof failure->column, "%.*s", (int)(middle - s.names), s.names);
    buffer_free(&s.batch.data);
    buffer_free(&s.texts);

    error located = *failure;
    run_fail(r, &located);
    r->failure_is_a_count = is_a_count;
}
