/*
 * Hands tasks to workers once the tasks before them are done, longest remaining path first. One
 * thread, the planner, adds tasks and orders them. Every wait ends when the run stops.
 */
#ifndef PGHAUL_RUN_SCHEDULER_H
#define PGHAUL_RUN_SCHEDULER_H

#include "loader/run/span_writer.h"

/* The most tasks in one batch. */
#define TASK_BATCH_LIMIT 64

typedef struct task task;

/* What tasks may use in any order, but not all at once. The scheduler's lock guards it. */
typedef struct resource {
    size_t users;
    bool is_owned; /* by its one user */
    task *parked;  /* ready, but for this */
} resource;

#define TASK_RESOURCES 2

struct task {
    /* The planner sets these. Costs are in any one unit. */
    double cost;
    bool is_urgent; /* its input holds up the planner */
    bool is_first;  /* while such a task runs, only its like and urgent ones begin */
    bool (*is_small)(const task *t);
    resource *uses[TASK_RESOURCES]; /* different ones, or NULL */
    bool owns;                      /* it shares them with no other task */
    double holds_up;                /* work that can't run beside it, though it needn't follow */

    _Atomic uint64_t cost_done; /* how far the workers have come with a shared task */

    /* The scheduler's lock guards the rest. */
    struct task_link *followers;
    task *next; /* among the staged tasks, and later among the parked or the shared */
    size_t waiting, members, width;
    uint64_t number;
    double path;
    span_cause ready;  /* the last thing that it waited for; once shared, that others did */
    size_t connection; /* that took it first */
    bool done;
};

/* Several small tasks, one large one, or a share in one that another worker began. */
typedef struct task_batch {
    task *tasks[TASK_BATCH_LIMIT];
    size_t count;
    bool joins;
    span_cause ready; /* of the task that was ready first */
} task_batch;

typedef struct scheduler {
    run *run;

    /* Guards the members below, and those of every task. */
    pthread_mutex_t lock;
    pthread_cond_t work, change;
    arena links;
    task **heap; /* the ready tasks, with room for all; the first can have its resources */
    size_t ready, capacity, unfinished;
    task *staged, *shared;
    uint64_t count;
    span_cause latest; /* the last thing that a worker did, of those that the planner waits for */
    size_t workers, busy, running_first;
    double ready_cost, running_cost; /* the first includes the parked */
    bool is_solo, is_closed;
} scheduler;

void scheduler_init(scheduler *s, run *r, size_t workers);
void scheduler_free(scheduler *s);

/* For the planner. A task must stay in place until a wait for all has ended. */

/* The task is staged: it can't start until the next scheduler_release(). */
int scheduler_add(scheduler *s, task *t, error *err);

/* `after` is staged, and was added later than `before`, which may be NULL. */
void scheduler_order(scheduler *s, task *before, task *after);

/* Holds a staged task back until it is opened. */
void scheduler_gate(scheduler *s, task *t);
void scheduler_open(scheduler *s, task *t);

int scheduler_release(scheduler *s, error *err);

/* While no task is unfinished: whether the planner is to do all the work itself. */
void scheduler_set_solo(scheduler *s, bool is_solo);

/*
 * Waits until `is_met`, which is called under the lock; or, if NULL, until all is done. Where the
 * planner works alone, this may instead return a batch for it to take, and is then called again.
 * *woken is what ended the wait, or is zeroed if there was none.
 */
int scheduler_wait(task_batch *own, span_cause *woken, scheduler *s, bool (*is_met)(void *context),
                   void *context, error *err);

/* Sends the workers home. */
void scheduler_close(scheduler *s);

/* For workers. */

/* False at the end. Otherwise there was work, and the caller is busy until it rests or retires. */
bool scheduler_await(scheduler *s);
void scheduler_take(task_batch *out, scheduler *s, size_t connection);
void scheduler_rest(scheduler *s);
void scheduler_retire(scheduler *s);

/* What a running task is, among all that are unfinished. */
typedef struct task_share {
    double of_work; /* of what can run beside it, from 0 to 1 */
    size_t tasks;
} task_share;

task_share scheduler_find_share(scheduler *s, const task *t);

/* Lets others join a task. Beyond `width` members, they do only if there is nothing else. */
void scheduler_share(scheduler *s, task *t, size_t width);

/* Nobody joins a task that someone has left. True for the last member, who then finishes it. */
bool scheduler_leave(scheduler *s, task *t);
void scheduler_finish(scheduler *s, task *t, const span_writer *by);

/* Has the planner look at its condition again, because of a task that is under way. */
void scheduler_notify(scheduler *s, const task *t);

#endif
