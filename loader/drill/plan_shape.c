#include "loader/drill/plan_shape.h"

#include <jansson.h>

static void put_part(buffer *out, const json_t *node, const char *key, const char *before)
{
    const char *text = json_string_value(json_object_get(node, key));

    if (text)
        buffer_printf(out, "%s%s", before, text);
}

/* Jansson limits the depth of what it parses, and so of this. NOLINTNEXTLINE(misc-no-recursion) */
static void put_node(buffer *out, const json_t *node)
{
    const json_t *children = json_object_get(node, "Plans");
    size_t count = json_array_size(children);

    put_part(out, node, "Node Type",
             json_is_true(json_object_get(node, "Parallel Aware")) ? "Parallel " : "");
    put_part(out, node, "Relation Name", " on ");
    put_part(out, node, "Index Name", " using ");
    for (size_t i = 0; i < count; i++) {
        buffer_puts(out, i ? ", " : "(");
        put_node(out, json_array_get(children, i));
    }
    if (count)
        buffer_putc(out, ')');
}

bool plan_shape(buffer *out, const char *explained)
{
    json_t *all = json_loads(explained, 0, NULL);
    const json_t *root = json_object_get(json_array_get(all, 0), "Plan");

    if (root)
        put_node(out, root);
    json_decref(all);
    return root != NULL;
}
