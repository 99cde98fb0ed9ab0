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
    scheduler_order(&g->restoration->scheduler, before, after);
}

static void follow_all(graph *g, const task_list *list, task *after)
{
    for (; list; list = list->next)
        follow(g, list->task, after);
}

static void share_table(graph *g, target *table, task *t)
{
    follow(g, table->now.writer, t);
    remember(g, &table->now.readers, t);
}

static void follow_table(graph *g, const target *table, task *t)
{
    follow(g, table->now.writer, t);
    follow_all(g, table->now.readers, t);
    follow(g, table->now.analysis, t);
}

static void own_table(graph *g, target *table, task *t)
{
    follow_table(g, table, t);
    follow_all(g, table->now.spares, t);
    table->now.readers = table->now.spares = NULL;
    table->now.writer = t;
}

static double cost_of(const entry *e)
{
    double size = (double)atomic_load(&e->table->size);

    switch (e->kind) {
    case ENTRY_COPY:
        return (double)e->fill->guess;
    case ENTRY_INSERTS:
        return (double)e->inserts.bytes;
    case ENTRY_FOREIGN_KEY:
        return COST_OF_A_FOREIGN_KEY * size;
    case ENTRY_ANALYZE:
        return size < LARGEST_SAMPLE ? size : LARGEST_SAMPLE;
    default:
        return COST_OF_AN_INDEX * size;
    }
}

static int add_task(graph *g, entry *e, error *err)
{
    e->task.cost = e->table ? COST_OF_A_STATEMENT + cost_of(e) : 0;
    e->task.is_small = entry_is_small;
    return scheduler_add(&g->restoration->scheduler, &e->task, err);
}

static void order_rows(graph *g, entry *e)
{
    standing *table = &e->table->now;

    g->has_side_effects |= table->has_triggers;
    follow(g, g->fence, &e->task);
    if (table->reads_others || entry_takes_defaults(e)) {
        follow_all(g, g->since_fence, &e->task);
        g->since_fence = NULL;
        g->fence = &e->task;
    } else {
        remember(g, &g->since_fence, &e->task);
    }

    /* Rows that go through a parent may land in any partition, whatever the dump calls them. */
    if (e->kind == ENTRY_INSERTS || table->kind == 'p') {
        (table->root ? table->root : e->table)->loose_in = table->window;
        share_table(g, e->table, &e->task);
    } else {
        own_table(g, e->table, &e->task);
    }
}

static bool has_loose_rows(const target *t)
{
    return t && (t->now.root ? t->now.root : t)->loose_in == t->now.window;
}

static int mark_all_rows(graph *g, error *err)
{
    entry *mark = arena_alloc(g->memory, 1, sizeof *mark);

    if (!mark)
        return error_no_memory(err);
    mark->kind = ENTRY_MARK;
    if (add_task(g, mark, err))
        return -1;
    follow(g, g->fence, &mark->task);
    follow_all(g, g->since_fence, &mark->task);
    g->all_rows = &mark->task;
    return 0;
}

/* A foreign key binds to the oldest unique index that fits, so those are built in the dump's order.
 */
static void order_index(graph *g, entry *e)
{
    standing *table = &e->table->now;

    if (!e->is_unique && !e->has_expression) {
        follow(g, table->writer, &e->task);
        remember(g, &table->spares, &e->task);
        table->late_cost += e->task.cost;
        return;
    }
    share_table(g, e->table, &e->task);
    if (e->is_unique) {
        follow(g, table->last_unique, &e->task);
        table->last_unique = &e->task;
    }
}

/* Foreign keys and ANALYZE come last to the graph, and take their turns at a table in any order. */
static void order_building(graph *g, entry *e)
{
    standing *table = &e->table->now;

    if (e->has_expression || g->has_side_effects || has_loose_rows(e->table) ||
        has_loose_rows(e->referenced))
        follow(g, g->all_rows, &e->task);
    e->task.uses[0] = &table->lock;
    e->task.owns = e->kind != ENTRY_INDEX;
    if (e->kind == ENTRY_INDEX)
        order_index(g, e);
    else if (e->kind == ENTRY_KEY)
        own_table(g, e->table, &e->task);
    else
        follow_table(g, e->table, &e->task);
    if (e->kind == ENTRY_ANALYZE)
        table->analysis = &e->task;
    if (e->kind == ENTRY_FOREIGN_KEY)
        table->late_cost += e->task.cost;
    if (e->referenced && e->referenced != e->table) {
        follow_table(g, e->referenced, &e->task);
        e->task.uses[1] = &e->referenced->now.lock;
    }
}

static bool is_plain_table(const target *t)
{
    return t->now.kind == 'r' || t->now.kind == 'm';
}

/*
 * Work on a partitioned table locks all its partitions. Foreign keys of small tables would mostly
 * wait for each other's locks, and in the tail they go many to a query.
 */
static bool belongs_in_tail(graph *g, const entry *e)
{
    bool builds = e->kind == ENTRY_INDEX || e->kind == ENTRY_KEY;

    if (e->kind == ENTRY_ANALYZE)
        return false;
    if (builds && e->table->now.kind == 'p' && !e->is_only)
        g->is_serial = true;
    if (g->is_serial || !is_plain_table(e->table))
        return true;
    return !builds &&
           (!is_plain_table(e->referenced) || atomic_load(&e->table->size) < SMALL_TABLE);
}

int graph_add(graph *g, entry *e, error *err)
{
    if (entry_has_rows(e)) {
        if (add_task(g, e, err))
            return -1;
        if (e->fill)
            e->fill->keeps_order = entry_takes_defaults(e) || e->table->now.calls_functions;
        order_rows(g, e);
    } else if (belongs_in_tail(g, e)) {
        e->kind = ENTRY_TAIL;
    } else {
        if ((!g->all_rows && mark_all_rows(g, err)) || add_task(g, e, err))
            return -1;
        order_building(g, e);
    }
    return arena_check(g->memory, err);
}

/*
 * These use one processor and lock their table, while its indexes can be built side by side, each
 * by several. So they go first, beside other tables' work, and the indexes fill the machine last.
 */
void graph_weigh(entry *first)
{
    for (entry *e = first; e; e = e->next)
        if (e->kind == ENTRY_FOREIGN_KEY || e->kind == ENTRY_ANALYZE)
            e->task.holds_up = e->table->now.late_cost;
}
