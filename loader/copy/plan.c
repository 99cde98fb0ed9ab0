#include "loader/copy/plan.h"

#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"

static void add_column(copy_plan *plan, const plan_rules *rules, const column_info *info)
{
    const charset *data = rules->charset ? rules->charset : rules->session_charset;
    type_context context = {
        .typmod = info->typmod,
        .zone_is_utc = rules->zone_is_utc,
        .has_lead_bytes = !data || data->leads != LEADS_NONE,
        .is_utf8 = rules->database_is_utf8 && data && strcmp(data->name, "UTF8") == 0,
        .zone = rules->zone,
    };

    for (size_t at = 0; at < plan->field_count + plan->constant_count; at++) {
        if (plan->fields[at] != info)
            continue;
        plan->in_order = plan->in_order && at == plan->column_count;
        plan->columns[plan->column_count++] = (copy_column){
            .info = info,
            .field = at,
            .encode = info->shape.encode,
            .context = context,
        };
    }
}

static const char *name_target(arena *memory, const copy_plan *plan, const plan_rules *rules)
{
    buffer sql = {0};

    buffer_puts(&sql, rules->staging ? rules->staging : plan->table->name);
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&sql, "%s%s", i ? ", " : " (", plan->columns[i].info->quoted);
    if (plan->column_count && plan->is_numbered)
        buffer_printf(&sql, ", %s", rules->number_column);
    if (plan->column_count && plan->keeps_record)
        buffer_printf(&sql, ", %s", rules->record_column);
    buffer_puts(&sql, plan->column_count ? ")" : "");
    const char *target = arena_text(memory, buffer_text(&sql));
    memory->broken |= sql.broken;
    buffer_free(&sql);
    return target;
}

static int choose_wire(copy_plan *plan, error *err)
{
    const column_info *text_column = plan_text_column(plan);

    if (plan->wire == WIRE_BINARY && text_column) {
        error_set(err, "type %s can't be sent as binary", text_column->type_name);
        error_column(err, text_column->name);
        return error_hint(err, "leave out --wire binary, and it is sent as text");
    }

    /* A COPY can't change its format half way, so a single one has to start as text. */
    if (text_column || plan->column_count == 0 || (plan->one_statement && plan->wire == WIRE_AUTO))
        plan->wire = WIRE_TEXT;
    return 0;
}

int plan_build(const copy_plan **out, arena *memory, const plan_rules *rules,
               const column_info *const *fields, size_t field_count, size_t constant_count,
               error *err)
{
    size_t count = field_count + constant_count;
    const table_info *table = rules->table;
    copy_plan *plan = arena_alloc(memory, 1, sizeof *plan);

    if (!plan)
        return error_no_memory(err);
    *plan = (copy_plan){
        .table = table,
        .columns = arena_alloc(memory, count + 1, sizeof *plan->columns),
        .fields = arena_alloc(memory, count + 1, sizeof(const column_info *)),
        .field_count = field_count,
        .constant_count = constant_count,
        .in_order = !constant_count,
        .charset = rules->charset,
        .wire = rules->wire,
        .one_statement = rules->one_statement,
        .drops_rows = (table->has_triggers || table->has_foreign_part) && !rules->staging,
        .staging_bare_name = rules->staging_bare_name,
        .is_numbered = rules->number_column != NULL,
        .keeps_record = rules->record_column != NULL,
    };
    if (arena_check(memory, err))
        return -1;
    for (size_t i = 0; i < count; i++)
        plan->fields[i] = fields[i];
    for (size_t i = 0; i < table->column_count; i++)
        add_column(plan, rules, &table->columns[i]);
    plan->in_order = plan->in_order && plan->column_count == field_count && !plan->is_numbered;
    plan->target = name_target(memory, plan, rules);
    *out = plan;
    return arena_check(memory, err) ? -1 : choose_wire(plan, err);
}

input_file source_with_plan(const input_file *from, const copy_plan *plan)
{
    return (input_file){.name = from->name,
                        .number = from->number,
                        .dialect = from->dialect,
                        .has_last_delimiter = from->has_last_delimiter,
                        .first_line = from->first_line,
                        .header = from->header,
                        .plan = plan,
                        .formats = from->formats};
}

bool plan_has_column(const copy_plan *plan, const column_info *column)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].info == column)
            return true;
    return false;
}

const column_info *plan_text_column(const copy_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (!plan->columns[i].encode)
            return plan->columns[i].info;
    return NULL;
}

bool plan_database_is_utf8(const pg_conn *conn)
{
    return strcmp(pg_parameter(conn, "server_encoding"), "UTF8") == 0;
}

bool plan_zone_is_utc(const pg_conn *conn)
{
    static const char *const names[] = {"UTC", "GMT", "UCT", "Universal", "Zulu", "Greenwich"};
    const char *zone = pg_parameter(conn, "TimeZone");

    if (strncasecmp(zone, "Etc/", 4) == 0)
        zone += 4;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(zone, names[i]) == 0)
            return true;
    return false;
}
