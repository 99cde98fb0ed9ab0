#include "loader/copy/local_time.h"

#include <stdlib.h>

#include "formats/types/encoders.h"
#include "loader/copy/record_fault.h"
#include "loader/pg/time_zone.h"

#define SAMPLE_ROWS 200

typedef struct zone_evidence {
    splitter split;
    buffer scratch;
    bool has_offsets, has_others;
} zone_evidence;

static bool depends_on_zone(const type_tree *type)
{
    for (size_t i = 0; i < type->part_count; i++)
        if (depends_on_zone(&type->parts[i]))
            return true;
    return type->encode == encode_timestamptz;
}

static bool could_use_zone(const copy_plan *plan)
{
    for (size_t i = 0; plan->wire != WIRE_TEXT && i < plan->column_count; i++)
        if (!plan->columns[i].context.zone_is_utc && depends_on_zone(&plan->columns[i].info->shape))
            return true;
    return false;
}

static void weigh_row(zone_evidence *seen, const row *r, const copy_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        const copy_column *column = &plan->columns[i];
        const type_tree *type = &column->info->shape;
        const field *value = &r->fields[column->field];

        if (value->kind != FIELD_VALUE || !depends_on_zone(type))
            continue;
        buffer_clear(&seen->scratch);
        if (compound_append(&seen->scratch, type, value->text, value->length, &column->context))
            seen->has_offsets = true;
        else
            seen->has_others = true;
    }
}

/* Whether the first rows have times that need no zone, and no others. */
static int starts_with_offsets(bool *answer, const numbered_batch *first, error *err)
{
    zone_evidence *seen = calloc(1, sizeof *seen);
    row r;

    if (!seen)
        return error_no_memory(err);

    const input_format *format = input_format_of(&first->from->dialect);
    int status = format->start_rows(&seen->split, &first->batch, &first->from->dialect, err);
    for (int i = 0; status == 0 && i < SAMPLE_ROWS && format->next_row(&r, &seen->split); i++)
        if (source_take_row(first->from, &r, &seen->split))
            weigh_row(seen, &r, first->from->plan);
    *answer = seen->has_offsets && !seen->has_others;
    splitter_free(&seen->split);
    buffer_free(&seen->scratch);
    free(seen);
    return status;
}

int local_time_prepare(time_zone *zone, arena *memory, const batch_source *input, pg_conn *conn,
                       error *err)
{
    const numbered_batch *first = &input->ahead[0];
    bool is_needless = input->ended;

    if (input->ahead_count == 0 || !could_use_zone(first->from->plan))
        return 0;

    /* With no text to fall back on, a guess won't do. */
    if (first->from->plan->wire == WIRE_BINARY)
        is_needless = false;
    else if (!is_needless && starts_with_offsets(&is_needless, first, err))
        return -1;
    return is_needless ? 0 : transitions_learn(zone, memory, conn, err);
}
