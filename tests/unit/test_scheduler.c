/* The scheduler on random graphs, with workers whose turns end in a random order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "bench/workloads/random.h"
#include "loader/run/scheduler.h"

enum {
    TASKS = 60,
    RESOURCES = 5,
    WORKERS = 4
};

typedef struct world {
    run run;
    scheduler scheduler;
    task tasks[TASKS];
    resource resources[RESOURCES];
    int needs[TASKS]; /* an earlier task, or -1 */
    bool is_running[TASKS], is_done[TASKS];
    task_batch turns[WORKERS];
} world;

static bool is_small(const task *t)
{
    return t->cost < 30;
}

static void plan(world *w, rng *dice)
{
    error err;

    for (int i = 0; i < TASKS; i++) {
        task *t = &w->tasks[i];
        uint64_t first = rng_between(dice, 0, RESOURCES), second = rng_between(dice, 0, 12);

        t->cost = (double)rng_between(dice, 1, 100);
        t->is_small = is_small;
        t->owns = rng_between(dice, 0, 1);
        t->uses[0] = first < RESOURCES ? &w->resources[first] : NULL;
        t->uses[1] = second < RESOURCES && second != first ? &w->resources[second] : NULL;
        w->needs[i] =
            i && rng_between(dice, 0, 1) ? (int)rng_between(dice, 0, (uint64_t)i - 1) : -1;
        assert_int_equal(scheduler_add(&w->scheduler, t, &err), 0);
        scheduler_order(&w->scheduler, w->needs[i] < 0 ? NULL : &w->tasks[w->needs[i]], t);
    }
    assert_int_equal(scheduler_release(&w->scheduler, &err), 0);
}

static bool clash(const task *a, const task *b)
{
    for (size_t i = 0; i < TASK_RESOURCES; i++)
        for (size_t j = 0; j < TASK_RESOURCES; j++)
            if (a->uses[i] && a->uses[i] == b->uses[j])
                return a->owns || b->owns;
    return false;
}

static bool could_start(const world *w, size_t index)
{
    for (size_t other = 0; other < TASKS; other++)
        if (w->is_running[other] && clash(&w->tasks[index], &w->tasks[other]))
            return false;
    return !w->is_running[index] && !w->is_done[index] &&
           (w->needs[index] < 0 || w->is_done[w->needs[index]]);
}

static void take_turn(world *w, task_batch *next)
{
    scheduler_take(next, &w->scheduler, 1);
    for (size_t i = 0; i < next->count; i++) {
        size_t index = (size_t)(next->tasks[i] - w->tasks);

        assert_true(could_start(w, index));
        w->is_running[index] = true;
    }
    for (size_t index = 0; next->count == 0 && index < TASKS; index++)
        assert_false(could_start(w, index));
}

static size_t end_turn(world *w, task_batch *taken)
{
    span_writer by = {.run = &w->run};
    size_t count = taken->count;

    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)(taken->tasks[i] - w->tasks);

        w->is_running[index] = false;
        w->is_done[index] = true;
        assert_true(scheduler_leave(&w->scheduler, taken->tasks[i]));
        scheduler_finish(&w->scheduler, taken->tasks[i], &by);
    }
    taken->count = 0;
    return count;
}

static void no_task_runs_too_soon_and_no_worker_idles_needlessly(void **state)
{
    static world w;

    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        rng dice = rng_for(1, seed);
        size_t done = 0;

        memset(&w, 0, sizeof w);
        scheduler_init(&w.scheduler, &w.run, WORKERS);
        plan(&w, &dice);
        for (int step = 0; done < TASKS && step < 100 * TASKS; step++) {
            task_batch *chosen = &w.turns[rng_between(&dice, 0, WORKERS - 1)];

            if (chosen->count)
                done += end_turn(&w, chosen);
            else
                take_turn(&w, chosen);
        }
        assert_int_equal(done, TASKS);
        scheduler_free(&w.scheduler);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_task_runs_too_soon_and_no_worker_idles_needlessly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
