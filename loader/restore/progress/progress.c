#include "loader/restore/progress/progress.h"

#include <stdio.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/restore/exec/session.h"

void progress_init(restore_progress *p)
{
    *p = (restore_progress){0};
    pthread_mutex_init(&p->lock, NULL);
}

void progress_free(restore_progress *p)
{
    pthread_mutex_destroy(&p->lock);
    arena_free(&p->memory);
}

int progress_enable(restore_progress *p, size_t connections, error *err)
{
    p->activities = arena_alloc(&p->memory, connections, sizeof(activity));
    p->count = connections;
    return arena_check(&p->memory, err);
}

void progress_set(restore_progress *p, bool *flag, bool value)
{
    pthread_mutex_lock(&p->lock);
    *flag = value;
    pthread_mutex_unlock(&p->lock);
}

planned_work *progress_plan(restore_progress *p, span_kind kind, table_state *table, double weight)
{
    pthread_mutex_lock(&p->lock);

    planned_work *work = p->activities ? arena_alloc(&p->memory, 1, sizeof *work) : NULL;
    if (work) {
        *work = (planned_work){.kind = kind, .table = table, .weight = weight, .next = p->work};
        p->work = work;
    }
    pthread_mutex_unlock(&p->lock);
    return work;
}

void progress_finish(restore_progress *p, planned_work *work)
{
    if (work)
        progress_set(p, &work->is_done, true);
}

void progress_begin(restore_progress *p, const session *s, queued_statement *const *items,
                    size_t count)
{
    const queued_statement *first = items[0];
    activity now = {.since = clock_now(), .kind = first->work};
    buffer name = {0};

    if (!p->activities)
        return;
    if (first->object)
        charset_append_utf8(&name, first->state->charset, first->object, strlen(first->object));
    if (count > 1)
        buffer_printf(&name, " and %zu more", count - 1);
    snprintf(now.object, sizeof now.object, "%s", buffer_text(&name));
    buffer_free(&name);
    now.pid = s->writer.conn->first_pid;
    now.work = count == 1 ? first->planned : NULL;

    pthread_mutex_lock(&p->lock);
    p->activities[s->spans.connection] = now;
    for (size_t i = 0; count > 1 && i < count; i++)
        if (items[i]->planned)
            items[i]->planned->is_done = true;
    pthread_mutex_unlock(&p->lock);
}

void progress_end(restore_progress *p, const session *s)
{
    if (!p->activities)
        return;
    pthread_mutex_lock(&p->lock);

    activity *ended = &p->activities[s->spans.connection];
    double seconds = clock_now() - ended->since;
    if (ended->kind == SPAN_DATA)
        p->data_seconds += seconds;
    if (ended->work) {
        ended->work->seconds = seconds;
        ended->work->is_done = true;
    }
    *ended = (activity){0};
    pthread_mutex_unlock(&p->lock);
}
