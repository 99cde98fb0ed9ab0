#include "bench/workloads/output.h"

#include <errno.h>

enum {
    WRITE_SIZE = 256 * 1024
};

int output_flush(output_text *out, error *err)
{
    const char *text = buffer_text(&out->text);

    if (out->stop && atomic_load(out->stop))
        return error_stopped(err);
    if (buffer_check(&out->text, err) < 0)
        return -1;
    if (fwrite(text, 1, out->text.length, out->file) != out->text.length || fflush(out->file) != 0)
        return error_system(err, errno, "could not write the %s workload", out->name);
    buffer_clear(&out->text);
    return 0;
}

int output_spill(output_text *out, error *err)
{
    return out->text.length < WRITE_SIZE && !out->text.broken ? 0 : output_flush(out, err);
}
