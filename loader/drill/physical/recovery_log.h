/* Follows a recovering server through its log, since it takes no connection until the end. */
#ifndef PGHAUL_DRILL_PHYSICAL_RECOVERY_LOG_H
#define PGHAUL_DRILL_PHYSICAL_RECOVERY_LOG_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is at the log's start. A text is empty, and an LSN 0, until it has been logged. */
typedef struct recovery_log {
    uint64_t offset;
    uint64_t first_lsn, last_lsn;
    char last_transaction[64]; /* its time, as the server spells it */
    bool has_reached_target;
    char complaint[256];      /* the last about a record that could not be read */
    char new_tablespace[256]; /* the OID and location of one whose replay failed */
    char command_output[512]; /* the last line that is not the server's own */
    char fatal[512];          /* the first FATAL or PANIC */
} recovery_log;

/* Reads the whole lines that have been added. */
void recovery_log_read(recovery_log *log, int fd);

#endif
