#include "loader/restore/exec/spans.h"

#include <string.h>

#include "formats/base/clock.h"

/* Less than this is left to the span that follows. */
#define NOTABLE_SECONDS 0.001

static const char planning[] = "reading the dump and planning";

void spans_note_planning(session *s)
{
    if (s->trail.connection == 0 && clock_now() - s->trail.since > NOTABLE_SECONDS)
        trail_mark(&s->trail, SPAN_OWN, planning, 0);
}

/* However short, this span is kept: the tasks that it released point into it. */
void spans_note_wait(session *s, double since, span_cause woken)
{
    trail_mark_at(&s->trail, since, SPAN_OWN, planning, 0);
    trail_resume(&s->trail, clock_now(), woken);
}

void spans_note_items(session *s, item *const *items, size_t count)
{
    size_t counts[SPAN_KINDS] = {0};
    const item *typical = items[0];
    buffer name = {0};

    for (size_t i = 0; i < count; i++)
        if (++counts[items[i]->work] > counts[typical->work])
            typical = items[i];
    if (typical->object)
        charset_append_utf8(&name, typical->state->charset, typical->object,
                            strlen(typical->object));
    trail_mark(&s->trail, typical->work, buffer_text(&name), count);
    buffer_free(&name);
}
