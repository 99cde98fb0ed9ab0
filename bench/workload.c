#include "bench/workload.h"

#include <errno.h>

#include "formats/base/bytes.h"

enum {
    WRITE_SIZE = 256 * 1024
};

static const workload *const workloads[] = {
    &lineitem_workload,
    &metrics_workload,
};

const workload *workload_at(size_t index)
{
    return index < COUNT_OF(workloads) ? workloads[index] : NULL;
}

int workload_write(FILE *out, const row_range *range, const atomic_bool *stop, error *err)
{
    buffer rows = {0};
    int result = 0;

    for (uint64_t index = range->first; index < range->end && result == 0;) {
        buffer_clear(&rows);
        while (index < range->end && rows.length < WRITE_SIZE && !rows.broken)
            range->work->write_row(&rows, range->seed, index++);

        if (stop && atomic_load(stop))
            result = error_stopped(err);
        else if (buffer_check(&rows, err) < 0)
            result = -1;
        else if (fwrite(rows.data, 1, rows.length, out) != rows.length || fflush(out) != 0)
            result = error_system(err, errno, "could not write the %s rows", range->work->name);
    }
    buffer_free(&rows);
    return result;
}
