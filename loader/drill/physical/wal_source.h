/*
 * Where the recovering server gets its WAL, and whether it got all that there is.
 *
 * The server takes any missing or damaged segment for the end of the WAL, and is promoted. So its
 * restore_command tells pghaul, through a named pipe, of each file that it is asked for. Afterwards
 * the last request is compared with what the archive holds.
 *
 * With --wal-archive, pghaul also answers the request, by putting the file in the server's home.
 * The server's user then needs no access to the archive, and its path reaches no shell.
 */
#ifndef PGHAUL_DRILL_PHYSICAL_WAL_SOURCE_H
#define PGHAUL_DRILL_PHYSICAL_WAL_SOURCE_H

#include "loader/drill/physical/recovery_log.h"
#include "loader/run/run.h"
#include "loader/scratch/cluster.h"

typedef struct wal_segment {
    uint32_t timeline; /* 0 for no segment */
    uint64_t number;
} wal_segment;

typedef struct wal_name {
    char text[40];
} wal_name;

typedef struct wal_source {
    run *run;
    arena memory;
    scratch_cluster *cluster;
    const char *archive, *command; /* at most one of them */
    uint64_t segment_size;
    int home_fd, request_fd, answer_fd;
    buffer requests;

    wal_segment newest;      /* in `archive`, before the recovery began */
    const char *partial;     /* its file's name, if pg_receivewal had not finished it */
    wal_segment first, last; /* that were asked for */
    int last_status;         /* of the command; 0 if the last was found on any timeline */
    uint32_t asked_timeline, found_timeline, found_history; /* the highest of each */
} wal_source;

/*
 * `command` is the fetched restore_command, or NULL. *wrapped is the one to give the server. Call
 * it before the cluster is handed over. Whatever the outcome, the caller closes the source.
 */
int wal_source_open(const char **wrapped, wal_source *out, run *r, scratch_cluster *cluster,
                    const char *command, uint64_t segment_size, error *err);

/* Waits some milliseconds for requests, and answers them. */
int wal_source_serve(wal_source *source, error *err);

/* Once the server has stopped replaying short of any target, fails if there was more to replay. */
int wal_source_check_end(wal_source *source, const recovery_log *log, error *err);

/* Whether the replay ended inside a partial segment, at something other than unwritten space. */
bool wal_source_ended_oddly(const wal_source *source, const recovery_log *log);

wal_name wal_source_name(const wal_source *source, wal_segment segment);

/* Accepts one that is zeroed. */
void wal_source_close(wal_source *source);

#endif
