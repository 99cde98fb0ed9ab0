#include "bench/sweep/sample.h"

#include <errno.h>
#include <unistd.h>

#include "loader/load/detect/file_format.h"

#define CHUNK ((size_t)1 << 20)

/* Titles and skipped lines stay, so that the sample is read with the flags that suit the file. */
static int copy_lines_above(FILE *out, cutter *cut, uint64_t count, error *err)
{
    buffer start = {0};
    uint64_t before = cut->in->position;
    const char *data;
    size_t length;

    if (stream_peek(&data, &length, cut->in, CHUNK, err) < 0)
        return -1;
    buffer_append(&start, data, length);

    int status = buffer_check(&start, err) < 0 ? -1 : cutter_skip_lines(cut, count, err);
    uint64_t taken = cut->in->position - before;
    if (status == 0 && taken > length)
        status = error_set(err, "more than a megabyte comes before the first row");
    if (status == 0 && taken)
        fwrite(start.data, 1, (size_t)taken, out);
    buffer_free(&start);
    return status;
}

static int copy_records(FILE *out, sweep *s, cutter *cut, uint64_t wanted, error *err)
{
    batch records = {0};
    int status = 0;

    while (status == 0 && wanted > 0 && !s->sample.is_all && !ferror(out)) {
        if (atomic_load(&s->watch.halted))
            status = error_stopped(err);
        else
            status = cutter_next(&records, cut, (cut_limit){wanted, CHUNK}, err);
        if (status == 0 && records.records)
            fwrite(records.data.data, 1, records.data.length, out);
        s->sample.is_all = records.records == 0;
        wanted -= records.records;
    }
    buffer_free(&records.data);
    return status;
}

static int copy_start(FILE *out, sweep *s, uint64_t rows, error *err)
{
    const options *opts = &s->given.options;
    const char *path = s->args->sweep.file;
    const charset *assumed = charset_find(pg_parameter(s->servers[0].conn, "client_encoding"));
    file_format found = {0};
    cutter cut;
    input from;
    int status = input_examine(&from, path, err)
                     ? -1
                     : file_format_open(&found, &from, opts, assumed, s->watch.halt_fds[0], err);

    if (status == 0 && dialect_names_fields(&found.dialect))
        status = error_usage(err, "--file takes CSV or COPY's text format");
    if (status == 0) {
        /* The stream is UTF-8 by now, and the mark says so whatever --encoding is. */
        if (found.decoded)
            fputs("\xef\xbb\xbf", out);
        cutter_start(&cut, found.stream, &found.dialect, options_record_limit(opts));
        s->sample.is_all = false;
        if (copy_lines_above(out, &cut, found.lines_above, err) < 0 ||
            copy_records(out, s, &cut, rows + found.has_header, err) < 0)
            status = error_at(err, path, err->line);
    }
    stream_close(found.stream);
    return status;
}

int sweep_sample_write(sweep *s, uint64_t rows, error *err)
{
    const char *path = s->sample.path = arena_printf(&s->pool, "%s/sample", s->directory);
    workload_rows range = {s->args->workloads[0], s->args->seed, 0, rows};
    FILE *out = fopen(path, "wb");

    if (!out)
        return error_system(err, errno, "could not create \"%s\"", path);

    int status = s->args->sweep.file ? copy_start(out, s, rows, err)
                                     : workload_write(out, &range, &s->watch.halted, err);
    if (status == 0 && (fflush(out) != 0 || ferror(out) || fsync(fileno(out)) < 0))
        status = error_system(err, errno, "could not write \"%s\"", path);
    s->sample.bytes = (uint64_t)ftello(out);
    if (fclose(out) != 0 && status == 0)
        status = error_system(err, errno, "could not write \"%s\"", path);
    return status;
}
