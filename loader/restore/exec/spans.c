#include "loader/restore/exec/spans.h"

#include <string.h>

#include "formats/base/clock.h"

/* Less than this is left to the span that follows. */
#define NOTABLE_SECONDS 0.001

static const char planning[] = "reading the dump and planning";

void spans_note_planning(session *s)
{
    if (s->spans.connection == 0 && clock_now() - s->spans.since > NOTABLE_SECONDS)
        span_writer_mark(&s->spans, SPAN_OWN, planning, 0);
}

/* However short, this span is kept: the tasks that it released point into it. */
void spans_note_wait(session *s, double since, span_cause woken)
{
    span_writer_mark_at(&s->spans, since, SPAN_OWN, planning, 0);
    span_writer_resume(&s->spans, clock_now(), woken);
}

void spans_note_items(session *s, queued_statement *const *items, size_t count)
{
    size_t counts[SPAN_KINDS] = {0};
    const queued_statement *typical = items[0];
    buffer name = {0};

    for (size_t i = 0; i < count; i++)
        if (++counts[items[i]->work] > counts[typical->work])
            typical = items[i];
    if (typical->object)
        charset_append_utf8(&name, typical->state->charset, typical->object,
                            strlen(typical->object));
    span_writer_mark(&s->spans, typical->work, buffer_text(&name), count);
    buffer_free(&name);
}
