#include "loader/run/scheduler.h"

#include <assert.h>
#include <stdlib.h>
#include <time.h>

#include "formats/base/clock.h"

/* A signal handler can't wake a condition, so waiters look at the run this often. */
#define LOOK_NANOSECONDS 100000000L

/* The server's lock table is small, and each task in a turn holds a few locks to the turn's end. */
#define TASKS_IN_ALL_BATCHES 512

typedef struct task_link {
    task *task;
    struct task_link *next;
} task_link;

void scheduler_init(scheduler *s, run *r, size_t workers)
{
    pthread_condattr_t monotonic;

    *s = (scheduler){.run = r, .workers = workers};
    pthread_mutex_init(&s->lock, NULL);
    pthread_condattr_init(&monotonic);
#ifndef __APPLE__
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(&s->work, &monotonic);
    pthread_cond_init(&s->change, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void scheduler_free(scheduler *s)
{
    pthread_mutex_destroy(&s->lock);
    pthread_cond_destroy(&s->work);
    pthread_cond_destroy(&s->change);
    arena_free(&s->links);
    free(s->heap);
}

static void doze(scheduler *s, pthread_cond_t *condition)
{
#ifdef __APPLE__
    pthread_cond_timedwait_relative_np(condition, &s->lock,
                                       &(struct timespec){.tv_nsec = LOOK_NANOSECONDS});
#else
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += LOOK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000L;
    until.tv_nsec %= 1000000000L;
    pthread_cond_timedwait(condition, &s->lock, &until);
#endif
}

static bool goes_before(const task *a, const task *b)
{
    if (a->is_urgent != b->is_urgent)
        return a->is_urgent;
    if (!a->is_urgent && a->is_first != b->is_first)
        return a->is_first;
    return a->is_urgent || a->path == b->path ? a->number < b->number : a->path > b->path;
}

static void push(scheduler *s, task *t)
{
    size_t at = s->ready++;

    for (; at > 0 && goes_before(t, s->heap[(at - 1) / 2]); at = (at - 1) / 2)
        s->heap[at] = s->heap[(at - 1) / 2];
    s->heap[at] = t;
}

static task *pop(scheduler *s)
{
    task *first = s->heap[0];
    task *last = s->heap[--s->ready];
    size_t at = 0;

    for (size_t child = 1; child < s->ready; at = child, child = 2 * at + 1) {
        child += child + 1 < s->ready && goes_before(s->heap[child + 1], s->heap[child]);
        if (!goes_before(s->heap[child], last))
            break;
        s->heap[at] = s->heap[child];
    }
    s->heap[at] = last;
    return first;
}

static resource *find_obstacle(const task *t)
{
    for (size_t i = 0; i < TASK_RESOURCES; i++)
        if (t->uses[i] && (t->owns ? t->uses[i]->users > 0 : t->uses[i]->is_owned))
            return t->uses[i];
    return NULL;
}

/* A task is parked only at what a running one holds, so something will always bring it back. */
static void park_obstructed(scheduler *s)
{
    for (resource *obstacle; s->ready && (obstacle = find_obstacle(s->heap[0]));) {
        task *t = pop(s);

        t->next = obstacle->parked;
        obstacle->parked = t;
    }
}

static void push_ready(scheduler *s, task *t)
{
    push(s, t);
    park_obstructed(s);
    pthread_cond_signal(&s->work);
}

static task *pop_ready(scheduler *s)
{
    task *t = pop(s);

    t->members = 1;
    s->running_first += t->is_first;
    s->ready_cost -= t->cost;
    s->running_cost += t->cost;
    for (size_t i = 0; i < TASK_RESOURCES; i++) {
        if (t->uses[i]) {
            t->uses[i]->users++;
            t->uses[i]->is_owned = t->owns;
        }
    }
    park_obstructed(s);
    return t;
}

static void let_go(scheduler *s, resource *used)
{
    if (!used || --used->users)
        return;
    used->is_owned = false;
    while (used->parked) {
        task *t = used->parked;

        used->parked = t->next;
        t->ready = s->latest;
        push_ready(s, t);
    }
}

static void lift_one_wait(scheduler *s, task *t, span_cause why)
{
    if (--t->waiting == 0) {
        t->ready = why;
        s->ready_cost += t->cost;
        push_ready(s, t);
    }
}

static span_cause by_planner(void)
{
    return (span_cause){CAUSE_LEADER, 0, clock_now()};
}

static bool make_room(scheduler *s)
{
    if (s->unfinished < s->capacity)
        return true;

    size_t capacity = 2 * s->capacity + 64;
    task **heap = realloc(s->heap, capacity * sizeof(task *));
    if (!heap)
        return false;
    s->heap = heap;
    s->capacity = capacity;
    return true;
}

int scheduler_add(scheduler *s, task *t, error *err)
{
    pthread_mutex_lock(&s->lock);
    if (s->unfinished == 0)
        arena_free(&s->links);

    bool has_room = make_room(s);
    if (has_room) {
        t->number = s->count++;
        t->waiting = 1;
        t->next = s->staged;
        s->staged = t;
        s->unfinished++;
    }
    pthread_mutex_unlock(&s->lock);
    return has_room ? 0 : error_no_memory(err);
}

void scheduler_order(scheduler *s, task *before, task *after)
{
    task_link *link;

    if (!before || before == after)
        return;
    pthread_mutex_lock(&s->lock);
    assert(after->waiting > 0); /* it is still staged */
    if (!before->done && (link = arena_alloc(&s->links, 1, sizeof *link))) {
        *link = (task_link){after, before->followers};
        before->followers = link;
        after->waiting++;
    }
    pthread_mutex_unlock(&s->lock);
}

void scheduler_gate(scheduler *s, task *t)
{
    pthread_mutex_lock(&s->lock);
    t->waiting++;
    pthread_mutex_unlock(&s->lock);
}

void scheduler_open(scheduler *s, task *t)
{
    pthread_mutex_lock(&s->lock);
    lift_one_wait(s, t, by_planner());
    pthread_mutex_unlock(&s->lock);
}

/* The staged list has the newest first, so a task's followers are measured before it. */
int scheduler_release(scheduler *s, error *err)
{
    pthread_mutex_lock(&s->lock);
    span_cause now = by_planner();
    int status = arena_check(&s->links, err);
    while (status == 0 && s->staged) {
        task *t = s->staged;

        s->staged = t->next;
        t->path = t->holds_up;
        for (const task_link *link = t->followers; link; link = link->next) {
            t->is_first |= link->task->is_first;
            if (link->task->path > t->path)
                t->path = link->task->path;
        }
        t->path += t->cost;
        lift_one_wait(s, t, now);
    }
    pthread_mutex_unlock(&s->lock);
    return status;
}

void scheduler_set_solo(scheduler *s, bool is_solo)
{
    pthread_mutex_lock(&s->lock);
    assert(s->unfinished == 0);
    s->is_solo = is_solo;
    pthread_mutex_unlock(&s->lock);
}

/* The path that one more member would leave a shared task with. Below zero where it won't help. */
static double worth_of_joining(const task *t)
{
    double left = t->cost - (double)atomic_load(&t->cost_done);

    if (t->is_urgent || t->members >= t->width)
        return -(double)t->members;
    return t->path - t->cost + (left > 0 ? left : 0) / (double)(t->members + 1);
}

/* Only a running task holds others back, so something will always let them go. */
static bool may_begin(const scheduler *s, const task *t)
{
    return !s->running_first || t->is_first || t->is_urgent;
}

static bool has_ready(const scheduler *s)
{
    return s->ready && may_begin(s, s->heap[0]);
}

static task *best_to_join(const scheduler *s)
{
    task *best = NULL;

    for (task *t = s->shared; t; t = t->next)
        if (may_begin(s, t) && (!best || worth_of_joining(t) > worth_of_joining(best)))
            best = t;
    if (best && has_ready(s) &&
        (s->heap[0]->is_urgent || s->heap[0]->path >= worth_of_joining(best)))
        return NULL;
    return best;
}

static size_t fair_share(const scheduler *s)
{
    size_t workers = s->is_solo || !s->workers ? 1 : s->workers;
    size_t share = (s->ready + workers - 1) / workers;
    size_t most = TASKS_IN_ALL_BATCHES / workers + 1;

    most = most < TASK_BATCH_LIMIT ? most : TASK_BATCH_LIMIT;
    return share < most ? share : most;
}

static void note_batch(task_batch *taken, size_t connection)
{
    for (size_t i = 0; i < taken->count; i++) {
        task *t = taken->tasks[i];

        if (i == 0 || t->ready.time < taken->ready.time)
            taken->ready = t->ready;
        if (!taken->joins)
            t->connection = connection;
    }
}

static void choose_batch(task_batch *out, scheduler *s, size_t connection)
{
    task *joined = best_to_join(s);
    size_t share = fair_share(s);

    out->count = 0;
    out->joins = joined != NULL;
    if (joined) {
        joined->members++;
        out->tasks[out->count++] = joined;
    } else if (has_ready(s) && !s->heap[0]->is_small(s->heap[0])) {
        out->tasks[out->count++] = pop_ready(s);
    } else {
        while (out->count < share && has_ready(s) && s->heap[0]->is_small(s->heap[0]))
            out->tasks[out->count++] = pop_ready(s);
    }
    note_batch(out, connection);
}

int scheduler_wait(task_batch *own, span_cause *woken, scheduler *s, bool (*is_met)(void *context),
                   void *context, error *err)
{
    own->count = 0;
    *woken = (span_cause){0};
    pthread_mutex_lock(&s->lock);
    while (!run_is_stopping(s->run) && (is_met ? !is_met(context) : s->unfinished || s->busy)) {
        if (s->ready && (s->is_solo || !s->workers)) {
            choose_batch(own, s, 0);
            break;
        }
        doze(s, &s->change);
        *woken = s->latest;
        woken->kind = CAUSE_TASK;
    }
    pthread_mutex_unlock(&s->lock);
    return run_is_stopping(s->run) ? error_stopped(err) : 0;
}

void scheduler_close(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->is_closed = true;
    pthread_cond_broadcast(&s->work);
    pthread_mutex_unlock(&s->lock);
}

bool scheduler_await(scheduler *s)
{
    bool has_work = false;

    pthread_mutex_lock(&s->lock);
    while (!has_work && !s->is_closed && !run_is_stopping(s->run)) {
        has_work = !s->is_solo && (has_ready(s) || best_to_join(s));
        if (!has_work)
            doze(s, &s->work);
    }
    s->busy += has_work;
    pthread_mutex_unlock(&s->lock);
    return has_work;
}

void scheduler_take(task_batch *out, scheduler *s, size_t connection)
{
    pthread_mutex_lock(&s->lock);
    choose_batch(out, s, connection);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_rest(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->busy--;
    pthread_cond_signal(&s->change);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_retire(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->workers--;
    pthread_cond_signal(&s->work);
    pthread_mutex_unlock(&s->lock);
    scheduler_rest(s);
}

/* The other running tasks are taken to be half done. */
task_share scheduler_find_share(scheduler *s, const task *t)
{
    pthread_mutex_lock(&s->lock);

    double others = (s->running_first ? 0 : s->ready_cost) + (s->running_cost - t->cost) / 2;
    task_share share = {others > 0 ? t->cost / (t->cost + others) : 1, s->unfinished};
    pthread_mutex_unlock(&s->lock);
    return share;
}

void scheduler_share(scheduler *s, task *t, size_t width)
{
    pthread_mutex_lock(&s->lock);
    t->width = width;
    t->ready = (span_cause){CAUSE_SHARE, t->connection, clock_now()};
    t->next = s->shared;
    s->shared = t;
    pthread_cond_broadcast(&s->work);
    pthread_mutex_unlock(&s->lock);
}

bool scheduler_leave(scheduler *s, task *t)
{
    pthread_mutex_lock(&s->lock);
    for (task **at = &s->shared; *at; at = &(*at)->next) {
        if (*at == t) {
            *at = t->next;
            break;
        }
    }
    assert(t->members > 0);
    bool is_last = --t->members == 0;
    pthread_mutex_unlock(&s->lock);
    return is_last;
}

void scheduler_finish(scheduler *s, task *t, const span_writer *by)
{
    pthread_mutex_lock(&s->lock);
    assert(!t->done && s->unfinished > 0);
    t->done = true;
    s->latest = span_writer_cause(by);
    s->unfinished--;
    s->running_cost -= t->cost;
    if (t->is_first && --s->running_first == 0)
        pthread_cond_broadcast(&s->work);
    for (size_t i = 0; i < TASK_RESOURCES; i++)
        let_go(s, t->uses[i]);
    for (const task_link *link = t->followers; link; link = link->next)
        lift_one_wait(s, link->task, s->latest);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_notify(scheduler *s, const task *t)
{
    pthread_mutex_lock(&s->lock);
    s->latest = (span_cause){CAUSE_TASK, t->connection, clock_now()};
    pthread_cond_signal(&s->change);
    pthread_mutex_unlock(&s->lock);
}
