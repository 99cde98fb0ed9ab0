#include "loader/copy/batch_source.h"

#include "loader/run/cpu_clock.h"

void feed_init(feed *f, feed_reader read, void *context)
{
    *f = (feed){.read = read, .context = context};
    pthread_mutex_init(&f->lock, NULL);
    pthread_mutex_init(&f->turn_lock, NULL);
    pthread_cond_init(&f->turn_passed, NULL);
}

void feed_free(feed *f)
{
    buffer_free(&f->ahead[0].batch.data);
    buffer_free(&f->ahead[1].batch.data);
    pthread_mutex_destroy(&f->lock);
    pthread_mutex_destroy(&f->turn_lock);
    pthread_cond_destroy(&f->turn_passed);
}

static int read_parcel(parcel *out, feed *f, error *err)
{
    out->from = NULL;
    if (f->ended)
        return 0;

    double began = serial_clock();
    int status = f->read(out, f->context, err);
    f->serial_seconds += serial_clock() - began;
    if (status)
        out->from = NULL;
    if (out->from)
        out->number = f->count++;
    else
        f->ended = true;
    return status;
}

int feed_look_ahead(feed *f, size_t count, error *err)
{
    while (f->ahead_count < count && !f->ended) {
        if (read_parcel(&f->ahead[f->ahead_count], f, err))
            return -1;
        f->ahead_count += !f->ended;
    }
    return 0;
}

int feed_next(parcel *out, feed *f, error *err)
{
    int status = 0;

    pthread_mutex_lock(&f->lock);
    if (f->ahead_count) {
        buffer_free(&out->batch.data);
        *out = f->ahead[0];
        f->ahead[0] = f->ahead[1];
        f->ahead[1] = (parcel){0};
        f->ahead_count--;
    } else {
        status = read_parcel(out, f, err);
    }
    pthread_mutex_unlock(&f->lock);
    return status;
}

void feed_end(feed *f)
{
    pthread_mutex_lock(&f->lock);
    f->ended = true;
    f->ahead_count = 0;
    pthread_mutex_unlock(&f->lock);
}

void feed_await_turn(feed *f, const parcel *p)
{
    pthread_mutex_lock(&f->turn_lock);
    while (f->turn != p->number)
        pthread_cond_wait(&f->turn_passed, &f->turn_lock);
    pthread_mutex_unlock(&f->turn_lock);
}

void feed_pass_turn(feed *f)
{
    pthread_mutex_lock(&f->turn_lock);
    f->turn++;
    pthread_cond_broadcast(&f->turn_passed);
    pthread_mutex_unlock(&f->turn_lock);
}
