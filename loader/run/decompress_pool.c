#include "loader/run/decompress_pool.h"

#include "loader/run/connector.h"

/* The size of pzstd's frames at level 19. */
#define FRAME_ROOM ((size_t)32 * 1024 * 1024)

/* Called with the lock held, which it lets go of for each step. */
static void run_errand(unpackers *u, errand *work)
{
    for (bool has_more = true; has_more && !work->is_recalled && !run_is_stopping(u->run);) {
        pthread_mutex_unlock(&u->lock);
        has_more = work->step(work);
        pthread_mutex_lock(&u->lock);
    }
    work->is_out = false;
    u->unfinished--;
    pthread_cond_broadcast(&u->ended);
}

static void *serve(void *argument)
{
    unpackers *u = argument;

    pthread_mutex_lock(&u->lock);
    while (!u->is_closing) {
        errand *work = u->queue;

        if (work) {
            u->queue = work->next;
            run_errand(u, work);
        } else {
            pthread_cond_wait(&u->posted, &u->lock);
        }
    }
    pthread_mutex_unlock(&u->lock);
    return NULL;
}

/* Where no thread can be had, the errand is given up, and the reader does the work itself. */
static void post(errand_pool *pool, errand *work)
{
    unpackers *u = (unpackers *)pool;
    errand **last = &u->queue;

    pthread_mutex_lock(&u->lock);
    if (u->thread_count <= u->unfinished && u->thread_count < pool->width)
        u->thread_count += pthread_create(&u->threads[u->thread_count], NULL, serve, u) == 0;
    work->next = NULL;
    work->is_recalled = false;
    work->is_out = u->thread_count > 0;
    if (work->is_out) {
        while (*last)
            last = &(*last)->next;
        *last = work;
        u->unfinished++;
        pthread_cond_signal(&u->posted);
    }
    pthread_mutex_unlock(&u->lock);
}

/* No step waits, and a stopping run takes no more of them, so this wait needs no other end. */
static void collect(errand_pool *pool, errand *work, bool at_once)
{
    unpackers *u = (unpackers *)pool;

    pthread_mutex_lock(&u->lock);
    work->is_recalled = at_once;
    while (work->is_out)
        pthread_cond_wait(&u->ended, &u->lock);
    pthread_mutex_unlock(&u->lock);
}

void unpackers_init(unpackers *u, run *r)
{
    size_t jobs = connector_wanted_jobs(r->options);
    size_t width = jobs < MOST_UNPACKERS ? jobs : MOST_UNPACKERS;

    *u = (unpackers){.pool = {width, FRAME_ROOM, post, collect}, .run = r};
    pthread_mutex_init(&u->lock, NULL);
    pthread_cond_init(&u->posted, NULL);
    pthread_cond_init(&u->ended, NULL);
}

void unpackers_free(unpackers *u)
{
    if (!u->run)
        return;
    pthread_mutex_lock(&u->lock);
    u->is_closing = true;
    pthread_cond_broadcast(&u->posted);
    pthread_mutex_unlock(&u->lock);
    for (size_t i = 0; i < u->thread_count; i++)
        pthread_join(u->threads[i], NULL);
    pthread_mutex_destroy(&u->lock);
    pthread_cond_destroy(&u->posted);
    pthread_cond_destroy(&u->ended);
    u->run = NULL;
}
