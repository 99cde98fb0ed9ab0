#include "bench/race/cpu_time.h"

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    FIELDS_BEFORE_TIMES = 11, /* after the program's name, in /proc/PID/stat */
    MAX_TRIES = 100,
};

typedef struct ticks {
    long long own, reaped;
} ticks;

double cpu_time_clients(void)
{
    struct rusage usage;

    if (getrusage(RUSAGE_CHILDREN, &usage) < 0)
        return NAN;
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static bool read_ticks(ticks *out, long pid)
{
    char path[64], line[1024];

    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char *at = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);

    for (int i = 0; at && i <= FIELDS_BEFORE_TIMES; i++)
        at = strchr(at + 1, ' ');
    if (!at)
        return false;
    out->own = strtoll(at, &at, 10);
    out->own += strtoll(at, &at, 10);
    out->reaped = strtoll(at, &at, 10);
    out->reaped += strtoll(at, &at, 10);
    return true;
}

static bool sum_children(long long *out, long parent)
{
    char path[96], *word = NULL;
    size_t capacity = 0;
    ticks child;

    snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", parent, parent);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    *out = 0;
    while (getdelim(&word, &capacity, ' ', file) > 0)
        if (read_ticks(&child, strtol(word, NULL, 10)))
            *out += child.own + child.reaped;
    free(word);
    fclose(file);
    return true;
}

/*
 * A backend that is reaped during the count would be missed or counted twice, as its time moves to
 * the postmaster. So a count stands only if the next one agrees with it.
 */
double cpu_time_server(long postmaster)
{
    long long previous = -1;

    for (int tries = 0; tries < MAX_TRIES; tries++) {
        long long living;
        ticks parent;

        if (!read_ticks(&parent, postmaster) || !sum_children(&living, postmaster))
            break;
        long long total = parent.own + parent.reaped + living;
        if (total == previous)
            return (double)total / (double)sysconf(_SC_CLK_TCK);
        previous = total;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return NAN;
}

double cpu_time_from_report(const char *report_path, const char *key)
{
    json_t *report = json_load_file(report_path, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *value = json_object_get(report, key);
    double seconds = json_is_number(value) ? json_number_value(value) : NAN;

    json_decref(report);
    return seconds;
}
