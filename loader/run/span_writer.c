#include "loader/run/span_writer.h"

#include <string.h>

#include "formats/base/clock.h"

trail trail_begin(run *r, size_t connection)
{
    return (trail){r, connection, .since = clock_now(), .cause.kind = CAUSE_ALL};
}

void trail_mark_at(trail *t, double end, span_kind kind, const char *name, uint64_t count)
{
    timeline_span piece = {kind, t->cause, t->since, end, .count = count};
    size_t length = strnlen(name, sizeof piece.name - 1);

    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    memcpy(piece.name, name, length);

    result *res = run_lock(t->run);
    if (!res->dry_run)
        timeline_add(&res->timeline, &res->memory, t->connection, &piece);
    run_unlock(t->run);
    t->since = t->last_end = end;
    t->cause = (span_cause){.kind = CAUSE_CONNECTION};
}

void trail_mark(trail *t, span_kind kind, const char *name, uint64_t count)
{
    trail_mark_at(t, clock_now(), kind, name, count);
}

/* Work that was ready while the connection was still busy had only the connection to wait for. */
void trail_resume(trail *t, double start, span_cause ready)
{
    t->since = start;
    t->cause = ready.time >= t->last_end ? ready : (span_cause){.kind = CAUSE_CONNECTION};
}

/* A task with nothing to do leaves no span, and so passes on its own cause. */
span_cause trail_cause(const trail *t)
{
    return t->cause.time > 0 ? t->cause : (span_cause){CAUSE_TASK, t->connection, clock_now()};
}
