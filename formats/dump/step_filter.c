#include "formats/dump/step_filter.h"

#include <stdlib.h>

static int step_filter_next(step *out, dump *d, error *err)
{
    step_filter *self = (step_filter *)d;
    const char *compression = d->info.compression;
    bool is_kept = false;
    int status = 0;

    while (status == 0 && !is_kept)
        status =
            dump_next(out, self->inner, err) ? -1 : self->kind->rewrite(&is_kept, self, out, err);
    d->info = self->inner->info;
    if (compression)
        d->info.compression = compression;
    return status;
}

typedef struct viewer {
    step_filter *self;
    step_visitor visit;
    void *context;
} viewer;

static int show_step(const step *seen, void *context, error *err)
{
    const viewer *to = context;
    step changed = *seen;
    bool is_kept;

    if (to->self->kind->rewrite(&is_kept, to->self, &changed, err))
        return -1;
    return is_kept && changed.kind == seen->kind ? to->visit(&changed, to->context, err) : 0;
}

static int step_filter_preview(dump *d, step_visitor visit, void *context, error *err)
{
    step_filter *self = (step_filter *)d;

    return self->inner->preview(self->inner, show_step, &(viewer){self, visit, context}, err);
}

static int step_filter_list(buffer *out, dump *d, error *err)
{
    dump *inner = ((step_filter *)d)->inner;

    return inner->list(out, inner, err);
}

static void step_filter_close(dump *d)
{
    step_filter *self = (step_filter *)d;

    dump_close(self->inner);
    self->kind->release(self);
    free(self);
}

int step_filter_wrap(dump **d, const step_filter_kind *kind, error *err)
{
    step_filter *self = calloc(1, kind->size);
    dump *inner = *d;

    *d = NULL;
    if (!self) {
        dump_close(inner);
        return error_no_memory(err);
    }
    self->inner = inner;
    self->kind = kind;
    self->base = (dump){.info = inner->info,
                        .next = step_filter_next,
                        .preview = inner->preview ? step_filter_preview : NULL,
                        .list = inner->list ? step_filter_list : NULL,
                        .close = step_filter_close};
    *d = &self->base;
    return 0;
}
