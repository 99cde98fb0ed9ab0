#include "loader/run/decompress_pool.h"

#include "loader/run/connector.h"

/* The size of pzstd's frames at level 19. */
#define FRAME_ROOM ((size_t)32 * 1024 * 1024)

/* Called with the lock held, which it lets go of for each step. */
static void run_pool_task(decompress_pool *pool, pool_task *work)
{
    for (bool has_more = true; has_more && !work->is_recalled && !run_is_stopping(pool->run);) {
        pthread_mutex_unlock(&pool->lock);
        has_more = work->step(work);
        pthread_mutex_lock(&pool->lock);
    }
    work->is_out = false;
    pool->unfinished--;
    pthread_cond_broadcast(&pool->ended);
}

static void *serve(void *argument)
{
    decompress_pool *pool = argument;

    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        pool_task *work = pool->queue;

        if (work) {
            pool->queue = work->next;
            run_pool_task(pool, work);
        } else {
            pthread_cond_wait(&pool->posted, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Where no thread can be had, the task is given up, and the reader does the work itself. */
static void post(task_pool *base, pool_task *work)
{
    decompress_pool *pool = (decompress_pool *)base;
    pool_task **last = &pool->queue;

    pthread_mutex_lock(&pool->lock);
    if (pool->thread_count <= pool->unfinished && pool->thread_count < base->width)
        pool->thread_count +=
            pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool) == 0;
    work->next = NULL;
    work->is_recalled = false;
    work->is_out = pool->thread_count > 0;
    if (work->is_out) {
        while (*last)
            last = &(*last)->next;
        *last = work;
        pool->unfinished++;
        pthread_cond_signal(&pool->posted);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* A stopping run ends a step's waits and takes no more steps, so this wait needs no other end. */
static void collect(task_pool *base, pool_task *work, bool at_once)
{
    decompress_pool *pool = (decompress_pool *)base;

    pthread_mutex_lock(&pool->lock);
    work->is_recalled = at_once;
    while (work->is_out)
        pthread_cond_wait(&pool->ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void decompress_pool_init(decompress_pool *pool, run *r)
{
    size_t jobs = connector_wanted_jobs(r->options);
    size_t width = jobs < MOST_THREADS ? jobs : MOST_THREADS;

    *pool = (decompress_pool){.pool = {width, FRAME_ROOM, post, collect}, .run = r};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->ended, NULL);
}

void decompress_pool_free(decompress_pool *pool)
{
    if (!pool->run)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->posted);
    pthread_cond_destroy(&pool->ended);
    pool->run = NULL;
}
