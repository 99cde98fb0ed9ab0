/* Running totals of processor time, in seconds. Each is NAN where it can't be known. */
#ifndef PGHAUL_BENCH_RACE_CPU_TIME_H
#define PGHAUL_BENCH_RACE_CPU_TIME_H

/* Of the programs that this one has run and waited for, so not of a server that is still up. */
double cpu_time_clients(void);

/* Of a postmaster and all its children, living or ended. It needs Linux's /proc. */
double cpu_time_server(long postmaster);

/* The part of one run of pghaul that was on one thread, from its JSON report. */
double cpu_time_serial(const char *report_path);

#endif
