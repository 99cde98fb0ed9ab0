/* Running totals of processor time, in seconds. Each is NAN where it can't be known. */
#ifndef PGHAUL_BENCH_RACE_CPU_TIME_H
#define PGHAUL_BENCH_RACE_CPU_TIME_H

/* Of the programs that this one has run and waited for, so not of a server that is still up. */
double cpu_time_clients(void);

/* Of a postmaster and all its children, living or ended. It needs Linux's /proc. */
double cpu_time_server(long postmaster);

/* Seconds that a run of pghaul has in its JSON report. */
double cpu_time_from_report(const char *report_path, const char *key);

#endif
