/* What --dry-run prints. */
#include "loader/load/loading.h"

int load_preview(load *ld, error *err)
{
    const copy_plan *plan = ld->intake.last_plan;
    const column_info *text_column = plan_text_column(plan);
    bool in_parts = !ld->is_staging && (ld->crew.commit_size.rows || ld->crew.commit_size.bytes);
    buffer text = {0};

    buffer_printf(&text, "would %sload %s\n", ld->run->options->load.truncate ? "empty and " : "",
                  plan->target);
    buffer_printf(&text, "on %zu connection%s, committing %s, as %s COPY", ld->jobs,
                  ld->jobs == 1 ? "" : "s", in_parts ? "in parts" : "at the end",
                  plan->wire == WIRE_TEXT ? "text" : "binary");
    if (text_column)
        buffer_printf(&text, " because of column %s", text_column->quoted);
    buffer_putc(&text, '\n');
    run_output(ld->run, buffer_text(&text));

    int status = buffer_check(&text, err);
    buffer_free(&text);
    return status;
}
