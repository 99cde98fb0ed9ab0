/* Tarjan's strongly connected components, without recursion, since a chain may be of any length. */
#include "loader/load/rejects/toposort.h"

#include <stdlib.h>

/* Links and visits are numbered from 1, so that 0 is none. */
typedef struct node {
    size_t link; /* the next to follow */
    size_t visit, lowest;
    size_t caller;
    bool is_placed;
} node;

typedef struct depth_first {
    toposort *out;
    const edge *links;
    size_t *next_link;
    node *nodes;
    size_t *stack; /* rows that are visited, and not yet placed */
    size_t depth, visits, placed;
} depth_first;

static int compare_rows(const void *one, const void *other)
{
    size_t a = *(const size_t *)one;
    size_t b = *(const size_t *)other;

    return (a > b) - (a < b);
}

static size_t enter(depth_first *w, size_t number, size_t caller)
{
    w->nodes[number].visit = w->nodes[number].lowest = ++w->visits;
    w->nodes[number].caller = caller;
    return w->stack[w->depth++] = number;
}

static void place_group(depth_first *w, size_t head)
{
    toposort *out = w->out;
    size_t start = w->placed;

    while (!w->nodes[head].is_placed) {
        size_t number = w->stack[--w->depth];

        w->nodes[number].is_placed = true;
        out->group_of[number] = out->group_count;
        out->rows[w->placed++] = number;
    }
    qsort(out->rows + start, w->placed - start, sizeof *out->rows, compare_rows);
    out->starts[++out->group_count] = w->placed;
}

/* A link is passed only once the row that it leads to has been visited. */
static void walk_from(depth_first *w, size_t root)
{
    for (size_t at = enter(w, root, root); !w->nodes[root].is_placed;) {
        node *here = &w->nodes[at];

        if (!here->link) {
            if (here->lowest == here->visit)
                place_group(w, at);
            at = here->caller;
            continue;
        }

        size_t needed = w->links[here->link - 1].needs;
        const node *there = &w->nodes[needed];
        if (!there->visit) {
            at = enter(w, needed, at);
            continue;
        }
        if (!there->is_placed && there->lowest < here->lowest)
            here->lowest = there->lowest;
        here->link = w->next_link[here->link];
    }
}

int toposort_build(toposort *out, arena *memory, size_t row_count, const edge *links,
                   size_t link_count, error *err)
{
    depth_first w = {
        .out = out,
        .links = links,
        .next_link = arena_alloc(memory, link_count + 1, sizeof(size_t)),
        .nodes = arena_alloc(memory, row_count + 1, sizeof(node)),
        .stack = arena_alloc(memory, row_count + 1, sizeof(size_t)),
    };

    *out = (toposort){
        .rows = arena_alloc(memory, row_count + 1, sizeof(size_t)),
        .starts = arena_alloc(memory, row_count + 1, sizeof(size_t)),
        .group_of = arena_alloc(memory, row_count + 1, sizeof(size_t)),
    };
    if (arena_check(memory, err))
        return -1;
    for (size_t i = 0; i < link_count; i++) {
        w.next_link[i + 1] = w.nodes[links[i].row].link;
        w.nodes[links[i].row].link = i + 1;
    }
    for (size_t number = 0; number < row_count; number++)
        if (!w.nodes[number].visit)
            walk_from(&w, number);
    return 0;
}
