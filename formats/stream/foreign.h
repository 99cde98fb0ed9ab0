/*
 * Names the formats that pghaul doesn't read, from the first bytes of an input. Each function that
 * refuses returns 0 for bytes that it doesn't know.
 */
#ifndef PGHAUL_STREAM_FOREIGN_H
#define PGHAUL_STREAM_FOREIGN_H

#include <stdbool.h>
#include <stddef.h>

#include "formats/base/error.h"

enum {
    FOREIGN_LOOK = 4096 /* enough bytes for every signature */
};

/* What is neither rows nor a dump, and stands for one: an encrypted file, or a Git LFS pointer. */
int foreign_refuse_wrapper(const char *data, size_t length, error *err);

/* A spreadsheet that is a zip file, which it wouldn't help to unpack. */
int foreign_refuse_workbook(const char *data, size_t length, error *err);

/* A "zip" or "tar" file that is met where its members can't be listed. Returns -1. */
int foreign_refuse_packed(const char *format, error *err);

/* All of those, and binary formats. `delimiter` has control characters that text may hold. */
int foreign_refuse_binary(const char *data, size_t length, const char *delimiter, error *err);

/*
 * A folder in which a file's path shows a table with a log, such as Delta Lake's. Only that log
 * says which of the files count.
 */
int foreign_refuse_table_log(const char *path, const char *folder, error *err);

/* Which pghaul does read. An encrypted one may begin in the same way. */
bool foreign_is_parquet(const char *data, size_t length, const char *delimiter);

typedef enum foreign_text {
    FOREIGN_NONE,
    FOREIGN_UNDECIDED, /* JSON as far as it goes, but it may be only the first field of a row */
    FOREIGN_JSON,
    FOREIGN_JSON_LINES,
    FOREIGN_XML,
    FOREIGN_HTML,
    FOREIGN_PG_SCRIPT,
    FOREIGN_MYSQL_SCRIPT,
} foreign_text;

/* *is_one_line tells whether the first line is a whole document, as a column's value could be. */
foreign_text foreign_find_text(bool *is_one_line, const char *data, size_t length);

/* Returns -1. FOREIGN_UNDECIDED is called JSON. */
int foreign_refuse_text(foreign_text format, error *err);

#endif
