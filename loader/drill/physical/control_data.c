#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for strptime() and timegm() */
#endif

#include "loader/drill/physical/control_data.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "loader/drill/physical/files.h"
#include "loader/scratch/process.h"

static const char *value_of(const char *text, const char *label)
{
    const char *at = strstr(text, label);

    return at ? at + strlen(label) + strspn(at + strlen(label), " ") : "";
}

static long number_of(const char *text, const char *label)
{
    return strtol(value_of(text, label), NULL, 10);
}

static int parse(control_data *out, arena *memory, const char *text, error *err)
{
    struct tm parts = {0};

    out->segment_size = (uint64_t)number_of(text, "Bytes per WAL segment:");
    if (strstr(text, "CRC checksum") || !out->segment_size ||
        !strptime(value_of(text, "Time of latest checkpoint:"), "%c", &parts))
        return error_set(err, "the backup's file \"global/pg_control\" is damaged");
    out->checkpoint_time = timegm(&parts);
    out->settings = arena_printf(memory,
                                 "max_connections = %ld\n"
                                 "max_prepared_transactions = %ld\n"
                                 "max_locks_per_transaction = %ld\n",
                                 number_of(text, "max_connections setting:"),
                                 number_of(text, "max_prepared_xacts setting:"),
                                 number_of(text, "max_locks_per_xact setting:"));
    return arena_check(memory, err);
}

int control_data_read(control_data *out, arena *memory, const char *bindir, const char *data,
                      error *err)
{
    static const char *const variables[] = {"LC_ALL=C", "TZ=UTC", NULL};
    const char *argv[] = {file_in(memory, bindir, "pg_controldata"), data, NULL};
    FILE *answer = tmpfile();
    char text[8192] = "";
    process child;

    if (!answer)
        return error_system(err, errno, "could not create a temporary file");

    int fd = fileno(answer);
    process_spec spec = {
        .argv = argv, .input = -1, .output = fd, .log = fd, .variables = variables};
    int status = process_start(&child, &spec, err) || process_wait(&child, NULL, err)
                     ? process_explain(err, fd)
                     : parse(out, memory, pread(fd, text, sizeof text - 1, 0) > 0 ? text : "", err);
    fclose(answer);
    return status;
}
