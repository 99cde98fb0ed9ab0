#include "formats/dump/step_filter.h"

#include <stdlib.h>

static int relay_next(step *out, dump *d, error *err)
{
    relay *self = (relay *)d;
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
    relay *self;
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

static int relay_preview(dump *d, step_visitor visit, void *context, error *err)
{
    relay *self = (relay *)d;

    return self->inner->preview(self->inner, show_step, &(viewer){self, visit, context}, err);
}

static int relay_list(buffer *out, dump *d, error *err)
{
    dump *inner = ((relay *)d)->inner;

    return inner->list(out, inner, err);
}

static void relay_close(dump *d)
{
    relay *self = (relay *)d;

    dump_close(self->inner);
    self->kind->release(self);
    free(self);
}

int relay_wrap(dump **d, const relay_kind *kind, error *err)
{
    relay *self = calloc(1, kind->size);
    dump *inner = *d;

    *d = NULL;
    if (!self) {
        dump_close(inner);
        return error_no_memory(err);
    }
    self->inner = inner;
    self->kind = kind;
    self->base = (dump){.info = inner->info,
                        .next = relay_next,
                        .preview = inner->preview ? relay_preview : NULL,
                        .list = inner->list ? relay_list : NULL,
                        .close = relay_close};
    *d = &self->base;
    return 0;
}
