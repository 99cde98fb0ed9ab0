#include "loader/run/span_writer.h"

#include <string.h>

#include "formats/base/clock.h"

span_writer span_writer_begin(run *r, size_t connection)
{
    return (span_writer){r, connection, .since = clock_now(), .cause.kind = CAUSE_ALL};
}

void span_writer_mark_at(span_writer *spans, double end, span_kind kind, const char *name,
                         uint64_t count)
{
    timeline_span piece = {kind, spans->cause, spans->since, end, .count = count};
    size_t length = strnlen(name, sizeof piece.name - 1);

    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    memcpy(piece.name, name, length);

    result *res = run_lock(spans->run);
    if (!res->dry_run)
        timeline_add(&res->timeline, &res->memory, spans->connection, &piece);
    run_unlock(spans->run);
    spans->since = spans->last_end = end;
    spans->cause = (span_cause){.kind = CAUSE_CONNECTION};
}

void span_writer_mark(span_writer *spans, span_kind kind, const char *name, uint64_t count)
{
    span_writer_mark_at(spans, clock_now(), kind, name, count);
}

/* Work that was ready while the connection was still busy had only the connection to wait for. */
void span_writer_resume(span_writer *spans, double start, span_cause ready)
{
    spans->since = start;
    spans->cause = ready.time >= spans->last_end ? ready : (span_cause){.kind = CAUSE_CONNECTION};
}

/* A task with nothing to do leaves no span, and so passes on its own cause. */
span_cause span_writer_cause(const span_writer *spans)
{
    return spans->cause.time > 0 ? spans->cause
                                 : (span_cause){CAUSE_TASK, spans->connection, clock_now()};
}
