/* The kinds of dump that dump_open() puts together. Each takes its input over, even on failure. */
#ifndef PGHAUL_DUMP_SOURCES_H
#define PGHAUL_DUMP_SOURCES_H

#include "formats/dump/archive/archive.h"
#include "formats/dump/dump.h"

/* The steps of the entries that the options select. */
int archive_steps_open(dump **out, archive *ar, const dump_options *opts, error *err);

/*
 * Every step of an SQL script, read as psql would. `start` is the session's state at its first
 * byte. It reads no option but record_limit and for_script. A script that has pg_dump's or
 * pg_dumpall's opening comment must have the closing one.
 *
 * A remark never holds a backslash command or a byte-order mark. A command's step stands for its
 * whole line, and a COPY's for its newline, its data and the line `\.` too.
 */
int script_open(dump **out, stream *in, const sql_context *start, const dump_options *opts,
                error *err);

/* Replaces a plain dump with one that has only the steps that the options select. */
int script_select(dump **d, const dump_options *opts, error *err);

/* Replaces a dump with one whose roles are renamed as opts->role_map says. */
int role_map_apply(dump **d, const dump_options *opts, error *err);

/* Replaces a dump with one that sets opts->search_path where it would set an empty one. */
int search_path_apply(dump **d, const dump_options *opts, error *err);

/* Replaces a dump with one that obeys skips_drops, stays_in_database and spares_server. */
int drill_filter_apply(dump **d, const dump_options *opts, error *err);

#endif
