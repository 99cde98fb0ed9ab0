#include "loader/restore/plan/graph.h"

/* Costs are in bytes of rows to load. Only their order matters much. */
#define COST_OF_A_STATEMENT 50000.0
#define COST_OF_AN_INDEX 0.3
#define COST_OF_A_FOREIGN_KEY 0.15
#define LARGEST_SAMPLE 10e6

typedef struct task_list {
    task *task;
    struct task_list *next;
} task_list;

static void remember(graph *g, task_list **list, task *t)
{
    task_list *link = arena_alloc(g->memory, 1, sizeof *link);

    if (link) {
        *link = (task_list){t, *list};
        *list = link;
    }
}

static void follow(graph *g, task *before, task *after)
{
    scheduler_order(&g->context->scheduler, before, after);
}

static void follow_all(graph *g, const task_list *list, task *after)
{
    for (; list; list = list->next)
        follow(g, list->task, after);
}

static void share_table(graph *g, table_state *table, task *t)
{
    follow(g, table->now.writer, t);
    remember(g, &table->now.readers, t);
}

static void follow_table(graph *g, const table_state *table, task *t)
{
    follow(g, table->now.writer, t);
    follow_all(g, table->now.readers, t);
    follow(g, table->now.analysis, t);
}

static void own_table(graph *g, table_state *table, task *t)
{
    follow_table(g, table, t);
    follow_all(g, table->now.spares, t);
    table->now.readers = table->now.spares = NULL;
    table->now.writer = t;
}

static double cost_of(const restore_task *entry)
{
    double size = (double)atomic_load(&entry->table->size);

    switch (entry->kind) {
    case TASK_COPY:
        return (double)entry->data->guess;
    case TASK_INSERTS:
        return (double)entry->inserts.bytes;
    case TASK_REFRESH:
        return (double)entry->source_bytes;
    case TASK_FOREIGN_KEY:
    case TASK_VALIDATION:
    case TASK_PARTITIONED_KEY:
        return COST_OF_A_FOREIGN_KEY * size;
    case TASK_ANALYZE:
        return size < LARGEST_SAMPLE ? size : LARGEST_SAMPLE;
    default:
        return COST_OF_AN_INDEX * entry->weight * size;
    }
}

static int add_task(graph *g, restore_task *entry, error *err)
{
    entry->task.cost = entry->table ? COST_OF_A_STATEMENT + cost_of(entry) : 0;
    entry->task.is_first =
        entry->announces || (entry->table && entry->table->first && !entry->referenced);
    entry->task.is_small = restore_task_is_small;
    return scheduler_add(&g->context->scheduler, &entry->task, err);
}

static void order_rows(graph *g, restore_task *entry)
{
    table_facts *table = &entry->table->now;

    g->has_side_effects |= table->has_triggers;
    follow(g, g->barrier, &entry->task);
    if (table->reads_others || entry_takes_defaults(entry)) {
        follow_all(g, g->since_barrier, &entry->task);
        g->since_barrier = NULL;
        g->barrier = &entry->task;
    } else {
        remember(g, &g->since_barrier, &entry->task);
    }

    /* Rows that go through a parent may land in any partition, whatever the dump calls them. */
    if (entry->kind == TASK_INSERTS || table->kind == 'p') {
        (table->root ? table->root : entry->table)->loose_in = table->section;
        share_table(g, entry->table, &entry->task);
    } else {
        own_table(g, entry->table, &entry->task);
    }
}

static bool has_loose_rows(const table_state *target)
{
    return target &&
           (target->now.root ? target->now.root : target)->loose_in == target->now.section;
}

static int mark_all_rows(graph *g, error *err)
{
    restore_task *mark = arena_alloc(g->memory, 1, sizeof *mark);

    if (!mark)
        return error_no_memory(err);
    mark->kind = TASK_MARK;
    if (add_task(g, mark, err))
        return -1;
    follow(g, g->barrier, &mark->task);
    follow_all(g, g->since_barrier, &mark->task);
    g->all_rows = &mark->task;
    return 0;
}

/* A foreign key binds to the oldest unique index on its columns, so those keep the dump's order. */
static void order_index(graph *g, restore_task *entry)
{
    table_facts *table = &entry->table->now;

    if (!entry->is_unique && !entry->has_expression) {
        follow(g, table->writer, &entry->task);
        remember(g, &table->spares, &entry->task);
        table->late_cost += entry->task.cost;
        return;
    }
    share_table(g, entry->table, &entry->task);
    if (entry->has_expression)
        return;
    for (const task_list *link = table->uniques; link; link = link->next)
        if (((const restore_task *)link->task)->column_sum == entry->column_sum)
            follow(g, link->task, &entry->task);
    remember(g, &table->uniques, &entry->task);
}

