#include "loader/job/report_formats.h"

#include <string.h>

#include "loader/report/monitoring.h"

int view_named(view_kind *out, const char *name, error *err)
{
    static const char *const names[VIEW_COUNT] = {
        [VIEW_JSON] = "json",
        [VIEW_TEXT] = "text",
        [VIEW_HTML] = "html",
        [VIEW_NAGIOS] = "nagios",
        [VIEW_PROMETHEUS] = "prometheus",
    };

    for (*out = 0; name && *out < VIEW_COUNT; ++*out)
        if (strcmp(name, names[*out]) == 0)
            return 0;
    return error_usage(err, "a result's format must be json, text, html, nagios or prometheus");
}

static int render(buffer *out, const views *all, view_kind kind, error *err)
{
    switch (kind) {
    case VIEW_JSON:
        return all->history ? history_to_json(out, all->history, err)
                            : result_to_json(out, all->result, err);
    case VIEW_HTML:
        return all->history ? history_to_html(out, all->history, err)
                            : result_to_html(out, all->result, err);
    case VIEW_NAGIOS:
        return result_to_nagios(out, all->result, all->is_inconclusive, err);
    case VIEW_PROMETHEUS:
        return result_to_prometheus(out, all->result, err);
    default:
        return result_to_text(out, all->result, err);
    }
}

int views_get(const buffer **out, views *all, view_kind kind, error *err)
{
    buffer *view = &all->made[kind];

    *out = view;
    if (view->data)
        return 0;

    int status = render(view, all, kind, err);
    buffer_text(view);
    if (status == 0 && buffer_check(view, err) == 0)
        return 0;
    buffer_free(view);
    return error_set(err, "could not make the report: %s", err->message);
}

void views_free(views *all)
{
    for (size_t i = 0; i < VIEW_COUNT; i++)
        buffer_free(&all->made[i]);
}
