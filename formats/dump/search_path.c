/* --search-path: replaces the empty search_path that pg_dump sets, in the steps of any dump. */
#include <string.h>

#include "formats/dump/select/edit.h"
#include "formats/dump/sources.h"
#include "formats/dump/step_filter.h"

typedef struct path_filter {
    step_filter base;
    arena memory;
    buffer text;
    statement about;
} path_filter;

static int replace_path(bool *is_kept, step_filter *base, step *st, error *err)
{
    path_filter *self = (path_filter *)base;

    (void)err;
    *is_kept = true;
    if (step_sets(st, "search_path") && st->about.value && !*st->about.value) {
        st->text = buffer_text(&self->text);
        st->length = self->text.length;
        st->about = self->about;
    }
    return 0;
}

static void release(step_filter *base)
{
    path_filter *self = (path_filter *)base;

    arena_free(&self->memory);
    buffer_free(&self->text);
}

/* An E string reads the same whatever standard_conforming_strings is. */
static void write_setting(buffer *sql, const char *list)
{
    buffer_printf(sql, "SELECT pg_catalog.set_config('search_path', %s'",
                  strchr(list, '\\') ? "E" : "");
    for (const char *c = list; *c; c++) {
        if (*c == '\'' || *c == '\\')
            buffer_putc(sql, *c);
        buffer_putc(sql, *c);
    }
    buffer_puts(sql, "', false);");
}

int search_path_apply(dump **d, const dump_options *opts, error *err)
{
    static const step_filter_kind kind = {sizeof(path_filter), replace_path, release};

    if (step_filter_wrap(d, &kind, err))
        return -1;

    path_filter *self = (path_filter *)*d;
    write_setting(&self->text, opts->search_path);

    const char *text = buffer_text(&self->text);
    statement_classify(&self->about, &self->memory, text, self->text.length, &(sql_context){0});
    if (buffer_check(&self->text, err) == 0 && arena_check(&self->memory, err) == 0)
        return 0;
    dump_close(*d);
    *d = NULL;
    return -1;
}
