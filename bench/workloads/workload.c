#include "bench/workloads/workload.h"

#include "formats/base/bytes.h"

static const workload *const workloads[] = {
    &lineitem_workload,    &metrics_workload,     &documents_workload,   &sparse_workload,
    &visits_workload,      &embeddings_workload,  &tiny_workload,        &compressed_workload,
    &formats_workload,     &rejects_workload,     &vendor_workload,      &indexed_workload,
    &partitioned_workload, &warehouse_workload,   &many_workload,        &latency_workload,
    &waiting_workloads[0], &waiting_workloads[1], &waiting_workloads[2], &waiting_workloads[3],
    &waiting_workloads[4], &upsert_workload,      &lineage_workload,     &tpch_files_workload,
    &many_files_workload,
};

const workload *workload_at(size_t index)
{
    return index < COUNT_OF(workloads) ? workloads[index] : NULL;
}

static int fill_output(output_text *out, const workload_rows *range, bool with_rows, error *err)
{
    const workload *work = range->work;

    if (!work->write_row)
        return work->write_script(out, range, with_rows, err);
    if (!with_rows) {
        buffer_puts(&out->text, work->schema);
        return 0;
    }
    for (uint64_t index = range->first; index < range->end; index++) {
        work->write_row(&out->text, range->seed, index);
        if (output_spill(out, err) < 0)
            return -1;
    }
    return 0;
}

static int write_file(FILE *file, const workload_rows *range, bool with_rows,
                      const atomic_bool *stop, error *err)
{
    output_text out = {.file = file, .name = range->work->name, .stop = stop};
    int result = fill_output(&out, range, with_rows, err) < 0 ? -1 : output_flush(&out, err);

    buffer_free(&out.text);
    return result;
}

int workload_write(FILE *out, const workload_rows *range, const atomic_bool *stop, error *err)
{
    return write_file(out, range, true, stop, err);
}

int workload_write_schema(FILE *out, const workload_rows *range, error *err)
{
    return write_file(out, range, false, NULL, err);
}
