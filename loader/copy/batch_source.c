#include "loader/copy/batch_source.h"

#include <assert.h>

#include "formats/base/bytes.h"
#include "loader/run/cpu_clock.h"

void batch_source_init(batch_source *batches, batch_reader read, void *context)
{
    *batches = (batch_source){.read = read, .context = context};
    pthread_mutex_init(&batches->lock, NULL);
    pthread_mutex_init(&batches->turn_lock, NULL);
    pthread_cond_init(&batches->turn_passed, NULL);
}

void batch_source_free(batch_source *batches)
{
    buffer_free(&batches->ahead[0].batch.data);
    buffer_free(&batches->ahead[1].batch.data);
    pthread_mutex_destroy(&batches->lock);
    pthread_mutex_destroy(&batches->turn_lock);
    pthread_cond_destroy(&batches->turn_passed);
}

static int read_batch(numbered_batch *out, batch_source *batches, error *err)
{
    out->from = NULL;
    if (batches->ended)
        return 0;

    double began = cpu_clock_now();
    int status = batches->read(out, batches->context, err);
    batches->serial_seconds += cpu_clock_now() - began;
    if (status)
        out->from = NULL;
    if (out->from)
        out->number = batches->count++;
    else
        batches->ended = true;
    return status;
}

int batch_source_look_ahead(batch_source *batches, size_t count, error *err)
{
    assert(count <= COUNT_OF(batches->ahead));
    while (batches->ahead_count < count && !batches->ended) {
        if (read_batch(&batches->ahead[batches->ahead_count], batches, err))
            return -1;
        batches->ahead_count += !batches->ended;
    }
    return 0;
}

int batch_source_next(numbered_batch *out, batch_source *batches, error *err)
{
    int status = 0;

    pthread_mutex_lock(&batches->lock);
    if (batches->ahead_count) {
        buffer_free(&out->batch.data);
        *out = batches->ahead[0];
        batches->ahead[0] = batches->ahead[1];
        batches->ahead[1] = (numbered_batch){0};
        batches->ahead_count--;
    } else {
        status = read_batch(out, batches, err);
    }
    pthread_mutex_unlock(&batches->lock);
    return status;
}

void batch_source_end(batch_source *batches)
{
    pthread_mutex_lock(&batches->lock);
    batches->ended = true;
    batches->ahead_count = 0;
    pthread_mutex_unlock(&batches->lock);
}

void batch_source_await_turn(batch_source *batches, const numbered_batch *numbered)
{
    pthread_mutex_lock(&batches->turn_lock);
    assert(batches->turn <= numbered->number); /* nobody else has passed this turn */
    while (batches->turn != numbered->number)
        pthread_cond_wait(&batches->turn_passed, &batches->turn_lock);
    pthread_mutex_unlock(&batches->turn_lock);
}

void batch_source_pass_turn(batch_source *batches)
{
    pthread_mutex_lock(&batches->turn_lock);
    batches->turn++;
    pthread_cond_broadcast(&batches->turn_passed);
    pthread_mutex_unlock(&batches->turn_lock);
}