static table_state *root_of(table_state *table)
{
    return table->now.root ? table->now.root : table;
}

void graph_follow_all_of(graph *g, const table_state *table, restore_task *entry)
{
    follow_table(g, table, &entry->task);
    follow_all(g, table->now.spares, &entry->task);
}

/* A foreign key of a partitioned table locks all of its partitions. */
static void follow_partitions(graph *g, restore_task *entry)
{
    table_state *root = root_of(entry->table);

    for (table_state *other = *g->tables; other; other = other->now.next)
        if (other->now.root == root)
            graph_follow_all_of(g, other, entry);
    entry->task.uses[0] = &root->now.lock;
    entry->is_of_unknown_size = true;
}

/* Foreign keys and ANALYZE come last to the graph, and take their turns at a table in any order. */
static void order_building(graph *g, restore_task *entry)
{
    table_facts *table = &entry->table->now;

    if (entry->may_read_tables || g->has_side_effects || has_loose_rows(entry->table) ||
        has_loose_rows(entry->referenced))
        follow(g, g->all_rows, &entry->task);
    entry->task.uses[0] = &table->lock;
    entry->task.owns = entry->kind != TASK_INDEX;
    if (entry->kind == TASK_INDEX)
        order_index(g, entry);
    else if (entry->kind == TASK_KEY)
        own_table(g, entry->table, &entry->task);
    else
        follow_table(g, entry->table, &entry->task);
    if (entry->kind == TASK_FOREIGN_KEY && table->kind == 'p')
        follow_partitions(g, entry);
    if (entry->kind == TASK_ANALYZE)
        table->analysis = &entry->task;
    if (entry->kind == TASK_FOREIGN_KEY)
        table->late_cost += entry->task.cost;
    if (entry->referenced && entry->referenced != entry->table) {
        follow_table(g, entry->referenced, &entry->task);
        entry->task.uses[1] = &entry->referenced->now.lock;
    }
}

static bool is_plain_table(const table_state *target)
{
    return target->now.kind == 'r' || target->now.kind == 'm';
}

/*
 * An index of a partitioned table locks all its partitions. Foreign keys of small tables would
 * mostly wait for each other's locks, and in the serial part they go many to a query.
 */
static bool is_serial_step(graph *g, const restore_task *entry)
{
    bool builds = entry->kind == TASK_INDEX || entry->kind == TASK_KEY;

    if (entry->kind == TASK_ANALYZE)
        return false;
    if (builds && entry->table->now.kind == 'p' && !entry->is_only)
        g->is_serial = true;
    if (!builds && !g->is_serial && entry->table->now.kind == 'p')
        return !is_plain_table(entry->referenced);
    if (g->is_serial || !is_plain_table(entry->table))
        return true;
    return !builds &&
           (!is_plain_table(entry->referenced) || atomic_load(&entry->table->size) < SMALL_TABLE);
}

/* The index that it refers to is whole only once the serial part has attached the partitions'. */
static bool is_partitioned_key(const graph *g, const restore_task *entry)
{
    return entry->kind == TASK_FOREIGN_KEY && !g->is_serial && entry->table->now.kind &&
           entry->referenced->now.kind == 'p';
}

static resource *family_lock(table_state *table)
{
    return table ? &root_of(table)->now.lock : NULL;
}

int graph_add_free(graph *g, restore_task *entry, error *err)
{
    resource *own = family_lock(entry->table), *other = family_lock(entry->referenced);

    entry->task.uses[0] = own;
    entry->task.uses[1] = other == own ? NULL : other;
    entry->task.owns = true;
    return add_task(g, entry, err);
}

int graph_add(graph *g, restore_task *entry, error *err)
{
    if (entry_has_rows(entry)) {
        if (add_task(g, entry, err))
            return -1;
        if (entry->data)
            entry->data->keeps_order =
                entry_takes_defaults(entry) || entry->table->now.calls_functions;
        order_rows(g, entry);
    } else if (is_serial_step(g, entry)) {
        entry->kind = is_partitioned_key(g, entry) ? TASK_PARTITIONED_KEY : TASK_SERIAL;
    } else {
        if ((!g->all_rows && mark_all_rows(g, err)) || add_task(g, entry, err))
            return -1;
        order_building(g, entry);
    }
    return arena_check(g->memory, err);
}

/*
 * These use one processor and lock their table, while its indexes can be built side by side, each
 * by several. So they go first, beside other tables' work, and the indexes fill the machine last.
 */
void graph_weigh(restore_task *first)
{
    for (restore_task *entry = first; entry; entry = entry->next)
        if (entry->kind == TASK_FOREIGN_KEY || entry->kind == TASK_ANALYZE)
            entry->task.holds_up = entry->table->now.late_cost;
}
